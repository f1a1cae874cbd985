/* Tries the snapshot's own name in each directory, and then the separate debug files there. */
#include "convert/dart/snapshot_files.h"

#include "native/elf/dart_executable.h"
#include "native/file_identity.h"

#include <dirent.h>
#include <limits.h>

struct directory {
    const char *path;
    bool is_user_supplied; /* its files are used whatever their modification times */
};

struct search {
    struct stz_snapshot_files *files;
    const struct stz_snapshot_description *snapshot;
    struct stz_file_identity recorded; /* has only the modification time of the trace */
    bool is_ambiguous;                 /* debug files of several builds match */
};

bool stz_snapshot_find_instructions(const struct stz_elf_file *file, const char *symbol_name,
                                    uint64_t size, uint64_t *address)
{
    GElf_Sym symbol;
    if (!stz_elf_find_symbol(file, SHT_DYNSYM, symbol_name, &symbol) &&
        !stz_elf_find_symbol(file, SHT_SYMTAB, symbol_name, &symbol))
        return false;
    *address = symbol.st_value + STZ_SNAPSHOT_HEADER_SIZE;
    return symbol.st_size == size + STZ_SNAPSHOT_HEADER_SIZE;
}

void stz_snapshot_files_deinit(struct stz_snapshot_files *files)
{
    stz_elf_file_deinit(&files->symbols_file);
    stz_elf_file_deinit(&files->code_file);
    stz_pool_deinit(&files->pool);
}

static struct stz_error *reject_file(struct search *search, const char *path, const char *reason)
{
    struct stz_snapshot_files *files = search->files;
    if (files->rejection_reason)
        return NULL;
    return stz_check_allocation(files->rejection_reason =
                                    stz_pool_format_string(&files->pool, "%s %s", path, reason));
}

/*
 * Sets `*is_contradicted` if the trace names a function at an address where `symtab` has another.
 * The trace's name must occur in `symtab`, because those of stubs and of obfuscated code differ.
 * `start` is the address of the instructions.
 */
static struct stz_error *compare_names(const struct stz_snapshot_description *snapshot,
                                       const struct stz_symtab *symtab, uint64_t start,
                                       bool *is_contradicted)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_map differing_names = {0};
    STZ_EACH (entry, &snapshot->symbols) {
        const char *name = entry->names[entry->name_count - 1];
        const struct stz_native_symbol *symbol = stz_symtab_find_symbol(
            symtab, start + entry->offset, &(struct stz_address_interval){0});
        if (symbol && strcmp(symbol->name, name) != 0)
            STZ_TRY(stz_map_intern_bytes(&scratch, &differing_names, name, strlen(name),
                                         &(uint32_t){0}));
    }
    *is_contradicted = false;
    STZ_EACH (symbol, &symtab->symbols)
        *is_contradicted |= stz_map_find_bytes(&differing_names, symbol->name,
                                               strlen(symbol->name)) != STZ_NO_INDEX;
    return NULL;
}

/* Returns whether `file` can belong with `other`, which may be closed. */
static bool is_same_build(const struct stz_elf_file *file, const struct stz_elf_file *other)
{
    return !other->elf || strcmp(file->build_id.hex, other->build_id.hex) == 0;
}

/* Keeps the symbols and the machine code of the file at `path`, if they match and are missing. */
static struct stz_error *try_file(struct search *search, const char *path, bool is_user_supplied)
{
    struct stz_snapshot_files *files = search->files;
    STZ_SCOPED(stz_elf_file) file = {0};
    uint64_t start;
    if (!stz_elf_file_open(path, STZ_ELF_LOAD_SYMBOLS, &file))
        return NULL;
    if (!stz_snapshot_find_instructions(&file, STZ_SNAPSHOT_PROGRAM_SYMBOL, search->snapshot->size,
                                        &start) ||
        !is_same_build(&file, &files->code_file))
        return reject_file(search, path, "is from another build");
    const char *change = stz_file_identity_find_change(&search->recorded, &file.identity);
    if (change && !is_user_supplied)
        return reject_file(search, path, change);

    struct stz_symtab symtab = {0};
    bool is_contradicted;
    STZ_TRY(stz_symtab_add_elf_symbols(&files->pool, &symtab, &file, SHT_SYMTAB));
    STZ_TRY(stz_symtab_build_index(&files->pool, &symtab));
    STZ_TRY(compare_names(search->snapshot, &symtab, start, &is_contradicted));
    if (is_contradicted)
        return reject_file(search, path, "has other functions at the sampled addresses");
    bool has_code = stz_elf_has_code(&file);
    if (!is_same_build(&file, &files->symbols_file)) {
        search->is_ambiguous |= !has_code && !stz_elf_has_code(&files->symbols_file);
        return NULL;
    }
    if (has_code && !files->code_file.elf)
        stz_elf_file_open(path, STZ_ELF_LOAD_ALL, &files->code_file);
    if (files->symbols_path || !stz_elf_has_section(&file, ".symtab"))
        return NULL;
    files->symbols_path = path;
    files->symtab = symtab;
    STZ_SWAP(files->symbols_file, file);
    return NULL;
}

/* Tries the snapshot's name in `directory`, as a snapshot and as an executable that contains it. */
static struct stz_error *try_own_name(struct search *search, const struct directory *directory)
{
    struct stz_snapshot_files *files = search->files;
    if (files->symbols_path && files->code_file.elf)
        return NULL;
    const char *path =
        stz_pool_format_string(&files->pool, "%s/%s", directory->path, search->snapshot->file_name);
    STZ_TRY(stz_check_allocation(path));
    if (stz_dart_executable_find_snapshot_offset(path))
        STZ_TRY(stz_check_allocation(
            path = stz_pool_format_string(&files->pool, "%s" STZ_DART_SNAPSHOT_SUFFIX, path)));
    return try_file(search, path, directory->is_user_supplied);
}

static struct stz_error *try_debug_file(struct search *search, const struct directory *directory,
                                        const char *name)
{
    const char *path = stz_pool_format_string(&search->files->pool, "%s/%s", directory->path, name);
    STZ_TRY(stz_check_allocation(path));
    STZ_SCOPED(stz_elf_file) headers = {0};
    if (!stz_elf_file_open(path, STZ_ELF_LOAD_HEADERS, &headers) || stz_elf_has_code(&headers))
        return NULL;
    return try_file(search, path, directory->is_user_supplied);
}

/* Tries each ELF file without machine code in `directory`, as --split-debug-info writes them. */
static struct stz_error *try_debug_files(struct search *search, const struct directory *directory)
{
    struct dirent **entries;
    int count = scandir(directory->path, &entries, NULL, alphasort);
    if (count < 0)
        return NULL;
    struct stz_error *error = NULL;
    for (int i = 0; i < count; i++) {
        if (!error)
            error = try_debug_file(search, directory, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return error;
}

typedef STZ_VECTOR(struct directory) directory_vector;

/* Appends the absolute form of `directory`, if it exists. */
static struct stz_error *add_directory(struct stz_pool *pool, directory_vector *directories,
                                       struct directory directory)
{
    char absolute_path[PATH_MAX];
    if (!directory.path || !realpath(directory.path, absolute_path))
        return NULL;
    STZ_TRY(stz_check_allocation(directory.path = stz_pool_duplicate_string(pool, absolute_path)));
    return STZ_PUSH(pool, directories, directory);
}

struct stz_error *stz_snapshot_files_find_program(struct stz_snapshot_files *files,
                                                  const struct stz_import_job *job,
                                                  const struct stz_snapshot_description *snapshot)
{
    struct stz_pool *pool = &files->pool;
    struct search search = {files, snapshot};
    directory_vector directories = {0};
    for (size_t i = 0; i < job->options->debug_dir_count; i++)
        STZ_TRY(add_directory(pool, &directories,
                              (struct directory){job->options->debug_dirs[i], true}));
    STZ_TRY(add_directory(pool, &directories, (struct directory){job->options->symfs, true}));
    if (job->path) {
        int length = (int)(basename(job->path) - job->path);
        const char *path = stz_pool_format_string(pool, "%.*s.", length, job->path);
        STZ_TRY(stz_check_allocation(path));
        STZ_TRY(add_directory(pool, &directories, (struct directory){path, false}));
        search.recorded.modification_time =
            stz_file_identity_from_path(job->path).modification_time;
    }
    STZ_EACH (directory, &directories)
        STZ_TRY(try_own_name(&search, directory));
    STZ_EACH (directory, &directories)
        if (!files->symbols_path && (directory->is_user_supplied || files->code_file.elf))
            STZ_TRY(try_debug_files(&search, directory));
    if (!search.is_ambiguous)
        return NULL;
    files->rejection_reason = NULL;
    return reject_file(&search, STZ_MOVE(files->symbols_path),
                       "is one of several builds with instructions of the recorded size");
}
