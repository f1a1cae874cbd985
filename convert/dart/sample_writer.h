/*
 * Writes the samples of one Dart VM, for all of the Dart input formats.
 *
 * No format has usable addresses. So each code gets a synthetic range of STZ_DART_RANGE_SIZE bytes
 * from the stack builder, and each inline stack gets one address in its code's range. Functions
 * that write fail with the writer's error, or when out of memory.
 */
#ifndef STZ_CONVERT_DART_SAMPLE_WRITER_H
#define STZ_CONVERT_DART_SAMPLE_WRITER_H

#include "convert/importer.h"
#include "convert/stack_builder.h"
#include "util/map.h"

#define STZ_DART_RANGE_SIZE (UINT64_C(1) << 32)

/* The VM's name for a function that it can no longer identify. */
#define STZ_DART_UNKNOWN_FUNCTION "<unknown Dart function>"

/* VM tags or user tags. They get IDs from 1 as they are read, and are written on first use. */
struct stz_dart_tags {
    struct stz_map names;   /* with their NULs; a tag's ID is its index plus 1 */
    stz_byte_vector states; /* by ID: an enum tag_state */
};

struct stz_dart_writer {
    struct stz_pool pool; /* the other parts of the importer allocate here too */
    struct stz_import_job *job;
    uint64_t isolate; /* the response's position in its file, from 1; 0 if isolates are mixed */

    /* The importer sets these, if it knows them, before stz_dart_writer_begin_process. */
    uint32_t pid;
    int64_t period_ns;

    /* Zero until stz_dart_writer_begin_process. */
    stz_id source, process;
    struct stz_stack_builder builder;

    stz_id allocation_value_type; /* 0 until the first allocation sample */
    struct stz_dart_tags vm_tags, user_tags;
    uint64_t sample_count; /* accepted so far, including duplicates */
    bool repeats_samples;  /* the document can contain a sample more than once */

    int64_t first_time; /* of the first sample from the ring buffer, in nanoseconds; 0 before it */
    bool has_wrapped;   /* the ring buffer has wrapped, and the warning has been written */
};

/* A sample without its stack. */
struct stz_dart_sample {
    int64_t time; /* in nanoseconds */
    uint64_t thread, class_id;
    uint32_t identity_hash;    /* of an allocated object */
    uint32_t vm_tag, user_tag; /* IDs from stz_dart_writer_intern_tag, or 0 */
    uint32_t tag_class;        /* the stz_tag_class of a runtime or native entry; otherwise 0 */
    uint32_t flags;            /* STZ_SAMPLE_TRUNCATED, STZ_SAMPLE_ALLOCATION, STZ_SAMPLE_NO_TIME */
};

/* Initializes `writer` for the borrowed `job`. `isolate` is the value of the field of that name. */
void stz_dart_writer_init(struct stz_dart_writer *writer, struct stz_import_job *job,
                          uint64_t isolate);

/* Frees the memory of `writer`, including everything in its pool. */
void stz_dart_writer_deinit(struct stz_dart_writer *writer);

/*
 * Writes the source and the process of `writer`, unless it already has. It must precede every use
 * of `writer->builder`, and every function below that writes.
 */
STZ_MUST_USE struct stz_error *stz_dart_writer_begin_process(struct stz_dart_writer *writer);

/* Stores in `*id` the ID of `name` in `tags`, which is a member of `writer`. Writes nothing. */
STZ_MUST_USE struct stz_error *stz_dart_writer_intern_tag(struct stz_dart_writer *writer,
                                                          struct stz_dart_tags *tags,
                                                          const char *name, uint32_t *id);

/* Writes `function` and stores its `*id`. `function.file` is a URL; a file: URL becomes a path. */
STZ_MUST_USE struct stz_error *stz_dart_writer_add_function(struct stz_dart_writer *writer,
                                                            struct stz_function function,
                                                            stz_id *id);

/*
 * Stores in `*address` the address of a frame of `function` whose code is unknown. `function` is as
 * for stz_dart_writer_add_function. It is Dart code if it has a file, and otherwise native code.
 */
STZ_MUST_USE struct stz_error *stz_dart_writer_intern_frame(struct stz_dart_writer *writer,
                                                            struct stz_function function,
                                                            uint64_t *address);

/*
 * Writes `sample` with the `depth` frames at `addresses`, leaf first, and any new tag's name. Skips
 * a sample that the import has already written.
 */
STZ_MUST_USE struct stz_error *stz_dart_writer_add_sample(struct stz_dart_writer *writer,
                                                          const struct stz_dart_sample *sample,
                                                          const uint64_t *addresses, size_t depth);

/*
 * Writes a warning, once, if `sample` shows that the VM's ring buffer has wrapped. Call it for each
 * sample of a response, in the VM's order.
 */
STZ_MUST_USE struct stz_error *
stz_dart_writer_warn_if_wrapped(struct stz_dart_writer *writer,
                                const struct stz_dart_sample *sample);

/* Writes a note about the source. `kind`, `count` and `text` are as in struct stz_note. */
STZ_MUST_USE struct stz_error *stz_dart_writer_add_note(struct stz_dart_writer *writer,
                                                        enum stz_note_kind kind, uint64_t count,
                                                        const char *text);

#endif
