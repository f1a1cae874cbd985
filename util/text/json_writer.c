/* Escapes strings and formats numbers for the JSON writer. */
#include "util/text/json_writer.h"

#include "util/text/unicode.h"

#include <math.h>

#define DOUBLE_DECIMALS 6
#define DOUBLE_SCALE 1e6

static const char hex_digits[] = "0123456789abcdef";

/* "<" is escaped so that a string cannot close an HTML script element or open a comment in it. */
static bool is_literal_byte(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

static void write_quoted_string(struct stz_output *output, const char *text)
{
    stz_output_write_char(output, '"');
    for (;;) {
        size_t literal_length = 0;
        while (is_literal_byte((uint8_t)text[literal_length]))
            literal_length++;
        stz_output_write_bytes(output, text, literal_length);
        text += literal_length;
        uint8_t byte = (uint8_t)*text;
        if (!byte)
            break;
        if (byte >= 0x80) {
            struct stz_character character;
            uint32_t unsafe_code_point = stz_terminal_get_unsafe_character(text);
            text = stz_utf8_read_character(text, &character);
            /*
             * JSON is often printed to a terminal, so unsafe characters are escaped. Those above
             * U+FFFF are merely invisible, and are left unchanged.
             */
            if (unsafe_code_point && unsafe_code_point <= UINT16_MAX)
                stz_output_write_format(output, "\\u%04x", unsafe_code_point);
            else
                stz_output_write_bytes(output, character.bytes, character.size);
            continue;
        }
        if (byte == '"' || byte == '\\') {
            stz_output_write_bytes(output, (char[]){'\\', *text}, 2);
        } else {
            stz_output_write_string(output, "\\u00");
            stz_output_write_bytes(output, (char[]){hex_digits[byte >> 4], hex_digits[byte & 0xf]},
                                   2);
        }
        text++;
    }
    stz_output_write_char(output, '"');
}

/* Writes the comma and the key that precede a value, and returns the output for the value. */
static struct stz_output *begin_value(struct stz_json *json, const char *key)
{
    if (json->after_value)
        stz_output_write_char(json->out, ',');
    if (key) {
        write_quoted_string(json->out, key);
        stz_output_write_char(json->out, ':');
    }
    json->after_value = true;
    return json->out;
}

void stz_json_begin_object(struct stz_json *json, const char *key)
{
    stz_output_write_char(begin_value(json, key), '{');
    json->after_value = false;
}

void stz_json_end_object(struct stz_json *json)
{
    stz_output_write_char(json->out, '}');
    json->after_value = true;
}

void stz_json_begin_array(struct stz_json *json, const char *key)
{
    stz_output_write_char(begin_value(json, key), '[');
    json->after_value = false;
}

void stz_json_end_array(struct stz_json *json)
{
    stz_output_write_char(json->out, ']');
    json->after_value = true;
}

void stz_json_end_line(struct stz_json *json)
{
    stz_output_write_char(json->out, '\n');
    json->after_value = false;
}

void stz_json_write_string(struct stz_json *json, const char *key, const char *text)
{
    if (text)
        write_quoted_string(begin_value(json, key), text);
    else
        stz_output_write_string(begin_value(json, key), "null");
}

void stz_json_write_bool(struct stz_json *json, const char *key, bool value)
{
    stz_output_write_string(begin_value(json, key), value ? "true" : "false");
}

void stz_json_write_signed(struct stz_json *json, const char *key, int64_t number)
{
    stz_json_write_amount(json, key, number, 0);
}

void stz_json_write_unsigned(struct stz_json *json, const char *key, uint64_t number)
{
    stz_output_write_unsigned(begin_value(json, key), number);
}

void stz_json_write_amount(struct stz_json *json, const char *key, int64_t amount,
                           uint32_t decimals)
{
    stz_output_write_amount(begin_value(json, key), amount, decimals);
}

void stz_json_write_double(struct stz_json *json, const char *key, double number)
{
    if (!isfinite(number))
        stz_json_write_string(json, key, NULL);
    else if (fabs(number) < (double)INT64_MAX / (2 * DOUBLE_SCALE))
        stz_json_write_amount(json, key, llround(number * DOUBLE_SCALE), DOUBLE_DECIMALS);
    else
        stz_output_write_format(begin_value(json, key), "%.0f", number);
}

void stz_json_write_address(struct stz_json *json, const char *key, uint64_t address)
{
    struct stz_output *output = begin_value(json, key);
    stz_output_write_string(output, "\"0x");
    for (int digit = (63 - __builtin_clzll(address | 1)) / 4; digit >= 0; digit--)
        stz_output_write_char(output, hex_digits[address >> (4 * digit) & 0xf]);
    stz_output_write_char(output, '"');
}

void stz_json_write_quoted_amount(struct stz_json *json, const char *key, int64_t amount,
                                  uint32_t decimals)
{
    char buffer[STZ_AMOUNT_SIZE];
    stz_json_write_string(json, key, stz_amount_format(amount, decimals, buffer));
}
