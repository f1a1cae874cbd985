/* Compares each mapping with the local file at its path, which is examined only once. */
#include "convert/perf_records/mapped_files.h"

#include "native/elf/elf_file.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    NS_PER_SECOND = 1000000000,
    /* The sample clock and the wall clock differ in rate by less than one part in this. */
    CLOCK_DRIFT_DIVISOR = 100,
    MAX_FILE_TIME_LAG = 10000000,     /* file times come from a clock with a tick of up to 10 ms */
    MAX_STARTUP_TIME = NS_PER_SECOND, /* from the creation of perf.data to its first record */
    MAX_SUSPECTS = 256,               /* each loads its file separately */
};

/* perf's startup and shutdown take less. A recording that seems longer reused an older file. */
#define MAX_RECORDING_OVERHEAD (INT64_C(3) * NS_PER_SECOND)

/* Returns the Unix time in nanoseconds at which a file was created, or 0. See statx(2). */
static int64_t read_creation_time(int fd, const char *path)
{
    struct statx status;
    if (statx(fd, path, AT_EMPTY_PATH, STATX_BTIME, &status) != 0 ||
        !(status.stx_mask & STATX_BTIME) ||
        (uint64_t)status.stx_btime.tv_sec >= INT64_MAX / NS_PER_SECOND)
        return 0;
    return status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec;
}

static void read_recording_times(struct stz_perf_mapped_files *files, int fd)
{
    files->completion_time = stz_file_identity_from_fd(fd).modification_time;
    if (files->completion_time)
        files->creation_time = read_creation_time(fd, "");
}

static bool is_during_recording(const struct stz_perf_mapped_files *files, int64_t time)
{
    return files->creation_time && time > files->creation_time && time <= files->completion_time;
}

/* `build_id` is the one that the header lists for `path`, or NULL. */
static struct stz_perf_local_file examine_local_file(const struct stz_perf_mapped_files *files,
                                                     const char *path, const char *build_id)
{
    if (*path != '/')
        return (struct stz_perf_local_file){0};
    struct stz_perf_local_file local = {stz_file_identity_from_path(path)};
    if (!is_during_recording(files, local.identity.modification_time))
        return local;
    local.creation_time = read_creation_time(AT_FDCWD, path);
    STZ_SCOPED(stz_elf_file) elf = {0};
    local.has_late_build_id = build_id && stz_elf_file_open(path, STZ_ELF_LOAD_HEADERS, &elf) &&
                              stz_build_id_matches(build_id, &elf.build_id);
    return local;
}

/*
 * Returns an upper bound of the Unix time of a mapping at the sample time `time`, or 0 if there is
 * none. `time` is 0 for a mapping that existed before the recording.
 */
static int64_t get_max_mapping_time(const struct stz_perf_mapped_files *files,
                                    const struct stz_perf_header *header, int64_t time)
{
    int64_t wall_time;
    if (time > 0 && header->wall_origin &&
        !__builtin_add_overflow(header->wall_origin, time, &wall_time) && wall_time > 0)
        return wall_time;
    /* The file was completed after the last sample. A whole second may have been truncated. */
    int64_t last_time = STZ_MAX(header->last_sample_time, files->last_time);
    if (time <= 0 || time >= last_time || !(files->completion_time % NS_PER_SECOND))
        return files->completion_time;
    int64_t duration = last_time - time;
    duration = STZ_MAX(duration - duration / CLOCK_DRIFT_DIVISOR - MAX_FILE_TIME_LAG, 0);
    return STZ_MAX(files->completion_time - duration, 0);
}

/*
 * Returns a lower bound of the Unix time of a mapping of `local` at the sample time `time`. perf
 * creates its file before the first record, and a file is created before it is mapped.
 */
static int64_t get_min_mapping_time(const struct stz_perf_mapped_files *files,
                                    const struct stz_perf_local_file *local, int64_t time)
{
    int64_t duration = STZ_MAX(time - files->first_time, 0), wall_time;
    if (__builtin_add_overflow(files->creation_time, duration - duration / CLOCK_DRIFT_DIVISOR,
                               &wall_time))
        return INT64_MAX;
    return STZ_MAX(wall_time, local->creation_time);
}

/* Returns whether only later records can show that the mapping followed the last modification. */
static bool is_suspect(const struct stz_perf_mapped_files *files,
                       const struct stz_perf_header *header,
                       const struct stz_perf_suspect_mapping *mapping)
{
    return mapping->time > 0 && !header->wall_origin && files->suspects.count < MAX_SUSPECTS &&
           is_during_recording(files, mapping->modification_time) &&
           mapping->min_mapping_time < mapping->modification_time;
}

struct stz_error *stz_perf_mapped_files_add_module(
    struct stz_perf_mapped_files *files, struct stz_perf_session *session, struct stz_module module,
    struct stz_file_identity identity, stz_id process_id, int64_t time, stz_id *module_id)
{
    if (!files->paths.count)
        read_recording_times(files, session->origin.fd);
    if (!files->first_time)
        files->first_time = time;
    const char *path = module.path;
    const char *header_build_id = stz_perf_header_find_build_id(&session->header, path);
    uint32_t path_index;
    STZ_TRY(stz_map_intern_bytes(&session->pool, &files->paths, path, strlen(path), &path_index));
    if (path_index == files->local_files.count)
        STZ_TRY(STZ_PUSH(&session->pool, &files->local_files,
                         examine_local_file(files, path, header_build_id)));
    struct stz_file_identity local = files->local_files.items[path_index].identity;
    files->local_files.items[path_index].last_mapping_time = time;
    identity.modification_time = get_max_mapping_time(files, &session->header, time);
    bool has_changed = stz_file_identity_find_change(&identity, &local) != NULL;
    /* Only the wall clock can prove that the mapping followed the last modification. */
    bool is_build_id_stale = files->local_files.items[path_index].has_late_build_id &&
                             (has_changed || !session->header.wall_origin);
    if (!module.build_id && !is_build_id_stale)
        module.build_id = header_build_id;

    struct stz_perf_suspect_mapping mapping = {
        .process_id = process_id,
        .path_index = path_index,
        .modification_time = local.modification_time,
        .min_mapping_time =
            get_min_mapping_time(files, &files->local_files.items[path_index], time),
        .time = time,
    };
    if (!module.build_id && !has_changed && is_suspect(files, &session->header, &mapping)) {
        local.modification_time += 1 + (int64_t)files->suspects.count; /* a distinct identity */
        STZ_TRY(stz_symbolizer_add_mapped_file(session->symbolizer, &module, STZ_MODULE_RECORDED,
                                               &local, module_id));
        mapping.module_id = *module_id;
        return STZ_PUSH(&session->pool, &files->suspects, mapping);
    }

    /*
     * Each distinct identity becomes a module, so remove what differs between mappings of one file:
     * the time, and the device numbers that overlayfs assigns to each mount.
     */
    if (local.inode && !has_changed) {
        identity = local;
    } else {
        bool is_replaced = stz_file_identity_find_change(
            &(struct stz_file_identity){identity.device, identity.inode, identity.generation},
            &local);
        identity.device = is_replaced ? identity.device : 0;
        identity.modification_time = has_changed && !is_replaced; /* 1 precedes any change */
    }
    return stz_symbolizer_add_mapped_file(session->symbolizer, &module, STZ_MODULE_RECORDED,
                                          &identity, module_id);
}

/*
 * The file at a path can change between two mappings, so it is examined for each. Its status change
 * time, which a program cannot set, shows whether that happened after the mapping.
 */
struct stz_error *stz_perf_session_add_live_module(struct stz_perf_session *session,
                                                   struct stz_module module,
                                                   struct stz_file_identity identity,
                                                   const char *mapping_path, int64_t time,
                                                   stz_id *module_id)
{
    struct stat status;
    bool exists = *module.path == '/' && stat(module.path, &status) == 0;
    bool is_changed = exists && time &&
                      status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec >
                          session->header.wall_origin + time;
    /* A file that is deleted, replaced or in another mount namespace is still open in the process.
     */
    struct stat mapped_status;
    if (*module.path == '/' && (!exists || is_changed || !time) &&
        stat(mapping_path, &mapped_status) == 0 &&
        (module.build_id || !time || mapped_status.st_ino == identity.inode) &&
        !(exists && status.st_ino == mapped_status.st_ino &&
          status.st_dev == mapped_status.st_dev)) {
        identity = stz_file_identity_from_path(mapping_path);
        return stz_symbolizer_add_live_file(session->symbolizer, &module, &identity, mapping_path,
                                            module_id);
    }
    if (exists && !module.build_id) {
        struct stz_file_identity local = stz_file_identity_from_path(module.path);
        if (is_changed)
            identity.modification_time = 1; /* precedes any change */
        else if (!stz_file_identity_find_change(&identity, &local))
            identity = local;
    }
    return stz_symbolizer_add_live_file(session->symbolizer, &module, &identity, "", module_id);
}

void stz_perf_mapped_files_note_fork(struct stz_perf_mapped_files *files, stz_id process_id)
{
    STZ_EACH (mapping, &files->suspects)
        mapping->is_inherited |= mapping->process_id == process_id;
}

void stz_perf_mapped_files_note_exit(struct stz_perf_mapped_files *files, stz_id process_id,
                                     int64_t time)
{
    files->last_time = STZ_MAX(files->last_time, time);
    STZ_EACH (mapping, &files->suspects)
        if (mapping->process_id == process_id)
            mapping->exit_time = time;
}

/*
 * Returns whether the process of `mapping` may have exited before the last modification. If it was
 * still running then, it ran the current content: the kernel refuses writes to a running program.
 *
 * The bounds are early by perf's startup time, so a short run of a file that was just written also
 * seems to precede that. Within this margin, a write is attributed to the last run that follows.
 */
static bool has_exited_before_modification(const struct stz_perf_mapped_files *files,
                                           const struct stz_perf_suspect_mapping *mapping)
{
    int64_t overhead = files->completion_time - files->creation_time - MAX_RECORDING_OVERHEAD;
    if (mapping->exit_time < mapping->time || mapping->is_inherited ||
        overhead > files->last_time - files->first_time)
        return false;
    bool is_mapped_again =
        files->local_files.items[mapping->path_index].last_mapping_time > mapping->exit_time;
    int64_t margin = is_mapped_again ? -MAX_FILE_TIME_LAG : MAX_STARTUP_TIME;
    return mapping->exit_time - mapping->time + margin <=
           mapping->modification_time - mapping->min_mapping_time;
}

struct stz_error *stz_perf_mapped_files_reject_overwritten(struct stz_perf_mapped_files *files,
                                                           struct stz_perf_session *session,
                                                           int64_t last_time)
{
    files->last_time =
        STZ_MAX(files->last_time, STZ_MAX(last_time, session->header.last_sample_time));
    /* A redirection often reuses a file. But no slow shutdown delays its completion time. */
    bool has_creation_time = !session->header.is_pipe_format;
    STZ_EACH (mapping, &files->suspects) {
        bool is_overwritten = mapping->modification_time >
                                  get_max_mapping_time(files, &session->header, mapping->time) ||
                              (has_creation_time && has_exited_before_modification(files, mapping));
        if (is_overwritten && mapping->module_id) {
            STZ_TRY(stz_symbolizer_reject_local_file(
                session->symbolizer, mapping->module_id,
                "was written during the recording, perhaps after it was mapped; perf record -k "
                "mono resolves the order"));
            mapping->module_id = 0;
        }
    }
    return NULL;
}
