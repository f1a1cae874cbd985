/* Writes the processes, threads and samples of a decoded Firefox Profiler file. */
#include "convert/firefox/firefox.h"

#include "convert/firefox/stacks.h"
#include "util/sort.h"
#include "util/units.h"

#include <inttypes.h>

#define NANOSECONDS_PER_MILLISECOND 1e6
#define MAX_AMOUNT 0x1p62       /* of the absolute value of a scaled weight */
#define MAX_TIME 0x1p61         /* of an absolute value in nanoseconds: 73 years */
#define MAX_DECIMALS 6          /* of counts and bytes; further digits are rounded */
#define ROUNDING_TOLERANCE 1e-7 /* below the last of those decimal places */
/* Added to a thread's index to replace a tid that an earlier thread of the process has. */
#define DUPLICATE_TID_BASE (UINT64_C(1) << 32)

enum { PREFETCH_DISTANCE = 8 }; /* in samples */
enum { LATEST_GECKO_VERSION = 36, LATEST_PROCESSED_VERSION = 75 };

/* A column of the samples, as a value of the capture. */
struct value_column {
    const char *key;
    const stz_double_vector *cells;
    double default_cell; /* replaces a null */
    double scale;        /* from a cell to an amount */
    stz_id type;
};

struct importer {
    struct stz_pool pool;
    struct stz_import_job *job;
    struct stz_firefox_document document;
    const struct stz_firefox_profile
        *root; /* the profile of the first thread's outermost process */
    bool is_damaged;
    stz_id source;
    struct stz_stack_builder builder;
    struct stz_firefox_libraries libraries;
    struct stz_firefox_stacks stacks;
    struct stz_map tids; /* those of the current process */
    uint32_t decimals;   /* of the weights that are not times */
    double min_time;     /* of all samples, in nanoseconds from the root's start; at most 0 */
    bool has_default_value;
    uint64_t sample_count;
};

static void importer_deinit(struct importer *importer)
{
    stz_firefox_stacks_deinit(&importer->stacks);
    stz_firefox_libraries_deinit(&importer->libraries);
    stz_stack_builder_deinit(&importer->builder);
    stz_firefox_document_deinit(&importer->document);
    stz_pool_deinit(&importer->pool);
}

enum stz_probe_score stz_firefox_probe(const struct stz_json_keys *keys)
{
    if (keys->is_array)
        return STZ_PROBE_NONE;
    bool has_meta = stz_json_keys_contain(keys, "meta", STZ_JSON_OBJECT);
    if (has_meta && (stz_json_keys_contain(keys, "threads", STZ_JSON_ARRAY) ||
                     stz_json_keys_contain_nested(keys, "preprocessedProfileVersion")))
        return STZ_PROBE_LIKELY;
    bool is_wrapper = stz_json_keys_contain(keys, "profile", STZ_JSON_OBJECT) &&
                      (stz_json_keys_contain(keys, "ticks", STZ_JSON_ARRAY) ||
                       stz_json_keys_contain_nested(keys, "stackTable"));
    return is_wrapper ? STZ_PROBE_LIKELY : STZ_PROBE_NONE;
}

static const struct stz_firefox_profile *get_profile(const struct importer *importer,
                                                     const struct stz_firefox_thread *thread)
{
    return &importer->document.profiles.items[thread->profile];
}

static bool has_weight_type(const struct stz_firefox_thread *thread, const char *name)
{
    return thread->tables.weight_type && strcmp(thread->tables.weight_type, name) == 0;
}

/* Iterates over the times of a thread's samples. */
struct time_cursor {
    const stz_double_vector *cells;
    bool has_deltas;
    double start; /* of the thread's process, in nanoseconds from the root's */
    double previous;
};

static struct time_cursor create_time_cursor(const struct importer *importer,
                                             const struct stz_firefox_thread *thread)
{
    const struct stz_firefox_tables *tables = &thread->tables;
    const stz_double_vector *times =
        stz_firefox_tables_get_numbers(tables, STZ_FIREFOX_SAMPLE_TIME);
    double start_time = get_profile(importer, thread)->start_time;
    double start = start_time > 0 ? start_time - importer->root->start_time : 0;
    return (struct time_cursor){
        times->count ? times
                     : stz_firefox_tables_get_numbers(tables, STZ_FIREFOX_SAMPLE_TIME_DELTA),
        !times->count, start * NANOSECONDS_PER_MILLISECOND};
}

/* Returns the time of the sample at `index`, the next of `cursor`, or NaN if it is null. */
static double read_time(struct time_cursor *cursor, size_t index)
{
    double time = cursor->cells->items[index] * NANOSECONDS_PER_MILLISECOND;
    if (cursor->has_deltas && !isnan(time))
        time = cursor->previous += time;
    return cursor->start + time;
}

/* Includes `thread` in the `decimals` and the `min_time` of `importer`. */
static void prescan_thread(struct importer *importer, const struct stz_firefox_thread *thread)
{
    struct time_cursor times = create_time_cursor(importer, thread);
    for (size_t i = 0; i < times.cells->count; i++) {
        double time = read_time(&times, i);
        if (time < importer->min_time && time >= -MAX_TIME)
            importer->min_time = time;
    }
    if (has_weight_type(thread, "tracing-ms"))
        return;
    double scale = pow(10, importer->decimals);
    STZ_EACH (weight, stz_firefox_tables_get_numbers(&thread->tables, STZ_FIREFOX_SAMPLE_WEIGHT)) {
        while (*weight != 1 && importer->decimals < MAX_DECIMALS &&
               fabs(*weight - rint(*weight * scale) / scale) > ROUNDING_TOLERANCE) {
            scale *= 10;
            importer->decimals++;
        }
    }
}

static struct stz_error *init_weight_column(struct importer *importer,
                                            const struct stz_firefox_thread *thread,
                                            struct value_column *column)
{
    struct stz_value_type type = {"samples", "count", importer->decimals};
    *column = (struct value_column){
        "weight", stz_firefox_tables_get_numbers(&thread->tables, STZ_FIREFOX_SAMPLE_WEIGHT), 1,
        pow(10, importer->decimals)};
    if (has_weight_type(thread, "tracing-ms")) {
        type = (struct stz_value_type){"wall", "nanoseconds"};
        column->scale = NANOSECONDS_PER_MILLISECOND;
    } else if (has_weight_type(thread, "bytes")) {
        type = (struct stz_value_type){"space", "bytes", importer->decimals};
    } else if (thread->tables.weight_type && !has_weight_type(thread, "samples")) {
        return STZ_MALFORMED("\"weightType\" is \"%.40s\": expected samples, tracing-ms or bytes",
                             thread->tables.weight_type);
    }
    const struct stz_value_type *exported_type = &get_profile(importer, thread)->weight_type;
    type.name = exported_type->name ? exported_type->name : type.name;
    type.unit = exported_type->unit ? exported_type->unit : type.unit;
    struct stz_writer *writer = importer->job->writer;
    if (!importer->has_default_value)
        STZ_TRY(stz_writer_add_note(
            writer, &(struct stz_note){importer->source, STZ_NOTE_DEFAULT_VALUE, 0, type.name}));
    importer->has_default_value = true;
    return stz_writer_add_value_type(writer, &type, &column->type);
}

/* Leaves the type of `column` 0 if the thread has no CPU deltas, or their unit is unknown. */
static struct stz_error *init_cpu_column(struct importer *importer,
                                         const struct stz_firefox_thread *thread,
                                         struct value_column *column)
{
    const char *unit = get_profile(importer, thread)->cpu_unit;
    *column = (struct value_column){
        "threadCPUDelta",
        stz_firefox_tables_get_numbers(&thread->tables, STZ_FIREFOX_SAMPLE_CPU_DELTA), 0, 1};
    if (!unit || !column->cells->count)
        return NULL;
    struct stz_value_type type = {"cpu", "nanoseconds"};
    unit = strcmp(unit, "µs") == 0 ? "microseconds" : unit;
    if (strcmp(unit, "variable CPU cycles") == 0)
        type = (struct stz_value_type){"cycles", "count"};
    else if (stz_unit_find_common(unit, type.unit))
        column->scale = (double)stz_unit_get_ratio(unit, type.unit);
    else
        return NULL;
    return stz_writer_add_value_type(importer->job->writer, &type, &column->type);
}

static struct stz_error *read_value(const struct value_column *column, size_t index,
                                    struct stz_value *value)
{
    double cell = column->cells->count ? column->cells->items[index] : NAN;
    double amount = (isnan(cell) ? column->default_cell : cell) * column->scale;
    if (fabs(amount) > MAX_AMOUNT)
        return STZ_MALFORMED("a sample's \"%s\" is %g: expected an absolute value of at most %g",
                             column->key, cell, MAX_AMOUNT / column->scale);
    *value = (struct stz_value){column->type, llrint(amount)};
    return NULL;
}

/* Stores in `*count` the number of samples of `thread` whose cells are all known. */
static struct stz_error *count_samples(const struct stz_firefox_thread *thread, size_t *count)
{
    const struct stz_firefox_tables *tables = &thread->tables;
    *count = tables->integers[STZ_FIREFOX_SAMPLE_STACK].count;
    for (size_t i = 0; i < STZ_COUNT_OF(tables->numbers); i++) {
        size_t cell_count = tables->numbers[i].count;
        if (cell_count && cell_count != *count && !tables->has_partial_samples)
            return STZ_MALFORMED("a column of \"samples\" has the length %zu: expected %zu, the "
                                 "length of \"stack\"",
                                 cell_count, *count);
        *count = cell_count ? STZ_MIN(*count, cell_count) : *count;
    }
    bool has_weights = tables->weight_type && *tables->weight_type &&
                       stz_firefox_tables_get_numbers(tables, STZ_FIREFOX_SAMPLE_WEIGHT)->count;
    if (tables->has_partial_samples && !has_weights)
        *count = 0;
    return NULL;
}

static struct stz_error *write_samples(struct importer *importer,
                                       const struct stz_firefox_thread *thread, uint64_t tid,
                                       size_t count)
{
    struct value_column columns[2];
    STZ_TRY(init_weight_column(importer, thread, &columns[0]));
    STZ_TRY(init_cpu_column(importer, thread, &columns[1]));
    struct time_cursor times = create_time_cursor(importer, thread);
    bool has_times = times.cells->count && !get_profile(importer, thread)->has_synthetic_times;
    const uint32_t *stack_rows = thread->tables.integers[STZ_FIREFOX_SAMPLE_STACK].items;
    struct stz_value values[STZ_COUNT_OF(columns)];
    struct stz_sample sample = {
        .context.thread = tid, .values = values, .value_count = columns[1].type ? 2 : 1};
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            stz_firefox_stacks_prefetch_row(&importer->stacks, stack_rows[i + PREFETCH_DISTANCE]);
        double time = has_times ? read_time(&times, i) : NAN;
        if (fabs(time) >= MAX_TIME)
            return STZ_MALFORMED("a sample's time is %g: expected an absolute value below %g",
                                 time / NANOSECONDS_PER_MILLISECOND,
                                 MAX_TIME / NANOSECONDS_PER_MILLISECOND);
        sample.context.flags = isnan(time) ? STZ_SAMPLE_NO_TIME : 0;
        sample.time = isnan(time) ? 0 : llrint(time - importer->min_time);
        for (size_t j = 0; j < sample.value_count; j++)
            STZ_TRY(read_value(&columns[j], i, &values[j]));
        STZ_TRY(stz_firefox_stacks_add_sample(&importer->stacks, stack_rows[i], &sample));
    }
    importer->sample_count += count;
    return NULL;
}

/* Returns the number that a pid or a tid starts with, or 0. samply writes a reused one as "7.1". */
static uint64_t parse_identifier(const char *text)
{
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : 0;
}

static struct stz_error *write_name(struct importer *importer, enum stz_name_kind kind,
                                    uint64_t number, const char *text)
{
    struct stz_name name = {kind, .process = importer->builder.process, .number = number,
                            .text = text};
    return *text ? stz_writer_add_name(importer->job->writer, &name) : NULL;
}

static struct stz_error *write_thread(struct importer *importer, size_t index)
{
    const struct stz_firefox_document *document = &importer->document;
    const struct stz_firefox_thread *thread = &document->threads.items[index];
    STZ_TRY(write_name(importer, STZ_NAME_PROCESS, 0, thread->process_name));
    size_t sample_count;
    STZ_TRY(count_samples(thread, &sample_count));
    if (!sample_count)
        return NULL;
    uint64_t tid = parse_identifier(thread->tid);
    if (!tid && strcmp(thread->tid, "0") != 0)
        tid = index + 1;
    if (STZ_FIND(&importer->tids, &tid) != STZ_NO_INDEX)
        tid = DUPLICATE_TID_BASE + index;
    STZ_TRY(STZ_INTERN(&importer->pool, &importer->tids, &tid, &(uint32_t){0}));
    STZ_TRY(write_name(importer, STZ_NAME_THREAD, tid, thread->name));

    bool has_shared_stacks = document->shared.integers[STZ_FIREFOX_STACK_FRAME].count;
    struct stz_firefox_frames frames = {
        .tables = has_shared_stacks ? &document->shared : &thread->tables,
        .string_tables = document->shared.strings.count ? &document->shared : &thread->tables,
        .library_range =
            thread->libraries.count ? thread->libraries : get_profile(importer, thread)->libraries,
        .libraries = &importer->libraries,
        .builder = &importer->builder,
        .is_damaged = importer->is_damaged,
    };
    STZ_TRY(stz_firefox_stacks_begin_thread(&importer->stacks, &frames));
    return write_samples(importer, thread, tid, sample_count);
}

static struct stz_error *begin_process(struct importer *importer, const char *pid)
{
    struct stz_process process = {importer->source, (uint32_t)parse_identifier(pid),
                                  .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    stz_id id;
    STZ_TRY(stz_writer_add_process(importer->job->writer, &process, &id));
    stz_stack_builder_deinit(&importer->builder);
    stz_stack_builder_init(&importer->builder, importer->job->writer, id, STZ_LINE_RANGE_SIZE);
    stz_map_clear(&importer->tids);
    return NULL;
}

/* Writes the threads, grouped by their profile and their pid. */
static struct stz_error *write_processes(struct importer *importer)
{
    struct stz_pool *pool = &importer->pool;
    const struct stz_firefox_thread *threads = importer->document.threads.items;
    struct stz_map pids = {0};
    stz_sort_entry_vector entries = {0};
    for (size_t i = 0; i < importer->document.threads.count; i++) {
        uint32_t pid_index;
        STZ_TRY(stz_map_intern_bytes(pool, &pids, threads[i].pid, strlen(threads[i].pid) + 1,
                                     &pid_index));
        STZ_TRY(STZ_PUSH(pool, &entries, {(uint64_t)threads[i].profile << 32 | pid_index, i}));
    }
    STZ_TRY(stz_radix_sort_entries(pool, &entries));
    STZ_EACH (entry, &entries) {
        const struct stz_firefox_thread *thread = &threads[entry->item];
        if (entry == entries.items || entry[-1].key != entry->key)
            STZ_TRY(begin_process(importer, thread->pid));
        STZ_TRY(stz_error_add_offset(write_thread(importer, entry->item), thread->offset));
    }
    return NULL;
}

/* Returns 0 if `nanoseconds` is out of range. */
static int64_t round_nanoseconds(double nanoseconds)
{
    return nanoseconds > 0 && nanoseconds < MAX_AMOUNT ? llrint(nanoseconds) : 0;
}

static struct stz_error *write_source(struct importer *importer)
{
    const struct stz_firefox_profile *root = importer->root;
    struct stz_source source = {root->product ? root->product : "Firefox Profiler"};
    source.wall_origin =
        round_nanoseconds(root->start_time * NANOSECONDS_PER_MILLISECOND + importer->min_time);
    if (!root->weight_type.name)
        source.period = round_nanoseconds(root->interval * NANOSECONDS_PER_MILLISECOND);
    source.period_type = source.period ? "wall" : NULL;
    source.period_unit = source.period ? "nanoseconds" : NULL;
    STZ_TRY(stz_writer_add_source(importer->job->writer, &source, &importer->source));
    int64_t version = root->processed_version ? root->processed_version : root->gecko_version;
    int latest_version = root->processed_version ? LATEST_PROCESSED_VERSION : LATEST_GECKO_VERSION;
    if (version <= latest_version)
        return NULL;
    return stz_import_job_add_warning(importer->job, importer->source,
                                      "the format's version is %" PRId64
                                      ", and is read like version %d, the latest known one",
                                      version, latest_version);
}

struct stz_error *stz_firefox_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {.job = job};
    struct stz_firefox_document *document = &importer.document;
    STZ_AUTO(stz_error) *error = stz_firefox_document_read(document, job->stream);
    if (error && (error->code != STZ_ERROR_MALFORMED || !document->threads.count))
        return STZ_MOVE(error);
    if (!document->threads.count)
        return STZ_MALFORMED("at byte 0: \"threads\" is missing or empty");
    importer.is_damaged = error != NULL;
    importer.root = get_profile(&importer, document->threads.items);
    while (importer.root->is_in_array)
        importer.root = &document->profiles.items[importer.root->parent];
    STZ_EACH (thread, &document->threads)
        prescan_thread(&importer, thread);
    STZ_TRY(write_source(&importer));
    STZ_TRY(stz_firefox_libraries_init(&importer.libraries, job, document));
    STZ_TRY(write_processes(&importer));
    STZ_TRY(stz_firefox_libraries_write_symbols(&importer.libraries));
    return stz_import_job_recover_samples(job, importer.sample_count, STZ_MOVE(error));
}
