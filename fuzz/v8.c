/* Fuzzes the importer of V8's CPU and heap profiles, and exports the result in every format. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("v8", data, size);
    return 0;
}
