/* Fuzzes the decoder of source maps, and looks up the position of every segment. */
#include "convert/v8/source_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_SCOPED(stz_source_map) map = {0};
    STZ_AUTO(stz_error) *error = stz_stream_from_memory(data, size, &stream);
    if (error || (error = stz_source_map_read(&map, stream)))
        return 0;
    STZ_EACH (segment, &map.segments) {
        uint32_t line = segment->generated_line, column = segment->generated_column;
        const struct stz_source_map_segment *match =
            stz_source_map_find_position(&map, line, column);
        if (match && (match->generated_line != line || match->generated_column != column))
            abort();
        match = stz_source_map_find_line(&map, line);
        if (match && match->generated_line != line)
            abort();
        stz_source_map_find_function_name(&map, line, column + 1, "f");
    }
    return 0;
}
