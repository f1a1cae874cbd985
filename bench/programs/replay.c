/*
 * usage: bench-replay CAPTURE COPIES >capture
 *
 * Loads the samples of CAPTURE, and then times writing its tables and COPIES copies of the samples.
 * Each copy starts one nanosecond after the previous one ends.
 */
#include "bench/programs/program.h"
#include "util/vector.h"

#include <sampletrie/import.h>

struct sample_store {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_sample) samples;
};

static const void *copy_to_pool(struct sample_store *store, const void *bytes, size_t size)
{
    if (!bytes || !size)
        return NULL;
    uint64_t *copy;
    check(STZ_NEW(&store->pool, copy, size / sizeof *copy + 1));
    return memcpy(copy, bytes, size);
}

static struct stz_error *load_sample(void *context, const struct stz_sample *borrowed)
{
    struct sample_store *store = context;
    struct stz_sample sample = *borrowed;
    sample.pcs = copy_to_pool(store, borrowed->pcs, borrowed->depth * sizeof *borrowed->pcs);
    sample.pc_kinds = copy_to_pool(store, borrowed->pc_kinds, borrowed->depth);
    sample.stack_words = copy_to_pool(store, borrowed->stack_words,
                                      borrowed->stack_word_count * sizeof *borrowed->stack_words);
    sample.values =
        copy_to_pool(store, borrowed->values, borrowed->value_count * sizeof *borrowed->values);
    return STZ_PUSH(&store->pool, &store->samples, sample);
}

/* Copies `size` bytes to `*cursor`, advances it by whole words, and returns the copy. */
static const void *append_array(uint64_t **cursor, const void *bytes, size_t size)
{
    void *destination = size ? memcpy(*cursor, bytes, size) : NULL;
    *cursor += (size + sizeof **cursor - 1) / sizeof **cursor;
    return destination;
}

/* Makes the samples' arrays contiguous and in sample order, as in a profiler's buffer. */
static void compact_sample_arrays(struct sample_store *store)
{
    size_t word_count = 0;
    STZ_EACH (sample, &store->samples)
        word_count += 2 * sample->depth + sample->stack_word_count + 2 * sample->value_count;
    uint64_t *cursor = stz_pool_resize(&store->pool, NULL, word_count, sizeof *cursor);
    check(stz_check_allocation(cursor));
    STZ_EACH (sample, &store->samples) {
        sample->values =
            append_array(&cursor, sample->values, sample->value_count * sizeof *sample->values);
        sample->stack_words =
            append_array(&cursor, sample->stack_words, sample->stack_word_count * sizeof *cursor);
        sample->pc_kinds = append_array(&cursor, sample->pc_kinds, sample->depth);
        sample->pcs = append_array(&cursor, sample->pcs, sample->depth * sizeof *cursor);
    }
}

static int compare_sample_times(const void *left, const void *right)
{
    const struct stz_sample *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

/* Copies the tables but no samples. A new writer assigns the same ids, so the samples are valid. */
static void copy_tables(struct stz_reader *reader, struct stz_writer *writer)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    struct stz_query empty_window = {sizeof empty_window, .has_from = true,
                                     .from = catalog->last_time - catalog->time_origin + 1};
    struct stz_profile *profile;
    check(stz_profile_create(reader, &empty_window, &profile));
    check(stz_profile_copy(profile, writer));
    stz_profile_destroy(profile);
}

int main(int argc, char **argv)
{
    require_condition(argc == 3, "usage: bench-replay CAPTURE COPIES >capture");
    uint64_t copy_count = parse_count(argv[2]);
    struct stz_reader *reader;
    struct sample_store store = {0};
    check(stz_reader_open_path(argv[1], NULL, &reader));
    check(stz_reader_visit(reader, (struct stz_visitor){load_sample, .context = &store}));
    STZ_QSORT(&store.samples, compare_sample_times);
    compact_sample_arrays(&store);
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    int64_t duration = catalog->last_time - catalog->first_time + 1;

    struct timestamp start = read_timestamp();
    struct stz_writer *writer = create_stdout_writer();
    copy_tables(reader, writer);
    for (uint64_t copy = 0; copy < copy_count; copy++) {
        STZ_EACH (sample, &store.samples) {
            check(stz_writer_add_sample(writer, sample));
            sample->time += duration;
        }
    }
    finish_writer(writer);
    report_cost_since(start);

    stz_pool_deinit(&store.pool);
    stz_reader_destroy(reader);
}
