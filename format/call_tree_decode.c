/*
 * Decodes and validates a call tree. It first builds a table of all successors, and then creates
 * one node per step, using an explicit stack of the parents that still expect a child.
 */
#include "format/call_tree_codec.h"

#include "format/column.h"
#include "util/limit_check.h"

/* A half-open range of indices into the successor table. */
struct successor_range {
    uint32_t next, end;
};

struct successor {
    uint32_t frame;
    struct successor_range successors; /* of `frame` */
};

/* A node that expects at least one more child. */
struct pending_parent {
    uint32_t node, depth;
    struct successor_range candidates; /* the successors that the next child may select */
};

/*
 * Stores in `list_offsets` the index at which each frame's successor list starts, and then the end
 * of the last list: `frame_count` + 1 elements.
 */
static struct stz_error *decode_list_offsets(struct stz_chunk_decoder *decoder,
                                             const Sampletrie__Paths *message, size_t frame_count,
                                             uint32_t *list_offsets)
{
    struct stz_column_reader reader;
    uint64_t counts[STZ_COLUMN_BATCH_SIZE];
    STZ_TRY(stz_column_reader_init(decoder, message->successor_counts, "successor_counts",
                                   frame_count, &reader));
    uint32_t offset = *list_offsets++ = 0;
    for (size_t row_count; (row_count = stz_column_read_batch(&reader, counts));) {
        for (size_t i = 0; i < row_count; i++) {
            if (counts[i] > message->successor_count - offset)
                return STZ_MALFORMED("successor_counts value is %" PRIu64
                                     ", expected at most the remaining %u of successor_count %u",
                                     counts[i], message->successor_count - offset,
                                     message->successor_count);
            *list_offsets++ = offset += (uint32_t)counts[i];
        }
    }
    return NULL;
}

/* Fills the table `successors`, which has `message->successor_count` elements. */
static struct stz_error *decode_successors(struct stz_chunk_decoder *decoder,
                                           const Sampletrie__Paths *message, size_t frame_count,
                                           const uint32_t *list_offsets,
                                           struct successor *successors)
{
    struct stz_column_reader reader;
    uint64_t frames[STZ_COLUMN_BATCH_SIZE];
    STZ_TRY(stz_column_reader_init(decoder, message->successors, "successors",
                                   message->successor_count, &reader));
    for (size_t row_count; (row_count = stz_column_read_batch(&reader, frames));) {
        for (const uint64_t *frame = frames; frame < frames + row_count; frame++) {
            if (*frame == 0 || *frame >= frame_count)
                return STZ_MALFORMED("successors value is %" PRIu64
                                     ", expected a frame index from 1 to %zu",
                                     *frame, frame_count - 1);
            *successors++ = (struct successor){(uint32_t)*frame,
                                               {list_offsets[*frame], list_offsets[*frame + 1]}};
        }
    }
    return NULL;
}

/* Reports a `step` of `node` that selects none of the candidates of `parent`. */
__attribute__((cold, noinline)) static struct stz_error *
create_step_error(uint32_t node, uint64_t step, const struct pending_parent *parent,
                  const struct pending_parent *sentinel)
{
    if (parent == sentinel)
        return STZ_MALFORMED("node %u has no parent, expected node_count %u", node, node - 1);
    return STZ_MALFORMED("step of node %u skips %" PRIu64
                         " successors, expected fewer than the %u that remain for its parent",
                         node, step >> STZ_STEP_SKIP_SHIFT,
                         parent->candidates.end - parent->candidates.next);
}

/*
 * Creates `nodes[1]` onwards from the steps in `reader`. `parent_stack[1]` is the root.
 * `parent_stack[0]` is a sentinel without candidates, so a step after the end of the tree fails the
 * ordinary range check.
 */
static struct stz_error *decode_steps(struct stz_column_reader *reader,
                                      const struct successor *successors,
                                      struct pending_parent *parent_stack,
                                      struct stz_call_node *nodes)
{
    uint64_t steps[STZ_COLUMN_BATCH_SIZE];
    struct pending_parent *top = parent_stack + 1;
    uint32_t node = 1;
    for (size_t row_count; (row_count = stz_column_read_batch(reader, steps));) {
        for (size_t i = 0; i < row_count; i++, node++) {
            uint64_t step = steps[i];
            uint64_t successor_index = top->candidates.next + (step >> STZ_STEP_SKIP_SHIFT);
            if (successor_index >= top->candidates.end)
                return create_step_error(node, steps[i], top, parent_stack);
            uint32_t depth = top->depth + 1;
            if (depth > STZ_MAX_STACK_DEPTH)
                return stz_error_from_limit("the stack depth", STZ_MAX_STACK_DEPTH);
            const struct successor *successor = &successors[successor_index];
            nodes[node] = (struct stz_call_node){top->node, successor->frame};

            /* A conditional pop and push. Branches here would be unpredictable. */
            top->candidates.next = (uint32_t)successor_index + 1;
            top -= !(step & STZ_STEP_HAS_NEXT_SIBLING);
            top[1] = (struct pending_parent){node, depth, successor->successors};
            top += !(step & STZ_STEP_IS_LEAF);
        }
    }
    if (top != parent_stack)
        return STZ_MALFORMED("steps end at node_count %u, expected another child of node %u",
                             node - 1, top->node);
    return NULL;
}

/* Bounds the counts in `message` before they are used to allocate memory. */
static struct stz_error *check_counts(const Sampletrie__Paths *message, size_t stored_frame_count,
                                      size_t content_size)
{
    if (message->node_count > content_size)
        return STZ_MALFORMED("node_count %u exceeds content_size %zu", message->node_count,
                             content_size);
    if (message->successor_count > message->node_count)
        return STZ_MALFORMED("successor_count %u exceeds node_count %u", message->successor_count,
                             message->node_count);
    if (stored_frame_count > message->node_count)
        return STZ_MALFORMED("frame count %zu exceeds node_count %u", stored_frame_count,
                             message->node_count);
    return NULL;
}

struct stz_error *stz_call_tree_decode(struct stz_chunk_decoder *decoder,
                                       const Sampletrie__Paths *message, struct stz_block *block)
{
    size_t frame_count = block->frames.count; /* including the root's */
    STZ_TRY(STZ_RESET(&decoder->pool, &block->nodes, 1));
    if (!message || !message->node_count)
        return frame_count > 1
                   ? STZ_MALFORMED("frame count %zu exceeds node_count 0", frame_count - 1)
                   : NULL;
    STZ_TRY(check_counts(message, frame_count - 1, decoder->content_size));
    size_t node_count = message->node_count;
    struct stz_column_reader step_reader;
    STZ_TRY(stz_column_reader_init(decoder, message->steps, "steps", node_count, &step_reader));

    /*
     * The scratch buffer has a shared region, used first for the list offsets and then for the
     * parent stack, followed by the successor table. The stack has three extra elements: the
     * sentinel, the root, and the one above the top that decode_steps always writes.
     */
    size_t stack_capacity = STZ_MIN(node_count, STZ_MAX_STACK_DEPTH) + 3;
    size_t shared_size = STZ_MAX(stack_capacity * sizeof(struct pending_parent),
                                 (frame_count + 1) * sizeof(uint32_t));
    size_t table_size = message->successor_count * sizeof(struct successor);
    void *shared_region;
    STZ_TRY(stz_scratch_acquire(&decoder->pool, &decoder->scratch, shared_size + table_size,
                                &shared_region));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(&decoder->scratch);
    struct successor *successors = (void *)((char *)shared_region + shared_size);
    uint32_t *list_offsets = shared_region;
    STZ_TRY(decode_list_offsets(decoder, message, frame_count, list_offsets));
    STZ_TRY(decode_successors(decoder, message, frame_count, list_offsets, successors));

    struct pending_parent sentinel_and_root[] = {{0}, {.candidates.end = list_offsets[1]}};
    STZ_TRY(STZ_RESIZE(&decoder->pool, &block->nodes, node_count + 1));
    struct pending_parent *parent_stack =
        memcpy(shared_region, sentinel_and_root, sizeof sentinel_and_root);
    return decode_steps(&step_reader, successors, parent_stack, block->nodes.items);
}
