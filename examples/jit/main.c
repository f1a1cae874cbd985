/*
 * A small JIT that profiles itself. It runs the program below in two phases: step() is first
 * `parse`, and then an optimized `render` that is compiled to the same address.
 *
 *      1  fun hash()             3  fun parse()         8  fun render()        12  fun main()
 *      2    count down 3000000   4    hash()            9    hash()            13    step()
 *                                5    new Point        10    new Point
 *                                6    new String
 *                                7    new Array
 */
#include "../check.h"
#include "compiler.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TICKS_PER_PHASE = 100, OBJECT_CAPACITY = 1024, CODE_SLOT_COUNT = 3 };

void *allocate_object(enum class_id class_id)
{
    static uint64_t objects[OBJECT_CAPACITY];
    static size_t count;
    profiler_sample_allocation(class_id, __builtin_frame_address(0));
    uint64_t *object = &objects[count++ % OBJECT_CAPACITY];
    *object = class_id;
    return object;
}

/*
 * Calls `function` repeatedly for TICKS_PER_PHASE timer ticks, and drains the buffer. It is not
 * sanitized, because generated code has no type signature for UBSan to check.
 */
__attribute__((noinline, no_sanitize("undefined"))) static void
run_phase(const struct function *function)
{
    for (unsigned end = profiler.ticks + TICKS_PER_PHASE; profiler.ticks < end;) {
        ((void (*)(void))function->entry)();
        check(stz_drain_run(profiler.drain));
    }
}

/* Registers this executable's own machine code as a single code named "runtime". */
static void register_runtime_code(void)
{
    extern const char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)
    uintptr_t start = (uintptr_t)__executable_start, size = (uintptr_t)etext - start;
    struct stz_load load = {STZ_LOAD_CODE, profiler.process, .address = start, .size = size};
    check(stz_writer_add_code(profiler.writer, &(struct stz_code){"runtime", .size = size},
                              &load.code));
    check(stz_writer_add_load(profiler.writer, &load));
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "jit.stz";
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    uint8_t *code_heap =
        mmap(NULL, CODE_SLOT_COUNT * CODE_SLOT_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fd < 0 || code_heap == MAP_FAILED) {
        perror(path);
        return EXIT_FAILURE;
    }
    uint8_t *step_entry = code_heap + CODE_SLOT_SIZE;
    struct function hash = {"hash", 1, (struct statement[]){{COUNT_DOWN, 3000000}, {END}},
                            code_heap};
    struct statement call_hash = {CALL, .callee = &hash}, point = {NEW, CLASS_POINT};
    struct function parse = {
        "parse", 3,
        (struct statement[]){call_hash, point, {NEW, CLASS_STRING}, {NEW, CLASS_ARRAY}, {END}},
        step_entry};
    struct function render = {"render", 8, (struct statement[]){call_hash, point, {END}},
                              step_entry};
    struct function entry = {"main", 12, (struct statement[]){{CALL, .callee = &parse}, {END}},
                             step_entry + CODE_SLOT_SIZE};

    /* Stack walks stop at this frame, which excludes the C library's startup code. */
    profiler_start(fd, __builtin_frame_address(0));
    register_runtime_code();
    stz_buffer_trace_class(profiler.ring, CLASS_POINT, true);
    stz_buffer_trace_class(profiler.ring, CLASS_STRING, true);

    compile_function(&hash, false);
    compile_function(&parse, false);
    compile_function(&entry, false);
    run_phase(&entry);
    compile_function(&render, true);
    run_phase(&entry);

    profiler_stop();
    close(fd);
}
