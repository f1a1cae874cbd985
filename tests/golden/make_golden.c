/*
 * The generator of the captures in v1/. They represent files that users have archived, so they are
 * never regenerated: a new format feature gets a new capture.
 *
 * usage: make_golden NAME > NAME.stz
 */
#include "examples/check.h"

#include <sampletrie/writer.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ARRAY(type, ...) ((const type[]){__VA_ARGS__})
#define STACK(...)                                                                                 \
    .pcs = ARRAY(uint64_t, __VA_ARGS__), .depth = COUNT_OF(ARRAY(uint64_t, __VA_ARGS__))
#define STACK_WORDS(...)                                                                           \
    .stack_words = ARRAY(uint64_t, __VA_ARGS__),                                                   \
    .stack_word_count = COUNT_OF(ARRAY(uint64_t, __VA_ARGS__))
#define VALUES(...)                                                                                \
    .values = ARRAY(struct stz_value, __VA_ARGS__),                                                \
    .value_count = COUNT_OF(ARRAY(struct stz_value, __VA_ARGS__))

/* Both add a row through the `writer` in scope. DEFINE also declares `id` for the row's id. */
#define ADD(kind, ...) check(stz_writer_add_##kind(writer, &(struct stz_##kind){__VA_ARGS__}))
#define DEFINE(id, kind, ...)                                                                      \
    stz_id id;                                                                                     \
    check(stz_writer_add_##kind(writer, &(struct stz_##kind){__VA_ARGS__}, &id))

/* The layout of the module of add_program, and an address in each of its functions. */
enum {
    BASE = 0x400000,
    TEXT_OFFSET = 0x1000,
    CODE_SIZE = 0x100,
    MAIN = BASE + 0x10,
    PARSE = MAIN + CODE_SIZE
};
enum { NEXT = PARSE + 0x40, EMIT = PARSE + CODE_SIZE, UNNAMED = EMIT + CODE_SIZE, JIT = 0x900000 };

/*
 * Adds a process with one module and returns its id. next is inlined into parse, and emit has no
 * stack frame.
 */
static stz_id add_program(struct stz_writer *writer, stz_id source, uint32_t architecture)
{
    bool is_32_bit = architecture == STZ_ARCH_IA32 || architecture == STZ_ARCH_ARM;
    DEFINE(process, process, source, 70 + architecture, architecture, is_32_bit ? 4 : 8);
    DEFINE(module, module, "/bin/app", "c0de");
    DEFINE(main_function, function, "main", .file = "app.cc", .line = 30);
    DEFINE(parse, function, "parse", "_Z5parsev", "app.cc", 10, 6);
    DEFINE(next, function, "next", .module = module);
    DEFINE(main_code, code, .function = main_function, .module = module, .offset = TEXT_OFFSET,
           .size = CODE_SIZE);
    DEFINE(parse_code, code, .function = parse, .module = module, TEXT_OFFSET + CODE_SIZE,
           CODE_SIZE);
    DEFINE(emit_code, code, "emit", "_Z4emitv", 0, module, TEXT_OFFSET + 2 * CODE_SIZE, CODE_SIZE);
    DEFINE(call, position, .function = parse, .line = 12, .column = 9);
    DEFINE(inlined, position, call, next, "next.h", 3);
    ADD(interval, parse_code, inlined, 0x40, 0x20);
    ADD(frameless, .module = module, .offset = TEXT_OFFSET + 2 * CODE_SIZE, 0x20, 1);
    ADD(frameless, emit_code, 0, 0x20, 0x20, STZ_IN_LINK_REGISTER);
    ADD(naming, module, STZ_NAMED_LINES);
    ADD(load, STZ_LOAD_MODULE, process, module, .address = BASE, 4 * CODE_SIZE, TEXT_OFFSET);
    return process;
}

static void write_native(struct stz_writer *writer)
{
    DEFINE(source, source, "golden", "boot-1", INT64_C(1700000000000000000), 1000, "cpu", "ns");
    check(stz_writer_set_time_origin(writer, 500));
    stz_id x86 = add_program(writer, source, STZ_ARCH_X86_64);
    stz_id ia32 = add_program(writer, source, STZ_ARCH_IA32);
    stz_id arm = add_program(writer, source, STZ_ARCH_ARM);
    stz_id arm64 = add_program(writer, source, STZ_ARCH_ARM64);
    DEFINE(stripped, module, "/lib/stripped.so", .variant = 2);
    ADD(naming, stripped, STZ_NAMED_NOTHING, "not found");
    ADD(naming, stripped, STZ_NAMED_SYMBOLS, "no debug file");
    ADD(load, STZ_UNLOAD_MODULE, x86, .time = 9000, BASE + CODE_SIZE, CODE_SIZE);
    ADD(name, STZ_NAME_PROCESS, .process = x86, .text = "app");
    ADD(name, STZ_NAME_THREAD, .process = x86, .number = 1, "worker \u00e9");
    ADD(name, STZ_NAME_THREAD, .process = x86, .number = 1, "renamed", 2000);

    ADD(sample, {x86, .flags = STZ_SAMPLE_HAS_CPU, .thread = 1}, 1000, 3, STACK(NEXT, MAIN));
    ADD(sample, {x86, .thread = 1}, 2000, STACK(PARSE, PARSE, MAIN));
    ADD(sample, {x86, .flags = STZ_SAMPLE_TRUNCATED}, 3000, STACK(UNNAMED, PARSE));
    ADD(sample, {x86, .flags = STZ_SAMPLE_UNWOUND}, 4000, STACK(EMIT, MAIN), STACK_WORDS(0, PARSE));
    ADD(sample, {ia32}, 5000, STACK(EMIT, MAIN), STACK_WORDS(7, PARSE));
    ADD(sample, {arm}, 6000, STACK(EMIT + 0x20, MAIN), .link_register = PARSE + 1);
    ADD(sample, {arm64}, 7000, STACK(EMIT + 0x20, MAIN), .link_register = PARSE);
    ADD(sample, {x86}, 8000);
    ADD(sample, {x86}, 9000, STACK(PARSE, MAIN));
    ADD(sample, {x86}, 9500, STACK(UINT64_MAX - 1, BASE),
        .pc_kinds = ARRAY(uint8_t, STZ_PC_EXACT, STZ_PC_EXACT));
}

static void write_values(struct stz_writer *writer)
{
    DEFINE(source, source, "golden");
    stz_id process = add_program(writer, source, STZ_ARCH_X86_64);
    DEFINE(samples, value_type, "samples", "count");
    DEFINE(bytes, value_type, "space", "bytes");
    DEFINE(energy, value_type, "energy", "joules", 2);
    DEFINE(route, label, "route", "/home");
    DEFINE(labels, label, "drift", .number = -3, "ms", route);
    ADD(note, source, STZ_NOTE_COMMENT, .text = "a comment");
    ADD(note, source, STZ_NOTE_WARNING, .text = "a warning");
    ADD(note, source, STZ_NOTE_DEFAULT_VALUE, .text = "space");
    ADD(note, source, STZ_NOTE_LOST_SAMPLES, 11);
    ADD(note, source, STZ_NOTE_LOST_FREES, 12);
    ADD(note, source, STZ_NOTE_THROTTLED, 13);
    ADD(note, source, STZ_NOTE_DAMAGED_INPUT, 14, "it was cut");
    ADD(note, source, STZ_NOTE_DURATION, 15);

    struct stz_context untimed = {process, .flags = STZ_SAMPLE_NO_TIME, labels};
    struct stz_context allocation = {process, .flags = STZ_SAMPLE_ALLOCATION};
    ADD(sample, untimed, STACK(MAIN), VALUES({samples, 5}, {energy, -125}));
    ADD(sample, allocation, 10, STACK(PARSE, MAIN), .allocation_address = 0x7000, 64, 1,
        VALUES({bytes, 64}, {energy, 200}));
    ADD(sample, allocation, 20, STACK(EMIT, PARSE), .allocation_address = 0x8000, 32, 2,
        VALUES({bytes, 32}));
    ADD(free, process, 30, 1);
}

static void add_tags(struct stz_writer *writer, stz_id source, stz_id process)
{
    ADD(name, STZ_NAME_ISOLATE, .process = process, .number = 5, "main isolate");
    ADD(name, STZ_NAME_TASK, source, .number = 1, "mutator");
    ADD(name, STZ_NAME_USER_TAG, source, .number = 2, "Loading");
    ADD(name, STZ_NAME_CLASS, .number = 90, "Point");
    ADD(name, STZ_NAME_VM_TAG, 0, 0, STZ_TAG_PLAIN, 1, "Managed");
    ADD(name, STZ_NAME_VM_TAG, 0, 0, STZ_TAG_EXIT, 2, "GC");
    ADD(name, STZ_NAME_VM_TAG, source, 0, STZ_TAG_RUNTIME_ENTRY, 3, "Allocate");
    ADD(name, STZ_NAME_VM_TAG, source, 0, STZ_TAG_NATIVE_ENTRY, UINT64_MAX, "Print");
}

static void write_managed(struct stz_writer *writer)
{
    enum {
        RUN = JIT + 8,
        HOT = RUN + CODE_SIZE,
        STUB = HOT + CODE_SIZE,
        ANONYMOUS = STUB + CODE_SIZE
    };
    DEFINE(source, source, "golden");
    DEFINE(process, process, source, 7);
    add_tags(writer, source, process);
    DEFINE(run, function, "run", .file = "app.dart");
    DEFINE(hot, function, "hot", .file = "app.dart");
    DEFINE(thunk, function, "thunk", .flags = STZ_FUNCTION_INVISIBLE);
    DEFINE(run_code, code, .function = run, .size = CODE_SIZE, STZ_CODE_MANAGED);
    DEFINE(hot_code, code, .function = hot, .size = CODE_SIZE, STZ_CODE_MANAGED,
           STZ_CODE_OPTIMIZED | STZ_CODE_KEEPS_PC_MARKER);
    DEFINE(stub, code, "stub", .size = CODE_SIZE, STZ_CODE_STUB, STZ_CODE_GUESSED);
    DEFINE(anonymous, code, .size = CODE_SIZE);
    DEFINE(call, position, .function = hot, .token_position = 120, "thunk");
    DEFINE(inlined, position, call, thunk, .token_position = -2, .token = "Box");
    ADD(interval, hot_code, inlined, 0, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE_HEAP, process, .address = JIT, 3 * CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, process, 0, run_code, 0, JIT, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, process, 0, hot_code, 10, JIT + CODE_SIZE, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, process, 0, stub, 10, JIT + 2 * CODE_SIZE, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, process, 0, anonymous, 0, JIT + 3 * CODE_SIZE, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, process, 0, anonymous, 0, JIT + 4 * CODE_SIZE, CODE_SIZE);
    ADD(load, STZ_UNLOAD_CODE, process, .time = 90, JIT + CODE_SIZE, CODE_SIZE);

    const uint32_t exit_frame = STZ_SAMPLE_EXIT_FRAME;
    ADD(sample, {process, .isolate = 5, 1, 1, 2}, 10, STACK(HOT), .pc_marker = RUN);
    ADD(sample, {process, .flags = exit_frame, .vm_tag = 2}, 20, STACK(HOT, RUN));
    ADD(sample, {process, .flags = exit_frame, .vm_tag = 3}, 30, STACK(STUB, RUN));
    ADD(sample, {process, .flags = exit_frame, .vm_tag = UINT64_MAX}, 40, STACK(RUN));
    ADD(sample, {process, .flags = STZ_SAMPLE_ALLOCATION, .class_id = 90}, 50, STACK(HOT, RUN));
    ADD(sample, {process}, 60, STACK(ANONYMOUS + CODE_SIZE, ANONYMOUS, RUN));
    ADD(sample, {process}, 90, STACK(HOT, RUN));

    DEFINE(vm, source, "golden VM", .flags = STZ_SOURCE_VM_MODE);
    DEFINE(synthetic, process, vm, 8, .flags = STZ_PROCESS_MADE_UP_ADDRESSES);
    DEFINE(mixed, process, vm, 9, .flags = STZ_PROCESS_SOME_MADE_UP);
    ADD(load, STZ_LOAD_CODE, synthetic, 0, run_code, 0, JIT, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, mixed, 0, run_code, 0, JIT, CODE_SIZE);
    ADD(load, STZ_LOAD_CODE, mixed, 0, stub, 0, STZ_MADE_UP_START, CODE_SIZE);
    ADD(sample, {synthetic, .flags = exit_frame, .vm_tag = 2}, 100, STACK(RUN));
    ADD(sample, {mixed}, 110, STACK(STZ_MADE_UP_START, RUN));
}

/* Blocks that are long enough for byte planes, and a symbol that follows its samples. */
static void write_columns(struct stz_writer *writer)
{
    enum { BLOCK_COUNT = 2, SAMPLE_COUNT = 36 };
    DEFINE(source, source, "golden");
    stz_id process = add_program(writer, source, STZ_ARCH_X86_64);
    const uint64_t leaves[] = {PARSE, NEXT, EMIT, UNNAMED}, hash_multiplier = 0x9e3779b97f4a7c15;
    for (uint32_t i = 0; i < BLOCK_COUNT * SAMPLE_COUNT; i++) {
        struct stz_context context = {process, .flags = STZ_SAMPLE_HAS_CPU,
                                      .thread = i / SAMPLE_COUNT};
        int64_t time = 1000 * (5000 * i + i * i % 7);
        ADD(sample, context, time, i * i % 5, STACK(leaves[i % 4], i % 3 ? MAIN : PARSE),
            .pc_marker = i < SAMPLE_COUNT ? hash_multiplier * i * i * i : 0);
        if (i % SAMPLE_COUNT == SAMPLE_COUNT - 1)
            check(stz_writer_flush(writer));
    }
    DEFINE(module, module, "/bin/app", "c0de");
    DEFINE(late_code, code, "late", .module = module, TEXT_OFFSET + 3 * CODE_SIZE, CODE_SIZE);
}

/* Time deltas that repeat, with enough distinct values for one-byte and two-byte ranks. */
static void write_ranks(struct stz_writer *writer)
{
    enum { DISTINCT_COUNT = 197, SAMPLE_COUNT = 1200 };
    stz_id process = add_program(writer, 0, STZ_ARCH_X86_64);
    int64_t time = 0;
    for (int64_t i = 0; i < SAMPLE_COUNT; i++) {
        int64_t jitter = i / 6 * 50 % DISTINCT_COUNT;
        ADD(sample, {process}, time += 100000 + jitter * jitter, STACK(i % 3 ? MAIN : PARSE));
    }
}

/* Comments that compress so well that the writer needs padding to meet the expansion limit. */
static void write_padded(struct stz_writer *writer)
{
    enum { COMMENT_COUNT = 72 };
    static char comment[STZ_MAX_NAME_LENGTH];
    memset(comment, '.', sizeof comment - 1);
    for (int i = 0; i < COMMENT_COUNT; i++) {
        comment[0] = (char)('0' + i);
        ADD(note, .text = comment);
    }
    ADD(sample, {add_program(writer, 0, STZ_ARCH_X86_64)}, STACK(MAIN));
}

/* Not finished by main, so the second sample and the end chunk are missing. */
static void write_unfinished(struct stz_writer *writer)
{
    stz_id process = add_program(writer, 0, STZ_ARCH_X86_64);
    ADD(sample, {process}, 1, STACK(PARSE, MAIN));
    check(stz_writer_flush(writer));
    ADD(sample, {process}, 2, STACK(EMIT, MAIN));
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*write)(struct stz_writer *writer);
    } captures[] = {
        {"native", write_native},   {"values", write_values}, {"managed", write_managed},
        {"columns", write_columns}, {"padded", write_padded}, {"unfinished", write_unfinished},
        {"ranks", write_ranks},
    };
    for (size_t i = 0; argc == 2 && i < COUNT_OF(captures); i++) {
        if (strcmp(argv[1], captures[i].name) != 0)
            continue;
        struct stz_writer *writer;
        check(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &writer));
        captures[i].write(writer);
        if (captures[i].write != write_unfinished)
            check(stz_writer_finish(writer));
        stz_writer_destroy(writer);
        return EXIT_SUCCESS;
    }
    fputs("usage: make_golden NAME > NAME.stz\n", stderr);
    return EXIT_FAILURE;
}
