/*
 * One native module (an executable, a shared library, the kernel or a kernel module), as three
 * components that are loaded on demand. The prefetch thread receives only `symbols`.
 */
#ifndef STZ_NATIVE_MODULE_H
#define STZ_NATIVE_MODULE_H

#include "native/module_files.h"
#include "native/module_symbols.h"
#include "native/module_unwind_info.h"

/* The components point to each other, so a module must not be moved after initialization. */
struct stz_native_module {
    struct stz_module_files files;
    struct stz_module_unwind_info unwind_info; /* valid once `is_located` is set */
    struct stz_module_symbols symbols;         /* may be loaded once `is_located` is set */
    bool is_located;
};

/*
 * Initializes `module`, taking ownership of `*files` and leaving that zeroed. `locator` must
 * outlive the module.
 */
void stz_native_module_init(struct stz_native_module *module, struct stz_module_files *files,
                            const struct stz_debug_file_locator *locator);

/* Closes the files of `module` and frees its memory. */
void stz_native_module_deinit(struct stz_native_module *module);

/*
 * Opens the files of `module` through `locator`, and initializes its unwind information. Only the
 * first call has an effect. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_native_module_locate_files(struct stz_native_module *module,
                               struct stz_debug_file_locator *locator);

#endif
