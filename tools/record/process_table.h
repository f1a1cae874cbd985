/*
 * Maps each process image (a process between two calls of exec) to a process of the capture, and
 * tracks its mappings and thread names. The table owns the address space and the symbolizer that
 * resolve the images' addresses.
 *
 * An image is added on its first event, whichever channel that event arrives on. Unless a comment
 * says otherwise, a function fails only if memory runs out or the writer fails.
 */
#ifndef STZ_TOOLS_RECORD_PROCESS_TABLE_H
#define STZ_TOOLS_RECORD_PROCESS_TABLE_H

#include "convert/perf_records/jit.h"
#include "native/synthetic_frames.h"
#include "tools/record/protocol.h"
#include "util/map.h"

struct stz_process_table_entry {
    stz_id process;            /* in the capture */
    int64_t last_mapping_time; /* the latest time among the image's mappings, in nanoseconds */
};

struct stz_process_table {
    struct stz_pool pool;
    struct stz_writer *writer;
    stz_id source;
    struct stz_symbolizer *symbolizer;
    struct stz_address_space *address_space;

    struct stz_map image_numbers; /* image number to index in `entries` */
    STZ_VECTOR(struct stz_process_table_entry) entries;
    uint32_t cached_index;        /* of the last lookup: events come in long runs from one image */
    struct stz_map named_threads; /* the (process, tid) pairs that have sent a name */
    struct stz_synthetic_frame_table synthetic_frames;

    /* The symbolizer of JIT code, and the views of this table that it needs. */
    struct stz_perf_jit jit;
    struct stz_perf_session jit_session;
    struct stz_perf_tasks jit_tasks;
};

/*
 * Initializes `table`, which must not move, to add processes of `source` to `writer`, which must
 * outlive it. With `use_frame_pointers`, symbolization also writes the frameless ranges that caller
 * recovery needs. Call stz_process_table_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_process_table_init(struct stz_process_table *table,
                                                      struct stz_writer *writer, stz_id source,
                                                      bool use_frame_pointers);

/* Frees everything that `table` owns. It may be zeroed. */
void stz_process_table_deinit(struct stz_process_table *table);

/* Returns the entry of `image_number` in `table`, or NULL. Valid until the next addition. */
static inline struct stz_process_table_entry *
stz_process_table_find_image(struct stz_process_table *table, uint32_t image_number)
{
    if (!STZ_IS_KEY_AT(&table->image_numbers, table->cached_index, &image_number))
        table->cached_index = STZ_FIND(&table->image_numbers, &image_number);
    return table->cached_index == STZ_NO_INDEX ? NULL : &table->entries.items[table->cached_index];
}

/* Adds the image of `origin`, which must be new, to `table` and to the capture. Sets `*entry`. */
STZ_MUST_USE struct stz_error *stz_process_table_add_image(struct stz_process_table *table,
                                                           const struct stz_event_origin *origin,
                                                           struct stz_process_table_entry **entry);

/* Sets `*entry` to the entry in `table` for the image of `origin`, adding it if it is new. */
static inline STZ_MUST_USE struct stz_error *
stz_process_table_intern_image(struct stz_process_table *table,
                               const struct stz_event_origin *origin,
                               struct stz_process_table_entry **entry)
{
    *entry = stz_process_table_find_image(table, origin->image_number);
    return *entry ? NULL : stz_process_table_add_image(table, origin, entry);
}

/* Sets `*address` to the synthetic address of `frame` in the image of `origin` in `table`. */
STZ_MUST_USE struct stz_error *
stz_process_table_intern_synthetic_frame(struct stz_process_table *table,
                                         const struct stz_event_origin *origin,
                                         enum stz_synthetic_frame frame, uint64_t *address);

/*
 * Adds `mapping` to the address space in `table` of the image of `origin`. If its file is deleted,
 * `substitute_path` is another path to that file, and otherwise "".
 */
STZ_MUST_USE struct stz_error *
stz_process_table_add_mapping(struct stz_process_table *table,
                              const struct stz_event_origin *origin,
                              const struct stz_event_mapping *mapping, const char *substitute_path);

/*
 * Writes `name` as the name of the thread of `origin`, and for a main thread also as the name of
 * its process. The first name that `table` gets for a thread applies from the start of the capture.
 */
STZ_MUST_USE struct stz_error *
stz_process_table_add_thread_name(struct stz_process_table *table,
                                  const struct stz_event_origin *origin, const char *name);

/*
 * Sets `*name` to the mangled name of the symbol that `process` now has at `address`, or to "".
 * `table` owns the string.
 */
STZ_MUST_USE struct stz_error *stz_process_table_find_symbol_name(struct stz_process_table *table,
                                                                  stz_id process, uint64_t address,
                                                                  const char **name);

#endif
