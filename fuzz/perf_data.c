/* Fuzzes the perf.data importer. No input may make it pass invalid arguments to the writer. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_SCOPED(imported_profile) imported = {0};
    STZ_AUTO(stz_error) *error = import_bytes("perf", data, size, &imported);
    if (error && error->code == STZ_ERROR_ARGUMENT) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
    return 0;
}
