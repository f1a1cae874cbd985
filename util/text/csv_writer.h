/*
 * A streaming CSV writer that inserts the commas. Each function appends one cell to the current row
 * of `csv`. Write errors are reported by stz_output_flush.
 */
#ifndef STZ_UTIL_TEXT_CSV_WRITER_H
#define STZ_UTIL_TEXT_CSV_WRITER_H

#include "util/text/buffered_output.h"

/* Declare one as `struct stz_csv csv = {.output = &output};`. It owns no resources. */
struct stz_csv {
    struct stz_output *output;
    bool is_after_cell; /* a comma must precede the next cell */
};

/* Appends `text` to `csv` unchanged. It is one or more cells that need no quotes, or "". */
void stz_csv_write_literal(struct stz_csv *csv, const char *text);
/*
 * Appends any `text` to `csv`, quoted, and escaped as for a terminal. If a spreadsheet could take
 * it for a formula, or it starts with an apostrophe, an apostrophe is inserted before it.
 */
void stz_csv_write_text(struct stz_csv *csv, const char *text);
/* Appends the number `amount` / 10^`decimals` to `csv`, exactly. */
void stz_csv_write_amount(struct stz_csv *csv, int64_t amount, uint32_t decimals);
/* Appends `number` to `csv`, rounded to six decimals, or an empty cell if it is not finite. */
void stz_csv_write_double(struct stz_csv *csv, double number);
/* Appends `value` to `csv` as true or false. */
void stz_csv_write_bool(struct stz_csv *csv, bool value);
/* Ends the current row of `csv`. */
void stz_csv_end_row(struct stz_csv *csv);

#endif
