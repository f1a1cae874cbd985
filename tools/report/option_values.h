/*
 * Option definitions, and lists of parsed option values such as from=1.5s. The values come from the
 * command line or from the query string of a viewer request. Each value is validated when it is
 * added to a list, so the getters cannot fail.
 */
#ifndef STZ_TOOLS_REPORT_OPTION_VALUES_H
#define STZ_TOOLS_REPORT_OPTION_VALUES_H

#include "util/vector.h"

#include <sampletrie/profile.h>

/* The type of an option's argument, and the field of stz_option_value that it is parsed into. */
enum stz_option_kind {
    STZ_OPTION_FLAG, /* no argument */
    STZ_OPTION_TEXT,
    STZ_OPTION_FILE,      /* text, which shells complete as a file name */
    STZ_OPTION_DIRECTORY, /* text, which shells complete as a directory name */
    STZ_OPTION_COUNT,     /* a non-negative integer, in `integer` */
    STZ_OPTION_SIZE,      /* bytes with an optional suffix, such as 4k or 1.5MiB, in `integer` */
    STZ_OPTION_TIME,      /* a number with a unit, such as 1.5s, in `integer` as nanoseconds */
    STZ_OPTION_CHOICE,    /* the name of one of `choices`; its value is in `integer` */
    STZ_OPTION_PERCENT,   /* a number from 0 to 100 with an optional %, in `percent` */
};

/* One valid argument of an STZ_OPTION_CHOICE option. */
struct stz_option_choice {
    const char *name;
    int value;
};

/* The definition of an option. Definitions are static, and are identified by their address. */
struct stz_option {
    const char *name; /* without the leading dashes */
    enum stz_option_kind kind;
    const char *argument_name;               /* placeholder in the help text; NULL for a flag */
    const char *help;                        /* one-line description */
    const struct stz_option_choice *choices; /* terminated by an entry whose `name` is NULL */
    char short_name;                         /* 0 if there is no one-letter form */
    /* If set, the argument is optional, and --name is equivalent to --name=`implied_argument`. */
    const char *implied_argument;
};

/* One occurrence of an option. */
struct stz_option_value {
    const struct stz_option *option;
    const char *text; /* the unparsed argument; never NULL */
    int64_t integer;  /* see stz_option_kind */
    double percent;
};

/* Option values in the order in which they were added. A zero-initialized list is empty. */
struct stz_option_values {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_option_value) list;
};

/* Frees the contents of `values`. */
void stz_option_values_deinit(struct stz_option_values *values);

/* Returns the option called `name` in the NULL-terminated array `options`, or NULL. */
const struct stz_option *stz_option_find_by_name(const struct stz_option *const *options,
                                                 const char *name);

/*
 * Parses `text` as the argument of `option`, and appends the result to `values`. `text` is copied;
 * NULL means that there is no argument. An invalid argument is an STZ_ERROR_ARGUMENT, and appends
 * nothing.
 */
STZ_MUST_USE struct stz_error *stz_option_values_add(struct stz_option_values *values,
                                                     const struct stz_option *option,
                                                     const char *text);

/* Returns the last value of `option` in `values`, or NULL. Adding a value invalidates it. */
const struct stz_option_value *stz_option_values_find_last(const struct stz_option_values *values,
                                                           const struct stz_option *option);

/* Returns whether `values` has a value of `option`. */
bool stz_option_values_contains(const struct stz_option_values *values,
                                const struct stz_option *option);

/* Returns the text of the last value of `option`, which `values` owns, or NULL if there is none. */
const char *stz_option_values_get_text(const struct stz_option_values *values,
                                       const struct stz_option *option);

/* Returns the integer of the last value of `option` in `values`, or else `default_value`. */
int64_t stz_option_values_get_integer(const struct stz_option_values *values,
                                      const struct stz_option *option, int64_t default_value);

/*
 * Stores in `*texts` the text of every value of `option`. The array is allocated in `pool`, and
 * `values` owns the strings. Fails only if out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_option_values_collect_texts(const struct stz_option_values *values,
                                const struct stz_option *option, struct stz_pool *pool,
                                struct stz_choice *texts);

#endif
