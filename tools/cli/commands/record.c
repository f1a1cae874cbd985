/* The `record` command: runs a program under the recorder, and returns its exit status. */
#include "tools/cli/commands/record_vm_service.h"
#include "tools/cli/diagnostics.h"
#include "tools/cli/output_file.h"
#include "tools/cli/terminal/progress.h"
#include "tools/record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_FREQUENCY = 1000, MAX_FREQUENCY = 100000, NS_PER_SECOND = 1000000000 };
#define DEFAULT_OUTPUT "profile.stz"
#define MAX_ALLOCATION_INTERVAL (INT64_C(1) << 40)

static const struct stz_option frequency_option = {
    "frequency", STZ_OPTION_COUNT, "HZ",
    "samples per second of each thread's CPU time; 1000 by default", .short_name = 'F'};
static const struct stz_option alloc_option = {
    "alloc", STZ_OPTION_SIZE, "BYTES",
    "also sample one allocation per BYTES allocated (512k by default, 1 for all)",
    .implied_argument = "512k"};
static const struct stz_option wall_option = {
    "wall", STZ_OPTION_FLAG, NULL, "also measure the time that each thread waits, and where"};
static const struct stz_option pid_option = {"pid", STZ_OPTION_COUNT, "PID",
                                             "profile a running process instead of starting one",
                                             .short_name = 'p'};
static const struct stz_option duration_option = {
    "duration", STZ_OPTION_TIME, "TIME",
    "stop recording after TIME, and leave the program running"};
static const struct stz_option unwind_option = {
    "unwind", STZ_OPTION_CHOICE, "HOW",
    "unwind stacks with call frame information (the default) or frame pointers",
    (const struct stz_option_choice[]){{"cfi", false}, {"fp", true}, {0}}};
static const struct stz_option backend_option = {
    "backend", STZ_OPTION_CHOICE, "NAME",
    "sample with perf events or with signals; selected automatically by default",
    (const struct stz_option_choice[]){
        {"perf", STZ_BACKEND_PERF}, {"signal", STZ_BACKEND_SIGNAL}, {0}}};

/* The capture file while it is recorded. */
struct record_output {
    struct stz_output_file file;
    bool keeps_old_file; /* -o is absent, so an existing file is renamed and not replaced */
};

static void record_output_deinit(struct record_output *output)
{
    stz_output_file_deinit(&output->file);
}

/* Stores the argument of `option` in `*value`, which keeps its default if there is none. */
static struct stz_error *read_positive_option(const struct stz_invocation *invocation,
                                              const struct stz_option *option, int64_t max_value,
                                              const char *range, int64_t *value)
{
    const struct stz_option_value *argument =
        stz_option_values_find_last(&invocation->options, option);
    if (argument && (argument->integer < 1 || argument->integer > max_value))
        return stz_error_create(STZ_ERROR_ARGUMENT, "--%s must be %s, got %s", option->name, range,
                                argument->text);
    *value = argument ? argument->integer : *value;
    return NULL;
}

static struct stz_error *check_option_combination(const struct stz_recorder_options *options)
{
    const char *problem = NULL;
    if (!options->pid && !options->command[0])
        problem = "missing operand: expected a program, -p PID or --vm-service URL";
    else if (options->pid && options->command[0])
        problem = "-p profiles a running process, so it takes no program; --duration limits it";
    else if (options->pid && options->allocation_interval)
        problem =
            "--alloc must start the program to preload its hooks, so it cannot be used with -p";
    else if (options->backend == STZ_BACKEND_SIGNAL && (options->pid || options->samples_wall_time))
        problem = "-p and --wall need perf events, so they cannot be used with --backend signal";
    return problem ? stz_error_create(STZ_ERROR_ARGUMENT, "%s", problem) : NULL;
}

static struct stz_error *read_options(const struct stz_invocation *invocation,
                                      struct stz_recorder_options *options)
{
    const struct stz_option_values *values = &invocation->options;
    int64_t frequency = DEFAULT_FREQUENCY, interval = 0, pid = 0;
    STZ_TRY(read_positive_option(invocation, &frequency_option, MAX_FREQUENCY, "from 1 to 100000",
                                 &frequency));
    STZ_TRY(read_positive_option(invocation, &alloc_option, MAX_ALLOCATION_INTERVAL,
                                 "from 1 byte to 1 TiB", &interval));
    STZ_TRY(read_positive_option(invocation, &pid_option, INT32_MAX, "from 1 to 2147483647", &pid));
    STZ_TRY(read_positive_option(invocation, &duration_option, STZ_MAX_TIME, "greater than 0",
                                 &options->duration_ns));
    options->command = invocation->operands;
    options->pid = (pid_t)pid;
    options->period_ns = NS_PER_SECOND / frequency;
    options->allocation_interval = (uint64_t)interval;
    options->samples_wall_time = stz_option_values_contains(values, &wall_option);
    options->use_frame_pointers = stz_option_values_get_integer(values, &unwind_option, false);
    options->backend = (enum stz_backend_choice)stz_option_values_get_integer(
        values, &backend_option, STZ_BACKEND_AUTOMATIC);
    if (stz_option_values_contains(values, &stz_cli_option_vm_service))
        return NULL;
    if (stz_option_values_contains(values, &stz_cli_option_trace_class))
        return stz_error_create(STZ_ERROR_ARGUMENT, "--trace-class requires --vm-service");
    return check_option_combination(options);
}

static struct stz_error *open_output(struct stz_invocation *invocation,
                                     struct record_output *output)
{
    const char *name = stz_option_values_get_text(&invocation->options, &stz_cli_option_output);
    if (name && strcmp(name, "-") == 0)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "-o must name a file; standard output belongs to the profiled program");
    output->keeps_old_file = !name;
    if (!name)
        STZ_TRY(
            stz_option_values_add(&invocation->options, &stz_cli_option_output, DEFAULT_OUTPUT));
    return stz_output_file_open(&output->file, invocation, true);
}

/* Gives the file its final name when the program starts, so that it survives a killed recorder. */
static struct stz_error *commit_output(void *context)
{
    struct record_output *output = context;
    const char *path = output->file.final_path;
    if (output->keeps_old_file && path && rename(path, DEFAULT_OUTPUT ".old") < 0 &&
        errno != ENOENT)
        return stz_error_from_errno("cannot rename " DEFAULT_OUTPUT " to " DEFAULT_OUTPUT ".old");
    return stz_output_file_commit(&output->file);
}

static void print_warning(void *context, const char *text)
{
    (void)context;
    stz_cli_print_message("%s", text);
}

/* Returns whether `file` is a regular file that was not moved or replaced while recording. */
static bool is_at_final_path(const struct stz_output_file *file)
{
    struct stat path_status, fd_status;
    return file->final_path && stat(file->name, &path_status) == 0 &&
           fstat(file->fd, &fd_status) == 0 && path_status.st_dev == fd_status.st_dev &&
           path_status.st_ino == fd_status.st_ino;
}

/* Rewrites the capture at `path`, to merge the small blocks that periodic flushes produced. */
static struct stz_error *repack_capture(struct stz_invocation *invocation, const char *path)
{
    STZ_SCOPED(stz_output_file) file = {0};
    STZ_TRY(stz_output_file_open(&file, invocation, true));
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(file.sink, NULL, &writer));
    STZ_TRY(stz_import(&path, 1, NULL, writer,
                       (struct stz_damage_listener){stz_invocation_report_damage, invocation}));
    STZ_TRY(stz_writer_finish(writer));
    return stz_output_file_commit(&file);
}

/* Repacks the finished `file` if `is_fragmented`, and recreates it if it was deleted meanwhile. */
static struct stz_error *finish_output(struct stz_invocation *invocation,
                                       const struct stz_output_file *file, bool is_fragmented)
{
    if (is_at_final_path(file))
        return stz_error_add_context(is_fragmented ? repack_capture(invocation, file->name) : NULL,
                                     "the capture is complete, but repacking it failed");
    struct stat status;
    if (!file->final_path || fstat(file->fd, &status) < 0 || status.st_nlink)
        return NULL;
    if (access(file->name, F_OK) == 0)
        return stz_error_create(
            STZ_ERROR_IO, "the capture is lost: another file replaced %s during the recording",
            file->name);
    char path[sizeof "/proc/self/fd/-2147483648"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    STZ_TRY(stz_error_add_context(
        repack_capture(invocation, path),
        "the capture is lost: it was deleted during the recording, and cannot be recreated"));
    stz_cli_print_message("%s was deleted during the recording, and has been recreated",
                          file->name);
    return NULL;
}

/*
 * Terminates with the signal that killed the program, so that a shell reports the crash or leaves a
 * loop on Ctrl-C. A core dump of the recorder would be useless, so it is disabled.
 */
static void raise_fatal_signal(int signal_number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal_number);
    stz_progress_clear_line();
    prctl(PR_SET_DUMPABLE, 0);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static struct stz_error *record_vm_service(struct stz_invocation *invocation,
                                           const struct stz_recorder_options *common_options,
                                           struct record_output *output, struct stz_writer *writer)
{
    static const struct stz_option *const excluded_options[] = {
        &pid_option, &wall_option, &alloc_option, &unwind_option, &backend_option, NULL};
    bool has_frequency = stz_option_values_contains(&invocation->options, &frequency_option);
    struct stz_vm_recorder_options options = {.period_ns =
                                                  has_frequency ? common_options->period_ns : 0,
                                              .duration_ns = common_options->duration_ns,
                                              .on_started = commit_output,
                                              .on_warning = print_warning,
                                              .context = output};
    STZ_TRY(stz_invocation_read_vm_options(invocation, excluded_options, &options));
    STZ_TRY(stz_vm_recorder_run(&options, writer));
    return finish_output(invocation, &output->file, true);
}

static struct stz_error *run_record(struct stz_invocation *invocation)
{
    STZ_SCOPED(record_output) output = {0};
    struct stz_recorder_options options = {
        .on_started = commit_output, .on_warning = print_warning, .context = &output};
    STZ_TRY(read_options(invocation, &options));
    STZ_TRY(open_output(invocation, &output));
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(output.file.sink, NULL, &writer));
    if (stz_option_values_contains(&invocation->options, &stz_cli_option_vm_service))
        return record_vm_service(invocation, &options, &output, writer);

    struct stz_recorder_result result;
    STZ_AUTO(stz_error) *error = stz_recorder_run(&options, writer, &result);
    invocation->exit_status = result.exit_status;
    if (!error)
        error = finish_output(invocation, &output.file, result.is_fragmented);
    if (error && !result.exit_status)
        invocation->exit_status = STZ_EXIT_FAILURE;
    if (result.running_pid)
        stz_cli_print_message("the recording has ended; the program is still running as process %d",
                              result.running_pid);
    if (error)
        stz_cli_print_message("%s", error->message);
    if (result.fatal_signal)
        raise_fatal_signal(result.fatal_signal);
    return NULL;
}

const struct stz_command stz_cli_record_command = {
    .name = "record",
    .synopsis = "[-o OUT] [--wall] [--alloc[=BYTES]] {PROGRAM [ARGUMENT...] | -p PID}",
    .summary = "profile a program's CPU time, waits and allocations",
    .description =
        "Runs a program, or attaches to one, and samples every thread of it and of its children. "
        "It needs no privileges and no frame pointers, and the capture is complete however the "
        "program terminates. The exit status is the program's. Without -o it writes " DEFAULT_OUTPUT
        ", and keeps an earlier one as " DEFAULT_OUTPUT ".old.\n"
        "Reports show CPU time, with --wall the elapsed time, or with --alloc the bytes allocated. "
        "--value selects among cpu, samples, wall, off_cpu, alloc_space and alloc_objects.\n",
    .examples =
        (const struct stz_command_example[]){
            {"record -o run.stz -- make -j8", "Profile a build, including its child processes."},
            {"record --wall -p 1234 --duration 10s", "See where a running server waits."},
            {"record --vm-service http://127.0.0.1:8181/TOKEN=/",
             "Profile a running Dart program."},
            {"record -o heap.stz --alloc -- ./server", "Sample allocations too."},
            {"top heap.stz --live", "Then list the allocations that were never freed."},
            {0}},
    .options = (const struct stz_option *const[]){&stz_cli_option_output, &pid_option,
                                                  &duration_option, &frequency_option, &wall_option,
                                                  &alloc_option, &unwind_option, &backend_option,
                                                  &stz_cli_option_vm_service,
                                                  &stz_cli_option_trace_class, NULL},
    .flags = STZ_COMMAND_RUNS_PROGRAM,
    .run = run_record,
};
