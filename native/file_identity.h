/*
 * Detects that a file without a recorded build ID has changed since it was recorded. A match is no
 * proof: a file that was overwritten in place with an old modification time is not detected.
 */
#ifndef STZ_NATIVE_FILE_IDENTITY_H
#define STZ_NATIVE_FILE_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

/* A field is 0 if it is unknown. There is no padding, so the struct can be a hash key. */
struct stz_file_identity {
    uint64_t device; /* as from makedev; valid only if `inode` is set */
    uint64_t inode;
    uint64_t generation; /* distinguishes files that reuse an inode number; 0 on overlayfs */
    /*
     * Unix time in nanoseconds. In a recorded identity it is an upper bound, such as the
     * modification time of the recording itself.
     */
    int64_t modification_time;
};

/* Returns the identity of the open file `fd`, or a zeroed one unless it is a regular file. */
struct stz_file_identity stz_file_identity_from_fd(int fd);

/* Returns whether `path` is a regular file or a symbolic link to one. */
bool stz_file_is_regular(const char *path);

/*
 * Opens `path` for reading if it is a regular file; opening a device or FIFO can block or have side
 * effects. Returns a file descriptor, which the caller must close, or -1.
 */
int stz_file_open_regular(const char *path);

/* Returns the identity of the file at `path`, or a zeroed one unless it is readable and regular. */
struct stz_file_identity stz_file_identity_from_path(const char *path);

/*
 * Returns NULL unless there is evidence that the file `current` differs from the file `recorded`.
 * Otherwise returns a static string that gives the evidence and can follow a path in a message,
 * such as "was modified after it was recorded". Unknown fields are not compared.
 */
const char *stz_file_identity_find_change(const struct stz_file_identity *recorded,
                                          const struct stz_file_identity *current);

#endif
