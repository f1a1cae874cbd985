/*
 * Finds and loads the file in which a process listed its generated code: its jitdump or, if that
 * has no code, its perf map.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_JIT_FILES_H
#define STZ_CONVERT_PERF_RECORDS_JIT_FILES_H

#include "convert/perf_records/code_list.h"
#include "convert/perf_records/tasks.h"

/* The files of one process. Each list is NULL until it is searched for, and empty if not found. */
struct stz_perf_jit_files {
    struct stz_perf_code_list *perf_map, *jitdump;
};

/* Frees the contents of the lists in `files`. */
void stz_perf_jit_files_deinit(struct stz_perf_jit_files *files);

/*
 * Sets the jitdump path of the running `process`, whose mappings are not recorded, in the pool of
 * `session`. It is where the process has mapped one, or else a default. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_process_find_live_jitdump(struct stz_perf_process *process,
                                                                  struct stz_perf_session *session);

/*
 * Stores the code list of `process` in `*list`, and caches it in `files`. The list is empty if the
 * process has no file, and is indexed if it has no times. An unreadable or damaged file only sets a
 * warning in `session`. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_jit_files_load_list(struct stz_perf_jit_files *files,
                                                            struct stz_perf_session *session,
                                                            const struct stz_perf_process *process,
                                                            struct stz_perf_code_list **list);

#endif
