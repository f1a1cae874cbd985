/* Opens a module's files, and derives its executable segments from their program headers. */
#include "native/module_files.h"

#include "native/elf/symtab.h"
#include "native/kallsyms.h"

struct stz_error *stz_module_files_init(struct stz_module_files *files,
                                        const struct stz_file_query *query,
                                        struct stz_debug_file_locator *locator)
{
    *files = (struct stz_module_files){.query = *query};
    struct stz_module *module = &files->query.module;
    /* Without a build ID the suffix stays, so that a newer file at the path is never used. */
    const char *suffix = *module->build_id ? stz_path_find_deleted_suffix(module->path) : NULL;
    size_t path_length = suffix ? (size_t)(suffix - module->path) : strlen(module->path);
    module->path = stz_pool_copy_string(&files->pool, module->path, path_length);
    module->build_id = stz_pool_duplicate_string(&files->pool, module->build_id);
    STZ_TRY(stz_check_allocation(module->path));
    STZ_TRY(stz_check_allocation(module->build_id));
    if (query->origin != STZ_MODULE_LIVE)
        return NULL;
    STZ_TRY(stz_debug_file_locator_find_binary(locator, &files->query, &files->located));
    files->query.substitute_path = NULL; /* it is borrowed */
    return NULL;
}

void stz_module_files_deinit(struct stz_module_files *files)
{
    stz_located_files_deinit(&files->located);
    stz_pool_deinit(&files->pool);
}

/* Ignores a segment whose end offset or end address would overflow. */
static struct stz_error *add_segment(struct stz_module_files *files,
                                     struct stz_code_segment segment)
{
    if (segment.size > UINT64_MAX - STZ_MAX(segment.offset, segment.address))
        return NULL;
    return STZ_PUSH(&files->pool, &files->segments, segment);
}

/*
 * Adds the executable segments of `file`, which is the binary or the debug file.
 *
 * In a debug file, objcopy preserves the segments' addresses but not their file offsets. The
 * offsets can be reconstructed up to the first executable segment, because each segment follows the
 * previous one as closely as its alignment allows.
 */
static struct stz_error *add_elf_segments(struct stz_module_files *files,
                                          const struct stz_elf_file *file)
{
    uint64_t next_offset = 0;
    bool has_image_address = false;
    GElf_Phdr header;
    for (int i = 0; file->elf && gelf_getphdr(file->elf, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (!has_image_address)
            files->image_address = header.p_vaddr;
        has_image_address = true;
        bool is_content_stripped =
            file != &files->located.binary && header.p_filesz < header.p_memsz;
        struct stz_code_segment segment = {header.p_offset, header.p_filesz, header.p_vaddr};
        if (is_content_stripped && files->segments.count)
            break;
        if (is_content_stripped) {
            segment.offset =
                next_offset + (header.p_vaddr - next_offset) % STZ_MAX(header.p_align, 1);
            segment.size = header.p_memsz;
        }
        next_offset = segment.offset + segment.size;
        if (header.p_flags & PF_X)
            STZ_TRY(add_segment(files, segment));
    }
    return NULL;
}

/*
 * Kernel offsets are relative to a reference symbol and not to a file, so one segment covers them
 * all. A vmlinux is used if it defines that symbol. A kernel module's ELF file is never used.
 */
static struct stz_error *open_kernel_files(struct stz_module_files *files,
                                           struct stz_debug_file_locator *locator)
{
    const char *reference_symbol = stz_kernel_get_reference_symbol(files->query.module.path);
    uint64_t address = 0;
    if (reference_symbol && *files->query.module.build_id) {
        STZ_TRY(stz_debug_file_locator_find_files(locator, &files->query, &files->located));
        if (!stz_module_files_find_symbol_address(files, reference_symbol, &address))
            stz_located_files_deinit(&files->located);
    }
    struct stz_code_segment segment = {
        .offset = 0, .size = UINT64_MAX - address, .address = address};
    files->image_address = address;
    return add_segment(files, segment);
}

struct stz_error *stz_module_files_open_all(struct stz_module_files *files,
                                            struct stz_debug_file_locator *locator)
{
    if (files->query.origin == STZ_MODULE_KERNEL)
        return open_kernel_files(files, locator);
    struct stz_located_files *located = &files->located;
    STZ_TRY(stz_debug_file_locator_find_files(locator, &files->query, located));
    return add_elf_segments(files, located->binary.elf ? &located->binary : &located->debug);
}

bool stz_module_files_is_unverified(const struct stz_module_files *files)
{
    const struct stz_file_query *query = &files->query;
    const struct stz_file_identity *identity = &files->located.binary.identity;
    /* The vdso has no file, so both of its identities are zeroed. */
    bool is_mapped_file = query->origin == STZ_MODULE_LIVE &&
                          identity->device == query->identity.device &&
                          identity->inode == query->identity.inode &&
                          identity->modification_time == query->identity.modification_time;
    return files->located.path && !*query->module.build_id && !is_mapped_file;
}

const struct stz_code_segment *stz_module_files_find_segment(const struct stz_module_files *files,
                                                             uint64_t offset)
{
    STZ_EACH (segment, &files->segments)
        if (offset - segment->offset < segment->size)
            return segment;
    return NULL;
}

uint64_t stz_module_files_find_offset(const struct stz_module_files *files, uint64_t address)
{
    STZ_EACH (segment, &files->segments)
        if (address - segment->address < segment->size)
            return stz_code_segment_get_offset(segment, address);
    return UINT64_MAX;
}

bool stz_module_files_find_symbol_address(const struct stz_module_files *files, const char *name,
                                          uint64_t *address)
{
    return stz_elf_find_symbol_address(&files->located.binary, name, address) ||
           stz_elf_find_symbol_address(&files->located.debug, name, address);
}
