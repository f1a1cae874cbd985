/*
 * Handles each event from the event reader. Mappings and thread names go to the process table. CPU
 * and allocation events become samples, with the capture's process id and value types.
 */
#include "tools/record/capture_builder.h"

#include "tools/record/allocator_frames.h"
#include "tools/record/cpu_accounting.h"
#include "tools/record/loaded_files.h"
#include "tools/record/process_table.h"

enum value_index { VALUE_SAMPLES, VALUE_CPU, VALUE_ALLOC_OBJECTS, VALUE_ALLOC_SPACE, VALUE_COUNT };

static const struct stz_value_type value_types[VALUE_COUNT] = {
    [VALUE_SAMPLES] = {"samples", "count"},
    [VALUE_CPU] = {"cpu", "nanoseconds"},
    [VALUE_ALLOC_OBJECTS] = {"alloc_objects", "count"},
    [VALUE_ALLOC_SPACE] = {"alloc_space", "bytes"},
};

struct stz_capture_builder {
    struct stz_pool pool;
    struct stz_writer *writer;
    stz_id source;
    stz_id value_type_ids[VALUE_COUNT];
    /* False with frame pointers: that unwinder may have skipped the caller of `operator new`. */
    bool trims_allocator_frames;

    struct stz_event_reader reader;
    struct stz_process_table processes;
    struct stz_cpu_accounting cpu_accounting;
    struct stz_allocator_frames allocator_frames;
    struct stz_loaded_files loaded_files;
    uint64_t allocation_count;
};

/*
 * Queues the stack words and the link register of `sample` for symbolization, because caller
 * recovery may turn any of them into a frame.
 */
static struct stz_error *add_caller_candidates(struct stz_capture_builder *builder,
                                               const struct stz_sample *sample)
{
    struct stz_address_space *address_space = builder->processes.address_space;
    stz_id process = sample->context.process;
    STZ_TRY(stz_event_reader_sync_metadata(&builder->reader));
    for (size_t i = 0; i < sample->stack_word_count; i++)
        if (sample->stack_words[i])
            STZ_TRY(stz_address_space_add_return_address(address_space, process,
                                                         sample->stack_words[i]));
    return stz_address_space_add_return_address(address_space, process, sample->link_register);
}

/* Sets the process of `sample` from `origin`, and writes it. Its values must be set. */
static inline struct stz_error *write_sample(struct stz_capture_builder *builder,
                                             const struct stz_event_origin *origin,
                                             struct stz_sample *sample)
{
    struct stz_process_table_entry *entry;
    STZ_TRY(stz_process_table_intern_image(&builder->processes, origin, &entry));
    sample->context.process = entry->process;
    if (sample->context.flags & STZ_SAMPLE_ALLOCATION && builder->trims_allocator_frames)
        STZ_TRY(stz_allocator_frames_trim_stack(&builder->allocator_frames, sample));
    if (sample->stack_word_count)
        STZ_TRY(add_caller_candidates(builder, sample));
    return stz_writer_add_sample(builder->writer, sample);
}

static struct stz_error *write_cpu_sample(struct stz_capture_builder *builder,
                                          const struct stz_record_event *event)
{
    int64_t attributed_ns;
    STZ_TRY(stz_cpu_accounting_add_event(&builder->cpu_accounting, event, &attributed_ns));
    struct stz_value values[] = {
        {builder->value_type_ids[VALUE_SAMPLES], event->kind == STZ_EVENT_TICK},
        {builder->value_type_ids[VALUE_CPU], attributed_ns},
    };
    struct stz_sample *sample = event->cpu.sample;
    uint64_t synthetic_pc;
    if (event->kind != STZ_EVENT_TICK) {
        STZ_TRY(stz_process_table_intern_synthetic_frame(
            &builder->processes, &event->origin,
            event->kind == STZ_EVENT_STARTUP ? STZ_FRAME_PROCESS_START : STZ_FRAME_UNSAMPLED,
            &synthetic_pc));
        *sample = (struct stz_sample){
            .context = {.flags = STZ_SAMPLE_UNWOUND, .thread = event->origin.tid},
            .time = event->origin.time,
            .pcs = &synthetic_pc,
            .depth = 1};
    }
    sample->values = values;
    sample->value_count = STZ_COUNT_OF(values);
    return write_sample(builder, &event->origin, sample);
}

static struct stz_error *write_allocation_sample(struct stz_capture_builder *builder,
                                                 const struct stz_record_event *event)
{
    struct stz_sample *sample = event->allocation.sample;
    int64_t weight = event->allocation.weight;
    builder->allocation_count++;
    struct stz_value values[] = {
        {builder->value_type_ids[VALUE_SAMPLES], 0}, /* if absent, it would count as 1 */
        {builder->value_type_ids[VALUE_ALLOC_OBJECTS], weight},
        {builder->value_type_ids[VALUE_ALLOC_SPACE], weight * (int64_t)sample->allocation_size},
    };
    sample->values = values;
    sample->value_count = STZ_COUNT_OF(values);
    return write_sample(builder, &event->origin, sample);
}

static struct stz_error *write_free(struct stz_capture_builder *builder,
                                    const struct stz_record_event *event)
{
    uint32_t image_number = event->origin.image_number;
    const struct stz_process_table_entry *entry =
        stz_process_table_find_image(&builder->processes, image_number);
    if (!entry) {
        /* This is the first event drained for the image, and it has no pid to add the image by. */
        STZ_TRY(stz_event_reader_sync_metadata(&builder->reader));
        entry = stz_process_table_find_image(&builder->processes, image_number);
    }
    if (!entry)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "free event has image number %" PRIu32
                                ": expected an image that has sent metadata",
                                image_number);
    struct stz_free record = {entry->process, event->origin.time, event->freed_serial};
    return stz_writer_add_free(builder->writer, &record);
}

static struct stz_error *add_mapping(struct stz_capture_builder *builder,
                                     const struct stz_record_event *event)
{
    stz_allocator_frames_clear_cache(&builder->allocator_frames);
    struct stz_descriptor_path path =
        stz_loaded_files_find_deleted(&builder->loaded_files, event->mapping);
    return stz_process_table_add_mapping(&builder->processes, &event->origin, event->mapping,
                                         path.text);
}

static struct stz_error *handle_event(void *context, const struct stz_record_event *event)
{
    struct stz_capture_builder *builder = context;
    switch (event->kind) {
    case STZ_EVENT_TICK:
    case STZ_EVENT_UNSAMPLED:
    case STZ_EVENT_STARTUP:
        return write_cpu_sample(builder, event);
    case STZ_EVENT_ALLOCATION:
        return write_allocation_sample(builder, event);
    case STZ_EVENT_FREE:
        return write_free(builder, event);
    case STZ_EVENT_MAPPING:
        return add_mapping(builder, event);
    case STZ_EVENT_THREAD_NAME:
        return stz_process_table_add_thread_name(&builder->processes, &event->origin,
                                                 event->thread_name.text);
    }
    __builtin_unreachable();
}

/* The writer's symbolizer callback. Mappings that `frames` refer to may not be drained yet. */
static struct stz_error *symbolize_block(void *context, const struct stz_frame *frames,
                                         size_t frame_count, int64_t first_time, int64_t last_time)
{
    struct stz_capture_builder *builder = context;
    STZ_TRY(stz_event_reader_sync_metadata(&builder->reader));
    struct stz_namer callback = stz_perf_jit_get_symbolizer_callback(&builder->processes.jit);
    return callback.name(callback.context, frames, frame_count, first_time, last_time);
}

struct stz_namer stz_capture_builder_get_symbolizer_callback(struct stz_capture_builder *builder)
{
    return (struct stz_namer){symbolize_block, builder};
}

struct stz_error *stz_capture_builder_symbolize_jit_code(struct stz_capture_builder *builder)
{
    STZ_TRY(stz_writer_flush(builder->writer));
    STZ_TRY(stz_perf_jit_symbolize_live_addresses(&builder->processes.jit));
    return stz_perf_session_add_warning_notes(&builder->processes.jit_session);
}

/* Adds the source that describes this profiler run, and starts the capture's time now. */
static struct stz_error *write_source(struct stz_capture_builder *builder, int64_t period_ns)
{
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC);
    struct stz_source source = {
        .name =
            period_ns ? "sampletrie record (signal back end)" : "sampletrie record (allocations)",
        .wall_origin = stz_clock_read_ns(CLOCK_REALTIME) - now,
        .period = period_ns,
        .period_type = value_types[VALUE_CPU].name,
        .period_unit = value_types[VALUE_CPU].unit,
    };
    STZ_TRY(stz_writer_add_source(builder->writer, &source, &builder->source));
    return stz_writer_set_time_origin(builder->writer, now);
}

/* Adds the value types in use, and makes the last of them the default of reports. */
static struct stz_error *write_value_types(struct stz_capture_builder *builder,
                                           bool samples_allocations)
{
    enum value_index last_index = samples_allocations ? VALUE_ALLOC_SPACE : VALUE_CPU;
    for (enum value_index index = 0; index <= last_index; index++)
        STZ_TRY(stz_writer_add_value_type(builder->writer, &value_types[index],
                                          &builder->value_type_ids[index]));
    struct stz_note note = {
        .source = builder->source,
        .kind = STZ_NOTE_DEFAULT_VALUE,
        .text = value_types[last_index].name,
    };
    return stz_writer_add_note(builder->writer, &note);
}

struct stz_error *stz_capture_builder_create(const struct stz_shared_memory *shared_memory,
                                             const struct stz_recorder_options *options,
                                             struct stz_writer *writer,
                                             struct stz_capture_builder **result)
{
    STZ_AUTO(stz_capture_builder) *builder =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_capture_builder);
    STZ_TRY(stz_check_allocation(builder));
    builder->writer = writer;
    builder->trims_allocator_frames = !options->use_frame_pointers;
    stz_loaded_files_init(&builder->loaded_files, shared_memory->header);
    stz_cpu_accounting_init(&builder->cpu_accounting);
    stz_allocator_frames_init(&builder->allocator_frames, &builder->reader, &builder->processes);
    STZ_TRY(write_source(builder, options->period_ns));
    STZ_TRY(write_value_types(builder, options->allocation_interval != 0));
    STZ_TRY(stz_process_table_init(&builder->processes, writer, builder->source,
                                   options->use_frame_pointers));
    STZ_TRY(stz_event_reader_init(&builder->reader, shared_memory, writer, builder->source,
                                  (struct stz_event_handler){handle_event, builder}));
    stz_writer_set_namer(writer, (struct stz_namer){symbolize_block, builder});
    *result = STZ_MOVE(builder);
    return NULL;
}

void stz_capture_builder_destroy(struct stz_capture_builder *builder)
{
    if (!builder)
        return;
    stz_writer_set_namer(builder->writer, (struct stz_namer){0});
    stz_event_reader_deinit(&builder->reader);
    stz_process_table_deinit(&builder->processes);
    stz_loaded_files_deinit(&builder->loaded_files);
    stz_cpu_accounting_deinit(&builder->cpu_accounting);
    stz_pool_deinit(&builder->pool);
}

struct stz_error *stz_capture_builder_write_events(struct stz_capture_builder *builder,
                                                   bool is_final)
{
    stz_loaded_files_receive_pending(&builder->loaded_files);
    return stz_event_reader_drain_channels(&builder->reader, is_final);
}

struct stz_error *stz_capture_builder_add_unreported_time(struct stz_capture_builder *builder,
                                                          int64_t nanoseconds)
{
    struct stz_sample sample = {0};
    /* No target has the image number 0. */
    struct stz_record_event event = {STZ_EVENT_UNSAMPLED,
                                     {.time = stz_clock_read_ns(CLOCK_MONOTONIC)},
                                     .cpu = {&sample, nanoseconds}};
    STZ_TRY(
        stz_process_table_add_thread_name(&builder->processes, &event.origin, STZ_UNSAMPLED_NAME));
    return write_cpu_sample(builder, &event);
}

struct stz_error *stz_capture_builder_add_warning(struct stz_capture_builder *builder,
                                                  const char *message)
{
    struct stz_note note = {.source = builder->source, .kind = STZ_NOTE_WARNING, .text = message};
    return stz_writer_add_note(builder->writer, &note);
}

struct stz_capture_builder_totals
stz_capture_builder_get_totals(const struct stz_capture_builder *builder)
{
    return (struct stz_capture_builder_totals){
        .image_count = builder->processes.entries.count,
        .events = stz_event_reader_get_counts(&builder->reader),
        .cpu_time_ns = builder->cpu_accounting.total_ns,
        .sampled_cpu_time_ns = builder->cpu_accounting.sampled_ns,
        .allocation_count = builder->allocation_count,
    };
}
