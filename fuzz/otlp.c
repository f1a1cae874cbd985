/* Fuzzes the importer of OTLP profiles, and exports the result in every format. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("otlp", data, size);
    return 0;
}
