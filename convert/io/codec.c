/* The decoders: gzip through ISA-L, zstd through libzstd, UTF-16 and UTF-32 through iconv. */
#include "convert/io/codec.h"

#include "util/pool.h"

#include <sampletrie/reader.h>

#include <errno.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_MAGIC "\x1f\x8b\x08"
/* pzstd puts a skippable frame of four bytes before each frame. */
#define PZSTD_MAGIC "\x50\x2a\x4d\x18\x04\0\0\0"

#define STARTS_WITH(cursor, literal) starts_with(cursor, literal, sizeof(literal) - 1)

static bool starts_with(struct stz_cursor cursor, const char *magic, size_t size)
{
    const uint8_t *prefix = stz_cursor_read_array(&cursor, size, 1);
    return prefix && memcmp(prefix, magic, size) == 0;
}

static const uint8_t *get_next_byte(const struct stz_cursor *cursor)
{
    return cursor->bytes + cursor->position;
}

struct gzip_state {
    struct inflate_state inflater;
    struct isal_gzip_header
        header; /* parsed here: isal_inflate loses a header split across calls */
    bool has_read_header;
};

static struct stz_error *create_gzip_state(const struct stz_codec *codec, void **state)
{
    (void)codec;
    return stz_check_allocation(*state = malloc(sizeof(struct gzip_state)));
}

static void start_member(struct gzip_state *gzip)
{
    isal_inflate_init(&gzip->inflater);
    gzip->inflater.crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->header = (struct isal_gzip_header){0};
    gzip->has_read_header = false;
}

static int inflate_member(struct gzip_state *gzip)
{
    if (!gzip->has_read_header) {
        int result = isal_read_gzip_header(&gzip->inflater, &gzip->header);
        if (result != ISAL_DECOMP_OK)
            return result;
        gzip->has_read_header = true;
    }
    return isal_inflate(&gzip->inflater);
}

/* Decodes concatenated members, and stops at bytes that do not start another. */
static struct stz_error *decode_gzip(void *state, struct stz_codec_step *step)
{
    struct gzip_state *gzip = state;
    struct inflate_state *inflater = &gzip->inflater;
    if (step->is_at_boundary && !STARTS_WITH(step->input, GZIP_MAGIC))
        return NULL;
    if (step->is_at_boundary)
        start_member(gzip);
    inflater->next_in = (uint8_t *)get_next_byte(&step->input);
    inflater->avail_in = (uint32_t)STZ_MIN(stz_cursor_get_remaining(&step->input), INT_MAX);
    inflater->next_out = step->output;
    inflater->avail_out = (uint32_t)STZ_MIN(step->output_capacity, INT_MAX);
    int result = inflate_member(gzip);
    step->input.position = (size_t)(inflater->next_in - step->input.bytes);
    if (result < 0)
        return stz_cursor_create_error(&step->input, result == ISAL_INCORRECT_CHECKSUM
                                                         ? "the CRC-32 does not match the content"
                                                         : "invalid deflate block");
    step->output_size = (size_t)(inflater->next_out - step->output);
    step->is_at_boundary = inflater->block_state == ISAL_BLOCK_FINISH;
    return NULL;
}

static bool is_skippable_frame(struct stz_cursor prefix)
{
    return (stz_cursor_read_u32(&prefix) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool is_data_frame(struct stz_cursor prefix)
{
    return stz_cursor_read_u32(&prefix) == ZSTD_MAGICNUMBER;
}

static struct stz_error *create_zstd_state(const struct stz_codec *codec, void **state)
{
    (void)codec;
    STZ_TRY(stz_check_allocation(*state = ZSTD_createDCtx()));
    ZSTD_DCtx_setParameter(*state, ZSTD_d_windowLogMax, __builtin_ctz(STZ_MAX_ZSTD_WINDOW));
    return NULL;
}

/* Decodes concatenated frames, and stops at bytes that do not start another. */
static struct stz_error *decode_zstd(void *state, struct stz_codec_step *step)
{
    if (step->is_at_boundary && !is_data_frame(step->input) && !is_skippable_frame(step->input))
        return NULL;
    ZSTD_inBuffer input = {step->input.bytes, step->input.size, step->input.position};
    ZSTD_outBuffer output = {step->output, step->output_capacity, 0};
    size_t result = ZSTD_decompressStream(state, &output, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return stz_error_from_limit("the window of the zstd compression", STZ_MAX_ZSTD_WINDOW);
    if (ZSTD_isError(result))
        return stz_cursor_create_error(&step->input, ZSTD_getErrorName(result));
    step->input.position = input.pos;
    step->output_size = output.pos;
    step->is_at_boundary = result == 0;
    return NULL;
}

static void destroy_zstd_state(void *state)
{
    ZSTD_freeDCtx(state);
}

static struct stz_error *create_iconv_state(const struct stz_codec *codec, void **state)
{
    iconv_t converter = iconv_open("UTF-8", codec->name);
    if ((intptr_t)converter == -1)
        return stz_error_from_errno("cannot convert from %s", codec->name);
    *state = converter;
    return NULL;
}

static struct stz_error *decode_iconv(void *state, struct stz_codec_step *step)
{
    char *input = (char *)get_next_byte(&step->input), *output = (char *)step->output;
    size_t remaining_input = stz_cursor_get_remaining(&step->input),
           remaining_output = step->output_capacity;
    if (!remaining_input)
        return NULL;
    bool is_invalid =
        iconv(state, &input, &remaining_input, &output, &remaining_output) == (size_t)-1 &&
        errno == EILSEQ;
    step->input.position = step->input.size - remaining_input;
    step->output_size = step->output_capacity - remaining_output;
    step->is_at_boundary = !remaining_input;
    return is_invalid ? stz_cursor_create_error(&step->input, "invalid character encoding") : NULL;
}

static void destroy_iconv_state(void *state)
{
    iconv_close(state);
}

/* Does not validate the UTF-8, since a frame's name may contain any bytes. */
static struct stz_error *copy_utf8(void *state, struct stz_codec_step *step)
{
    (void)state;
    step->output_size = STZ_MIN(stz_cursor_get_remaining(&step->input), step->output_capacity);
    memcpy(step->output, stz_cursor_read_array(&step->input, step->output_size, 1),
           step->output_size);
    return NULL;
}

static const struct stz_codec gzip_codec = {
    .name = "gzip",

    .create_state = create_gzip_state,
    .decode = decode_gzip,
    .destroy_state = free,
    .max_expansion_ratio = STZ_MAX_GZIP_EXPANSION_RATIO,
};
static const struct stz_codec zstd_codec = {
    .name = "zstd",

    .create_state = create_zstd_state,
    .decode = decode_zstd,
    .destroy_state = destroy_zstd_state,
};

static const struct {
    const char *byte_order_mark;
    struct stz_codec codec;
} text_encodings[] = {
    {"\xef\xbb\xbf", {"UTF-8", 3, NULL, copy_utf8, NULL}},
    {"\xff\xfe\0\0", {"UTF-32LE", 4, create_iconv_state, decode_iconv, destroy_iconv_state}},
    {"\0\0\xfe\xff", {"UTF-32BE", 4, create_iconv_state, decode_iconv, destroy_iconv_state}},
    {"\xff\xfe", {"UTF-16LE", 2, create_iconv_state, decode_iconv, destroy_iconv_state}},
    {"\xfe\xff", {"UTF-16BE", 2, create_iconv_state, decode_iconv, destroy_iconv_state}},
};

const struct stz_codec *stz_codec_detect(struct stz_cursor prefix)
{
    if (STARTS_WITH(prefix, GZIP_MAGIC))
        return &gzip_codec;
    /*
     * A capture starts with a skippable frame, but must not be decompressed. The data frame is
     * tested first because a compressed capture may contain the capture's magic number as literal
     * bytes.
     */
    if (is_data_frame(prefix) || STARTS_WITH(prefix, PZSTD_MAGIC) ||
        (is_skippable_frame(prefix) &&
         !stz_holds_capture(get_next_byte(&prefix), stz_cursor_get_remaining(&prefix))))
        return &zstd_codec;
    for (size_t i = 0; i < STZ_COUNT_OF(text_encodings); i++)
        if (starts_with(prefix, text_encodings[i].byte_order_mark,
                        text_encodings[i].codec.byte_order_mark_size))
            return &text_encodings[i].codec;
    return NULL;
}
