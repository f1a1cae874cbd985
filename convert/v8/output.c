/* Converts V8's call frames to functions, each on its first use. */
#include "convert/v8/output.h"

#include "convert/url.h"

#include <inttypes.h>

struct stz_error *stz_v8_output_init(struct stz_v8_output *output, struct stz_import_job *job,
                                     const struct stz_v8_tables *tables, const char *source_name)
{
    *output = (struct stz_v8_output){.job = job, .tables = tables};
    STZ_TRY(STZ_EXTEND(&output->pool, &output->function_ids, tables->frames.count));
    STZ_TRY(stz_writer_add_source(job->writer, &(struct stz_source){source_name}, &output->source));
    return stz_script_maps_load(&output->script_maps, job, output->source, tables);
}

void stz_v8_output_deinit(struct stz_v8_output *output)
{
    stz_stack_builder_deinit(&output->builder);
    stz_script_maps_deinit(&output->script_maps);
    stz_pool_deinit(&output->pool);
}

struct stz_error *stz_v8_output_begin_process(struct stz_v8_output *output, uint32_t pid)
{
    struct stz_process process = {output->source, pid, .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    stz_id id;
    STZ_TRY(stz_writer_add_process(output->job->writer, &process, &id));
    stz_stack_builder_deinit(&output->builder);
    stz_stack_builder_init(&output->builder, output->job->writer, id, STZ_LINE_RANGE_SIZE);
    return NULL;
}

struct stz_error *stz_v8_output_add_value_type(struct stz_v8_output *output, const char *name,
                                               const char *unit, stz_id *id)
{
    struct stz_writer *writer = output->job->writer;
    STZ_TRY(stz_writer_add_value_type(writer, &(struct stz_value_type){name, unit}, id));
    if (output->has_default_value)
        return NULL;
    output->has_default_value = true;
    return stz_writer_add_note(
        writer, &(struct stz_note){output->source, STZ_NOTE_DEFAULT_VALUE, .text = name});
}

/* Replaces the position and the name of `function` with the original ones, if `map` has them. */
static void map_function(const struct stz_source_map *map, bool is_anonymous,
                         struct stz_function *function)
{
    uint32_t line = function->line - 1, column = function->column - 1;
    const struct stz_source_map_segment *segment =
        function->column ? stz_source_map_find_position(map, line, column)
                         : stz_source_map_find_line(map, line);
    if (!segment)
        return;
    const char *name = is_anonymous || !function->column
                           ? NULL
                           : stz_source_map_find_function_name(map, line, column, function->name);
    *function = (struct stz_function){name && *name ? name : function->name,
                                      .file = map->sources.items[segment->source],
                                      .line = segment->line + 1, .column = segment->column + 1};
}

/* Replaces the line of `position` with the original one, or with 0 if that is not unique. */
static void map_line(const struct stz_source_map *map, struct stz_position *position)
{
    const struct stz_source_map_segment *segment =
        stz_source_map_find_line(map, position->line - 1);
    position->line = segment ? segment->line + 1 : 0;
    position->file = segment ? map->sources.items[segment->source] : NULL;
}

static struct stz_error *write_function(struct stz_v8_output *output, struct stz_v8_frame frame,
                                        stz_id *id)
{
    const struct stz_v8_tables *tables = output->tables;
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_function function = {
        .name = frame.name ? stz_v8_tables_get_string(tables, frame.name) : "(anonymous)",
        .file = stz_url_convert_to_path(&pool, stz_v8_tables_get_string(tables, frame.url)),
        .line = frame.line - (frame.line && tables->has_one_based_lines),
        .column = frame.column - (frame.column && tables->has_one_based_lines),
    };
    STZ_TRY(stz_check_allocation(function.file));
    const struct stz_source_map *map = stz_script_maps_find(&output->script_maps, frame.url);
    if (map && function.line)
        map_function(map, !frame.name, &function);
    return stz_writer_add_function(output->job->writer, &function, id);
}

struct stz_error *stz_v8_output_intern_frame(struct stz_v8_output *output, uint32_t frame,
                                             uint32_t line, uint64_t *address)
{
    if (frame == STZ_NO_INDEX)
        return stz_stack_builder_intern_frame(
            &output->builder, &(struct stz_named_frame){.function.name = "[unknown]"}, address);
    struct stz_v8_frame key = STZ_KEYS(&output->tables->frames, struct stz_v8_frame)[frame];
    stz_id *function = &output->function_ids.items[frame];
    if (!*function)
        STZ_TRY(write_function(output, key, function));
    struct stz_position position = {.function = *function, .line = line};
    const struct stz_source_map *map = stz_script_maps_find(&output->script_maps, key.url);
    if (map && line)
        map_line(map, &position);
    return stz_stack_builder_intern_position(&output->builder, &position,
                                             key.url ? STZ_CODE_MANAGED : STZ_CODE_NATIVE, address);
}

struct stz_error *stz_v8_output_finish(struct stz_v8_output *output)
{
    if (!output->unknown_node_count)
        return NULL;
    return stz_import_job_add_warning(
        output->job, output->source,
        "samples that refer to a node that the file does not define are shown as [unknown]: "
        "%" PRIu64,
        output->unknown_node_count);
}
