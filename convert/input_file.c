/* Opens and converts one input. Knowledge of individual formats comes only from the table. */
#include "convert/input_file.h"

#include "convert/detect.h"
#include "convert/io/capture_file.h"

#include <sys/stat.h>

bool stz_input_file_is_standard_input(const struct stz_input_file *file)
{
    return strcmp(file->path, "-") == 0;
}

struct stz_error *stz_input_file_add_error_context(const struct stz_input_file *file,
                                                   struct stz_error *error)
{
    const struct stz_stream_damage *damage =
        file->stream ? stz_stream_get_damage(file->stream) : NULL;
    if (damage && damage->is_truncated)
        error = stz_error_add_context(error, "%s at byte %" PRIu64, damage->description,
                                      damage->offset);
    return stz_error_add_context(error, "%s", file->name);
}

static struct stz_error *find_input_format(const char *name, const struct stz_format **format)
{
    *format = stz_format_find_by_name(name);
    if (*format && (*format)->info.flags & STZ_FORMAT_IMPORTS)
        return NULL;
    STZ_SCOPED(stz_pool) pool = {0};
    const char *names = stz_format_join_names(&pool, STZ_FORMAT_IMPORTS);
    STZ_TRY(stz_check_allocation(names));
    return stz_error_create(STZ_ERROR_ARGUMENT, "unknown input format '%s': expected one of %s",
                            name, names);
}

/* If `file->path` is a directory that a format defines, replaces it with the file to read. */
static void resolve_directory(struct stz_input_file *file)
{
    const struct stz_format *format;
    for (size_t i = 0; (format = stz_format_get_row(i)); i++) {
        if (format->resolve_directory && (!file->format || file->format == format) &&
            format->resolve_directory(file->path, file->resolved_path, PATH_MAX)) {
            file->path = file->resolved_path;
            return;
        }
    }
}

struct stz_error *stz_input_file_open(struct stz_input_file *file, const char *path,
                                      const struct stz_import_options *options)
{
    *file = (struct stz_input_file){.name = path, .path = path, .options = options};
    if (options->format)
        STZ_TRY(find_input_format(options->format, &file->format));
    bool is_standard_input = stz_input_file_is_standard_input(file);
    if (is_standard_input)
        file->name = "standard input";
    else
        resolve_directory(file);

    const struct stz_format *capture_format = stz_format_get_capture();
    bool may_be_capture = !file->format || file->format == capture_format;
    struct stz_error *error = stz_stream_open(file->path, options, &file->stream);
    if (!error && !file->format)
        error = stz_format_detect(file->stream, &file->format);
    if (!error || is_standard_input || !may_be_capture || !stz_file_contains_capture(file->path))
        return stz_input_file_add_error_context(file, error);

    /* The error came from the damaged start of a capture. The reader recovers the remainder. */
    stz_error_destroy(error);
    stz_stream_destroy(STZ_MOVE(file->stream));
    file->format = capture_format;
    return NULL;
}

void stz_input_file_deinit(struct stz_input_file *file)
{
    stz_stream_destroy(file->stream);
}

static struct stz_error *discard_remaining_bytes(struct stz_stream *stream)
{
    struct stz_cursor window;
    do {
        STZ_TRY(stz_stream_peek(stream, 1, &window));
        stz_stream_consume(stream, window.size);
    } while (window.size);
    return NULL;
}

struct stz_error *stz_input_file_convert(const struct stz_input_file *file,
                                         struct stz_writer *writer,
                                         struct stz_sample_history *history,
                                         struct stz_import_job *job)
{
    *job = (struct stz_import_job){
        .stream = file->stream, .options = file->options, .writer = writer, .history = history};
    struct stat status;
    if (!stz_input_file_is_standard_input(file) && stat(file->path, &status) == 0 &&
        S_ISREG(status.st_mode))
        job->path = file->path;
    STZ_TRY(file->format->import(job));

    /* An importer may stop early, but the checksum of compressed data is at its end. */
    if (!stz_stream_has_random_access(file->stream))
        STZ_TRY(discard_remaining_bytes(file->stream));
    const struct stz_stream_damage *damage = stz_stream_get_damage(file->stream);
    if (damage && !stz_import_job_has_damage(job))
        stz_import_job_report_damage(job, damage->offset, "%s", damage->description);
    return NULL;
}
