/* Quotes text and formats numbers for the CSV writer. */
#include "util/text/csv_writer.h"

#include "util/text/json_writer.h"
#include "util/text/unicode.h"

#include <math.h>

/* Writes the comma that precedes a cell, and returns the output for the cell. */
static struct stz_output *begin_cell(struct stz_csv *csv)
{
    if (csv->is_after_cell)
        stz_output_write_char(csv->output, ',');
    csv->is_after_cell = true;
    return csv->output;
}

void stz_csv_write_literal(struct stz_csv *csv, const char *text)
{
    stz_output_write_string(begin_cell(csv), text);
}

void stz_csv_write_text(struct stz_csv *csv, const char *text)
{
    struct stz_output *output = begin_cell(csv);
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *escaped = stz_terminal_escape_string(&scratch, text);
    if (!escaped && !output->error)
        output->error = stz_error_get_out_of_memory();
    if (!escaped || !*escaped)
        return;
    stz_output_write_char(output, '"');
    char first = escaped[strspn(escaped, " ")];
    if (first && strchr("=+-@'", first))
        stz_output_write_char(output, '\'');
    for (; *escaped; escaped++) {
        if (*escaped == '"')
            stz_output_write_char(output, '"');
        stz_output_write_char(output, *escaped);
    }
    stz_output_write_char(output, '"');
}

void stz_csv_write_amount(struct stz_csv *csv, int64_t amount, uint32_t decimals)
{
    stz_output_write_amount(begin_cell(csv), amount, decimals);
}

void stz_csv_write_double(struct stz_csv *csv, double number)
{
    struct stz_json json = {.out = begin_cell(csv)};
    if (isfinite(number))
        stz_json_write_double(&json, NULL, number);
}

void stz_csv_write_bool(struct stz_csv *csv, bool value)
{
    stz_csv_write_literal(csv, value ? "true" : "false");
}

void stz_csv_end_row(struct stz_csv *csv)
{
    stz_output_write_char(csv->output, '\n');
    csv->is_after_cell = false;
}
