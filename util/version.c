/* The library version. The build defines STZ_VERSION. */
#include <sampletrie/base.h>

const char *stz_version(void)
{
    return STZ_VERSION;
}
