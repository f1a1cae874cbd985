/* Maps and reads ring buffers as perf_event_open(2) describes. See ring_buffers.h. */
#include "tools/record/ring_buffers.h"

#include "tools/record/perf_events.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    /* Sizes in bytes. */
    MIN_SAMPLE_BUFFER_SIZE = 64 << 10,
    MIN_PREFERRED_SIZE = 512 << 10,
    MAX_TASK_BUFFER_SIZE = 512 << 10,
    MAX_TOTAL_SIZE = 128 << 20,
    /* The reader wakes when a buffer is filled to this fraction, or to the maximum. */
    WATERMARK_DIVISOR = 8,
    MAX_WATERMARK = 512 << 10,
};

void stz_ring_buffers_deinit(struct stz_ring_buffers *buffers)
{
    STZ_EACH (buffer, &buffers->list) {
        munmap(buffer->control, buffer->mapping_size);
        close(buffer->fd);
    }
    stz_pool_deinit(&buffers->pool);
    *buffers = (struct stz_ring_buffers){0};
}

/* Adds a buffer of `size` bytes to the reserved list, unless `cpu` is offline. Returns an errno or
 * 0. */
static int map_buffer(struct stz_ring_buffers *buffers, int cpu, bool is_for_samples, size_t size)
{
    size_t page_size = (size_t)getpagesize();
    struct perf_event_attr attr = stz_perf_get_inactive_attr();
    attr.watermark = true;
    attr.wakeup_watermark = (uint32_t)STZ_MIN(size / WATERMARK_DIVISOR, MAX_WATERMARK);
    struct stz_ring_buffer buffer = {stz_perf_open_event(&attr, 0, cpu), cpu, is_for_samples,
                                     .mapping_size = page_size + STZ_MAX(size, page_size)};
    if (buffer.fd < 0)
        return errno == ENODEV ? 0 : errno;
    buffer.control =
        mmap(NULL, buffer.mapping_size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer.fd, 0);
    if (buffer.control == MAP_FAILED) {
        int error_number = errno;
        close(buffer.fd);
        return error_number;
    }
    buffers->list.items[buffers->list.count++] = buffer;
    return 0;
}

struct stz_error *stz_ring_buffers_init(struct stz_ring_buffers *buffers, uint64_t preferred_size)
{
    int cpu_count = get_nprocs_conf(), error_number = 0;
    size_t size = MIN_PREFERRED_SIZE;
    while (size < preferred_size && 2 * size * (size_t)cpu_count <= MAX_TOTAL_SIZE)
        size *= 2;
    for (; size >= MIN_SAMPLE_BUFFER_SIZE; size /= 2) {
        STZ_TRY(STZ_RESERVE(&buffers->pool, &buffers->list, 2 * (size_t)cpu_count));
        buffers->sample_buffer_size = size;
        error_number = 0;
        for (int cpu = 0; cpu < cpu_count && !error_number; cpu++) {
            error_number = map_buffer(buffers, cpu, false, STZ_MIN(size / 2, MAX_TASK_BUFFER_SIZE));
            if (!error_number)
                error_number = map_buffer(buffers, cpu, true, size);
        }
        if (!error_number)
            return NULL;
        stz_ring_buffers_deinit(buffers);
    }
    return stz_error_create(
        STZ_ERROR_IO,
        "cannot map a perf buffer of %d bytes for each of %d CPUs: %s; raise `ulimit -l`",
        MIN_SAMPLE_BUFFER_SIZE, cpu_count, strerror(error_number));
}

static struct stz_error *drain_buffer(struct stz_ring_buffers *buffers,
                                      struct perf_event_mmap_page *control,
                                      stz_record_consumer *consume_record, void *context)
{
    const uint8_t *data = (const uint8_t *)control + control->data_offset;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = control->data_tail; tail < head;) {
        size_t offset = (size_t)(tail % control->data_size);
        size_t contiguous_size = (size_t)control->data_size - offset;
        const uint8_t *bytes = data + offset;
        struct perf_event_header header; /* records are aligned, so a header never wraps */
        memcpy(&header, bytes, sizeof header);
        if (header.size > contiguous_size) {
            stz_byte_vector *copy = &buffers->wrapped_record;
            copy->count = 0;
            STZ_TRY(STZ_APPEND(&buffers->pool, copy, bytes, contiguous_size));
            STZ_TRY(STZ_APPEND(&buffers->pool, copy, data, header.size - contiguous_size));
            bytes = copy->items;
        }
        struct stz_cursor cursor = stz_cursor_from_bytes(bytes, header.size, 0);
        struct stz_perf_record record = {0};
        if (!stz_perf_record_parse(&cursor, &record))
            return STZ_MALFORMED("invalid perf record from the kernel: type %" PRIu32 ", size %u",
                                 header.type, header.size);
        STZ_TRY(consume_record(context, &record));
        tail += header.size;
        __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
    }
    return NULL;
}

struct stz_error *stz_ring_buffers_drain_records(struct stz_ring_buffers *buffers,
                                                 stz_record_consumer *consume_record, void *context)
{
    STZ_EACH (buffer, &buffers->list)
        STZ_TRY(drain_buffer(buffers, buffer->control, consume_record, context));
    return NULL;
}
