/*
 * Loads ELF files into private memory and wraps libelf's section access. Sections that are not
 * needed stay as untouched zero pages, so file offsets remain valid in the image.
 */
#include "native/elf/elf_file.h"

#include "native/elf/dart_executable.h"
#include "util/parallel_for.h"

#include <sampletrie/limits.h>

#include <elfutils/libdwelf.h>
#include <link.h>
#include <lzma.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { XZ_MEMORY_LIMIT = 128 << 20, READ_CHUNK_SIZE = 16 << 20, MAX_READ_THREADS = 4 };

/* A smaller file is read at once, so that few files stay open. */
enum { MIN_PAGED_FILE_SIZE = 16 << 20 };

/*
 * An image is preceded by a page that ends with a pointer to its pager. So the pager can be found
 * from any libelf or libdw handle, none of which has a field for user data.
 */
static struct stz_pager **get_pager_slot(void *image)
{
    return (struct stz_pager **)image - 1;
}

struct stz_pager *stz_elf_get_pager(Elf *elf)
{
    char *image = elf_rawfile(elf, NULL);
    return image ? *get_pager_slot(image) : NULL;
}

void stz_elf_file_borrow_pager(struct stz_elf_file *file, struct stz_pager *pager)
{
    if (pager)
        *get_pager_slot(file->image) = pager;
}

void stz_elf_file_deinit(struct stz_elf_file *file)
{
    elf_end(file->elf);
    stz_pager_destroy(file->pager);
    size_t page_size = (size_t)getpagesize();
    if (file->image)
        munmap((char *)file->image - page_size, page_size + file->size);
    *file = (struct stz_elf_file){0};
}

bool stz_elf_file_allocate_image(size_t size, struct stz_elf_file *file)
{
    size_t page_size = (size_t)getpagesize();
    char *pages = size > SIZE_MAX - page_size
                      ? MAP_FAILED
                      : mmap(NULL, page_size + size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *file = (struct stz_elf_file){.image = pages == MAP_FAILED ? NULL : pages + page_size,
                                  .size = size};
    return file->image;
}

bool stz_elf_file_open_image(struct stz_elf_file *file)
{
    if (file->size >= sizeof(Elf64_Ehdr) && memcmp(file->image, ELFMAG, SELFMAG) == 0)
        file->elf = elf_memory(file->image, file->size);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header)) {
        stz_elf_file_deinit(file);
        return false;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = stz_build_id_from_bytes(id, (size_t)size);
    else if (file->header.e_type == ET_REL) /* a DWARF 5 supplementary file has only a checksum */
        file->build_id = stz_elf_read_supplement_link(file).id;
    return true;
}

/* ---- Opening a path ---- */

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_section_required(const struct stz_elf_section *section, enum stz_elf_load_mode mode)
{
    static const char *const used_prefixes[] = {
        ".data.rel.ro.gopclntab",
        ".debug_abbrev",
        ".debug_addr",
        ".debug_cu_index",
        ".debug_frame",
        ".debug_info",
        ".debug_line",
        ".debug_ranges",
        ".debug_rnglists",
        ".debug_str",
        ".debug_sup",
        ".debug_types",
        ".eh_frame",
        ".gnu_debug",
        ".go.module",
        ".gopclntab",
        ".iplt",
        ".plt",
        ".zdebug_",
    };
    if (mode == STZ_ELF_LOAD_HEADERS)
        return section->header.sh_type == SHT_NOTE || strcmp(section->name, ".shstrtab") == 0 ||
               strcmp(section->name, ".debug_sup") == 0;
    if (mode == STZ_ELF_LOAD_NO_DWARF && has_prefix(section->name, ".debug_"))
        return false;
    if (mode == STZ_ELF_LOAD_ALL || section->header.sh_type != SHT_PROGBITS)
        return true;
    for (size_t i = 0; i < STZ_COUNT_OF(used_prefixes); i++)
        if (has_prefix(section->name, used_prefixes[i]))
            return true;
    return false;
}

/* These are the sections that native/dwarf/dwarf_paging.h loads on demand. */
static bool is_section_deferrable(const struct stz_elf_section *section)
{
    static const char *const names[] = {".debug_info", ".debug_info.dwo", ".debug_line",
                                        ".debug_str", ".debug_str.dwo"};
    for (size_t i = 0; i < STZ_COUNT_OF(names); i++)
        if (strcmp(section->name, names[i]) == 0)
            return section->header.sh_size > 0;
    return false;
}

/* Compressed sections, and a file that has only strings, are copied whole before they are used. */
static bool should_use_pager(const struct stz_elf_file *headers, enum stz_elf_load_mode mode)
{
    return mode == STZ_ELF_LOAD_SYMBOLS && headers->size >= MIN_PAGED_FILE_SIZE &&
           !stz_elf_has_compressed_section(headers) &&
           (stz_elf_has_section(headers, ".debug_info") ||
            stz_elf_has_section(headers, ".debug_cu_index"));
}

/* Iterates over the byte ranges to read, which lie between the skipped and deferred ones. */
struct range_iterator {
    const struct stz_elf_file *headers;
    enum stz_elf_load_mode mode;
    struct stz_pager *pager; /* receives the deferred ranges; NULL to defer nothing */
    struct stz_elf_section section;
    size_t next_start;
};

/* Always stores a range in [`*start`, `*end`), and returns false if that is the final one. */
static bool find_next_range(struct range_iterator *iterator, size_t *start, size_t *end)
{
    const GElf_Shdr *header = &iterator->section.header;
    size_t file_size = iterator->headers->size;
    *start = iterator->next_start;
    while (stz_elf_get_next_section(iterator->headers, &iterator->section)) {
        if (header->sh_type == SHT_NOBITS || header->sh_offset < *start ||
            header->sh_offset > file_size || header->sh_size > file_size - header->sh_offset)
            continue;
        size_t gap_start = header->sh_offset, gap_end = gap_start + header->sh_size;
        if (iterator->pager && is_section_deferrable(&iterator->section)) {
            gap_end--; /* the last byte shows whether the last string is terminated */
            stz_pager_defer_range(iterator->pager, &gap_start, &gap_end);
        } else if (is_section_required(&iterator->section, iterator->mode)) {
            continue;
        }
        if (gap_start < gap_end) {
            *end = gap_start;
            iterator->next_start = gap_end;
            return true;
        }
    }
    *end = file_size;
    return false;
}

/* A byte range to read from `fd` to the same offset in `image`. */
struct range_copy {
    int fd;
    char *image;
    size_t start, end;
};

/* A parallel task: reads chunk `index` of a struct range_copy. */
static struct stz_error *read_chunk(void *context, size_t index)
{
    const struct range_copy *copy = context;
    size_t start = copy->start + index * READ_CHUNK_SIZE;
    size_t size = STZ_MIN(copy->end - start, READ_CHUNK_SIZE);
    /* Populating the pages at once is faster than a fault for each. A failure is harmless. */
    size_t page_offset = start % (size_t)getpagesize();
    if (copy->end - copy->start > READ_CHUNK_SIZE)
        madvise(copy->image + start - page_offset, size + page_offset, MADV_HUGEPAGE);
    madvise(copy->image + start - page_offset, size + page_offset, MADV_POPULATE_WRITE);
    if (pread(copy->fd, copy->image + start, size, (off_t)start) == (ssize_t)size)
        return NULL;
    return STZ_MALFORMED("cannot read %zu bytes at offset %zu", size, start);
}

static bool read_range(struct range_copy *copy)
{
    size_t chunk_count = (copy->end - copy->start + READ_CHUNK_SIZE - 1) / READ_CHUNK_SIZE;
    STZ_AUTO(stz_error) *error =
        stz_parallel_run_tasks(chunk_count, MAX_READ_THREADS, read_chunk, copy);
    return !error;
}

/* Returns whether the ranges of `iterator` fit in half of physical memory. */
static bool fits_in_memory(struct range_iterator iterator)
{
    size_t max_size = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)getpagesize();
    size_t start, end, required_size = 0;
    for (bool has_next_range = iterator.headers->size > max_size; has_next_range;
         required_size += end - start)
        has_next_range = find_next_range(&iterator, &start, &end);
    return required_size <= max_size;
}

/*
 * Copies the required ranges of `fd` into the image of `file`. `headers` is the same file, opened
 * only to list its sections. The file is never mapped, because a mapping would change, or raise
 * SIGBUS, if the file were overwritten.
 */
static bool load_image(int fd, const struct stz_elf_file *headers, enum stz_elf_load_mode mode,
                       struct stz_elf_file *file)
{
    if (!stz_elf_file_allocate_image(headers->size, file))
        return false;
    if (should_use_pager(headers, mode))
        file->pager = stz_pager_create(fd, file->image, file->size);
    struct range_iterator iterator = {headers, mode, file->pager};
    if (mode == STZ_ELF_LOAD_SYMBOLS && !fits_in_memory(iterator)) {
        stz_pager_destroy(STZ_MOVE(file->pager));
        iterator = (struct range_iterator){headers, STZ_ELF_LOAD_NO_DWARF};
    }
    stz_elf_file_borrow_pager(file, file->pager);
    file->load_mode = iterator.mode;
    struct range_copy copy = {fd, file->image};
    bool is_loaded = fits_in_memory(iterator);
    for (bool has_next_range = true; is_loaded && has_next_range;) {
        has_next_range = find_next_range(&iterator, &copy.start, &copy.end);
        is_loaded = read_range(&copy);
    }
    return is_loaded;
}

bool stz_elf_file_open(const char *path, enum stz_elf_load_mode mode, struct stz_elf_file *file)
{
    char executable_path[PATH_MAX];
    if (stz_dart_executable_parse_snapshot_path(path, executable_path))
        return stz_dart_executable_open_snapshot(executable_path, file);
    *file = (struct stz_elf_file){0};
    elf_version(EV_CURRENT);
    int fd = stz_file_open_regular(path);
    if (fd < 0)
        return false;
    int64_t modification_time = stz_file_identity_from_fd(fd).modification_time;
    off_t size = lseek(fd, 0, SEEK_END);
    struct stz_elf_file headers = {elf_begin(fd, ELF_C_READ, NULL), .size = (size_t)size};
    bool is_loaded =
        size > 0 && elf_kind(headers.elf) == ELF_K_ELF && load_image(fd, &headers, mode, file);
    file->identity = stz_file_identity_from_fd(fd);
    if (!is_loaded || file->identity.modification_time != modification_time ||
        lseek(fd, 0, SEEK_END) != size)
        stz_elf_file_deinit(file);
    stz_elf_file_deinit(&headers);
    close(fd);
    return stz_elf_file_open_image(file);
}

/* ---- Opening embedded files ---- */

bool stz_elf_file_open_vdso(struct stz_elf_file *file)
{
    elf_version(EV_CURRENT);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const ElfW(Ehdr) *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!vdso ||
        !stz_elf_file_allocate_image(vdso->e_shoff + vdso->e_shnum * sizeof(ElfW(Shdr)), file))
        return false;
    memcpy(file->image, vdso, file->size);
    return stz_elf_file_open_image(file);
}

bool stz_elf_file_open_mini_debug_info(const struct stz_elf_file *binary, struct stz_elf_file *file)
{
    struct stz_cursor compressed = stz_elf_find_section_bytes(binary, ".gnu_debugdata");
    if (!compressed.size || !stz_elf_file_allocate_image(STZ_MAX_EXPANSION(compressed.size), file))
        return false;
    uint64_t memory_limit = XZ_MEMORY_LIMIT;
    size_t decompressed_size = 0;
    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, compressed.bytes, &compressed.position,
                                  compressed.size, file->image, &decompressed_size,
                                  file->size) == LZMA_OK)
        return stz_elf_file_open_image(file);
    stz_elf_file_deinit(file);
    return false;
}

/* ---- Sections ---- */

bool stz_elf_get_next_section(const struct stz_elf_file *file, struct stz_elf_section *section)
{
    size_t name_table_index;
    if (!file->elf || elf_getshdrstrndx(file->elf, &name_table_index) != 0)
        return false;
    section->handle = elf_nextscn(file->elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header))
        return false;
    const char *name = elf_strptr(file->elf, name_table_index, section->header.sh_name);
    section->name = name ? name : "";
    return true;
}

bool stz_elf_find_section(const struct stz_elf_file *file, const char *name,
                          struct stz_elf_section *section)
{
    for (*section = (struct stz_elf_section){0}; stz_elf_get_next_section(file, section);)
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return true;
    return false;
}

bool stz_elf_has_section(const struct stz_elf_file *file, const char *name)
{
    struct stz_elf_section section;
    return stz_elf_find_section(file, name, &section);
}

struct stz_cursor stz_elf_get_section_bytes(const struct stz_elf_file *file,
                                            const struct stz_elf_section *section)
{
    struct stz_cursor cursor = stz_cursor_from_bytes(file->image, file->size, 0);
    stz_cursor_read_array(&cursor, section->header.sh_offset, 1);
    return stz_cursor_read_slice(&cursor, section->header.sh_size);
}

struct stz_cursor stz_elf_find_section_bytes(const struct stz_elf_file *file, const char *name)
{
    struct stz_elf_section section;
    if (!stz_elf_find_section(file, name, &section))
        return (struct stz_cursor){.overrun = true};
    return stz_elf_get_section_bytes(file, &section);
}

bool stz_elf_has_compressed_section(const struct stz_elf_file *file)
{
    for (struct stz_elf_section section = {0}; stz_elf_get_next_section(file, &section);)
        if (section.header.sh_flags & SHF_COMPRESSED)
            return true;
    return false;
}

bool stz_elf_has_dwarf(const struct stz_elf_file *file)
{
    return stz_elf_has_section(file, ".debug_info") || stz_elf_has_section(file, ".zdebug_info");
}

struct stz_supplement_link stz_elf_read_supplement_link(const struct stz_elf_file *file)
{
    struct stz_cursor section = stz_elf_find_section_bytes(file, ".gnu_debugaltlink");
    bool is_standard = !section.size, is_supplementary = false;
    if (is_standard) {
        section = stz_elf_find_section_bytes(file, ".debug_sup");
        stz_cursor_read_u16(&section); /* version */
        is_supplementary = stz_cursor_read_unsigned(&section, 1);
    }
    const char *path = stz_cursor_read_string(&section);
    uint64_t id_size =
        is_standard ? stz_cursor_read_varint(&section) : stz_cursor_get_remaining(&section);
    const uint8_t *id = stz_cursor_read_array(&section, id_size, 1);
    if (section.overrun)
        return (struct stz_supplement_link){0};
    return (struct stz_supplement_link){is_supplementary ? NULL : path,
                                        stz_build_id_from_bytes(id, id_size)};
}

bool stz_elf_has_code(const struct stz_elf_file *file)
{
    for (struct stz_elf_section section = {0}; stz_elf_get_next_section(file, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR)
            return section.header.sh_type != SHT_NOBITS;
    return file->header.e_phnum > 0;
}
