/*
 * Exports folded stacks. Many stacks of addresses have the same functions, so the stacks are first
 * merged into a call tree of names. Each node with a nonzero weight then becomes one line.
 */
#include "convert/folded/folded.h"
#include "util/decimal.h"
#include "util/map.h"
#include "util/text/unicode.h"

/*
 * A node of the call tree. Node 0 is the root, which is the empty stack. A parent's index is lower
 * than its children's.
 */
struct node {
    uint32_t parent, name_index;
};

/* A frame that is in the line buffer. */
struct cached_frame {
    uint32_t node;
    size_t end; /* the offset in the line after the frame's semicolon */
};

struct exporter {
    struct stz_pool pool;
    const struct stz_location *locations;

    struct stz_map names; /* escaped function names, with their NULs */
    stz_u32_vector
        symbol_names; /* by symbol index: the name index plus 1, or 0 if it has none yet */
    stz_u32_vector location_names;  /* the name indices of each location's lines, concatenated */
    stz_u64_vector location_starts; /* by location: its first index in `location_names` */

    struct stz_map nodes;     /* node n is key n - 1 */
    stz_i64_vector weights;   /* self weight, by node */
    stz_u32_vector ancestors; /* the node at each location of the previous stack, root first */

    /* Consecutive lines share a prefix, so only the frames that differ are replaced. */
    STZ_VECTOR(char) line;
    STZ_VECTOR(struct cached_frame) cached_frames; /* those of `line`, starting with the root */
    stz_u32_vector pending_nodes;                  /* to be appended to `line`, leaf first */
};

static void exporter_deinit(struct exporter *exporter)
{
    stz_pool_deinit(&exporter->pool);
}

static bool ends_in_number(const char *name)
{
    const char *space = strrchr(name, ' ');
    struct stz_decimal number;
    return space && stz_decimal_parse(space + 1, strlen(space + 1), &number) != STZ_DECIMAL_NONE;
}

/*
 * Appends the name index of `function` to `location_names`. The format has no escapes, so
 * semicolons become colons, and control characters such as line breaks are made printable.
 */
static struct stz_error *append_function_name(struct exporter *exporter,
                                              const struct stz_symbol *function)
{
    STZ_TRY(STZ_EXTEND(&exporter->pool, &exporter->symbol_names, function->index + 1));
    uint32_t *cached_index = &exporter->symbol_names.items[function->index];
    if (!*cached_index) {
        STZ_SCOPED(stz_pool) scratch = {0};
        const char *escaped_name = stz_terminal_escape_string(&scratch, function->name);
        STZ_TRY(stz_check_allocation(escaped_name));
        char *name = stz_pool_format_string(&scratch, "%s%s", escaped_name,
                                            function->guessed ? STZ_AMBIGUOUS_NAME_SUFFIX : "");
        STZ_TRY(stz_check_allocation(name));
        for (char *semicolon = name; (semicolon = strchr(semicolon, ';'));)
            *semicolon = ':';
        STZ_TRY(stz_map_intern_bytes(&exporter->pool, &exporter->names, name, strlen(name) + 1,
                                     cached_index));
        ++*cached_index;
    }
    return STZ_PUSH(&exporter->pool, &exporter->location_names, *cached_index - 1);
}

static const char *get_name(const struct exporter *exporter, uint32_t name_index)
{
    return stz_map_get_key_bytes(&exporter->names, name_index, &(size_t){0});
}

static struct stz_error *intern_location_names(struct exporter *exporter,
                                               const struct stz_stacks *stacks)
{
    size_t count = stz_stacks_locations(stacks, &exporter->locations);
    STZ_TRY(STZ_RESET(&exporter->pool, &exporter->location_starts, count));
    for (size_t i = 0; i < count; i++) {
        exporter->location_starts.items[i] = exporter->location_names.count;
        for (size_t line = 0; line < exporter->locations[i].line_count; line++)
            STZ_TRY(append_function_name(exporter, exporter->locations[i].lines[line].function));
    }
    return NULL;
}

/* Advances `*node` through one child for each function of `location`, adding nodes as needed. */
static struct stz_error *push_location(struct exporter *exporter, uint32_t location, uint32_t *node)
{
    const uint32_t *names =
        &exporter->location_names.items[exporter->location_starts.items[location]];
    for (size_t i = 0; i < exporter->locations[location].line_count; i++) {
        struct node child = {*node, names[i]};
        STZ_TRY(STZ_INTERN(&exporter->pool, &exporter->nodes, &child, node));
        ++*node;
    }
    return STZ_PUSH(&exporter->pool, &exporter->ancestors, *node);
}

static struct stz_error *add_stack(struct exporter *exporter, struct stz_stack stack)
{
    exporter->ancestors.count = stack.shared_depth;
    uint32_t node = stack.shared_depth ? STZ_LAST(&exporter->ancestors) : 0;
    for (size_t i = stack.depth - stack.shared_depth; i-- > 0;)
        STZ_TRY(push_location(exporter, stack.locations[i], &node));

    STZ_TRY(STZ_EXTEND(&exporter->pool, &exporter->weights, exporter->nodes.count + 1));
    int64_t *weight = &exporter->weights.items[node];
    if (__builtin_add_overflow(*weight, stack.weight, weight))
        return stz_error_from_limit("the sum of a stack's values", INT64_MAX);
    return NULL;
}

/* Returns whether every line would end in two numbers, and so be read as a two-column diff. */
static bool looks_like_diff(const struct exporter *exporter)
{
    const struct node *nodes = STZ_KEYS(&exporter->nodes, struct node);
    for (size_t node = 1; node < exporter->weights.count; node++)
        if (exporter->weights.items[node] &&
            !ends_in_number(get_name(exporter, nodes[node - 1].name_index)))
            return false;
    return true;
}

/* Changes the line buffer to the stack of `node`, with a semicolon after each frame. */
static struct stz_error *format_stack(struct exporter *exporter, uint32_t node)
{
    const struct node *nodes = STZ_KEYS(&exporter->nodes, struct node);
    while (node != STZ_LAST(&exporter->cached_frames).node) {
        if (node < STZ_LAST(&exporter->cached_frames).node) {
            exporter->cached_frames.count--;
        } else {
            STZ_TRY(STZ_PUSH(&exporter->pool, &exporter->pending_nodes, node));
            node = nodes[node - 1].parent;
        }
    }
    exporter->line.count = STZ_LAST(&exporter->cached_frames).end;
    while (exporter->pending_nodes.count) {
        node = exporter->pending_nodes.items[--exporter->pending_nodes.count];
        size_t size;
        const void *name =
            stz_map_get_key_bytes(&exporter->names, nodes[node - 1].name_index, &size);
        STZ_TRY(STZ_APPEND(&exporter->pool, &exporter->line, name, size));
        STZ_LAST(&exporter->line) = ';';
        STZ_TRY(STZ_PUSH(&exporter->pool, &exporter->cached_frames, {node, exporter->line.count}));
    }
    return NULL;
}

static struct stz_error *write_lines(struct exporter *exporter, uint32_t decimals,
                                     struct stz_output *output)
{
    /* An empty last frame separates a name that ends in a number from the count. */
    const char *count_separator = looks_like_diff(exporter) ? "; " : " ";
    STZ_TRY(STZ_RESET(&exporter->pool, &exporter->cached_frames, 1));
    for (uint32_t leaf = 0; leaf < exporter->weights.count && !output->error; leaf++) {
        if (!exporter->weights.items[leaf])
            continue;
        STZ_TRY(format_stack(exporter, leaf));
        if (leaf && *exporter->line.items == '#')
            stz_output_write_char(output, ' '); /* otherwise the line would be a comment */
        if (leaf)
            stz_output_write_bytes(output, exporter->line.items, exporter->line.count - 1);
        stz_output_write_string(output, count_separator);
        stz_output_write_amount(output, exporter->weights.items[leaf], decimals);
        stz_output_write_char(output, '\n');
    }
    return stz_output_flush(output);
}

struct stz_error *stz_folded_export(struct stz_profile *profile,
                                    const struct stz_export_options *options, struct stz_sink sink)
{
    (void)options;
    STZ_AUTO(stz_stacks) *stacks = NULL;
    STZ_TRY(stz_stacks_create(profile, NULL, &stacks));
    STZ_SCOPED(exporter) exporter = {0};
    STZ_TRY(intern_location_names(&exporter, stacks));
    for (size_t i = 0, count = stz_stacks_count(stacks); i < count; i++)
        STZ_TRY(add_stack(&exporter, stz_stacks_get(stacks, i)));
    STZ_SCOPED(stz_output) output = {.sink = sink};
    return write_lines(&exporter, stz_profile_value(profile)->decimals, &output);
}
