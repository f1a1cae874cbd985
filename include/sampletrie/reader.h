/*
 * Reads one capture, or several merged into one. Opening loads and validates the metadata tables;
 * samples are read on demand. Damage is not an error as long as some sample remains: the reader
 * skips the damaged chunks and lists them in stz_reader_damage. A read that finds the last
 * remaining block damaged fails with STZ_ERROR_MALFORMED.
 */
#ifndef SAMPLETRIE_READER_H
#define SAMPLETRIE_READER_H

#include <sampletrie/model.h>

struct stz_reader;

struct stz_reader_options {
    size_t size; /* sizeof(struct stz_reader_options) */
    bool verify; /* read and validate every chunk and the index while opening */
    struct stz_allocator allocator;
};

/*
 * Opens the captures in the `input_count` elements of `inputs`, and stores a new reader in
 * `*reader`. Takes ownership of the inputs, and closes them even on failure. `options` may be NULL.
 *
 * Fails with STZ_ERROR_UNSUPPORTED if an input is not a capture or needs a newer library, with
 * STZ_ERROR_MALFORMED if there is damage and no sample remains, with STZ_ERROR_LIMIT, or with the
 * error of an input's `read` callback.
 */
STZ_FALLIBLE stz_reader_open(const struct stz_input *inputs, size_t input_count,
                             const struct stz_reader_options *options, struct stz_reader **reader);
/*
 * Like stz_reader_open, for the regular file at `path`. Fails with STZ_ERROR_IO if it cannot be
 * opened. For other formats, pipes and compressed files, use stz_import_open.
 */
STZ_FALLIBLE stz_reader_open_path(const char *path, const struct stz_reader_options *options,
                                  struct stz_reader **reader);
/* Closes the inputs and frees `reader`, which invalidates every pointer that it returned. */
STZ_API void stz_reader_destroy(struct stz_reader *reader);
STZ_DEFINE_AUTO(stz_reader)

/*
 * Returns whether the `size` bytes at `bytes` contain capture data: a magic or a chunk header with
 * a valid checksum, at any offset.
 */
STZ_API bool stz_holds_capture(const void *bytes, size_t size);

/*
 * A metadata table. `rows` is indexed by id, from 1 to `count` inclusive. rows[0] is a placeholder
 * of zeros and empty strings, which unknown and lost references resolve to.
 */
#define STZ_ROWS(type)                                                                             \
    struct {                                                                                       \
        const type *rows;                                                                          \
        size_t count;                                                                              \
    }

/*
 * The metadata tables of all open captures, merged and renumbered. Captures that do not share a
 * clock are shifted so that their time origins coincide. That shift applies to every time that the
 * reader returns.
 */
struct stz_catalog {
    STZ_ROWS(struct stz_source) sources;
    STZ_ROWS(struct stz_note) notes;
    STZ_ROWS(struct stz_process) processes;
    STZ_ROWS(struct stz_name) names;
    STZ_ROWS(struct stz_value_type) value_types;
    STZ_ROWS(struct stz_label) labels;
    STZ_ROWS(struct stz_module) modules;
    STZ_ROWS(struct stz_naming) namings; /* symbolization status */
    STZ_ROWS(struct stz_function) functions;
    STZ_ROWS(struct stz_code) codes;
    STZ_ROWS(struct stz_load) loads;
    STZ_ROWS(struct stz_position) positions;
    STZ_ROWS(struct stz_interval) intervals;
    STZ_ROWS(struct stz_frameless) frameless;

    /* Computed from the chunk headers, so these include chunks whose damage is found later. */
    uint64_t sample_count, free_count, chunk_count;
    bool has_times;        /* at least one sample has a time */
    bool lacks_some_times; /* there are untimed samples: some have STZ_SAMPLE_NO_TIME */
    /* The time that query windows are relative to, and the earliest and latest sample times. */
    int64_t time_origin, first_time, last_time;
};

/* Returns the catalog of `reader`, which is valid until the reader is destroyed. */
STZ_API const struct stz_catalog *stz_reader_catalog(const struct stz_reader *reader);

/*
 * Returns the catalog row that names the thread, tag or other `number` of the given `kind` in
 * `process` at `time`, or NULL if there is none. `number` is ignored for STZ_NAME_PROCESS.
 */
STZ_API const struct stz_name *stz_reader_find_name(const struct stz_reader *reader,
                                                    enum stz_name_kind kind, stz_id process,
                                                    uint64_t number, int64_t time);

/* A location at which an input is truncated or corrupt. */
struct stz_damage {
    const char *input;     /* the input's name */
    uint64_t offset;       /* in bytes, from the start of the input */
    const char *what;      /* a description of the damage */
    uint64_t lost_samples; /* a lower bound: the size of a missing chunk is unknown */
};

/*
 * Stores in `*list` the damage that `reader` has found so far, and returns the number of entries.
 * Call it after reading samples, which can find more. The list is valid until the next read.
 */
STZ_API size_t stz_reader_damage(const struct stz_reader *reader, const struct stz_damage **list);

/* The data that the open captures are known to lack. The counts saturate at UINT64_MAX. */
struct stz_loss {
    /* Dropped by the profiler or lost to damage. The allocation of a lost free appears as a leak.
     */
    uint64_t lost_samples, lost_frees;
    /* The part of those counts that is in the damaged chunks of this reader's inputs. */
    uint64_t unreadable_samples, unreadable_frees;
    uint64_t throttle_count; /* how often sampling was throttled */
    /* An input is damaged or was made from a damaged file, so the counts are lower bounds. */
    bool has_damage;
};

/*
 * Returns the losses of `reader`, which owns the result. Reading samples can find more damage, and
 * updates it. stz_profile_copy, stz_import and the pprof export preserve these losses.
 */
STZ_API const struct stz_loss *stz_reader_get_loss(const struct stz_reader *reader);

/*
 * The callbacks of stz_reader_visit. Either may be NULL. A record and the arrays that it points to
 * are valid only during the call. Returning an error stops the iteration.
 */
struct stz_visitor {
    struct stz_error *(*sample)(void *context, const struct stz_sample *sample);
    struct stz_error *(*free)(void *context, const struct stz_free *record);
    void *context; /* passed to the callbacks */
};

/*
 * Calls `visitor` for every sample and free in the undamaged chunks of `reader`. The samples of
 * each thread are visited in the order in which they were written. Returns the first error of a
 * callback or an input, or STZ_ERROR_LIMIT.
 */
STZ_FALLIBLE stz_reader_visit(struct stz_reader *reader, struct stz_visitor visitor);

#endif
