/* Runs one drain per channel, and decodes the drained records into events. */
#include "tools/record/event_reader.h"

/* Long, because skipping the record of a thread that is merely descheduled loses that record. */
enum { UNFINISHED_RECORD_TIMEOUT_MS = 5000 };

static struct stz_error *dispatch_metadata(void *context, struct stz_sample *sample)
{
    struct stz_event_reader *reader = context;
    struct stz_event_mapping mapping_buffer;
    struct stz_record_event event;
    stz_event_decode_metadata(sample, &mapping_buffer, &event);
    return reader->handler.handle_event(reader->handler.context, &event);
}

static struct stz_error *dispatch_sample(void *context, struct stz_sample *sample)
{
    struct stz_event_reader *reader = context;
    struct stz_record_event event;
    STZ_TRY(stz_event_decode_sample(sample, &event));
    return reader->handler.handle_event(reader->handler.context, &event);
}

static struct stz_error *dispatch_free(void *context, struct stz_free *record)
{
    struct stz_event_reader *reader = context;
    struct stz_record_event event;
    stz_event_decode_free(record, &event);
    return reader->handler.handle_event(reader->handler.context, &event);
}

static bool has_active_producer(void *context)
{
    const struct stz_event_reader *reader = context;
    return stz_shared_memory_has_active_producer(reader->shared_memory);
}

struct stz_error *stz_event_reader_init(struct stz_event_reader *reader,
                                        const struct stz_shared_memory *shared_memory,
                                        struct stz_writer *writer, stz_id source,
                                        struct stz_event_handler handler)
{
    *reader = (struct stz_event_reader){.shared_memory = shared_memory, .handler = handler};
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++) {
        struct stz_drain_options options = {
            .size = sizeof options,
            .source = source,
            .patience_ms = UNFINISHED_RECORD_TIMEOUT_MS,
            .add_sample = channel == STZ_CHANNEL_METADATA ? dispatch_metadata : dispatch_sample,
            .add_free = dispatch_free,
            .context = reader,
        };
        if (channel >= STZ_CHANNEL_FIRST_ALLOCATION)
            options.is_anyone_adding = has_active_producer;
        STZ_TRY(stz_drain_create(shared_memory->buffers[channel],
                                 shared_memory->buffer_sizes[channel], writer, &options,
                                 &reader->drains[channel]));
    }
    return NULL;
}

void stz_event_reader_deinit(struct stz_event_reader *reader)
{
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++)
        stz_drain_destroy(reader->drains[channel]);
}

struct stz_error *stz_event_reader_drain_channels(struct stz_event_reader *reader, bool is_final)
{
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++)
        STZ_TRY((is_final ? stz_drain_finish : stz_drain_run)(reader->drains[channel]));
    return NULL;
}

struct stz_error *stz_event_reader_sync_metadata(struct stz_event_reader *reader)
{
    return stz_drain_run(reader->drains[STZ_CHANNEL_METADATA]);
}

struct stz_event_counts stz_event_reader_get_counts(const struct stz_event_reader *reader)
{
    struct stz_event_counts totals = {0};
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++) {
        const struct stz_drain_counts *counts = stz_drain_counts(reader->drains[channel]);
        totals.handled_count += counts->samples + counts->frees;
        totals.lost_count += counts->lost_samples + counts->lost_frees;
    }
    return totals;
}
