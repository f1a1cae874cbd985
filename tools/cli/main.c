/* The entry point: parses the arguments, runs the command, and maps its result to an exit status.
 */
#include "tools/cli/arguments.h"
#include "tools/cli/diagnostics.h"
#include "tools/cli/format_lists.h"
#include "tools/cli/help/help.h"
#include "tools/cli/malloc_tuning.h"
#include "tools/cli/terminal/progress.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static struct stz_error *run_command_line(struct stz_invocation *invocation, int argc, char **argv)
{
    STZ_TRY(stz_cli_init_format_lists(&invocation->pool));
    STZ_TRY(stz_invocation_parse_arguments(invocation, argc, argv));
    if (stz_option_values_contains(&invocation->options, &stz_cli_option_help)) {
        stz_help_print_page(invocation, invocation->command);
    } else if (stz_option_values_contains(&invocation->options, &stz_cli_option_version)) {
        stz_output_write_format(&invocation->output, "sampletrie %s\n", stz_version());
    } else {
        /*
         * A closed pipe terminates the command without a message, even if the parent ignores
         * SIGPIPE. A profiled program must instead inherit the parent's disposition.
         */
        if (!(invocation->command->flags & STZ_COMMAND_RUNS_PROGRAM))
            signal(SIGPIPE, SIG_DFL);
        STZ_TRY(invocation->command->run(invocation));
    }
    return stz_output_flush(&invocation->output);
}

/* Prints `error`, and returns its exit status. `command` may be NULL. */
static int report_error(const struct stz_command *command, const struct stz_error *error)
{
    stz_cli_print_message("%s", error->message);
    if (error->code != STZ_ERROR_ARGUMENT)
        return STZ_EXIT_FAILURE;
    stz_help_print_usage(command);
    return STZ_EXIT_USAGE;
}

/*
 * Fills any closed standard descriptor with one on which I/O fails. Otherwise an output file could
 * get that descriptor number, and messages would be written into it.
 */
static void reserve_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

static void discard_signal(int signal_number)
{
    (void)signal_number;
}

/*
 * Makes a write past the file size limit fail with EFBIG instead of terminating the process. Unlike
 * SIG_IGN, a handler is not inherited by a profiled program.
 */
static void catch_file_size_signal(void)
{
    if (signal(SIGXFSZ, discard_signal) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    catch_file_size_signal();
    stz_cli_tune_malloc();
    STZ_SCOPED(stz_invocation) invocation;
    stz_invocation_init(&invocation);
    STZ_AUTO(stz_error) *error = run_command_line(&invocation, argc, argv);
    stz_progress_clear_line();
    stz_invocation_print_diagnostics(&invocation);
    return error ? report_error(invocation.command, error) : invocation.exit_status;
}
