/* Writes the functions, codes and loads of sampled generated code. See jit.h. */
#include "convert/perf_records/jit.h"

#include "native/dart_name.h"

/* Identifies a load that was passed to the writer. */
struct load_key {
    uint64_t list_address;
    uint64_t item_index; /* a code index if the list has times, or else a segment index */
    uint64_t process_id;
    /* When the last file in the range was unmapped. The load is repeated whenever this changes. */
    int64_t file_unmap_time;
};

struct live_address {
    uint64_t process_id, address;
};

void stz_perf_jit_init(struct stz_perf_jit *jit, struct stz_perf_tasks *tasks)
{
    *jit = (struct stz_perf_jit){.tasks = tasks};
}

void stz_perf_jit_deinit(struct stz_perf_jit *jit)
{
    STZ_EACH (files, &jit->process_files)
        stz_perf_jit_files_deinit(files);
    stz_perf_code_list_deinit(&jit->kernel_codes);
}

struct stz_error *stz_perf_jit_handle_ksymbol(struct stz_perf_jit *jit,
                                              struct stz_perf_record *record, int64_t time)
{
    struct stz_cursor *body = &record->body;
    struct stz_perf_code code = {.address = stz_cursor_read_u64(body), .time = time};
    code.size = stz_cursor_read_u32(body);
    stz_cursor_read_u16(body); /* ksym_type */
    uint16_t flags = stz_cursor_read_u16(body);
    const char *name = stz_cursor_read_string(body);
    if (body->overrun || flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        return NULL;
    STZ_TRY(
        stz_perf_code_list_intern_name(&jit->kernel_codes, name, strlen(name), &code.name_index));
    return stz_perf_code_list_add_code(&jit->kernel_codes, code);
}

static struct stz_error *load_code_list(struct stz_perf_jit *jit, stz_id process_id,
                                        struct stz_perf_code_list **list)
{
    struct stz_perf_session *session = jit->tasks->session;
    STZ_TRY(STZ_EXTEND(&session->pool, &jit->process_files, (size_t)process_id + 1));
    return stz_perf_jit_files_load_list(&jit->process_files.items[process_id], session,
                                        &jit->tasks->processes.items[process_id], list);
}

/* ---- Writing loads ---- */

/* Writes the line table of `entry` of `list` for the code `code_id` of `function_id`. */
static struct stz_error *emit_lines(struct stz_writer *writer,
                                    const struct stz_perf_code_list *list,
                                    const struct stz_perf_code *entry, stz_id function_id,
                                    stz_id code_id)
{
    for (uint32_t i = 0; i < entry->line_count; i++) {
        const struct stz_perf_code_line *line = &list->lines.items[entry->first_line_index + i];
        uint64_t end =
            i + 1 < entry->line_count ? STZ_MIN(line[1].offset, entry->size) : entry->size;
        if (line->offset >= end)
            continue;
        size_t size;
        struct stz_position position = {
            .function = function_id,
            .file = stz_map_get_key_bytes(&list->file_names, line->file_index, &size),
            .line = line->line,
        };
        struct stz_interval range = {code_id, .offset = line->offset, .size = end - line->offset};
        STZ_TRY(stz_writer_add_position(writer, &position, &range.position));
        STZ_TRY(stz_writer_add_interval(writer, &range));
    }
    return NULL;
}

/* Adds a function and a code for `entry` of `list` to the writer, and stores the code's id. */
static struct stz_error *emit_code(struct stz_perf_jit *jit, const struct stz_perf_code_list *list,
                                   struct stz_perf_code *entry, bool is_ambiguous)
{
    STZ_SCOPED(stz_pool) name_pool = {0};
    struct stz_writer *writer = jit->tasks->session->writer;
    size_t length;
    const char *name = stz_map_get_key_bytes(&list->names, entry->name_index, &length);
    struct stz_function function = {.name = stz_pool_copy_string(&name_pool, name, length)};
    struct stz_code code = {.size = entry->size,
                            .kind = list == &jit->kernel_codes ? STZ_CODE_NATIVE : STZ_CODE_MANAGED,
                            .flags = is_ambiguous ? STZ_CODE_GUESSED : 0};
    STZ_TRY(stz_check_allocation(function.name));
    STZ_TRY(stz_dart_name_decode_function(&name_pool, &list->names, &function, &code.flags));
    STZ_TRY(stz_writer_add_function(writer, &function, &code.function));
    STZ_TRY(stz_writer_add_code(writer, &code, &entry->writer_ids[is_ambiguous]));
    return emit_lines(writer, list, entry, code.function, entry->writer_ids[is_ambiguous]);
}

/*
 * Code without a time applies whenever no file is mapped at its address. So this unloads it when
 * the first file is mapped, and repeats `load` when the last one is unmapped.
 */
static struct stz_error *unload_while_files_mapped(struct stz_writer *writer, struct stz_load load,
                                                   struct stz_mapping_bounds file_bounds)
{
    struct stz_load unload = {.kind = STZ_UNLOAD_CODE,
                              .process = load.process,
                              .time = file_bounds.from,
                              .address = file_bounds.start,
                              .size = file_bounds.end - file_bounds.start};
    STZ_TRY(stz_writer_add_load(writer, &unload));
    load.time = file_bounds.until;
    return file_bounds.until == INT64_MAX ? NULL : stz_writer_add_load(writer, &load);
}

/*
 * Completes `load`, which has a process, a time and an address range, with the code of `match`, and
 * writes it. Does nothing if it was already written for `item_index` (see struct load_key).
 */
static struct stz_error *emit_load(struct stz_perf_jit *jit, struct stz_perf_code_list *list,
                                   size_t item_index, struct stz_perf_code_match match,
                                   struct stz_load load)
{
    struct stz_perf_session *session = jit->tasks->session;
    struct stz_mapping_bounds file_bounds = {0};
    if (!list->has_times && list != &jit->kernel_codes)
        file_bounds = stz_address_space_get_mapping_bounds(session->address_space, load.process,
                                                           load.address, load.address + load.size);
    struct load_key key = {
        .list_address = (uintptr_t)list,
        .item_index = item_index,
        .process_id = load.process,
        .file_unmap_time = file_bounds.until,
    };
    size_t previous_count = jit->emitted_loads.count;
    uint32_t key_index;
    STZ_TRY(STZ_INTERN(&session->pool, &jit->emitted_loads, &key, &key_index));
    if (key_index < previous_count)
        return NULL;

    struct stz_perf_code *code = &list->codes.items[match.code_number - 1];
    if (!code->writer_ids[match.is_ambiguous])
        STZ_TRY(emit_code(jit, list, code, match.is_ambiguous));
    load.kind = STZ_LOAD_CODE;
    load.code = code->writer_ids[match.is_ambiguous];
    load.offset = load.address - code->address;
    STZ_TRY(stz_writer_add_load(session->writer, &load));
    return file_bounds.end ? unload_while_files_mapped(session->writer, load, file_bounds) : NULL;
}

/*
 * For a list with times: writes each code that contains one of `jit->addresses` and was loaded by
 * `last_time`. The analysis selects among overlapping codes by the time of the sample.
 */
static struct stz_error *emit_timed_loads(struct stz_perf_jit *jit, struct stz_perf_code_list *list,
                                          stz_id process_id, int64_t last_time)
{
    for (uint32_t i = 0; i < list->codes.count; i++) {
        const struct stz_perf_code *code = &list->codes.items[i];
        size_t address_index = stz_perf_addresses_find_lower_bound(&jit->addresses, code->address);
        if (code->time > last_time || address_index == jit->addresses.count ||
            jit->addresses.items[address_index] - code->address >= code->size)
            continue;
        struct stz_load load = {.process = process_id,
                                .time = code->time,
                                .address = code->address,
                                .size = code->size};
        STZ_TRY(emit_load(jit, list, i, (struct stz_perf_code_match){.code_number = i + 1}, load));
    }
    return NULL;
}

/* For a list without times: writes each segment that contains one of `jit->addresses`. */
static struct stz_error *emit_segment_loads(struct stz_perf_jit *jit,
                                            struct stz_perf_code_list *list, stz_id process_id)
{
    uint64_t segment_end = 0;
    STZ_EACH (address, &jit->addresses) {
        if (*address < segment_end)
            continue;
        size_t segment_index;
        struct stz_perf_code_match match =
            stz_perf_code_list_find_code(list, *address, &segment_index);
        if (!match.code_number)
            continue;
        uint64_t segment_start = list->boundaries.items[segment_index];
        segment_end = list->boundaries.items[segment_index + 1];
        struct stz_load load = {
            .process = process_id, .address = segment_start, .size = segment_end - segment_start};
        STZ_TRY(emit_load(jit, list, segment_index, match, load));
    }
    return NULL;
}

/* ---- Symbolizing a block ---- */

/* A value for `mapped_since` that excludes no address. */
enum { INCLUDE_MAPPED_ADDRESSES = -1 };

/*
 * Sets `jit->addresses` to the lookup addresses of `frames`, which belong to one process and are
 * sorted by pc. Excludes an address if one file has been mapped there since `mapped_since`. Stores
 * in `*has_anonymous_pc` whether an included exact pc is in anonymous memory. One that is in no
 * mapping at all is not generated code: a sample during an exec has a pc of the previous program.
 */
static struct stz_error *collect_addresses(struct stz_perf_jit *jit, const struct stz_frame *frames,
                                           size_t frame_count, int64_t mapped_since,
                                           bool *has_anonymous_pc)
{
    struct stz_perf_session *session = jit->tasks->session;
    const struct stz_address_space *space = session->address_space;
    const struct stz_perf_process *process = &jit->tasks->processes.items[frames->process];
    stz_u64_vector *addresses = &jit->addresses;
    addresses->count = 0;
    *has_anonymous_pc = false;
    for (const struct stz_frame *frame = frames; frame < frames + frame_count; frame++) {
        uint64_t address = frame->pc - (frame->kind == STZ_PC_RETURN && frame->pc);
        if (address >= STZ_MADE_UP_START && address < STZ_MADE_UP_END)
            continue;
        if (mapped_since != INCLUDE_MAPPED_ADDRESSES &&
            stz_address_space_is_mapped_since(space, frame->process, address, mapped_since))
            continue;
        if (!*has_anonymous_pc && frame->kind == STZ_PC_EXACT &&
            process->anonymous_start <= address && address < process->anonymous_end)
            *has_anonymous_pc =
                !stz_address_space_resolve_address(space, frame->process, address).module;
        STZ_TRY(STZ_PUSH(&session->pool, addresses, address));
        /* Keep the order: a decremented return address precedes an exact frame with the same pc. */
        uint64_t *last = &STZ_LAST(addresses);
        if (addresses->count > 1 && last[-1] > last[0])
            STZ_SWAP(last[-1], last[0]);
    }
    return NULL;
}

/* Symbolizes `jit->addresses` of `process_id` with its code list. */
static struct stz_error *symbolize_addresses(struct stz_perf_jit *jit, stz_id process_id,
                                             int64_t last_time, bool has_anonymous_pc)
{
    stz_id jit_process_id = jit->tasks->processes.items[process_id].jit_process_id;
    struct stz_perf_code_list *list;
    STZ_TRY(load_code_list(jit, process_id, &list));
    if (!list->codes.count && jit_process_id) /* a forked child runs its ancestor's code */
        STZ_TRY(load_code_list(jit, jit_process_id, &list));
    if (!list->codes.count && jit_process_id && has_anonymous_pc)
        jit->tasks->session->warnings[STZ_PERF_WARNING_MISSING_JIT_FILE] = true;
    return list->has_times ? emit_timed_loads(jit, list, process_id, last_time)
                           : emit_segment_loads(jit, list, process_id);
}

/* Adds `jit->addresses` of `process_id` to the addresses of a live session. */
static struct stz_error *retain_addresses(struct stz_perf_jit *jit, stz_id process_id)
{
    struct stz_perf_session *session = jit->tasks->session;
    struct stz_perf_process *process = &jit->tasks->processes.items[process_id];
    if (!process->jit_process_id && !process->jitdump_path)
        STZ_TRY(stz_perf_process_find_live_jitdump(process, session));
    STZ_EACH (address, &jit->addresses) {
        struct live_address key = {process_id, *address};
        uint32_t index;
        STZ_TRY(STZ_INTERN(&session->pool, &jit->live_addresses, &key, &index));
    }
    return NULL;
}

static int compare_live_addresses(const void *left, const void *right)
{
    const struct live_address *a = left, *b = right;
    return a->process_id != b->process_id ? STZ_COMPARE(a->process_id, b->process_id)
                                          : STZ_COMPARE(a->address, b->address);
}

struct stz_error *stz_perf_jit_symbolize_live_addresses(struct stz_perf_jit *jit)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_perf_session *session = jit->tasks->session;
    STZ_VECTOR(struct live_address) sorted = {0};
    STZ_TRY(STZ_APPEND(&pool, &sorted, jit->live_addresses.keys.items, jit->live_addresses.count));
    STZ_QSORT(&sorted, compare_live_addresses);
    session->warnings[STZ_PERF_WARNING_DAMAGED_JIT_FILE] =
        false; /* it may have been half written */
    jit->addresses.count = 0;
    STZ_EACH (item, &sorted) {
        STZ_TRY(STZ_PUSH(&session->pool, &jit->addresses, item->address));
        if (item != &STZ_LAST(&sorted) && item[1].process_id == item->process_id)
            continue;
        STZ_TRY(symbolize_addresses(jit, (stz_id)item->process_id, STZ_MAX_TIME, false));
        jit->addresses.count = 0;
    }
    STZ_EACH (files, &jit->process_files)
        stz_perf_jit_files_deinit(files);
    jit->process_files.count = 0;
    stz_map_clear(&jit->emitted_loads);
    return NULL;
}

/* Symbolizes the generated code among `frames`, which belong to one process. */
static struct stz_error *symbolize_process_frames(struct stz_perf_jit *jit,
                                                  const struct stz_frame *frames,
                                                  size_t frame_count, int64_t first_time,
                                                  int64_t last_time)
{
    stz_id process_id = frames->process;
    /* With two back ends, the recorder has processes that only the other one knows. */
    if (jit->tasks->session->origin.is_live &&
        (process_id >= jit->tasks->processes.count || !jit->tasks->processes.items[process_id].pid))
        return NULL;
    const struct stz_perf_process *process = &jit->tasks->processes.items[process_id];
    stz_id jit_process_id = process->jit_process_id;
    bool has_anonymous_pc;
    if (jit->kernel_codes.codes.count) {
        STZ_TRY(collect_addresses(jit, frames, frame_count, INCLUDE_MAPPED_ADDRESSES,
                                  &has_anonymous_pc));
        STZ_TRY(emit_timed_loads(jit, &jit->kernel_codes, process_id, last_time));
    }

    /* An address that is now in a file may have contained generated code earlier in the block. */
    int64_t mapped_since =
        jit_process_id ? STZ_MAX(first_time, process->jit_start_time) : INT64_MAX;
    STZ_TRY(collect_addresses(jit, frames, frame_count, mapped_since, &has_anonymous_pc));
    if (!jit->addresses.count)
        return NULL;
    return jit->tasks->session->origin.is_live
               ? retain_addresses(jit, process_id)
               : symbolize_addresses(jit, process_id, last_time, has_anonymous_pc);
}

/* The writer's callback. `context` is the struct stz_perf_jit. `frames` is grouped by process. */
static struct stz_error *symbolize_block(void *context, const struct stz_frame *frames,
                                         size_t frame_count, int64_t first_time, int64_t last_time)
{
    struct stz_perf_jit *jit = context;
    for (size_t start = 0, end = 0; start < frame_count; start = end) {
        while (end < frame_count && frames[end].process == frames[start].process)
            end++;
        STZ_TRY(symbolize_process_frames(jit, frames + start, end - start, first_time, last_time));
    }
    /* So that a killed recorder leaves names. The intervals double, as each pass rereads the files.
     */
    if (jit->live_addresses.count) {
        jit->live_block_count++;
        if (!(jit->live_block_count & (jit->live_block_count - 1)))
            STZ_TRY(stz_perf_jit_symbolize_live_addresses(jit));
    }
    STZ_TRY(stz_perf_mapped_files_reject_overwritten(&jit->tasks->mapped_files, jit->tasks->session,
                                                     last_time));
    struct stz_namer native_callback =
        stz_address_space_get_symbolizer_callback(jit->tasks->session->address_space);
    return native_callback.name(native_callback.context, frames, frame_count, first_time,
                                last_time);
}

struct stz_namer stz_perf_jit_get_symbolizer_callback(struct stz_perf_jit *jit)
{
    return (struct stz_namer){symbolize_block, jit};
}
