/* The parts of the `warnings` endpoint. They append to the current array of the response. */
#ifndef STZ_TOOLS_VIEW_WARNINGS_H
#define STZ_TOOLS_VIEW_WARNINGS_H

#include "tools/view/request.h"

/* Writes one warning to `json`. Fails if `text` is NULL: formatting it ran out of memory. */
STZ_MUST_USE struct stz_error *stz_json_write_warning(struct stz_json *json, bool is_damage,
                                                      const char *text);

/*
 * Writes the warnings about the unnamed and ambiguous code in `functions`, the table by function of
 * the profile of `request`. Fails if a scan does, or if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_request_write_symbol_warnings(struct stz_request *request,
                                                                 const struct stz_table *functions);

#endif
