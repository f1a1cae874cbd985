/* Lists a sample's process, thread, tags and class under the keys that all exporters use. */
#ifndef STZ_CONVERT_SAMPLE_ATTRIBUTES_H
#define STZ_CONVERT_SAMPLE_ATTRIBUTES_H

#include "util/error.h"

#include <sampletrie/reader.h>

/* One numeric field of a sample's context, and its name. */
struct stz_sample_attribute {
    const char *key;        /* under which to export `name`, such as "thread" */
    const char *number_key; /* under which to export `number`, such as "tid" */
    uint64_t number;
    bool may_have_duplicate_name; /* so `number` is needed to distinguish two of them */
    const char *name;             /* owned by the reader; NULL if there is none */
};

#define STZ_MAX_SAMPLE_ATTRIBUTES 7

/*
 * Stores in `attributes` each field of `context` that is nonzero or has a name in `reader`. Returns
 * their count.
 */
size_t
stz_context_list_attributes(const struct stz_reader *reader, const struct stz_context *context,
                            struct stz_sample_attribute attributes[STZ_MAX_SAMPLE_ATTRIBUTES]);

#endif
