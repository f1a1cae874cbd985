/* Tests small buffers with concurrent producers: threads, signal handlers and killed processes. */
#include "tests/buffers/fixture.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREAD_COUNT = 8,
    SAMPLES_PER_THREAD = 5000,
    SLOT_COUNT = 256,
    MAX_DEPTH = 60,
    PRODUCER_COUNT = 2 * THREAD_COUNT
};

static struct fixture fixture;
static const struct stz_waiter *thread_waiter;
static atomic_int running_thread_count;
/* Producer i is thread i, and producer THREAD_COUNT + i is its signal handler. */
static _Atomic uint64_t submitted_counts[PRODUCER_COUNT];
static _Thread_local uint64_t thread_index;

/*
 * Every field of a sample is derived from its producer and its sequence number, so the reader can
 * detect a torn record. The sequence number is stored as the time.
 */
static uint64_t compute_pc(uint64_t producer, uint64_t sequence, size_t index)
{
    return producer << 48 | sequence << 8 | index;
}

static size_t compute_depth(uint64_t sequence)
{
    return 1 + sequence * 7 % MAX_DEPTH;
}

static void submit_sample(uint64_t producer, uint64_t sequence, const struct stz_waiter *waiter)
{
    uint64_t pcs[MAX_DEPTH];
    struct stz_sample sample = {.context.thread = producer,
                                .time = (int64_t)sequence,
                                .pcs = pcs,
                                .depth = compute_depth(sequence),
                                .pc_marker = ~sequence};
    for (size_t i = 0; i < sample.depth; i++)
        pcs[i] = compute_pc(producer, sequence, i);
    stz_buffer_add_sample(fixture.buffer, &sample, waiter);
}

static struct stz_error *expect_intact_and_ordered(void *context, const struct stz_sample *sample)
{
    uint64_t *next_sequences = context, producer = sample->context.thread,
             sequence = (uint64_t)sample->time;
    assert_in_range(producer, 0, PRODUCER_COUNT - 1);
    assert_true(sequence >= next_sequences[producer]);
    next_sequences[producer] = sequence + 1;
    assert_int_equal(sample->depth, compute_depth(sequence));
    assert_int_equal(sample->pc_marker, ~sequence);
    for (size_t i = 0; i < sample->depth; i++)
        assert_int_equal(sample->pcs[i], compute_pc(producer, sequence, i));
    return NULL;
}

static struct stz_drain_counts finish_and_check_capture(void)
{
    uint64_t next_sequences[PRODUCER_COUNT] = {0};
    return fixture_finish(&fixture,
                          (struct stz_visitor){expect_intact_and_ordered, NULL, next_sequences});
}

/* A signal handler must not wait: it may have interrupted the record that blocks the drain. */
static void submit_from_signal_handler(int signal_number)
{
    (void)signal_number;
    submit_sample(THREAD_COUNT + thread_index, submitted_counts[THREAD_COUNT + thread_index]++,
                  NULL);
}

static void block_sigprof(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* The thread function. `counter` is its element of `submitted_counts`. */
static void *run_producer(void *counter)
{
    thread_index = (uint64_t)((_Atomic uint64_t *)counter - submitted_counts);
    struct sigevent event = {
        .sigev_signo = SIGPROF, .sigev_notify = SIGEV_THREAD_ID, ._sigev_un._tid = gettid()};
    timer_t timer;
    bool has_timer = !thread_waiter && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    for (int i = 0; i < SAMPLES_PER_THREAD; i++) {
        if (has_timer && i % 64 == 0)
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + i}, NULL);
        submit_sample(thread_index, submitted_counts[thread_index]++, thread_waiter);
    }
    block_sigprof();
    if (has_timer)
        timer_delete(timer);
    running_thread_count--;
    return NULL;
}

/* Drains until all producer threads have finished. Returns the number of samples submitted. */
static uint64_t run_producers_and_drain(void)
{
    pthread_t threads[THREAD_COUNT];
    running_thread_count = THREAD_COUNT;
    for (size_t i = 0; i < PRODUCER_COUNT; i++)
        submitted_counts[i] = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = submit_from_signal_handler}, NULL);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, run_producer, (void *)&submitted_counts[i]), 0);
    while (running_thread_count) {
        assert_success(stz_drain_run(fixture.drain));
        usleep(10);
    }
    uint64_t submitted_total = 0;
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        pthread_join(threads[i], NULL);
        submitted_total += submitted_counts[i] + submitted_counts[THREAD_COUNT + i];
    }
    return submitted_total;
}

static void concurrent_producers_written_plus_lost_equals_submitted(void **state)
{
    (void)state;
    thread_waiter = NULL;
    for (uint32_t kind = STZ_BUFFER_RING; kind <= STZ_BUFFER_ALLOCATION; kind++) {
        fixture = fixture_create((struct stz_buffer_options){.kind = kind, .slots = SLOT_COUNT}, 0);
        uint64_t submitted_total = run_producers_and_drain();
        struct stz_drain_counts counts = finish_and_check_capture();
        assert_true(submitted_total > THREAD_COUNT * SAMPLES_PER_THREAD);
        assert_true(counts.samples > 0);
        assert_int_equal(counts.samples + counts.lost_samples, submitted_total);
    }
}

static bool sleep_and_retry(void *context)
{
    (void)context;
    usleep(100);
    return true;
}

static void producers_with_waiter_lose_no_samples(void **state)
{
    (void)state;
    thread_waiter = &(struct stz_waiter){sleep_and_retry};
    fixture = fixture_create(
        (struct stz_buffer_options){.kind = STZ_BUFFER_ALLOCATION, .slots = 8 * SLOT_COUNT},
        UINT32_MAX);
    run_producers_and_drain();
    struct stz_drain_counts counts = finish_and_check_capture();
    assert_int_equal(counts.samples, THREAD_COUNT * SAMPLES_PER_THREAD);
    assert_int_equal(counts.lost_samples, 0);
}

static void kill_self(int signal_number)
{
    (void)signal_number;
    kill(getpid(), SIGKILL);
}

/*
 * The pcs extend into an unreadable page, so the process dies while writing the record's second
 * slot.
 */
static void die_while_adding_sample(void)
{
    size_t page_size = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page_size, page_size, PROT_NONE);
    signal(SIGSEGV, kill_self);
    struct stz_sample sample = {.pcs = (uint64_t *)(void *)(pages + page_size) - 20,
                                .depth = MAX_DEPTH};
    stz_buffer_add_sample(fixture.buffer, &sample, NULL);
    _exit(0);
}

static void drain_skips_records_of_killed_producers(void **state)
{
    (void)state;
    enum { SAMPLES_BEFORE_KILL = 5 };
    for (uint32_t kind = STZ_BUFFER_RING; kind <= STZ_BUFFER_ALLOCATION; kind++) {
        fixture = fixture_create((struct stz_buffer_options){.kind = kind, .slots = 64}, 1);
        for (uint64_t producer = 0; producer < THREAD_COUNT; producer++) {
            pid_t child = fork();
            if (child == 0) {
                for (uint64_t sequence = 0; sequence < SAMPLES_BEFORE_KILL; sequence++)
                    submit_sample(producer, sequence, NULL);
                die_while_adding_sample();
            }
            int status;
            assert_int_equal(waitpid(child, &status, 0), child);
            assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
            submit_sample(producer, SAMPLES_BEFORE_KILL, NULL);
            while (stz_drain_counts(fixture.drain)->samples <
                   (producer + 1) * (SAMPLES_BEFORE_KILL + 1))
                assert_success(stz_drain_run(fixture.drain));
        }
        struct stz_drain_counts counts = finish_and_check_capture();
        assert_int_equal(counts.samples, THREAD_COUNT * (SAMPLES_BEFORE_KILL + 1));
        assert_int_equal(counts.lost_samples, THREAD_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drain_skips_records_of_killed_producers),
        cmocka_unit_test(concurrent_producers_written_plus_lost_equals_submitted),
        cmocka_unit_test(producers_with_waiter_lose_no_samples),
    };
    alarm(300); /* SIGALRM fails the test if the drain hangs */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
