/*
 * Maps rows of the table to frames of the flame graph when the two have different dimensions. A
 * line or code maps to its function, a file or module to its functions, and a function to each code
 * that it is compiled or inlined into.
 */
#ifndef STZ_TOOLS_VIEW_ROW_FRAMES_H
#define STZ_TOOLS_VIEW_ROW_FRAMES_H

#include "tools/view/request.h"
#include "util/map.h"

/* The frames of a set of rows. A zero-initialized set is empty. */
struct stz_row_frames {
    uint32_t by;             /* the stz_dimension of the rows */
    struct stz_map owners;   /* hashes of the rows' functions, files or modules */
    bool *has_inlined_owner; /* by code ID of the request's profile; NULL in a graph by function */
};

/*
 * Initializes `frames`, in the pool of `request`, with the rows of the request's table that
 * `matcher` matches. Fails if creating the table does, or if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_row_frames_init(struct stz_row_frames *frames,
                                                   struct stz_request *request,
                                                   struct stz_matcher matcher);

/* Returns whether the node `frame`, of the flame graph of `request`, is in `frames`. */
bool stz_row_frames_contains(const struct stz_row_frames *frames, const struct stz_request *request,
                             const struct stz_adapter_entry *frame);

/*
 * Returns a hash of the source function of `symbol`, a symbol of `profile`. It is the same for a
 * function, its lines and its codes.
 */
uint64_t stz_symbol_hash_function(const struct stz_profile *profile,
                                  const struct stz_symbol *symbol);

#endif
