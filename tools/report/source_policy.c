/* Lists the directories from which source files may be read, and tests paths against them. */
#include "tools/report/source_policy.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Each extension is followed by a space. */
#define SOURCE_EXTENSIONS                                                                          \
    "adb ads asm c c++ cc cjs clj cpp cppm cr cs cts cu cuh cxx d dart def el erl ex exs f f03 "   \
    "f08 f77 f90 f95 for fs go groovy h h++ hh hpp hs hxx inc inl ipp ixx java jl js jsx kt kts "  \
    "l lisp ll lua m mjs ml mm mts nim odin pas php pl pm pxd py pyx r rb rkt rs s scala scm "     \
    "swift tcc tcl tpp ts tsx txx v vala y yy zig "
/* The hidden directories in which package managers keep a project's dependencies. Same syntax. */
#define DEPENDENCY_DIRECTORIES ".build .dart_tool .pnpm .venv "

static const char *const system_directories[] = {
    "/nix/store",     "/opt/rh",       "/usr/include",       "/usr/lib",
    "/usr/lib64",     "/usr/local/go", "/usr/local/include", "/usr/local/lib",
    "/usr/local/src", "/usr/share",    "/usr/src",
};

/* Each is `subdirectory` of the value of `variable`, or of `default_path` in the home directory. */
static const struct toolchain_directory {
    const char *variable, *default_path, *subdirectory;
} toolchain_directories[] = {
    {"CARGO_HOME", ".cargo", "git/checkouts"},
    {"CARGO_HOME", ".cargo", "registry/src"},
    {"CONDA_PREFIX", NULL, "include"},
    {"CONDA_PREFIX", NULL, "lib"},
    {"FLUTTER_ROOT", NULL, "packages"},
    {"GOMODCACHE", NULL, ""},
    {"GOPATH", "go", "pkg/mod"},
    {"GOROOT", NULL, "src"},
    {"PUB_CACHE", ".pub-cache", "git"},
    {"PUB_CACHE", ".pub-cache", "hosted"},
    {"PYENV_ROOT", ".pyenv", "versions"},
    {"RUSTUP_HOME", ".rustup", "toolchains"},
    {"VIRTUAL_ENV", NULL, "lib"},
};

static const char *const repository_markers[] = {".git", ".hg", ".jj"};

/* Returns whether the `size` bytes at `word` are an entry of `list`, ignoring case. */
static bool contains_word(const char *list, const char *word, size_t size)
{
    for (const char *entry = list; *entry; entry += strcspn(entry, " ") + 1)
        if (strcspn(entry, " ") == size && strncasecmp(entry, word, size) == 0)
            return true;
    return false;
}

/* The headers of the C++ standard library have no extension. */
static bool has_source_file_name(const char *real_path)
{
    const char *dot = strrchr(basename(real_path), '.');
    return dot ? contains_word(SOURCE_EXTENSIONS, dot + 1, strlen(dot + 1))
               : strstr(real_path, "/include/") != NULL;
}

/* `suffix` starts with a slash. */
static bool has_hidden_component(const char *suffix)
{
    while ((suffix = strstr(suffix, "/."))) {
        suffix++;
        size_t size = strcspn(suffix, "/");
        if (!suffix[size] || !contains_word(DEPENDENCY_DIRECTORIES, suffix, size))
            return true;
    }
    return false;
}

/* Returns the rest of `path` if it is `directory` or is under it, and otherwise NULL. */
static const char *strip_directory(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    bool has_prefix = strncmp(path, directory, size) == 0 && (!path[size] || path[size] == '/');
    return has_prefix ? path + size : NULL;
}

/* Stores `path` in the form of stz_allowed_directory. Returns false if it does not exist. */
static bool resolve_directory(const char *path, char real_path[PATH_MAX])
{
    if (!realpath(path, real_path))
        return false;
    if (strcmp(real_path, "/") == 0)
        *real_path = '\0';
    return true;
}

static struct stz_error *add_directory(struct stz_source_policy *policy, struct stz_pool *pool,
                                       const char *path, bool allows_any_name)
{
    char real_path[PATH_MAX];
    if (!resolve_directory(path, real_path))
        return NULL;
    const char *copy = stz_pool_duplicate_string(pool, real_path);
    STZ_TRY(stz_check_allocation(copy));
    return STZ_PUSH(pool, &policy->directories, {copy, allows_any_name});
}

/* Stores the resolved home directory in `home`, or the root directory if there is none. */
static void find_home_directory(char home[PATH_MAX])
{
    const char *path = getenv("HOME");
    if (path && resolve_directory(path, home))
        return;
    const struct passwd *user = getpwuid(getuid());
    if (!user || !resolve_directory(user->pw_dir, home))
        *home = '\0';
}

static bool is_repository_root(const char *directory)
{
    for (size_t i = 0; i < STZ_COUNT_OF(repository_markers); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", directory, repository_markers[i]) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static struct stz_error *add_project(struct stz_source_policy *policy, struct stz_pool *pool,
                                     const char *home)
{
    char directory[PATH_MAX];
    if (!resolve_directory(".", directory) || strip_directory(home, directory))
        return NULL;
    STZ_TRY(add_directory(policy, pool, directory, false));
    /* The loop ends at the root directory at the latest, which contains `home`. */
    for (; !strip_directory(home, directory); *strrchr(directory, '/') = '\0')
        if (is_repository_root(directory))
            return add_directory(policy, pool, directory, false);
    return NULL;
}

static struct stz_error *add_toolchain(struct stz_source_policy *policy, struct stz_pool *pool,
                                       const struct toolchain_directory *toolchain,
                                       const char *home)
{
    const char *value = getenv(toolchain->variable);
    bool is_set = value && *value == '/';
    if (!is_set && !toolchain->default_path)
        return NULL;
    const char *path =
        stz_pool_format_string(pool, "%s/%s/%s", is_set ? value : home,
                               is_set ? "" : toolchain->default_path, toolchain->subdirectory);
    STZ_TRY(stz_check_allocation(path));
    return add_directory(policy, pool, path, false);
}

struct stz_error *stz_source_policy_init(struct stz_source_policy *policy, struct stz_pool *pool,
                                         struct stz_choice user_directories)
{
    *policy = (struct stz_source_policy){0};
    char home[PATH_MAX];
    find_home_directory(home);
    for (size_t i = 0; i < user_directories.count; i++)
        STZ_TRY(add_directory(policy, pool, user_directories.values[i], true));
    for (size_t i = 0; i < STZ_COUNT_OF(system_directories); i++)
        STZ_TRY(add_directory(policy, pool, system_directories[i], false));
    for (size_t i = 0; i < STZ_COUNT_OF(toolchain_directories); i++)
        STZ_TRY(add_toolchain(policy, pool, &toolchain_directories[i], home));
    return add_project(policy, pool, home);
}

const char *stz_source_policy_check_path(const struct stz_source_policy *policy,
                                         const char *real_path)
{
    const char *reason = "outside the current project";
    STZ_EACH (directory, &policy->directories) {
        const char *suffix = strip_directory(real_path, directory->path);
        if (!suffix)
            continue;
        if (has_hidden_component(suffix))
            reason = "hidden";
        else if (!directory->allows_any_name && !has_source_file_name(real_path))
            reason = "not named like a source file";
        else
            return NULL;
    }
    return reason;
}
