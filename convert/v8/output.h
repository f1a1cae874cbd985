/* Writes the metadata that the profiles and spans of one file share: processes and functions. */
#ifndef STZ_CONVERT_V8_OUTPUT_H
#define STZ_CONVERT_V8_OUTPUT_H

#include "convert/importer.h"
#include "convert/stack_builder.h"
#include "convert/v8/script_maps.h"

/* Every function fails with the writer's error, or when out of memory. */
struct stz_v8_output {
    struct stz_pool pool;
    struct stz_import_job *job;
    const struct stz_v8_tables *tables;
    stz_id source;
    struct stz_script_maps script_maps;
    struct stz_stack_builder builder; /* of the current process */
    stz_u32_vector function_ids;      /* by frame; 0 until it is written */
    uint64_t sample_count;            /* of the records written */
    uint64_t unknown_node_count;      /* of samples whose node is not in the file */
    bool has_default_value;
};

/*
 * Initializes `output` to write the frames of `tables` to `job`, and writes a source named
 * `source_name`. Also fails like stz_script_maps_load. The caller deinitializes `output`, even
 * after a failure.
 */
STZ_MUST_USE struct stz_error *stz_v8_output_init(struct stz_v8_output *output,
                                                  struct stz_import_job *job,
                                                  const struct stz_v8_tables *tables,
                                                  const char *source_name);

/* Frees the memory of `output`, which may be zeroed. */
void stz_v8_output_deinit(struct stz_v8_output *output);

/* Writes a process with `pid`, and makes it the current one of `output`. */
STZ_MUST_USE struct stz_error *stz_v8_output_begin_process(struct stz_v8_output *output,
                                                           uint32_t pid);

/* Writes a value type, and stores its `*id`. The first one of `output` is the default. */
STZ_MUST_USE struct stz_error *stz_v8_output_add_value_type(struct stz_v8_output *output,
                                                            const char *name, const char *unit,
                                                            stz_id *id);

/*
 * Stores the address of the frame at index `frame` in `*address`. `line` is the line that was
 * executing, or 0. STZ_NO_INDEX stands for an unknown frame.
 */
STZ_MUST_USE struct stz_error *stz_v8_output_intern_frame(struct stz_v8_output *output,
                                                          uint32_t frame, uint32_t line,
                                                          uint64_t *address);

/* Writes the warnings about all samples of `output`. */
STZ_MUST_USE struct stz_error *stz_v8_output_finish(struct stz_v8_output *output);

/*
 * Writes the samples of `profile`, which it modifies, for `thread` of the current process of
 * `output`. Also fails on a time out of range, and on a stack that is too deep or cyclic.
 */
STZ_MUST_USE struct stz_error *stz_v8_output_write_profile(struct stz_v8_output *output,
                                                           struct stz_v8_profile *profile,
                                                           uint64_t thread);

#endif
