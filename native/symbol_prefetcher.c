/* A double-buffered request queue. Enqueuing never waits for a request to complete. */
#include "native/symbol_prefetcher.h"

enum { MAX_QUEUED_REQUESTS = 1 << 16 };

void stz_symbol_prefetcher_init(struct stz_symbol_prefetcher *prefetcher)
{
    *prefetcher = (struct stz_symbol_prefetcher){0};
}

void stz_symbol_prefetcher_deinit(struct stz_symbol_prefetcher *prefetcher)
{
    stz_error_destroy(stz_symbol_prefetcher_cancel_requests(prefetcher));
    stz_worker_deinit(&prefetcher->worker);
    stz_pool_deinit(&prefetcher->pool);
}

/* Runs on the worker thread. */
static struct stz_error *process_requests(void *context)
{
    struct stz_symbol_prefetcher *prefetcher = context;
    struct stz_error *error = NULL;
    STZ_EACH (request, &prefetcher->running)
        if (!error && !atomic_load(&prefetcher->is_canceled))
            error = stz_module_symbols_preload_offsets(request->symbols, &request->offset, 1);
    atomic_store(&prefetcher->is_busy, false);
    return error;
}

struct stz_error *stz_symbol_prefetcher_enqueue_request(struct stz_symbol_prefetcher *prefetcher,
                                                        struct stz_module_symbols *symbols,
                                                        uint64_t offset)
{
    if (prefetcher->queued.count < MAX_QUEUED_REQUESTS)
        STZ_TRY(STZ_PUSH(&prefetcher->pool, &prefetcher->queued, {symbols, offset}));
    if (atomic_load(&prefetcher->is_busy))
        return NULL;
    STZ_TRY(stz_worker_await_task(&prefetcher->worker));
    STZ_SWAP(prefetcher->queued, prefetcher->running);
    prefetcher->queued.count = 0;
    atomic_store(&prefetcher->is_busy, true);
    stz_worker_start_task(&prefetcher->worker, process_requests, prefetcher);
    return NULL;
}

struct stz_error *stz_symbol_prefetcher_cancel_requests(struct stz_symbol_prefetcher *prefetcher)
{
    atomic_store(&prefetcher->is_canceled, true);
    struct stz_error *error = stz_worker_await_task(&prefetcher->worker);
    atomic_store(&prefetcher->is_canceled, false);
    prefetcher->queued.count = 0;
    return error;
}
