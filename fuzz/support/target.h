/* The entry point of a fuzz target, as libFuzzer defines it. */
#ifndef STZ_FUZZ_SUPPORT_TARGET_H
#define STZ_FUZZ_SUPPORT_TARGET_H

#include <stddef.h>
#include <stdint.h>

/* Runs the target on the `size` bytes at `data`. Returns 0, or aborts on a defect. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
