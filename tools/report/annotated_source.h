/*
 * The data of the `source` report: the weight of each source line of the functions that match a
 * pattern. An inlined function is treated like any other function, with its own lines.
 */
#ifndef STZ_TOOLS_REPORT_ANNOTATED_SOURCE_H
#define STZ_TOOLS_REPORT_ANNOTATED_SOURCE_H

#include "tools/report/selection.h"
#include "tools/report/source_cache.h"
#include "util/text/json_writer.h"

extern const struct stz_option stz_option_source_path;

/* A range of rows of a table by line. It does not own them. */
struct stz_line_rows {
    const struct stz_row *items;
    size_t count;
};

struct stz_annotated_source {
    struct stz_totals totals;             /* of the profile */
    STZ_VECTOR(struct stz_row) functions; /* those that match, in the order of their table */
    STZ_VECTOR(struct stz_row) lines;     /* of all functions, sorted by function, file and line */
    struct stz_source_cache files;
    struct stz_pool pool;
};

/*
 * Initializes `source` with the functions of `profile` that satisfy `matcher`; there may be none.
 * Source files are searched in each --source-path in `values`. `profile` and `values` must outlive
 * `source`. Fails if a scan does, or if out of memory; deinitialize `source` even then.
 */
STZ_MUST_USE struct stz_error *stz_annotated_source_init(struct stz_annotated_source *source,
                                                         struct stz_profile *profile,
                                                         struct stz_matcher matcher,
                                                         const struct stz_option_values *values);

/* Frees the contents of `source`, which may also be zero-initialized. */
void stz_annotated_source_deinit(struct stz_annotated_source *source);

/* Returns the sampled lines of `function`, a row of `source->functions`, by file and line. */
struct stz_line_rows stz_annotated_source_get_lines(const struct stz_annotated_source *source,
                                                    const struct stz_row *function);

/*
 * Writes the first `shown_count` functions of `source`, which was computed from `profile`, into the
 * open object of `json`: the selection header, "total", "omitted", and "functions": rows with
 * "lines": [{"file", "line", "self", "total", "text", "not_read"}]. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_json_write_source_report(struct stz_json *json,
                                                            const struct stz_profile *profile,
                                                            struct stz_annotated_source *source,
                                                            size_t shown_count);

#endif
