/* A spool is reference-counted: its creator and each open input own one reference. */
#include "convert/io/spool.h"

#include "util/memory_sink.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_MEMORY_SIZE (16 << 20)

struct stz_spool {
    struct stz_pool pool;
    size_t reference_count;
    uint64_t size;                 /* in bytes */
    uint64_t next_input_offset;    /* where the most recent input ends */
    struct stz_memory_sink memory; /* the storage up to MAX_MEMORY_SIZE */
    struct stz_input file;         /* the storage after that; zeroed until then */
    struct stz_sink storage_sink;  /* appends to whichever is in use */
};

/* The context of one input: the bytes of `spool` from offset `start`. */
struct region {
    struct stz_spool *spool;
    uint64_t start;
};

struct stz_error *stz_spool_create(struct stz_spool **spool)
{
    STZ_TRY(stz_check_allocation(*spool = STZ_CREATE_OWNER((struct stz_allocator){0},
                                                           struct stz_spool)));
    (*spool)->reference_count = 1;
    (*spool)->storage_sink = stz_sink_from_memory(&(*spool)->memory);
    return NULL;
}

void stz_spool_destroy(struct stz_spool *spool)
{
    if (!spool || --spool->reference_count)
        return;
    stz_input_deinit(&spool->file);
    stz_memory_sink_deinit(&spool->memory);
    stz_pool_deinit(&spool->pool);
}

struct stz_error *stz_spool_open_unlinked_file(struct stz_pool *pool, const char **name, int *fd)
{
    const char *directory = secure_getenv("TMPDIR");
    if (!directory || !*directory)
        directory = P_tmpdir;
    char *path = stz_pool_format_string(pool, "%s/sampletrie-XXXXXX", directory);
    STZ_TRY(stz_check_allocation(path));
    *name = path;
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return stz_error_from_errno("cannot create a file in %s", directory);
    unlink(path);
    return NULL;
}

static struct stz_error *move_to_file(struct stz_spool *spool)
{
    const char *path = NULL;
    int fd = -1;
    STZ_TRY(stz_spool_open_unlinked_file(&spool->pool, &path, &fd));
    STZ_TRY(stz_input_from_fd(path, fd, &spool->file));

    spool->storage_sink = stz_sink_from_fd(fd);
    STZ_TRY(spool->storage_sink.write(spool->storage_sink.context, spool->memory.bytes.items,
                                      spool->size));
    stz_memory_sink_deinit(&spool->memory);
    return NULL;
}

static struct stz_error *append_bytes(void *context, const void *bytes, size_t size)
{
    struct stz_spool *spool = context;
    if (!spool->file.read && spool->size + size > MAX_MEMORY_SIZE)
        STZ_TRY(stz_error_add_context(move_to_file(spool), "temporary file"));
    STZ_TRY(stz_error_add_context(
        spool->storage_sink.write(spool->storage_sink.context, bytes, size), "temporary file"));
    spool->size += size;
    return NULL;
}

struct stz_sink stz_spool_get_sink(struct stz_spool *spool)
{
    return (struct stz_sink){.write = append_bytes, .context = spool};
}

static struct stz_error *read_region(void *context, uint64_t offset, void *bytes, size_t size)
{
    const struct region *region = context;
    const struct stz_spool *spool = region->spool;
    struct stz_input storage =
        spool->file.read ? spool->file
                         : stz_input_from_memory("", spool->memory.bytes.items, spool->size);
    return storage.read(storage.context, region->start + offset, bytes, size);
}

static void close_region(void *context)
{
    stz_spool_destroy(((struct region *)context)->spool);
}

struct stz_error *stz_spool_create_input(struct stz_spool *spool, const char *name,
                                         struct stz_input *input)
{
    struct region *region;
    STZ_TRY(STZ_NEW(&spool->pool, region, 1));
    STZ_TRY(stz_check_allocation(name = stz_pool_duplicate_string(&spool->pool, name)));
    *region = (struct region){spool, spool->next_input_offset};
    *input = (struct stz_input){
        .name = name,
        .size = spool->size - spool->next_input_offset,
        .read = read_region,
        .close = close_region,
        .context = region,
    };
    spool->next_input_offset = spool->size;
    spool->reference_count++;
    return NULL;
}
