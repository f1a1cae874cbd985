/*
 * The importer gives each code a range of synthetic addresses, and each of its inline stacks one
 * address in that range. This file maps those addresses to the same layout in the output.
 */
#include "tools/record/vm_service/sample_merger.h"

#define RANGE_SIZE (UINT64_C(1) << 32)

/*
 * Part of the importer's warning about a response that crosses the end of the ring buffer. For a
 * time window that is normal, and the isolate poller detects real losses.
 */
#define WRAP_WARNING_TEXT "sample buffer wrapped"

/* The state for one response. Its tables are the reader's; their IDs map to the writer's. */
struct translation {
    struct stz_pool pool;
    struct stz_vm_merger *merger;
    struct stz_reader *reader;
    const struct stz_catalog *catalog;
    const struct stz_vm_selection *selection;
    struct stz_vm_summary *summary;
    stz_id *function_ids, *position_ids;
    uint64_t *code_starts;           /* by the reader's code ID: its address in the response */
    struct stz_map addresses;        /* those of the response */
    stz_u64_vector output_addresses; /* by index in `addresses` */
    stz_u64_vector stack;
};

static void translation_deinit(struct translation *translation)
{
    stz_pool_deinit(&translation->pool);
}

void stz_vm_merger_deinit(struct stz_vm_merger *merger)
{
    stz_stack_builder_deinit(&merger->builder);
    stz_pool_deinit(&merger->pool);
}

/* Interns the key that consists of `numbers` and `text` in `map`. */
static struct stz_error *intern_key(struct stz_vm_merger *merger, struct stz_map *map,
                                    const uint32_t numbers[3], const char *text, uint32_t *index)
{
    merger->key.count = 0;
    STZ_TRY(STZ_APPEND(&merger->pool, &merger->key, numbers, 3 * sizeof *numbers));
    STZ_TRY(STZ_APPEND(&merger->pool, &merger->key, text, strlen(text)));
    return stz_map_intern_bytes(&merger->pool, map, merger->key.items, merger->key.count, index);
}

struct stz_error *stz_vm_merger_add_note(struct stz_vm_merger *merger, enum stz_note_kind kind,
                                         const char *text, bool *is_new)
{
    size_t known_count = merger->note_keys.count;
    uint32_t index;
    STZ_TRY(intern_key(merger, &merger->note_keys, (uint32_t[3]){kind}, text, &index));
    *is_new = index == known_count;
    struct stz_note note = {.source = merger->source, .kind = kind, .text = text};
    return *is_new ? stz_writer_add_note(merger->writer, &note) : NULL;
}

/* Copies the source and the process of the first response. */
static struct stz_error *begin_process(struct stz_vm_merger *merger,
                                       const struct stz_catalog *catalog)
{
    struct stz_process process = catalog->processes.rows[1];
    STZ_TRY(stz_writer_add_source(merger->writer, &catalog->sources.rows[process.source],
                                  &merger->source));
    process.source = merger->source;
    STZ_TRY(stz_writer_add_process(merger->writer, &process, &merger->process));
    stz_stack_builder_init(&merger->builder, merger->writer, merger->process, RANGE_SIZE);
    return NULL;
}

/* ---- Tables ---- */

static struct stz_error *translate_functions_and_positions(struct translation *translation)
{
    const struct stz_catalog *catalog = translation->catalog;
    struct stz_writer *writer = translation->merger->writer;
    STZ_TRY(STZ_NEW(&translation->pool, translation->function_ids, catalog->functions.count + 1));
    STZ_TRY(STZ_NEW(&translation->pool, translation->position_ids, catalog->positions.count + 1));
    for (stz_id id = 1; id <= catalog->functions.count; id++)
        STZ_TRY(stz_writer_add_function(writer, &catalog->functions.rows[id],
                                        &translation->function_ids[id]));
    for (stz_id id = 1; id <= catalog->positions.count; id++) {
        struct stz_position position = catalog->positions.rows[id];
        position.caller = translation->position_ids[position.caller];
        position.function = translation->function_ids[position.function];
        STZ_TRY(stz_writer_add_position(writer, &position, &translation->position_ids[id]));
    }
    return NULL;
}

/* Writes the reader's code `id` if it is new, and stores its index in `code_ranges`. */
static struct stz_error *intern_code(struct translation *translation, stz_id id, uint32_t *index)
{
    struct stz_vm_merger *merger = translation->merger;
    struct stz_code code = translation->catalog->codes.rows[id];
    code.function = translation->function_ids[code.function];
    STZ_TRY(intern_key(merger, &merger->code_keys,
                       (uint32_t[3]){code.function, code.kind, code.flags}, code.name, index));
    if (*index < merger->code_ranges.count)
        return NULL;
    struct stz_position_range range = {0};
    STZ_TRY(stz_stack_builder_add_code(&merger->builder, code, &range.code, &range.address));
    return STZ_PUSH(&merger->pool, &merger->code_ranges, range);
}

/* Stores the output address of `position`, a writer's ID or 0, in the code at `code_index`. */
static struct stz_error *intern_frame(struct stz_vm_merger *merger, uint32_t code_index,
                                      stz_id position, uint64_t *address)
{
    uint64_t key = (uint64_t)code_index << 32 | position;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&merger->pool, &merger->frame_keys, &key, &index));
    if (index == merger->frame_addresses.count) {
        struct stz_position_range *range = &merger->code_ranges.items[code_index];
        struct stz_interval interval = {range->code, position, .size = 1};
        if (position) {
            interval.offset = ++range->used_size;
            STZ_TRY(stz_writer_add_interval(merger->writer, &interval));
        }
        STZ_TRY(
            STZ_PUSH(&merger->pool, &merger->frame_addresses, range->address + interval.offset));
    }
    *address = merger->frame_addresses.items[index];
    return NULL;
}

/* Maps the byte at `offset` of the reader's `code`, which has the reader's `position`. */
static struct stz_error *translate_address(struct translation *translation, stz_id code,
                                           uint64_t offset, stz_id position)
{
    uint64_t address = translation->code_starts[code] + offset;
    uint32_t code_index, index;
    STZ_TRY(intern_code(translation, code, &code_index));
    STZ_TRY(STZ_INTERN(&translation->pool, &translation->addresses, &address, &index));
    STZ_TRY(STZ_EXTEND(&translation->pool, &translation->output_addresses, (size_t)index + 1));
    return intern_frame(translation->merger, code_index, translation->position_ids[position],
                        &translation->output_addresses.items[index]);
}

static struct stz_error *translate_addresses(struct translation *translation)
{
    const struct stz_catalog *catalog = translation->catalog;
    STZ_TRY(STZ_NEW(&translation->pool, translation->code_starts, catalog->codes.count + 1));
    for (stz_id id = 1; id <= catalog->loads.count; id++) {
        const struct stz_load *load = &catalog->loads.rows[id];
        translation->code_starts[load->code] = load->address;
        STZ_TRY(translate_address(translation, load->code, 0, 0));
    }
    for (stz_id id = 1; id <= catalog->intervals.count; id++) {
        const struct stz_interval *interval = &catalog->intervals.rows[id];
        STZ_TRY(
            translate_address(translation, interval->code, interval->offset, interval->position));
    }
    return NULL;
}

static struct stz_error *copy_notes(struct translation *translation)
{
    for (stz_id id = 1; id <= translation->catalog->notes.count; id++) {
        const struct stz_note *note = &translation->catalog->notes.rows[id];
        if (!strstr(note->text, WRAP_WARNING_TEXT))
            STZ_TRY(
                stz_vm_merger_add_note(translation->merger, note->kind, note->text, &(bool){0}));
    }
    return NULL;
}

/* ---- Samples ---- */

/* Replaces `*number`, a tag of `kind` in the reader's `process`, with its output number. */
static struct stz_error *translate_tag(struct translation *translation, enum stz_name_kind kind,
                                       stz_id process, uint64_t *number)
{
    struct stz_vm_merger *merger = translation->merger;
    const struct stz_name *tag =
        stz_reader_find_name(translation->reader, kind, process, *number, 0);
    *number = 0;
    if (!tag)
        return NULL;
    size_t known_count = merger->tag_keys.count;
    uint32_t index;
    STZ_TRY(intern_key(merger, &merger->tag_keys, (uint32_t[3]){kind, tag->tag_class}, tag->text,
                       &index));
    *number = (uint64_t)index + 1;
    struct stz_name name = {kind, merger->source, 0, tag->tag_class, *number, tag->text};
    return index == known_count ? stz_writer_add_name(merger->writer, &name) : NULL;
}

static struct stz_error *write_sample(struct translation *translation, struct stz_sample sample)
{
    struct stz_vm_merger *merger = translation->merger;
    struct stz_context *context = &sample.context;
    STZ_TRY(translate_tag(translation, STZ_NAME_VM_TAG, context->process, &context->vm_tag));
    STZ_TRY(translate_tag(translation, STZ_NAME_USER_TAG, context->process, &context->user_tag));
    context->isolate = translation->selection->isolate;

    struct stz_value values[STZ_MAX_VALUE_TYPES];
    for (size_t i = 0; i < sample.value_count; i++) {
        values[i] = sample.values[i];
        STZ_TRY(stz_writer_add_value_type(merger->writer,
                                          &translation->catalog->value_types.rows[values[i].type],
                                          &values[i].type));
    }
    sample.values = values;

    STZ_TRY(STZ_RESIZE(&translation->pool, &translation->stack, sample.depth));
    for (size_t i = 0; i < sample.depth; i++) {
        uint32_t index = STZ_FIND(&translation->addresses, &sample.pcs[i]);
        if (index == STZ_NO_INDEX)
            return STZ_MALFORMED("a frame is not in the functions or codes of the response");
        translation->stack.items[i] = translation->output_addresses.items[index];
    }
    translation->summary->sample_count++;
    return stz_stack_builder_add_sample(&merger->builder, translation->stack.items, sample.depth,
                                        &sample);
}

/* Returns the output number of the class `id`, or 0 if it is not traced. */
static uint64_t find_class_number(const stz_vm_class_vector *classes, uint64_t id)
{
    STZ_EACH (traced_class, classes)
        if (traced_class->id == id)
            return traced_class->number;
    return 0;
}

/*
 * A running isolate serves a request in an interrupt. An idle one has no Dart frames, so its stack
 * is at most the native leaf.
 */
static bool is_serving_request(const struct translation *translation,
                               const struct stz_sample *sample)
{
    const struct stz_vm_selection *selection = translation->selection;
    bool is_in_range = false;
    for (size_t i = 0; i < STZ_COUNT_OF(selection->request_ranges); i++)
        is_in_range |= sample->time >= selection->request_ranges[i].start &&
                       sample->time < selection->request_ranges[i].end;
    if (!is_in_range)
        return false;
    const struct stz_name *tag = stz_reader_find_name(
        translation->reader, STZ_NAME_VM_TAG, sample->context.process, sample->context.vm_tag, 0);
    return tag && (strcmp(tag->text, "DRT_InterruptOrStackOverflow") == 0 ||
                   strcmp(tag->text, "DRT_StackOverflow") == 0 ||
                   (sample->depth <= 1 && strcmp(tag->text, "VM") == 0));
}

static struct stz_error *select_sample(void *context, const struct stz_sample *original)
{
    struct translation *translation = context;
    const struct stz_vm_selection *selection = translation->selection;
    struct stz_vm_summary *summary = translation->summary;
    struct stz_sample sample = *original;
    summary->has_previous_sample |= sample.time <= selection->previous_time;
    if (sample.time <= selection->previous_time)
        return NULL;
    summary->last_time = STZ_MAX(summary->last_time, sample.time);
    summary->slot_count += 1 + (sample.depth ? sample.depth - 1 : 0) / STZ_VM_FRAMES_PER_SLOT;
    if (sample.context.flags & STZ_SAMPLE_ALLOCATION) {
        sample.context.class_id = find_class_number(selection->classes, sample.context.class_id);
        if (!sample.context.class_id)
            return NULL;
    } else if (is_serving_request(translation, &sample)) {
        return NULL;
    }
    return write_sample(translation, sample);
}

struct stz_error *stz_vm_merger_add_response(struct stz_vm_merger *merger,
                                             struct stz_reader *reader,
                                             const struct stz_vm_selection *selection,
                                             struct stz_vm_summary *summary)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    STZ_SCOPED(translation) translation = {.merger = merger,
                                           .reader = reader,
                                           .catalog = catalog,
                                           .selection = selection,
                                           .summary = summary};
    *summary = (struct stz_vm_summary){.last_time = selection->previous_time};
    if (catalog->processes.count != 1)
        return STZ_MALFORMED("the response has %zu lists of samples, expected 1",
                             catalog->processes.count);
    if (!merger->process)
        STZ_TRY(begin_process(merger, catalog));
    STZ_TRY(translate_functions_and_positions(&translation));
    STZ_TRY(translate_addresses(&translation));
    STZ_TRY(copy_notes(&translation));
    return stz_reader_visit(reader, (struct stz_visitor){select_sample, NULL, &translation});
}
