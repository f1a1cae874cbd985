/*
 * Fuzzes the column codec. The input is a 16-bit row count followed by a serialized Column message.
 * If it decodes, encoding the values and decoding them again must reproduce them.
 */
#include "format/column.h"
#include "tests/support/check.h"

static struct stz_error *decode_column(const Sampletrie__Column *column, size_t row_count,
                                       struct stz_chunk_decoder *decoder, stz_u64_vector *values)
{
    struct stz_column_reader reader;
    decoder->column_value_budget = row_count;
    STZ_TRY(stz_column_reader_init(decoder, column, "input", row_count, &reader));
    return stz_column_read_all(decoder, &reader, values);
}

static void check_round_trip(const Sampletrie__Column *column, size_t row_count)
{
    STZ_SCOPED(stz_chunk_decoder) decoder;
    stz_chunk_decoder_init(&decoder, (struct stz_allocator){0});
    STZ_SCOPED(stz_chunk_encoder) encoder;
    stz_chunk_encoder_init(&encoder, (struct stz_allocator){0});
    stz_u64_vector expected = {0}, actual = {0};
    STZ_AUTO(stz_error) *error = decode_column(column, row_count, &decoder, &expected);
    if (error)
        return;
    Sampletrie__Column *encoded;
    expect_success(STZ_APPEND(&encoder.pool, &encoder.column_values, expected.items, row_count));
    expect_success(stz_column_encode(&encoder, encoder.column_values.items, row_count,
                                     STZ_ENCODING_AUTO, &encoded));
    expect_success(decode_column(encoded, row_count, &decoder, &actual));
    EXPECT(memcmp(expected.items, actual.items, row_count * sizeof *expected.items) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint16_t row_count;
    if (size < sizeof row_count)
        return 0;
    memcpy(&row_count, data, sizeof row_count);
    Sampletrie__Column *column =
        sampletrie__column__unpack(NULL, size - sizeof row_count, data + sizeof row_count);
    if (column)
        check_round_trip(column, row_count);
    sampletrie__column__free_unpacked(column, NULL);
    return 0;
}
