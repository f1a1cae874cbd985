/* Mutates captures through the protobuf-c descriptors. */
#include "tests/support/capture_mutator.h"

#include "tests/support/random_capture.h"

#include <zstd.h>

static void *allocate_zeroed(void *pool, size_t size)
{
    return stz_pool_allocate_zeroed(pool, 1, size);
}

static void ignore_free(void *pool, void *block)
{
    (void)pool;
    (void)block;
}

struct capture_mutator *capture_mutator_create(const struct stz_memory_sink *original)
{
    struct capture_mutator *mutator =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct capture_mutator);
    ProtobufCAllocator allocator = {allocate_zeroed, ignore_free, &mutator->pool};
    for (struct decoded_chunk chunk = {.position = STZ_MAGIC_SIZE};; chunk.position += chunk.size) {
        const uint8_t *start = original->bytes.items + chunk.position;
        EXPECT(stz_framing_parse_header(
            stz_cursor_from_bytes(start, original->bytes.count - chunk.position, 0),
            &chunk.header));
        if (chunk.header.kind == STZ_CHUNK_END)
            return mutator;
        size_t size = chunk.header.content_size;
        uint8_t *content = allocate_zeroed(&mutator->pool, size);
        EXPECT(ZSTD_decompress(content, size, start + STZ_HEADER_SIZE, chunk.header.payload_size) ==
               size);
        chunk.message = sampletrie__capture__unpack(&allocator, size, content);
        chunk.size = STZ_HEADER_SIZE + chunk.header.payload_size;
        expect_success(STZ_PUSH(&mutator->pool, &mutator->chunks, chunk));
    }
}

void capture_mutator_destroy(struct capture_mutator *mutator)
{
    if (mutator)
        stz_pool_deinit(&mutator->pool);
}

struct decoded_chunk *capture_mutator_find_chunk(struct capture_mutator *mutator,
                                                 enum stz_chunk_kind kind)
{
    STZ_EACH (chunk, &mutator->chunks)
        if (chunk->header.kind == kind)
            return chunk;
    abort_test("there is no chunk of kind %d", kind);
}

void *capture_mutator_create_message(struct capture_mutator *mutator,
                                     const ProtobufCMessageDescriptor *type)
{
    void *message = allocate_zeroed(&mutator->pool, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

Sampletrie__Column *capture_mutator_create_column(struct capture_mutator *mutator, int64_t start,
                                                  int64_t step)
{
    Sampletrie__Column *column =
        capture_mutator_create_message(mutator, &sampletrie__column__descriptor);
    column->deltas = true;
    column->start = start - step;
    column->bias = step;
    return column;
}

static void mutate_number(void *number, size_t size, struct rng *rng)
{
    uint64_t value = 0;
    memcpy(&value, number, size);
    value = one_in(rng, 3) ? random_any_magnitude(rng) : value + random_below(rng, 7) - 3;
    memcpy(number, &value, size);
}

static size_t get_field_size(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    if (type == PROTOBUF_C_TYPE_MESSAGE)
        return sizeof(void *);
    return type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_SINT64 ? sizeof(uint64_t)
                                                                            : sizeof(uint32_t);
}

/* Returns an existing or appended item of a repeated field, or removes the last and returns NULL.
 */
static void *choose_repeated_item(struct capture_mutator *mutator, struct rng *rng, char **items,
                                  size_t *count, size_t size)
{
    if (*count && one_in(rng, 16)) {
        --*count;
        return NULL;
    }
    if (*count && !one_in(rng, 16))
        return *items + size * random_below(rng, *count);
    char *extended_items = allocate_zeroed(&mutator->pool, size * (*count + 1));
    if (*count)
        memcpy(extended_items, *items, size * *count);
    *items = extended_items;
    return extended_items + size * (*count)++;
}

/* Mutates a scalar `field` and returns NULL, or returns the nested message to descend into. */
static ProtobufCMessage *mutate_field(struct capture_mutator *mutator, struct rng *rng,
                                      ProtobufCMessage *message,
                                      const ProtobufCFieldDescriptor *field)
{
    void *value = (char *)message + field->offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        value = choose_repeated_item(mutator, rng, value,
                                     (void *)((char *)message + field->quantifier_offset),
                                     get_field_size(field->type));
    if (value && field->type == PROTOBUF_C_TYPE_MESSAGE) {
        ProtobufCMessage **inner = value;
        if (!*inner || one_in(rng, 16))
            *inner = capture_mutator_create_message(mutator, field->descriptor);
        return *inner;
    }
    if (value && field->type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *bytes = value;
        if (bytes->len && one_in(rng, 8))
            bytes->len = random_below(rng, bytes->len);
        else if (bytes->len)
            mutate_number(bytes->data + random_below(rng, bytes->len), 1, rng);
    } else if (value) {
        mutate_number(value, get_field_size(field->type), rng);
    }
    return NULL;
}

void capture_mutator_mutate_field(struct capture_mutator *mutator, struct rng *rng)
{
    struct decoded_chunk *chunk = &mutator->chunks.items[random_below(rng, mutator->chunks.count)];
    ProtobufCMessage *message = &chunk->message->base;
    size_t field = (chunk->header.kind - 1U) % message->descriptor->n_fields;
    if (one_in(rng, 8)) {
        size_t u16_count = sizeof chunk->header / sizeof(uint16_t);
        mutate_number((uint16_t *)&chunk->header + random_below(rng, u16_count), sizeof(uint16_t),
                      rng);
        return;
    }
    while ((message = mutate_field(mutator, rng, message, &message->descriptor->fields[field])))
        field = random_below(rng, message->descriptor->n_fields);
}

void append_chunk(struct stz_memory_sink *file, struct stz_chunk_header header, const void *content,
                  size_t size)
{
    STZ_SCOPED(stz_pool) pool = {0};
    uint8_t *payload = stz_pool_resize(&pool, NULL, ZSTD_compressBound(size), 1);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t payload_size =
        content ? ZSTD_compress2(zstd, payload, ZSTD_compressBound(size), content, size) : 0;
    ZSTD_freeCCtx(zstd);
    EXPECT(!ZSTD_isError(payload_size));
    if (!header.content_size)
        header.content_size = (uint32_t)size;
    header.payload_size = (uint32_t)payload_size;
    header.payload_checksum = stz_payload_get_checksum(payload, payload_size);
    header.offset = file->bytes.count;
    expect_success(stz_framing_append_header(&file->pool, &file->bytes, &header));
    append_bytes(file, payload, payload_size);
}

void capture_mutator_write(const struct capture_mutator *mutator, struct stz_memory_sink *file)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_byte_vector content = {0};
    expect_success(stz_framing_append_magic(&file->pool, &file->bytes));
    STZ_EACH (chunk, &mutator->chunks) {
        struct stz_chunk_header header = chunk->header;
        header.content_size = 0;
        expect_success(
            STZ_RESIZE(&pool, &content, sampletrie__capture__get_packed_size(chunk->message)));
        sampletrie__capture__pack(chunk->message, content.items);
        append_chunk(file, header, content.items, content.count);
    }
    struct stz_chunk_header end = STZ_LAST(&mutator->chunks).header;
    end.kind = STZ_CHUNK_END;
    end.sequence++;
    end.row_count = end.content_size = 0;
    end.first_time = end.last_time = STZ_NO_TIME;
    append_chunk(file, end, NULL, 0);
}

void write_mutated_capture(struct rng *rng, struct stz_memory_sink *file)
{
    enum { MAX_SAMPLES = 48, MAX_MUTATIONS = 8 };
    struct rng capture_rng = {random_below(rng, UINT8_MAX)};
    STZ_AUTO(random_capture) *capture =
        random_capture_create(&capture_rng, random_below(&capture_rng, MAX_SAMPLES));
    STZ_SCOPED(stz_memory_sink) original = {0};
    random_capture_save(capture, &original);
    if (one_in(rng, 4))
        append_bytes(file, original.bytes.items, original.bytes.count);
    STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&original);
    for (uint32_t count = 1 + random_below(rng, MAX_MUTATIONS); count > 0; count--)
        capture_mutator_mutate_field(mutator, rng);
    capture_mutator_write(mutator, file);
}
