/* Scenarios whose CPU time is easy to miss or to misattribute: short tasks and unusual threads. */
#include "target_program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <ucontext.h>

static sem_t semaphore;
static pthread_barrier_t barrier;
static atomic_long long_task_us, short_task_us;

NO_IPA void use_100_ms(void)
{
    use_cpu_ms(100);
}

/* Adds the CPU time of `iteration_count` iterations to `*total_us`. */
static inline __attribute__((always_inline)) void run_task(long iteration_count,
                                                           atomic_long *total_us)
{
    long start_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    spin_loop(iteration_count);
    *total_us += read_clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
}

NO_IPA static void run_long_task(void)
{
    while (sem_trywait(&semaphore) != 0)
        run_task(20000000, &long_task_us);
}

NO_IPA static void run_short_task(void)
{
    run_task(3000000, &short_task_us);
}

/* All threads share this start routine, like those of std::thread. */
static void *call_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static pthread_t spawn_function(void (*function)(void))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, call_function, (void *)function) == 0);
    return thread;
}

static void print_cpu_times(void)
{
    printf("%ld %ld %ld\n", read_clock_us(CLOCK_PROCESS_CPUTIME_ID), long_task_us, short_task_us);
}

static void mix_long_and_short_threads(void)
{
    sem_init(&semaphore, 0, 0);
    pthread_t long_thread = spawn_function(run_long_task);
    for (int i = 0; i < 200; i++)
        pthread_join(spawn_function(run_short_task), NULL);
    sem_post(&semaphore);
    pthread_join(long_thread, NULL);
    print_cpu_times();
}

static void run_short_task_and_block(void)
{
    run_short_task();
    pthread_barrier_wait(&barrier);
    pause();
}

static void exit_with_blocked_threads(void)
{
    enum { THREAD_COUNT = 100 };
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    for (int i = 0; i < THREAD_COUNT; i++)
        spawn_function(run_short_task_and_block);
    pthread_barrier_wait(&barrier);
    print_cpu_times();
}

static void fork_short_children(void)
{
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            run_short_task();
            _exit(EXIT_SUCCESS);
        }
        await_child();
    }
}

/* ---- Each of these calls use_100_ms once ---- */

static void handle_notification(union sigval value)
{
    use_100_ms();
    sem_post(value.sival_ptr);
}

static void run_in_timer_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = handle_notification,
                             .sigev_value.sival_ptr = &semaphore};
    timer_t timer;
    sem_init(&semaphore, 0, 0);
    assert(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&semaphore);
}

static void destroy_value(void *unused)
{
    (void)unused;
    use_100_ms();
}

static void set_key_with_destructor(void)
{
    static pthread_key_t key;
    pthread_key_create(&key, destroy_value);
    pthread_setspecific(key, &key);
}

static void run_in_key_destructor(void)
{
    pthread_join(spawn_function(set_key_with_destructor), NULL);
}

static pthread_t main_thread;

static void await_main_thread(void)
{
    pthread_join(main_thread, NULL);
    usleep(20000);
    use_100_ms();
}

static void run_after_main_thread_exits(void)
{
    main_thread = pthread_self();
    spawn_function(await_main_thread);
    pthread_exit(NULL);
}

static void run_by_system(void)
{
    clearenv();
    assert(system("test 'a b' = \"a b\" && ./attribution use_100_ms") == 0); // NOLINT(cert-env33-c)
}

static void run_by_popen(void)
{
    clearenv();
    FILE *stream = popen("./attribution use_100_ms; printf %s \"$0\"", "r"); // NOLINT(cert-env33-c)
    char text[8];
    assert(fgets(text, sizeof text, stream) && strcmp(text, "sh") == 0 && pclose(stream) == 0);
}

static void run_by_execveat(void)
{
    execveat(AT_FDCWD, "attribution", (char *[]){"attribution", "use_100_ms", NULL},
             (char *[]){NULL}, 0);
    abort();
}

static void run_after_failed_exec(void)
{
    assert(execl("./absent", "absent", NULL) < 0);
    use_100_ms();
}

/* ---- These load this file as the library "plugin.so" ---- */

NO_IPA void run_in_thread(void)
{
    pthread_join(spawn_function(use_100_ms), NULL);
}

static void call_plugin(void *library)
{
    assert(library);
    call_function(dlsym(library, "run_in_thread"));
}

static void run_in_deepbind_library(void)
{
    call_plugin(dlopen("./plugin.so", RTLD_LAZY | RTLD_DEEPBIND));
}

/* Only this program's run path leads to the library. */
static void run_in_library_from_run_path(void)
{
    call_plugin(dlopen("plugin.so", RTLD_NOW));
}

static void run_in_deleted_library(void)
{
    void *library = dlopen("./plugin.so", RTLD_NOW);
    unlink("plugin.so");
    call_plugin(library);
}

static int copy_to_memfd(const char *path)
{
    int fd = memfd_create("copy", MFD_CLOEXEC);
    assert(sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30) > 0);
    return fd;
}

static void run_in_memfd_library(void)
{
    int fd = copy_to_memfd("plugin.so");
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW);
    close(fd);
    call_plugin(library);
}

static void run_in_memfd_program(void)
{
    fexecve(copy_to_memfd("attribution"), (char *[]){"attribution", "use_100_ms", NULL}, environ);
    abort();
}

/* ---- Others ---- */

static void exit_by_upper_case_exit(void)
{
    use_100_ms();
    _Exit(EXIT_SUCCESS);
}

static void exit_quickly(void)
{
    at_quick_exit(use_100_ms);
    quick_exit(EXIT_SUCCESS);
}

NO_IPA static void enter_coroutine(void)
{
    use_100_ms();
    NO_TAIL_CALL();
}

static void run_coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, enter_coroutine, 0);
    swapcontext(&caller, &callee);
}

DEFINE_MAIN(SCENARIO(use_100_ms), SCENARIO(run_in_thread), SCENARIO(mix_long_and_short_threads),
            SCENARIO(exit_with_blocked_threads), SCENARIO(fork_short_children),
            SCENARIO(run_in_timer_thread), SCENARIO(run_in_key_destructor),
            SCENARIO(run_after_main_thread_exits), SCENARIO(run_by_system), SCENARIO(run_by_popen),
            SCENARIO(run_by_execveat), SCENARIO(run_after_failed_exec),
            SCENARIO(run_in_deepbind_library), SCENARIO(run_in_library_from_run_path),
            SCENARIO(run_in_deleted_library), SCENARIO(run_in_memfd_library),
            SCENARIO(run_in_memfd_program), SCENARIO(exit_by_upper_case_exit),
            SCENARIO(exit_quickly), SCENARIO(run_coroutine))
