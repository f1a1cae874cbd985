/*
 * Treats the input as a unit ID followed by the index of a DWARF package, and as each of the
 * package's other sections.
 */
#include "native/dwarf/package_index.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stz_debug_sections sections;
    for (size_t i = 0; i < STZ_DEBUG_SECTION_COUNT; i++)
        sections.bytes[i] = stz_cursor_from_bytes(data, size, 0);
    uint64_t unit_id = stz_cursor_read_u64(&sections.bytes[STZ_DEBUG_CU_INDEX]);
    if (!stz_package_index_select_unit(&sections, unit_id))
        return 0;
    for (size_t i = 0; i < STZ_DEBUG_SECTION_COUNT; i++) {
        const struct stz_cursor *section = &sections.bytes[i];
        if (section->bytes < data || section->bytes + section->size > data + size)
            abort();
    }
    return 0;
}
