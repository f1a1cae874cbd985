/* Scenarios for the perf back end: large stacks, system calls, waits, attaching and daemons. */
#include "target_program.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

enum { ITERATION_COUNT = 150, WORKER_COUNT = 3 };

NO_IPA static void *use_100_ms(void *unused)
{
    use_cpu_ms(100);
    return unused;
}

NO_IPA static void recurse_with_large_frames(int depth) // NOLINT(misc-no-recursion)
{
    char buffer[4000];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    if (depth)
        recurse_with_large_frames(depth - 1);
    else
        use_100_ms(NULL);
    NO_TAIL_CALL();
}

static void use_100_kb_of_stack(void)
{
    recurse_with_large_frames(24);
    NO_TAIL_CALL();
}

/* The stack is smaller than the copy, but the buffer's pages are never faulted in. */
static void use_cpu_below_unused_buffer(void)
{
    char buffer[48 << 10];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    use_100_ms(NULL);
    NO_TAIL_CALL();
}

/* Makes a frame pointer walk find a data word as the return address of the caller. */
NO_IPA static void use_cpu_below_data_word(void)
{
    volatile unsigned long *frame_record = __builtin_frame_address(0), caller_frame = *frame_record;
    volatile unsigned long *caller_record =
        (unsigned long *)caller_frame; // NOLINT(performance-no-int-to-ptr)
    unsigned long return_address = caller_record[1];
    caller_record[1] = 0x5ec2e75ec2e7;
    use_100_ms(NULL);
    caller_record[1] = return_address;
}

NO_IPA static void read_zeros(int fd)
{
    static char buffer[1 << 20];
    assert(read(fd, buffer, sizeof buffer) > 0);
}

/* Spends 300 ms in the kernel and then 100 ms in user space. */
static void use_system_time(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    while (read_clock_us(CLOCK_THREAD_CPUTIME_ID) < 300000)
        read_zeros(fd);
    use_100_ms(NULL);
}

static void await_line(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

/* Uses 500 ms after one line of input, and 100 ms after the next. Prints the total. */
static void use_cpu_on_request(void)
{
    await_line();
    use_cpu_ms(500);
    await_line();
    use_cpu_ms(100);
    await_line();
    printf("%ld\n", read_clock_us(CLOCK_PROCESS_CPUTIME_ID));
}

static void *await_line_and_start_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "existing");
    await_line();
    use_100_ms(NULL);
    pthread_join(spawn_thread(use_100_ms), NULL);
    await_line();
    return unused;
}

NO_IPA static void serve_from_thread(void)
{
    pthread_join(spawn_thread(await_line_and_start_thread), NULL);
    NO_TAIL_CALL();
}

/* The daemon uses its CPU time only after the original process has exited. */
static void daemonize(void)
{
    int fds[2];
    assert(pipe(fds) == 0);
    if (fork())
        return;
    setsid();
    close(fds[1]);
    assert(read(fds[0], &(char){0}, 1) == 0);
    use_100_ms(NULL);
}

static volatile sig_atomic_t signal_count;
static void count_signal(int signal_number)
{
    (void)signal_number;
    signal_count++;
}

/* Acknowledges the first SIGTERM, and prints their number when SIGUSR2 arrives. */
static void count_sigterms(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGTERM, count_signal);
    puts("ready");
    fflush(stdout);
    while (!signal_count)
        usleep(1000);
    puts("received");
    fflush(stdout);
    sigwait(&signals, &(int){0});
    printf("%d\n", signal_count);
}

/* ---- Waits ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long lock_us, poll_us, compute_us;
static _Atomic int running_worker_count = WORKER_COUNT;

NO_IPA static void wait_for_lock(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    NO_TAIL_CALL();
}

/* Any signal handler, and a ptrace stop, would make epoll_wait fail with EINTR. */
NO_IPA static void wait_in_epoll(int fd)
{
    assert(epoll_wait(fd, &(struct epoll_event){0}, 1, 3) == 0);
}

NO_IPA static void compute(void)
{
    spin_loop(400000);
    NO_TAIL_CALL();
}

static void *run_worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    int fd = epoll_create1(0);
    for (int i = 0; i < ITERATION_COUNT; i++) {
        long start_us = read_clock_us(CLOCK_MONOTONIC);
        compute();
        long lock_start_us = read_clock_us(CLOCK_MONOTONIC);
        wait_for_lock();
        long poll_start_us = read_clock_us(CLOCK_MONOTONIC);
        wait_in_epoll(fd);
        compute_us += lock_start_us - start_us;
        lock_us += poll_start_us - lock_start_us;
        poll_us += read_clock_us(CLOCK_MONOTONIC) - poll_start_us;
    }
    running_worker_count--;
    return unused;
}

/* Prints the elapsed microseconds of the workers in compute, wait_for_lock and wait_in_epoll. */
static void contend_for_lock(void)
{
    for (int i = 0; i < WORKER_COUNT; i++)
        pthread_detach(spawn_thread(run_worker));
    while (running_worker_count) {
        pthread_mutex_lock(&mutex);
        assert(usleep(10000) == 0);
        pthread_mutex_unlock(&mutex);
        assert(usleep(300) == 0);
    }
    printf("%ld %ld %ld\n", compute_us, lock_us, poll_us);
}

DEFINE_MAIN(SCENARIO(use_100_kb_of_stack), SCENARIO(use_cpu_below_unused_buffer),
            SCENARIO(use_system_time), SCENARIO(use_cpu_on_request), SCENARIO(serve_from_thread),
            SCENARIO(daemonize), SCENARIO(use_cpu_below_data_word), SCENARIO(count_sigterms),
            SCENARIO(contend_for_lock))
