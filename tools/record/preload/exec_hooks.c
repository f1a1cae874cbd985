/*
 * Hooks the functions that end a process image or start a program, to flush CPU time and to patch
 * the new environment.
 *
 * The hooks allocate only on the stack, because they may run in a vfork child.
 */
#include "tools/record/preload/cpu_sampler.h"
#include "tools/record/preload/environment.h"

#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

STZ_DECLARE_NEXT(_exit);
STZ_DECLARE_NEXT(execve);
STZ_DECLARE_NEXT(execveat);
STZ_DECLARE_NEXT(execvpe);
STZ_DECLARE_NEXT(fexecve);
STZ_DECLARE_NEXT(posix_spawn);
STZ_DECLARE_NEXT(posix_spawnp);

/* A macro, because the alloca buffer must be in the hook's own stack frame. */
#define PATCHED_ENVIRONMENT(environment)                                                           \
    __extension__({                                                                                \
        size_t size_ = stz_environment_compute_patched_size(environment);                          \
        char **buffer_ = alloca(size_ + 1);                                                        \
        if (size_)                                                                                 \
            stz_environment_build_patched_copy(environment, buffer_);                              \
        size_ ? buffer_ : (environment);                                                           \
    })

STZ_HOOK void _exit(int status)
{
    stz_cpu_sampler_flush_time();
    STZ_NEXT(_exit)(status);
    __builtin_unreachable();
}

STZ_HOOK void _Exit(int status)
{
    _exit(status);
}

/* The new program has no handler for the tick signal, so no tick may be pending when it starts. */
static void prepare_exec(void)
{
    stz_cpu_sampler_set_armed(false);
    stz_cpu_sampler_flush_time();
}

/* Resumes sampling after an exec function has failed. Returns its `result`. */
static int resume_sampling(int result)
{
    stz_cpu_sampler_set_armed(true);
    return result;
}

STZ_HOOK int execve(const char *path, char *const argv[], char *const envp[])
{
    prepare_exec();
    return resume_sampling(STZ_NEXT(execve)(path, argv, PATCHED_ENVIRONMENT(envp)));
}

STZ_HOOK int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    prepare_exec();
    return resume_sampling(STZ_NEXT(execveat)(fd, path, argv, PATCHED_ENVIRONMENT(envp), flags));
}

STZ_HOOK int execvpe(const char *file, char *const argv[], char *const envp[])
{
    prepare_exec();
    return resume_sampling(STZ_NEXT(execvpe)(file, argv, PATCHED_ENVIRONMENT(envp)));
}

STZ_HOOK int fexecve(int fd, char *const argv[], char *const envp[])
{
    prepare_exec();
    return resume_sampling(STZ_NEXT(fexecve)(fd, argv, PATCHED_ENVIRONMENT(envp)));
}

STZ_HOOK int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return STZ_NEXT(posix_spawn)(pid, path, actions, attrp, argv, PATCHED_ENVIRONMENT(envp));
}

STZ_HOOK int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return STZ_NEXT(posix_spawnp)(pid, file, actions, attrp, argv, PATCHED_ENVIRONMENT(envp));
}

/* glibc's versions of the remaining functions bypass the hooks above, so they are reimplemented. */

STZ_HOOK int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

STZ_HOOK int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

/* Collects the NULL-terminated arguments of an execl variant, and calls `exec_function`. */
static int exec_with_argument_list(__typeof__(execve) *exec_function, const char *name,
                                   const char *first_argument, va_list remaining_arguments,
                                   bool has_environment)
{
    va_list arguments_copy;
    va_copy(arguments_copy, remaining_arguments);
    size_t argument_count = 1;
    for (const char *argument = first_argument; argument; argument = va_arg(arguments_copy, char *))
        argument_count++;
    va_end(arguments_copy);
    char **arguments = alloca(argument_count * sizeof *arguments);
    arguments[0] = (char *)first_argument;
    for (size_t i = 1; i < argument_count; i++)
        arguments[i] = va_arg(remaining_arguments, char *);
    return exec_function(name, arguments,
                         has_environment ? va_arg(remaining_arguments, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, program, exec_function, has_environment)                            \
    STZ_HOOK int name(const char *program, const char *arg, ...)                                   \
    {                                                                                              \
        va_list remaining_arguments;                                                               \
        va_start(remaining_arguments, arg);                                                        \
        int result = exec_with_argument_list(exec_function, program, arg, remaining_arguments,     \
                                             has_environment);                                     \
        va_end(remaining_arguments);                                                               \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, path, execve, false)
DEFINE_EXEC_LIST(execle, path, execve, true)
DEFINE_EXEC_LIST(execlp, file, execvpe, false)
