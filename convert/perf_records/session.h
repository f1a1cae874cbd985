/* The state that the components of one decoder share. */
#ifndef STZ_CONVERT_PERF_RECORDS_SESSION_H
#define STZ_CONVERT_PERF_RECORDS_SESSION_H

#include "convert/perf_records/header.h"
#include "native/address_space.h"

/* Each becomes at most one note in the capture. session.c has the messages. */
enum stz_perf_warning {
    STZ_PERF_WARNING_NO_SAMPLES,
    STZ_PERF_WARNING_NO_BUILD_IDS,
    STZ_PERF_WARNING_HIDDEN_KERNEL,
    STZ_PERF_WARNING_GUEST_FRAMES,
    STZ_PERF_WARNING_HARDWARE_TRACE,
    STZ_PERF_WARNING_DEFERRED_STACKS,
    STZ_PERF_WARNING_CANNOT_UNWIND,
    STZ_PERF_WARNING_TOO_MANY_EVENTS,
    STZ_PERF_WARNING_MISSING_JIT_FILE,
    STZ_PERF_WARNING_LOST_TASK_RECORDS,
    STZ_PERF_WARNING_JITDUMP_CLOCK,
    STZ_PERF_WARNING_DAMAGED_JIT_FILE,
    STZ_PERF_WARNING_COUNT,
};

/* Where the records come from. */
struct stz_perf_origin {
    const struct stz_import_options *options; /* never NULL */
    const char *path;                         /* of the recording; NULL if it has none */
    int fd;                                   /* of the recording; -1 if it has none */
    bool is_live; /* they are from the recorder's events, and the processes are still running */
};

/* Returns the origin of the recorder's sessions. */
struct stz_perf_origin stz_perf_get_live_origin(void);

struct stz_perf_session {
    struct stz_pool pool; /* for memory that is needed until the session ends */
    struct stz_perf_origin origin;
    struct stz_writer *writer;
    struct stz_perf_header header;
    struct stz_symbolizer *symbolizer;
    struct stz_address_space *address_space;
    stz_id source_id; /* 0 until stz_perf_session_add_source is called */
    bool warnings[STZ_PERF_WARNING_COUNT];
};

/* Writes a note for each warning that is set in `session`. Fails if the writer fails. */
STZ_MUST_USE struct stz_error *
stz_perf_session_add_warning_notes(const struct stz_perf_session *session);

#endif
