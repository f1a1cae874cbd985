/*
 * A map from the options is matched by path. Many scripts can have one file name, so the map
 * applies only to the script that shares the most trailing path components with it.
 */
#include "convert/v8/script_maps.h"

#include "convert/text_span.h"
#include "convert/url.h"
#include "native/dwarf/source_path.h"
#include "native/file_identity.h"

#include <limits.h>
#include <resolv.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAP_EXTENSION ".map"
#define MODIFICATION_TOLERANCE_SECONDS 2 /* for coarse timestamps, and files copied together */

struct script {
    const char *path; /* or its URL, without a query */
    uint32_t url;     /* a string id */
    uint32_t file;    /* the index of its best match in `map_files`, or STZ_NO_INDEX */
    size_t score;     /* of that match */
};

/* A map that is named in the options, or is in a directory that is. */
struct map_file {
    const char *path;        /* absolute */
    const char *script_path; /* of the best match, or NULL */
    size_t score;
    bool is_ambiguous; /* another script has the same score */
    /* Only for a map that is named in the options, which is loaded before it is matched. */
    uint32_t number;
    const char *generated_path; /* from its member "file", or NULL */
};

struct loader {
    struct stz_pool pool;
    struct stz_script_maps *maps;
    struct stz_import_job *job;
    stz_id source;
    STZ_VECTOR(struct script) scripts;
    STZ_VECTOR(const char *) directories;
    struct stz_map map_paths;
    STZ_VECTOR(struct map_file) map_files; /* by index in `map_paths` */
    struct stz_map local_scripts;          /* resolved paths */
    stz_u32_vector local_map_numbers;      /* by index in `local_scripts` */
};

static void loader_deinit(struct loader *loader)
{
    stz_pool_deinit(&loader->pool);
}

void stz_script_maps_deinit(struct stz_script_maps *maps)
{
    STZ_EACH (map, &maps->maps)
        stz_source_map_deinit(map);
    stz_pool_deinit(&maps->pool);
}

static bool has_suffix(const char *text, const char *suffix)
{
    return stz_span_has_suffix(stz_span_from_string(text), suffix);
}

static struct stz_error *list_scripts(struct loader *loader, const struct stz_v8_tables *tables)
{
    bool *is_listed;
    STZ_TRY(STZ_NEW(&loader->pool, is_listed, tables->strings.count + 1));
    for (size_t i = 0; i < tables->frames.count; i++) {
        uint32_t id = STZ_KEYS(&tables->frames, struct stz_v8_frame)[i].url;
        if (!id || is_listed[id])
            continue;
        is_listed[id] = true;
        const char *url = stz_v8_tables_get_string(tables, id);
        size_t length = *url == '/' ? strlen(url) : strcspn(url, "?#");
        STZ_TRY(stz_check_allocation(url = stz_pool_copy_string(&loader->pool, url, length)));
        const char *path = stz_url_convert_to_path(&loader->pool, url);
        STZ_TRY(stz_check_allocation(path));
        if (length < PATH_MAX)
            STZ_TRY(STZ_PUSH(&loader->pool, &loader->scripts, {path, id, STZ_NO_INDEX}));
    }
    return STZ_EXTEND(&loader->maps->pool, &loader->maps->map_numbers, tables->strings.count + 1);
}

/* Decodes `stream`, whose sources are relative to the file `path`. Stores the map's `*number`. */
static struct stz_error *add_map(struct loader *loader, struct stz_stream *stream, const char *path,
                                 uint32_t *number)
{
    STZ_SCOPED(stz_source_map) map = {0};
    STZ_TRY(stz_source_map_read(&map, stream));
    STZ_EACH (source, &map.sources)
        if (**source)
            STZ_TRY(stz_check_allocation(*source = stz_url_resolve(&map.pool, path, *source)));
    STZ_TRY(STZ_PUSH(&loader->maps->pool, &loader->maps->maps, map));
    map = (struct stz_source_map){0};
    *number = (uint32_t)loader->maps->maps.count;
    return NULL;
}

static struct stz_error *add_map_from_file(struct loader *loader, const char *path,
                                           uint32_t *number)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_open(path, NULL, &stream));
    return add_map(loader, stream, path, number);
}

/* Replaces `error`, which may be NULL, with a warning about `path` that omits its message. */
static struct stz_error *downgrade_error(struct loader *loader, const char *path,
                                         struct stz_error *error)
{
    if (!error || error->code == STZ_ERROR_MEMORY)
        return error;
    stz_error_destroy(error);
    return stz_import_job_add_warning(loader->job, loader->source,
                                      "%s: the source map is unreadable or invalid, so it is not "
                                      "applied; --source-map FILE reports the cause",
                                      path);
}

/* ---- Maps from the options ---- */

static struct stz_error *intern_map_file(struct loader *loader, const char *path, uint32_t *index)
{
    STZ_TRY(stz_map_intern_bytes(&loader->pool, &loader->map_paths, path, strlen(path), index));
    if (*index < loader->map_files.count)
        return NULL;
    STZ_TRY(stz_check_allocation(path = stz_pool_duplicate_string(&loader->pool, path)));
    return STZ_PUSH(&loader->pool, &loader->map_files, {path});
}

static struct stz_error *add_option_path(struct loader *loader, const char *path)
{
    char working_directory[PATH_MAX] = "";
    struct stat status;
    if (stat(path, &status) < 0 || (*path != '/' && !getcwd(working_directory, PATH_MAX)))
        return stz_error_from_errno("cannot open the source map %s", path);
    path = stz_source_path_normalize(&loader->pool, working_directory, path);
    STZ_TRY(stz_check_allocation(path));
    if (S_ISDIR(status.st_mode))
        return STZ_PUSH(&loader->pool, &loader->directories, path);
    uint32_t index;
    STZ_TRY(intern_map_file(loader, path, &index));
    struct map_file *file = &loader->map_files.items[index];
    STZ_TRY(stz_error_add_context(add_map_from_file(loader, path, &file->number),
                                  "the source map %s", path));
    const char *url = STZ_LAST(&loader->maps->maps).generated_file;
    return url ? stz_check_allocation(file->generated_path =
                                          stz_url_resolve(&loader->pool, path, url))
               : NULL;
}

/* Returns the number of trailing components that `map_path` shares with `script_path`. */
static size_t score_match(const char *map_path, const char *script_path)
{
    size_t map_length = strlen(map_path), script_length = strlen(script_path), score = 0;
    map_length -= has_suffix(map_path, MAP_EXTENSION) ? strlen(MAP_EXTENSION) : 0;
    while (map_length && script_length &&
           map_path[map_length - 1] == script_path[script_length - 1]) {
        score += map_path[--map_length] == '/';
        script_length--;
    }
    return score + (!script_length && map_length && map_path[map_length - 1] == '/');
}

static void consider_match(const struct loader *loader, struct script *script, uint32_t index)
{
    const struct map_file *file = &loader->map_files.items[index];
    size_t score = score_match(file->path, script->path);
    if (!score && file->generated_path)
        score = score_match(file->generated_path, script->path);
    if (score > script->score) {
        script->score = score;
        script->file = index;
    }
}

/* Looks under `directory` for the longest trailing part of the script's path that has a map. */
static struct stz_error *search_directory(struct loader *loader, struct script *script,
                                          const char *directory)
{
    STZ_SCOPED(stz_pool) pool = {0};
    for (const char *suffix = script->path; *suffix; suffix += strcspn(suffix, "/")) {
        suffix += strspn(suffix, "/");
        if (strncmp(suffix, "../", strlen("../")) == 0 || strstr(suffix, "/../"))
            continue;
        const char *path = stz_pool_format_string(&pool, "%s/%s" MAP_EXTENSION, directory, suffix);
        STZ_TRY(stz_check_allocation(path));
        if (!stz_file_is_regular(path))
            continue;
        uint32_t index;
        STZ_TRY(intern_map_file(loader, path, &index));
        consider_match(loader, script, index);
        break;
    }
    return NULL;
}

static struct stz_error *match_script(struct loader *loader, struct script *script)
{
    for (uint32_t i = 0; i < loader->map_files.count && loader->map_files.items[i].number; i++)
        consider_match(loader, script, i);
    STZ_EACH (directory, &loader->directories)
        STZ_TRY(search_directory(loader, script, *directory));
    if (script->file == STZ_NO_INDEX)
        return NULL;
    struct map_file *file = &loader->map_files.items[script->file];
    if (script->score > file->score) {
        file->script_path = script->path;
        file->score = script->score;
        file->is_ambiguous = false;
    } else if (script->score == file->score && strcmp(script->path, file->script_path) != 0) {
        file->is_ambiguous = true;
    }
    return NULL;
}

static struct stz_error *apply_map_file(struct loader *loader, const struct map_file *file)
{
    uint32_t number = file->number;
    if (!number)
        STZ_TRY(
            downgrade_error(loader, file->path, add_map_from_file(loader, file->path, &number)));
    if (!file->script_path || file->is_ambiguous)
        return stz_import_job_add_warning(
            loader->job, loader->source, "%s: the source map is not applied: its path matches %s",
            file->path, file->script_path ? "several scripts equally" : "no script");
    STZ_EACH (script, &loader->scripts)
        if (strcmp(script->path, file->script_path) == 0)
            loader->maps->map_numbers.items[script->url] = number;
    return NULL;
}

/* ---- Maps beside a local script ---- */

/* Stores the URL in the comment on the last line of the script `path` in `*url`, or NULL. */
static struct stz_error *read_map_url(struct stz_pool *pool, const char *path, const char **url)
{
    static const char marker[] = "//# sourceMappingURL=";
    *url = NULL;
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_open(path, NULL, &stream));
    struct stz_cursor text;
    STZ_TRY(stz_stream_peek(stream, STZ_MAX_SOURCE_SIZE, &text));
    while (text.size && text.bytes[text.size - 1] <= ' ')
        text.size--;
    const uint8_t *line = text.size ? memrchr(text.bytes, '\n', text.size) : NULL;
    size_t length = line ? text.size - (size_t)(++line - text.bytes) : 0;
    if (length <= strlen(marker) || memcmp(line, marker, strlen(marker)) != 0)
        return NULL;
    *url = stz_pool_copy_string(pool, (const char *)line + strlen(marker), length - strlen(marker));
    return stz_check_allocation(*url);
}

static struct stz_error *add_inline_map(struct loader *loader, const char *base64,
                                        const char *script_path, uint32_t *number)
{
    STZ_SCOPED(stz_pool) pool = {0};
    size_t capacity = strlen(base64) + 1;
    uint8_t *bytes;
    STZ_TRY(STZ_NEW(&pool, bytes, capacity));
    int size = b64_pton(base64, bytes, capacity);
    if (size < 0)
        return STZ_MALFORMED("the source map has invalid base64");
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_from_memory(bytes, (size_t)size, &stream));
    return add_map(loader, stream, script_path, number);
}

/* Returns whether the file at `path` changed after the profile was written. */
static bool is_newer_than_profile(const struct loader *loader, const char *path)
{
    struct stat file, profile;
    return stat(loader->job->path, &profile) == 0 && stat(path, &file) == 0 &&
           file.st_mtime - MODIFICATION_TOLERANCE_SECONDS > profile.st_mtime;
}

/* Leaves `*number` unchanged if the script at `path` has no usable map. */
static struct stz_error *add_local_map(struct loader *loader, const char *path, uint32_t *number)
{
    static const char base64_marker[] = ";base64,";
    STZ_SCOPED(stz_pool) pool = {0};
    const char *url;
    STZ_TRY(read_map_url(&pool, path, &url));
    const char *base64 =
        url && strncmp(url, "data:", strlen("data:")) == 0 ? strstr(url, base64_marker) : NULL;
    const char *map_path = url && !base64 ? stz_url_resolve(&pool, path, url) : "";
    if (map_path && !(*map_path == '/' && has_suffix(map_path, MAP_EXTENSION)))
        map_path = stz_pool_format_string(&pool, "%s" MAP_EXTENSION, path);
    STZ_TRY(stz_check_allocation(map_path));
    if (!base64 && !stz_file_is_regular(map_path))
        return NULL;
    if (!loader->job->path || is_newer_than_profile(loader, path))
        return stz_import_job_add_warning(
            loader->job, loader->source,
            "%s: the script %s, so its source map is not applied; --source-map overrides this",
            path,
            loader->job->path ? "is newer than the profile" : "may be newer than a piped profile");
    return base64 ? add_inline_map(loader, base64 + strlen(base64_marker), path, number)
                  : add_map_from_file(loader, map_path, number);
}

static struct stz_error *apply_local_map(struct loader *loader, const struct script *script)
{
    char path[PATH_MAX];
    uint32_t *number = &loader->maps->map_numbers.items[script->url];
    if (*number || *script->path != '/' || !realpath(script->path, path) ||
        !(has_suffix(path, ".js") || has_suffix(path, ".mjs") || has_suffix(path, ".cjs")) ||
        !stz_file_is_regular(path) || access(path, R_OK) < 0)
        return NULL;
    uint32_t index;
    STZ_TRY(
        stz_map_intern_bytes(&loader->pool, &loader->local_scripts, path, strlen(path), &index));
    if (index == loader->local_map_numbers.count) {
        STZ_TRY(downgrade_error(loader, script->path, add_local_map(loader, path, number)));
        STZ_TRY(STZ_PUSH(&loader->pool, &loader->local_map_numbers, *number));
    }
    *number = loader->local_map_numbers.items[index];
    return NULL;
}

struct stz_error *stz_script_maps_load(struct stz_script_maps *maps, struct stz_import_job *job,
                                       stz_id source, const struct stz_v8_tables *tables)
{
    STZ_SCOPED(loader) loader = {.maps = maps, .job = job, .source = source};
    STZ_TRY(list_scripts(&loader, tables));
    for (size_t i = 0; i < job->options->source_map_count; i++)
        STZ_TRY(add_option_path(&loader, job->options->source_maps[i]));
    STZ_EACH (script, &loader.scripts)
        STZ_TRY(match_script(&loader, script));
    STZ_EACH (file, &loader.map_files)
        if (file->number || file->script_path)
            STZ_TRY(apply_map_file(&loader, file));
    STZ_EACH (script, &loader.scripts)
        STZ_TRY(apply_local_map(&loader, script));
    return NULL;
}
