/*
 * For any corruption of a capture, reports must equal those of its intact chunks, and the loss must
 * be reported. usage: core_corruption [CAPTURE_COUNT]
 */
#include "tests/support/capture_mutator.h"
#include "tests/support/model.h"
#include "tests/support/unit.h"

enum { SAMPLE_COUNT = 24, BLOCK_SAMPLES = 8, RANGE_COUNT = 400, MAX_GARBAGE_SIZE = 40000 };

enum { BYTE_STEP = INSTRUMENTED ? 7 : 1 };

static uint64_t capture_count = 1;

struct fixture {
    struct random_capture *capture;
    struct stz_memory_sink file;
    struct capture_mutator *layout;
    struct model model;
    model_stacks all_samples;
    struct rng rng;
    size_t case_count;
};

/* A corrupted copy of the capture. Bytes `start` to `end` of the original are lost. */
struct corruption {
    const uint8_t *bytes;
    size_t size, start, end;
    bool verify;
    bool may_be_undetected; /* acceptable if the results are complete */
};

struct recovery {
    struct random_capture *capture;
    const struct stz_catalog *catalog;
    size_t frees;
};

static struct stz_error *mark_recovered_sample(void *context, const struct stz_sample *sample)
{
    struct recovery *recovery = context;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        struct random_sample *written = &recovery->capture->samples[i];
        if (written->lost &&
            is_sample_equal(recovery->capture, written, recovery->catalog, sample)) {
            written->lost = false;
            return NULL;
        }
    }
    abort_test("a sample was read that was not written");
}

static struct stz_error *count_recovered_free(void *context, const struct stz_free *record)
{
    struct recovery *recovery = context;
    bool was_written = false;
    EACH_ID (id, recovery->capture->frees)
        was_written |= recovery->capture->frees.rows[id].serial == record->serial &&
                       recovery->capture->frees.rows[id].time == record->time;
    EXPECT(was_written);
    recovery->frees++;
    return NULL;
}

static bool is_chunk_intact(const struct decoded_chunk *chunk, struct corruption corruption)
{
    return corruption.end <= chunk->position || corruption.start >= chunk->position + chunk->size;
}

static size_t count_intact_rows(const struct fixture *fixture, struct corruption corruption,
                                enum stz_chunk_kind kind)
{
    size_t rows = 0;
    STZ_EACH (chunk, &fixture->layout->chunks)
        rows += chunk->header.kind == kind && is_chunk_intact(chunk, corruption)
                    ? chunk->header.row_count
                    : 0;
    return rows;
}

/* A block must be read completely or not at all, and an intact block must be read. */
static void check_blocks(const struct fixture *fixture, struct corruption corruption)
{
    const struct random_sample *next = fixture->capture->samples;
    STZ_EACH (chunk, &fixture->layout->chunks) {
        if (chunk->header.kind != STZ_CHUNK_SAMPLES)
            continue;
        bool lost = next->lost && !is_chunk_intact(chunk, corruption);
        for (uint32_t row = 0; row < chunk->header.row_count; row++)
            EXPECT((next++)->lost == lost);
    }
}

static void check_reports(struct fixture *fixture, struct stz_reader *reader,
                          struct corruption corruption)
{
    STZ_SCOPED(model) model = {.capture = fixture->capture, .query = fixture->model.query};
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_AUTO(stz_table) *table = NULL;
    expect_success(stz_profile_create(reader, &model.query, &profile));
    expect_success(stz_table_create(profile, NULL, &table));
    bool query_saw_damage = count_damage(reader) > 0;

    struct recovery recovery = {fixture->capture, stz_reader_catalog(reader)};
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        fixture->capture->samples[i].lost = true;
    expect_success(stz_reader_visit(
        reader, (struct stz_visitor){mark_recovered_sample, count_recovered_free, &recovery}));
    check_blocks(fixture, corruption);
    EXPECT(recovery.frees >= count_intact_rows(fixture, corruption, STZ_CHUNK_FREES));
    EXPECT(count_damage(reader) ||
           (corruption.may_be_undetected && recovery.frees == fixture->capture->frees.count));

    struct comparison comparison = {&model, profile, recovery.catalog};
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        if (!fixture->capture->samples[i].lost)
            expect_success(
                STZ_PUSH(&model.pool, &comparison.selection, fixture->all_samples.items[i]));
    bool has_tables = are_tables_equal(fixture->capture, recovery.catalog);
    EXPECT(query_saw_damage || (has_tables && comparison.selection.count == SAMPLE_COUNT));
    EXPECT(has_tables || count_intact_rows(fixture, corruption, STZ_CHUNK_TABLES) <
                             count_intact_rows(fixture, (struct corruption){0}, STZ_CHUNK_TABLES));
    if (has_tables)
        compare_rows(&comparison, table, (struct stz_table_options){0}, NULL);
    else
        compare_totals(&comparison.selection, &table->totals);
}

static void check_corruption(struct fixture *fixture, const char *description,
                             struct corruption corruption)
{
    STZ_AUTO(stz_reader) *reader = NULL;
    set_failure_context("bytes %zu to %zu of %zu %s, verify %d", corruption.start, corruption.end,
                        fixture->file.bytes.count, description, corruption.verify);
    STZ_AUTO(stz_error) *error =
        open_memory_capture(corruption.bytes, corruption.size, corruption.verify, &reader);
    if (error && count_intact_rows(fixture, corruption, STZ_CHUNK_SAMPLES))
        expect_success(error);
    if (!error)
        check_reports(fixture, reader, corruption);
    fixture->case_count++;
}

static void truncate_at_every_offset(struct fixture *fixture, uint8_t *bytes, size_t size)
{
    for (size_t truncated_size = 0; truncated_size < size; truncated_size += BYTE_STEP)
        check_corruption(
            fixture, "truncated",
            (struct corruption){bytes, truncated_size, truncated_size, size, truncated_size % 2});
}

/* Even verification may miss a change, since some bits of a zstd frame do not affect content. */
static void corrupt_every_byte(struct fixture *fixture, uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += BYTE_STEP) {
        uint8_t xor_mask = (uint8_t)(1 + random_below(&fixture->rng, UINT8_MAX));
        bool is_compressed = false;
        STZ_EACH (chunk, &fixture->layout->chunks)
            is_compressed |= offset >= chunk->position + STZ_HEADER_SIZE &&
                             offset < chunk->position + chunk->size;
        bytes[offset] ^= xor_mask;
        check_corruption(fixture, "changed",
                         (struct corruption){bytes, size, offset, offset + 1, false, true});
        check_corruption(fixture, "changed",
                         (struct corruption){bytes, size, offset, offset + 1, true, is_compressed});
        bytes[offset] ^= xor_mask;
    }
}

/* Returns a random byte range; a quarter of them cover complete chunks exactly. */
static struct corruption choose_byte_range(struct fixture *fixture, const uint8_t *bytes,
                                           size_t size)
{
    struct rng *rng = &fixture->rng;
    struct corruption corruption = {bytes, size, random_below(rng, size)};
    corruption.verify = one_in(rng, 2);
    corruption.end =
        corruption.start + 1 + (random_below(rng, size - corruption.start) >> random_below(rng, 8));
    if (one_in(rng, 4)) {
        size_t count = fixture->layout->chunks.count, first = random_below(rng, count);
        const struct decoded_chunk *last =
            &fixture->layout->chunks.items[first + random_below(rng, count - first)];
        corruption.start = fixture->layout->chunks.items[first].position;
        corruption.end = last->position + last->size;
    }
    return corruption;
}

static void zero_or_remove_ranges(struct fixture *fixture, uint8_t *bytes, size_t size)
{
    const uint8_t *original = fixture->file.bytes.items;
    for (size_t i = 0; i < RANGE_COUNT; i++) {
        struct corruption corruption = choose_byte_range(fixture, bytes, size);
        memcpy(bytes, original, size);
        memset(bytes + corruption.start, 0, corruption.end - corruption.start);
        corruption.may_be_undetected = true;
        check_corruption(fixture, "zeroed", corruption);
        memcpy(bytes + corruption.start, original + corruption.end, size - corruption.end);
        corruption.size -= corruption.end - corruption.start;
        corruption.may_be_undetected = false;
        check_corruption(fixture, "missing", corruption);
    }
}

static void insert_garbage(struct fixture *fixture, uint8_t *bytes, size_t size)
{
    for (size_t length = 1; length < MAX_GARBAGE_SIZE; length += 1 + length / 4) {
        const struct decoded_chunk *chunk =
            &fixture->layout->chunks.items[length % fixture->layout->chunks.count];
        const size_t offsets[] = {0, chunk->position, size};
        for (size_t i = 0; i < STZ_COUNT_OF(offsets); i++) {
            STZ_SCOPED(stz_memory_sink) file = {0};
            append_bytes(&file, bytes, offsets[i]);
            while (file.bytes.count < offsets[i] + length)
                append_bytes(&file, &(uint8_t){(uint8_t)random_bits(&fixture->rng, 1)}, 1);
            append_bytes(&file, bytes + offsets[i], size - offsets[i]);
            check_corruption(
                fixture, "with garbage",
                (struct corruption){file.bytes.items, file.bytes.count, offsets[i], offsets[i]});
        }
    }
}

static void run_corruption_test(void (*corrupt)(struct fixture *fixture, uint8_t *bytes,
                                                size_t size))
{
    size_t case_count = 0;
    for (uint64_t seed = 1; seed <= capture_count; seed++) {
        struct fixture fixture = {.rng = {splitmix64(seed)}};
        STZ_AUTO(random_capture) *capture = fixture.capture =
            random_capture_create(&fixture.rng, SAMPLE_COUNT);
        STZ_SCOPED(stz_memory_sink) copy = {0};
        capture->options.block_samples = BLOCK_SAMPLES;
        random_capture_save(capture, &fixture.file);
        random_capture_save(capture, &copy);
        fixture.layout = capture_mutator_create(&fixture.file);
        fixture.model = (struct model){
            .capture = capture,
            .query = {sizeof(struct stz_query), .value = "samples", .thread_count = 1}};
        fixture.all_samples = model_select_samples(&fixture.model, false);
        corrupt(&fixture, copy.bytes.items, copy.bytes.count);
        case_count += fixture.case_count;
        capture_mutator_destroy(fixture.layout);
        model_deinit(&fixture.model);
        stz_memory_sink_deinit(&fixture.file);
    }
    print_message("%zu cases\n", case_count);
}

TEST(reader_recovers_from_truncation_at_every_offset)
{
    run_corruption_test(truncate_at_every_offset);
}

TEST(reader_recovers_from_any_corrupted_byte)
{
    run_corruption_test(corrupt_every_byte);
}

TEST(reader_recovers_from_zeroed_and_removed_ranges)
{
    run_corruption_test(zero_or_remove_ranges);
}

TEST(reader_skips_garbage_around_chunks)
{
    run_corruption_test(insert_garbage);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        capture_count = strtoull(argv[1], NULL, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_recovers_from_truncation_at_every_offset),
        cmocka_unit_test(reader_recovers_from_any_corrupted_byte),
        cmocka_unit_test(reader_recovers_from_zeroed_and_removed_ranges),
        cmocka_unit_test(reader_skips_garbage_around_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
