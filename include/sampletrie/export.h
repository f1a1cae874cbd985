/*
 * Writes a profile in the formats of other tools. Part of libsampletrie-convert.
 * stz_format_get_info, in import.h, gives each format's name and file extensions.
 */
#ifndef SAMPLETRIE_EXPORT_H
#define SAMPLETRIE_EXPORT_H

#include <sampletrie/diff.h>
#include <sampletrie/import.h>
#include <sampletrie/profile.h>

/* Later versions may append values. */
enum stz_export_format {
    STZ_EXPORT_PPROF,   /* gzip-compressed profile.proto */
    STZ_EXPORT_FOLDED,  /* one line for each distinct stack of functions */
    STZ_EXPORT_SAMPLES, /* JSON lines: one object for each sample, with every raw field */
    STZ_EXPORT_FIREFOX, /* the Firefox Profiler's processed JSON: each thread's samples in order */
    STZ_EXPORT_SPEEDSCOPE, /* speedscope's JSON: a sampled profile for each thread */
    STZ_EXPORT_SVG,        /* a flame graph */
    STZ_EXPORT_OTLP,       /* an OpenTelemetry ProfilesData message, in protobuf */
};

/* Zero is the default for every field but `size`. */
struct stz_export_options {
    size_t size;     /* sizeof(struct stz_export_options) */
    uint32_t format; /* stz_export_format */
    /*
     * pprof only: writes a separate location for each inlined function, for viewers that read only
     * the last line of a location.
     */
    bool split_inlined;
    /*
     * pprof and SVG only: writes the difference from this profile. For pprof, as with
     * `pprof -diff_base`, its samples are negated and get the label "pprof::base", and only the
     * selected value of each is written.
     */
    struct stz_profile *base;
    double base_scale; /* pprof only: multiplies the weights of `base`; 0 means 1 */

    /* SVG only. Each may be NULL, which gives the defaults. */
    const struct stz_trie_options *trie_options; /* of the call tree that is drawn */
    const struct stz_diff_options *diff_options; /* of the comparison with `base` */
};

/*
 * Writes the selected samples of `profile` to `sink`. `options` may be NULL, which selects pprof.
 * Fails with STZ_ERROR_ARGUMENT if `options->format` is unknown or cannot have a base, with
 * STZ_ERROR_LIMIT if the format cannot represent a weight, or with the reader's or the sink's
 * error. After a failure, the data in the sink is incomplete.
 */
STZ_FALLIBLE stz_export(struct stz_profile *profile, const struct stz_export_options *options,
                        struct stz_sink sink);

#endif
