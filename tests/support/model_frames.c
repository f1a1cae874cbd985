/*
 * Reference model: symbolizes a sample's addresses, and recovers the caller of a frameless leaf.
 */
#include "tests/support/model.h"

void model_deinit(struct model *model)
{
    stz_pool_deinit(&model->pool);
}

bool model_matches(struct stz_matcher matcher, const char *name)
{
    struct stz_symbol symbol = {.name = name};
    return matcher.matches && matcher.matches(matcher.context, &symbol);
}

static bool range_contains(uint64_t start, uint64_t size, uint64_t address)
{
    return address >= start && address - start < size;
}

static bool is_anonymous(const struct random_capture *capture, const struct stz_load *load)
{
    const struct stz_code *code = &capture->codes.rows[load->code];
    return load->kind == STZ_LOAD_CODE && !code->name && !code->function;
}

/* Returns the load of `kind` that covers `address` at the time of `sample`, unless unloaded. */
static const struct stz_load *find_load(const struct random_capture *capture,
                                        const struct stz_sample *sample, uint64_t address,
                                        uint32_t kind, uint32_t unload_kind)
{
    const struct stz_load *latest = NULL;
    EACH_ID (id, capture->loads) {
        const struct stz_load *load = &capture->loads.rows[id];
        if ((load->kind == kind || load->kind == unload_kind) && !is_anonymous(capture, load) &&
            load->process == sample->context.process && load->time <= sample->time &&
            range_contains(load->address, load->size, address) &&
            (!latest || load->time >= latest->time))
            latest = load;
    }
    return latest && latest->kind == kind ? latest : NULL;
}

struct range {
    uint64_t start, end;
};

/* Clips `added` to the gap between ranges, then merges it into an adjacent one, left first. */
static void insert_anonymous_range(struct range *ranges, size_t *count, struct range added)
{
    struct range *left = NULL, *right = NULL;
    for (struct range *existing = ranges; existing < ranges + *count; existing++) {
        if (existing->end < added.end && (!left || existing->end > left->end))
            left = existing;
        if (existing->end >= added.end && (!right || existing->end < right->end))
            right = existing;
    }
    added.start = left ? STZ_MAX(added.start, left->end) : added.start;
    added.end = right ? STZ_MIN(added.end, right->start) : added.end;
    if (added.start >= added.end)
        return;
    if (left && left->end == added.start)
        left->end = added.end;
    else if (right && right->start == added.end)
        right->start = added.start;
    else
        ranges[(*count)++] = added;
}

static bool find_anonymous_range(const struct random_capture *capture, stz_id process,
                                 uint64_t address, struct range *found)
{
    struct range ranges[MAX_RANDOM_ROWS];
    size_t count = 0;
    EACH_ID (id, capture->loads) {
        const struct stz_load *load = &capture->loads.rows[id];
        if (load->process == process && is_anonymous(capture, load))
            insert_anonymous_range(ranges, &count,
                                   (struct range){load->address, load->address + load->size});
    }
    while (count--) {
        *found = ranges[count];
        if (address >= found->start && address < found->end)
            return true;
    }
    return false;
}

static void add_function(struct model *model, struct model_frame *frame, const char *name,
                         struct stz_position position)
{
    const struct stz_function *function = &model->capture->functions.rows[position.function];
    const char *file = position.file ? position.file : function->file;
    struct model_function added = {position.function ? function->name : name, file ? file : "",
                                   position};
    added.hidden = model_matches(model->query.hide, added.name);
    added.visible = !added.hidden && !(position.caller && model->query.no_inline) &&
                    (!(function->flags & STZ_FUNCTION_INVISIBLE) || model->query.show_invisible);
    memmove(frame->functions + 1, frame->functions, frame->function_count++ * sizeof added);
    frame->functions[0] = added;
}

static void symbolize_code(struct model *model, struct model_frame *frame)
{
    const struct random_capture *capture = model->capture;
    const struct stz_code *code = &capture->codes.rows[frame->code];
    const char *optimized_prefix = !code->name && code->flags & STZ_CODE_OPTIMIZED ? "*" : "";
    frame->code_name =
        MODEL_FORMAT(model, "%u: %s%s", frame->code, optimized_prefix,
                     code->name ? code->name : capture->functions.rows[code->function].name);
    stz_id position = 0;
    EACH_ID (id, capture->intervals) {
        const struct stz_interval *interval = &capture->intervals.rows[id];
        if (interval->code == frame->code &&
            range_contains(interval->offset, interval->size, frame->offset))
            position = interval->position;
    }
    if (!position)
        add_function(model, frame, code->name, (struct stz_position){.function = code->function});
    for (; position; position = capture->positions.rows[position].caller)
        add_function(model, frame, NULL, capture->positions.rows[position]);
}

static void find_symbol(const struct random_capture *capture, struct model_frame *frame)
{
    EACH_ID (id, capture->codes) {
        const struct stz_code *code = &capture->codes.rows[id];
        if (code->module == frame->module &&
            range_contains(code->offset, code->size, frame->module_offset)) {
            frame->code = id;
            frame->offset = frame->module_offset - code->offset;
        }
    }
}

static struct model_frame resolve_frame(struct model *model, const struct stz_sample *sample,
                                        uint64_t pc, uint8_t kind)
{
    const struct random_capture *capture = model->capture;
    struct model_frame frame = {.is_return = kind == STZ_PC_RETURN && pc > 0, .is_known = true};
    uint64_t address = frame.address = pc - frame.is_return;
    const struct stz_load *code =
        find_load(capture, sample, address, STZ_LOAD_CODE, STZ_UNLOAD_CODE);
    const struct stz_load *mapping =
        find_load(capture, sample, address, STZ_LOAD_MODULE, STZ_UNLOAD_MODULE);
    const char *function_name = NULL;
    struct range range;
    if (code) {
        frame.code = code->code;
        frame.offset = address - code->address + code->offset;
    } else if (find_anonymous_range(capture, sample->context.process, address, &range)) {
        frame.is_anonymous = true;
        frame.offset = address - range.start;
        frame.code_name =
            MODEL_FORMAT(model, "[Native] [%" PRIx64 ", %" PRIx64 ")", range.start, range.end);
    } else if (mapping) {
        frame.module = mapping->module;
        frame.module_offset = address - mapping->address + mapping->offset;
        frame.code_name =
            MODEL_FORMAT(model, "m%u.so+0x%" PRIx64, frame.module, frame.module_offset);
        find_symbol(capture, &frame);
    } else if (find_load(capture, sample, address, STZ_LOAD_CODE_HEAP, STZ_LOAD_CODE_HEAP)) {
        frame.is_known = false;
        frame.code_name =
            MODEL_FORMAT(model, "[Collected] [%" PRIx64 ", %" PRIx64 ")", address, address + 1);
        function_name = "<unknown Dart function>";
    } else {
        frame.is_known = false;
        frame.code_name = MODEL_FORMAT(model, "[unknown]+0x%" PRIx64, address);
    }
    if (frame.code)
        symbolize_code(model, &frame);
    else
        add_function(model, &frame, function_name ? function_name : frame.code_name,
                     (struct stz_position){0});
    return frame;
}

static const struct stz_frameless *find_frameless(const struct random_capture *capture,
                                                  const struct model_frame *leaf)
{
    const struct stz_frameless *module_row = NULL;
    EACH_ID (id, capture->frameless) {
        const struct stz_frameless *row = &capture->frameless.rows[id];
        if (row->code && row->code == leaf->code &&
            range_contains(row->offset, row->size, leaf->offset))
            return row;
        if (row->module && row->module == leaf->module &&
            range_contains(row->offset, row->size, leaf->module_offset))
            module_row = row;
    }
    return module_row;
}

static uint64_t find_missing_caller(const struct random_capture *capture,
                                    const struct stz_sample *sample, const struct model_frame *leaf)
{
    uint32_t architecture = capture->processes.rows[sample->context.process].architecture;
    const struct stz_frameless *frameless = find_frameless(capture, leaf);
    const struct stz_code *code = &capture->codes.rows[leaf->code];
    if (!frameless) {
        bool is_in_leaf = sample->pc_marker - (leaf->address - leaf->offset) < code->size;
        return code->flags & STZ_CODE_KEEPS_PC_MARKER && !is_in_leaf ? sample->pc_marker : 0;
    }
    uint64_t caller = 0;
    if (frameless->return_address != STZ_IN_LINK_REGISTER) {
        if ((size_t)frameless->return_address < sample->stack_word_count)
            caller = sample->stack_words[frameless->return_address];
    } else if (architecture == STZ_ARCH_ARM || architecture == STZ_ARCH_ARM64) {
        caller = sample->link_register;
    }
    return architecture == STZ_ARCH_ARM ? caller - caller % 2 : caller; /* clear the Thumb bit */
}

struct model_stack model_resolve_stack(struct model *model, const struct stz_sample *sample)
{
    const struct random_capture *capture = model->capture;
    struct model_stack stack = {sample};
    uint32_t flags = sample->context.flags;
    bool recovers_caller =
        !model->query.no_fixup && !(flags & (STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_UNWOUND));
    for (size_t i = 0; i < sample->depth; i++) {
        stack.frames[stack.depth++] =
            resolve_frame(model, sample, sample->pcs[i], get_pc_kind(sample, i));
        uint64_t caller =
            i == 0 && recovers_caller ? find_missing_caller(capture, sample, stack.frames) : 0;
        if (caller) {
            stack.frames[1] = resolve_frame(model, sample, caller, STZ_PC_RETURN);
            stack.depth += stack.frames[1].is_known;
        }
    }
    stz_id source = capture->processes.rows[sample->context.process].source;
    const struct stz_name *tag = model_find_name(capture, &sample->context, STZ_NAME_VM_TAG);
    if (tag && tag->tag_class != STZ_TAG_PLAIN &&
        !(capture->sources.rows[source].flags & STZ_SOURCE_VM_MODE))
        stack.exit_tag = tag->text;
    if (flags & STZ_SAMPLE_EXIT_FRAME)
        stack.exit_node = stack.exit_tag;
    return stack;
}
