/*
 * Treats the input as every kernel file at once: the build ID notes, /proc/modules and
 * /proc/kallsyms. They are symbolic links to it in a temporary symfs.
 */
#include "fuzz/support/native.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

static char symfs[] = "/tmp/sampletrie-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_symfs(void)
{
    nftw(symfs, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

static void create_symfs(const char *input_path)
{
    static const char *const directories[] = {"proc",       "sys",          "sys/kernel",
                                              "sys/module", "sys/module/m", "sys/module/m/notes"};
    static const char *const links[] = {"proc/kallsyms", "proc/modules", "sys/kernel/notes",
                                        "sys/module/m/notes/.note.gnu.build-id"};
    int fd = mkdtemp(symfs) ? open(symfs, O_DIRECTORY) : -1, has_failed = atexit(remove_symfs);
    for (size_t i = 0; i < STZ_COUNT_OF(directories); i++)
        has_failed |= mkdirat(fd, directories[i], S_IRWXU);
    for (size_t i = 0; i < STZ_COUNT_OF(links); i++)
        has_failed |= symlinkat(input_path, fd, links[i]);
    if (has_failed || close(fd))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"[kernel.kallsyms]", "[m]"};
    static bool has_symfs;
    const char *input_path = write_input_file(data, size);
    if (!has_symfs)
        create_symfs(input_path);
    has_symfs = true;

    STZ_SCOPED(native_fixture) fixture = create_fixture(symfs);
    for (size_t i = 0; i < STZ_COUNT_OF(paths); i++) {
        stz_id module;
        expect_success(stz_symbolizer_add_module(fixture.symbolizer,
                                                 &(struct stz_module){paths[i], "01020304"},
                                                 STZ_MODULE_KERNEL, &module));
        symbolize_offsets(&fixture, module, 1);
    }
    return 0;
}
