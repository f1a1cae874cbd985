/* Creates a profile by validating its query, and implements its accessors. */
#include "analysis/filter_validation.h"
#include "analysis/profile_internal.h"
#include "analysis/query/context_filter.h"

#include <inttypes.h>

void stz_profile_destroy(struct stz_profile *profile)
{
    if (profile)
        stz_pool_deinit(&profile->pool);
}

/* Converts nanoseconds since the time origin to the catalog's clock, saturating at INT64_MAX. */
static int64_t add_time_origin(const struct stz_catalog *catalog, int64_t offset)
{
    int64_t time;
    return __builtin_add_overflow(catalog->time_origin, offset, &time) ? INT64_MAX : time;
}

static struct stz_error *set_window(struct stz_profile *profile)
{
    const struct stz_query *query = &profile->query;
    const struct stz_catalog *catalog = profile->catalog;
    if ((query->has_from || query->has_to) && !catalog->has_times && catalog->sample_count)
        return stz_error_create(STZ_ERROR_NOT_FOUND,
                                "the samples have no times, so they cannot be filtered by time");
    if (query->has_from && query->has_to && query->from > query->to)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "the time window ends before it starts: from is %" PRId64
                                " ns and to is %" PRId64 " ns",
                                query->from, query->to);
    profile->window.first = query->has_from ? add_time_origin(catalog, query->from) : 0;
    profile->window.last = query->has_to ? add_time_origin(catalog, query->to) : INT64_MAX;
    return NULL;
}

static struct stz_error *build_live_set(struct stz_profile *profile)
{
    STZ_TRY(stz_live_set_build_once(&profile->pool, profile->reader, profile->window.last,
                                    &profile->live_set));
    if (profile->live_set.may_track_frees)
        return NULL;
    return stz_error_create(STZ_ERROR_NOT_FOUND,
                            "cannot select live allocations: the capture does not track frees");
}

struct stz_error *stz_profile_create(struct stz_reader *reader, const struct stz_query *query,
                                     struct stz_profile **created_profile)
{
    STZ_AUTO(stz_profile) *profile = STZ_CREATE_OWNER(reader->pool.allocator, struct stz_profile);
    STZ_TRY(stz_check_allocation(profile));
    profile->reader = reader;
    profile->catalog = &reader->catalog;
    STZ_TRY(stz_options_copy_sized(query, &profile->query, sizeof profile->query));
    if (profile->query.kind > STZ_ALLOCATION_SAMPLES)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid stz_query.kind %" PRIu32
                                ": expected a stz_sample_kind value from 0 to %d",
                                profile->query.kind, STZ_ALLOCATION_SAMPLES);
    STZ_TRY(set_window(profile));
    STZ_TRY(stz_value_table_init(&profile->value_table, profile->catalog, &profile->query));
    profile->has_explicit_value = profile->query.value != NULL;
    profile->query.value = profile->query.unit = NULL; /* the strings belong to the caller */
    STZ_TRY(stz_query_copy_field_filters(&profile->pool, &profile->query));
    STZ_TRY(stz_query_validate_field_filters(reader, &profile->query));
    if (profile->query.live)
        STZ_TRY(build_live_set(profile));

    STZ_TRY(stz_address_map_init(&profile->address_map, &profile->pool, profile->catalog));
    stz_location_table_init(&profile->location_table, &profile->pool, reader, &profile->address_map,
                            &profile->query);
    *created_profile = STZ_MOVE(profile);
    return NULL;
}

int64_t stz_profile_get_absolute_weight(const struct stz_profile *profile)
{
    return profile->absolute_weight;
}

int64_t stz_profile_get_reference_weight(const struct stz_profile *profile)
{
    return profile->reference_weight;
}

struct stz_reader *stz_profile_reader(const struct stz_profile *profile)
{
    return profile->reader;
}

const struct stz_value_type *stz_profile_value(const struct stz_profile *profile)
{
    return &profile->value_table.types[profile->value_table.selected_index];
}

size_t stz_profile_values(const struct stz_profile *profile, const struct stz_value_type **values)
{
    *values = profile->value_table.types;
    return profile->value_table.count;
}

void stz_profile_get_excluded_samples(const struct stz_profile *profile,
                                      struct stz_excluded_samples *excluded)
{
    const struct stz_value_type *types = profile->value_table.types;
    *excluded = (struct stz_excluded_samples){.count = profile->value_exclusions.sample_count};
    for (uint64_t mask = profile->value_exclusions.type_mask; mask; mask &= mask - 1)
        excluded->value_names[excluded->value_count++] = types[__builtin_ctzll(mask) + 1].name;
    if (excluded->count && !excluded->value_count)
        excluded->value_names[excluded->value_count++] = types[0].name;
}

bool stz_profile_overlaps_chunk(const struct stz_profile *profile, const struct stz_chunk *chunk)
{
    if (!profile->query.has_from && !profile->query.has_to)
        return true;
    struct stz_chunk_header header = stz_reader_get_aligned_header(profile->reader, chunk);
    return header.first_time != STZ_NO_TIME && header.first_time <= profile->window.last &&
           header.last_time >= profile->window.first;
}

struct stz_error *stz_profile_locate(struct stz_profile *profile, struct stz_frame frame,
                                     int64_t time, struct stz_location *location)
{
    if (frame.process > profile->catalog->processes.count)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid stz_frame.process %" PRIu32
                                ": expected a process ID from 0 to %zu",
                                frame.process, profile->catalog->processes.count);
    struct stz_resolved_frame resolved_frame =
        stz_address_map_resolve_frame(&profile->address_map, frame, time).frame;
    struct stz_location_table *table = &profile->location_table;
    uint32_t location_id;
    STZ_TRY(stz_location_table_build_indexes(table, true));
    STZ_TRY(stz_location_table_intern_frame(table, &resolved_frame, &location_id));
    STZ_TRY(STZ_EXTEND(&profile->pool, &profile->cached_locations, (size_t)location_id + 1));
    struct stz_location *cached_location = &profile->cached_locations.items[location_id];
    if (!cached_location->code) {
        STZ_TRY(stz_location_table_describe_location(table, location_id, &profile->pool, location));
        *cached_location = *location;
    }
    /* A location is shared by all processes that map its code, but its address and load are not. */
    *location = *cached_location;
    location->address = location->address ? resolved_frame.address : 0;
    location->load = resolved_frame.load;
    return NULL;
}
