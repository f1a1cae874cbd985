/* Scenarios that allocate known amounts through other allocators and libraries. */
#include "target_program.h"

#include <dlfcn.h>

/* Weak, as in programs that detect their allocator at run time. */
#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *pointer, size_t size, int flags);
WEAK size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
WEAK void dallocx(void *pointer, int flags);
WEAK void sdallocx(void *pointer, size_t size, int flags);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_calloc(size_t count, size_t size);
WEAK void *tc_realloc(void *pointer, size_t size);
WEAK void *tc_memalign(size_t alignment, size_t size);
WEAK int tc_posix_memalign(void **pointer, size_t alignment, size_t size);
WEAK void *tc_new(size_t size);
WEAK void tc_free(void *pointer);
WEAK void tc_free_sized(void *pointer, size_t size);
WEAK void tc_delete(void *pointer);

static void *volatile leaked_pointer;

NO_IPA static void use_standard_functions(void)
{
    assert(!mallocx && !sdallocx && !tc_malloc && !dlsym(RTLD_DEFAULT, "dallocx"));
    void *pointer;
    free(malloc(1));
    free(realloc(calloc(2, 5), 100));
    assert(posix_memalign(&pointer, 64, 1000) == 0);
    leaked_pointer = pointer;
}

NO_IPA static void use_jemalloc(void)
{
    sdallocx(malloc(1), 1, 0);
    dallocx(rallocx(mallocx(10, 0), 100, 0), 0);
    void *(*mallocx_by_lookup)(size_t, int) =
        (void *(*)(size_t, int))dlsym(RTLD_DEFAULT, "mallocx");
    leaked_pointer = mallocx_by_lookup(1000, 0);
    assert(xallocx(leaked_pointer, 1010, 0, 0) >= 1010);
    assert(xallocx(leaked_pointer, 1 << 30, 0, 0) < 1 << 30);
}

NO_IPA static void use_tcmalloc(void)
{
    void *pointer;
    tc_free_sized(malloc(1), 1);
    free(tc_malloc(2));
    tc_free(tc_realloc(tc_calloc(2, 2), 8));
    tc_delete(tc_new(16));
    tc_free(tc_memalign(64, 32));
    assert(tc_posix_memalign(&pointer, 64, 64) == 0);
    leaked_pointer = pointer;
}

#ifdef PLUGIN /* this file is also built as "plugin.so" */
NO_IPA void free_and_leak(void *pointer)
{
    free(pointer);
    leaked_pointer = malloc(300);
}

__attribute__((constructor)) NO_IPA static void leak_in_constructor(void)
{
    leaked_pointer = malloc(7);
}
#endif

NO_IPA static void use_deepbind_library(void)
{
    void *library = dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND);
    assert(library);
    ((void (*)(void *))dlsym(library, "free_and_leak"))(malloc(100));
    NO_TAIL_CALL();
}

/* Loads two builds of plugin.c in turn from the same path. */
static void reload_replaced_library(void)
{
    const char *const names[] = {"first", "other"};
    for (size_t i = 0; i < 2; i++) {
        assert(rename(names[i], "plugin.so") == 0);
        void *library = dlopen("./plugin.so", RTLD_NOW);
        leaked_pointer = ((void *(*)(void))dlsym(library, names[i]))();
        dlclose(library);
    }
}

DEFINE_MAIN(SCENARIO(use_standard_functions), SCENARIO(use_jemalloc), SCENARIO(use_tcmalloc),
            SCENARIO(use_deepbind_library), SCENARIO(reload_replaced_library))
