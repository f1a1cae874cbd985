/* Locates the preloaded library, and builds the variables that load and connect it. */
#include "tools/record/preload_environment.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Searches the executable's directory, as in a build tree, and then the installation directory. */
static struct stz_error *find_library(struct stz_pool *pool, const char *name, const char **path)
{
    char directory[PATH_MAX] = "";
    if (readlink("/proc/self/exe", directory, sizeof directory - 1) < 0)
        return stz_error_from_errno("cannot read the executable's path from /proc/self/exe");
    *strrchr(directory, '/') = '\0';
    static const char *const relative_directories[] = {"", "/" STZ_PRELOAD_RELATIVE_DIR};
    for (size_t i = 0; i < STZ_COUNT_OF(relative_directories); i++) {
        *path = stz_pool_format_string(pool, "%s%s/%s", directory, relative_directories[i], name);
        STZ_TRY(stz_check_allocation(*path));
        if (access(*path, R_OK) == 0)
            return NULL;
    }
    return stz_error_from_errno("cannot record without %s", *path);
}

/* Sets `*path` to the /proc path by which other processes can open the file that `fd` refers to. */
static struct stz_error *format_proc_fd_path(struct stz_pool *pool, int fd, const char **path)
{
    /* Not getpid(), because /proc may belong to a different pid namespace. */
    char pid[sizeof "4294967295"] = "";
    if (fd < 0 || readlink("/proc/self", pid, sizeof pid - 1) < 0)
        return stz_error_from_errno("cannot share a file descriptor through /proc");
    return stz_check_allocation(*path = stz_pool_format_string(pool, "/proc/%s/fd/%d", pid, fd));
}

/* Adds the variable `name` with `value` to the program's environment. */
static struct stz_error *set_variable(struct stz_recording *recording, const char *name,
                                      const char *value)
{
    STZ_TRY(stz_check_allocation(value));
    struct stz_environment_variable variable = {name, value};
    return STZ_PUSH(&recording->pool, &recording->environment, variable);
}

/* Prepends `item` to the colon-separated list in the program's variable `name`. */
static struct stz_error *prepend_to_variable(struct stz_recording *recording, const char *name,
                                             const char *item)
{
    const char *old_value = getenv(name);
    return set_variable(recording, name,
                        stz_pool_format_string(&recording->pool, "%s%s%s", item,
                                               old_value ? ":" : "", old_value ? old_value : ""));
}

struct stz_error *
stz_recording_set_preload_environment(struct stz_recording *recording,
                                      const struct stz_shared_memory *shared_memory)
{
    struct stz_pool *pool = &recording->pool;
    const char *library_path = NULL, *session_path = NULL;
    STZ_TRY(find_library(
        pool, recording->options->allocation_interval ? STZ_ALLOC_LIBRARY : STZ_CPU_LIBRARY,
        &library_path));
    if (strpbrk(library_path, " :$")) /* the dynamic loader would split or expand the path */
        STZ_TRY(format_proc_fd_path(pool, open(library_path, O_RDONLY | O_CLOEXEC), &library_path));
    struct stz_shared_header *header = shared_memory->header;
    snprintf(header->library_path, sizeof header->library_path, "%s", library_path);
    STZ_TRY(prepend_to_variable(recording, "LD_PRELOAD", library_path));
    STZ_TRY(prepend_to_variable(recording, "ASAN_OPTIONS", STZ_ASAN_OPTION));
    STZ_TRY(format_proc_fd_path(pool, shared_memory->fd, &session_path));
    return set_variable(recording, STZ_SESSION_VARIABLE, session_path);
}
