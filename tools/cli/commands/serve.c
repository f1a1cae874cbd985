/* The `serve` command: runs the HTTP server of the viewer until SIGINT or SIGTERM. */
#include "tools/cli/commands/serve.h"

#include "tools/cli/diagnostics.h"
#include "tools/report/comparison.h"
#include "tools/report/options.h"
#include "tools/view/server.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

const struct stz_option stz_cli_option_base = {"base", STZ_OPTION_FILE, "OLD",
                                               "show the difference from OLD"};
static const struct stz_option port_option = {"port", STZ_OPTION_COUNT, "N",
                                              "listen on this port instead of any free port"};

struct stz_error *stz_invocation_check_base_options(const struct stz_invocation *invocation)
{
    const struct stz_option *options[] = {&stz_option_normalize, &stz_option_sample_weight};
    for (size_t i = 0; i < STZ_COUNT_OF(options); i++)
        if (stz_option_values_contains(&invocation->options, options[i]) &&
            !stz_option_values_contains(&invocation->options, &stz_cli_option_base))
            return stz_error_create(STZ_ERROR_ARGUMENT, "--%s requires --base", options[i]->name);
    return NULL;
}

struct stz_error *stz_invocation_init_viewer(struct stz_invocation *invocation,
                                             struct stz_viewer *viewer)
{
    struct stz_reader *reader, *base_reader = NULL;
    STZ_TRY(stz_invocation_open_operands(invocation, 0, invocation->operand_count, &reader));
    const char *title = basename(invocation->operands[0]);
    if (invocation->operand_count > 1)
        title = stz_pool_format_string(&invocation->pool, "%s and %zu more", title,
                                       invocation->operand_count - 1);
    const char *base_path = stz_option_values_get_text(&invocation->options, &stz_cli_option_base);
    if (base_path && title) {
        STZ_TRY(stz_invocation_open_paths(invocation, &base_path, 1, &base_reader));
        STZ_TRY(stz_reader_require_samples(base_reader, base_path));
        STZ_TRY(stz_reader_require_samples(reader, invocation->operands[0]));
        title =
            stz_pool_format_string(&invocation->pool, "%s against %s", title, basename(base_path));
    }
    STZ_TRY(stz_check_allocation(title));
    return stz_viewer_init(viewer, reader, base_reader, title, &invocation->options);
}

static struct stz_error *run_serve(struct stz_invocation *invocation)
{
    int64_t port = stz_option_values_get_integer(&invocation->options, &port_option, 0);
    if (port > UINT16_MAX)
        return stz_error_create(STZ_ERROR_ARGUMENT, "invalid --port %" PRId64 ": expected 0 to %d",
                                port, UINT16_MAX);
    STZ_TRY(stz_invocation_check_base_options(invocation));
    STZ_SCOPED(stz_viewer) viewer = {0};
    STZ_TRY(stz_invocation_init_viewer(invocation, &viewer));
    for (size_t i = 0; i < invocation->operand_count; i++)
        STZ_TRY(stz_file_watch_add_path(&viewer.file_watch, invocation->operands[i]));
    const char *base_path = stz_option_values_get_text(&invocation->options, &stz_cli_option_base);
    if (base_path)
        STZ_TRY(stz_file_watch_add_path(&viewer.file_watch, base_path));

    /* The server's threads inherit the mask, so only this thread receives these signals. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    STZ_AUTO(stz_server) *server = NULL;
    STZ_TRY(stz_server_create(&viewer, (uint16_t)port, &server));
    stz_output_write_format(&invocation->output, "%s\n", stz_server_get_url(server));
    STZ_TRY(stz_output_flush(&invocation->output));
    if (isatty(STDERR_FILENO))
        stz_cli_print_message("open this URL in a browser; Ctrl-C stops the server");

    int signal_number;
    sigwait(&stop_signals, &signal_number);
    /* A second signal terminates the process without waiting for a running request. */
    pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
    return NULL;
}

const struct stz_command stz_cli_serve_command = {
    .name = "serve",
    .synopsis = "FILE... [--base OLD]",
    .summary = "show a timeline, flame graph and table in a browser",
    .description = "Prints the URL of the viewer, and serves it until Ctrl-C. The server listens "
                   "only on the loopback interface, and requires the token in the URL. The filters "
                   "set the initial state of the page.\n",
    .examples =
        (const struct stz_command_example[]){
            {"serve run.stz", "Explore a capture; drag across the timeline to select a window."},
            {"serve new.stz --base old.stz", "Show a regression as a differential flame graph."},
            {0}},
    .options = (const struct stz_option *const[]){&stz_cli_option_base, &stz_option_normalize,
                                                  &stz_option_sample_weight, &stz_option_bottom_up,
                                                  &stz_option_code, &port_option, NULL},
    .flags = STZ_COMMAND_SELECTS_SAMPLES,
    .min_operand_count = 1,
    .run = run_serve,
};
