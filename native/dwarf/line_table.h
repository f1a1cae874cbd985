/*
 * Maps addresses to source lines through a DWARF line table, which consists of sequences of rows,
 * each for a contiguous range of code. Only the rows of queried sequences are stored.
 *
 * libdw is not used, because it stores and sorts every row even to return a file name, and mixes
 * the rows of functions that the linker discarded with those of live code.
 */
#ifndef STZ_NATIVE_DWARF_LINE_TABLE_H
#define STZ_NATIVE_DWARF_LINE_TABLE_H

#include "native/dwarf/line_header.h"
#include "native/interval_set.h"

/* The source position of the instructions from `address` up to the next row. */
struct stz_line_row {
    uint64_t address;
    uint32_t file; /* an index into the header's `files`, not validated */
    uint32_t line, column;
};

typedef STZ_VECTOR(struct stz_line_row) stz_line_row_vector;

struct stz_line_sequence {
    size_t program_offset;    /* the cursor position of its first opcode */
    stz_line_row_vector rows; /* by ascending address; empty until first queried */
};

struct stz_line_table {
    struct stz_line_header header;
    uint64_t code_start; /* sequences that start below it were discarded by the linker */
    bool is_indexed;     /* the first lookup builds the next two fields */
    STZ_VECTOR(struct stz_line_sequence) sequences;
    stz_interval_set code_ranges; /* address -> an index into `sequences` */
};

/*
 * Initializes `table` from the header at `offset` in `sections->lines`. Sequences that start below
 * `code_start` are ignored. The table is allocated in `pool` and points into the sections. A
 * corrupt header yields an empty table. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_line_table_init(struct stz_line_table *table,
                                                   struct stz_pool *pool,
                                                   const struct stz_line_sections *sections,
                                                   uint64_t offset, uint64_t code_start);

/*
 * Stores in `*row` the row of `table` that covers `address`, or NULL. Narrows `*valid_range` to the
 * addresses that have the same result. `pool` must be the table's. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_line_table_find_row(struct stz_pool *pool, struct stz_line_table *table, uint64_t address,
                        struct stz_address_interval *valid_range, const struct stz_line_row **row);

/*
 * Appends to `rows`, in `result_pool`, the rows of `table` at `line` of any file. This loads all
 * its sequences. `pool` must be the table's. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_line_table_collect_rows(struct stz_pool *pool, struct stz_line_table *table, uint32_t line,
                            struct stz_pool *result_pool, stz_line_row_vector *rows);

#endif
