/* Reads the dynamic sections of loaded modules, and overwrites symbol values and GOT entries. */
#include "tools/record/preload/dynamic_symbols.h"

#include "tools/record/preload/system_call.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these
#pragma GCC visibility push(hidden)
extern const Elf64_Ehdr __ehdr_start;
extern struct stz_next_symbol __start_stz_next_symbols[], __stop_stz_next_symbols[];
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)

/* The load address and the program headers of a loaded module. */
typedef struct dl_phdr_info module_info;

static module_info describe_this_library(void)
{
    const char *start = (const char *)&__ehdr_start;
    return (module_info){.dlpi_addr = (uintptr_t)start,
                         .dlpi_phdr = (const void *)(start + __ehdr_start.e_phoff),
                         .dlpi_phnum = __ehdr_start.e_phnum};
}

/* Returns the value of the entry `tag` in the dynamic section of `module`, or 0. */
static uint64_t find_dynamic_value(const module_info *module, int64_t tag)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry =
            stz_pointer_from_address(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* Returns the table that `tag` points to, or NULL. The loader relocates only some of the tags. */
static void *find_dynamic_table(const module_info *module, int64_t tag)
{
    uint64_t address = find_dynamic_value(module, tag);
    return stz_pointer_from_address(
        address && address < module->dlpi_addr ? address + module->dlpi_addr : address);
}

/* Returns the current protection of the page of `address`, or 0 if it is not in `module`. */
static int find_protection(const module_info *module, uint64_t address)
{
    uint64_t offset = address - module->dlpi_addr, page_mask = (uint64_t)getpagesize() - 1;
    int protection = 0, allowed_protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
        else if (segment->p_type == PT_GNU_RELRO && offset >= (segment->p_vaddr & ~page_mask) &&
                 offset < ((segment->p_vaddr + segment->p_memsz) & ~page_mask))
            allowed_protection = PROT_READ;
    }
    return protection & allowed_protection;
}

/* Stores `value` in the aligned `word` of `module`, whose page may be read-only. */
static void overwrite_word(const module_info *module, uint64_t *word, uint64_t value)
{
    uintptr_t address = (uintptr_t)word, page = address - address % (uintptr_t)getpagesize();
    int protection = find_protection(module, address);
    if (*word == value || STZ_SYSTEM_CALL(mprotect, page, 1, protection | PROT_WRITE, 0) != 0)
        return;
    *word = value;
    STZ_SYSTEM_CALL(mprotect, page, 1, protection, 0);
}

/* ---- References ---- */

/* Returns the function to bind a reference to, which is now bound to `target`. */
typedef const void *rebind_function(const module_info *module, size_t symbol_index,
                                    const char *name, const void *target, const void *context);

/* Calls `rebind` for each relocation of `module` that names a function, and stores the result. */
static void rebind_references(const module_info *module, rebind_function *rebind,
                              const void *context)
{
    static const int64_t table_tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const Elf64_Sym *symbols = find_dynamic_table(module, DT_SYMTAB);
    const char *names = find_dynamic_table(module, DT_STRTAB);
    for (size_t table = 0; table < STZ_COUNT_OF(table_tags); table++) {
        const Elf64_Rela *relocations = find_dynamic_table(module, table_tags[table][0]);
        size_t count = find_dynamic_value(module, table_tags[table][1]) / sizeof *relocations;
        for (size_t i = 0; relocations && i < count; i++) {
            size_t index = ELF64_R_SYM(relocations[i].r_info);
            unsigned type = ELF64_ST_TYPE(symbols[index].st_info);
            uint64_t address = module->dlpi_addr + relocations[i].r_offset;
            if (!index || (type != STT_FUNC && type != STT_NOTYPE) || address % sizeof address)
                continue;
            uint64_t *word = stz_pointer_from_address(address);
            const void *target = stz_pointer_from_address(*word);
            const void *new_target =
                rebind(module, index, names + symbols[index].st_name, target, context);
            if (new_target != target)
                overwrite_word(module, word, (uintptr_t)new_target);
        }
    }
}

/* Returns the name of the version that `module` requires of the symbol `symbol_index`, or NULL. */
static const char *find_required_version(const module_info *module, size_t symbol_index)
{
    const Elf64_Half *version_indices = find_dynamic_table(module, DT_VERSYM);
    const char *file_entry = find_dynamic_table(module, DT_VERNEED);
    for (size_t count = find_dynamic_value(module, DT_VERNEEDNUM); count; count--) {
        const Elf64_Verneed *file = (const void *)file_entry;
        const char *version_entry = file_entry + file->vn_aux;
        for (size_t i = 0; i < file->vn_cnt; i++) {
            const Elf64_Vernaux *version = (const void *)version_entry;
            if (version->vna_other == version_indices[symbol_index])
                return (const char *)find_dynamic_table(module, DT_STRTAB) + version->vna_name;
            version_entry += version->vna_next;
        }
        file_entry += file->vn_next;
    }
    return NULL;
}

/* Interposers define their symbols without a version, so a versioned lookup skips them. */
static const void *find_glibc_definition(const module_info *module, size_t symbol_index,
                                         const char *name, const void *target, const void *context)
{
    const struct dl_find_object *libc = context;
    if (target >= libc->dlfo_map_start && target < libc->dlfo_map_end)
        return target;
    const char *version = find_required_version(module, symbol_index);
    const void *definition = version ? dlvsym(RTLD_NEXT, name, version) : NULL;
    return definition ? definition : target;
}

void stz_symbols_bind_imports(void)
{
    /* This precedes any lookup that can fail: the next dlsym would call the unresolved `free`. */
    for (struct stz_next_symbol *next = __start_stz_next_symbols; next < __stop_stz_next_symbols;
         next++)
        stz_hook_resolve_next(next);
    struct dl_find_object libc;
    module_info library = describe_this_library();
    if (_dl_find_object((void *)gnu_get_libc_version(), &libc) == 0)
        rebind_references(&library, find_glibc_definition, &libc);
}

/* ---- Definitions ---- */

/* The symbols from index `first` to before `end`. */
struct symbol_range {
    uint32_t first, end;
};

/* Returns a range that contains the definitions of `name` in `module`, or with NULL all of them. */
static struct symbol_range find_symbol_range(const module_info *module, const char *name)
{
    const uint32_t *table = find_dynamic_table(module, DT_GNU_HASH);
    if (!table) {
        table = find_dynamic_table(module, DT_HASH);
        return (struct symbol_range){0, table ? table[1] : 0};
    }
    uint32_t bucket_count = table[0], first_hashed = table[1], hash = 5381, last = 0;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + bucket_count;
    for (const char *character = name; character && *character; character++)
        hash = hash * 33 + (uint8_t)*character;
    for (uint32_t i = 0; !name && i < bucket_count; i++)
        last = STZ_MAX(last, buckets[i]);
    if (name && bucket_count)
        last = buckets[hash % bucket_count];
    if (!last)
        return (struct symbol_range){0};
    uint32_t first = name ? last : first_hashed;
    while (!(chains[last - first_hashed] & 1)) /* bit 0 ends a chain */
        last++;
    return (struct symbol_range){first, last + 1};
}

struct definition_search {
    const char *name;
    bool is_after_this_library;
};

/* The dl_iterate_phdr callback. Stops with 1 at a module that the definition_search looks for. */
static int check_for_definition(module_info *module, size_t size, void *context)
{
    (void)size;
    struct definition_search *search = context;
    if (!search->is_after_this_library) {
        search->is_after_this_library = module->dlpi_addr == describe_this_library().dlpi_addr;
        return 0;
    }
    const Elf64_Sym *symbols = find_dynamic_table(module, DT_SYMTAB);
    const char *names = find_dynamic_table(module, DT_STRTAB);
    struct symbol_range range = find_symbol_range(module, search->name);
    for (size_t i = range.first; i < range.end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF &&
            strcmp(names + symbols[i].st_name, search->name) == 0)
            return 1;
    return 0;
}

void *stz_symbols_find_next(const char *name)
{
    bool is_defined = dl_iterate_phdr(check_for_definition, &(struct definition_search){name});
    return is_defined ? dlsym(RTLD_NEXT, name) : NULL;
}

/* Sets the value of each symbol of `module` that is called `name` and is defined at `address`. */
static void set_symbol_value(const module_info *module, const char *name, const void *address,
                             uint64_t value)
{
    Elf64_Sym *symbols = find_dynamic_table(module, DT_SYMTAB);
    const char *names = find_dynamic_table(module, DT_STRTAB);
    struct symbol_range range = find_symbol_range(module, name);
    for (size_t i = range.first; i < range.end; i++)
        if (module->dlpi_addr + symbols[i].st_value == (uintptr_t)address &&
            strcmp(names + symbols[i].st_name, name) == 0)
            overwrite_word(module, &symbols[i].st_value, value);
}

void stz_symbols_hide_hook(const char *name, const void *hook)
{
    module_info library = describe_this_library();
    set_symbol_value(&library, name, hook, 0);
}

struct redirect_list {
    const struct stz_symbol_redirect *items;
    size_t count;
    bool includes_references;
};

static const void *find_redirected_target(const module_info *module, size_t symbol_index,
                                          const char *name, const void *target, const void *context)
{
    (void)module, (void)symbol_index;
    const struct redirect_list *list = context;
    for (size_t i = 0; target && i < list->count; i++)
        if (list->items[i].definition == target && strcmp(list->items[i].name, name) == 0)
            return list->items[i].hook;
    return target;
}

/* The dl_iterate_phdr callback that applies the redirect_list `context` to `module`. */
static int redirect_in_module(module_info *module, size_t size, void *context)
{
    (void)size;
    const struct redirect_list *list = context;
    for (const struct stz_symbol_redirect *item = list->items; item < list->items + list->count;
         item++)
        if (item->definition && find_protection(module, (uintptr_t)item->definition))
            set_symbol_value(module, item->name, item->definition,
                             (uintptr_t)item->hook - module->dlpi_addr);
    if (list->includes_references)
        rebind_references(module, find_redirected_target, list);
    return 0;
}

void stz_symbols_redirect_functions(const struct stz_symbol_redirect *redirects, size_t count)
{
    dl_iterate_phdr(redirect_in_module, &(struct redirect_list){redirects, count, true});
}

void stz_symbols_redirect_interposed_functions(void)
{
    module_info library = describe_this_library();
    const Elf64_Sym *symbols = find_dynamic_table(&library, DT_SYMTAB);
    const char *names = find_dynamic_table(&library, DT_STRTAB);
    struct symbol_range range = find_symbol_range(&library, NULL);
    for (size_t i = range.first; i < range.end; i++) {
        if (!symbols[i].st_value || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC)
            continue;
        const char *name = names + symbols[i].st_name;
        struct stz_symbol_redirect redirect = {
            name, stz_symbols_find_next(name),
            stz_pointer_from_address(library.dlpi_addr + symbols[i].st_value)};
        dl_iterate_phdr(redirect_in_module, &(struct redirect_list){&redirect, 1, false});
    }
}
