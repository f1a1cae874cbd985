/*
 * Defines the C++ operators new and delete under their mangled names. There are three cases.
 *
 * If all operators are the standard library's, which only wrap malloc and free, the hooks call
 * those functions directly.
 *
 * If the program has replaced any operator, each hook forwards to the definition that it
 * interposes.
 *
 * If an operator has no definition at startup, as in a C program, its hook is hidden from the
 * dynamic loader, because each library that is loaded later may need a different definition.
 */
#include "tools/record/preload/operator_hooks.h"

#include "tools/record/preload/allocation_sampler.h"
#include "tools/record/preload/dynamic_symbols.h"

#include <stdlib.h>

/* Each operator's mangled name and, for new, whether its second argument is an alignment. */
// clang-format off
#define FOR_EACH_NEW(X)                                                                            \
    X(_Znwm, false) X(_ZnwmRKSt9nothrow_t, false)                                                  \
    X(_Znam, false) X(_ZnamRKSt9nothrow_t, false)                                                  \
    X(_ZnwmSt11align_val_t, true) X(_ZnwmSt11align_val_tRKSt9nothrow_t, true)                      \
    X(_ZnamSt11align_val_t, true) X(_ZnamSt11align_val_tRKSt9nothrow_t, true)
#define FOR_EACH_DELETE(X)                                                                         \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t)                          \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                               \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t)                          \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on

typedef void delete_function(void *pointer, size_t argument2, size_t argument3);

struct operator_hook {
    const char *name;
    void *next_function; /* the interposed definition; NULL if there was none at startup */
};

#define DEFINE_HOOK(name, ...) static struct operator_hook hook##name = {#name};
FOR_EACH_NEW(DEFINE_HOOK)
FOR_EACH_DELETE(DEFINE_HOOK)

/* Some operator is not the standard library's, or the executable defines its own malloc. */
static bool has_replaced_allocator;

STZ_DECLARE_NEXT(malloc);
STZ_DECLARE_NEXT(aligned_alloc);
STZ_DECLARE_NEXT(free);

/* Returns the link map of the module that contains the address `symbol`, or NULL. */
static const void *find_link_map(const void *symbol)
{
    struct dl_find_object object;
    return symbol && _dl_find_object((void *)symbol, &object) == 0 ? object.dlfo_link_map : NULL;
}

/* Returns whether the symbol `name` resolves to this library. */
static bool is_hooked(const char *name)
{
    return find_link_map(dlsym(RTLD_DEFAULT, name)) == find_link_map(&has_replaced_allocator);
}

void stz_operator_hooks_init(void)
{
#define LIST_HOOK(name, ...) &hook##name,
    struct operator_hook *const hooks[] = {FOR_EACH_NEW(LIST_HOOK) FOR_EACH_DELETE(LIST_HOOK)};
    const void *standard_library = find_link_map(stz_symbols_find_next("_ZSt15get_new_handlerv"));
    has_replaced_allocator = !is_hooked("malloc");
    for (size_t i = 0; i < STZ_COUNT_OF(hooks); i++) {
        hooks[i]->next_function = stz_symbols_find_next(hooks[i]->name);
        has_replaced_allocator |= find_link_map(hooks[i]->next_function) != standard_library ||
                                  !is_hooked(hooks[i]->name);
        if (!hooks[i]->next_function && is_hooked(hooks[i]->name))
            stz_symbols_hide_hook(hooks[i]->name, dlsym(RTLD_DEFAULT, hooks[i]->name));
    }
}

/*
 * Returns the operator `name` as the module at address `caller` would have resolved it among its
 * own dependencies. This is needed only if a hook could not be hidden.
 */
static stz_new_function *resolve_in_caller_scope(const char *name, const void *caller)
{
    Dl_info info;
    void *library = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        abort(); /* like an uncaught std::bad_alloc */
    dlclose(library);
    return (stz_new_function *)function;
}

/* An exception needs no cleanup: throwing calls malloc, which resets the nesting. */
void *stz_operator_hooks_forward_new(stz_new_function *next_function, size_t size, size_t argument2,
                                     size_t argument3)
{
    if (stz_allocation_thread.nesting)
        return next_function(size, argument2, argument3);
    stz_allocation_thread.nesting = STZ_NESTING_OPERATOR_NEW;
    void *pointer = next_function(size, argument2, argument3);
    stz_allocation_thread.nesting = STZ_NESTING_NONE;
    return stz_allocation_sampler_handle_allocation(pointer, size);
}

static inline __attribute__((always_inline)) void *handle_new(const struct operator_hook *hook,
                                                              bool is_aligned, size_t size,
                                                              size_t argument2, size_t argument3)
{
    if (has_replaced_allocator && hook->next_function)
        return stz_operator_hooks_forward_new((stz_new_function *)hook->next_function, size,
                                              argument2, argument3);
    void *pointer = STZ_SAMPLE_ALLOCATION_CALL(
        is_aligned ? STZ_NEXT(aligned_alloc)(argument2, size) : STZ_NEXT(malloc)(size), size);
    if (pointer)
        return pointer;
    /* Out of memory: let the standard library call the new-handler and throw. */
    stz_new_function *next_function =
        hook->next_function ? (stz_new_function *)hook->next_function
                            : resolve_in_caller_scope(hook->name, __builtin_return_address(0));
    return next_function(size, argument2, argument3);
}

static inline void handle_delete(const struct operator_hook *hook, void *pointer, size_t argument2,
                                 size_t argument3)
{
    stz_allocation_sampler_handle_free(pointer);
    if (has_replaced_allocator && hook->next_function)
        ((delete_function *)hook->next_function)(pointer, argument2, argument3);
    else
        STZ_NEXT(free)(pointer);
}

#define DEFINE_NEW(name, is_aligned)                                                               \
    STZ_HOOK stz_new_function name;                                                                \
    void *name(size_t size, size_t argument2, size_t argument3)                                    \
    {                                                                                              \
        return handle_new(&hook##name, is_aligned, size, argument2, argument3);                    \
    }
#define DEFINE_DELETE(name)                                                                        \
    STZ_HOOK delete_function name;                                                                 \
    void name(void *pointer, size_t argument2, size_t argument3)                                   \
    {                                                                                              \
        handle_delete(&hook##name, pointer, argument2, argument3);                                 \
    }

FOR_EACH_NEW(DEFINE_NEW)
FOR_EACH_DELETE(DEFINE_DELETE)
