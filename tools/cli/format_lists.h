/*
 * The file formats that --input-format and `export --format` accept. Both lists are built from the
 * library's format table, so a new importer or exporter needs no change in the command.
 */
#ifndef STZ_TOOLS_CLI_FORMAT_LISTS_H
#define STZ_TOOLS_CLI_FORMAT_LISTS_H

#include "tools/report/option_values.h"

#include <sampletrie/import.h>

/* An option, and the formats that it selects from. */
struct stz_format_list {
    struct stz_option option; /* the value of each choice is an index into `formats` */
    const char *title;        /* the heading in the help text */
    bool uses_extensions;     /* without the option, the file extension selects the format */
    STZ_VECTOR(const struct stz_format_info *) formats;
};

/* These have no formats or choices until stz_cli_init_format_lists, and are constant afterwards. */
extern struct stz_format_list stz_cli_input_formats, stz_cli_output_formats;

/* The last output format. The viewer writes it, so it is not in the library's table. */
extern const struct stz_format_info stz_cli_html_format;

/* Fills both lists, which are valid as long as `pool`. Call it once. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_cli_init_format_lists(struct stz_pool *pool);

/* Returns the list that `option` selects from, or NULL for any other option. */
const struct stz_format_list *stz_format_list_find_by_option(const struct stz_option *option);

/* Returns the format that the option of `list` selects in `options`, or NULL if it is absent. */
const struct stz_format_info *stz_format_list_get_selected(const struct stz_format_list *list,
                                                           const struct stz_option_values *options);

/* Returns the format in `list` with the longest extension that ends `path` in any case, or NULL. */
const struct stz_format_info *stz_format_list_find_by_extension(const struct stz_format_list *list,
                                                                const char *path);

#endif
