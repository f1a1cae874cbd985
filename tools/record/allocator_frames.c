/* Identifies `operator new` frames by symbol name, and caches the result by return address. */
#include "tools/record/allocator_frames.h"

/* Every overload's mangled name starts with one of these. */
#define OPERATOR_NEW_PREFIX "_Znwm"
#define OPERATOR_NEW_ARRAY_PREFIX "_Znam"

void stz_allocator_frames_init(struct stz_allocator_frames *frames, struct stz_event_reader *reader,
                               struct stz_process_table *processes)
{
    frames->reader = reader;
    frames->processes = processes;
    stz_allocator_frames_clear_cache(frames);
}

void stz_allocator_frames_clear_cache(struct stz_allocator_frames *frames)
{
    memset(frames->cache, 0, sizeof frames->cache);
}

static bool has_prefix(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Looks up the function that `return_address` returns into, and stores the result in `*entry`. */
static struct stz_error *fill_cache_entry(struct stz_allocator_frames *frames, stz_id process,
                                          uint64_t return_address,
                                          struct stz_operator_new_cache_entry *entry)
{
    const char *name;
    STZ_TRY(stz_event_reader_sync_metadata(frames->reader));
    STZ_TRY(
        stz_process_table_find_symbol_name(frames->processes, process, return_address - 1, &name));
    *entry = (struct stz_operator_new_cache_entry){
        .return_address = return_address,
        .process = process,
        .is_in_operator_new =
            has_prefix(name, OPERATOR_NEW_PREFIX) || has_prefix(name, OPERATOR_NEW_ARRAY_PREFIX),
    };
    return NULL;
}

struct stz_error *stz_allocator_frames_trim_stack(struct stz_allocator_frames *frames,
                                                  struct stz_sample *sample)
{
    stz_id process = sample->context.process;
    for (; sample->depth > 1; sample->depth--, sample->pcs++) {
        uint64_t leaf_pc = sample->pcs[0];
        struct stz_operator_new_cache_entry *entry =
            &frames->cache[leaf_pc % STZ_OPERATOR_NEW_CACHE_SIZE];
        if (entry->return_address != leaf_pc || entry->process != process)
            STZ_TRY(fill_cache_entry(frames, process, leaf_pc, entry));
        if (!entry->is_in_operator_new)
            break;
        if (sample->pc_kinds)
            sample->pc_kinds++;
    }
    return NULL;
}
