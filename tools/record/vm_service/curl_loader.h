/* Loads libcurl when a recording of a VM service starts; see util/dynamic_library.h. */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_CURL_LOADER_H
#define STZ_TOOLS_RECORD_VM_SERVICE_CURL_LOADER_H

#include "util/error.h"

#include <curl/curl.h>

// clang-format off
/* Calls X for each function that the client uses, named without its curl_ prefix. */
#define STZ_CURL_FUNCTIONS(X)                                                                      \
    X(global_init)                                                                                 \
    X(global_cleanup)                                                                              \
    X(free)                                                                                        \
    X(url)                                                                                         \
    X(url_set)                                                                                     \
    X(url_get)                                                                                     \
    X(url_cleanup)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_getinfo)                                                                                \
    X(easy_strerror)                                                                               \
    X(easy_cleanup)                                                                                \
    X(multi_init)                                                                                  \
    X(multi_add_handle)                                                                            \
    X(multi_remove_handle)                                                                         \
    X(multi_poll)                                                                                  \
    X(multi_perform)                                                                               \
    X(multi_info_read)                                                                             \
    X(multi_strerror)                                                                              \
    X(multi_cleanup)
// clang-format on

/* Pointers to those functions. */
struct stz_curl {
#define STZ_CURL_MEMBER(name) __typeof__(curl_##name) *name;
    STZ_CURL_FUNCTIONS(STZ_CURL_MEMBER)
#undef STZ_CURL_MEMBER
};

/*
 * Loads the library, which is never unloaded, and stores its functions in `curl`. A missing library
 * or function is an STZ_ERROR_UNSUPPORTED.
 */
STZ_MUST_USE struct stz_error *stz_curl_load_library(struct stz_curl *curl);

#endif
