/* A name may contain any punctuation, so the parts of a location are removed from its end. */
#include "convert/firefox/location.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ADDRESS_DIGITS = 16, MAX_LINE_DIGITS = 9 };

bool stz_gecko_parse_address(const char *text, uint64_t *address)
{
    if (strncmp(text, "0x", strlen("0x")) != 0)
        return false;
    const char *digits = text + strlen("0x");
    size_t digit_count = strspn(digits, "0123456789abcdefABCDEF");
    if (!digit_count || digit_count > MAX_ADDRESS_DIGITS || digits[digit_count])
        return false;
    *address = strtoull(digits, NULL, 16);
    return true;
}

/* If the first `*length` bytes of `text` end in `separator` and a number, removes those two. */
static bool remove_number(const char *text, size_t *length, char separator, uint32_t *number)
{
    size_t start = *length;
    while (start && isdigit((unsigned char)text[start - 1]))
        start--;
    if (!start || start == *length || *length - start > MAX_LINE_DIGITS ||
        text[start - 1] != separator)
        return false;
    *number = (uint32_t)strtoul(text + start, NULL, 10);
    *length = start - 1;
    return true;
}

/* Returns the last occurrence of `needle` in `text`, or NULL. */
static char *find_last(char *text, const char *needle)
{
    char *last = NULL;
    for (char *match = text; (match = strstr(match, needle)); match++)
        last = match;
    return last;
}

/* Splits `text` in place, and returns true, if it is the location of a script's function. */
static bool split_script_location(char *text, struct stz_function *function)
{
    size_t length = strlen(text), unindexed_length = length - (length > 0);
    uint32_t line = 0, column = 0;
    /* From Gecko version 32, the index of the source may follow in brackets. */
    if (length && text[length - 1] == ']' &&
        remove_number(text, &unindexed_length, '[', &(uint32_t){0}))
        length = unindexed_length;
    bool has_name = length && text[length - 1] == ')';
    length -= has_name;
    if (!remove_number(text, &length, ':', &column))
        return false;
    if (!remove_number(text, &length, ':', &line)) {
        line = column;
        column = 0;
    }
    char *name_end = has_name ? find_last(text, " (") : NULL;
    if (has_name ? !name_end : strchr(text, ' ') || !strchr(text, '/'))
        return false;
    text[length] = '\0';
    char *url = name_end ? name_end + strlen(" (") : text;
    char *arrow = find_last(url, " -> "); /* after the URL of the script's loader */
    if (name_end)
        *name_end = '\0';
    *function = (struct stz_function){name_end && *text ? text : "(anonymous)",
                                      .file = arrow ? arrow + strlen(" -> ") : url, line, column};
    return true;
}

struct stz_error *stz_gecko_parse_location(struct stz_pool *pool, const char *text,
                                           struct stz_gecko_location *location)
{
    char *copy = stz_pool_duplicate_string(pool, text);
    STZ_TRY(stz_check_allocation(copy));
    *location = (struct stz_gecko_location){.function.name = copy};
    char *name_end = find_last(copy, " (in ");
    char *library_end = name_end ? strchr(name_end, ')') : NULL;
    /* An offset or a source position may follow the library. */
    if (library_end && (!library_end[1] || strncmp(library_end, ") + ", strlen(") + ")) == 0 ||
                        strncmp(library_end, ") (", strlen(") (")) == 0)) {
        *name_end = *library_end = '\0';
        location->library = name_end + strlen(" (in ");
    } else {
        split_script_location(copy, &location->function);
    }
    return NULL;
}
