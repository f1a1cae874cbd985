/* Each page is written at most once, under the mutex, before its flag is cleared. */
#include "native/elf/pager.h"

#include "util/vector.h"

#include <sampletrie/limits.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The unit of deferral. It need not be the system's page size. */
enum { PAGE_BYTES = 4096 };

struct stz_pager {
    int fd;
    struct timespec modification_time;
    char *image;
    size_t size;
    pthread_mutex_t mutex;
    atomic_bool has_failed;
    atomic_bool is_deferred[]; /* by page index */
};

struct stz_pager *stz_pager_create(int fd, void *image, size_t size)
{
    struct stat status;
    struct stz_pager *pager =
        calloc(1, sizeof *pager + (size / PAGE_BYTES + 1) * sizeof(atomic_bool));
    if (!pager || fstat(fd, &status) != 0 || (pager->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(pager);
        return NULL;
    }
    pager->modification_time = status.st_mtim;
    pager->image = image;
    pager->size = size;
    pthread_mutex_init(&pager->mutex, NULL);
    return pager;
}

void stz_pager_destroy(struct stz_pager *pager)
{
    if (!pager)
        return;
    pthread_mutex_destroy(&pager->mutex);
    close(pager->fd);
    free(pager);
}

void stz_pager_defer_range(struct stz_pager *pager, size_t *start, size_t *end)
{
    *end -= *end % PAGE_BYTES;
    *start = STZ_MIN(*start + -*start % PAGE_BYTES, *end);
    for (size_t index = *start / PAGE_BYTES; index < *end / PAGE_BYTES; index++)
        atomic_init(&pager->is_deferred[index], true);
}

static bool is_file_unchanged(const struct stz_pager *pager)
{
    struct stat status;
    return fstat(pager->fd, &status) == 0 && (size_t)status.st_size == pager->size &&
           status.st_mtim.tv_sec == pager->modification_time.tv_sec &&
           status.st_mtim.tv_nsec == pager->modification_time.tv_nsec;
}

/* A write updates the modification time before the content, so the check follows the read. */
static void read_pages(struct stz_pager *pager, size_t start_index, size_t end_index)
{
    size_t offset = start_index * PAGE_BYTES, size = (end_index - start_index) * PAGE_BYTES;
    char *pages = pager->image + offset;
    if (size > PAGE_BYTES) /* faster than a fault for each page; a failure is harmless */
        madvise(pages, size, MADV_POPULATE_WRITE);
    if (pread(pager->fd, pages, size, (off_t)offset) != (ssize_t)size ||
        !is_file_unchanged(pager)) {
        memset(pages, 0, size);
        pager->has_failed = true;
    }
    for (size_t index = start_index; index < end_index; index++)
        atomic_store_explicit(&pager->is_deferred[index], false, memory_order_release);
}

void stz_pager_load_bytes(struct stz_pager *pager, const void *bytes, size_t size)
{
    enum { MAX_PAGES_PER_READ = 4096 };
    size_t offset = pager ? (uintptr_t)bytes - (uintptr_t)pager->image : 0;
    if (!pager || !size || offset >= pager->size)
        return;
    size_t last_index = (offset + STZ_MIN(size, pager->size - offset) - 1) / PAGE_BYTES;
    for (size_t index = offset / PAGE_BYTES; index <= last_index; index++) {
        if (!pager->is_deferred[index])
            continue;
        pthread_mutex_lock(&pager->mutex);
        size_t end_index = index;
        while (end_index <= last_index && end_index - index < MAX_PAGES_PER_READ &&
               pager->is_deferred[end_index])
            end_index++;
        if (end_index > index)
            read_pages(pager, index, end_index);
        pthread_mutex_unlock(&pager->mutex);
    }
}

void stz_pager_load_string(struct stz_pager *pager, const char *string)
{
    if (!pager)
        return;
    size_t start = (uintptr_t)string - (uintptr_t)pager->image;
    for (size_t offset = start; offset < pager->size && offset - start < STZ_MAX_SYMBOL_LENGTH;) {
        size_t size = STZ_MIN(PAGE_BYTES - offset % PAGE_BYTES, pager->size - offset);
        stz_pager_load_bytes(pager, pager->image + offset, size);
        if (memchr(pager->image + offset, '\0', size))
            return;
        offset += size;
    }
}

bool stz_pager_has_failed(const struct stz_pager *pager)
{
    return pager && pager->has_failed;
}
