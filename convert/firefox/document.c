/* Reads the members of either format. Which of them exist decides, and not the version number. */
#include "convert/firefox/document.h"

#include <inttypes.h>

void stz_firefox_document_deinit(struct stz_firefox_document *document)
{
    stz_pool_deinit(&document->pool);
}

/* An address of the kernel exceeds INT64_MAX. */
static uint64_t read_address(struct stz_json_reader *json)
{
    long double address = stz_json_read_real(json);
    return address >= 0 && address < 0x1p64L ? (uint64_t)address : 0;
}

static struct stz_firefox_library_range read_libraries(struct stz_firefox_document *document,
                                                       struct stz_json_reader *json)
{
    size_t start = document->libraries.count;
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        struct stz_firefox_library library = {"", ""};
        const char *name = "";
        for (stz_json_enter_object(json); stz_json_next_member(json);) {
            if (stz_json_is_key(json, "path"))
                library.path = stz_json_copy_string(json, &document->pool);
            else if (stz_json_is_key(json, "name"))
                name = stz_json_copy_string(json, &document->pool);
            else if (stz_json_is_key(json, "codeId"))
                library.code_id = stz_json_copy_string(json, &document->pool);
            else if (stz_json_is_key(json, "start"))
                library.start = read_address(json);
            else if (stz_json_is_key(json, "end"))
                library.end = read_address(json);
            else if (stz_json_is_key(json, "offset"))
                library.offset = read_address(json);
        }
        library.path = *library.path ? library.path : name;
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(&document->pool, &document->libraries, library));
    }
    return (struct stz_firefox_library_range){start, document->libraries.count - start};
}

static void read_export_description(struct stz_firefox_profile *profile, struct stz_pool *pool,
                                    struct stz_json_reader *json)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "value"))
            profile->weight_type.name = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "unit"))
            profile->weight_type.unit = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "syntheticTimes"))
            profile->has_synthetic_times = stz_json_read_boolean(json);
    }
}

static void read_meta(struct stz_firefox_profile *profile, struct stz_pool *pool,
                      struct stz_json_reader *json)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "product"))
            profile->product = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "startTime"))
            profile->start_time = (double)stz_json_read_real(json);
        else if (stz_json_is_key(json, "interval"))
            profile->interval = (double)stz_json_read_real(json);
        else if (stz_json_is_key(json, "version"))
            profile->gecko_version = stz_json_read_integer(json, 0, INT32_MAX);
        else if (stz_json_is_key(json, "preprocessedProfileVersion"))
            profile->processed_version = stz_json_read_integer(json, 0, INT32_MAX);
        else if (stz_json_is_key(json, "sampletrie"))
            read_export_description(profile, pool, json);
        else if (stz_json_is_key(json, "sampleUnits"))
            for (stz_json_enter_object(json); stz_json_next_member(json);)
                if (stz_json_is_key(json, "threadCPUDelta"))
                    profile->cpu_unit = stz_json_copy_string(json, pool);
    }
}

/* Reads a pid or a tid, which is a number or a string, as text in `pool`. */
static const char *read_identifier(struct stz_json_reader *json, struct stz_pool *pool)
{
    if (stz_json_peek_kind(json) == STZ_JSON_STRING)
        return stz_json_copy_string(json, pool);
    const char *text =
        stz_pool_format_string(pool, "%" PRId64, stz_json_read_integer(json, INT64_MIN, INT64_MAX));
    stz_json_set_error(json, stz_check_allocation(text));
    return text ? text : "";
}

static void read_thread(struct stz_firefox_document *document, size_t profile,
                        struct stz_json_reader *json)
{
    struct stz_pool *pool = &document->pool;
    if (document->threads.count == STZ_MAX_FIREFOX_THREADS)
        stz_json_set_limit_error(json, "the thread count", STZ_MAX_FIREFOX_THREADS);
    stz_json_enter_object(json);
    struct stz_firefox_thread thread = {
        .profile = profile, stz_json_get_offset(json), "", "", "", ""};
    while (stz_json_next_member(json)) {
        if (stz_json_is_key(json, "name"))
            thread.name = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "processName"))
            thread.process_name = stz_json_copy_string(json, pool);
        else if (stz_json_is_key(json, "pid"))
            thread.pid = read_identifier(json, pool);
        else if (stz_json_is_key(json, "tid"))
            thread.tid = read_identifier(json, pool);
        else if (stz_json_is_key(json, "libs"))
            thread.libraries = read_libraries(document, json);
        else
            stz_firefox_tables_read_member(&thread.tables, pool, json);
    }
    stz_json_set_error(json, STZ_PUSH(pool, &document->threads, thread));
}

/* Enters a profile that is nested in `parent`. Returns its index, or `parent` on failure. */
static size_t enter_profile(struct stz_firefox_document *document, size_t parent, bool is_in_array,
                            struct stz_json_reader *json)
{
    if (document->profiles.count > STZ_MAX_FIREFOX_THREADS)
        stz_json_set_limit_error(json, "the process count", STZ_MAX_FIREFOX_THREADS);
    stz_json_enter_object(json);
    stz_json_set_error(json, STZ_PUSH(&document->pool, &document->profiles, {parent, is_in_array}));
    return json->has_failed ? parent : document->profiles.count - 1;
}

/* Reads a member of the profile at `index`. Returns the index of the one whose member is next. */
static size_t read_profile_member(struct stz_firefox_document *document, size_t index,
                                  struct stz_json_reader *json)
{
    struct stz_firefox_profile *profile = &document->profiles.items[index];
    if (stz_json_is_key(json, "meta")) {
        read_meta(profile, &document->pool, json);
    } else if (stz_json_is_key(json, "libs")) {
        profile->libraries = read_libraries(document, json);
    } else if (stz_json_is_key(json, "threads")) {
        for (stz_json_enter_array(json); stz_json_next_element(json);)
            read_thread(document, index, json);
    } else if (stz_json_is_key(json, "shared")) {
        for (stz_json_enter_object(json); stz_json_next_member(json);)
            stz_firefox_tables_read_member(&document->shared, &document->pool, json);
    } else if (stz_json_is_key(json, "profile")) { /* in a file from DevTools */
        return enter_profile(document, index, false, json);
    } else if (stz_json_is_key(json, "processes")) {
        stz_json_enter_array(json);
        return stz_json_next_element(json) ? enter_profile(document, index, true, json) : index;
    }
    return index;
}

struct stz_error *stz_firefox_document_read(struct stz_firefox_document *document,
                                            struct stz_stream *stream)
{
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, NULL));
    size_t index = enter_profile(document, 0, false, &json);
    while (!json.has_failed) {
        if (stz_json_next_member(&json)) {
            index = read_profile_member(document, index, &json);
            continue;
        }
        if (index == 0)
            break;
        bool has_sibling =
            document->profiles.items[index].is_in_array && stz_json_next_element(&json);
        index = document->profiles.items[index].parent;
        if (has_sibling)
            index = enter_profile(document, index, true, &json);
    }
    stz_json_expect_end(&json);
    return stz_json_take_error(&json);
}
