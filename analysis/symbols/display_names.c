/*
 * Makes duplicate names unique. Each level of qualification is tried in turn on the names that are
 * still ambiguous, and those that remain get a sequence number: "parse #1".
 */
#include "analysis/symbols/display_names.h"

#include "util/map.h"

#include <inttypes.h>

/*
 * What distinguishes one function or module from another. A catalog interns its strings, so two
 * identities are equal exactly if their bytes are. A module uses `name` for its base name,
 * `raw_name` for its build ID and `file` for its path.
 */
struct identity {
    const char *name, *raw_name, *file, *module;
    uint64_t line, column, flags;
    uint64_t code_key; /* distinguishes codes that have no function */
};

/* A catalog row that needs a display name. */
struct name_candidate {
    struct identity identity;
    struct stz_display_name *result;
};

typedef STZ_VECTOR(struct name_candidate) name_candidate_vector;

/* The levels of qualification, in the order in which they are tried. */
enum qualification {
    QUALIFY_BY_LINE,      /* name (file.c:12) */
    QUALIFY_BY_COLUMN,    /* name (file.c:12:5) */
    QUALIFY_BY_DIRECTORY, /* name (directory/file.c:12) */
    QUALIFY_BY_PATH,      /* name (/full/path/file.c), if the line is unknown */
    QUALIFICATION_COUNT,
};

/* Returns the name of `identity` at `level`, allocated in `pool` if new; NULL if out of memory. */
typedef const char *qualify_callback(struct stz_pool *pool, const struct identity *identity,
                                     enum qualification level);

/* The state for one namespace: modules, or functions. */
struct disambiguator {
    qualify_callback *qualify_name;
    struct stz_pool *result_pool;
    struct stz_pool temporary_pool;
    struct stz_map used_names;
    stz_u32_vector use_counts;    /* by used name: how many candidates have requested it */
    stz_u32_vector suffix_counts; /* by used name: how many sequence numbers it has been given */
    size_t long_name_bytes;       /* checked against STZ_MAX_LONG_NAMESAKES */
};

static struct disambiguator create_disambiguator(struct stz_pool *result_pool,
                                                 qualify_callback *qualify_name)
{
    return (struct disambiguator){.qualify_name = qualify_name,
                                  .result_pool = result_pool,
                                  .temporary_pool = {.allocator = result_pool->allocator}};
}

static void disambiguator_deinit(struct disambiguator *disambiguator)
{
    stz_pool_deinit(&disambiguator->temporary_pool);
}

static const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* Returns the last two components of `path`. */
static const char *get_directory_and_base_name(const char *path)
{
    const char *start = get_base_name(path);
    if (start > path)
        start--;
    while (start > path && start[-1] != '/')
        start--;
    return start;
}

/* Counts one request for `name`, which is NULL if its allocation failed. */
static struct stz_error *request_name(struct disambiguator *disambiguator, const char *name,
                                      uint32_t *name_index)
{
    struct stz_pool *pool = &disambiguator->temporary_pool;
    STZ_TRY(stz_check_allocation(name));
    STZ_TRY(stz_map_intern_bytes(pool, &disambiguator->used_names, name, strlen(name), name_index));
    STZ_TRY(STZ_EXTEND(pool, &disambiguator->use_counts, disambiguator->used_names.count));
    STZ_TRY(STZ_EXTEND(pool, &disambiguator->suffix_counts, disambiguator->used_names.count));
    disambiguator->use_counts.items[*name_index]++;
    return NULL;
}

static bool is_name_unique(const struct disambiguator *disambiguator, uint32_t name_index)
{
    return disambiguator->use_counts.items[name_index] == 1;
}

/*
 * Limits the memory for qualified names. A small file can give one huge name or path to very many
 * rows, and each row would need its own copy.
 */
static struct stz_error *count_long_name_bytes(struct disambiguator *disambiguator,
                                               const char *name)
{
    enum { UNCOUNTED_PREFIX_LENGTH = 1024 };
    disambiguator->long_name_bytes += strlen(name + strnlen(name, UNCOUNTED_PREFIX_LENGTH));
    if (disambiguator->long_name_bytes > STZ_MAX_LONG_NAMESAKES)
        return stz_error_from_limit("the total size of long duplicate names",
                                    STZ_MAX_LONG_NAMESAKES);
    return NULL;
}

/*
 * Names the candidates of `pending` that are unique at `level`, and removes them. Candidates that
 * collide all stay pending, so the result does not depend on their order.
 */
static struct stz_error *apply_qualification(struct disambiguator *disambiguator,
                                             name_candidate_vector *pending,
                                             enum qualification level)
{
    STZ_SCOPED(stz_pool) pool = {.allocator = disambiguator->result_pool->allocator};
    struct stz_map proposed_names = {0};
    uint32_t *proposal_indices; /* by candidate */
    uint32_t *proposal_counts;  /* by proposed name */
    STZ_TRY(STZ_NEW(&pool, proposal_indices, pending->count));
    STZ_TRY(STZ_NEW(&pool, proposal_counts, pending->count));
    for (size_t i = 0; i < pending->count; i++) {
        const char *name = disambiguator->qualify_name(&pool, &pending->items[i].identity, level);
        STZ_TRY(stz_check_allocation(name));
        STZ_TRY(count_long_name_bytes(disambiguator, name));
        STZ_TRY(
            stz_map_intern_bytes(&pool, &proposed_names, name, strlen(name), &proposal_indices[i]));
        proposal_counts[proposal_indices[i]]++;
    }
    size_t remaining_count = 0;
    for (size_t i = 0; i < pending->count; i++) {
        const struct name_candidate *candidate = &pending->items[i];
        if (proposal_counts[proposal_indices[i]] == 1) {
            uint32_t name_index;
            candidate->result->text = disambiguator->qualify_name(disambiguator->result_pool,
                                                                  &candidate->identity, level);
            STZ_TRY(request_name(disambiguator, candidate->result->text, &name_index));
            if (is_name_unique(disambiguator, name_index))
                continue;
        }
        pending->items[remaining_count++] = *candidate;
    }
    pending->count = remaining_count;
    return NULL;
}

/* Names a candidate that no level of qualification makes unique. */
static struct stz_error *append_sequence_number(struct disambiguator *disambiguator,
                                                const struct name_candidate *candidate)
{
    struct stz_pool *pool = disambiguator->result_pool;
    const char *stem = disambiguator->qualify_name(pool, &candidate->identity, QUALIFY_BY_LINE);
    uint32_t stem_index;
    candidate->result->text = stem;
    STZ_TRY(request_name(disambiguator, stem, &stem_index));
    /* A qualified stem goes without a number to its first user; an unqualified one never does. */
    uint32_t first_number = stem == candidate->identity.name ? 1 : 2;
    for (uint32_t name_index = stem_index; !is_name_unique(disambiguator, name_index);) {
        uint32_t number = first_number + disambiguator->suffix_counts.items[stem_index]++;
        candidate->result->text = stz_pool_format_string(pool, "%s #%u", stem, number);
        STZ_TRY(request_name(disambiguator, candidate->result->text, &name_index));
    }
    return NULL;
}

/*
 * Stores in `representatives`, for each candidate, the index of the first one with the same
 * identity. Only that one still counts as a user of its name, whose index is in `name_indices`.
 */
static struct stz_error *find_representatives(struct disambiguator *disambiguator,
                                              const name_candidate_vector *candidates,
                                              const uint32_t *name_indices,
                                              uint32_t *representatives)
{
    struct stz_pool *pool = &disambiguator->temporary_pool;
    struct stz_map identities = {0};
    uint32_t *first_by_identity;
    STZ_TRY(STZ_NEW(pool, first_by_identity, candidates->count));
    for (uint32_t i = 0; i < candidates->count; i++) {
        representatives[i] = i;
        if (is_name_unique(disambiguator, name_indices[i]))
            continue;
        size_t previous_count = identities.count;
        uint32_t identity_index;
        STZ_TRY(STZ_INTERN(pool, &identities, &candidates->items[i].identity, &identity_index));
        if (identity_index == previous_count)
            first_by_identity[identity_index] = i;
        else
            disambiguator->use_counts.items[name_indices[i]]--;
        representatives[i] = first_by_identity[identity_index];
    }
    return NULL;
}

/* Keeps a name if all candidates that have it are identical, and otherwise qualifies each. */
static struct stz_error *assign_names(struct disambiguator *disambiguator,
                                      const name_candidate_vector *candidates)
{
    struct stz_pool *pool = &disambiguator->temporary_pool;
    uint32_t *name_indices, *representatives; /* by candidate */
    STZ_TRY(STZ_NEW(pool, name_indices, candidates->count));
    STZ_TRY(STZ_NEW(pool, representatives, candidates->count));
    for (size_t i = 0; i < candidates->count; i++) {
        const char *name = candidates->items[i].identity.name;
        STZ_TRY(request_name(disambiguator, name, &name_indices[i]));
        if (!is_name_unique(disambiguator, name_indices[i]))
            STZ_TRY(count_long_name_bytes(disambiguator, name));
    }
    STZ_TRY(find_representatives(disambiguator, candidates, name_indices, representatives));

    name_candidate_vector pending = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        const struct name_candidate *candidate = &candidates->items[i];
        *candidate->result = (struct stz_display_name){candidate->identity.name, i};
        if (representatives[i] == i && !is_name_unique(disambiguator, name_indices[i]))
            STZ_TRY(STZ_PUSH(pool, &pending, *candidate));
    }
    for (enum qualification level = 0; level < QUALIFICATION_COUNT && pending.count; level++)
        STZ_TRY(apply_qualification(disambiguator, &pending, level));
    STZ_EACH (candidate, &pending)
        STZ_TRY(append_sequence_number(disambiguator, candidate));
    for (size_t i = 0; i < candidates->count; i++)
        *candidates->items[i].result = *candidates->items[representatives[i]].result;
    return NULL;
}

/* A module has two levels: its path, and then its path with the start of its build ID. */
static const char *qualify_module_name(struct stz_pool *pool, const struct identity *module,
                                       enum qualification level)
{
    if (level == QUALIFY_BY_LINE || !*module->raw_name)
        return module->file;
    return stz_pool_format_string(pool, "%s (%.8s)", module->file, module->raw_name);
}

static const char *qualify_function_name(struct stz_pool *pool, const struct identity *function,
                                         enum qualification level)
{
    const char *name = function->name;
    const char *file = level == QUALIFY_BY_DIRECTORY ? get_directory_and_base_name(function->file)
                                                     : get_base_name(function->file);
    if (!*file)
        return *function->module ? stz_pool_format_string(pool, "%s (%s)", name, function->module)
                                 : name;
    if (!function->line)
        return stz_pool_format_string(pool, "%s (%s)", name,
                                      level == QUALIFY_BY_PATH ? function->file : file);
    if (level != QUALIFY_BY_COLUMN || !function->column)
        return stz_pool_format_string(pool, "%s (%s:%" PRIu64 ")", name, file, function->line);
    return stz_pool_format_string(pool, "%s (%s:%" PRIu64 ":%" PRIu64 ")", name, file,
                                  function->line, function->column);
}

static struct stz_error *assign_module_names(struct stz_display_names *names, struct stz_pool *pool,
                                             const struct stz_catalog *catalog)
{
    STZ_SCOPED(disambiguator) disambiguator = create_disambiguator(pool, qualify_module_name);
    name_candidate_vector candidates = {0};
    names->modules[0].text = "";
    for (stz_id id = 1; id <= catalog->modules.count; id++) {
        const struct stz_module *module = &catalog->modules.rows[id];
        const char *path = *module->path ? module->path : STZ_UNKNOWN_NAME;
        struct identity identity = {
            .name = get_base_name(path), .raw_name = module->build_id, .file = path};
        STZ_TRY(
            STZ_PUSH(&disambiguator.temporary_pool, &candidates, {identity, &names->modules[id]}));
    }
    return assign_names(&disambiguator, &candidates);
}

/*
 * A module that is symbolized again gets new codes and functions, which must not count as
 * duplicates of the old ones. Stores in `replacements`, by function ID, the latest function that
 * has the same name and a code at the same module offset.
 */
static struct stz_error *find_replacement_functions(struct stz_pool *pool,
                                                    const struct stz_catalog *catalog,
                                                    stz_id *replacements)
{
    const struct stz_function *functions = catalog->functions.rows;
    struct stz_map code_starts = {0};
    stz_u32_vector latest_functions = {0}; /* indexed like `code_starts` */
    for (size_t id = catalog->codes.count; id > 0; id--) {
        const struct stz_code *code = &catalog->codes.rows[id];
        if (!code->module)
            continue;
        uint64_t code_start[] = {code->module, code->offset};
        uint32_t index;
        STZ_TRY(STZ_INTERN(pool, &code_starts, &code_start, &index));
        if (index == latest_functions.count)
            STZ_TRY(STZ_PUSH(pool, &latest_functions, code->function));
        else if (functions[code->function].name == functions[latest_functions.items[index]].name)
            replacements[code->function] = latest_functions.items[index];
    }
    return NULL;
}

static struct stz_error *assign_function_names(struct stz_display_names *names,
                                               struct stz_pool *pool,
                                               const struct stz_catalog *catalog)
{
    STZ_SCOPED(disambiguator) disambiguator = create_disambiguator(pool, qualify_function_name);
    struct stz_pool *temporary_pool = &disambiguator.temporary_pool;
    name_candidate_vector candidates = {0};
    stz_id *replacements;
    STZ_TRY(STZ_NEW(temporary_pool, replacements, catalog->functions.count + 1));
    STZ_TRY(find_replacement_functions(temporary_pool, catalog, replacements));
    for (stz_id id = 1; id <= catalog->functions.count; id++) {
        const struct stz_function *function =
            &catalog->functions.rows[replacements[id] ? replacements[id] : id];
        struct identity identity = {
            .name = *function->name ? function->name : STZ_UNKNOWN_NAME,
            .raw_name = function->raw_name,
            .file = function->file,
            .module = names->modules[function->module].text,
            .line = function->line,
            .column = function->column,
            .flags = function->flags,
        };
        STZ_TRY(STZ_PUSH(temporary_pool, &candidates, {identity, &names->functions[id]}));
    }
    for (stz_id id = 1; id <= catalog->codes.count; id++) {
        const struct stz_code *code = &catalog->codes.rows[id];
        struct identity identity = {
            .name = code->name,
            .raw_name = code->raw_name,
            .file = "",
            .module = names->modules[code->module].text,
            /* The complement keeps offsets distinct from the IDs of generated codes. */
            .code_key = code->module ? ~code->offset : id,
        };
        if (!code->function && *code->name)
            STZ_TRY(STZ_PUSH(temporary_pool, &candidates, {identity, &names->codes[id]}));
    }
    return assign_names(&disambiguator, &candidates);
}

struct stz_error *stz_display_names_init(struct stz_display_names *names, struct stz_pool *pool,
                                         const struct stz_catalog *catalog)
{
    STZ_TRY(STZ_NEW(pool, names->modules, catalog->modules.count + 1));
    STZ_TRY(STZ_NEW(pool, names->functions, catalog->functions.count + 1));
    STZ_TRY(STZ_NEW(pool, names->codes, catalog->codes.count + 1));
    STZ_TRY(assign_module_names(names, pool, catalog));
    return assign_function_names(names, pool, catalog);
}
