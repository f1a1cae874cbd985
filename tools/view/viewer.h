/*
 * The viewer is a single web page that requests data about a capture, and the code that responds.
 * A request consists of an endpoint name and option values; a response is a JSON object whose type
 * is defined in page/api_types.js. This interface is independent of HTTP: server.h serves it, and
 * stz_viewer_export_html embeds responses in a file. A viewer is not thread-safe.
 */
#ifndef STZ_TOOLS_VIEW_VIEWER_H
#define STZ_TOOLS_VIEW_VIEWER_H

#include "tools/view/file_watch.h"
#include "tools/view/query_cache.h"

#include "util/text/json_writer.h"

struct stz_viewer {
    struct stz_reader *reader;
    struct stz_reader *base_reader; /* the capture to compare with, or NULL */
    const char *title;
    const struct stz_option_values *initial_options; /* the page's initial state */
    struct stz_diff_options diff_options;            /* from `initial_options` */
    struct stz_query_cache cache;                    /* for the filters of the latest request */
    struct stz_file_watch file_watch;                /* the caller adds the files of the readers */
};

/* The page as one HTML document that includes its scripts and styles. embed.cmake generates it. */
extern const char stz_viewer_page[];

/*
 * Initializes `viewer` to show the capture of `reader` under `title`, compared with that of
 * `base_reader` unless it is NULL. All arguments must outlive `viewer`. Fails if the filters in
 * `initial_options` are invalid for the captures, or if those cannot be compared.
 */
STZ_MUST_USE struct stz_error *stz_viewer_init(struct stz_viewer *viewer, struct stz_reader *reader,
                                               struct stz_reader *base_reader, const char *title,
                                               const struct stz_option_values *initial_options);

/* Frees the contents of `viewer`, which may also be zero-initialized. */
void stz_viewer_deinit(struct stz_viewer *viewer);

/*
 * Parses the request parameter `name`=`text`, and appends it to `options`. An unknown `name` or an
 * invalid `text` is an STZ_ERROR_ARGUMENT.
 */
STZ_MUST_USE struct stz_error *stz_viewer_parse_parameter(struct stz_option_values *options,
                                                          const char *name, const char *text);

/*
 * Writes the response of the endpoint `endpoint_name` for `options` to `json`, as an object with
 * the key `key`, which may be NULL. An unknown endpoint is an STZ_ERROR_NOT_FOUND. On failure the
 * output is incomplete and must be discarded, but `viewer` remains usable unless
 * stz_file_watch_check failed.
 */
STZ_MUST_USE struct stz_error *stz_viewer_write_response(struct stz_viewer *viewer,
                                                         const char *endpoint_name,
                                                         const struct stz_option_values *options,
                                                         struct stz_json *json, const char *key);

/*
 * Writes the page to `sink`, followed by the responses for the initial options of `viewer`, so that
 * it works without a server. Fails if computing a response or writing does.
 */
STZ_MUST_USE struct stz_error *stz_viewer_export_html(struct stz_viewer *viewer,
                                                      struct stz_sink sink);

#endif
