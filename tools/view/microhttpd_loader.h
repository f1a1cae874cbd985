/* Loads libmicrohttpd when a server starts; see util/dynamic_library.h. */
#ifndef STZ_TOOLS_VIEW_MICROHTTPD_LOADER_H
#define STZ_TOOLS_VIEW_MICROHTTPD_LOADER_H

#include "util/error.h"

#include <microhttpd.h>

/* Calls X for each function that the server uses, named without its MHD_ prefix. */
#define STZ_MHD_FUNCTIONS(X)                                                                       \
    X(start_daemon)                                                                                \
    X(stop_daemon)                                                                                 \
    X(lookup_connection_value)                                                                     \
    X(get_connection_values)                                                                       \
    X(create_response_from_buffer)                                                                 \
    X(add_response_header)                                                                         \
    X(queue_response)                                                                              \
    X(destroy_response)

/* Pointers to those functions. */
struct stz_mhd {
#define STZ_MHD_MEMBER(name) __typeof__(MHD_##name) *name;
    STZ_MHD_FUNCTIONS(STZ_MHD_MEMBER)
#undef STZ_MHD_MEMBER
};

/*
 * Loads the library, which is never unloaded, and stores its functions in `mhd`. A missing library
 * or function is an STZ_ERROR_UNSUPPORTED.
 */
STZ_MUST_USE struct stz_error *stz_mhd_load_library(struct stz_mhd *mhd);

#endif
