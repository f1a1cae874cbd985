/* Implements stz_reader_visit: iterates over all samples and frees, one chunk at a time. */
#include "reader/chunk_loader.h"

static struct stz_error *visit_chunk(struct stz_reader *reader, struct stz_chunk_loader *loader,
                                     struct stz_chunk *chunk, struct stz_visitor visitor)
{
    if (chunk->header.kind == STZ_CHUNK_SAMPLES && visitor.sample) {
        STZ_TRY(stz_reader_handle_chunk_error(reader, chunk, stz_chunk_load_block(loader, chunk)));
        for (size_t i = 0; !chunk->damaged && i < loader->block.samples.count; i++) {
            struct stz_sample sample = stz_chunk_loader_get_sample(loader, i);
            STZ_TRY(visitor.sample(visitor.context, &sample));
        }
    } else if (chunk->header.kind == STZ_CHUNK_FREES && visitor.free) {
        STZ_TRY(stz_reader_handle_chunk_error(reader, chunk, stz_chunk_load_frees(loader, chunk)));
        for (size_t i = 0; !chunk->damaged && i < loader->frees.count; i++)
            STZ_TRY(visitor.free(visitor.context, &loader->frees.items[i]));
    }
    return NULL;
}

struct stz_error *stz_reader_visit(struct stz_reader *reader, struct stz_visitor visitor)
{
    STZ_SCOPED(stz_chunk_loader) loader = stz_chunk_loader_from_reader(reader);
    STZ_EACH (chunk, &reader->chunks)
        if (!chunk->damaged)
            STZ_TRY(visit_chunk(reader, &loader, chunk, visitor));
    return NULL;
}
