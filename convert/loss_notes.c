/* Converts a reader's damage to notes, and notes to and from comments. */
#include "convert/loss_notes.h"

#include "util/map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define TEXT_SEPARATOR ": "
#define WARNING_PREFIX "sampletrie: warning: "
/* Leaves room for a prefix within the limit on a name. */
#define MAX_TEXT_LENGTH ((int)STZ_MAX_NAME_LENGTH / 2)

/* A comment is the prefix and the note's count, and then the separator and its text, if any. */
static const struct {
    enum stz_note_kind kind;
    const char *prefix;
} comment_formats[] = {
    {STZ_NOTE_LOST_SAMPLES, "sampletrie: lost samples: "},
    {STZ_NOTE_LOST_FREES, "sampletrie: lost frees, whose allocations appear as leaks: "},
    {STZ_NOTE_THROTTLED, "sampletrie: times that sampling was throttled: "},
    {STZ_NOTE_DAMAGED_INPUT, "sampletrie: made from a damaged file: at byte "},
};

/* Omits the damage that the reader derived from a note, which shares that note's text pointer. */
static struct stz_error *append_damage(const struct stz_reader *reader, struct stz_pool *pool,
                                       stz_note_vector *notes)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    struct stz_map note_texts = {0};
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        uintptr_t address = (uintptr_t)catalog->notes.rows[id].text;
        STZ_TRY(STZ_INTERN(pool, &note_texts, &address, &(uint32_t){0}));
    }
    const struct stz_damage *damage;
    size_t damage_count = stz_reader_damage(reader, &damage);
    for (size_t i = 0; i < damage_count; i++) {
        uintptr_t address = (uintptr_t)damage[i].what;
        if (STZ_FIND(&note_texts, &address) == STZ_NO_INDEX)
            STZ_TRY(STZ_PUSH(pool, notes,
                             {0, STZ_NOTE_DAMAGED_INPUT, damage[i].offset, damage[i].what}));
    }
    return NULL;
}

static struct stz_error *append_count(struct stz_pool *pool, stz_note_vector *notes,
                                      enum stz_note_kind kind, uint64_t count)
{
    return count ? STZ_PUSH(pool, notes, {0, kind, count, ""}) : NULL;
}

struct stz_error *stz_reader_collect_damage_notes(const struct stz_reader *reader,
                                                  struct stz_pool *pool, stz_note_vector *notes)
{
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    STZ_TRY(append_count(pool, notes, STZ_NOTE_LOST_SAMPLES, loss->unreadable_samples));
    STZ_TRY(append_count(pool, notes, STZ_NOTE_LOST_FREES, loss->unreadable_frees));
    return append_damage(reader, pool, notes);
}

struct stz_error *stz_reader_summarize_notes(const struct stz_reader *reader, struct stz_pool *pool,
                                             stz_note_vector *notes)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        uint32_t kind = catalog->notes.rows[id].kind;
        if (kind != STZ_NOTE_LOST_SAMPLES && kind != STZ_NOTE_LOST_FREES &&
            kind != STZ_NOTE_THROTTLED)
            STZ_TRY(STZ_PUSH(pool, notes, catalog->notes.rows[id]));
    }
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    STZ_TRY(append_count(pool, notes, STZ_NOTE_LOST_SAMPLES, loss->lost_samples));
    STZ_TRY(append_count(pool, notes, STZ_NOTE_LOST_FREES, loss->lost_frees));
    STZ_TRY(append_count(pool, notes, STZ_NOTE_THROTTLED, loss->throttle_count));
    return append_damage(reader, pool, notes);
}

struct stz_error *stz_note_format_comment(const struct stz_note *note, struct stz_pool *pool,
                                          const char **comment)
{
    if (note->kind == STZ_NOTE_WARNING)
        return stz_check_allocation(*comment = stz_pool_format_string(pool, WARNING_PREFIX "%.*s",
                                                                      MAX_TEXT_LENGTH, note->text));
    *comment = note->kind == STZ_NOTE_COMMENT ? note->text : NULL;
    for (size_t i = 0; i < STZ_COUNT_OF(comment_formats); i++)
        if (comment_formats[i].kind == note->kind)
            return stz_check_allocation(*comment = stz_pool_format_string(
                                            pool, "%s%" PRIu64 "%s%.*s", comment_formats[i].prefix,
                                            note->count, *note->text ? TEXT_SEPARATOR : "",
                                            MAX_TEXT_LENGTH, note->text));
    return NULL;
}

struct stz_note stz_note_from_comment(stz_id source, const char *comment)
{
    if (strncmp(comment, WARNING_PREFIX, strlen(WARNING_PREFIX)) == 0)
        return (struct stz_note){source, STZ_NOTE_WARNING, 0, comment + strlen(WARNING_PREFIX)};
    for (size_t i = 0; i < STZ_COUNT_OF(comment_formats); i++) {
        size_t length = strlen(comment_formats[i].prefix);
        if (strncmp(comment, comment_formats[i].prefix, length) != 0 ||
            !isdigit((unsigned char)comment[length]))
            continue;
        char *end;
        errno = 0;
        uint64_t count = strtoull(comment + length, &end, 10);
        bool has_text = strncmp(end, TEXT_SEPARATOR, strlen(TEXT_SEPARATOR)) == 0;
        if (!errno && (has_text || !*end))
            return (struct stz_note){source, comment_formats[i].kind, count,
                                     has_text ? end + strlen(TEXT_SEPARATOR) : end};
    }
    return (struct stz_note){source, STZ_NOTE_COMMENT, 0, comment};
}
