/*
 * Collects one entry of an aggregation, and writes it as a sample. Its keys are stacks, which are
 * joined, and scalars, which become the labels "key1", "key2" and so on.
 *
 * The functions that return an error fail on a limit, or with the writer's error.
 */
#ifndef STZ_CONVERT_STACK_DUMP_ENTRY_H
#define STZ_CONVERT_STACK_DUMP_ENTRY_H

#include "convert/line_reader.h"
#include "convert/printed_frames.h"

struct stz_dump_entry {
    struct stz_import_job *job;
    struct stz_printed_frames output; /* its pool has the memory of all other members */
    stz_id source, process;

    stz_u64_vector addresses; /* leaf first */
    size_t stack_start;       /* the index in `addresses` of the stack that is being read */
    bool has_kernel_root;     /* the last frame is an entry point of the kernel */
    stz_id labels;
    uint32_t key_count;

    uint64_t sample_count;
    struct stz_value previous_value;
};

/* Initializes the zeroed `entry` for the borrowed `job`, and writes the source `source_name`. */
STZ_MUST_USE struct stz_error *stz_dump_entry_init(struct stz_dump_entry *entry,
                                                   struct stz_import_job *job,
                                                   const char *source_name);

/* Frees the memory of `entry`, which may be zeroed. */
void stz_dump_entry_deinit(struct stz_dump_entry *entry);

/* Removes all keys from `entry`. */
void stz_dump_entry_clear_keys(struct stz_dump_entry *entry);

/* Appends the function `symbol` of `module`, which may be empty, to the current stack. */
STZ_MUST_USE struct stz_error *stz_dump_entry_add_frame(struct stz_dump_entry *entry,
                                                        struct stz_span symbol,
                                                        struct stz_span module);

/* Ends the current stack, if any. A kernel stack becomes the callee of the stacks before it. */
void stz_dump_entry_end_stack(struct stz_dump_entry *entry);

/* Adds the nonempty scalar key `text`. */
STZ_MUST_USE struct stz_error *stz_dump_entry_add_scalar(struct stz_dump_entry *entry,
                                                         struct stz_span text);

/* Parses all of `text` as a signed decimal integer into `*amount`; returns whether it is one. */
bool stz_dump_parse_amount(struct stz_span text, int64_t *amount);

/*
 * Writes a sample with the `count` `values`, and clears the keys. The first value is the entry's,
 * and was read from `line`. Fails as malformed if the end of the input has cut off its digits.
 */
STZ_MUST_USE struct stz_error *stz_dump_entry_write_sample(struct stz_dump_entry *entry,
                                                           const struct stz_line *line,
                                                           const struct stz_value *values,
                                                           size_t count);

#endif
