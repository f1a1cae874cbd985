/*
 * Selects the allocations to sample, and tracks them until they are freed. The fast paths, which
 * every allocation and free takes, are inline. Nothing here is async-signal-safe, but a reentrant
 * call skips the sampler.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_ALLOCATION_SAMPLER_H
#define STZ_TOOLS_RECORD_PRELOAD_ALLOCATION_SAMPLER_H

#include "tools/record/preload/live_allocations.h"

/* Whether an outer hook of the thread will report the current allocation. */
enum stz_allocator_nesting {
    STZ_NESTING_NONE = 0,
    STZ_NESTING_ALLOCATOR = 1,    /* it covers every call until that hook returns */
    STZ_NESTING_OPERATOR_NEW = 2, /* it covers only the next call, because the operator may throw */
};

struct stz_allocation_thread_state {
    uint64_t bytes_until_sample;
    bool is_in_sampler;    /* a reentrancy guard: allocations and frees are ignored meanwhile */
    uint8_t nesting;       /* stz_allocator_nesting */
    uint64_t random_state; /* 0 until it is seeded */
    uint64_t last_serial;  /* the serial number of the thread's last sampled allocation */
};

extern STZ_THREAD_LOCAL struct stz_allocation_thread_state stz_allocation_thread;

/*
 * The slow path of stz_allocation_sampler_handle_allocation: samples the `size` bytes at `pointer`.
 * `hook_frame` is the hook's frame address, and `caller_sp` is its caller's stack pointer.
 */
void stz_allocation_sampler_take_sample(void *pointer, size_t size, const void *hook_frame,
                                        const void *caller_sp);

/*
 * Stops tracking `pointer`, which is about to be freed or reallocated. Returns its serial number,
 * or 0 if it was not sampled. Pass the result to stz_allocation_sampler_finish_free.
 */
uint64_t stz_allocation_sampler_begin_free(void *pointer);

/*
 * Sends the free of `pointer` if `was_freed`, and otherwise resumes tracking it. Does nothing if
 * `serial` is 0.
 */
void stz_allocation_sampler_finish_free(void *pointer, uint64_t serial, bool was_freed);

/*
 * Counts an allocation of `size` bytes, samples it if it is due, and returns `pointer`, which is
 * NULL if the allocation failed. A size of 0 counts as 1, so that it can be sampled. This must be
 * inlined into the hook, whose frame address it takes.
 */
static inline __attribute__((always_inline)) void *
stz_allocation_sampler_handle_allocation(void *pointer, size_t size)
{
    uint64_t byte_count = size ? size : 1;
    if (__builtin_expect(byte_count < stz_allocation_thread.bytes_until_sample, 1))
        stz_allocation_thread.bytes_until_sample -= byte_count;
    else if (pointer)
        stz_allocation_sampler_take_sample(pointer, size, __builtin_frame_address(0),
                                           __builtin_dwarf_cfa());
    return pointer;
}

/* Call this before forwarding to an allocation function. Returns the previous nesting. */
static inline enum stz_allocator_nesting stz_allocation_sampler_enter_allocator(void)
{
    enum stz_allocator_nesting nesting = stz_allocation_thread.nesting;
    stz_allocation_thread.nesting = STZ_NESTING_ALLOCATOR;
    return nesting;
}

/*
 * Call this afterwards, with that `nesting`. Unless an outer hook will report the allocation, it
 * calls stz_allocation_sampler_handle_allocation with `pointer` and `size`. Returns `pointer`.
 */
static inline __attribute__((always_inline)) void *
stz_allocation_sampler_leave_allocator(enum stz_allocator_nesting nesting, void *pointer,
                                       size_t size)
{
    stz_allocation_thread.nesting = nesting & STZ_NESTING_ALLOCATOR;
    return __builtin_expect(!nesting, 1) ? stz_allocation_sampler_handle_allocation(pointer, size)
                                         : pointer;
}

/* Evaluates `call`, which allocates `size` bytes, and counts it once even if it calls hooks. */
#define STZ_SAMPLE_ALLOCATION_CALL(call, size)                                                     \
    __extension__({                                                                                \
        enum stz_allocator_nesting nesting_ = stz_allocation_sampler_enter_allocator();            \
        stz_allocation_sampler_leave_allocator(nesting_, call, size);                              \
    })

/*
 * The same for a `call` that resizes `old_pointer`. That is untracked first, because another thread
 * may reuse the address once it is freed.
 */
#define STZ_SAMPLE_REALLOCATION_CALL(call, old_pointer, size)                                      \
    __extension__({                                                                                \
        uint64_t serial_ = stz_allocation_sampler_begin_free(old_pointer);                         \
        enum stz_allocator_nesting nesting_ = stz_allocation_sampler_enter_allocator();            \
        void *pointer_ = (call);                                                                   \
        stz_allocation_sampler_finish_free(old_pointer, serial_, pointer_ || !(size));             \
        stz_allocation_sampler_leave_allocator(nesting_, pointer_, size);                          \
    })

/* Sends the free of `pointer` if it was sampled. Call it before the memory is freed. */
static inline void stz_allocation_sampler_handle_free(void *pointer)
{
    if (__builtin_expect(stz_live_filter_may_contain(pointer), 0))
        stz_allocation_sampler_finish_free(pointer, stz_allocation_sampler_begin_free(pointer),
                                           true);
}

#endif
