/*
 * Parses the header of a DWARF line table, versions 2 to 5: its file names, and the parameters of
 * its line number program.
 */
#ifndef STZ_NATIVE_DWARF_LINE_HEADER_H
#define STZ_NATIVE_DWARF_LINE_HEADER_H

#include "native/elf/pager.h"
#include "util/cursor.h"
#include "util/vector.h"

struct stz_line_sections {
    struct stz_cursor lines, line_strings, strings; /* .debug_line, .debug_line_str, .debug_str */
    struct stz_pager *pager;                        /* NULL unless they are read on demand */
};

/* A file or directory entry. */
struct stz_line_file {
    const char *name;         /* "" if absent or unreadable */
    uint64_t directory_index; /* of a file: an index into `directories`, not validated */
};

typedef STZ_VECTOR(struct stz_line_file) stz_line_file_vector;

struct stz_line_header {
    /* By DWARF index. Before version 5, entry 0 of each is not in the file, and is unnamed. */
    stz_line_file_vector directories, files;

    uint8_t min_instruction_size;  /* the unit of address advances, in bytes */
    int8_t line_base;              /* the minimum line advance of a special opcode */
    uint8_t line_range;            /* the number of distinct line advances of special opcodes */
    uint8_t opcode_base;           /* the first special opcode */
    const uint8_t *operand_counts; /* of the standard opcodes, 1 to `opcode_base` - 1 */
    struct stz_cursor program;     /* positioned at the first opcode */
};

/*
 * Parses the header at `offset` in `sections->lines` into `*header`, which is allocated in `pool`
 * and points into the sections. A corrupt header yields an empty program. Fails only when out of
 * memory.
 */
STZ_MUST_USE struct stz_error *stz_line_header_read(struct stz_pool *pool,
                                                    const struct stz_line_sections *sections,
                                                    uint64_t offset,
                                                    struct stz_line_header *header);

#endif
