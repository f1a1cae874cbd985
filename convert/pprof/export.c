/*
 * Exports pprof's profile.proto. This file encodes the sample types, the other header fields, and
 * one sample for each distinct stack and context.
 */
#include "convert/loss_notes.h"
#include "convert/pprof/export_internal.h"
#include "convert/scaled_unit.h"

#include <math.h>

/* The capture's value types, "samples", and the two types of live memory. */
#define MAX_SAMPLE_TYPES (STZ_MAX_VALUE_TYPES + 3)

/* A sample type of the exported file. */
struct sample_type {
    struct stz_value_type type;
    size_t value_index; /* in stz_profile_values */
    bool is_live;       /* counts only allocations that have not been freed */
};

/* The range of `encoded_labels` that contains the labels of one context. */
struct label_range {
    size_t offset, size;
    bool is_encoded;
};

struct pprof_exporter {
    struct stz_pprof_encoder encoder;
    struct stz_profile *profile;
    const struct stz_catalog *catalog;
    struct stz_stacks *stacks;
    const struct stz_value_type *value_types; /* from stz_profile_values */
    size_t value_type_count;
    double base_factor; /* negative while the samples of a base are encoded; otherwise 0 */

    struct sample_type sample_types[MAX_SAMPLE_TYPES];
    size_t sample_type_count;
    uint32_t *first_location_ids; /* see stz_pprof_encoder_add_locations */
    stz_byte_vector encoded_labels;
    STZ_VECTOR(struct label_range) label_ranges; /* by context index */
    stz_byte_vector sample_message;

    /*
     * The location ids of the latest stack are at the end of `encoded_ids`, as varints, leaf first.
     * The next stack reuses those of the callers that it shares. Item n of `encoded_sizes` is the
     * size of the varints of the outermost n frames.
     */
    stz_byte_vector encoded_ids;
    stz_u64_vector encoded_sizes;
};

/* The sample types of a heap profile. */
static const struct {
    const char *allocated_name, *live_name;
} heap_types[] = {{"alloc_objects", "inuse_objects"}, {"alloc_space", "inuse_space"}};

static void pprof_exporter_deinit(struct pprof_exporter *exporter)
{
    stz_stacks_destroy(exporter->stacks);
    stz_pprof_encoder_deinit(&exporter->encoder);
}

/* ---- Sample types ---- */

/* Returns the index of the first value type with `name`, or the count if there is none. */
static size_t find_value_index(const struct pprof_exporter *exporter, const char *name)
{
    size_t i = 0;
    while (i < exporter->value_type_count && strcmp(exporter->value_types[i].name, name) != 0)
        i++;
    return i;
}

static size_t find_default_value_index(const struct pprof_exporter *exporter)
{
    return find_value_index(exporter, stz_profile_value(exporter->profile)->name);
}

/* Returns whether the profile has both allocation types, and neither live type. */
static bool can_derive_live_types(const struct pprof_exporter *exporter)
{
    for (size_t i = 0; i < STZ_COUNT_OF(heap_types); i++)
        if (find_value_index(exporter, heap_types[i].allocated_name) ==
                exporter->value_type_count ||
            find_value_index(exporter, heap_types[i].live_name) < exporter->value_type_count)
            return false;
    return true;
}

/* Returns whether frees were tracked: there is a free, or an allocation known to be live. */
static bool has_free_tracking(struct pprof_exporter *exporter)
{
    size_t objects_index = find_value_index(exporter, heap_types[0].allocated_name);
    bool is_tracked = exporter->catalog->free_count;
    for (size_t i = 0; !is_tracked && i < stz_stacks_count(exporter->stacks); i++)
        is_tracked = stz_stacks_get(exporter->stacks, i).live_values[objects_index];
    return is_tracked;
}

static bool has_only_pprof_sources(const struct stz_catalog *catalog)
{
    for (size_t id = 1; id <= catalog->sources.count; id++)
        if (!stz_source_is_pprof(&catalog->sources.rows[id]))
            return false;
    return catalog->sources.count && catalog->value_types.count;
}

/* Does nothing if `value_index` is already a sample type, or is out of range. */
static void add_sample_type(struct pprof_exporter *exporter, size_t value_index)
{
    for (size_t i = 0; i < exporter->sample_type_count; i++)
        if (exporter->sample_types[i].value_index == value_index)
            return;
    if (value_index < exporter->value_type_count)
        exporter->sample_types[exporter->sample_type_count++] =
            (struct sample_type){exporter->value_types[value_index], value_index};
}

/*
 * The default type is last, where viewers expect it. There are two exceptions: an imported pprof
 * profile keeps its types and their order, and a heap profile ends with the live types.
 */
static void select_sample_types(struct pprof_exporter *exporter, bool is_heap_profile)
{
    const struct stz_catalog *catalog = exporter->catalog;
    bool is_from_pprof = has_only_pprof_sources(catalog);
    for (size_t id = 1; is_from_pprof && id <= catalog->value_types.count; id++)
        add_sample_type(exporter, find_value_index(exporter, catalog->value_types.rows[id].name));

    /* Value 0 is the implicit "samples", which is not added to an imported profile. */
    size_t default_index = find_default_value_index(exporter);
    for (size_t i = is_from_pprof ? 1 : 0; i < exporter->value_type_count; i++)
        if (i != default_index || is_heap_profile)
            add_sample_type(exporter, i);
    add_sample_type(exporter, default_index);

    for (size_t i = 0; is_heap_profile && i < STZ_COUNT_OF(heap_types); i++) {
        size_t value_index = find_value_index(exporter, heap_types[i].allocated_name);
        struct sample_type *live_type = &exporter->sample_types[exporter->sample_type_count++];
        *live_type = (struct sample_type){.type = exporter->value_types[value_index],
                                          .value_index = value_index,
                                          .is_live = true};
        live_type->type.name = heap_types[i].live_name;
    }
}

/*
 * Replaces each "-" in the name of sample type `index`, because Pyroscope rejects it, and appends
 * the type's position until the name is unique. Appends the divisor for decimal places to the unit.
 */
static struct stz_error *normalize_sample_type(struct pprof_exporter *exporter, size_t index)
{
    struct stz_pool *pool = &exporter->encoder.pool;
    struct stz_value_type *type = &exporter->sample_types[index].type;
    char *name = stz_pool_duplicate_string(pool, type->name);
    for (char *dash = name; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
    for (size_t i = 0; name && i < index;) {
        bool is_duplicate = strcmp(exporter->sample_types[i].type.name, name) == 0;
        name = is_duplicate ? stz_pool_format_string(pool, "%s_%zu", name, index + 1) : name;
        i = is_duplicate ? 0 : i + 1;
    }
    STZ_TRY(stz_check_allocation(type->name = name));
    return stz_value_type_format_scaled_unit(pool, type);
}

static void encode_value_type(struct stz_pprof_encoder *encoder, enum stz_pprof_profile_field field,
                              const char *name, const char *unit)
{
    struct stz_pprof_value_type type;
    type.name_index = stz_pprof_encoder_intern_string(encoder, name);
    type.unit_index = stz_pprof_encoder_intern_string(encoder, unit);
    stz_pprof_encoder_add_flat_message(encoder, &encoder->profile, field, &type, sizeof type);
}

static struct stz_error *encode_sample_types(struct pprof_exporter *exporter)
{
    struct stz_pprof_encoder *encoder = &exporter->encoder;
    size_t default_index = find_default_value_index(exporter);
    for (size_t i = 0; i < exporter->sample_type_count; i++) {
        STZ_TRY(normalize_sample_type(exporter, i));
        const struct sample_type *sample_type = &exporter->sample_types[i];
        const char *name = sample_type->type.name;
        encode_value_type(encoder, STZ_PPROF_SAMPLE_TYPE, name, sample_type->type.unit);
        if (sample_type->value_index == default_index && !sample_type->is_live)
            stz_pprof_encoder_add_varint(encoder, &encoder->profile, STZ_PPROF_DEFAULT_TYPE,
                                         stz_pprof_encoder_intern_string(encoder, name));
    }
    return NULL;
}

/* ---- Header ---- */

/* Always writes a period type, because pprof merges only profiles with equal period types. */
static void encode_period(struct stz_pprof_encoder *encoder, const struct stz_source *source)
{
    if (*source->period_type || stz_source_is_pprof(source))
        encode_value_type(encoder, STZ_PPROF_PERIOD_TYPE, source->period_type, source->period_unit);
    else
        encode_value_type(encoder, STZ_PPROF_PERIOD_TYPE, "samples", "count");
    stz_pprof_encoder_add_varint(encoder, &encoder->profile, STZ_PPROF_PERIOD,
                                 (uint64_t)source->period);
}

/* Encodes the notes, and the damage that the scan has found, as comments. */
static struct stz_error *encode_comments(struct pprof_exporter *exporter)
{
    struct stz_pprof_encoder *encoder = &exporter->encoder;
    stz_note_vector notes = {0};
    STZ_TRY(
        stz_reader_summarize_notes(stz_profile_reader(exporter->profile), &encoder->pool, &notes));
    STZ_EACH (note, &notes) {
        const char *comment;
        STZ_TRY(stz_note_format_comment(note, &encoder->pool, &comment));
        if (comment)
            stz_pprof_encoder_add_varint(encoder, &encoder->profile, STZ_PPROF_COMMENT,
                                         stz_pprof_encoder_intern_string(encoder, comment));
    }
    return NULL;
}

/* Encodes the duration, and the period and start time of the first source. */
static void encode_header(struct pprof_exporter *exporter)
{
    struct stz_pprof_encoder *encoder = &exporter->encoder;
    const struct stz_catalog *catalog = exporter->catalog;
    const struct stz_source *source = &catalog->sources.rows[STZ_MIN(catalog->sources.count, 1)];
    encode_period(encoder, source);

    const struct stz_totals *totals = stz_stacks_totals(exporter->stacks);
    uint64_t duration = (uint64_t)(totals->last_time - totals->first_time);
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        const struct stz_note *note = &catalog->notes.rows[id];
        if (note->kind == STZ_NOTE_DURATION)
            duration += note->count;
    }
    stz_pprof_encoder_add_varint(encoder, &encoder->profile, STZ_PPROF_DURATION, duration);
    if (source->wall_origin)
        stz_pprof_encoder_add_varint(encoder, &encoder->profile, STZ_PPROF_TIME,
                                     (uint64_t)source->wall_origin + (uint64_t)totals->first_time);
}

/* ---- Samples ---- */

/* Inserts the ids of a location before the last `*size` bytes of `encoded_ids`; updates `*size`. */
static struct stz_error *prepend_location_ids(struct pprof_exporter *exporter,
                                              uint32_t location_index, uint64_t *size)
{
    stz_byte_vector *buffer = &exporter->encoded_ids;
    uint32_t first_id = exporter->first_location_ids[location_index];
    uint32_t end_id = exporter->first_location_ids[location_index + 1];
    size_t old_size = buffer->count;
    size_t required_size = *size + (size_t)(end_id - first_id) * STZ_MAX_VARINT_SIZE;
    if (required_size > old_size) {
        STZ_TRY(STZ_RESIZE(&exporter->encoder.pool, buffer, 2 * required_size));
        memmove(buffer->items + buffer->count - *size, buffer->items + old_size - *size, *size);
    }
    for (uint32_t id = end_id; id-- > first_id;) {
        *size += stz_varint_get_size(id);
        stz_varint_write(buffer->items + buffer->count - *size, id);
    }
    return NULL;
}

static struct stz_error *encode_sample_locations(struct pprof_exporter *exporter,
                                                 const struct stz_stack *stack)
{
    STZ_TRY(STZ_EXTEND(&exporter->encoder.pool, &exporter->encoded_sizes, stack->depth + 1));
    uint64_t size = exporter->encoded_sizes.items[stack->shared_depth];
    for (size_t depth = stack->shared_depth; depth < stack->depth; depth++) {
        STZ_TRY(prepend_location_ids(exporter, stack->locations[stack->depth - 1 - depth], &size));
        exporter->encoded_sizes.items[depth + 1] = size;
    }
    const stz_byte_vector *buffer = &exporter->encoded_ids;
    stz_pprof_encoder_add_bytes(&exporter->encoder, &exporter->sample_message,
                                STZ_PPROF_SAMPLE_LOCATION,
                                size ? buffer->items + buffer->count - size : NULL, size);
    return NULL;
}

/* Rounds, and saturates on overflow. */
static int64_t scale_weight(int64_t weight, double factor)
{
    if (factor == -1)
        return -weight; /* exact, even beyond the precision of a double */
    double product = (double)weight * factor;
    return fabs(product) < (double)INT64_MAX ? llround(product)
           : product > 0                     ? INT64_MAX
                                             : -INT64_MAX;
}

static void encode_base_label(struct stz_pprof_encoder *encoder, stz_byte_vector *sample)
{
    struct stz_pprof_label label = {0};
    label.key_index = stz_pprof_encoder_intern_string(encoder, "pprof::base");
    label.text_index = stz_pprof_encoder_intern_string(encoder, "true");
    stz_pprof_encoder_add_flat_message(encoder, sample, STZ_PPROF_SAMPLE_LABEL, &label,
                                       sizeof label);
}

static void encode_sample_values(struct pprof_exporter *exporter, const struct stz_stack *stack)
{
    uint8_t bytes[MAX_SAMPLE_TYPES * STZ_MAX_VARINT_SIZE], *end = bytes;
    for (size_t i = 0; i < exporter->sample_type_count; i++) {
        const struct sample_type *type = &exporter->sample_types[i];
        const int64_t *values = type->is_live ? stack->live_values : stack->values;
        int64_t amount = exporter->base_factor != 0
                             ? scale_weight(stack->weight, exporter->base_factor)
                             : values[type->value_index];
        end = stz_varint_write(end, (uint64_t)amount);
    }
    stz_pprof_encoder_add_bytes(&exporter->encoder, &exporter->sample_message,
                                STZ_PPROF_SAMPLE_VALUE, bytes, (size_t)(end - bytes));
}

/* The labels of each context are encoded once, and then copied. */
static struct stz_error *encode_sample_labels(struct pprof_exporter *exporter,
                                              const struct stz_stack *stack)
{
    struct stz_pool *pool = &exporter->encoder.pool;
    stz_byte_vector *labels = &exporter->encoded_labels;
    STZ_TRY(STZ_EXTEND(pool, &exporter->label_ranges, stack->context_index + 1));
    struct label_range *range = &exporter->label_ranges.items[stack->context_index];
    if (!range->is_encoded) {
        size_t offset = labels->count;
        stz_pprof_encoder_add_labels(&exporter->encoder, stz_profile_reader(exporter->profile),
                                     stack->context, labels);
        if (exporter->base_factor != 0)
            encode_base_label(&exporter->encoder, labels);
        *range = (struct label_range){offset, labels->count - offset, .is_encoded = true};
    }
    return STZ_APPEND(pool, &exporter->sample_message, labels->items + range->offset, range->size);
}

/* Encodes the locations and samples of `exporter->stacks`. */
static struct stz_error *encode_samples(struct pprof_exporter *exporter, bool split_inlined)
{
    struct stz_pprof_encoder *encoder = &exporter->encoder;
    STZ_TRY(stz_pprof_encoder_add_locations(encoder, exporter->catalog, exporter->stacks,
                                            split_inlined, &exporter->first_location_ids));
    stz_byte_vector *message = &exporter->sample_message;
    for (size_t i = 0, stack_count = stz_stacks_count(exporter->stacks); i < stack_count; i++) {
        struct stz_stack stack = stz_stacks_get(exporter->stacks, i);
        message->count = 0;
        STZ_TRY(encode_sample_locations(exporter, &stack));
        encode_sample_values(exporter, &stack);
        STZ_TRY(encode_sample_labels(exporter, &stack));
        stz_pprof_encoder_add_bytes(encoder, &encoder->profile, STZ_PPROF_SAMPLE, message->items,
                                    message->count);
    }
    return NULL;
}

/* Replaces the profile of `exporter` with `options->base`, and encodes its negated samples. */
static struct stz_error *encode_base_samples(struct pprof_exporter *exporter,
                                             const struct stz_export_options *options)
{
    double decimal_shift = (double)stz_profile_value(exporter->profile)->decimals -
                           (double)stz_profile_value(options->base)->decimals;
    exporter->base_factor =
        -(options->base_scale > 0 ? options->base_scale : 1) * pow(10, decimal_shift);
    exporter->profile = options->base;
    exporter->catalog = stz_reader_catalog(stz_profile_reader(options->base));
    exporter->label_ranges.count = 0;
    stz_stacks_destroy(STZ_MOVE(exporter->stacks));
    struct stz_stacks_options stacks_options = {.size = sizeof stacks_options, .by_context = true};
    STZ_TRY(stz_stacks_create(options->base, &stacks_options, &exporter->stacks));
    return encode_samples(exporter, options->split_inlined);
}

struct stz_error *stz_pprof_export(struct stz_profile *profile,
                                   const struct stz_export_options *options, struct stz_sink sink)
{
    STZ_SCOPED(pprof_exporter) exporter = {.profile = profile};
    STZ_TRY(stz_pprof_encoder_init(&exporter.encoder));
    exporter.catalog = stz_reader_catalog(stz_profile_reader(profile));
    exporter.value_type_count = stz_profile_values(profile, &exporter.value_types);
    struct stz_stacks_options stacks_options = {
        .size = sizeof stacks_options,
        .by_context = true,
        .all_values = true,
        .live_values = can_derive_live_types(&exporter),
    };
    STZ_TRY(stz_stacks_create(profile, &stacks_options, &exporter.stacks));

    if (options->base)
        add_sample_type(&exporter, find_default_value_index(&exporter));
    else
        select_sample_types(&exporter, stacks_options.live_values && has_free_tracking(&exporter));
    STZ_TRY(encode_sample_types(&exporter));
    STZ_TRY(encode_comments(&exporter));
    encode_header(&exporter);
    STZ_TRY(encode_samples(&exporter, options->split_inlined));
    if (options->base)
        STZ_TRY(encode_base_samples(&exporter, options));
    return stz_pprof_encoder_finish(&exporter.encoder, sink);
}
