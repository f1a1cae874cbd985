/* Selects a back end by the options, the kernel's permissions and the program's executable. */
#include "tools/record/backend_selection.h"

#include "native/elf/elf_file.h"
#include "tools/record/perf_events.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Opens the file that execvp would run for `name`. Returns false if that is not an ELF file. */
static bool open_executable(const char *name, struct stz_elf_file *file)
{
    if (strchr(name, '/'))
        return stz_elf_file_open(name, STZ_ELF_LOAD_NO_DWARF, file);
    const char *directory = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    for (;; directory++) {
        int length = (int)strcspn(directory, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", length, directory, length ? "/" : "", name);
        if (access(path, X_OK) == 0)
            return stz_elf_file_open(path, STZ_ELF_LOAD_NO_DWARF, file);
        directory += length;
        if (!*directory)
            return false;
    }
}

static bool has_sanitizer_runtime(const struct stz_elf_file *file)
{
    static const char *const markers[] = {"__asan_init", "__hwasan_init", "__msan_init",
                                          "__tsan_init", "__lsan_init",   "liblsan.so"};
    struct stz_cursor names = stz_elf_find_section_bytes(file, ".dynstr");
    for (size_t i = 0; names.size && i < STZ_COUNT_OF(markers); i++)
        if (memmem(names.bytes, names.size, markers[i], strlen(markers[i])))
            return true;
    return false;
}

/* Returns whether the program `name` cannot load the preloaded library, or conflicts with it. */
static bool is_unsuited_to_signals(const char *name)
{
    STZ_SCOPED(stz_elf_file) file = {0};
    if (!open_executable(name, &file))
        return false;
    bool has_interpreter = false;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(file.elf, i, &header); i++)
        has_interpreter |= header.p_type == PT_INTERP;
    return !has_interpreter || file.header.e_ident[EI_CLASS] != ELFCLASS64 ||
           stz_elf_has_section(&file, ".go.buildinfo") || has_sanitizer_runtime(&file);
}

enum stz_backend_choice stz_recorder_select_backend(const struct stz_recorder_options *options,
                                                    bool *is_required)
{
    *is_required = options->backend || options->pid || options->samples_wall_time;
    if (*is_required)
        return options->backend ? options->backend : STZ_BACKEND_PERF;
    if (options->allocation_interval)
        return STZ_BACKEND_SIGNAL;
    struct stz_perf_access access = stz_perf_probe_access();
    bool prefers_perf = access.samples_kernel ||
                        (!access.error_number && is_unsuited_to_signals(options->command[0]));
    return prefers_perf ? STZ_BACKEND_PERF : STZ_BACKEND_SIGNAL;
}
