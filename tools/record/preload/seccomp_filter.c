/*
 * Evaluates a filter for each system call of this library. The arguments are unknown, so a filter
 * that examines them, or uses an instruction that is not interpreted here, counts as fatal.
 */
#include "tools/record/preload/seccomp_filter.h"

#include "util/error.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#if defined(__aarch64__)
#define HOST_AUDIT_ARCH AUDIT_ARCH_AARCH64
#define READLINK_NUMBER SYS_readlinkat
#else
#define HOST_AUDIT_ARCH AUDIT_ARCH_X86_64
#define READLINK_NUMBER SYS_readlink
#endif

static const uint32_t required_calls[] = {
    SYS_clock_gettime, SYS_getpid,       SYS_gettid,         SYS_nanosleep,
    SYS_rt_sigaction,  SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_sigaltstack,
    SYS_timer_create,  SYS_timer_delete, SYS_timer_settime,
};

/* The library handles an error from any of these. */
static const uint32_t optional_calls[] = {
    READLINK_NUMBER, SYS_clock_getres, SYS_close,  SYS_connect,          SYS_flock,
    SYS_fstat,       SYS_madvise,      SYS_mmap,   SYS_mprotect,         SYS_munmap,
    SYS_newfstatat,  SYS_openat,       SYS_prctl,  SYS_process_vm_readv, SYS_prlimit64,
    SYS_read,        SYS_sendmsg,      SYS_socket,
};

/* Returns the action of `program` for the system call `number`, or SECCOMP_RET_KILL if unknown. */
static uint32_t evaluate_filter(const struct sock_fprog *program, uint32_t number)
{
    uint32_t accumulator = 0;
    for (uint64_t index = 0; index < program->len; index++) {
        struct sock_filter instruction = program->filter[index];
        switch (instruction.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (instruction.k > offsetof(struct seccomp_data, arch))
                return SECCOMP_RET_KILL;
            accumulator =
                instruction.k == offsetof(struct seccomp_data, nr) ? number : HOST_AUDIT_ARCH;
            break;
        case BPF_JMP | BPF_JA:
            index += instruction.k;
            break;
        case BPF_JMP | BPF_JEQ: /* the operand mode BPF_K is 0 */
            index += accumulator == instruction.k ? instruction.jt : instruction.jf;
            break;
        case BPF_JMP | BPF_JGT:
            index += accumulator > instruction.k ? instruction.jt : instruction.jf;
            break;
        case BPF_JMP | BPF_JGE:
            index += accumulator >= instruction.k ? instruction.jt : instruction.jf;
            break;
        case BPF_JMP | BPF_JSET:
            index += accumulator & instruction.k ? instruction.jt : instruction.jf;
            break;
        case BPF_RET | BPF_K:
            return instruction.k & SECCOMP_RET_ACTION_FULL;
        default:
            return SECCOMP_RET_KILL;
        }
    }
    return SECCOMP_RET_KILL;
}

static bool is_allowed(uint32_t action)
{
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool stz_seccomp_filter_permits_sampling(const struct sock_fprog *program)
{
    for (size_t i = 0; i < STZ_COUNT_OF(required_calls); i++)
        if (!is_allowed(evaluate_filter(program, required_calls[i])))
            return false;
    for (size_t i = 0; i < STZ_COUNT_OF(optional_calls); i++) {
        uint32_t action = evaluate_filter(program, optional_calls[i]);
        if (!is_allowed(action) && action != SECCOMP_RET_ERRNO)
            return false;
    }
    return true;
}
