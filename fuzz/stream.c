/*
 * Fuzzes decompression and format detection. Reading a stream at once and in small steps must
 * return the same bytes.
 */
#include "convert/detect.h"

#include <stdlib.h>

#define MAX_COMPARED_SIZE (1 << 20)

static struct stz_error *compare_reads(const uint8_t *data, size_t size)
{
    STZ_AUTO(stz_stream) *bulk_stream = NULL;
    STZ_AUTO(stz_stream) *incremental_stream = NULL;
    STZ_TRY(stz_stream_from_memory(data, size, &bulk_stream));
    STZ_TRY(stz_stream_from_memory(data, size, &incremental_stream));
    struct stz_cursor expected, actual;
    STZ_TRY(stz_stream_peek(bulk_stream, MAX_COMPARED_SIZE, &expected));
    for (size_t offset = 0; offset < expected.size;) {
        size_t step_size = STZ_MIN(1 + offset / 2, expected.size - offset);
        STZ_TRY(stz_stream_peek(incremental_stream, step_size, &actual));
        if (actual.size < step_size ||
            memcmp(actual.bytes, expected.bytes + offset, step_size) != 0)
            abort();
        stz_stream_consume(incremental_stream, step_size);
        offset += step_size;
    }
    return stz_format_detect(bulk_stream, &(const struct stz_format *){NULL});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stz_error_destroy(compare_reads(data, size));
    return 0;
}
