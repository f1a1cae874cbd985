/*
 * The VM writes "[*][LIBRARY_]CLASS_FUNCTION[_NESTED...]". "*" marks optimized code, and the class
 * of a top-level function is "::". A private name ends with "@" and its library's number, and a
 * colon, as in "get:size", becomes an underscore. Names can contain underscores too, so the class
 * is recognized by its capital letter, and an enclosing function by its own entry in the file.
 */
#include "native/dart_name.h"

#include <sampletrie/limits.h>

#include <ctype.h>

/* The first stub that the VM generates. */
static const char vm_marker[] = "JumpToFrame";

struct span {
    const char *start, *end;
};

typedef STZ_VECTOR(char) text_vector;

static size_t get_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is_same_text(struct span left, struct span right)
{
    return get_length(left) == get_length(right) &&
           memcmp(left.start, right.start, get_length(left)) == 0;
}

static bool remove_prefix(struct span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (get_length(*span) <= length || memcmp(span->start, prefix, length) != 0)
        return false;
    span->start += length;
    return true;
}

/* Returns the class in `name`, which the underscore before the function follows, or a NULL end. */
static struct span find_class(const char *name)
{
    for (const char *start = name; start;) {
        const char *letter = start + strspn(start, "_$");
        if (isupper((unsigned char)*letter) || strncmp(start, "::_", strlen("::_")) == 0) {
            bool is_private = *start == '_' && strchr(letter, '@');
            return (struct span){start, strchr(is_private ? strchr(letter, '@') : letter, '_')};
        }
        start = strchr(letter, '_');
        start = start ? start + 1 : NULL;
    }
    return (struct span){0};
}

/* Appends `span` without the numbers of private names. */
static struct stz_error *append_identifier(struct stz_pool *pool, text_vector *text,
                                           struct span span)
{
    for (const char *next = span.start; next < span.end; next++) {
        if (*next == '@')
            next += strspn(next + 1, "0123456789");
        else
            STZ_TRY(STZ_PUSH(pool, text, *next));
    }
    return NULL;
}

static struct stz_error *append_string(struct stz_pool *pool, text_vector *text, const char *string)
{
    return STZ_APPEND(pool, text, string, strlen(string));
}

/* Appends the name of the outermost function, `member`, which belongs to `owner`. */
static struct stz_error *append_member(struct stz_pool *pool, text_vector *text, struct span owner,
                                       struct span member)
{
    size_t owner_length = get_length(owner);
    if (get_length(member) > owner_length && member.start[owner_length] == '.' &&
        memcmp(member.start, owner.start, owner_length) == 0) {
        member.end -= member.end[-1] == '.'; /* the unnamed constructor */
        STZ_TRY(append_string(pool, text, "new "));
        return append_identifier(pool, text, member);
    }
    bool is_setter = remove_prefix(&member, "dyn_set_") || remove_prefix(&member, "set_");
    if (!is_setter && !remove_prefix(&member, "dyn_get_") && !remove_prefix(&member, "get_") &&
        !remove_prefix(&member, "dyn_"))
        remove_prefix(&member, "init_");
    /* A member of an extension is the top-level function "EXTENSION|MEMBER". */
    const char *bar = *owner.start == ':' ? memchr(member.start, '|', get_length(member)) : NULL;
    if (bar) {
        owner = (struct span){member.start, bar};
        member.start = bar + 1;
        if (!remove_prefix(&member, "get#"))
            is_setter |= remove_prefix(&member, "set#");
    }
    if (*owner.start != ':') {
        STZ_TRY(append_identifier(pool, text, owner));
        STZ_TRY(append_string(pool, text, "."));
    }
    STZ_TRY(append_identifier(pool, text, member));
    return append_string(pool, text, is_setter ? "=" : "");
}

/* Returns the end of the function that starts at `start` in `name`, before any nested function. */
static const char *find_function_end(const struct stz_map *names, const char *name,
                                     const char *start)
{
    size_t length = strlen(start), half_length = length / 2;
    if (length % 2 && start[half_length] == '_' &&
        memcmp(start, start + half_length + 1, half_length) == 0)
        return start + half_length; /* a tear-off, whose target need not have been compiled */
    for (const char *end = start + 1; *start && (end = strchr(end, '_')); end++)
        /* After "CLASS.", the underscore starts the name of a private constructor. */
        if (end[1] == '<' ||
            (end[-1] != '.' &&
             stz_map_find_bytes(names, name, (size_t)(end - name)) != STZ_NO_INDEX))
            return end;
    return start + length;
}

struct stz_error *stz_dart_name_decode_function(struct stz_pool *pool, const struct stz_map *names,
                                                struct stz_function *function, uint32_t *code_flags)
{
    if (stz_map_find_bytes(names, vm_marker, strlen(vm_marker)) == STZ_NO_INDEX)
        return NULL;
    bool is_optimized = *function->name == '*';
    const char *name = function->name + is_optimized;
    struct span owner = find_class(name);
    /* Only the names of stubs have a blank or a bracket before the function. */
    if (!owner.end || !owner.end[1] || name + strcspn(name, " [") < owner.end ||
        strlen(name) > STZ_MAX_DART_NAME_LENGTH)
        return NULL;

    text_vector text = {0};
    struct span part = {owner.end + 1, find_function_end(names, name, owner.end + 1)};
    STZ_TRY(append_member(pool, &text, owner, part));
    while (*part.end) {
        struct span parent = part;
        part = (struct span){parent.end + 1, find_function_end(names, name, parent.end + 1)};
        bool is_tear_off = *part.start != '<' && is_same_text(part, parent);
        STZ_TRY(append_string(pool, &text, is_tear_off ? " (tear-off)" : "."));
        if (!is_tear_off)
            STZ_TRY(append_identifier(pool, &text, part));
    }
    STZ_TRY(STZ_PUSH(pool, &text, '\0'));
    function->name = text.items;
    function->raw_name = name;
    *code_flags |= is_optimized ? STZ_CODE_OPTIMIZED : 0;
    return NULL;
}
