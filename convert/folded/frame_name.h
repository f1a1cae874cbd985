/* Splits a frame of folded stacks into its function, file and line. */
#ifndef STZ_CONVERT_FOLDED_FRAME_NAME_H
#define STZ_CONVERT_FOLDED_FRAME_NAME_H

#include <sampletrie/model.h>

/*
 * Sets the name and the file of `function` to parts of `text`, which it modifies, and returns the
 * line. Recognizes py-spy's `name (file:line)` and rbspy's `name - file:line`. Any other `text` is
 * a name, with line 0.
 */
uint32_t stz_folded_split_frame(char *text, struct stz_function *function);

#endif
