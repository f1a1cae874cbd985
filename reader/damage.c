/* Maintains the reader's list of damage: the chunks and bytes that it had to skip. */
#include "reader/reader_internal.h"

struct stz_error *stz_reader_add_damage(struct stz_reader *reader, struct stz_damage damage)
{
    damage.what = stz_pool_duplicate_string(&reader->pool, damage.what);
    STZ_TRY(stz_check_allocation(damage.what));
    reader->loss.has_damage = true;
    return STZ_PUSH(&reader->pool, &reader->damage, damage);
}

static void add_saturating(uint64_t *sum, uint64_t count)
{
    if (__builtin_add_overflow(*sum, count, sum))
        *sum = UINT64_MAX;
}

void stz_reader_count_noted_losses(struct stz_reader *reader)
{
    struct stz_loss *loss = &reader->loss;
    for (size_t id = 1; id <= reader->catalog.notes.count; id++) {
        const struct stz_note *note = &reader->catalog.notes.rows[id];
        if (note->kind == STZ_NOTE_LOST_SAMPLES)
            add_saturating(&loss->lost_samples, note->count);
        else if (note->kind == STZ_NOTE_LOST_FREES)
            add_saturating(&loss->lost_frees, note->count);
        else if (note->kind == STZ_NOTE_THROTTLED)
            add_saturating(&loss->throttle_count, note->count);
        else if (note->kind == STZ_NOTE_DAMAGED_INPUT)
            loss->has_damage = true;
    }
}

static void count_unreadable_rows(struct stz_reader *reader, const struct stz_chunk_header *header)
{
    struct stz_loss *loss = &reader->loss;
    if (header->kind == STZ_CHUNK_SAMPLES) {
        loss->unreadable_samples += header->row_count;
        add_saturating(&loss->lost_samples, header->row_count);
        reader->intact_sample_count -= STZ_MIN(reader->intact_sample_count, header->row_count);
    } else if (header->kind == STZ_CHUNK_FREES) {
        loss->unreadable_frees += header->row_count;
        add_saturating(&loss->lost_frees, header->row_count);
    }
}

struct stz_error *stz_error_from_total_loss(const struct stz_damage *damage)
{
    return STZ_MALFORMED("%s: at byte %" PRIu64 ": %s; no sample is left", damage->input,
                         damage->offset, damage->what);
}

static const char *describe_chunk_kind(uint8_t kind)
{
    switch (kind) {
    case STZ_CHUNK_TABLES:
        return "a chunk of metadata tables";
    case STZ_CHUNK_SAMPLES:
        return "a block of samples";
    case STZ_CHUNK_FREES:
        return "a chunk of frees";
    case STZ_CHUNK_END:
        return "the index";
    default:
        return "a chunk";
    }
}

struct stz_error *stz_reader_handle_chunk_error(struct stz_reader *reader, struct stz_chunk *chunk,
                                                struct stz_error *error)
{
    if (!error)
        return NULL;
    struct stz_input_capture *capture = stz_reader_get_capture(reader, chunk);
    if (error->code != STZ_ERROR_MALFORMED)
        return stz_error_add_context(error, "%s: at byte %" PRIu64, capture->input->name,
                                     chunk->input_offset);

    STZ_AUTO(stz_error) *cause =
        stz_error_add_context(error, "%s is damaged", describe_chunk_kind(chunk->header.kind));
    if (cause->code == STZ_ERROR_MEMORY)
        return STZ_MOVE(cause);
    struct stz_damage damage = {
        .input = capture->input->name,
        .offset = chunk->input_offset,
        .what = cause->message,
        .lost_samples = chunk->header.kind == STZ_CHUNK_SAMPLES ? chunk->header.row_count : 0,
    };
    /* The last block is not marked as damaged, so that every later read fails too. */
    if (damage.lost_samples && damage.lost_samples == reader->intact_sample_count)
        return stz_error_from_total_loss(&damage);
    STZ_TRY(stz_reader_add_damage(reader, damage));
    count_unreadable_rows(reader, &chunk->header);
    chunk->damaged = true;
    if (chunk->header.kind == STZ_CHUNK_TABLES)
        capture->may_have_lost_rows = true;
    return NULL;
}

size_t stz_reader_damage(const struct stz_reader *reader, const struct stz_damage **list)
{
    *list = reader->damage.items;
    return reader->damage.count;
}

const struct stz_loss *stz_reader_get_loss(const struct stz_reader *reader)
{
    return &reader->loss;
}
