/*
 * The column codec. All arithmetic is modulo 2^64; capture.proto gives the formulas that map stored
 * numbers to values. The decoder uses one simple loop per step, so that the compiler vectorizes it.
 */
#include "format/column.h"

#include "util/divisor.h"
#include "util/limit_check.h"
#include "util/zigzag.h"

enum {
    MAX_LIST_ROWS = 32, /* longer columns use byte planes or a dictionary */
    MIN_DICTIONARY_ROWS = 1024,
    MEDIAN_SAMPLE_SIZE = 63,     /* deltas that are sampled to estimate their median */
    ESTIMATE_SAMPLE_SIZE = 1024, /* about this many rows are sampled to estimate encoded sizes */
};

static size_t get_bit_width(uint64_t number)
{
    return number ? 64 - (size_t)__builtin_clzll(number) : 0;
}

static int compare_int64(const void *a, const void *b)
{
    return STZ_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool is_constant(const uint64_t *values, size_t row_count)
{
    return memcmp(values, values + 1, (row_count - 1) * sizeof *values) == 0;
}

/*
 * Subtracts the minimum from `values` and divides them by their greatest common divisor, such as
 * 1000 for times with microsecond resolution. Stores those in `column->start` and `column->scale`.
 */
static void normalize_values(uint64_t *values, size_t row_count, Sampletrie__Column *column)
{
    int64_t minimum = INT64_MAX;
    uint64_t varying_bits = 0;
    for (size_t i = 0; i < row_count; i++) {
        minimum = STZ_MIN(minimum, (int64_t)values[i]);
        varying_bits |= values[i] ^ values[0];
    }
    /* Division is slow and the divisor is usually a power of two, so shift that out first. */
    int shift = varying_bits ? __builtin_ctzll(varying_bits) : 0;
    for (size_t i = 0; i < row_count; i++)
        values[i] = (values[i] - (uint64_t)minimum) >> shift;
    uint64_t odd_factor = 0;
    for (size_t i = 0; i < row_count && odd_factor != 1; i++)
        if (i == 0 || values[i] != values[i - 1])
            odd_factor = stz_integer_compute_gcd(values[i], odd_factor);
    for (size_t i = 0; odd_factor > 1 && i < row_count; i++)
        values[i] /= odd_factor;
    column->start = minimum;
    if (shift || odd_factor > 1)
        column->scale = odd_factor << shift;
}

/* `row_count` is at least 2. */
static int64_t estimate_median_delta(const uint64_t *values, size_t row_count)
{
    int64_t deltas[MEDIAN_SAMPLE_SIZE];
    size_t delta_count = STZ_MIN(row_count - 1, MEDIAN_SAMPLE_SIZE);
    for (size_t i = 0; i < delta_count; i++) {
        size_t row = i * (row_count - 1) / delta_count;
        deltas[i] = (int64_t)(values[row + 1] - values[row]);
    }
    qsort(deltas, delta_count, sizeof *deltas, compare_int64);
    return deltas[delta_count / 2];
}

/* Estimates whether the deltas of `values`, minus `bias`, compress better than the values. */
static bool should_use_deltas(const uint64_t *values, size_t row_count, int64_t bias)
{
    size_t value_bits = 0, delta_bits = 0;
    for (size_t i = 1, stride = row_count / ESTIMATE_SAMPLE_SIZE | 1; i < row_count; i += stride) {
        value_bits += get_bit_width(values[i]);
        delta_bits += get_bit_width(stz_zigzag_encode(values[i] - values[i - 1] - (uint64_t)bias));
    }
    /* Require a margin: the deltas among a few unrelated values are smaller, but more varied. */
    return delta_bits + delta_bits / 3 < value_bits;
}

/* Replaces the normalized `values` with their zigzag-encoded deltas, minus `bias`. */
static void convert_to_deltas(uint64_t *values, size_t row_count, int64_t bias,
                              Sampletrie__Column *column)
{
    uint64_t previous = values[0] - (uint64_t)bias;
    column->start = (int64_t)((uint64_t)column->start + previous * STZ_MAX(column->scale, 1));
    column->deltas = true;
    column->bias = bias;
    for (size_t i = 0; i < row_count; i++) {
        uint64_t value = values[i];
        values[i] = stz_zigzag_encode(value - previous - (uint64_t)bias);
        previous = value;
    }
}

/* Stores `numbers` in `column` as a list, a dictionary or byte planes; or not at all if zero. */
static struct stz_error *store_numbers(struct stz_chunk_encoder *encoder, const uint64_t *numbers,
                                       size_t row_count, enum stz_column_encoding encoding,
                                       Sampletrie__Column *column)
{
    struct stz_pool *pool = &encoder->message_pool;
    uint64_t used_bits = 0;
    for (size_t i = 0; i < row_count; i++)
        used_bits |= numbers[i];
    size_t byte_width =
        STZ_MAX((get_bit_width(used_bits) + 7) / 8, encoding == STZ_ENCODING_VERBATIM);
    if (!byte_width)
        return NULL;
    if (row_count <= MAX_LIST_ROWS) {
        STZ_TRY(STZ_NEW(pool, column->numbers, row_count));
        memcpy(column->numbers, numbers, row_count * sizeof *numbers);
        column->n_numbers = row_count;
        return NULL;
    }
    if (byte_width > 1 && row_count >= MIN_DICTIONARY_ROWS && encoding == STZ_ENCODING_AUTO)
        STZ_TRY(stz_ranks_encode(encoder, numbers, row_count, column));
    if (column->ranks.len)
        return NULL;
    STZ_TRY(STZ_NEW(pool, column->planes, byte_width));
    for (size_t byte = 0; byte < byte_width; byte++) {
        uint8_t *restrict plane = stz_pool_resize(pool, NULL, row_count, 1);
        STZ_TRY(stz_check_allocation(plane));
        for (size_t i = 0; i < row_count; i++)
            plane[i] = (uint8_t)(numbers[i] >> 8 * byte);
        column->planes[column->n_planes++] = (ProtobufCBinaryData){row_count, plane};
    }
    return NULL;
}

struct stz_error *stz_column_encode(struct stz_chunk_encoder *encoder, uint64_t *values,
                                    size_t row_count, enum stz_column_encoding encoding,
                                    Sampletrie__Column **column)
{
    *column = NULL;
    if (!row_count)
        return NULL;
    Sampletrie__Column *message =
        stz_chunk_encoder_create_message(encoder, &sampletrie__column__descriptor);
    STZ_TRY(stz_check_allocation(message));
    if (encoding != STZ_ENCODING_VERBATIM && is_constant(values, row_count))
        row_count = 1; /* `start` alone represents a constant column */
    normalize_values(values, row_count, message);
    if (row_count > 1 && (encoding == STZ_ENCODING_DELTAS || encoding == STZ_ENCODING_AUTO)) {
        int64_t bias = estimate_median_delta(values, row_count);
        if (encoding == STZ_ENCODING_DELTAS || should_use_deltas(values, row_count, bias))
            convert_to_deltas(values, row_count, bias, message);
    }
    STZ_TRY(store_numbers(encoder, values, row_count, encoding, message));
    if (message->start || message->bias || message->n_numbers || message->n_planes ||
        message->ranks.len)
        *column = message;
    return NULL;
}

/* Checks that `column` uses at most one representation, and that it has `row_count` rows. */
static struct stz_error *check_field_lengths(const Sampletrie__Column *column, size_t row_count)
{
    if (column->n_planes > sizeof(uint64_t))
        return STZ_MALFORMED("planes has %zu entries, expected at most %zu", column->n_planes,
                             sizeof(uint64_t));
    if ((column->n_numbers > 0) + (column->n_planes > 0) + (column->ranks.len > 0) > 1)
        return STZ_MALFORMED("found %zu numbers, %zu planes and %zu ranks, expected at most one "
                             "of these fields",
                             column->n_numbers, column->n_planes, column->ranks.len);
    if (column->n_numbers && column->n_numbers != row_count)
        return STZ_MALFORMED("numbers has %zu entries, expected row count %zu", column->n_numbers,
                             row_count);
    if (column->ranks.len && column->ranks.len != row_count)
        return STZ_MALFORMED("ranks has %zu bytes, expected row count %zu", column->ranks.len,
                             row_count);
    for (size_t i = 0; i < column->n_planes; i++)
        if (column->planes[i].len != row_count)
            return STZ_MALFORMED("planes[%zu] has %zu bytes, expected row count %zu", i,
                                 column->planes[i].len, row_count);
    return NULL;
}

struct stz_error *stz_column_reader_init(struct stz_chunk_decoder *decoder,
                                         const Sampletrie__Column *column, const char *column_name,
                                         size_t row_count, struct stz_column_reader *reader)
{
    static const Sampletrie__Column zero_column = SAMPLETRIE__COLUMN__INIT;
    column = column ? column : &zero_column;
    *reader = (struct stz_column_reader){
        .column = column, .row_count = row_count, .base = (uint64_t)column->start};
    STZ_TRY(stz_value_check_limit("the number of column values in a chunk",
                                  STZ_MAX_CHUNK_CELLS - decoder->column_value_budget + row_count,
                                  STZ_MAX_CHUNK_CELLS));
    decoder->column_value_budget -= row_count;
    struct stz_error *error = check_field_lengths(column, row_count);
    if (!error && column->ranks.len)
        error = stz_rank_reader_init(decoder, column, &reader->ranks);
    if (!error || error->code != STZ_ERROR_MALFORMED)
        return error;
    return stz_error_add_context(error, "column %s", column_name);
}

/*
 * Interleaves the four planes from `first_plane` on into 32-bit `halves`. Missing planes are zeros.
 * Compilers reduce the loop to a few vector shuffles.
 */
static void interleave_planes(const Sampletrie__Column *column, size_t first_plane,
                              size_t first_row, size_t row_count, uint32_t *restrict halves)
{
    static const uint8_t zeros[STZ_COLUMN_BATCH_SIZE];
    const uint8_t *planes[sizeof *halves];
    for (size_t k = 0; k < sizeof *halves; k++)
        planes[k] = first_plane + k < column->n_planes
                        ? column->planes[first_plane + k].data + first_row
                        : zeros;
    uint8_t *bytes = (uint8_t *)halves;
    for (size_t i = 0; i < row_count; i++)
        for (size_t k = 0; k < sizeof *halves; k++)
            bytes[i * sizeof *halves + k] = planes[k][i];
}

/* Reads one batch of the stored numbers of a `column` that has no dictionary. */
static void read_numbers(const Sampletrie__Column *column, size_t first_row, size_t row_count,
                         uint64_t *restrict numbers)
{
    if (column->n_numbers) {
        memcpy(numbers, column->numbers + first_row, row_count * sizeof *numbers);
        return;
    }
    uint32_t halves[STZ_COLUMN_BATCH_SIZE];
    interleave_planes(column, 0, first_row, row_count, halves);
    for (size_t i = 0; i < row_count; i++)
        numbers[i] = halves[i];
    if (column->n_planes <= sizeof *halves)
        return;
    interleave_planes(column, sizeof *halves, first_row, row_count, halves);
    for (size_t i = 0; i < row_count; i++)
        numbers[i] |= (uint64_t)halves[i] << 32;
}

size_t stz_column_read_batch(struct stz_column_reader *reader, uint64_t *restrict values)
{
    const Sampletrie__Column *column = reader->column;
    size_t row_count = STZ_MIN(reader->row_count - reader->next_row, STZ_COLUMN_BATCH_SIZE);
    uint64_t base = reader->base, bias = (uint64_t)column->bias;
    uint64_t scale = STZ_MAX(column->scale, 1);
    if (column->ranks.len)
        stz_rank_reader_read_numbers(&reader->ranks, row_count, values);
    else
        read_numbers(column, reader->next_row, row_count, values);
    reader->next_row += row_count;
    if (column->deltas) {
        for (size_t i = 0; i < row_count; i++)
            values[i] = bias + stz_zigzag_decode(values[i]);
    }
    for (size_t i = 0; scale > 1 && i < row_count; i++)
        values[i] *= scale;
    if (column->deltas) {
#pragma GCC unroll 4
        for (size_t i = 0; i < row_count; i++)
            values[i] = base += values[i];
        reader->base = base;
    } else if (base) {
        for (size_t i = 0; i < row_count; i++)
            values[i] += base;
    }
    return row_count;
}

struct stz_error *stz_column_read_all(struct stz_chunk_decoder *decoder,
                                      struct stz_column_reader *reader, stz_u64_vector *values)
{
    STZ_TRY(STZ_RESIZE(&decoder->pool, values, reader->row_count));
    while (reader->next_row < reader->row_count)
        stz_column_read_batch(reader, values->items + reader->next_row);
    return NULL;
}
