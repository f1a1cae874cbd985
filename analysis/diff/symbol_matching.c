/*
 * A matching pass sorts the unmatched candidates by a key. A group with equal keys is paired, in
 * order of line, if it has equally many candidates on both sides and satisfies the pass's rule.
 */
#include "analysis/diff/symbol_matching.h"

#include "util/vector.h"

#define RUST_HASH_PREFIX "::h"
#define RUST_HASH_DIGITS 16
#define MIN_COUNT_FOR_HASHING 32 /* of candidates; sorting fewer is faster */

/* The suffixes that compilers append to the names of their clones of a function. */
static const char *const clone_suffixes[] = {" [clone ", ".constprop.", ".isra.",   ".part.",
                                             ".llvm.",   ".lto_priv.",  " (.llvm.", ".__uniq."};

/* A candidate with the attributes that keys are made of. */
struct match_entry {
    struct stz_match_candidate *candidate;
    const char *name, *file, *file_base_name;
    /* Of `name`, without the suffixes that change with each build. Set only if it is needed. */
    size_t stem_length;
    int64_t line;       /* on the before side, predict_moved_lines may adjust it */
    int64_t line_delta; /* for a matched entry on the before side: its match's line minus its own */
};

struct match_entry_list {
    struct match_entry *items;
    size_t count;
};

/* The attributes that must be equal in a pass, as a bit mask. */
enum key_field {
    KEY_NAME_STEM = 0, /* the default without KEY_FULL_NAME */
    KEY_FULL_NAME = 1 << 0,
    KEY_FILE_BASE_NAME = 1 << 1,
    KEY_FILE_PATH = 1 << 2,
    KEY_LINE = 1 << 3,
    KEY_IDENTITY = 1 << 4, /* the code ID and display name; meaningful only within one catalog */
};

/* The condition under which a pass pairs a group. */
enum pairing_rule {
    PAIR_ALWAYS,
    PAIR_IF_EQUAL_LINE_DELTAS, /* all pairs would have moved by the same number of lines */
    PAIR_IF_UNAMBIGUOUS,       /* it is one pair, whose name is unique on at least one side */
};

static size_t compute_stem_length(const char *name)
{
    size_t length = strlen(name), hash_length = strlen(RUST_HASH_PREFIX) + RUST_HASH_DIGITS;
    if (length > hash_length &&
        strncmp(name + length - hash_length, RUST_HASH_PREFIX, strlen(RUST_HASH_PREFIX)) == 0 &&
        strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS)
        length -= hash_length;
    for (size_t i = 0; i < STZ_COUNT_OF(clone_suffixes); i++) {
        const char *suffix = strstr(name, clone_suffixes[i]);
        /* Require a number after a dotted suffix, because pkg.part.Parse is not a clone. */
        if (suffix && (*suffix == ' ' || strspn(suffix + strlen(clone_suffixes[i]), "0123456789")))
            length = STZ_MIN(length, (size_t)(suffix - name));
    }
    return length;
}

static int compare_name_stems(const struct match_entry *a, const struct match_entry *b)
{
    return a->stem_length != b->stem_length ? STZ_COMPARE(a->stem_length, b->stem_length)
                                            : memcmp(a->name, b->name, a->stem_length);
}

static int compare_keys(const struct match_entry *a, const struct match_entry *b,
                        unsigned key_fields)
{
    int order = key_fields & KEY_FULL_NAME ? strcmp(a->name, b->name) : compare_name_stems(a, b);
    if (!order && key_fields & KEY_FILE_BASE_NAME)
        order = strcmp(a->file_base_name, b->file_base_name);
    if (!order && key_fields & KEY_FILE_PATH)
        order = strcmp(a->file, b->file);
    if (!order && key_fields & KEY_LINE)
        order = STZ_COMPARE(a->line, b->line);
    if (order || !(key_fields & KEY_IDENTITY))
        return order;
    const struct stz_symbol *x = a->candidate->symbol, *y = b->candidate->symbol;
    return x->code != y->code ? STZ_COMPARE(x->code, y->code) : strcmp(x->name, y->name);
}

static bool is_matched(const struct match_entry *entry)
{
    return entry->candidate->matched_item != NULL;
}

/* Returns the number of unmatched entries. Their order is preserved. */
static size_t move_unmatched_to_front(struct match_entry_list list)
{
    size_t unmatched_count = 0;
    STZ_EACH (entry, &list) {
        if (is_matched(entry))
            continue;
        STZ_SWAP(*entry, list.items[unmatched_count]);
        unmatched_count++;
    }
    return unmatched_count;
}

/* Orders entries by key, side, line, number and name. */
static int compare_for_pass(const void *first, const void *second, void *key_fields)
{
    const struct match_entry *a = first, *b = second;
    const struct stz_match_candidate *x = a->candidate, *y = b->candidate;
    int order = compare_keys(a, b, *(const unsigned *)key_fields);
    if (!order)
        order = STZ_COMPARE(x->side, y->side);
    if (!order)
        order = STZ_COMPARE(a->line, b->line);
    if (!order)
        order = STZ_COMPARE(x->symbol->number, y->symbol->number);
    return order ? order : strcmp(x->symbol->name, y->symbol->name);
}

/* A display name is qualified only if its catalog has another function with the same name. */
static bool has_duplicate_name(const struct match_entry *entry)
{
    const struct stz_symbol *symbol = entry->candidate->symbol;
    return *symbol->file && strcmp(symbol->name, symbol->plain_name) != 0;
}

static bool satisfies_rule(enum pairing_rule rule, const struct match_entry *before,
                           const struct match_entry *after, size_t pair_count)
{
    if (rule == PAIR_IF_UNAMBIGUOUS)
        return pair_count == 1 && !(has_duplicate_name(before) && has_duplicate_name(after));
    for (size_t i = 1; rule == PAIR_IF_EQUAL_LINE_DELTAS && i < pair_count; i++)
        if (after[i].line - before[i].line != after[0].line - before[0].line)
            return false;
    return true;
}

static void pair_entries(struct match_entry *before, struct match_entry *after)
{
    before->candidate->matched_item = after->candidate->item;
    after->candidate->matched_item = before->candidate->item;
    before->line_delta = after->line - before->line;
}

/* The entries that have one hash of their name and file. */
struct hash_group {
    uint32_t counts[STZ_SIDE_COUNT], last_indices[STZ_SIDE_COUNT];
};

/*
 * Pairs the entries whose name and file are unique on both sides, if their `key_fields` are equal.
 * These are almost all entries, and a pass would pair them too, but hashing is faster than sorting.
 */
static struct stz_error *pair_unique_entries(struct stz_allocator allocator,
                                             struct match_entry_list list, unsigned key_fields)
{
    STZ_SCOPED(stz_pool) pool = {.allocator = allocator};
    const struct stz_map unseeded_map = {0}; /* a collision only defers entries to the pass */
    struct stz_map group_indices = {0};
    STZ_VECTOR(struct hash_group) groups = {0};
    for (uint32_t i = 0; i < list.count; i++) {
        const struct match_entry *entry = &list.items[i];
        uint32_t hashes[] = {stz_map_hash_key(&unseeded_map, entry->name, strlen(entry->name)),
                             stz_map_hash_key(&unseeded_map, entry->file, strlen(entry->file))};
        uint32_t index;
        STZ_TRY(STZ_INTERN(&pool, &group_indices, &hashes, &index));
        STZ_TRY(STZ_EXTEND(&pool, &groups, index + 1));
        groups.items[index].counts[entry->candidate->side]++;
        groups.items[index].last_indices[entry->candidate->side] = i;
    }
    STZ_EACH (group, &groups) {
        struct match_entry *before = &list.items[group->last_indices[STZ_SIDE_BEFORE]];
        struct match_entry *after = &list.items[group->last_indices[STZ_SIDE_AFTER]];
        if (group->counts[STZ_SIDE_BEFORE] == 1 && group->counts[STZ_SIDE_AFTER] == 1 &&
            compare_keys(before, after, key_fields) == 0)
            pair_entries(before, after);
    }
    return NULL;
}

static void run_matching_pass(struct match_entry_list list, unsigned key_fields,
                              enum pairing_rule rule)
{
    struct match_entry *entries = list.items;
    list.count = move_unmatched_to_front(list);
    for (size_t i = 0; !(key_fields & KEY_FULL_NAME) && i < list.count; i++)
        entries[i].stem_length = compute_stem_length(entries[i].name);
    qsort_r(entries, list.count, sizeof *entries, compare_for_pass, &key_fields);
    for (size_t start = 0, end = 0; start < list.count; start = end) {
        size_t before_count = 0;
        for (; end < list.count && compare_keys(&entries[start], &entries[end], key_fields) == 0;
             end++)
            before_count += entries[end].candidate->side == STZ_SIDE_BEFORE;
        struct match_entry *before = entries + start, *after = before + before_count;
        if (2 * before_count != end - start || !satisfies_rule(rule, before, after, before_count))
            continue;
        for (size_t i = 0; i < before_count; i++)
            pair_entries(&before[i], &after[i]);
    }
}

static int compare_by_file_and_line(const void *first, const void *second)
{
    const struct match_entry *a = first, *b = second;
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    if (!order)
        order = STZ_COMPARE(a->line, b->line);
    return order ? order : STZ_COMPARE(a->candidate, b->candidate);
}

/*
 * Shifts the line of each unmatched function on the before side by the line delta of the nearest
 * matched function above it in the same file.
 */
static void predict_moved_lines(struct match_entry_list list)
{
    size_t count = 0; /* of the entries on the before side that have a line */
    bool has_unmatched_entry = false;
    STZ_EACH (entry, &list) {
        if (entry->candidate->side != STZ_SIDE_BEFORE || !entry->line)
            continue;
        has_unmatched_entry |= !is_matched(entry);
        STZ_SWAP(*entry, list.items[count]);
        count++;
    }
    list.count = has_unmatched_entry ? count : 0;
    qsort(list.items, list.count, sizeof *list.items, compare_by_file_and_line);
    const struct match_entry *last_matched = NULL;
    STZ_EACH (entry, &list) {
        if (is_matched(entry))
            last_matched = entry;
        else if (last_matched && strcmp(last_matched->file, entry->file) == 0)
            entry->line += last_matched->line_delta;
    }
}

struct stz_error *stz_symbol_matching_pair_candidates(const struct stz_symbol_matching *matching,
                                                      struct stz_pool *pool,
                                                      struct stz_match_candidate *candidates,
                                                      size_t candidate_count)
{
    STZ_VECTOR(struct match_entry) entries = {0};
    STZ_TRY(STZ_RESIZE(pool, &entries, candidate_count));
    for (size_t i = 0; i < candidate_count; i++) {
        const struct stz_symbol *symbol = candidates[i].symbol;
        const char *name =
            matching->names_are_paths ? basename(symbol->plain_name) : symbol->plain_name;
        const char *file = matching->names_are_paths ? symbol->plain_name : symbol->file;
        entries.items[i] = (struct match_entry){
            .candidate = &candidates[i],
            .name = name,
            .file = file,
            .file_base_name = basename(file),
            .line = symbol->line,
        };
    }
    struct match_entry_list list = {entries.items, entries.count};
    unsigned first_key = KEY_FULL_NAME | (matching->has_one_catalog ? KEY_IDENTITY : KEY_FILE_PATH);
    if (candidate_count >= MIN_COUNT_FOR_HASHING)
        STZ_TRY(pair_unique_entries(pool->allocator, list, first_key));
    if (matching->has_one_catalog) {
        run_matching_pass(list, first_key, PAIR_ALWAYS);
    } else {
        run_matching_pass(list, first_key, PAIR_IF_EQUAL_LINE_DELTAS);
        run_matching_pass(list, KEY_FULL_NAME | KEY_FILE_BASE_NAME, PAIR_IF_EQUAL_LINE_DELTAS);
        predict_moved_lines(list);
        run_matching_pass(list, KEY_FULL_NAME | KEY_FILE_BASE_NAME | KEY_LINE, PAIR_ALWAYS);
        run_matching_pass(list, KEY_NAME_STEM | KEY_FILE_BASE_NAME, PAIR_ALWAYS);
        run_matching_pass(list, KEY_NAME_STEM, PAIR_IF_UNAMBIGUOUS);
    }
    stz_pool_free(pool, entries.items);
    return NULL;
}

bool stz_symbol_matching_is_comparable(const struct stz_symbol_matching *matching,
                                       const struct stz_match_candidate *candidate,
                                       const struct stz_profile *profile)
{
    if (matching->has_one_catalog)
        return true;
    if (matching->symbolization_differs && !candidate->matched_item)
        return false;
    const struct stz_symbol *symbol = candidate->symbol;
    if (symbol->kind != STZ_SYMBOL_UNNAMED && symbol->kind != STZ_SYMBOL_COLLECTED)
        return true;
    enum stz_diff_side other_side =
        candidate->side == STZ_SIDE_BEFORE ? STZ_SIDE_AFTER : STZ_SIDE_BEFORE;
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(profile));
    const char *build_id = catalog->modules.rows[symbol->module].build_id;
    return *build_id && stz_map_find_bytes(&matching->build_ids[other_side], build_id,
                                           strlen(build_id)) != STZ_NO_INDEX;
}

static struct stz_error *add_build_ids(struct stz_pool *pool, struct stz_map *build_ids,
                                       const struct stz_catalog *catalog)
{
    for (size_t id = 1; id <= catalog->modules.count; id++) {
        const char *build_id = catalog->modules.rows[id].build_id;
        uint32_t index;
        STZ_TRY(stz_map_intern_bytes(pool, build_ids, build_id, strlen(build_id), &index));
    }
    return NULL;
}

struct stz_error *stz_symbol_matching_init(struct stz_symbol_matching *matching,
                                           struct stz_pool *pool,
                                           const struct stz_runs sides[STZ_SIDE_COUNT],
                                           enum stz_dimension dimension)
{
    *matching = (struct stz_symbol_matching){
        .has_one_catalog = true,
        .names_are_paths = dimension == STZ_BY_FILE || dimension == STZ_BY_MODULE,
    };
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            const struct stz_reader *reader = stz_profile_reader(sides[side].profiles[i]);
            matching->has_one_catalog &= reader == stz_profile_reader(sides[0].profiles[0]);
            STZ_TRY(add_build_ids(pool, &matching->build_ids[side], stz_reader_catalog(reader)));
        }
    }
    bool is_build_specific =
        dimension == STZ_BY_LINE || dimension == STZ_BY_POSITION || dimension == STZ_BY_ADDRESS;
    if (is_build_specific && !matching->has_one_catalog)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "lines and addresses move between builds, so they can be compared "
                                "only within one capture");
    return NULL;
}
