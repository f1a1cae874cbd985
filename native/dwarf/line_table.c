/*
 * Interprets the line number program (section 6.2.5 of the DWARF 5 standard). The first lookup runs
 * all of it to find each sequence's address range. A sequence runs again, storing its rows, when it
 * is first queried.
 */
#include "native/dwarf/line_table.h"

#include <dwarf.h>

enum { MAX_OPCODE = 255 };

/* The effect of one opcode, besides updating the current row. */
enum opcode_effect { EFFECT_NONE, EFFECT_EMIT_ROW, EFFECT_END_SEQUENCE };

struct stz_error *stz_line_table_init(struct stz_line_table *table, struct stz_pool *pool,
                                      const struct stz_line_sections *sections, uint64_t offset,
                                      uint64_t code_start)
{
    *table = (struct stz_line_table){.code_start = code_start};
    return stz_line_header_read(pool, sections, offset, &table->header);
}

/* Returns the number of bytes by which the special `opcode` advances the address. */
static inline uint64_t get_address_advance(const struct stz_line_header *header, unsigned opcode)
{
    return (uint64_t)((opcode - header->opcode_base) / header->line_range) *
           header->min_instruction_size;
}

static inline enum opcode_effect execute_extended_opcode(struct stz_cursor *program,
                                                         struct stz_line_row *row)
{
    struct stz_cursor operation = stz_cursor_read_slice(program, stz_cursor_read_varint(program));
    uint64_t opcode = stz_cursor_read_unsigned(&operation, 1);
    if (opcode == DW_LNE_set_address)
        row->address = stz_cursor_get_remaining(&operation) == sizeof(uint64_t)
                           ? stz_cursor_read_u64(&operation)
                           : stz_cursor_read_u32(&operation);
    return opcode == DW_LNE_end_sequence ? EFFECT_END_SEQUENCE : EFFECT_NONE;
}

static inline enum opcode_effect execute_opcode(const struct stz_line_header *header,
                                                struct stz_cursor *program,
                                                struct stz_line_row *row)
{
    unsigned opcode = (unsigned)stz_cursor_read_unsigned(program, 1);
    if (opcode >= header->opcode_base) {
        row->address += get_address_advance(header, opcode);
        row->line +=
            (uint32_t)header->line_base + (opcode - header->opcode_base) % header->line_range;
        return EFFECT_EMIT_ROW;
    }
    switch (opcode) {
    case 0:
        return execute_extended_opcode(program, row);
    case DW_LNS_copy:
        return EFFECT_EMIT_ROW;
    case DW_LNS_advance_pc:
        row->address += stz_cursor_read_varint(program) * header->min_instruction_size;
        break;
    case DW_LNS_const_add_pc:
        row->address += get_address_advance(header, MAX_OPCODE);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += stz_cursor_read_u16(program);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)stz_cursor_read_sleb128(program);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)stz_cursor_read_varint(program);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)stz_cursor_read_varint(program);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            stz_cursor_read_varint(program);
    }
    return EFFECT_NONE;
}

/*
 * Executes `sequence`. Stores its addresses in `*range`, which is empty if the sequence is
 * unterminated, and the following sequence's offset in `*next_offset`. If `pool` is not NULL, also
 * stores the rows: the last one at each address, and none whose address decreases.
 */
static struct stz_error *execute_sequence(const struct stz_line_header *header,
                                          struct stz_pool *pool, struct stz_line_sequence *sequence,
                                          struct stz_address_interval *range, size_t *next_offset)
{
    struct stz_cursor program = header->program;
    program.position = sequence->program_offset;
    struct stz_line_row row = {.file = 1, .line = 1};
    uint64_t start = UINT64_MAX;
    enum opcode_effect effect = EFFECT_NONE;
    while (effect != EFFECT_END_SEQUENCE && stz_cursor_get_remaining(&program)) {
        if ((effect = execute_opcode(header, &program, &row)) != EFFECT_EMIT_ROW)
            continue;
        start = STZ_MIN(start, row.address);
        if (!pool)
            continue;
        if (!sequence->rows.count || STZ_LAST(&sequence->rows).address < row.address)
            STZ_TRY(STZ_PUSH(pool, &sequence->rows, row));
        else if (STZ_LAST(&sequence->rows).address == row.address)
            STZ_LAST(&sequence->rows) = row;
    }
    *range = (struct stz_address_interval){start, effect == EFFECT_END_SEQUENCE ? row.address : 0};
    *next_offset = program.overrun ? program.size : program.position;
    return NULL;
}

static struct stz_error *index_sequences(struct stz_pool *pool, struct stz_line_table *table)
{
    table->is_indexed = true;
    for (size_t next_offset = table->header.program.position;
         next_offset < table->header.program.size;) {
        struct stz_line_sequence sequence = {next_offset};
        struct stz_address_interval range;
        STZ_TRY(execute_sequence(&table->header, NULL, &sequence, &range, &next_offset));
        if (range.start < table->code_start || range.start >= range.end)
            continue;
        STZ_TRY(STZ_PUSH(pool, &table->code_ranges,
                         {range.start, range.end, (uint32_t)table->sequences.count}));
        STZ_TRY(STZ_PUSH(pool, &table->sequences, sequence));
    }
    return stz_interval_set_resolve_overlaps(pool, &table->code_ranges);
}

/* Stores the rows of `sequence` on first use. */
static struct stz_error *load_rows(struct stz_pool *pool, const struct stz_line_table *table,
                                   struct stz_line_sequence *sequence)
{
    if (sequence->rows.count)
        return NULL;
    return execute_sequence(&table->header, pool, sequence, &(struct stz_address_interval){0},
                            &(size_t){0});
}

struct stz_error *stz_line_table_find_row(struct stz_pool *pool, struct stz_line_table *table,
                                          uint64_t address,
                                          struct stz_address_interval *valid_range,
                                          const struct stz_line_row **row)
{
    *row = NULL;
    if (!table->is_indexed)
        STZ_TRY(index_sequences(pool, table));
    struct stz_address_interval range =
        stz_interval_set_find_interval(&table->code_ranges, address);
    stz_address_interval_intersect(valid_range, range);
    if (range.owner_index == STZ_NO_INDEX)
        return NULL;
    struct stz_line_sequence *sequence = &table->sequences.items[range.owner_index];
    STZ_TRY(load_rows(pool, table, sequence));

    const struct stz_line_row *rows = sequence->rows.items;
    size_t next_row_index = STZ_SEARCH(i, 0, sequence->rows.count, rows[i].address <= address);
    *row = next_row_index ? &rows[next_row_index - 1] : NULL;
    stz_address_interval_intersect(
        valid_range, (struct stz_address_interval){*row ? (*row)->address : 0,
                                                   next_row_index < sequence->rows.count
                                                       ? rows[next_row_index].address
                                                       : UINT64_MAX});
    return NULL;
}

struct stz_error *stz_line_table_collect_rows(struct stz_pool *pool, struct stz_line_table *table,
                                              uint32_t line, struct stz_pool *result_pool,
                                              stz_line_row_vector *rows)
{
    if (!table->is_indexed)
        STZ_TRY(index_sequences(pool, table));
    STZ_EACH (sequence, &table->sequences) {
        STZ_TRY(load_rows(pool, table, sequence));
        STZ_EACH (row, &sequence->rows)
            if (row->line == line)
                STZ_TRY(STZ_PUSH(result_pool, rows, *row));
    }
    return NULL;
}
