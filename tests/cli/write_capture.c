/*
 * Reads writer calls from standard input, and writes the resulting capture to standard output.
 * Each line is a call's name and its arguments, separated by tabs. captures.py generates the input.
 * The capture has one source, one process and at most one value type, each with id 1.
 *
 *   source PERIOD UNIT              function NAME FILE LINE FLAGS
 *   process PID                     position CALLER FUNCTION LINE
 *   type NAME UNIT                  code FUNCTION SIZE FLAGS
 *   label KEY TEXT                  load MODULE CODE ADDRESS SIZE
 *   note KIND COUNT TEXT            interval CODE POSITION OFFSET SIZE
 *   name KIND NUMBER TEXT           frameless CODE SIZE
 *   module PATH BUILD_ID            free TIME SERIAL
 *   naming MODULE REASON LEVEL      flush
 *   sample, with the arguments of enum sample_argument
 */
#include "util/vector.h"

#include <sampletrie/writer.h>
#include <stdio.h>
#include <unistd.h>

enum { SOURCE_ID = 1, PROCESS_ID = 1, VALUE_TYPE_ID = 1 };

enum sample_argument {
    TIME,
    FLAGS,
    THREAD,
    ISOLATE,
    TASK,
    VM_TAG,
    USER_TAG,
    CLASS_ID,
    LABELS,
    ALLOCATION_SERIAL,
    ALLOCATION_SIZE,
    WEIGHT,
    STACK_WORD,
    STACK_WORD_COUNT,
    FIRST_PC, /* the remaining arguments are the stack, leaf first */
};

/* One input line. The call's name is the first field, and an empty field follows the newline. */
struct call {
    STZ_VECTOR(const char *) strings;
    stz_u64_vector numbers; /* the same fields, parsed as integers */
    struct stz_pool pool;
};

static struct stz_error *parse_call(struct call *call, char *line)
{
    call->strings.count = call->numbers.count = 0;
    for (const char *field; (field = strsep(&line, "\t\n"));) {
        STZ_TRY(STZ_PUSH(&call->pool, &call->strings, field));
        STZ_TRY(STZ_PUSH(&call->pool, &call->numbers, strtoull(field, NULL, 10)));
    }
    return NULL;
}

static struct stz_error *add_sample(struct stz_writer *writer, const uint64_t *arguments,
                                    size_t argument_count)
{
    struct stz_value value = {VALUE_TYPE_ID, (int64_t)arguments[WEIGHT]};
    struct stz_sample sample = {
        .context = {.process = PROCESS_ID,
                    .flags = (uint32_t)arguments[FLAGS],
                    .thread = arguments[THREAD],
                    .isolate = arguments[ISOLATE],
                    .task = arguments[TASK],
                    .vm_tag = arguments[VM_TAG],
                    .user_tag = arguments[USER_TAG],
                    .class_id = arguments[CLASS_ID],
                    .labels = (stz_id)arguments[LABELS]},
        .time = (int64_t)arguments[TIME],
        .allocation_serial = arguments[ALLOCATION_SERIAL],
        .allocation_address = arguments[ALLOCATION_SERIAL],
        .allocation_size = arguments[ALLOCATION_SIZE],
        .values = &value,
        .value_count = value.amount != 0,
        .stack_words = &arguments[STACK_WORD],
        .stack_word_count = arguments[STACK_WORD_COUNT],
        .pcs = &arguments[FIRST_PC],
        .depth = argument_count - FIRST_PC,
    };
    return stz_writer_add_sample(writer, &sample);
}

/* Both use the `writer` in scope. DEFINE is for rows that get an id, which captures.py predicts. */
#define ADD(kind, ...) stz_writer_add_##kind(writer, &(struct stz_##kind){__VA_ARGS__})
#define DEFINE(kind, ...)                                                                          \
    stz_writer_add_##kind(writer, &(struct stz_##kind){__VA_ARGS__}, &(stz_id){0})

static struct stz_error *execute_call(struct stz_writer *writer, const struct call *call)
{
    const char *name = call->strings.items[0], *const *string = call->strings.items + 1;
    const uint64_t *number = call->numbers.items + 1;
    if (!strcmp(name, "sample"))
        return add_sample(writer, number, call->numbers.count - 2);
    if (!strcmp(name, "free"))
        return ADD(free, PROCESS_ID, (int64_t)number[0], number[1]);
    if (!strcmp(name, "source"))
        return DEFINE(source, "test", .period = (int64_t)number[0], .period_unit = string[1],
                      .period_type = string[2]);
    if (!strcmp(name, "process"))
        return DEFINE(process, SOURCE_ID, (uint32_t)number[0], STZ_ARCH_X86_64, .word_size = 8);
    if (!strcmp(name, "type"))
        return DEFINE(value_type, string[0], string[1]);
    if (!strcmp(name, "label"))
        return DEFINE(label, string[0], string[1]);
    if (!strcmp(name, "note"))
        return ADD(note, SOURCE_ID, (uint32_t)number[0], number[1], string[2]);
    if (!strcmp(name, "name"))
        return ADD(name, (uint32_t)number[0], .source = number[0] >= STZ_NAME_TASK ? SOURCE_ID : 0,
                   .process = number[0] < STZ_NAME_TASK ? PROCESS_ID : 0, .number = number[1],
                   .text = string[2]);
    if (!strcmp(name, "module"))
        return DEFINE(module, string[0], string[1]);
    if (!strcmp(name, "naming"))
        return ADD(naming, (stz_id)number[0], .level = (uint32_t)number[2], .reason = string[1]);
    if (!strcmp(name, "function"))
        return DEFINE(function, string[0], .file = string[1], .line = (uint32_t)number[2],
                      .flags = (uint32_t)number[3]);
    if (!strcmp(name, "position"))
        return DEFINE(position, (stz_id)number[0], (stz_id)number[1], .line = (uint32_t)number[2]);
    if (!strcmp(name, "code"))
        return DEFINE(code, .function = (stz_id)number[0], .size = number[1],
                      .kind = STZ_CODE_MANAGED, .flags = (uint32_t)number[2]);
    if (!strcmp(name, "load"))
        return ADD(load, number[0] ? STZ_LOAD_MODULE : STZ_LOAD_CODE, PROCESS_ID, (stz_id)number[0],
                   (stz_id)number[1], .address = number[2], .size = number[3]);
    if (!strcmp(name, "interval"))
        return ADD(interval, (stz_id)number[0], (stz_id)number[1], number[2], number[3]);
    if (!strcmp(name, "frameless"))
        return ADD(frameless, (stz_id)number[0], .size = number[1]);
    if (!strcmp(name, "flush"))
        return stz_writer_flush(writer);
    return stz_error_create(STZ_ERROR_ARGUMENT, "unknown call '%s'", name);
}

/* `*line` is getline's buffer, which the caller frees. */
static struct stz_error *write_capture(struct call *call, char **line)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &writer));
    for (size_t capacity = 0; getline(line, &capacity, stdin) > 0;) {
        STZ_TRY(parse_call(call, *line));
        STZ_TRY(execute_call(writer, call));
    }
    return stz_writer_finish(writer);
}

int main(void)
{
    struct call call = {0};
    char *line = NULL;
    STZ_AUTO(stz_error) *error = write_capture(&call, &line);
    free(line);
    stz_pool_deinit(&call.pool);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
