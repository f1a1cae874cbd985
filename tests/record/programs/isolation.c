/* Scenarios with signals, stacks and sandboxes that a sampler in the process could disturb. */
#include "target_program.h"

#include <aio.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { GUARD_SIZE = 1 << 16 };

static volatile sig_atomic_t signal_counts[NSIG];

NO_IPA static void use_100_ms(void)
{
    use_cpu_ms(100);
}

static void count_signal(int signal_number)
{
    signal_counts[signal_number]++;
}

/* Returns `size` bytes of stack that fault on overflow. */
static stack_t map_guarded_stack(size_t size)
{
    char *pages =
        mmap(NULL, GUARD_SIZE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED && mprotect(pages, GUARD_SIZE, PROT_NONE) == 0);
    return (stack_t){.ss_sp = pages + GUARD_SIZE, .ss_size = size};
}

static void use_cpu_and_raise_signals(int signal_number)
{
    (void)signal_number;
    use_100_ms();
    raise(SIGURG);
    raise(SIGPROF);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        raise(number);
}

static void raise_signals_in_masked_handler(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, count_signal);
    struct sigaction action = {.sa_handler = use_cpu_and_raise_signals};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    for (int number = 1; number < NSIG; number++)
        assert(signal_counts[number] ==
               (number == SIGURG || number == SIGPROF || number >= SIGRTMIN));
}

static void restore_mask_by_longjmp(void)
{
    sigjmp_buf target;
    sigset_t mask;
    sigfillset(&mask);
    if (!sigsetjmp(target, 1)) {
        sigprocmask(SIG_BLOCK, &mask, NULL);
        siglongjmp(target, 1);
    }
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++)
        assert(sigismember(&mask, number) != 1);
    use_100_ms();
}

/* Some programs do this between fork and exec, because sigaction rejects glibc's own signals. */
static void reset_handlers_by_syscall(void)
{
    const unsigned long default_action[4] = {0};
    for (long number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long));
    use_100_ms();
}

static void set_flag(void *flag)
{
    *(int *)flag = 1;
}

static int has_cleaned_up;
static pthread_barrier_t barrier;

static void *wait_for_cancellation(void *unused)
{
    pthread_cleanup_push(set_flag, &has_cleaned_up);
    pthread_barrier_wait(&barrier);
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

static void cancel_threads(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 5; i++) {
        void *result;
        has_cleaned_up = 0;
        pthread_t thread = spawn_thread(wait_for_cancellation);
        pthread_barrier_wait(&barrier);
        usleep(5000);
        assert(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        assert(result == PTHREAD_CANCELED && has_cleaned_up);
    }
    use_100_ms();
}

/* The stack is smaller than the kernel's signal frame. */
static void run_on_tiny_stack(void)
{
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = map_guarded_stack(768);
    callee.uc_link = &caller;
    makecontext(&callee, use_100_ms, 0);
    swapcontext(&caller, &callee);
}

static void replace_alternate_stack(void)
{
    stack_t stack = map_guarded_stack(1 << 17), old_stack;
    assert(sigaltstack(&stack, &old_stack) == 0 && old_stack.ss_flags == SS_DISABLE);
    assert(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old_stack) == 0);
    assert(old_stack.ss_sp == stack.ss_sp && old_stack.ss_size == stack.ss_size);
    assert(sigaltstack(NULL, &old_stack) == 0 && old_stack.ss_flags == SS_DISABLE);
    run_on_tiny_stack();
}

static void use_cpu_in_handler(int signal_number)
{
    (void)signal_number;
    use_cpu_ms(20);
}

/* The stack has room for one signal frame, but not for a sampler's on top of that. */
static void handle_signal_on_small_stack(void)
{
    stack_t stack = map_guarded_stack((size_t)sysconf(_SC_MINSIGSTKSZ) + 512);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = use_cpu_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    assert(sigaltstack(&stack, NULL) == 0);
    raise(SIGUSR1);
    use_100_ms();
}

/* ---- Scenarios that prevent sampling ---- */

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define RETURN_IF(name, action)                                                                    \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, action)
#define FILTER(array) (&(struct sock_fprog){sizeof(array) / sizeof *(array), array})

static void *use_cpu_forever(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (;;)
        spin_loop(1000000);
    return unused;
}

/* Applies an allow list to both threads, while the other one is running. */
static void install_allow_list(void)
{
    struct sock_filter instructions[] = {
        LOAD_NUMBER,
        RETURN_IF(clock_gettime, SECCOMP_RET_ALLOW),
        RETURN_IF(futex, SECCOMP_RET_ALLOW),
        RETURN_IF(write, SECCOMP_RET_ALLOW),
        RETURN_IF(exit_group, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    pthread_barrier_init(&barrier, NULL, 2);
    spawn_thread(use_cpu_forever);
    pthread_barrier_wait(&barrier);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    assert(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                    FILTER(instructions)));
    use_100_ms();
    assert(write(STDOUT_FILENO, "done\n", 5) == 5);
}

static void install_filter(struct sock_fprog *filter)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0);
}

static void print_preload_list(void)
{
    use_100_ms();
    printf("[%s]\n", getenv("LD_PRELOAD"));
}

static void forbid_timers_and_exec(void)
{
    struct sock_filter instructions[] = {LOAD_NUMBER,
                                         RETURN_IF(timer_create, SECCOMP_RET_KILL_PROCESS),
                                         BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    install_filter(FILTER(instructions));
    execl("/proc/self/exe", "isolation", "print_preload_list", NULL);
    abort();
}

static void install_harmless_filter(void)
{
    struct sock_filter instructions[] = {LOAD_NUMBER, RETURN_IF(reboot, SECCOMP_RET_KILL_PROCESS),
                                         RETURN_IF(socket, SECCOMP_RET_ERRNO | EPERM),
                                         BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    install_filter(FILTER(instructions));
    use_100_ms();
}

static void block_signals_by_syscall(void)
{
    unsigned long mask = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof mask);
    use_100_ms();
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
}

static void *run_thread(void *unused)
{
    use_100_ms();
    return unused;
}

static void exhaust_timer_limit(void)
{
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
    pthread_join(spawn_thread(run_thread), NULL);
}

static void handle_completion(union sigval unused)
{
    (void)unused;
    use_100_ms();
    pthread_barrier_wait(&barrier);
}

static void run_in_asynchronous_io_thread(void)
{
    static struct aiocb request = {
        .aio_fildes = STDOUT_FILENO,
        .aio_buf = "",
        .aio_sigevent = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = handle_completion}};
    pthread_barrier_init(&barrier, NULL, 2);
    assert(aio_write(&request) == 0);
    pthread_barrier_wait(&barrier);
}

DEFINE_MAIN(SCENARIO(run_in_asynchronous_io_thread), SCENARIO(raise_signals_in_masked_handler),
            SCENARIO(restore_mask_by_longjmp), SCENARIO(reset_handlers_by_syscall),
            SCENARIO(cancel_threads), SCENARIO(run_on_tiny_stack),
            SCENARIO(replace_alternate_stack), SCENARIO(handle_signal_on_small_stack),
            SCENARIO(install_allow_list), SCENARIO(print_preload_list),
            SCENARIO(forbid_timers_and_exec), SCENARIO(install_harmless_filter),
            SCENARIO(block_signals_by_syscall), SCENARIO(exhaust_timer_limit))
