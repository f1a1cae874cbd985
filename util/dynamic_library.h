/*
 * Loads a shared library on first use. Linking a library that only one command needs, and the TLS
 * libraries that it depends on, would add milliseconds to the startup of every command.
 * Header-only, so that the core library does not depend on the dynamic loader.
 */
#ifndef STZ_UTIL_DYNAMIC_LIBRARY_H
#define STZ_UTIL_DYNAMIC_LIBRARY_H

#include "util/error.h"

#include <dlfcn.h>
#include <string.h>

struct stz_dynamic_function {
    const char *symbol;
    void *pointer; /* the address of the function pointer that receives the function */
};

/*
 * Loads the library `soname`, which is never unloaded, and resolves the `count` `functions`. A
 * missing library or function is an STZ_ERROR_UNSUPPORTED with the dynamic loader's message.
 */
static inline STZ_MUST_USE struct stz_error *
stz_dynamic_library_load_functions(const char *soname, const struct stz_dynamic_function *functions,
                                   size_t count)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return stz_error_create(STZ_ERROR_UNSUPPORTED, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, functions[i].symbol);
        if (!address)
            return stz_error_create(STZ_ERROR_UNSUPPORTED, "%s", dlerror());
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return NULL;
}

#endif
