/* Recognizes profile formats that have no importer, to name them and a conversion in an error. */
#ifndef STZ_CONVERT_UNSUPPORTED_FORMATS_H
#define STZ_CONVERT_UNSUPPORTED_FORMATS_H

#include "util/cursor.h"
#include "util/error.h"

/*
 * Returns an STZ_ERROR_UNSUPPORTED if `prefix`, the start of an input, has such a format, and
 * otherwise NULL.
 */
STZ_MUST_USE struct stz_error *stz_prefix_reject_unsupported_format(struct stz_cursor prefix);

#endif
