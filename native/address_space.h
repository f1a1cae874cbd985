/*
 * Tracks the file mappings of native processes, writes them to a capture as load records, and
 * symbolizes each block's frames before the writer encodes the block.
 *
 * The caller must add a mapping before the samples that refer to it, and must add each process's
 * mappings in time order. Times are in nanoseconds, as in samples. Unless stated otherwise,
 * functions fail only with an out-of-memory error or an error from the writer.
 */
#ifndef STZ_NATIVE_ADDRESS_SPACE_H
#define STZ_NATIVE_ADDRESS_SPACE_H

#include "native/symbolizer.h"

struct stz_address_space;

/*
 * Stores in `*space` a new address space without mappings, which the caller must destroy. `writer`
 * and `symbolizer` must outlive it. If `writer` is NULL, no load records are written.
 */
STZ_MUST_USE struct stz_error *stz_address_space_create(struct stz_writer *writer,
                                                        struct stz_symbolizer *symbolizer,
                                                        struct stz_address_space **space);

/* Frees `space`, which may be NULL. */
void stz_address_space_destroy(struct stz_address_space *space);
STZ_DEFINE_AUTO(stz_address_space)

/*
 * Returns the callback that symbolizes a block's frames through `space`. Pass it to
 * stz_writer_set_namer, or call it from another callback. It is valid while `space` is.
 */
struct stz_namer stz_address_space_get_symbolizer_callback(struct stz_address_space *space);

/* A reserved process ID for the kernel's mappings, which every process shares. */
#define STZ_KERNEL_SPACE 0

/* A range of a module's file that is mapped into a process. */
struct stz_mapping {
    uint64_t address, size; /* in bytes */
    uint64_t offset;        /* the file offset that is mapped at `address` */
    stz_id module;          /* from stz_symbolizer_add_module; 0 for munmap or anonymous memory */
};

/*
 * Makes `mapping` replace the ranges of `process` that it overlaps, from `time` on. `process` comes
 * from stz_writer_add_process, or is STZ_KERNEL_SPACE. Use a new process ID after an exec.
 */
STZ_MUST_USE struct stz_error *stz_address_space_add_mapping(struct stz_address_space *space,
                                                             stz_id process, int64_t time,
                                                             const struct stz_mapping *mapping);

/*
 * Copies the active mappings of `parent` to `child`, which was forked at `time`. Fails with a limit
 * error once `space` has copied more than STZ_MAX_INHERITED_MAPPINGS in total.
 */
STZ_MUST_USE struct stz_error *stz_address_space_inherit_mappings(struct stz_address_space *space,
                                                                  stz_id parent, stz_id child,
                                                                  int64_t time);

/*
 * Translates `address` to a module and file offset, through the active mappings of `process` and
 * then those of the kernel. The result's module is 0 if the address is not mapped.
 */
struct stz_module_address stz_address_space_resolve_address(const struct stz_address_space *space,
                                                            stz_id process, uint64_t address);

/*
 * Returns the active mapping of `process` that contains `address`, or a zeroed one. Does not fall
 * back to the kernel's mappings.
 */
struct stz_mapping stz_address_space_find_mapping(const struct stz_address_space *space,
                                                  stz_id process, uint64_t address);

/* The bounding box of a set of mappings, in address and time. */
struct stz_mapping_bounds {
    uint64_t start, end; /* addresses; `end` is exclusive */
    int64_t from;        /* the earliest time of mapping */
    int64_t until;       /* the latest time of unmapping; INT64_MAX if any is still active */
};

/*
 * Returns the bounds of all active and unmapped mappings of `process`, clipped to the addresses
 * [`start`, `end`). The result is zeroed if no file was ever mapped there.
 */
struct stz_mapping_bounds
stz_address_space_get_mapping_bounds(const struct stz_address_space *space, stz_id process,
                                     uint64_t start, uint64_t end);

/*
 * Returns whether the active mapping of `process` at `address` was created at or before `time`. If
 * the process has none there, the kernel's mapping is tested instead.
 */
bool stz_address_space_is_mapped_since(const struct stz_address_space *space, stz_id process,
                                       uint64_t address, int64_t time);

/*
 * Queues the return address `address` of `process` for symbolization with the next block. This is
 * for addresses that are not frames of a stack, such as stack words and the link register.
 */
STZ_MUST_USE struct stz_error *stz_address_space_add_return_address(struct stz_address_space *space,
                                                                    stz_id process,
                                                                    uint64_t address);

/*
 * Starts to load the symbols for the frames of `sample` on a background thread. Optional; call it
 * with each sample before adding that to the writer. It examines the first samples and then a
 * decreasing fraction, because early samples already cover the frequently executed code.
 */
STZ_MUST_USE struct stz_error *stz_address_space_prefetch_symbols(struct stz_address_space *space,
                                                                  const struct stz_sample *sample);

#endif
