/*
 * A stream is a stack of layers, each with a buffer. The bottom layer has the stored bytes. Each
 * layer above it decodes the one below with a codec. The user reads the top layer.
 */
#include "convert/io/stream.h"

#include "convert/io/codec.h"
#include "convert/io/spool.h"
#include "util/vector.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE (128 << 10)

struct layer {
    const struct stz_codec *codec; /* NULL for the bottom layer */
    void *codec_state;
    stz_byte_vector buffer;
    size_t position;     /* in `buffer`, of the first byte that is not consumed */
    uint64_t origin;     /* the offset of `buffer` in all of the layer's bytes */
    bool is_at_boundary; /* as in stz_codec_step */
    bool has_ended;      /* nothing more will be added to `buffer` */
};

struct stz_stream {
    struct stz_pool pool;
    const char *name;
    struct stz_import_options options; /* for the progress callback */
    int fd;                 /* the source of the stored bytes, or -1 if that is `input` */
    struct stz_input input; /* borrowed, unless stz_stream_create_lookahead created it */
    uint64_t size;          /* of the stored bytes; 0 for a pipe */
    struct layer layers[1 + STZ_MAX_WRAPPINGS], *top;
    struct stz_stream_damage damage;
    bool retains_stored_bytes;
};

static size_t get_unread_size(const struct layer *layer)
{
    return layer->buffer.count - layer->position;
}

static uint64_t get_consumed_size(const struct layer *layer)
{
    return layer->origin + layer->position;
}

static struct stz_cursor get_window(const struct layer *layer)
{
    return stz_cursor_from_bytes(layer->buffer.items + layer->position, get_unread_size(layer),
                                 get_consumed_size(layer));
}

/*
 * Ensures READ_SIZE free bytes at the end of the buffer. Discards the consumed bytes only when they
 * outnumber the unread ones, so that moving the unread bytes takes amortized linear time.
 */
static struct stz_error *reserve_read_space(struct stz_stream *stream, struct layer *layer)
{
    /* Until the user consumes a byte, it may still ask to retain the stored bytes. */
    bool is_retained =
        !layer->codec && (stream->retains_stored_bytes || !get_consumed_size(stream->top));
    if (!is_retained && layer->position && layer->position >= get_unread_size(layer)) {
        memmove(layer->buffer.items, layer->buffer.items + layer->position, get_unread_size(layer));
        layer->buffer.count -= layer->position;
        layer->origin += layer->position;
        layer->position = 0;
    }
    return STZ_RESERVE(&stream->pool, &layer->buffer, layer->buffer.count + READ_SIZE);
}

/* Appends up to READ_SIZE stored bytes to the bottom `layer`. */
static struct stz_error *read_stored_bytes(struct stz_stream *stream, struct layer *layer)
{
    uint8_t *end = layer->buffer.items + layer->buffer.count;
    uint64_t offset = layer->origin + layer->buffer.count;
    ssize_t read_size;
    if (stream->fd >= 0) {
        read_size = TEMP_FAILURE_RETRY(read(stream->fd, end, READ_SIZE));
        if (read_size < 0)
            return stz_error_from_errno("cannot read");
    } else {
        read_size = (ssize_t)STZ_MIN(READ_SIZE, stream->input.size - offset);
        STZ_TRY(stream->input.read(stream->input.context, offset, end, (size_t)read_size));
    }
    layer->buffer.count += (size_t)read_size;
    layer->has_ended = read_size == 0;
    if (stream->options.progress)
        stream->options.progress(stream->options.progress_context, offset + (uint64_t)read_size,
                                 stream->size);
    return NULL;
}

/* Ends `layer`, and records damage if its input is truncated or has bytes left over. */
static void finish_decoding(struct stz_stream *stream, struct layer *layer)
{
    const struct layer *source_layer = layer - 1;
    struct stz_stream_damage *damage = &stream->damage;
    layer->has_ended = true;
    if (damage->is_truncated || (layer->is_at_boundary && !get_unread_size(source_layer)))
        return;
    damage->is_truncated = !layer->is_at_boundary;
    damage->offset = get_consumed_size(source_layer);
    snprintf(damage->description, sizeof damage->description, "the %s data %s", layer->codec->name,
             damage->is_truncated ? "is truncated" : "is followed by trailing bytes");
}

/* Runs one step of the codec of `layer`, and enforces the limit on expansion. */
static struct stz_error *decode_layer(struct stz_stream *stream, struct layer *layer)
{
    struct layer *source_layer = layer - 1;
    struct stz_codec_step step = {.input = get_window(source_layer),
                                  .output = layer->buffer.items + layer->buffer.count,
                                  .output_capacity = READ_SIZE,
                                  .is_at_boundary = layer->is_at_boundary};
    struct stz_error *error = layer->codec->decode(layer->codec_state, &step);
    if (error && error->code == STZ_ERROR_MALFORMED)
        return stz_error_add_context(error, "damaged %s data", layer->codec->name);
    STZ_TRY(error);
    source_layer->position += step.input.position;
    layer->buffer.count += step.output_size;
    layer->is_at_boundary = step.is_at_boundary;
    if (!step.input.position && !step.output_size)
        finish_decoding(stream, layer);

    uint64_t ratio = layer->codec->max_expansion_ratio ? layer->codec->max_expansion_ratio
                                                       : STZ_MAX_EXPANSION_RATIO;
    uint64_t limit = STZ_MAX_EXPANSION_BASE + ratio * get_consumed_size(stream->layers);
    if (layer->origin + layer->buffer.count > limit)
        return stz_error_add_offset(stz_error_from_limit("the decompressed size", limit),
                                    get_consumed_size(stream->layers));
    return NULL;
}

struct stz_error *stz_stream_peek(struct stz_stream *stream, size_t min_size,
                                  struct stz_cursor *window)
{
    while (get_unread_size(stream->top) < min_size && !stream->top->has_ended) {
        /* Fill the highest layer whose source has enough input for a step. */
        struct layer *layer = stream->top;
        while (layer->codec && get_unread_size(layer - 1) < STZ_CODEC_LOOKAHEAD &&
               !layer[-1].has_ended)
            layer--;
        STZ_TRY(reserve_read_space(stream, layer));
        STZ_TRY(layer->codec ? decode_layer(stream, layer) : read_stored_bytes(stream, layer));
    }
    *window = get_window(stream->top);
    return NULL;
}

void stz_stream_consume(struct stz_stream *stream, size_t size)
{
    stream->top->position += size;
}

struct stz_error *stz_stream_read_line(struct stz_stream *stream, struct stz_cursor *line,
                                       bool *has_newline)
{
    for (size_t searched_size = 0;; searched_size = line->size) {
        STZ_TRY(stz_stream_peek(stream, searched_size + 1, line));
        const uint8_t *newline =
            memchr(line->bytes + searched_size, '\n', line->size - searched_size);
        *has_newline = newline;
        if (newline)
            line->size = (size_t)(newline - line->bytes);
        if (line->size > STZ_MAX_LINE_LENGTH)
            return stz_error_add_offset(
                stz_error_from_limit("the length of a line", STZ_MAX_LINE_LENGTH), line->origin);
        if (newline || line->size == searched_size) {
            stz_stream_consume(stream, line->size + *has_newline);
            return NULL;
        }
    }
}

/* Adds layers until the decoded bytes no longer start with a codec's magic number. */
static struct stz_error *add_decoding_layers(struct stz_stream *stream)
{
    for (;;) {
        struct stz_cursor prefix;
        STZ_TRY(stz_stream_peek(stream, STZ_PROBE_SIZE, &prefix));
        const struct stz_codec *codec = stz_codec_detect(prefix);
        if (!codec)
            return NULL;
        if (stream->top == &stream->layers[STZ_MAX_WRAPPINGS])
            return stz_error_from_limit("the nesting of compression", STZ_MAX_WRAPPINGS);

        struct layer layer = {.codec = codec, .is_at_boundary = true};
        STZ_TRY(reserve_read_space(stream, &layer));
        if (codec->create_state)
            STZ_TRY(codec->create_state(codec, &layer.codec_state));
        stz_stream_consume(stream, codec->byte_order_mark_size);
        *++stream->top = layer;
        if (codec->byte_order_mark_size) /* text contains no further layer */
            return NULL;
    }
}

struct stz_error *stz_stream_from_input(struct stz_input input, struct stz_stream **stream)
{
    STZ_AUTO(stz_stream) *new_stream =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_stream);
    STZ_TRY(stz_check_allocation(new_stream));
    new_stream->name = input.name;
    new_stream->fd = -1;
    new_stream->input = input;
    new_stream->input.close = NULL;
    new_stream->size = input.size;
    new_stream->top = new_stream->layers;
    STZ_TRY(reserve_read_space(new_stream, new_stream->top));
    *stream = STZ_MOVE(new_stream);
    return NULL;
}

static struct stz_error *create_decoding_stream(struct stz_input input, struct stz_stream **stream)
{
    STZ_AUTO(stz_stream) *new_stream = NULL;
    STZ_TRY(stz_stream_from_input(input, &new_stream));
    STZ_TRY(add_decoding_layers(new_stream));
    *stream = STZ_MOVE(new_stream);
    return NULL;
}

struct stz_error *stz_stream_from_memory(const void *bytes, size_t size, struct stz_stream **stream)
{
    return create_decoding_stream(stz_input_from_memory("memory", bytes, size), stream);
}

void stz_stream_retain_stored_bytes(struct stz_stream *stream)
{
    stream->retains_stored_bytes = true;
}

struct stz_error *stz_stream_create_rewound(const struct stz_stream *stream,
                                            struct stz_stream **rewound)
{
    const stz_byte_vector *stored = &stream->layers->buffer;
    return stz_stream_from_memory(stored->items, stored->count, rewound);
}

struct stz_error *stz_stream_open(const char *path, const struct stz_import_options *options,
                                  struct stz_stream **stream)
{
    STZ_AUTO(stz_stream) *new_stream = NULL;
    STZ_TRY(stz_stream_from_input((struct stz_input){.name = path}, &new_stream));
    if (options)
        new_stream->options = *options;
    new_stream->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (new_stream->fd < 0 || fstat(new_stream->fd, &status) < 0)
        return stz_error_from_errno("cannot open");
    if (S_ISREG(status.st_mode) && lseek(new_stream->fd, 0, SEEK_CUR) == 0)
        new_stream->size = (uint64_t)status.st_size;
    STZ_TRY(add_decoding_layers(new_stream));
    *stream = STZ_MOVE(new_stream);
    return NULL;
}

int stz_stream_get_fd(const struct stz_stream *stream)
{
    return stream->fd;
}

void stz_stream_destroy(struct stz_stream *stream)
{
    if (!stream)
        return;
    for (struct layer *layer = stream->top; layer->codec; layer--)
        if (layer->codec->destroy_state)
            layer->codec->destroy_state(layer->codec_state);
    if (stream->fd >= 0)
        close(stream->fd);
    stz_input_deinit(&stream->input);
    stz_pool_deinit(&stream->pool);
}

bool stz_stream_has_random_access(const struct stz_stream *stream)
{
    return stream->size && !stream->top->codec;
}

struct stz_error *stz_stream_copy_to_sink(struct stz_stream *stream, struct stz_sink sink)
{
    for (;;) {
        struct stz_cursor window;
        STZ_TRY(stz_stream_peek(stream, 1, &window));
        if (!window.size)
            return NULL;
        STZ_TRY(sink.write(sink.context, window.bytes, window.size));
        stz_stream_consume(stream, window.size);
    }
}

/* Creates an input with its own descriptor for the regular file that `stream` reads. */
static struct stz_error *create_file_input(const struct stz_stream *stream, struct stz_input *input)
{
    int fd = fcntl(stream->fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? stz_error_from_errno("cannot open")
                  : stz_input_from_fd(stream->name, fd, input);
}

struct stz_error *stz_stream_create_input(struct stz_stream *stream, struct stz_input *input)
{
    if (!stz_stream_has_random_access(stream)) {
        STZ_AUTO(stz_spool) *spool = NULL;
        STZ_TRY(stz_spool_create(&spool));
        STZ_TRY(stz_stream_copy_to_sink(stream, stz_spool_get_sink(spool)));
        return stz_spool_create_input(spool, stream->name, input);
    }
    if (stream->fd < 0) {
        *input = stream->input;
        input->close = NULL;
        return NULL;
    }
    return create_file_input(stream, input);
}

/* Reads the pipe to its end into a spool, which replaces it as the source of the stored bytes. */
static struct stz_error *spool_pipe(struct stz_stream *stream)
{
    STZ_AUTO(stz_spool) *spool = NULL;
    STZ_TRY(stz_spool_create(&spool));
    struct stz_sink sink = stz_spool_get_sink(spool);
    const struct layer *bottom = stream->layers;
    assert(bottom->origin == 0);
    STZ_TRY(sink.write(sink.context, bottom->buffer.items, bottom->buffer.count));

    STZ_AUTO(stz_stream) *remainder = NULL;
    STZ_TRY(stz_stream_from_input((struct stz_input){.name = stream->name}, &remainder));
    STZ_SWAP(remainder->fd, stream->fd);
    STZ_TRY(stz_stream_copy_to_sink(remainder, sink));
    return stz_spool_create_input(spool, stream->name, &stream->input);
}

struct stz_error *stz_stream_create_lookahead(struct stz_stream *stream,
                                              struct stz_stream **lookahead)
{
    if (!stream->input.read)
        STZ_TRY(stream->size ? create_file_input(stream, &stream->input) : spool_pipe(stream));
    return create_decoding_stream(stream->input, lookahead);
}

const struct stz_stream_damage *stz_stream_get_damage(const struct stz_stream *stream)
{
    return *stream->damage.description ? &stream->damage : NULL;
}
