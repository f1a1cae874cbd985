/* Decodes the function names that the Dart VM writes to a perf map or a jitdump. */
#ifndef STZ_NATIVE_DART_NAME_H
#define STZ_NATIVE_DART_NAME_H

#include "util/map.h"

#include <sampletrie/model.h>

/*
 * If `names`, the variable-size keys of all names in a process's file, are from the Dart VM, and
 * `function->name` is a Dart function, replaces that with the name that the VM service gives it,
 * allocated in `pool`. Then also sets `function->raw_name`, and for optimized code adds
 * STZ_CODE_OPTIMIZED to `*code_flags`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_dart_name_decode_function(struct stz_pool *pool,
                                                             const struct stz_map *names,
                                                             struct stz_function *function,
                                                             uint32_t *code_flags);

#endif
