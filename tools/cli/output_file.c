/* Replaces the output file atomically, and protects the input files from being overwritten. */
#include "tools/cli/output_file.h"

#include "tools/cli/terminal/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define FD_DIRECTORY "/proc/self/fd"

const struct stz_option stz_cli_option_output = {"output", STZ_OPTION_FILE, "OUT",
                                                 "the file to write", .short_name = 'o'};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* `path` may be "-", for standard input. */
static bool is_path_of_file(const char *path, const struct stat *file)
{
    struct stat path_status;
    int result =
        strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &path_status) : stat(path, &path_status);
    return result == 0 && is_same_file(&path_status, file);
}

static struct stz_error *check_not_input(const struct stz_invocation *invocation, const char *name,
                                         const struct stat *output)
{
    bool is_input = false;
    for (char **operand = invocation->operands; *operand; operand++)
        is_input |= is_path_of_file(*operand, output);
    STZ_EACH (value, &invocation->options.list)
        if (value->option->kind == STZ_OPTION_FILE && value->option != &stz_cli_option_output)
            is_input |= is_path_of_file(value->text, output);
    if (is_input && S_ISREG(output->st_mode))
        return stz_error_create(STZ_ERROR_IO, "%s: the output would replace an input file", name);
    return NULL;
}

static struct stz_error *write_file(void *context, const void *bytes, size_t size)
{
    const struct stz_output_file *file = context;
    if (!file->final_path)
        stz_progress_clear_line();
    struct stz_sink sink = stz_sink_from_fd(file->fd);
    return stz_error_add_context(sink.write(sink.context, bytes, size), "%s", file->name);
}

/*
 * Creates the temporary file, and sets `file->fd`, which is negative if that fails. `existing` is
 * the file to replace, or NULL. Its permissions are preserved, and so is a symbolic link to it.
 */
static struct stz_error *open_temporary_file(struct stz_output_file *file, struct stz_pool *pool,
                                             const struct stat *existing)
{
    char resolved[PATH_MAX];
    if (existing && (!realpath(file->name, resolved) || access(resolved, W_OK) < 0))
        return stz_error_from_errno("%s", file->name);
    const char *target = existing ? resolved : file->name;
    int directory_length = (int)(basename(target) - target);
    uint64_t random_suffix;
    if (getentropy(&random_suffix, sizeof random_suffix) < 0)
        return stz_error_from_errno("cannot generate a temporary file name");
    const char *directory = stz_pool_format_string(pool, "%.*s.", directory_length, target);
    STZ_TRY(stz_check_allocation(directory));
    STZ_TRY(stz_check_allocation(file->temporary_path = stz_pool_format_string(
                                     pool, "%s/.sampletrie-%" PRIx64, directory, random_suffix)));
    STZ_TRY(stz_check_allocation(file->final_path = stz_pool_duplicate_string(pool, target)));

    mode_t mode = existing ? existing->st_mode & ACCESSPERMS : DEFFILEMODE;
    /* An O_TMPFILE disappears if the process is killed, but linking it requires /proc. */
    file->fd = access(FD_DIRECTORY, F_OK) < 0
                   ? -1
                   : open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd < 0) {
        file->fd = open(file->temporary_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        file->has_temporary_link = file->fd >= 0;
    }
    return NULL;
}

struct stz_error *stz_invocation_get_output_path(const struct stz_invocation *invocation,
                                                 const char **path)
{
    *path = stz_option_values_get_text(&invocation->options, &stz_cli_option_output);
    if (!*path || !**path)
        return stz_error_create(STZ_ERROR_ARGUMENT, "missing -o OUT; use -o - for standard output");
    return NULL;
}

struct stz_error *stz_output_file_open(struct stz_output_file *file,
                                       struct stz_invocation *invocation, bool is_binary)
{
    *file = (struct stz_output_file){0};
    STZ_TRY(stz_invocation_get_output_path(invocation, &file->name));
    bool is_dash = strcmp(file->name, "-") == 0;
    struct stat existing, standard_output;
    if (is_dash)
        file->name = "standard output";
    bool exists = (is_dash ? fstat(STDOUT_FILENO, &existing) : stat(file->name, &existing)) == 0;
    if (exists)
        STZ_TRY(check_not_input(invocation, file->name, &existing));

    if (is_dash || (exists && fstat(STDOUT_FILENO, &standard_output) == 0 &&
                    is_same_file(&existing, &standard_output)))
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(existing.st_mode))
        file->fd = open(file->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        STZ_TRY(open_temporary_file(file, &invocation->pool, exists ? &existing : NULL));
    if (file->fd < 0)
        return stz_error_from_errno("%s", file->name);
    file->sink = (struct stz_sink){.write = write_file, .context = file};
    if (is_binary && isatty(file->fd))
        return stz_error_create(STZ_ERROR_ARGUMENT, "cannot write binary output to a terminal");
    return NULL;
}

struct stz_error *stz_output_file_commit(struct stz_output_file *file)
{
    if (!file->final_path)
        return NULL;
    struct stz_sink sink = stz_sink_from_fd(file->fd);
    STZ_TRY(stz_error_add_context(sink.sync(sink.context), "%s", file->name));
    if (!file->has_temporary_link) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, FD_DIRECTORY "/%d", file->fd);
        file->has_temporary_link =
            linkat(AT_FDCWD, path, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW) == 0;
    }
    if (!file->has_temporary_link || rename(file->temporary_path, file->final_path) < 0)
        return stz_error_from_errno("%s", file->name);
    file->has_temporary_link = false;
    return NULL;
}

void stz_output_file_deinit(struct stz_output_file *file)
{
    if (file->has_temporary_link)
        unlink(file->temporary_path);
    if (file->sink.write)
        close(file->fd);
}
