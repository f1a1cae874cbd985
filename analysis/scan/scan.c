/* Connects the block pipeline and a report's callbacks to the ordered workers. */
#include "analysis/scan/scan.h"

#include "analysis/scan/block_pipeline.h"
#include "analysis/scan/diff_base.h"
#include "analysis/scan/ordered_workers.h"
#include "util/threads.h"

enum { DEFAULT_MAX_THREADS = 8 }; /* more would only wait for the ordered sections */

enum ordered_section { SYMBOLIZE_SECTION, MERGE_SECTION };
static_assert(MERGE_SECTION + 1 == STZ_ORDERED_SECTION_COUNT, "each section must be entered");

struct scan_worker {
    struct stz_scan_thread thread;
    struct stz_block_pipeline pipeline;
    int64_t absolute_weight_sum; /* of this worker's blocks; bounds the sums in its thread state */
};

struct scan_state {
    const struct stz_scan *scan;
    struct stz_scan_input input;
    STZ_VECTOR(struct stz_chunk *) blocks;
    STZ_VECTOR(struct scan_worker) workers;
    bool has_diff_base;

    /* Modified only in SYMBOLIZE_SECTION. */
    struct stz_profile *profile;
    struct stz_frame_projection *projection;
    struct stz_value_exclusions value_exclusions;

    /* Modified only in MERGE_SECTION. */
    struct stz_totals totals;
    int64_t absolute_weight_sum, diff_base_weight;
};

static void scan_state_deinit(struct scan_state *state)
{
    STZ_EACH (worker, &state->workers)
        stz_block_pipeline_deinit(&worker->pipeline);
}

struct stz_sample stz_scan_thread_read_record(const struct stz_scan_thread *thread,
                                              size_t sample_index)
{
    assert(thread->pipeline->input->options.output == STZ_SCAN_RECORDS);
    return stz_chunk_loader_get_sample(&thread->pipeline->loader, sample_index);
}

static void add_totals(struct stz_totals *sum, const struct stz_totals *addend)
{
    sum->samples += addend->samples;
    sum->weight += addend->weight;
    if (!addend->has_times)
        return;
    sum->first_time =
        sum->has_times ? STZ_MIN(sum->first_time, addend->first_time) : addend->first_time;
    sum->last_time = STZ_MAX(sum->last_time, addend->last_time);
    sum->has_times = true;
}

/* Finishes the worker's block into `*result`, and calls `process_block`. */
static struct stz_error *process_block(const struct stz_scan *scan, struct scan_worker *worker,
                                       struct stz_block_result *result)
{
    STZ_TRY(stz_block_pipeline_finish_block(&worker->pipeline, result));
    STZ_TRY(stz_weight_add_absolute_value(&worker->absolute_weight_sum,
                                          worker->pipeline.selection.absolute_weight_sum));
    if (!scan->process_block || !result->sample_count)
        return NULL;
    return scan->process_block(scan->context, &worker->thread, result);
}

/* Adds the worker's block to the totals, and calls `merge_block`. */
static struct stz_error *merge_block(struct scan_state *state, const struct scan_worker *worker,
                                     const struct stz_block_result *result)
{
    const struct stz_scan *scan = state->scan;
    const struct stz_sample_selection *selection = &worker->pipeline.selection;
    STZ_TRY(
        stz_weight_add_absolute_value(&state->absolute_weight_sum, selection->absolute_weight_sum));
    add_totals(&state->totals, &selection->totals);
    if (state->has_diff_base)
        state->diff_base_weight += stz_block_result_sum_diff_base(result);
    if (scan->merge_block && result->sample_count)
        STZ_TRY(scan->merge_block(scan->context, &worker->thread, result));
    assert(!worker->thread.workspace->scratch->is_in_use);
    return NULL;
}

/* One task of the job. A block that is damaged or has no samples still enters both sections. */
static struct stz_error *scan_block(void *context, struct stz_ordered_workers *workers,
                                    size_t worker_index, size_t block_index)
{
    struct scan_state *state = context;
    struct scan_worker *worker = &state->workers.items[worker_index];
    struct stz_block_pipeline *pipeline = &worker->pipeline;
    struct stz_chunk *chunk = state->blocks.items[block_index];
    const struct stz_query *query = state->input.query;

    STZ_AUTO(stz_error) *prepare_error = stz_block_pipeline_prepare_block(pipeline, chunk);
    bool has_samples = !prepare_error && pipeline->selection.samples.count;

    if (!stz_ordered_workers_enter_section(workers, SYMBOLIZE_SECTION, block_index))
        return NULL;
    if (!prepare_error) {
        state->value_exclusions.sample_count += pipeline->selection.value_exclusions.sample_count;
        state->value_exclusions.type_mask |= pipeline->selection.value_exclusions.type_mask;
    }
    STZ_TRY(stz_reader_handle_chunk_error(state->profile->reader, chunk, STZ_MOVE(prepare_error)));
    if (has_samples)
        STZ_TRY(stz_block_pipeline_symbolize_block(pipeline, &state->profile->location_table,
                                                   state->projection));
    stz_ordered_workers_leave_section(workers, SYMBOLIZE_SECTION);

    struct stz_block_result result;
    if (has_samples)
        STZ_TRY(process_block(state->scan, worker, &result));

    if (!stz_ordered_workers_enter_section(workers, MERGE_SECTION, block_index))
        return NULL;
    if (has_samples)
        STZ_TRY(merge_block(state, worker, &result));
    if (query->progress)
        query->progress(query->progress_context, block_index + 1, state->blocks.count);
    stz_ordered_workers_leave_section(workers, MERGE_SECTION);
    return NULL;
}

static struct stz_error *build_location_indexes(void *context)
{
    struct scan_state *state = context;
    return stz_location_table_build_indexes(&state->profile->location_table,
                                            state->input.needs_stored_stacks);
}

/* Leaves `total_sample_count` at 0. */
static struct stz_scan_input build_scan_input(const struct stz_profile *profile,
                                              const struct stz_scan_options *options,
                                              enum stz_dimension dimension)
{
    struct stz_scan_input input = {
        .reader = profile->reader,
        .catalog = profile->catalog,
        .query = &profile->query,
        .window = profile->window,
        .value_table = &profile->value_table,
        .live_set = &profile->live_set,
        .address_map = &profile->address_map,
        .options = *options,
        .grouping_field = stz_context_field_find_by_dimension(dimension),
        .requires_value = !options->keep_samples_without_value || profile->has_explicit_value,
        .has_stack_filters = profile->query.focus.matches || profile->query.ignore.matches,
    };
    input.needs_stored_stacks = input.has_stack_filters || (options->output == STZ_SCAN_STACKS &&
                                                            !stz_scan_input_is_grouping(&input));
    return input;
}

static struct stz_error *list_blocks(struct scan_state *state, struct stz_pool *pool)
{
    STZ_EACH (chunk, &state->profile->reader->chunks) {
        if (chunk->header.kind != STZ_CHUNK_SAMPLES || chunk->damaged ||
            !stz_profile_overlaps_chunk(state->profile, chunk))
            continue;
        STZ_TRY(STZ_PUSH(pool, &state->blocks, chunk));
        state->input.total_sample_count += chunk->header.row_count;
    }
    return NULL;
}

static struct stz_error *create_workers(struct scan_state *state, struct stz_pool *pool)
{
    size_t worker_count = state->scan->is_single_threaded ? 1 : state->input.query->thread_count;
    if (!worker_count)
        worker_count = stz_threads_count_cpus(DEFAULT_MAX_THREADS);
    worker_count = STZ_MAX(STZ_MIN(worker_count, state->blocks.count), 1);
    STZ_TRY(STZ_RESERVE(pool, &state->workers, worker_count));
    while (state->workers.count < worker_count) {
        void *thread_state = stz_pool_allocate_zeroed(pool, 1, state->scan->thread_state_size);
        STZ_TRY(stz_check_allocation(thread_state));
        struct scan_worker *worker = &state->workers.items[state->workers.count++];
        stz_block_pipeline_init(&worker->pipeline, &state->input);
        worker->thread =
            (struct stz_scan_thread){thread_state, &worker->pipeline.workspace, &worker->pipeline};
        worker->absolute_weight_sum = 0;
    }
    return NULL;
}

static void store_weight_sums(const struct scan_state *state)
{
    bool has_negative_weights = state->absolute_weight_sum != state->totals.weight;
    state->profile->absolute_weight = state->absolute_weight_sum;
    state->profile->reference_weight = has_negative_weights && state->diff_base_weight
                                           ? state->diff_base_weight
                                           : state->absolute_weight_sum;
}

struct stz_error *stz_scan_blocks(struct stz_profile *profile, const struct stz_scan *scan,
                                  struct stz_totals *totals)
{
    STZ_SCOPED(stz_pool) pool = {.allocator = profile->pool.allocator};
    STZ_SCOPED(stz_frame_projection) default_projection = stz_frame_projection_from_options(
        pool.allocator, (struct stz_projection_options){.dimension = STZ_BY_FUNCTION});
    struct stz_frame_projection *projection =
        scan->projection ? scan->projection : &default_projection;
    STZ_SCOPED(scan_state) state = {
        .scan = scan,
        .input = build_scan_input(profile, &scan->options, projection->options.dimension),
        .has_diff_base = stz_catalog_has_diff_base(profile->catalog),
        .profile = profile,
        .projection = projection,
    };
    STZ_TRY(list_blocks(&state, &pool));
    STZ_TRY(create_workers(&state, &pool));
    struct stz_ordered_job job = {
        .task_count = state.blocks.count,
        .worker_count = state.workers.count,
        .context = &state,
        .prepare_shared_state = build_location_indexes,
        .run_task = scan_block,
    };
    STZ_TRY(stz_ordered_workers_run_job(&pool, &job));
    /* Free each worker's memory as soon as it is merged, to lower the peak. */
    for (; state.workers.count; state.workers.count--) {
        struct scan_worker *worker = &STZ_LAST(&state.workers);
        if (scan->merge_thread_state)
            STZ_TRY(scan->merge_thread_state(scan->context, worker->thread.state));
        stz_block_pipeline_deinit(&worker->pipeline);
    }
    if (scan->options.output != STZ_SCAN_RECORDS)
        store_weight_sums(&state);
    if (state.input.requires_value && scan->options.output != STZ_SCAN_RECORDS)
        profile->value_exclusions = state.value_exclusions;
    *totals = state.totals;
    return NULL;
}
