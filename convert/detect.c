/*
 * Runs the probes of the format table, and explains why an input is not recognized.
 *
 * All JSON formats start alike, so their probes see the document's top-level keys instead of its
 * bytes. The deciding key can follow any amount of other data; if the prefix does not decide, a
 * second stream scans ahead.
 */
#include "convert/detect.h"

#include "convert/json/json_keys.h"
#include "convert/unsupported_formats.h"

#include <elf.h>

/* The best probe result so far. `format` is NULL while `score` is STZ_PROBE_NONE. */
struct match {
    const struct stz_format *format;
    enum stz_probe_score score;
};

static void update_match(struct match *best, const struct stz_format *format,
                         enum stz_probe_score score)
{
    if (score > best->score)
        *best = (struct match){format, score};
}

static struct match match_prefix(struct stz_cursor prefix)
{
    struct match best = {0};
    const struct stz_format *format;
    for (size_t i = 0; best.score < STZ_PROBE_CERTAIN && (format = stz_format_get_row(i)); i++)
        if (format->probe)
            update_match(&best, format, format->probe(prefix));
    return best;
}

static struct match match_json_keys(const struct stz_json_keys *keys)
{
    struct match best = {0};
    const struct stz_format *format;
    for (size_t i = 0; (format = stz_format_get_row(i)); i++)
        if (format->probe_json)
            update_match(&best, format, format->probe_json(keys));
    return best;
}

static bool has_deciding_key(const struct stz_json_keys *keys)
{
    return match_json_keys(keys).score >= STZ_PROBE_LIKELY;
}

/* Lists keys until they decide the format or the object ends. */
static struct stz_error *scan_json_keys(struct stz_stream *stream, struct stz_cursor prefix,
                                        struct stz_json_keys *keys)
{
    STZ_TRY(stz_json_keys_scan_prefix(keys, prefix, prefix.size < STZ_PROBE_SIZE));
    if (keys->is_complete || has_deciding_key(keys))
        return NULL;
    STZ_AUTO(stz_stream) *lookahead = NULL;
    STZ_TRY(stz_stream_create_lookahead(stream, &lookahead));
    return stz_json_keys_scan_stream(keys, lookahead, has_deciding_key);
}

/* `subject` describes the input. */
static STZ_RETURNS_ERROR create_unrecognized_error(const char *subject)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *names = stz_format_join_names(&pool, STZ_FORMAT_IMPORTS);
    if (!names)
        return stz_error_get_out_of_memory();
    return stz_error_create(STZ_ERROR_UNSUPPORTED,
                            "at byte 0: not a profile: the format of this %s is not recognized; "
                            "expected one of %s",
                            subject, names);
}

static STZ_RETURNS_ERROR create_no_match_error(struct stz_cursor prefix)
{
    if (!prefix.size)
        return stz_error_create(STZ_ERROR_UNSUPPORTED, "at byte 0: the file is empty");
    if (prefix.size >= SELFMAG && memcmp(prefix.bytes, ELFMAG, SELFMAG) == 0)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "at byte 0: a program or library, not a profile: to read symbols "
                                "from it, pass its directory to --debug-dir");
    return create_unrecognized_error("file");
}

static struct stz_error *detect_json_format(struct stz_stream *stream, struct stz_cursor prefix,
                                            const struct stz_format **format)
{
    STZ_SCOPED(stz_json_keys) keys;
    stz_json_keys_init(&keys);
    STZ_AUTO(stz_error) *error = scan_json_keys(stream, prefix, &keys);
    if (error && error->code != STZ_ERROR_MALFORMED && error->code != STZ_ERROR_LIMIT)
        return STZ_MOVE(error);
    /* If the input is invalid, the importer finds the same error, and recovers what precedes it. */
    *format = match_json_keys(&keys).format;
    if (*format)
        return NULL;
    if (error)
        return stz_error_create(error->code,
                                "%s; the format is not recognized from the JSON before that",
                                error->message);
    return create_unrecognized_error("JSON");
}

struct stz_error *stz_format_detect(struct stz_stream *stream, const struct stz_format **format)
{
    struct stz_cursor prefix;
    STZ_TRY(stz_stream_peek(stream, STZ_PROBE_SIZE, &prefix));
    prefix.size = STZ_MIN(prefix.size, STZ_PROBE_SIZE); /* the same for a pipe as for a file */
    struct match best = match_prefix(prefix);
    /* The lines of callgrind and heaptrack end in numbers, like those of folded stacks. */
    if (best.score < STZ_PROBE_LIKELY)
        STZ_TRY(stz_prefix_reject_unsupported_format(prefix));

    /*
     * The heuristic for a text format can match a JSON object, so only a magic number overrides it.
     */
    enum stz_json_kind json_kind = stz_json_detect_document_kind(prefix);
    if ((json_kind == STZ_JSON_OBJECT && best.score < STZ_PROBE_CERTAIN) ||
        (json_kind == STZ_JSON_ARRAY && !best.format))
        return detect_json_format(stream, prefix, format);
    *format = best.format;
    if (*format)
        return NULL;

    /*
     * A capture whose start is lost has another header within one chunk. Only a pipe or compressed
     * data is searched here: the caller can search a regular file without buffering it.
     */
    size_t search_size = stz_stream_has_random_access(stream) ? 0 : STZ_MAX_CHUNK_SIZE;
    STZ_TRY(stz_stream_peek(stream, search_size, &prefix));
    if (!stz_holds_capture(prefix.bytes, prefix.size))
        return create_no_match_error(prefix);
    *format = stz_format_get_capture();
    return NULL;
}
