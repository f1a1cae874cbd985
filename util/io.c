/* The library's stz_sink and stz_input implementations: file descriptors and memory. */
#include "util/error.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void *fd_to_context(int fd)
{
    return (void *)(intptr_t)fd; // NOLINT(performance-no-int-to-ptr)
}

static int context_to_fd(void *context)
{
    return (int)(intptr_t)context;
}

static struct stz_error *write_fd(void *context, const void *bytes, size_t size)
{
    for (size_t done_size = 0; done_size < size;) {
        ssize_t written =
            write(context_to_fd(context), (const char *)bytes + done_size, size - done_size);
        if (written < 0 && errno != EINTR)
            return stz_error_from_errno("cannot write");
        done_size += (size_t)STZ_MAX(written, 0);
    }
    return NULL;
}

static struct stz_error *sync_fd(void *context)
{
    /* EINVAL: the descriptor, such as a pipe, does not support fsync. */
    if (TEMP_FAILURE_RETRY(fsync(context_to_fd(context))) < 0 && errno != EINVAL)
        return stz_error_from_errno("cannot sync");
    return NULL;
}

struct stz_sink stz_sink_from_fd(int fd)
{
    return (struct stz_sink){write_fd, sync_fd, fd_to_context(fd)};
}

static struct stz_error *read_memory(void *context, uint64_t offset, void *bytes, size_t size)
{
    if (size)
        memcpy(bytes, (const char *)context + offset, size);
    return NULL;
}

struct stz_input stz_input_from_memory(const char *name, const void *bytes, size_t size)
{
    return (struct stz_input){
        .name = name,
        .size = size,
        .read = read_memory,
        .close = NULL,
        .context = (void *)bytes,
    };
}

static struct stz_error *create_shrunk_file_error(int fd, uint64_t expected_size)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return stz_error_from_errno("the file shrank while it was being read");
    return stz_error_create(STZ_ERROR_IO,
                            "the file shrank while it was being read: it now has %" PRIu64
                            " bytes, expected at least %" PRIu64,
                            (uint64_t)status.st_size, expected_size);
}

static struct stz_error *read_fd(void *context, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done_size = 0; done_size < size;) {
        uint64_t position = offset + done_size;
        ssize_t read_size = pread(context_to_fd(context), (char *)bytes + done_size,
                                  size - done_size, (off_t)position);
        if (read_size == 0)
            return create_shrunk_file_error(context_to_fd(context), offset + size);
        if (read_size < 0 && errno != EINTR)
            return stz_error_from_errno("cannot read at byte %" PRIu64, position);
        done_size += (size_t)STZ_MAX(read_size, 0);
    }
    return NULL;
}

static void close_fd(void *context)
{
    close(context_to_fd(context));
}

struct stz_error *stz_input_from_fd(const char *name, int fd, struct stz_input *input)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        *input = (struct stz_input){
            .name = name,
            .size = (uint64_t)status.st_size,
            .read = read_fd,
            .close = close_fd,
            .context = fd_to_context(fd),
        };
        return NULL;
    }
    close(fd);
    return stz_error_create(STZ_ERROR_IO, "%s: not a regular file", name);
}
