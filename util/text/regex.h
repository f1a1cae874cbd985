/*
 * Perl-compatible regular expressions, for matching function names. Matching modifies the regex, so
 * only one thread at a time may use it.
 */
#ifndef STZ_UTIL_TEXT_REGEX_H
#define STZ_UTIL_TEXT_REGEX_H

#include "util/error.h"

#include <sampletrie/profile.h>

struct stz_regex;

/*
 * Compiles `pattern`, which is copied, and stores the result in `*regex`. An invalid pattern is an
 * STZ_ERROR_ARGUMENT whose message has the offset and the reason.
 */
STZ_MUST_USE struct stz_error *stz_regex_create(const char *pattern, struct stz_regex **regex);

/* Frees `regex`, which may be NULL. */
void stz_regex_destroy(struct stz_regex *regex);
STZ_DEFINE_AUTO(stz_regex)

/*
 * Returns whether `regex` matches anywhere in `text`, which need not be valid UTF-8. Once a match
 * has exceeded a resource limit of PCRE2, it always returns false.
 */
bool stz_regex_matches(struct stz_regex *regex, const char *text);

/*
 * Returns a matcher that tests a function's display, unqualified and raw names against `regex`,
 * which must outlive it. If `regex` is NULL, returns the zero matcher, which disables a filter.
 */
struct stz_matcher stz_regex_get_matcher(struct stz_regex *regex);

/* Fails if a match of `regex`, which may be NULL, exceeded a limit and so may have been wrong. */
STZ_MUST_USE struct stz_error *stz_regex_check_match_limit(const struct stz_regex *regex);

#endif
