/* Allocates the lowest free slot, so that only the pages of concurrent threads are touched. */
#include "tools/record/preload/thread_table.h"

enum { SLOT_COUNT = 1 << 15 };

STZ_THREAD_LOCAL struct stz_thread_slot *stz_current_slot;

static struct stz_thread_slot slots[SLOT_COUNT];
static atomic_uint touched_count; /* slots from this index on were never reserved */

struct stz_thread_slot *stz_thread_table_reserve_slot(struct stz_thread_start start)
{
    for (unsigned index = 0; index < SLOT_COUNT; index++) {
        struct stz_thread_slot *slot = &slots[index];
        uint32_t state = STZ_THREAD_SLOT_FREE;
        if (slot->state != state ||
            !atomic_compare_exchange_strong(&slot->state, &state, STZ_THREAD_SLOT_RESERVED))
            continue;
        for (unsigned old_count = touched_count; old_count <= index;)
            atomic_compare_exchange_weak(&touched_count, &old_count, index + 1);
        slot->start = start;
        return slot;
    }
    return NULL;
}

struct stz_thread_slot *stz_thread_table_find_next_running(struct stz_thread_slot *previous)
{
    for (struct stz_thread_slot *slot = previous ? previous + 1 : slots;
         slot < slots + touched_count; slot++)
        if (slot->state == STZ_THREAD_SLOT_RUNNING)
            return slot;
    return NULL;
}

bool stz_thread_table_contains_pointer(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)slots < sizeof slots;
}

void stz_thread_table_reset_after_fork(void)
{
    for (unsigned i = 0; i < touched_count; i++)
        if (&slots[i] != stz_current_slot)
            slots[i].state = STZ_THREAD_SLOT_FREE;
}
