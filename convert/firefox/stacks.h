/* Expands the rows of a Firefox Profiler file's stack table to arrays of addresses. */
#ifndef STZ_CONVERT_FIREFOX_STACKS_H
#define STZ_CONVERT_FIREFOX_STACKS_H

#include "convert/firefox/frames.h"

/* The addresses of one row of the frame table. */
struct stz_firefox_cached_frame {
    uint32_t generation;   /* they are valid if this is the current one */
    uint64_t addresses[2]; /* as a leaf and as a caller; 0 until the first use */
};

/* A validated row of the stack table. */
struct stz_firefox_stack_node {
    uint32_t parent; /* an earlier row, or STZ_NO_INDEX */
    uint32_t frame;
};

/* A zeroed struct is ready for stz_firefox_stacks_begin_thread. */
struct stz_firefox_stacks {
    struct stz_pool pool;
    struct stz_firefox_frames frames;
    stz_id process;      /* of the cached frames */
    uint32_t generation; /* incremented to invalidate them */
    STZ_VECTOR(struct stz_firefox_cached_frame) cached_frames;
    STZ_VECTOR(struct stz_firefox_stack_node) nodes; /* by row */
    /* The latest stack, leaf first, from `start` to STZ_MAX_STACK_DEPTH. */
    uint64_t *addresses;
    uint32_t *rows; /* in the stack table */
    size_t start;
    uint32_t *new_rows; /* temporary */
};

/* Frees the memory of `stacks`. */
void stz_firefox_stacks_deinit(struct stz_firefox_stacks *stacks);

/*
 * Makes `stacks` read the tables of `frames`, which is copied. Fails unless each row's parent
 * precedes it, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_firefox_stacks_begin_thread(struct stz_firefox_stacks *stacks,
                                const struct stz_firefox_frames *frames);

/* Prefetches `row` of `stacks`, which may be out of range, for a later sample. */
static inline void stz_firefox_stacks_prefetch_row(const struct stz_firefox_stacks *stacks,
                                                   uint32_t row)
{
    if (row < stacks->nodes.count)
        __builtin_prefetch(&stacks->nodes.items[row]);
}

/*
 * Writes `sample` with the stack at `row`, which is STZ_NO_INDEX for an empty one. Fails if an
 * index is out of range, if the stack is deeper than STZ_MAX_STACK_DEPTH, or with the writer's
 * error.
 */
STZ_MUST_USE struct stz_error *stz_firefox_stacks_add_sample(struct stz_firefox_stacks *stacks,
                                                             uint32_t row,
                                                             struct stz_sample *sample);

#endif
