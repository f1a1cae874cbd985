/* Carries the record of lost data from an input into a capture or another format. */
#ifndef STZ_CONVERT_LOSS_NOTES_H
#define STZ_CONVERT_LOSS_NOTES_H

#include "util/vector.h"

#include <sampletrie/reader.h>

typedef STZ_VECTOR(struct stz_note) stz_note_vector;

/*
 * Appends to `notes`, in `pool`, the notes that describe the damage that `reader` has found and its
 * catalog does not have yet, and the samples and frees in the damaged chunks. Their source is 0,
 * and `reader` owns their texts. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_reader_collect_damage_notes(const struct stz_reader *reader,
                                                               struct stz_pool *pool,
                                                               stz_note_vector *notes);

/*
 * Like stz_reader_collect_damage_notes, but includes the catalog's notes, and has a single note for
 * each total of stz_loss.
 */
STZ_MUST_USE struct stz_error *stz_reader_summarize_notes(const struct stz_reader *reader,
                                                          struct stz_pool *pool,
                                                          stz_note_vector *notes);

/*
 * Stores in `*comment` the text that represents `note` in a format that has only comments, or NULL
 * if its kind has none. The text belongs to `pool` or to `note`. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_note_format_comment(const struct stz_note *note,
                                                       struct stz_pool *pool, const char **comment);

/*
 * Returns the note of `source` that stz_note_format_comment represents as `comment`. Any other text
 * gives an STZ_NOTE_COMMENT. The note's text points into `comment`.
 */
struct stz_note stz_note_from_comment(stz_id source, const char *comment);

#endif
