/* Says which flag makes a language runtime publish the names of its functions. */
#ifndef STZ_TOOLS_REPORT_RUNTIME_HINTS_H
#define STZ_TOOLS_REPORT_RUNTIME_HINTS_H

#include <sampletrie/reader.h>
#include <sampletrie/table.h>

/*
 * Returns a static hint if the function `table` is mostly unnamed JIT code or a known interpreter's
 * loop, and otherwise NULL. The modules of `catalog` identify the runtime.
 */
const char *stz_table_get_runtime_hint(const struct stz_table *table,
                                       const struct stz_catalog *catalog);

#endif
