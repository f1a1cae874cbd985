/* Buffers small writes. A write that is larger than the buffer goes directly to the sink. */
#include "util/text/buffered_output.h"

#include <stdarg.h>
#include <stdio.h>

void stz_output_deinit(struct stz_output *output)
{
    stz_error_destroy(STZ_MOVE(output->error));
}

static void write_to_sink(struct stz_output *output, const void *bytes, size_t size)
{
    if (size && !output->error)
        output->error = output->sink.write(output->sink.context, bytes, size);
}

static void drain_buffer(struct stz_output *output)
{
    write_to_sink(output, output->buffer, output->used);
    output->used = 0;
}

struct stz_error *stz_output_flush(struct stz_output *output)
{
    drain_buffer(output);
    return STZ_MOVE(output->error);
}

void stz_output_write_bytes(struct stz_output *output, const void *bytes, size_t size)
{
    if (size > sizeof output->buffer - output->used)
        drain_buffer(output);
    if (size > sizeof output->buffer) {
        write_to_sink(output, bytes, size);
    } else if (size) {
        memcpy(output->buffer + output->used, bytes, size);
        output->used += size;
    }
}

void stz_output_write_string(struct stz_output *output, const char *text)
{
    stz_output_write_bytes(output, text, strlen(text));
}

void stz_output_write_format(struct stz_output *output, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        stz_output_write_bytes(output, text, (size_t)length);
        free(text);
    } else if (!output->error) {
        output->error = stz_error_get_out_of_memory();
    }
}

/* Formats `number` / 10^`decimals` so that the text ends at `end`, and returns its start. */
static char *format_digits_backward(char *end, uint64_t number, uint32_t decimals)
{
    for (; decimals && number % 10 == 0; decimals--)
        number /= 10;
    for (uint32_t digit_index = 0; number || digit_index <= decimals; digit_index++, number /= 10) {
        if (decimals && digit_index == decimals)
            *--end = '.';
        *--end = (char)('0' + number % 10);
    }
    return end;
}

void stz_output_write_unsigned(struct stz_output *output, uint64_t number)
{
    char buffer[STZ_AMOUNT_SIZE], *end = buffer + sizeof buffer;
    const char *start = format_digits_backward(end, number, 0);
    stz_output_write_bytes(output, start, (size_t)(end - start));
}

const char *stz_amount_format(int64_t amount, uint32_t decimals, char buffer[STZ_AMOUNT_SIZE])
{
    char *end = &buffer[STZ_AMOUNT_SIZE - 1];
    *end = '\0';
    char *start =
        format_digits_backward(end, amount < 0 ? -(uint64_t)amount : (uint64_t)amount, decimals);
    if (amount < 0)
        *--start = '-';
    return start;
}

void stz_output_write_amount(struct stz_output *output, int64_t amount, uint32_t decimals)
{
    char buffer[STZ_AMOUNT_SIZE];
    stz_output_write_string(output, stz_amount_format(amount, decimals, buffer));
}
