/*
 * The samples that an import has already seen, for formats whose producer repeats them.
 *
 * A thread cannot be sampled twice at one time, so the process, thread and time identify a sample.
 * A document is one response or trace; a file can contain several. A zeroed history is empty.
 */
#ifndef STZ_CONVERT_SAMPLE_HISTORY_H
#define STZ_CONVERT_SAMPLE_HISTORY_H

#include "util/map.h"

/* A hash key without padding. */
struct stz_sample_identity {
    uint64_t pid, thread;
    int64_t time;
    uint64_t object; /* 0, or a nonzero value that distinguishes events with the same time */
};

/* The owner of a sample is the number of the first document that contained it. */
struct stz_thread_history {
    stz_u64_vector times;  /* ascending */
    stz_u32_vector owners; /* parallel to `times` */
};

struct stz_document_loss {
    uint64_t lost_count;
    uint32_t overlapping_document; /* the latest one that repeated a sample of this document */
};

/* The fields are private. */
struct stz_sample_history {
    struct stz_pool pool;
    uint32_t document; /* the number of the current document */
    struct stz_map thread_keys;
    STZ_VECTOR(struct stz_thread_history) threads; /* by index in `thread_keys` */
    uint32_t thread_index, latest_owner;           /* of the latest sample */
    struct stz_map unordered_samples; /* those that are out of order, or have an `object` */
    stz_u32_vector unordered_owners;  /* parallel to `unordered_samples` */
    STZ_VECTOR(struct stz_document_loss) losses; /* by document number; may be shorter */
    uint64_t overlapping_lost_count; /* of the documents whose samples the current one repeats */
};

enum stz_sample_occurrence {
    STZ_OCCURRENCE_FIRST,
    STZ_OCCURRENCE_IN_CURRENT_DOCUMENT,
    STZ_OCCURRENCE_IN_EARLIER_DOCUMENT,
};

/* Frees the memory of `history`. */
void stz_sample_history_deinit(struct stz_sample_history *history);

/* Starts a new document in `history`. */
void stz_sample_history_begin_document(struct stz_sample_history *history);

/*
 * Adds `identity`, whose time must not be negative, to `history`, and stores in `*occurrence` where
 * it was first seen. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_sample_history_add_sample(struct stz_sample_history *history,
                              const struct stz_sample_identity *identity,
                              enum stz_sample_occurrence *occurrence);

/*
 * Adds to `history` that the current document, whose samples have been added, omits `*lost_count`
 * more. These have no identity, so it first subtracts from `*lost_count` all that may be the lost
 * samples of an overlapping document. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_sample_history_add_lost_samples(struct stz_sample_history *history, uint64_t *lost_count);

#endif
