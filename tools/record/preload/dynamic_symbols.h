/*
 * Changes how the dynamic loader binds functions, where the order of LD_PRELOAD is not enough.
 * Nothing here is async-signal-safe. A page that cannot be made writable is left unchanged.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_DYNAMIC_SYMBOLS_H
#define STZ_TOOLS_RECORD_PRELOAD_DYNAMIC_SYMBOLS_H

#include "tools/record/preload/preload.h"

/*
 * Resolves every STZ_NEXT, and binds this library's other imports to glibc's own definitions. A
 * sanitizer's interceptors must not run before it is initialized, or in a signal handler that it
 * does not know. This calls no function that a sanitizer intercepts.
 */
void stz_symbols_bind_imports(void);

/*
 * Returns dlsym(RTLD_NEXT, `name`), but does not call it if it would fail. A failure calls malloc,
 * which may belong to a sanitizer that is not initialized yet.
 */
void *stz_symbols_find_next(const char *name);

/* A function `name`, defined at `definition`, that is to be replaced by `hook`. */
struct stz_symbol_redirect {
    const char *name;
    const void *definition; /* NULL makes the entry a no-op */
    const void *hook;
};

/*
 * Applies the `count` entries of `redirects` to the references that are already bound, and to all
 * future lookups. No other thread may be running.
 */
void stz_symbols_redirect_functions(const struct stz_symbol_redirect *redirects, size_t count);

/*
 * Makes each definition that this library interposes resolve to its hook, so that lookups that skip
 * this library, as with RTLD_DEEPBIND, also find the hooks. Call it at most once.
 */
void stz_symbols_redirect_interposed_functions(void);

/* Makes the dynamic loader skip this library's exported function `name`, which is at `hook`. */
void stz_symbols_hide_hook(const char *name, const void *hook);

#endif
