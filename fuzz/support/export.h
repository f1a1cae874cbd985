/* Adds a pprof export to the reports that a fuzz target runs. */
#ifndef STZ_FUZZ_SUPPORT_EXPORT_H
#define STZ_FUZZ_SUPPORT_EXPORT_H

#include "tests/support/run_all_reports.h"

#include <sampletrie/export.h>

/* Exports `profile` as pprof and discards the output. Returns the error of the export. */
static inline struct stz_error *export_to_pprof(struct stz_profile *profile)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    return stz_export(profile, NULL, stz_sink_from_memory(&file));
}

#endif
