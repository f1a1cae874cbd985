/* Collects the damage reports and warnings of an import job. */
#include "convert/importer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void stz_import_job_report_damage(struct stz_import_job *job, uint64_t offset, const char *format,
                                  ...)
{
    char *description = job->damage.description;
    size_t length = strlen(description);
    if (length)
        snprintf(description + length, STZ_DAMAGE_DESCRIPTION_SIZE - length, "; ");
    else
        job->damage.offset = offset;
    length = strlen(description);

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description + length, STZ_DAMAGE_DESCRIPTION_SIZE - length, format, arguments);
    va_end(arguments);
}

struct stz_error *stz_import_job_recover_samples(struct stz_import_job *job, uint64_t sample_count,
                                                 struct stz_error *error)
{
    if (!error || error->code != STZ_ERROR_MALFORMED || sample_count == 0)
        return error;
    /* A damage report has the offset as a separate field, so move it out of the message. */
    int cause_start = 0;
    uint64_t offset = 0;
    sscanf(error->message, "at byte %" SCNu64 ": %n", &offset, &cause_start);
    stz_import_job_report_damage(job, offset, "%s; the samples before this are kept",
                                 error->message + cause_start);
    stz_error_destroy(error);
    return NULL;
}

struct stz_error *stz_import_job_add_warning(struct stz_import_job *job, stz_id source,
                                             const char *format, ...)
{
    char text[STZ_DAMAGE_DESCRIPTION_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return stz_writer_add_note(job->writer,
                               &(struct stz_note){source, STZ_NOTE_WARNING, .text = text});
}
