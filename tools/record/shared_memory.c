/* Creates the shared memory as a sealed memfd, and lays out its header and buffers. */
#include "tools/record/shared_memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    BUFFER_ALIGNMENT = 4096,
    MAX_METADATA_WORDS = sizeof(struct stz_event_mapping) / sizeof(uint64_t),

    /* Buffer capacities, in slots of STZ_SLOT_SIZE bytes. */
    METADATA_BUFFER_SLOTS = 1 << 15,
    /* About a minute of ticks, in case symbolizing a large program stalls the recorder. */
    CPU_BUFFER_SLOTS_PER_PROCESSOR = 1 << 16,
    MAX_CPU_BUFFER_SLOTS = 1 << 20,
    ALLOCATION_BUFFER_SLOTS = 1 << 17,
    /* Recording every allocation fills a buffer of any size, so prefer one that fits the cache. */
    EXACT_ALLOCATION_BUFFER_SLOTS = 1 << 15,
};

static struct stz_buffer_options get_buffer_options(size_t channel,
                                                    const struct stz_recorder_options *options)
{
    /* An allocation_interval of 0 records no allocations, and 1 records every allocation. */
    struct stz_buffer_options buffer_options = {
        .size = sizeof buffer_options,
        .kind = STZ_BUFFER_ALLOCATION, /* the kind that never overwrites */
        .slots = options->allocation_interval ? ALLOCATION_BUFFER_SLOTS : 1,
        .max_depth = STZ_MAX_RECORDED_DEPTH,
    };
    if (channel == STZ_CHANNEL_METADATA) {
        buffer_options.slots = METADATA_BUFFER_SLOTS;
        buffer_options.max_depth = MAX_METADATA_WORDS;
    } else if (channel == STZ_CHANNEL_CPU) {
        uint32_t slot_count = (uint32_t)get_nprocs() * CPU_BUFFER_SLOTS_PER_PROCESSOR;
        buffer_options.kind = STZ_BUFFER_RING;
        buffer_options.slots = STZ_MIN(slot_count, MAX_CPU_BUFFER_SLOTS);
    } else if (options->allocation_interval == 1) {
        buffer_options.slots = EXACT_ALLOCATION_BUFFER_SLOTS;
    }
    return buffer_options;
}

static size_t align_size(size_t size)
{
    return (size + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

/* Maps a new memfd of `memory->size` bytes, sealed so that a target cannot truncate it. */
static struct stz_error *create_mapping(struct stz_shared_memory *memory)
{
    int fd = memfd_create(STZ_SHARED_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapping = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)memory->size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        mapping = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED) {
        struct stz_error *error =
            stz_error_from_errno("cannot create %zu bytes of shared memory", memory->size);
        close(fd);
        return error;
    }
    memory->header = mapping;
    memory->fd = fd;
    return NULL;
}

static void init_robust_mutexes(struct stz_shared_header *header)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->recorder_lock, &attributes);
    for (size_t i = 0; i < STZ_PRODUCER_SLOT_COUNT; i++)
        pthread_mutex_init(&header->producer_slots[i].liveness_lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

struct stz_error *stz_shared_memory_init(struct stz_shared_memory *memory,
                                         const struct stz_recorder_options *options)
{
    struct stz_buffer_options buffer_options[STZ_CHANNEL_COUNT];
    uint64_t buffer_offsets[STZ_CHANNEL_COUNT];
    *memory = (struct stz_shared_memory){.size = align_size(sizeof *memory->header)};
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++) {
        buffer_options[channel] = get_buffer_options(channel, options);
        buffer_offsets[channel] = memory->size;
        memory->buffer_sizes[channel] = stz_buffer_size(&buffer_options[channel]);
        memory->size += align_size(memory->buffer_sizes[channel]);
    }
    STZ_TRY(create_mapping(memory));

    struct stz_shared_header *header = memory->header;
    init_robust_mutexes(header);
    pthread_mutex_lock(&header->recorder_lock);
    header->period_ns = options->period_ns;
    header->allocation_interval = options->allocation_interval;
    header->use_frame_pointers = options->use_frame_pointers;
    for (size_t channel = 0; channel < STZ_CHANNEL_COUNT; channel++) {
        header->buffer_offsets[channel] = buffer_offsets[channel];
        STZ_TRY(stz_buffer_init((char *)header + buffer_offsets[channel],
                                memory->buffer_sizes[channel], &buffer_options[channel],
                                &memory->buffers[channel]));
    }
    return NULL;
}

void stz_shared_memory_deinit(struct stz_shared_memory *memory)
{
    if (!memory->header)
        return;
    pthread_mutex_unlock(&memory->header->recorder_lock);
    munmap(memory->header, memory->size);
    close(memory->fd);
    memory->header = NULL;
}

bool stz_shared_memory_has_targets(const struct stz_shared_memory *memory)
{
    /* Each target holds a shared flock for as long as its mapping exists. */
    return flock(memory->fd, LOCK_EX | LOCK_NB) < 0;
}

bool stz_shared_memory_has_active_producer(const struct stz_shared_memory *memory)
{
    const struct stz_shared_header *header = memory->header;
    for (size_t i = 0; i < STZ_PRODUCER_SLOT_COUNT; i++) {
        const struct stz_producer_slot *slot = &header->producer_slots[i];
        if (slot->is_writing && stz_robust_mutex_has_owner(&slot->liveness_lock))
            return true;
    }
    return header->has_untracked_producers;
}
