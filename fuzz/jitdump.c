/* Fuzzes the jitdump parser. The writer must accept the name, time and range of every code. */
#include "convert/perf_records/code_list.h"

static struct stz_error *check_jitdump(const uint8_t *data, size_t size)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_SCOPED(stz_perf_code_list) list = {0};
    STZ_TRY(stz_stream_from_memory(data, size, &stream));
    STZ_TRY(stz_perf_code_list_read_jitdump(&list, stream));
    STZ_EACH (code, &list.codes)
        if (code->name_index >= list.names.count || code->time < 0 || code->time > STZ_MAX_TIME ||
            (size_t)code->first_line_index + code->line_count > list.lines.count ||
            code->address + code->size <= code->address)
            abort();
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stz_error_destroy(check_jitdump(data, size));
    return 0;
}
