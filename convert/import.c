/*
 * stz_import and stz_import_open: merge any number of inputs into one capture.
 *
 * Every input first becomes a capture. A file in an external format is converted into a temporary
 * one. One reader then opens them all, so merging works the same for every format.
 */
#include "convert/deferred_symbolization.h"
#include "convert/input_file.h"
#include "convert/io/capture_file.h"
#include "convert/io/spool.h"

/* A temporary capture is read once, so it favors speed over size. Small blocks stay in cache. */
#define TEMPORARY_COMPRESSION_LEVEL (-1)
#define TEMPORARY_BLOCK_SAMPLE_COUNT 8192
/* Inputs past this count are reopened for each read, to stay within the descriptor limit. */
#define MAX_OPEN_DESCRIPTORS 64
/* Every importer adds a source before its first sample. */
#define FIRST_SOURCE_ID 1

/* The inputs that have been opened so far, each as a capture. */
struct input_set {
    struct stz_pool pool;
    struct stz_import_options options;
    struct stz_spool *spool; /* stores the temporary and the decompressed captures */
    STZ_VECTOR(struct stz_input) inputs;
    struct stz_sample_history history;
    bool has_deferred_symbolization; /* the format of some input defers it */
};

static struct stz_error *input_set_init(struct input_set *set, size_t path_count,
                                        const struct stz_import_options *options)
{
    if (!path_count)
        return stz_error_create(STZ_ERROR_ARGUMENT, "the path count is 0: expected at least 1");
    STZ_TRY(stz_options_copy_sized(options, &set->options, sizeof set->options));
    return stz_spool_create(&set->spool);
}

static void input_set_deinit(struct input_set *set)
{
    STZ_EACH (input, &set->inputs)
        stz_input_deinit(input);
    stz_spool_destroy(set->spool);
    stz_sample_history_deinit(&set->history);
    stz_pool_deinit(&set->pool);
}

/* Adds a note that makes a reader report the capture being written as damaged. */
static struct stz_error *add_damage_note(struct stz_writer *writer, const char *description,
                                         uint64_t offset)
{
    struct stz_note note = {.kind = STZ_NOTE_DAMAGED_INPUT, .count = offset, .text = description};
    return stz_writer_add_note(writer, &note);
}

static struct stz_error *create_temporary_writer(struct stz_spool *spool,
                                                 struct stz_writer **writer)
{
    struct stz_writer_options options = {.size = sizeof options,
                                         .level = TEMPORARY_COMPRESSION_LEVEL,
                                         .block_samples = TEMPORARY_BLOCK_SAMPLE_COUNT};
    return stz_writer_create(stz_spool_get_sink(spool), &options, writer);
}

static struct stz_error *convert_to_spool(struct input_set *set, const struct stz_input_file *file)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(create_temporary_writer(set->spool, &writer));
    struct stz_import_job job;
    STZ_TRY(stz_input_file_convert(file, writer, &set->history, &job));
    if (stz_import_job_has_damage(&job))
        STZ_TRY(add_damage_note(writer, job.damage.description, job.damage.offset));
    return stz_writer_finish(writer);
}

/* Makes `file` readable as a capture: in place if possible, and otherwise through the spool. */
static struct stz_error *create_capture_input(struct input_set *set,
                                              const struct stz_input_file *file,
                                              struct stz_input *input)
{
    if (!file->stream)
        return stz_input_from_path(file->path, input);
    if (file->format->import) {
        STZ_TRY(convert_to_spool(set, file));
    } else if (!stz_stream_has_random_access(file->stream)) {
        STZ_TRY(stz_stream_copy_to_sink(file->stream, stz_spool_get_sink(set->spool)));
    } else if (set->inputs.count < MAX_OPEN_DESCRIPTORS || stz_input_file_is_standard_input(file)) {
        return stz_stream_create_input(file->stream, input);
    } else {
        return stz_input_from_path(file->path, input);
    }
    return stz_spool_create_input(set->spool, file->name, input);
}

static struct stz_error *add_input(struct input_set *set, const struct stz_input_file *file)
{
    STZ_TRY(STZ_EXTEND(&set->pool, &set->inputs, set->inputs.count + 1));
    struct stz_input *input = &STZ_LAST(&set->inputs);
    STZ_TRY(stz_input_file_add_error_context(file, create_capture_input(set, file, input)));
    input->name = file->name;
    set->has_deferred_symbolization |= file->format->defers_symbolization;
    return NULL;
}

static struct stz_error *add_paths(struct input_set *set, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        STZ_SCOPED(stz_input_file) file = {0};
        STZ_TRY(stz_input_file_open(&file, paths[i], &set->options));
        STZ_TRY(add_input(set, &file));
    }
    return NULL;
}

/* Passes ownership of the inputs to a new reader, even on failure. */
static struct stz_error *open_reader(struct input_set *set, struct stz_reader **reader)
{
    size_t count = set->inputs.count;
    set->inputs.count = 0;
    struct stz_reader_options options = {.size = sizeof options, .verify = set->options.verify};
    return stz_reader_open(set->inputs.items, count, &options, reader);
}

static bool has_symbol_directories(const struct stz_import_options *options)
{
    return options->symfs || options->debug_dir_count;
}

static bool needs_symbolization(const struct input_set *set)
{
    return set->has_deferred_symbolization && has_symbol_directories(&set->options);
}

/* Copies all inputs to `writer`, adding any symbols from the directories in the options. */
static struct stz_error *merge_inputs(struct input_set *set, struct stz_writer *writer,
                                      struct stz_damage_listener listener)
{
    const struct stz_import_options *options = &set->options;
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_TRY(open_reader(set, &reader));
    struct stz_query query = {.size = sizeof query,
                              .progress = options->progress,
                              .progress_context = options->progress_context};
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_TRY(stz_profile_create(reader, &query, &profile));
    STZ_TRY(needs_symbolization(set) ? stz_profile_copy_and_symbolize(profile, options, writer)
                                     : stz_profile_copy(profile, writer));

    const struct stz_damage *damage;
    size_t damage_count = stz_reader_damage(reader, &damage);
    for (size_t i = 0; i < damage_count && listener.found; i++)
        listener.found(listener.context, &damage[i]);
    return NULL;
}

/* Records the damage of the inputs in the symbolized copy that is opened instead of them. */
struct damage_forwarder {
    struct stz_pool *pool;
    struct stz_writer *writer;
    const char *copy_name;
    struct stz_error *error; /* the first failure, since a listener cannot return one */
};

static void forward_damage(void *context, const struct stz_damage *damage)
{
    struct damage_forwarder *forwarder = context;
    if (forwarder->error)
        return;
    const char *description =
        strcmp(damage->input, forwarder->copy_name) == 0
            ? damage->what
            : stz_pool_format_string(forwarder->pool, "%s: %s", damage->input, damage->what);
    forwarder->error = description ? add_damage_note(forwarder->writer, description, damage->offset)
                                   : stz_error_get_out_of_memory();
}

static struct stz_error *open_symbolized_copy(struct input_set *set, struct stz_reader **reader)
{
    STZ_AUTO(stz_spool) *spool = NULL;
    STZ_TRY(stz_spool_create(&spool));
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(create_temporary_writer(spool, &writer));
    const char *name = set->inputs.count == 1 ? set->inputs.items->name : "the input";
    struct damage_forwarder forwarder = {&set->pool, writer, name};
    STZ_TRY(merge_inputs(set, writer, (struct stz_damage_listener){forward_damage, &forwarder}));
    STZ_TRY(forwarder.error);
    STZ_TRY(stz_writer_finish(writer));

    struct stz_input input;
    STZ_TRY(stz_spool_create_input(spool, name, &input));
    return stz_reader_open(&input, 1, NULL, reader);
}

struct stz_error *stz_import_open(const char *const *paths, size_t count,
                                  const struct stz_import_options *options,
                                  struct stz_reader **reader)
{
    STZ_SCOPED(input_set) set = {0};
    STZ_TRY(input_set_init(&set, count, options));
    STZ_TRY(add_paths(&set, paths, count));
    return needs_symbolization(&set) ? open_symbolized_copy(&set, reader)
                                     : open_reader(&set, reader);
}

/*
 * Converts `file` without a temporary capture. The output is a valid capture even if `file` is
 * damaged, so it records the damage in a note that has a source.
 */
static struct stz_error *convert_to_writer(const struct stz_input_file *file,
                                           struct stz_writer *writer,
                                           struct stz_damage_listener listener)
{
    struct stz_import_job job;
    uint64_t previous_count = stz_writer_get_sample_count(writer);
    STZ_SCOPED(stz_sample_history) history = {0};
    STZ_TRY(stz_input_file_add_error_context(file,
                                             stz_input_file_convert(file, writer, &history, &job)));
    if (!stz_import_job_has_damage(&job))
        return NULL;
    if (stz_writer_get_sample_count(writer) == previous_count)
        return STZ_MALFORMED("%s: at byte %" PRIu64 ": %s; no sample is left", file->name,
                             job.damage.offset, job.damage.description);
    if (listener.found)
        listener.found(listener.context,
                       &(struct stz_damage){file->name, job.damage.offset, job.damage.description});
    struct stz_note note = {FIRST_SOURCE_ID, STZ_NOTE_DAMAGED_INPUT, job.damage.offset,
                            job.damage.description};
    return stz_writer_add_note(writer, &note);
}

struct stz_error *stz_import(const char *const *paths, size_t count,
                             const struct stz_import_options *options, struct stz_writer *writer,
                             struct stz_damage_listener listener)
{
    STZ_SCOPED(input_set) set = {0};
    STZ_TRY(input_set_init(&set, count, options));
    STZ_SCOPED(stz_input_file) first_file = {0};
    STZ_TRY(stz_input_file_open(&first_file, paths[0], &set.options));
    const struct stz_format *format = first_file.format;
    if (count == 1 && format->import &&
        !(format->defers_symbolization && has_symbol_directories(&set.options)))
        return convert_to_writer(&first_file, writer, listener);
    STZ_TRY(add_input(&set, &first_file));
    STZ_TRY(add_paths(&set, paths + 1, count - 1));
    return merge_inputs(&set, writer, listener);
}
