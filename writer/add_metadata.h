/* The generic function behind the public stz_writer_add_* functions for metadata rows. */
#ifndef STZ_WRITER_ADD_METADATA_H
#define STZ_WRITER_ADD_METADATA_H

#include "format/schema.h"

#include <sampletrie/writer.h>

/*
 * Validates `row`, a struct of the type of `table`, adds a copy to `writer`, and stores its id in
 * `*id`. May write a tables chunk. Fails as sampletrie/writer.h describes. Defined in writer.c.
 */
STZ_MUST_USE struct stz_error *stz_writer_add_row(struct stz_writer *writer,
                                                  enum stz_table_kind table, const void *row,
                                                  stz_id *id);

/* Returns NULL if `writer` accepts samples. Otherwise returns an error that says why not. */
STZ_MUST_USE struct stz_error *stz_writer_check_is_open(const struct stz_writer *writer);

#endif
