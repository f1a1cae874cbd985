/* Chooses among a module's symbol sources, opens its DWARF, and determines its status. */
#include "native/module_symbols.h"

#include "native/kallsyms.h"

void stz_module_symbols_init(struct stz_module_symbols *symbols,
                             const struct stz_module_files *files,
                             const struct stz_debug_file_locator *locator)
{
    *symbols = (struct stz_module_symbols){.files = files, .locator = locator};
}

void stz_module_symbols_deinit(struct stz_module_symbols *symbols)
{
    stz_debug_info_destroy(symbols->debug_info);
    stz_dwarf_file_deinit(&symbols->dwarf);
    stz_dwarf_file_deinit(&symbols->supplement);
    stz_elf_file_deinit(&symbols->mini_debug_info);
    stz_pool_deinit(&symbols->pool);
}

static bool needs_supplement(const struct stz_located_files *located)
{
    /* strip leaves the link in a binary that has no DWARF any more. */
    const struct stz_elf_file *file = stz_located_files_get_dwarf_file(located);
    return stz_elf_has_dwarf(file) && stz_elf_read_supplement_link(file).path;
}

Dwarf *stz_module_symbols_get_dwarf(struct stz_module_symbols *symbols)
{
    const struct stz_located_files *located = &symbols->files->located;
    const struct stz_elf_file *dwarf_file = stz_located_files_get_dwarf_file(located);
    if (symbols->has_tried_dwarf || !dwarf_file->elf)
        return symbols->dwarf.dwarf;
    symbols->has_tried_dwarf = true;
    /* If libdw searched for the supplement itself, it would accept a file from any build. */
    const struct stz_elf_file *supplement = &located->supplement;
    if (needs_supplement(located) &&
        (!supplement->elf || !stz_dwarf_file_open(supplement, &symbols->supplement)))
        return NULL;
    if (stz_dwarf_file_open(dwarf_file, &symbols->dwarf) && supplement->elf)
        stz_dwarf_set_supplement(symbols->dwarf.dwarf, symbols->supplement.dwarf);
    return symbols->dwarf.dwarf;
}

/*
 * Loads .symtab, or else MiniDebugInfo, or else Go's function table; then .dynsym and the PLT. Sets
 * `*is_stripped` if none of the first three has any symbols.
 */
static struct stz_error *load_elf_symbols(struct stz_module_symbols *symbols, bool *is_stripped)
{
    struct stz_pool *pool = &symbols->pool;
    struct stz_symtab *symtab = &symbols->symtab;
    const struct stz_located_files *located = &symbols->files->located;
    const struct stz_elf_file *binary = &located->binary;
    STZ_TRY(stz_symtab_add_elf_symbols(pool, symtab, &located->debug, SHT_SYMTAB));
    STZ_TRY(stz_symtab_add_elf_symbols(pool, symtab, binary, SHT_SYMTAB));
    /* A complete .symtab repeats .dynsym. One that is not larger was partially stripped. */
    size_t dynsym_count = stz_elf_find_section_bytes(binary, ".dynsym").size / sizeof(GElf_Sym);
    bool is_complete = symtab->symbols.count > dynsym_count;
    if (!symtab->symbols.count &&
        stz_elf_file_open_mini_debug_info(binary, &symbols->mini_debug_info))
        STZ_TRY(stz_symtab_add_elf_symbols(pool, symtab, &symbols->mini_debug_info, SHT_SYMTAB));
    if (!symtab->symbols.count)
        STZ_TRY(stz_symtab_add_go_symbols(pool, symtab, binary));
    *is_stripped = !symtab->symbols.count;
    if (!is_complete)
        STZ_TRY(stz_symtab_add_elf_symbols(pool, symtab, binary, SHT_DYNSYM));
    STZ_TRY(stz_symtab_build_index(pool, symtab));
    STZ_TRY(stz_symtab_add_plt_entries(pool, &symbols->plt_entries, binary, symtab));
    return stz_symtab_build_index(pool, &symbols->plt_entries);
}

static struct stz_error *load_kallsyms(struct stz_module_symbols *symbols)
{
    STZ_TRY(stz_symtab_add_kernel_symbols(&symbols->pool, &symbols->symtab, symbols->locator,
                                          &symbols->files->query.module, &symbols->status.reason));
    if (symbols->symtab.symbols.count)
        symbols->status = (struct stz_naming){.level = STZ_NAMED_SYMBOLS,
                                              .reason = "kallsyms has no line information"};
    return stz_symtab_build_index(&symbols->pool, &symbols->symtab);
}

/* Returns the lowest address of an executable section in `file`, or UINT64_MAX. */
static uint64_t find_code_start(const struct stz_elf_file *file)
{
    uint64_t start = UINT64_MAX;
    for (struct stz_elf_section section = {0}; stz_elf_get_next_section(file, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR)
            start = STZ_MIN(start, section.header.sh_addr);
    return start;
}

/* Returns why a module has no line numbers. The string is stored in the capture. */
static const char *get_missing_lines_reason(const struct stz_module_files *files, bool is_stripped)
{
    const struct stz_located_files *located = &files->located;
    if (needs_supplement(located) && !located->supplement.elf)
        return "the dwz file with the shared DWARF was not found";
    if (stz_located_files_get_dwarf_file(located)->load_mode == STZ_ELF_LOAD_NO_DWARF)
        return "the DWARF sections exceed half of physical memory";
    if (stz_elf_has_dwarf(stz_located_files_get_dwarf_file(located)))
        return "the debug information is damaged or covers no code";
    if (located->rejection_reason)
        return located->rejection_reason;
    if (stz_path_find_deleted_suffix(files->query.module.path))
        return "the file was deleted, and no build id was recorded";
    if (!located->path)
        return "the file was not found";
    if (!stz_elf_has_section(&located->binary, ".shstrtab") && !located->debug.elf)
        return "the ELF file is truncated or has no section headers";
    if (located->debug.elf)
        return "the debug file has symbols but no debug information";
    return is_stripped ? "the binary is stripped, and no debug file was found"
                       : "the binary has no debug information, and no debug file was found";
}

static struct stz_error *index_dwarf(struct stz_module_symbols *symbols,
                                     const struct stz_elf_file *dwarf_file)
{
    const struct stz_located_files *located = &symbols->files->located;
    struct stz_split_search_paths split_paths = {
        .binary_path = located->path,
        .dwarf_path = located->dwarf_path,
        .symfs = symbols->locator->symfs,
        .debug_directories = symbols->locator->debug_directories.items,
        .debug_directory_count = symbols->locator->debug_directories.count,
    };
    return stz_debug_info_create(symbols->dwarf.dwarf, symbols->supplement.dwarf,
                                 find_code_start(dwarf_file), &split_paths, &symbols->debug_info);
}

struct stz_error *stz_module_symbols_load_tables(struct stz_module_symbols *symbols)
{
    if (symbols->is_loaded)
        return NULL;
    symbols->is_loaded = true;
    const struct stz_located_files *located = &symbols->files->located;
    if (symbols->files->query.origin == STZ_MODULE_KERNEL && !located->binary.elf &&
        !located->debug.elf)
        return load_kallsyms(symbols);

    bool is_stripped;
    STZ_TRY(load_elf_symbols(symbols, &is_stripped));
    const struct stz_elf_file *dwarf_file = stz_located_files_get_dwarf_file(located);
    if (stz_elf_has_dwarf(dwarf_file) && stz_module_symbols_get_dwarf(symbols))
        STZ_TRY(index_dwarf(symbols, dwarf_file));
    struct stz_naming *status = &symbols->status;
    if (symbols->debug_info && stz_debug_info_has_code(symbols->debug_info)) {
        status->level = STZ_NAMED_LINES;
        return NULL;
    }
    status->level = symbols->symtab.symbols.count ? STZ_NAMED_SYMBOLS : STZ_NAMED_NOTHING;
    status->reason = get_missing_lines_reason(symbols->files, is_stripped);
    return NULL;
}

struct stz_error *stz_module_symbols_preload_offsets(struct stz_module_symbols *symbols,
                                                     const uint64_t *offsets, size_t count)
{
    STZ_TRY(stz_module_symbols_load_tables(symbols));
    if (!symbols->debug_info)
        return NULL;
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_u64_vector addresses = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stz_code_segment *segment =
            stz_module_files_find_segment(symbols->files, offsets[i]);
        if (segment)
            STZ_TRY(
                STZ_PUSH(&scratch, &addresses, stz_code_segment_get_address(segment, offsets[i])));
    }
    return stz_debug_info_preload_addresses(symbols->debug_info, &addresses);
}
