/*
 * Fuzzes the decoders behind checksums and compression: the input chooses which fields of a valid
 * capture to mutate.
 */
#include "fuzz/support/export.h"
#include "tests/support/capture_mutator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    struct rng rng = {.fuzzer_input = stz_cursor_from_bytes(data, size, 0)};
    uint32_t variant = random_below(&rng, UINT8_MAX);
    write_mutated_capture(&rng, &file);
    run_all_reports(file.bytes.items, file.bytes.count, variant, export_to_pprof);
    return 0;
}
