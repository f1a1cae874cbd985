/* Adds the recorded process images, their mappings and their thread names to the capture. */
#include "tools/record/process_table.h"

#include "native/elf/build_id.h"
#include "tools/record/recorder.h"

struct stz_error *stz_process_table_init(struct stz_process_table *table, struct stz_writer *writer,
                                         stz_id source, bool use_frame_pointers)
{
    *table = (struct stz_process_table){.writer = writer, .source = source};
    STZ_TRY(stz_symbolizer_create(writer, NULL, &table->symbolizer));
    if (use_frame_pointers)
        stz_symbolizer_enable_frameless_ranges(table->symbolizer);
    STZ_TRY(stz_address_space_create(writer, table->symbolizer, &table->address_space));
    table->jit_session = (struct stz_perf_session){
        .origin = stz_perf_get_live_origin(),
        .writer = writer,
        .header.wall_origin =
            stz_clock_read_ns(CLOCK_REALTIME) - stz_clock_read_ns(CLOCK_MONOTONIC),
        .symbolizer = table->symbolizer,
        .address_space = table->address_space,
        .source_id = source,
    };
    stz_perf_tasks_init(&table->jit_tasks, &table->jit_session);
    stz_perf_jit_init(&table->jit, &table->jit_tasks);
    return NULL;
}

void stz_process_table_deinit(struct stz_process_table *table)
{
    stz_perf_jit_deinit(&table->jit);
    stz_pool_deinit(&table->jit_session.pool);
    stz_address_space_destroy(table->address_space);
    stz_symbolizer_destroy(table->symbolizer);
    stz_pool_deinit(&table->pool);
}

struct stz_error *stz_process_table_add_image(struct stz_process_table *table,
                                              const struct stz_event_origin *origin,
                                              struct stz_process_table_entry **entry)
{
    struct stz_process process = {
        .source = table->source,
        .pid = origin->pid,
        .architecture = STZ_HOST_ARCHITECTURE,
        .word_size = sizeof(uint64_t),
        .flags = STZ_PROCESS_SOME_MADE_UP,
    };
    stz_id process_id;
    uint32_t index;
    STZ_TRY(stz_writer_add_process(table->writer, &process, &process_id));
    STZ_TRY(
        STZ_EXTEND(&table->jit_session.pool, &table->jit_tasks.processes, (size_t)process_id + 1));
    table->jit_tasks.processes.items[process_id] =
        (struct stz_perf_process){origin->pid, .start_time = origin->time};
    STZ_TRY(STZ_PUSH(&table->pool, &table->entries, (struct stz_process_table_entry){process_id}));
    STZ_TRY(STZ_INTERN(&table->pool, &table->image_numbers, &origin->image_number, &index));
    *entry = &table->entries.items[index];
    return NULL;
}

struct stz_error *stz_process_table_intern_synthetic_frame(struct stz_process_table *table,
                                                           const struct stz_event_origin *origin,
                                                           enum stz_synthetic_frame frame,
                                                           uint64_t *address)
{
    struct stz_process_table_entry *entry;
    STZ_TRY(stz_process_table_intern_image(table, origin, &entry));
    return stz_synthetic_frame_table_intern_frame(&table->synthetic_frames, &table->pool,
                                                  table->writer, entry->process, frame, address);
}

struct stz_error *stz_process_table_add_mapping(struct stz_process_table *table,
                                                const struct stz_event_origin *origin,
                                                const struct stz_event_mapping *mapping,
                                                const char *substitute_path)
{
    struct stz_process_table_entry *entry;
    STZ_TRY(stz_process_table_intern_image(table, origin, &entry));
    struct stz_build_id build_id =
        stz_build_id_from_bytes(mapping->build_id, mapping->build_id_size);
    struct stz_mapping module_mapping = {mapping->address, mapping->size, mapping->file_offset};
    struct stz_file_identity identity = {mapping->device, mapping->inode,
                                         .modification_time = mapping->modification_time};
    if (*substitute_path && !identity.inode)
        identity = stz_file_identity_from_path(substitute_path);
    STZ_TRY(stz_symbolizer_add_live_file(table->symbolizer,
                                         &(struct stz_module){mapping->path, build_id.hex},
                                         &identity, substitute_path, &module_mapping.module));
    /*
     * The address space requires nondecreasing times, but concurrent threads can enqueue mappings
     * out of time order. Using the later time is safe: it was read before this mapping was
     * enqueued, and thus before any sample that refers to this mapping.
     */
    entry->last_mapping_time = STZ_MAX(entry->last_mapping_time, origin->time);
    return stz_address_space_add_mapping(table->address_space, entry->process,
                                         entry->last_mapping_time, &module_mapping);
}

struct stz_error *stz_process_table_add_thread_name(struct stz_process_table *table,
                                                    const struct stz_event_origin *origin,
                                                    const char *name)
{
    struct stz_process_table_entry *entry;
    STZ_TRY(stz_process_table_intern_image(table, origin, &entry));
    uint64_t thread_key[] = {entry->process, origin->tid};
    uint32_t thread_index, old_thread_count = (uint32_t)table->named_threads.count;
    STZ_TRY(STZ_INTERN(&table->pool, &table->named_threads, &thread_key, &thread_index));
    bool is_rename = thread_index < old_thread_count;

    struct stz_name row = {STZ_NAME_PROCESS, .process = entry->process, .text = name,
                           .time = is_rename ? origin->time : 0};
    if (stz_event_origin_is_main_thread(origin))
        STZ_TRY(stz_writer_add_name(table->writer, &row));
    row.kind = STZ_NAME_THREAD;
    row.number = origin->tid;
    return stz_writer_add_name(table->writer, &row);
}

struct stz_error *stz_process_table_find_symbol_name(struct stz_process_table *table,
                                                     stz_id process, uint64_t address,
                                                     const char **name)
{
    return stz_symbolizer_find_symbol_name(
        table->symbolizer,
        stz_address_space_resolve_address(table->address_space, process, address), name);
}
