/*
 * Encodes and decodes dictionary columns. A rank below SHORT_RANK_COUNT is stored as one head byte.
 * A long rank also has a tail byte, and equals
 * SHORT_RANK_COUNT + 256 * (head - SHORT_RANK_COUNT) + tail.
 */
#include "format/rank_codec.h"

#include "util/map.h"
#include "util/sort.h"
#include "util/zigzag.h"

enum {
    SHORT_RANK_COUNT = 192,
    MAX_DICTIONARY_SIZE = SHORT_RANK_COUNT + (256 - SHORT_RANK_COUNT) * 256,
    HINT_CACHE_SIZE = 1 << 14,
    MIN_ROWS_PER_ENTRY =
        6, /* with fewer, the dictionary costs more time than its bytes are worth */
    MIN_COMPACT_ROWS_PER_ENTRY = 4, /* with fewer, it costs more bytes than it saves */
};

/* An entry is a distinct number. Entries are indexed in order of first occurrence. */
struct dictionary_builder {
    struct stz_pool *pool;
    struct stz_map entries;
    uint32_t *frequencies; /* by entry index */
    uint16_t *row_entries; /* by row: the entry index */
};

/*
 * Interns `numbers`, counts their frequencies and sets `*is_complete`. Stops early, without setting
 * it, if there are more than `max_entries` entries, or a quarter of that in the first sixteenth of
 * the rows.
 */
static struct stz_error *collect_entries(struct dictionary_builder *builder,
                                         const uint64_t *numbers, size_t row_count,
                                         size_t max_entries, bool *is_complete)
{
    uint32_t *hints; /* by the low bits of a number: its probable entry index */
    STZ_TRY(STZ_NEW(builder->pool, hints, HINT_CACHE_SIZE));
    STZ_TRY(STZ_NEW(builder->pool, builder->frequencies, max_entries + 1));
    STZ_TRY(STZ_NEW(builder->pool, builder->row_entries, row_count));
    for (size_t i = 0; i < row_count; i++) {
        uint32_t *entry_index = &hints[numbers[i] % HINT_CACHE_SIZE];
        STZ_TRY(STZ_INTERN_WITH_HINT(builder->pool, &builder->entries, &numbers[i], entry_index));
        if (*entry_index >= (i < row_count / 16 ? max_entries / 4 : max_entries))
            return NULL;
        builder->row_entries[i] = (uint16_t)*entry_index;
    }
    for (size_t i = 0; i < row_count; i++)
        builder->frequencies[builder->row_entries[i]]++;
    *is_complete = true;
    return NULL;
}

/*
 * Stores the delta-encoded dictionary in `column->ranked`, and the rank of each entry in
 * `entry_ranks`. Entries are sorted by descending log2 of their frequency and then by value, which
 * keeps the deltas small.
 */
static struct stz_error *encode_dictionary(const struct dictionary_builder *builder,
                                           struct stz_pool *message_pool,
                                           Sampletrie__Column *column, uint16_t *entry_ranks)
{
    const uint64_t *numbers = STZ_KEYS(&builder->entries, uint64_t);
    stz_sort_entry_vector order = {0};
    STZ_TRY(STZ_RESIZE(builder->pool, &order, builder->entries.count));
    for (size_t i = 0; i < order.count; i++)
        order.items[i] = (struct stz_sort_entry){numbers[i], i};
    STZ_TRY(stz_radix_sort_entries(builder->pool, &order));
    STZ_EACH (entry, &order)
        entry->key = (uint64_t)__builtin_clz(builder->frequencies[entry->item]);
    STZ_TRY(stz_radix_sort_entries(builder->pool, &order));

    STZ_TRY(STZ_NEW(message_pool, column->ranked, order.count));
    uint64_t previous = 0;
    STZ_EACH (entry, &order) {
        entry_ranks[entry->item] = (uint16_t)column->n_ranked;
        column->ranked[column->n_ranked++] = stz_zigzag_encode(numbers[entry->item] - previous);
        previous = numbers[entry->item];
    }
    return NULL;
}

struct stz_error *stz_ranks_encode(struct stz_chunk_encoder *encoder, const uint64_t *numbers,
                                   size_t row_count, Sampletrie__Column *column)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = encoder->pool.allocator};
    struct dictionary_builder builder = {&temporary_pool};
    size_t min_rows_per_entry =
        encoder->prefers_small_size ? MIN_COMPACT_ROWS_PER_ENTRY : MIN_ROWS_PER_ENTRY;
    size_t max_entries = STZ_MIN(row_count / min_rows_per_entry, MAX_DICTIONARY_SIZE);
    bool is_complete = false;
    STZ_TRY(collect_entries(&builder, numbers, row_count, max_entries, &is_complete));
    if (!is_complete)
        return NULL;
    uint16_t *entry_ranks;
    STZ_TRY(STZ_NEW(&temporary_pool, entry_ranks, builder.entries.count));
    STZ_TRY(encode_dictionary(&builder, &encoder->message_pool, column, entry_ranks));

    uint8_t *heads, *tails;
    STZ_TRY(STZ_NEW(&encoder->message_pool, heads, row_count));
    STZ_TRY(STZ_NEW(&encoder->message_pool, tails, row_count));
    uint16_t *row_ranks = builder.row_entries; /* converted in place */
    for (size_t i = 0; i < row_count; i++)
        row_ranks[i] = entry_ranks[row_ranks[i]];
    size_t tail_count = 0;
    /* Branchless: for a short rank `excess` wraps around, and the tail is written but not kept. */
    for (size_t i = 0; i < row_count; i++) {
        uint32_t rank = row_ranks[i], excess = rank - SHORT_RANK_COUNT;
        heads[i] = (uint8_t)STZ_MIN(rank, SHORT_RANK_COUNT + (excess >> 8));
        tails[tail_count] = (uint8_t)excess;
        tail_count += rank >= SHORT_RANK_COUNT;
    }
    column->ranks = (ProtobufCBinaryData){row_count, heads};
    column->rank_tails = (ProtobufCBinaryData){tail_count, tails};
    return NULL;
}

struct stz_error *stz_rank_reader_init(struct stz_chunk_decoder *decoder,
                                       const Sampletrie__Column *column,
                                       struct stz_rank_reader *reader)
{
    uint32_t long_rank_count = 0;
    for (size_t i = 0; i < column->ranks.len; i++)
        long_rank_count += column->ranks.data[i] >= SHORT_RANK_COUNT;
    if (long_rank_count != column->rank_tails.len)
        return STZ_MALFORMED("rank_tails has %zu bytes, expected %u: one per ranks byte >= %d",
                             column->rank_tails.len, long_rank_count, SHORT_RANK_COUNT);
    if (column->n_ranked > MAX_DICTIONARY_SIZE)
        return STZ_MALFORMED("ranked has %zu entries, expected at most %d", column->n_ranked,
                             MAX_DICTIONARY_SIZE);

    uint64_t *dictionary, number = 0;
    uint8_t *tails; /* copied to add a byte of padding, because every row reads a tail */
    STZ_TRY(STZ_NEW(&decoder->message_pool, dictionary, column->n_ranked + 1));
    STZ_TRY(STZ_NEW(&decoder->message_pool, tails, long_rank_count + 1));
    for (size_t rank = 0; rank < column->n_ranked; rank++)
        dictionary[rank] = number += stz_zigzag_decode(column->ranked[rank]);
    if (long_rank_count)
        memcpy(tails, column->rank_tails.data, long_rank_count);
    *reader = (struct stz_rank_reader){column->ranks.data, tails, dictionary, column->n_ranked};
    return NULL;
}

void stz_rank_reader_read_numbers(struct stz_rank_reader *reader, size_t row_count,
                                  uint64_t *restrict numbers)
{
    const uint8_t *tails = reader->tails;
    /* Branchless: the mask `-is_long` selects what a long rank adds to its head byte. */
    for (size_t i = 0; i < row_count; i++) {
        size_t head = reader->heads[i], is_long = head >= SHORT_RANK_COUNT;
        size_t rank = head + (((head - SHORT_RANK_COUNT) * UINT8_MAX + *tails) & -is_long);
        tails += is_long;
        numbers[i] = reader->dictionary[STZ_MIN(rank, reader->dictionary_size)];
    }
    reader->heads += row_count;
    reader->tails = tails;
}
