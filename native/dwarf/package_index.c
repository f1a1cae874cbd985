/*
 * Supports version 5 (DWARF 5, section 7.3.5) and the GNU version 2. After the header come a hash
 * table of unit IDs, a row number for each of its slots, a section ID for each column, and two
 * tables of rows by columns: the offsets and the sizes.
 */
#include "native/dwarf/package_index.h"

#include <dwarf.h>

enum { GNU_VERSION = 2, STANDARD_VERSION = 5 };

static struct stz_cursor read_table(struct stz_cursor *index, uint64_t count, size_t entry_size)
{
    const uint8_t *bytes = stz_cursor_read_array(index, count, entry_size);
    return stz_cursor_from_bytes(bytes, bytes ? count * entry_size : 0, 0);
}

/* Returns `table` advanced by `count` entries. */
static struct stz_cursor skip_entries(struct stz_cursor table, uint64_t count, size_t entry_size)
{
    stz_cursor_read_array(&table, count, entry_size);
    return table;
}

/* Returns the row number of `unit_id`, which starts at 1, or 0 if it has none. */
static uint32_t find_row_number(struct stz_cursor unit_ids, struct stz_cursor row_numbers,
                                uint32_t slot_count, uint64_t unit_id)
{
    uint64_t step = unit_id >> 32 | 1;
    for (uint32_t i = 0; i < slot_count; i++) {
        uint64_t slot = (unit_id + i * step) & (slot_count - 1);
        struct stz_cursor id_entry = skip_entries(unit_ids, slot, sizeof(uint64_t));
        struct stz_cursor row_entry = skip_entries(row_numbers, slot, sizeof(uint32_t));
        uint32_t row_number = stz_cursor_read_u32(&row_entry);
        if (!row_number || stz_cursor_read_u64(&id_entry) == unit_id)
            return row_number;
    }
    return 0;
}

/* Returns the section for `section_id`, a DW_SECT_* value, or NULL if it is not needed. */
static struct stz_cursor *get_column_section(struct stz_debug_sections *sections, uint32_t version,
                                             uint32_t section_id)
{
    switch (section_id) {
    case DW_SECT_INFO:
        return &sections->bytes[STZ_DEBUG_INFO];
    case DW_SECT_ABBREV:
        return &sections->bytes[STZ_DEBUG_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &sections->bytes[STZ_DEBUG_STR_OFFSETS];
    case DW_SECT_RNGLISTS:
        return version == STANDARD_VERSION ? &sections->bytes[STZ_DEBUG_RNGLISTS] : NULL;
    default:
        return NULL;
    }
}

bool stz_package_index_select_unit(struct stz_debug_sections *sections, uint64_t unit_id)
{
    struct stz_cursor index = sections->bytes[STZ_DEBUG_CU_INDEX];
    uint32_t version = stz_cursor_read_u32(&index);
    uint32_t column_count = stz_cursor_read_u32(&index);
    uint32_t row_count = stz_cursor_read_u32(&index);
    uint32_t slot_count = stz_cursor_read_u32(&index);
    uint64_t cell_count = (uint64_t)row_count * column_count;
    struct stz_cursor unit_ids = read_table(&index, slot_count, sizeof(uint64_t));
    struct stz_cursor row_numbers = read_table(&index, slot_count, sizeof(uint32_t));
    struct stz_cursor section_ids = read_table(&index, column_count, sizeof(uint32_t));
    struct stz_cursor offsets = read_table(&index, cell_count, sizeof(uint32_t));
    struct stz_cursor sizes = read_table(&index, cell_count, sizeof(uint32_t));
    if (index.overrun || (version != GNU_VERSION && version != STANDARD_VERSION))
        return false;
    uint32_t row_number = find_row_number(unit_ids, row_numbers, slot_count, unit_id);
    if (!row_number || row_number > row_count)
        return false;

    uint64_t first_cell = (uint64_t)(row_number - 1) * column_count;
    offsets = skip_entries(offsets, first_cell, sizeof(uint32_t));
    sizes = skip_entries(sizes, first_cell, sizeof(uint32_t));
    for (uint32_t i = 0; i < column_count; i++) {
        struct stz_cursor *section =
            get_column_section(sections, version, stz_cursor_read_u32(&section_ids));
        uint32_t offset = stz_cursor_read_u32(&offsets), size = stz_cursor_read_u32(&sizes);
        if (!section || !size)
            continue;
        struct stz_cursor remainder = skip_entries(*section, offset, 1);
        *section = read_table(&remainder, size, 1);
        if (remainder.overrun)
            return false;
    }
    return true;
}
