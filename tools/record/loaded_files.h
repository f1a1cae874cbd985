/*
 * Holds the files that targets pass to the recorder before they load them, so that a module can be
 * symbolized after its file is deleted, and one in a memfd at all.
 */
#ifndef STZ_TOOLS_RECORD_LOADED_FILES_H
#define STZ_TOOLS_RECORD_LOADED_FILES_H

#include "tools/record/protocol.h"

enum { STZ_MAX_LOADED_FILES = 256 }; /* then each new file replaces the oldest */

struct stz_loaded_file {
    int fd; /* opened with O_PATH */
    uint64_t device, inode;
    char *path; /* when it was received, without the suffix " (deleted)" */
};

struct stz_loaded_files {
    bool is_listening;
    int socket_fd;
    size_t received_count;
    struct stz_loaded_file items[STZ_MAX_LOADED_FILES];
};

/*
 * Initializes `files`, and publishes the address of its socket in `header`. If no socket can be
 * created, `files` stays empty.
 */
void stz_loaded_files_init(struct stz_loaded_files *files, struct stz_shared_header *header);

/* Closes the socket and the files of `files`, which may be zeroed. */
void stz_loaded_files_deinit(struct stz_loaded_files *files);

/* Adds the files that targets have sent to `files`. Drops any that cannot be received. */
void stz_loaded_files_receive_pending(struct stz_loaded_files *files);

/* A path under /proc/self/fd, or "". */
struct stz_descriptor_path {
    char text[sizeof "/proc/self/fd/-2147483648"];
};

/*
 * Returns a path by which the deleted file of `mapping` can be opened until `files` next changes.
 * It is empty if `files` does not have that file or cannot identify it, or if it is not deleted.
 */
struct stz_descriptor_path stz_loaded_files_find_deleted(struct stz_loaded_files *files,
                                                         const struct stz_event_mapping *mapping);

#endif
