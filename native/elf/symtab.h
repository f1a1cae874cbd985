/*
 * A table of a module's code symbols, searchable by ELF virtual address. Add symbols to a zeroed
 * table, build the index once, and then query it. Names point into the ELF files, which must
 * outlive the table. Functions allocate in `pool`, and fail only when out of memory.
 */
#ifndef STZ_NATIVE_ELF_SYMTAB_H
#define STZ_NATIVE_ELF_SYMTAB_H

#include "native/elf/elf_file.h"
#include "native/interval_set.h"

struct stz_native_symbol {
    uint64_t start, end;     /* addresses; `end` is exclusive */
    const char *name;        /* mangled; "" for an entry that only terminates the previous symbol */
    const char *file;        /* the source file of a local symbol; NULL if unknown */
    uint8_t binding;         /* an STB_* value */
    bool is_unsized;         /* it extends to the next symbol, and at most to `end` */
    bool is_plt_entry;       /* it is the PLT entry that jumps to the function `name` */
    bool has_duplicate_name; /* it and another symbol both have a `file` and this name */
};

struct stz_symtab {
    STZ_VECTOR(struct stz_native_symbol) symbols;
    stz_interval_set intervals; /* address -> an index into `symbols` */
};

/*
 * Adds to `symtab` the code symbols in the table of `file` that has `section_type`: SHT_SYMTAB, or
 * SHT_DYNSYM for the exported symbols.
 */
STZ_MUST_USE struct stz_error *stz_symtab_add_elf_symbols(struct stz_pool *pool,
                                                          struct stz_symtab *symtab,
                                                          const struct stz_elf_file *file,
                                                          uint32_t section_type);

/* Adds to `symtab` the functions in the Go runtime's table (.gopclntab) of `binary`, if any. */
STZ_MUST_USE struct stz_error *stz_symtab_add_go_symbols(struct stz_pool *pool,
                                                         struct stz_symtab *symtab,
                                                         const struct stz_elf_file *binary);

/*
 * Adds to `plt_entries` a symbol for each PLT entry of `binary`, on x86-64 and arm64.
 * `binary_symbols`, which must be indexed, supplies the names of indirect functions.
 */
STZ_MUST_USE struct stz_error *stz_symtab_add_plt_entries(struct stz_pool *pool,
                                                          struct stz_symtab *plt_entries,
                                                          const struct stz_elf_file *binary,
                                                          const struct stz_symtab *binary_symbols);

/* Sorts `symtab`, keeps the preferred alias at each address, and builds the address index. */
STZ_MUST_USE struct stz_error *stz_symtab_build_index(struct stz_pool *pool,
                                                      struct stz_symtab *symtab);

/*
 * Returns the innermost symbol of `symtab` that contains `address`, or NULL. Narrows `*valid_range`
 * to the addresses that have the same result.
 */
const struct stz_native_symbol *stz_symtab_find_symbol(const struct stz_symtab *symtab,
                                                       uint64_t address,
                                                       struct stz_address_interval *valid_range);

/*
 * Stores in `*symbol` the definition of `name`, whether code or data, in the table of `file` that
 * has `section_type`. Returns false if there is none. This is a linear search.
 */
bool stz_elf_find_symbol(const struct stz_elf_file *file, uint32_t section_type, const char *name,
                         GElf_Sym *symbol);

/*
 * Stores in `*address` the value of the symbol `name` in the .dynsym or .symtab of `file`. Returns
 * false and leaves it unchanged if neither defines the symbol.
 */
bool stz_elf_find_symbol_address(const struct stz_elf_file *file, const char *name,
                                 uint64_t *address);

#endif
