/* Selects for each context of a block how its records were sampled, and builds the histogram. */
#include "analysis/diff/sampling_noise.h"

#include "analysis/diff/sample_weight_estimate.h"
#include "analysis/profile_internal.h"
#include "analysis/reports/table_internal.h"
#include "util/units.h"

#include <math.h>

enum { UNIT_DISPERSION_BUCKET = 32 }; /* the bucket of a dispersion of 1 */

enum sampling_method {
    /* A record has `count` / `period` samples, and at least one. */
    METHOD_COUNTED,
    /* A record is one allocation, which was sampled with a probability of 1 / `count`. */
    METHOD_WEIGHTED_ALLOCATION,
    /* A record estimates `count` allocations of `bytes` in total, sampled every `period` bytes. */
    METHOD_ALLOCATION_RATE,
    /* The weight has no unit, and may be a number of samples. */
    METHOD_UNITLESS,
    METHOD_UNKNOWN,
};

/* A value of the samples of one context. */
struct value_column {
    const stz_u64_vector *amounts; /* NULL if every amount is 1 */
    double unit;                   /* what an amount of 1 represents; 0 if the value is absent */
};

struct context_sampling {
    enum sampling_method method;
    struct value_column count, bytes;
    double period;
};

struct noise_builder {
    struct stz_pool pool;
    struct stz_sampling_noise *noise;
    const struct stz_diff_options *options;
    double scale;
    STZ_VECTOR(struct context_sampling) contexts; /* of the current block */
    struct stz_weight_statistics unitless_weights;
    double unknown_weight_sum; /* of the records with METHOD_UNKNOWN */
};

/* The values that count and measure the same allocations. */
static const struct {
    const char *count_name, *bytes_name;
} allocation_values[] = {
    {"alloc_objects", "alloc_space"}, {"inuse_objects", "inuse_space"}, {"objects", "space"}};

static void noise_builder_deinit(struct noise_builder *builder)
{
    stz_pool_deinit(&builder->pool);
}

static int get_bucket_index(double dispersion)
{
    int index = ilogb(dispersion) + UNIT_DISPERSION_BUCKET;
    return STZ_MAX(STZ_MIN(index, STZ_DISPERSION_BUCKET_COUNT - 1), 0);
}

/* `weight` and `dispersion` are in units of the integer weight. */
static void add_weight(struct noise_builder *builder, double weight, double dispersion)
{
    if (!(weight > 0 && dispersion > 0))
        return;
    struct stz_sampling_noise *noise = builder->noise;
    int index = get_bucket_index(dispersion * builder->scale);
    noise->buckets[index].weight_sum += weight * builder->scale;
    noise->buckets[index].variance_sum += weight * builder->scale * dispersion * builder->scale;
    noise->first_bucket = noise->end_bucket ? STZ_MIN(noise->first_bucket, index) : index;
    noise->end_bucket = STZ_MAX(noise->end_bucket, index + 1);
}

static struct value_column find_column(const struct stz_block_result *result,
                                       const struct stz_block_context *context, const char *name)
{
    const struct stz_value_table *table = result->input->value_table;
    for (size_t i = 0; i < table->count; i++) {
        if (strcmp(table->types[i].name, name) != 0)
            continue;
        struct stz_value_reader reader =
            stz_value_table_find_reader(table, i, result->block, result->value_type_ids, context);
        if (!reader.amounts)
            break;
        return (struct value_column){reader.amounts,
                                     (double)reader.scale / pow(10, table->types[i].decimals)};
    }
    return (struct value_column){0};
}

static double read_amount(struct value_column column, size_t sample_index)
{
    if (!column.amounts || sample_index >= column.amounts->count)
        return 0;
    return fabs((double)(int64_t)column.amounts->items[sample_index]) * column.unit;
}

/* Sets the columns of `sampling` if `value_name` is an allocation value with both of them. */
static bool find_allocation_columns(const struct stz_block_result *result,
                                    const struct stz_block_context *context, const char *value_name,
                                    struct context_sampling *sampling)
{
    for (size_t i = 0; i < STZ_COUNT_OF(allocation_values); i++) {
        const char *count_name = allocation_values[i].count_name;
        const char *bytes_name = allocation_values[i].bytes_name;
        if (strcmp(value_name, count_name) != 0 && strcmp(value_name, bytes_name) != 0)
            continue;
        sampling->count = find_column(result, context, count_name);
        sampling->bytes = find_column(result, context, bytes_name);
        return sampling->count.amounts && sampling->bytes.amounts;
    }
    return false;
}

static struct context_sampling select_sampling(const struct stz_block_result *result,
                                               const struct stz_block_context *context)
{
    const struct stz_catalog *catalog = result->input->catalog;
    const struct stz_value_table *table = result->input->value_table;
    const struct stz_value_type *value = &table->types[table->selected_index];
    const struct stz_source *source =
        &catalog->sources.rows[catalog->processes.rows[context->context.process].source];
    bool has_time = !(context->context.flags & STZ_SAMPLE_NO_TIME);
    bool has_byte_period = source->period > 0 && strcmp(source->period_unit, "bytes") == 0;

    struct context_sampling sampling = {.period = (double)source->period};
    if (find_allocation_columns(result, context, value->name, &sampling)) {
        sampling.method = has_byte_period ? METHOD_ALLOCATION_RATE
                          : has_time      ? METHOD_WEIGHTED_ALLOCATION
                                          : METHOD_UNKNOWN;
        return sampling;
    }
    sampling.count = find_column(result, context, "samples");
    if (strcmp(value->name, "samples") == 0 && sampling.count.amounts && !has_time &&
        source->period <= 0)
        return (struct context_sampling){METHOD_UNITLESS};
    if (sampling.count.amounts || strcmp(value->name, "samples") == 0 ||
        (has_time && !has_byte_period))
        return (struct context_sampling){METHOD_COUNTED, sampling.count, .period = 1};
    bool is_period_value = strcmp(source->period_unit, value->unit) == 0 ||
                           stz_unit_find_common(source->period_unit, value->unit);
    sampling.period *= (double)stz_unit_get_ratio(source->period_unit, value->unit) /
                       (double)stz_unit_get_ratio(value->unit, source->period_unit);
    sampling.count =
        find_column(result, context, is_period_value ? value->name : source->period_type);
    sampling.method =
        source->period <= 0 || !sampling.count.amounts ? METHOD_UNKNOWN : METHOD_COUNTED;
    return sampling;
}

/* Returns the dispersion of the sample at `sample_index`, which has the absolute `weight`. */
static double compute_dispersion(const struct context_sampling *sampling, size_t sample_index,
                                 double weight)
{
    double count = read_amount(sampling->count, sample_index);
    if (sampling->method == METHOD_COUNTED)
        return count > sampling->period ? weight * sampling->period / count : weight;
    count = fmax(count, 1);
    if (sampling->method == METHOD_WEIGHTED_ALLOCATION)
        return weight / count * (count - 1);
    /* With the sampling probability p = 1 - exp(-size / period), this is (1 - p) / p per object. */
    double size = fmax(read_amount(sampling->bytes, sample_index) / count, 1);
    return sampling->period == 1 ? 0 : weight / count / expm1(size / sampling->period);
}

static struct stz_error *observe_block(void *context, const struct stz_block_result *result)
{
    struct noise_builder *builder = context;
    if (!result->weights) { /* no sample has a value column, so each is one sample */
        double weight = (double)result->uniform_weight;
        add_weight(builder, weight * (double)result->sample_count, weight);
        return NULL;
    }
    STZ_TRY(STZ_RESIZE(&builder->pool, &builder->contexts, result->block->contexts.count));
    for (size_t i = 0; i < builder->contexts.count; i++)
        if (result->context_matches[i].is_selected)
            builder->contexts.items[i] = select_sampling(result, &result->block->contexts.items[i]);

    /* Consecutive samples usually have the same dispersion, and are then added at once. */
    double pending_weight = 0, pending_dispersion = 0;
    for (size_t i = 0; i < result->sample_count; i++) {
        const struct stz_selected_sample *sample = &result->samples[i];
        const struct context_sampling *sampling =
            &builder->contexts.items[stz_block_result_get_context_index(result, sample)];
        int64_t weight = llabs(result->weights[sample->index]);
        if (!weight)
            continue;
        if (sampling->method == METHOD_UNITLESS) {
            stz_weight_statistics_add_record(&builder->unitless_weights, (uint64_t)weight);
        } else if (sampling->method == METHOD_UNKNOWN) {
            builder->unknown_weight_sum += (double)weight;
        } else {
            double dispersion = compute_dispersion(sampling, sample->index, (double)weight);
            if (dispersion != pending_dispersion) {
                add_weight(builder, pending_weight, pending_dispersion);
                pending_weight = 0;
                pending_dispersion = dispersion;
            }
            pending_weight += (double)weight;
        }
    }
    add_weight(builder, pending_weight, pending_dispersion);
    return NULL;
}

/* Adds the records that do not state their number of samples. */
static void add_uncounted_records(struct noise_builder *builder, uint32_t decimals)
{
    const struct stz_weight_statistics *unitless = &builder->unitless_weights;
    if (builder->options->has_sample_weight) {
        add_weight(builder, unitless->weight_sum + builder->unknown_weight_sum,
                   builder->options->sample_weight * pow(10, decimals));
        return;
    }
    builder->noise->is_unknown |= builder->unknown_weight_sum > 0;
    if (!unitless->record_count)
        return;
    double sample_weight = stz_weight_statistics_estimate_sample_weight(unitless, decimals);
    builder->noise->is_unknown |= sample_weight == 0;
    add_weight(builder, unitless->weight_sum, sample_weight);
}

struct stz_error *stz_sampling_noise_scan_profile(struct stz_sampling_noise *noise,
                                                  struct stz_profile *profile,
                                                  const struct stz_diff_options *options,
                                                  double scale, struct stz_table **table)
{
    STZ_SCOPED(noise_builder) builder = {
        .pool = {.allocator = profile->pool.allocator},
        .noise = noise,
        .options = options,
        .scale = scale,
    };
    struct stz_table_options table_options = {.size = sizeof table_options, .by = options->by};
    struct stz_block_observer observer = {
        observe_block, &builder, .skips_sorting = true,
        .needs_all_values = strcmp(stz_profile_value(profile)->name, "samples") != 0};
    STZ_TRY(stz_table_create_with_observer(profile, &table_options, observer, table));
    add_uncounted_records(&builder, stz_profile_value(profile)->decimals);
    /* A record of a difference is a net weight, which does not show how many samples canceled. */
    if (profile->absolute_weight != (*table)->totals.weight && !options->has_sample_weight)
        noise->is_unknown |= noise->end_bucket > 0;
    return NULL;
}

double stz_sampling_noise_estimate_dispersion(const struct stz_sampling_noise *noise, double weight)
{
    int index = noise->end_bucket - 1;
    if (weight > 0 && index > noise->first_bucket)
        index = STZ_MAX(STZ_MIN(get_bucket_index(weight), index), noise->first_bucket);
    double used_weight = 0, used_variance = 0, remaining_weight = weight > 0 ? weight : INFINITY;
    for (; index >= noise->first_bucket && remaining_weight > 0; index--) {
        const struct stz_dispersion_bucket *bucket = &noise->buckets[index];
        if (bucket->weight_sum == 0)
            continue;
        double bucket_weight = STZ_MIN(bucket->weight_sum, remaining_weight);
        used_weight += bucket_weight;
        used_variance += bucket_weight * bucket->variance_sum / bucket->weight_sum;
        remaining_weight -= bucket_weight;
    }
    return used_weight > 0 ? used_variance / used_weight : 0;
}

double stz_sampling_noise_count_samples(const struct stz_sampling_noise *noise)
{
    double count = 0;
    for (int i = noise->first_bucket; !noise->is_unknown && i < noise->end_bucket; i++) {
        const struct stz_dispersion_bucket *bucket = &noise->buckets[i];
        if (bucket->variance_sum > 0)
            count += bucket->weight_sum * bucket->weight_sum / bucket->variance_sum;
    }
    return count;
}
