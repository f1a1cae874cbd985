/* Resolves the functions of libcurl at run time. */
#include "tools/record/vm_service/curl_loader.h"

#include "util/dynamic_library.h"

#define SONAME "libcurl.so.4"

struct stz_error *stz_curl_load_library(struct stz_curl *curl)
{
#define DESCRIBE_FUNCTION(name) {"curl_" #name, &curl->name},
    const struct stz_dynamic_function functions[] = {STZ_CURL_FUNCTIONS(DESCRIBE_FUNCTION)};
#undef DESCRIBE_FUNCTION
    return stz_error_add_context(
        stz_dynamic_library_load_functions(SONAME, functions, STZ_COUNT_OF(functions)),
        "--vm-service needs libcurl");
}
