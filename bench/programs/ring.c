/*
 * usage: bench-ring THREADS SAMPLES >capture
 *
 * Times THREADS threads that add a total of SAMPLES samples to one ring buffer. Then writes the
 * contents of the ring as a capture.
 */
#include "bench/programs/program.h"

#include <pthread.h>

enum { STACK_DEPTH = 32, MAX_THREADS = 64 };

struct producer_arguments {
    struct stz_buffer *ring;
    uint64_t samples_per_thread;
};

static void *produce_samples(void *context)
{
    const struct producer_arguments *arguments = context;
    uint64_t pcs[STACK_DEPTH];
    for (size_t i = 0; i < STACK_DEPTH; i++)
        pcs[i] = i + 1;
    struct stz_sample sample = {{.thread = (uint64_t)gettid()}, .pcs = pcs, .depth = STACK_DEPTH};
    for (uint64_t i = 0; i < arguments->samples_per_thread; i++) {
        sample.time++;
        stz_buffer_add_sample(arguments->ring, &sample, NULL);
    }
    return NULL;
}

static void dump_ring(const void *memory, size_t size)
{
    struct stz_writer *writer = create_stdout_writer();
    struct stz_drain_options options = {sizeof options};
    check(stz_writer_add_source(writer, &(struct stz_source){"ring"}, &options.source));
    check(stz_writer_add_process(writer, &(struct stz_process){options.source}, &options.process));
    check(stz_drain_dump(memory, size, writer, &options));
    finish_writer(writer);
}

int main(int argc, char **argv)
{
    require_condition(argc == 3, "usage: bench-ring THREADS SAMPLES >capture");
    uint64_t thread_count = parse_count(argv[1]);
    require_condition(thread_count <= MAX_THREADS, "THREADS exceeds the limit of 64");
    struct producer_arguments arguments = {.samples_per_thread =
                                               parse_count(argv[2]) / thread_count};
    size_t size = stz_buffer_size(NULL);
    void *memory = calloc(1, size);
    require_condition(memory, "out of memory");
    check(stz_buffer_init(memory, size, NULL, &arguments.ring));

    pthread_t threads[MAX_THREADS];
    struct timestamp start = read_timestamp();
    for (size_t i = 0; i < thread_count; i++)
        require_condition(pthread_create(&threads[i], NULL, produce_samples, &arguments) == 0,
                          "cannot start a thread");
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    report_cost_since(start);

    dump_ring(memory, size);
    free(memory);
}
