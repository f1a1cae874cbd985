/* Parses the comments that follow a record in Go's text: its labels, and a line for each frame. */
#ifndef STZ_CONVERT_PPROF_LEGACY_GO_COMMENTS_H
#define STZ_CONVERT_PPROF_LEGACY_GO_COMMENTS_H

#include "convert/pprof_legacy/profile.h"

/*
 * Parses `text`, which is "0xADDRESS FUNCTION+0xOFFSET FILE:LINE" with tabs as separators, and
 * appends the frame to the last record of `profile`. The first frame replaces the record's
 * addresses. Stores the printed `*address`. Fails on a limit, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_legacy_profile_add_go_frame(struct stz_legacy_profile *profile,
                                                               struct stz_span text,
                                                               uint64_t *address);

/*
 * Adds the labels in `text`, which is {"KEY":"VALUE", ...} with Go's escapes, to the last record of
 * `profile`. Fails on a limit, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_legacy_profile_add_go_labels(struct stz_legacy_profile *profile,
                                                                struct stz_span text);

#endif
