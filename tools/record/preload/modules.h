/*
 * Finds the loaded module that contains an address, and sends each module's mappings to the
 * recorder before the first sample that refers to it.
 *
 * Startup modules were loaded before the library was initialized, and are never unloaded. Dynamic
 * modules were loaded later, by dlopen, and can be unloaded at any time.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_MODULES_H
#define STZ_TOOLS_RECORD_PRELOAD_MODULES_H

#include "tools/record/preload/eh_frame.h"
#include "tools/record/preload/preload.h"

struct stz_workspace;

struct stz_loaded_module {
    uint64_t code_start, code_size; /* the address range that covers its executable segments */
    /* Distinguishes dynamic modules that were loaded at the same address; 0 in a startup module. */
    uint64_t fingerprint;
    struct stz_cursor cfi; /* the `module` argument of stz_eh_frame_find_row */
    bool is_profiler;      /* it is this library, whose frames are omitted from stacks */
};

/* Returns whether `address` is in the code range of `module`. */
static inline bool stz_loaded_module_contains_address(const struct stz_loaded_module *module,
                                                      uint64_t address)
{
    return address - module->code_start < module->code_size;
}

/* Lists the startup modules. Not async-signal-safe. */
void stz_modules_init(void);

/* Marks every module as not sent, because a forked child is a new process image. */
void stz_modules_reset_after_fork(void);

/* Notes which dynamic modules are gone, so that a replacement at the same address is sent. */
void stz_modules_invalidate_unloaded(void);

/*
 * Returns the module whose code contains `address`, or NULL, and sends its mappings if they have
 * not been sent. A dynamic module is stored in `*buffer`. `workspace` provides scratch memory.
 *
 * Set `is_on_stack` only if the calling thread is certainly executing that code. Otherwise another
 * thread may be unloading the module, so its headers are read with stz_memory_try_read.
 */
const struct stz_loaded_module *stz_modules_find_by_address(uint64_t address, bool is_on_stack,
                                                            struct stz_workspace *workspace,
                                                            struct stz_loaded_module *buffer);

/* Copies `size` bytes at `address` to `destination`. Returns false if they are not all readable. */
bool stz_memory_try_read(uint64_t address, void *destination, size_t size);

#endif
