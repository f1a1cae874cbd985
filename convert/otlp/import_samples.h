/* Decodes a Sample message in either layout. No field says which one a producer used. */
#ifndef STZ_CONVERT_OTLP_IMPORT_SAMPLES_H
#define STZ_CONVERT_OTLP_IMPORT_SAMPLES_H

#include "convert/otlp/dictionary.h"

enum stz_otlp_layout { STZ_OTLP_LAYOUT_1_10, STZ_OTLP_LAYOUT_1_8 };

/* A zeroed one is ready for stz_otlp_sample_read, which reuses its memory. */
struct stz_otlp_sample {
    struct stz_pool pool;
    uint64_t stack, link; /* indices into the dictionary */
    stz_u64_vector attributes;
    stz_u64_vector values,
        times; /* at least one is nonempty; if both are, their counts are equal */
};

/*
 * Decodes `message` into `sample`. Fails if it is not a valid sample in `layout`, if an index is
 * not in `dictionary`, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_otlp_sample_read(struct stz_otlp_sample *sample,
                                                    struct stz_cursor message,
                                                    enum stz_otlp_layout layout,
                                                    const struct stz_otlp_dictionary *dictionary);

#endif
