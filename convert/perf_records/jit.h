/*
 * Symbolizes generated code. A process lists its code in a jitdump or a perf map (jit_files.h), and
 * the kernel in KSYMBOL records. Only code that was sampled is written to the capture, just before
 * the first block that refers to it.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_JIT_H
#define STZ_CONVERT_PERF_RECORDS_JIT_H

#include "convert/perf_records/jit_files.h"

struct stz_perf_jit {
    struct stz_perf_tasks *tasks;
    STZ_VECTOR(struct stz_perf_jit_files) process_files; /* by the writer's process id */
    struct stz_perf_code_list kernel_codes;
    struct stz_map emitted_loads; /* the loads that the writer already has */
    stz_u64_vector addresses;     /* sorted; those of the current block and process */

    /* In a live session: each sampled address that may be generated code, with its process. */
    struct stz_map live_addresses;
    uint64_t live_block_count; /* blocks since the first of them */
};

/* Initializes `jit`. `tasks` and its session must outlive it. */
void stz_perf_jit_init(struct stz_perf_jit *jit, struct stz_perf_tasks *tasks);

/* Frees the code lists of `jit`. Call it before the session's pool is freed. */
void stz_perf_jit_deinit(struct stz_perf_jit *jit);

/*
 * Handles a KSYMBOL `record` at `time`, which describes a BPF program or a trampoline. Leaves the
 * body of a malformed record overrun. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_jit_handle_ksymbol(struct stz_perf_jit *jit, struct stz_perf_record *record, int64_t time);

/*
 * A running program lists its code late, or only at exit. So in a live session, this rereads the
 * files, and symbolizes all addresses that `jit` has seen. Call it after the last block is flushed.
 * Fails if the writer fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_jit_symbolize_live_addresses(struct stz_perf_jit *jit);

/*
 * Returns a callback for stz_writer_set_namer, which borrows `jit`. It symbolizes generated code,
 * and then native code through the session's address space.
 */
struct stz_namer stz_perf_jit_get_symbolizer_callback(struct stz_perf_jit *jit);

#endif
