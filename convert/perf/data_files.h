/*
 * Merges the records of all files of a recording by time. A recording is normally one file. `perf
 * record --threads` writes a directory in which "data" contains the header, and "data.0", "data.1"
 * and so on contain the samples.
 */
#ifndef STZ_CONVERT_PERF_DATA_FILES_H
#define STZ_CONVERT_PERF_DATA_FILES_H

#include "convert/perf_records/fields.h"

struct stz_perf_data_file {
    struct stz_perf_record_reader reader;
    struct stz_perf_record record;     /* the file's current record; type 0 at its end */
    struct stz_perf_sort_key sort_key; /* of `record`; zero for a record of the perf tool */
};

/* A zeroed set is empty. */
struct stz_perf_file_set {
    struct stz_pool pool;
    struct stz_perf_header *header;              /* borrowed */
    STZ_VECTOR(struct stz_perf_data_file) files; /* "data.N" has the index N + 1 */
    struct stz_perf_data_file *current_file; /* the last result of stz_perf_file_set_read_record */
    uint64_t total_size;                     /* of all files, in bytes */
};

/*
 * Adds `input` to the empty `set`, reads its metadata into `header`, and opens the other files if
 * the recording is a directory. `path` is the path of `input`, or NULL if it has none. Takes
 * ownership of `input`, even on failure. `header` must outlive `set`. Fails if the header is
 * invalid, or if a directory's other files cannot be opened.
 */
STZ_MUST_USE struct stz_error *stz_perf_file_set_open_files(struct stz_perf_file_set *set,
                                                            struct stz_input input,
                                                            const char *path,
                                                            struct stz_perf_header *header);

/* Closes the files of `set` and frees its memory. */
void stz_perf_file_set_deinit(struct stz_perf_file_set *set);

/*
 * Advances to the next record. Stores in `*file` the file whose current record is the earliest, or
 * NULL at the end. That record is valid until the next call. Fails as
 * stz_perf_record_reader_read_record does.
 */
STZ_MUST_USE struct stz_error *stz_perf_file_set_read_record(struct stz_perf_file_set *set,
                                                             struct stz_perf_data_file **file);

/* Returns the number of bytes read so far from the files of `set`. */
uint64_t stz_perf_file_set_get_bytes_read(const struct stz_perf_file_set *set);

#endif
