/*
 * Copies pages of a file into an image in private memory when they are requested. Unlike a file
 * mapping, the image cannot change or raise SIGBUS if the file is overwritten: the pages that were
 * read keep their bytes, and the others stay zero.
 *
 * The load functions and stz_pager_has_failed are thread-safe, and accept a NULL pager. They do
 * nothing for bytes that are not deferred.
 */
#ifndef STZ_NATIVE_ELF_PAGER_H
#define STZ_NATIVE_ELF_PAGER_H

#include <stdbool.h>
#include <stddef.h>

struct stz_pager;

/*
 * Returns a pager for the zeroed, page-aligned `image`, which must outlive it and represents the
 * `size` bytes of the file `fd`. It keeps a duplicate of `fd`. Returns NULL when out of memory or
 * file descriptors.
 */
struct stz_pager *stz_pager_create(int fd, void *image, size_t size);

/* Closes the file of `pager` and frees it. `pager` may be NULL. */
void stz_pager_destroy(struct stz_pager *pager);

/*
 * Defers the whole pages within the file offsets [`*start`, `*end`), and narrows the range to them.
 * The range must be within the image, and may become empty.
 */
void stz_pager_defer_range(struct stz_pager *pager, size_t *start, size_t *end);

/* Reads the deferred pages of `pager` that overlap the `size` bytes at `bytes`. */
void stz_pager_load_bytes(struct stz_pager *pager, const void *bytes, size_t size);

/* Reads the deferred pages of `pager` that overlap `string`, which may be NULL, and its NUL. */
void stz_pager_load_string(struct stz_pager *pager, const char *string);

/* Returns whether a load by `pager` left pages zero, because the file had changed or a read failed.
 */
bool stz_pager_has_failed(const struct stz_pager *pager);

#endif
