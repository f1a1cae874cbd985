/*
 * A model of the VM's sample buffer, which determines how often to poll. All isolates write their
 * CPU and allocation samples to one ring of slots, and reading does not remove them.
 */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_RING_BUFFER_H
#define STZ_TOOLS_RECORD_VM_SERVICE_RING_BUFFER_H

#include "tools/record/vm_service/response.h"

/* Returns the number of slots in the buffer of a VM that started with `flags`. */
double stz_vm_ring_get_capacity(const struct stz_vm_flags *flags);

/*
 * Returns the longest safe poll interval in nanoseconds, for a VM with `flags` and `capacity`
 * slots, whose `isolate_count` isolates have recently filled `slots_per_second`.
 */
int64_t stz_vm_ring_compute_max_interval(const struct stz_vm_flags *flags, double capacity,
                                         size_t isolate_count, double slots_per_second);

#endif
