/* Configures glibc's malloc, and prefaults its heap. */
#include "tools/cli/malloc_tuning.h"

#include "util/threads.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_SIZE = 2 << 20,
    HEAP_SIZE = 96 << 20,            /* address space, which uses no memory until it is touched */
    MMAP_THRESHOLD = 16 << 20,       /* larger blocks use mmap, so realloc does not copy them */
    GROWTH_TRIGGER_SIZE = 256 << 10, /* an allocation that exceeds the initial heap */
    DEFAULT_TOP_PAD = 128 << 10,
    HEAP_PER_INPUT_BYTE = 4, /* a lower bound on a query's memory use */
    MAX_PREFAULT_SIZE = 16 << 20,
};

static struct {
    char *start; /* the first huge page of the heap; NULL if they are unavailable */
    size_t size; /* to prefault; 0 until the thread starts */
} huge_pages;

void stz_cli_tune_malloc(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_SIZE);

    /* One allocation with a large M_TOP_PAD extends the heap by HEAP_SIZE. */
    char *start = sbrk(0);
    mallopt(M_TOP_PAD, HEAP_SIZE);
    void *volatile growth_trigger = malloc(GROWTH_TRIGGER_SIZE);
    free(growth_trigger);
    mallopt(M_TOP_PAD, DEFAULT_TOP_PAD);

    char *aligned = start + HUGE_PAGE_SIZE - (uintptr_t)start % HUGE_PAGE_SIZE, *end = sbrk(0);
    if (end > aligned && madvise(aligned, (size_t)(end - aligned), MADV_HUGEPAGE) == 0)
        huge_pages.start = aligned;
}

static void *prefault_huge_pages(void *unused)
{
    for (size_t offset = 0; offset + HUGE_PAGE_SIZE <= huge_pages.size; offset += HUGE_PAGE_SIZE)
        madvise(huge_pages.start + offset, 1, MADV_POPULATE_WRITE);
    return unused;
}

void stz_cli_prefault_heap(uint64_t input_size)
{
    size_t size =
        HEAP_PER_INPUT_BYTE * STZ_MIN(input_size, MAX_PREFAULT_SIZE / HEAP_PER_INPUT_BYTE);
    if (!huge_pages.start || huge_pages.size || size < HUGE_PAGE_SIZE ||
        stz_threads_count_cpus(2) < 2)
        return;
    huge_pages.size = size;
    pthread_t thread;
    if (pthread_create(&thread, NULL, prefault_huge_pages, NULL) == 0) {
        stz_thread_migrate_to_other_cpu(thread);
        pthread_detach(thread);
    }
}
