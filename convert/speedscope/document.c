/* Reads the members of a speedscope file. A profile's members show its type, so "type" is unused.
 */
#include "convert/speedscope/document.h"

#include "convert/json/json_reader.h"
#include "util/common_prefix.h"
#include "util/limit_check.h"

static const struct stz_speedscope_unit units[] = {
    {"none", "samples", "count", 1},
    {"bytes", "space", "bytes", 1},
    {"nanoseconds", "wall", "nanoseconds", 1, true},
    {"microseconds", "wall", "nanoseconds", 1000, true},
    {"milliseconds", "wall", "nanoseconds", 1000000, true},
    {"seconds", "wall", "nanoseconds", 1000000000, true},
};

void stz_speedscope_document_deinit(struct stz_speedscope_document *document)
{
    stz_pool_deinit(&document->pool);
}

/* Reads a line or column. A negative one is unknown. */
static uint32_t read_position(struct stz_json_reader *json)
{
    int64_t number = stz_json_read_integer(json, INT32_MIN, UINT32_MAX);
    return (uint32_t)STZ_MAX(number, 0);
}

static void read_frames(struct stz_speedscope_document *document, struct stz_json_reader *json)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        struct stz_speedscope_frame frame = {""};
        for (stz_json_enter_object(json); stz_json_next_member(json);) {
            if (stz_json_is_key(json, "name"))
                frame.name = stz_json_copy_string(json, &document->pool);
            else if (stz_json_is_key(json, "file"))
                frame.file = stz_json_copy_string(json, &document->pool);
            else if (stz_json_is_key(json, "line"))
                frame.line = read_position(json);
            else if (stz_json_is_key(json, "col"))
                frame.column = read_position(json);
        }
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(&document->pool, &document->frames, frame));
    }
}

static const struct stz_speedscope_unit *read_unit(struct stz_json_reader *json)
{
    const char *name = stz_json_read_string(json);
    for (size_t i = 0; i < STZ_COUNT_OF(units); i++)
        if (strcmp(name, units[i].name) == 0)
            return &units[i];
    stz_json_set_error(json, STZ_MALFORMED("at byte %" PRIu64 ": \"unit\" is \"%.40s\": expected "
                                           "none, bytes, or nanoseconds to seconds",
                                           stz_json_get_offset(json), name));
    return NULL;
}

static struct stz_error *append_stack(struct stz_pool *pool, struct stz_speedscope_profile *profile,
                                      const stz_u32_vector *stack, const stz_u32_vector *previous)
{
    STZ_TRY(stz_value_check_limit("stack depth", stack->count, STZ_MAX_STACK_DEPTH));
    size_t size = sizeof *stack->items;
    size_t shared_count =
        stz_bytes_get_common_prefix_length(stack->items, stack->count * size, previous->items,
                                           previous->count * size) /
        size;
    uint32_t counts[] = {(uint32_t)shared_count, (uint32_t)(stack->count - shared_count)};
    STZ_TRY(STZ_APPEND(pool, &profile->stacks, counts, STZ_COUNT_OF(counts)));
    STZ_TRY(STZ_APPEND(pool, &profile->stacks, stack->items + shared_count, counts[1]));
    profile->stack_count++;
    return NULL;
}

static void read_stacks(struct stz_json_reader *json, struct stz_pool *pool,
                        struct stz_speedscope_profile *profile)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_u32_vector stack = {0}, previous = {0};
    stz_json_set_error(json, STZ_RESERVE(&scratch, &stack, 1));
    stz_json_set_error(json, STZ_RESERVE(&scratch, &previous, 1));
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        STZ_SWAP(stack, previous);
        stack.count = 0;
        stz_json_read_stack_indices(json, &scratch, &stack);
        if (!json->has_failed)
            stz_json_set_error(json, append_stack(pool, profile, &stack, &previous));
    }
}

static void read_weights(struct stz_json_reader *json, struct stz_pool *pool,
                         struct stz_speedscope_profile *profile)
{
    size_t count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    for (size_t i = 0; i < count; i++)
        stz_json_set_error(json, STZ_PUSH(pool, &profile->weights, integers[i]));
    while (stz_json_next_element(json)) {
        long double weight = stz_json_read_real(json);
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(pool, &profile->weights, weight));
    }
}

static void read_event(struct stz_json_reader *json, struct stz_pool *pool,
                       struct stz_speedscope_profile *profile)
{
    struct stz_speedscope_event event = {UINT32_MAX};
    bool has_type = false, has_time = false;
    long double time = 0;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "type")) {
            const char *type = stz_json_read_string(json);
            event.is_close = strcmp(type, "C") == 0;
            has_type = event.is_close || strcmp(type, "O") == 0;
        } else if (stz_json_is_key(json, "frame")) {
            event.frame = (uint32_t)stz_json_read_integer(json, 0, INT32_MAX);
        } else if (stz_json_is_key(json, "at")) {
            time = stz_json_read_real(json);
            has_time = true;
        }
    }
    if (!has_type || !has_time || event.frame == UINT32_MAX)
        stz_json_set_error(json, STZ_MALFORMED("at byte %" PRIu64 ": an invalid event: expected "
                                               "\"at\", \"frame\", and a \"type\" of O or C",
                                               stz_json_get_offset(json)));
    if (json->has_failed)
        return;
    stz_json_set_error(json, STZ_PUSH(pool, &profile->event_times, time));
    stz_json_set_error(json, STZ_PUSH(pool, &profile->events, event));
}

static struct stz_error *check_profile(const struct stz_speedscope_profile *profile)
{
    if (!profile->unit)
        return STZ_MALFORMED("at byte %" PRIu64 ": the profile has no \"unit\"", profile->offset);
    if (profile->weights.count != profile->stack_count)
        return STZ_MALFORMED("at byte %" PRIu64 ": the length of \"weights\" is %zu: expected %zu, "
                             "the length of \"samples\"",
                             profile->offset, profile->weights.count, profile->stack_count);
    return NULL;
}

static void read_profile(struct stz_speedscope_document *document, struct stz_json_reader *json)
{
    struct stz_pool *pool = &document->pool;
    stz_json_enter_object(json);
    struct stz_speedscope_profile profile = {"", .offset = stz_json_get_offset(json)};
    while (stz_json_next_member(json)) {
        if (stz_json_is_key(json, "name"))
            profile.name = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "unit"))
            profile.unit = read_unit(json);
        else if (stz_json_is_key(json, "samples"))
            read_stacks(json, pool, &profile);
        else if (stz_json_is_key(json, "weights"))
            read_weights(json, pool, &profile);
        else if (stz_json_is_key(json, "events"))
            for (stz_json_enter_array(json); stz_json_next_element(json);)
                read_event(json, pool, &profile);
    }
    stz_json_set_error(json, STZ_PUSH(pool, &document->profiles, profile));
    stz_json_set_error(json, check_profile(&profile));
}

struct stz_error *stz_speedscope_document_read(struct stz_speedscope_document *document,
                                               struct stz_stream *stream)
{
    static const char *const split_patterns[] = {STZ_JSON_OBJECT_SEPARATOR "\"type\":", NULL};
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, split_patterns));
    for (stz_json_enter_object(&json); stz_json_next_member(&json);) {
        if (stz_json_is_key(&json, "exporter")) {
            document->exporter = stz_json_copy_string(&json, &document->pool);
        } else if (stz_json_is_key(&json, "profiles")) {
            for (stz_json_enter_array(&json); stz_json_next_element(&json);)
                read_profile(document, &json);
        } else if (stz_json_is_key(&json, "shared")) {
            for (stz_json_enter_object(&json); stz_json_next_member(&json);)
                if (stz_json_is_key(&json, "frames"))
                    read_frames(document, &json);
        }
    }
    stz_json_expect_end(&json);
    return stz_json_take_error(&json);
}
