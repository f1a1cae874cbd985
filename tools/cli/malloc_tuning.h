/*
 * Reduces page faults, which otherwise take a third of a query's time. The command is a short
 * process that touches tens of megabytes once. These are optimizations, so failures are ignored.
 */
#ifndef STZ_TOOLS_CLI_MALLOC_TUNING_H
#define STZ_TOOLS_CLI_MALLOC_TUNING_H

#include <stdint.h>

/* Makes malloc use one large heap of transparent huge pages. Call it before any thread starts. */
void stz_cli_tune_malloc(void);

/*
 * Starts a thread on another CPU that faults in the heap that a file of `input_size` bytes needs,
 * while the caller reads the file's metadata. At most one such thread is ever started.
 */
void stz_cli_prefault_heap(uint64_t input_size);

#endif
