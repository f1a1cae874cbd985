/*
 * These hooks are not exported, because programs test a weak reference to find out whether the
 * allocator is present. They replace the allocator's own definitions instead.
 */
#include "tools/record/preload/extension_hooks.h"

#include "tools/record/preload/allocation_sampler.h"
#include "tools/record/preload/dynamic_symbols.h"
#include "tools/record/preload/operator_hooks.h"

/* Each function's name, after the kind of its hook. The first one identifies the allocator. */
// clang-format off
#define FOR_EACH_JEMALLOC_FUNCTION(X)                                                              \
    X(malloc, mallocx) X(realloc, rallocx) X(xallocx, xallocx)                                     \
    X(free, dallocx) X(free, sdallocx) X(free, free_sized) X(free, free_aligned_sized)
#define FOR_EACH_TCMALLOC_FUNCTION(X)                                                              \
    X(malloc, tc_malloc) X(malloc, tc_malloc_skip_new_handler) X(malloc, tc_valloc)                \
    X(malloc, tc_pvalloc) X(calloc, tc_calloc) X(realloc, tc_realloc) X(memalign, tc_memalign)     \
    X(posix_memalign, tc_posix_memalign)                                                           \
    X(free, tc_free) X(free, tc_free_sized) X(free, tc_cfree)                                      \
    X(new, tc_new) X(new, tc_new_nothrow) X(new, tc_new_aligned) X(new, tc_new_aligned_nothrow)    \
    X(new, tc_newarray) X(new, tc_newarray_nothrow) X(new, tc_newarray_aligned)                    \
    X(new, tc_newarray_aligned_nothrow)                                                            \
    X(free, tc_delete) X(free, tc_delete_sized) X(free, tc_delete_nothrow)                         \
    X(free, tc_delete_aligned) X(free, tc_delete_sized_aligned) X(free, tc_delete_aligned_nothrow) \
    X(free, tc_deletearray) X(free, tc_deletearray_sized) X(free, tc_deletearray_nothrow)          \
    X(free, tc_deletearray_aligned) X(free, tc_deletearray_sized_aligned)                          \
    X(free, tc_deletearray_aligned_nothrow)
// clang-format on

/* Every function takes at most four word-sized arguments, and ignores any extra ones. */
typedef uintptr_t extension_function(uintptr_t argument1, uintptr_t argument2, uintptr_t argument3,
                                     uintptr_t argument4);

struct call {
    extension_function *definition;
    uintptr_t arguments[4];
};

#define INLINE_HANDLER static inline __attribute__((always_inline)) uintptr_t

INLINE_HANDLER forward_call(struct call call)
{
    return call.definition(call.arguments[0], call.arguments[1], call.arguments[2],
                           call.arguments[3]);
}

INLINE_HANDLER forward_allocation(struct call call, size_t size)
{
    return (uintptr_t)STZ_SAMPLE_ALLOCATION_CALL(stz_pointer_from_address(forward_call(call)),
                                                 size);
}

INLINE_HANDLER handle_malloc(struct call call)
{
    return forward_allocation(call, call.arguments[0]);
}

INLINE_HANDLER handle_calloc(struct call call)
{
    return forward_allocation(call, call.arguments[0] * call.arguments[1]);
}

INLINE_HANDLER handle_memalign(struct call call)
{
    return forward_allocation(call, call.arguments[1]);
}

INLINE_HANDLER handle_posix_memalign(struct call call)
{
    enum stz_allocator_nesting nesting = stz_allocation_sampler_enter_allocator();
    int error_number = (int)forward_call(call);
    void **result = stz_pointer_from_address(call.arguments[0]);
    stz_allocation_sampler_leave_allocator(nesting, error_number ? NULL : *result,
                                           call.arguments[2]);
    return (uintptr_t)error_number;
}

INLINE_HANDLER handle_realloc(struct call call)
{
    return (uintptr_t)STZ_SAMPLE_REALLOCATION_CALL(stz_pointer_from_address(forward_call(call)),
                                                   stz_pointer_from_address(call.arguments[0]),
                                                   call.arguments[1]);
}

/* xallocx(pointer, size, extra, flags) resizes in place, and returns the resulting size. */
INLINE_HANDLER handle_xallocx(struct call call)
{
    void *pointer = stz_pointer_from_address(call.arguments[0]);
    size_t size = call.arguments[1];
    enum stz_allocator_nesting nesting = stz_allocation_sampler_enter_allocator();
    size_t new_size = forward_call(call);
    if (new_size < size) {
        stz_allocation_sampler_leave_allocator(nesting, NULL, 0);
        return new_size;
    }
    stz_allocation_sampler_handle_free(pointer);
    stz_allocation_sampler_leave_allocator(nesting, pointer,
                                           size + STZ_MIN(new_size - size, call.arguments[2]));
    return new_size;
}

INLINE_HANDLER handle_new(struct call call)
{
    return (uintptr_t)stz_operator_hooks_forward_new((stz_new_function *)(void *)call.definition,
                                                     call.arguments[0], call.arguments[1],
                                                     call.arguments[2]);
}

INLINE_HANDLER handle_free(struct call call)
{
    stz_allocation_sampler_handle_free(stz_pointer_from_address(call.arguments[0]));
    return forward_call(call);
}

#define LIST_INDEX(handler, name) INDEX_##name,
enum {
    FOR_EACH_JEMALLOC_FUNCTION(LIST_INDEX) FOR_EACH_TCMALLOC_FUNCTION(LIST_INDEX) FUNCTION_COUNT
};
static struct stz_symbol_redirect redirects[FUNCTION_COUNT];

#define DEFINE_HOOK(handler, name)                                                                 \
    static uintptr_t hook_##name(uintptr_t argument1, uintptr_t argument2, uintptr_t argument3,    \
                                 uintptr_t argument4)                                              \
    {                                                                                              \
        return handle_##handler(                                                                   \
            (struct call){(extension_function *)redirects[INDEX_##name].definition,                \
                          {argument1, argument2, argument3, argument4}});                          \
    }
FOR_EACH_JEMALLOC_FUNCTION(DEFINE_HOOK)
FOR_EACH_TCMALLOC_FUNCTION(DEFINE_HOOK)

/* Redirects the functions from `first_index` to before `end_index`, if the first one exists. */
static void redirect_allocator(size_t first_index, size_t end_index)
{
    if (!stz_symbols_find_next(redirects[first_index].name))
        return;
    for (size_t i = first_index; i < end_index; i++)
        redirects[i].definition = stz_symbols_find_next(redirects[i].name);
    stz_symbols_redirect_functions(&redirects[first_index], end_index - first_index);
}

void stz_extension_hooks_init(void)
{
#define INIT_REDIRECT(handler, name)                                                               \
    redirects[INDEX_##name] = (struct stz_symbol_redirect){#name, NULL, (void *)hook_##name};
    FOR_EACH_JEMALLOC_FUNCTION(INIT_REDIRECT)
    FOR_EACH_TCMALLOC_FUNCTION(INIT_REDIRECT)
    redirect_allocator(INDEX_mallocx, INDEX_tc_malloc);
    redirect_allocator(INDEX_tc_malloc, FUNCTION_COUNT);
}
