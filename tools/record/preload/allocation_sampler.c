/*
 * Samples allocations as a Poisson process over bytes: each byte has the same small probability, so
 * the distances between samples are exponentially distributed. An allocation that is sampled with
 * probability p represents 1/p allocations, which makes the sums unbiased.
 */
#include "tools/record/preload/allocation_sampler.h"

#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/extension_hooks.h"
#include "tools/record/preload/operator_hooks.h"
#include "tools/record/preload/shadow_memory.h"
#include "tools/record/preload/stack.h"
#include "util/map.h"

#include <math.h>

/* Threads reserve serial numbers in batches, to avoid contention on one counter. */
enum { SERIAL_BATCH_SIZE = 1 << 16 };

STZ_THREAD_LOCAL struct stz_allocation_thread_state stz_allocation_thread;

/* The mean bytes between samples. It is 1 to record every allocation, and 0 until initialized. */
static uint64_t sampling_interval;
static _Atomic uint64_t serial_batch_count;
/* Copying this is several times faster than the code that GCC emits to zero a sample. */
static struct stz_sample empty_allocation_sample;

/* Returns a uniform random number in (0, 1]. */
static double generate_uniform(void)
{
    stz_allocation_thread.random_state += UINT64_C(0xa0761d6478bd642f);
    uint64_t bits = stz_hash_mix_word(0, stz_hash_mix_word(0, stz_allocation_thread.random_state));
    return (double)((bits >> 11) + 1) * 0x1p-53;
}

/* Returns a random number of bytes until the next sample. */
static uint64_t generate_sample_distance(void)
{
    return (uint64_t)(-log(generate_uniform()) * (double)sampling_interval) + 1;
}

/*
 * Schedules the next sample, and returns the number of allocations that this one represents,
 * rounded stochastically. A thread's first allocation gets here without being due, because it has
 * to seed the generator. Returns 0 if that one is not to be sampled.
 */
static int64_t compute_weight(uint64_t byte_count)
{
    if (sampling_interval == 1)
        return 1;
    struct stz_allocation_thread_state *thread = &stz_allocation_thread;
    if (!thread->random_state) {
        thread->random_state =
            stz_hash_mix_word((uintptr_t)thread, (uint64_t)stz_clock_read_ns(CLOCK_MONOTONIC));
        thread->bytes_until_sample = generate_sample_distance();
        if (byte_count < thread->bytes_until_sample) {
            thread->bytes_until_sample -= byte_count;
            return 0;
        }
    }
    thread->bytes_until_sample = generate_sample_distance();
    double probability = -expm1(-(double)byte_count / (double)sampling_interval);
    return (int64_t)(1 / probability + (1 - generate_uniform()));
}

/* Returns a nonzero serial number that is unique in this process. */
static uint64_t allocate_serial(void)
{
    if (stz_allocation_thread.last_serial % SERIAL_BATCH_SIZE == 0)
        stz_allocation_thread.last_serial = serial_batch_count++ * SERIAL_BATCH_SIZE;
    return ++stz_allocation_thread.last_serial;
}

static inline uint64_t *get_shadow_word(const void *pointer)
{
    return sampling_interval == 1 ? stz_shadow_memory_get_word((uintptr_t)pointer) : NULL;
}

/* Like stz_live_table_exchange_serial, but uses `shadow_word` instead if that is not NULL. */
static inline uint64_t exchange_serial(const void *pointer, uint64_t *shadow_word, uint64_t serial)
{
    if (!shadow_word)
        return stz_live_table_exchange_serial((uintptr_t)pointer, serial);
    STZ_SWAP(*shadow_word, serial);
    return serial;
}

static void send_allocation(void *pointer, size_t size, int64_t weight, const void *hook_frame,
                            const void *caller_sp)
{
    uint64_t *shadow_word = get_shadow_word(pointer);
    __builtin_prefetch(shadow_word);
    struct stz_sample sample = empty_allocation_sample;
    struct stz_workspace *workspace = stz_workspace_acquire();
    if (workspace)
        stz_stack_sample_from_hook(hook_frame, caller_sp, workspace, &sample);
    else
        sample.context.flags |= STZ_SAMPLE_TRUNCATED;
    sample.allocation_address = (uintptr_t)pointer;
    sample.allocation_size = size;
    sample.allocation_serial = allocate_serial();
    stz_sender_send_allocation(weight, &sample);
    if (workspace)
        stz_workspace_release(workspace);
    uint64_t stale_serial = exchange_serial(pointer, shadow_word, sample.allocation_serial);
    if (stale_serial) /* the previous allocation at this address was freed without a hook */
        stz_sender_send_free(stale_serial);
}

/* Sets the reentrancy guard. Returns errno, for leave_sampler to restore. */
static int enter_sampler(void)
{
    stz_allocation_thread.is_in_sampler = true;
    atomic_signal_fence(memory_order_seq_cst);
    return errno;
}

static void leave_sampler(int saved_errno)
{
    errno = saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    stz_allocation_thread.is_in_sampler = false;
}

void stz_allocation_sampler_take_sample(void *pointer, size_t size, const void *hook_frame,
                                        const void *caller_sp)
{
    if (stz_allocation_thread.is_in_sampler || !sampling_interval)
        return;
    if (!stz_image_can_send_events()) {
        stz_allocation_thread.bytes_until_sample = UINT64_MAX;
        return;
    }
    int saved_errno = enter_sampler();
    int64_t weight = compute_weight(size ? size : 1);
    if (weight)
        send_allocation(pointer, size, weight, hook_frame, caller_sp);
    leave_sampler(saved_errno);
}

uint64_t stz_allocation_sampler_begin_free(void *pointer)
{
    if (stz_allocation_thread.is_in_sampler || !pointer || !stz_live_filter_may_contain(pointer) ||
        !stz_image_can_send_events())
        return 0;
    int saved_errno = enter_sampler();
    uint64_t serial = exchange_serial(pointer, get_shadow_word(pointer), 0);
    leave_sampler(saved_errno);
    return serial;
}

void stz_allocation_sampler_finish_free(void *pointer, uint64_t serial, bool was_freed)
{
    if (!serial)
        return;
    int saved_errno = enter_sampler();
    if (was_freed)
        stz_sender_send_free(serial);
    else
        exchange_serial(pointer, get_shadow_word(pointer), serial);
    leave_sampler(saved_errno);
}

/* A child tracks only its own allocations, and reseeds its generator. */
static void handle_fork_in_child(void)
{
    stz_live_table_clear_entries(sampling_interval == 1);
    stz_shadow_memory_clear_words();
    stz_allocation_thread.random_state = 0;
    stz_allocation_thread.bytes_until_sample = 0;
}

__attribute__((constructor(STZ_PRIORITY_ALLOCATION_SAMPLER))) static void
init_allocation_sampler(void)
{
    int saved_errno = enter_sampler();

    stz_operator_hooks_init();
    if (stz_current_image.header) {
        stz_extension_hooks_init();
        pthread_atfork(NULL, NULL, handle_fork_in_child);
        empty_allocation_sample.context.flags = STZ_SAMPLE_ALLOCATION;
        sampling_interval = stz_current_image.header->allocation_interval;
        stz_live_table_clear_entries(sampling_interval == 1);
    } else {
        stz_allocation_thread.bytes_until_sample = UINT64_MAX;
    }
    leave_sampler(saved_errno);
}
