/* Treats the input as a DWARF line table, and also as the string sections that it refers to. */
#include "native/dwarf/line_table.h"

#include "fuzz/support/native.h"

enum { MAX_LOOKUPS = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_cursor input = stz_cursor_from_bytes(data, size, 0);
    struct stz_line_sections sections = {input, input, input};
    struct stz_line_table table;
    expect_success(stz_line_table_init(&table, &pool, &sections, 0, 1));
    STZ_EACH (file, &table.header.files)
        if (strlen(file->name) >= size)
            abort();

    /* The valid ranges must cover the address space without gaps or overlaps. */
    for (uint64_t address = 0, i = 0; address < UINT64_MAX && i < MAX_LOOKUPS; i++) {
        struct stz_address_interval valid_range = {0, UINT64_MAX};
        const struct stz_line_row *row;
        expect_success(stz_line_table_find_row(&pool, &table, address, &valid_range, &row));
        if (valid_range.start != address || valid_range.end <= address ||
            (row && row->address > address))
            abort();
        address = valid_range.end;
    }
    return 0;
}
