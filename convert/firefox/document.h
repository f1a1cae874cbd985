/*
 * Decodes a Firefox Profiler file into memory. Nothing can be written earlier, because the tables,
 * the libraries and the start time may all follow the samples.
 */
#ifndef STZ_CONVERT_FIREFOX_DOCUMENT_H
#define STZ_CONVERT_FIREFOX_DOCUMENT_H

#include "convert/firefox/tables.h"

#include <sampletrie/model.h>

struct stz_firefox_library {
    const char *path, *code_id;  /* "" if unknown */
    uint64_t start, end, offset; /* of its mapping; Gecko only */
};

/* Consecutive elements of stz_firefox_document.libraries. */
struct stz_firefox_library_range {
    size_t start, count;
};

/* An object with the members "meta" and "threads". Gecko nests one for each child process. */
struct stz_firefox_profile {
    size_t parent;    /* the index of the enclosing one */
    bool is_in_array; /* it is an element of "processes" */
    struct stz_firefox_library_range libraries;

    /* From "meta". The strings may be NULL. */
    const char *product, *cpu_unit;
    double start_time, interval; /* in milliseconds; 0 if unknown */
    int64_t gecko_version, processed_version;
    /* From "meta.sampletrie", which an export has: what the weights and the times mean. */
    struct stz_value_type weight_type;
    bool has_synthetic_times;
};

struct stz_firefox_thread {
    struct stz_firefox_tables tables;
    size_t profile;                              /* an index into the document's */
    uint64_t offset;                             /* in bytes */
    const char *name, *process_name, *pid, *tid; /* "" if unknown */
    struct stz_firefox_library_range libraries;  /* before processed version 41 */
};

/* A zeroed struct is empty. */
struct stz_firefox_document {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_firefox_profile) profiles; /* the first is the top-level object */
    STZ_VECTOR(struct stz_firefox_thread) threads;
    STZ_VECTOR(struct stz_firefox_library) libraries;
    struct stz_firefox_tables shared;
};

/* Frees the memory of `document`. */
void stz_firefox_document_deinit(struct stz_firefox_document *document);

/*
 * Decodes `stream` into `document`. Does not validate indices. On failure, `document` has what
 * precedes the error.
 */
STZ_MUST_USE struct stz_error *stz_firefox_document_read(struct stz_firefox_document *document,
                                                         struct stz_stream *stream);

#endif
