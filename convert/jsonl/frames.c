/*
 * What an address resolves to changes only when a load takes effect. So between two loads a frame
 * is looked up once, and a text is formatted once for all frames that resolve alike.
 */
#include "convert/jsonl/frames.h"

enum { CACHE_SIZE = 1 << 15 }; /* in entries */

/* Everything that the text of a frame depends on. */
struct text_key {
    uint64_t pc; /* 0 if it is synthetic */
    const struct stz_symbol *code;
    const struct stz_line *lines;
    stz_id module;
    uint16_t has_pc, is_exact;
};

struct stz_error *stz_jsonl_frames_init(struct stz_jsonl_frames *frames,
                                        struct stz_profile *profile)
{
    struct stz_pool *pool = &frames->pool;
    frames->profile = profile;
    frames->catalog = stz_reader_catalog(stz_profile_reader(profile));
    for (size_t id = 1; id <= frames->catalog->loads.count; id++)
        STZ_TRY(
            STZ_PUSH(pool, &frames->load_times, {(uint64_t)frames->catalog->loads.rows[id].time}));
    STZ_TRY(stz_radix_sort_entries(pool, &frames->load_times));
    STZ_TRY(STZ_NEW(pool, frames->cache, CACHE_SIZE));
    STZ_TRY(STZ_NEW(pool, frames->text_output, 1));
    frames->text_output->sink = stz_sink_from_memory(&frames->texts);
    return STZ_PUSH(pool, &frames->text_starts, 0);
}

void stz_jsonl_frames_deinit(struct stz_jsonl_frames *frames)
{
    stz_memory_sink_deinit(&frames->texts);
    stz_pool_deinit(&frames->pool);
}

static void write_source_position(struct stz_json *json, const struct stz_line *line)
{
    if (*line->file)
        stz_json_write_string(json, "file", line->file);
    if (line->line)
        stz_json_write_unsigned(json, "line", line->line);
}

static struct stz_error *append_text(struct stz_jsonl_frames *frames, const struct text_key *key,
                                     size_t line_count)
{
    struct stz_json *json = &(struct stz_json){frames->text_output, .after_value = true};
    stz_json_begin_object(json, NULL);
    if (key->has_pc)
        stz_json_write_address(json, "pc", key->pc);
    if (key->is_exact)
        stz_json_write_bool(json, "exact", true);
    stz_json_begin_array(json, "functions");
    for (size_t i = line_count; i-- > 0;)
        stz_json_write_string(json, NULL, key->lines[i].function->name);
    stz_json_end_array(json);
    if (line_count)
        write_source_position(json, &key->lines[line_count - 1]);
    if (line_count > 1) {
        stz_json_begin_array(json, "inlined_at");
        for (size_t i = line_count - 1; i-- > 0;) {
            stz_json_begin_object(json, NULL);
            write_source_position(json, &key->lines[i]);
            stz_json_end_object(json);
        }
        stz_json_end_array(json);
    }
    if (key->module)
        stz_json_write_string(json, "module", frames->catalog->modules.rows[key->module].path);
    if (key->code && key->code->guessed)
        stz_json_write_bool(json, "guessed", true);
    stz_json_end_object(json);
    STZ_TRY(stz_output_flush(frames->text_output));
    return STZ_PUSH(&frames->pool, &frames->text_starts, frames->texts.bytes.count);
}

static struct stz_error *intern_text(struct stz_jsonl_frames *frames, struct stz_frame frame,
                                     int64_t time, uint32_t *index)
{
    struct stz_location location;
    STZ_TRY(stz_profile_locate(frames->profile, frame, time, &location));
    bool has_pc = !stz_is_made_up(&frames->catalog->processes.rows[frame.process], frame.pc);
    struct text_key key = {
        .pc = has_pc ? frame.pc : 0,
        .code = location.code,
        .lines = location.line_count ? location.lines : NULL,
        .module = stz_location_get_module(frames->catalog, &location),
        .has_pc = has_pc,
        .is_exact = has_pc && frame.kind == STZ_PC_EXACT,
    };
    size_t previous_count = frames->keys.count;
    STZ_TRY(STZ_INTERN(&frames->pool, &frames->keys, &key, index));
    return *index == previous_count ? append_text(frames, &key, location.line_count) : NULL;
}

struct stz_error *stz_jsonl_frames_write_stack(struct stz_jsonl_frames *frames,
                                               const struct stz_sample *sample,
                                               struct stz_json *json)
{
    const stz_sort_entry_vector *loads = &frames->load_times;
    uint64_t epoch =
        1 + STZ_SEARCH(i, 0, loads->count, loads->items[i].key <= (uint64_t)sample->time);
    stz_json_begin_array(json, "stack");
    for (size_t i = 0; i < sample->depth; i++) {
        struct stz_frame frame = {sample->pcs[i], sample->context.process, sample->pc_kinds[i]};
        struct stz_jsonl_cached_frame *cached =
            &frames->cache[stz_hash_mix_word(frame.process, frame.pc) % CACHE_SIZE];
        if (cached->epoch != epoch || memcmp(&cached->frame, &frame, sizeof frame) != 0) {
            STZ_TRY(intern_text(frames, frame, sample->time, &cached->text_index));
            cached->frame = frame;
            cached->epoch = epoch;
        }
        const uint64_t *bounds = &frames->text_starts.items[cached->text_index];
        size_t start = bounds[0] + (i == 0 ? strlen(",") : 0);
        stz_output_write_bytes(json->out, frames->texts.bytes.items + start, bounds[1] - start);
    }
    stz_json_end_array(json);
    return NULL;
}
