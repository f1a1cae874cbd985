/*
 * The loss and damage warnings about a capture, as one structured list. The command's standard
 * error, `info` and the viewer each select kinds from it and format them.
 */
#ifndef STZ_TOOLS_REPORT_WARNINGS_H
#define STZ_TOOLS_REPORT_WARNINGS_H

#include "util/vector.h"

#include <sampletrie/reader.h>

/* The list is ordered by kind, in this order. The values are bits, so that they form a mask. */
enum stz_warning_kind {
    STZ_WARNING_READ_DAMAGE = 1 << 0,   /* `damage`: bytes that the reader could not read */
    STZ_WARNING_LOST_SAMPLES = 1 << 1,  /* `count` samples, dropped or lost to damage */
    STZ_WARNING_LOST_FREES = 1 << 2,    /* `count` frees, dropped or lost to damage */
    STZ_WARNING_THROTTLED = 1 << 3,     /* sampling was throttled `count` times */
    STZ_WARNING_DAMAGED_INPUT = 1 << 4, /* `text`: damage in the file that was imported */
    STZ_WARNING_MESSAGE = 1 << 5,       /* `text`: a warning from the profiler or importer */
};

/* One warning. The reader owns everything that it points to. */
struct stz_warning {
    enum stz_warning_kind kind;
    const char *title; /* one word for the kind, such as "Lost" */
    /* Counted kinds have at most one warning each, with a count above 0. Otherwise it is 0. */
    uint64_t count;
    const char *singular_noun, *plural_noun; /* what `count` counts */
    const char *text;
    uint64_t offset;                 /* of STZ_WARNING_DAMAGED_INPUT, in bytes */
    const struct stz_damage *damage; /* valid until the next read */
};

/* A position in the list of warnings. It allocates nothing. Its fields are private. */
struct stz_warning_iterator {
    const struct stz_reader *reader;
    uint32_t kind_mask;
    size_t kind_index;
    size_t item_index; /* of the next damage entry or note to examine for the current kind */
};

/*
 * Positions `iterator` before the first warning of `reader` whose kind is in `kind_mask`. Reading
 * finds more damage, so iterate after computing a report.
 */
void stz_warning_iterator_init(struct stz_warning_iterator *iterator,
                               const struct stz_reader *reader, uint32_t kind_mask);

/* Advances `iterator`, and stores the next warning in `*warning`. Returns false at the end. */
bool stz_warning_iterator_read_next(struct stz_warning_iterator *iterator,
                                    struct stz_warning *warning);

typedef STZ_VECTOR(struct stz_warning) stz_warning_vector;

/*
 * Appends to `warnings`, in `pool`, the distinct warnings of `reader` that have a text, each as a
 * complete message. Omits damage at an offset that stz_reader_damage lists. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_reader_collect_warning_messages(const struct stz_reader *reader,
                                                                   struct stz_pool *pool,
                                                                   stz_warning_vector *warnings);

/*
 * Returns the static warning for a report of live memory if `reader` may have lost frees that it
 * cannot count. Returns NULL if it has no damage, or an STZ_WARNING_LOST_FREES.
 */
const char *stz_reader_describe_unknown_frees(const struct stz_reader *reader);

#endif
