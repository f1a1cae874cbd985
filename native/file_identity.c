/* Reads and compares the device, inode, generation and modification time of files. */
#include "native/file_identity.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000 };

struct stz_file_identity stz_file_identity_from_fd(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct stz_file_identity){0};
    struct stz_file_identity identity = {.device = status.st_dev, .inode = status.st_ino};
    /* The request declares a long, but file systems store an int. */
    uint32_t generation[2] = {0};
    if (ioctl(fd, FS_IOC_GETVERSION, generation) == 0)
        identity.generation = generation[0];
    if (status.st_mtim.tv_sec >= 0 && status.st_mtim.tv_sec < INT64_MAX / NS_PER_SECOND)
        identity.modification_time =
            (int64_t)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
    return identity;
}

bool stz_file_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int stz_file_open_regular(const char *path)
{
    return stz_file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

struct stz_file_identity stz_file_identity_from_path(const char *path)
{
    int fd = stz_file_open_regular(path);
    if (fd < 0)
        return (struct stz_file_identity){0};
    struct stz_file_identity identity = stz_file_identity_from_fd(fd);
    close(fd);
    return identity;
}

const char *stz_file_identity_find_change(const struct stz_file_identity *recorded,
                                          const struct stz_file_identity *current)
{
    /* Overlayfs and btrfs report different devices for one file, so that alone is no evidence. */
    if (recorded->inode && current->inode && recorded->device == current->device) {
        if (recorded->inode != current->inode)
            return "was replaced after it was recorded: its inode number differs";
        if (recorded->generation && current->generation &&
            recorded->generation != current->generation)
            return "was replaced after it was recorded: its inode generation differs";
    }
    /* A whole second may be a time that an archive or a network copy truncated. */
    int64_t tolerance = recorded->modification_time % NS_PER_SECOND ? 0 : NS_PER_SECOND - 1;
    if (recorded->modification_time &&
        current->modification_time - tolerance > recorded->modification_time)
        return "was modified after it was recorded";
    return NULL;
}
