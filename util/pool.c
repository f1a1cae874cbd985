/* A pool is a linked list of heap blocks. Small allocations share a block, the slab. */
#include "util/pool.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1 // NOLINT(bugprone-reserved-identifier): gcc's name for it
#endif
#endif

enum {
    MIN_HUGE_PAGE_BLOCK_SIZE = 16 << 20,
    SLAB_SIZE = 16 << 10,
#ifdef __SANITIZE_ADDRESS__
    MAX_SLAB_ALLOCATION = 0, /* no slabs, so that ASan detects overflows */
#else
    MAX_SLAB_ALLOCATION = SLAB_SIZE / 8,
#endif
};

/* The header that precedes each block. */
struct stz_pool_block {
    alignas(max_align_t) struct stz_pool_block *previous;
    struct stz_pool_block *next;
};

/* Huge pages reduce the page faults and TLB misses of large tables. Returns `block`. */
static void *advise_huge_pages(void *block, size_t size)
{
    if (block && size >= MIN_HUGE_PAGE_BLOCK_SIZE) {
        size_t page_offset = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - page_offset, page_offset + malloc_usable_size(block),
                MADV_HUGEPAGE);
    }
    return block;
}

static void *reallocate(const struct stz_allocator *allocator, void *block, size_t size)
{
    if (allocator->reallocate)
        return allocator->reallocate(allocator->context, block, size);
    if (size)
        return advise_huge_pages(realloc(block, size), size);
    free(block);
    return NULL;
}

static void link_block(struct stz_pool *pool, struct stz_pool_block *block)
{
    *block = (struct stz_pool_block){.next = pool->blocks};
    if (block->next)
        block->next->previous = block;
    pool->blocks = block;
}

static void unlink_block(struct stz_pool *pool, const struct stz_pool_block *block)
{
    *(block->previous ? &block->previous->next : &pool->blocks) = block->next;
    if (block->next)
        block->next->previous = block->previous;
}

void stz_pool_deinit(struct stz_pool *pool)
{
    struct stz_pool old_pool = *pool;
    *pool = (struct stz_pool){.allocator = old_pool.allocator};
    for (struct stz_pool_block *block = old_pool.blocks, *next; block; block = next) {
        next = block->next;
        reallocate(&old_pool.allocator, block, 0);
    }
}

void *stz_pool_create_owner(struct stz_allocator allocator, size_t size, size_t pool_offset)
{
    struct stz_pool pool = {.allocator = allocator};
    char *owner = stz_pool_resize(&pool, NULL, 1, size);
    if (owner) {
        memset(owner, 0, size);
        memcpy(owner + pool_offset, &pool, sizeof pool);
    }
    return owner;
}

void *stz_pool_resize(struct stz_pool *pool, void *block, size_t count, size_t size)
{
    size_t byte_count;
    if (__builtin_mul_overflow(count, size, &byte_count) || byte_count > PTRDIFF_MAX / 2)
        return NULL;
    struct stz_pool_block *old_header = block ? (struct stz_pool_block *)block - 1 : NULL;
    if (old_header)
        unlink_block(pool, old_header);
    struct stz_pool_block *resized =
        reallocate(&pool->allocator, old_header, sizeof *old_header + byte_count);
    if (resized || old_header)
        link_block(pool, resized ? resized : old_header);
    return resized ? resized + 1 : NULL;
}

void stz_pool_free(struct stz_pool *pool, void *block)
{
    if (!block)
        return;
    struct stz_pool_block *header = (struct stz_pool_block *)block - 1;
    unlink_block(pool, header);
    reallocate(&pool->allocator, header, 0);
}

void *stz_pool_allocate(struct stz_pool *pool, size_t size)
{
    if (size == 0 || size > MAX_SLAB_ALLOCATION)
        return stz_pool_resize(pool, NULL, 1, size);
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > pool->slab_free_size) {
        char *new_slab = stz_pool_resize(pool, NULL, 1, SLAB_SIZE);
        if (!new_slab)
            return NULL;
        pool->slab = new_slab;
        pool->slab_free_size = SLAB_SIZE;
    }
    pool->slab_free_size -= size;
    return pool->slab + pool->slab_free_size;
}

void *stz_pool_allocate_zeroed(struct stz_pool *pool, size_t count, size_t size)
{
    size_t byte_count;
    void *items = __builtin_mul_overflow(count, size, &byte_count)
                      ? NULL
                      : stz_pool_allocate(pool, byte_count);
    return items ? memset(items, 0, byte_count) : NULL;
}

char *stz_pool_copy_string(struct stz_pool *pool, const char *string, size_t length)
{
    char *copy = stz_pool_allocate(pool, length + 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, string, length);
    copy[length] = '\0';
    return copy;
}

char *stz_pool_duplicate_string(struct stz_pool *pool, const char *string)
{
    return stz_pool_copy_string(pool, string, strlen(string));
}

char *stz_pool_format_string(struct stz_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *string = length < 0 ? NULL : stz_pool_allocate(pool, (size_t)length + 1);
    if (!string)
        return NULL;
    va_start(arguments, format);
    vsnprintf(string, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return string;
}
