/* The known runtimes, and the rows that show that their names are missing. */
#include "tools/report/runtime_hints.h"

#include "util/error.h"

#include <fnmatch.h>
#include <string.h>

/* Much of a JIT runtime's time is in its native code, so less than half counts as most. */
enum { MIN_UNNAMED_PERCENT = 30, MIN_INTERPRETER_PERCENT = 50 };

#define NODE_HINT "run node with --perf-basic-prof --interpreted-frames-native-stack"
#define UNNAMED_TEXT "much of this is unnamed JIT code; for its names, "

static const struct {
    const char *module_pattern, *hint;
} jit_runtimes[] = {
    {"*/node", UNNAMED_TEXT NODE_HINT},
    {"*/libnode.so*", UNNAMED_TEXT NODE_HINT},
    {"*/libjvm.so", UNNAMED_TEXT "run java with -XX:+PreserveFramePointer "
                                 "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
    {"*/dart", UNNAMED_TEXT "run dart with --generate-perf-events-symbols"},
    {"*/dartvm", UNNAMED_TEXT "run dart with --generate-perf-events-symbols"},
    {"*/libcoreclr.so", UNNAMED_TEXT "set DOTNET_PerfMapEnabled=1"},
};

static bool has_prefix(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *stz_table_get_runtime_hint(const struct stz_table *table,
                                       const struct stz_catalog *catalog)
{
    double unnamed_weight = 0, interpreter_weight = 0, total_weight = (double)table->totals.weight;
    bool has_python_names = false;
    for (const struct stz_row *row = table->rows; row != table->rows + table->count; row++) {
        if (has_prefix(row->symbol->name, "[unknown]"))
            unnamed_weight += (double)row->self;
        if (has_prefix(row->symbol->name, "_PyEval_EvalFrameDefault"))
            interpreter_weight = STZ_MAX(interpreter_weight, (double)row->total);
        has_python_names |= has_prefix(row->symbol->name, "py::");
    }
    if (total_weight <= 0)
        return NULL;
    if (!has_python_names && 100 * interpreter_weight >= MIN_INTERPRETER_PERCENT * total_weight)
        return "most of this is in Python's interpreter; for the names of Python functions, run "
               "Python 3.12 or later with -X perf";
    if (100 * unnamed_weight < MIN_UNNAMED_PERCENT * total_weight)
        return NULL;
    for (size_t i = 0; i < STZ_COUNT_OF(jit_runtimes); i++)
        for (size_t id = 1; id <= catalog->modules.count; id++)
            if (fnmatch(jit_runtimes[i].module_pattern, catalog->modules.rows[id].path, 0) == 0)
                return jit_runtimes[i].hint;
    return NULL;
}
