/*
 * Looks up the names of processes, threads, isolates, tasks, tags and classes. A hash map finds the
 * key, and a binary search finds the row for that key that applies at a given time.
 */
#include "reader/reader_internal.h"

struct name_key {
    uint32_t kind; /* stz_name_kind */
    stz_id scope;  /* a process or a source, depending on `kind` */
    uint64_t number;
};

/* Other kinds are scoped to a source, and do not change over time. */
static bool is_process_scoped(uint32_t kind)
{
    return kind == STZ_NAME_PROCESS || kind == STZ_NAME_THREAD || kind == STZ_NAME_ISOLATE;
}

static int64_t get_start_time(const struct stz_name *name)
{
    return is_process_scoped(name->kind) ? name->time : 0;
}

struct stz_error *stz_reader_index_names(struct stz_reader *reader)
{
    const struct stz_name *names = reader->catalog.names.rows;
    stz_sort_entry_vector *sorted = &reader->sorted_names;
    /* Two stable sorts, by time and then by key, leave ties in table order: the last row wins. */
    for (stz_id id = 1; id <= reader->catalog.names.count; id++) {
        STZ_TRY(STZ_PUSH(&reader->pool, sorted, {(uint64_t)get_start_time(&names[id]), id}));
        reader->has_timed_names |= get_start_time(&names[id]) != 0;
    }
    STZ_TRY(stz_radix_sort_entries(&reader->pool, sorted));
    STZ_EACH (entry, sorted) {
        const struct stz_name *name = &names[entry->item];
        struct name_key key = {
            .kind = name->kind,
            .scope = is_process_scoped(name->kind) ? name->process : name->source,
            .number = name->number,
        };
        uint32_t key_index;
        STZ_TRY(STZ_INTERN(&reader->pool, &reader->name_keys, &key, &key_index));
        entry->key = key_index;
    }
    return stz_radix_sort_entries(&reader->pool, sorted);
}

const struct stz_name *stz_reader_find_name_with_expiry(const struct stz_reader *reader,
                                                        enum stz_name_kind kind, stz_id process,
                                                        uint64_t number, int64_t time,
                                                        int64_t *valid_until)
{
    const struct stz_catalog *catalog = &reader->catalog;
    struct name_key key = {
        .kind = kind,
        .scope = is_process_scoped(kind) ? process : catalog->processes.rows[process].source,
        .number = kind == STZ_NAME_PROCESS ? 0 : number,
    };
    uint32_t key_index = STZ_FIND(&reader->name_keys, &key);
    if (key_index == STZ_NO_INDEX && !is_process_scoped(kind)) {
        key.scope = 0; /* the fallback for all sources */
        key_index = STZ_FIND(&reader->name_keys, &key);
    }
    if (key_index == STZ_NO_INDEX)
        return NULL;

    const struct stz_name *names = catalog->names.rows;
    const struct stz_sort_entry *sorted = reader->sorted_names.items;
    size_t upper_bound =
        STZ_SEARCH(i, 0, catalog->names.count,
                   sorted[i].key == key_index ? get_start_time(&names[sorted[i].item]) <= time
                                              : sorted[i].key < key_index);
    if (upper_bound < catalog->names.count && sorted[upper_bound].key == key_index)
        *valid_until = STZ_MIN(*valid_until, names[sorted[upper_bound].item].time - 1);
    if (!upper_bound || sorted[upper_bound - 1].key != key_index)
        return NULL;
    return &names[sorted[upper_bound - 1].item];
}

const struct stz_name *stz_reader_find_name(const struct stz_reader *reader,
                                            enum stz_name_kind kind, stz_id process,
                                            uint64_t number, int64_t time)
{
    if (process > reader->catalog.processes.count)
        return NULL;
    return stz_reader_find_name_with_expiry(reader, kind, process, number, time, &(int64_t){0});
}
