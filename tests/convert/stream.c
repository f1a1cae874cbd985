/* Tests the decompressing stream and the spool. */
#include "convert/io/stream.h"
#include "convert/io/spool.h"
#include "util/memory_sink.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include <libdeflate.h>
#include <zstd.h>

typedef void compress_function(struct stz_memory_sink *output, const stz_byte_vector *content);

static void append_gzip(struct stz_memory_sink *output, const stz_byte_vector *content)
{
    size_t max_size = libdeflate_gzip_compress_bound(NULL, content->count);
    assert_null(STZ_RESERVE(&output->pool, &output->bytes, output->bytes.count + max_size));
    struct libdeflate_compressor *gzip = libdeflate_alloc_compressor(1);
    output->bytes.count += libdeflate_gzip_compress(
        gzip, content->items, content->count, output->bytes.items + output->bytes.count, max_size);
    libdeflate_free_compressor(gzip);
}

static void append_zstd(struct stz_memory_sink *output, const stz_byte_vector *content)
{
    size_t max_size = ZSTD_compressBound(content->count);
    assert_null(STZ_RESERVE(&output->pool, &output->bytes, output->bytes.count + max_size));
    output->bytes.count += ZSTD_compress(output->bytes.items + output->bytes.count, max_size,
                                         content->items, content->count, 1);
}

static compress_function *const compressors[] = {append_gzip, append_zstd};

static void fill_random_letters(struct stz_memory_sink *content, size_t size)
{
    unsigned seed = 1;
    assert_null(STZ_RESIZE(&content->pool, &content->bytes, size));
    STZ_EACH (byte, &content->bytes)
        *byte = (uint8_t)('a' + rand_r(&seed) % 16);
}

static void peek_returns_nested_compressed_content_for_any_window_size(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) content = {0};
    fill_random_letters(&content, 700000);
    /* Every pair of inner and outer compressor. The inner layer has two concatenated frames. */
    for (size_t i = 0; i < 4; i++) {
        STZ_SCOPED(stz_memory_sink) inner = {0};
        STZ_SCOPED(stz_memory_sink) outer = {0};
        compressors[i % 2](&inner, &content.bytes);
        compressors[i % 2](&inner, &content.bytes);
        compressors[i / 2](&outer, &inner.bytes);
        STZ_AUTO(stz_stream) *stream = NULL;
        assert_null(stz_stream_from_memory(outer.bytes.items, outer.bytes.count, &stream));

        unsigned seed = 2;
        for (size_t offset = 0, size = content.bytes.count; offset < 2 * size;) {
            size_t min_size = 1 + (size_t)rand_r(&seed) % 300000;
            struct stz_cursor window;
            assert_null(stz_stream_peek(stream, min_size, &window));
            assert_int_equal(window.origin, offset);
            assert_in_range(window.size, STZ_MIN(min_size, 2 * size - offset), 2 * size - offset);
            size_t step_size = STZ_MIN(min_size / 2 + 1, size - offset % size);
            assert_memory_equal(window.bytes, content.bytes.items + offset % size, step_size);
            stz_stream_consume(stream, step_size);
            offset += step_size;
        }
        assert_null(stz_stream_get_damage(stream));
    }
}

static void assert_stream_content(struct stz_stream *stream, const stz_byte_vector *content)
{
    STZ_SCOPED(stz_memory_sink) copy = {0};
    assert_null(stz_stream_copy_to_sink(stream, stz_sink_from_memory(&copy)));
    assert_int_equal(copy.bytes.count, content->count);
    assert_memory_equal(copy.bytes.items, content->items, content->count);
}

/* The empty frames make the stream read far ahead before the test can ask it to retain bytes. */
static void rewound_stream_returns_same_content(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) content = {0};
    STZ_SCOPED(stz_memory_sink) compressed = {0};
    fill_random_letters(&content, 700000);
    while (compressed.bytes.count < 300000)
        append_zstd(&compressed, &(stz_byte_vector){0});
    append_zstd(&compressed, &content.bytes);
    const stz_byte_vector *files[] = {&content.bytes, &compressed.bytes};
    for (size_t i = 0; i < STZ_COUNT_OF(files); i++) {
        STZ_AUTO(stz_stream) *stream = NULL;
        STZ_AUTO(stz_stream) *rewound = NULL;
        assert_null(stz_stream_from_memory(files[i]->items, files[i]->count, &stream));
        stz_stream_retain_stored_bytes(stream);
        assert_stream_content(stream, &content.bytes);
        assert_null(stz_stream_create_rewound(stream, &rewound));
        assert_stream_content(rewound, &content.bytes);
    }
}

static void truncation_at_every_offset_returns_prefix_and_reports_damage(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) content = {0};
    fill_random_letters(&content, 500);
    for (size_t i = 0; i < STZ_COUNT_OF(compressors); i++) {
        STZ_SCOPED(stz_memory_sink) compressed = {0};
        compressors[i](&compressed, &content.bytes);
        for (size_t size = 4; size < compressed.bytes.count; size++) {
            STZ_AUTO(stz_stream) *stream = NULL;
            assert_null(stz_stream_from_memory(compressed.bytes.items, size, &stream));
            struct stz_cursor window;
            assert_null(stz_stream_peek(stream, SIZE_MAX, &window));
            assert_memory_equal(window.bytes, content.bytes.items, window.size);
            assert_true(stz_stream_get_damage(stream)->is_truncated);
            assert_int_equal(stz_stream_get_damage(stream)->offset, size);
        }
    }
}

static void spool_inputs_stay_readable_after_spill_to_file_and_destroy(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) content = {0};
    fill_random_letters(&content, 1 << 20);
    struct stz_input inputs[20];
    struct stz_spool *spool;
    assert_null(stz_spool_create(&spool));
    struct stz_sink sink = stz_spool_get_sink(spool);
    for (size_t i = 0; i < STZ_COUNT_OF(inputs); i++) {
        assert_null(sink.write(sink.context, content.bytes.items + i, content.bytes.count - i));
        assert_null(stz_spool_create_input(spool, "part", &inputs[i]));
    }
    stz_spool_destroy(spool);

    for (size_t i = 0; i < STZ_COUNT_OF(inputs); i++) {
        uint8_t bytes[64];
        assert_int_equal(inputs[i].size, content.bytes.count - i);
        assert_null(inputs[i].read(inputs[i].context, 1000, bytes, sizeof bytes));
        assert_memory_equal(bytes, content.bytes.items + i + 1000, sizeof bytes);
        stz_input_deinit(&inputs[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peek_returns_nested_compressed_content_for_any_window_size),
        cmocka_unit_test(rewound_stream_returns_same_content),
        cmocka_unit_test(truncation_at_every_offset_returns_prefix_and_reports_damage),
        cmocka_unit_test(spool_inputs_stay_readable_after_spill_to_file_and_destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
