/* Sets up the writer, the buffer, the drain and the timer, and takes the samples. */
#include "profiler.h"

#include "../check.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_US = 1000, MAX_DEPTH = 64, STACK_WORD_COUNT = 2, STACK_SIZE = 1 << 20 };

struct profiler profiler;

int64_t profiler_get_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void handle_sigprof(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    int saved_errno = errno;
    uint64_t pcs[MAX_DEPTH], words[STACK_WORD_COUNT];
    struct stz_stack_walk walk = {profiler.stack_low, profiler.stack_high, pcs, MAX_DEPTH, words,
                                  STACK_WORD_COUNT};
    struct stz_sample sample = {{profiler.process},
                                .time = profiler_get_time(),
                                .values = &profiler.tick_value,
                                .value_count = 1};
    stz_sample_from_signal(context, &walk, &sample);
    stz_buffer_add_sample(profiler.ring, &sample, NULL);
    profiler.ticks++;
    errno = saved_errno;
}

void profiler_sample_allocation(enum class_id class_id, const void *frame)
{
    if (!stz_buffer_traces_class(profiler.ring, class_id))
        return;
    uint64_t pcs[MAX_DEPTH];
    struct stz_stack_walk walk = {profiler.stack_low, profiler.stack_high, pcs, MAX_DEPTH};
    struct stz_sample sample = {{profiler.process,
                                 .flags = STZ_SAMPLE_ALLOCATION | STZ_SAMPLE_EXIT_FRAME,
                                 .class_id = class_id},
                                .time = profiler_get_time(),
                                .values = &profiler.object_value,
                                .value_count = 1};
    stz_sample_from_frame(frame, &walk, &sample);
    stz_buffer_add_sample(profiler.ring, &sample, NULL);
}

static void add_runtime_metadata(void)
{
    struct stz_source source = {"example JIT", .period = PERIOD_US * 1000, .period_type = "cpu",
                                .period_unit = "nanoseconds"};
    check(stz_writer_add_source(profiler.writer, &source, &profiler.source));
    struct stz_process process = {profiler.source, (uint32_t)getpid(), STZ_ARCH_X86_64, 8};
    check(stz_writer_add_process(profiler.writer, &process, &profiler.process));

    const char *const class_names[] = {
        [CLASS_POINT] = "Point", [CLASS_STRING] = "String", [CLASS_ARRAY] = "Array"};
    for (uint64_t id = CLASS_POINT; id < CLASS_COUNT; id++) {
        struct stz_name name = {STZ_NAME_CLASS, profiler.source, .number = id,
                                .text = class_names[id]};
        check(stz_writer_add_name(profiler.writer, &name));
    }
}

/* CPU and allocation samples have different value types, so that no report sums them together. */
static void add_value_types(void)
{
    struct stz_value_type ticks = {"ticks", "count"}, objects = {"objects", "count"};
    struct stz_note note = {profiler.source, STZ_NOTE_DEFAULT_VALUE, .text = ticks.name};
    profiler.tick_value.amount = profiler.object_value.amount = 1;
    check(stz_writer_add_value_type(profiler.writer, &ticks, &profiler.tick_value.type));
    check(stz_writer_add_value_type(profiler.writer, &objects, &profiler.object_value.type));
    check(stz_writer_add_note(profiler.writer, &note));
}

void profiler_start(int fd, const void *stack_top)
{
    check(stz_writer_create(stz_sink_from_fd(fd), NULL, &profiler.writer));
    add_runtime_metadata();
    add_value_types();

    struct stz_buffer_options buffer_options = {sizeof buffer_options, .slots = 4096,
                                                .class_count = CLASS_COUNT};
    struct stz_drain_options drain_options = {sizeof drain_options, .source = profiler.source};
    size_t size = stz_buffer_size(&buffer_options);
    void *memory = calloc(1, size);
    check(stz_buffer_init(memory, memory ? size : 0, &buffer_options, &profiler.ring));
    check(stz_drain_create(memory, size, profiler.writer, &drain_options, &profiler.drain));

    profiler.stack_high = (uintptr_t)stack_top;
    profiler.stack_low = profiler.stack_high - STACK_SIZE;
    struct sigaction action = {.sa_sigaction = handle_sigprof, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
}

void profiler_stop(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    signal(SIGPROF, SIG_IGN);
    check(stz_drain_finish(profiler.drain));
    check(stz_writer_finish(profiler.writer));
    stz_drain_destroy(profiler.drain);
    stz_writer_destroy(profiler.writer);
    free(profiler.ring);
}
