/* The `verify` command. The reader does the checks, because of STZ_COMMAND_VERIFIES. */
#include "tools/cli/report.h"

static struct stz_error *report_verify(const struct stz_cli_report *report)
{
    struct stz_reader *reader;
    STZ_TRY(stz_invocation_open_operands(report->invocation, 0, report->invocation->operand_count,
                                         &reader));
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_TRY(stz_profile_create(
        reader, &(struct stz_query){.size = sizeof(struct stz_query), .value = "samples"},
        &profile));
    struct stz_totals totals;
    STZ_TRY(stz_profile_compute_totals(profile, &totals));
    const struct stz_damage *damage;
    size_t damage_count = stz_reader_damage(reader, &damage);
    uint64_t chunk_count = stz_reader_catalog(reader)->chunk_count;
    if (report->json) {
        stz_json_write_bool(report->json, "intact", damage_count == 0);
        stz_json_write_weight(report->json, "samples", profile, totals.weight);
        stz_json_write_unsigned(report->json, "records", totals.samples);
        stz_json_write_unsigned(report->json, "chunks", chunk_count);
        return NULL;
    }

    struct stz_terminal *terminal = report->terminal;
    stz_terminal_print(terminal, damage_count ? STZ_STYLE_RED : STZ_STYLE_GREEN,
                       damage_count ? "Damaged" : "Intact");
    if (damage_count)
        stz_terminal_print_format(
            terminal, STZ_STYLE_NONE, " in %s",
            stz_number_format_with_noun(damage_count, "region", "regions").text);
    stz_terminal_print_format(
        terminal, STZ_STYLE_NONE, ": %s can be read.",
        stz_number_format_with_noun(totals.samples, "sample record", "sample records").text);
    stz_terminal_print(terminal, STZ_STYLE_NONE,
                       damage_count ? " 'sampletrie recover' saves them as a valid capture." : "");
    stz_terminal_end_line(terminal);
    return NULL;
}

static struct stz_error *run_verify(struct stz_invocation *invocation)
{
    return stz_cli_run_custom_report(invocation, report_verify);
}

const struct stz_command stz_cli_verify_command = {
    .name = "verify",
    .synopsis = "FILE...",
    .summary = "check every byte of a file",
    .description =
        "Reads and checks every chunk and the index, whereas a report reads only what it "
        "needs. Each damaged region is listed on standard error, and the exit status is then 3.\n",
    .examples =
        (const struct stz_command_example[]){
            {"verify run.stz", "Check a file after a copy or a crash."}, {0}},
    .flags = STZ_COMMAND_READS_PROFILES | STZ_COMMAND_PRINTS_REPORT | STZ_COMMAND_VERIFIES,
    .min_operand_count = 1,
    .run = run_verify,
};
