/*
 * The tick handler always stays installed, and forwards the signals that are not ticks to glibc's
 * cancellation handler.
 *
 * Ticks run on an alternate signal stack, because a thread or coroutine may have no stack space to
 * spare. That is the program's alternate stack if the thread has one, and otherwise one that this
 * library maps and hides from the program.
 */
#include "tools/record/preload/signal_hooks.h"

#include "tools/record/preload/cpu_sampler.h"
#include "tools/record/preload/system_call.h"

#include <sys/mman.h>
#include <unistd.h>

#define TICK_SIGNAL_BIT (UINT64_C(1) << (STZ_TICK_SIGNAL - 1))

enum {
    /* An upper bound on the stack bytes that a tick needs in addition to the kernel's frame. */
    TICK_HANDLER_STACK_SIZE = 4096,
    /* The stack bytes that the program's handlers are assumed to need at most. */
    PROGRAM_HANDLER_STACK_SIZE = 16384,
    /* Large, because the program's SA_ONSTACK handlers also run on it. */
    SIGNAL_STACK_SIZE = 256 * 1024,
};

STZ_DECLARE_NEXT(pthread_cancel);
STZ_DECLARE_NEXT(sigaction);
STZ_DECLARE_NEXT(sigaltstack);

static struct stz_kernel_sigaction forwarded_action; /* for signals that are not ticks */
static size_t signal_frame_size;                     /* an upper bound; 0 until initialized */
/* Some thread's alternate stack is too small for a tick that interrupts a handler on it. */
static atomic_bool is_nesting_unsafe;
/* Some thread's alternate stack is too small for any tick, so ticks use the normal stacks. */
static atomic_bool is_alternate_stack_unsafe;

#if defined(__x86_64__)
#define RESTORER_FLAG 0x04000000 /* SA_RESTORER */
/* Unwinders recognize a signal frame by exactly these two instructions. */
__attribute__((visibility("hidden"))) void stz_signal_return(void);
__asm__(".pushsection .text; nop; stz_signal_return: movq $15, %rax; syscall; .popsection");
#else
#define RESTORER_FLAG 0
#define stz_signal_return NULL
#endif

static bool has_handler(const struct stz_kernel_sigaction *action)
{
    return (uintptr_t)action->handler != (uintptr_t)SIG_DFL &&
           (uintptr_t)action->handler != (uintptr_t)SIG_IGN;
}

static void handle_signal(int signal_number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER && stz_thread_table_contains_pointer(info->si_value.sival_ptr)) {
        stz_cpu_sampler_handle_tick(info->si_value.sival_ptr, context);
    } else if (has_handler(&forwarded_action)) {
        /* A canceled thread does not return from here, so it needs its own mask back. */
        uint64_t mask =
            ((ucontext_t *)context)->uc_sigmask.__val[0] | forwarded_action.mask | TICK_SIGNAL_BIT;
        STZ_SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
        forwarded_action.handler(signal_number, info, context);
    }
}

/* Installs handle_signal. Any other action that it replaces becomes the forwarded action. */
static void install_handler(void)
{
    struct stz_kernel_sigaction action = {
        .handler = handle_signal,
        .flags =
            SA_SIGINFO | SA_RESTART | RESTORER_FLAG | (is_alternate_stack_unsafe ? 0 : SA_ONSTACK),
        .restorer = stz_signal_return,
        .mask = UINT64_MAX,
    };
    struct stz_kernel_sigaction old_action = action;
    /* Read first, so that no cancellation arrives before its handler is known. */
    STZ_SYSTEM_CALL(rt_sigaction, STZ_TICK_SIGNAL, NULL, &old_action, sizeof action.mask);
    if (old_action.handler != handle_signal)
        forwarded_action = old_action;
    STZ_SYSTEM_CALL(rt_sigaction, STZ_TICK_SIGNAL, &action, NULL, sizeof action.mask);
}

void stz_tick_signal_init(void)
{
    signal_frame_size = (size_t)sysconf(_SC_MINSIGSTKSZ);
    install_handler();
}

void stz_tick_signal_exchange_action(const struct stz_kernel_sigaction *action,
                                     struct stz_kernel_sigaction *old_action)
{
    struct stz_kernel_sigaction previous_action = forwarded_action;
    if (action)
        forwarded_action = *action;
    if (old_action)
        *old_action = previous_action;
}

/* glibc installs its own handler in the first call. That one ignores ticks. */
STZ_HOOK int pthread_cancel(pthread_t th)
{
    int error_number = STZ_NEXT(pthread_cancel)(th);
    if (stz_image_is_sampling_cpu())
        install_handler();
    return error_number;
}

/* Maps a stack with a guard page below it. Returns its lowest usable address, or NULL. */
static void *map_signal_stack(void)
{
    size_t guard_size = (size_t)getpagesize();
    char *mapping = mmap(NULL, guard_size + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, guard_size, PROT_NONE);
    return mapping + guard_size;
}

static stack_t get_alternate_stack(void)
{
    stack_t stack = {0};
    STZ_SYSTEM_CALL(sigaltstack, NULL, &stack, 0, 0);
    return stack;
}

bool stz_tick_signal_init_thread(struct stz_thread_slot *slot)
{
    uint64_t mask = TICK_SIGNAL_BIT;
    STZ_SYSTEM_CALL(rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    if (!slot->signal_stack)
        slot->signal_stack = map_signal_stack();
    stack_t stack = {.ss_sp = slot->signal_stack, .ss_size = SIGNAL_STACK_SIZE};
    return stack.ss_sp && (!(get_alternate_stack().ss_flags & SS_DISABLE) ||
                           STZ_SYSTEM_CALL(sigaltstack, &stack, NULL, 0, 0) == 0);
}

void stz_tick_signal_deinit_thread(const struct stz_thread_slot *slot)
{
    stack_t disabled_stack = {.ss_flags = SS_DISABLE};
    if (get_alternate_stack().ss_sp == slot->signal_stack)
        STZ_SYSTEM_CALL(sigaltstack, &disabled_stack, NULL, 0, 0);
}

/*
 * Returns whether a handler with `flags` must block ticks. One with SA_NODEFER must not, because it
 * may leave by a longjmp that does not restore the mask.
 */
static bool must_block_ticks(unsigned long flags)
{
    return is_nesting_unsafe && (flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
}

static void block_ticks_in_installed_handlers(void)
{
    for (int signal_number = 1; signal_number < NSIG; signal_number++) {
        struct stz_kernel_sigaction action = {0};
        STZ_SYSTEM_CALL(rt_sigaction, signal_number, NULL, &action, sizeof action.mask);
        action.mask |= TICK_SIGNAL_BIT;
        if (has_handler(&action) && must_block_ticks(action.flags))
            STZ_SYSTEM_CALL(rt_sigaction, signal_number, &action, NULL, sizeof action.mask);
    }
}

STZ_HOOK int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    if (!act || !must_block_ticks((unsigned)act->sa_flags))
        return STZ_NEXT(sigaction)(sig, act, oact);
    struct sigaction action = *act;
    action.sa_mask.__val[0] |= TICK_SIGNAL_BIT; /* sigaddset rejects this signal */
    return STZ_NEXT(sigaction)(sig, &action, oact);
}

/* Keeps ticks from overflowing an alternate stack of `size` bytes that the program installs. */
static void protect_alternate_stack(size_t size)
{
    size_t tick_size = signal_frame_size + TICK_HANDLER_STACK_SIZE;
    if (size < tick_size + signal_frame_size + PROGRAM_HANDLER_STACK_SIZE &&
        !atomic_exchange(&is_nesting_unsafe, true))
        block_ticks_in_installed_handlers();
    if (size < tick_size && !atomic_exchange(&is_alternate_stack_unsafe, true))
        install_handler();
}

STZ_HOOK int sigaltstack(const stack_t *ss, stack_t *oss)
{
    stack_t hidden_stack = {.ss_sp = stz_current_slot ? stz_current_slot->signal_stack : NULL,
                            .ss_size = SIGNAL_STACK_SIZE};
    bool is_disabling = ss && ss->ss_flags & SS_DISABLE;
    if (ss && !is_disabling && stz_image_is_sampling_cpu())
        protect_alternate_stack(ss->ss_size);
    int result =
        STZ_NEXT(sigaltstack)(is_disabling && hidden_stack.ss_sp ? &hidden_stack : ss, oss);
    if (result == 0 && oss && hidden_stack.ss_sp && oss->ss_sp == hidden_stack.ss_sp)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}
