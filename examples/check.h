/* Error handling for the examples: they exit at the first error. */
#ifndef EXAMPLE_CHECK_H
#define EXAMPLE_CHECK_H

#include <sampletrie/base.h>
#include <stdio.h>
#include <stdlib.h>

/* If `error` is not NULL, prints its message and exits with a failure status. */
static inline void check(struct stz_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error->message);
    stz_error_destroy(error);
    exit(EXIT_FAILURE);
}

#endif
