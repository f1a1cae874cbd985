/*
 * The callbacks of the aggregations that bpftrace and DTrace print. convert/formats.h specifies
 * them. Both importers report an incomplete last entry as damage, and fail if no entry is complete
 * or if a limit is exceeded.
 */
#ifndef STZ_CONVERT_STACK_DUMP_STACK_DUMP_H
#define STZ_CONVERT_STACK_DUMP_STACK_DUMP_H

#include "convert/importer.h"

/* Scores `prefix` by whether it has the start of a map entry with a stack. */
enum stz_probe_score stz_bpftrace_probe(struct stz_cursor prefix);

/* Imports each map of `job` that has a stack in its key, as one value type. */
STZ_MUST_USE struct stz_error *stz_bpftrace_import(struct stz_import_job *job);

/* Scores `prefix` by whether it has a frame that a count follows. */
enum stz_probe_score stz_dtrace_probe(struct stz_cursor prefix);

/* Imports each stack of `job`, with its count as the value "samples". */
STZ_MUST_USE struct stz_error *stz_dtrace_import(struct stz_import_job *job);

#endif
