/* Implements stz_reader_options.verify, which validates the data that a query might never read. */
#ifndef STZ_READER_VERIFY_H
#define STZ_READER_VERIFY_H

#include "reader/chunk_loader.h"

/*
 * Reads and validates the payload of `chunk`, of any kind, with `loader`. The catalog must be
 * loaded. Pass the result to stz_reader_handle_chunk_error.
 */
STZ_MUST_USE struct stz_error *stz_chunk_verify_payload(struct stz_chunk_loader *loader,
                                                        const struct stz_chunk *chunk);

#endif
