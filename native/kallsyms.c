/*
 * Parses /proc/kallsyms, /proc/modules and the build ID notes under /sys, on this machine or under
 * the symfs. Addresses are stored as offsets from a base, which cancels the kernel's address
 * randomization (KASLR).
 */
#include "native/kallsyms.h"

#include <stdio.h>

enum {
    MAX_NOTES_SIZE = 4096,
    NOTE_ALIGNMENT = 4,
    MAX_LINE_SIZE = 1024,
    MAX_FUNCTION_SIZE = 1 << 20
};

#define WHITESPACE " \t\n"
#define KERNEL_NOTES "/sys/kernel/notes"

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}
#define AUTO_FILE __attribute__((cleanup(close_file))) FILE

/* Returns NULL if `path` cannot be opened, or is NULL because allocating it failed. */
static FILE *open_file(const char *path)
{
    return path ? fopen(path, "re") : NULL;
}

const char *stz_kernel_get_reference_symbol(const char *path)
{
    static const char kernel_prefix[] = "[kernel.kallsyms]";
    if (strncmp(path, kernel_prefix, strlen(kernel_prefix)) != 0)
        return NULL;
    return path[strlen(kernel_prefix)] ? path + strlen(kernel_prefix) : "_text";
}

bool stz_kernel_matches_path(const char *path)
{
    const char *extension = strstr(basename(path), ".ko");
    if (extension)
        return !extension[strlen(".ko")] || extension[strlen(".ko")] == '.';
    return *path == '[' && strncmp(path, "[vdso", strlen("[vdso")) != 0;
}

/*
 * Returns "nf_nat" for both "[nf_nat]" and "/lib/modules/nf-nat.ko.xz", or NULL when out of memory.
 */
static char *get_module_name(struct stz_pool *pool, const char *path)
{
    path = basename(path);
    path += *path == '[';
    char *name = stz_pool_copy_string(pool, path, strcspn(path, ".]"));
    for (char *dash = name; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static struct stz_cursor read_padded_field(struct stz_cursor *notes, uint32_t size)
{
    struct stz_cursor field = stz_cursor_read_slice(notes, size);
    stz_cursor_read_array(notes, -size % NOTE_ALIGNMENT, 1);
    return field;
}

struct stz_build_id stz_kernel_read_build_id(const char *path)
{
    AUTO_FILE *file = open_file(path);
    uint8_t bytes[MAX_NOTES_SIZE];
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    for (struct stz_cursor notes = stz_cursor_from_bytes(bytes, size, 0);
         stz_cursor_get_remaining(&notes);) {
        uint32_t name_size = stz_cursor_read_u32(&notes), id_size = stz_cursor_read_u32(&notes);
        uint32_t type = stz_cursor_read_u32(&notes);
        struct stz_cursor name = read_padded_field(&notes, name_size);
        struct stz_cursor id = read_padded_field(&notes, id_size);
        if (type == NT_GNU_BUILD_ID && strcmp(stz_cursor_read_string(&name), ELF_NOTE_GNU) == 0)
            return stz_build_id_from_bytes(id.bytes, id.size);
    }
    return (struct stz_build_id){0};
}

static bool notes_match_build_id(const char *path, const char *build_id)
{
    struct stz_build_id actual = stz_kernel_read_build_id(path);
    return stz_build_id_matches(build_id, &actual);
}

struct stz_build_id stz_kernel_get_vdso_build_id(const char *kernel_build_id)
{
    STZ_SCOPED(stz_elf_file) vdso = {0};
    if (notes_match_build_id(KERNEL_NOTES, kernel_build_id))
        stz_elf_file_open_vdso(&vdso);
    return vdso.build_id;
}

/*
 * Returns the load address of the kernel module `name`, or 0. `path` has the format of
 * /proc/modules, whose lines are "name size users dependencies state address".
 */
static uint64_t find_module_address(const char *path, const char *name)
{
    AUTO_FILE *file = open_file(path);
    for (char line[MAX_LINE_SIZE]; file && fgets(line, sizeof line, file);) {
        const char *address = strstr(line, " 0x");
        if (address && strcspn(line, WHITESPACE) == strlen(name) &&
            !memcmp(line, name, strlen(name)))
            return strtoull(address, NULL, 16);
    }
    return 0;
}

/* Selects the kallsyms lines of one module, and gives the base of its offsets. */
struct kallsyms_filter {
    const char *owner;            /* "[name]" for a kernel module; "" for the kernel image */
    const char *reference_symbol; /* for the kernel image, the symbol whose address is `base` */
    uint64_t base;                /* the address of offset 0; 0 if unknown or hidden */
};

/*
 * Adds the symbols in `path` that `filter` selects to the empty `symtab`. A line is "address type
 * name [owner]". A symbol ends where the next one starts, so data symbols are added too, without
 * names. Adds nothing if the base address is unknown.
 */
static struct stz_error *read_kallsyms(struct stz_pool *pool, struct stz_symtab *symtab,
                                       const char *path, struct kallsyms_filter filter)
{
    AUTO_FILE *file = open_file(path);
    for (char line[MAX_LINE_SIZE], *remaining; file && fgets(line, sizeof line, file);) {
        uint64_t address = strtoull(line, &remaining, 16);
        const char *type = strtok_r(remaining, WHITESPACE, &remaining),
                   *name = strtok_r(NULL, WHITESPACE, &remaining);
        const char *owner = strtok_r(NULL, WHITESPACE, &remaining);
        if (!name || strcmp(owner ? owner : "", filter.owner) != 0)
            continue;
        if (filter.reference_symbol && strcmp(name, filter.reference_symbol) == 0)
            filter.base = address;
        struct stz_native_symbol symbol = {
            .start = address,
            .name = strchr("tTwW", *type) ? stz_pool_duplicate_string(pool, name) : "",
            .binding = *type == 'T' || *type == 'W' ? STB_GLOBAL : STB_LOCAL,
            .is_unsized = true,
        };
        STZ_TRY(stz_check_allocation(symbol.name));
        STZ_TRY(STZ_PUSH(pool, &symtab->symbols, symbol));
    }

    size_t retained_count = 0;
    STZ_EACH (symbol, &symtab->symbols) {
        if (!filter.base || symbol->start < filter.base)
            continue;
        symbol->start -= filter.base;
        symbol->end = symbol->start + MAX_FUNCTION_SIZE;
        symtab->symbols.items[retained_count++] = *symbol;
    }
    symtab->symbols.count = retained_count;
    return NULL;
}

/*
 * Reads /proc/kallsyms under `root`, if `symtab` is still empty and the build ID under /sys there
 * matches `module`.
 */
static struct stz_error *read_system_symbols(struct stz_pool *pool, struct stz_symtab *symtab,
                                             const char *root, const struct stz_module *module,
                                             const char **failure_reason)
{
    struct kallsyms_filter filter = {
        .owner = "", .reference_symbol = stz_kernel_get_reference_symbol(module->path)};
    const char *name = get_module_name(pool, module->path);
    STZ_TRY(stz_check_allocation(name));
    const char *notes_path =
        filter.reference_symbol
            ? stz_pool_format_string(pool, "%s" KERNEL_NOTES, root)
            : stz_pool_format_string(pool, "%s/sys/module/%s/notes/.note.gnu.build-id", root, name);
    if (symtab->symbols.count || !notes_match_build_id(notes_path, module->build_id))
        return NULL;
    if (!filter.reference_symbol) {
        STZ_TRY(stz_check_allocation(filter.owner = stz_pool_format_string(pool, "[%s]", name)));
        filter.base =
            find_module_address(stz_pool_format_string(pool, "%s/proc/modules", root), name);
    }
    *failure_reason = "/proc/kallsyms has no addresses for this user (see kernel.kptr_restrict)";
    return read_kallsyms(pool, symtab, stz_pool_format_string(pool, "%s/proc/kallsyms", root),
                         filter);
}

struct stz_error *stz_symtab_add_kernel_symbols(struct stz_pool *pool, struct stz_symtab *symtab,
                                                const struct stz_debug_file_locator *locator,
                                                const struct stz_module *module,
                                                const char **failure_reason)
{
    if (!*module->build_id) {
        *failure_reason = "no build id was recorded, so the kernel cannot be identified";
        return NULL;
    }
    *failure_reason =
        "the running kernel is another build, and no vmlinux or kallsyms has the recorded build id";
    struct kallsyms_filter filter = {
        .owner = "", .reference_symbol = stz_kernel_get_reference_symbol(module->path)};
    STZ_EACH (directory, &locator->debug_directories) {
        const char *cached_path =
            stz_build_id_format_path(pool, *directory, module->build_id, "/kallsyms");
        if (filter.reference_symbol && !symtab->symbols.count)
            STZ_TRY(read_kallsyms(pool, symtab, cached_path, filter));
    }
    if (*locator->symfs)
        STZ_TRY(read_system_symbols(pool, symtab, locator->symfs, module, failure_reason));
    return read_system_symbols(pool, symtab, "", module, failure_reason);
}
