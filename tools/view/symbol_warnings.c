/* The warnings about code whose name is missing or ambiguous. */
#include "tools/view/warnings.h"

#define MIN_REPORTED_PERCENT 1.0
#define MAX_REPORTED_MODULES 3

/* The unnamed code of one module, or of no module if `id` is 0. Weights are absolute. */
struct unnamed_module {
    stz_id id;
    double self_weight;
    double weight;         /* what is reported; a lower bound if `includes_callees` */
    bool includes_callees; /* `weight` is that of the stacks that contain the code */
};

/* Writes "N% of the profile `description`", unless `weight` is negligible. */
static struct stz_error *write_percent_warning(struct stz_request *request, double weight,
                                               const char *description)
{
    double percent = 100 * weight / (double)stz_profile_get_absolute_weight(request->profile);
    if (!(percent >= MIN_REPORTED_PERCENT))
        return NULL;
    STZ_TRY(stz_check_allocation(description));
    return stz_json_write_warning(
        request->json, false,
        stz_pool_format_string(&request->pool, "%.1f%% of the profile %s", percent, description));
}

/*
 * Distributions strip their libraries, whose unnamed startup code is at the root of every stack.
 * That hides nothing about the program, so only the self weight of such a library is reported.
 */
static bool is_system_library(const char *path)
{
    return (strncmp(path, "/lib", strlen("/lib")) == 0 ||
            strncmp(path, "/usr/lib", strlen("/usr/lib")) == 0) &&
           strstr(basename(path), ".so");
}

static int compare_by_weight(const void *left, const void *right)
{
    const struct unnamed_module *a = left, *b = right;
    return a->weight != b->weight ? STZ_COMPARE(b->weight, a->weight) : STZ_COMPARE(a->id, b->id);
}

/* A stz_matcher for the unnamed code of the unnamed_module `context`. */
static bool is_unnamed_in_module(void *context, const struct stz_symbol *symbol)
{
    return symbol->kind == STZ_SYMBOL_UNNAMED &&
           symbol->module == ((const struct unnamed_module *)context)->id;
}

static struct stz_error *write_module_warning(struct stz_request *request,
                                              struct unnamed_module *module)
{
    if (!module->id)
        return write_percent_warning(request, module->weight,
                                     "is in unnamed code outside any module; see sampletrie info.");
    if (module->includes_callees) {
        int64_t weight;
        struct stz_matcher matcher = {is_unnamed_in_module, module};
        STZ_TRY(stz_profile_compute_matching_weight(request->profile, STZ_BY_FUNCTION, matcher,
                                                    &weight));
        module->weight = STZ_MAX(module->weight, (double)llabs(weight));
    }
    const struct stz_catalog *catalog = stz_reader_catalog(request->viewer->reader);
    return write_percent_warning(
        request, module->weight,
        stz_pool_format_string(&request->pool,
                               "is in %sunnamed code of %s. Use an unstripped build, or pass the "
                               "directory of its debug file to --debug-dir; see sampletrie info.",
                               module->includes_callees ? "or under " : "",
                               basename(catalog->modules.rows[module->id].path)));
}

struct stz_error *stz_request_write_symbol_warnings(struct stz_request *request,
                                                    const struct stz_table *functions)
{
    const struct stz_catalog *catalog = stz_reader_catalog(request->viewer->reader);
    STZ_VECTOR(struct unnamed_module) modules = {0}; /* by ID, until it is sorted */
    STZ_TRY(STZ_RESET(&request->pool, &modules, catalog->modules.count + 1));
    double ambiguous_weight = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const struct stz_row *row = &functions->rows[i];
        ambiguous_weight += row->symbol->guessed ? (double)llabs(row->self) : 0;
        if (row->symbol->kind != STZ_SYMBOL_UNNAMED)
            continue;
        struct unnamed_module *module = &modules.items[row->symbol->module];
        module->id = row->symbol->module;
        module->self_weight += (double)llabs(row->self);
        module->weight = STZ_MAX(module->weight, module->self_weight);
        if (row->total != row->self && module->id &&
            !is_system_library(catalog->modules.rows[module->id].path)) {
            module->includes_callees = true;
            module->weight = STZ_MAX(module->weight, (double)llabs(row->total));
        }
    }
    STZ_QSORT(&modules, compare_by_weight);

    double min_weight =
        (double)stz_profile_get_absolute_weight(request->profile) * MIN_REPORTED_PERCENT / 100;
    double remaining_weight = 0;
    for (size_t i = 0; i < modules.count; i++) {
        if (i < MAX_REPORTED_MODULES && modules.items[i].weight >= min_weight)
            STZ_TRY(write_module_warning(request, &modules.items[i]));
        else
            remaining_weight += modules.items[i].self_weight;
    }
    STZ_TRY(write_percent_warning(request, remaining_weight,
                                  "is in unnamed code of various modules; see sampletrie info."));
    return write_percent_warning(request, ambiguous_weight,
                                 "is in JIT code whose name is ambiguous, marked ? in the graph.");
}
