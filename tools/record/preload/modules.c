/*
 * Module lookups take no loader lock. Startup modules are in a sorted table. Dynamic modules are
 * found with _dl_find_object and identified by fingerprint in every stack, which also covers the
 * modules that glibc loads internally.
 */
#include "tools/record/preload/modules.h"

#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/workspace.h"
#include "util/map.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXECUTABLE_LINK "/proc/thread-self/exe"

enum {
    MAX_STARTUP_MODULES = 1024,
    MAX_SENT_DYNAMIC_MODULES = 1024,
    MAX_NOTES_SIZE = 256,
    UNLOAD_COUNT_BITS = 12,
};

/* The program headers of a loaded ELF file. */
struct loaded_elf {
    uint64_t load_bias; /* the run-time address minus the link-time address */
    const Elf64_Phdr *segments;
    size_t segment_count;
    uint64_t name_address; /* of the path string that the loader keeps */
    bool is_pinned;        /* it cannot be unloaded now, so it is safe to read directly */
};

static struct startup_module {
    struct stz_loaded_module module;
    struct loaded_elf elf;
    atomic_bool is_sent;
} startup_modules[MAX_STARTUP_MODULES]; /* sorted by address */
static size_t startup_module_count;

/*
 * A ring of the dynamic modules whose mappings have been sent. When it is full, the oldest entry is
 * overwritten, and that module is sent again on its next use. A fingerprint of 0 marks an
 * invalidated entry.
 */
static struct sent_dynamic_module {
    _Atomic uint64_t fingerprint, code_start, code_end;
    atomic_bool has_build_id;
} sent_dynamic_modules[MAX_SENT_DYNAMIC_MODULES];
static atomic_size_t sent_dynamic_count;
/* By a hash of the code address: how often a module was unloaded from there. */
static _Atomic uint32_t unload_counts[1 << UNLOAD_COUNT_BITS];

bool stz_memory_try_read(uint64_t address, void *destination, size_t size)
{
    struct iovec local_range = {destination, size},
                 remote_range = {stz_pointer_from_address(address), size};
    return process_vm_readv(gettid(), &local_range, 1, &remote_range, 1, 0) == (ssize_t)size;
}

static bool read_module_memory(const struct loaded_elf *elf, uint64_t address, void *destination,
                               size_t size)
{
    return elf->is_pinned ? memcpy(destination, stz_pointer_from_address(address), size) != NULL
                          : stz_memory_try_read(address, destination, size);
}

static bool is_code_segment(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

/* Finds the code range and the call frame information of `elf`. */
static struct stz_loaded_module describe_module(const struct loaded_elf *elf)
{
    uint64_t code_start = UINT64_MAX, code_end = 0, eh_frame_hdr_address = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (is_code_segment(segment)) {
            code_start = STZ_MIN(code_start, segment->p_vaddr);
            code_end = segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            eh_frame_hdr_address = segment->p_vaddr;
        }
    }
    struct stz_loaded_module module = {
        .code_start = elf->load_bias + code_start,
        .code_size = code_end ? code_end - code_start : 0,
        .cfi.overrun = true, /* lookups fail, unless the segment is found below */
    };
    for (size_t i = 0; eh_frame_hdr_address && i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        uint64_t start = elf->load_bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD &&
            eh_frame_hdr_address - segment->p_vaddr < segment->p_memsz)
            module.cfi = stz_eh_frame_seek_cursor(
                stz_cursor_from_bytes(stz_pointer_from_address(start), segment->p_memsz, start),
                elf->load_bias + eh_frame_hdr_address);
    }
    return module;
}

/* Copies the GNU build id note of `elf`, if it has one, to `mapping`. */
static void read_build_id(const struct loaded_elf *elf, struct stz_event_mapping *mapping)
{
    mapping->build_id_size = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        uint8_t bytes[MAX_NOTES_SIZE];
        struct stz_cursor notes =
            stz_cursor_from_bytes(bytes, STZ_MIN(segment->p_memsz, sizeof bytes), 0);
        if (segment->p_type != PT_NOTE ||
            !read_module_memory(elf, elf->load_bias + segment->p_vaddr, bytes, notes.size))
            continue;
        size_t padding_mask = segment->p_align == sizeof(uint64_t) ? 7 : 3;
        while (stz_cursor_get_remaining(&notes)) {
            uint32_t name_size = stz_cursor_read_u32(&notes),
                     descriptor_size = stz_cursor_read_u32(&notes);
            uint32_t type = stz_cursor_read_u32(&notes);
            const uint8_t *name = stz_cursor_read_array(&notes, name_size, 1);
            stz_cursor_read_array(&notes, -notes.position & padding_mask, 1);
            const uint8_t *descriptor = stz_cursor_read_array(&notes, descriptor_size, 1);
            stz_cursor_read_array(&notes, -notes.position & padding_mask, 1);
            if (descriptor && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
                memcmp(name, ELF_NOTE_GNU, name_size) == 0 &&
                descriptor_size <= sizeof mapping->build_id) {
                memcpy(mapping->build_id, descriptor, descriptor_size);
                mapping->build_id_size = descriptor_size;
                return;
            }
        }
    }
}

/*
 * Copies the path that the loader has for `elf` to `mapping->path`. No read crosses a page
 * boundary, because the page after the string may be unmapped.
 */
static void read_loader_path(const struct loaded_elf *elf, struct stz_event_mapping *mapping)
{
    enum { READ_SIZE = 64 };
    size_t length = 0;
    for (size_t size; length + READ_SIZE < sizeof mapping->path; length += size) {
        size = STZ_MIN(READ_SIZE,
                       STZ_MIN_PAGE_SIZE - (elf->name_address + length) % STZ_MIN_PAGE_SIZE);
        if (!read_module_memory(elf, elf->name_address + length, mapping->path + length, size))
            break;
        if (memchr(mapping->path + length, '\0', size))
            return;
    }
    mapping->path[length] = '\0';
}

/* Writes `number` in `base`, and returns the end. snprintf is not async-signal-safe. */
static char *append_number(char *text, uint64_t number, unsigned base)
{
    uint64_t divisor = 1;
    while (number / divisor >= base)
        divisor *= base;
    for (; divisor; divisor /= base)
        *text++ = "0123456789abcdef"[number / divisor % base];
    return text;
}

static bool read_link_target(const char *link, struct stz_event_mapping *mapping)
{
    ssize_t length = readlink(link, mapping->path, sizeof mapping->path - 1);
    if (length > 0)
        mapping->path[length] = '\0';
    return length > 0;
}

/* Reads the kernel's path of `mapping` from the /proc directory of `tid`, or "self" if it is 0. */
static bool read_kernel_path(pid_t tid, struct stz_event_mapping *mapping)
{
    char link[sizeof "/proc/4294967295/map_files/0123456789abcdef-0123456789abcdef"] = {0};
    char *end = stpcpy(link, "/proc/");
    end = tid ? append_number(end, (uint32_t)tid, 10) : stpcpy(end, "self");
    end = append_number(stpcpy(end, "/map_files/"), mapping->address, 16);
    append_number(stpcpy(end, "-"), mapping->address + mapping->size, 16);
    return read_link_target(link, mapping);
}

/*
 * Sets `mapping->path`. The kernel's path is preferred, because the loader's may be relative to an
 * earlier working directory. The loader's path for the executable is empty. /proc/self has no
 * mappings once the main thread has exited.
 */
static void read_mapping_path(const struct loaded_elf *elf, struct stz_event_mapping *mapping)
{
    if (mapping->address - mapping->file_offset == getauxval(AT_SYSINFO_EHDR)) {
        strcpy(mapping->path, "[vdso]");
    } else if (!read_kernel_path(0, mapping) && !read_kernel_path(gettid(), mapping)) {
        read_loader_path(elf, mapping);
        if (!mapping->path[0])
            read_link_target(EXECUTABLE_LINK, mapping);
    }
}

/* Identifies the file at `mapping->path`, which may be replaced before the recorder opens it. */
static void read_file_identity(struct stz_event_mapping *mapping)
{
    struct stat status;
    if (mapping->build_id_size || mapping->path[0] != '/' || stat(mapping->path, &status) != 0)
        status = (struct stat){0};
    mapping->device = status.st_dev;
    mapping->inode = status.st_ino;
    mapping->modification_time = (int64_t)((uint64_t)status.st_mtim.tv_sec * STZ_NS_PER_SECOND +
                                           (uint64_t)status.st_mtim.tv_nsec);
}

/* Sends one mapping per executable segment of `elf`, using `mapping` as the buffer. */
static void send_mappings(const struct loaded_elf *elf, struct stz_event_mapping *mapping)
{
    uint64_t page_mask = getauxval(AT_PAGESZ) - 1;
    read_build_id(elf, mapping);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (!is_code_segment(segment))
            continue;
        uint64_t page_offset = segment->p_vaddr & page_mask;
        mapping->address = elf->load_bias + segment->p_vaddr - page_offset;
        mapping->size = (page_offset + segment->p_filesz + page_mask) & ~page_mask;
        mapping->file_offset = segment->p_offset - page_offset;
        read_mapping_path(elf, mapping);
        read_file_identity(mapping);
        if ((uintptr_t)elf->segments == getauxval(AT_PHDR) && strstr(mapping->path, " (deleted)"))
            stz_sender_send_file(EXECUTABLE_LINK);
        stz_sender_send_mapping(mapping);
    }
}

/* The dl_iterate_phdr callback. Inserts a module in address order, and stops at a full table. */
static int add_startup_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    struct loaded_elf elf = {
        .load_bias = info->dlpi_addr,
        .segments = info->dlpi_phdr,
        .segment_count = info->dlpi_phnum,
        .name_address = (uintptr_t)info->dlpi_name,
        .is_pinned = true,
    };
    struct stz_loaded_module module = describe_module(&elf);
    module.is_profiler = stz_loaded_module_contains_address(&module, (uintptr_t)add_startup_module);
    if (!module.code_size)
        return 0;
    size_t index = startup_module_count++;
    for (; index && startup_modules[index - 1].module.code_start > module.code_start; index--)
        startup_modules[index] = startup_modules[index - 1];
    startup_modules[index] = (struct startup_module){module, elf};
    return startup_module_count == MAX_STARTUP_MODULES;
}

void stz_modules_init(void)
{
    dl_iterate_phdr(add_startup_module, NULL);
}

void stz_modules_reset_after_fork(void)
{
    for (size_t i = 0; i < startup_module_count; i++)
        startup_modules[i].is_sent = false;
    for (size_t i = 0; i < STZ_MIN(sent_dynamic_count, MAX_SENT_DYNAMIC_MODULES); i++)
        sent_dynamic_modules[i].fingerprint = 0;
    sent_dynamic_count = 0;
}

static _Atomic uint32_t *get_unload_count(uint64_t code_start)
{
    return &unload_counts[code_start * STZ_GOLDEN_RATIO >> (64 - UNLOAD_COUNT_BITS)];
}

void stz_modules_invalidate_unloaded(void)
{
    for (size_t i = 0; i < STZ_MIN(sent_dynamic_count, MAX_SENT_DYNAMIC_MODULES); i++) {
        struct sent_dynamic_module *entry = &sent_dynamic_modules[i];
        struct dl_find_object object;
        if (entry->fingerprint && !entry->has_build_id &&
            _dl_find_object(stz_pointer_from_address(entry->code_start), &object) != 0) {
            entry->fingerprint = 0;
            ++*get_unload_count(entry->code_start);
        }
    }
}

static struct startup_module *find_startup_module(uint64_t address)
{
    struct startup_module *base = startup_modules;
    for (size_t count = startup_module_count; count > 1; count -= count / 2)
        if (base[count / 2].module.code_start <= address)
            base += count / 2;
    return stz_loaded_module_contains_address(&base->module, address) ? base : NULL;
}

/* Fills `elf` for the module at `address`, with its program headers copied to `segments`. */
static bool read_dynamic_module(uint64_t address, struct loaded_elf *elf, Elf64_Phdr *segments)
{
    struct dl_find_object object;
    if (_dl_find_object(stz_pointer_from_address(address), &object) != 0)
        return false;
    uint64_t start = (uintptr_t)object.dlfo_map_start;
    struct link_map link_map;
    Elf64_Ehdr header;
    if (!read_module_memory(elf, (uintptr_t)object.dlfo_link_map, &link_map, sizeof link_map) ||
        !read_module_memory(elf, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    elf->load_bias = link_map.l_addr;
    elf->name_address = (uintptr_t)link_map.l_name;
    elf->segments = segments;
    elf->segment_count = STZ_MIN(header.e_phnum, STZ_MAX_PROGRAM_HEADERS);
    uint64_t table_address = start + header.e_phoff, size = elf->segment_count * sizeof *segments;
    /* Tools such as patchelf move the table, so beyond the first page it may be unmapped. */
    return header.e_phoff + size <= STZ_MIN_PAGE_SIZE
               ? read_module_memory(elf, table_address, segments, size)
               : stz_memory_try_read(table_address, segments, size);
}

/*
 * Hashes the address range, the path, and the build id or else the number of unloads at that
 * address. `mapping` is scratch memory.
 */
static uint64_t compute_fingerprint(const struct loaded_elf *elf,
                                    const struct stz_loaded_module *module,
                                    struct stz_event_mapping *mapping)
{
    read_build_id(elf, mapping);
    read_loader_path(elf, mapping);
    uint64_t unload_count = mapping->build_id_size ? 0 : *get_unload_count(module->code_start);
    const struct stz_map hasher = {.seed =
                                       stz_hash_mix_word(stz_hash_mix_word(0, module->code_start),
                                                         module->code_size ^ unload_count << 32)};
    return (uint64_t)stz_map_hash_key(&hasher, mapping->build_id, mapping->build_id_size) << 32 |
           stz_map_hash_key(&hasher, mapping->path, strlen(mapping->path));
}

/* Sends the mappings of `module` if it is new, and invalidates the entries that it overlaps. */
static void send_dynamic_module(const struct loaded_elf *elf,
                                const struct stz_loaded_module *module,
                                struct stz_event_mapping *mapping)
{
    size_t count = STZ_MIN(sent_dynamic_count, MAX_SENT_DYNAMIC_MODULES);
    for (size_t i = count; i-- > 0;)
        if (sent_dynamic_modules[i].fingerprint == module->fingerprint)
            return;
    uint64_t code_end = module->code_start + module->code_size;
    for (size_t i = 0; i < count; i++)
        if (sent_dynamic_modules[i].code_start < code_end &&
            sent_dynamic_modules[i].code_end > module->code_start)
            sent_dynamic_modules[i].fingerprint = 0;
    send_mappings(elf, mapping);
    struct sent_dynamic_module *entry =
        &sent_dynamic_modules[sent_dynamic_count++ % MAX_SENT_DYNAMIC_MODULES];
    entry->code_start = module->code_start;
    entry->code_end = code_end;
    entry->has_build_id = mapping->build_id_size != 0;
    entry->fingerprint = module->fingerprint;
}

const struct stz_loaded_module *stz_modules_find_by_address(uint64_t address, bool is_on_stack,
                                                            struct stz_workspace *workspace,
                                                            struct stz_loaded_module *buffer)
{
    struct startup_module *startup_module = find_startup_module(address);
    if (startup_module) {
        if (!startup_module->is_sent && !startup_module->module.is_profiler) {
            send_mappings(&startup_module->elf, &workspace->mapping);
            startup_module->is_sent = true;
        }
        return &startup_module->module;
    }
    struct loaded_elf elf = {.is_pinned = is_on_stack};
    if (!read_dynamic_module(address, &elf, workspace->program_headers))
        return NULL;
    *buffer = describe_module(&elf);
    if (!stz_loaded_module_contains_address(buffer, address))
        return NULL;
    buffer->fingerprint = compute_fingerprint(&elf, buffer, &workspace->mapping);
    send_dynamic_module(&elf, buffer, &workspace->mapping);
    return buffer;
}
