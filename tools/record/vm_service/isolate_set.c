/* Polls each isolate at its preferred interval, or sooner if the VM's ring buffer requires it. */
#include "tools/record/vm_service/isolate_set.h"

#include "tools/record/vm_service/ring_buffer.h"

/* A paused isolate waits for the next check, so a VM that pauses them is checked more often. */
#define PAUSE_CHECK_INTERVAL_NS (100 * STZ_NS_PER_MS)
#define DEFAULT_CHECK_INTERVAL_NS (250 * STZ_NS_PER_MS)
/* A check interrupts the isolate, so its interval grows with the isolate's age, up to this. */
#define MAX_CHECK_INTERVAL_NS STZ_NS_PER_SECOND
enum { AGE_TO_CHECK_INTERVAL_RATIO = 4 };
/* Long enough for getVM to reveal a lost connection before an isolate reaches the limit. */
#define RETRY_INTERVAL_NS (250 * STZ_NS_PER_MS)
/* In the final poll, an isolate that does not report its state by then is blocked. */
#define BLOCKED_TIMEOUT_NS (5 * STZ_NS_PER_SECOND)

#define EXIT_REASON "it exited between two polls; dart run --pause-isolates-on-exit makes it wait"

/* Each isolate can have another name. After this many notes, warnings omit it. */
enum { MAX_NOTE_COUNT = 20 };
enum { MAX_FAILURE_COUNT = 4 };
/* Each pending request has two file descriptors. */
enum { MAX_PENDING_REQUESTS = 256 };

void stz_vm_isolate_set_deinit(struct stz_vm_isolate_set *set)
{
    STZ_EACH (isolate, &set->isolates)
        stz_vm_isolate_destroy(*isolate);
    stz_pool_deinit(&set->pool);
}

static bool pauses_isolates(const struct stz_vm_isolate_set *set)
{
    return set->session->flags.pauses_on_start || set->session->flags.pauses_on_exit;
}

int64_t stz_vm_isolate_set_get_check_interval(const struct stz_vm_isolate_set *set)
{
    return pauses_isolates(set) ? PAUSE_CHECK_INTERVAL_NS : DEFAULT_CHECK_INTERVAL_NS;
}

/* Returns whether all samples of `isolate` that belong to the recording have been fetched. */
static bool has_all_samples(const struct stz_vm_isolate_set *set,
                            const struct stz_vm_isolate *isolate)
{
    return isolate->is_complete || (set->stop_time && isolate->fetched_until >= set->stop_time);
}

static struct stz_error *report_loss(struct stz_vm_isolate_set *set,
                                     const struct stz_vm_isolate *isolate, const char *reason)
{
    if (has_all_samples(set, isolate))
        return NULL;
    STZ_SCOPED(stz_pool) pool = {0};
    const char *message =
        set->session->merger.note_keys.count < MAX_NOTE_COUNT
            ? stz_pool_format_string(&pool, "the last samples of the isolate '%s' are missing: %s",
                                     isolate->reference.name, reason)
            : stz_pool_format_string(&pool, "the last samples of further isolates are missing: %s",
                                     reason);
    return stz_vm_session_report_warning(set->session, message);
}

struct stz_error *stz_vm_isolate_set_report_losses(struct stz_vm_isolate_set *set,
                                                   const char *reason)
{
    STZ_EACH (isolate, &set->isolates)
        STZ_TRY(report_loss(set, *isolate, (*isolate)->is_collected ? EXIT_REASON : reason));
    return NULL;
}

/* ---- The list of isolates ---- */

/* The isolates of a group share their classes, and whether those are traced. */
static struct stz_error *inherit_classes(const struct stz_vm_isolate_set *set,
                                         struct stz_vm_isolate *isolate)
{
    STZ_EACH (element, &set->isolates) {
        const struct stz_vm_isolate *other = *element;
        if (isolate->has_classes || !other->has_classes || !other->reference.group_number ||
            other->reference.group_number != isolate->reference.group_number)
            continue;
        isolate->has_classes = true;
        isolate->traced_class_count = other->traced_class_count;
        return STZ_APPEND(&isolate->pool, &isolate->classes, other->classes.items,
                          other->classes.count);
    }
    return NULL;
}

static struct stz_error *mark_listed(struct stz_vm_isolate_set *set,
                                     const struct stz_vm_isolate_reference *reference)
{
    STZ_EACH (isolate, &set->isolates) {
        if ((*isolate)->reference.number == reference->number) {
            (*isolate)->is_listed = true;
            return NULL;
        }
    }
    if (set->has_final_list)
        return NULL;
    STZ_TRY(STZ_EXTEND(&set->pool, &set->isolates, set->isolates.count + 1));
    struct stz_error *error =
        stz_vm_isolate_create(set->session, reference, &STZ_LAST(&set->isolates));
    if (error) {
        stz_vm_isolate_destroy(set->isolates.items[--set->isolates.count]);
        return error;
    }
    STZ_LAST(&set->isolates)->is_listed = true;
    return inherit_classes(set, STZ_LAST(&set->isolates));
}

/* Isolate.spawnUri also names its isolates "main". If several have that name, none is marked. */
static void mark_main_isolate(struct stz_vm_isolate_set *set)
{
    struct stz_vm_isolate *main_isolate = NULL;
    STZ_EACH (isolate, &set->isolates) {
        if (strcmp((*isolate)->reference.name, "main") != 0)
            continue;
        if (main_isolate)
            return;
        main_isolate = *isolate;
    }
    if (main_isolate)
        main_isolate->is_main = true;
}

struct stz_error *stz_vm_isolate_set_update_list(struct stz_vm_isolate_set *set,
                                                 const struct stz_vm_response *response)
{
    STZ_EACH (isolate, &set->isolates)
        (*isolate)->is_listed = false;
    STZ_EACH (reference, &response->isolates)
        STZ_TRY(mark_listed(set, reference));
    if (!set->has_had_isolates)
        mark_main_isolate(set);
    set->has_had_isolates |= set->isolates.count > 0;

    for (size_t i = set->isolates.count; i-- > 0;) {
        struct stz_vm_isolate *isolate = set->isolates.items[i];
        /* A response with samples may still be in transit. */
        if (isolate->is_listed ||
            (isolate->step == STZ_VM_STEP_CPU_SAMPLES &&
             stz_clock_read_ns(CLOCK_MONOTONIC) - isolate->step_time < BLOCKED_TIMEOUT_NS))
            continue;
        STZ_TRY(report_loss(set, isolate, EXIT_REASON));
        stz_vm_isolate_destroy(isolate);
        set->isolates.items[i] = STZ_LAST(&set->isolates);
        set->isolates.count--;
    }
    return NULL;
}

/* ---- Polls ---- */

static bool has_class(const struct stz_vm_isolate_set *set, uint64_t number)
{
    STZ_EACH (isolate, &set->isolates)
        STZ_EACH (traced_class, &(*isolate)->classes)
            if (traced_class->number == number)
                return true;
    return false;
}

/* Checks the names to trace, the first time that the classes of all isolates are known. */
static struct stz_error *check_class_names(struct stz_vm_isolate_set *set)
{
    const struct stz_vm_recorder_options *options = set->session->options;
    if (set->has_checked_classes || !set->isolates.count)
        return NULL;
    STZ_EACH (isolate, &set->isolates)
        if (!(*isolate)->has_classes)
            return NULL;
    set->has_checked_classes = true;
    for (size_t i = 0; i < options->class_count; i++)
        if (!has_class(set, i + 1))
            return stz_error_create(STZ_ERROR_NOT_FOUND,
                                    "--trace-class: the program has no class named '%s'",
                                    options->class_names[i]);
    return NULL;
}

static struct stz_error *start_poll_if_due(const struct stz_vm_isolate_set *set,
                                           struct stz_vm_isolate *isolate, int64_t max_interval_ns)
{
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC), idle_ns = now - isolate->poll_time;
    if (isolate->is_collected || (isolate->failure_count && idle_ns < RETRY_INTERVAL_NS))
        return NULL;
    if (set->stop_time)
        return has_all_samples(set, isolate) ? NULL : stz_vm_isolate_start_poll(isolate, true);
    bool needs_samples =
        !isolate->is_complete &&
        now - isolate->fetch_time >= STZ_MIN(isolate->interval_ns, max_interval_ns);
    int64_t check_interval_ns = (now - isolate->creation_time) / AGE_TO_CHECK_INTERVAL_RATIO;
    check_interval_ns =
        STZ_MAX(PAUSE_CHECK_INTERVAL_NS, STZ_MIN(check_interval_ns, MAX_CHECK_INTERVAL_NS));
    bool needs_check =
        !isolate->poll_time || (pauses_isolates(set) && idle_ns >= check_interval_ns);
    return needs_samples || needs_check ? stz_vm_isolate_start_poll(isolate, needs_samples) : NULL;
}

struct stz_error *stz_vm_isolate_set_run_polls(struct stz_vm_isolate_set *set)
{
    size_t pending_count = 0;
    double slots_per_second = 0;
    STZ_EACH (element, &set->isolates) {
        struct stz_vm_isolate *isolate = *element;
        if (isolate->request && isolate->request->is_complete) {
            STZ_TRY(stz_vm_isolate_handle_response(isolate));
            if (isolate->failure_count == MAX_FAILURE_COUNT)
                return STZ_MOVE(isolate->error);
        }
        pending_count += isolate->request != NULL;
        slots_per_second += isolate->slots_per_second;
    }
    STZ_TRY(check_class_names(set));
    int64_t max_interval_ns = stz_vm_ring_compute_max_interval(
        &set->session->flags, set->session->ring_capacity, set->isolates.count, slots_per_second);
    STZ_EACH (isolate, &set->isolates) {
        if ((*isolate)->request || pending_count >= MAX_PENDING_REQUESTS)
            continue;
        STZ_TRY(start_poll_if_due(set, *isolate, max_interval_ns));
        pending_count += (*isolate)->request != NULL;
    }
    return NULL;
}

bool stz_vm_isolate_set_has_main_exited(const struct stz_vm_isolate_set *set)
{
    STZ_EACH (isolate, &set->isolates)
        if ((*isolate)->is_main && (*isolate)->has_exited)
            return true;
    return false;
}

bool stz_vm_isolate_set_is_drained(const struct stz_vm_isolate_set *set)
{
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC);
    if (!set->has_final_list)
        return false;
    STZ_EACH (element, &set->isolates) {
        const struct stz_vm_isolate *isolate = *element;
        int64_t timeout_ns = isolate->step == STZ_VM_STEP_PAUSE_EVENT ? BLOCKED_TIMEOUT_NS
                                                                      : STZ_VM_REQUEST_TIMEOUT_NS;
        if (isolate->request ? now - STZ_MAX(isolate->step_time, set->stop_time) < timeout_ns
                             : !isolate->is_collected && !has_all_samples(set, isolate))
            return false;
    }
    return true;
}
