/*
 * Lists the top-level keys of a JSON document, from which probes detect its format.
 *
 * Only the first document of the input is examined. If it is an array, the keys are those of its
 * first element. As in json_reader.h, a member whose value is null is treated as absent.
 */
#ifndef STZ_CONVERT_JSON_JSON_KEYS_H
#define STZ_CONVERT_JSON_JSON_KEYS_H

#include "convert/io/stream.h"
#include "convert/json/json_parser.h"
#include "util/map.h"

/* Longer keys and string values identify no format, and are not recorded. In bytes. */
#define STZ_JSON_KEYS_MAX_LENGTH 64

/* What the members with one key contained. JSON allows a key to repeat. */
struct stz_json_key_values {
    uint32_t kinds;     /* bit n is set if a value has the stz_json_kind n */
    const char *string; /* the last recorded string value, or NULL */
};

/* A probe may read `is_array` and `is_complete`. The other fields are private. */
struct stz_json_keys {
    struct stz_pool pool;
    bool is_array;    /* the document is an array of objects */
    bool is_complete; /* the end of the object has been reached */
    struct stz_map names;
    STZ_VECTOR(struct stz_json_key_values) values; /* by index in `names` */
    struct stz_map nested_names;                   /* of the first STZ_PROBE_SIZE bytes */
    size_t depth;                                  /* of the next token; 0 outside the document */
    uint32_t pending_index; /* of the key whose value is next, or STZ_NO_INDEX */
};

/* Initializes `keys` as empty. */
void stz_json_keys_init(struct stz_json_keys *keys);

/* Frees the memory of `keys`. */
void stz_json_keys_deinit(struct stz_json_keys *keys);

/*
 * Returns STZ_JSON_OBJECT if `prefix` starts like an object with a member, STZ_JSON_ARRAY if it
 * starts like an array of such objects, and otherwise STZ_JSON_NONE.
 */
enum stz_json_kind stz_json_detect_document_kind(struct stz_cursor prefix);

/*
 * Adds to `keys` those in `prefix`, the start of a document that stz_json_detect_document_kind
 * accepts. `is_entire_input` says that nothing follows `prefix`. Returns the parser's error if it
 * comes before the end of the object; `keys` then has the keys that precede the error.
 */
STZ_MUST_USE struct stz_error *stz_json_keys_scan_prefix(struct stz_json_keys *keys,
                                                         struct stz_cursor prefix,
                                                         bool is_entire_input);

/*
 * Like stz_json_keys_scan_prefix, for a deciding key that follows the prefix. Consumes `stream`
 * from its first byte until the object ends or `is_sufficient(keys)` returns true.
 */
STZ_MUST_USE struct stz_error *
stz_json_keys_scan_stream(struct stz_json_keys *keys, struct stz_stream *stream,
                          bool (*is_sufficient)(const struct stz_json_keys *keys));

/* Returns whether `keys` has a member named `key` whose value has the given `kind`. */
bool stz_json_keys_contain(const struct stz_json_keys *keys, const char *key,
                           enum stz_json_kind kind);

/*
 * Returns whether `keys` has a member named `key` below the top level, within the first
 * STZ_PROBE_SIZE bytes. This identifies a format whose first top-level value is most of the file.
 */
bool stz_json_keys_contain_nested(const struct stz_json_keys *keys, const char *key);

/* Returns the string value of the member named `key`, which `keys` owns, or "" if there is none. */
const char *stz_json_keys_get_string(const struct stz_json_keys *keys, const char *key);

#endif
