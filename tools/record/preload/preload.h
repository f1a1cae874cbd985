/*
 * Definitions that all files of the preloaded library share.
 *
 * The library runs inside the profiled program. After initialization it takes no lock that the
 * program could hold, never calls malloc, keeps no file descriptor open, and preserves errno. Its
 * functions are async-signal-safe unless their comments say otherwise.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_PRELOAD_H
#define STZ_TOOLS_RECORD_PRELOAD_PRELOAD_H

#include "tools/record/protocol.h"
#include "util/error.h"

#include <dlfcn.h>
#include <errno.h>

/* Marks a hook: an exported function that interposes the system's function of the same name. */
#define STZ_HOOK __attribute__((visibility("default")))

/*
 * STZ_NEXT(name) is the definition of `name` that a hook interposes, and STZ_DECLARE_NEXT(name)
 * declares the cache for it. The first constructor fills all caches, so later uses are safe.
 * Without `used`, clang splits a cache into its members.
 */
#define STZ_NEXT(name) ((__typeof__(&name))stz_hook_resolve_next(&next_##name))
#define STZ_DECLARE_NEXT(name)                                                                     \
    static struct stz_next_symbol next_##name                                                      \
        __attribute__((used, section("stz_next_symbols"))) = {#name}

struct stz_next_symbol {
    const char *name;
    void *_Atomic function; /* NULL until it is resolved */
};

/* Returns the next definition of `symbol`, or NULL, and caches it there. */
static inline void *stz_hook_resolve_next(struct stz_next_symbol *symbol)
{
    void *function = atomic_load_explicit(&symbol->function, memory_order_relaxed);
    if (__builtin_expect(!function, 0))
        atomic_store_explicit(&symbol->function, function = dlsym(RTLD_NEXT, symbol->name),
                              memory_order_relaxed);
    return function;
}

/* The priorities of the library's constructors, in execution order. */
enum { STZ_PRIORITY_ATTACH = 101, STZ_PRIORITY_ALLOCATION_SAMPLER };

/* The other thread-local storage models call malloc on first access. */
#define STZ_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* The multiplier for Fibonacci hashing. Use the high bits of the product. */
#define STZ_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

enum { STZ_MIN_PAGE_SIZE = 4096 };

/* Converts `address` to a pointer. */
static inline void *stz_pointer_from_address(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* The state of this process image, which protocol.h defines. */
struct stz_process_image {
    struct stz_shared_header *header; /* NULL if this process is not profiled */
    uint32_t number;                  /* unique within the recording, from 1 */
    pid_t pid;
    /*
     * Whether `number` and `pid` belong to this process. The kernel clears it in every forked
     * child, including one that is created without running the fork handlers. It is also
     * cleared when `is_stopped` is set.
     */
    atomic_bool *is_registered;
    atomic_bool is_stopped; /* a seccomp filter forbids system calls; children inherit this */
};

struct stz_recorded_thread {
    pid_t tid;                             /* 0 until the thread's first event */
    uint64_t stack_low, stack_high;        /* the bounds of its stack; both 0 if unknown */
    union stz_event_thread_name sent_name; /* the last name that it sent */
    struct stz_buffer *allocation_buffer;  /* NULL until its first allocation or free event */
    atomic_bool *is_writing;               /* in its producer slot; set with `allocation_buffer` */
};

extern struct stz_process_image stz_current_image;
extern STZ_THREAD_LOCAL struct stz_recorded_thread stz_current_thread;

/* The initial stack pointer of the main thread, which glibc exports. */
extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier)

/*
 * Returns whether this process, which must be profiled, may send events. A child of _Fork or clone
 * would send them under its parent's image number, so it sends none until exec.
 */
static inline bool stz_image_can_send_events(void)
{
    return *stz_current_image.is_registered &&
           stz_shared_header_is_recording(stz_current_image.header);
}

/*
 * Returns whether the calling process is profiled and is the one that stz_current_image describes.
 * A vfork child is not: it shares its parent's memory, but not its timers or signal actions.
 */
bool stz_image_is_calling_process(void);

/* Returns whether the calling process is profiled, may send events, and samples CPU time. */
bool stz_image_is_sampling_cpu(void);

#endif
