/*
 * Imports perf.data: passes the records in time order (batch_reader.h) to the decoder, and reports
 * the damage in the files.
 */
#include "convert/perf/batch_reader.h"
#include "convert/perf/perf.h"
#include "convert/perf_records/decoder.h"

#include <stdio.h>
#include <unistd.h>

struct perf_importer {
    struct stz_perf_batch_reader batch_reader;
    struct stz_perf_decoder decoder;
};

static void perf_importer_deinit(struct perf_importer *importer)
{
    stz_perf_batch_reader_deinit(&importer->batch_reader);
    stz_perf_decoder_deinit(&importer->decoder);
}

/* Handles the current record of `file`, which is from the perf tool or is malformed. */
static struct stz_error *handle_unordered_record(struct perf_importer *importer,
                                                 struct stz_perf_data_file *file)
{
    struct stz_perf_session *session = &importer->decoder.session;
    if (file->record.type == STZ_PERF_RECORD_AUXTRACE)
        session->warnings[STZ_PERF_WARNING_HARDWARE_TRACE] = true;
    STZ_TRY(stz_perf_header_handle_record(&session->header, &file->record));
    if (file->sort_key.event_index == STZ_NO_INDEX || file->record.body.overrun)
        return stz_perf_decoder_count_malformed_record(&importer->decoder, &file->record);
    return NULL;
}

static struct stz_error *import_records(struct perf_importer *importer)
{
    const struct stz_import_options *options = importer->decoder.session.origin.options;
    for (struct stz_perf_read_result result = {0}; !result.is_last;) {
        STZ_TRY(stz_perf_batch_reader_read_batch(&importer->batch_reader, &result));
        if (result.unordered_file) {
            STZ_TRY(handle_unordered_record(importer, result.unordered_file));
            continue;
        }
        STZ_TRY(stz_perf_decoder_handle_batch(&importer->decoder, &result.batch));
        if (options->progress)
            options->progress(options->progress_context, result.bytes_read, result.total_size);
    }
    return stz_perf_decoder_flush_samples(&importer->decoder);
}

/* ---- Damage ---- */

/* The job's offset refers to its own file, so the description of any other includes its offset. */
static void report_file_damage(struct stz_import_job *job, size_t file_index, uint64_t offset,
                               const char *description)
{
    if (file_index)
        stz_import_job_report_damage(job, 0, "%s.%zu at byte %" PRIu64 ": %s", basename(job->path),
                                     file_index - 1, offset, description);
    else
        stz_import_job_report_damage(job, offset, "%s", description);
}

/* Reports the skipped records and the early end of each file, and damaged sections. */
static void report_damage(const struct perf_importer *importer, struct stz_import_job *job)
{
    for (size_t i = 0; i < importer->decoder.malformed_by_file.count; i++) {
        struct stz_perf_malformed_records malformed = importer->decoder.malformed_by_file.items[i];
        char description[STZ_PERF_DAMAGE_SIZE];
        snprintf(description, sizeof description, "%" PRIu64 " malformed %s skipped",
                 malformed.count, malformed.count == 1 ? "record was" : "records were");
        if (malformed.count)
            report_file_damage(job, i, malformed.first_offset, description);
        const struct stz_perf_record_reader *reader =
            &importer->batch_reader.file_set.files.items[i].reader;
        if (*reader->damage)
            report_file_damage(job, i, reader->damage_offset, reader->damage);
    }
    const struct stz_perf_header *header = &importer->decoder.session.header;
    if (*header->damage)
        stz_import_job_report_damage(job, header->damage_offset, "%s", header->damage);
}

/* ---- Format callbacks ---- */

struct stz_error *stz_perf_import(struct stz_import_job *job)
{
    STZ_SCOPED(perf_importer) importer = {0};
    struct stz_perf_origin origin = {job->options, job->path, stz_stream_get_fd(job->stream)};
    STZ_TRY(stz_perf_decoder_init(&importer.decoder, job->writer, origin));
    struct stz_perf_session *session = &importer.decoder.session;
    /*
     * A pipe is spooled to its end first. The build ids follow the samples, and a runtime appends
     * to its perf map for as long as it runs.
     */
    struct stz_input input;
    STZ_TRY(stz_stream_create_input(job->stream, &input));
    STZ_TRY(stz_perf_batch_reader_init(&importer.batch_reader, input, job->path, &session->header));
    STZ_TRY(STZ_EXTEND(&session->pool, &importer.decoder.malformed_by_file,
                       importer.batch_reader.file_set.files.count));

    STZ_TRY(import_records(&importer));
    report_damage(&importer, job);
    if (stz_import_job_has_damage(job) && !importer.decoder.values.periods.sample_count)
        return STZ_MALFORMED("at byte %" PRIu64 ": %s; no sample is left", job->damage.offset,
                             job->damage.description);
    return stz_perf_decoder_add_notes(&importer.decoder);
}

enum stz_probe_score stz_perf_probe(struct stz_cursor prefix)
{
    const uint8_t *magic = stz_cursor_read_array(&prefix, STZ_PERF_MAGIC_SIZE, 1);
    bool matches = magic && (memcmp(magic, STZ_PERF_MAGIC, STZ_PERF_MAGIC_SIZE) == 0 ||
                             memcmp(magic, STZ_PERF_BIG_ENDIAN_MAGIC, STZ_PERF_MAGIC_SIZE) == 0);
    return matches ? STZ_PROBE_CERTAIN : STZ_PROBE_NONE;
}

bool stz_perf_resolve_directory(const char *path, char *file_path, size_t size)
{
    return (size_t)snprintf(file_path, size, "%s/data", path) < size &&
           access(file_path, F_OK) == 0;
}
