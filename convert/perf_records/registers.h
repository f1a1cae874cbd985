/* Converts the user registers that perf saves in a sample to the input of the unwinder. */
#ifndef STZ_CONVERT_PERF_RECORDS_REGISTERS_H
#define STZ_CONVERT_PERF_RECORDS_REGISTERS_H

#include "convert/perf_records/fields.h"
#include "native/unwind/unwinder.h"

/*
 * Returns the registers and stack copy of `sample`, which must have a `register_abi`, as a thread
 * of `process_id`. The result borrows the sample's stack. Its architecture is derived from `header`
 * and `sample`. If that is unknown, the result has no registers and its pc is 0.
 */
struct stz_thread_state stz_perf_sample_get_thread_state(const struct stz_perf_sample *sample,
                                                         const struct stz_perf_header *header,
                                                         stz_id process_id);

/* Returns the link register in `state` as a return address, or 0 if there is none. */
uint64_t stz_perf_thread_state_get_link_register(const struct stz_thread_state *state);

#endif
