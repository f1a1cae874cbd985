/*
 * A search tries candidate paths in a fixed order, and stops opening files once it has both the
 * binary and its DWARF. A candidate is rejected on any evidence that it is from another build.
 */
#include "native/debug_file_locator.h"

#include "native/elf/dart_executable.h"

#include <elfutils/libdwelf.h>
#include <fts.h>
#include <libdeflate.h>
#include <limits.h>
#include <unistd.h>

static struct stz_error *add_debug_directory(struct stz_debug_file_locator *locator,
                                             const char *root, const char *path)
{
    const char *directory = stz_pool_format_string(&locator->pool, "%s%s", root, path);
    STZ_TRY(stz_check_allocation(directory));
    return STZ_PUSH(&locator->pool, &locator->debug_directories, directory);
}

struct stz_error *stz_debug_file_locator_init(struct stz_debug_file_locator *locator,
                                              const struct stz_import_options *options)
{
    struct stz_pool *pool = &locator->pool;
    *locator = (struct stz_debug_file_locator){.symfs = options->symfs ? options->symfs : ""};
    STZ_TRY(STZ_APPEND(pool, &locator->user_directories, options->debug_dirs,
                       options->debug_dir_count));
    STZ_TRY(STZ_APPEND(pool, &locator->debug_directories, options->debug_dirs,
                       options->debug_dir_count));
    if (*locator->symfs)
        STZ_TRY(add_debug_directory(locator, locator->symfs, "/usr/lib/debug"));
    STZ_TRY(add_debug_directory(locator, "", "/usr/lib/debug"));
    const char *home = getenv("HOME");
    return home ? add_debug_directory(locator, home, "/.debug") : NULL; /* perf's build ID cache */
}

void stz_debug_file_locator_deinit(struct stz_debug_file_locator *locator)
{
    stz_pool_deinit(&locator->pool);
}

void stz_located_files_deinit(struct stz_located_files *files)
{
    stz_elf_file_deinit(&files->binary);
    stz_elf_file_deinit(&files->debug);
    stz_elf_file_deinit(&files->supplement);
}

const struct stz_elf_file *stz_located_files_get_dwarf_file(const struct stz_located_files *files)
{
    bool is_separate = !stz_elf_has_dwarf(&files->binary) && stz_elf_has_dwarf(&files->debug);
    return is_separate ? &files->debug : &files->binary;
}

const char *stz_path_find_deleted_suffix(const char *path)
{
    const char *suffix = strrchr(path, ' ');
    return suffix && strcmp(suffix, " (deleted)") == 0 ? suffix : NULL;
}

char *stz_build_id_format_path(struct stz_pool *pool, const char *directory, const char *build_id,
                               const char *suffix)
{
    int length = (int)strspn(build_id, "0123456789abcdef"), prefix_length = STZ_MIN(length, 2);
    return stz_pool_format_string(pool, "%s/.build-id/%.*s/%.*s%s", directory, prefix_length,
                                  build_id, length - prefix_length, build_id + prefix_length,
                                  suffix);
}

struct stz_error *
stz_debug_file_locator_find_dart_snapshot(const struct stz_debug_file_locator *locator,
                                          const char *path, uint64_t *offset)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *candidate = stz_pool_format_string(&scratch, "%s%s", locator->symfs, path);
    STZ_TRY(stz_check_allocation(candidate));
    *offset = *path == '/' ? stz_dart_executable_find_snapshot_offset(candidate) : 0;
    for (size_t i = 0; !*offset && i < locator->user_directories.count; i++) {
        candidate = stz_pool_format_string(&scratch, "%s/%s", locator->user_directories.items[i],
                                           basename(path));
        STZ_TRY(stz_check_allocation(candidate));
        *offset = stz_dart_executable_find_snapshot_offset(candidate);
    }
    return NULL;
}

/* ---- Evaluating one candidate ---- */

/* The state of one search. */
struct search {
    struct stz_debug_file_locator *locator;
    struct stz_pool scratch;
    const char *build_id; /* the recorded one, or else that of the first file found; or "" */
    const struct stz_file_query *query; /* whose identity the candidate must match; NULL for any */
    bool has_checksum;                  /* `checksum` is valid */
    uint32_t checksum;     /* the CRC-32 in .gnu_debuglink, used if there is no build ID */
    bool accepts_any_file; /* take the first match as the binary even without code, as for dwz */
    struct stz_located_files *files; /* the result */
};

static void search_deinit(struct search *search)
{
    stz_pool_deinit(&search->scratch);
}

static bool has_dwarf(const struct search *search)
{
    return stz_elf_has_dwarf(stz_located_files_get_dwarf_file(search->files));
}

static bool is_search_complete(const struct search *search)
{
    return search->files->binary.elf && (search->accepts_any_file || has_dwarf(search));
}

/* Compares the build ID, or else the checksum. With neither, trusts only the first file found. */
static bool is_same_build(const struct search *search, const struct stz_elf_file *file)
{
    if (*search->build_id)
        return stz_build_id_matches(search->build_id, &file->build_id);
    if (search->has_checksum)
        return libdeflate_crc32(0, file->image, file->size) == search->checksum;
    return !search->files->path;
}

/* Records why `path` was rejected, unless an earlier file was. */
static struct stz_error *reject_file(struct search *search, const char *path, const char *reason)
{
    if (search->files->rejection_reason)
        return NULL;
    search->files->rejection_reason =
        stz_pool_format_string(&search->locator->pool, "%s %s", path, reason);
    return stz_check_allocation(search->files->rejection_reason);
}

/*
 * Returns whether `file` has DWARF, or a symbol table that `files` does not have. Within one build,
 * symbol tables of equal size are taken to be identical.
 */
static bool adds_symbols(const struct stz_located_files *files, const struct stz_elf_file *file)
{
    size_t size = stz_elf_find_section_bytes(file, ".symtab").size;
    return stz_elf_has_dwarf(file) ||
           (!files->debug.elf && size &&
            size != stz_elf_find_section_bytes(&files->binary, ".symtab").size);
}

/*
 * Returns whether `path` is the same build as the binary and adds nothing to it. perf's cache
 * contains such a copy of every binary, and reading only the headers avoids loading it.
 */
static bool is_redundant_copy(const struct stz_located_files *files, const char *path)
{
    STZ_SCOPED(stz_elf_file) file = {0};
    return *files->binary.build_id.hex && stz_elf_file_open(path, STZ_ELF_LOAD_HEADERS, &file) &&
           stz_build_id_matches(files->binary.build_id.hex, &file.build_id) &&
           !adds_symbols(files, &file);
}

/*
 * Moves `*file` into the search result, as the binary or the debug file, if it is the same build
 * and adds information. The caller must close what is left in `*file`.
 */
static struct stz_error *evaluate_candidate(struct search *search, const char *path,
                                            struct stz_elf_file *file)
{
    struct stz_located_files *files = search->files;
    if (!is_same_build(search, file))
        return reject_file(search, path, "is from another build");
    const char *change = search->query ? search->query->known_change : NULL;
    if (search->query && !change)
        change = stz_file_identity_find_change(&search->query->identity, &file->identity);
    if (change)
        return reject_file(search, path, change);
    bool is_binary = !files->binary.elf && (search->accepts_any_file || stz_elf_has_code(file));
    if (!is_binary && (has_dwarf(search) || !adds_symbols(files, file)))
        return NULL;
    STZ_TRY(stz_check_allocation(path = stz_pool_duplicate_string(&search->locator->pool, path)));
    if (!files->binary.elf)
        files->path = path;
    if (!has_dwarf(search))
        files->dwarf_path = path;
    struct stz_elf_file *result = is_binary ? &files->binary : &files->debug;
    STZ_SWAP(*result, *file);
    if (!*search->build_id)
        search->build_id = result->build_id.hex;
    return NULL;
}

/* Opens and evaluates `path`. NULL means that allocating the path failed. */
static struct stz_error *try_path(struct search *search, const char *path)
{
    STZ_TRY(stz_check_allocation(path));
    STZ_SCOPED(stz_elf_file) file = {0};
    if (is_search_complete(search) || is_redundant_copy(search->files, path))
        return NULL;
    bool needs_checksum = !*search->build_id && search->has_checksum;
    enum stz_elf_load_mode mode = needs_checksum ? STZ_ELF_LOAD_ALL : STZ_ELF_LOAD_SYMBOLS;
    return stz_elf_file_open(path, mode, &file) ? evaluate_candidate(search, path, &file) : NULL;
}

/* Calls try_path with a printf-style path. */
#define TRY_PATH(search, ...)                                                                      \
    try_path(search, stz_pool_format_string(&(search)->scratch, __VA_ARGS__))

/* ---- Search locations ---- */

/* Tries `path` under `root`, and records a rejection if it exists but is unusable. */
static struct stz_error *try_path_under_root(struct search *search, const char *root,
                                             const char *path)
{
    const char *full_path = stz_pool_format_string(&search->scratch, "%s%s", root, path);
    STZ_TRY(try_path(search, full_path));
    if (search->files->path || access(full_path, F_OK) != 0)
        return NULL;
    return reject_file(search, full_path, "cannot be read as an ELF file");
}

/*
 * Tries the path of `query` under the symfs and then on this machine. Without a build ID, the local
 * file is used only if there is no symfs, the module does not come from a capture, and the file has
 * not changed.
 */
static struct stz_error *try_recorded_path(struct search *search,
                                           const struct stz_file_query *query)
{
    const char *path = query->module.path;
    enum stz_module_origin origin = query->origin;
    bool has_build_id = *search->build_id;
    if (strcmp(path, "[vdso]") == 0 && (has_build_id || origin == STZ_MODULE_LIVE)) {
        STZ_SCOPED(stz_elf_file) vdso = {0};
        return stz_elf_file_open_vdso(&vdso) ? evaluate_candidate(search, "the local vdso", &vdso)
                                             : NULL;
    }
    if (*path != '/' || stz_path_find_deleted_suffix(path))
        return NULL;
    const char *symfs = search->locator->symfs;
    if (*symfs)
        STZ_TRY(try_path_under_root(search, symfs, path));
    search->query = has_build_id ? NULL : query;
    if (has_build_id || (!*symfs && origin != STZ_MODULE_SAVED))
        STZ_TRY(try_path_under_root(search, "", path));
    search->query = NULL;
    return NULL;
}

static struct stz_error *try_user_directories(struct search *search, const char *path)
{
    if (stz_path_find_deleted_suffix(path))
        return NULL;
    STZ_EACH (directory, &search->locator->user_directories) {
        STZ_TRY(TRY_PATH(search, "%s/%s", *directory, path));
        STZ_TRY(TRY_PATH(search, "%s/%s", *directory, basename(path)));
    }
    return NULL;
}

/* Tries the .build-id layouts of distributions and of perf's cache in each debug directory. */
static struct stz_error *try_build_id_paths(struct search *search)
{
    static const char *const suffixes[] = {".debug", "", "/elf", "/debug", "/vdso"};
    const struct stz_elf_file *binary = &search->files->binary;
    const char *id = binary->elf ? binary->build_id.hex : search->build_id;
    if (!*id)
        return NULL;
    STZ_EACH (directory, &search->locator->debug_directories)
        for (size_t i = 0; i < STZ_COUNT_OF(suffixes); i++)
            STZ_TRY(try_path(
                search, stz_build_id_format_path(&search->scratch, *directory, id, suffixes[i])));
    return NULL;
}

/*
 * Stores the canonical form of `path` in `resolved_path`. Returns the length of its directory,
 * including the final slash, or 0 on failure.
 */
static int resolve_directory(const char *path, char resolved_path[PATH_MAX])
{
    return realpath(path, resolved_path) ? (int)(basename(resolved_path) - resolved_path) : 0;
}

/* Tries the file name in the binary's .gnu_debuglink section. */
static struct stz_error *try_debug_link(struct search *search, const char *recorded_path)
{
    Elf *binary = search->files->binary.elf;
    const char *debug_link = binary ? dwelf_elf_gnu_debuglink(binary, &search->checksum) : NULL;
    if (!debug_link)
        return NULL;
    search->has_checksum = true;
    char binary_path[PATH_MAX];
    int directory_length = resolve_directory(search->files->path, binary_path);
    STZ_TRY(TRY_PATH(search, "%.*s%s", directory_length, binary_path, debug_link));
    STZ_TRY(TRY_PATH(search, "%.*s.debug/%s", directory_length, binary_path, debug_link));
    directory_length = (int)(basename(recorded_path) - recorded_path);
    STZ_EACH (directory, &search->locator->debug_directories) {
        STZ_TRY(
            TRY_PATH(search, "%s/%.*s%s", *directory, directory_length, recorded_path, debug_link));
        STZ_TRY(TRY_PATH(search, "%s/%s", *directory, debug_link));
    }
    return NULL;
}

/* Sorts directory entries, so that the result does not depend on the file system. */
static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct stz_error *index_file(struct stz_debug_file_locator *locator, const char *path)
{
    STZ_SCOPED(stz_elf_file) file = {0};
    if (!stz_elf_file_open(path, STZ_ELF_LOAD_HEADERS, &file) || !*file.build_id.hex)
        return NULL;
    STZ_TRY(stz_check_allocation(path = stz_pool_duplicate_string(&locator->pool, path)));
    return STZ_PUSH(&locator->pool, &locator->indexed_files, {file.build_id, path});
}

static struct stz_error *index_directory(struct stz_debug_file_locator *locator,
                                         const char *directory)
{
    char *roots[] = {(char *)directory, NULL};
    FTS *traversal = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
    if (!traversal)
        return NULL;
    struct stz_error *error = NULL;
    for (FTSENT *entry; !error && (entry = fts_read(traversal));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            error = index_file(locator, entry->fts_path);
    fts_close(traversal);
    return error;
}

/* Tries every file with the expected build ID under the user's directories, indexing them first. */
static struct stz_error *try_indexed_files(struct search *search)
{
    struct stz_debug_file_locator *locator = search->locator;
    if (!*search->build_id || is_search_complete(search))
        return NULL;
    if (!locator->is_indexed)
        STZ_EACH (directory, &locator->user_directories)
            STZ_TRY(index_directory(locator, *directory));
    locator->is_indexed = true;
    STZ_EACH (file, &locator->indexed_files)
        if (stz_build_id_matches(search->build_id, &file->build_id))
            STZ_TRY(try_path(search, file->path));
    return NULL;
}

/* Finds the dwz file, by its path and then by its ID. */
static struct stz_error *locate_supplement(struct stz_debug_file_locator *locator,
                                           struct stz_located_files *files)
{
    struct stz_supplement_link link =
        stz_elf_read_supplement_link(stz_located_files_get_dwarf_file(files));
    const char *path = link.path;
    if (!path || !*link.id.hex)
        return NULL;

    STZ_SCOPED(stz_located_files) supplement_files = {0};
    STZ_SCOPED(search) search = {locator, .build_id = link.id.hex, .files = &supplement_files,
                                 .accepts_any_file = true};
    char dwarf_path[PATH_MAX];
    if (*path == '/')
        STZ_TRY(try_recorded_path(&search, &(struct stz_file_query){.module.path = path}));
    else
        STZ_TRY(TRY_PATH(&search, "%.*s%s", resolve_directory(files->dwarf_path, dwarf_path),
                         dwarf_path, path));
    STZ_TRY(try_build_id_paths(&search));
    STZ_TRY(try_indexed_files(&search));
    STZ_SWAP(files->supplement, supplement_files.binary);
    return NULL;
}

struct stz_error *stz_debug_file_locator_find_binary(struct stz_debug_file_locator *locator,
                                                     const struct stz_file_query *query,
                                                     struct stz_located_files *files)
{
    STZ_SCOPED(search) search = {locator, .build_id = query->module.build_id, .files = files};
    if (!query->substitute_path)
        return try_recorded_path(&search, query);
    search.query = *search.build_id ? NULL : query;
    return try_path(&search, query->substitute_path);
}

struct stz_error *stz_debug_file_locator_find_files(struct stz_debug_file_locator *locator,
                                                    const struct stz_file_query *query,
                                                    struct stz_located_files *files)
{
    const struct stz_module *module = &query->module;
    const char *build_id = *module->build_id ? module->build_id : files->binary.build_id.hex;
    STZ_SCOPED(search) search = {locator, .build_id = build_id, .files = files};
    if (!files->path)
        STZ_TRY(try_recorded_path(&search, query));
    STZ_TRY(try_user_directories(&search, module->path));
    STZ_TRY(try_build_id_paths(&search));
    STZ_TRY(try_debug_link(&search, module->path));
    STZ_TRY(try_indexed_files(&search));
    return locate_supplement(locator, files);
}
