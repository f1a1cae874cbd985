/* The isolates of a recording: tracks the VM's list of them, and schedules their polls. */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_ISOLATE_SET_H
#define STZ_TOOLS_RECORD_VM_SERVICE_ISOLATE_SET_H

#include "tools/record/vm_service/isolate_poller.h"

/* Set `session`, and zero the other fields. Times are on the local monotonic clock. */
struct stz_vm_isolate_set {
    struct stz_vm_session *session;
    struct stz_pool pool;
    STZ_VECTOR(struct stz_vm_isolate *) isolates;
    int64_t stop_time;   /* when the user of the set requested the final polls, or 0 */
    bool has_final_list; /* set by the user: no later isolate belongs to the recording */
    bool has_had_isolates;
    bool has_checked_classes;
};

/* Cancels the requests of `set`, and frees its memory. */
void stz_vm_isolate_set_deinit(struct stz_vm_isolate_set *set);

/* Returns the time in nanoseconds between two checks for new and paused isolates of `set`. */
int64_t stz_vm_isolate_set_get_check_interval(const struct stz_vm_isolate_set *set);

/*
 * Adds the new isolates of `response`, the result of getVM, to `set`. Removes those that no longer
 * exist, with a warning if samples were lost. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *
stz_vm_isolate_set_update_list(struct stz_vm_isolate_set *set,
                               const struct stz_vm_response *response);

/*
 * Handles the complete requests of `set`, and starts the polls that are due. Fails if the polls of
 * an isolate fail repeatedly, or if a class to trace does not exist.
 */
STZ_MUST_USE struct stz_error *stz_vm_isolate_set_run_polls(struct stz_vm_isolate_set *set);

/* Returns whether the main isolate of `set` has reached its exit. */
bool stz_vm_isolate_set_has_main_exited(const struct stz_vm_isolate_set *set);

/* Returns whether every final poll of `set` has ended or timed out. */
bool stz_vm_isolate_set_is_drained(const struct stz_vm_isolate_set *set);

/*
 * Warns about each isolate of `set` whose last samples have not been fetched, because of `reason`.
 * Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_vm_isolate_set_report_losses(struct stz_vm_isolate_set *set,
                                                                const char *reason);

#endif
