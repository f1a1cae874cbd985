/* Creates a random capture, writes it, and compares it with what a reader returns. */
#include "tests/support/random_capture.h"

struct random_capture *random_capture_create(struct rng *rng, size_t sample_count)
{
    static const uint64_t bases[] = {0, 0x400000, UINT64_C(0xffffffff81000000), UINT64_MAX - 200};
    static const int64_t starts[] = {0, 5, INT64_C(1700000000000000000), STZ_MAX_TIME - 100000};
    struct random_capture *capture =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct random_capture);
    EXPECT(capture && sample_count <= MAX_RANDOM_SAMPLES);
    capture->base = bases[random_below(rng, STZ_COUNT_OF(bases))];
    capture->start = starts[random_below(rng, STZ_COUNT_OF(starts))];
    capture->time_step = one_in(rng, 2) ? 1 : 1000;
    capture->sets_origin = one_in(rng, 3);
    capture->options =
        (struct stz_writer_options){sizeof capture->options, one_in(rng, 2) ? -1 : 1};
    capture->options.block_samples = random_below(rng, one_in(rng, 2) ? 12 : MAX_RANDOM_SAMPLES);
    generate_metadata(capture, rng);
    generate_samples(capture, rng, sample_count);
    return capture;
}

void random_capture_destroy(struct random_capture *capture)
{
    if (capture)
        stz_pool_deinit(&capture->pool);
}

#define ADD_ROWS_WITH_IDS(table, add)                                                              \
    for (stz_id id = 1, assigned_id; id <= capture->table.count; id++) {                           \
        STZ_TRY(add(writer, &capture->table.rows[id], &assigned_id));                              \
        EXPECT(assigned_id == id);                                                                 \
    }
#define ADD_ROWS(table, add)                                                                       \
    EACH_ID (id, capture->table)                                                                   \
    STZ_TRY(add(writer, &capture->table.rows[id]))

static struct stz_error *write_metadata(const struct random_capture *capture,
                                        struct stz_writer *writer)
{
    ADD_ROWS_WITH_IDS(sources, stz_writer_add_source);
    ADD_ROWS_WITH_IDS(processes, stz_writer_add_process);
    ADD_ROWS_WITH_IDS(value_types, stz_writer_add_value_type);
    ADD_ROWS_WITH_IDS(labels, stz_writer_add_label);
    ADD_ROWS_WITH_IDS(modules, stz_writer_add_module);
    ADD_ROWS_WITH_IDS(functions, stz_writer_add_function);
    ADD_ROWS_WITH_IDS(codes, stz_writer_add_code);
    ADD_ROWS_WITH_IDS(positions, stz_writer_add_position);
    ADD_ROWS(notes, stz_writer_add_note);
    ADD_ROWS(names, stz_writer_add_name);
    ADD_ROWS(namings, stz_writer_add_naming);
    ADD_ROWS(frameless, stz_writer_add_frameless);
    return capture->sets_origin ? stz_writer_set_time_origin(writer, capture->start) : NULL;
}

static struct stz_error *write_sample(const struct random_sample *generated,
                                      struct stz_writer *writer)
{
    struct stz_value reversed_values[RANDOM_VALUE_TYPE_COUNT];
    struct stz_sample sample = generated->sample;
    for (size_t i = 0; i < sample.value_count; i++)
        reversed_values[i] = generated->values[sample.value_count - 1 - i];
    sample.values = reversed_values;
    if (sample.context.process)
        sample.context.pid = 0;
    STZ_TRY(stz_writer_add_sample(writer, &sample));
    return generated->flush_after ? stz_writer_flush(writer) : NULL;
}

struct stz_error *random_capture_write(const struct random_capture *capture,
                                       struct stz_writer *writer)
{
    STZ_TRY(write_metadata(capture, writer));
    for (size_t i = 0; i < MAX_RANDOM_SAMPLES; i++) {
        if (i < capture->loads.count)
            STZ_TRY(stz_writer_add_load(writer, &capture->loads.rows[i + 1]));
        if (i < capture->sample_count)
            STZ_TRY(write_sample(&capture->samples[i], writer));
        if (i % 2 && i / 2 < capture->frees.count)
            STZ_TRY(stz_writer_add_free(writer, &capture->frees.rows[i / 2 + 1]));
    }
    ADD_ROWS(intervals, stz_writer_add_interval);
    return stz_writer_finish(writer);
}

void random_capture_save(const struct random_capture *capture, struct stz_memory_sink *file)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    expect_success(stz_writer_create(stz_sink_from_memory(file), &capture->options, &writer));
    expect_success(random_capture_write(capture, writer));
}

#define SAME(field) (a->field == b->field)
#define SAME_STRING(field) (b->field && strings_equal(a->field, b->field))
#define COMPARE_TABLE(table, are_fields_equal)                                                     \
    if (catalog->table.count != capture->table.count)                                              \
        return false;                                                                              \
    EACH_ID (id, capture->table) {                                                                 \
        __typeof__(catalog->table.rows) a = &capture->table.rows[id],                              \
                                        b = &catalog->table.rows[id];                              \
        if (!(are_fields_equal))                                                                   \
            return false;                                                                          \
    }

bool are_tables_equal(const struct random_capture *capture, const struct stz_catalog *catalog)
{
    COMPARE_TABLE(sources, SAME_STRING(name) && SAME_STRING(clock) && SAME(wall_origin) &&
                               SAME(period) && SAME_STRING(period_type) &&
                               SAME_STRING(period_unit) && SAME(flags));
    COMPARE_TABLE(notes, SAME(source) && SAME(kind) && SAME(count) && SAME_STRING(text));
    COMPARE_TABLE(processes, SAME(source) && SAME(pid) && SAME(architecture) && SAME(word_size) &&
                                 SAME(flags));
    COMPARE_TABLE(names, SAME(kind) && SAME(source) && SAME(process) && SAME(tag_class) &&
                             SAME(number) && SAME_STRING(text) && SAME(time));
    COMPARE_TABLE(value_types, SAME_STRING(name) && SAME_STRING(unit) && SAME(decimals));
    COMPARE_TABLE(labels, SAME_STRING(key) && SAME_STRING(text) && SAME(number) &&
                              SAME_STRING(unit) && SAME(next));
    COMPARE_TABLE(modules, SAME_STRING(path) && SAME_STRING(build_id) && SAME(variant));
    COMPARE_TABLE(namings, SAME(module) && SAME(level) && SAME_STRING(reason));
    COMPARE_TABLE(functions, SAME_STRING(name) && SAME_STRING(raw_name) && SAME_STRING(file) &&
                                 SAME(line) && SAME(column) && SAME(module) && SAME(flags));
    COMPARE_TABLE(codes, SAME_STRING(name) && SAME_STRING(raw_name) && SAME(function) &&
                             SAME(module) && SAME(offset) && SAME(size) && SAME(kind) &&
                             SAME(flags));
    COMPARE_TABLE(loads, SAME(kind) && SAME(process) && SAME(module) && SAME(code) && SAME(time) &&
                             SAME(address) && SAME(size) && SAME(offset));
    COMPARE_TABLE(positions, SAME(caller) && SAME(function) && SAME_STRING(file) && SAME(line) &&
                                 SAME(column) && SAME(token_position) && SAME_STRING(token));
    COMPARE_TABLE(intervals, SAME(code) && SAME(position) && SAME(offset) && SAME(size));
    COMPARE_TABLE(frameless,
                  SAME(code) && SAME(module) && SAME(offset) && SAME(size) && SAME(return_address));
    return true;
}

uint8_t get_pc_kind(const struct stz_sample *sample, size_t index)
{
    if (sample->pc_kinds)
        return sample->pc_kinds[index];
    bool is_outside_code = sample->context.flags & (STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_ALLOCATION);
    return index == 0 && !is_outside_code ? STZ_PC_EXACT : STZ_PC_RETURN;
}

static bool is_same_type(const struct stz_value_type *a, const struct stz_value_type *b)
{
    return SAME_STRING(name) && SAME_STRING(unit) && SAME(decimals);
}

bool is_sample_equal(const struct random_capture *capture, const struct random_sample *written,
                     const struct stz_catalog *catalog, const struct stz_sample *read)
{
    const struct stz_sample *a = &written->sample, *b = read;
    bool is_equal = SAME(context.pid) && SAME(context.flags) && SAME(context.thread) &&
                    SAME(context.isolate) && SAME(context.task) && SAME(context.vm_tag) &&
                    SAME(context.user_tag) && SAME(context.class_id) && SAME(time) && SAME(cpu) &&
                    SAME(depth) && SAME(stack_word_count) && SAME(pc_marker) &&
                    SAME(link_register) && SAME(allocation_address) && SAME(allocation_size) &&
                    SAME(allocation_serial) && SAME(value_count);
    for (size_t i = 0; is_equal && i < a->depth; i++)
        is_equal = SAME(pcs[i]) && get_pc_kind(a, i) == get_pc_kind(b, i);
    for (size_t i = 0; is_equal && i < a->stack_word_count; i++)
        is_equal = SAME(stack_words[i]);
    for (size_t i = 0; is_equal && i < a->value_count; i++)
        is_equal =
            SAME(values[i].amount) && is_same_type(&capture->value_types.rows[a->values[i].type],
                                                   &catalog->value_types.rows[b->values[i].type]);
    return is_equal;
}

struct round_trip_check {
    const struct random_capture *capture;
    const struct stz_catalog *catalog;
    bool was_read[MAX_RANDOM_SAMPLES];
    size_t samples, frees;
};

/* `read` must equal the first sample of its thread that has not been read yet. */
static struct stz_error *check_visited_sample(void *context, const struct stz_sample *read)
{
    struct round_trip_check *check = context;
    for (size_t i = 0; i < check->capture->sample_count; i++) {
        const struct random_sample *written = &check->capture->samples[i];
        const struct stz_context *a = &written->sample.context, *b = &read->context;
        if (check->was_read[i] || !SAME(process) || !SAME(pid) || !SAME(thread))
            continue;
        EXPECT(SAME(labels) && is_sample_equal(check->capture, written, check->catalog, read));
        check->was_read[i] = true;
        check->samples++;
        return NULL;
    }
    abort_test("a sample was read that was not written");
}

static struct stz_error *check_visited_free(void *context, const struct stz_free *b)
{
    struct round_trip_check *check = context;
    EXPECT(check->frees < check->capture->frees.count);
    const struct stz_free *a = &check->capture->frees.rows[++check->frees];
    EXPECT(SAME(process) && SAME(time) && SAME(serial));
    return NULL;
}

void check_round_trip(const struct random_capture *capture, struct stz_reader *reader)
{
    struct round_trip_check check = {capture, stz_reader_catalog(reader)};
    EXPECT(are_tables_equal(capture, check.catalog));
    expect_success(stz_reader_visit(
        reader, (struct stz_visitor){check_visited_sample, check_visited_free, &check}));
    EXPECT(check.samples == capture->sample_count && check.frees == capture->frees.count);
    EXPECT(check.catalog->sample_count == check.samples);
    EXPECT(check.catalog->free_count == check.frees);
    EXPECT(count_damage(reader) == 0);
}
