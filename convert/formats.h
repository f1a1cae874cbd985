/*
 * The table of file formats. Detection, error messages, stz_export, the command's help and the fuzz
 * targets all read it, so adding a format takes one directory, one row in formats.c and one fuzz
 * target.
 */
#ifndef STZ_CONVERT_FORMATS_H
#define STZ_CONVERT_FORMATS_H

#include "convert/exporter.h"
#include "convert/importer.h"

struct stz_json_keys;

/* One row of the table. A callback that does not apply to the format is NULL. */
struct stz_format {
    struct stz_format_info info;

    /*
     * Scores an input by `prefix`: its first STZ_PROBE_SIZE bytes after decompression, or all of a
     * shorter input. Text has been converted to UTF-8 and has no byte order mark.
     */
    enum stz_probe_score (*probe)(struct stz_cursor prefix);
    /*
     * The probe for JSON: scores an input by the top-level `keys` seen so far.
     * Detection reads more keys until some format scores STZ_PROBE_LIKELY or higher.
     */
    enum stz_probe_score (*probe_json)(const struct stz_json_keys *keys);
    /*
     * For a format that can be a directory. If `path` is such a directory, stores the path of the
     * file to open in the `size` bytes at `file_path`, and returns true.
     */
    bool (*resolve_directory)(const char *path, char *file_path, size_t size);

    /*
     * Writes `job->stream` to `job->writer`. It must accept any bytes, since the user can bypass
     * the probe. An error gives the offset and the cause; the caller adds the file name. NULL for
     * captures, which are read without conversion.
     */
    struct stz_error *(*import)(struct stz_import_job *job);
    /* `import` does not read binaries, so its output is symbolized in a second pass. */
    bool defers_symbolization;

    /* Implements stz_export. `options` is never NULL, and has the size of this version. */
    struct stz_error *(*export)(struct stz_profile *profile,
                                const struct stz_export_options *options, struct stz_sink sink);
};

/* Returns the row at `index`, or NULL if `index` is past the last one. */
const struct stz_format *stz_format_get_row(size_t index);

/* Returns the format named `name`, or NULL if there is none. */
const struct stz_format *stz_format_find_by_name(const char *name);

/* Returns the format of captures. */
const struct stz_format *stz_format_get_capture(void);

/*
 * Returns the names of the formats that have the stz_format_flag `flag`, separated by commas and
 * allocated in `pool`. Returns NULL when out of memory.
 */
const char *stz_format_join_names(struct stz_pool *pool, uint32_t flag);

#endif
