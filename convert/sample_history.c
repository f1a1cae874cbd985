/*
 * A thread's samples almost always arrive in time order, so a new one costs a comparison and an
 * append. Only the others go into a hash map.
 */
#include "convert/sample_history.h"

void stz_sample_history_deinit(struct stz_sample_history *history)
{
    stz_pool_deinit(&history->pool);
}

void stz_sample_history_begin_document(struct stz_sample_history *history)
{
    history->latest_owner = ++history->document;
    history->overlapping_lost_count = 0;
}

static struct stz_error *intern_thread(struct stz_sample_history *history,
                                       const struct stz_sample_identity *identity,
                                       struct stz_thread_history **thread)
{
    struct {
        uint64_t pid, thread;
    } key = {identity->pid, identity->thread};
    STZ_TRY(
        STZ_INTERN_WITH_HINT(&history->pool, &history->thread_keys, &key, &history->thread_index));
    STZ_TRY(STZ_EXTEND(&history->pool, &history->threads, history->thread_keys.count));
    *thread = &history->threads.items[history->thread_index];
    return NULL;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t left_time = *(const uint64_t *)left, right_time = *(const uint64_t *)right;
    return (left_time > right_time) - (left_time < right_time);
}

/* Handles a repeated sample that was first seen in the document `owner`. */
static enum stz_sample_occurrence add_repetition(struct stz_sample_history *history, uint32_t owner)
{
    history->latest_owner = owner;
    if (owner == history->document)
        return STZ_OCCURRENCE_IN_CURRENT_DOCUMENT;
    struct stz_document_loss *loss =
        owner < history->losses.count ? &history->losses.items[owner] : NULL;
    if (loss && loss->overlapping_document != history->document) {
        loss->overlapping_document = history->document;
        history->overlapping_lost_count += loss->lost_count;
    }
    return STZ_OCCURRENCE_IN_EARLIER_DOCUMENT;
}

struct stz_error *stz_sample_history_add_sample(struct stz_sample_history *history,
                                                const struct stz_sample_identity *identity,
                                                enum stz_sample_occurrence *occurrence)
{
    *occurrence = STZ_OCCURRENCE_FIRST;
    history->latest_owner = history->document;
    if (!identity->object) {
        struct stz_thread_history *thread;
        STZ_TRY(intern_thread(history, identity, &thread));
        stz_u64_vector *times = &thread->times;
        uint64_t time = (uint64_t)identity->time;
        if (!times->count || time > STZ_LAST(times)) {
            STZ_TRY(STZ_PUSH(&history->pool, &thread->owners, history->document));
            return STZ_PUSH(&history->pool, times, time);
        }
        const uint64_t *match =
            bsearch(&time, times->items, times->count, sizeof time, compare_times);
        if (match) {
            *occurrence = add_repetition(history, thread->owners.items[match - times->items]);
            return NULL;
        }
    }
    uint32_t index;
    STZ_TRY(STZ_INTERN(&history->pool, &history->unordered_samples, identity, &index));
    if (index == history->unordered_owners.count)
        return STZ_PUSH(&history->pool, &history->unordered_owners, history->document);
    *occurrence = add_repetition(history, history->unordered_owners.items[index]);
    return NULL;
}

/* The count is stored with the owner of a sample, so that a later repetition of that finds it. */
struct stz_error *stz_sample_history_add_lost_samples(struct stz_sample_history *history,
                                                      uint64_t *lost_count)
{
    *lost_count -= STZ_MIN(*lost_count, history->overlapping_lost_count);
    STZ_TRY(STZ_EXTEND(&history->pool, &history->losses, (size_t)history->latest_owner + 1));
    history->losses.items[history->latest_owner].lost_count += *lost_count;
    return NULL;
}
