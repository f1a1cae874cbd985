/* Resolves the functions of libmicrohttpd at run time. */
#include "tools/view/microhttpd_loader.h"

#include "util/dynamic_library.h"

#define SONAME "libmicrohttpd.so.12"

struct stz_error *stz_mhd_load_library(struct stz_mhd *mhd)
{
#define DESCRIBE_FUNCTION(name) {"MHD_" #name, &mhd->name},
    const struct stz_dynamic_function functions[] = {STZ_MHD_FUNCTIONS(DESCRIBE_FUNCTION)};
#undef DESCRIBE_FUNCTION
    return stz_error_add_context(
        stz_dynamic_library_load_functions(SONAME, functions, STZ_COUNT_OF(functions)),
        "serving needs libmicrohttpd");
}
