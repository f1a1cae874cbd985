/* Parses a recording's metadata from file sections and from pipe-mode records. See header.h. */
#include "convert/perf_records/header.h"
#include "util/limit_check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_DESCRIPTOR_SIZE = 16,
    EVENT_UPDATE_NAME = 2, /* the kind of EVENT_UPDATE record that carries a name */
    CLOCK_DATA_VERSION = 1,
};

struct stz_error *stz_perf_header_add_event_id(struct stz_perf_header *header, uint64_t id,
                                               uint32_t event_index)
{
    uint32_t id_index;
    STZ_TRY(STZ_INTERN(&header->pool, &header->event_ids, &id, &id_index));
    STZ_TRY(STZ_EXTEND(&header->pool, &header->event_index_by_id, header->event_ids.count));
    header->event_index_by_id.items[id_index] = event_index;
    return NULL;
}

void stz_perf_header_deinit(struct stz_perf_header *header)
{
    stz_pool_deinit(&header->pool);
}

/* ---- Events ---- */

/* The size of `attr` depends on the version of perf. Fields that it does not include are zero. */
static struct stz_error *add_event(struct stz_perf_header *header, struct stz_cursor attr,
                                   struct stz_cursor ids)
{
    struct perf_event_attr event = {0};
    memcpy(&event, attr.bytes, STZ_MIN(attr.size, sizeof event));
    while (stz_cursor_get_remaining(&ids) >= sizeof(uint64_t))
        STZ_TRY(stz_perf_header_add_event_id(header, stz_cursor_read_u64(&ids),
                                             (uint32_t)header->events.count));
    return STZ_PUSH(&header->pool, &header->events, event);
}

/* The body is a perf_event_attr, which contains its own size, followed by the event's ids. */
static struct stz_error *handle_attr_record(struct stz_perf_header *header, struct stz_cursor *body)
{
    struct stz_cursor lookahead = *body;
    stz_cursor_read_array(&lookahead, offsetof(struct perf_event_attr, size), 1);
    uint32_t attr_size = stz_cursor_read_u32(&lookahead);
    struct stz_cursor attr = stz_cursor_read_slice(body, STZ_MAX(attr_size, PERF_ATTR_SIZE_VER0));
    return attr.overrun ? NULL : add_event(header, attr, *body);
}

static struct stz_error *set_event_name(struct stz_perf_header *header, uint32_t event_index,
                                        const char *name)
{
    if (event_index == STZ_NO_INDEX || !*name)
        return NULL;
    STZ_TRY(STZ_EXTEND(&header->pool, &header->event_names, (size_t)event_index + 1));
    header->event_names.items[event_index] = stz_pool_duplicate_string(&header->pool, name);
    return stz_check_allocation(header->event_names.items[event_index]);
}

static struct stz_error *handle_event_update(struct stz_perf_header *header,
                                             struct stz_cursor *body)
{
    uint64_t kind = stz_cursor_read_u64(body), id = stz_cursor_read_u64(body);
    if (kind != EVENT_UPDATE_NAME)
        return NULL;
    return set_event_name(header, stz_perf_header_find_event(header, id),
                          stz_cursor_read_string(body));
}

/* ---- Build ids ---- */

/* Versions of perf that did not store the size padded build ids of 16 or 8 bytes with zeros. */
static size_t get_unpadded_size(const uint8_t *build_id)
{
    static const uint8_t zeros[sizeof(uint32_t)];
    size_t size = STZ_PERF_MAX_BUILD_ID_SIZE;
    while (size && memcmp(build_id + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    return size;
}

static struct stz_error *handle_build_id_record(struct stz_perf_header *header,
                                                struct stz_perf_record *record)
{
    stz_cursor_read_u32(&record->body); /* pid of the host or guest machine */
    const uint8_t *bytes = stz_cursor_read_array(&record->body, STZ_PERF_MAX_BUILD_ID_SIZE, 1);
    size_t size = (uint8_t)stz_cursor_read_u32(&record->body);
    const char *path = stz_cursor_read_string(&record->body);
    uint16_t mode = stz_perf_record_get_cpu_mode(record);
    if (record->body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return NULL;

    /* If perf found the kernel image, it lists the kernel's build id under that file's path. */
    const char *last_slash = strrchr(path, '/');
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(last_slash ? last_slash : path, "vmlinux"))
        path = STZ_PERF_KERNEL_NAME;

    if (!(record->misc & STZ_PERF_MISC_BUILD_ID_SIZE))
        size = get_unpadded_size(bytes);
    struct stz_build_id build_id = stz_perf_build_id_from_bytes(bytes, size);
    uint32_t path_index;
    STZ_TRY(stz_map_intern_bytes(&header->pool, &header->build_id_paths, path, strlen(path),
                                 &path_index));
    STZ_TRY(STZ_EXTEND(&header->pool, &header->build_ids, header->build_id_paths.count));
    header->build_ids.items[path_index] = stz_pool_duplicate_string(&header->pool, build_id.hex);
    return stz_check_allocation(header->build_ids.items[path_index]);
}

const char *stz_perf_header_find_build_id(const struct stz_perf_header *header, const char *path)
{
    uint32_t path_index = stz_map_find_bytes(&header->build_id_paths, path, strlen(path));
    return path_index == STZ_NO_INDEX ? NULL : header->build_ids.items[path_index];
}

/* ---- Features ---- */

/* Parses the content of one feature. Leaves `feature` overrun if it is malformed. */
typedef struct stz_error *feature_parser(struct stz_perf_header *header,
                                         struct stz_cursor *feature);

/* Reads a 32-bit size, and a NUL-terminated string that is padded to that size. */
static const char *read_sized_string(struct stz_cursor *cursor)
{
    struct stz_cursor padded_string = stz_cursor_read_slice(cursor, stz_cursor_read_u32(cursor));
    return stz_cursor_read_string(&padded_string);
}

static struct stz_error *parse_build_ids(struct stz_perf_header *header, struct stz_cursor *feature)
{
    while (stz_cursor_get_remaining(feature)) {
        struct stz_perf_record record;
        stz_perf_record_parse(feature, &record);
        STZ_TRY(handle_build_id_record(header, &record));
        feature->overrun = record.body.overrun;
    }
    return NULL;
}

/* The feature is the machine name from uname(2). */
static struct stz_error *parse_architecture(struct stz_perf_header *header,
                                            struct stz_cursor *feature)
{
    static const struct {
        const char *prefix;
        uint32_t architecture;
    } machines[] = {
        {"x86_64", STZ_ARCH_X86_64}, {"i386", STZ_ARCH_IA32}, {"i486", STZ_ARCH_IA32},
        {"i586", STZ_ARCH_IA32},     {"i686", STZ_ARCH_IA32}, {"aarch64", STZ_ARCH_ARM64},
        {"armv", STZ_ARCH_ARM},
    };
    const char *machine = read_sized_string(feature);
    for (size_t i = 0; i < STZ_COUNT_OF(machines); i++)
        if (strncmp(machine, machines[i].prefix, strlen(machines[i].prefix)) == 0)
            header->architecture = machines[i].architecture;
    return NULL;
}

static struct stz_error *parse_event_names(struct stz_perf_header *header,
                                           struct stz_cursor *feature)
{
    uint32_t event_count = stz_cursor_read_u32(feature), attr_size = stz_cursor_read_u32(feature);
    for (uint32_t event_index = 0; event_index < event_count && !feature->overrun; event_index++) {
        stz_cursor_read_array(feature, attr_size, 1);
        uint32_t id_count = stz_cursor_read_u32(feature);
        STZ_TRY(set_event_name(header, event_index, read_sized_string(feature)));
        stz_cursor_read_array(feature, id_count, sizeof(uint64_t));
    }
    return NULL;
}

/* The feature contains simultaneous readings of the wall clock and of the samples' clock. */
static struct stz_error *parse_clock_data(struct stz_perf_header *header,
                                          struct stz_cursor *feature)
{
    uint32_t version = stz_cursor_read_u32(feature);
    stz_cursor_read_u32(feature); /* clock id */
    uint64_t wall_time = stz_cursor_read_u64(feature), clock_time = stz_cursor_read_u64(feature);
    if (version == CLOCK_DATA_VERSION && !feature->overrun && wall_time <= STZ_MAX_TIME &&
        clock_time <= STZ_MAX_TIME)
        header->wall_origin = (int64_t)wall_time - (int64_t)clock_time;
    return NULL;
}

/* The feature lists the capabilities of one PMU, as pairs of a name and a value. */
static struct stz_error *parse_capabilities(struct stz_perf_header *header,
                                            struct stz_cursor *feature)
{
    for (uint32_t count = stz_cursor_read_u32(feature); count && !feature->overrun; count--) {
        const char *name = read_sized_string(feature), *value = read_sized_string(feature);
        uint64_t branch_count = strcmp(name, "branches") == 0 ? strtoull(value, NULL, 10) : 0;
        if (branch_count && (!header->max_branch_count || branch_count < header->max_branch_count))
            header->max_branch_count = branch_count;
    }
    return NULL;
}

static struct stz_error *parse_pmu_capabilities(struct stz_perf_header *header,
                                                struct stz_cursor *feature)
{
    for (uint32_t count = stz_cursor_read_u32(feature); count && !feature->overrun; count--) {
        STZ_TRY(parse_capabilities(header, feature));
        read_sized_string(feature); /* the PMU's name */
    }
    return NULL;
}

/* The feature contains the times of the first and the last sample. */
static struct stz_error *parse_sample_times(struct stz_perf_header *header,
                                            struct stz_cursor *feature)
{
    stz_cursor_read_u64(feature);
    uint64_t last_time = stz_cursor_read_u64(feature);
    header->last_sample_time = last_time <= STZ_MAX_TIME ? (int64_t)last_time : 0;
    return NULL;
}

/* Returns NULL for a feature that the importer does not use. */
static feature_parser *find_feature_parser(uint64_t feature_bit)
{
    static feature_parser *const parsers[] = {
        [STZ_PERF_FEATURE_BUILD_ID] = parse_build_ids,
        [STZ_PERF_FEATURE_ARCH] = parse_architecture,
        [STZ_PERF_FEATURE_EVENT_DESC] = parse_event_names,
        [STZ_PERF_FEATURE_SAMPLE_TIME] = parse_sample_times,
        [STZ_PERF_FEATURE_CLOCK_DATA] = parse_clock_data,
        [STZ_PERF_FEATURE_CPU_PMU_CAPS] = parse_capabilities,
        [STZ_PERF_FEATURE_PMU_CAPS] = parse_pmu_capabilities,
    };
    return feature_bit < STZ_COUNT_OF(parsers) ? parsers[feature_bit] : NULL;
}

struct stz_error *stz_perf_header_handle_record(struct stz_perf_header *header,
                                                struct stz_perf_record *record)
{
    switch (record->type) {
    case STZ_PERF_RECORD_ATTR:
        return handle_attr_record(header, &record->body);
    case STZ_PERF_RECORD_EVENT_UPDATE:
        return handle_event_update(header, &record->body);
    case STZ_PERF_RECORD_BUILD_ID:
        return handle_build_id_record(header, record);
    case STZ_PERF_RECORD_FEATURE: {
        feature_parser *parse_feature = find_feature_parser(stz_cursor_read_u64(&record->body));
        return parse_feature ? parse_feature(header, &record->body) : NULL;
    }
    default:
        return NULL;
    }
}

/* ---- File sections ---- */

/* A byte range of the file. */
struct section {
    uint64_t offset, size;
};

struct section_reader {
    struct stz_perf_header *header;
    const struct stz_input *input;
    struct stz_pool pool; /* owns the loaded sections */
    /* Their total size. Valid sections do not overlap, so it is limited to the file size. */
    uint64_t loaded_size;
};

static void section_reader_deinit(struct section_reader *reader)
{
    stz_pool_deinit(&reader->pool);
}

static struct section read_section_descriptor(struct stz_cursor *cursor)
{
    uint64_t offset = stz_cursor_read_u64(cursor);
    return (struct section){offset, stz_cursor_read_u64(cursor)};
}

static bool is_within_file(const struct section_reader *reader, struct section section)
{
    return section.offset <= reader->input->size &&
           section.size <= reader->input->size - section.offset;
}

/* Reads `section` into memory. Leaves `content` overrun if the file does not contain it. */
static struct stz_error *load_section(struct section_reader *reader, struct section section,
                                      struct stz_cursor *content)
{
    const struct stz_input *input = reader->input;
    *content = stz_cursor_from_bytes(NULL, 0, STZ_MIN(section.offset, input->size));
    content->overrun =
        !is_within_file(reader, section) || section.size > input->size - reader->loaded_size;
    if (content->overrun || !section.size)
        return NULL;
    STZ_TRY(stz_error_add_offset(
        stz_value_check_limit("a section's size", section.size, STZ_MAX_PERF_SECTION_SIZE),
        section.offset));
    uint8_t *bytes;
    STZ_TRY(STZ_NEW(&reader->pool, bytes, section.size));
    reader->loaded_size += section.size;
    *content = stz_cursor_from_bytes(bytes, section.size, section.offset);
    return input->read(input->context, section.offset, bytes, section.size);
}

/* Each entry of `section` is a perf_event_attr and the descriptor of a section with its ids. */
static struct stz_error *read_events(struct section_reader *reader, struct section section,
                                     uint64_t entry_size)
{
    enum { MIN_ENTRY_SIZE = PERF_ATTR_SIZE_VER0 + SECTION_DESCRIPTOR_SIZE };
    struct stz_cursor entries, ids;
    STZ_TRY(load_section(reader, section, &entries));
    if (entry_size < MIN_ENTRY_SIZE)
        return stz_error_add_offset(STZ_MALFORMED("attr_size is %" PRIu64 ", expected at least %d",
                                                  entry_size, MIN_ENTRY_SIZE),
                                    stz_cursor_get_offset(&entries));
    do {
        struct stz_cursor attr =
            stz_cursor_read_slice(&entries, entry_size - SECTION_DESCRIPTOR_SIZE);
        STZ_TRY(load_section(reader, read_section_descriptor(&entries), &ids));
        STZ_TRY(stz_cursor_check_overrun(&entries, "the event attribute section"));
        STZ_TRY(stz_cursor_check_overrun(&ids, "the id section of an event"));
        STZ_TRY(add_event(reader->header, attr, ids));
    } while (stz_cursor_get_remaining(&entries));
    return NULL;
}

static __attribute__((format(printf, 3, 4))) void
set_damage(struct stz_perf_header *header, uint64_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(header->damage, sizeof header->damage, format, arguments);
    va_end(arguments);
    header->damage_offset = offset;
}

/* The records are followed by one section descriptor for each set bit of `feature_mask`. */
static struct stz_error *read_features(struct section_reader *reader, uint64_t feature_mask)
{
    struct stz_perf_header *header = reader->header;
    uint64_t table_size = (uint64_t)__builtin_popcountll(feature_mask) * SECTION_DESCRIPTOR_SIZE;
    struct stz_cursor table;
    STZ_TRY(load_section(reader, (struct section){header->data_end, table_size}, &table));
    for (; feature_mask; feature_mask &= feature_mask - 1) {
        int feature_bit = __builtin_ctzll(feature_mask);
        feature_parser *parse_feature = find_feature_parser((uint64_t)feature_bit);
        struct section section = read_section_descriptor(&table);
        struct stz_cursor feature = {.overrun = table.overrun || !is_within_file(reader, section)};
        if (parse_feature && !feature.overrun) {
            STZ_TRY(load_section(reader, section, &feature));
            STZ_TRY(parse_feature(header, &feature));
        }
        if (feature.overrun && !*header->damage)
            set_damage(header, header->data_end,
                       "feature section %d, after the samples, is truncated or malformed",
                       feature_bit);
    }
    return NULL;
}

struct stz_error *stz_perf_header_read_sections(struct stz_perf_header *header,
                                                const struct stz_input *input)
{
    uint8_t bytes[FILE_HEADER_SIZE];
    struct stz_cursor cursor = stz_cursor_from_bytes(bytes, STZ_MIN(sizeof bytes, input->size), 0);
    STZ_TRY(input->read(input->context, 0, bytes, cursor.size));
    const uint8_t *magic = stz_cursor_read_array(&cursor, STZ_PERF_MAGIC_SIZE, 1);
    if (magic && memcmp(magic, STZ_PERF_BIG_ENDIAN_MAGIC, STZ_PERF_MAGIC_SIZE) == 0)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "perf.data from a big-endian machine is not supported");

    uint64_t header_size = stz_cursor_read_u64(&cursor);
    header->data_start = header_size;
    header->data_end = input->size;
    header->is_pipe_format = header_size == PIPE_HEADER_SIZE;
    if (header->is_pipe_format)
        return NULL;

    uint64_t attr_entry_size = stz_cursor_read_u64(&cursor);
    struct section attr_section = read_section_descriptor(&cursor);
    struct section data_section = read_section_descriptor(&cursor);
    read_section_descriptor(&cursor); /* event types, which perf no longer writes */
    uint64_t feature_mask = stz_cursor_read_u64(&cursor);
    STZ_TRY(stz_cursor_check_overrun(&cursor, "the file header"));
    header->is_directory_format = feature_mask >> STZ_PERF_FEATURE_DIR_FORMAT & 1;
    STZ_SCOPED(section_reader) reader = {.header = header, .input = input};
    STZ_TRY(read_events(&reader, attr_section, attr_entry_size));

    header->data_start = STZ_MIN(data_section.offset, input->size);
    if (!data_section.size) {
        set_damage(header, input->size, "the data size is 0: perf record did not finish this file");
    } else if (!is_within_file(&reader, data_section)) {
        set_damage(header, input->size,
                   "the file is truncated: it has %" PRIu64 " of %" PRIu64 " bytes of records",
                   input->size - header->data_start, data_section.size);
    } else {
        header->data_end = data_section.offset + data_section.size;
        return read_features(&reader, feature_mask);
    }
    return NULL;
}
