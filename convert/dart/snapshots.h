/*
 * Symbolizes the frames of AOT snapshots (precompiled Dart programs) in a Perfetto trace.
 *
 * The snapshot's ELF file gives functions, files and lines. Without it, only function names are
 * available, from the packets that the VM writes at the end of a complete trace. Those names also
 * reveal a file from another build, so samples with such frames are buffered until the trace ends.
 */
#ifndef STZ_CONVERT_DART_SNAPSHOTS_H
#define STZ_CONVERT_DART_SNAPSHOTS_H

#include "convert/dart/frameless.h"
#include "convert/dart/sample_writer.h"
#include "native/symbolizer.h"
#include "perfetto.pb-c.h"

/* The trace's description of a snapshot's instructions. */
struct stz_snapshot_mapping {
    const char *path;          /* a slash and the file's base name */
    const char *isolate_group; /* the VM stores this in the build ID field */
    uint64_t size;             /* in bytes */
};

/* An ELF file and its machine code. The VM's own snapshot is in the same file as the program's. */
struct stz_snapshot_program {
    struct stz_snapshot_files files;
    struct stz_dart_machine_code code;
};

struct stz_snapshot {
    struct stz_snapshot_description description;
    stz_u64_vector offsets; /* of its frames, in its instructions */

    /* Set by stz_snapshots_write_samples. */
    struct stz_snapshot_program *program; /* NULL unless its symbols were found */
    stz_id module;
    uint64_t elf_address, file_offset; /* of its instructions in the ELF file; 0 without one */
};

struct stz_snapshot_sample {
    int64_t time;
    uint32_t thread, flags;
    const uint64_t *addresses; /* leaf first */
    size_t depth;
};

struct stz_snapshots {
    struct stz_dart_writer *writer;
    struct stz_symbolizer *symbolizer;    /* NULL until an ELF file is found */
    struct stz_map keys;                  /* each snapshot's path and isolate group */
    STZ_VECTOR(struct stz_snapshot) list; /* by index in `keys` */
    STZ_VECTOR(struct stz_snapshot_program *) programs;
    STZ_VECTOR(struct stz_snapshot_sample) pending_samples;
    struct stz_map owner_ids; /* the functions that the trace lists as outermost at some address */
    stz_u32_vector code_ids;  /* by index in `owner_ids` */
    struct stz_map call_keys; /* the two innermost addresses of each stack */
    stz_u64_vector skipped_callers; /* by index in `call_keys`: an address, or 0 for none */
};

/* Initializes `snapshots` to use the borrowed `writer` and its pool. */
void stz_snapshots_init(struct stz_snapshots *snapshots, struct stz_dart_writer *writer);

/* Destroys the symbolizer of `snapshots`, and closes its files. */
void stz_snapshots_deinit(struct stz_snapshots *snapshots);

/* Stores in `*address` the synthetic address of `offset` in `mapping`. Fails when out of memory. */
STZ_MUST_USE struct stz_error *
stz_snapshots_resolve_address(struct stz_snapshots *snapshots,
                              const struct stz_snapshot_mapping *mapping, uint64_t offset,
                              uint64_t *address);

/*
 * Copies the function names in `symbols`, if their snapshot was sampled. Fails if an inline stack
 * is deeper than STZ_MAX_INLINE_DEPTH, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_snapshots_add_symbols(struct stz_snapshots *snapshots,
                                                         const StzPerfetto__ModuleSymbols *symbols);

/*
 * Like stz_dart_writer_add_sample, but buffers `sample`, which has no tags, once any snapshot has
 * been sampled. `addresses` must outlive `snapshots`.
 */
STZ_MUST_USE struct stz_error *stz_snapshots_add_sample(struct stz_snapshots *snapshots,
                                                        const struct stz_dart_sample *sample,
                                                        const uint64_t *addresses, size_t depth);

/*
 * Symbolizes all addresses, and writes the buffered samples with the callers of frameless leaves.
 * Call it once, at the end. A missing file is not an error. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_snapshots_write_samples(struct stz_snapshots *snapshots);

#endif
