/* The fake Dart VM, and the parsers of its stack and walk notations. */
#include "tests/core/fake_vm.h"

enum { FIRST_ADDRESS = 0x10000, SLOT_COUNT = 1 << 16 };

typedef STZ_VECTOR(char *) string_vector;

static string_vector split_string(struct vm *vm, const char *text, const char *separator)
{
    string_vector list = {0};
    while (*text) {
        const char *end = strstr(text, separator);
        size_t length = end ? (size_t)(end - text) : strlen(text);
        expect_success(STZ_PUSH(&vm->pool, &list, stz_pool_copy_string(&vm->pool, text, length)));
        text += length + (end ? strlen(separator) : 0);
    }
    return list;
}

void vm_add_name(struct vm *vm, enum stz_name_kind kind, uint64_t number, const char *text,
                 enum stz_tag_class tag_class)
{
    struct stz_name name = {kind, vm->source, 0, tag_class, number, text};
    expect_success(stz_writer_add_name(vm->writer, &name));
}

void vm_clear_buffer(struct vm *vm)
{
    size_t size = stz_buffer_size(&vm->buffer_options);
    free(vm->memory);
    vm->memory = calloc(1, size);
    expect_success(stz_buffer_init(vm->memory, size, &vm->buffer_options, &vm->buffer));
}

struct vm *vm_create(struct vm_options options)
{
    enum { CLASS_COUNT = 16 };
    struct vm *vm = STZ_CREATE_OWNER((struct stz_allocator){0}, struct vm);
    vm->writer = create_memory_writer(&vm->file);
    vm->buffer_options = (struct stz_buffer_options){sizeof vm->buffer_options, options.buffer,
                                                     SLOT_COUNT, VM_MAX_DEPTH, CLASS_COUNT};
    vm_clear_buffer(vm);
    struct stz_source source = {"vm", .flags = options.source_flags};
    expect_success(stz_writer_add_source(vm->writer, &source, &vm->source));
    struct stz_process process = {vm->source, 1, options.architecture};
    expect_success(stz_writer_add_process(vm->writer, &process, &vm->process));
    expect_success(stz_writer_set_time_origin(vm->writer, 0));
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_VM, "VM", STZ_TAG_PLAIN);
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_DART, "Dart", STZ_TAG_PLAIN);
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_IDLE, "Idle", STZ_TAG_PLAIN);
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_GC, "GCNewSpace", STZ_TAG_EXIT);
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_ALLOCATE_OBJECT, "DRT_AllocateObject",
                STZ_TAG_RUNTIME_ENTRY);
    vm_add_name(vm, STZ_NAME_USER_TAG, USER_TAG_DEFAULT, "Default", 0);
    vm_add_name(vm, STZ_NAME_TASK, TASK_MUTATOR, "mutator", 0);
    return vm;
}

void vm_destroy(struct vm *vm)
{
    stz_profile_destroy(vm->profile);
    stz_reader_destroy(vm->reader);
    stz_writer_destroy(vm->writer);
    stz_memory_sink_deinit(&vm->file);
    free(vm->memory);
    stz_pool_deinit(&vm->pool);
}

void vm_add_load(struct vm *vm, enum stz_load_kind kind, stz_id code, uint64_t address,
                 uint64_t size)
{
    struct stz_load load = {kind, vm->process, 0, code, vm->now, address, size};
    expect_success(stz_writer_add_load(vm->writer, &load));
}

struct vm_code vm_install_code(struct vm *vm, struct stz_code code)
{
    struct vm_code installed = {"", .address = FIRST_ADDRESS + vm->code_count * VM_CODE_SIZE};
    code.size = VM_CODE_SIZE;
    expect_success(stz_writer_add_code(vm->writer, &code, &installed.id));
    vm_add_load(vm, STZ_LOAD_CODE, installed.id, installed.address, code.size);
    assert_true(vm->code_count < VM_MAX_CODES);
    return vm->codes[vm->code_count++] = installed;
}

static struct stz_position parse_position(struct vm *vm, const char *text)
{
    string_vector fields = split_string(vm, text, "\"");
    struct stz_position position = {0};
    if (fields.count > 1) {
        position.token = fields.items[1];
        position.token_position = (uint8_t)position.token[0];
        fields.items[0][strlen(fields.items[0]) - 1] = '\0';
    }
    struct stz_function function = {fields.items[0] + strspn(text, "*~"),
                                    .flags = strchr(text, '~') ? STZ_FUNCTION_INVISIBLE : 0};
    expect_success(stz_writer_add_function(vm->writer, &function, &position.function));
    return position;
}

void vm_add_inline_range(struct vm *vm, stz_id code, const char *frame, uint64_t offset,
                         uint64_t size)
{
    string_vector inline_frames = split_string(vm, frame, " in ");
    struct stz_interval interval = {code, 0, offset, size};
    while (inline_frames.count) {
        struct stz_position position =
            parse_position(vm, inline_frames.items[--inline_frames.count]);
        position.caller = interval.position;
        expect_success(stz_writer_add_position(vm->writer, &position, &interval.position));
    }
    expect_success(stz_writer_add_interval(vm->writer, &interval));
}

struct vm_code vm_compile_frame(struct vm *vm, const char *frame)
{
    for (size_t i = 0; i < vm->code_count; i++)
        if (strings_equal(vm->codes[i].frame, frame))
            return vm->codes[i];
    struct stz_code code = {frame,
                            .kind = strstr(frame, "[Stub]") ? STZ_CODE_STUB : STZ_CODE_NATIVE};
    if (*frame != '[' && !strstr(frame, "::")) {
        string_vector inline_frames = split_string(vm, frame, " in ");
        code =
            (struct stz_code){.function = parse_position(vm, STZ_LAST(&inline_frames)).function,
                              .kind = STZ_CODE_MANAGED,
                              .flags = *STZ_LAST(&inline_frames) == '*' ? STZ_CODE_OPTIMIZED : 0};
    }
    struct vm_code compiled = vm_install_code(vm, code);
    if (code.function)
        vm_add_inline_range(vm, compiled.id, frame, 0, VM_CALL_END);
    compiled.frame = frame;
    return vm->codes[vm->code_count - 1] = compiled;
}

struct stz_sample vm_make_sample(struct vm *vm, const char *stack)
{
    string_vector frames = split_string(vm, stack, " > ");
    uint64_t *pcs;
    expect_success(STZ_NEW(&vm->pool, pcs, frames.count));
    for (size_t i = 0; i < frames.count; i++)
        pcs[i] = vm_compile_frame(vm, frames.items[i]).address + VM_CALL_END - (i == 0);
    struct stz_context context = {vm->process, .task = TASK_MUTATOR, .vm_tag = TAG_DART,
                                  .user_tag = USER_TAG_DEFAULT};
    return (struct stz_sample){context, .pcs = pcs, .depth = frames.count};
}

void vm_add_sample(struct vm *vm, struct stz_sample sample)
{
    sample.time = vm->now++;
    assert_true(stz_buffer_add_sample(vm->buffer, &sample, NULL));
}

void vm_add_samples(struct vm *vm, const char *stack, size_t times)
{
    for (struct stz_sample sample = vm_make_sample(vm, stack); times > 0; times--)
        vm_add_sample(vm, sample);
}

uint64_t vm_run_query(struct vm *vm, struct stz_query query)
{
    if (!vm->reader) {
        struct stz_drain_options options = {sizeof options, vm->source};
        expect_success(
            stz_drain_dump(vm->memory, stz_buffer_size(&vm->buffer_options), vm->writer, &options));
        expect_success(stz_writer_finish(vm->writer));
        vm->reader = open_intact_capture(&vm->file);
    }
    STZ_AUTO(stz_table) *table = NULL;
    query.size = sizeof query;
    stz_profile_destroy(STZ_MOVE(vm->profile));
    expect_success(stz_profile_create(vm->reader, &query, &vm->profile));
    expect_success(stz_table_create(vm->profile, NULL, &table));
    return table->totals.samples;
}

struct stz_trie_options make_trie_options(enum trie_kind kind)
{
    return (struct stz_trie_options){sizeof(struct stz_trie_options),
                                     kind == INCLUSIVE_CODE || kind == EXCLUSIVE_CODE,
                                     kind >= EXCLUSIVE_FUNCTION};
}

static void assert_step(struct vm *vm, const struct stz_step *step, const char *node)
{
    static const char letters[] = "nixsbe";
    const int64_t numbers[] = {step->node_ticks,    step->inclusive_ticks, step->exclusive_ticks,
                               step->sibling_count, step->inclusive_bytes, step->exclusive_bytes};
    string_vector name_and_checks = split_string(vm, node, " | ");
    assert_string_equal(step->name, name_and_checks.items[0]);
    string_vector checks =
        split_string(vm, name_and_checks.count > 1 ? name_and_checks.items[1] : "", " ");
    STZ_EACH (check, &checks) {
        const char *letter = strchr(letters, **check), *actual = "-";
        if (letter)
            actual =
                stz_pool_format_string(&vm->pool, "%c%" PRId64, *letter, numbers[letter - letters]);
        else if (step->token)
            actual = stz_pool_format_string(&vm->pool, "\"%s\"", step->token);
        if (!strings_equal(actual, *check))
            fail_msg("node %s has %s, expected %s", step->name, actual, *check);
    }
}

static void assert_nodes(struct vm *vm, struct stz_trie_options options, string_vector nodes,
                         bool reversed)
{
    STZ_AUTO(stz_walker) *walker = NULL;
    expect_success(stz_walker_create(vm->profile, &walker));
    expect_success(stz_walker_reset(walker, &options));
    for (size_t i = 0; i <= nodes.count; i++) {
        bool moved;
        expect_success(stz_walker_down(walker, &moved));
        if (moved != (i < nodes.count))
            fail_msg("the walk %s at %s", moved ? "continues" : "ends",
                     stz_walker_current(walker)->name);
        if (moved)
            assert_step(vm, stz_walker_current(walker),
                        nodes.items[reversed ? nodes.count - 1 - i : i]);
    }
}

void assert_walk_with(struct vm *vm, struct stz_trie_options options, const char *walk)
{
    assert_nodes(vm, options, split_string(vm, walk, " > "), false);
}

void assert_walk(struct vm *vm, enum trie_kind kind, const char *walk)
{
    assert_walk_with(vm, make_trie_options(kind), walk);
}

void assert_both_walks(struct vm *vm, enum trie_kind exclusive, const char *walk)
{
    assert_walk(vm, exclusive, walk);
    assert_nodes(
        vm, make_trie_options(exclusive == EXCLUSIVE_CODE ? INCLUSIVE_CODE : INCLUSIVE_FUNCTION),
        split_string(vm, walk, " > "), true);
}

void assert_table(struct vm *vm, struct stz_table_options options, const char *rows)
{
    STZ_AUTO(stz_table) *table = NULL;
    options.size = sizeof options;
    expect_success(stz_table_create(vm->profile, &options, &table));
    const char *text = "";
    for (size_t i = 0; i < table->count; i++)
        text = stz_pool_format_string(&vm->pool, "%s%s%s %" PRId64 " %" PRId64, text, i ? "; " : "",
                                      table->rows[i].symbol->name, table->rows[i].self,
                                      table->rows[i].total);
    assert_string_equal(text, rows);
}
