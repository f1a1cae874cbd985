/*
 * Stores the serial numbers of live allocations when every allocation is recorded: a sparse shadow
 * of the address space, with one word per 16 bytes. It has the same locality as the heap, and needs
 * no lock because only an allocation's owner accesses its word. It does not suit sampling, where
 * each sample could cost a page.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_SHADOW_MEMORY_H
#define STZ_TOOLS_RECORD_PRELOAD_SHADOW_MEMORY_H

#include <stdint.h>

/*
 * Returns the shadow word of `address`, which is initially 0. Returns NULL if `address` is not
 * 16-byte aligned or exceeds 48 bits, or if memory runs out.
 */
uint64_t *stz_shadow_memory_get_word(uint64_t address);

/* Resets every word to 0. The old pages are not unmapped. No other thread may be using them. */
void stz_shadow_memory_clear_words(void);

#endif
