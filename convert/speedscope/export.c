/*
 * Exports speedscope's JSON. Every sample repeats its stack, so consecutive samples with the same
 * stack become one, and the text of a stack reuses the prefix that it shares with the previous one.
 */
#include "convert/speedscope/export.h"

#include "convert/thread_samples.h"
#include "util/text/json_writer.h"

#include <inttypes.h>

static const char *const unit_names[] = {
    [STZ_QUANTITY_OTHER] = "none",
    [STZ_QUANTITY_TIME] = "nanoseconds",
    [STZ_QUANTITY_SIZE] = "bytes",
};

/* A frame's index and a comma. The fixed size makes it fast to copy. */
struct frame_text {
    char bytes[15];
    uint8_t size;
};

/* A frame that is in the stack buffer. */
struct cached_frame {
    uint32_t node;
    size_t end; /* the offset in the buffer after the frame's comma */
};

struct exporter {
    struct stz_pool pool;
    struct stz_thread_samples samples;
    struct stz_json json;
    struct frame_text *frame_texts; /* by frame */
    STZ_VECTOR(char) stack_text;
    STZ_VECTOR(struct cached_frame) cached_frames; /* those of `stack_text`, outermost first */
    stz_u32_vector pending_nodes;                  /* to be appended to it, leaf first */
};

static void exporter_deinit(struct exporter *exporter)
{
    stz_thread_samples_deinit(&exporter->samples);
    stz_pool_deinit(&exporter->pool);
}

static struct stz_error *reject_negative_weights(const struct stz_thread_samples *samples)
{
    char buffer[STZ_AMOUNT_SIZE];
    STZ_EACH (thread, &samples->threads)
        for (size_t i = 0; i < thread->sample_count; i++)
            if (thread->samples[i].weight < 0)
                return stz_error_create(
                    STZ_ERROR_LIMIT,
                    "a sample's weight is %s, below speedscope's limit of 0; the formats firefox "
                    "and pprof have negative weights",
                    stz_amount_format(thread->samples[i].weight, samples->value_type.decimals,
                                      buffer));
    return NULL;
}

static struct stz_error *write_frames(struct exporter *exporter)
{
    struct stz_json *json = &exporter->json;
    const struct stz_map *frames = &exporter->samples.frames;
    STZ_TRY(STZ_NEW(&exporter->pool, exporter->frame_texts, frames->count));
    stz_json_begin_object(json, "shared");
    stz_json_begin_array(json, "frames");
    for (size_t i = 0; i < frames->count; i++) {
        uint32_t index = STZ_KEYS(frames, struct stz_exported_frame)[i].function;
        const struct stz_exported_function *function = &exporter->samples.functions.items[index];
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "name", function->name);
        if (*function->symbol->file)
            stz_json_write_string(json, "file", function->symbol->file);
        if (function->symbol->line)
            stz_json_write_unsigned(json, "line", function->symbol->line);
        stz_json_end_object(json);

        char buffer[STZ_AMOUNT_SIZE];
        struct frame_text *text = &exporter->frame_texts[i];
        char *end = stpcpy(text->bytes, stz_amount_format((int64_t)i, 0, buffer));
        *end++ = ',';
        text->size = (uint8_t)(end - text->bytes);
    }
    stz_json_end_array(json);
    stz_json_end_object(json);
    return NULL;
}

/* Changes `stack_text` to the stack of `node`, with a comma after each frame. */
static struct stz_error *format_stack(struct exporter *exporter, uint32_t node)
{
    struct stz_pool *pool = &exporter->pool;
    const struct stz_exported_node *nodes =
        STZ_KEYS(&exporter->samples.nodes, struct stz_exported_node);
    size_t depth = exporter->cached_frames.count;
    exporter->pending_nodes.count = 0;
    for (; node != STZ_NO_INDEX; node = nodes[node].parent) {
        while (depth && exporter->cached_frames.items[depth - 1].node > node)
            depth--;
        if (depth && exporter->cached_frames.items[depth - 1].node == node)
            break;
        STZ_TRY(STZ_PUSH(pool, &exporter->pending_nodes, node));
    }
    depth = node == STZ_NO_INDEX ? 0 : depth;
    size_t size = depth ? exporter->cached_frames.items[depth - 1].end : 0;
    size_t pending_count = exporter->pending_nodes.count;
    STZ_TRY(STZ_RESIZE(pool, &exporter->cached_frames, depth + pending_count));
    STZ_TRY(
        STZ_RESERVE(pool, &exporter->stack_text, size + pending_count * sizeof(struct frame_text)));
    while (pending_count) {
        node = exporter->pending_nodes.items[--pending_count];
        const struct frame_text *text = &exporter->frame_texts[nodes[node].frame];
        memcpy(exporter->stack_text.items + size, text, sizeof *text);
        size += text->size;
        exporter->cached_frames.items[depth++] = (struct cached_frame){node, size};
    }
    exporter->stack_text.count = size;
    return NULL;
}

/* Merges each run of samples of `thread` that have the same stack. Returns their total weight. */
static int64_t merge_equal_samples(struct stz_exported_thread *thread)
{
    struct stz_exported_sample *samples = thread->samples;
    size_t count = 0;
    int64_t total = 0;
    for (size_t i = 0; i < thread->sample_count; i++) {
        total += samples[i].weight;
        if (count && samples[count - 1].leaf == samples[i].leaf)
            samples[count - 1].weight += samples[i].weight;
        else
            samples[count++] = samples[i];
    }
    thread->sample_count = count;
    return total;
}

/* Returns the name of the profile of `thread` in py-spy's notation, or NULL when out of memory. */
static const char *format_profile_name(struct stz_pool *pool,
                                       const struct stz_exported_thread *thread)
{
    const char *name = *thread->name ? thread->name : thread->process_name;
    if (thread->pid)
        return stz_pool_format_string(pool, "Process %" PRIu32 " Thread %" PRIu64 " \"%s\"",
                                      thread->pid, thread->tid, name);
    if (thread->tid)
        return stz_pool_format_string(pool, "Thread %" PRIu64 " \"%s\"", thread->tid, name);
    return *name ? name : "all samples";
}

static struct stz_error *write_profile(struct exporter *exporter,
                                       struct stz_exported_thread *thread)
{
    struct stz_json *json = &exporter->json;
    uint32_t decimals = exporter->samples.value_type.decimals;
    const char *name = format_profile_name(&exporter->pool, thread);
    STZ_TRY(stz_check_allocation(name));
    stz_json_begin_object(json, NULL);
    stz_json_write_string(json, "type", "sampled");
    stz_json_write_string(json, "name", name);
    stz_json_write_string(json, "unit", unit_names[exporter->samples.quantity]);
    stz_json_write_unsigned(json, "startValue", 0);
    stz_json_write_amount(json, "endValue", merge_equal_samples(thread), decimals);
    stz_json_begin_array(json, "weights");
    for (size_t i = 0; i < thread->sample_count; i++)
        stz_json_write_amount(json, NULL, thread->samples[i].weight, decimals);
    stz_json_end_array(json);
    stz_json_begin_array(json, "samples");
    for (size_t i = 0; i < thread->sample_count && !json->out->error; i++) {
        STZ_TRY(format_stack(exporter, thread->samples[i].leaf));
        stz_json_begin_array(json, NULL);
        if (exporter->stack_text.count)
            stz_output_write_bytes(json->out, exporter->stack_text.items,
                                   exporter->stack_text.count - strlen(","));
        stz_json_end_array(json);
    }
    stz_json_end_array(json);
    stz_json_end_object(json);
    return NULL;
}

struct stz_error *stz_speedscope_export(struct stz_profile *profile,
                                        const struct stz_export_options *options,
                                        struct stz_sink sink)
{
    (void)options;
    STZ_SCOPED(stz_output) output = {.sink = sink};
    STZ_SCOPED(exporter) exporter = {.json = {&output}};
    struct stz_json *json = &exporter.json;
    STZ_TRY(stz_thread_samples_init(&exporter.samples, profile, STZ_DETAIL_FUNCTIONS));
    STZ_TRY(reject_negative_weights(&exporter.samples));
    stz_json_begin_object(json, NULL);
    stz_json_write_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    stz_json_write_string(json, "exporter", "Sampletrie");
    stz_json_write_string(json, "name", exporter.samples.value_type.name);
    STZ_TRY(write_frames(&exporter));
    stz_json_begin_array(json, "profiles");
    STZ_EACH (thread, &exporter.samples.threads)
        STZ_TRY(write_profile(&exporter, thread));
    stz_json_end_array(json);
    stz_json_end_object(json);
    stz_json_end_line(json);
    return stz_output_flush(&output);
}
