/*
 * Helpers for the programs that the tests record. Each program defines several scenarios, and runs
 * the one that its first argument names. A scenario checks its own expectations with assert.
 */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function in the profile: it is neither inlined nor merged with an identical function. */
#define NO_IPA __attribute__((noipa))
/* Prevents the preceding call from becoming a tail call. */
#define NO_TAIL_CALL() __asm__ volatile("")

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Defines main for a list of SCENARIO entries. It fails if its argument names none of them. */
#define DEFINE_MAIN(...)                                                                           \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct scenario scenarios[] = {__VA_ARGS__};                                         \
        for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)              \
            if (strcmp(scenarios[i].name, argv[1]) == 0)                                           \
                return scenarios[i].run(), EXIT_SUCCESS;                                           \
        return EXIT_FAILURE;                                                                       \
    }
#define SCENARIO(function)                                                                         \
    {                                                                                              \
        .name = #function, .run = function                                                         \
    }

/* Returns the value of `clock` in microseconds. */
static inline long read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Runs `iteration_count` empty iterations. This is a leaf function without a stack frame. */
NO_IPA static void spin_loop(long iteration_count)
{
    while (iteration_count--)
        __asm__ volatile("");
}

/*
 * Uses `milliseconds` of the calling thread's CPU time. It reads the clock rarely, because on a
 * loaded machine each read may end the time slice between two kernel ticks.
 */
static inline __attribute__((always_inline)) void use_cpu_ms(long milliseconds)
{
    long remaining_us = 1000 * milliseconds;
    long end_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID) + remaining_us;
    for (; remaining_us > 0; remaining_us = end_us - read_clock_us(CLOCK_THREAD_CPUTIME_ID))
        spin_loop(50000 + 500 * remaining_us);
}

/* Starts a thread that runs `routine` with a NULL argument, or aborts. */
static inline pthread_t spawn_thread(void *(*routine)(void *))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}

/* Waits for any child process, and aborts unless it exited with status 0. */
static inline void await_child(void)
{
    int status;
    assert(wait(&status) > 0 && status == 0);
}
