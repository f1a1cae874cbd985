/* Resolves recorded source paths to local files, and splits those into lines. */
#include "tools/report/source_cache.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define FILE_SCHEME "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Splits `text`, which has `size` bytes and a terminator, in place into `file->lines`. */
static struct stz_error *split_lines(struct stz_pool *pool, char *text, size_t size,
                                     struct stz_source_file *file)
{
    char *end = text + size;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    while (text < end) {
        char *newline = memchr(text, '\n', (size_t)(end - text)),
             *line_end = newline ? newline : end;
        line_end[line_end > text && line_end[-1] == '\r' ? -1 : 0] = '\0';
        STZ_TRY(STZ_PUSH(pool, &file->lines, text));
        text = line_end + 1;
    }
    return NULL;
}

/* Reads up to `size` bytes. Leaves `file->path` NULL if `path` cannot be opened. */
static struct stz_error *read_lines(struct stz_pool *pool, const char *path, size_t size,
                                    struct stz_source_file *file)
{
    char *text;
    STZ_TRY(STZ_NEW(pool, text, size + 1));
    FILE *stream = fopen(path, "re");
    if (!stream)
        return NULL;
    size = fread(text, 1, size, stream);
    fclose(stream);
    STZ_TRY(stz_check_allocation(file->path = stz_pool_duplicate_string(pool, path)));
    return split_lines(pool, text, size, file);
}

/* Records in `file` why `real_path` is not read, unless an earlier candidate has a reason. */
static struct stz_error *set_rejection(struct stz_pool *pool, struct stz_source_file *file,
                                       const char *real_path, const char *reason,
                                       bool suggests_option)
{
    if (file->rejection)
        return NULL;
    const char *name = basename(real_path);
    /* No --source-path allows a hidden file, as opposed to a file in a hidden directory. */
    file->rejection = suggests_option && *name != '.'
                          ? stz_pool_format_string(
                                pool, "%s is %s; to read it, pass --source-path %.*s", real_path,
                                reason, (int)STZ_MAX(name - real_path - 1, 1), real_path)
                          : stz_pool_format_string(pool, "%s is %s", real_path, reason);
    return stz_check_allocation(file->rejection);
}

/* Sets `*file` if `path` can be read, and `file->rejection` if it exists but cannot. */
static struct stz_error *try_read_file(struct stz_source_cache *cache, const char *path,
                                       struct stz_source_file *file)
{
    char real_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, real_path) || stat(real_path, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode))
        return set_rejection(cache->pool, file, real_path, "not a regular file", false);
    const char *reason = stz_source_policy_check_path(&cache->policy, real_path);
    if (reason)
        return set_rejection(cache->pool, file, real_path, reason, true);
    if (status.st_size > STZ_MAX_SOURCE_SIZE)
        return set_rejection(cache->pool, file, real_path, "larger than STZ_MAX_SOURCE_SIZE",
                             false);
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(cache->pool, &cache->real_paths, real_path, strlen(real_path),
                                 &index));
    if (index == cache->contents.count) {
        struct stz_source_file content = {0};
        STZ_TRY(read_lines(cache->pool, real_path, (size_t)status.st_size, &content));
        STZ_TRY(STZ_PUSH(cache->pool, &cache->contents, content));
    }
    if (!cache->contents.items[index].path)
        return set_rejection(cache->pool, file, real_path, "not readable", false);
    *file = cache->contents.items[index];
    return stz_check_allocation(file->path = stz_pool_duplicate_string(cache->pool, path));
}

static struct stz_error *search_file(struct stz_source_cache *cache, const char *recorded_path,
                                     struct stz_source_file *file)
{
    *file = (struct stz_source_file){0};
    if (strncmp(recorded_path, FILE_SCHEME, strlen(FILE_SCHEME)) == 0)
        recorded_path += strlen(FILE_SCHEME);
    if (strlen(recorded_path) >= PATH_MAX)
        return NULL;
    /* A colon is also a separator: it ends a URI scheme, as in Dart's package:app/main.dart. */
    for (const char *suffix = recorded_path; *(suffix += strspn(suffix, "/:"));
         suffix += strcspn(suffix, "/:")) {
        for (size_t i = 0; i < cache->directories.count && !file->path; i++) {
            char path[PATH_MAX];
            if (snprintf(path, sizeof path, "%s/%s", cache->directories.values[i], suffix) <
                PATH_MAX)
                STZ_TRY(try_read_file(cache, path, file));
        }
    }
    return file->path ? NULL : try_read_file(cache, recorded_path, file);
}

struct stz_error *stz_source_cache_init(struct stz_source_cache *cache, struct stz_pool *pool,
                                        struct stz_choice directories)
{
    *cache = (struct stz_source_cache){.pool = pool, .directories = directories};
    return stz_source_policy_init(&cache->policy, pool, directories);
}

struct stz_error *stz_source_cache_find_file(struct stz_source_cache *cache,
                                             const char *recorded_path,
                                             struct stz_source_file *file)
{
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(cache->pool, &cache->recorded_paths, recorded_path,
                                 strlen(recorded_path), &index));
    if (index == cache->results.count) {
        STZ_TRY(search_file(cache, recorded_path, file));
        STZ_TRY(STZ_PUSH(cache->pool, &cache->results, *file));
    }
    *file = cache->results.items[index];
    return NULL;
}

const char *stz_source_file_get_line(const struct stz_source_file *file, uint32_t line_number)
{
    return line_number && line_number <= file->lines.count ? file->lines.items[line_number - 1]
                                                           : NULL;
}
