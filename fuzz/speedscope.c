/* Fuzzes the importer of speedscope files, and exports the result in every format. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("speedscope", data, size);
    return 0;
}
