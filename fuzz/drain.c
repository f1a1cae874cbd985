/*
 * Fuzzes the sample buffer and the drain. The input is a script of actions on a small buffer: add a
 * record, corrupt any byte of the memory, commit arbitrary slot contents, drain or dump. The
 * capture must always open without damage. Unless the memory was corrupted, written plus lost must
 * equal the number of records submitted.
 */
#include "util/cursor.h"
#include "writer/buffer/buffer_layout.h"

#include <sampletrie/reader.h>
#include <stdlib.h>
#include <sys/mman.h>

enum action { ADD_SAMPLE, ADD_FREE, DRAIN, DUMP, CORRUPT_BYTE, COMMIT_SLOT, ACTION_COUNT };
enum { MAX_ACTIONS = 256, MAX_DEPTH = 70 };

struct fuzz_state {
    struct stz_cursor script;
    struct stz_buffer_options options;
    struct stz_buffer *buffer;
    size_t size;
    struct stz_writer *writer;
    struct stz_drain *drain;
    uint64_t submitted_count;
    bool is_corrupted;
};

static void abort_unless(bool condition)
{
    if (!condition)
        abort();
}

static uint8_t read_script_byte(struct fuzz_state *state)
{
    return (uint8_t)stz_cursor_read_unsigned(&state->script, 1);
}

/* Frees `error`, which is acceptable only if the memory was corrupted. */
static void check_drain_result(const struct fuzz_state *state, struct stz_error *error)
{
    abort_unless(!error || state->is_corrupted);
    stz_error_destroy(error);
}

static void add_sample(struct fuzz_state *state)
{
    static const uint64_t words[UINT8_MAX] = {1, 2, 3};
    static const uint8_t kinds[UINT8_MAX] = {STZ_PC_EXACT};
    static const struct stz_value values[UINT8_MAX] = {{1, 5}};
    struct stz_sample sample = {.pcs = words, .stack_words = words, .values = values};
    sample.depth = read_script_byte(state);
    sample.pc_kinds = read_script_byte(state) % 2 ? kinds : NULL;
    sample.stack_word_count = read_script_byte(state);
    sample.value_count = read_script_byte(state);
    sample.context.flags = read_script_byte(state);
    sample.time = read_script_byte(state) - 1;
    stz_buffer_add_sample(state->buffer, &sample, NULL);
}

/* Gives a slot's contents a valid commit marker and checksum, so that the drain parses them. */
static void commit_slot(struct fuzz_state *state)
{
    uint64_t position = read_script_byte(state),
             checksum = stz_record_compute_commit_marker(position);
    stz_shared_word *record = stz_buffer_get_record(state->buffer, state->options.slots, position);
    size_t word_count =
        stz_record_count_words((union stz_record_descriptor){.word = record[STZ_WORD_DESCRIPTOR]});
    record[STZ_WORD_COMMIT_MARKER] = checksum;
    for (size_t i = STZ_WORD_DESCRIPTOR;
         i < STZ_MIN(word_count, stz_record_count_max_words(MAX_DEPTH)); i++)
        checksum = stz_record_update_checksum(checksum, record[i]);
    record[STZ_WORD_CHECKSUM] = checksum;
}

static void run_action(struct fuzz_state *state, enum action action)
{
    /* Producers trust the header, so no record is added once it may be corrupt. */
    if (action <= ADD_FREE && state->is_corrupted)
        return;
    state->submitted_count += action <= ADD_FREE;
    state->is_corrupted |= action >= CORRUPT_BYTE;
    if (action == ADD_SAMPLE) {
        add_sample(state);
    } else if (action == ADD_FREE) {
        stz_buffer_add_free(state->buffer, &(struct stz_free){.serial = read_script_byte(state)},
                            NULL);
    } else if (action == DRAIN) {
        check_drain_result(state, stz_drain_run(state->drain));
    } else if (action == DUMP) {
        check_drain_result(state, stz_drain_dump(state->buffer, state->size, state->writer, NULL));
    } else if (action == CORRUPT_BYTE) {
        size_t offset = stz_cursor_read_u16(&state->script) % state->size;
        ((uint8_t *)state->buffer)[offset] = read_script_byte(state);
    } else {
        commit_slot(state);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_state state = {stz_cursor_from_bytes(data, size, 0),
                               {sizeof state.options, .max_depth = MAX_DEPTH}};
    state.options.kind = read_script_byte(&state) % 2;
    state.options.slots = read_script_byte(&state) % 16u + 1;
    state.size = stz_buffer_size(&state.options);
    int fd = memfd_create("capture", 0);
    stz_id type;
    abort_unless(
        !stz_buffer_init(calloc(1, state.size), state.size, &state.options, &state.buffer));
    abort_unless(!stz_writer_create(stz_sink_from_fd(fd), NULL, &state.writer));
    abort_unless(!stz_writer_add_value_type(state.writer, &(struct stz_value_type){"cost"}, &type));
    abort_unless(!stz_drain_create(state.buffer, state.size, state.writer, NULL, &state.drain));

    for (int i = 0; i < MAX_ACTIONS && stz_cursor_get_remaining(&state.script); i++)
        run_action(&state, read_script_byte(&state) % ACTION_COUNT);
    check_drain_result(&state, stz_drain_finish(state.drain));
    const struct stz_drain_counts *counts = stz_drain_counts(state.drain);
    abort_unless(state.is_corrupted ||
                 counts->samples + counts->frees + counts->lost_samples + counts->lost_frees ==
                     state.submitted_count);
    abort_unless(!stz_writer_finish(state.writer));

    struct stz_input input;
    struct stz_reader *reader;
    const struct stz_damage *damage;
    struct stz_reader_options options = {sizeof options, .verify = true};
    abort_unless(!stz_input_from_fd("capture", fd, &input));
    abort_unless(!stz_reader_open(&input, 1, &options, &reader));
    abort_unless(stz_reader_damage(reader, &damage) == 0);
    stz_reader_destroy(reader);
    stz_drain_destroy(state.drain);
    stz_writer_destroy(state.writer);
    free(state.buffer);
    return 0;
}
