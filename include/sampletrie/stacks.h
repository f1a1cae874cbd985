/*
 * A profile as a list of distinct stacks, each with the sums of its samples' values. This is the
 * input of the exporters. As in pprof, a stack is a list of locations, and a location is one
 * address with the functions that are inlined there.
 */
#ifndef SAMPLETRIE_STACKS_H
#define SAMPLETRIE_STACKS_H

#include <sampletrie/profile.h>

struct stz_stacks;

/* One function of a location's inline stack, and the source position in that function. */
struct stz_line {
    const struct stz_symbol *function;
    const char *file;      /* "" if unknown */
    uint32_t line, column; /* 0 if unknown */
};

/* A distinct address, or one of the synthetic frames: an exit node, [Truncated] or [No stack]. */
struct stz_location {
    /* For a return address, pc - 1, inside the call. 0 for a synthetic address or frame. */
    uint64_t address;
    stz_id load;                   /* the first load (mapping event) in which it was seen, or 0 */
    const struct stz_symbol *code; /* the code that contains the address, or the synthetic frame */
    const struct stz_line *lines;  /* the visible functions, outermost first */
    size_t line_count;             /* at least 1, except from stz_profile_locate */
};

struct stz_stack {
    const uint32_t *locations; /* `depth` indices into stz_stacks_locations, leaf first */
    size_t depth;
    /* How many root-end locations it shares with the previously returned stack; 0 at index 0. */
    size_t shared_depth;
    const struct stz_context *context; /* all zero without `by_context` */
    size_t context_index;              /* dense, and equal for equal contexts */
    int64_t weight;                    /* the sum of the profile's value */
    /* With `all_values`, the sum of each type in stz_profile_values, in that order; else NULL. */
    const int64_t *values;
    /* With `live_values`, the same for the allocations not freed by the window's end; else NULL. */
    const int64_t *live_values;
};

struct stz_stacks_options {
    size_t size;     /* sizeof(struct stz_stacks_options) */
    bool by_context; /* do not merge samples whose thread, tags, class or labels differ */
    /*
     * Sum every value type, and keep samples whose weight is 0. If stz_query.value was NULL,
     * samples are included regardless of which values they have.
     */
    bool all_values;
    bool live_values; /* compute stz_stack.live_values; requires `all_values` */
    /* Also list each sample; see stz_stacks_get_samples. Memory then grows with their number. */
    bool list_samples;
};

/* One selected sample, with its stack after all filters. */
struct stz_stack_sample {
    int64_t time;       /* nanoseconds on the catalog's clock; 0 with STZ_SAMPLE_NO_TIME */
    int64_t weight;     /* its amount of the profile's value */
    size_t stack_index; /* for stz_stacks_get */
};

/*
 * Scans `profile`, which must outlive the result, and stores its distinct stacks in `*stacks`. NULL
 * `options` gives the defaults. Fails with STZ_ERROR_ARGUMENT if `options` is invalid, or as
 * profile.h describes.
 */
STZ_FALLIBLE stz_stacks_create(struct stz_profile *profile,
                               const struct stz_stacks_options *options,
                               struct stz_stacks **stacks);
/* Frees `stacks`, which may be NULL, and its locations. */
STZ_API void stz_stacks_destroy(struct stz_stacks *stacks);
STZ_DEFINE_AUTO(stz_stacks)

/* Returns the totals of the samples in `stacks`, which owns them. */
STZ_API const struct stz_totals *stz_stacks_totals(const struct stz_stacks *stacks);
/*
 * Stores in `*locations` the array of the locations that occur in at least one stack, and returns
 * its length. `stacks` owns the array.
 */
STZ_API size_t stz_stacks_locations(const struct stz_stacks *stacks,
                                    const struct stz_location **locations);
/* Returns the number of distinct stacks in `stacks`. */
STZ_API size_t stz_stacks_count(const struct stz_stacks *stacks);
/*
 * Returns the stack at `index`, which must be less than stz_stacks_count. Stacks are in the
 * preorder of their call tree, and reading them in order is fastest. The result's `locations` are
 * valid until the next call with `stacks`, and its other pointers until `stacks` is destroyed.
 */
STZ_API struct stz_stack stz_stacks_get(struct stz_stacks *stacks, size_t index);
/*
 * Stores in `*samples` the array of the samples that make up `stacks`, in the order of the capture,
 * and returns its length, which is 0 without `list_samples`. `stacks` owns the array.
 */
STZ_API size_t stz_stacks_get_samples(const struct stz_stacks *stacks,
                                      const struct stz_stack_sample **samples);
/*
 * Returns the amounts of the sample at `index` in stz_stacks_get_samples, for each type in
 * stz_profile_values. `stacks` owns them. Returns NULL without `all_values`.
 */
STZ_API const int64_t *stz_stacks_get_sample_values(const struct stz_stacks *stacks, size_t index);

/*
 * Symbolizes `frame`, a frame of a raw sample, with the mappings and code that were loaded at
 * `time` (nanoseconds on the catalog's clock), and stores the result in `*location`. Its
 * `line_count` is 0 if no function is visible there. `profile` owns what it points to. Fails with
 * STZ_ERROR_ARGUMENT if `frame.process` is not in the catalog, with STZ_ERROR_LIMIT, or when out of
 * memory.
 */
STZ_FALLIBLE stz_profile_locate(struct stz_profile *profile, struct stz_frame frame, int64_t time,
                                struct stz_location *location);

#endif
