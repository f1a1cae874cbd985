/*
 * All tables share one map. Clearing a sequence's tables increments its generation, which is part
 * of every key.
 */
#include "convert/dart/interned_data.h"
#include "util/limit_check.h"

#include <ctype.h>

enum { SEQUENCE_CLEARED = 1 }; /* in sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED */

enum table { FUNCTION_NAMES, FRAMES, CALLSTACKS, BUILD_IDS, PATHS, MAPPINGS };

struct key {
    uint32_t sequence_index, generation;
    uint64_t table, id;
};

void stz_interned_data_init(struct stz_interned_data *interned, struct stz_snapshots *snapshots)
{
    *interned = (struct stz_interned_data){.snapshots = snapshots};
}

static struct stz_pool *get_pool(const struct stz_interned_data *interned)
{
    return &interned->snapshots->writer->pool;
}

static struct key make_key(const struct stz_interned_data *interned, enum table table, uint64_t id)
{
    return (struct key){
        .sequence_index = interned->sequence_index,
        .generation = interned->generations.items[interned->sequence_index],
        .table = table,
        .id = id,
    };
}

static struct stz_error *set_entry(struct stz_interned_data *interned, enum table table,
                                   uint64_t id, struct stz_interned_entry entry)
{
    struct key key = make_key(interned, table, id);
    uint32_t index;
    STZ_TRY(STZ_INTERN(get_pool(interned), &interned->keys, &key, &index));
    STZ_TRY(STZ_EXTEND(get_pool(interned), &interned->entries, interned->keys.count));
    interned->entries.items[index] = entry;
    return NULL;
}

/* Returns NULL if `id` is not defined in the current sequence. */
static struct stz_interned_entry *find_entry(const struct stz_interned_data *interned,
                                             enum table table, uint64_t id)
{
    struct key key = make_key(interned, table, id);
    uint32_t index = STZ_FIND(&interned->keys, &key);
    return index == STZ_NO_INDEX ? NULL : &interned->entries.items[index];
}

/* Returns "" if `id` is not defined in the current sequence. */
static const char *find_string(const struct stz_interned_data *interned, enum table table,
                               uint64_t id)
{
    const struct stz_interned_entry *entry = find_entry(interned, table, id);
    return entry ? entry->text : "";
}

static struct stz_error *add_strings(struct stz_interned_data *interned, enum table table,
                                     StzPerfetto__Text *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = strings[i]->text ? strings[i]->text : "";
        STZ_TRY(stz_value_check_limit("name length", strlen(text), STZ_MAX_NAME_LENGTH));
        STZ_TRY(stz_check_allocation(text = stz_pool_duplicate_string(get_pool(interned), text)));
        STZ_TRY(
            set_entry(interned, table, strings[i]->id, (struct stz_interned_entry){.text = text}));
    }
    return NULL;
}

static struct stz_error *add_callstack(struct stz_interned_data *interned,
                                       const StzPerfetto__Callstack *callstack)
{
    size_t depth = callstack->n_frame_ids;
    STZ_TRY(stz_value_check_limit("stack depth", depth, STZ_MAX_STACK_DEPTH));
    struct stz_interned_entry entry = {.callstack.depth = depth};
    STZ_TRY(STZ_NEW(get_pool(interned), entry.callstack.frames, depth));
    for (size_t i = 0; i < depth; i++)
        entry.callstack.frames[i] = callstack->frame_ids[depth - 1 - i];
    return set_entry(interned, CALLSTACKS, callstack->id, entry);
}

static struct stz_error *add_entries(struct stz_interned_data *interned,
                                     const StzPerfetto__InternedData *data)
{
    STZ_TRY(add_strings(interned, FUNCTION_NAMES, data->function_names, data->n_function_names));
    STZ_TRY(add_strings(interned, BUILD_IDS, data->build_ids, data->n_build_ids));
    STZ_TRY(add_strings(interned, PATHS, data->paths, data->n_paths));
    for (size_t i = 0; i < data->n_mappings; i++) {
        const StzPerfetto__Mapping *mapping = data->mappings[i];
        uint64_t path_id = mapping->n_path_ids ? mapping->path_ids[mapping->n_path_ids - 1] : 0;
        struct stz_interned_entry entry = {
            .mapping = {path_id, mapping->build_id_id, mapping->end - mapping->start}};
        STZ_TRY(set_entry(interned, MAPPINGS, mapping->id, entry));
    }
    for (size_t i = 0; i < data->n_frames; i++) {
        const StzPerfetto__Frame *frame = data->frames[i];
        struct stz_interned_entry entry = {
            .frame = {frame->function_name_id, frame->mapping_id, frame->offset}};
        STZ_TRY(set_entry(interned, FRAMES, frame->id, entry));
    }
    for (size_t i = 0; i < data->n_callstacks; i++)
        STZ_TRY(add_callstack(interned, data->callstacks[i]));
    return NULL;
}

struct stz_error *stz_interned_data_add_packet(struct stz_interned_data *interned,
                                               const StzPerfetto__Packet *packet)
{
    STZ_TRY(STZ_INTERN(get_pool(interned), &interned->sequence_ids, &packet->sequence_id,
                       &interned->sequence_index));
    STZ_TRY(STZ_EXTEND(get_pool(interned), &interned->generations, interned->sequence_ids.count));
    if (packet->sequence_flags & SEQUENCE_CLEARED)
        interned->generations.items[interned->sequence_index]++;
    return packet->interned_data ? add_entries(interned, packet->interned_data) : NULL;
}

/* Removes a final ":NUMBER" from `text`, and returns the number, or 0 if there is none. */
static uint32_t strip_number_suffix(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !isdigit((unsigned char)colon[1]) || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* `location` is "URL:LINE:COLUMN", or empty. */
static struct stz_error *resolve_named_frame(struct stz_dart_writer *writer, const char *name,
                                             const char *location, uint64_t *address)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    char *url = stz_pool_duplicate_string(&scratch, location);
    STZ_TRY(stz_check_allocation(url));
    struct stz_function function = {*name ? name : STZ_DART_UNKNOWN_FUNCTION, .file = url};
    function.column = strip_number_suffix(url);
    function.line = strip_number_suffix(url);
    return stz_dart_writer_intern_frame(writer, function, address);
}

/*
 * Sets the address of a frame. A JIT frame has a name, and a mapping without a size whose path is
 * the source location. An AOT frame has no name, but an offset in a snapshot's mapping.
 */
static struct stz_error *resolve_frame(struct stz_interned_data *interned,
                                       struct stz_interned_entry *entry)
{
    const struct stz_interned_entry *mapping =
        find_entry(interned, MAPPINGS, entry->frame.mapping_id);
    const char *name = find_string(interned, FUNCTION_NAMES, entry->frame.name_id);
    const char *path = mapping ? find_string(interned, PATHS, mapping->mapping.path_id) : "";
    if (!mapping || !mapping->mapping.size)
        return resolve_named_frame(interned->snapshots->writer, name, path, &entry->address);
    if (*name || entry->frame.offset >= STZ_MIN(mapping->mapping.size, STZ_DART_RANGE_SIZE))
        return resolve_named_frame(interned->snapshots->writer, name, "", &entry->address);
    struct stz_snapshot_mapping snapshot_mapping = {
        path, find_string(interned, BUILD_IDS, mapping->mapping.build_id_id),
        mapping->mapping.size};
    return stz_snapshots_resolve_address(interned->snapshots, &snapshot_mapping,
                                         entry->frame.offset, &entry->address);
}

static STZ_RETURNS_ERROR create_undefined_error(const char *table_name, uint64_t id)
{
    return STZ_MALFORMED("%s %" PRIu64 " is not defined", table_name, id);
}

struct stz_error *stz_interned_data_resolve_callstack(struct stz_interned_data *interned,
                                                      uint64_t id, const uint64_t **addresses,
                                                      size_t *depth)
{
    struct stz_interned_entry *entry = find_entry(interned, CALLSTACKS, id);
    if (!entry)
        return create_undefined_error("call stack", id);
    uint64_t *frames = entry->callstack.frames;
    for (size_t i = entry->is_resolved ? 0 : entry->callstack.depth; i-- > 0;) {
        struct stz_interned_entry *frame = find_entry(interned, FRAMES, frames[i]);
        if (!frame)
            return create_undefined_error("frame", frames[i]);
        if (!frame->is_resolved)
            STZ_TRY(resolve_frame(interned, frame));
        frame->is_resolved = true;
        frames[i] = frame->address;
    }
    entry->is_resolved = true;
    *addresses = frames;
    *depth = entry->callstack.depth;
    return NULL;
}
