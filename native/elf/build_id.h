/* GNU build IDs, by which a linker identifies one build of a binary. */
#ifndef STZ_NATIVE_ELF_BUILD_ID_H
#define STZ_NATIVE_ELF_BUILD_ID_H

#include "util/error.h"

enum { STZ_MAX_BUILD_ID_BYTES = 64 };

struct stz_build_id {
    char hex[2 * STZ_MAX_BUILD_ID_BYTES + 1]; /* lower-case; "" if there is no build ID */
};

/* Encodes the `size` bytes at `bytes` in hex, ignoring any beyond STZ_MAX_BUILD_ID_BYTES. */
struct stz_build_id stz_build_id_from_bytes(const uint8_t *bytes, size_t size);

/*
 * Returns whether the hex string `recorded` identifies the build `actual`. Allows for perf, which
 * zero-pads or truncates every ID to 20 bytes. An empty ID matches nothing.
 */
bool stz_build_id_matches(const char *recorded, const struct stz_build_id *actual);

#endif
