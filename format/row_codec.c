/* Transposes rows into columns and back, one schema field at a time. */
#include "format/row_codec.h"

#include "format/column.h"
#include "util/limit_check.h"

/* Field indices in every message that contains rows. */
enum { ROWS_FIELD, FIRST_COLUMN_FIELD };

struct stz_error *stz_rows_encode(struct stz_chunk_encoder *encoder, struct stz_row_array rows,
                                  stz_id first_id, const ProtobufCMessageDescriptor *type,
                                  void *message_address)
{
    if (!rows.count)
        return NULL;
    void *message = stz_chunk_encoder_create_message(encoder, type);
    Sampletrie__Rows *range =
        stz_chunk_encoder_create_message(encoder, &sampletrie__rows__descriptor);
    if (!message || !range)
        return stz_error_get_out_of_memory();
    range->first_id = first_id;
    range->count = (uint32_t)rows.count;
    *stz_message_get_field_address(message, ROWS_FIELD) = range;

    STZ_TRY(STZ_RESIZE(&encoder->pool, &encoder->column_values, rows.count));
    uint64_t *values = encoder->column_values.items;
    for (size_t field_index = 0; field_index < rows.schema->field_count; field_index++) {
        struct stz_field field = rows.schema->fields[field_index];
        const char *row = rows.items;
        for (size_t i = 0; i < rows.count; i++, row += rows.schema->row_size)
            values[i] = stz_field_get_value(&field, row);
        Sampletrie__Column *column;
        STZ_TRY(stz_column_encode(encoder, values, rows.count, STZ_ENCODING_AUTO, &column));
        *stz_message_get_field_address(message, FIRST_COLUMN_FIELD + field_index) = column;
    }
    memcpy(message_address, &message, sizeof message);
    return NULL;
}

struct stz_error *stz_rows_read_range(const void *message, stz_id *first_id, size_t *row_count)
{
    const Sampletrie__Rows *range =
        message ? *stz_message_get_field_address(message, ROWS_FIELD) : NULL;
    *first_id = range ? range->first_id : 0;
    *row_count = range ? range->count : 0;
    return stz_value_check_limit("the number of rows in a chunk", *row_count, STZ_MAX_CHUNK_ROWS);
}

/* Returns whether all of `values` are in the range of `field`, without a branch per value. */
static inline bool are_values_in_range(struct stz_field field, const uint64_t *values, size_t count)
{
    bool is_32_bit = field.size < sizeof *values || field.type == STZ_FIELD_ID;
    /* Maps the range of int32_t onto that of uint32_t. */
    uint64_t bias = is_32_bit && field.type == STZ_FIELD_SIGNED ? -(uint64_t)INT32_MIN : 0;
    uint64_t used_bits = 0;
    for (size_t i = 0; i < count; i++)
        used_bits |= values[i] + bias;
    if (field.type == STZ_FIELD_TIME)
        return used_bits <= (uint64_t)STZ_MAX_TIME;
    return !is_32_bit || used_bits <= UINT32_MAX;
}

/* Reports the first of `values` that is outside the range of `field`. There must be one. */
__attribute__((cold)) static struct stz_error *
create_range_error(const struct stz_schema *schema, struct stz_field field, const uint64_t *values)
{
    while (are_values_in_range(field, values, 1))
        values++;
    int64_t minimum = 0, maximum = field.type == STZ_FIELD_TIME ? STZ_MAX_TIME : UINT32_MAX;
    if (field.type == STZ_FIELD_SIGNED) {
        minimum = INT32_MIN;
        maximum = INT32_MAX;
    }
    return STZ_MALFORMED("%s.%s is %" PRId64 ", expected %" PRId64 " to %" PRId64, schema->row_name,
                         field.name, (int64_t)*values, minimum, maximum);
}

static struct stz_error *decode_field(struct stz_column_reader *reader, struct stz_field field,
                                      struct stz_row_array rows)
{
    uint64_t values[STZ_COLUMN_BATCH_SIZE];
    char *row = rows.items;
    size_t row_size = rows.schema->row_size;
    for (size_t count; (count = stz_column_read_batch(reader, values));) {
        if (!are_values_in_range(field, values, count))
            return create_range_error(rows.schema, field, values);
        for (size_t i = 0; i < count; i++, row += row_size)
            stz_field_set_value(&field, row, values[i]);
    }
    return NULL;
}

struct stz_error *stz_rows_decode(struct stz_chunk_decoder *decoder, const void *message,
                                  struct stz_row_array rows)
{
    for (size_t i = 0; rows.count && i < rows.schema->field_count; i++) {
        const struct stz_field *field = &rows.schema->fields[i];
        const Sampletrie__Column *column =
            *stz_message_get_field_address(message, FIRST_COLUMN_FIELD + i);
        if (!column)
            continue;
        struct stz_column_reader reader;
        struct stz_error *error =
            stz_column_reader_init(decoder, column, field->name, rows.count, &reader);
        if (error && error->code == STZ_ERROR_MALFORMED)
            return stz_error_add_context(error, "%s rows", rows.schema->row_name);
        STZ_TRY(error);
        STZ_TRY(decode_field(&reader, *field, rows));
    }
    return NULL;
}
