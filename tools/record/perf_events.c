/* Builds the arguments of perf_event_open. See perf_events.h. */
#include "tools/record/perf_events.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Bits by the register numbers of <asm/perf_regs.h>. */
#if defined(__aarch64__)
#define UNWIND_REGISTERS UINT64_C(0x1ffffffff)
#define STACK_POINTER_AND_PC (UINT64_C(3) << 31)
#else
#define UNWIND_REGISTERS UINT64_C(0xff0fff)
#define STACK_POINTER_AND_PC (UINT64_C(3) << 7)
#endif

enum {
    /* Switches can be far more frequent than clock samples. A snapshot completes a long wait. */
    MAX_SWITCH_STACK_SIZE = 16 << 10,
    /* With frame pointers, the copy only has to give the caller of a frameless leaf. */
    FRAME_POINTER_STACK_SIZE = 1 << 10,
};

int stz_perf_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr stz_perf_get_inactive_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

/* Returns 0 if `attr` can be opened on the calling thread, or else the errno. */
static int try_open_event(struct perf_event_attr attr)
{
    int fd = stz_perf_open_event(&attr, 0, -1);
    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}

struct stz_perf_access stz_perf_probe_access(void)
{
    struct perf_event_attr attr = stz_perf_get_inactive_attr();
    struct stz_perf_access access = {.error_number = try_open_event(attr)};
    if (access.error_number)
        return access;
    attr.read_format = STZ_PERF_FORMAT_LOST;
    access.has_lost_counts = !try_open_event(attr);
    attr.read_format = 0;
    attr.build_id = true;
    access.has_build_ids = !try_open_event(attr);
    attr.build_id = attr.exclude_kernel = false;
    access.samples_kernel = !try_open_event(attr);
    return access;
}

struct stz_error *stz_perf_create_open_error(int error_number, const char *subject)
{
    bool is_denied = error_number == EACCES || error_number == EPERM;
    const char *remedy =
        is_denied ? "; run as root, or as the process's user after `sysctl "
                    "kernel.perf_event_paranoid=1`. "
                    "A container needs `--cap-add PERFMON`"
        : error_number == EMFILE
            ? "; each thread needs up to 3 descriptors per CPU, so raise `ulimit -n`"
        : error_number == ENOSYS ? "; this kernel or sandbox has no perf events"
                                 : "";
    return stz_error_create(STZ_ERROR_IO, "cannot open perf events for %s: %s%s", subject,
                            strerror(error_number), remedy);
}

struct perf_event_attr stz_perf_get_event_attr(enum stz_perf_event_kind kind,
                                               const struct stz_recorder_options *options,
                                               struct stz_perf_access access,
                                               uint32_t max_stack_size)
{
    struct perf_event_attr attr = stz_perf_get_inactive_attr();
    attr.disabled = attr.enable_on_exec = !options->pid;
    attr.read_format = access.has_lost_counts ? STZ_PERF_FORMAT_LOST : 0;
    attr.inherit = attr.sample_id_all = true;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (kind == STZ_PERF_EVENT_TASKS) {
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.context_switch =
            true;
        attr.build_id = access.has_build_ids;
        return attr;
    }
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (kind == STZ_PERF_EVENT_SNAPSHOT) {
        attr.sample_type |= PERF_SAMPLE_PERIOD;
        attr.sample_regs_user = STACK_POINTER_AND_PC;
        return attr;
    }
    bool is_clock = kind == STZ_PERF_EVENT_CLOCK;
    attr.config = is_clock ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.sample_period = is_clock ? (uint64_t)options->period_ns : 1;
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* At a switch, the pc and the kernel frames would only show the scheduler. */
    if (is_clock)
        attr.sample_type |= PERF_SAMPLE_IP;
    attr.exclude_kernel = !access.samples_kernel;
    attr.exclude_callchain_kernel = attr.exclude_kernel || !is_clock;
    attr.sample_regs_user = UNWIND_REGISTERS;
    attr.sample_stack_user = options->use_frame_pointers ? FRAME_POINTER_STACK_SIZE
                             : is_clock                  ? max_stack_size
                                        : STZ_MIN(max_stack_size, MAX_SWITCH_STACK_SIZE);
    return attr;
}
