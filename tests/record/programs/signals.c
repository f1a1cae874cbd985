/*
 * Scenarios that terminate abnormally, or that use signals in ways a profiler could disturb.
 */
#include "target_program.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static volatile sig_atomic_t signal_counts[NSIG];

/* Leaks 1,234 bytes and uses 150 ms. The tests look for both in the profile. */
NO_IPA static void allocate_and_use_cpu(void)
{
    void *volatile pointer = malloc(1234);
    (void)pointer;
    use_cpu_ms(150);
}

static void raise_sigsegv(void)
{
    allocate_and_use_cpu();
    raise(SIGSEGV);
}

static void raise_sigkill(void)
{
    allocate_and_use_cpu();
    raise(SIGKILL);
}

static void exit_immediately(void)
{
    allocate_and_use_cpu();
    _exit(7);
}

/*
 * Allocates, and uses at least 150 ms that a sampler can attribute to this function.
 *
 * CPU timers expire only on a scheduler tick. Under load a thread can run for many time slices
 * without one, and the signal back end reports such time as [Unsampled]. So only intervals that end
 * in a tick count, each up to MAX_INTERVAL_US. The ticks are the kernel's, not the recorder's.
 */
NO_IPA static void use_cpu_across_ticks(void)
{
    enum { TOTAL_US = 150000, MAX_INTERVAL_US = 10000 };
    const clockid_t tick_clock = -4; /* the calling thread's CPU clock that only a tick advances */
    void *volatile pointer = malloc(1234);
    (void)pointer;
    for (long counted_us = 0; counted_us < TOTAL_US;) {
        long start_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID);
        for (long tick_us = read_clock_us(tick_clock); read_clock_us(tick_clock) == tick_us;)
            spin_loop(50000);
        long interval_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
        counted_us += interval_us < MAX_INTERVAL_US ? interval_us : MAX_INTERVAL_US;
    }
}

static void count_signal(int signal_number)
{
    signal_counts[signal_number]++;
}

static void reset_all_handlers(void)
{
    assert(signal(SIGURG, SIG_IGN) == SIG_DFL);
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, SIG_DFL);
    use_cpu_across_ticks();
}

static void handle_all_signals(void)
{
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, count_signal);
    use_cpu_across_ticks();
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        assert(!signal_counts[signal_number]);
    raise(SIGURG);
    assert(signal_counts[SIGURG] == 1 && signal(SIGURG, SIG_DFL) == count_signal);
}

static void block_all_signals(void)
{
    sigset_t all_signals, old_mask;
    sigfillset(&all_signals);
    sigprocmask(SIG_SETMASK, &all_signals, &old_mask);
    assert(!sigismember(&old_mask, SIGURG));
    use_cpu_across_ticks();
    assert(sigtimedwait(&all_signals, NULL, &(struct timespec){0}) < 0);
    signal(SIGURG, count_signal);
    raise(SIGURG);
    assert(!signal_counts[SIGURG]);
    sigprocmask(SIG_UNBLOCK, &all_signals, &old_mask);
    assert(signal_counts[SIGURG] == 1 && sigismember(&old_mask, SIGURG));
}

static sigset_t block_sigurg(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void read_sigurg_from_signalfd(void)
{
    sigset_t set = block_sigurg();
    int fd = signalfd(-1, &set, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    sigqueue(getpid(), SIGURG, (union sigval){42});
    use_cpu_ms(12);
    assert(read(fd, &info, sizeof info) > 0 && info.ssi_int == 42);
    assert(read(fd, &info, sizeof info) < 0);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    use_cpu_across_ticks();
}

static void check_no_tick_pending(void)
{
    signal(SIGURG, count_signal);
    sigset_t set = block_sigurg();
    use_cpu_ms(12);
    assert(sigtimedwait(&set, NULL, &(struct timespec){0}) < 0);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    use_cpu_across_ticks();
}

static pthread_barrier_t barrier;

static void *wait_with_sigurg_blocked(void *unused)
{
    block_sigurg();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

/* A signal to a thread that blocked it before the handler was installed must stay pending. */
static void install_handler_after_block(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = spawn_thread(wait_with_sigurg_blocked);
    pthread_barrier_wait(&barrier);
    signal(SIGURG, count_signal);
    pthread_kill(thread, SIGURG);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    assert(!signal_counts[SIGURG]);
    use_cpu_across_ticks();
}

static void save_and_restore_mask(int signal_number)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    count_signal(signal_number);
}

static void restore_mask_in_handler(void)
{
    struct sigaction action = {.sa_handler = save_and_restore_mask};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaction(SIGURG, &action, NULL);
    raise(SIGURG);
    assert(signal_counts[SIGURG] == 1);
    use_cpu_across_ticks();
}

static void use_small_alternate_stack(void)
{
    enum { PAGE = 1 << 16, SIZE = 2048 };
    char *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
    sigaltstack(&(stack_t){.ss_sp = pages + PAGE, .ss_size = SIZE}, NULL);
    use_cpu_across_ticks();
}

static void *work_in_thread(void *unused)
{
    use_cpu_across_ticks();
    return unused;
}

static void use_minimum_thread_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    assert(pthread_create(&thread, &attributes, work_in_thread, NULL) == 0);
    pthread_join(thread, NULL);
}

/* Ticks and allocation hooks must neither change errno nor interrupt a system call. */
static void check_errno_and_poll(void)
{
    for (int i = 0; i < 100; i++) {
        errno = EDOM;
        spin_loop(1000000);
        void *volatile pointer = malloc(1);
        free(pointer);
        assert(errno == EDOM && poll(NULL, 0, 1) == 0);
    }
    use_cpu_across_ticks();
}

static void use_sigprof_timer(void)
{
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    use_cpu_across_ticks();
    assert(signal_counts[SIGPROF] > 0);
}

static void await_signal(void)
{
    puts("ready");
    fflush(stdout);
    pause();
}

/* Waits for SIGINT, prints how many arrived, and then dies of that signal. */
static void count_sigints(void)
{
    sigset_t set, old_mask;
    sigfillset(&set);
    signal(SIGINT, count_signal);
    sigprocmask(SIG_BLOCK, &set, &old_mask);
    puts("ready");
    fflush(stdout);
    sigsuspend(&old_mask);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    allocate_and_use_cpu();
    printf("%d\n", signal_counts[SIGINT]);
    fflush(stdout);
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

static void count_sigints_in_new_group(void)
{
    setpgid(0, 0);
    count_sigints();
}

DEFINE_MAIN(SCENARIO(raise_sigsegv), SCENARIO(raise_sigkill), SCENARIO(exit_immediately),
            SCENARIO(reset_all_handlers), SCENARIO(handle_all_signals), SCENARIO(block_all_signals),
            SCENARIO(use_sigprof_timer), SCENARIO(await_signal),
            SCENARIO(read_sigurg_from_signalfd), SCENARIO(check_no_tick_pending),
            SCENARIO(install_handler_after_block), SCENARIO(restore_mask_in_handler),
            SCENARIO(use_small_alternate_stack), SCENARIO(use_minimum_thread_stack),
            SCENARIO(check_errno_and_poll), SCENARIO(count_sigints),
            SCENARIO(count_sigints_in_new_group))
