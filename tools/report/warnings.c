/* Derives the list of warnings from a reader's damage list and from its catalog's notes. */
#include "tools/report/warnings.h"

#include "util/map.h"

#include <inttypes.h>

static const struct warning_source {
    enum stz_warning_kind kind;
    enum stz_note_kind note_kind; /* of the kinds that have a text */
    const char *title;
    const char *singular_noun, *plural_noun; /* NULL unless the kind is counted */
} warning_sources[] = {
    {STZ_WARNING_READ_DAMAGE, .title = "Damaged"},
    {STZ_WARNING_LOST_SAMPLES, .title = "Lost", "sample", "samples"},
    {STZ_WARNING_LOST_FREES, .title = "Lost", "free", "frees"},
    {STZ_WARNING_THROTTLED, .title = "Throttled", "time", "times"},
    {STZ_WARNING_DAMAGED_INPUT, STZ_NOTE_DAMAGED_INPUT, "Damaged"},
    {STZ_WARNING_MESSAGE, STZ_NOTE_WARNING, "Warning"},
};

void stz_warning_iterator_init(struct stz_warning_iterator *iterator,
                               const struct stz_reader *reader, uint32_t kind_mask)
{
    *iterator = (struct stz_warning_iterator){.reader = reader, .kind_mask = kind_mask};
}

static uint64_t get_count(const struct stz_loss *loss, enum stz_warning_kind kind)
{
    if (kind == STZ_WARNING_THROTTLED)
        return loss->throttle_count;
    return kind == STZ_WARNING_LOST_FREES ? loss->lost_frees : loss->lost_samples;
}

/* Stores the next warning of `source` in `*warning`. Returns false if `source` has no more. */
static bool read_next_of_source(struct stz_warning_iterator *iterator,
                                const struct warning_source *source, struct stz_warning *warning)
{
    *warning = (struct stz_warning){
        .kind = source->kind,
        .title = source->title,
        .singular_noun = source->singular_noun,
        .plural_noun = source->plural_noun,
    };
    if (source->kind == STZ_WARNING_READ_DAMAGE) {
        const struct stz_damage *damage_list;
        if (iterator->item_index >= stz_reader_damage(iterator->reader, &damage_list))
            return false;
        warning->damage = &damage_list[iterator->item_index++];
        return true;
    }

    const struct stz_catalog *catalog = stz_reader_catalog(iterator->reader);
    if (source->singular_noun) {
        if (iterator->item_index++ == 0)
            warning->count = get_count(stz_reader_get_loss(iterator->reader), source->kind);
        return warning->count > 0;
    }
    while (iterator->item_index < catalog->notes.count) {
        const struct stz_note *note = &catalog->notes.rows[++iterator->item_index]; /* IDs from 1 */
        if (note->kind == source->note_kind) {
            warning->text = note->text;
            warning->offset = note->count;
            return true;
        }
    }
    return false;
}

bool stz_warning_iterator_read_next(struct stz_warning_iterator *iterator,
                                    struct stz_warning *warning)
{
    for (; iterator->kind_index < STZ_COUNT_OF(warning_sources); iterator->kind_index++) {
        const struct warning_source *source = &warning_sources[iterator->kind_index];
        if ((iterator->kind_mask & source->kind) && read_next_of_source(iterator, source, warning))
            return true;
        iterator->item_index = 0;
    }
    return false;
}

/* Adds the offset of each entry of stz_reader_damage to the set `offsets`. */
static struct stz_error *collect_damage_offsets(const struct stz_reader *reader,
                                                struct stz_pool *pool, struct stz_map *offsets)
{
    const struct stz_damage *damage;
    size_t damage_count = stz_reader_damage(reader, &damage);
    for (size_t i = 0; i < damage_count; i++)
        STZ_TRY(STZ_INTERN(pool, offsets, &damage[i].offset, &(uint32_t){0}));
    return NULL;
}

struct stz_error *stz_reader_collect_warning_messages(const struct stz_reader *reader,
                                                      struct stz_pool *pool,
                                                      stz_warning_vector *warnings)
{
    struct stz_map texts = {0}, damage_offsets = {0};
    STZ_TRY(collect_damage_offsets(reader, pool, &damage_offsets));
    struct stz_warning_iterator iterator;
    stz_warning_iterator_init(&iterator, reader, STZ_WARNING_DAMAGED_INPUT | STZ_WARNING_MESSAGE);
    for (struct stz_warning warning; stz_warning_iterator_read_next(&iterator, &warning);) {
        if (warning.kind == STZ_WARNING_DAMAGED_INPUT) {
            if (STZ_FIND(&damage_offsets, &warning.offset) != STZ_NO_INDEX)
                continue;
            STZ_TRY(
                stz_check_allocation(warning.text = stz_pool_format_string(
                                         pool, "made from a damaged file: at byte %" PRIu64 ": %s",
                                         warning.offset, warning.text)));
        }
        size_t previous_count = texts.count;
        uint32_t index;
        STZ_TRY(stz_map_intern_bytes(pool, &texts, warning.text, strlen(warning.text), &index));
        if (texts.count > previous_count)
            STZ_TRY(STZ_PUSH(pool, warnings, warning));
    }
    return NULL;
}

const char *stz_reader_describe_unknown_frees(const struct stz_reader *reader)
{
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    if (!loss->has_damage || loss->lost_frees)
        return NULL;
    return "an unknown number of frees may have been lost to damage, and lost frees appear as "
           "leaks";
}
