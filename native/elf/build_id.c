/* Encodes and compares build IDs. */
#include "native/elf/build_id.h"

#include <string.h>

enum { PERF_BUILD_ID_DIGITS = 40 };

struct stz_build_id stz_build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    struct stz_build_id id = {0};
    for (size_t i = 0; i < STZ_MIN(size, STZ_MAX_BUILD_ID_BYTES); i++) {
        id.hex[2 * i] = digits[bytes[i] / 16];
        id.hex[2 * i + 1] = digits[bytes[i] % 16];
    }
    return id;
}

bool stz_build_id_matches(const char *recorded, const struct stz_build_id *actual)
{
    size_t length = strlen(actual->hex);
    if (strlen(recorded) != PERF_BUILD_ID_DIGITS)
        return length && strcmp(recorded, actual->hex) == 0;
    length = STZ_MIN(length, PERF_BUILD_ID_DIGITS);
    return length && memcmp(recorded, actual->hex, length) == 0 &&
           length + strspn(recorded + length, "0") == PERF_BUILD_ID_DIGITS;
}
