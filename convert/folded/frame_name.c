/* Parses a frame from its end, because a name can contain any of the separators. */
#include "convert/folded/frame_name.h"

#include <stdlib.h>
#include <string.h>

#define MAX_LINE_DIGITS 9 /* so that a line fits in a uint32_t */

/* Returns the space before the parenthesis that matches the one at `end`, or NULL. */
static char *find_parenthesized_suffix(const char *text, char *end)
{
    size_t depth = 0;
    for (char *next = end; next > text; next--) {
        depth += *next == ')';
        if (*next == '(' && --depth == 0)
            return next[-1] == ' ' ? next - 1 : NULL;
    }
    return NULL;
}

/* Excludes text such as "std::array<int, 3>::4" and "Connect - localhost:80". */
static bool looks_like_file(const char *start, const char *end)
{
    return start < end && end[-1] != ':' &&
           (strcspn(start, "./\\") < (size_t)(end - start) || *start == '<' || *start == '(' ||
            *start == '-');
}

uint32_t stz_folded_split_frame(char *text, struct stz_function *function)
{
    *function = (struct stz_function){.name = text};
    char *colon = strrchr(text, ':');
    size_t digit_count = colon ? strspn(colon + 1, "0123456789") : 0;
    if (!digit_count || digit_count > MAX_LINE_DIGITS)
        return 0;
    char *end = colon + 1 + digit_count, *name_end = NULL;
    if (strcmp(end, ")") == 0)
        name_end = find_parenthesized_suffix(text, end);
    else if (!*end)
        name_end = strstr(text, " - ");
    if (!name_end || name_end == text)
        return 0;
    char *file = name_end + strlen(*end ? " (" : " - ");
    if (!looks_like_file(file, colon))
        return 0;
    *name_end = *colon = '\0';
    function->file = file;
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}
