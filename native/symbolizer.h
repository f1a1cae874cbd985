/*
 * Symbolizes addresses in native modules and writes the results to a capture: a code row for each
 * sampled symbol, the inline stack at each address, and each module's symbolization status (struct
 * stz_naming).
 *
 * A missing, corrupt or mismatched file leaves its addresses unsymbolized and is never an error:
 * functions fail only with an out-of-memory error or an error from the writer. Nothing is fetched
 * from the network. A symbolizer uses threads internally, but is not itself thread-safe.
 */
#ifndef STZ_NATIVE_SYMBOLIZER_H
#define STZ_NATIVE_SYMBOLIZER_H

#include "native/file_identity.h"
#include "util/error.h"

#include <sampletrie/import.h>

struct stz_symbolizer;
struct stz_module_unwind_info;

/*
 * Stores in `*symbolizer` a new symbolizer, which the caller must destroy. `options` gives the
 * symfs and debug directories, and may be NULL. `writer` and the strings in `options` must outlive
 * the symbolizer.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_create(struct stz_writer *writer,
                                                     const struct stz_import_options *options,
                                                     struct stz_symbolizer **symbolizer);

/* Stops the prefetch thread, closes all files and frees `symbolizer`, which may be NULL. */
void stz_symbolizer_destroy(struct stz_symbolizer *symbolizer);
STZ_DEFINE_AUTO(stz_symbolizer)

/*
 * Makes `symbolizer` also write the stz_frameless range, if any, at each address that it symbolizes
 * from now on. The analysis uses these to recover the caller of a frameless leaf.
 */
void stz_symbolizer_enable_frameless_ranges(struct stz_symbolizer *symbolizer);

/* Where a module was observed. This determines which local files are trusted to match it. */
enum stz_module_origin {
    STZ_MODULE_RECORDED, /* in a recording, possibly an old one or from another machine */
    STZ_MODULE_LIVE,     /* in a running local process, whose vdso is the same as this one's */
    STZ_MODULE_KERNEL,   /* the kernel image or a kernel module */
    STZ_MODULE_SAVED,    /* in a capture; without a build ID, only the options' paths are used */
};

/*
 * Adds `module` to the writer and stores its ID in `*id`. The same build always gets the same ID.
 * The strings in `module` are copied.
 *
 * `module->path` is in the kernel's notation, such as "[vdso]" or "/bin/old (deleted)".
 * `module->build_id` is lower-case hex. If it is NULL or "", none is stored, and a file that is
 * found is marked as unverified in the module's status.
 *
 * The path of the kernel image is "[kernel.kallsyms]" followed by the reference symbol that its
 * offsets are relative to, by default "_text". A kernel module's offsets are relative to the start
 * of its text.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_add_module(struct stz_symbolizer *symbolizer,
                                                         const struct stz_module *module,
                                                         enum stz_module_origin origin, stz_id *id);

/*
 * Like stz_symbolizer_add_module, for a file that had `identity` when it was mapped. Without a
 * build ID, the local file at the path is rejected if it has changed since, and each distinct
 * `identity` and `origin` gets its own ID and variant.
 */
STZ_MUST_USE struct stz_error *
stz_symbolizer_add_mapped_file(struct stz_symbolizer *symbolizer, const struct stz_module *module,
                               enum stz_module_origin origin,
                               const struct stz_file_identity *identity, stz_id *id);

/*
 * Rejects the local file of `module`, a result of stz_symbolizer_add_mapped_file without a build
 * ID, for the static `reason`, which can follow a path in a message. Does nothing once the module
 * has been symbolized. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_reject_local_file(struct stz_symbolizer *symbolizer,
                                                                stz_id module, const char *reason);

/*
 * Like stz_symbolizer_add_mapped_file with STZ_MODULE_LIVE. Unless `substitute_path` is "", the
 * binary is read from there, during this call. That serves a deleted file that is still open.
 */
STZ_MUST_USE struct stz_error *
stz_symbolizer_add_live_file(struct stz_symbolizer *symbolizer, const struct stz_module *module,
                             const struct stz_file_identity *identity, const char *substitute_path,
                             stz_id *id);

/* A process-independent instruction address. */
struct stz_module_address {
    stz_id module;
    uint64_t offset; /* in the module's file; for a return address, subtract 1 first */
};

/*
 * If `*address` is in a Dart snapshot that is appended to its module's file, adds the snapshot as a
 * module, and makes `*address` refer to that. Otherwise leaves it unchanged.
 */
STZ_MUST_USE struct stz_error *
stz_symbolizer_resolve_embedded_module(struct stz_symbolizer *symbolizer,
                                       struct stz_module_address *address);

/*
 * Symbolizes the `count` entries of `addresses`, which may repeat and be in any order. Skips those
 * that were symbolized before, and those whose module was not added to `symbolizer`.
 */
STZ_MUST_USE struct stz_error *
stz_symbolizer_symbolize_addresses(struct stz_symbolizer *symbolizer,
                                   const struct stz_module_address *addresses, size_t count);

/*
 * Asks a background thread to load the symbols and DWARF for `address`, which is expected to be
 * symbolized later. This affects only speed.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_prefetch_symbols(struct stz_symbolizer *symbolizer,
                                                               struct stz_module_address address);

/* Stores in `*level` the highest stz_naming_level that the files of `module` support. */
STZ_MUST_USE struct stz_error *
stz_symbolizer_get_symbolization_level(struct stz_symbolizer *symbolizer, stz_id module,
                                       uint32_t *level);

/*
 * Stores in `*offset` the file offset of the code symbol `name` in `module`, or UINT64_MAX if none
 * of the module's files defines it.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_find_symbol_offset(struct stz_symbolizer *symbolizer,
                                                                 stz_id module, const char *name,
                                                                 uint64_t *offset);

/*
 * Stores in `*offset` the file offset of the code that is `relative_address` bytes after the first
 * segment of `module` in memory, or UINT64_MAX if the module's files have no code there.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_find_image_offset(struct stz_symbolizer *symbolizer,
                                                                stz_id module,
                                                                uint64_t relative_address,
                                                                uint64_t *offset);

/*
 * Stores in `*name` the mangled name of the symbol that contains `address`, or "" if there is none.
 * `symbolizer` owns the string.
 */
STZ_MUST_USE struct stz_error *stz_symbolizer_find_symbol_name(struct stz_symbolizer *symbolizer,
                                                               struct stz_module_address address,
                                                               const char **name);

/*
 * Stores in `*unwind_info` the call frame information of `module`, ready for stz_cfi_find_rule, or
 * NULL if the module was not added to `symbolizer`, which owns the result.
 */
STZ_MUST_USE struct stz_error *
stz_symbolizer_get_unwind_info(struct stz_symbolizer *symbolizer, stz_id module,
                               const struct stz_module_unwind_info **unwind_info);

#endif
