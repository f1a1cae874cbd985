/* Builds the reader's catalog by merging the metadata tables of all its captures. */
#ifndef STZ_READER_CATALOG_H
#define STZ_READER_CATALOG_H

#include "reader/chunk_loader.h"

/* Adds the placeholder row 0 to each table of `reader`. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_catalog_init(struct stz_reader *reader);

/*
 * Loads the tables `chunk` with `loader`, and adds its rows to `reader`. The chunks of a capture
 * must be added in file order. On failure the rows before the invalid one remain. Pass the result
 * to stz_reader_handle_chunk_error.
 */
STZ_MUST_USE struct stz_error *stz_catalog_load_tables(struct stz_reader *reader,
                                                       struct stz_chunk_loader *loader,
                                                       const struct stz_chunk *chunk);

/*
 * Adds a copy of `type` to `reader` unless it has an equal one. This restores a lost value type
 * from a block that repeats it. Fails with STZ_ERROR_LIMIT.
 */
STZ_MUST_USE struct stz_error *stz_catalog_recover_value_type(struct stz_reader *reader,
                                                              struct stz_value_type type);

/* Points `reader->catalog` at the tables. No row may be added afterwards. */
void stz_catalog_publish_tables(struct stz_reader *reader);

/* Returns the catalog id of the value type in `reader` that equals `type`, or 0 if none does. */
stz_id stz_catalog_find_value_type(const struct stz_reader *reader,
                                   const struct stz_value_type *type);

#endif
