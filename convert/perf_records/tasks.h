/*
 * Tracks processes, threads and mappings through the COMM, FORK and MMAP records, which must arrive
 * in time order. Each fork and each exec starts a new process in the capture, so one pid can belong
 * to several. Names are written only when a sample uses them. Times are in nanoseconds.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_TASKS_H
#define STZ_CONVERT_PERF_RECORDS_TASKS_H

#include "convert/perf_records/fields.h"
#include "convert/perf_records/mapped_files.h"

struct stz_perf_process {
    uint32_t pid;
    stz_id previous_process_id; /* the process that had `pid` before this fork or exec, or 0 */
    int64_t start_time;         /* of the fork or exec; 0 if it was not recorded */
    int64_t last_mapping_time;
    int64_t rename_time;       /* of the main thread's last COMM record */
    const char *written_name;  /* the last name passed to the writer, or NULL */
    bool is_name_current;      /* the main thread has not been renamed since that was checked */
    stz_id untimed_process_id; /* see stz_perf_tasks_resolve_untimed_process; 0 until needed */
    bool is_replaced;          /* a later process has the same pid */
    /* The addresses of the first file that was mapped, which is the executable; 0 before that. */
    uint64_t executable_start, executable_end;

    /* The process that mapped memory for generated code: this one, an ancestor, or 0 if none. */
    stz_id jit_process_id;
    int64_t jit_start_time;                  /* of the first such mapping; 0 if it was inherited */
    uint64_t anonymous_start, anonymous_end; /* bounds of such memory; 0 if there is none */
    const char *jitdump_path;                /* as recorded, or NULL */
};

struct stz_perf_thread {
    const char *name;          /* NULL if unknown */
    int64_t name_time;         /* when it got `name` */
    stz_id written_process_id; /* the process of its last sample, or 0 */
    const char *written_name;  /* its name at that sample */
};

/* All of its memory is in the session's pool. */
struct stz_perf_tasks {
    struct stz_perf_session *session;
    STZ_VECTOR(struct stz_perf_process) processes; /* by the writer's process id */
    struct stz_map pids, tids;
    stz_u32_vector current_process_ids;         /* parallel to `pids` */
    STZ_VECTOR(struct stz_perf_thread) threads; /* parallel to `tids` */
    struct stz_map untimed_threads; /* process id and tid of each named thread of an untimed copy */
    struct stz_perf_mapped_files mapped_files;
    uint32_t process_flags; /* stz_process_flag bits of new processes */
    bool is_kernel_mapped;
    struct stz_build_id vdso_build_id; /* derived from the kernel's build id; empty if unknown */
};

/* Initializes `tasks` with no processes. `session` must outlive it. */
void stz_perf_tasks_init(struct stz_perf_tasks *tasks, struct stz_perf_session *session);

/*
 * Handles a COMM `record` at `time`: renames a thread and, for an exec, starts a process. This and
 * the next two functions leave the body of a malformed record overrun. They fail if the writer
 * fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_tasks_handle_comm(struct stz_perf_tasks *tasks,
                                                          struct stz_perf_record *record,
                                                          int64_t time);

/* Handles a FORK `record` at `time`: starts a thread, or a process with its parent's mappings. */
STZ_MUST_USE struct stz_error *stz_perf_tasks_handle_fork(struct stz_perf_tasks *tasks,
                                                          struct stz_perf_record *record,
                                                          int64_t time);

/* Handles an EXIT `record` at `time`. */
void stz_perf_tasks_handle_exit(struct stz_perf_tasks *tasks, struct stz_perf_record *record,
                                int64_t time);

/* Handles an MMAP or MMAP2 `record` at `time`. Ignores data mappings and those of guests. */
STZ_MUST_USE struct stz_error *stz_perf_tasks_handle_mmap(struct stz_perf_tasks *tasks,
                                                          struct stz_perf_record *record,
                                                          int64_t time);

/* Returns whether `path` ends in the file name of a jitdump. */
bool stz_perf_path_is_jitdump(const char *path);

/* The fields of an MMAP or MMAP2 record. */
struct stz_perf_mapping_event {
    struct stz_mapping mapping;
    const char *path;
    struct stz_build_id build_id;      /* empty unless the record has one */
    struct stz_file_identity identity; /* zeroed unless the record has one */
};

/*
 * Adds the executable mapping in `event` to `pid` at `time`, or to the kernel for
 * STZ_PERF_KERNEL_PID. Modifies `event`. Fails as the functions above do.
 */
STZ_MUST_USE struct stz_error *stz_perf_tasks_add_mapping(struct stz_perf_tasks *tasks,
                                                          uint32_t pid,
                                                          struct stz_perf_mapping_event *event,
                                                          int64_t time);

/* Gives the thread `tid` a copy of `name` from the start. Fails only when out of memory. */
STZ_MUST_USE struct stz_error *stz_perf_tasks_name_thread(struct stz_perf_tasks *tasks,
                                                          uint32_t tid, const char *name);

/*
 * Stores in `*process_id` the process that `sample` belongs to at `time`, and adds it if it is new.
 * Writes the names of the process and the thread if they changed. Fails as the functions above do.
 */
STZ_MUST_USE struct stz_error *stz_perf_tasks_resolve_process(struct stz_perf_tasks *tasks,
                                                              const struct stz_perf_sample *sample,
                                                              int64_t time, stz_id *process_id);

/*
 * The analysis resolves a sample without a time at time 0. If `*process_id` has later mappings,
 * replaces it with a copy in which all mappings start at 0, and names the thread `tid` there. Fails
 * as the functions above do.
 */
STZ_MUST_USE struct stz_error *stz_perf_tasks_resolve_untimed_process(struct stz_perf_tasks *tasks,
                                                                      uint32_t tid,
                                                                      stz_id *process_id);

#endif
