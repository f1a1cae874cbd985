/*
 * Puts all captures on one timeline. Captures with the same clock form a group and keep their
 * relative times. Each group is then shifted so that the time origins of all groups coincide.
 */
#include "reader/reader_internal.h"

/* Returns the minimum of two times, ignoring one that is STZ_NO_TIME. */
static int64_t get_earlier_time(int64_t a, int64_t b)
{
    return a == STZ_NO_TIME || (b != STZ_NO_TIME && b < a) ? b : a;
}

/* Sets each capture's `time_origin` from its chunk headers. */
static void compute_capture_origins(struct stz_reader *reader)
{
    STZ_EACH (capture, &reader->captures)
        capture->time_origin = STZ_NO_TIME;
    STZ_EACH (chunk, &reader->chunks) {
        int64_t *origin = &stz_reader_get_capture(reader, chunk)->time_origin;
        *origin = get_earlier_time(*origin, chunk->header.time_origin);
        if (chunk->header.kind == STZ_CHUNK_SAMPLES)
            *origin = get_earlier_time(*origin, chunk->header.first_time);
    }
}

/* Returns the clock of the first source in `capture` that has one, or NULL. */
static const char *find_clock(const struct stz_reader *reader,
                              const struct stz_input_capture *capture)
{
    STZ_EACH (id, &capture->id_maps[STZ_TABLE_SOURCES].catalog_ids) {
        const struct stz_source *source = stz_reader_get_row(reader, STZ_TABLE_SOURCES, *id);
        if (*source->clock)
            return source->clock;
    }
    return NULL;
}

/* Lowers each capture's `time_origin` to the minimum of its clock group. */
static struct stz_error *unify_group_origins(struct stz_reader *reader)
{
    STZ_SCOPED(stz_pool) pool = {.allocator = reader->pool.allocator};
    struct stz_map clocks = {0};
    stz_i64_vector group_origins = {0}; /* by index in `clocks` */
    /* The first pass computes each minimum, and the second assigns it to the earlier captures. */
    for (int pass = 0; pass < 2; pass++) {
        STZ_EACH (capture, &reader->captures) {
            const char *clock = find_clock(reader, capture);
            uint32_t clock_index;
            if (!clock)
                continue;
            STZ_TRY(stz_map_intern_bytes(&pool, &clocks, clock, strlen(clock), &clock_index));
            if (clock_index == group_origins.count)
                STZ_TRY(STZ_PUSH(&pool, &group_origins, STZ_NO_TIME));
            int64_t *origin = &group_origins.items[clock_index];
            capture->time_origin = *origin = get_earlier_time(*origin, capture->time_origin);
        }
    }
    return NULL;
}

/*
 * Applies `capture->time_shift` to its catalog rows. Time 0 means "from the start" and is not
 * shifted. The sources lose their clock, because their times are no longer on it.
 */
static void shift_table_times(struct stz_reader *reader, const struct stz_input_capture *capture)
{
    STZ_EACH (id, &capture->id_maps[STZ_TABLE_SOURCES].catalog_ids) {
        struct stz_source *source = stz_reader_get_row(reader, STZ_TABLE_SOURCES, *id);
        source->clock = "";
        if (source->wall_origin &&
            __builtin_sub_overflow(source->wall_origin, capture->time_shift, &source->wall_origin))
            source->wall_origin = 0;
    }
    STZ_EACH (id, &capture->id_maps[STZ_TABLE_NAMES].catalog_ids) {
        struct stz_name *name = stz_reader_get_row(reader, STZ_TABLE_NAMES, *id);
        if (name->time)
            name->time += capture->time_shift;
    }
    STZ_EACH (id, &capture->id_maps[STZ_TABLE_LOADS].catalog_ids) {
        struct stz_load *load = stz_reader_get_row(reader, STZ_TABLE_LOADS, *id);
        if (load->time)
            load->time += capture->time_shift;
    }
}

/* Adds the chunk with the aligned `header` to the counts and the time range of `catalog`. */
static void add_chunk_to_totals(struct stz_catalog *catalog, const struct stz_chunk_header *header)
{
    catalog->chunk_count++;
    if (header->kind == STZ_CHUNK_FREES)
        catalog->free_count += header->row_count;
    if (header->kind != STZ_CHUNK_SAMPLES)
        return;
    catalog->sample_count += header->row_count;
    catalog->lacks_some_times |= (header->flags & STZ_CHUNK_HAS_UNTIMED_SAMPLES) != 0;
    if (header->first_time == STZ_NO_TIME)
        return;
    if (!catalog->has_times || header->first_time < catalog->first_time)
        catalog->first_time = header->first_time;
    catalog->last_time = STZ_MAX(catalog->last_time, header->last_time);
    catalog->has_times = true;
}

struct stz_error *stz_reader_align_captures(struct stz_reader *reader)
{
    compute_capture_origins(reader);
    STZ_TRY(unify_group_origins(reader));
    /* Aligning to the latest origin makes every shift nonnegative, so no time becomes negative. */
    struct stz_catalog *catalog = &reader->catalog;
    STZ_EACH (capture, &reader->captures)
        catalog->time_origin = STZ_MAX(catalog->time_origin, capture->time_origin);
    STZ_EACH (capture, &reader->captures) {
        if (capture->time_origin == STZ_NO_TIME || capture->time_origin == catalog->time_origin)
            continue;
        capture->time_shift = catalog->time_origin - capture->time_origin;
        shift_table_times(reader, capture);
    }
    STZ_EACH (chunk, &reader->chunks) {
        struct stz_chunk_header header = stz_reader_get_aligned_header(reader, chunk);
        if (!chunk->damaged)
            add_chunk_to_totals(catalog, &header);
    }
    return NULL;
}

struct stz_chunk_header stz_reader_get_aligned_header(const struct stz_reader *reader,
                                                      const struct stz_chunk *chunk)
{
    struct stz_chunk_header header = chunk->header;
    if (header.first_time != STZ_NO_TIME) {
        int64_t shift = stz_reader_get_capture(reader, chunk)->time_shift;
        header.first_time += shift;
        header.last_time += shift;
    }
    return header;
}
