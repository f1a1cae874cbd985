/* The sections of an index map are concatenated, so lookups treat it like any other map. */
#include "convert/v8/source_map.h"

#include "convert/json/json_reader.h"
#include "util/limit_check.h"

#include <limits.h>

/* The fields of an encoded segment, which has the first 1, 4 or 5. Each is a difference. */
enum { GENERATED_COLUMN, SOURCE, LINE, COLUMN, NAME, FIELD_COUNT };

/* A base64 digit has 5 bits of a number, least significant first, and a continuation bit. */
enum { DIGIT_BITS = 5, CONTINUATION_BIT = 1 << DIGIT_BITS, MAX_SHIFT = 30 };

/* A map, or one section of an index map, while it is decoded. */
struct section {
    size_t first_source, first_name, first_segment;
    const char *source_root;
    bool has_mappings;
};

void stz_source_map_deinit(struct stz_source_map *map)
{
    stz_pool_deinit(&map->pool);
    *map = (struct stz_source_map){0};
}

/* Consumes one number of `*text`, and adds it to `*field`. Returns false if either is invalid. */
static bool add_difference(const char **text, int64_t *field)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int64_t bits = 0, digit = CONTINUATION_BIT;
    for (int shift = 0; digit & CONTINUATION_BIT; shift += DIGIT_BITS) {
        const char *match = memchr(digits, **text, sizeof digits - 1);
        if (!match || shift > MAX_SHIFT)
            return false;
        ++*text;
        digit = match - digits;
        bits |= (digit & (CONTINUATION_BIT - 1)) << shift;
    }
    *field += bits & 1 ? -(bits >> 1) : bits >> 1;
    return *field >= 0 && *field <= INT32_MAX;
}

static struct stz_error *decode_mappings(struct stz_source_map *map, const char *mappings)
{
    int64_t fields[FIELD_COUNT] = {0};
    uint32_t generated_line = 0;
    for (const char *next = mappings; *next;) {
        if (*next == ';') {
            generated_line++;
            fields[GENERATED_COLUMN] = 0;
        }
        if (*next == ';' || *next == ',') {
            next++;
            continue;
        }
        size_t count = 0;
        bool is_valid = true;
        while (is_valid && *next && *next != ',' && *next != ';')
            is_valid = count < FIELD_COUNT && add_difference(&next, &fields[count++]);
        if (!is_valid || (count > SOURCE && count <= COLUMN))
            return STZ_MALFORMED("\"mappings\" is invalid at character %td: expected 1, 4 or 5 "
                                 "numbers in base64, with sums from 0 to %d",
                                 next - mappings, INT32_MAX);
        if (map->segments.count == STZ_MAX_MAP_SEGMENTS)
            return stz_error_from_limit("the number of segments", STZ_MAX_MAP_SEGMENTS);
        STZ_TRY(STZ_PUSH(&map->pool, &map->segments,
                         {generated_line, (uint32_t)fields[GENERATED_COLUMN],
                          count > SOURCE ? (uint32_t)fields[SOURCE] : STZ_NO_INDEX,
                          (uint32_t)fields[LINE], (uint32_t)fields[COLUMN],
                          count > NAME ? (uint32_t)fields[NAME] : STZ_NO_INDEX}));
    }
    return NULL;
}

/* Appends an array to `strings`. A null element becomes "". */
static void read_strings(struct stz_json_reader *json, struct stz_pool *pool,
                         stz_source_map_strings *strings)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        const char *text = stz_json_accept_null(json) ? "" : stz_json_copy_string(json, pool);
        stz_json_set_error(json, STZ_PUSH(pool, strings, text));
    }
}

static void read_section_member(struct stz_source_map *map, struct stz_json_reader *json,
                                struct section *section)
{
    if (stz_json_is_key(json, "sources")) {
        read_strings(json, &map->pool, &map->sources);
    } else if (stz_json_is_key(json, "names")) {
        read_strings(json, &map->pool, &map->names);
    } else if (stz_json_is_key(json, "sourceRoot")) {
        section->source_root = stz_json_copy_string(json, &map->pool);
    } else if (stz_json_is_key(json, "mappings")) {
        section->has_mappings = true;
        stz_json_set_error(json, decode_mappings(map, stz_json_read_long_string(json)));
    }
}

/* Converts `*index` from a section's array `field`, which is [`start`, `end`) of the map's. */
static struct stz_error *rebase_index(uint32_t *index, const char *field, size_t start, size_t end)
{
    if (*index == STZ_NO_INDEX)
        return NULL;
    if (*index >= end - start)
        return STZ_MALFORMED("an index into \"%s\" is %" PRIu32 ": expected less than %zu", field,
                             *index, end - start);
    *index += (uint32_t)start;
    return NULL;
}

static struct stz_error *finish_section(struct stz_source_map *map, const struct section *section)
{
    if (!section->has_mappings)
        return STZ_MALFORMED("not a source map: expected \"mappings\" or \"sections\"");
    for (size_t i = section->first_segment; i < map->segments.count; i++) {
        struct stz_source_map_segment *segment = &map->segments.items[i];
        STZ_TRY(
            rebase_index(&segment->source, "sources", section->first_source, map->sources.count));
        STZ_TRY(rebase_index(&segment->name, "names", section->first_name, map->names.count));
    }
    const char *root = section->source_root;
    if (!root || !*root)
        return NULL;
    STZ_TRY(stz_value_check_limit("the length of \"sourceRoot\"", strlen(root), PATH_MAX));
    const char *separator = root[strlen(root) - 1] == '/' ? "" : "/";
    for (size_t i = section->first_source; i < map->sources.count; i++) {
        const char **source = &map->sources.items[i];
        if (**source)
            STZ_TRY(stz_check_allocation(*source = stz_pool_format_string(
                                             &map->pool, "%s%s%s", root, separator, *source)));
    }
    return NULL;
}

/* Reads an element of "sections". */
static void read_indexed_section(struct stz_source_map *map, struct stz_json_reader *json)
{
    struct section section = {map->sources.count, map->names.count, map->segments.count};
    uint32_t line = 0, column = 0;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "map")) {
            for (stz_json_enter_object(json); stz_json_next_member(json);)
                read_section_member(map, json, &section);
        } else if (stz_json_is_key(json, "offset")) {
            for (stz_json_enter_object(json); stz_json_next_member(json);) {
                if (stz_json_is_key(json, "line"))
                    line = (uint32_t)stz_json_read_integer(json, 0, INT32_MAX);
                else if (stz_json_is_key(json, "column"))
                    column = (uint32_t)stz_json_read_integer(json, 0, INT32_MAX);
            }
        }
    }
    stz_json_set_error(json, finish_section(map, &section));
    for (size_t i = section.first_segment; i < map->segments.count; i++) {
        struct stz_source_map_segment *segment = &map->segments.items[i];
        segment->generated_column += segment->generated_line ? 0 : column;
        segment->generated_line += line;
    }
}

static uint64_t pack_position(uint32_t line, uint32_t column)
{
    return (uint64_t)line << 32 | column;
}

static uint64_t get_position(const struct stz_source_map_segment *segment)
{
    return pack_position(segment->generated_line, segment->generated_column);
}

static int compare_segments(const void *a, const void *b)
{
    return STZ_COMPARE(get_position(a), get_position(b));
}

/* Sorts the segments, removes those that precede a line's first source, and marks mixed lines. */
static void index_segments(struct stz_source_map *map)
{
    struct stz_source_map_segment *segments = map->segments.items, *first = NULL;
    size_t sorted_count = 1, count = 0;
    while (sorted_count < map->segments.count &&
           compare_segments(&segments[sorted_count - 1], &segments[sorted_count]) <= 0)
        sorted_count++;
    if (sorted_count < map->segments.count)
        STZ_QSORT(&map->segments, compare_segments);
    STZ_EACH (segment, &map->segments) {
        bool has_source = segment->source != STZ_NO_INDEX;
        if (!first || first->generated_line != segment->generated_line) {
            if (!has_source)
                continue;
            first = &segments[count];
        }
        segments[count++] = *segment;
        if (has_source && (segment->source != first->source || segment->line != first->line))
            first->has_mixed_line = true;
    }
    map->segments.count = count;
}

struct stz_error *stz_source_map_read(struct stz_source_map *map, struct stz_stream *stream)
{
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, NULL));
    struct section section = {0};
    bool has_sections = false;
    for (stz_json_enter_object(&json); stz_json_next_member(&json);) {
        if (!section.has_mappings && stz_json_is_key(&json, "sections")) {
            has_sections = true;
            for (stz_json_enter_array(&json); stz_json_next_element(&json);)
                read_indexed_section(map, &json);
        } else if (stz_json_is_key(&json, "file")) {
            map->generated_file = stz_json_copy_string(&json, &map->pool);
        } else if (!has_sections) {
            read_section_member(map, &json, &section);
        }
    }
    STZ_TRY(stz_json_take_error(&json));
    if (!has_sections)
        STZ_TRY(finish_section(map, &section));
    index_segments(map);
    return NULL;
}

const struct stz_source_map_segment *stz_source_map_find_position(const struct stz_source_map *map,
                                                                  uint32_t line, uint32_t column)
{
    const struct stz_source_map_segment *segments = map->segments.items;
    size_t end = STZ_SEARCH(i, 0, map->segments.count,
                            get_position(&segments[i]) <= pack_position(line, column));
    const struct stz_source_map_segment *segment = end ? &segments[end - 1] : NULL;
    bool has_source = segment && segment->generated_line == line &&
                      segment->source != STZ_NO_INDEX && *map->sources.items[segment->source];
    return has_source ? segment : NULL;
}

const struct stz_source_map_segment *stz_source_map_find_line(const struct stz_source_map *map,
                                                              uint32_t line)
{
    const struct stz_source_map_segment *segments = map->segments.items;
    size_t first = STZ_SEARCH(i, 0, map->segments.count, segments[i].generated_line < line);
    if (first == map->segments.count || segments[first].has_mixed_line)
        return NULL;
    return stz_source_map_find_position(map, line, segments[first].generated_column);
}

/* Returns the length of the identifier at the end of `name`, in UTF-16 units as columns count. */
static size_t measure_last_identifier(const char *name)
{
    size_t length = 0;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        bool is_continuation = (*next & 0xc0) == 0x80, needs_surrogates = *next >= 0xf0;
        length = *next == '.' || *next == ' ' ? 0 : length + !is_continuation + needs_surrogates;
    }
    return length;
}

/*
 * The name at the parameter list itself may be that of a parameter. So this accepts only a segment
 * that starts exactly where the generated name would, in `f(`, `f=(` or `f=function(`.
 */
const char *stz_source_map_find_function_name(const struct stz_source_map *map, uint32_t line,
                                              uint32_t column, const char *generated_name)
{
    static const char *const separators[] = {"", "=", "=function", "=async function"};
    size_t name_length = measure_last_identifier(generated_name);
    for (size_t i = 0; name_length && i < STZ_COUNT_OF(separators); i++) {
        size_t distance = name_length + strlen(separators[i]);
        if (distance > column)
            break;
        uint32_t start = column - (uint32_t)distance;
        const struct stz_source_map_segment *segment =
            stz_source_map_find_position(map, line, start);
        if (segment && segment->generated_column == start)
            return segment->name == STZ_NO_INDEX ? NULL : map->names.items[segment->name];
    }
    return NULL;
}
