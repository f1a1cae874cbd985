/*
 * Builds the stack of a sample from its ip, its call chain, and either its branch records or its
 * saved registers and stack copy. Frames are ordered from the leaf, so kernel frames come first.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_STACK_H
#define STZ_CONVERT_PERF_RECORDS_STACK_H

#include "convert/perf_records/fields.h"
#include "convert/perf_records/session.h"
#include "native/unwind/unwinder.h"

struct stz_perf_stack_builder {
    struct stz_perf_session *session;
    bool trusts_frame_pointers;              /* see stz_thread_state */
    uint64_t generated_start, generated_end; /* likewise, for the next sample of a live session */
    struct stz_unwinder *unwinder;           /* created on first use */

    /* The current stack. The arrays have STZ_MAX_STACK_DEPTH items, allocated on first use. */
    uint64_t *pcs;
    uint8_t *pc_kinds; /* stz_pc_kind */
    size_t depth;
    bool has_exact_caller;   /* a pc other than the leaf is exact, so `pc_kinds` is needed */
    size_t user_frame_count; /* frames from the ip and the call chain that are in user space */
    uint32_t sample_flags;   /* stz_sample_flag */
};

/* Initializes `builder`. `session` must outlive it. */
void stz_perf_stack_builder_init(struct stz_perf_stack_builder *builder,
                                 struct stz_perf_session *session);

/* Destroys the unwinder of `builder`. Its arrays belong to the session's pool. */
void stz_perf_stack_builder_deinit(struct stz_perf_stack_builder *builder);

/*
 * Sets the pcs, depth, stack flags and link register of `sample` from `perf_sample`. The process of
 * `sample` must already be set. The pcs are valid until the next call. They may point into the
 * record of `perf_sample`. A stack that cannot be unwound is not an
 * error: it is flagged as truncated. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_stack_builder_build_stack(struct stz_perf_stack_builder *builder,
                                   const struct stz_perf_sample *perf_sample,
                                   struct stz_sample *sample);

#endif
