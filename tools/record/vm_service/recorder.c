/*
 * The main loop of a VM service recording. It configures the VM's profiler, lists the isolates
 * periodically while they are polled, and finally restores what it changed.
 */
#include "tools/record/vm_service/recorder.h"

#include "tools/record/vm_service/isolate_set.h"
#include "tools/record/vm_service/ring_buffer.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* The resolution of all timers. */
#define LOOP_INTERVAL_NS (10 * STZ_NS_PER_MS)
#define RESTORE_TIMEOUT_NS (5 * STZ_NS_PER_SECOND)

struct recorder {
    struct stz_pool pool;
    struct stz_vm_session session;
    struct stz_vm_isolate_set set;
    int signal_fd;
    struct stz_vm_request *list_request; /* the pending getVM, or NULL */
    int64_t list_time;                   /* when the latest getVM started */
    struct stz_error *connection_error;  /* why getVM failed, or NULL */
    bool has_enabled_profiler;
    int64_t original_period_us; /* 0 unless the period has been changed */
};

static void recorder_deinit(struct recorder *recorder)
{
    stz_vm_isolate_set_deinit(&recorder->set);
    stz_vm_request_destroy(recorder->list_request);
    stz_vm_client_destroy(recorder->session.client);
    stz_vm_merger_deinit(&recorder->session.merger);
    stz_error_destroy(recorder->connection_error);
    if (recorder->signal_fd >= 0)
        close(recorder->signal_fd);
    stz_pool_deinit(&recorder->pool);
}

static struct stz_error *open_signal_fd(struct recorder *recorder)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup_action;
    if (sigaction(SIGHUP, NULL, &hangup_action) == 0 && hangup_action.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    recorder->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return recorder->signal_fd < 0 ? stz_error_from_errno("signalfd") : NULL;
}

static bool receive_signal(const struct recorder *recorder)
{
    struct signalfd_siginfo information;
    return read(recorder->signal_fd, &information, sizeof information) > 0;
}

/* ---- The settings of the VM ---- */

/* Sends `call`, whose result is a Success. */
static struct stz_error *send_command(struct recorder *recorder, const char *call,
                                      int64_t timeout_ns)
{
    STZ_SCOPED(stz_vm_response) response = {0};
    return stz_vm_session_call_method(&recorder->session, call, timeout_ns, "Success", &response);
}

static struct stz_error *set_period(struct recorder *recorder, int64_t period_us,
                                    int64_t timeout_ns)
{
    const char *call = stz_pool_format_string(
        &recorder->pool, "setFlag?name=profile_period&value=%" PRId64, period_us);
    return send_command(recorder, call, timeout_ns);
}

static struct stz_error *configure_vm(struct recorder *recorder)
{
    struct stz_vm_session *session = &recorder->session;
    STZ_SCOPED(stz_vm_response) flag_list = {0};
    STZ_SCOPED(stz_vm_response) timestamp = {0};
    STZ_TRY(stz_vm_session_call_method(session, "getFlagList", STZ_VM_REQUEST_TIMEOUT_NS,
                                       "FlagList", &flag_list));
    session->flags = flag_list.flags;
    session->ring_capacity = stz_vm_ring_get_capacity(&session->flags);

    /* Until the VM has responded and is about to be changed, a signal just terminates `record`. */
    STZ_TRY(open_signal_fd(recorder));
    int64_t period_us = session->options->period_ns / STZ_NS_PER_US;
    if (period_us && period_us != session->flags.period_us) {
        STZ_TRY(set_period(recorder, period_us, STZ_VM_REQUEST_TIMEOUT_NS));
        recorder->original_period_us = session->flags.period_us;
        session->flags.period_us = period_us;
    }
    if (session->flags.is_profiler_disabled) {
        STZ_TRY(
            send_command(recorder, "setFlag?name=profiler&value=true", STZ_VM_REQUEST_TIMEOUT_NS));
        recorder->has_enabled_profiler = true;
    }
    STZ_TRY(stz_vm_session_call_method(session, "getVMTimelineMicros", STZ_VM_REQUEST_TIMEOUT_NS,
                                       "Timestamp", &timestamp));
    session->start_time = timestamp.time;
    return NULL;
}

/* Disables tracing in the group of `isolate`, and marks the group's isolates as untraced. */
static struct stz_error *stop_tracing(struct recorder *recorder, struct stz_vm_isolate *isolate)
{
    /* A pending request may have enabled one more class. */
    size_t count = isolate->traced_class_count + (isolate->step == STZ_VM_STEP_TRACE_CLASS);
    for (size_t i = 0; i < count; i++)
        STZ_TRY(send_command(recorder,
                             stz_vm_isolate_format_trace_call(isolate, &recorder->pool,
                                                              isolate->classes.items[i].id, false),
                             RESTORE_TIMEOUT_NS));
    STZ_EACH (other, &recorder->set.isolates)
        if (count && isolate->reference.group_number &&
            (*other)->reference.group_number == isolate->reference.group_number)
            (*other)->traced_class_count = 0;
    isolate->traced_class_count = 0;
    return NULL;
}

/* Prints `error`, if any, as a warning. Takes ownership of it. The capture is not affected. */
static void warn_if_not_restored(struct recorder *recorder, struct stz_error *error)
{
    const struct stz_vm_recorder_options *options = recorder->session.options;
    STZ_AUTO(stz_error) *warning = stz_vm_client_redact_error(
        recorder->session.client,
        stz_error_add_context(error, "a setting of the VM was not restored"));
    if (warning)
        options->on_warning(options->context, warning->message);
}

static void restore_vm(struct recorder *recorder)
{
    /* Idle isolates come first, since one with a pending request may be blocked. */
    for (int has_request = false; has_request <= true; has_request++)
        STZ_EACH (isolate, &recorder->set.isolates)
            if (((*isolate)->request != NULL) == has_request && !(*isolate)->is_collected &&
                (!(*isolate)->has_exited || (*isolate)->is_main))
                warn_if_not_restored(recorder, stop_tracing(recorder, *isolate));
    if (recorder->has_enabled_profiler)
        warn_if_not_restored(recorder, send_command(recorder, "setFlag?name=profiler&value=false",
                                                    RESTORE_TIMEOUT_NS));
    if (recorder->original_period_us)
        warn_if_not_restored(
            recorder, set_period(recorder, recorder->original_period_us, RESTORE_TIMEOUT_NS));
    /* The VM may exit before it responds, so a failure is normal. */
    STZ_EACH (isolate, &recorder->set.isolates)
        if ((*isolate)->is_main && (*isolate)->is_complete)
            stz_error_destroy(send_command(
                recorder, stz_vm_isolate_format_call(*isolate, &recorder->pool, "resume"),
                RESTORE_TIMEOUT_NS));
}

/* ---- The main loop ---- */

/* Handles the response to getVM, and sends the next one when it is due. */
static struct stz_error *list_isolates(struct recorder *recorder, int64_t now)
{
    struct stz_vm_isolate_set *set = &recorder->set;
    if (recorder->list_request && recorder->list_request->is_complete) {
        STZ_AUTO(stz_vm_request) *request = STZ_MOVE(recorder->list_request);
        STZ_SCOPED(stz_vm_response) response = {0};
        recorder->connection_error = stz_vm_client_redact_error(
            recorder->session.client,
            stz_error_add_context(stz_vm_request_read_response(request, "VM", &response), "getVM"));
        if (recorder->connection_error)
            return NULL;
        STZ_TRY(stz_vm_isolate_set_update_list(set, &response));
        set->has_final_list = set->stop_time && recorder->list_time >= set->stop_time;
    }
    if (recorder->list_request ||
        now - recorder->list_time < stz_vm_isolate_set_get_check_interval(set))
        return NULL;
    recorder->list_time = now;
    return stz_vm_client_start_request(recorder->session.client, "getVM", STZ_VM_REQUEST_TIMEOUT_NS,
                                       &recorder->list_request);
}

/* Returns after the final polls, after a second signal, or when the connection is lost. */
static struct stz_error *poll_until_stopped(struct recorder *recorder)
{
    struct stz_vm_isolate_set *set = &recorder->set;
    int64_t duration_ns = recorder->session.options->duration_ns;
    int64_t start_time = stz_clock_read_ns(CLOCK_MONOTONIC);
    /* The first list is read synchronously, so that even the shortest recording polls once. */
    STZ_SCOPED(stz_vm_response) first_list = {0};
    STZ_TRY(stz_vm_session_call_method(&recorder->session, "getVM", STZ_VM_REQUEST_TIMEOUT_NS, "VM",
                                       &first_list));
    STZ_TRY(stz_vm_isolate_set_update_list(set, &first_list));
    for (;;) {
        int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC);
        bool has_signal = receive_signal(recorder);
        if (set->stop_time && has_signal)
            return NULL;
        if (!set->stop_time && (has_signal || (duration_ns && now - start_time >= duration_ns) ||
                                stz_vm_isolate_set_has_main_exited(set)))
            set->stop_time = now;
        STZ_TRY(stz_vm_isolate_set_run_polls(set));
        STZ_TRY(list_isolates(recorder, now));
        if (recorder->connection_error || stz_vm_isolate_set_is_drained(set))
            return NULL;
        STZ_TRY(stz_vm_client_run_requests(recorder->session.client, recorder->signal_fd,
                                           LOOP_INTERVAL_NS));
    }
}

static struct stz_error *report_gaps(struct recorder *recorder)
{
    const char *reason = "it did not respond; it may be blocked in native code";
    if (recorder->connection_error)
        reason = stz_pool_format_string(&recorder->pool,
                                        "the program exited or the connection was lost (%s)%s",
                                        recorder->connection_error->message,
                                        recorder->session.flags.pauses_on_exit
                                            ? ""
                                            : "; dart run --pause-isolates-on-exit makes it wait");
    STZ_TRY(stz_check_allocation(reason));
    if (!recorder->session.has_started)
        return stz_error_create(STZ_ERROR_IO, "no isolate returned samples: %s",
                                recorder->connection_error
                                    ? reason
                                    : "none has started, or all are blocked in native code");
    STZ_TRY(stz_vm_isolate_set_report_losses(&recorder->set, reason));
    if (stz_writer_get_sample_count(recorder->session.merger.writer))
        return NULL;
    return stz_vm_session_report_warning(
        &recorder->session, "the VM took no samples: all isolates were idle or paused");
}

/* Notes `error`, which the caller keeps, in the capture. */
static struct stz_error *note_failure(struct recorder *recorder, const struct stz_error *error)
{
    const char *text =
        stz_pool_format_string(&recorder->pool, "the recording ended early: %s", error->message);
    STZ_TRY(stz_check_allocation(text));
    return stz_vm_merger_add_note(&recorder->session.merger, STZ_NOTE_WARNING, text, &(bool){0});
}

struct stz_error *stz_vm_recorder_run(const struct stz_vm_recorder_options *options,
                                      struct stz_writer *writer)
{
    STZ_SCOPED(recorder) recorder = {.session = {.options = options, .merger.writer = writer},
                                     .signal_fd = -1};
    struct stz_vm_session *session = recorder.set.session = &recorder.session;
    STZ_TRY(stz_vm_client_create(options->url, &session->client));
    struct stz_error *error = configure_vm(&recorder);
    if (!error)
        error = poll_until_stopped(&recorder);
    if (!error)
        error = report_gaps(&recorder);
    error = stz_error_add_context(stz_vm_client_redact_error(session->client, error), "%s",
                                  stz_vm_client_get_origin(session->client));
    if (session->has_started && error) {
        stz_error_destroy(note_failure(&recorder, error));
        stz_error_destroy(stz_writer_finish(writer));
    } else if (session->has_started) {
        error = stz_writer_finish(writer);
    }
    if (!recorder.connection_error)
        restore_vm(&recorder);
    return error;
}
