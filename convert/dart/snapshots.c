/* Takes symbols from each snapshot's ELF file, and falls back to the function names in the trace.
 */
#include "convert/dart/snapshots.h"

#include "util/limit_check.h"

/* The synthetic ranges of snapshots start here, above those of the stack builder. */
#define FIRST_SNAPSHOT_ADDRESS (UINT64_C(1) << 62)

static const char vm_file_name[] = "vm-isolate"; /* of the VM's own snapshot */

void stz_snapshots_init(struct stz_snapshots *snapshots, struct stz_dart_writer *writer)
{
    *snapshots = (struct stz_snapshots){.writer = writer};
}

void stz_snapshots_deinit(struct stz_snapshots *snapshots)
{
    stz_symbolizer_destroy(snapshots->symbolizer);
    STZ_EACH (program, &snapshots->programs)
        stz_snapshot_files_deinit(&(*program)->files);
}

static uint64_t get_start_address(const struct stz_snapshots *snapshots,
                                  const struct stz_snapshot *snapshot)
{
    return FIRST_SNAPSHOT_ADDRESS +
           (uint64_t)(snapshot - snapshots->list.items) * STZ_DART_RANGE_SIZE;
}

/* ---- Reading the trace ---- */

static const char *make_key(struct stz_pool *scratch, const char *path, const char *isolate_group)
{
    return stz_pool_format_string(scratch, "%s\n%s", path ? path : "",
                                  isolate_group ? isolate_group : "");
}

struct stz_error *stz_snapshots_resolve_address(struct stz_snapshots *snapshots,
                                                const struct stz_snapshot_mapping *mapping,
                                                uint64_t offset, uint64_t *address)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_pool *pool = &snapshots->writer->pool;
    const char *key = make_key(&scratch, mapping->path, mapping->isolate_group);
    uint32_t index;
    STZ_TRY(stz_check_allocation(key));
    STZ_TRY(stz_map_intern_bytes(pool, &snapshots->keys, key, strlen(key), &index));
    if (index == snapshots->list.count) {
        const char *file_name = stz_pool_duplicate_string(pool, basename(mapping->path));
        STZ_TRY(stz_check_allocation(file_name));
        STZ_TRY(STZ_PUSH(pool, &snapshots->list, {.description = {file_name, mapping->size}}));
    }
    struct stz_snapshot *snapshot = &snapshots->list.items[index];
    *address = get_start_address(snapshots, snapshot) + offset;
    return STZ_PUSH(pool, &snapshot->offsets, offset);
}

static struct stz_error *copy_symbol(struct stz_pool *pool, struct stz_snapshot *snapshot,
                                     const StzPerfetto__AddressSymbols *address)
{
    if (address->n_lines == 0 || address->offset >= STZ_DART_RANGE_SIZE)
        return NULL;
    STZ_TRY(stz_value_check_limit("inline depth", address->n_lines, STZ_MAX_INLINE_DEPTH));
    struct stz_snapshot_symbol symbol = {address->offset, .name_count = address->n_lines};
    STZ_TRY(STZ_NEW(pool, symbol.names, symbol.name_count));
    for (size_t i = 0; i < symbol.name_count; i++) {
        const char *name = address->lines[i]->function_name;
        name = name && *name ? name : STZ_DART_UNKNOWN_FUNCTION;
        STZ_TRY(stz_check_allocation(symbol.names[i] = stz_pool_duplicate_string(pool, name)));
    }
    return STZ_PUSH(pool, &snapshot->description.symbols, symbol);
}

struct stz_error *stz_snapshots_add_symbols(struct stz_snapshots *snapshots,
                                            const StzPerfetto__ModuleSymbols *symbols)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *key = make_key(&scratch, symbols->path, symbols->build_id);
    STZ_TRY(stz_check_allocation(key));
    uint32_t index = stz_map_find_bytes(&snapshots->keys, key, strlen(key));
    for (size_t i = 0; index != STZ_NO_INDEX && i < symbols->n_addresses; i++)
        STZ_TRY(copy_symbol(&snapshots->writer->pool, &snapshots->list.items[index],
                            symbols->addresses[i]));
    return NULL;
}

struct stz_error *stz_snapshots_add_sample(struct stz_snapshots *snapshots,
                                           const struct stz_dart_sample *sample,
                                           const uint64_t *addresses, size_t depth)
{
    if (!snapshots->list.count)
        return stz_dart_writer_add_sample(snapshots->writer, sample, addresses, depth);
    return STZ_PUSH(&snapshots->writer->pool, &snapshots->pending_samples,
                    {sample->time, (uint32_t)sample->thread, sample->flags, addresses, depth});
}

/* ---- Symbols from the trace ---- */

/* Stores in `*id` the code of the function `owner`, and writes it on first use. */
static struct stz_error *intern_code(struct stz_snapshots *snapshots, stz_id owner, stz_id *id)
{
    struct stz_dart_writer *writer = snapshots->writer;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&writer->pool, &snapshots->owner_ids, &owner, &index));
    if (index == snapshots->code_ids.count) {
        struct stz_code code = {
            .function = owner, .size = STZ_DART_RANGE_SIZE, .kind = STZ_CODE_MANAGED};
        STZ_TRY(stz_writer_add_code(writer->job->writer, &code, id));
        STZ_TRY(STZ_PUSH(&writer->pool, &snapshots->code_ids, *id));
    }
    *id = snapshots->code_ids.items[index];
    return NULL;
}

/* Loads one byte of the outermost function's code at the address, with its inline stack. */
static struct stz_error *write_symbol(struct stz_snapshots *snapshots, uint64_t start,
                                      const struct stz_snapshot_symbol *symbol)
{
    struct stz_dart_writer *writer = snapshots->writer;
    stz_id ids[STZ_MAX_INLINE_DEPTH], owner = 0;
    for (size_t i = 0; i < symbol->name_count; i++) {
        STZ_TRY(
            stz_dart_writer_add_function(writer, (struct stz_function){symbol->names[i]}, &owner));
        ids[i] = owner;
    }
    struct stz_load load = {
        .kind = STZ_LOAD_CODE,
        .process = writer->process,
        .address = start + symbol->offset,
        .size = 1,
        .offset = symbol->offset,
    };
    STZ_TRY(intern_code(snapshots, owner, &load.code));
    STZ_TRY(stz_stack_builder_add_inline_stack(&writer->builder, load.code, load.offset, ids,
                                               symbol->name_count));
    return stz_writer_add_load(writer->job->writer, &load);
}

static struct stz_error *write_load(struct stz_snapshots *snapshots,
                                    const struct stz_snapshot *snapshot)
{
    struct stz_load load = {STZ_LOAD_MODULE,
                            .process = snapshots->writer->process,
                            .module = snapshot->module,
                            .address = get_start_address(snapshots, snapshot),
                            .size = STZ_MIN(snapshot->description.size, STZ_DART_RANGE_SIZE),
                            .offset = snapshot->file_offset};
    return stz_writer_add_load(snapshots->writer->job->writer, &load);
}

/* `reason` says why no ELF file is used, and may be NULL. */
static struct stz_error *symbolize_from_trace(struct stz_snapshots *snapshots,
                                              struct stz_snapshot *snapshot, const char *reason)
{
    struct stz_dart_writer *writer = snapshots->writer;
    const struct stz_snapshot_description *description = &snapshot->description;
    /* Brackets prevent a later lookup of the file, in which these offsets would be wrong. */
    struct stz_module module = {
        stz_pool_format_string(&writer->pool, "[%s]", description->file_name)};
    STZ_TRY(stz_check_allocation(module.path));
    STZ_TRY(stz_writer_add_module(writer->job->writer, &module, &snapshot->module));
    STZ_TRY(write_load(snapshots, snapshot));
    STZ_EACH (symbol, &description->symbols)
        STZ_TRY(write_symbol(snapshots, get_start_address(snapshots, snapshot), symbol));
    struct stz_naming naming = {
        snapshot->module, description->symbols.count ? STZ_NAMED_SYMBOLS : STZ_NAMED_NOTHING,
        reason ? reason
               : "the same build's unstripped snapshot or debug file is neither beside the trace "
                 "nor in a --debug-dir"};
    return stz_writer_add_naming(writer->job->writer, &naming);
}

/* ---- Symbols from the ELF file ---- */

static struct stz_error *symbolize_offsets(struct stz_snapshots *snapshots,
                                           const struct stz_snapshot *snapshot,
                                           const uint64_t *offsets, size_t count)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_module_address *addresses;
    STZ_TRY(STZ_NEW(&scratch, addresses, count));
    for (size_t i = 0; i < count; i++)
        addresses[i] =
            (struct stz_module_address){snapshot->module, snapshot->file_offset + offsets[i]};
    return stz_symbolizer_symbolize_addresses(snapshots->symbolizer, addresses, count);
}

/* If `program` has the instructions `symbol_name` of `snapshot`, sets `snapshot->program`. */
static struct stz_error *symbolize_from_program(struct stz_snapshots *snapshots,
                                                struct stz_snapshot *snapshot,
                                                struct stz_snapshot_program *program,
                                                const char *symbol_name)
{
    const struct stz_snapshot_files *files = &program->files;
    if (!files->symbols_path ||
        !stz_snapshot_find_instructions(&files->symbols_file, symbol_name,
                                        snapshot->description.size, &snapshot->elf_address))
        return NULL;
    if (!snapshots->symbolizer)
        STZ_TRY(
            stz_symbolizer_create(snapshots->writer->job->writer, NULL, &snapshots->symbolizer));
    uint64_t offset;
    STZ_TRY(stz_symbolizer_add_module(snapshots->symbolizer,
                                      &(struct stz_module){files->symbols_path},
                                      STZ_MODULE_RECORDED, &snapshot->module));
    STZ_TRY(stz_symbolizer_find_symbol_offset(snapshots->symbolizer, snapshot->module, symbol_name,
                                              &offset));
    if (offset == UINT64_MAX)
        return NULL;
    snapshot->program = program;
    snapshot->file_offset = offset + STZ_SNAPSHOT_HEADER_SIZE;
    STZ_TRY(write_load(snapshots, snapshot));
    return symbolize_offsets(snapshots, snapshot, snapshot->offsets.items, snapshot->offsets.count);
}

/* Sets `*is_code_missing` if frameless leaves cannot be recognized in `snapshot`. */
static struct stz_error *symbolize_program_snapshot(struct stz_snapshots *snapshots,
                                                    struct stz_snapshot *snapshot,
                                                    bool *is_code_missing)
{
    struct stz_dart_writer *writer = snapshots->writer;
    struct stz_snapshot_program *program;
    STZ_TRY(STZ_NEW(&writer->pool, program, 1));
    STZ_TRY(STZ_PUSH(&writer->pool, &snapshots->programs, program));
    STZ_TRY(stz_snapshot_files_find_program(&program->files, writer->job, &snapshot->description));
    stz_dart_machine_code_init(&program->code, &program->files);
    *is_code_missing |= !program->code.bytes;
    STZ_TRY(symbolize_from_program(snapshots, snapshot, program, STZ_SNAPSHOT_PROGRAM_SYMBOL));
    if (snapshot->program)
        return NULL;
    const char *reason = program->files.rejection_reason;
    if (reason && snapshot->description.symbols.count) {
        /* `info` lists the status of a module only if some of its frames have no name. */
        const char *text =
            stz_pool_format_string(&writer->pool, "%s, so the names come from the trace", reason);
        STZ_TRY(stz_check_allocation(text));
        STZ_TRY(stz_dart_writer_add_note(writer, STZ_NOTE_WARNING, 0, text));
    }
    return symbolize_from_trace(snapshots, snapshot, reason);
}

static struct stz_error *symbolize_snapshots(struct stz_snapshots *snapshots)
{
    bool is_code_missing = false;
    STZ_EACH (snapshot, &snapshots->list)
        if (strcmp(snapshot->description.file_name, vm_file_name) != 0)
            STZ_TRY(symbolize_program_snapshot(snapshots, snapshot, &is_code_missing));
    STZ_EACH (snapshot, &snapshots->list) {
        if (strcmp(snapshot->description.file_name, vm_file_name) != 0)
            continue;
        if (snapshots->programs.count)
            STZ_TRY(symbolize_from_program(snapshots, snapshot, snapshots->programs.items[0],
                                           STZ_SNAPSHOT_VM_SYMBOL));
        if (!snapshot->program)
            STZ_TRY(symbolize_from_trace(snapshots, snapshot, NULL));
    }
    if (!is_code_missing)
        return NULL;
    return stz_dart_writer_add_note(
        snapshots->writer, STZ_NOTE_WARNING, 0,
        "the VM omits the caller of a function without a stack frame, so totals may be too low; "
        "to restore it, put the same build's x86-64 or arm64 snapshot and symbols in a "
        "--debug-dir");
}

/* ---- Writing the samples ---- */

/* Returns the snapshot that contains the synthetic `address`, or NULL unless it has an ELF file. */
static const struct stz_snapshot *find_snapshot(const struct stz_snapshots *snapshots,
                                                uint64_t address)
{
    if (address < FIRST_SNAPSHOT_ADDRESS)
        return NULL;
    const struct stz_snapshot *snapshot =
        &snapshots->list.items[(address - FIRST_SNAPSHOT_ADDRESS) / STZ_DART_RANGE_SIZE];
    return snapshot->program ? snapshot : NULL;
}

/* Stores in `*caller` the frame that is missing between `leaf` and `parent`, or else 0. */
static struct stz_error *find_skipped_caller(struct stz_snapshots *snapshots, uint64_t leaf,
                                             uint64_t parent, uint64_t *caller)
{
    const struct stz_snapshot *snapshot = find_snapshot(snapshots, leaf);
    *caller = 0;
    if (!snapshot)
        return NULL;
    struct stz_dart_machine_code *code = &snapshot->program->code;
    uint64_t leaf_address = snapshot->elf_address + leaf % STZ_DART_RANGE_SIZE;
    if (!stz_dart_machine_code_is_frameless(code, leaf_address))
        return NULL;
    uint64_t parent_address = find_snapshot(snapshots, parent) == snapshot
                                  ? snapshot->elf_address + parent % STZ_DART_RANGE_SIZE
                                  : 0;
    uint64_t caller_address;
    STZ_TRY(stz_dart_machine_code_find_caller(&snapshots->writer->pool, code, leaf_address,
                                              parent_address, &caller_address));
    uint64_t offset = caller_address - snapshot->elf_address;
    if (!caller_address || offset >= STZ_MIN(snapshot->description.size, STZ_DART_RANGE_SIZE))
        return stz_dart_writer_intern_frame(snapshots->writer,
                                            (struct stz_function){"[Unknown caller]"}, caller);
    *caller = get_start_address(snapshots, snapshot) + offset;
    return symbolize_offsets(snapshots, snapshot, &offset, 1);
}

/* `buffer` is reused for stacks that get a caller. */
static struct stz_error *write_sample(struct stz_snapshots *snapshots,
                                      const struct stz_snapshot_sample *pending,
                                      stz_u64_vector *buffer)
{
    struct stz_dart_writer *writer = snapshots->writer;
    struct stz_dart_sample sample = {pending->time, pending->thread, .flags = pending->flags};
    const uint64_t *addresses = pending->addresses;
    size_t depth = pending->depth;
    struct {
        uint64_t leaf, parent;
    } key = {depth ? addresses[0] : 0, depth > 1 ? addresses[1] : 0};
    uint32_t index;
    uint64_t caller;
    STZ_TRY(STZ_INTERN(&writer->pool, &snapshots->call_keys, &key, &index));
    if (index == snapshots->skipped_callers.count) {
        STZ_TRY(find_skipped_caller(snapshots, key.leaf, key.parent, &caller));
        STZ_TRY(STZ_PUSH(&writer->pool, &snapshots->skipped_callers, caller));
    }
    caller = snapshots->skipped_callers.items[index];
    if (!caller || depth >= STZ_MAX_STACK_DEPTH)
        return stz_dart_writer_add_sample(writer, &sample, addresses, depth);
    buffer->count = 0;
    STZ_TRY(STZ_PUSH(&writer->pool, buffer, key.leaf));
    STZ_TRY(STZ_APPEND(&writer->pool, buffer, addresses, depth));
    buffer->items[1] = caller;
    return stz_dart_writer_add_sample(writer, &sample, buffer->items, buffer->count);
}

struct stz_error *stz_snapshots_write_samples(struct stz_snapshots *snapshots)
{
    STZ_TRY(symbolize_snapshots(snapshots));
    stz_u64_vector buffer = {0};
    STZ_EACH (pending, &snapshots->pending_samples)
        STZ_TRY(write_sample(snapshots, pending, &buffer));
    return NULL;
}
