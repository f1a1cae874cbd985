/*
 * The symbols of an address, one for each stack dimension: function, code, address, module, file
 * and line. Each function here stores a symbol in `*symbol`, adds it to `table` on first use, and
 * fails only when out of memory.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_CODE_SYMBOLS_H
#define STZ_ANALYSIS_SYMBOLS_CODE_SYMBOLS_H

#include "analysis/symbols/symbol_table.h"

/* A location: one distinct frame key, with the code and source position at its address. */
struct stz_location_record {
    struct stz_resolved_frame frame; /* the first frame that had the key */
    stz_id code;                     /* the code that contains the address, or 0 */
    stz_id position;                 /* the innermost position of its inline stack, or 0 */
    uint64_t offset;                 /* of the address in `code` */
};

/*
 * Gets the symbol of `function`, which is at `location`. If `function` is 0, uses the function of
 * the location's code, or else that code's name, or else the address.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_table_intern_function(struct stz_symbol_table *table, stz_id function,
                                 const struct stz_location_record *location,
                                 const struct stz_symbol **symbol);

/* Gets the symbol of the code at `location`, or of its address if no named code is there. */
STZ_MUST_USE struct stz_error *
stz_symbol_table_intern_code(struct stz_symbol_table *table,
                             const struct stz_location_record *location,
                             const struct stz_symbol **symbol);

/* Gets the symbol "code+0xOFFSET" of the pc at `location`; if synthetic, that of its code. */
STZ_MUST_USE struct stz_error *
stz_symbol_table_intern_address(struct stz_symbol_table *table,
                                const struct stz_location_record *location,
                                const struct stz_symbol **symbol);

/* Gets the symbol of the module at `location`, or "[no module]". */
STZ_MUST_USE struct stz_error *
stz_symbol_table_intern_module(struct stz_symbol_table *table,
                               const struct stz_location_record *location,
                               const struct stz_symbol **symbol);

/* Gets the symbol of the source file `file`, a catalog string, or "[no source]" if it is empty. */
STZ_MUST_USE struct stz_error *stz_symbol_table_intern_file(struct stz_symbol_table *table,
                                                            const char *file,
                                                            const struct stz_symbol **symbol);

/*
 * Gets the symbol of the line of `position_id` in `function` and `file`. With `by_position`,
 * different columns and token positions on that line get different symbols.
 */
STZ_MUST_USE struct stz_error *stz_symbol_table_intern_line(struct stz_symbol_table *table,
                                                            const struct stz_symbol *function,
                                                            const char *file, stz_id position_id,
                                                            bool by_position,
                                                            const struct stz_symbol **symbol);

#endif
