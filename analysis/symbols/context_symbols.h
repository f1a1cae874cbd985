/* The symbols of synthetic frames: labels, threads, tags, classes and the built-in symbols. */
#ifndef STZ_ANALYSIS_SYMBOLS_CONTEXT_SYMBOLS_H
#define STZ_ANALYSIS_SYMBOLS_CONTEXT_SYMBOLS_H

#include "analysis/symbols/symbol_table.h"

/*
 * Stores in `*symbol` the symbol of `key`, which must not have an address, and adds it to `table`
 * on first use. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_table_intern_synthetic_frame(struct stz_symbol_table *table, struct stz_frame_key key,
                                        const struct stz_symbol **symbol);

#endif
