/*
 * An ELF file in memory, and access to its sections. Only its pager keeps a file descriptor open. A
 * zeroed file is closed, and behaves as if it had no sections.
 */
#ifndef STZ_NATIVE_ELF_ELF_FILE_H
#define STZ_NATIVE_ELF_ELF_FILE_H

#include "native/elf/build_id.h"
#include "native/elf/pager.h"
#include "native/file_identity.h"
#include "util/cursor.h"

#include <gelf.h>

/* Which sections are read. The others may appear in the image as zeros. */
enum stz_elf_load_mode {
    STZ_ELF_LOAD_ALL,
    STZ_ELF_LOAD_SYMBOLS,  /* those that symbolization and unwinding use */
    STZ_ELF_LOAD_NO_DWARF, /* as STZ_ELF_LOAD_SYMBOLS, but without any DWARF */
    STZ_ELF_LOAD_HEADERS,  /* the headers, section names and notes, including the build ID */
};

struct stz_elf_file {
    Elf *elf; /* NULL if closed */
    GElf_Ehdr header;
    struct stz_build_id build_id;
    void *image;             /* a copy of the file's bytes */
    size_t size;             /* of `image`, in bytes */
    struct stz_pager *pager; /* owned; NULL unless parts of `image` are read on demand */
    enum stz_elf_load_mode load_mode;
    struct stz_file_identity identity; /* when it was read; zeroed unless it was opened by path */
};

/*
 * Opens `path` as `*file`, reading the sections that `mode` selects. STZ_ELF_LOAD_SYMBOLS leaves
 * most uncompressed DWARF of a large file to `file->pager`, and omits DWARF if the rest would fill
 * over half of physical memory. Returns false and leaves `*file` closed unless it is a readable,
 * regular ELF file that fits in that limit and does not change during the call.
 */
bool stz_elf_file_open(const char *path, enum stz_elf_load_mode mode, struct stz_elf_file *file);

/*
 * Opens a copy of this process's vdso as `*file`, which must be closed. Returns false on failure.
 */
bool stz_elf_file_open_vdso(struct stz_elf_file *file);

/*
 * Opens the MiniDebugInfo of `binary` as `*file`, which must be closed. That is the xz-compressed
 * ELF file of symbols that Fedora and others embed in stripped binaries. Returns false if it is
 * absent or corrupt.
 */
bool stz_elf_file_open_mini_debug_info(const struct stz_elf_file *binary,
                                       struct stz_elf_file *file);

/* Closes and zeroes `file`, which may already be closed. */
void stz_elf_file_deinit(struct stz_elf_file *file);

/*
 * Initializes `*file` with a zeroed image of `size` bytes, for the caller to fill and then pass to
 * stz_elf_file_open_image. Returns false when out of memory.
 */
bool stz_elf_file_allocate_image(size_t size, struct stz_elf_file *file);

/* Parses the image of `file`. Returns false and frees the image if it is not an ELF file. */
bool stz_elf_file_open_image(struct stz_elf_file *file);

/*
 * Makes stz_elf_get_pager return `pager` for `file`, whose sections are in the image of that pager.
 * `pager` may be NULL, and otherwise must outlive `file`.
 */
void stz_elf_file_borrow_pager(struct stz_elf_file *file, struct stz_pager *pager);

/* Returns the pager for the sections of `elf`, the handle of a struct stz_elf_file, or NULL. */
struct stz_pager *stz_elf_get_pager(Elf *elf);

/* A section header. Its pointers are valid until the file is closed. */
struct stz_elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name; /* "" if unreadable */
};

/*
 * Advances `*section` to the next section of `file`, or to the first if it is zeroed. Returns false
 * after the last.
 */
bool stz_elf_get_next_section(const struct stz_elf_file *file, struct stz_elf_section *section);

/*
 * Stores in `*section` the first section of `file` that is called `name` and has content (is not
 * SHT_NOBITS). Returns false if there is none.
 */
bool stz_elf_find_section(const struct stz_elf_file *file, const char *name,
                          struct stz_elf_section *section);

/* Returns whether `file` has a section that is called `name` and has content. */
bool stz_elf_has_section(const struct stz_elf_file *file, const char *name);

/*
 * Returns a cursor over the bytes of `section` in `file`, without decompressing them. The cursor is
 * overrun if the section extends past the end of the file.
 */
struct stz_cursor stz_elf_get_section_bytes(const struct stz_elf_file *file,
                                            const struct stz_elf_section *section);

/*
 * Like stz_elf_get_section_bytes, for the section of `file` that is called `name`. The cursor is
 * empty and overrun if there is none.
 */
struct stz_cursor stz_elf_find_section_bytes(const struct stz_elf_file *file, const char *name);

/* Returns whether a section of `file` has the flag SHF_COMPRESSED. */
bool stz_elf_has_compressed_section(const struct stz_elf_file *file);

/* Returns whether `file` has a .debug_info or .zdebug_info section. */
bool stz_elf_has_dwarf(const struct stz_elf_file *file);

/* A reference to the supplementary file into which dwz moved shared DWARF. */
struct stz_supplement_link {
    const char *path;       /* points into the file; NULL if it has no such reference */
    struct stz_build_id id; /* the supplementary file's build ID or checksum; may be empty */
};

/*
 * Reads .gnu_debugaltlink or .debug_sup of `file`. In a supplementary file itself, the path is NULL
 * and the ID is its own checksum.
 */
struct stz_supplement_link stz_elf_read_supplement_link(const struct stz_elf_file *file);

/* Returns whether `file` contains machine code, which a separate debug file does not. */
bool stz_elf_has_code(const struct stz_elf_file *file);

#endif
