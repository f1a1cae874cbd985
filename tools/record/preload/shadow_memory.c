/* A three-level radix tree, like a page table, whose nodes are mapped on first use. */
#include "tools/record/preload/shadow_memory.h"

#include "util/error.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* The bit fields of an address, from the least significant. A granule has one shadow word. */
enum { GRANULE_BITS = 4, LEAF_BITS = 18, BRANCH_BITS = 14, ROOT_BITS = 12 };

typedef void *_Atomic node_pointer;

static node_pointer root[1 << ROOT_BITS];

/* Installs a zeroed node of `size` bytes in `*link`. If another thread wins, returns its node. */
static __attribute__((noinline)) void *create_node(node_pointer *link, size_t size)
{
    void *existing_node = NULL, *node = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (node == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(link, &existing_node, node))
        return node;
    munmap(node, size);
    return existing_node;
}

static inline void *get_or_create_node(node_pointer *link, size_t size)
{
    void *node = atomic_load_explicit(link, memory_order_acquire);
    return node ? node : create_node(link, size);
}

uint64_t *stz_shadow_memory_get_word(uint64_t address)
{
    uint64_t granule_index = address >> GRANULE_BITS, leaf_index = granule_index >> LEAF_BITS;
    if (address % (1 << GRANULE_BITS) || leaf_index >> BRANCH_BITS >= STZ_COUNT_OF(root))
        return NULL;
    node_pointer *branch =
        get_or_create_node(&root[leaf_index >> BRANCH_BITS], sizeof *branch << BRANCH_BITS);
    if (!branch)
        return NULL;
    uint64_t *leaf =
        get_or_create_node(&branch[leaf_index % (1 << BRANCH_BITS)], sizeof *leaf << LEAF_BITS);
    return leaf ? &leaf[granule_index % (1 << LEAF_BITS)] : NULL;
}

void stz_shadow_memory_clear_words(void)
{
    memset((void *)root, 0, sizeof root);
}
