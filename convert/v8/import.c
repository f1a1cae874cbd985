/* Imports a file that is one V8 profile: a .cpuprofile or a .heapprofile. */
#include "convert/v8/output.h"
#include "convert/v8/v8.h"

#include <inttypes.h>

enum stz_probe_score stz_v8_probe_profile(const struct stz_json_keys *keys)
{
    if (keys->is_array || !(stz_json_keys_contain(keys, "nodes", STZ_JSON_ARRAY) ||
                            stz_json_keys_contain(keys, "head", STZ_JSON_OBJECT)))
        return STZ_PROBE_NONE;
    if (stz_json_keys_contain_nested(keys, "functionName"))
        return STZ_PROBE_LIKELY;
    return stz_json_keys_contain(keys, "samples", STZ_JSON_ARRAY) ? STZ_PROBE_POSSIBLE
                                                                  : STZ_PROBE_NONE;
}

/* `profile` keeps what precedes an error. */
static struct stz_error *read_document(struct stz_stream *stream, struct stz_v8_tables *tables,
                                       struct stz_v8_profile *profile)
{
    static const char *const split_patterns[] = {STZ_JSON_OBJECT_SEPARATOR "\"id\":", NULL};
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, split_patterns));
    stz_v8_profile_read(profile, tables, &json);
    stz_json_expect_end(&json);
    STZ_TRY(stz_json_take_error(&json));
    if (!profile->nodes.count)
        return STZ_MALFORMED("at byte 0: no call tree: expected \"nodes\" or \"head\"");
    return stz_v8_profile_check_times(profile, stz_json_get_offset(&json));
}

struct stz_error *stz_v8_import_profile(struct stz_import_job *job)
{
    STZ_SCOPED(stz_v8_tables) tables = {0};
    struct stz_v8_profile profile = {0};
    STZ_AUTO(stz_error) *error = read_document(job->stream, &tables, &profile);
    if (error && (error->code != STZ_ERROR_MALFORMED || !profile.nodes.count))
        return STZ_MOVE(error);
    STZ_SCOPED(stz_v8_output) output = {0};
    STZ_TRY(stz_v8_output_init(&output, job, &tables, "V8"));
    STZ_TRY(stz_v8_output_begin_process(&output, 0));
    STZ_TRY(stz_v8_output_write_profile(&output, &profile, 0));
    STZ_TRY(stz_v8_output_finish(&output));
    return stz_import_job_recover_samples(job, output.sample_count, STZ_MOVE(error));
}
