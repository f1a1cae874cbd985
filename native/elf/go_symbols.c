/*
 * Reads function symbols from .gopclntab (Go 1.18 and later). The runtime needs that table for its
 * own stack traces, so it is present even in a stripped program.
 */
#include "native/elf/symtab.h"

#define GO_1_18_MAGIC UINT32_C(0xfffffff0)
#define GO_1_20_MAGIC UINT32_C(0xfffffff1)

/* Word indices in runtime.pcHeader, after its first 8 bytes, and in runtime.moduledata. */
enum {
    FUNCTION_COUNT = 0,
    TEXT_START = 2,
    NAME_TABLE_OFFSET = 3,
    FUNCTION_TABLE_OFFSET = 7,
    HEADER_WORD_COUNT
};
enum { MODULE_TEXT_START = 22 };

static struct stz_cursor skip_bytes(struct stz_cursor cursor, uint64_t offset)
{
    stz_cursor_read_array(&cursor, offset, 1);
    return cursor;
}

/* Reads the words of runtime.pcHeader from `table`. Returns false if the version is unsupported. */
static bool read_header(const struct stz_elf_file *binary, struct stz_cursor table,
                        uint64_t header[HEADER_WORD_COUNT])
{
    uint32_t magic = stz_cursor_read_u32(&table);
    size_t word_size = gelf_fsize(binary->elf, ELF_T_ADDR, 1, EV_CURRENT);
    stz_cursor_read_u32(&table); /* padding, and the sizes of an instruction and a word */
    for (size_t i = 0; i < HEADER_WORD_COUNT; i++)
        header[i] = stz_cursor_read_unsigned(&table, word_size);
    if (!header[TEXT_START]) { /* since Go 1.26, only runtime.moduledata has it */
        struct stz_cursor module_data = skip_bytes(stz_elf_find_section_bytes(binary, ".go.module"),
                                                   MODULE_TEXT_START * word_size);
        header[TEXT_START] = stz_cursor_read_unsigned(&module_data, word_size);
    }
    return (magic == GO_1_18_MAGIC || magic == GO_1_20_MAGIC) && header[TEXT_START];
}

struct stz_error *stz_symtab_add_go_symbols(struct stz_pool *pool, struct stz_symtab *symtab,
                                            const struct stz_elf_file *binary)
{
    struct stz_cursor table = stz_elf_find_section_bytes(binary, ".gopclntab");
    if (!table.size)
        table = stz_elf_find_section_bytes(binary, ".data.rel.ro.gopclntab");
    uint64_t header[HEADER_WORD_COUNT];
    if (!table.size || !read_header(binary, table, header))
        return NULL;
    /* A name that starts before the last NUL is terminated within the table. */
    const uint8_t *last_nul = memrchr(table.bytes, '\0', table.size);
    size_t name_offset_limit = last_nul ? (size_t)(last_nul - table.bytes) : 0;

    /*
     * Each entry is a function's start offset and the offset of its record. A final start offset
     * marks the end of the last function.
     */
    struct stz_cursor records = skip_bytes(table, header[FUNCTION_TABLE_OFFSET]), entries = records;
    uint64_t start = header[TEXT_START] + stz_cursor_read_u32(&entries);
    for (uint64_t i = 0; i < header[FUNCTION_COUNT]; i++) {
        struct stz_cursor record = skip_bytes(records, stz_cursor_read_u32(&entries));
        uint64_t end = header[TEXT_START] + stz_cursor_read_u32(&entries);
        stz_cursor_read_u32(&record); /* repeats the start offset */
        uint64_t name_offset = header[NAME_TABLE_OFFSET] + stz_cursor_read_u32(&record);
        if (entries.overrun || record.overrun || name_offset >= name_offset_limit || end < start)
            break;
        STZ_TRY(STZ_PUSH(pool, &symtab->symbols,
                         {start, end, (const char *)table.bytes + name_offset}));
        start = end;
    }
    return NULL;
}
