/* Implements synchronous calls, the start of the output, and warnings. */
#include "tools/record/vm_service/session.h"

struct stz_error *stz_vm_request_read_response(struct stz_vm_request *request,
                                               const char *expected_type,
                                               struct stz_vm_response *response)
{
    STZ_TRY(stz_vm_request_take_error(request));
    STZ_TRY(stz_vm_response_read_file(response, request->path));
    return stz_vm_response_check_type(response, expected_type);
}

struct stz_error *stz_vm_session_call_method(struct stz_vm_session *session, const char *call,
                                             int64_t timeout_ns, const char *expected_type,
                                             struct stz_vm_response *response)
{
    STZ_TRY(stz_check_allocation(call));
    STZ_AUTO(stz_vm_request) *request = NULL;
    STZ_TRY(stz_vm_client_start_request(session->client, call, timeout_ns, &request));
    while (!request->is_complete)
        STZ_TRY(stz_vm_client_run_requests(session->client, -1, timeout_ns));
    return stz_error_add_context(stz_vm_request_read_response(request, expected_type, response),
                                 "%s", call);
}

struct stz_error *stz_vm_session_start_output(struct stz_vm_session *session)
{
    const struct stz_vm_recorder_options *options = session->options;
    struct stz_vm_merger *merger = &session->merger;
    if (session->has_started)
        return NULL;
    for (size_t i = 0; i < options->class_count; i++) {
        struct stz_name name = {STZ_NAME_CLASS, merger->source, .number = i + 1,
                                .text = options->class_names[i]};
        STZ_TRY(stz_writer_add_name(merger->writer, &name));
    }
    if (!session->flags.pauses_on_exit)
        STZ_TRY(stz_vm_merger_add_note(merger, STZ_NOTE_COMMENT,
                                       "the VM ran without --pause-isolates-on-exit, so an isolate "
                                       "that started and exited between two polls is missing",
                                       &(bool){0}));
    if (options->class_count)
        STZ_TRY(stz_vm_merger_add_note(
            merger, STZ_NOTE_COMMENT,
            "once its sample buffer has been full, the VM sometimes overwrites recent samples "
            "undetectably, so allocation counts can be slightly low",
            &(bool){0}));
    STZ_TRY(stz_writer_flush(merger->writer));
    STZ_TRY(options->on_started(options->context));
    session->has_started = true;
    return NULL;
}

struct stz_error *stz_vm_session_report_warning(struct stz_vm_session *session, const char *message)
{
    STZ_TRY(stz_check_allocation(message));
    bool is_new;
    STZ_TRY(stz_vm_merger_add_note(&session->merger, STZ_NOTE_WARNING, message, &is_new));
    if (is_new)
        session->options->on_warning(session->options->context, message);
    return NULL;
}
