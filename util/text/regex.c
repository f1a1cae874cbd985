/*
 * Wraps PCRE2. A failed match is recorded in the regex, because a matcher cannot return an error.
 */
#include "util/text/regex.h"

#include "util/pool.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

struct stz_regex {
    struct stz_pool pool;
    const char *pattern;
    pcre2_code *code;
    pcre2_match_data *match_data;
    int match_error; /* PCRE2's error code for the first aborted match, or 0 */
};

static STZ_RETURNS_ERROR create_pattern_error(const char *pattern, int error_code)
{
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(error_code, reason, sizeof reason);
    return stz_error_create(STZ_ERROR_ARGUMENT, "regular expression '%s': %s", pattern, reason);
}

struct stz_error *stz_regex_create(const char *pattern, struct stz_regex **regex)
{
    STZ_AUTO(stz_regex) *created_regex =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_regex);
    STZ_TRY(stz_check_allocation(created_regex));
    created_regex->pattern = stz_pool_duplicate_string(&created_regex->pool, pattern);
    STZ_TRY(stz_check_allocation(created_regex->pattern));

    int error_code;
    PCRE2_SIZE offset;
    created_regex->code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error_code, &offset, NULL);
    if (!created_regex->code)
        return stz_error_add_offset(create_pattern_error(pattern, error_code), offset);
    STZ_TRY(stz_check_allocation(created_regex->match_data = pcre2_match_data_create(1, NULL)));
    *regex = STZ_MOVE(created_regex);
    return NULL;
}

void stz_regex_destroy(struct stz_regex *regex)
{
    if (!regex)
        return;
    pcre2_match_data_free(regex->match_data);
    pcre2_code_free(regex->code);
    stz_pool_deinit(&regex->pool);
}

bool stz_regex_matches(struct stz_regex *regex, const char *text)
{
    if (regex->match_error)
        return false;
    int result = pcre2_match(regex->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
                             regex->match_data, NULL);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        regex->match_error = result;
    return result >= 0;
}

static bool matches_function(void *regex, const struct stz_symbol *function)
{
    return stz_regex_matches(regex, function->name) ||
           (strcmp(function->plain_name, function->name) != 0 &&
            stz_regex_matches(regex, function->plain_name)) ||
           (*function->raw_name && stz_regex_matches(regex, function->raw_name));
}

struct stz_matcher stz_regex_get_matcher(struct stz_regex *regex)
{
    return (struct stz_matcher){regex ? matches_function : NULL, regex};
}

struct stz_error *stz_regex_check_match_limit(const struct stz_regex *regex)
{
    return regex && regex->match_error ? create_pattern_error(regex->pattern, regex->match_error)
                                       : NULL;
}
