/* The lock-free pool of workspaces. It avoids touching the pages of unused workspaces. */
#include "tools/record/preload/workspace.h"

#include "tools/record/preload/system_call.h"

enum { WORKSPACE_COUNT = 256 };

static struct stz_workspace workspaces[WORKSPACE_COUNT];
static atomic_uint touched_count;            /* workspaces from this index on were never accessed */
static STZ_THREAD_LOCAL unsigned last_index; /* the calling thread tries this workspace first */

struct stz_workspace *stz_workspace_acquire(void)
{
    for (unsigned i = 0; i < WORKSPACE_COUNT; i++) {
        unsigned index = (last_index + i) % WORKSPACE_COUNT;
        for (unsigned old_count = touched_count; old_count <= index;)
            atomic_compare_exchange_weak(&touched_count, &old_count, index + 1);
        if (!atomic_exchange_explicit(&workspaces[index].is_in_use, true, memory_order_acquire))
            return &workspaces[last_index = index];
    }
    return NULL;
}

void stz_workspace_release(struct stz_workspace *workspace)
{
    atomic_store_explicit(&workspace->is_in_use, false, memory_order_release);
}

void stz_workspace_wait_until_idle(void)
{
    enum { MAX_WAIT_MS = 1000 };
    for (unsigned index = 0, waited_ms = 0; index < touched_count; index++)
        for (; workspaces[index].is_in_use && waited_ms < MAX_WAIT_MS; waited_ms++)
            STZ_SYSTEM_CALL(nanosleep, &(struct timespec){.tv_nsec = STZ_NS_PER_MS}, NULL, 0, 0);
}

void stz_workspace_reset_after_fork(void)
{
    for (unsigned i = 0; i < touched_count; i++)
        stz_workspace_release(&workspaces[i]);
}
