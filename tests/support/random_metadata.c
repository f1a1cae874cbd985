/*
 * Generates the metadata tables of a random capture. Each random value is drawn in a separate
 * statement, because C does not define the order in which arguments are evaluated.
 */
#include "tests/support/random_capture.h"

#define ADD_ROW(table, ...)                                                                        \
    do {                                                                                           \
        __typeof__(*(table).rows) added = {__VA_ARGS__};                                           \
        (table).rows[++(table).count] = added;                                                     \
    } while (0)
#define FORMAT(...) stz_pool_format_string(&capture->pool, __VA_ARGS__)

enum {
    MODULE_COUNT = 2,
    SYMBOLS_PER_MODULE = 3,
    SYMBOL_SPACING = 12,
    FUNCTION_COUNT = 8,
    JIT_CODE_COUNT = 7,
    CODE_SIZE = 16
};

static void generate_processes(struct random_capture *capture, struct rng *rng)
{
    ADD_ROW(capture->sources, "one", "boot", -7, 1000, "cpu", "nanoseconds");
    ADD_ROW(capture->sources, "two", .flags = one_in(rng, 2) ? STZ_SOURCE_VM_MODE : 0);
    ADD_ROW(capture->notes, 1, STZ_NOTE_LOST_SAMPLES, random_any_magnitude(rng), "\xff not UTF-8");
    for (uint32_t count = 1 + random_below(rng, 3); count > 0; count--) {
        ADD_ROW(capture->processes, 1 + random_below(rng, 2), .word_size = 8);
        capture->processes.rows[capture->processes.count].pid = 100 + random_below(rng, 3);
        capture->processes.rows[capture->processes.count].architecture =
            random_below(rng, STZ_ARCH_ARM64 + 1);
    }
}

static void generate_names(struct random_capture *capture, struct rng *rng)
{
    for (uint32_t count = random_below(rng, MAX_RANDOM_ROWS); count > 0; count--) {
        struct stz_name name = {one_in(rng, 4) ? STZ_NAME_VM_TAG
                                               : random_below(rng, STZ_NAME_CLASS + 1)};
        if (name.kind <= STZ_NAME_ISOLATE)
            name.process = 1 + random_below(rng, capture->processes.count);
        else
            name.source = random_below(rng, capture->sources.count + 1);
        if (name.kind != STZ_NAME_PROCESS)
            name.number = random_below(rng, RANDOM_ID_COUNT);
        if (name.kind == STZ_NAME_VM_TAG && name.number)
            name.tag_class = random_below(rng, STZ_TAG_NATIVE_ENTRY + 1);
        if (one_in(rng, 3))
            name.time = random_time(capture, rng);
        name.text = FORMAT("name%u%c", name.kind, 'a' + random_below(rng, 5));
        capture->names.rows[++capture->names.count] = name;
    }
}

static void generate_values(struct random_capture *capture, struct rng *rng)
{
    ADD_ROW(capture->value_types, "work", "joules");
    ADD_ROW(capture->value_types, "samples", "count", random_below(rng, 2));
    ADD_ROW(capture->value_types, "change", "bytes", random_below(rng, 4));
    ADD_ROW(capture->value_types, "work", "joules", 2);
    if (one_in(rng, 4))
        ADD_ROW(capture->notes, 1, STZ_NOTE_DEFAULT_VALUE, .text = "change");
    for (stz_id id = 1; id <= 6; id++) {
        struct stz_label label = {one_in(rng, 2) ? "size" : "route", .unit = FORMAT("unit%u", id)};
        label.next = random_below(rng, id);
        if (one_in(rng, 2))
            label.text = one_in(rng, 2) ? "a=b" : "c";
        else
            label.number = (int64_t)random_below(rng, 3) - 1;
        capture->labels.rows[++capture->labels.count] = label;
    }
}

static void generate_functions(struct random_capture *capture, struct rng *rng)
{
    for (stz_id id = 1; id <= FUNCTION_COUNT; id++) {
        struct stz_function function = {FORMAT("f%u", id), FORMAT("_Z2f%uv", id), .line = id};
        function.file = one_in(rng, 4) ? NULL : FORMAT("src/%u.c", id % 3);
        function.flags = one_in(rng, 5) ? STZ_FUNCTION_INVISIBLE : 0;
        capture->functions.rows[++capture->functions.count] = function;
    }
}

static stz_id generate_position(struct random_capture *capture, struct rng *rng, stz_id caller,
                                stz_id function)
{
    struct stz_position position = {caller, function, one_in(rng, 6) ? "macros.h" : NULL};
    position.line = random_below(rng, 3);
    position.column = 1 + random_below(rng, 2);
    position.token_position = (int32_t)random_below(rng, 2) - 1;
    position.token = position.token_position < 0 ? "NoSource" : "+";
    EACH_ID (id, capture->positions) {
        const struct stz_position *existing = &capture->positions.rows[id];
        if (existing->caller == caller && existing->function == function &&
            existing->line == position.line && existing->column == position.column &&
            strings_equal(existing->token, position.token) &&
            strings_equal(existing->file, position.file))
            return id;
    }
    capture->positions.rows[++capture->positions.count] = position;
    return capture->positions.count;
}

static void generate_intervals(struct random_capture *capture, struct rng *rng, stz_id code)
{
    enum { MAX_INLINE_DEPTH = 3 };
    const struct stz_code *row = &capture->codes.rows[code];
    for (uint32_t count = row->function ? random_below(rng, 4) : 0; count > 0; count--) {
        if (capture->positions.count + MAX_INLINE_DEPTH > MAX_RANDOM_ROWS)
            return;
        stz_id position = generate_position(capture, rng, 0, row->function);
        for (uint32_t inlined = random_below(rng, MAX_INLINE_DEPTH); inlined > 0; inlined--)
            position =
                generate_position(capture, rng, position, 1 + random_below(rng, FUNCTION_COUNT));
        uint64_t offset = random_below(rng, row->size);
        ADD_ROW(capture->intervals, code, position, offset,
                random_below(rng, row->size - offset + 1));
    }
}

static void generate_frameless(struct random_capture *capture, struct rng *rng, stz_id code,
                               stz_id module)
{
    enum { SPACING = 6 };
    for (uint64_t offset = 0; offset < 2 * SPACING; offset += SPACING) {
        uint64_t size = random_below(rng, SPACING + 1);
        if (size)
            ADD_ROW(capture->frameless, code, module, offset, size,
                    (int32_t)random_below(rng, 4) - 1);
    }
}

static void generate_code(struct random_capture *capture, struct rng *rng, struct stz_code code)
{
    stz_id id = ++capture->codes.count;
    code.function = one_in(rng, 4) ? 0 : 1 + random_below(rng, FUNCTION_COUNT);
    if (!code.function || one_in(rng, 4))
        code.name = FORMAT("code%u", id);
    if (code.kind == STZ_CODE_MANAGED && one_in(rng, 2))
        code.flags |= STZ_CODE_OPTIMIZED;
    if (one_in(rng, 2))
        code.flags |= STZ_CODE_KEEPS_PC_MARKER;
    capture->codes.rows[id] = code;
    generate_intervals(capture, rng, id);
    generate_frameless(capture, rng, id, 0);
}

static void generate_codes(struct random_capture *capture, struct rng *rng)
{
    for (size_t i = 0; i < JIT_CODE_COUNT; i++) {
        uint32_t kind = one_in(rng, 2) ? STZ_CODE_MANAGED : random_below(rng, STZ_CODE_STUB + 1);
        generate_code(capture, rng, (struct stz_code){.size = CODE_SIZE, .kind = kind});
    }
    for (stz_id module = 1; module <= MODULE_COUNT; module++) {
        ADD_ROW(capture->modules, FORMAT("/lib/m%u.so", module), module == 1 ? "c0ffee" : NULL,
                module);
        ADD_ROW(capture->namings, module, STZ_NAMED_SYMBOLS, "no debug file");
        generate_frameless(capture, rng, 0, module);
        for (uint64_t i = 0; i < SYMBOLS_PER_MODULE; i++) {
            struct stz_code code = {.module = module, .offset = i * SYMBOL_SPACING + 2};
            code.size = SYMBOL_SPACING - random_below(rng, 4);
            generate_code(capture, rng, code);
        }
    }
}

static struct stz_load generate_load(struct random_capture *capture, struct rng *rng)
{
    struct stz_load load = {one_in(rng, 3) ? random_below(rng, STZ_LOAD_CODE_HEAP + 1)
                                           : STZ_LOAD_CODE};
    load.process = 1 + random_below(rng, capture->processes.count);
    load.time = one_in(rng, 2) ? 0 : random_time(capture, rng);
    load.offset = one_in(rng, 4) ? random_below(rng, CODE_SIZE) : 0;
    load.size = 1 + random_below(rng, NAMED_ADDRESS_COUNT / 2 - 1);
    if (load.kind == STZ_LOAD_CODE) {
        load.code = 1 + random_below(rng, JIT_CODE_COUNT);
        load.size = CODE_SIZE - load.offset;
    } else if (load.kind == STZ_LOAD_MODULE) {
        load.module = 1 + random_below(rng, MODULE_COUNT);
    }
    load.address = capture->base + random_below(rng, NAMED_ADDRESS_COUNT - load.size + 1);
    return load;
}

static void generate_loads(struct random_capture *capture, struct rng *rng)
{
    enum { MAX_ANONYMOUS_SIZE = 6, MAX_ANONYMOUS_LOADS = 10, MAX_OTHER_LOADS = 40 };
    EACH_ID (process, capture->processes)
        ADD_ROW(capture->loads, STZ_LOAD_MODULE, process, 1 + random_below(rng, MODULE_COUNT),
                .address = capture->base + process, .size = NAMED_ADDRESS_COUNT / 2);
    for (uint32_t count = random_below(rng, MAX_OTHER_LOADS); count > 0; count--)
        capture->loads.rows[++capture->loads.count] = generate_load(capture, rng);
    for (uint32_t count = random_below(rng, MAX_ANONYMOUS_LOADS); count > 0; count--) {
        uint64_t size = 1 + random_below(rng, MAX_ANONYMOUS_SIZE);
        ADD_ROW(capture->codes, .size = size);
        ADD_ROW(capture->loads, STZ_LOAD_CODE, 1, .code = capture->codes.count, .size = size,
                .address = capture->base + NAMED_ADDRESS_COUNT +
                           random_below(rng, ANONYMOUS_ADDRESS_COUNT - size));
    }
}

void generate_metadata(struct random_capture *capture, struct rng *rng)
{
    generate_processes(capture, rng);
    generate_names(capture, rng);
    generate_values(capture, rng);
    generate_functions(capture, rng);
    generate_codes(capture, rng);
    generate_loads(capture, rng);
}
