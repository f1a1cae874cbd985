/* The input chooses a capture and a query, whose reports are compared with the reference model. */
#include "tests/support/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_random_capture(&(struct rng){.fuzzer_input = stz_cursor_from_bytes(data, size, 0)}, 1);
    return 0;
}
