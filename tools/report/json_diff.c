/* Writes the `diff` report as JSON. */
#include "tools/report/comparison.h"
#include "tools/report/json_reports.h"

struct diff_writer {
    struct stz_json *json;
    const struct stz_profile *old_profile, *new_profile;
    const struct stz_diff *diff;
};

static void write_weight_delta(const struct diff_writer *writer, const char *key,
                               const struct stz_shift *shift, struct stz_delta delta)
{
    struct stz_json *json = writer->json;
    stz_json_begin_object(json, key);
    if (stz_diff_has_integer_weights(writer->diff)) {
        stz_json_write_weight(json, "old", writer->old_profile, shift->before);
        stz_json_write_weight(json, "new", writer->new_profile, shift->after);
    } else {
        stz_json_write_double(json, "old", delta.before);
        stz_json_write_double(json, "new", delta.after);
    }
    if (writer->diff->comparison == STZ_COMPARISON_ABSOLUTE) {
        stz_json_write_double(json, "change", delta.after - delta.before);
        stz_json_write_double(json, "percent", delta.percent);
    }
    stz_json_write_double(json, "points", shift->points);
    stz_json_write_bool(json, "significant", shift->significant);
    stz_json_end_object(json);
}

static void write_side(struct stz_json *json, const char *key, const struct stz_profile *profile,
                       const struct stz_totals *totals, const struct stz_diff_side_info *info)
{
    stz_json_begin_object(json, key);
    stz_json_write_selection_header(json, profile, totals);
    stz_json_write_weight(json, "total", profile, totals->weight);
    stz_json_write_unsigned(json, "runs", info->run_count);
    if (info->duration)
        stz_json_write_signed(json, "duration_ns", info->duration);
    stz_json_end_object(json);
}

void stz_json_write_diff_report(struct stz_json *json, const struct stz_profile *old_profile,
                                const struct stz_profile *new_profile, const struct stz_diff *diff,
                                size_t limit)
{
    struct diff_writer writer = {json, old_profile, new_profile, diff};
    size_t shown_count = stz_count_apply_limit(diff->count, limit);
    stz_json_write_value_type(json, new_profile);
    stz_json_write_string(json, "comparison", stz_diff_get_comparison_name(diff));
    stz_json_write_string(json, "noise", stz_diff_get_noise_name(diff));
    write_side(json, "old", old_profile, &diff->before, &diff->before_info);
    write_side(json, "new", new_profile, &diff->after, &diff->after_info);
    stz_json_write_double(json, "old_scale", diff->before_scale);
    write_weight_delta(&writer, "total", &diff->total, diff->total_delta);
    stz_json_write_double(json, "resolution", diff->resolution);
    stz_json_begin_array(json, "rows");
    for (size_t i = 0; i < shown_count; i++) {
        stz_json_begin_object(json, NULL);
        stz_json_write_symbol(json, diff->changes[i].symbol, false);
        write_weight_delta(&writer, "self", &diff->changes[i].self, diff->deltas[i].self);
        write_weight_delta(&writer, "total", &diff->changes[i].total, diff->deltas[i].total);
        stz_json_write_bool(json, "comparable", diff->changes[i].comparable);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
    stz_json_write_omitted_count(json, "rows", diff->count - shown_count);
}
