/*
 * Imports pprof's profile.proto in two passes: the tables (import_tables.h), and then the samples
 * (import_samples.h). This file writes the source, the value types, the labels and the samples.
 */
#include "convert/exact_stack.h"
#include "convert/loss_notes.h"
#include "convert/pprof/import_drop_frames.h"
#include "convert/pprof/import_locations.h"
#include "convert/pprof/import_samples.h"
#include "convert/pprof/pprof.h"
#include "convert/scaled_unit.h"

/* Identifies a list of labels by its first label and the writer's id of the remaining list. */
struct label_key {
    struct stz_pprof_label label;
    uint64_t next_label_id;
};

struct pprof_importer {
    struct stz_pprof_tables tables;
    struct stz_pool *pool; /* that of `tables` */
    struct stz_writer *writer;
    stz_id source_id, process_id;
    /* Both are parallel to the file's sample types. */
    struct stz_value_type types[STZ_MAX_VALUE_TYPES];
    stz_id type_ids[STZ_MAX_VALUE_TYPES];
    stz_id samples_type_id; /* of the type named "samples", or 0 */
    struct stz_map label_keys;
    stz_u32_vector label_ids; /* parallel to `label_keys` */
    /* The current stack. All pcs are exact: pprof's caller addresses point into the call. */
    struct stz_exact_stack stack;
};

static void pprof_importer_deinit(struct pprof_importer *importer)
{
    stz_pprof_tables_deinit(&importer->tables);
}

static const char *get_string(const struct pprof_importer *importer, uint64_t index)
{
    return stz_pprof_tables_get_string(&importer->tables, index);
}

static struct stz_error *add_note(struct pprof_importer *importer, enum stz_note_kind kind,
                                  uint64_t count, const char *text)
{
    return stz_writer_add_note(importer->writer,
                               &(struct stz_note){importer->source_id, kind, count, text});
}

static struct stz_error *add_source(struct pprof_importer *importer)
{
    const struct stz_pprof_tables *tables = &importer->tables;
    struct stz_source source = {
        .name = STZ_PPROF_SOURCE_NAME,
        .wall_origin = (int64_t)tables->scalars[STZ_PPROF_TIME],
        .period = (int64_t)tables->scalars[STZ_PPROF_PERIOD],
        .period_type = get_string(importer, tables->period_type.name_index),
        .period_unit = get_string(importer, tables->period_type.unit_index),
    };
    STZ_TRY(stz_writer_add_source(importer->writer, &source, &importer->source_id));
    if (tables->scalars[STZ_PPROF_DURATION])
        STZ_TRY(add_note(importer, STZ_NOTE_DURATION, tables->scalars[STZ_PPROF_DURATION], NULL));
    STZ_EACH (comment_index, &tables->comment_indices) {
        struct stz_note note =
            stz_note_from_comment(importer->source_id, get_string(importer, *comment_index));
        STZ_TRY(stz_writer_add_note(importer->writer, &note));
    }
    return NULL;
}

static bool contains_type_name(const struct stz_value_type *types, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(types[i].name, name) == 0)
            return true;
    return false;
}

static struct stz_error *add_value_types(struct pprof_importer *importer)
{
    const struct stz_pprof_tables *tables = &importer->tables;
    size_t type_count = tables->sample_types.count;
    for (size_t i = 0; i < type_count; i++) {
        struct stz_value_type *type = &importer->types[i];
        type->name = get_string(importer, tables->sample_types.items[i].name_index);
        type->unit = get_string(importer, tables->sample_types.items[i].unit_index);
        STZ_TRY(stz_value_type_parse_scaled_unit(importer->pool, type));
        /* --value selects a type by name, so each name must be nonempty and unique. */
        while (!*type->name || contains_type_name(importer->types, i, type->name)) {
            type->name = stz_pool_format_string(importer->pool, "%s_%zu",
                                                *type->name ? type->name : "value", i + 1);
            STZ_TRY(stz_check_allocation(type->name));
        }
        STZ_TRY(stz_writer_add_value_type(importer->writer, type, &importer->type_ids[i]));
        if (strcmp(type->name, "samples") == 0)
            importer->samples_type_id = importer->type_ids[i];
    }
    const char *default_name = get_string(importer, tables->scalars[STZ_PPROF_DEFAULT_TYPE]);
    if (!contains_type_name(importer->types, type_count, default_name))
        default_name = importer->types[type_count - 1].name;
    return add_note(importer, STZ_NOTE_DEFAULT_VALUE, 0, default_name);
}

/*
 * Prepends `pprof_label` to the list `*first_label_id`, and updates that id. Skips a label whose
 * key is empty, or whose text refers to an empty string.
 */
static struct stz_error *prepend_label(struct pprof_importer *importer,
                                       const struct stz_pprof_label *pprof_label,
                                       stz_id *first_label_id)
{
    struct label_key key = {*pprof_label, *first_label_id};
    uint32_t key_index;
    STZ_TRY(STZ_INTERN(importer->pool, &importer->label_keys, &key, &key_index));
    if (key_index < importer->label_ids.count) {
        *first_label_id = importer->label_ids.items[key_index];
        return NULL;
    }
    uint64_t max_string_index =
        STZ_MAX(pprof_label->key_index, STZ_MAX(pprof_label->text_index, pprof_label->unit_index));
    STZ_TRY(stz_pprof_tables_check_string_index(&importer->tables, max_string_index));
    struct stz_label label = {.key = get_string(importer, pprof_label->key_index),
                              .text = get_string(importer, pprof_label->text_index),
                              .next = *first_label_id};
    bool is_numeric = !pprof_label->text_index;
    if (is_numeric) {
        label.number = (int64_t)pprof_label->number;
        label.unit = get_string(importer, pprof_label->unit_index);
    }
    if (*label.key && (*label.text || is_numeric))
        STZ_TRY(stz_writer_add_label(importer->writer, &label, first_label_id));
    return STZ_PUSH(importer->pool, &importer->label_ids, *first_label_id);
}

/* Writes `pprof_sample`, and advances the pcs, amounts and labels of `batch` past its items. */
static struct stz_error *add_sample(struct pprof_importer *importer,
                                    const struct stz_pprof_sample *pprof_sample,
                                    struct stz_pprof_batch *batch)
{
    const struct stz_pprof_stack_delta *delta = &pprof_sample->stack;
    size_t depth = delta->shared_count + delta->added_count;
    memcpy(importer->stack.end - depth, batch->pcs.items, delta->added_count * sizeof(uint64_t));
    batch->pcs.items += delta->added_count;

    struct stz_value values[STZ_MAX_VALUE_TYPES];
    struct stz_sample sample = stz_exact_stack_get_sample(
        &importer->stack, depth - delta->dropped_count, importer->process_id);
    sample.values = values;
    for (size_t i = pprof_sample->label_count; i-- > 0;)
        STZ_TRY(prepend_label(importer, &batch->labels.items[i], &sample.context.labels));
    if (pprof_sample->label_count)
        batch->labels.items += pprof_sample->label_count;

    /* pprof writes 0 for an absent value. Keep a 0 for "samples", which otherwise defaults to 1. */
    for (size_t i = 0; i < importer->tables.sample_types.count; i++) {
        int64_t amount = (int64_t)*batch->amounts.items++;
        if (amount || importer->type_ids[i] == importer->samples_type_id)
            values[sample.value_count++] = (struct stz_value){importer->type_ids[i], amount};
    }
    return stz_writer_add_sample(importer->writer, &sample);
}

static struct stz_error *add_samples(struct pprof_importer *importer,
                                     const struct stz_stream *stream, const uint64_t *location_pcs)
{
    STZ_TRY(stz_exact_stack_init(&importer->stack, importer->pool));
    STZ_AUTO(stz_pprof_sample_reader) *reader = NULL;
    STZ_TRY(stz_pprof_sample_reader_create(stream, &importer->tables, location_pcs, &reader));
    struct stz_pprof_batch batch;
    do {
        STZ_TRY(stz_pprof_sample_reader_read_batch(reader, &batch));
        STZ_EACH (sample, &batch.samples)
            STZ_TRY(stz_pprof_error_add_sample_offset(add_sample(importer, sample, &batch),
                                                      sample->offset));
    } while (batch.samples.count);
    return NULL;
}

struct stz_error *stz_pprof_import(struct stz_import_job *job)
{
    STZ_SCOPED(pprof_importer) importer = {.pool = &importer.tables.pool, .writer = job->writer};
    struct stz_pprof_tables *tables = &importer.tables;
    STZ_TRY(stz_pprof_tables_read_stream(tables, job));
    STZ_TRY(stz_pprof_tables_mark_dropped_frames(tables));
    STZ_TRY(add_source(&importer));
    STZ_TRY(add_value_types(&importer));
    uint64_t *location_pcs;
    STZ_TRY(STZ_NEW(importer.pool, location_pcs, tables->locations.count));
    STZ_TRY(stz_pprof_tables_import_locations(tables, job->writer, importer.source_id,
                                              &importer.process_id, location_pcs));
    return add_samples(&importer, job->stream, location_pcs);
}
