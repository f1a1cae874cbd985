/*
 * Reads the records of one perf.data file in file order. Compressed records (`perf record -z`) are
 * replaced by the records that they contain.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_RECORDS_H
#define STZ_CONVERT_PERF_RECORDS_RECORDS_H

#include "convert/perf_records/abi.h"
#include "util/cursor.h"
#include "util/vector.h"

#include <zstd.h>

/* Buffer size of a description of damage, including the NUL. */
enum { STZ_PERF_DAMAGE_SIZE = 112 };

struct stz_perf_record {
    uint32_t type;          /* PERF_RECORD_* or STZ_PERF_RECORD_*; 0 at the end of the records */
    uint16_t misc;          /* PERF_RECORD_MISC_* */
    struct stz_cursor body; /* the bytes after the record header */
    uint64_t offset;        /* file offset of the record, or of the compressed one containing it */
    uint32_t file_index;    /* set by data_files.h */
};

/* Returns the CPU mode of `record`: PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_USER and so on. */
static inline uint16_t stz_perf_record_get_cpu_mode(const struct stz_perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/*
 * Parses the record at `cursor` into `record`, whose body borrows the cursor's bytes. If the record
 * is incomplete or its header is invalid, returns false, does not advance `cursor`, and leaves
 * `record` with type 0 and an overrun body.
 */
bool stz_perf_record_parse(struct stz_cursor *cursor, struct stz_perf_record *record);

/* A buffer that is refilled as its records are consumed. */
struct stz_perf_read_buffer {
    uint8_t *bytes; /* NULL until first used */
    struct stz_cursor unread;
};

struct stz_perf_record_reader {
    struct stz_input input;           /* owned */
    uint64_t next_offset, end_offset; /* the file range that is not yet in `file_buffer` */

    struct stz_pool pool;
    struct stz_perf_read_buffer file_buffer, decompressed_buffer;
    ZSTD_DCtx *zstd;            /* all compressed records of a file form one zstd stream */
    ZSTD_inBuffer compressed;   /* payload of the current compressed record, in `file_buffer` */
    bool is_decompressing;      /* that record may produce more output */
    uint64_t compressed_offset; /* file offset of that record */
    uint64_t decompressed_size; /* total output so far, in bytes */

    uint64_t damage_offset;            /* file offset of the damage, if any */
    char damage[STZ_PERF_DAMAGE_SIZE]; /* why the records ended early; empty if they did not */
};

/* Initializes `reader` to read all of `input`, and takes ownership of `input`. */
void stz_perf_record_reader_init(struct stz_perf_record_reader *reader, struct stz_input input);

/* Closes the input of `reader` and frees its buffers. */
void stz_perf_record_reader_deinit(struct stz_perf_record_reader *reader);

/*
 * Stores the next record in `record`, or type 0 at the end. It is valid until the next call. Damage
 * is not an error: it ends the records and sets `reader->damage`. Fails on an I/O error, when out
 * of memory, or if the decompressed size exceeds STZ_MAX_EXPANSION.
 */
STZ_MUST_USE struct stz_error *
stz_perf_record_reader_read_record(struct stz_perf_record_reader *reader,
                                   struct stz_perf_record *record);

#endif
