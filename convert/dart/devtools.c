/* Decodes the frames and events of a DevTools export, and expands each event's leaf to a stack. */
#include "convert/dart/devtools.h"

#include "convert/dart/cpu_samples.h"

void stz_devtools_profile_init(struct stz_devtools_profile *profile, struct stz_dart_writer *writer)
{
    *profile = (struct stz_devtools_profile){.writer = writer};
}

/* Returns the reference of the frame with the string `id`, or 0 on failure. */
static uint32_t intern_frame(struct stz_json_reader *json, struct stz_devtools_profile *profile,
                             const char *id, size_t length)
{
    struct stz_pool *pool = &profile->writer->pool;
    uint32_t index = 0;
    stz_json_set_error(json, stz_map_intern_bytes(pool, &profile->frame_ids, id, length, &index));
    stz_json_set_error(json, STZ_EXTEND(pool, &profile->frames, profile->frame_ids.count));
    return json->has_failed ? 0 : index + 1;
}

static uint32_t read_frame_id(struct stz_json_reader *json, struct stz_devtools_profile *profile)
{
    const char *id = stz_json_read_string(json);
    return intern_frame(json, profile, id, strlen(id));
}

static struct stz_devtools_frame read_frame(struct stz_json_reader *json,
                                            struct stz_devtools_profile *profile)
{
    struct stz_pool *pool = &profile->writer->pool;
    struct stz_devtools_frame frame = {.function.name = STZ_DART_UNKNOWN_FUNCTION};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "name")) {
            frame.function.name = stz_json_copy_string(json, pool);
        } else if (stz_json_is_key(json, "resolvedUrl")) {
            frame.function.file = stz_json_copy_string(json, pool);
        } else if (stz_json_is_key(json, "sourceLine")) {
            int64_t line = stz_json_read_integer(json, INT32_MIN, UINT32_MAX);
            frame.function.line = (uint32_t)STZ_MAX(line, 0);
        } else if (stz_json_is_key(json, "parent")) {
            frame.parent = read_frame_id(json, profile);
        }
    }
    return frame;
}

void stz_devtools_read_frames(struct stz_json_reader *json, struct stz_devtools_profile *profile)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        uint32_t reference = intern_frame(json, profile, json->key.items, json->key.count);
        struct stz_devtools_frame frame = read_frame(json, profile);
        if (reference)
            profile->frames.items[reference - 1] = frame;
    }
    profile->has_frames = !json->has_failed;
}

/* An event without "sf" is a timeline event, not a sample. Its members may have other types. */
static void read_event(struct stz_json_reader *json, struct stz_devtools_profile *profile)
{
    struct stz_devtools_event event = {.sample.flags = STZ_SAMPLE_NO_TIME};
    int64_t pid = 0;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        bool is_integer = stz_json_peek_kind(json) == STZ_JSON_INTEGER;
        if (stz_json_is_key(json, "pid") && is_integer) {
            pid = stz_json_read_integer(json, INT64_MIN, INT64_MAX);
        } else if (stz_json_is_key(json, "tid") && is_integer) {
            event.sample.thread = (uint64_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX);
        } else if (stz_json_is_key(json, "ts") && is_integer) {
            event.sample.time = stz_dart_read_time(json);
            event.sample.flags = 0;
        } else if (stz_json_is_key(json, "sf")) {
            event.leaf = read_frame_id(json, profile);
        } else if (stz_json_is_key(json, "args") && stz_json_peek_kind(json) == STZ_JSON_OBJECT) {
            for (stz_json_enter_object(json); stz_json_next_member(json);)
                stz_dart_read_tag(json, profile->writer, &event.sample);
        }
    }
    if (json->has_failed || !event.leaf)
        return;
    profile->writer->pid = (uint32_t)pid;
    stz_json_set_error(json, STZ_PUSH(&profile->writer->pool, &profile->events, event));
}

void stz_devtools_read_events(struct stz_json_reader *json, struct stz_devtools_profile *profile)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);)
        read_event(json, profile);
}

/*
 * Stores in `addresses` the frame `reference` and its ancestors. The parent of a root is a frame
 * that the export does not define.
 */
static struct stz_error *build_stack(struct stz_devtools_profile *profile, uint32_t reference,
                                     stz_u64_vector *addresses)
{
    addresses->count = 0;
    while (reference && profile->frames.items[reference - 1].function.name) {
        struct stz_devtools_frame *frame = &profile->frames.items[reference - 1];
        if (addresses->count == profile->frames.count)
            return STZ_MALFORMED("a stack frame is its own ancestor");
        if (addresses->count == STZ_MAX_STACK_DEPTH)
            return stz_error_from_limit("stack depth", STZ_MAX_STACK_DEPTH);
        if (!frame->address)
            STZ_TRY(
                stz_dart_writer_intern_frame(profile->writer, frame->function, &frame->address));
        STZ_TRY(STZ_PUSH(&profile->writer->pool, addresses, frame->address));
        reference = frame->parent;
    }
    return NULL;
}

struct stz_error *stz_devtools_write_samples(struct stz_devtools_profile *profile)
{
    STZ_TRY(stz_dart_writer_begin_process(profile->writer));
    stz_u64_vector addresses = {0};
    STZ_EACH (event, &profile->events) {
        STZ_TRY(build_stack(profile, event->leaf, &addresses));
        STZ_TRY(stz_dart_writer_add_sample(profile->writer, &event->sample, addresses.items,
                                           addresses.count));
    }
    return NULL;
}
