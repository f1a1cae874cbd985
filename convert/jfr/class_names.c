/* Decodes array descriptors, and removes the addresses and counters of hidden classes. */
#include "convert/jfr/class_names.h"

#define LAMBDA_MARKER "$$Lambda"

static const char primitive_descriptors[] = "BCDFIJSZ";
static const char *const primitive_names[] = {"byte", "char", "double", "float",
                                              "int",  "long", "short",  "boolean"};

/*
 * Returns the length of `name` without its variable suffix. No identifier starts with a digit, so a
 * digit after a separator starts an address or a hash code.
 */
static size_t measure_stable_prefix(const char *name)
{
    size_t length = 0;
    while (name[length] && !((name[length] == '/' || name[length] == '.' || name[length] == '+') &&
                             name[length + 1] >= '0' && name[length + 1] <= '9'))
        length++;
    if (name[length + strspn(name + length, "/.+x0123456789abcdef")])
        length = strlen(name);
    const char *marker = strstr(name, LAMBDA_MARKER "$");
    if (!marker)
        return length;
    size_t marker_end = (size_t)(marker - name) + strlen(LAMBDA_MARKER);
    return marker_end + strspn(name + marker_end, "$0123456789") == length ? marker_end : length;
}

struct stz_error *stz_jfr_normalize_class_name(struct stz_pool *pool, stz_jfr_text *name)
{
    char *element = name->items;
    size_t dimension_count = strspn(element, "[");
    element += dimension_count;
    const char *primitive =
        dimension_count && *element && !element[1] ? strchr(primitive_descriptors, *element) : NULL;
    if (dimension_count && *element == 'L') {
        element++;
        element[strcspn(element, ";")] = '\0';
    }
    name->count = primitive ? 0 : measure_stable_prefix(element);
    for (size_t i = 0; i < name->count; i++)
        name->items[i] = (char)(element[i] == '/' ? '.' : element[i]);
    if (primitive) {
        const char *primitive_name = primitive_names[primitive - primitive_descriptors];
        STZ_TRY(STZ_APPEND(pool, name, primitive_name, strlen(primitive_name)));
    }
    while (dimension_count--)
        STZ_TRY(STZ_APPEND(pool, name, "[]", 2));
    STZ_TRY(STZ_PUSH(pool, name, '\0'));
    name->count--;
    return NULL;
}
