/* The interface between an importer and the code that runs it. */
#ifndef STZ_CONVERT_IMPORTER_H
#define STZ_CONVERT_IMPORTER_H

#include "convert/io/stream.h"
#include "convert/sample_history.h"

/* How sure a probe is that an input has its format. The highest score wins. */
enum stz_probe_score {
    STZ_PROBE_NONE,     /* it is another format */
    STZ_PROBE_POSSIBLE, /* a heuristic matched, or a feature that other formats have too */
    STZ_PROBE_LIKELY,   /* a structure that is characteristic of the format matched */
    STZ_PROBE_CERTAIN,  /* a magic number or a type name matched */
};

#define STZ_DAMAGE_DESCRIPTION_SIZE 512

/* The import of one file. An importer may modify it only through the functions below. */
struct stz_import_job {
    const char *path;                         /* to find related files; NULL for a pipe or memory */
    struct stz_stream *stream;                /* the decompressed input, at its first byte */
    const struct stz_import_options *options; /* never NULL */
    struct stz_writer *writer;                /* new; the importer does not finish it */
    struct stz_sample_history *history;       /* shared by all files of the import */
    struct {
        char description[STZ_DAMAGE_DESCRIPTION_SIZE]; /* empty if nothing was reported */
        uint64_t offset;                               /* in bytes, of the first report */
    } damage;
};

/*
 * Records that the input is truncated or damaged at byte `offset`, and that the importer recovered
 * what it could. `format` and the arguments are as for printf. The descriptions of several reports
 * are joined with "; ", and are truncated to STZ_DAMAGE_DESCRIPTION_SIZE.
 */
void stz_import_job_report_damage(struct stz_import_job *job, uint64_t offset, const char *format,
                                  ...) __attribute__((format(printf, 3, 4)));

/*
 * Decides the result of `job`, which wrote `sample_count` samples and ended with `error`, which may
 * be NULL. If malformed input follows at least one sample, reports it as damage and returns NULL.
 * Otherwise returns `error`. Takes ownership of `error`.
 */
STZ_MUST_USE struct stz_error *stz_import_job_recover_samples(struct stz_import_job *job,
                                                              uint64_t sample_count,
                                                              struct stz_error *error);

/*
 * Writes a warning about `source` to the writer of `job`. `format` and the arguments are as for
 * printf; the text is truncated to STZ_DAMAGE_DESCRIPTION_SIZE. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_import_job_add_warning(struct stz_import_job *job, stz_id source,
                                                          const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns whether damage has been reported for `job`. */
static inline bool stz_import_job_has_damage(const struct stz_import_job *job)
{
    return job->damage.description[0] != '\0';
}

#endif
