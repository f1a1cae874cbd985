/* Fuzzes the reader, every report and the pprof exporter with arbitrary bytes as a capture. */
#include "fuzz/support/export.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_all_reports(data, size, (uint32_t)size, export_to_pprof);
    return 0;
}
