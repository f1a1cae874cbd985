/* Pairs begin and end events into spans, sorts the spans, and sweeps over their boundaries. */
#include "convert/spans.h"

#include "util/sort.h"

struct sweep {
    struct stz_pool pool;
    struct stz_span_visitor *visitor;
    int64_t time;
    /* The open spans, outermost first. */
    stz_u32_vector frames;
    stz_i64_vector end_times;
};

static void sweep_deinit(struct sweep *sweep)
{
    stz_pool_deinit(&sweep->pool);
}

static struct stz_error *check_depth(size_t open_count)
{
    return open_count < STZ_MAX_STACK_DEPTH
               ? NULL
               : stz_error_from_limit("the nesting of spans", STZ_MAX_STACK_DEPTH);
}

/* Sets the end time of the innermost match of `end` among the `open_indices` into `events`. */
static void end_span(struct sweep *sweep, struct stz_span_event *events,
                     stz_u64_vector *open_indices, const struct stz_span_event *end)
{
    size_t depth = open_indices->count;
    while (depth && end->frame != STZ_INNERMOST_FRAME &&
           events[open_indices->items[depth - 1]].frame != end->frame)
        depth--;
    if (!depth) {
        sweep->visitor->repair_count++;
        return;
    }
    uint64_t *match = &open_indices->items[depth - 1];
    events[*match].end_time = end->time;
    memmove(match, match + 1, (open_indices->count-- - depth) * sizeof *match);
}

/* Sets the end time of every begin event. */
static struct stz_error *pair_events(struct sweep *sweep, struct stz_span_event *events,
                                     size_t count)
{
    stz_u64_vector open_indices = {0};
    int64_t previous_time = INT64_MIN, last_time = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        struct stz_span_event *event = &events[i];
        if (event->kind == STZ_SPAN_COMPLETE) {
            last_time = STZ_MAX(last_time, event->end_time);
            continue;
        }
        sweep->visitor->repair_count += event->time < previous_time;
        previous_time = STZ_MAX(previous_time, event->time);
        event->time = event->end_time = previous_time;
        if (event->kind == STZ_SPAN_END) {
            end_span(sweep, events, &open_indices, event);
        } else {
            STZ_TRY(check_depth(open_indices.count));
            STZ_TRY(STZ_PUSH(&sweep->pool, &open_indices, i));
        }
    }
    STZ_EACH (index, &open_indices)
        events[*index].end_time = STZ_MAX(last_time, previous_time);
    sweep->visitor->repair_count += open_indices.count;
    return NULL;
}

/* Lists the nonempty spans by start time, then longest first, then in the order of `events`. */
static struct stz_error *sort_spans(struct stz_pool *pool, const struct stz_span_event *events,
                                    size_t count, stz_sort_entry_vector *order)
{
    for (size_t i = 0; i < count; i++)
        if (events[i].end_time > events[i].time)
            STZ_TRY(STZ_PUSH(pool, order, {(uint64_t)(STZ_MAX_SPAN_TIME - events[i].end_time), i}));
    STZ_TRY(stz_radix_sort_entries(pool, order));
    STZ_EACH (entry, order)
        entry->key = (uint64_t)(STZ_MAX_SPAN_TIME + events[entry->item].time);
    return stz_radix_sort_entries(pool, order);
}

/* A span that outlasts its parent stays open, so each span keeps its complete duration. */
static void remove_ended_spans(struct sweep *sweep)
{
    size_t open_count = 0;
    for (size_t i = 0; i < sweep->frames.count; i++) {
        sweep->frames.items[open_count] = sweep->frames.items[i];
        sweep->end_times.items[open_count] = sweep->end_times.items[i];
        open_count += sweep->end_times.items[i] > sweep->time;
    }
    sweep->frames.count = sweep->end_times.count = open_count;
}

/* Visits the intervals before `time`. */
static struct stz_error *advance_sweep(struct sweep *sweep, int64_t time)
{
    while (sweep->frames.count && sweep->time < time) {
        int64_t end_time = time;
        STZ_EACH (span_end, &sweep->end_times)
            end_time = STZ_MIN(end_time, *span_end);
        struct stz_span_interval interval = {sweep->time, end_time - sweep->time,
                                             sweep->frames.items, sweep->frames.count};
        STZ_TRY(sweep->visitor->visit(sweep->visitor->context, &interval));
        sweep->time = end_time;
        remove_ended_spans(sweep);
    }
    sweep->time = time;
    return NULL;
}

struct stz_error *stz_spans_visit_intervals(struct stz_span_event *events, size_t count,
                                            struct stz_span_visitor *visitor)
{
    STZ_SCOPED(sweep) sweep = {.visitor = visitor};
    STZ_TRY(pair_events(&sweep, events, count));
    stz_sort_entry_vector order = {0};
    STZ_TRY(sort_spans(&sweep.pool, events, count, &order));
    STZ_EACH (entry, &order) {
        const struct stz_span_event *span = &events[entry->item];
        STZ_TRY(advance_sweep(&sweep, span->time));
        STZ_TRY(check_depth(sweep.frames.count));
        visitor->repair_count +=
            sweep.end_times.count && span->end_time > STZ_LAST(&sweep.end_times);
        STZ_TRY(STZ_PUSH(&sweep.pool, &sweep.frames, span->frame));
        STZ_TRY(STZ_PUSH(&sweep.pool, &sweep.end_times, span->end_time));
    }
    return advance_sweep(&sweep, INT64_MAX);
}
