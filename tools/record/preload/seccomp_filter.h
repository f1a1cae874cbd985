/* Decides whether sampling can continue under a seccomp filter. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_SECCOMP_FILTER_H
#define STZ_TOOLS_RECORD_PRELOAD_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>

/*
 * Returns whether the filter `program` certainly permits the system calls that this library makes,
 * in this process and in the programs that it executes. The instructions of `program` must be
 * readable, and may be invalid.
 */
bool stz_seccomp_filter_permits_sampling(const struct sock_fprog *program);

#endif
