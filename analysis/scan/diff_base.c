/* Identifies the base samples of a pprof difference by their label. */
#include "analysis/scan/diff_base.h"

static bool is_base_label(const struct stz_label *label)
{
    return strcmp(label->key, "pprof::base") == 0 && strcmp(label->text, "true") == 0;
}

static bool has_base_label(const struct stz_catalog *catalog, const struct stz_context *context)
{
    for (stz_id id = context->labels; id; id = catalog->labels.rows[id].next)
        if (is_base_label(&catalog->labels.rows[id]))
            return true;
    return false;
}

int64_t stz_block_result_sum_diff_base(const struct stz_block_result *result)
{
    int64_t sum = 0;
    for (size_t i = 0; i < result->sample_count; i++) {
        const struct stz_selected_sample *sample = &result->samples[i];
        if (has_base_label(result->input->catalog,
                           stz_scan_get_sample_context(result->block, sample->index)))
            sum += llabs(stz_block_result_get_weight(result, sample));
    }
    return sum;
}

bool stz_catalog_has_diff_base(const struct stz_catalog *catalog)
{
    for (size_t id = 1; id <= catalog->labels.count; id++)
        if (is_base_label(&catalog->labels.rows[id]))
            return true;
    return false;
}
