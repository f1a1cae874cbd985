#include "util/memory_sink.h"

void stz_memory_sink_deinit(struct stz_memory_sink *memory)
{
    stz_pool_deinit(&memory->pool);
    memory->bytes = (stz_byte_vector){0};
}

static struct stz_error *append_to_memory(void *context, const void *bytes, size_t size)
{
    struct stz_memory_sink *memory = context;
    return STZ_APPEND(&memory->pool, &memory->bytes, bytes, size);
}

struct stz_sink stz_sink_from_memory(struct stz_memory_sink *memory)
{
    return (struct stz_sink){.write = append_to_memory, .context = memory};
}
