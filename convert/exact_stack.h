/*
 * A stack buffer whose pcs are all STZ_PC_EXACT. It grows at the leaf, and needs no copy to become
 * a sample's stack.
 */
#ifndef STZ_CONVERT_EXACT_STACK_H
#define STZ_CONVERT_EXACT_STACK_H

#include "util/pool.h"

#include <sampletrie/model.h>

#include <string.h>

struct stz_exact_stack {
    uint64_t *end;  /* of STZ_MAX_STACK_DEPTH pcs: the root is end[-1], its callee end[-2] */
    uint8_t *kinds; /* STZ_MAX_STACK_DEPTH copies of STZ_PC_EXACT */
};

/* Allocates the buffers of `stack` in `pool`, which owns them. Fails when out of memory. */
static inline STZ_MUST_USE struct stz_error *stz_exact_stack_init(struct stz_exact_stack *stack,
                                                                  struct stz_pool *pool)
{
    uint64_t *pcs = stz_pool_resize(pool, NULL, STZ_MAX_STACK_DEPTH, sizeof *pcs);
    uint8_t *kinds = stz_pool_allocate(pool, STZ_MAX_STACK_DEPTH);
    if (!pcs || !kinds)
        return stz_error_get_out_of_memory();
    memset(kinds, STZ_PC_EXACT, STZ_MAX_STACK_DEPTH);
    *stack = (struct stz_exact_stack){pcs + STZ_MAX_STACK_DEPTH, kinds};
    return NULL;
}

/* Returns an untimed sample of `process` that borrows the outermost `depth` frames of `stack`. */
static inline struct stz_sample stz_exact_stack_get_sample(const struct stz_exact_stack *stack,
                                                           size_t depth, stz_id process)
{
    return (struct stz_sample){
        .context = {.process = process, .flags = STZ_SAMPLE_NO_TIME | STZ_SAMPLE_UNWOUND},
        .pcs = stack->end - depth,
        .pc_kinds = stack->kinds,
        .depth = depth,
    };
}

#endif
