/*
 * The sources of a module's call frame information (CFI). The prefetch thread never accesses this
 * object, so if `symbols` is NULL a stack can be unwound while that thread loads symbols.
 */
#ifndef STZ_NATIVE_MODULE_UNWIND_INFO_H
#define STZ_NATIVE_MODULE_UNWIND_INFO_H

#include "native/module_symbols.h"

struct stz_module_unwind_info {
    const struct stz_module_files *files;
    Dwarf_CFI *eh_frame; /* NULL if the binary has none */
    bool has_debug_frame;
    bool is_go; /* the binary was built by the Go toolchain */
    /*
     * NULL unless unwinding needs symbols (Go and 32-bit Arm) or DWARF (.debug_frame). If set, the
     * symbols must be loaded before a rule is looked up.
     */
    struct stz_module_symbols *symbols;
};

/*
 * Initializes `unwind_info` from `files`, which must be open. `files` and `symbols` must outlive
 * it. Reads the binary through libelf, so call it before another thread receives `symbols`.
 */
void stz_module_unwind_info_init(struct stz_module_unwind_info *unwind_info,
                                 const struct stz_module_files *files,
                                 struct stz_module_symbols *symbols);

/* Frees the CFI handle of `unwind_info`, which may be zeroed. */
void stz_module_unwind_info_deinit(struct stz_module_unwind_info *unwind_info);

#endif
