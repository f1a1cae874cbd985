/* The `diff` command: compares two sets of runs, and optionally fails on a regression. */
#include "tools/cli/commands/diff_summary.h"
#include "tools/cli/diagnostics.h"
#include "tools/cli/terminal/progress.h"

enum side { OLD, NEW, SIDE_COUNT };

static const struct stz_option fail_above_option = {
    "fail-above", STZ_OPTION_PERCENT, "PERCENT",
    "exit with status 4 on a significant growth by more than PERCENT of the old total"};
static const struct stz_option fail_inconclusive_option = {
    "fail-inconclusive", STZ_OPTION_FLAG, NULL,
    "exit with status 5 if a growth is above --fail-above but within noise"};
static const struct stz_option markdown_option = {"markdown", STZ_OPTION_FLAG, NULL,
                                                  "write a summary for a pull request comment"};
static const struct stz_option run_options[SIDE_COUNT] = {
    {"old", STZ_OPTION_FILE, "FILE", "a run of the old version; repeat it for each run"},
    {"new", STZ_OPTION_FILE, "FILE", "a run of the new version; repeat it for each run"}};
static const struct stz_option from_options[SIDE_COUNT] = {
    {"old-from", STZ_OPTION_TIME, "T", "like --from, for OLD only"},
    {"new-from", STZ_OPTION_TIME, "T", "like --from, for NEW only"}};
static const struct stz_option to_options[SIDE_COUNT] = {
    {"old-to", STZ_OPTION_TIME, "T", "like --to, for OLD only"},
    {"new-to", STZ_OPTION_TIME, "T", "like --to, for NEW only"}};

struct comparison {
    struct stz_pool pool;
    struct stz_option_values options[SIDE_COUNT]; /* see build_side_options */
    struct stz_choice paths[SIDE_COUNT];
    STZ_VECTOR(struct stz_selection *) selections; /* one for each path, the old ones first */
    struct stz_runs runs[SIDE_COUNT];
    struct stz_diff *diff;
};

static void comparison_deinit(struct comparison *comparison)
{
    stz_diff_destroy(comparison->diff);
    STZ_EACH (selection, &comparison->selections)
        stz_selection_deinit(*selection);
    for (int side = 0; side < SIDE_COUNT; side++)
        stz_option_values_deinit(&comparison->options[side]);
    stz_pool_deinit(&comparison->pool);
}

/* Copies `options` to `side_options`, and overrides --from and --to with the window of `side`. */
static struct stz_error *build_side_options(const struct stz_option_values *options, enum side side,
                                            struct stz_option_values *side_options)
{
    STZ_EACH (value, &options->list)
        STZ_TRY(stz_option_values_add(side_options, value->option, value->text));
    const char *from = stz_option_values_get_text(options, &from_options[side]);
    const char *to = stz_option_values_get_text(options, &to_options[side]);
    if (from)
        STZ_TRY(stz_option_values_add(side_options, &stz_option_from, from));
    return to ? stz_option_values_add(side_options, &stz_option_to, to) : NULL;
}

static struct stz_error *check_options(const struct stz_option_values *options)
{
    const struct stz_option *other_formats[] = {&stz_cli_option_json, &stz_cli_option_csv};
    for (size_t i = 0; i < STZ_COUNT_OF(other_formats); i++)
        if (stz_option_values_contains(options, &markdown_option) &&
            stz_option_values_contains(options, other_formats[i]))
            return stz_error_create(STZ_ERROR_ARGUMENT, "--markdown conflicts with --%s",
                                    other_formats[i]->name);
    if (stz_option_values_contains(options, &fail_inconclusive_option) &&
        !stz_option_values_contains(options, &fail_above_option))
        return stz_error_create(STZ_ERROR_ARGUMENT, "--fail-inconclusive requires --fail-above");
    return NULL;
}

/* A repeated file would look like a run without any variance. */
static struct stz_error *check_run_paths(struct stz_choice paths, const struct stz_option *option)
{
    if (!paths.count)
        return stz_error_create(STZ_ERROR_ARGUMENT, "missing --%s FILE", option->name);
    for (size_t i = 1; i < paths.count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(paths.values[i], paths.values[j]) == 0)
                return stz_error_create(
                    STZ_ERROR_ARGUMENT,
                    "--%s %s is repeated; expected a different file for each run", option->name,
                    paths.values[i]);
    return NULL;
}

/* Sets `comparison->paths` from --old and --new, or else from the operands. */
static struct stz_error *collect_paths(const struct stz_invocation *invocation,
                                       struct comparison *comparison)
{
    const struct stz_option_values *options = &invocation->options;
    struct stz_choice *paths = comparison->paths;
    size_t operand_count = invocation->operand_count;
    bool has_windows = false;
    for (int side = 0; side < SIDE_COUNT; side++) {
        has_windows |= stz_option_values_contains(options, &from_options[side]) ||
                       stz_option_values_contains(options, &to_options[side]);
        STZ_TRY(stz_option_values_collect_texts(options, &run_options[side], &comparison->pool,
                                                &paths[side]));
    }
    if (paths[OLD].count || paths[NEW].count) {
        if (operand_count)
            return stz_error_create(
                STZ_ERROR_ARGUMENT,
                "unexpected operand '%s'; each run needs its own --old or --new",
                invocation->operands[0]);
        STZ_TRY(check_run_paths(paths[OLD], &run_options[OLD]));
        return check_run_paths(paths[NEW], &run_options[NEW]);
    }
    if (operand_count > SIDE_COUNT)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "expected at most two files, got %zu; --old and --new specify "
                                "several runs, and 'sampletrie import' merges files",
                                operand_count);
    if (!operand_count)
        return stz_error_create(STZ_ERROR_ARGUMENT, "missing operands OLD and NEW");
    if (operand_count == 1 && !has_windows)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "missing operand NEW, or time windows such as --old-to 2s --new-from 2s");
    const char *const *operands = (const char *const *)invocation->operands;
    paths[OLD] = (struct stz_choice){operands, 1};
    paths[NEW] = (struct stz_choice){operands + operand_count - 1, 1};
    return NULL;
}

/* Appends the selection of `path` on `side`. A file that both sides have is opened once. */
static struct stz_error *select_run(struct stz_invocation *invocation,
                                    struct comparison *comparison, enum side side, const char *path)
{
    struct stz_reader *reader = NULL;
    for (size_t i = 0; side == NEW && i < comparison->paths[OLD].count; i++)
        if (strcmp(path, comparison->paths[OLD].values[i]) == 0)
            reader = stz_profile_reader(comparison->selections.items[i]->profile);
    if (!reader)
        STZ_TRY(stz_invocation_open_paths(invocation, &path, 1, &reader));
    STZ_TRY(stz_reader_require_samples(reader, path));
    struct stz_selection *selection;
    STZ_TRY(STZ_NEW(&comparison->pool, selection, 1));
    STZ_TRY(STZ_PUSH(&comparison->pool, &comparison->selections, selection));
    struct stz_error *error = stz_selection_init_for_comparison(
        selection, reader, &comparison->options[side], stz_progress_create_callback("Counting"));
    return stz_error_add_context(error, "%s", path);
}

static struct stz_error *select_runs(struct stz_invocation *invocation,
                                     struct comparison *comparison)
{
    for (enum side side = OLD; side < SIDE_COUNT; side++) {
        STZ_TRY(build_side_options(&invocation->options, side, &comparison->options[side]));
        for (size_t i = 0; i < comparison->paths[side].count; i++)
            STZ_TRY(select_run(invocation, comparison, side, comparison->paths[side].values[i]));
    }
    STZ_TRY(stz_selections_unify_value_types(comparison->selections.items,
                                             comparison->selections.count));
    struct stz_profile **profiles;
    STZ_TRY(STZ_NEW(&comparison->pool, profiles, comparison->selections.count));
    for (size_t i = 0; i < comparison->selections.count; i++)
        profiles[i] = comparison->selections.items[i]->profile;
    size_t old_count = comparison->paths[OLD].count;
    comparison->runs[OLD] = (struct stz_runs){profiles, old_count};
    comparison->runs[NEW] = (struct stz_runs){profiles + old_count, comparison->paths[NEW].count};
    return NULL;
}

/* A side without weight means a wrong filter, which must not pass, unless all memory was freed. */
static struct stz_error *reject_empty_sides(const struct comparison *comparison)
{
    const struct stz_diff *diff = comparison->diff;
    if (diff->comparison == STZ_COMPARISON_SHARES || !comparison->selections.items[0]->query.live)
        return stz_diff_require_weights(diff);
    if (diff->count)
        return NULL;
    STZ_EACH (selection, &comparison->selections) {
        struct stz_query query = (*selection)->query;
        query.live = false;
        query.kind = STZ_ALLOCATION_SAMPLES;
        STZ_AUTO(stz_profile) *profile = NULL;
        STZ_TRY(stz_profile_create(stz_profile_reader((*selection)->profile), &query, &profile));
        struct stz_totals totals;
        STZ_TRY(stz_profile_compute_totals(profile, &totals));
        if (totals.samples)
            return NULL;
    }
    return stz_error_create(STZ_ERROR_NOT_FOUND,
                            "no allocation of OLD or NEW passes the filters, live or freed");
}

static struct stz_error *compute_comparison(struct stz_invocation *invocation,
                                            struct comparison *comparison)
{
    struct stz_diff_options options;
    STZ_TRY(stz_option_values_get_diff_options(&invocation->options, &options));
    STZ_TRY(collect_paths(invocation, comparison));
    STZ_TRY(select_runs(invocation, comparison));
    STZ_TRY(stz_diff_create_from_runs(comparison->runs[OLD], comparison->runs[NEW], &options,
                                      &comparison->diff));
    STZ_EACH (selection, &comparison->selections)
        STZ_TRY(stz_selection_check_match_limits(*selection));
    return reject_empty_sides(comparison);
}

/* Prints the gate status unless it passed, and sets the exit status. */
static void report_gate_status(struct stz_invocation *invocation,
                               const struct stz_diff_summary *summary)
{
    enum stz_gate_status status = summary->regression.status;
    if (status == STZ_GATE_PASSED)
        return;
    stz_cli_print_message("%s%s %s", status == STZ_GATE_UNDECIDED ? "undecided: " : "",
                          summary->gate_subject, summary->gate_message);
    if (status == STZ_GATE_FAILED)
        invocation->exit_status = STZ_EXIT_REGRESSION;
    else if (stz_option_values_contains(&invocation->options, &fail_inconclusive_option))
        invocation->exit_status = STZ_EXIT_INCONCLUSIVE;
}

static struct stz_error *report_diff(const struct stz_cli_report *report)
{
    STZ_SCOPED(comparison) comparison = {0};
    STZ_TRY(compute_comparison(report->invocation, &comparison));
    const struct stz_profile *old_profile = comparison.runs[OLD].profiles[0];
    const struct stz_profile *new_profile = comparison.runs[NEW].profiles[0];
    STZ_SCOPED(stz_diff_summary) summary = {0};
    STZ_TRY(stz_diff_summary_init(&summary, comparison.diff, old_profile, new_profile));
    STZ_EACH (selection, &comparison.selections)
        summary.has_lost_records |=
            stz_cli_has_significant_loss(stz_profile_reader((*selection)->profile));
    const struct stz_option_value *threshold =
        stz_option_values_find_last(report->options, &fail_above_option);
    if (threshold)
        STZ_TRY(stz_diff_summary_apply_threshold(&summary, threshold->percent));

    if (report->json) {
        stz_json_write_diff_report(report->json, old_profile, new_profile, comparison.diff,
                                   stz_option_values_get_pruning(report->options).limit);
        if (threshold)
            stz_json_write_regressions(report->json, comparison.diff, threshold->percent);
    } else {
        if (report->csv)
            stz_csv_write_diff_report(
                report->csv, old_profile, new_profile, comparison.diff,
                stz_cli_report_apply_limit(report, comparison.diff->count, 0));
        else if (stz_option_values_contains(report->options, &markdown_option))
            stz_diff_summary_write_markdown(&summary, report);
        else
            stz_diff_summary_print_text(&summary, report);
        /* The messages on standard error must follow the table. */
        STZ_TRY(stz_output_flush(&report->invocation->output));
    }
    const struct stz_reader *previous_reader = NULL;
    STZ_EACH (selection, &comparison.selections) {
        const struct stz_reader *reader = stz_profile_reader((*selection)->profile);
        if (reader != previous_reader)
            stz_cli_warn_untimed_samples(*selection);
        /* Two windows of one file get one warning, unless only the second side has a window. */
        if ((*selection)->query.has_from || (*selection)->query.has_to)
            previous_reader = reader;
        bool is_old = selection < comparison.selections.items + comparison.runs[OLD].count;
        STZ_TRY(stz_cli_warn_samples_without_value((*selection)->profile,
                                                   is_old ? "in OLD, " : "in NEW, "));
    }
    STZ_EACH (caveat, &summary.caveats)
        stz_cli_print_message("warning: %s", *caveat);
    report_gate_status(report->invocation, &summary);
    return NULL;
}

static struct stz_error *run_diff(struct stz_invocation *invocation)
{
    STZ_TRY(check_options(&invocation->options));
    return stz_cli_run_custom_report(invocation, report_diff);
}

const struct stz_command stz_cli_diff_command = {
    .name = "diff",
    .synopsis = "OLD [NEW] [--fail-above PERCENT]",
    .summary = "compare two captures, or two time windows of one",
    .description =
        "Shows how the self and total weight of each function changed, in the value's unit and in "
        "percent of the old total. This assumes that both sides did the same work. --normalize "
        "compares shares of the total instead, in percentage points, and is the default for two "
        "windows of one file.\n"
        "Functions are matched by name, so the builds may differ. A change that is within noise is "
        "marked with ~, and never causes status 4. With several runs, given by --old and --new, "
        "the noise includes the variance between runs. Filters apply to both sides.\n",
    .examples =
        (const struct stz_command_example[]){
            {"diff old.stz new.stz", "Find regressions between two builds."},
            {"diff --old a1.stz --old a2.stz --new b1.stz --new b2.stz --fail-above 2",
             "Fail a CI job on a growth by more than 2% of the old total."},
            {"diff run.stz --old-to 2s --new-from 2s --new-to 3s",
             "Compare a stall with the time before it."},
            {0}},
    .options =
        (const struct stz_option *const[]){
            &run_options[OLD], &run_options[NEW], &fail_above_option, &fail_inconclusive_option,
            &stz_option_normalize, &stz_option_absolute, &stz_option_sample_weight,
            &markdown_option, &stz_option_by, &from_options[OLD], &to_options[OLD],
            &from_options[NEW], &to_options[NEW], NULL},
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .run = run_diff,
};
