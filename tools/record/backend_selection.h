/* Decides which back end samples CPU time. */
#ifndef STZ_TOOLS_RECORD_BACKEND_SELECTION_H
#define STZ_TOOLS_RECORD_BACKEND_SELECTION_H

#include "tools/record/recorder.h"

/*
 * Returns the back end for `options`, which is not STZ_BACKEND_AUTOMATIC. Sets `*is_required` if
 * the other one is no substitute.
 */
enum stz_backend_choice stz_recorder_select_backend(const struct stz_recorder_options *options,
                                                    bool *is_required);

#endif
