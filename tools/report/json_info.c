/* Writes the `info` report, and a reader's damage list, as JSON. */
#include "tools/report/json_reports.h"
#include "tools/report/summary.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const symbolization_level_names[] = {
    [STZ_NAMED_NOTHING] = "nothing", [STZ_NAMED_SYMBOLS] = "symbols", [STZ_NAMED_LINES] = "lines"};

/* Only the kinds of notes that contain text are listed. */
static const char *const note_kind_names[] = {[STZ_NOTE_COMMENT] = "comment",
                                              [STZ_NOTE_WARNING] = "warning",
                                              [STZ_NOTE_DAMAGED_INPUT] = "damaged_input"};

static void write_group_identity(struct stz_json *json, const struct stz_symbol *group)
{
    char id[STZ_AMOUNT_SIZE];
    snprintf(id, sizeof id, "%" PRIu64, group->number);
    stz_json_write_string(json, "name", group->name);
    stz_json_write_string(json, "plain_name", group->plain_name);
    stz_json_write_string(json, "id", id);
}

static void write_value_totals(struct stz_json *json, const struct stz_summary *summary)
{
    stz_json_begin_array(json, "values");
    STZ_EACH (value, &summary->values) {
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "name", value->type->name);
        stz_json_write_string(json, "unit", value->type->unit);
        stz_json_write_amount(json, "total", value->totals.weight, value->type->decimals);
        stz_json_write_unsigned(json, "records", value->totals.samples);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

static void write_groups(struct stz_json *json, const struct stz_summary *summary, size_t limit)
{
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        stz_json_begin_array(json, stz_report_context_fields[i].json_key);
        for (size_t j = 0; j < stz_count_apply_limit(summary->groups[i].count, limit); j++) {
            const struct stz_row *row = &summary->groups[i].items[j];
            stz_json_begin_object(json, NULL);
            write_group_identity(json, row->symbol);
            stz_json_write_weight(json, "total", summary->profile, row->total);
            stz_json_end_object(json);
        }
        stz_json_end_array(json);
    }
    stz_json_begin_object(json, "omitted");
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        size_t count = summary->groups[i].count;
        stz_json_write_unsigned(json, stz_report_context_fields[i].json_key,
                                count - stz_count_apply_limit(count, limit));
    }
    stz_json_end_object(json);
}

static void write_symbolization(struct stz_json *json, const struct stz_summary *summary)
{
    stz_json_write_weight(json, "unnamed", summary->profile, summary->unnamed_weight);
    stz_json_write_weight(json, "guessed", summary->profile, summary->ambiguous_weight);
    stz_json_begin_array(json, "modules");
    STZ_EACH (module_summary, &summary->modules) {
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "path", module_summary->module->path);
        stz_json_write_string(json, "build_id", module_summary->module->build_id);
        if (module_summary->symbolization &&
            module_summary->symbolization->level < STZ_COUNT_OF(symbolization_level_names)) {
            stz_json_write_string(json, "named",
                                  symbolization_level_names[module_summary->symbolization->level]);
            stz_json_write_string(json, "reason", module_summary->reason);
        }
        stz_json_write_bool(json, "unverified", module_summary->is_unverified);
        stz_json_write_weight(json, "unnamed", summary->profile, module_summary->unnamed_weight);
        stz_json_write_unsigned(json, "unnamed_addresses", module_summary->unnamed_address_count);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

static void write_loss_counts(struct stz_json *json, const struct stz_loss *loss)
{
    stz_json_write_unsigned(json, "lost_samples", loss->lost_samples);
    stz_json_write_unsigned(json, "lost_frees", loss->lost_frees);
    stz_json_write_unsigned(json, "throttled", loss->throttle_count);
}

static void write_recording_metadata(struct stz_json *json, const struct stz_reader *reader)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    stz_json_write_unsigned(json, "frees", catalog->free_count);
    write_loss_counts(json, stz_reader_get_loss(reader));
    stz_json_begin_array(json, "sources");
    for (size_t id = 1; id <= catalog->sources.count; id++)
        stz_json_write_string(json, NULL, catalog->sources.rows[id].name);
    stz_json_end_array(json);
    stz_json_begin_array(json, "notes");
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        const struct stz_note *note = &catalog->notes.rows[id];
        if (note->kind >= STZ_COUNT_OF(note_kind_names) || !note_kind_names[note->kind])
            continue;
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "kind", note_kind_names[note->kind]);
        stz_json_write_string(json, "text", note->text);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

struct stz_error *stz_json_write_info_report(struct stz_json *json,
                                             const struct stz_selection *selection,
                                             const struct stz_option_values *values)
{
    STZ_SCOPED(stz_summary) summary = {0};
    STZ_TRY(stz_summary_init(&summary, selection));
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(summary.profile));
    const struct stz_value_total *samples = &summary.values.items[0];
    stz_json_write_amount(json, "samples", samples->totals.weight, samples->type->decimals);
    stz_json_write_selection_header(json, summary.profile, &summary.totals);
    stz_json_write_bool(json, "has_times", summary.totals.has_times);
    if (summary.totals.has_times) {
        stz_json_write_signed(json, "start_ns", summary.totals.first_time - catalog->time_origin);
        stz_json_write_signed(json, "end_ns", summary.totals.last_time - catalog->time_origin);
        stz_json_write_signed(json, "duration_ns",
                              summary.totals.last_time - summary.totals.first_time);
    }
    stz_json_write_string(json, "default_value", stz_profile_value(selection->profile)->name);
    write_value_totals(json, &summary);
    write_groups(json, &summary, stz_option_values_get_pruning(values).limit);
    write_symbolization(json, &summary);
    write_recording_metadata(json, stz_profile_reader(summary.profile));
    return NULL;
}

void stz_json_write_damage_items(struct stz_json *json, const struct stz_reader *reader)
{
    const struct stz_damage *damage_list;
    for (size_t i = 0, count = stz_reader_damage(reader, &damage_list); i < count; i++) {
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "input", damage_list[i].input);
        stz_json_write_unsigned(json, "offset", damage_list[i].offset);
        stz_json_write_string(json, "what", damage_list[i].what);
        stz_json_write_unsigned(json, "lost_samples", damage_list[i].lost_samples);
        stz_json_end_object(json);
    }
}

void stz_json_write_losses(struct stz_json *json, struct stz_reader *const *readers, size_t count)
{
    bool has_loss = false;
    for (size_t i = 0; i < count; i++) {
        const struct stz_loss *loss = stz_reader_get_loss(readers[i]);
        has_loss |=
            loss->lost_samples || loss->lost_frees || loss->throttle_count || loss->has_damage;
    }
    if (!has_loss)
        return;
    stz_json_begin_array(json, "losses");
    for (size_t i = 0; i < count; i++) {
        const struct stz_loss *loss = stz_reader_get_loss(readers[i]);
        stz_json_begin_object(json, NULL);
        write_loss_counts(json, loss);
        stz_json_write_bool(json, "damaged", loss->has_damage);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}
