/* The public stz_writer_add_* function of each metadata table: typed wrappers of one function. */
#include "writer/add_metadata.h"

struct stz_error *stz_writer_add_source(struct stz_writer *writer, const struct stz_source *source,
                                        stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_SOURCES, source, id);
}

struct stz_error *stz_writer_add_process(struct stz_writer *writer,
                                         const struct stz_process *process, stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_PROCESSES, process, id);
}

struct stz_error *stz_writer_add_code(struct stz_writer *writer, const struct stz_code *code,
                                      stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_CODES, code, id);
}

struct stz_error *stz_writer_add_value_type(struct stz_writer *writer,
                                            const struct stz_value_type *type, stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_VALUE_TYPES, type, id);
}

struct stz_error *stz_writer_add_label(struct stz_writer *writer, const struct stz_label *label,
                                       stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_LABELS, label, id);
}

struct stz_error *stz_writer_add_module(struct stz_writer *writer, const struct stz_module *module,
                                        stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_MODULES, module, id);
}

struct stz_error *stz_writer_add_function(struct stz_writer *writer,
                                          const struct stz_function *function, stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_FUNCTIONS, function, id);
}

struct stz_error *stz_writer_add_position(struct stz_writer *writer,
                                          const struct stz_position *position, stz_id *id)
{
    return stz_writer_add_row(writer, STZ_TABLE_POSITIONS, position, id);
}

struct stz_error *stz_writer_add_note(struct stz_writer *writer, const struct stz_note *note)
{
    return stz_writer_add_row(writer, STZ_TABLE_NOTES, note, &(stz_id){0});
}

struct stz_error *stz_writer_add_name(struct stz_writer *writer, const struct stz_name *name)
{
    return stz_writer_add_row(writer, STZ_TABLE_NAMES, name, &(stz_id){0});
}

struct stz_error *stz_writer_add_naming(struct stz_writer *writer, const struct stz_naming *naming)
{
    return stz_writer_add_row(writer, STZ_TABLE_NAMINGS, naming, &(stz_id){0});
}

struct stz_error *stz_writer_add_load(struct stz_writer *writer, const struct stz_load *load)
{
    return stz_writer_add_row(writer, STZ_TABLE_LOADS, load, &(stz_id){0});
}

struct stz_error *stz_writer_add_interval(struct stz_writer *writer,
                                          const struct stz_interval *interval)
{
    return stz_writer_add_row(writer, STZ_TABLE_INTERVALS, interval, &(stz_id){0});
}

struct stz_error *stz_writer_add_frameless(struct stz_writer *writer,
                                           const struct stz_frameless *frameless)
{
    return stz_writer_add_row(writer, STZ_TABLE_FRAMELESS, frameless, &(stz_id){0});
}
