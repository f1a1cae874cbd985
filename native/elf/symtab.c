/* Reads ELF symbol tables, and builds the address index for symbols from any source. */
#include "native/elf/symtab.h"

#include "native/demangle.h"
#include "util/sort.h"

/* Iterates over an ELF symbol table. `symbol` and `name` describe the current entry. */
struct symbol_iterator {
    Elf *elf;
    Elf_Data *data;
    size_t string_table_index;
    int next_index;
    GElf_Sym symbol;
    const char *name;
};

static struct symbol_iterator create_iterator(const struct stz_elf_file *file,
                                              uint32_t section_type)
{
    for (struct stz_elf_section section = {0}; stz_elf_get_next_section(file, &section);)
        if (section.header.sh_type == section_type)
            return (struct symbol_iterator){file->elf, elf_getdata(section.handle, NULL),
                                            section.header.sh_link};
    return (struct symbol_iterator){0};
}

static bool read_next_symbol(struct symbol_iterator *iterator)
{
    if (!iterator->data || !gelf_getsym(iterator->data, iterator->next_index++, &iterator->symbol))
        return false;
    const char *name =
        elf_strptr(iterator->elf, iterator->string_table_index, iterator->symbol.st_name);
    iterator->name = name ? name : "";
    return true;
}

bool stz_elf_find_symbol(const struct stz_elf_file *file, uint32_t section_type, const char *name,
                         GElf_Sym *symbol)
{
    for (struct symbol_iterator iterator = create_iterator(file, section_type);
         read_next_symbol(&iterator);) {
        *symbol = iterator.symbol;
        if (symbol->st_shndx != SHN_UNDEF && strcmp(iterator.name, name) == 0)
            return true;
    }
    return false;
}

bool stz_elf_find_symbol_address(const struct stz_elf_file *file, const char *name,
                                 uint64_t *address)
{
    GElf_Sym symbol;
    bool is_found = stz_elf_find_symbol(file, SHT_DYNSYM, name, &symbol) ||
                    stz_elf_find_symbol(file, SHT_SYMTAB, name, &symbol);
    if (is_found)
        *address = symbol.st_value;
    return is_found;
}

/*
 * Returns the end address of the current symbol's section, or 0 unless the symbol is a function or
 * label in an executable section. Arm mapping symbols ($) and local labels (.) are excluded.
 */
static uint64_t get_code_section_end(const struct symbol_iterator *iterator)
{
    int type = GELF_ST_TYPE(iterator->symbol.st_info);
    bool is_label = type == STT_NOTYPE && *iterator->name != '$' && *iterator->name != '.';
    GElf_Shdr section;
    if (!iterator->symbol.st_name || (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label) ||
        !gelf_getshdr(elf_getscn(iterator->elf, iterator->symbol.st_shndx), &section))
        return 0;
    return section.sh_flags & SHF_EXECINSTR ? section.sh_addr + section.sh_size : 0;
}

struct stz_error *stz_symtab_add_elf_symbols(struct stz_pool *pool, struct stz_symtab *symtab,
                                             const struct stz_elf_file *file, uint32_t section_type)
{
    const char *source_file = NULL;
    uint64_t thumb_bit = file->header.e_machine == EM_ARM;
    for (struct symbol_iterator iterator = create_iterator(file, section_type);
         read_next_symbol(&iterator);) {
        const GElf_Sym *entry = &iterator.symbol;
        if (GELF_ST_TYPE(entry->st_info) == STT_FILE)
            source_file = stz_name_validate_length(iterator.name);
        struct stz_native_symbol symbol = {
            .start = entry->st_value & ~thumb_bit,
            .end = get_code_section_end(&iterator),
            .name = iterator.name,
            .file = GELF_ST_BIND(entry->st_info) == STB_LOCAL ? source_file : NULL,
            .binding = GELF_ST_BIND(entry->st_info),
            .is_unsized = entry->st_size == 0,
        };
        /* .dynsym omits local symbols, so the next entry does not bound an unsized symbol. */
        if (symbol.start >= symbol.end || (symbol.is_unsized && section_type == SHT_DYNSYM))
            continue;
        if (entry->st_size && entry->st_size < symbol.end - symbol.start)
            symbol.end = symbol.start + entry->st_size;
        STZ_TRY(STZ_PUSH(pool, &symtab->symbols, symbol));
    }
    return NULL;
}

/*
 * Returns whether `a` is preferred to `b` at the same address. The aim is the name that a
 * programmer would call: malloc, not __GI___libc_malloc.
 */
static bool is_preferred_alias(const struct stz_native_symbol *a, const struct stz_native_symbol *b)
{

    if (!*a->name || !*b->name)
        return *a->name;
    if (a->is_unsized != b->is_unsized)
        return b->is_unsized;
    if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
        return b->binding == STB_LOCAL;
    const char *a_name = stz_name_validate_length(a->name),
               *b_name = stz_name_validate_length(b->name);
    int order = STZ_COMPARE(strspn(a_name, "_"), strspn(b_name, "_"));
    if (!order)
        order = STZ_COMPARE(strlen(a_name), strlen(b_name));
    return (order ? order : strcmp(a_name, b_name)) < 0;
}

static struct stz_error *sort_and_drop_aliases(struct stz_pool *pool, struct stz_symtab *symtab)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_sort_entry_vector sorted_starts = {0};
    for (size_t i = 0; i < symtab->symbols.count; i++)
        STZ_TRY(STZ_PUSH(&scratch, &sorted_starts, {symtab->symbols.items[i].start, i}));
    STZ_TRY(stz_radix_sort_entries(&scratch, &sorted_starts));

    __typeof__(symtab->symbols) unique_symbols = {0};
    STZ_TRY(STZ_RESERVE(pool, &unique_symbols, sorted_starts.count));
    STZ_EACH (entry, &sorted_starts) {
        const struct stz_native_symbol *symbol = &symtab->symbols.items[entry->item];
        if (!unique_symbols.count || STZ_LAST(&unique_symbols).start != symbol->start)
            unique_symbols.items[unique_symbols.count++] = *symbol;
        else if (is_preferred_alias(symbol, &STZ_LAST(&unique_symbols)))
            STZ_LAST(&unique_symbols) = *symbol;
    }
    stz_pool_free(pool, symtab->symbols.items);
    symtab->symbols = unique_symbols;
    return NULL;
}

/* Flags local symbols that share a name, so that their source files can distinguish them. */
static struct stz_error *mark_duplicate_names(struct stz_symtab *symtab)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_map names = {0};
    STZ_VECTOR(struct stz_native_symbol *) first_occurrences = {0};
    STZ_EACH (symbol, &symtab->symbols) {
        uint32_t index;
        if (!symbol->file)
            continue;
        STZ_TRY(stz_map_intern_bytes(&scratch, &names, symbol->name,
                                     strnlen(symbol->name, STZ_MAX_SYMBOL_LENGTH), &index));
        if (index == first_occurrences.count)
            STZ_TRY(STZ_PUSH(&scratch, &first_occurrences, symbol));
        else
            symbol->has_duplicate_name = first_occurrences.items[index]->has_duplicate_name = true;
    }
    return NULL;
}

struct stz_error *stz_symtab_build_index(struct stz_pool *pool, struct stz_symtab *symtab)
{
    STZ_TRY(sort_and_drop_aliases(pool, symtab));
    uint64_t covered_end = 0;
    for (uint32_t i = 0; i < symtab->symbols.count; i++) {
        struct stz_native_symbol *symbol = &symtab->symbols.items[i];
        if (symbol->is_unsized && symbol->start < covered_end)
            continue; /* a label inside a function */
        if (symbol->is_unsized && i + 1 < symtab->symbols.count)
            symbol->end = STZ_MIN(symbol->end, symbol[1].start);
        covered_end = STZ_MAX(covered_end, symbol->end);
        STZ_TRY(STZ_PUSH(pool, &symtab->intervals, {symbol->start, symbol->end, i}));
    }
    STZ_TRY(stz_interval_set_resolve_overlaps(pool, &symtab->intervals));
    return mark_duplicate_names(symtab);
}

const struct stz_native_symbol *stz_symtab_find_symbol(const struct stz_symtab *symtab,
                                                       uint64_t address,
                                                       struct stz_address_interval *valid_range)
{
    struct stz_address_interval interval =
        stz_interval_set_find_interval(&symtab->intervals, address);
    stz_address_interval_intersect(valid_range, interval);
    const struct stz_native_symbol *symbol =
        interval.owner_index == STZ_NO_INDEX ? NULL : &symtab->symbols.items[interval.owner_index];
    return symbol && *stz_name_validate_length(symbol->name) ? symbol : NULL;
}
