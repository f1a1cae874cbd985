/*
 * The symbols of a profile. Each is created on first use, stored once and never moved, so symbols
 * can be compared by pointer or index. code_symbols.h and context_symbols.h create them. Only one
 * thread at a time may use a table.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_SYMBOL_TABLE_H
#define STZ_ANALYSIS_SYMBOLS_SYMBOL_TABLE_H

#include "analysis/symbols/address_map.h"
#include "analysis/symbols/display_names.h"
#include "util/map.h"

#include <sampletrie/profile.h>

/* The symbols with fixed names. They are added first, so each value is also a stz_symbol.index. */
enum stz_builtin_symbol {
    STZ_BUILTIN_ROOT,
    STZ_BUILTIN_TRUNCATED,
    STZ_BUILTIN_NO_STACK,
    STZ_BUILTIN_NO_TAG,
    STZ_BUILTIN_RUNTIME,
    STZ_BUILTIN_NATIVE,
    STZ_BUILTIN_NO_CODE,
    STZ_BUILTIN_OPTIMIZED,
    STZ_BUILTIN_UNOPTIMIZED,
    STZ_BUILTIN_INLINE_START,
    STZ_BUILTIN_INLINE_END,
    STZ_BUILTIN_NONE,
    STZ_BUILTIN_NO_FILE,
    STZ_BUILTIN_NO_MODULE,
    STZ_BUILTIN_UNKNOWN,
    STZ_BUILTIN_COLLECTED,
    STZ_BUILTIN_COUNT,
};

/* The namespaces of interned symbols. */
enum stz_symbol_key_kind {
    STZ_SYMBOL_KEY_UNNAMED,
    STZ_SYMBOL_KEY_ADDRESS,
    STZ_SYMBOL_KEY_MODULE,
    STZ_SYMBOL_KEY_SOURCE_FILE,
    STZ_SYMBOL_KEY_LINE,
    STZ_SYMBOL_KEY_POSITION,
    STZ_SYMBOL_KEY_CONTEXT_FIELD,
};

/* Identifies an interned symbol, together with a string. It is hashed as bytes. */
struct stz_symbol_key {
    uint64_t kind;       /* stz_symbol_key_kind */
    uint64_t numbers[3]; /* their meaning depends on `kind` */
};

/* A summary of the codes that belong to one function. */
struct stz_function_codes {
    stz_id first_code; /* 0 if it has none, as when it is only ever inlined */
    bool is_ambiguous; /* one of them has STZ_CODE_GUESSED */
};

struct stz_symbol_table {
    struct stz_pool *pool; /* owns the symbols and all arrays */
    const struct stz_reader *reader;
    const struct stz_catalog *catalog;
    const struct stz_address_map *address_map;

    STZ_VECTOR(struct stz_symbol *) symbols; /* by stz_symbol.index */
    struct stz_map keys;                     /* each is a stz_symbol_key and a string */
    STZ_VECTOR(const struct stz_symbol *) symbols_by_key; /* indexed like `keys` */
    stz_byte_vector key_buffer;                           /* for building one key */

    /* Allocated by stz_symbol_table_build_indexes. A symbol is NULL until it is created. */
    struct stz_display_names display_names;
    struct stz_function_codes *function_codes;  /* by function ID */
    const struct stz_symbol **function_symbols; /* by stz_display_name.index */
    const struct stz_symbol **code_symbols;     /* by code ID */
};

/* Initializes an empty `table`. `pool`, `reader` and `address_map` must outlive it. */
void stz_symbol_table_init(struct stz_symbol_table *table, struct stz_pool *pool,
                           const struct stz_reader *reader,
                           const struct stz_address_map *address_map);

/*
 * Computes the display names of `table` and adds the built-in symbols. It must succeed before any
 * other symbol is added, and takes time proportional to the catalog's size. Fails as
 * stz_display_names_init does, and may then be called again.
 */
STZ_MUST_USE struct stz_error *stz_symbol_table_build_indexes(struct stz_symbol_table *table);

/*
 * Adds a copy of `symbol_template` to `table`, and stores it in `*symbol`. The copy gets an index,
 * and defaults in place of NULL strings. Strings are not copied. Fails when out of memory, which a
 * NULL name also means, so that callers need not check the allocation of a formatted name.
 */
STZ_MUST_USE struct stz_error *stz_symbol_table_add_symbol(struct stz_symbol_table *table,
                                                           struct stz_symbol symbol_template,
                                                           const struct stz_symbol **symbol);

/*
 * Stores in `*symbol` the symbol of `table` that has `key` and `key_text`. If there is none, adds
 * `symbol_template` as stz_symbol_table_add_symbol does.
 */
STZ_MUST_USE struct stz_error *stz_symbol_table_intern_symbol(struct stz_symbol_table *table,
                                                              struct stz_symbol_key key,
                                                              const char *key_text,
                                                              struct stz_symbol symbol_template,
                                                              const struct stz_symbol **symbol);

/* Calls stz_symbol_table_intern_symbol with the name in `symbol_template` as the key's text. */
STZ_MUST_USE struct stz_error *stz_symbol_table_intern_by_name(struct stz_symbol_table *table,
                                                               struct stz_symbol_key key,
                                                               struct stz_symbol symbol_template,
                                                               const struct stz_symbol **symbol);

/* Stores the symbol of `table` for `builtin` in `*symbol`. Returns NULL, for use in a tail call. */
STZ_MUST_USE struct stz_error *stz_symbol_table_get_builtin(const struct stz_symbol_table *table,
                                                            enum stz_builtin_symbol builtin,
                                                            const struct stz_symbol **symbol);

/* Orders `a` and `b` by name, code and index. Every report uses it to break ties in weight. */
static inline int stz_symbol_compare_names(const struct stz_symbol *a, const struct stz_symbol *b)
{
    int order = strcmp(a->name, b->name);
    if (!order)
        order = STZ_COMPARE(a->code, b->code);
    return order ? order : STZ_COMPARE(a->index, b->index);
}

#endif
