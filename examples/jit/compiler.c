/* Emits machine code, and records the source position of each statement as an interval. */
#include "compiler.h"

#include "../check.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_STATEMENTS = 64 };

/* The code being emitted for one function. */
struct assembly {
    uint8_t *start, *next;
    struct stz_interval intervals[MAX_STATEMENTS];
    size_t interval_count;
};

static void emit_bytes(struct assembly *assembly, const void *bytes, size_t size)
{
    memcpy(assembly->next, bytes, size);
    assembly->next += size;
}

#define EMIT(assembly, bytes) emit_bytes(assembly, bytes, sizeof bytes - 1)

static size_t get_code_size(const struct assembly *assembly)
{
    return (size_t)(assembly->next - assembly->start);
}

static void emit_call(struct assembly *assembly, uintptr_t target)
{
    EMIT(assembly, "\x48\xb8"); /* mov rax, target */
    emit_bytes(assembly, &target, sizeof target);
    EMIT(assembly, "\xff\xd0"); /* call rax */
}

/* The writer interns functions and positions, so the compiler needs no table of their ids. */
static stz_id intern_function(const struct function *function)
{
    struct stz_function row = {function->name, .file = "program.toy", .line = function->line};
    stz_id id;
    check(stz_writer_add_function(profiler.writer, &row, &id));
    return id;
}

static stz_id intern_position(const struct function *function, const struct statement *statement,
                              stz_id inlined_at)
{
    struct stz_position row = {inlined_at, intern_function(function),
                               .line = function->line + 1 + (uint32_t)(statement - function->body)};
    stz_id id;
    check(stz_writer_add_position(profiler.writer, &row, &id));
    return id;
}

static void emit_statement(struct assembly *assembly, const struct statement *statement,
                           stz_id position)
{
    size_t start = get_code_size(assembly);
    if (statement->operation == COUNT_DOWN) {
        EMIT(assembly, "\xb9"); /* mov ecx, operand */
        emit_bytes(assembly, &statement->operand, sizeof statement->operand);
        EMIT(assembly, "\xff\xc9\x75\xfc"); /* again: dec ecx; jnz again */
    } else if (statement->operation == NEW) {
        EMIT(assembly, "\xbf"); /* mov edi, class */
        emit_bytes(assembly, &statement->operand, sizeof statement->operand);
        emit_call(assembly, (uintptr_t)allocate_object);
    } else {
        emit_call(assembly, (uintptr_t)statement->callee->entry);
    }
    assembly->intervals[assembly->interval_count++] =
        (struct stz_interval){.position = position, start, get_code_size(assembly) - start};
}

static void emit_body(struct assembly *assembly, const struct function *function, bool optimized)
{
    for (const struct statement *outer = function->body; outer->operation != END; outer++) {
        stz_id position = intern_position(function, outer, 0);
        if (!optimized || outer->operation != CALL) {
            emit_statement(assembly, outer, position);
            continue;
        }
        for (const struct statement *inner = outer->callee->body; inner->operation != END; inner++)
            emit_statement(assembly, inner, intern_position(outer->callee, inner, position));
    }
}

/* A leaf calls nothing, and is compiled without a stack frame. */
static bool is_leaf(const struct function *function)
{
    const struct statement *statement = function->body;
    while (statement->operation == COUNT_DOWN)
        statement++;
    return statement->operation == END;
}

/* Adds the code, its intervals and its frameless ranges, and maps it over any previous code. */
static void register_code(struct assembly *assembly, const struct function *function,
                          bool optimized)
{
    struct stz_writer *writer = profiler.writer;
    size_t size = get_code_size(assembly);
    struct stz_code code = {.function = intern_function(function),
                            .size = size,
                            .kind = STZ_CODE_MANAGED,
                            .flags = optimized ? STZ_CODE_OPTIMIZED : 0};
    stz_id id;
    check(stz_writer_add_code(writer, &code, &id));
    for (size_t i = 0; i < assembly->interval_count; i++) {
        assembly->intervals[i].code = id;
        check(stz_writer_add_interval(writer, &assembly->intervals[i]));
    }
    struct stz_x86_code bytes = {STZ_ARCH_X86_64, assembly->start, size,
                                 .prologue_offset = is_leaf(function) ? size : 0};
    check(stz_writer_derive_frameless(writer, id, &bytes));

    struct stz_load load = {STZ_UNLOAD_CODE, profiler.process, .time = profiler_get_time(),
                            .address = (uintptr_t)assembly->start, .size = CODE_SLOT_SIZE};
    check(stz_writer_add_load(writer, &load));
    load.kind = STZ_LOAD_CODE;
    load.code = id;
    load.size = size;
    check(stz_writer_add_load(writer, &load));
}

void compile_function(const struct function *function, bool optimized)
{
    struct assembly assembly = {function->entry, function->entry};
    mprotect(function->entry, CODE_SLOT_SIZE, PROT_READ | PROT_WRITE);
    if (!is_leaf(function))
        EMIT(&assembly, "\x55\x48\x89\xe5"); /* push rbp; mov rbp, rsp */
    emit_body(&assembly, function, optimized);
    if (!is_leaf(function))
        EMIT(&assembly, "\x5d"); /* pop rbp */
    EMIT(&assembly, "\xc3");     /* ret */
    mprotect(function->entry, CODE_SLOT_SIZE, PROT_READ | PROT_EXEC);
    register_code(&assembly, function, optimized);
}
