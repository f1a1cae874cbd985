/*
 * Encodes a call tree in three passes: it finds the edges (the distinct pairs of caller frame and
 * callee frame), orders each node's children by the rank of their edge, and emits one step per node
 * in preorder.
 */
#include "format/call_tree_codec.h"

#include "format/column.h"
#include "util/sort.h"

/* The low bits of an edge's sort key, which contain a count of leading zeros from 0 to 63. */
enum { FREQUENCY_KEY_BITS = 6 };

/* The links from a node to others, as node indices; 0 is none. */
struct node_links {
    uint32_t first_child, next_sibling;
    uint32_t rank; /* the index of the node's frame in the successor list of its parent's frame */
};

struct tree_encoder {
    struct stz_pool *pool;
    const struct stz_block *block;
    /* Node indices, sorted by caller frame and frame. Each run of equal keys is one edge. */
    stz_sort_entry_vector sorted_nodes;
    /*
     * The end index of each run in `sorted_nodes`, sorted by caller frame and then by descending
     * log2 of the run's length.
     */
    stz_sort_entry_vector edges;
    uint64_t *successor_counts, *successors, *steps; /* the columns of the Paths message */
    struct node_links *links;                        /* by node index */
};

/* Sets `sorted_nodes`, `edges` and `successor_counts`. */
static struct stz_error *find_edges(struct tree_encoder *encoder)
{
    const struct stz_call_node *nodes = encoder->block->nodes.items;
    size_t node_count = encoder->block->nodes.count - 1, frame_count = encoder->block->frames.count;
    STZ_TRY(STZ_RESIZE(encoder->pool, &encoder->sorted_nodes, node_count));
    for (size_t node = 1; node <= node_count; node++) {
        uint64_t edge_key = nodes[nodes[node].parent].frame * frame_count + nodes[node].frame;
        encoder->sorted_nodes.items[node - 1] = (struct stz_sort_entry){edge_key, node};
    }
    STZ_TRY(stz_radix_sort_entries(encoder->pool, &encoder->sorted_nodes));

    const struct stz_sort_entry *sorted = encoder->sorted_nodes.items;
    for (size_t start = 0, end = 0; start < node_count; start = end) {
        while (end < node_count && sorted[end].key == sorted[start].key)
            end++;
        uint64_t caller_frame = nodes[nodes[sorted[start].item].parent].frame;
        uint64_t frequency_key = (uint64_t)__builtin_clzll(end - start);
        encoder->successor_counts[caller_frame]++;
        STZ_TRY(STZ_PUSH(encoder->pool, &encoder->edges,
                         {caller_frame << FREQUENCY_KEY_BITS | frequency_key, end}));
    }
    return stz_radix_sort_entries(encoder->pool, &encoder->edges);
}

/*
 * Sets `successors` and `links`. It visits the edges in reverse and prepends to the child lists, so
 * each list ends up in ascending order of rank.
 */
static void link_children(struct tree_encoder *encoder)
{
    const struct stz_call_node *nodes = encoder->block->nodes.items;
    const struct stz_sort_entry *sorted = encoder->sorted_nodes.items;
    size_t edge = encoder->edges.count;
    for (size_t caller_frame = encoder->block->frames.count; caller_frame-- > 0;) {
        for (uint32_t rank = (uint32_t)encoder->successor_counts[caller_frame]; rank-- > 0;) {
            size_t run_last = encoder->edges.items[--edge].item - 1;
            encoder->successors[edge] = nodes[sorted[run_last].item].frame;
            for (size_t i = run_last + 1; i-- > 0 && sorted[i].key == sorted[run_last].key;) {
                uint32_t node = (uint32_t)sorted[i].item;
                struct node_links *parent = &encoder->links[nodes[node].parent];
                encoder->links[node].rank = rank;
                encoder->links[node].next_sibling = parent->first_child;
                parent->first_child = node;
            }
        }
    }
}

/* Traverses the tree in preorder, and sets `steps` and `preorder_indices`. */
static void emit_steps(struct tree_encoder *encoder, uint32_t *preorder_indices)
{
    const struct stz_call_node *nodes = encoder->block->nodes.items;
    const struct node_links *links = encoder->links;
    uint32_t step_count = 0, next_rank = 0;
    for (uint32_t node = links[0].first_child; node;) {
        uint64_t skip_count = links[node].rank - next_rank;
        encoder->steps[step_count] = skip_count << STZ_STEP_SKIP_SHIFT |
                                     (links[node].first_child ? 0 : STZ_STEP_IS_LEAF) |
                                     (links[node].next_sibling ? STZ_STEP_HAS_NEXT_SIBLING : 0);
        preorder_indices[node] = ++step_count;
        if (links[node].first_child) {
            next_rank = 0;
            node = links[node].first_child;
            continue;
        }
        while (node && !links[node].next_sibling)
            node = nodes[node].parent;
        next_rank = links[node].rank + 1;
        node = links[node].next_sibling;
    }
}

struct stz_error *stz_call_tree_encode(struct stz_chunk_encoder *encoder,
                                       const struct stz_block *block, Sampletrie__Paths **message,
                                       uint32_t **preorder_indices)
{
    STZ_SCOPED(stz_pool) pool = {.allocator = encoder->pool.allocator};
    struct tree_encoder tree = {&pool, block};
    size_t node_count = block->nodes.count - 1; /* without the root */
    STZ_TRY(STZ_NEW(&pool, tree.successor_counts, block->frames.count));
    STZ_TRY(find_edges(&tree));
    STZ_TRY(STZ_NEW(&pool, tree.successors, tree.edges.count));
    STZ_TRY(STZ_NEW(&pool, tree.links, block->nodes.count));
    link_children(&tree);
    STZ_TRY(STZ_NEW(&pool, tree.steps, node_count));
    STZ_TRY(STZ_NEW(&encoder->message_pool, *preorder_indices, block->nodes.count));
    emit_steps(&tree, *preorder_indices);

    Sampletrie__Paths *paths = *message =
        stz_chunk_encoder_create_message(encoder, &sampletrie__paths__descriptor);
    STZ_TRY(stz_check_allocation(paths));
    paths->node_count = (uint32_t)node_count;
    paths->successor_count = (uint32_t)tree.edges.count;
    STZ_TRY(stz_column_encode(encoder, tree.successor_counts, block->frames.count,
                              STZ_ENCODING_VALUES, &paths->successor_counts));
    STZ_TRY(stz_column_encode(encoder, tree.successors, tree.edges.count, STZ_ENCODING_DELTAS,
                              &paths->successors));
    /* A reader requires node_count <= content_size, so each step must occupy a byte. */
    return stz_column_encode(encoder, tree.steps, node_count, STZ_ENCODING_VERBATIM, &paths->steps);
}
