/*
 * A profile is the selection that a query makes from the samples of a reader, together with the
 * symbols of their frames. Reports are created from it: tables, calls and timelines (table.h),
 * tries (trie.h, walker.h), stacks (stacks.h) and diffs (diff.h).
 *
 * Creating a report scans the blocks of samples that overlap the time window, on several threads.
 * The result does not depend on the number of threads. A scan skips a damaged block and lists it
 * in stz_reader_damage. Besides the errors that its own comment gives, any function that scans can
 * fail on an I/O error, when out of memory, or with STZ_ERROR_LIMIT, for example when a sum of
 * weights would overflow.
 *
 * Only one thread at a time may use a reader, its profiles and their reports. All of them allocate
 * with the reader's allocator.
 */
#ifndef SAMPLETRIE_PROFILE_H
#define SAMPLETRIE_PROFILE_H

#include <sampletrie/limits.h>
#include <sampletrie/reader.h>

struct stz_profile;

enum stz_symbol_kind {
    STZ_SYMBOL_NATIVE,    /* native code */
    STZ_SYMBOL_MANAGED,   /* code that a VM compiled from the program's source */
    STZ_SYMBOL_STUB,      /* a VM's stub code */
    STZ_SYMBOL_UNNAMED,   /* an address that could not be symbolized */
    STZ_SYMBOL_COLLECTED, /* an address in the code heap whose code was garbage collected */
    STZ_SYMBOL_TAG,       /* a tag, an exit node, Root, [Truncated] or [No stack] */
    STZ_SYMBOL_MARKER,    /* a code transition; see stz_trie_options.transitions */
    STZ_SYMBOL_GROUP,     /* a file, module, process, thread, isolate, task, class or label */
};

/*
 * What a table row or trie node represents. The profile owns it, and it is valid until the profile
 * is destroyed. Its strings are never NULL; an unknown one is "".
 */
struct stz_symbol {
    uint32_t index;         /* dense and unique in the profile, so usable as an array index */
    uint32_t kind;          /* stz_symbol_kind */
    const char *name;       /* the display name; no two functions have the same one */
    const char *plain_name; /* the unqualified name: without the suffix that makes `name` unique */
    const char *raw_name;   /* the name in the linker or VM, if that differs */
    const char *file;       /* the source file; for a module, its path */
    /* The first line of a function or code; the line of a line, position or address; or 0. */
    uint32_t line;
    bool guessed; /* the attribution is ambiguous: some of its code has STZ_CODE_GUESSED */
    stz_id function, code, module, position, process; /* catalog IDs; 0 where they do not apply */
    /* Depends on `kind`: an offset in a module, an address, or a thread, tag or class number. */
    uint64_t number;
};

/*
 * A predicate on functions, such as a regular expression on their names. With a NULL `matches` it
 * is unset. `matches` may be called on any thread of a scan, but by one at a time, and its results
 * are cached. `context` is passed to it unchanged.
 */
struct stz_matcher {
    bool (*matches)(void *context, const struct stz_symbol *function);
    void *context;
};

/* A list of `count` strings. A sample must match one of them, unless the list is empty. */
struct stz_choice {
    const char *const *values;
    size_t count;
};

enum stz_sample_kind {
    STZ_ANY_SAMPLES,
    STZ_CPU_SAMPLES,       /* samples without STZ_SAMPLE_ALLOCATION */
    STZ_ALLOCATION_SAMPLES /* samples with it */
};

/* The filters and options of a profile. A sample is selected if it satisfies every filter. */
struct stz_query {
    size_t size; /* sizeof(struct stz_query) */

    /*
     * The time window, in nanoseconds from the catalog's time origin; both ends are inclusive. If
     * either end is set, samples without a time are excluded.
     */
    bool has_from, has_to;
    int64_t from, to;

    /*
     * Filters on a sample's context. Each string is a name ("worker"), a decimal number ("12"), or
     * the name of a table row ("worker (12)", "thread 12").
     */
    struct stz_choice classes, threads, processes, isolates, tasks, vm_tags, user_tags;
    /* Each string is KEY=VALUE. For every listed key, a sample must have one of its values. */
    struct stz_choice labels;
    uint32_t kind; /* stz_sample_kind */
    bool live;     /* select only native allocations that are not freed by the window's end */

    /*
     * `focus` selects the samples whose stack contains a matching function, and `ignore` excludes
     * them. `hide` removes the matching frames from the stacks, and excludes no sample.
     */
    struct stz_matcher focus, ignore, hide;

    /*
     * Optional: selects the samples for which it returns true. `sample` is valid during the call.
     * It is called from several threads concurrently, unless `thread_count` is 1.
     */
    bool (*predicate)(void *context, const struct stz_sample *sample);
    void *predicate_context;

    /*
     * The name of the value type that gives each sample its weight; samples without that value are
     * excluded. With NULL: an allocation or CPU value if the filters select only that kind of
     * sample, otherwise the producer's default, otherwise "samples".
     */
    const char *value;

    bool no_inline;        /* attribute inlined functions to the function that owns the code */
    bool no_fixup;         /* disable the recovery of the callers of frameless leaf functions */
    bool show_invisible;   /* include functions that have STZ_FUNCTION_INVISIBLE */
    uint32_t thread_count; /* threads in a scan; 0 is one for each CPU, up to 8 */

    /*
     * Optional: called after each block of a scan, by one thread at a time, with the number of
     * blocks that are complete and the number in the scan.
     */
    void (*progress)(void *context, uint64_t done_count, uint64_t total_count);
    void *progress_context;

    /*
     * Optional: a unit of time or size, such as "nanoseconds". If the value has a larger unit of
     * the same quantity, its weights are converted to this one.
     */
    const char *unit;
};

/*
 * Creates a profile of the samples in `reader` that `query` selects, and stores it in `*profile`.
 * A NULL `query` gives the defaults. The query and its strings are copied. `reader` and the
 * contexts of the query's callbacks must outlive the profile.
 *
 * Fails with STZ_ERROR_ARGUMENT if `query` is invalid. Fails with STZ_ERROR_NOT_FOUND if it asks
 * for a value, thread, label or other item that the capture does not have (the message lists the
 * available ones), for a window without sample times, or for `live` without tracked frees.
 */
STZ_FALLIBLE stz_profile_create(struct stz_reader *reader, const struct stz_query *query,
                                struct stz_profile **profile);
/* Frees `profile`, which may be NULL, and its symbols. Destroy its reports first. */
STZ_API void stz_profile_destroy(struct stz_profile *profile);
STZ_DEFINE_AUTO(stz_profile)

/* Returns the reader that `profile` was created from. */
STZ_API struct stz_reader *stz_profile_reader(const struct stz_profile *profile);
/* Returns the value type of the weights in the reports of `profile`, which owns it. */
STZ_API const struct stz_value_type *stz_profile_value(const struct stz_profile *profile);
/*
 * Stores in `*values` the array of value types that stz_query.value can name, and returns its
 * length. The first is always "samples". `profile` owns the array.
 */
STZ_API size_t stz_profile_values(const struct stz_profile *profile,
                                  const struct stz_value_type **values);

/* The samples that satisfy a query's filters, but do not have its value type. */
struct stz_excluded_samples {
    uint64_t count; /* regardless of `focus`, `ignore` and `predicate` */
    /* The value types that they have instead, or else "samples". The profile owns the names. */
    const char *value_names[STZ_MAX_VALUE_TYPES];
    size_t value_count;
};

/*
 * Stores in `*excluded` the samples that the reports of `profile` exclude. Creating a report counts
 * them, so there are none before that.
 */
STZ_API void stz_profile_get_excluded_samples(const struct stz_profile *profile,
                                              struct stz_excluded_samples *excluded);

/* The totals of all selected samples. */
struct stz_totals {
    uint64_t samples;              /* the number of sample records, regardless of their weights */
    int64_t weight;                /* the sum of their weights */
    bool has_times;                /* at least one of them has a time */
    int64_t first_time, last_time; /* nanoseconds on the catalog's clock; 0 without `has_times` */
};

/*
 * Returns the sum of the absolute weights of the samples that `profile` selects. It equals
 * stz_totals.weight unless a weight is negative. Creating any report of `profile` computes it;
 * until then it is 0.
 */
STZ_API int64_t stz_profile_get_absolute_weight(const struct stz_profile *profile);
/*
 * Returns the weight that is 100% in the reports of `profile`, as in pprof: the absolute weight.
 * If some weights are negative and some samples have the label pprof::base=true, which
 * `pprof -diff_base` writes, it is the absolute weight of only those. It is computed with the
 * above.
 */
STZ_API int64_t stz_profile_get_reference_weight(const struct stz_profile *profile);

/*
 * Calls `visitor`, on the calling thread, for each selected sample of `profile` exactly as it was
 * written, and for each free in the time window. If stz_query.value was NULL, samples are visited
 * regardless of which values they have. An error from a callback ends the visit and is returned.
 */
STZ_FALLIBLE stz_profile_visit(struct stz_profile *profile, struct stz_visitor visitor);

#endif
