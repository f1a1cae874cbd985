/*
 * usage: bench-generate_capture SCENARIO COUNT >capture
 *
 * Writes a synthetic capture that is large in one dimension, and whose reports can be computed from
 * COUNT. Function n is named "f<n>", and its caller is function n / FAN_OUT. Samples are one
 * microsecond apart.
 */
#include "bench/programs/program.h"

#include <string.h>

enum {
    FAN_OUT = 4,
    CODE_SIZE = 64,
    SAMPLE_INTERVAL_NS = 1000,
    DEFAULT_FUNCTION_COUNT = 20000,
    SAMPLES_PER_THREAD = 10,
    RECURSION_SAMPLE_COUNT = 2000,
    TAG_VALUE_COUNT = 8,          /* distinct values of each tag, label, class and thread */
    ALLOCATION_LIFETIME = 100000, /* later allocations that occur before one is freed */
    LEAK_INTERVAL = 100,
    ALLOCATION_SIZE = 64,
};

struct generator {
    struct stz_writer *writer;
    stz_id process;
    uint64_t function_count, sample_count;
    uint64_t pcs[STZ_MAX_STACK_DEPTH];
};

static uint64_t get_entry_address(uint64_t function)
{
    return (function + 1) * CODE_SIZE;
}

static uint64_t get_body_address(uint64_t function)
{
    return get_entry_address(function) + CODE_SIZE / 2;
}

/* Adds `count` functions, each of which is frameless at its first byte. */
static void add_functions(struct generator *generator, uint64_t count)
{
    struct stz_writer *writer = generator->writer;
    generator->function_count = count;
    for (uint64_t n = 0; n < count; n++) {
        char name[32];
        snprintf(name, sizeof name, "f%" PRIu64, n);
        struct stz_code code = {.size = CODE_SIZE, .kind = STZ_CODE_MANAGED};
        struct stz_load load = {STZ_LOAD_CODE, generator->process, .address = get_entry_address(n),
                                .size = CODE_SIZE};
        check(stz_writer_add_function(writer, &(struct stz_function){name}, &code.function));
        check(stz_writer_add_code(writer, &code, &load.code));
        check(stz_writer_add_load(writer, &load));
        check(stz_writer_add_frameless(writer, &(struct stz_frameless){load.code, .size = 1}));
    }
}

/* Returns the next sample. The leaves cycle through all functions in a scattered order. */
static struct stz_sample generate_sample(struct generator *generator)
{
    const uint64_t prime_stride = 1000003;
    uint64_t index = generator->sample_count++;
    struct stz_sample sample = {
        {generator->process}, .time = (int64_t)index * SAMPLE_INTERVAL_NS, .pcs = generator->pcs};
    for (uint64_t n = index * prime_stride % generator->function_count; n; n /= FAN_OUT)
        generator->pcs[sample.depth++] = get_body_address(n);
    generator->pcs[sample.depth++] = get_body_address(0);
    return sample;
}

/* Sample i has the value i % TAG_VALUE_COUNT + 1 in every tag. An even value is an allocation. */
static void generate_tagged_samples(struct generator *generator, uint64_t count)
{
    stz_id labels[TAG_VALUE_COUNT + 1];
    add_functions(generator, DEFAULT_FUNCTION_COUNT);
    for (int tag_value = 1; tag_value <= TAG_VALUE_COUNT; tag_value++) {
        struct stz_label label = {"request", .number = tag_value};
        check(stz_writer_add_label(generator->writer, &label, &labels[tag_value]));
    }
    for (uint64_t i = 0; i < count; i++) {
        struct stz_sample sample = generate_sample(generator);
        struct stz_context *context = &sample.context;
        uint64_t tag_value = i % TAG_VALUE_COUNT + 1;
        context->thread = context->isolate = context->task = tag_value;
        context->vm_tag = context->user_tag = tag_value;
        context->labels = labels[tag_value];
        if (tag_value % 2 == 0) {
            context->flags = STZ_SAMPLE_ALLOCATION;
            context->class_id = tag_value;
        }
        check(stz_writer_add_sample(generator->writer, &sample));
    }
}

/* Every leaf is sampled before it has a frame, so its caller is only in a stack word. */
static void generate_frameless_leaves(struct generator *generator, uint64_t count)
{
    add_functions(generator, DEFAULT_FUNCTION_COUNT);
    for (uint64_t i = 0; i < count; i++) {
        struct stz_sample sample = generate_sample(generator);
        uint64_t return_address = generator->pcs[0];
        generator->pcs[0] = get_entry_address(DEFAULT_FUNCTION_COUNT - 1);
        sample.stack_words = &return_address;
        sample.stack_word_count = 1;
        check(stz_writer_add_sample(generator->writer, &sample));
    }
}

static void generate_threads(struct generator *generator, uint64_t count)
{
    add_functions(generator, DEFAULT_FUNCTION_COUNT);
    for (uint64_t thread = 1; thread <= count; thread++) {
        char text[32];
        snprintf(text, sizeof text, "worker %" PRIu64, thread);
        struct stz_name name = {STZ_NAME_THREAD, .process = generator->process, .number = thread,
                                .text = text};
        check(stz_writer_add_name(generator->writer, &name));
    }
    for (uint64_t i = 0; i < count * SAMPLES_PER_THREAD; i++) {
        struct stz_sample sample = generate_sample(generator);
        sample.context.thread = i % count + 1;
        check(stz_writer_add_sample(generator->writer, &sample));
    }
}

static void generate_functions(struct generator *generator, uint64_t count)
{
    add_functions(generator, count);
    for (uint64_t i = 0; i < count; i++) {
        struct stz_sample sample = generate_sample(generator);
        check(stz_writer_add_sample(generator->writer, &sample));
    }
}

/* Two mutually recursive functions, with stack depths spread evenly up to `count`. */
static void generate_recursion(struct generator *generator, uint64_t count)
{
    require_condition(count <= STZ_MAX_STACK_DEPTH, "COUNT exceeds STZ_MAX_STACK_DEPTH");
    add_functions(generator, 2);
    for (uint64_t i = 0; i < RECURSION_SAMPLE_COUNT; i++) {
        struct stz_sample sample = generate_sample(generator);
        sample.depth = count - i * count / RECURSION_SAMPLE_COUNT;
        for (size_t frame = 0; frame < sample.depth; frame++)
            generator->pcs[frame] = get_body_address((sample.depth - 1 - frame) % 2);
        check(stz_writer_add_sample(generator->writer, &sample));
    }
}

/* One allocation in LEAK_INTERVAL is never freed. */
static void generate_allocations(struct generator *generator, uint64_t count)
{
    struct stz_writer *writer = generator->writer;
    add_functions(generator, DEFAULT_FUNCTION_COUNT);
    for (uint64_t serial = 1; serial <= count + ALLOCATION_LIFETIME; serial++) {
        struct stz_sample sample = generate_sample(generator);
        sample.context.flags = STZ_SAMPLE_ALLOCATION;
        sample.allocation_serial = serial;
        sample.allocation_address = serial * ALLOCATION_SIZE;
        sample.allocation_size = ALLOCATION_SIZE;
        if (serial <= count)
            check(stz_writer_add_sample(writer, &sample));
        struct stz_free record = {generator->process, sample.time, serial - ALLOCATION_LIFETIME};
        if (serial > ALLOCATION_LIFETIME && record.serial % LEAK_INTERVAL)
            check(stz_writer_add_free(writer, &record));
    }
}

static const struct scenario {
    const char *name;
    void (*generate)(struct generator *generator, uint64_t count);
} scenarios[] = {
    {"tagged", generate_tagged_samples},
    {"frameless", generate_frameless_leaves},
    {"threads", generate_threads},
    {"functions", generate_functions},
    {"recursion", generate_recursion},
    {"allocations", generate_allocations},
    {NULL},
};

int main(int argc, char **argv)
{
    require_condition(argc == 3, "usage: bench-generate_capture SCENARIO COUNT >capture");
    const struct scenario *scenario = scenarios;
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    require_condition(scenario->name, "unknown SCENARIO: expected tagged, frameless, threads, "
                                      "functions, recursion or allocations");

    static struct generator generator;
    struct stz_writer *writer = generator.writer = create_stdout_writer();
    struct stz_process process = {.pid = 1, .architecture = STZ_ARCH_X86_64, .word_size = 8};
    check(stz_writer_add_source(writer, &(struct stz_source){scenario->name}, &process.source));
    check(stz_writer_add_process(writer, &process, &generator.process));
    scenario->generate(&generator, parse_count(argv[2]));
    finish_writer(writer);
}
