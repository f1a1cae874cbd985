/* The options of `record --vm-service`. */
#ifndef STZ_TOOLS_CLI_COMMANDS_RECORD_VM_SERVICE_H
#define STZ_TOOLS_CLI_COMMANDS_RECORD_VM_SERVICE_H

#include "tools/cli/invocation.h"
#include "tools/record/vm_service/recorder.h"

extern const struct stz_option stz_cli_option_vm_service, stz_cli_option_trace_class;

/*
 * Sets the URL and the classes of `options` from `invocation`, which owns them. An operand, an
 * option in the NULL-terminated array `excluded_options`, or a `period_ns` in `options` that the VM
 * does not support is an STZ_ERROR_ARGUMENT.
 */
STZ_MUST_USE struct stz_error *
stz_invocation_read_vm_options(struct stz_invocation *invocation,
                               const struct stz_option *const *excluded_options,
                               struct stz_vm_recorder_options *options);

#endif
