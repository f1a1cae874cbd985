/*
 * stz_profile_copy: writes a profile's tables and samples to a writer. The writer assigns its own
 * IDs, so every reference is translated, and each table is copied after those that it refers to.
 * A capture can store rows that the writer rejects. Those are replaced by what they mean to a
 * reader.
 */
#include <sampletrie/import.h>

#include "convert/loss_notes.h"

struct copier {
    const struct stz_catalog *catalog;
    struct stz_writer *writer;
    /* The writer's ID for each of the catalog's IDs. 0, which means none, maps to 0. */
    stz_id *source_ids, *process_ids, *value_type_ids, *label_ids;
    stz_id *module_ids, *function_ids, *code_ids, *position_ids;
    stz_id damage_source_id; /* the writer's source for notes about damage that have none */
};

/* Adds `note`, whose source is a catalog ID. */
static struct stz_error *copy_note(struct copier *copier, struct stz_note note)
{
    note.source = copier->source_ids[note.source];
    if (note.kind == STZ_NOTE_DAMAGED_INPUT && !note.source) {
        /* Without a source, the note would mark the copy itself as damaged. */
        if (!copier->damage_source_id)
            STZ_TRY(stz_writer_add_source(copier->writer, &(struct stz_source){0},
                                          &copier->damage_source_id));
        note.source = copier->damage_source_id;
    }
    return stz_writer_add_note(copier->writer, &note);
}

static struct stz_error *copy_sources_and_processes(struct copier *copier)
{
    const struct stz_catalog *catalog = copier->catalog;
    for (stz_id id = 1; id <= catalog->sources.count; id++)
        STZ_TRY(stz_writer_add_source(copier->writer, &catalog->sources.rows[id],
                                      &copier->source_ids[id]));
    copier->damage_source_id = copier->source_ids[STZ_MIN(catalog->sources.count, 1)];
    for (stz_id id = 1; id <= catalog->notes.count; id++)
        STZ_TRY(copy_note(copier, catalog->notes.rows[id]));
    for (stz_id id = 1; id <= catalog->processes.count; id++) {
        struct stz_process process = catalog->processes.rows[id];
        process.source = copier->source_ids[process.source];
        STZ_TRY(stz_writer_add_process(copier->writer, &process, &copier->process_ids[id]));
    }
    return NULL;
}

static struct stz_error *copy_names_and_labels(struct copier *copier)
{
    const struct stz_catalog *catalog = copier->catalog;
    for (stz_id id = 1; id <= catalog->names.count; id++) {
        struct stz_name name = catalog->names.rows[id];
        name.source = copier->source_ids[name.source];
        name.process = copier->process_ids[name.process];
        if (name.kind <= STZ_NAME_ISOLATE && !name.process)
            name.source = 0;
        if (name.kind <= STZ_NAME_CLASS)
            STZ_TRY(stz_writer_add_name(copier->writer, &name));
    }
    for (stz_id id = 1; id <= catalog->value_types.count; id++)
        STZ_TRY(stz_writer_add_value_type(copier->writer, &catalog->value_types.rows[id],
                                          &copier->value_type_ids[id]));
    for (stz_id id = 1; id <= catalog->labels.count; id++) {
        struct stz_label label = catalog->labels.rows[id];
        label.next = copier->label_ids[label.next];
        STZ_TRY(stz_writer_add_label(copier->writer, &label, &copier->label_ids[id]));
    }
    return NULL;
}

static struct stz_error *copy_symbol_tables(struct copier *copier)
{
    const struct stz_catalog *catalog = copier->catalog;
    for (stz_id id = 1; id <= catalog->modules.count; id++)
        STZ_TRY(stz_writer_add_module(copier->writer, &catalog->modules.rows[id],
                                      &copier->module_ids[id]));
    for (stz_id id = 1; id <= catalog->namings.count; id++) {
        struct stz_naming naming = catalog->namings.rows[id];
        naming.module = copier->module_ids[naming.module];
        if (naming.module)
            STZ_TRY(stz_writer_add_naming(copier->writer, &naming));
    }
    for (stz_id id = 1; id <= catalog->functions.count; id++) {
        struct stz_function function = catalog->functions.rows[id];
        function.module = copier->module_ids[function.module];
        STZ_TRY(stz_writer_add_function(copier->writer, &function, &copier->function_ids[id]));
    }
    for (stz_id id = 1; id <= catalog->codes.count; id++) {
        struct stz_code code = catalog->codes.rows[id];
        code.function = copier->function_ids[code.function];
        code.module = copier->module_ids[code.module];
        STZ_TRY(stz_writer_add_code(copier->writer, &code, &copier->code_ids[id]));
    }
    for (stz_id id = 1; id <= catalog->positions.count; id++) {
        struct stz_position position = catalog->positions.rows[id];
        position.caller = copier->position_ids[position.caller];
        position.function = copier->function_ids[position.function];
        STZ_TRY(stz_writer_add_position(copier->writer, &position, &copier->position_ids[id]));
    }
    return NULL;
}

static struct stz_error *copy_address_ranges(struct copier *copier)
{
    const struct stz_catalog *catalog = copier->catalog;
    for (stz_id id = 1; id <= catalog->loads.count; id++) {
        struct stz_load load = catalog->loads.rows[id];
        load.process = copier->process_ids[load.process];
        load.module = copier->module_ids[load.module];
        load.code = load.kind == STZ_LOAD_MODULE ? 0 : copier->code_ids[load.code];
        if (load.kind == STZ_LOAD_CODE && !load.code)
            load.kind = STZ_UNLOAD_CODE;
        if (load.process && load.size && load.kind <= STZ_LOAD_CODE_HEAP)
            STZ_TRY(stz_writer_add_load(copier->writer, &load));
    }
    for (stz_id id = 1; id <= catalog->intervals.count; id++) {
        struct stz_interval interval = catalog->intervals.rows[id];
        interval.code = copier->code_ids[interval.code];
        interval.position = copier->position_ids[interval.position];
        if (interval.code)
            STZ_TRY(stz_writer_add_interval(copier->writer, &interval));
    }
    for (stz_id id = 1; id <= catalog->frameless.count; id++) {
        struct stz_frameless frameless = catalog->frameless.rows[id];
        frameless.code = copier->code_ids[frameless.code];
        frameless.module = copier->module_ids[frameless.module];
        if (frameless.code || frameless.module)
            STZ_TRY(stz_writer_add_frameless(copier->writer, &frameless));
    }
    return NULL;
}

static struct stz_error *copy_sample(void *context, const struct stz_sample *original)
{
    const struct copier *copier = context;
    struct stz_value values[STZ_MAX_VALUE_TYPES];
    struct stz_sample sample = *original;
    sample.context.process = copier->process_ids[sample.context.process];
    sample.context.labels = copier->label_ids[sample.context.labels];
    if (!(sample.context.flags & STZ_SAMPLE_ALLOCATION))
        sample.context.class_id = 0;
    for (size_t i = 0; i < sample.value_count; i++)
        values[i] = (struct stz_value){copier->value_type_ids[sample.values[i].type],
                                       sample.values[i].amount};
    sample.values = values;
    return stz_writer_add_sample(copier->writer, &sample);
}

static struct stz_error *copy_free(void *context, const struct stz_free *original)
{
    const struct copier *copier = context;
    struct stz_free record = *original;
    record.process = copier->process_ids[record.process];
    return stz_writer_add_free(copier->writer, &record);
}

struct stz_error *stz_profile_copy(struct stz_profile *profile, struct stz_writer *writer)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(profile));
    struct copier copier = {catalog, writer};
    STZ_TRY(STZ_NEW(&pool, copier.source_ids, catalog->sources.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.process_ids, catalog->processes.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.value_type_ids, catalog->value_types.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.label_ids, catalog->labels.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.module_ids, catalog->modules.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.function_ids, catalog->functions.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.code_ids, catalog->codes.count + 1));
    STZ_TRY(STZ_NEW(&pool, copier.position_ids, catalog->positions.count + 1));

    if (catalog->has_times)
        STZ_TRY(stz_writer_set_time_origin(writer, catalog->time_origin));
    STZ_TRY(copy_sources_and_processes(&copier));
    STZ_TRY(copy_names_and_labels(&copier));
    STZ_TRY(copy_symbol_tables(&copier));
    STZ_TRY(copy_address_ranges(&copier));
    STZ_TRY(stz_profile_visit(profile, (struct stz_visitor){copy_sample, copy_free, &copier}));

    stz_note_vector damage_notes = {0};
    STZ_TRY(stz_reader_collect_damage_notes(stz_profile_reader(profile), &pool, &damage_notes));
    STZ_EACH (note, &damage_notes)
        STZ_TRY(copy_note(&copier, *note));
    return NULL;
}
