/* Reads blocked threads through /proc. See wait_sampler.h. */
#include "tools/record/wait_sampler.h"

#include "tools/record/perf_events.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

/* A thread that has no wait to sample is forgotten after this time. */
#define THREAD_EXPIRY STZ_NS_PER_SECOND

enum {
    MAX_SNAPSHOT_WORDS = (62 << 10) / sizeof(uint64_t),
    SYSCALL_LINE_SIZE = 256,
    /* Passes are spaced so that they use at most this fraction of one CPU. */
    CPU_BUDGET_DIVISOR = 30,
    /* Opening a file is a third of the cost of a snapshot, so this many stay open. */
    MAX_OPEN_FILES = 256,
};

struct stz_sampled_thread {
    struct stz_perf_thread_id id;
    int64_t switch_time;
    bool needs_snapshot;
    bool has_fd;
    int fd; /* of its syscall file */
};

/* The body of a sample with the attributes of STZ_PERF_EVENT_SNAPSHOT. */
struct stz_snapshot_record {
    uint64_t event_id;
    struct stz_perf_thread_id id;
    uint64_t time, period;
    uint64_t register_abi, stack_pointer, pc;
    uint64_t stack_size;
    uint64_t stack[MAX_SNAPSHOT_WORDS + 1]; /* `stack_size` bytes, and then that size again */
};

static void open_syscall_file(struct stz_wait_sampler *sampler, struct stz_sampled_thread *thread)
{
    char path[sizeof "/proc/4294967295/task/4294967295/syscall"];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task/%" PRIu32 "/syscall", thread->id.pid,
             thread->id.tid);
    thread->fd = open(path, O_RDONLY | O_CLOEXEC);
    thread->has_fd = thread->fd >= 0;
    sampler->open_file_count += thread->has_fd;
}

static void close_syscall_file(struct stz_wait_sampler *sampler, struct stz_sampled_thread *thread)
{
    if (!thread->has_fd)
        return;
    close(thread->fd);
    thread->has_fd = false;
    sampler->open_file_count--;
}

void stz_wait_sampler_deinit(struct stz_wait_sampler *sampler)
{
    STZ_EACH (thread, &sampler->threads)
        close_syscall_file(sampler, thread);
    stz_pool_deinit(&sampler->pool);
}

struct stz_error *stz_wait_sampler_set_blocked(struct stz_wait_sampler *sampler,
                                               struct stz_perf_thread_id id, bool is_blocked,
                                               int64_t time)
{
    if (!sampler->period || !stz_perf_thread_id_is_valid(id))
        return NULL;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&sampler->pool, &sampler->tids, &id.tid, &index));
    STZ_TRY(STZ_EXTEND(&sampler->pool, &sampler->threads, sampler->tids.count));
    struct stz_sampled_thread *thread = &sampler->threads.items[index];
    if (time >= thread->switch_time)
        *thread = (struct stz_sampled_thread){id, time, is_blocked, thread->has_fd, thread->fd};
    return NULL;
}

/* Returns whether `fd` could be read into `line`, which has SYSCALL_LINE_SIZE bytes. */
static bool read_syscall_line(int fd, char *line)
{
    ssize_t size = pread(fd, line, SYSCALL_LINE_SIZE - 1, 0);
    line[STZ_MAX(size, 0)] = '\0';
    return size > 0;
}

/* The line is "running", or ends in the stack pointer and the pc. Returns whether it has those. */
static bool parse_registers(const char *line, struct stz_snapshot_record *record)
{
    const char *pc = strrchr(line, ' ');
    const char *stack_pointer = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!stack_pointer)
        return false;
    record->stack_pointer = strtoull(stack_pointer, NULL, 16);
    record->pc = strtoull(pc, NULL, 16);
    return record->pc != 0;
}

/*
 * Fills in `record`, whose `id` is set, from the thread's syscall file `fd`. Returns 0, EAGAIN if
 * the thread ran meanwhile, or another errno.
 */
static int read_snapshot(int fd, struct stz_snapshot_record *record)
{
    char line[SYSCALL_LINE_SIZE], second_line[SYSCALL_LINE_SIZE];
    if (fd < 0 || !read_syscall_line(fd, line))
        return errno;
    if (!parse_registers(line, record))
        return EAGAIN;
    struct iovec local = {record->stack, MAX_SNAPSHOT_WORDS * sizeof(uint64_t)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec remote = {(void *)(uintptr_t)record->stack_pointer, local.iov_len};
    ssize_t size = process_vm_readv((pid_t)record->id.tid, &local, 1, &remote, 1, 0);
    if (size < 0)
        return errno;
    size_t word_count = (size_t)size / sizeof(uint64_t);
    record->stack_size = record->stack[word_count] = word_count * sizeof(uint64_t);
    record->time = (uint64_t)stz_clock_read_ns(CLOCK_MONOTONIC);
    return read_syscall_line(fd, second_line) && strcmp(line, second_line) == 0 ? 0 : EAGAIN;
}

static struct stz_error *take_snapshot(struct stz_wait_sampler *sampler,
                                       struct stz_sampled_thread *thread, int64_t period,
                                       struct stz_perf_queue *queue)
{
    struct stz_snapshot_record *snapshot = sampler->record;
    snapshot->id = thread->id;
    snapshot->period = (uint64_t)period;
    snapshot->register_abi = PERF_SAMPLE_REGS_ABI_64;
    if (!thread->has_fd)
        open_syscall_file(sampler, thread);
    int error_number = read_snapshot(thread->fd, snapshot);
    /* After an error the thread may have exited, and its tid may be reused. */
    if ((error_number && error_number != EAGAIN) || sampler->open_file_count > MAX_OPEN_FILES)
        close_syscall_file(sampler, thread);
    thread->needs_snapshot = error_number == EAGAIN;
    sampler->was_denied |= error_number == EPERM;
    if (error_number)
        return NULL;
    size_t size = offsetof(struct stz_snapshot_record, stack) + (size_t)snapshot->stack_size +
                  sizeof(uint64_t);
    struct stz_perf_record record = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                     stz_cursor_from_bytes(snapshot, size, 0)};
    struct stz_perf_sort_key key = {STZ_PERF_EVENT_SNAPSHOT, .has_time = true,
                                    .time = (int64_t)snapshot->time};
    return stz_perf_queue_add_record(queue, &record, key);
}

struct stz_error *stz_wait_sampler_take_snapshots(struct stz_wait_sampler *sampler,
                                                  struct stz_perf_queue *queue)
{
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC);
    if (!sampler->period || now < sampler->next_pass_time)
        return NULL;
    if (!sampler->record)
        STZ_TRY(STZ_NEW(&sampler->pool, sampler->record, 1));
    int64_t start_cpu_time = stz_clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t period =
        sampler->has_switch_samples || !sampler->last_pass_time ? 0 : now - sampler->last_pass_time;
    int64_t max_switch_time = sampler->has_switch_samples ? now - sampler->period : now;
    for (uint32_t i = (uint32_t)sampler->threads.count; i--;) {
        struct stz_sampled_thread *thread = &sampler->threads.items[i];
        if (thread->needs_snapshot && thread->switch_time <= max_switch_time)
            STZ_TRY(take_snapshot(sampler, thread, period, queue));
        if (!thread->needs_snapshot && now - thread->switch_time > THREAD_EXPIRY) {
            close_syscall_file(sampler, thread);
            *thread = sampler->threads.items[--sampler->threads.count];
            stz_map_remove(&sampler->tids, i, sizeof thread->id.tid);
        }
    }
    int64_t cpu_time = stz_clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_time;
    /* One pass over many new threads must not suspend the sampler for long. */
    int64_t budget_interval = STZ_MIN(cpu_time * CPU_BUDGET_DIVISOR, 100 * STZ_NS_PER_MS);
    sampler->last_pass_time = now;
    sampler->next_pass_time = now + STZ_MAX(sampler->period, budget_interval);
    return NULL;
}
