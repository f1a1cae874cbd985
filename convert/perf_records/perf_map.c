/*
 * Parses perf-PID.map, in which a runtime lists the code that it generates. Each line is "START
 * SIZE NAME", with the two numbers in hex.
 */
#include "convert/perf_records/code_list.h"

#include <ctype.h>

/*
 * Advances `*text` past a hex number, with or without "0x", and the blanks after it. Returns
 * whether both were present.
 */
static bool parse_hex_field(char **text, uint64_t *value)
{
    char *start = *text;
    *value = strtoull(start, text, 16);
    size_t blank_count = strspn(*text, " \t");
    *text += blank_count;
    return isxdigit((unsigned char)*start) && blank_count;
}

static struct stz_error *parse_line(struct stz_perf_code_list *list, char *line)
{
    char *text = line + strspn(line, " \t");
    size_t length = strlen(text);
    while (length && strchr(" \t\r", text[length - 1]))
        text[--length] = '\0';
    if (!length)
        return NULL;

    struct stz_perf_code code = {0};
    if (!parse_hex_field(&text, &code.address) || !parse_hex_field(&text, &code.size) ||
        length > STZ_MAX_NAME_LENGTH) {
        list->is_damaged = true;
        return NULL;
    }
    STZ_TRY(stz_perf_code_list_intern_name(list, text, strlen(text), &code.name_index));
    return stz_perf_code_list_add_code(list, code);
}

struct stz_error *stz_perf_code_list_read_perf_map(struct stz_perf_code_list *list,
                                                   struct stz_stream *stream)
{
    STZ_VECTOR(char) line_copy = {0};
    for (bool has_newline = true; has_newline;) {
        struct stz_cursor line;
        STZ_TRY(stz_stream_read_line(stream, &line, &has_newline));
        line_copy.count = 0;
        STZ_TRY(STZ_APPEND(&list->pool, &line_copy, line.bytes, line.size));
        STZ_TRY(STZ_PUSH(&list->pool, &line_copy, '\0'));
        STZ_TRY(parse_line(list, line_copy.items));
    }
    return NULL;
}
