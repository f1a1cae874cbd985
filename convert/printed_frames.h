/*
 * Writes the native frames that a tool has printed as a symbol and a module, as perf, bpftrace and
 * DTrace do. Unlike the stack builder, it gives a frame the same address in every process.
 *
 * Each function has one code. The high bits of a synthetic address are the ID of that function, and
 * the low bits are the ID of a position in it, or 0.
 */
#ifndef STZ_CONVERT_PRINTED_FRAMES_H
#define STZ_CONVERT_PRINTED_FRAMES_H

#include "convert/text_span.h"
#include "util/map.h"

#include <sampletrie/writer.h>

/* The parts of a printed frame. */
struct stz_printed_frame {
    uint64_t address;
    struct stz_span symbol; /* empty if unknown */
    struct stz_span module; /* empty if unknown */
    bool has_module_field;
    bool is_inlined; /* into the next frame */
};

/* Returns `symbol` without a final "+0x1c" or "+28". */
struct stz_span stz_symbol_remove_offset(struct stz_span symbol);

/*
 * Parses perf's "ADDRESS SYMBOL+OFFSET (MODULE)" in `text` into `*frame`. Only the address is
 * required; returns false if there is none.
 */
bool stz_printed_frame_parse(struct stz_span text, struct stz_printed_frame *frame);

/* What has been written for one function. */
struct stz_printed_function {
    stz_id module, code;
    stz_id last_process; /* in which its code was last used */
};

/* Zero-initialize it, and set `writer`, which is borrowed. */
struct stz_printed_frames {
    struct stz_pool pool;
    struct stz_writer *writer;
    STZ_VECTOR(struct stz_printed_function) functions; /* by function ID */
    stz_byte_vector has_interval;                      /* by position ID */
    struct stz_map loads;                              /* pairs of a process and a function */
    stz_byte_vector pc_kinds;                          /* all STZ_PC_EXACT */

    struct stz_map symbols;          /* a module ID, followed by a printed symbol */
    stz_u32_vector symbol_functions; /* parallel to `symbols` */
    stz_byte_vector key;             /* a buffer for a key of `symbols` */
};

/* Frees the memory of `frames`. */
void stz_printed_frames_deinit(struct stz_printed_frames *frames);

/* The following functions fail with the writer's error, or when out of memory. */

/* Stores the ID of the module at `path` in `*module`, or 0 if `path` is empty or a perf map. */
STZ_MUST_USE struct stz_error *stz_printed_frames_intern_module(struct stz_printed_frames *frames,
                                                                struct stz_span path,
                                                                stz_id *module);

/*
 * Stores the ID of the function `symbol` of `module`, which may be 0, in `*function`. Demangles
 * `symbol`. An empty one is "[unknown]".
 */
STZ_MUST_USE struct stz_error *stz_printed_frames_intern_function(struct stz_printed_frames *frames,
                                                                  struct stz_span symbol,
                                                                  stz_id module, stz_id *function);

/*
 * Makes `position`, whose outermost function is `function`, usable in an address. Does nothing if
 * it is 0.
 */
STZ_MUST_USE struct stz_error *stz_printed_frames_add_position(struct stz_printed_frames *frames,
                                                               stz_id function, stz_id position);

#define STZ_POSITION_BITS 31 /* enough for STZ_MAX_ID */

/* Returns the synthetic address of `position`, which may be 0, in `function`. */
static inline uint64_t stz_printed_frames_get_address(stz_id function, stz_id position)
{
    return (uint64_t)function << STZ_POSITION_BITS | position;
}

/*
 * Writes `sample` with the frames at `addresses`, leaf first, and the loads that its process lacks.
 * The process must have the flag STZ_PROCESS_MADE_UP_ADDRESSES.
 */
STZ_MUST_USE struct stz_error *stz_printed_frames_add_sample(struct stz_printed_frames *frames,
                                                             const stz_u64_vector *addresses,
                                                             struct stz_sample *sample);

#endif
