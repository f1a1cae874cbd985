/* Prints weights as aligned table columns, and totals as a sentence. */
#include "tools/cli/terminal/weight_columns.h"

#include "tools/report/selection.h"

#include <math.h>

#define RED_MIN_PERCENT 10
#define YELLOW_MIN_PERCENT 2

void stz_terminal_print_percent(struct stz_terminal *terminal, int64_t weight, int64_t total)
{
    double percent = fabs(stz_number_compute_percent(weight, total));
    enum stz_terminal_style style = percent >= RED_MIN_PERCENT      ? STZ_STYLE_RED
                                    : percent >= YELLOW_MIN_PERCENT ? STZ_STYLE_YELLOW
                                                                    : STZ_STYLE_NONE;
    stz_terminal_print_cell(terminal, style, STZ_PERCENT_WIDTH,
                            weight ? stz_number_format_percent(weight, total).text : "");
}

size_t stz_terminal_get_weight_width(const struct stz_terminal *terminal)
{
    return STZ_PERCENT_WIDTH + (terminal->is_narrow ? 0 : STZ_AMOUNT_WIDTH);
}

void stz_terminal_print_weight(struct stz_terminal *terminal, struct stz_weight_scale scale,
                               int64_t weight)
{
    if (!terminal->is_narrow)
        stz_terminal_print_cell(terminal, weight ? STZ_STYLE_NONE : STZ_STYLE_FAINT,
                                STZ_AMOUNT_WIDTH,
                                weight ? stz_number_format_amount(weight, scale.type).text : "·");
    stz_terminal_print_percent(terminal, weight, scale.total);
}

void stz_terminal_print_weight_title(struct stz_terminal *terminal, const char *title)
{
    if (!terminal->is_narrow)
        stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, STZ_AMOUNT_WIDTH, title);
    stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, STZ_PERCENT_WIDTH,
                            terminal->is_narrow ? title : "%");
}

void stz_terminal_print_value(struct stz_terminal *terminal, enum stz_terminal_style style,
                              int64_t amount, const struct stz_value_type *type)
{
    struct stz_formatted_number number = stz_number_format_amount(amount, type);
    bool is_one_sample = strcmp(number.text, "1") == 0 && strcmp(type->name, "samples") == 0;
    stz_terminal_print_format(terminal, style, "%s %s", number.text,
                              is_one_sample ? "sample" : type->name);
}

void stz_terminal_print_time_range(struct stz_terminal *terminal, const struct stz_profile *profile,
                                   const struct stz_totals *totals)
{
    int64_t origin = stz_reader_catalog(stz_profile_reader(profile))->time_origin;
    int64_t step = STZ_MAX((totals->last_time - totals->first_time) / 100,
                           totals->last_time == totals->first_time ? 1000 : 1);
    struct stz_formatted_number from =
                                    stz_number_format_timestamp(totals->first_time - origin, step),
                                to = stz_number_format_timestamp(totals->last_time - origin, step);
    stz_terminal_print(terminal, STZ_STYLE_NONE, ",");
    if (terminal->is_bounded && stz_terminal_get_remaining_columns(terminal) <
                                    strlen(" from  to ") + strlen(from.text) + strlen(to.text))
        stz_terminal_end_line(terminal);
    stz_terminal_print_format(terminal, STZ_STYLE_NONE, " from %s to %s", from.text, to.text);
}

static void print_no_samples(struct stz_terminal *terminal, const struct stz_catalog *catalog)
{
    stz_terminal_print(terminal, STZ_STYLE_BOLD,
                       catalog->sample_count ? "No samples match the filters"
                                             : "The file has no samples");
    if (catalog->sample_count && catalog->has_times)
        stz_terminal_print_format(
            terminal, STZ_STYLE_NONE, "; the capture ends at %s",
            stz_number_format_duration(catalog->last_time - catalog->time_origin).text);
}

void stz_terminal_print_totals(struct stz_terminal *terminal, const struct stz_profile *profile,
                               const struct stz_totals *totals)
{
    const struct stz_value_type *type = stz_profile_value(profile);
    if (!totals->samples) {
        print_no_samples(terminal, stz_reader_catalog(stz_profile_reader(profile)));
        return;
    }
    stz_terminal_print_value(terminal, STZ_STYLE_BOLD, totals->weight, type);
    /* A record without a timestamp is probably an aggregate, so it is not counted as a sample. */
    if (strcmp(type->name, "samples") != 0 && totals->has_times &&
        (uint64_t)totals->weight != totals->samples)
        stz_terminal_print_format(
            terminal, STZ_STYLE_NONE, " in %s",
            stz_number_format_with_noun(totals->samples, "sample", "samples").text);
    if (totals->has_times)
        stz_terminal_print_time_range(terminal, profile, totals);
}

struct stz_weight_scale stz_terminal_print_heading(struct stz_terminal *terminal,
                                                   const struct stz_profile *profile,
                                                   const struct stz_totals *totals)
{
    stz_terminal_print_totals(terminal, profile, totals);
    stz_terminal_end_line(terminal);
    struct stz_weight_scale scale = {stz_profile_value(profile),
                                     stz_profile_get_reference_weight(profile)};
    if (stz_profile_has_negative_weights(profile, totals))
        stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT,
                                     "Some weights are negative; 100%% is %s, %s.",
                                     stz_number_format_amount(scale.total, scale.type).text,
                                     scale.total == stz_profile_get_absolute_weight(profile)
                                         ? "the sum of absolute weights"
                                         : "the weight of the base profile");
    if (totals->samples)
        stz_terminal_end_line(terminal);
    return scale;
}
