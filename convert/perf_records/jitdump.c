/*
 * Parses jit-PID.dump, which a runtime writes for `perf inject --jit`. Only the records that load
 * or move code, or give its source lines, are used.
 */
#include "convert/perf_records/code_list.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    FLAG_ARCH_TIMESTAMP = 1 << 0, /* times are values of the CPU's timestamp counter */

    RECORD_HEADER_SIZE = 16,
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
    /* V8 adds the size of the ELF header that `perf inject` prepends to the addresses of lines. */
    V8_LINE_ADDRESS_BIAS = 64,
    /* Only this prefix of a record is parsed. A load's name precedes its machine code. */
    MAX_PARSED_SIZE = STZ_MAX_NAME_LENGTH,
};

#define V8_HEADER_PADDING UINT32_C(0xdeadbeef)

struct jitdump_parser {
    struct stz_perf_code_list *list;
    struct stz_pool pool;
    struct stz_map code_ids;     /* the code_index of each load; a move has that, but no name */
    stz_u32_vector name_indices; /* parallel to `code_ids` */

    uint64_t line_address_bias;
    /* The last line table, which precedes the load of its code. */
    uint64_t lines_address;
    uint32_t first_line_index, line_count;
};

static void jitdump_parser_deinit(struct jitdump_parser *parser)
{
    stz_pool_deinit(&parser->pool);
}

/* Adds the entries of a JIT_CODE_DEBUG_INFO record to the list, as far as `body` has them. */
static struct stz_error *parse_line_table(struct jitdump_parser *parser, struct stz_cursor *body)
{
    struct stz_perf_code_list *list = parser->list;
    parser->lines_address = stz_cursor_read_u64(body);
    parser->first_line_index = (uint32_t)list->lines.count;
    parser->line_count = 0;
    struct stz_perf_code_line entry = {0};
    for (uint64_t count = stz_cursor_read_u64(body); count && list->lines.count < UINT32_MAX;
         count--) {
        entry.offset =
            stz_cursor_read_u64(body) - parser->line_address_bias - parser->lines_address;
        entry.line = stz_cursor_read_u32(body);
        stz_cursor_read_u32(body); /* a discriminator or a column */
        const char *file_name = stz_cursor_read_string(body);
        if (body->overrun)
            break;
        /* This name stands for that of the previous entry. */
        if (strcmp(file_name, "\xff") != 0 || !parser->line_count)
            STZ_TRY(stz_map_intern_bytes(&list->pool, &list->file_names, file_name,
                                         strlen(file_name) + 1, &entry.file_index));
        STZ_TRY(STZ_PUSH(&list->pool, &list->lines, entry));
        parser->line_count++;
    }
    /* Node 20 can write file names with NULs in them, after which the entries are misaligned. */
    if (!body->overrun && stz_cursor_get_remaining(body) >= sizeof(uint64_t)) {
        list->lines.count = parser->first_line_index;
        parser->line_count = 0;
    }
    return NULL;
}

/* Adds the code of a JIT_CODE_LOAD or JIT_CODE_MOVE record to the list. */
static struct stz_error *parse_code_record(struct jitdump_parser *parser, uint32_t type,
                                           uint64_t time, struct stz_cursor *body)
{
    /* Skip pid and tid (one word), vma and, in a move, old_code_addr. */
    stz_cursor_read_array(body, type == JIT_CODE_MOVE ? 3 : 2, sizeof(uint64_t));
    struct stz_perf_code code = {.address = stz_cursor_read_u64(body), .time = (int64_t)time};
    code.size = stz_cursor_read_u64(body);
    uint64_t code_id = stz_cursor_read_u64(body);
    const char *name = type == JIT_CODE_LOAD ? stz_cursor_read_string(body) : NULL;
    uint32_t id_index = STZ_FIND(&parser->code_ids, &code_id);
    if (body->overrun || time > STZ_MAX_TIME || (!name && id_index == STZ_NO_INDEX)) {
        parser->list->is_damaged = true;
        return NULL;
    }
    if (name) {
        STZ_TRY(STZ_INTERN(&parser->pool, &parser->code_ids, &code_id, &id_index));
        STZ_TRY(STZ_EXTEND(&parser->pool, &parser->name_indices, parser->code_ids.count));
        STZ_TRY(stz_perf_code_list_intern_name(parser->list, name, strlen(name), &code.name_index));
        code.first_line_index = parser->first_line_index;
        code.line_count = parser->lines_address == code.address ? parser->line_count : 0;
        parser->line_count -= code.line_count;
        parser->name_indices.items[id_index] = code.name_index;
    }
    /* A move has no lines, so that the output stays proportional to the file. */
    code.name_index = parser->name_indices.items[id_index];
    return stz_perf_code_list_add_code(parser->list, code);
}

/* Consumes `size` bytes. Sets `*is_truncated` if `stream` has fewer. */
static struct stz_error *skip_bytes(struct stz_stream *stream, size_t size, bool *is_truncated)
{
    while (size) {
        struct stz_cursor window;
        STZ_TRY(stz_stream_peek(stream, 1, &window));
        size_t skipped_size = STZ_MIN(size, stz_cursor_get_remaining(&window));
        if (!skipped_size)
            break;
        stz_stream_consume(stream, skipped_size);
        size -= skipped_size;
    }
    *is_truncated |= size > 0;
    return NULL;
}

struct stz_error *stz_perf_code_list_read_jitdump(struct stz_perf_code_list *list,
                                                  struct stz_stream *stream)
{
    struct stz_cursor window;
    STZ_TRY(stz_stream_peek(stream, FILE_HEADER_SIZE, &window));
    uint32_t magic = stz_cursor_read_u32(&window);
    stz_cursor_read_u32(&window); /* version */
    /* The size of the file header, and later of the current record. Each iteration skips it. */
    uint32_t size = stz_cursor_read_u32(&window);
    stz_cursor_read_u32(&window); /* machine */
    bool is_from_v8 = stz_cursor_read_u32(&window) == V8_HEADER_PADDING;
    stz_cursor_read_array(&window, 3, sizeof(uint32_t)); /* pid and start time */
    list->has_times = !(stz_cursor_read_u64(&window) & FLAG_ARCH_TIMESTAMP);
    bool is_header_invalid = window.overrun || magic != JITDUMP_MAGIC || size < FILE_HEADER_SIZE;

    STZ_SCOPED(jitdump_parser) parser = {
        .list = list, .line_address_bias = is_from_v8 ? V8_LINE_ADDRESS_BIAS : 0};
    while (!is_header_invalid) {
        STZ_TRY(skip_bytes(stream, size, &list->is_damaged));
        STZ_TRY(stz_stream_peek(stream, RECORD_HEADER_SIZE, &window));
        if (!stz_cursor_get_remaining(&window))
            return NULL;
        uint32_t type = stz_cursor_read_u32(&window);
        size = stz_cursor_read_u32(&window);
        uint64_t time = stz_cursor_read_u64(&window);
        is_header_invalid = window.overrun || size < RECORD_HEADER_SIZE;
        if (is_header_invalid || type > JIT_CODE_DEBUG_INFO)
            continue;

        size_t parsed_size = STZ_MIN(size, MAX_PARSED_SIZE);
        STZ_TRY(stz_stream_peek(stream, parsed_size, &window));
        struct stz_cursor body =
            stz_cursor_read_slice(&window, STZ_MIN(parsed_size, stz_cursor_get_remaining(&window)));
        stz_cursor_read_array(&body, RECORD_HEADER_SIZE, 1);
        STZ_TRY(type == JIT_CODE_DEBUG_INFO ? parse_line_table(&parser, &body)
                                            : parse_code_record(&parser, type, time, &body));
    }
    list->is_damaged = true;
    return NULL;
}
