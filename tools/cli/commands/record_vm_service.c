/* Validates the options of `record --vm-service`. No message quotes the URL, which is a secret. */
#include "tools/cli/commands/record_vm_service.h"

#include "util/clock.h"

#include <inttypes.h>

#define MIN_PERIOD_NS (50 * STZ_NS_PER_US)

const struct stz_option stz_cli_option_vm_service = {
    "vm-service", STZ_OPTION_TEXT, "URL",
    "record the running Dart or Flutter program whose VM service is at URL"};
const struct stz_option stz_cli_option_trace_class = {
    "trace-class", STZ_OPTION_TEXT, "NAME",
    "with --vm-service, also record each allocation of this class; repeatable"};

struct stz_error *stz_invocation_read_vm_options(struct stz_invocation *invocation,
                                                 const struct stz_option *const *excluded_options,
                                                 struct stz_vm_recorder_options *options)
{
    const struct stz_option_values *values = &invocation->options;
    if (invocation->operand_count)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "--vm-service records a program that is already running: got %zu "
                                "operands, expected none",
                                invocation->operand_count);
    for (; *excluded_options; excluded_options++)
        if (stz_option_values_contains(values, *excluded_options))
            return stz_error_create(STZ_ERROR_ARGUMENT, "--%s cannot be used with --vm-service",
                                    (*excluded_options)->name);
    if (options->period_ns && options->period_ns < MIN_PERIOD_NS)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "--frequency must be at most %" PRId64 " with --vm-service",
                                STZ_NS_PER_SECOND / MIN_PERIOD_NS);
    struct stz_choice classes;
    STZ_TRY(stz_option_values_collect_texts(values, &stz_cli_option_trace_class, &invocation->pool,
                                            &classes));
    options->url = stz_option_values_get_text(values, &stz_cli_option_vm_service);
    options->class_names = classes.values;
    options->class_count = classes.count;
    return NULL;
}
