/*
 * Hooks prctl and syscall, for two requests that would make sampling kill the process: installing a
 * seccomp filter, and resetting the action of the tick signal.
 */
#include "tools/record/preload/cpu_sampler.h"
#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/seccomp_filter.h"
#include "tools/record/preload/signal_hooks.h"
#include "tools/record/preload/workspace.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

STZ_DECLARE_NEXT(prctl);
STZ_DECLARE_NEXT(syscall);

/* glibc declares these as variadic. Both architectures pass integer arguments the same way. */
STZ_HOOK int hook_prctl(int option, uintptr_t argument1, uintptr_t argument2, uintptr_t argument3,
                        uintptr_t argument4) __asm__("prctl");
STZ_HOOK long hook_syscall(long number, uintptr_t argument1, uintptr_t argument2,
                           uintptr_t argument3, uintptr_t argument4, uintptr_t argument5,
                           uintptr_t argument6) __asm__("syscall");

/* Ends all sampling in this process, after which the library makes no system call of its own. */
static void stop_sampling(void)
{
    bool is_calling_process = stz_image_is_calling_process();
    stz_cpu_sampler_flush_time();
    stz_sender_report_gap(STZ_GAP_SECCOMP, 0);
    stz_current_image.is_stopped = true;
    *stz_current_image.is_registered = false;
    if (is_calling_process) {
        stz_cpu_sampler_delete_timers();
        stz_workspace_wait_until_idle();
        stz_cpu_sampler_wait_for_handlers(); /* the filter may forbid their rt_sigreturn */
    }
}

/* Handles a request for the seccomp `mode`, whose filter is at `program_address`. */
static void prepare_seccomp(uintptr_t mode, uintptr_t program_address)
{
    /* Libraries test for seccomp support with a NULL filter, which the kernel rejects. */
    bool has_filter = mode == SECCOMP_MODE_FILTER && program_address;
    if (!has_filter && mode != SECCOMP_MODE_STRICT)
        return;
    int saved_errno = errno;
    if (!has_filter ||
        !stz_seccomp_filter_permits_sampling(stz_pointer_from_address(program_address)))
        stop_sampling();
    errno = saved_errno;
}

/* Inspects the system call `number` before it is made. Returns true if it has been emulated. */
static __attribute__((noinline)) bool
intercept_system_call(long number, uintptr_t argument1, uintptr_t argument2, uintptr_t argument3)
{
    int request = (int)argument1;
    if (!stz_current_image.header || stz_current_image.is_stopped)
        return false;
    if (number == SYS_prctl && request == PR_SET_SECCOMP) {
        prepare_seccomp((unsigned)argument2, argument3);
    } else if (number == SYS_seccomp && request == SECCOMP_SET_MODE_FILTER) {
        prepare_seccomp(SECCOMP_MODE_FILTER, argument3);
    } else if (number == SYS_seccomp && request == SECCOMP_SET_MODE_STRICT) {
        if (!(unsigned)argument2) /* with flags, it is a test for support, and fails */
            prepare_seccomp(SECCOMP_MODE_STRICT, 0);
    } else if (number == SYS_rt_sigaction && request == STZ_TICK_SIGNAL &&
               stz_image_is_sampling_cpu()) {
        stz_tick_signal_exchange_action(stz_pointer_from_address(argument2),
                                        stz_pointer_from_address(argument3));
        return true;
    }
    return false;
}

int hook_prctl(int option, uintptr_t argument1, uintptr_t argument2, uintptr_t argument3,
               uintptr_t argument4)
{
    intercept_system_call(SYS_prctl, (uintptr_t)option, argument1, argument2);
    return ((__typeof__(&hook_prctl))stz_hook_resolve_next(&next_prctl))(
        option, argument1, argument2, argument3, argument4);
}

long hook_syscall(long number, uintptr_t argument1, uintptr_t argument2, uintptr_t argument3,
                  uintptr_t argument4, uintptr_t argument5, uintptr_t argument6)
{
    if ((number == SYS_prctl || number == SYS_seccomp || number == SYS_rt_sigaction) &&
        intercept_system_call(number, argument1, argument2, argument3))
        return 0;
    return ((__typeof__(&hook_syscall))stz_hook_resolve_next(&next_syscall))(
        number, argument1, argument2, argument3, argument4, argument5, argument6);
}
