/*
 * Appends imported responses to one capture.
 *
 * An imported response has its own process, codes, addresses and tag numbers. Copying those would
 * make the capture's tables, and the memory of its writer and readers, grow with every poll. So
 * they are interned into one process, and the tables grow only with the program's distinct codes.
 */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_SAMPLE_MERGER_H
#define STZ_TOOLS_RECORD_VM_SERVICE_SAMPLE_MERGER_H

#include "convert/stack_builder.h"
#include "util/map.h"

#include <sampletrie/reader.h>

/* Set `writer`, and zero the other fields. A user may read `source`, `process` and `note_keys`. */
struct stz_vm_merger {
    struct stz_writer *writer;
    struct stz_pool pool;
    stz_id source, process; /* 0 until the first response */
    struct stz_stack_builder builder;
    struct stz_map code_keys;                          /* serialized codes */
    STZ_VECTOR(struct stz_position_range) code_ranges; /* by index in `code_keys` */
    struct stz_map frame_keys;                         /* a code's index and a position */
    stz_u64_vector frame_addresses;                    /* by index in `frame_keys` */
    struct stz_map tag_keys;  /* serialized tags; a tag's number is its index plus 1 */
    struct stz_map note_keys; /* serialized notes */
    stz_byte_vector key;      /* the key that is being serialized */
};

/* A class whose allocations are traced. */
struct stz_vm_class {
    uint64_t id;     /* in the isolate's group, from "classes/ID" */
    uint64_t number; /* in the capture: the index of its name in the options, plus 1 */
};

typedef STZ_VECTOR(struct stz_vm_class) stz_vm_class_vector;

/* A half-open range of the VM's clock, in nanoseconds. */
struct stz_vm_time_range {
    int64_t start, end;
};

/* Selects the samples of a response. */
struct stz_vm_selection {
    uint64_t isolate;                   /* the output number of the isolate */
    int64_t previous_time;              /* only later samples are written */
    const stz_vm_class_vector *classes; /* allocations of other classes are skipped */
    /* When the isolate was serving the recorder's requests. Samples of that work are skipped. */
    struct stz_vm_time_range request_ranges[2];
};

/* Describes the samples of a response. */
struct stz_vm_summary {
    uint64_t sample_count;    /* written */
    uint64_t slot_count;      /* ring buffer slots of the samples after `previous_time` */
    int64_t last_time;        /* of the latest sample, and at least `previous_time` */
    bool has_previous_sample; /* one is not later than `previous_time` */
};

/* The frames in one slot of the VM's ring buffer. A deeper stack occupies several slots. */
enum { STZ_VM_FRAMES_PER_SLOT = 32 };

/*
 * Writes the samples of `reader`, an imported response, that `selection` selects, and sets
 * `*summary`. Fails with the error of the reader or the writer.
 */
STZ_MUST_USE struct stz_error *stz_vm_merger_add_response(struct stz_vm_merger *merger,
                                                          struct stz_reader *reader,
                                                          const struct stz_vm_selection *selection,
                                                          struct stz_vm_summary *summary);

/*
 * Writes a note of `kind` with `text`, unless `merger` already has, and stores in `*is_new` whether
 * it did. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_vm_merger_add_note(struct stz_vm_merger *merger,
                                                      enum stz_note_kind kind, const char *text,
                                                      bool *is_new);

/* Frees the memory of `merger`. */
void stz_vm_merger_deinit(struct stz_vm_merger *merger);

#endif
