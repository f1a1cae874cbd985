/*
 * Reads the symbols of the Linux kernel and its modules from kallsyms. A kallsyms file is used only
 * if a build ID shows that it belongs to the recorded kernel.
 */
#ifndef STZ_NATIVE_KALLSYMS_H
#define STZ_NATIVE_KALLSYMS_H

#include "native/debug_file_locator.h"
#include "native/elf/symtab.h"

/* Returns whether the module path `path` denotes the kernel image or a kernel module. */
bool stz_kernel_matches_path(const char *path);

/*
 * If `path` denotes the kernel image, returns the name of the symbol that its offsets are relative
 * to, which may point into `path`. Otherwise returns NULL.
 */
const char *stz_kernel_get_reference_symbol(const char *path);

/* Returns the GNU build ID in the file of ELF notes at `path`, or an empty one. */
struct stz_build_id stz_kernel_read_build_id(const char *path);

/*
 * Returns the build ID of this process's vdso if the running kernel has `kernel_build_id`, and
 * otherwise an empty one. The vdso is built with the kernel, so one ID determines the other.
 */
struct stz_build_id stz_kernel_get_vdso_build_id(const char *kernel_build_id);

/*
 * Adds the symbols of `module`, the kernel image or a kernel module, to the empty `symtab`, with
 * module offsets as their addresses. Searches the directories of `locator`, then the running
 * system. If no symbols are added, `*failure_reason` is a static string that says why. Allocates in
 * `pool`, and fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_symtab_add_kernel_symbols(struct stz_pool *pool, struct stz_symtab *symtab,
                              const struct stz_debug_file_locator *locator,
                              const struct stz_module *module, const char **failure_reason);

#endif
