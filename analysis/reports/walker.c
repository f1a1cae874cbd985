/* The walker: a position in a trie, combined with two tables for the per-function data. */
#include <sampletrie/walker.h>

#include "analysis/profile_internal.h"

#include <sampletrie/table.h>

struct tick_counts {
    int64_t inclusive, exclusive;
};

/* The source positions at which one function was sampled. */
struct sampled_positions {
    uint32_t count;
    stz_id last_position;
};

struct stz_walker {
    struct stz_pool pool;
    struct stz_profile *profile;
    struct stz_trie *trie;
    STZ_VECTOR(struct tick_counts) ticks_by_symbol;
    STZ_VECTOR(struct sampled_positions) positions_by_function; /* empty for a trie by code */
    size_t sibling_index; /* of the current node among its parent's children */
    struct stz_step current;
};

static const struct stz_step no_position = {
    .sibling_count = -1,
    .node_ticks = -1,
    .inclusive_ticks = -1,
    .exclusive_ticks = -1,
    .inclusive_bytes = -1,
    .exclusive_bytes = -1,
};

struct stz_error *stz_walker_create(struct stz_profile *profile, struct stz_walker **walker)
{
    *walker = STZ_CREATE_OWNER(profile->pool.allocator, struct stz_walker);
    STZ_TRY(stz_check_allocation(*walker));
    (*walker)->profile = profile;
    (*walker)->current = no_position;
    return NULL;
}

void stz_walker_destroy(struct stz_walker *walker)
{
    if (!walker)
        return;
    stz_trie_destroy(walker->trie);
    stz_pool_deinit(&walker->pool);
}

static struct stz_error *count_ticks(struct stz_walker *walker, enum stz_dimension dimension)
{
    STZ_AUTO(stz_table) *table = NULL;
    struct stz_table_options options = {.size = sizeof options, .by = dimension, .vm_ticks = true};
    STZ_TRY(stz_table_create(walker->profile, &options, &table));
    STZ_TRY(STZ_RESET(&walker->pool, &walker->ticks_by_symbol,
                      stz_profile_get_symbol_count(walker->profile)));
    for (size_t i = 0; i < table->count; i++) {
        const struct stz_row *row = &table->rows[i];
        walker->ticks_by_symbol.items[row->symbol->index] =
            (struct tick_counts){row->total, row->self};
    }
    return NULL;
}

static struct stz_error *count_positions(struct stz_walker *walker)
{
    STZ_AUTO(stz_table) *table = NULL;
    struct stz_table_options options = {.size = sizeof options, .by = STZ_BY_POSITION};
    STZ_TRY(stz_table_create(walker->profile, &options, &table));
    STZ_TRY(STZ_RESET(&walker->pool, &walker->positions_by_function,
                      walker->profile->catalog->functions.count + 1));
    for (size_t i = 0; i < table->count; i++) {
        const struct stz_symbol *symbol = table->rows[i].symbol;
        struct sampled_positions *positions =
            &walker->positions_by_function.items[symbol->function];
        positions->count++;
        positions->last_position = symbol->position;
    }
    return NULL;
}

/* Returns stz_step.token for `function`. A negative token position is a sentinel, not source. */
static const char *find_source_token(const struct stz_walker *walker, stz_id function)
{
    if (!function || !walker->positions_by_function.count)
        return NULL;
    struct sampled_positions positions = walker->positions_by_function.items[function];
    if (positions.count != 1)
        return NULL;
    const struct stz_position *position =
        &walker->profile->catalog->positions.rows[positions.last_position];
    return position->token_position >= 0 && *position->token ? position->token : NULL;
}

static void move_to_node(struct stz_walker *walker, const struct stz_node *node,
                         size_t sibling_index, int64_t sibling_count)
{
    struct tick_counts ticks = walker->ticks_by_symbol.items[node->symbol->index];
    walker->sibling_index = sibling_index;
    walker->current = (struct stz_step){
        .node = node,
        .name = node->symbol->name,
        .token = find_source_token(walker, node->symbol->function),
        .sibling_count = sibling_count,
        .node_ticks = node->weight,
        .inclusive_ticks = ticks.inclusive,
        .exclusive_ticks = ticks.exclusive,
        .inclusive_bytes = (int64_t)node->inclusive_bytes,
        .exclusive_bytes = (int64_t)node->exclusive_bytes,
    };
}

struct stz_error *stz_walker_reset(struct stz_walker *walker,
                                   const struct stz_trie_options *user_options)
{
    struct stz_trie_options options;
    STZ_TRY(stz_options_copy_sized(user_options, &options, sizeof options));
    walker->current = no_position;
    walker->positions_by_function.count = 0;
    stz_trie_destroy(STZ_MOVE(walker->trie));
    STZ_TRY(stz_trie_create(walker->profile, user_options, &walker->trie));
    STZ_TRY(count_ticks(walker, options.by_code ? STZ_BY_CODE : STZ_BY_FUNCTION));
    if (!options.by_code)
        STZ_TRY(count_positions(walker));
    move_to_node(walker, stz_trie_root(walker->trie), 0, 0);
    return NULL;
}

struct stz_error *stz_walker_down(struct stz_walker *walker, bool *moved)
{
    size_t child_count = 0;
    if (walker->current.node)
        STZ_TRY(stz_trie_count_children(walker->trie, walker->current.node, &child_count));
    *moved = child_count > 0;
    if (*moved)
        move_to_node(walker, stz_node_child(walker->current.node, 0), 0, (int64_t)child_count);
    return NULL;
}

bool stz_walker_next_sibling(struct stz_walker *walker)
{
    size_t next_index = walker->sibling_index + 1;
    if ((int64_t)next_index >= walker->current.sibling_count)
        return false;
    move_to_node(walker, stz_node_child(walker->current.node->parent, next_index), next_index,
                 walker->current.sibling_count);
    return true;
}

const struct stz_step *stz_walker_current(const struct stz_walker *walker)
{
    return &walker->current;
}
