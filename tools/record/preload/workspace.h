/*
 * Scratch memory for taking one sample, from a fixed pool. A workspace is too large for a thread's
 * stack, and for thread-local storage, which glibc allocates from the stack.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_WORKSPACE_H
#define STZ_TOOLS_RECORD_PRELOAD_WORKSPACE_H

#include "tools/record/preload/modules.h"

#include <link.h>

enum {
    STZ_MAX_PROGRAM_HEADERS = 32,
    STZ_PREDICTION_ROW_BITS = 7,
    STZ_PREDICTIONS_PER_ROW = 47, /* odd, so that rows map to different CPU cache sets */
};

/*
 * The frame that the previous walk from the same pc and stack pointer found at this depth. It
 * usually recurs, so the CPU can speculate past the frame without waiting for a rule lookup.
 */
struct stz_predicted_frame {
    uint64_t address; /* within the call instruction, or the pc itself if that is exact */
    uint64_t rule;    /* the `word` of a compact_rule; see unwind.c */
};

struct stz_workspace {
    _Alignas(64) atomic_bool is_in_use;

    /* The arrays of the sample. */
    uint64_t pcs[STZ_MAX_RECORDED_DEPTH];
    uint8_t pc_kinds[STZ_MAX_RECORDED_DEPTH];
    uint64_t stack_words[STZ_MAX_STACK_WORDS];

    /* For unwinding. */
    struct stz_eh_registers leaf_registers, frame_registers, caller_registers;
    struct stz_eh_frame cfi;

    /* For module lookups. */
    struct stz_loaded_module dynamic_module;
    Elf64_Phdr program_headers[STZ_MAX_PROGRAM_HEADERS];
    struct stz_event_mapping mapping;

    /* These persist between samples. A row is selected by the leaf, and a column by the depth. */
    struct stz_predicted_frame predictions[1 << STZ_PREDICTION_ROW_BITS][STZ_PREDICTIONS_PER_ROW];
    /* A prediction implies that its module has been sent, which is true in this image only. */
    uint32_t prediction_image_number;
};

/* Returns a workspace for the caller's exclusive use, or NULL if all are in use. */
struct stz_workspace *stz_workspace_acquire(void);

/* Returns `workspace` to the pool, which invalidates any sample whose arrays are in it. */
void stz_workspace_release(struct stz_workspace *workspace);

/* Waits until no workspace is in use, for at most a second. */
void stz_workspace_wait_until_idle(void);

/* Releases every workspace, because the threads that held them do not exist in a forked child. */
void stz_workspace_reset_after_fork(void);

#endif
