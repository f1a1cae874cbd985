/* Fuzzes the pprof importer, and checks that what it imports survives export and reimport. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("pprof", data, size);
    return 0;
}
