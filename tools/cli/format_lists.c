/* Builds the choices of the format options from stz_format_get_info. */
#include "tools/cli/format_lists.h"

struct stz_format_list stz_cli_input_formats = {
    .option = {"input-format", STZ_OPTION_CHOICE, "NAME",
               "read every input in this format instead of detecting it"},
    .title = "Input formats",
};

struct stz_format_list stz_cli_output_formats = {
    .option = {"format", STZ_OPTION_CHOICE, "FORMAT",
               "write this format, regardless of the extension of OUT"},
    .title = "Output formats",
    .uses_extensions = true,
};

const struct stz_format_info stz_cli_html_format = {
    .name = "html",
    .description = "the viewer as a self-contained web page",
    .extensions = (const char *const[]){".html", ".htm", NULL},
};

/* Fills `list` with the library's formats that have `flag`, then `extra_format` unless NULL. */
static struct stz_error *fill_list(struct stz_format_list *list, struct stz_pool *pool,
                                   enum stz_format_flag flag,
                                   const struct stz_format_info *extra_format)
{
    const struct stz_format_info *format;
    for (size_t i = 0; (format = stz_format_get_info(i)); i++)
        if (format->flags & flag)
            STZ_TRY(STZ_PUSH(pool, &list->formats, format));
    if (extra_format)
        STZ_TRY(STZ_PUSH(pool, &list->formats, extra_format));

    struct stz_option_choice *choices; /* the extra, zeroed entry is the terminator */
    STZ_TRY(STZ_NEW(pool, choices, list->formats.count + 1));
    for (size_t i = 0; i < list->formats.count; i++)
        choices[i] = (struct stz_option_choice){list->formats.items[i]->name, (int)i};
    list->option.choices = choices;
    return NULL;
}

struct stz_error *stz_cli_init_format_lists(struct stz_pool *pool)
{
    STZ_TRY(fill_list(&stz_cli_input_formats, pool, STZ_FORMAT_IMPORTS, NULL));
    return fill_list(&stz_cli_output_formats, pool, STZ_FORMAT_EXPORTS, &stz_cli_html_format);
}

const struct stz_format_list *stz_format_list_find_by_option(const struct stz_option *option)
{
    if (option == &stz_cli_input_formats.option)
        return &stz_cli_input_formats;
    return option == &stz_cli_output_formats.option ? &stz_cli_output_formats : NULL;
}

const struct stz_format_info *stz_format_list_get_selected(const struct stz_format_list *list,
                                                           const struct stz_option_values *options)
{
    const struct stz_option_value *value = stz_option_values_find_last(options, &list->option);
    return value ? list->formats.items[value->integer] : NULL;
}

const struct stz_format_info *stz_format_list_find_by_extension(const struct stz_format_list *list,
                                                                const char *path)
{
    /* Tries each suffix that starts with a dot, longest first. */
    for (const char *suffix = strchr(path, '.'); suffix; suffix = strchr(suffix + 1, '.'))
        STZ_EACH (format, &list->formats)
            for (const char *const *extension = (*format)->extensions; *extension; extension++)
                if (strcasecmp(suffix, *extension) == 0)
                    return *format;
    return NULL;
}
