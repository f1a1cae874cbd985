/* The `timeline` command: a line for each time bucket, with its weight and its heaviest row. */
#include "tools/cli/diagnostics.h"
#include "tools/cli/report.h"
#include "tools/cli/terminal/chart.h"
#include "tools/report/time_buckets.h"

enum { TIME_WIDTH = 9, BAR_WIDTH = 12 };

static void print_bucket(struct stz_terminal *terminal, const struct stz_value_type *type,
                         const struct stz_time_buckets *timeline,
                         const struct stz_time_bucket *bucket)
{
    stz_terminal_print_cell(terminal, STZ_STYLE_NONE, TIME_WIDTH,
                            stz_number_format_timestamp(bucket->start_ns, timeline->step_ns).text);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    if (!bucket->top_row.symbol) {
        stz_terminal_print_paragraph(terminal, STZ_STYLE_YELLOW, "no samples: idle or blocked");
        return;
    }
    stz_terminal_print_bar(terminal, BAR_WIDTH,
                           stz_number_compute_percent(bucket->weight, timeline->max_weight) / 100);
    if (!terminal->is_narrow)
        stz_terminal_print_cell(terminal, STZ_STYLE_NONE, STZ_AMOUNT_WIDTH,
                                stz_number_format_amount(bucket->weight, type).text);
    stz_terminal_print_percent(terminal, bucket->top_row.self, bucket->reference_weight);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    stz_terminal_print_symbol(terminal, STZ_STYLE_NONE, bucket->top_row.symbol,
                              bucket->top_row.inlined);
}

static struct stz_error *report_timeline(const struct stz_cli_report *report)
{
    STZ_SCOPED(stz_time_buckets) timeline = {0};
    STZ_TRY(stz_time_buckets_init(&timeline, report->selection, report->options));
    if (report->csv) {
        stz_csv_write_timeline_report(report->csv, report->profile, &timeline);
        if (timeline.untimed_count)
            stz_cli_print_message(
                "warning: the buckets omit %s without a timestamp",
                stz_number_format_with_noun(timeline.untimed_count, "record", "records").text);
        return NULL;
    }
    if (report->json) {
        stz_json_write_timeline_report(report->json, report->profile, &timeline);
        return NULL;
    }
    struct stz_terminal *terminal = report->terminal;
    struct stz_weight_scale scale =
        stz_terminal_print_heading(terminal, report->profile, &timeline.totals);
    if (!timeline.buckets.count)
        return NULL;
    stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, TIME_WIDTH, "from");
    stz_terminal_print_format(terminal, STZ_STYLE_BOLD, "  for %s",
                              stz_number_format_duration(timeline.step_ns).text);
    stz_terminal_pad_to_column(terminal, TIME_WIDTH + 2 + BAR_WIDTH +
                                             (terminal->is_narrow ? 0 : STZ_AMOUNT_WIDTH));
    stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, STZ_PERCENT_WIDTH, "self");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "  heaviest %s",
                                 stz_cli_report_get_dimension_name(report));
    STZ_EACH (bucket, &timeline.buckets)
        print_bucket(terminal, scale.type, &timeline, bucket);
    if (timeline.untimed_count)
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_YELLOW, "The buckets omit %s without a timestamp.",
            stz_number_format_with_noun(timeline.untimed_count, "record", "records").text);
    return NULL;
}

static struct stz_error *run_timeline(struct stz_invocation *invocation)
{
    return stz_cli_run_report(invocation, report_timeline);
}

const struct stz_command stz_cli_timeline_command = {
    .name = "timeline",
    .synopsis = "FILE... [--step T] [--by WHAT]",
    .summary = "show activity over time, to find a stall or a spike",
    .description =
        "Divides the time range into buckets, and shows the weight of each and its row with the "
        "highest self weight. A stall appears as consecutive buckets that are empty or have an "
        "unusual top row. Pass its times to tree as --from and --to.\n",
    .examples =
        (const struct stz_command_example[]){{"timeline run.stz", "Look for a stall."},
                                             {"timeline run.stz --from 2s --to 3s --thread main",
                                              "Show one second of one thread in more detail."},
                                             {0}},
    .options = (const struct stz_option *const[]){&stz_option_step, &stz_option_by, NULL},
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .min_operand_count = 1,
    .run = run_timeline,
};
