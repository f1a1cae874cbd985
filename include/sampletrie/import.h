/*
 * Imports the files of other tools, and lists the supported formats. Part of libsampletrie-convert.
 *
 * An input may be uncompressed, or compressed with gzip or zstd. Its format is detected from its
 * content, never from its name. The path "-" means standard input.
 */
#ifndef SAMPLETRIE_IMPORT_H
#define SAMPLETRIE_IMPORT_H

#include <sampletrie/profile.h>
#include <sampletrie/writer.h>

enum stz_format_flag {
    STZ_FORMAT_IMPORTS = 1 << 0, /* its name is valid as stz_import_options.format */
    STZ_FORMAT_EXPORTS = 1 << 1, /* stz_export can write it */
    STZ_FORMAT_BINARY = 1 << 2,  /* it is not text, so it should not be written to a terminal */
    /* An export lists samples as they were recorded, so the query must have no frame filters. */
    STZ_FORMAT_RAW_SAMPLES = 1 << 3,
    /* An export contains only the query's value, and omits the samples that do not have it. */
    STZ_FORMAT_SINGLE_VALUE = 1 << 4,
};

/* A file format. Only the library creates this struct, and later versions may append fields. */
struct stz_format_info {
    const char *name;        /* unique and lowercase, such as "pprof" */
    const char *description; /* a noun phrase, for help text */
    /* Lowercase file extensions such as ".pb.gz", the preferred one first. NULL-terminated. */
    const char *const *extensions;
    uint32_t flags;         /* stz_format_flag */
    uint32_t export_format; /* with STZ_FORMAT_EXPORTS: the value for stz_export_options.format */
};

/*
 * Returns the format at `index`, counting from 0, or NULL if `index` is past the last one. The
 * result is static. A format's index may change between versions; its name does not.
 */
STZ_API const struct stz_format_info *stz_format_get_info(size_t index);

/* Zero is the default for every field but `size`. */
struct stz_import_options {
    size_t size;                   /* sizeof(struct stz_import_options) */
    const char *symfs;             /* root directory under which recorded paths are looked up */
    const char *const *debug_dirs; /* additional directories of binaries and debug files */
    size_t debug_dir_count;
    /* Called with the number of bytes of a file that have been read; `total` is 0 for a pipe. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
    bool verify; /* as in stz_reader_options */
    /*
     * The name of the format of every input, or NULL to detect it. Compression is detected either
     * way. An unknown name gives an STZ_ERROR_ARGUMENT that lists the valid names.
     */
    const char *format;
    /* Source maps for the scripts of V8 profiles: files, or directories that contain them. */
    const char *const *source_maps;
    size_t source_map_count;
};

/*
 * Opens the `count` files at `paths`, which may be any mix of captures and importable files, as one
 * capture. `options` may be NULL. The caller destroys `*reader` with stz_reader_destroy.
 *
 * Fails with STZ_ERROR_UNSUPPORTED if the format of a file is not recognized. A truncated or
 * damaged file from which samples can be recovered is not an error: see stz_reader_damage.
 */
STZ_FALLIBLE stz_import_open(const char *const *paths, size_t count,
                             const struct stz_import_options *options, struct stz_reader **reader);

/* Receives a report for each truncated or damaged region of an input. */
struct stz_damage_listener {
    /* May be NULL. `damage` is valid only during the call. */
    void (*found)(void *context, const struct stz_damage *damage);
    void *context;
};

/*
 * Writes all recoverable data of the `count` files at `paths` to `writer`, and reports what was
 * lost to `listener`. `writer` must be new; the caller finishes and destroys it. `options` may be
 * NULL. Fails like stz_import_open, or with the writer's error; the output is then incomplete.
 */
STZ_FALLIBLE stz_import(const char *const *paths, size_t count,
                        const struct stz_import_options *options, struct stz_writer *writer,
                        struct stz_damage_listener listener);

/*
 * Writes the metadata tables of `profile`, and the samples and frees that stz_profile_visit
 * selects, to `writer`. Use it to merge, filter or repair captures. The caller finishes `writer`.
 * Fails with the reader's or the writer's error; the output is then incomplete.
 */
STZ_FALLIBLE stz_profile_copy(struct stz_profile *profile, struct stz_writer *writer);

#endif
