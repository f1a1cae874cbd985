/* Fuzzes the importer of bpftrace's maps, and exports the result in every format. */
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("bpftrace", data, size);
    return 0;
}
