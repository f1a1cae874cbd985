/* Edits colon-separated lists in environment variables, in memory that the caller provides. */
#include "tools/record/preload/environment.h"

#include <stdio.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define ASAN_VARIABLE "ASAN_OPTIONS"

/* The environment entry that attaches a child program to this recording. */
static char session_entry[sizeof STZ_SESSION_VARIABLE "=/proc/4294967295/fd/4294967295"];

void stz_environment_init(const char *session_path)
{
    snprintf(session_entry, sizeof session_entry, STZ_SESSION_VARIABLE "=%s", session_path);
}

/* Returns the value in the "NAME=value" string `entry` if its name is `name`, or NULL. */
static const char *get_entry_value(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *stz_environment_find_value(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; !value && environment && *environment; environment++)
        value = get_entry_value(*environment, name);
    return value;
}

static const char *find_list(char *const *environment, const char *name)
{
    const char *list = stz_environment_find_value(environment, name);
    return list ? list : "";
}

/* Returns whether `environment` was built by a nested recorder for its own program. */
static bool belongs_to_other_recorder(char *const *environment)
{
    const char *path = stz_environment_find_value(environment, STZ_SESSION_VARIABLE);
    return path && strcmp(path, get_entry_value(session_entry, STZ_SESSION_VARIABLE)) != 0;
}

/* A library path under /proc is invalid once the recorder has exited. */
static bool must_preload(void)
{
    return !stz_current_image.is_stopped &&
           stz_shared_header_is_recording(stz_current_image.header);
}

size_t stz_environment_compute_patched_size(char *const *environment)
{
    if (!stz_current_image.header || belongs_to_other_recorder(environment))
        return 0;
    const char *library_path = stz_current_image.header->library_path,
               *preload_list = find_list(environment, PRELOAD_VARIABLE),
               *asan_list = find_list(environment, ASAN_VARIABLE);
    bool is_preloaded = strstr(preload_list, library_path);
    if (must_preload() ? is_preloaded && strstr(asan_list, STZ_ASAN_OPTION) &&
                             stz_environment_find_value(environment, STZ_SESSION_VARIABLE)
                       : !is_preloaded)
        return 0;
    size_t entry_count = 0;
    while (environment && environment[entry_count])
        entry_count++;
    /* Four more pointers: one for each variable, and the final NULL. */
    return (entry_count + 4) * sizeof(char *) +
           sizeof PRELOAD_VARIABLE "=:" + strlen(library_path) + strlen(preload_list) +
           sizeof ASAN_VARIABLE "=:" STZ_ASAN_OPTION + strlen(asan_list);
}

/* Copies `list` to `output`, with `item` in front unless it has it. Returns the string's end. */
static char *copy_list_with_item(char *output, const char *list, const char *item)
{
    if (!strstr(list, item))
        output = stpcpy(stpcpy(output, item), *list ? ":" : "");
    return stpcpy(output, list);
}

/* Copies `list` to `output`, without `item` and one adjacent separator. Returns the end. */
static char *copy_list_without_item(char *output, const char *list, const char *item)
{
    const char *match = strstr(list, item);
    if (!match)
        return stpcpy(output, list);
    const char *suffix = match + strlen(item);
    if (*suffix)
        suffix++;
    else if (match > list)
        match--;
    return stpcpy(mempcpy(output, list, (size_t)(match - list)), suffix);
}

char **stz_environment_build_patched_copy(char *const *environment, char **buffer)
{
    bool is_preloading = must_preload();
    char **next_entry = buffer;
    for (char *const *entry = environment; entry && *entry; entry++)
        if (!get_entry_value(*entry, PRELOAD_VARIABLE) &&
            !(is_preloading && get_entry_value(*entry, ASAN_VARIABLE)))
            *next_entry++ = *entry;
    char **new_entries = next_entry, *text = (char *)(next_entry + 4);
    *next_entry++ = text;
    text = (is_preloading ? copy_list_with_item : copy_list_without_item)(
        stpcpy(text, PRELOAD_VARIABLE "="), find_list(environment, PRELOAD_VARIABLE),
        stz_current_image.header->library_path);
    if (is_preloading) {
        *next_entry++ = ++text;
        copy_list_with_item(stpcpy(text, ASAN_VARIABLE "="), find_list(environment, ASAN_VARIABLE),
                            STZ_ASAN_OPTION);
        if (!stz_environment_find_value(environment, STZ_SESSION_VARIABLE))
            *next_entry++ = session_entry;
    }
    *next_entry = NULL;
    return new_entries;
}
