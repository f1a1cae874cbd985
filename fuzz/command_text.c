/*
 * Fuzzes option parsing and name elision. The input is used both as the argument of every filter
 * and tree option, and as a symbol name that must fit a terminal width.
 */
#include "tools/cli/terminal/name_elision.h"
#include "tools/cli/terminal/terminal.h"
#include "tools/report/options.h"
#include "tools/report/selection.h"
#include "util/text/number_format.h"

/* A rejected argument must add no value, and an accepted one must be in range. */
static void check_option_parsing(const struct stz_option *const *options, const char *text)
{
    STZ_SCOPED(stz_option_values) values = {0};
    for (; *options; options++) {
        STZ_AUTO(stz_error) *error = stz_option_values_add(&values, *options, text);
        const struct stz_option_value *value = stz_option_values_find_last(&values, *options);
        if (error ? value != NULL
                  : value->integer < 0 || value->percent < 0 || value->percent > 100)
            abort();
    }
}

static void check_name_fits(const char *name, size_t width)
{
    STZ_SCOPED(stz_memory_sink) buffer = {0};
    STZ_SCOPED(stz_output) output = {.sink = stz_sink_from_memory(&buffer)};
    struct stz_terminal terminal = {&output, width, .is_bounded = true};
    stz_terminal_print_name(&terminal, STZ_STYLE_NONE, name, width);
    if (terminal.column > width)
        abort();
    stz_terminal_print_wrapped(&terminal, STZ_STYLE_NONE, 0, name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *text = size ? stz_pool_copy_string(&pool, (const char *)data, size) : "";
    check_option_parsing(stz_filter_options, text);
    check_option_parsing(stz_tree_options, text);
    check_name_fits(text, 16);
    check_name_fits(text, 41);
    return 0;
}
