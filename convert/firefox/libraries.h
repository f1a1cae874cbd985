/*
 * Writes the libraries of a Firefox Profiler file as modules, and symbolizes addresses in them.
 *
 * The file has addresses relative to a library's first segment, whereas a capture has file offsets.
 * Only the library's ELF file relates the two. Without it, an address becomes a function's name, so
 * that no later symbolization can mistake it for an offset.
 */
#ifndef STZ_CONVERT_FIREFOX_LIBRARIES_H
#define STZ_CONVERT_FIREFOX_LIBRARIES_H

#include "convert/firefox/document.h"
#include "convert/importer.h"
#include "convert/stack_builder.h"
#include "native/symbolizer.h"

/* What a library of the document was written as. */
struct stz_firefox_module {
    stz_id id;             /* 0 until its first use */
    stz_id mapped_process; /* the latest that has a load of it */
    bool has_build_id;
};

/* All functions that return an error fail with the writer's, or when out of memory. */
struct stz_firefox_libraries {
    struct stz_pool pool;
    const struct stz_firefox_document *document;
    struct stz_writer *writer;
    struct stz_symbolizer *symbolizer;
    struct stz_firefox_module *modules;              /* by index in the document */
    STZ_VECTOR(struct stz_module_address) addresses; /* to be symbolized */
};

/* Initializes the zeroed `libraries`, which borrows `job` and `document`. */
STZ_MUST_USE struct stz_error *
stz_firefox_libraries_init(struct stz_firefox_libraries *libraries, struct stz_import_job *job,
                           const struct stz_firefox_document *document);

/* Frees the memory of `libraries`, which may be zeroed. */
void stz_firefox_libraries_deinit(struct stz_firefox_libraries *libraries);

/* Stores in `*module` the module of the library at `index`, and writes it on first use. */
STZ_MUST_USE struct stz_error *
stz_firefox_libraries_intern_module(struct stz_firefox_libraries *libraries, size_t index,
                                    stz_id *module);

/*
 * Stores in `*address` the address, in the process of `builder`, of an unnamed frame that is at
 * `relative_address` in the library at `index`.
 */
STZ_MUST_USE struct stz_error *
stz_firefox_libraries_intern_address(struct stz_firefox_libraries *libraries,
                                     struct stz_stack_builder *builder, size_t index,
                                     uint64_t relative_address, uint64_t *address);

/* Writes the symbols of all addresses that `libraries` has interned. */
STZ_MUST_USE struct stz_error *
stz_firefox_libraries_write_symbols(struct stz_firefox_libraries *libraries);

#endif
