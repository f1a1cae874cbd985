/* Decodes file URLs and relative URLs. */
#include "convert/url.h"

#include "native/dwarf/source_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Returns a copy of `text` in `pool` with its %XX escapes decoded, or NULL when out of memory. */
static char *decode_escapes(struct stz_pool *pool, const char *text)
{
    char *decoded = stz_pool_allocate_zeroed(pool, strlen(text) + 1, 1);
    for (char *next = decoded; next && *text; next++) {
        bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        long byte = is_escape ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : 0;
        *next = (char)(byte ? byte : *text);
        text += byte ? strlen("%XX") : 1;
    }
    return decoded;
}

const char *stz_url_convert_to_path(struct stz_pool *pool, const char *url)
{
    if (strncmp(url, "file:///", strlen("file:///")) != 0)
        return url;
    return decode_escapes(pool, url + strlen("file://"));
}

const char *stz_url_resolve(struct stz_pool *pool, const char *base_path, const char *url)
{
    if (url[strcspn(url, ":/")] == ':')
        return stz_url_convert_to_path(pool, url);
    STZ_SCOPED(stz_pool) scratch = {0};
    size_t length = (size_t)(strrchr(base_path, '/') + 1 - base_path);
    const char *directory = stz_pool_copy_string(&scratch, base_path, length);
    const char *path = decode_escapes(&scratch, url);
    path = directory && path ? stz_source_path_normalize(&scratch, directory, path) : NULL;
    return path ? stz_pool_duplicate_string(pool, path) : NULL;
}
