/* Validates a chunk by loading it. The index is also compared with the scanned chunk headers. */
#include "reader/verify.h"

/* Compares an index `entry` with the `header` that it duplicates. */
static struct stz_error *check_index_entry(const struct stz_chunk_header *entry,
                                           const struct stz_chunk_header *header)
{
    const uint8_t *actual = (const uint8_t *)entry, *expected = (const uint8_t *)header;
    for (size_t i = 0; i < sizeof *entry; i++)
        if (actual[i] != expected[i])
            return STZ_MALFORMED("byte %zu of entry %u is 0x%02x, expected 0x%02x from the chunk's "
                                 "header",
                                 i, header->sequence, actual[i], expected[i]);
    return NULL;
}

static struct stz_error *verify_index(struct stz_chunk_loader *loader,
                                      const struct stz_chunk *end_chunk)
{
    STZ_TRY(stz_chunk_load_payload(loader, end_chunk));
    const stz_byte_vector *payload = &loader->payload;
    if (!payload->count)
        return NULL;
    struct stz_cursor entries;
    if (!stz_framing_parse_index(stz_cursor_from_bytes(payload->items, payload->count, 0),
                                 &entries))
        return STZ_MALFORMED(
            "payload of %zu bytes is invalid, expected an index frame of that size "
            "with a matching checksum",
            payload->count);
    size_t entry_count = entries.size / sizeof(struct stz_chunk_header);
    if (entry_count != end_chunk->header.sequence)
        return STZ_MALFORMED("entry count is %zu, expected the end chunk's sequence number %u",
                             entry_count, end_chunk->header.sequence);

    /* The capture's other chunks directly precede its end chunk in the reader's list. */
    const struct stz_chunk *first_chunk = loader->reader->chunks.items;
    for (const struct stz_chunk *chunk = end_chunk;
         chunk > first_chunk && chunk[-1].capture_index == end_chunk->capture_index;) {
        chunk--;
        entries.position = chunk->header.sequence * sizeof(struct stz_chunk_header);
        struct stz_chunk_header entry = stz_framing_read_index_entry(&entries);
        STZ_TRY(check_index_entry(&entry, &chunk->header));
    }
    return NULL;
}

/* Verifies padding or an unknown kind: either compressed content, a skippable frame, or empty. */
static struct stz_error *verify_skipped_chunk(struct stz_chunk_loader *loader,
                                              const struct stz_chunk *chunk)
{
    if (chunk->header.content_size)
        return stz_chunk_load_message(loader, chunk, &(const Sampletrie__Capture *){NULL});
    STZ_TRY(stz_chunk_load_payload(loader, chunk));
    const stz_byte_vector *payload = &loader->payload;
    if (payload->count && !stz_framing_is_valid_frame(payload->items, payload->count))
        return STZ_MALFORMED("payload of %zu bytes is invalid, expected a skippable frame of that "
                             "size with a matching checksum",
                             payload->count);
    return NULL;
}

struct stz_error *stz_chunk_verify_payload(struct stz_chunk_loader *loader,
                                           const struct stz_chunk *chunk)
{
    switch (chunk->header.kind) {
    case STZ_CHUNK_TABLES:
        return NULL; /* validated when the catalog was loaded */
    case STZ_CHUNK_SAMPLES:
        return stz_chunk_load_block(loader, chunk);
    case STZ_CHUNK_FREES:
        return stz_chunk_load_frees(loader, chunk);
    case STZ_CHUNK_END:
        return verify_index(loader, chunk);
    default:
        return verify_skipped_chunk(loader, chunk);
    }
}
