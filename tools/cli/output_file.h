/*
 * The file that -o specifies. A regular file is written to a temporary file and then renamed, so it
 * appears complete or not at all. Standard output ("-"), pipes and devices are written directly.
 */
#ifndef STZ_TOOLS_CLI_OUTPUT_FILE_H
#define STZ_TOOLS_CLI_OUTPUT_FILE_H

#include "tools/cli/invocation.h"

/* -o, for the commands that list it in their options. */
extern const struct stz_option stz_cli_option_output;

struct stz_output_file {
    struct stz_sink sink;   /* points to this struct; `sink.write` is NULL unless `fd` is open */
    const char *name;       /* for messages: the argument of -o, or "standard output" */
    const char *final_path; /* the target of the rename; NULL if written directly */
    const char *temporary_path; /* in the directory of `final_path` */
    bool has_temporary_link;    /* `temporary_path` exists; with O_TMPFILE, only during a commit */
    int fd;
};

/* Stores the argument of -o in `*path`. A missing or empty one is an STZ_ERROR_ARGUMENT. */
STZ_MUST_USE struct stz_error *
stz_invocation_get_output_path(const struct stz_invocation *invocation, const char **path);

/*
 * Initializes `file`, and opens the output of `invocation`, which must outlive it. Fails if -o is
 * missing, names one of the inputs or cannot be opened, or if `is_binary` and it is a terminal.
 * Deinitialize `file` even then.
 */
STZ_MUST_USE struct stz_error *stz_output_file_open(struct stz_output_file *file,
                                                    struct stz_invocation *invocation,
                                                    bool is_binary);

/* Syncs `file` and renames it to its final path; it stays open. Fails with an I/O error. */
STZ_MUST_USE struct stz_error *stz_output_file_commit(struct stz_output_file *file);

/* Closes `file`, which may also be zero-initialized, and deletes it unless it was committed. */
void stz_output_file_deinit(struct stz_output_file *file);

#endif
