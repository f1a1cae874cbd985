/* Formats the list of tools/report/warnings.h, and other messages, for standard error. */
#include "tools/cli/diagnostics.h"

#include "tools/cli/terminal/progress.h"
#include "tools/report/excluded_samples.h"
#include "tools/report/warnings.h"
#include "util/text/number_format.h"
#include "util/text/unicode.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_PRINTED_DAMAGE = 10,
    MAX_PRINTED_WARNINGS = 5,
    /* Losing one sample in this many is below the 0.1% precision of a report. info lists it. */
    NEGLIGIBLE_LOSS_RATIO = 2000,
};

void stz_cli_print_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    STZ_SCOPED(stz_pool) pool = {0};
    const char *escaped = message ? stz_terminal_escape_string(&pool, message) : NULL;
    stz_progress_clear_line();
    fprintf(stderr, "sampletrie: %s\n", escaped ? escaped : "out of memory");
    free(message);
}

/* Prints the first distinct warning messages of `reader`, and the number of the others. */
static void print_warning_messages(const struct stz_reader *reader)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_warning_vector warnings = {0};
    STZ_AUTO(stz_error) *error = stz_reader_collect_warning_messages(reader, &pool, &warnings);
    if (error)
        stz_cli_print_message("cannot list the warnings: %s", error->message);
    size_t count = warnings.count;
    for (size_t i = 0; i < STZ_MIN(count, MAX_PRINTED_WARNINGS); i++)
        stz_cli_print_message("warning: %s", warnings.items[i].text);
    if (count > MAX_PRINTED_WARNINGS)
        stz_cli_print_message("warning: %zu more warnings; 'sampletrie info' lists them",
                              count - MAX_PRINTED_WARNINGS);
}

static uint64_t compute_negligible_loss(const struct stz_reader *reader)
{
    return stz_reader_catalog(reader)->sample_count / NEGLIGIBLE_LOSS_RATIO;
}

bool stz_cli_has_significant_loss(const struct stz_reader *reader)
{
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    return loss->has_damage || loss->lost_frees ||
           loss->lost_samples > compute_negligible_loss(reader);
}

void stz_cli_print_capture_warnings(const struct stz_reader *reader)
{
    print_warning_messages(reader);
    bool has_damage = stz_reader_get_loss(reader)->has_damage;
    uint64_t negligible_count = compute_negligible_loss(reader);
    struct stz_warning_iterator iterator;
    stz_warning_iterator_init(&iterator, reader, STZ_WARNING_LOST_SAMPLES | STZ_WARNING_LOST_FREES);
    for (struct stz_warning warning; stz_warning_iterator_read_next(&iterator, &warning);) {
        bool is_frees = warning.kind == STZ_WARNING_LOST_FREES;
        if (is_frees || has_damage || warning.count > negligible_count)
            stz_cli_print_message(
                "warning: %s %s%s", has_damage ? "the capture lost at least" : "the profiler lost",
                stz_number_format_with_noun(warning.count, warning.singular_noun,
                                            warning.plural_noun)
                    .text,
                is_frees ? ", so --live overestimates: lost frees appear as leaks" : "");
    }
}

void stz_cli_warn_untimed_samples(const struct stz_selection *selection)
{
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(selection->profile));
    if ((selection->query.has_from || selection->query.has_to) && catalog->lacks_some_times)
        stz_cli_print_message(
            "warning: samples without timestamps are excluded from the time window");
}

struct stz_error *stz_cli_warn_samples_without_value(const struct stz_profile *profile,
                                                     const char *prefix)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *message;
    STZ_TRY(stz_profile_describe_excluded_samples(profile, &pool, &message));
    if (message)
        stz_cli_print_message("warning: %s%s; --value selects one", prefix, message);
    return NULL;
}

struct stz_error *stz_cli_warn_excluded_samples(const struct stz_selection *selection)
{
    stz_cli_warn_untimed_samples(selection);
    return stz_cli_warn_samples_without_value(selection->profile, "");
}

void stz_invocation_report_damage(void *context, const struct stz_damage *damage)
{
    struct stz_invocation *invocation = context;
    if (invocation->exit_status == STZ_EXIT_SUCCESS)
        invocation->exit_status = STZ_EXIT_DAMAGED;
    if (!(invocation->command->flags & STZ_COMMAND_VERIFIES) &&
        ++invocation->damage_count > MAX_PRINTED_DAMAGE)
        return;
    stz_cli_print_message(
        "%s: at byte %" PRIu64 ": %s%s%s", damage->input, damage->offset, damage->what,
        damage->lost_samples ? "; lost " : "",
        damage->lost_samples
            ? stz_number_format_with_noun(damage->lost_samples, "sample", "samples").text
            : "");
}

void stz_invocation_print_diagnostics(struct stz_invocation *invocation)
{
    STZ_EACH (reader, &invocation->readers) {
        if (!(invocation->command->flags & STZ_COMMAND_LISTS_WARNINGS))
            stz_cli_print_capture_warnings(*reader);
        const char *unknown_frees = stz_reader_describe_unknown_frees(*reader);
        if (unknown_frees && stz_option_values_contains(&invocation->options, &stz_option_live))
            stz_cli_print_message("warning: %s", unknown_frees);
        struct stz_warning_iterator iterator;
        stz_warning_iterator_init(&iterator, *reader, STZ_WARNING_READ_DAMAGE);
        for (struct stz_warning warning; stz_warning_iterator_read_next(&iterator, &warning);)
            stz_invocation_report_damage(invocation, warning.damage);
    }
    if (invocation->damage_count > MAX_PRINTED_DAMAGE)
        stz_cli_print_message("%zu more damaged regions; 'sampletrie verify' lists them",
                              invocation->damage_count - MAX_PRINTED_DAMAGE);
}
