/*
 * A background thread that loads symbols and DWARF before addresses are symbolized. It only fills
 * the caches in stz_module_symbols, so its progress affects no output. All functions must be called
 * from the same thread.
 */
#ifndef STZ_NATIVE_SYMBOL_PREFETCHER_H
#define STZ_NATIVE_SYMBOL_PREFETCHER_H

#include "native/module_symbols.h"
#include "util/worker_thread.h"

#include <stdatomic.h>

struct stz_prefetch_request {
    struct stz_module_symbols *symbols;
    uint64_t offset; /* in the module's file */
};

struct stz_symbol_prefetcher {
    struct stz_pool pool;
    struct stz_worker worker;
    /* The caller appends to `queued`, and swaps it with `running` when the worker is idle. */
    STZ_VECTOR(struct stz_prefetch_request) queued, running;
    atomic_bool is_busy;     /* the worker is processing `running` */
    atomic_bool is_canceled; /* the worker must skip its remaining requests */
};

/*
 * Initializes `prefetcher`, which must not be moved afterwards. The first request starts the
 * thread.
 */
void stz_symbol_prefetcher_init(struct stz_symbol_prefetcher *prefetcher);

/* Cancels the requests of `prefetcher`, discards their error, and joins its thread. */
void stz_symbol_prefetcher_deinit(struct stz_symbol_prefetcher *prefetcher);

/*
 * Requests that the file offset `offset` be preloaded in `symbols`, whose files must be open. The
 * caller must not use `symbols` again until it has canceled the requests. Drops the request if the
 * queue is full. Returns an out-of-memory error, possibly that of an earlier request.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_prefetcher_enqueue_request(struct stz_symbol_prefetcher *prefetcher,
                                      struct stz_module_symbols *symbols, uint64_t offset);

/*
 * Blocks until the running request of `prefetcher` completes, and cancels the others. Returns the
 * worker thread's error, if any.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_prefetcher_cancel_requests(struct stz_symbol_prefetcher *prefetcher);

#endif
