/* Follows a frame to its function, file and library, in the layout of any version. */
#include "convert/firefox/frames.h"

#include "convert/firefox/location.h"
#include "convert/url.h"

#include <inttypes.h>

/* Recent versions store 0 for a missing cell, and say in a column of flags which cells are set. */
enum {
    FRAME_HAS_ADDRESS = 1 << 1,
    FRAME_HAS_LINE = 1 << 4,
    FRAME_HAS_COLUMN = 1 << 5,
    FUNCTION_IS_SCRIPT = 1 << 0,
    FUNCTION_HAS_SOURCE = 1 << 3,
    FUNCTION_HAS_LINE = 1 << 4,
    FUNCTION_HAS_COLUMN = 1 << 5,
};

#define UNKNOWN_NAME "[unknown]"

/* One row of the frame table or of the function table. */
struct row {
    const struct stz_firefox_tables *tables;
    uint32_t index;
    uint32_t flags; /* all set if the table has none */
};

struct stz_error *stz_firefox_frames_check_index(const struct stz_firefox_frames *frames,
                                                 const char *field, uint32_t index, size_t count)
{
    if (index < count || frames->is_damaged)
        return NULL;
    if (index == STZ_NO_INDEX)
        return STZ_MALFORMED("%s is missing, null or negative: expected an index", field);
    return STZ_MALFORMED("%s is %" PRIu32 ": expected less than %zu", field, index, count);
}

static struct row get_row(const struct stz_firefox_frames *frames,
                          enum stz_firefox_column flags_column, uint32_t index)
{
    return (struct row){frames->tables, index,
                        stz_firefox_tables_get_integer(frames->tables, flags_column, index)};
}

/* Returns the cell of `row` in `column`, or STZ_NO_INDEX unless the row has all `required_flags`.
 */
static uint32_t get_cell(struct row row, enum stz_firefox_column column, uint32_t required_flags)
{
    return (row.flags & required_flags) == required_flags
               ? stz_firefox_tables_get_integer(row.tables, column, row.index)
               : STZ_NO_INDEX;
}

/* Like get_cell, for a line or a column, which is 0 if it is unknown. */
static uint32_t get_position(struct row row, enum stz_firefox_column column,
                             uint32_t required_flags)
{
    uint32_t cell = get_cell(row, column, required_flags);
    return cell == STZ_NO_INDEX ? 0 : cell;
}

/* Sets `*text` to the string at `index`, the value of `field`, unless that string is lost. */
static struct stz_error *get_string(const struct stz_firefox_frames *frames, const char *field,
                                    uint32_t index, const char **text)
{
    size_t count = frames->string_tables->strings.count;
    if (index < count)
        *text = frames->string_tables->strings.items[index];
    return stz_firefox_frames_check_index(frames, field, index, count);
}

/* Interns `function`, whose file may be a URL, at the line and column of `frame`. */
static struct stz_error *intern_named_frame(const struct stz_firefox_frames *frames,
                                            struct row frame, struct stz_function function,
                                            enum stz_code_kind kind, uint64_t *address)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    function.file = stz_url_convert_to_path(&scratch, function.file ? function.file : "");
    STZ_TRY(stz_check_allocation(function.file));
    struct stz_position position = {
        .line = get_position(frame, STZ_FIREFOX_FRAME_LINE, FRAME_HAS_LINE),
        .column = get_position(frame, STZ_FIREFOX_FRAME_COLUMN, FRAME_HAS_COLUMN),
    };
    STZ_TRY(stz_writer_add_function(frames->builder->writer, &function, &position.function));
    return stz_stack_builder_intern_position(frames->builder, &position, kind, address);
}

/* Returns the index of the library that contains `pc`, or SIZE_MAX. Gecko sorts them by address. */
static size_t find_mapped_library(const struct stz_firefox_frames *frames, uint64_t pc)
{
    const struct stz_firefox_library *libraries = frames->libraries->document->libraries.items;
    struct stz_firefox_library_range range = frames->library_range;
    size_t end = STZ_SEARCH(i, range.start, range.start + range.count, libraries[i].start <= pc);
    return end > range.start && pc < libraries[end - 1].end ? end - 1 : SIZE_MAX;
}

static struct stz_error *intern_gecko_frame(const struct stz_firefox_frames *frames,
                                            struct row frame, bool is_caller, uint64_t *address)
{
    const char *text = UNKNOWN_NAME;
    STZ_TRY(get_string(frames, "a frame's \"location\"",
                       get_cell(frame, STZ_FIREFOX_FRAME_LOCATION, 0), &text));
    uint64_t pc = 0;
    size_t index = stz_gecko_parse_address(text, &pc) ? find_mapped_library(frames, pc) : SIZE_MAX;
    if (index != SIZE_MAX) {
        const struct stz_firefox_library *library =
            &frames->libraries->document->libraries.items[index];
        /* Unlike the processed format, Gecko has return addresses, which follow the call. */
        uint64_t relative_address = pc - library->start + library->offset;
        relative_address -= is_caller && relative_address;
        return stz_firefox_libraries_intern_address(frames->libraries, frames->builder, index,
                                                    relative_address, address);
    }
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_gecko_location location;
    STZ_TRY(stz_gecko_parse_location(&scratch, text, &location));
    if (location.library)
        STZ_TRY(stz_writer_add_module(frames->builder->writer,
                                      &(struct stz_module){location.library},
                                      &location.function.module));
    return intern_named_frame(frames, frame, location.function,
                              location.function.file ? STZ_CODE_MANAGED : STZ_CODE_NATIVE, address);
}

/* Returns the index in the document of the library of `frame`, or SIZE_MAX. */
static size_t find_frame_library(const struct stz_firefox_frames *frames, struct row frame,
                                 struct row function)
{
    uint32_t index = get_cell(frame, STZ_FIREFOX_FRAME_LIBRARY, FRAME_HAS_ADDRESS);
    if (index == STZ_NO_INDEX)
        index =
            stz_firefox_tables_get_integer(frames->tables, STZ_FIREFOX_RESOURCE_LIBRARY,
                                           get_cell(function, STZ_FIREFOX_FUNCTION_RESOURCE, 0));
    return index < frames->library_range.count ? frames->library_range.start + index : SIZE_MAX;
}

static struct stz_error *describe_function(const struct stz_firefox_frames *frames, struct row row,
                                           struct stz_function *function)
{
    *function = (struct stz_function){
        UNKNOWN_NAME,
        .line = get_position(row, STZ_FIREFOX_FUNCTION_LINE, FUNCTION_HAS_LINE),
        .column = get_position(row, STZ_FIREFOX_FUNCTION_COLUMN, FUNCTION_HAS_COLUMN),
    };
    STZ_TRY(get_string(frames, "a function's \"name\"", get_cell(row, STZ_FIREFOX_FUNCTION_NAME, 0),
                       &function->name));
    uint32_t file = get_cell(row, STZ_FIREFOX_FUNCTION_FILE, 0);
    if (file == STZ_NO_INDEX)
        file = stz_firefox_tables_get_integer(
            &frames->libraries->document->shared, STZ_FIREFOX_SOURCE_FILE,
            get_cell(row, STZ_FIREFOX_FUNCTION_SOURCE, FUNCTION_HAS_SOURCE));
    return file == STZ_NO_INDEX ? NULL
                                : get_string(frames, "a function's file", file, &function->file);
}

static struct stz_error *intern_processed_frame(const struct stz_firefox_frames *frames,
                                                struct row frame, uint64_t *address)
{
    struct row row =
        get_row(frames, STZ_FIREFOX_FUNCTION_FLAGS, get_cell(frame, STZ_FIREFOX_FRAME_FUNCTION, 0));
    STZ_TRY(
        stz_firefox_frames_check_index(frames, "a frame's \"func\"", row.index,
                                       frames->tables->integers[STZ_FIREFOX_FUNCTION_NAME].count));
    struct stz_function function;
    STZ_TRY(describe_function(frames, row, &function));
    size_t library = find_frame_library(frames, frame, row);
    uint32_t relative_address = get_cell(frame, STZ_FIREFOX_FRAME_ADDRESS, FRAME_HAS_ADDRESS);
    bool is_unnamed = stz_gecko_parse_address(function.name, &(uint64_t){0}) ||
                      strcmp(function.name, UNKNOWN_NAME) == 0;
    if (library != SIZE_MAX && relative_address != STZ_NO_INDEX && is_unnamed)
        return stz_firefox_libraries_intern_address(frames->libraries, frames->builder, library,
                                                    relative_address, address);
    if (library != SIZE_MAX)
        STZ_TRY(stz_firefox_libraries_intern_module(frames->libraries, library, &function.module));
    bool is_script = row.flags == STZ_NO_INDEX
                         ? get_cell(row, STZ_FIREFOX_FUNCTION_IS_SCRIPT, 0) == 1
                         : row.flags & FUNCTION_IS_SCRIPT;
    return intern_named_frame(frames, frame, function,
                              is_script ? STZ_CODE_MANAGED : STZ_CODE_NATIVE, address);
}

struct stz_error *stz_firefox_frames_intern_frame(const struct stz_firefox_frames *frames,
                                                  uint32_t index, bool is_caller, uint64_t *address)
{
    struct row frame = get_row(frames, STZ_FIREFOX_FRAME_FLAGS, index);
    size_t location_count = frames->tables->integers[STZ_FIREFOX_FRAME_LOCATION].count;
    size_t function_count = frames->tables->integers[STZ_FIREFOX_FRAME_FUNCTION].count;
    STZ_TRY(stz_firefox_frames_check_index(frames, "a stack's \"frame\"", index,
                                           STZ_MAX(location_count, function_count)));
    return location_count ? intern_gecko_frame(frames, frame, is_caller, address)
                          : intern_processed_frame(frames, frame, address);
}
