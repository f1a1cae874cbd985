/* Scenarios that use known amounts of CPU time in threads, child processes and unusual stacks. */
#include "target_program.h"

#include <alloca.h>
#include <signal.h>
#include <spawn.h>
#include <threads.h>
#include <ucontext.h>

#define DEFINE_CPU_FUNCTION(name, milliseconds)                                                    \
    NO_IPA static void *name(void *unused)                                                         \
    {                                                                                              \
        use_cpu_ms(milliseconds);                                                                  \
        return unused;                                                                             \
    }

DEFINE_CPU_FUNCTION(use_400_ms, 400)
DEFINE_CPU_FUNCTION(use_300_ms, 300)
DEFINE_CPU_FUNCTION(use_200_ms, 200)
DEFINE_CPU_FUNCTION(use_100_ms, 100)
DEFINE_CPU_FUNCTION(use_1_ms, 1)

NO_IPA static int run_c11_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "c11");
    return use_100_ms(unused) != NULL;
}

static void print_cpu_time(void)
{
    printf("%ld\n", read_clock_us(CLOCK_PROCESS_CPUTIME_ID));
}

/* Uses 1,000 ms in four functions. The sleep must not count, and blocking must not stop ticks. */
static void split_cpu_across_threads(void)
{
    use_400_ms(NULL);
    usleep(100000);
    sigset_t all_signals;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    pthread_t posix_thread = spawn_thread(use_300_ms);
    thrd_t c11_thread;
    thrd_create(&c11_thread, run_c11_thread, NULL);
    use_200_ms(NULL);
    pthread_join(posix_thread, NULL);
    thrd_join(c11_thread, NULL);
    print_cpu_time();
}

static void run_short_threads(void)
{
    for (int i = 0; i < 300; i++)
        pthread_join(spawn_thread(use_1_ms), NULL);
    print_cpu_time();
}

static void run_single_thread(void)
{
    use_100_ms(NULL);
}

static void rename_thread(void)
{
    pthread_setname_np(pthread_self(), "first");
    use_100_ms(NULL);
    pthread_setname_np(pthread_self(), "second");
    use_200_ms(NULL);
}

/* Uses 200 ms after a fork, 100 ms after its exec, and 100 ms in a spawned process. */
static void start_child_processes(void)
{
    char executable[] = "/proc/self/exe", scenario[] = "run_single_thread",
         *empty_environment[] = {NULL};
    if (fork() == 0) {
        use_200_ms(NULL);
        execle(executable, executable, scenario, NULL, empty_environment);
        _exit(EXIT_FAILURE);
    }
    pid_t pid;
    assert(!posix_spawn(&pid, executable, NULL, NULL, (char *[]){executable, scenario, NULL},
                        empty_environment));
    await_child();
    await_child();
}

NO_IPA static void use_cpu_in_handler(int signal_number)
{
    (void)signal_number;
    use_cpu_ms(100);
}

NO_IPA static void raise_on_alternate_stack(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = use_cpu_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

/* Over-alignment, alloca and a stack argument make GCC describe the CFA with an expression. */
NO_IPA static void use_cpu_in_realigned_frame(size_t size, long a, long b, long c, long d, long e,
                                              long milliseconds)
{
    _Alignas(64) char aligned[64];
    __asm__ volatile("" : : "r"(aligned), "r"(alloca(size)), "r"(a + b + c + d + e) : "memory");
    use_cpu_ms(milliseconds);
}

NO_IPA static void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1);
    else
        use_cpu_ms(100);
    NO_TAIL_CALL();
}

static void run_unusual_frames(void)
{
    raise_on_alternate_stack();
    use_cpu_in_realigned_frame(100, 0, 0, 0, 0, 0, 100);
    recurse(1000);
}

static void exceed_depth_limit(void)
{
    recurse(5000);
}

static void run_coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){stack, 0, sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, run_single_thread, 0);
    swapcontext(&caller, &callee);
}

/* Keeps a recognizable value in the stack words for 100 ms. */
NO_IPA static void write_secret_to_stack(void)
{
    volatile unsigned long secret[16];
    for (long end_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID) + 100000;
         read_clock_us(CLOCK_THREAD_CPUTIME_ID) < end_us;)
        for (int i = 0; i < 5000000; i++)
            secret[i % 16] = 0x5ec2e75ec2e7;
    (void)secret;
}

DEFINE_MAIN(SCENARIO(split_cpu_across_threads), SCENARIO(run_short_threads),
            SCENARIO(run_single_thread), SCENARIO(rename_thread), SCENARIO(start_child_processes),
            SCENARIO(run_unusual_frames), SCENARIO(exceed_depth_limit), SCENARIO(run_coroutine),
            SCENARIO(write_secret_to_stack))
