/* Compares the change times of files with those that they had when they were added. */
#include "tools/view/file_watch.h"

#include <sys/stat.h>

void stz_file_watch_deinit(struct stz_file_watch *watch)
{
    stz_pool_deinit(&watch->pool);
}

struct stz_error *stz_file_watch_add_path(struct stz_file_watch *watch, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return STZ_PUSH(&watch->pool, &watch->files, (struct stz_watched_file){path, status.st_ctim});
}

static const char *find_modified_path(const struct stz_file_watch *watch)
{
    STZ_EACH (file, &watch->files) {
        struct stat status;
        if (stat(file->path, &status) != 0 || status.st_ctim.tv_sec != file->change_time.tv_sec ||
            status.st_ctim.tv_nsec != file->change_time.tv_nsec)
            return file->path;
    }
    return NULL;
}

struct stz_error *stz_file_watch_check(struct stz_file_watch *watch, size_t damage_count)
{
    if (!watch->modified_path && damage_count > watch->verified_damage_count)
        watch->modified_path = find_modified_path(watch);
    if (watch->modified_path)
        return stz_error_create(STZ_ERROR_IO,
                                "%s was modified after it was opened; restart sampletrie serve",
                                watch->modified_path);
    watch->verified_damage_count = damage_count;
    return NULL;
}
