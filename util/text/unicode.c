/* Escapes text one character at a time, using libunistring for decoding and character widths. */
#include "util/text/unicode.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#define REPLACEMENT_CODE_POINT 0xfffd
#define REPLACEMENT_UTF8 "\xef\xbf\xbd"

/* Reads one character of `text` into `*character`, escaped, and returns the remaining text. */
typedef const char *character_reader(const char *text, struct stz_character *character);

/* Decodes the first character of `text`, and returns its size in bytes, or 0 if it is invalid. */
static size_t decode_character(const char *text, ucs4_t *code_point)
{
    *code_point = (uint8_t)*text;
    int size = *code_point < 0x80 ? 1 : u8_strmbtouc(code_point, (const uint8_t *)text);
    return (size_t)STZ_MAX(size, 0);
}

static void set_character_bytes(struct stz_character *character, const char *text, size_t size)
{
    character->bytes = text;
    character->size = size;
}

static void set_character_escape(struct stz_character *character, const char *prefix,
                                 int digit_count, ucs4_t number)
{
    int size = snprintf(character->escape, sizeof character->escape, "%s%0*x", prefix, digit_count,
                        number);
    set_character_bytes(character, character->escape, (size_t)size);
}

const char *stz_utf8_read_character(const char *text, struct stz_character *character)
{
    ucs4_t code_point;
    size_t size = decode_character(text, &code_point);
    if (size &&
        (code_point != REPLACEMENT_CODE_POINT || strspn(text + size, "0123456789abcdef") < 2)) {
        set_character_bytes(character, text, size);
        return text + size;
    }
    set_character_escape(character, REPLACEMENT_UTF8, 2, (uint8_t)*text);
    return text + 1;
}

/* Control, format (such as bidirectional overrides) and separator characters, except joiners. */
static bool is_unsafe(ucs4_t code_point)
{
    if (code_point < 0x80)
        return code_point < ' ' || code_point == 0x7f;
    uint32_t unsafe_categories =
        UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;
    return uc_is_general_category_withtable(code_point, unsafe_categories) &&
           !uc_is_property_join_control(code_point);
}

uint32_t stz_terminal_get_unsafe_character(const char *text)
{
    ucs4_t code_point;
    return decode_character(text, &code_point) && is_unsafe(code_point) ? code_point : 0;
}

static const char *read_terminal_character(const char *text, struct stz_character *character)
{
    ucs4_t code_point;
    size_t size = decode_character(text, &code_point);
    if (size && !is_unsafe(code_point))
        set_character_bytes(character, text, size);
    else if (size > 1)
        set_character_escape(character, "\\u", 4, code_point);
    else
        set_character_escape(character, "\\x", 2, (uint8_t)*text);
    return text + STZ_MAX(size, 1);
}

static const char *escape_string(struct stz_pool *pool, const char *text,
                                 character_reader *read_character)
{
    struct stz_character character;
    size_t size = 0;
    for (const char *remaining_text = text; *remaining_text; size += character.size)
        remaining_text = read_character(remaining_text, &character);
    if (size == strlen(text)) /* every escape is longer than its input */
        return text;

    char *copy = stz_pool_allocate_zeroed(pool, size + 1, 1);
    for (char *end = copy; end && *text; end = mempcpy(end, character.bytes, character.size))
        text = read_character(text, &character);
    return copy;
}

const char *stz_utf8_sanitize_string(struct stz_pool *pool, const char *text)
{
    return escape_string(pool, text, stz_utf8_read_character);
}

const char *stz_terminal_escape_string(struct stz_pool *pool, const char *text)
{
    return escape_string(pool, text, read_terminal_character);
}

void stz_output_write_escaped(struct stz_output *output, const char *text)
{
    for (struct stz_character character; *text;) {
        text = read_terminal_character(text, &character);
        stz_output_write_bytes(output, character.bytes, character.size);
    }
}

/* Skips the characters that fit, subtracts their width, and returns the remaining text. */
static const char *consume_columns(const char *text, size_t *remaining_columns)
{
    for (struct stz_character character; *text;) {
        const char *remaining_text = read_terminal_character(text, &character);
        size_t width = (size_t)u8_width((const uint8_t *)character.bytes, character.size, "UTF-8");
        if (width > *remaining_columns)
            break;
        *remaining_columns -= width;
        text = remaining_text;
    }
    return text;
}

size_t stz_terminal_measure_width(const char *text)
{
    size_t remaining_columns = SIZE_MAX;
    consume_columns(text, &remaining_columns);
    return SIZE_MAX - remaining_columns;
}

size_t stz_terminal_fit_prefix(const char *text, size_t max_columns)
{
    return (size_t)(consume_columns(text, &max_columns) - text);
}
