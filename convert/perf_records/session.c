/* The origin of a live session, and the messages of a session's warnings. */
#include "convert/perf_records/session.h"

/* These are stored in the capture. */
static const char *const warning_messages[STZ_PERF_WARNING_COUNT] = {
    [STZ_PERF_WARNING_NO_SAMPLES] = "perf recorded no samples",
    [STZ_PERF_WARNING_NO_BUILD_IDS] =
        "the recording has no build ids, so the names are right only if the "
        "files have not changed since; record with --buildid-mmap",
    [STZ_PERF_WARNING_HIDDEN_KERNEL] =
        "the recording has no kernel load address, so kernel frames are unsymbolized; record as "
        "root, or with kernel.kptr_restrict=0",
    [STZ_PERF_WARNING_GUEST_FRAMES] =
        "guest frames of virtual machines are omitted; their samples keep only the host frames",
    [STZ_PERF_WARNING_HARDWARE_TRACE] =
        "AUXTRACE data (a hardware trace) is not decoded; convert it to samples with `perf inject "
        "--itrace`",
    [STZ_PERF_WARNING_DEFERRED_STACKS] =
        "some deferred user stacks are missing from the recording; their samples are under "
        "[Truncated]",
    [STZ_PERF_WARNING_CANNOT_UNWIND] =
        "stack copies were not unwound: the architecture is not x86-64, ia32, arm or arm64",
    [STZ_PERF_WARNING_TOO_MANY_EVENTS] =
        "the number of events exceeds the limit on value types; count the samples of an event "
        "without a value type with --value samples --label event=NAME",
    [STZ_PERF_WARNING_MISSING_JIT_FILE] =
        "JIT code is unsymbolized; copy its perf-PID.map or jit-PID.dump to the recording's "
        "directory",
    [STZ_PERF_WARNING_LOST_TASK_RECORDS] =
        "records of context switches or mappings were lost, so some time or names are missing",
    [STZ_PERF_WARNING_JITDUMP_CLOCK] =
        "a jitdump's timestamps are ignored, because its clock differs from that of the samples; "
        "record with -k mono",
    [STZ_PERF_WARNING_DAMAGED_JIT_FILE] =
        "a perf map or jitdump is truncated or malformed, and part of it could not be read",
};

struct stz_perf_origin stz_perf_get_live_origin(void)
{
    static const struct stz_import_options default_options = {sizeof default_options};
    return (struct stz_perf_origin){&default_options, .fd = -1, .is_live = true};
}

struct stz_error *stz_perf_session_add_warning_notes(const struct stz_perf_session *session)
{
    for (size_t i = 0; i < STZ_PERF_WARNING_COUNT; i++) {
        struct stz_note note = {session->source_id, STZ_NOTE_WARNING, .text = warning_messages[i]};
        if (session->warnings[i])
            STZ_TRY(stz_writer_add_note(session->writer, &note));
    }
    return NULL;
}
