/* Fuzzes the importer of pprof's legacy formats, and exports the result in every format. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("pprof-legacy", data, size);
    return 0;
}
