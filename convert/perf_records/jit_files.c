/* Searches for perf maps and jitdumps. See jit_files.h. */
#include "convert/perf_records/jit_files.h"

#include "native/file_identity.h"
#include "util/clock.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

typedef struct stz_error *code_list_parser(struct stz_perf_code_list *list,
                                           struct stz_stream *stream);

void stz_perf_jit_files_deinit(struct stz_perf_jit_files *files)
{
    if (files->perf_map)
        stz_perf_code_list_deinit(files->perf_map);
    if (files->jitdump)
        stz_perf_code_list_deinit(files->jitdump);
}

struct stz_error *stz_perf_process_find_live_jitdump(struct stz_perf_process *process,
                                                     struct stz_perf_session *session)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%" PRIu32 "/maps", process->pid);
    FILE *maps = fopen(line, "re");
    const char *path = NULL;
    while (maps && !path && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        path = stz_perf_path_is_jitdump(line) ? strchr(line, '/') : NULL;
    }
    if (maps)
        fclose(maps);
    if (!path) { /* V8 writes to the working directory, and Dart and Python to /tmp */
        snprintf(line, sizeof line, "./jit-%" PRIu32 ".dump", process->pid);
        if (!stz_file_is_regular(line))
            snprintf(line, sizeof line, "/tmp/jit-%" PRIu32 ".dump", process->pid);
        path = line;
    }
    return stz_check_allocation(process->jitdump_path =
                                    stz_pool_duplicate_string(&session->pool, path));
}

/* Returns whether the file at `path` was left by an earlier process with the pid of the live
 * `process`. */
static bool is_stale_file(const struct stz_perf_session *session,
                          const struct stz_perf_process *process, const char *path)
{
    /* File times can be truncated to a second. */
    return session->origin.is_live && process->start_time &&
           stz_file_identity_from_path(path).modification_time + STZ_NS_PER_SECOND <
               session->header.wall_origin + process->start_time;
}

/*
 * Searches the input's directory, then `recorded_path` under --symfs, then `recorded_path` itself.
 * Stores the first match in `*path`, or NULL. `recorded_path` must contain a slash.
 */
static struct stz_error *find_file(const struct stz_perf_origin *origin, struct stz_pool *pool,
                                   const char *recorded_path, const char **path)
{
    const char *last_slash = origin->path ? strrchr(origin->path, '/') : NULL;
    int directory_length = last_slash ? (int)(last_slash + 1 - origin->path) : 0;
    const char *file_name = strrchr(recorded_path, '/') + 1, *symfs = origin->options->symfs;
    const char *candidates[] = {
        origin->path
            ? stz_pool_format_string(pool, "%.*s%s", directory_length, origin->path, file_name)
            : "",
        symfs ? stz_pool_format_string(pool, "%s/%s", symfs, recorded_path) : "",
        recorded_path,
    };
    *path = NULL;
    for (size_t i = 0; i < STZ_COUNT_OF(candidates) && !*path; i++) {
        STZ_TRY(stz_check_allocation(candidates[i]));
        *path = stz_file_is_regular(candidates[i]) ? candidates[i] : NULL;
    }
    return NULL;
}

/* Allocates `*list` and parses the file into it. Any error but out of memory becomes a warning. */
static struct stz_error *load_file(struct stz_perf_session *session,
                                   const struct stz_perf_process *process,
                                   const char *recorded_path, code_list_parser *parse_file,
                                   struct stz_perf_code_list **list)
{
    STZ_SCOPED(stz_pool) path_pool = {0};
    const char *path;
    STZ_TRY(STZ_NEW(&session->pool, *list, 1));
    STZ_TRY(find_file(&session->origin, &path_pool, recorded_path, &path));
    if (!path || is_stale_file(session, process, path))
        return NULL;

    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_AUTO(stz_error) *error = stz_stream_open(path, &(struct stz_import_options){0}, &stream);
    if (!error)
        error = parse_file(*list, stream);
    if (error && error->code == STZ_ERROR_MEMORY)
        return STZ_MOVE(error);
    session->warnings[STZ_PERF_WARNING_DAMAGED_JIT_FILE] |= error || (*list)->is_damaged;
    return NULL;
}

static struct stz_error *load_jitdump(struct stz_perf_session *session,
                                      const struct stz_perf_process *process,
                                      struct stz_perf_code_list **list)
{
    STZ_TRY(
        load_file(session, process, process->jitdump_path, stz_perf_code_list_read_jitdump, list));
    /* Its times are usable only if the samples also have times from CLOCK_MONOTONIC. */
    const struct perf_event_attr *attr = session->header.events.items;
    (*list)->has_times &=
        session->origin.is_live || (attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
                                    attr->sample_type & PERF_SAMPLE_TIME);
    if ((*list)->has_times || !(*list)->codes.count)
        return NULL;
    session->warnings[STZ_PERF_WARNING_JITDUMP_CLOCK] = true;
    return stz_perf_code_list_build_index(*list);
}

static struct stz_error *load_perf_map(struct stz_perf_session *session,
                                       const struct stz_perf_process *process,
                                       struct stz_perf_code_list **list)
{
    const char *path =
        stz_pool_format_string(&session->pool, "/tmp/perf-%" PRIu32 ".map", process->pid);
    STZ_TRY(stz_check_allocation(path));
    STZ_TRY(load_file(session, process, path, stz_perf_code_list_read_perf_map, list));
    return stz_perf_code_list_build_index(*list);
}

struct stz_error *stz_perf_jit_files_load_list(struct stz_perf_jit_files *files,
                                               struct stz_perf_session *session,
                                               const struct stz_perf_process *process,
                                               struct stz_perf_code_list **list)
{
    if (process->jitdump_path && !files->jitdump)
        STZ_TRY(load_jitdump(session, process, &files->jitdump));
    bool use_jitdump = files->jitdump && files->jitdump->codes.count;
    if (!use_jitdump && !files->perf_map)
        STZ_TRY(load_perf_map(session, process, &files->perf_map));
    *list = use_jitdump ? files->jitdump : files->perf_map;
    return NULL;
}
