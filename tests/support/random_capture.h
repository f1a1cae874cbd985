/*
 * A small random capture, stored as arrays for the reference model. Its addresses, times and ids
 * come from small ranges, so that overlaps and other corner cases are frequent.
 */
#ifndef STZ_TESTS_SUPPORT_RANDOM_CAPTURE_H
#define STZ_TESTS_SUPPORT_RANDOM_CAPTURE_H

#include "tests/support/check.h"
#include "tests/support/random.h"

enum {
    MAX_RANDOM_ROWS = 64,
    MAX_RANDOM_SAMPLES = 160,
    MAX_RANDOM_DEPTH = 7,
    MAX_RANDOM_STACK_WORDS = 3,
    RANDOM_VALUE_TYPE_COUNT = 4
};

struct random_sample {
    struct stz_sample sample; /* its pointers refer to the arrays below */
    uint64_t pcs[MAX_RANDOM_DEPTH], stack_words[MAX_RANDOM_STACK_WORDS];
    uint8_t pc_kinds[MAX_RANDOM_DEPTH];
    struct stz_value values[RANDOM_VALUE_TYPE_COUNT]; /* in ascending order of type id */
    bool flush_after;                                 /* flush the writer after this sample */
    bool lost; /* in a corrupted chunk, so the model omits it */
};

/* As in a catalog, rows count from 1 and are indexed by the id that the writer gives them. */
#define RANDOM_TABLE(type)                                                                         \
    struct {                                                                                       \
        struct type rows[MAX_RANDOM_ROWS + 1];                                                     \
        stz_id count;                                                                              \
    }

struct random_capture {
    struct stz_pool pool;
    RANDOM_TABLE(stz_source) sources;
    RANDOM_TABLE(stz_note) notes;
    RANDOM_TABLE(stz_process) processes;
    RANDOM_TABLE(stz_name) names;
    RANDOM_TABLE(stz_value_type) value_types;
    RANDOM_TABLE(stz_label) labels;
    RANDOM_TABLE(stz_module) modules;
    RANDOM_TABLE(stz_naming) namings;
    RANDOM_TABLE(stz_function) functions;
    RANDOM_TABLE(stz_code) codes;
    RANDOM_TABLE(stz_load) loads;
    RANDOM_TABLE(stz_position) positions;
    RANDOM_TABLE(stz_interval) intervals;
    RANDOM_TABLE(stz_frameless) frameless;
    RANDOM_TABLE(stz_free) frees;

    struct random_sample samples[MAX_RANDOM_SAMPLES];
    size_t sample_count;
    int64_t start, time_step; /* a time is 0, or start + n * time_step */
    bool sets_origin;         /* the capture's time origin is `start` */
    uint64_t base;            /* lowest address of all loads */
    struct stz_writer_options options;
};

enum {
    RANDOM_TIME_COUNT = 24,       /* distinct times */
    NAMED_ADDRESS_COUNT = 96,     /* for modules and named code */
    ANONYMOUS_ADDRESS_COUNT = 24, /* the next addresses, for anonymous ranges */
    RANDOM_ID_COUNT = 4,          /* usual distinct values of a thread id, tag or class */
};

/* Loops with `id` set to each row id of `table`. */
#define EACH_ID(id, table) for (stz_id id = 1; id <= (table).count; id++)

/* Generates a capture with `sample_count` samples, at most MAX_RANDOM_SAMPLES. */
struct random_capture *random_capture_create(struct rng *rng, size_t sample_count);
/* Frees `capture`, which may be NULL. */
void random_capture_destroy(struct random_capture *capture);
STZ_DEFINE_AUTO(random_capture)

/* The steps of random_capture_create: the metadata tables, then `count` samples with frees. */
void generate_metadata(struct random_capture *capture, struct rng *rng);
void generate_samples(struct random_capture *capture, struct rng *rng, size_t count);

/* Returns one of the RANDOM_TIME_COUNT times of `capture`. */
static inline int64_t random_time(const struct random_capture *capture, struct rng *rng)
{
    return capture->start + capture->time_step * random_below(rng, RANDOM_TIME_COUNT);
}

/* Adds `capture` to `writer`, with loads and frees between the samples, and finishes `writer`. */
STZ_MUST_USE struct stz_error *random_capture_write(const struct random_capture *capture,
                                                    struct stz_writer *writer);
/* Appends `capture` to `file` in the .stz format. */
void random_capture_save(const struct random_capture *capture, struct stz_memory_sink *file);

/* Returns whether every metadata row of `catalog` equals that of `capture`. */
bool are_tables_equal(const struct random_capture *capture, const struct stz_catalog *catalog);
/* Returns whether `read` equals `written`. Ignores ids, which change when tables are lost. */
bool is_sample_equal(const struct random_capture *capture, const struct random_sample *written,
                     const struct stz_catalog *catalog, const struct stz_sample *read);
/* Aborts unless `reader` returns every field of every row, sample and free of `capture`. */
void check_round_trip(const struct random_capture *capture, struct stz_reader *reader);

/* Returns the stz_pc_kind of frame `index` of `sample`, explicit or implied by its flags. */
uint8_t get_pc_kind(const struct stz_sample *sample, size_t index);

#endif
