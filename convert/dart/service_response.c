/*
 * Imports a sequence of JSON documents, each a Dart VM service response or a DevTools export.
 *
 * Tools reorder keys, so a response is decoded by the members that it has. Its "type" may come
 * last, and is used only for detection and for error messages.
 */
#include "convert/dart/cpu_samples.h"
#include "convert/dart/dart.h"
#include "convert/dart/devtools.h"
#include "convert/dart/perfetto.h"

#include <resolv.h>

enum { BASE64_GROUP_LENGTH = 4, BASE64_SEGMENT_LENGTH = 4096 }; /* in characters */

/* The members of one document. Which of them are set depends on its type. */
struct response {
    struct stz_dart_writer writer; /* its pool owns the strings and vectors below */
    struct stz_dart_cpu_samples samples;
    struct stz_devtools_profile devtools;
    stz_byte_vector trace;          /* an embedded Perfetto trace */
    const char *trace_key;          /* the name of the member that contained it, or NULL */
    uint64_t declared_sample_count; /* "sampleCount" */
    const char *type;
    const char *sentinel_kind; /* why the requested isolate is unavailable */
    const char *error_message; /* of a JSON-RPC error */
    bool has_samples, has_classes, is_devtools_export;
    bool is_timeline; /* `trace` has the events of all isolates, and not necessarily samples */
};

static void response_init(struct response *response, struct stz_import_job *job, uint64_t isolate)
{
    *response = (struct response){0};
    stz_dart_writer_init(&response->writer, job, isolate);
    stz_dart_cpu_samples_init(&response->samples, &response->writer);
    stz_devtools_profile_init(&response->devtools, &response->writer);
}

static void response_deinit(struct response *response)
{
    stz_dart_cpu_samples_deinit(&response->samples);
    stz_dart_writer_deinit(&response->writer);
}

/* Writes the name of a class. Allocation samples refer to "classes/NUMBER" by its number. */
static void read_class(struct stz_json_reader *json, struct stz_writer *writer)
{
    static const char prefix[] = "classes/";
    STZ_SCOPED(stz_pool) pool = {0};
    const char *id = "";
    struct stz_name name = {STZ_NAME_CLASS};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "id"))
            id = stz_json_copy_string(json, &pool);
        else if (stz_json_is_key(json, "name"))
            name.text = stz_json_copy_string(json, &pool);
    }
    if (json->has_failed || !name.text || strncmp(id, prefix, strlen(prefix)) != 0)
        return;
    name.number = strtoull(id + strlen(prefix), NULL, 10);
    stz_json_set_error(json, stz_writer_add_name(writer, &name));
}

/*
 * Returns the text of a JSON-RPC error: its "details", which are more specific, or its "message".
 */
static const char *read_rpc_error(struct stz_json_reader *json, struct stz_pool *pool)
{
    if (stz_json_peek_kind(json) == STZ_JSON_STRING)
        return stz_json_copy_string(json, pool);
    const char *message = "no message", *details = NULL;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "message"))
            message = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "data") && stz_json_peek_kind(json) == STZ_JSON_OBJECT)
            for (stz_json_enter_object(json); stz_json_next_member(json);)
                if (stz_json_is_key(json, "details"))
                    details = stz_json_copy_string(json, pool);
    }
    return details ? details : message;
}

/*
 * Appends the decoded `text` of the member `key` to `bytes`. The text may be truncated, so this
 * decodes all complete groups before the first invalid character, and only then fails.
 */
static struct stz_error *decode_base64(struct stz_pool *pool, const char *key, const char *text,
                                       stz_byte_vector *bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    size_t length = strspn(text, alphabet) / BASE64_GROUP_LENGTH * BASE64_GROUP_LENGTH;
    STZ_TRY(STZ_RESERVE(pool, bytes, bytes->count + length));
    for (size_t offset = 0; offset < length; offset += BASE64_SEGMENT_LENGTH) {
        char segment[BASE64_SEGMENT_LENGTH + 1] = "";
        memcpy(segment, text + offset, STZ_MIN(length - offset, (size_t)BASE64_SEGMENT_LENGTH));
        int size = b64_pton(segment, bytes->items + bytes->count, bytes->capacity - bytes->count);
        if (size < 0)
            return STZ_MALFORMED("the base64 in \"%s\" has invalid padding", key);
        bytes->count += (size_t)size;
    }
    if (text[length])
        return STZ_MALFORMED("the base64 in \"%s\" is truncated", key);
    return NULL;
}

/* Reads the member `key`, a Perfetto trace as a base64 string or as an array of bytes. */
static void read_trace(struct stz_json_reader *json, const char *key, struct response *response)
{
    struct stz_pool *pool = &response->writer.pool;
    response->trace_key = key;
    if (stz_json_peek_kind(json) != STZ_JSON_STRING) {
        stz_json_read_byte_array(json, pool, &response->trace);
        return;
    }
    struct stz_error *error =
        decode_base64(pool, key, stz_json_read_long_string(json), &response->trace);
    stz_json_set_error(json, stz_error_add_offset(error, stz_json_get_offset(json)));
}

static void read_timeline(struct stz_json_reader *json, const char *key, struct response *response)
{
    response->is_timeline = true;
    response->writer.isolate = 0;
    read_trace(json, key, response);
}

static void read_samples(struct stz_json_reader *json, struct response *response)
{
    response->has_samples = true;
    if (stz_json_peek_kind(json) == STZ_JSON_STRING)
        read_trace(json, "samples", response);
    else
        stz_dart_cpu_samples_read_array(json, &response->samples);
}

static void read_member(struct stz_json_reader *json, struct response *response)
{
    struct stz_dart_writer *writer = &response->writer;
    bool is_string = stz_json_peek_kind(json) == STZ_JSON_STRING;
    if (stz_json_is_key(json, "type") && is_string) {
        response->type = stz_json_copy_string(json, &writer->pool);
    } else if (stz_json_is_key(json, "kind") && is_string) {
        response->sentinel_kind = stz_json_copy_string(json, &writer->pool);
    } else if (stz_json_is_key(json, "error")) {
        response->error_message = read_rpc_error(json, &writer->pool);
    } else if (stz_json_is_key(json, "pid")) {
        int64_t pid = stz_json_read_integer(json, INT32_MIN, UINT32_MAX);
        writer->pid = (uint32_t)STZ_MAX(pid, 0);
    } else if (stz_json_is_key(json, "samplePeriod")) {
        writer->period_ns = stz_dart_read_time(json);
    } else if (stz_json_is_key(json, "sampleCount")) {
        response->declared_sample_count = (uint64_t)stz_json_read_integer(json, 0, INT64_MAX);
    } else if (stz_json_is_key(json, "functions")) {
        stz_dart_tables_read_functions(json, &response->samples.tables);
    } else if (stz_json_is_key(json, "_codes")) {
        stz_dart_tables_read_codes(json, &response->samples.tables);
    } else if (stz_json_is_key(json, "samples")) {
        read_samples(json, response);
    } else if (stz_json_is_key(json, "trace") && is_string) {
        read_timeline(json, "trace", response);
    } else if (stz_json_is_key(json, "traceBinary")) {
        read_timeline(json, "traceBinary", response);
    } else if (stz_json_is_key(json, "classes")) {
        response->has_classes = true;
        for (stz_json_enter_array(json); stz_json_next_element(json);)
            read_class(json, writer->job->writer);
    } else if (stz_json_is_key(json, "devToolsSnapshot")) {
        response->is_devtools_export = true;
    } else if (stz_json_is_key(json, "stackFrames")) {
        stz_devtools_read_frames(json, &response->devtools);
    } else if (stz_json_is_key(json, "traceEvents")) {
        stz_devtools_read_events(json, &response->devtools);
    }
}

/* Returns whether the current member leads to the profile in a JSON-RPC envelope or an export. */
static bool is_wrapper_key(const struct stz_json_reader *json)
{
    return stz_json_is_key(json, "result") || stz_json_is_key(json, "cpu-profiler") ||
           stz_json_is_key(json, "performance") || stz_json_is_key(json, "cpuProfile");
}

/* Reads one document. The members of a wrapper are treated like those at the top level. */
static void read_response(struct stz_json_reader *json, struct response *response)
{
    stz_json_enter_object(json);
    for (size_t depth = 1; depth > 0;) {
        if (!stz_json_next_member(json)) {
            depth--;
        } else if (is_wrapper_key(json) && stz_json_peek_kind(json) == STZ_JSON_OBJECT) {
            stz_json_enter_object(json);
            depth++;
        } else {
            read_member(json, response);
        }
    }
}

static struct stz_error *write_trace(struct response *response)
{
    struct stz_dart_writer *writer = &response->writer;
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_from_input(
        stz_input_from_memory("samples", response->trace.items, response->trace.count), &stream));
    STZ_TRY(stz_error_add_context(stz_perfetto_read_trace(stream, STZ_PERFETTO_FETCHED, writer),
                                  "in the decoded %s", response->trace_key));
    /* The VM counts the samples that have no visible frame, but omits them from the trace. */
    if (response->is_timeline || response->declared_sample_count <= writer->sample_count)
        return NULL;
    uint64_t lost_count = response->declared_sample_count - writer->sample_count;
    STZ_TRY(stz_sample_history_add_lost_samples(writer->job->history, &lost_count));
    STZ_TRY(stz_dart_writer_begin_process(writer));
    return lost_count ? stz_dart_writer_add_note(writer, STZ_NOTE_LOST_SAMPLES, lost_count, NULL)
                      : NULL;
}

static struct stz_error *write_response(struct response *response)
{
    if (response->trace.items)
        STZ_TRY(write_trace(response));
    if (response->has_samples && response->samples.tables.has_functions)
        return stz_dart_cpu_samples_flush(&response->samples);
    return response->devtools.has_frames ? stz_devtools_write_samples(&response->devtools) : NULL;
}

/* Returns an error that explains a document with neither samples nor classes. */
static struct stz_error *check_has_profile_data(const struct response *response)
{
    if (response->error_message)
        return STZ_MALFORMED("the Dart VM returned an error: %s", response->error_message);
    if ((response->trace.items && !response->is_timeline) || response->writer.sample_count ||
        response->devtools.has_frames || response->has_classes ||
        (response->has_samples && response->samples.tables.has_functions))
        return NULL;
    if (response->is_devtools_export)
        return STZ_MALFORMED("this DevTools export contains no CPU profile");
    if (response->is_timeline)
        return STZ_MALFORMED(
            "the timeline contains no CPU samples; turn the profiler on, and request "
            "them with getPerfettoVMTimelineWithCpuSamples");
    if (response->type && strcmp(response->type, "Sentinel") == 0)
        return STZ_MALFORMED("the Dart VM returned a Sentinel (%s): the isolate no longer exists; "
                             "getVM lists the running isolates",
                             response->sentinel_kind ? response->sentinel_kind : "no kind");
    if (response->type && strcmp(response->type, "CpuSamples") == 0)
        return STZ_MALFORMED("the CpuSamples response has no \"%s\" member",
                             response->has_samples ? "functions" : "samples");
    if (response->type)
        return STZ_MALFORMED(
            "a \"%s\" response contains no samples; request them with getCpuSamples",
            response->type);
    return STZ_MALFORMED("the format of this JSON is not recognized: expected a Dart VM service "
                         "response or a DevTools export");
}

static struct stz_error *import_response(struct stz_json_reader *json, struct stz_import_job *job,
                                         uint64_t isolate, uint64_t *sample_count)
{
    STZ_SCOPED(response) response;
    response_init(&response, job, isolate);
    uint64_t start_offset = stz_json_get_offset(json);
    read_response(json, &response);

    /* The samples before malformed input are still written. Only the first error is reported. */
    STZ_AUTO(stz_error) *read_error = stz_json_take_error(json);
    if (read_error && read_error->code != STZ_ERROR_MALFORMED)
        return STZ_MOVE(read_error);
    STZ_AUTO(stz_error) *error = write_response(&response);
    *sample_count += response.writer.sample_count;
    if (read_error && (!error || error->code == STZ_ERROR_MALFORMED))
        return STZ_MOVE(read_error);
    return stz_error_add_offset(error ? STZ_MOVE(error) : check_has_profile_data(&response),
                                start_offset);
}

struct stz_error *stz_dart_import_json(struct stz_import_job *job)
{
    /* The first bytes of an element of "samples", and of "functions" or "_codes". */
    static const char *const split_patterns[] = {
        STZ_JSON_OBJECT_SEPARATOR "\"tid\":", STZ_JSON_OBJECT_SEPARATOR "\"type\":\"Profile", NULL};
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, job->stream, split_patterns));
    uint64_t sample_count = 0;
    struct stz_error *error = NULL;
    for (uint64_t isolate = 1; !error && stz_json_peek_kind(&json) != STZ_JSON_NONE; isolate++)
        error = import_response(&json, job, isolate, &sample_count);
    return stz_import_job_recover_samples(job, sample_count,
                                          error ? error : stz_json_take_error(&json));
}

static bool has_service_type(const struct stz_json_keys *keys)
{
    /* The last four have no samples, but the importer's error then says what to request. */
    static const char *const types[] = {"CpuSamples",
                                        "PerfettoCpuSamples",
                                        "PerfettoTimeline",
                                        "ClassList",
                                        "_CpuProfileTimeline",
                                        "Sentinel",
                                        "VM",
                                        "Isolate",
                                        "Code"};
    const char *type = stz_json_keys_get_string(keys, "type");
    for (size_t i = 0; i < STZ_COUNT_OF(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    return false;
}

/* Every document that can be imported has one of these keys, or "functions" and "samples". */
enum stz_probe_score stz_dart_probe_json(const struct stz_json_keys *keys)
{
    static const struct {
        const char *key;
        enum stz_json_kind kind;
        enum stz_probe_score score;
    } indicators[] = {
        {"devToolsSnapshot", STZ_JSON_BOOLEAN, STZ_PROBE_CERTAIN},
        {"cpu-profiler", STZ_JSON_OBJECT, STZ_PROBE_LIKELY},
        {"jsonrpc", STZ_JSON_STRING, STZ_PROBE_LIKELY},
        {"samplePeriod", STZ_JSON_INTEGER, STZ_PROBE_LIKELY},
        {"_codes", STZ_JSON_ARRAY, STZ_PROBE_LIKELY},
        {"traceBinary", STZ_JSON_ARRAY, STZ_PROBE_LIKELY},
        /* Other JSON can have the following keys. Chrome traces may have "stackFrames". */
        {"result", STZ_JSON_OBJECT, STZ_PROBE_POSSIBLE},
        {"error", STZ_JSON_OBJECT, STZ_PROBE_POSSIBLE},
        {"error", STZ_JSON_STRING, STZ_PROBE_POSSIBLE},
        {"performance", STZ_JSON_OBJECT, STZ_PROBE_POSSIBLE},
        {"cpuProfile", STZ_JSON_OBJECT, STZ_PROBE_POSSIBLE},
        {"stackFrames", STZ_JSON_OBJECT, STZ_PROBE_POSSIBLE},
        {"classes", STZ_JSON_ARRAY, STZ_PROBE_POSSIBLE},
        {"samples", STZ_JSON_STRING, STZ_PROBE_POSSIBLE},
        {"trace", STZ_JSON_STRING, STZ_PROBE_POSSIBLE},
    };
    if (keys->is_array)
        return STZ_PROBE_NONE;
    if (has_service_type(keys))
        return STZ_PROBE_CERTAIN;
    enum stz_probe_score score = STZ_PROBE_NONE;
    if (stz_json_keys_contain(keys, "functions", STZ_JSON_ARRAY) &&
        stz_json_keys_contain(keys, "samples", STZ_JSON_ARRAY))
        score = STZ_PROBE_LIKELY;
    for (size_t i = 0; i < STZ_COUNT_OF(indicators); i++)
        if (stz_json_keys_contain(keys, indicators[i].key, indicators[i].kind))
            score = STZ_MAX(score, indicators[i].score);
    return score;
}
