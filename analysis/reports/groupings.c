/* Finds which context dimensions a profile uses, in one scan instead of one table for each. */
#include "analysis/query/context_fields.h"
#include "analysis/scan/scan.h"

/* A field that requires sample flags is present whenever they are, even if its number is 0. */
static bool has_field(const struct stz_context *context, enum stz_context_field_id field)
{
    uint32_t required_flags = stz_context_field_table[field].required_sample_flags;
    return required_flags ? (context->flags & required_flags) == required_flags
                          : stz_context_get_field_number(context, field) != 0;
}

static bool any_context_has_field(const struct stz_block *block, enum stz_context_field_id field)
{
    STZ_EACH (block_context, &block->contexts)
        if (has_field(&block_context->context, field))
            return true;
    return false;
}

static struct stz_error *merge_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    (void)thread;
    uint32_t *used_dimensions = context;
    for (enum stz_context_field_id field = 0; field < STZ_CONTEXT_FIELD_COUNT; field++) {
        uint32_t bit = 1U << stz_context_field_table[field].dimension;
        if (!(*used_dimensions & bit) && any_context_has_field(result->block, field))
            *used_dimensions |= bit;
    }
    return NULL;
}

/* Returns the dimensions in which the number 0 has a name, and so is a row other than "[none]". */
static uint32_t find_dimensions_with_named_zero(const struct stz_catalog *catalog)
{
    uint32_t dimensions = 0;
    for (size_t id = 1; id <= catalog->names.count; id++) {
        const struct stz_name *name = &catalog->names.rows[id];
        for (size_t field = 0; name->number == 0 && field < STZ_CONTEXT_FIELD_COUNT; field++) {
            const struct stz_context_field_info *info = &stz_context_field_table[field];
            if (!info->is_label_set && info->name_kind == name->kind)
                dimensions |= 1U << info->dimension;
        }
    }
    return dimensions;
}

struct stz_error *stz_profile_groupings(struct stz_profile *profile, uint32_t *used_dimensions,
                                        struct stz_totals *totals)
{
    *used_dimensions = find_dimensions_with_named_zero(profile->catalog);
    /*
     * Decoding the times validates them. A block with invalid times is thus marked as damaged now,
     * and these totals agree with those of the scans that follow.
     */
    struct stz_scan scan = {
        .options = {.output = STZ_SCAN_SAMPLES, .needs_times = true},
        .context = used_dimensions,
        .merge_block = merge_block,
    };
    return stz_scan_blocks(profile, &scan, totals);
}
