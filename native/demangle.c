/* Demangles with libiberty's callback interface into a fixed-size buffer. */
#include "native/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

const char *stz_name_validate_length(const char *name)
{
    return name && strnlen(name, STZ_MAX_SYMBOL_LENGTH) < STZ_MAX_SYMBOL_LENGTH ? name : "";
}

struct demangle_buffer {
    /* Output can grow exponentially, and the callback has no other way to stop the demangler. */
    jmp_buf overflow_jump;
    size_t length;
    char text[STZ_MAX_SYMBOL_LENGTH];
};

static void append_output(const char *bytes, size_t length, void *context)
{
    struct demangle_buffer *buffer = context;
    if (length >= sizeof buffer->text - buffer->length)
        longjmp(buffer->overflow_jump, 1);
    memcpy(buffer->text + buffer->length, bytes, length);
    buffer->length += length;
}

/* Returns false if `raw_name` is not a mangled name, or if the result overflows `buffer`. */
static bool run_demanglers(const char *raw_name, struct demangle_buffer *buffer)
{
    if (setjmp(buffer->overflow_jump))
        return false;
    /* Try Rust first, because its legacy names are also valid C++ names. */
    buffer->length = 0;
    if (rust_demangle_callback(raw_name, DMGL_NO_OPTS, append_output, buffer))
        return true;
    buffer->length = 0;
    return cplus_demangle_v3_callback(raw_name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP,
                                      append_output, buffer);
}

const char *stz_name_demangle_symbol(struct stz_pool *pool, const char *raw_name)
{
    size_t length = strcspn(raw_name, "@");
    /* An @ in a name that has a slash or a space is part of a Go or Dart name. */
    bool has_version = raw_name[length] && length && !strpbrk(raw_name, "/ ");
    if (has_version && !(raw_name = stz_pool_copy_string(pool, raw_name, length)))
        return NULL;
    struct demangle_buffer buffer;
    if (*raw_name != '_' || !run_demanglers(raw_name, &buffer) || !buffer.length)
        return raw_name;
    return stz_pool_copy_string(pool, buffer.text, buffer.length);
}

/*
 * Legacy Rust names ("_ZN") end in "17h", 16 hex digits and "E". All v0 names ("_R") have a hash.
 */
bool stz_name_has_rust_hash(const char *raw_name)
{
    static const char hash_prefix[] = "17h";
    enum { HASH_DIGITS = 16 };
    if (strncmp(raw_name, "_ZN", strlen("_ZN")) != 0)
        return strncmp(raw_name, "_R", strlen("_R")) == 0;
    for (const char *position = raw_name; (position = strstr(position, hash_prefix));) {
        position += strlen(hash_prefix);
        if (strspn(position, "0123456789abcdef") == HASH_DIGITS && position[HASH_DIGITS] == 'E')
            return true;
    }
    return false;
}
