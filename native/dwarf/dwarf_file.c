/*
 * libdw decompresses every debug section with zlib, and does not support zstd before version 0.189.
 * So if a file has compressed sections, libdw instead receives a synthetic ELF image that contains
 * only the required sections, decompressed in parallel.
 */
#include "native/dwarf/dwarf_file.h"

#include "native/dwarf/dwarf_paging.h"
#include "util/parallel_for.h"

#include <sampletrie/limits.h>

#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static const char *const required_sections[STZ_DEBUG_SECTION_COUNT] = {
    [STZ_DEBUG_INFO] = ".debug_info",
    [STZ_DEBUG_ABBREV] = ".debug_abbrev",
    [STZ_DEBUG_LINE] = ".debug_line",
    [STZ_DEBUG_LINE_STR] = ".debug_line_str",
    [STZ_DEBUG_STR] = ".debug_str",
    [STZ_DEBUG_ADDR] = ".debug_addr",
    [STZ_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [STZ_DEBUG_RANGES] = ".debug_ranges",
    [STZ_DEBUG_RNGLISTS] = ".debug_rnglists",
    [STZ_DEBUG_FRAME] = ".debug_frame",
    [STZ_DEBUG_TYPES] = ".debug_types",
    [STZ_DEBUG_CU_INDEX] = ".debug_cu_index",
};

enum {
    SECTION_NAME_SIZE = 24,
    NAME_TABLE_INDEX = 1,
    FIRST_DEBUG_INDEX = 2,
    BYTES_PER_THREAD = 4 << 20
};

/* The start of the synthetic image. The sections' contents follow it. */
struct image_header {
    Elf64_Ehdr header;
    Elf64_Shdr sections[FIRST_DEBUG_INDEX + STZ_COUNT_OF(required_sections)];
    char names[FIRST_DEBUG_INDEX + STZ_COUNT_OF(required_sections)][SECTION_NAME_SIZE];
};

struct debug_section {
    const uint8_t *bytes; /* as stored in the file, after any compression header */
    size_t stored_size;
    uint64_t size;        /* after decompression; 0 if the section is absent */
    uint32_t compression; /* an ELFCOMPRESS_* value; 0 for none */
    void *destination;    /* in the synthetic image */
};

/*
 * Finds the section `id`, under its name in a .dwo file if `is_split` is set. Returns a zeroed
 * result if it is absent, truncated or exceeds the expansion limit.
 */
static struct debug_section find_debug_section(const struct stz_elf_file *elf, size_t id,
                                               bool is_split)
{
    char name[SECTION_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", required_sections[id],
             is_split && id != STZ_DEBUG_CU_INDEX ? ".dwo" : "");
    struct stz_elf_section elf_section;
    if (!stz_elf_find_section(elf, name, &elf_section))
        return (struct debug_section){0};
    struct stz_cursor cursor = stz_elf_get_section_bytes(elf, &elf_section);
    struct debug_section section = {.size = cursor.size};
    if (elf_section.header.sh_flags & SHF_COMPRESSED) {
        struct stz_cursor header = stz_cursor_read_slice(&cursor, sizeof(Elf64_Chdr));
        section.compression = stz_cursor_read_u32(&header);
        stz_cursor_read_u32(&header); /* ch_reserved */
        section.size = stz_cursor_read_u64(&header);
    }
    section.stored_size = stz_cursor_get_remaining(&cursor);
    section.bytes = stz_cursor_read_array(&cursor, section.stored_size, 1);
    return section.bytes && section.size <= STZ_MAX_EXPANSION(section.stored_size)
               ? section
               : (struct debug_section){0};
}

/* Decompresses or copies `section`. Returns false unless that yields exactly its declared size. */
static bool decompress_section(const struct debug_section *section)
{
    void *destination = section->destination;
    if (section->compression == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(destination, section->size, section->bytes, section->stored_size) ==
               section->size;
    if (section->compression != ELFCOMPRESS_ZLIB)
        return section->size == section->stored_size &&
               memcpy(destination, section->bytes, section->size);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool is_complete = decompressor && libdeflate_zlib_decompress(
                                           decompressor, section->bytes, section->stored_size,
                                           destination, section->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_complete;
}

/* Returns to the kernel the pages that lie entirely within the compressed bytes of `section`. */
static void release_compressed_pages(const struct debug_section *section)
{
    size_t page_size = (size_t)getpagesize(),
           alignment_padding = -(uintptr_t)section->bytes % page_size;
    if (section->compression && section->stored_size > alignment_padding)
        madvise((void *)(section->bytes + alignment_padding),
                (section->stored_size - alignment_padding) / page_size * page_size, MADV_DONTNEED);
}

static struct stz_error *run_decompression_task(void *sections, size_t index)
{
    const struct debug_section *section = (const struct debug_section *)sections + index;
    if (!section->size)
        return NULL;
    if (!decompress_section(section))
        return STZ_MALFORMED("section %s does not decompress to its declared size of %ju bytes",
                             required_sections[index], (uintmax_t)section->size);
    release_compressed_pages(section);
    return NULL;
}

static void init_image_header(struct image_header *image_header)
{
    image_header->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
    };
    image_header->header.e_shoff = offsetof(struct image_header, sections);
    image_header->header.e_shnum = STZ_COUNT_OF(image_header->sections);
    image_header->header.e_shstrndx = NAME_TABLE_INDEX;
    image_header->sections[NAME_TABLE_INDEX] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct image_header, names),
        .sh_size = sizeof image_header->names,
    };
}

static void add_section_header(struct image_header *image_header, size_t id, size_t offset,
                               size_t size)
{
    memcpy(image_header->names[FIRST_DEBUG_INDEX + id], required_sections[id],
           strlen(required_sections[id]) + 1);
    image_header->sections[FIRST_DEBUG_INDEX + id] = (Elf64_Shdr){
        .sh_name = (Elf64_Word)((FIRST_DEBUG_INDEX + id) * SECTION_NAME_SIZE),
        .sh_type = SHT_PROGBITS,
        .sh_offset = offset,
        .sh_size = size,
    };
}

/* Returns whether `elf` is a dwz file whose modules share strings but no DIEs. */
static bool has_only_strings(const struct stz_elf_file *elf)
{
    return elf->header.e_type == ET_REL && !stz_elf_has_dwarf(elf) &&
           stz_elf_has_section(elf, ".debug_str");
}

static bool build_decompressed_image(const struct stz_elf_file *elf, bool is_split,
                                     struct stz_elf_file *decompressed)
{
    struct debug_section sections[STZ_COUNT_OF(required_sections)];
    size_t size = sizeof(struct image_header);
    for (size_t i = 0; i < STZ_COUNT_OF(required_sections); i++) {
        sections[i] = find_debug_section(elf, i, is_split);
        size += sections[i].size;
    }
    if (!stz_elf_file_allocate_image(size + 1, decompressed)) /* a NUL ends any string */
        return false;

    madvise(decompressed->image, size, MADV_HUGEPAGE);
    struct image_header *image_header = decompressed->image;
    init_image_header(image_header);
    image_header->header.e_type = elf->header.e_type;
    image_header->header.e_machine = elf->header.e_machine;
    size_t offset = sizeof *image_header;
    for (size_t i = 0; i < STZ_COUNT_OF(required_sections); i++) {
        if (!sections[i].size)
            continue;
        sections[i].destination = (char *)decompressed->image + offset;
        add_section_header(image_header, i, offset, sections[i].size);
        offset += sections[i].size;
    }
    /* libdw rejects a file that has only strings, so the final NUL serves as a .debug_frame. */
    if (!is_split && has_only_strings(elf))
        add_section_header(image_header, STZ_DEBUG_FRAME, size, 1);

    STZ_AUTO(stz_error) *error =
        stz_parallel_run_tasks(STZ_COUNT_OF(required_sections), 1 + size / BYTES_PER_THREAD,
                               run_decompression_task, sections);
    return !error && stz_elf_file_open_image(decompressed);
}

/*
 * Returns whether `elf` has a compressed section and a layout that this file can write: 64-bit
 * little-endian. libdw decompresses all other files itself.
 */
static bool should_decompress(const struct stz_elf_file *elf)
{
    if (__BYTE_ORDER != __LITTLE_ENDIAN || elf->header.e_ident[EI_DATA] != ELFDATA2LSB ||
        elf->header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    return stz_elf_has_compressed_section(elf);
}

bool stz_dwarf_file_open(const struct stz_elf_file *elf, struct stz_dwarf_file *file)
{
    *file = (struct stz_dwarf_file){0};
    if (!should_decompress(elf) && !has_only_strings(elf))
        file->dwarf = dwarf_begin_elf(elf->elf, DWARF_C_READ, NULL);
    else if (build_decompressed_image(elf, false, &file->image))
        file->dwarf = dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL);
    if (!file->dwarf)
        stz_dwarf_file_deinit(file);
    stz_dwarf_load_unit_headers(file->dwarf);
    return file->dwarf;
}

/* Points `data`, which may be NULL, at the bytes of the section `id`. */
static void set_section_data(Elf_Data *data, size_t id, struct stz_cursor bytes)
{
    if (!data)
        return;
    /* libdw does not check that a string ends within its section. */
    while (id == STZ_DEBUG_STR && bytes.size && bytes.bytes[bytes.size - 1])
        bytes.size--;
    data->d_buf = (void *)bytes.bytes;
    data->d_size = bytes.size;
}

/*
 * The image has one placeholder byte for each section, and libelf's data descriptors are then
 * pointed at the real bytes. Which of the two descriptors libdw reads depends on its version.
 */
bool stz_dwarf_file_open_sections(const struct stz_debug_sections *sections,
                                  struct stz_dwarf_file *file)
{
    *file = (struct stz_dwarf_file){0};
    if (!stz_elf_file_allocate_image(sizeof(struct image_header), &file->image))
        return false;
    init_image_header(file->image.image);
    stz_elf_file_borrow_pager(&file->image, sections->pager);
    stz_pager_load_bytes(sections->pager, sections->bytes[STZ_DEBUG_INFO].bytes,
                         sections->bytes[STZ_DEBUG_INFO].size);
    for (size_t i = 0; i < STZ_DEBUG_SECTION_COUNT; i++)
        if (sections->bytes[i].size)
            add_section_header(file->image.image, i, 0, 1);
    if (!stz_elf_file_open_image(&file->image))
        return false;
    for (size_t i = 0; i < STZ_DEBUG_SECTION_COUNT; i++) {
        if (!sections->bytes[i].size)
            continue;
        Elf_Scn *section = elf_getscn(file->image.elf, FIRST_DEBUG_INDEX + i);
        set_section_data(elf_getdata(section, NULL), i, sections->bytes[i]);
        set_section_data(elf_rawdata(section, NULL), i, sections->bytes[i]);
    }
    if (!(file->dwarf = dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL)))
        stz_dwarf_file_deinit(file);
    return file->dwarf;
}

bool stz_debug_sections_read_split(const struct stz_elf_file *elf,
                                   struct stz_elf_file *decompressed,
                                   struct stz_debug_sections *sections)
{
    sections->pager = elf->pager;
    bool is_compressed = should_decompress(elf);
    if (is_compressed && !build_decompressed_image(elf, true, decompressed))
        return false;
    for (size_t i = 0; i < STZ_DEBUG_SECTION_COUNT; i++) {
        struct debug_section section =
            find_debug_section(is_compressed ? decompressed : elf, i, !is_compressed);
        if (section.compression)
            return false;
        sections->bytes[i] = stz_cursor_from_bytes(section.bytes, section.stored_size, 0);
    }
    return true;
}

struct stz_cursor stz_dwarf_find_section_bytes(Dwarf *dwarf, const char *name)
{
    struct stz_elf_file file = {.elf = dwarf_getelf(dwarf)};
    for (struct stz_elf_section section = {0}; stz_elf_get_next_section(&file, &section);) {
        if (strcmp(section.name + strspn(section.name, ".z"), name) != 0)
            continue;
        const Elf_Data *data = elf_getdata(section.handle, NULL);
        if (data && data->d_buf)
            return stz_cursor_from_bytes(data->d_buf, data->d_size, 0);
    }
    return (struct stz_cursor){.overrun = true};
}

void stz_dwarf_set_supplement(Dwarf *dwarf, Dwarf *supplement)
{
    dwarf_setalt(dwarf, supplement);
    if (supplement)
        dwarf_setalt(supplement, supplement);
}

void stz_dwarf_file_deinit(struct stz_dwarf_file *file)
{
    dwarf_end(file->dwarf);
    file->dwarf = NULL;
    stz_elf_file_deinit(&file->image);
}
