/* The executable ends with the snapshot's file offset and a magic number, 8 bytes each. */
#include "native/elf/dart_executable.h"

#include "native/file_identity.h"

#include <unistd.h>

enum { TRAILER_SIZE = 16 };

#define TRAILER_MAGIC UINT64_C(0xf6f6dcdc)

/* Returns the file offset of the snapshot in `fd` and stores its `*size`, or returns 0. */
static uint64_t read_trailer(int fd, size_t *size)
{
    uint8_t bytes[TRAILER_SIZE];
    off_t end = lseek(fd, 0, SEEK_END) - TRAILER_SIZE;
    if (end <= 0 || pread(fd, bytes, sizeof bytes, end) != TRAILER_SIZE)
        return 0;
    struct stz_cursor trailer = stz_cursor_from_bytes(bytes, sizeof bytes, 0);
    uint64_t offset = stz_cursor_read_u64(&trailer);
    if (stz_cursor_read_u64(&trailer) != TRAILER_MAGIC || offset >= (uint64_t)end)
        return 0;
    *size = (size_t)((uint64_t)end - offset);
    return offset;
}

uint64_t stz_dart_executable_find_snapshot_offset(const char *path)
{
    int fd = stz_file_open_regular(path);
    if (fd < 0)
        return 0;
    uint64_t offset = read_trailer(fd, &(size_t){0});
    close(fd);
    return offset;
}

bool stz_dart_executable_parse_snapshot_path(const char *path, char executable_path[PATH_MAX])
{
    /* A path that is shorter than the suffix makes this wrap around. */
    size_t length = strlen(path) - strlen(STZ_DART_SNAPSHOT_SUFFIX);
    if (length >= PATH_MAX || strcmp(path + length, STZ_DART_SNAPSHOT_SUFFIX) != 0)
        return false;
    memcpy(executable_path, path, length);
    executable_path[length] = '\0';
    return true;
}

bool stz_dart_executable_open_snapshot(const char *path, struct stz_elf_file *file)
{
    *file = (struct stz_elf_file){0};
    elf_version(EV_CURRENT);
    int fd = stz_file_open_regular(path);
    if (fd < 0)
        return false;
    int64_t modification_time = stz_file_identity_from_fd(fd).modification_time;
    size_t size = 0;
    uint64_t offset = read_trailer(fd, &size);
    bool is_loaded = offset && stz_elf_file_allocate_image(size, file) &&
                     pread(fd, file->image, size, (off_t)offset) == (ssize_t)size;
    file->identity = stz_file_identity_from_fd(fd);
    if (!is_loaded || file->identity.modification_time != modification_time)
        stz_elf_file_deinit(file);
    close(fd);
    return stz_elf_file_open_image(file);
}
