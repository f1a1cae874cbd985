/*
 * Writes the metadata rows (functions, codes, source positions, inline ranges and status) for
 * addresses in one module, without repeating a row. Functions fail only with an out-of-memory error
 * or an error from the writer.
 */
#ifndef STZ_NATIVE_MODULE_SYMBOLIZER_H
#define STZ_NATIVE_MODULE_SYMBOLIZER_H

#include "native/module.h"

/* The writer's IDs of a code row and of its function. */
struct stz_written_code {
    stz_id code, function;
};

struct stz_module_symbolizer {
    struct stz_pool pool;
    const struct stz_native_module *module;
    struct stz_writer *writer;
    stz_id module_id;                 /* in `writer` */
    struct stz_naming written_status; /* the last one written; zeroed before the first */
    /* The number of addresses that have DWARF, minus the number that have only a symbol. */
    int64_t line_balance;
    const char *incomplete_reason; /* why an address has no inline frames; NULL if none is known */

    struct stz_map code_offsets; /* the file offset of a code -> an index into `codes` */
    STZ_VECTOR(struct stz_written_code) codes;
    struct stz_map interval_starts; /* the start addresses of the inline ranges already written */
};

/*
 * Initializes `symbolizer` for `module`, whose ID in `writer` is `module_id`. `module` and `writer`
 * must outlive it.
 */
void stz_module_symbolizer_init(struct stz_module_symbolizer *symbolizer,
                                const struct stz_native_module *module, struct stz_writer *writer,
                                stz_id module_id);

/* Frees the memory of `symbolizer`. */
void stz_module_symbolizer_deinit(struct stz_module_symbolizer *symbolizer);

/*
 * Writes the code and inline stack at each file offset in `offsets`, then the module's status if
 * that changed. The offsets must ascend, and the module's symbols must be loaded.
 */
STZ_MUST_USE struct stz_error *
stz_module_symbolizer_write_symbols(struct stz_module_symbolizer *symbolizer,
                                    const stz_u64_vector *offsets);

/*
 * Writes a stz_frameless range for each file offset in `offsets` at which the function has no stack
 * frame. The offsets must ascend, and the module's symbols must be loaded.
 */
STZ_MUST_USE struct stz_error *
stz_module_symbolizer_write_frameless_ranges(struct stz_module_symbolizer *symbolizer,
                                             const stz_u64_vector *offsets);

#endif
