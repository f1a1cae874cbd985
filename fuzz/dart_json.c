/* The Dart VM's answers and DevTools exports, and the exporters after them. */
#include "convert/dart/dart.h"
#include "fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip("dart", data, size);
    return 0;
}
