/* The `export` command. The library writes every format except HTML, which the viewer writes. */
#include "tools/cli/commands/serve.h"
#include "tools/cli/diagnostics.h"
#include "tools/cli/format_lists.h"
#include "tools/cli/output_file.h"
#include "tools/cli/terminal/progress.h"
#include "tools/report/comparison.h"
#include "tools/report/options.h"

#include <math.h>
#include <sampletrie/export.h>

static const struct stz_option split_inlined_option = {
    "split-inlined", STZ_OPTION_FLAG, NULL,
    "pprof: write a separate location for each inlined function, for speedscope"};

/* Uses --format, or else the extension of the output file. */
static struct stz_error *select_format(const struct stz_invocation *invocation,
                                       const struct stz_format_info **format)
{
    const char *path;
    STZ_TRY(stz_invocation_get_output_path(invocation, &path));
    *format = stz_format_list_get_selected(&stz_cli_output_formats, &invocation->options);
    if (!*format)
        *format = stz_format_list_find_by_extension(&stz_cli_output_formats, path);
    if (!*format)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "cannot infer the format from the extension of '%s'; specify --format", path);
    return NULL;
}

static struct stz_error *reject_unused_options(const struct stz_option_values *options,
                                               const struct stz_format_info *format)
{
    if (format->export_format == STZ_EXPORT_SVG)
        return NULL;
    if (format->export_format != STZ_EXPORT_PPROF &&
        stz_option_values_contains(options, &stz_cli_option_base))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "--base is only for html, svg and pprof output");
    const struct stz_option *tree_options[] = {&stz_option_bottom_up, &stz_option_code};
    for (size_t i = 0; i < STZ_COUNT_OF(tree_options); i++)
        if (stz_option_values_contains(options, tree_options[i]))
            return stz_error_create(STZ_ERROR_ARGUMENT, "--%s is only for html and svg output",
                                    tree_options[i]->name);
    return NULL;
}

/* Returns the sum of the absolute weights of the scanned `profile`, in the unit of its value. */
static double compute_absolute_amount(const struct stz_profile *profile)
{
    return (double)stz_profile_get_absolute_weight(profile) /
           pow(10, stz_profile_value(profile)->decimals);
}

/* Initializes `selection` with the samples of `reader`, which is the file `path`. */
static struct stz_error *select_side(struct stz_invocation *invocation, struct stz_reader *reader,
                                     const char *path, struct stz_selection *selection)
{
    STZ_TRY(stz_reader_require_samples(reader, path));
    return stz_error_add_context(
        stz_selection_init_for_comparison(selection, reader, &invocation->options,
                                          stz_progress_create_callback("Counting")),
        "%s", path);
}

/* Initializes `selection`. With --base, also sets `base` in `options`, scaled as in `diff`. */
static struct stz_error *select_samples(struct stz_invocation *invocation,
                                        struct stz_selection *selection, struct stz_selection *base,
                                        struct stz_export_options *options)
{
    const char *base_path = stz_option_values_get_text(&invocation->options, &stz_cli_option_base);
    if (!base_path)
        return stz_invocation_select_samples(invocation, 0, selection);
    struct stz_reader *reader, *base_reader;
    STZ_TRY(stz_invocation_open_operands(invocation, 0, invocation->operand_count, &reader));
    STZ_TRY(select_side(invocation, reader, invocation->operands[0], selection));
    STZ_TRY(stz_invocation_open_paths(invocation, &base_path, 1, &base_reader));
    STZ_TRY(select_side(invocation, base_reader, base_path, base));
    STZ_TRY(stz_selections_unify_value_types((struct stz_selection *[]){base, selection}, 2));
    options->base = base->profile;
    if (options->format != STZ_EXPORT_PPROF)
        return NULL;
    struct stz_diff_options diff_options = *options->diff_options;
    diff_options.by = STZ_BY_PROCESS; /* only the totals are needed, so read no stacks */
    STZ_AUTO(stz_diff) *diff = NULL;
    STZ_TRY(stz_diff_create(base->profile, selection->profile, &diff_options, &diff));
    options->base_scale = diff->before_scale;
    if (diff->comparison == STZ_COMPARISON_SHARES) {
        STZ_TRY(stz_diff_require_weights(diff));
        options->base_scale =
            compute_absolute_amount(selection->profile) / compute_absolute_amount(base->profile);
    }
    return NULL;
}

static struct stz_error *export_html(struct stz_invocation *invocation)
{
    STZ_SCOPED(stz_output_file) file = {0};
    STZ_TRY(stz_output_file_open(&file, invocation, false));
    STZ_SCOPED(stz_viewer) viewer = {0};
    STZ_TRY(stz_invocation_init_viewer(invocation, &viewer));
    STZ_TRY(stz_viewer_export_html(&viewer, file.sink));
    return stz_output_file_commit(&file);
}

static struct stz_error *export_library_format(struct stz_invocation *invocation,
                                               const struct stz_format_info *format)
{
    if (format->flags & STZ_FORMAT_RAW_SAMPLES)
        STZ_TRY(stz_option_values_reject_frame_filters(&invocation->options));
    STZ_TRY(reject_unused_options(&invocation->options, format));
    STZ_SCOPED(stz_output_file) file = {0};
    STZ_TRY(stz_output_file_open(&file, invocation, format->flags & STZ_FORMAT_BINARY));
    STZ_SCOPED(stz_selection) selection = {0};
    struct stz_trie_options trie_options = stz_option_values_get_trie_options(&invocation->options);
    struct stz_diff_options diff_options;
    STZ_TRY(stz_option_values_get_diff_options(&invocation->options, &diff_options));
    struct stz_export_options options = {
        .size = sizeof options,
        .format = format->export_format,
        .split_inlined = stz_option_values_contains(&invocation->options, &split_inlined_option),
        .trie_options = &trie_options,
        .diff_options = &diff_options,
    };
    STZ_SCOPED(stz_selection) base = {0};
    STZ_TRY(select_samples(invocation, &selection, &base, &options));
    STZ_TRY(stz_export(selection.profile, &options, file.sink));
    if (format->flags & STZ_FORMAT_SINGLE_VALUE)
        STZ_TRY(stz_cli_warn_excluded_samples(&selection));
    STZ_TRY(stz_selection_check_match_limits(&base));
    STZ_TRY(stz_selection_check_match_limits(&selection));
    return stz_output_file_commit(&file);
}

static struct stz_error *run_export(struct stz_invocation *invocation)
{
    const struct stz_format_info *format;
    STZ_TRY(select_format(invocation, &format));
    STZ_TRY(stz_invocation_check_base_options(invocation));
    return format == &stz_cli_html_format ? export_html(invocation)
                                          : export_library_format(invocation, format);
}

const struct stz_command stz_cli_export_command = {
    .name = "export",
    .synopsis = "FILE... -o OUT [--format FORMAT]",
    .summary = "write the samples in another tool's format, or as a web page",
    .description =
        "Writes the selected samples in the output format that --format or the extension of OUT "
        "specifies. To write to standard output, use -o - with --format.\n",
    .examples =
        (const struct stz_command_example[]){
            {"export run.stz -o run.pb.gz", "Write a file for pprof."},
            {"export run.stz --from 2s --to 3s -o stall.html",
             "Write a flame graph to attach to a bug report."},
            {"export new.stz --base old.stz -o change.pb.gz", "Write a difference for pprof."},
            {"export new.stz --base old.stz -o change.svg", "Draw a differential flame graph."},
            {"export run.stz --format folded -o -", "Print folded stacks."},
            {0}},
    .options =
        (const struct stz_option *const[]){&stz_cli_option_output, &stz_cli_output_formats.option,
                                           &split_inlined_option, &stz_cli_option_base,
                                           &stz_option_normalize, &stz_option_sample_weight,
                                           &stz_option_bottom_up, &stz_option_code, NULL},
    .flags = STZ_COMMAND_SELECTS_SAMPLES,
    .min_operand_count = 1,
    .run = run_export,
};
