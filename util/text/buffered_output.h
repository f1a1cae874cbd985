/*
 * Buffered output to a sink. The first write error is stored and all later output is discarded, so
 * callers write without checking for errors, and check once with stz_output_flush.
 */
#ifndef STZ_UTIL_TEXT_BUFFERED_OUTPUT_H
#define STZ_UTIL_TEXT_BUFFERED_OUTPUT_H

#include "util/memory_sink.h"

#define STZ_OUTPUT_BUFFER_SIZE (32 << 10)
/* A buffer size that fits any formatted amount: a sign, 19 digits, a decimal point and a NUL. */
#define STZ_AMOUNT_SIZE 24

/* Declare one as `STZ_SCOPED(stz_output) output = {.sink = sink};`. */
struct stz_output {
    struct stz_sink sink;
    struct stz_error *error; /* the first error since the last flush, or NULL */
    size_t used;             /* number of bytes in `buffer` */
    char buffer[STZ_OUTPUT_BUFFER_SIZE];
};

/* Frees the stored error of `output`. Buffered bytes are discarded, not flushed. */
void stz_output_deinit(struct stz_output *output);

/* Writes the buffer of `output` to its sink. Returns and clears the stored error, if any. */
STZ_MUST_USE struct stz_error *stz_output_flush(struct stz_output *output);

/* Appends the `size` bytes at `bytes` to `output`. */
void stz_output_write_bytes(struct stz_output *output, const void *bytes, size_t size);

/* Appends `text`, without its NUL, to `output`. */
void stz_output_write_string(struct stz_output *output, const char *text);

/* Appends the result of the printf format `format` to `output`. */
void stz_output_write_format(struct stz_output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends `number` to `output`, in decimal. */
void stz_output_write_unsigned(struct stz_output *output, uint64_t number);

/* Appends stz_amount_format of `amount` and `decimals` to `output`. */
void stz_output_write_amount(struct stz_output *output, int64_t amount, uint32_t decimals);

/*
 * Formats `amount` / 10^`decimals` exactly, without trailing zeros: 150 with 2 decimals is "1.5".
 * Returns a pointer into `buffer`, which is not necessarily to its start.
 */
const char *stz_amount_format(int64_t amount, uint32_t decimals, char buffer[STZ_AMOUNT_SIZE]);

/* Appends `character` to `output`. */
static inline void stz_output_write_char(struct stz_output *output, char character)
{
    if (output->used < sizeof output->buffer)
        output->buffer[output->used++] = character;
    else
        stz_output_write_bytes(output, &character, 1);
}

#endif
