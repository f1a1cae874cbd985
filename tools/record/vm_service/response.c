/* A response is decoded by the members that it has, in any order. */
#include "tools/record/vm_service/response.h"

#include "convert/json/json_reader.h"

#include <ctype.h>

/* Reads the id "`prefix`NUMBER". Requests are built from the number, so they need no escaping. */
static uint64_t read_id(struct stz_json_reader *json, const char *prefix)
{
    const char *id = stz_json_read_string(json);
    if (strncmp(id, prefix, strlen(prefix)) == 0 && isdigit((unsigned char)id[strlen(prefix)])) {
        char *end;
        uint64_t number = strtoull(id + strlen(prefix), &end, 10);
        if (!*end && number != UINT64_MAX)
            return number;
    }
    stz_json_set_error(json, STZ_MALFORMED("an id is \"%s\", expected \"%sNUMBER\"", id, prefix));
    return 0;
}

static void read_isolate(struct stz_json_reader *json, struct stz_vm_response *response)
{
    struct stz_vm_isolate_reference isolate = {.name = ""};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "id"))
            isolate.number = read_id(json, "isolates/");
        else if (stz_json_is_key(json, "isolateGroupId"))
            isolate.group_number = read_id(json, "isolateGroups/");
        else if (stz_json_is_key(json, "name"))
            isolate.name = stz_json_copy_string(json, &response->pool);
    }
    if (response->isolates.count == STZ_MAX_VM_ISOLATES)
        stz_json_set_limit_error(json, "the number of isolates", STZ_MAX_VM_ISOLATES);
    else
        stz_json_set_error(json, STZ_PUSH(&response->pool, &response->isolates, isolate));
}

static void read_flag(struct stz_json_reader *json, struct stz_vm_flags *flags)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *name = "", *value = "";
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "name"))
            name = stz_json_copy_string(json, &pool);
        else if (stz_json_is_key(json, "valueAsString"))
            value = stz_json_copy_string(json, &pool);
    }
    bool is_true = strcmp(value, "true") == 0;
    int64_t number = strtoll(value, NULL, 10);
    number = STZ_MAX(0, STZ_MIN(number, INT32_MAX));
    if (strcmp(name, "profiler") == 0)
        flags->is_profiler_disabled = !is_true;
    else if (strcmp(name, "pause_isolates_on_start") == 0)
        flags->pauses_on_start = is_true;
    else if (strcmp(name, "pause_isolates_on_exit") == 0)
        flags->pauses_on_exit = is_true;
    else if (strcmp(name, "profile_period") == 0)
        flags->period_us = number;
    else if (strcmp(name, "max_profile_depth") == 0)
        flags->max_depth = number;
    else if (strcmp(name, "sample_buffer_duration") == 0)
        flags->buffer_seconds = number;
}

/* Reads an object, and stores its string member `key`, if it has one, in `*text`. */
static void read_nested_string(struct stz_json_reader *json, struct stz_pool *pool, const char *key,
                               const char **text)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);)
        if (stz_json_is_key(json, key))
            *text = stz_json_copy_string(json, pool);
}

static void read_result(struct stz_json_reader *json, struct stz_vm_response *response)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "type")) {
            response->type = stz_json_copy_string(json, &response->pool);
        } else if (stz_json_is_key(json, "kind")) {
            response->pause_kind = stz_json_copy_string(json, &response->pool);
        } else if (stz_json_is_key(json, "pauseEvent")) {
            read_nested_string(json, &response->pool, "kind", &response->pause_kind);
        } else if (stz_json_is_key(json, "timestamp")) {
            response->time =
                STZ_NS_PER_US * stz_json_read_integer(json, 0, STZ_MAX_TIME / STZ_NS_PER_US);
        } else if (stz_json_is_key(json, "isolates")) {
            for (stz_json_enter_array(json); stz_json_next_element(json);)
                read_isolate(json, response);
        } else if (stz_json_is_key(json, "flags")) {
            for (stz_json_enter_array(json); stz_json_next_element(json);)
                read_flag(json, &response->flags);
        }
    }
}

static void read_error(struct stz_json_reader *json, struct stz_vm_response *response)
{
    const char *details = NULL;
    response->has_error = true;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "code"))
            response->error_code = stz_json_read_integer(json, INT32_MIN, INT32_MAX);
        else if (stz_json_is_key(json, "message"))
            response->error_message = stz_json_copy_string(json, &response->pool);
        else if (stz_json_is_key(json, "data") && stz_json_peek_kind(json) == STZ_JSON_OBJECT)
            read_nested_string(json, &response->pool, "details", &details);
    }
    if (details)
        response->error_message = details;
}

struct stz_error *stz_vm_response_read_stream(struct stz_vm_response *response,
                                              struct stz_stream *stream)
{
    response->type = response->pause_kind = response->error_message = "";
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, NULL));
    for (stz_json_enter_object(&json); stz_json_next_member(&json);) {
        if (stz_json_is_key(&json, "result"))
            read_result(&json, response);
        else if (stz_json_is_key(&json, "error"))
            read_error(&json, response);
    }
    return stz_error_add_context(stz_json_take_error(&json), "invalid response");
}

struct stz_error *stz_vm_response_read_file(struct stz_vm_response *response, const char *path)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_open(path, NULL, &stream));
    return stz_vm_response_read_stream(response, stream);
}

struct stz_error *stz_vm_response_check_type(const struct stz_vm_response *response,
                                             const char *expected_type)
{
    if (response->has_error)
        return stz_error_create(STZ_ERROR_IO, "the VM returned error %" PRId64 ": %s",
                                response->error_code, response->error_message);
    if (strcmp(response->type, expected_type) != 0)
        return STZ_MALFORMED("the \"type\" of the response is \"%s\", expected \"%s\"",
                             response->type, expected_type);
    return NULL;
}

void stz_vm_response_deinit(struct stz_vm_response *response)
{
    stz_pool_deinit(&response->pool);
}
