/*
 * Writes a capture to a sequential stream. Memory use grows with the number of distinct metadata
 * rows, not with the number of samples. The same sequence of calls produces the same bytes.
 *
 * Add a metadata row before any row, sample or free that refers to it. Every function copies its
 * arguments, including strings and arrays.
 *
 * A call fails with STZ_ERROR_ARGUMENT if it has an unknown id, or fields that cannot have the
 * intended effect, such as a load of size 0 or a class_id without STZ_SAMPLE_ALLOCATION. One with a
 * value beyond limits.h fails with STZ_ERROR_LIMIT. A call that is rejected for its arguments
 * leaves the writer unchanged. After any other failure, such as an error of the sink, the writer
 * rejects all further calls. The output written until then can still be opened.
 */
#ifndef SAMPLETRIE_WRITER_H
#define SAMPLETRIE_WRITER_H

#include <sampletrie/model.h>

struct stz_writer;

struct stz_writer_options {
    size_t size; /* sizeof(struct stz_writer_options) */
    /* The zstd compression level; 3 by default. Negative levels suit temporary captures. */
    int level;
    /*
     * The maximum number of samples or frees per chunk, up to STZ_MAX_CHUNK_ROWS. With a smaller
     * value, a crash or a damaged chunk loses fewer samples. By default, no block has more than
     * half of a capture of 16,384 samples or more.
     */
    uint32_t block_samples;
    bool sync; /* call the sink's `sync` after every flush */
    struct stz_allocator allocator;
};

/*
 * Writes the start of a capture to `sink`, and stores a new writer in `*writer`. The sink's context
 * must outlive the writer. `options` may be NULL.
 */
STZ_FALLIBLE stz_writer_create(struct stz_sink sink, const struct stz_writer_options *options,
                               struct stz_writer **writer);
/*
 * Frees `writer` without flushing. Unless stz_writer_finish was called, the capture reads as
 * truncated after the last block or flush.
 */
STZ_API void stz_writer_destroy(struct stz_writer *writer);
STZ_DEFINE_AUTO(stz_writer)

/*
 * Ends the current block of `writer`, so that the symbolizer callback has seen every sample added
 * so far. Unlike stz_writer_flush, it may keep the block buffered, which can make the capture
 * smaller.
 */
STZ_FALLIBLE stz_writer_end_block(struct stz_writer *writer);
/* Writes all samples, frees and metadata rows that `writer` has buffered to its sink. */
STZ_FALLIBLE stz_writer_flush(struct stz_writer *writer);
/* Flushes `writer` and writes the end chunk with the index. The writer then rejects all calls. */
STZ_FALLIBLE stz_writer_finish(struct stz_writer *writer);

/*
 * Adds `sample` to the current block, and writes the block if it is full. A capture's first blocks
 * may stay buffered until two more are full, or until a flush.
 */
STZ_FALLIBLE stz_writer_add_sample(struct stz_writer *writer, const struct stz_sample *sample);
/* Returns the number of samples that have been added to `writer`. */
STZ_API uint64_t stz_writer_get_sample_count(const struct stz_writer *writer);
/* Buffers the free `record`, and writes the buffered frees if they fill a chunk. */
STZ_FALLIBLE stz_writer_add_free(struct stz_writer *writer, const struct stz_free *record);

/*
 * Lowers the capture's time origin to `time`. Query windows are relative to the origin, which is
 * the minimum of all times passed here and all sample times.
 */
STZ_FALLIBLE stz_writer_set_time_origin(struct stz_writer *writer, int64_t time);

/*
 * Each of these adds a row to its table and stores a new id in `*id`. The exception is a `code`
 * that has a module, which is interned like the rows of the next group.
 */
STZ_FALLIBLE stz_writer_add_source(struct stz_writer *writer, const struct stz_source *source,
                                   stz_id *id);
STZ_FALLIBLE stz_writer_add_process(struct stz_writer *writer, const struct stz_process *process,
                                    stz_id *id);
STZ_FALLIBLE stz_writer_add_code(struct stz_writer *writer, const struct stz_code *code,
                                 stz_id *id);

/* Each of these interns a row and stores its id in `*id`: equal rows get the same id. */
STZ_FALLIBLE stz_writer_add_value_type(struct stz_writer *writer, const struct stz_value_type *type,
                                       stz_id *id);
STZ_FALLIBLE stz_writer_add_label(struct stz_writer *writer, const struct stz_label *label,
                                  stz_id *id);
STZ_FALLIBLE stz_writer_add_module(struct stz_writer *writer, const struct stz_module *module,
                                   stz_id *id);
STZ_FALLIBLE stz_writer_add_function(struct stz_writer *writer, const struct stz_function *function,
                                     stz_id *id);
STZ_FALLIBLE stz_writer_add_position(struct stz_writer *writer, const struct stz_position *position,
                                     stz_id *id);

/* Each of these adds a row that nothing can refer to, and so returns no id. */
STZ_FALLIBLE stz_writer_add_note(struct stz_writer *writer, const struct stz_note *note);
STZ_FALLIBLE stz_writer_add_name(struct stz_writer *writer, const struct stz_name *name);
/* `naming` is the symbolization status of a module. */
STZ_FALLIBLE stz_writer_add_naming(struct stz_writer *writer, const struct stz_naming *naming);
/* `load` needs a process and a size. STZ_LOAD_CODE needs a code, and STZ_LOAD_MODULE has none. */
STZ_FALLIBLE stz_writer_add_load(struct stz_writer *writer, const struct stz_load *load);
STZ_FALLIBLE stz_writer_add_interval(struct stz_writer *writer,
                                     const struct stz_interval *interval);
STZ_FALLIBLE stz_writer_add_frameless(struct stz_writer *writer,
                                      const struct stz_frameless *frameless);

/* The instructions of one code, for stz_writer_derive_frameless. */
struct stz_x86_code {
    uint32_t architecture; /* STZ_ARCH_X86_64 or STZ_ARCH_IA32 */
    const uint8_t *bytes;
    size_t size;            /* in bytes */
    size_t prologue_offset; /* where the frame setup starts; `size` if the code has none */
};

/*
 * Finds the frameless ranges in `machine_code`, and adds them for the id `code`. They are the
 * instructions before and in the prologue, and each return instruction. Fails with
 * STZ_ERROR_ARGUMENT if the architecture is not x86.
 */
STZ_FALLIBLE stz_writer_derive_frameless(struct stz_writer *writer, stz_id code,
                                         const struct stz_x86_code *machine_code);

/*
 * A symbolizer callback. It lets a producer add symbols only for the addresses that were sampled,
 * and still have them precede their samples in the file.
 */
struct stz_namer {
    /*
     * Called before each block is written. `frames` has the block's `frame_count` distinct frames,
     * sorted by process and pc. `first_time` and `last_time` bound its sample times, and are 0 if
     * it has none. The callback may add metadata rows, but may not add samples or frees, or flush.
     * If it returns an error, the writer fails.
     */
    struct stz_error *(*name)(void *context, const struct stz_frame *frames, size_t frame_count,
                              int64_t first_time, int64_t last_time);
    void *context; /* passed to the callback */
};

/*
 * Sets the symbolizer callback of `writer`. A zeroed `symbolizer` removes it; flush first, so that
 * the buffered samples are symbolized.
 */
STZ_API void stz_writer_set_namer(struct stz_writer *writer, struct stz_namer symbolizer);

#endif
