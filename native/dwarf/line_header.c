/*
 * Follows section 6.2.4 of the DWARF 5 standard. A cursor's overrun flag is sticky, so it is
 * checked once, at the end.
 */
#include "native/dwarf/line_header.h"

#include <sampletrie/limits.h>

#include <dwarf.h>

enum {
    MIN_VERSION = 2,
    FIRST_VERSION_WITH_VLIW = 4,
    FIRST_VERSION_WITH_FORMATS = 5,
    MAX_VERSION = 5,
    MD5_SIZE = 16,
    MAX_LENGTH_FIELD_SIZE = 12
};

struct header_parser {
    struct stz_pool *pool;
    const struct stz_line_sections *sections;
    struct stz_cursor fields; /* the header after its header_length field */
    size_t offset_size;       /* 4 bytes, or 8 in 64-bit DWARF */
};

static uint8_t read_byte(struct stz_cursor *cursor)
{
    return (uint8_t)stz_cursor_read_unsigned(cursor, 1);
}

static const char *read_string_reference(struct header_parser *parser, struct stz_cursor section)
{
    uint64_t offset = stz_cursor_read_unsigned(&parser->fields, parser->offset_size);
    if (offset < section.size)
        stz_pager_load_string(parser->sections->pager, (const char *)section.bytes + offset);
    stz_cursor_read_array(&section, offset, 1);
    section = stz_cursor_read_slice(
        &section, STZ_MIN(stz_cursor_get_remaining(&section), STZ_MAX_SYMBOL_LENGTH));
    return stz_cursor_read_string(&section);
}

/*
 * Reads a field of `form`. Returns it if it is a string, and otherwise returns "" and stores any
 * integer in `*value`. An unknown form invalidates the header.
 */
static const char *read_field(struct header_parser *parser, uint64_t form, uint64_t *value)
{
    struct stz_cursor *fields = &parser->fields;
    static const uint8_t form_sizes[] = {
        [DW_FORM_data1] = 1, [DW_FORM_data2] = 2, [DW_FORM_data4] = 4, [DW_FORM_data8] = 8};
    *value = 0;
    switch (form) {
    case DW_FORM_string:
        return stz_cursor_read_string(fields);
    case DW_FORM_line_strp:
        return read_string_reference(parser, parser->sections->line_strings);
    case DW_FORM_strp:
        return read_string_reference(parser, parser->sections->strings);
    case DW_FORM_udata:
        *value = stz_cursor_read_varint(fields);
        break;
    case DW_FORM_data16:
        stz_cursor_read_array(fields, MD5_SIZE, 1);
        break;
    case DW_FORM_block:
        stz_cursor_read_array(fields, stz_cursor_read_varint(fields), 1);
        break;
    default:
        if (form < STZ_COUNT_OF(form_sizes) && form_sizes[form])
            *value = stz_cursor_read_unsigned(fields, form_sizes[form]);
        else
            fields->overrun = true;
    }
    return "";
}

/*
 * Reads a directory or file list of version 5, which starts with the content type and form of each
 * field of its entries.
 */
static struct stz_error *read_v5_entries(struct header_parser *parser,
                                         stz_line_file_vector *entries)
{
    struct stz_cursor *fields = &parser->fields;
    uint64_t content_types[UINT8_MAX], forms[UINT8_MAX];
    size_t field_count = read_byte(fields);
    for (size_t i = 0; i < field_count; i++) {
        content_types[i] = stz_cursor_read_varint(fields);
        forms[i] = stz_cursor_read_varint(fields);
    }
    for (uint64_t remaining_count = stz_cursor_read_varint(fields);
         remaining_count && field_count && !fields->overrun; remaining_count--) {
        struct stz_line_file entry = {""};
        for (size_t i = 0; i < field_count; i++) {
            uint64_t value;
            const char *string = read_field(parser, forms[i], &value);
            if (content_types[i] == DW_LNCT_path)
                entry.name = string;
            else if (content_types[i] == DW_LNCT_directory_index)
                entry.directory_index = value;
        }
        STZ_TRY(STZ_PUSH(parser->pool, entries, entry));
    }
    return NULL;
}

/*
 * Reads a directory or file list of versions 2 to 4, which ends with an empty name. A file's name
 * is followed by its directory index, modification time and size.
 */
static struct stz_error *read_legacy_entries(struct header_parser *parser, bool is_file_list,
                                             stz_line_file_vector *entries)
{
    struct stz_cursor *fields = &parser->fields;
    STZ_TRY(STZ_PUSH(parser->pool, entries, {""}));
    for (const char *name; *(name = stz_cursor_read_string(fields));) {
        STZ_TRY(STZ_PUSH(parser->pool, entries,
                         {name, is_file_list ? stz_cursor_read_varint(fields) : 0}));
        if (is_file_list) {
            stz_cursor_read_varint(fields);
            stz_cursor_read_varint(fields);
        }
    }
    return NULL;
}

struct stz_error *stz_line_header_read(struct stz_pool *pool,
                                       const struct stz_line_sections *sections, uint64_t offset,
                                       struct stz_line_header *header)
{
    *header = (struct stz_line_header){0};
    struct stz_cursor table = sections->lines;
    if (offset < table.size)
        stz_pager_load_bytes(sections->pager, table.bytes + offset, MAX_LENGTH_FIELD_SIZE);
    stz_cursor_read_array(&table, offset, 1);
    uint64_t length = stz_cursor_read_u32(&table);
    bool is_dwarf64 = length == DWARF3_LENGTH_64_BIT;
    table = stz_cursor_read_slice(&table, is_dwarf64 ? stz_cursor_read_u64(&table) : length);
    stz_pager_load_bytes(sections->pager, table.bytes, table.size);
    uint16_t version = stz_cursor_read_u16(&table);
    if (version < MIN_VERSION || version > MAX_VERSION)
        return NULL;
    if (version >= FIRST_VERSION_WITH_FORMATS)
        stz_cursor_read_array(&table, 2, 1); /* address_size and segment_selector_size */

    struct header_parser parser = {pool, sections,
                                   .offset_size = is_dwarf64 ? sizeof(uint64_t) : sizeof(uint32_t)};
    struct stz_cursor *fields = &parser.fields;
    *fields = stz_cursor_read_slice(&table, stz_cursor_read_unsigned(&table, parser.offset_size));
    header->min_instruction_size = read_byte(fields);
    if (version >= FIRST_VERSION_WITH_VLIW)
        read_byte(fields); /* maximum_operations_per_instruction: 1, except on VLIW */
    read_byte(fields);     /* default_is_stmt */
    header->line_base = (int8_t)read_byte(fields);
    header->line_range = read_byte(fields);
    header->opcode_base = read_byte(fields);
    header->operand_counts = stz_cursor_read_array(fields, (uint64_t)header->opcode_base - 1, 1);
    if (version >= FIRST_VERSION_WITH_FORMATS) {
        STZ_TRY(read_v5_entries(&parser, &header->directories));
        STZ_TRY(read_v5_entries(&parser, &header->files));
    } else {
        STZ_TRY(read_legacy_entries(&parser, false, &header->directories));
        STZ_TRY(read_legacy_entries(&parser, true, &header->files));
    }
    if (!fields->overrun && header->line_range)
        header->program = table;
    return NULL;
}
