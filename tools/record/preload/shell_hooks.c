/*
 * Hooks system and popen, which pass `environ` to the shell without calling the exec hooks. If that
 * environment needs a patch, the command is wrapped in one that exports the new entries:
 *
 *     export 'NAME=value' ...; exec /bin/sh -c 'COMMAND' sh
 *
 * Replacing `environ` instead would race with other threads.
 */
#include "tools/record/preload/environment.h"

#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXEC_TEXT "; exec " _PATH_BSHELL " -c"
#define ESCAPED_QUOTE "'\\''"

STZ_DECLARE_NEXT(system);
STZ_DECLARE_NEXT(popen);

struct wrapped_command {
    const char *text;
    void *mapping; /* contains `text`; NULL if that is the original command */
    size_t mapping_size;
};

/* Writes a space and `word` as one quoted shell word. Returns the end. */
static char *append_quoted_word(char *output, const char *word)
{
    output = stpcpy(output, " '");
    for (; *word; word++)
        output = *word == '\'' ? stpcpy(output, ESCAPED_QUOTE) : mempcpy(output, word, 1);
    return stpcpy(output, "'");
}

/* Returns `command`, which may be NULL, unchanged if it needs no wrapper or memory runs out. */
static struct wrapped_command wrap_command(const char *command)
{
    enum { MAX_FIXED_TEXT_SIZE = 256 }; /* the syntax and the session entry */
    char *const *environment = environ;
    size_t patched_size = command ? stz_environment_compute_patched_size(environment) : 0;
    if (!patched_size)
        return (struct wrapped_command){command};
    size_t size = patched_size + (patched_size + strlen(command)) * strlen(ESCAPED_QUOTE) +
                  MAX_FIXED_TEXT_SIZE;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return (struct wrapped_command){command};
    char *text = (char *)mapping + patched_size, *end = stpcpy(text, "export");
    for (char **entry = stz_environment_build_patched_copy(environment, mapping); *entry; entry++)
        end = append_quoted_word(end, *entry);
    append_quoted_word(append_quoted_word(stpcpy(end, EXEC_TEXT), command), "sh");
    return (struct wrapped_command){text, mapping, size};
}

static void free_command(struct wrapped_command command)
{
    if (command.mapping)
        munmap(command.mapping, command.mapping_size);
}

STZ_HOOK int system(const char *command)
{
    struct wrapped_command wrapped_command = wrap_command(command);
    int status = STZ_NEXT(system)(wrapped_command.text);
    free_command(wrapped_command);
    return status;
}

STZ_HOOK FILE *popen(const char *command, const char *modes)
{
    struct wrapped_command wrapped_command = wrap_command(command);
    FILE *stream = STZ_NEXT(popen)(wrapped_command.text, modes);
    free_command(wrapped_command);
    return stream;
}
