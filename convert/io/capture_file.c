/* Inputs that reopen their file for each read, and the search of a file for a capture. */
#include "convert/io/capture_file.h"

#include "convert/io/spool.h"
#include "convert/io/stream.h"
#include "util/pool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCAN_SIZE (1 << 20)
#define SCAN_OVERLAP 4096 /* larger than a chunk header, so that none is split between windows */

struct file_identity {
    struct stz_pool pool;
    const char *path;   /* absolute, in case the working directory changes */
    struct stat status; /* its device and inode reveal a replaced file */
};

static struct stz_error *read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
    const struct file_identity *file = context;
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return stz_error_from_errno("cannot reopen");
    STZ_SCOPED(stz_input) open_input = {0};
    STZ_TRY(stz_input_from_fd(file->path, fd, &open_input));
    struct stat current_status;
    if (fstat(fd, &current_status) < 0 || current_status.st_dev != file->status.st_dev ||
        current_status.st_ino != file->status.st_ino)
        return stz_error_create(STZ_ERROR_IO, "the file was replaced while it was being read");
    return open_input.read(open_input.context, offset, bytes, size);
}

static void close_file(void *context)
{
    stz_pool_deinit(&((struct file_identity *)context)->pool);
}

struct stz_error *stz_input_from_path(const char *path, struct stz_input *input)
{
    char absolute_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, absolute_path) || stat(absolute_path, &status) < 0)
        return stz_error_from_errno("cannot open");
    if (!S_ISREG(status.st_mode))
        return stz_error_create(STZ_ERROR_IO, "not a regular file");

    struct file_identity *file = STZ_CREATE_OWNER((struct stz_allocator){0}, struct file_identity);
    STZ_TRY(stz_check_allocation(file));
    file->status = status;
    file->path = stz_pool_duplicate_string(&file->pool, absolute_path);
    if (!file->path) {
        close_file(file);
        return stz_error_get_out_of_memory();
    }
    *input = (struct stz_input){
        .name = path,
        .size = (uint64_t)status.st_size,
        .read = read_file,
        .close = close_file,
        .context = file,
    };
    return NULL;
}

static struct stz_error *search_for_capture(const char *path, bool *is_found)
{
    STZ_SCOPED(stz_input) input = {0};
    STZ_TRY(stz_input_from_path(path, &input));
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_from_input(input, &stream));
    for (;;) {
        struct stz_cursor window;
        STZ_TRY(stz_stream_peek(stream, SCAN_SIZE, &window));
        *is_found = stz_holds_capture(window.bytes, window.size);
        if (*is_found || window.size < SCAN_SIZE)
            return NULL;
        stz_stream_consume(stream, window.size - SCAN_OVERLAP);
    }
}

bool stz_file_contains_capture(const char *path)
{
    bool is_found = false;
    stz_error_destroy(search_for_capture(path, &is_found));
    return is_found;
}
