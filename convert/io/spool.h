/*
 * Temporary storage: in memory while it is small, then in an unlinked file in $TMPDIR. One spool
 * stores any number of inputs consecutively, so they share one file descriptor.
 */
#ifndef STZ_CONVERT_IO_SPOOL_H
#define STZ_CONVERT_IO_SPOOL_H

#include "util/pool.h"

struct stz_spool;

/* Creates an empty `*spool`, which the caller destroys. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_spool_create(struct stz_spool **spool);

/* Releases `spool`, which may be NULL. Its bytes remain until all of its inputs are closed. */
void stz_spool_destroy(struct stz_spool *spool);
STZ_DEFINE_AUTO(stz_spool)

/* Returns a sink that appends to `spool`. No input of `spool` may be read during a write. */
struct stz_sink stz_spool_get_sink(struct stz_spool *spool);

/*
 * Creates an input of the bytes appended to `spool` since the previous call. Copies `name`. The
 * caller closes `*input`. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_spool_create_input(struct stz_spool *spool, const char *name,
                                                      struct stz_input *input);

/*
 * Creates an unlinked file in $TMPDIR, and stores its descriptor, which the caller closes, in
 * `*fd`. Stores its former path, which `pool` owns, in `*name`. Fails with STZ_ERROR_IO.
 */
STZ_MUST_USE struct stz_error *stz_spool_open_unlinked_file(struct stz_pool *pool,
                                                            const char **name, int *fd);

/* Closes `input`, which may be zeroed. For use with STZ_SCOPED. */
static inline void stz_input_deinit(struct stz_input *input)
{
    if (input->close)
        input->close(input->context);
}

#endif
