/*
 * Aligns each sample's functions with its codes, and caches the address of every function, code and
 * inline stack.
 */
#include "convert/dart/stacks.h"

/* Alignment takes one or two steps for each frame. This limit bounds it for crafted input. */
enum { MAX_STEPS_PER_FRAME = 32 };

/* Several entries can be one function. The first with that identity is the canonical entry. */
struct function_state {
    uint64_t address;     /* as a frame without a code; 0 until first used */
    uint64_t last_sample; /* the number, from 1, of the latest sample with it in "stack" */
    stz_id id;            /* 0 until first used */
    uint32_t canonical_index;
    bool is_also_tag; /* some entry with this identity is a VM tag */
};

struct code_state {
    uint64_t address;            /* 0 until first used */
    stz_id id;                   /* 0 until first used */
    uint32_t owner;              /* the canonical index of its function, or STZ_NO_INDEX */
    uint32_t inline_stack_count; /* the nth has the address `address + n` */
};

/* A physical frame: an element of "_codeStack". */
struct frame {
    uint32_t code;       /* an index in the code table */
    bool is_hidden;      /* "stack" has none of its functions */
    size_t start, count; /* its functions, as a range of `sample_functions` */
};

struct stz_dart_stacks {
    const struct stz_dart_tables *tables;
    struct stz_dart_writer *writer;
    struct stz_pool *pool;
    STZ_VECTOR(struct function_state) functions; /* parallel to the function table */
    STZ_VECTOR(struct code_state) codes;         /* parallel to the code table */
    struct stz_map function_ids;  /* the writer's IDs that already belong to some identity */
    struct stz_map inline_stacks; /* keys: a code's index, then the indices of its functions */
    stz_u64_vector inline_stack_addresses; /* by index in `inline_stacks` */
    uint64_t unknown_address; /* for an index that is out of range; 0 until first used */

    /* For the current sample; all are leaf first. */
    stz_u32_vector sample_functions; /* its "stack", as canonical indices */
    STZ_VECTOR(struct frame) frames;
    stz_u64_vector addresses;
    stz_u32_vector scratch;
};

struct stz_error *stz_dart_stacks_create(const struct stz_dart_tables *tables,
                                         struct stz_dart_writer *writer,
                                         struct stz_dart_stacks **stacks)
{
    struct stz_pool *pool = &writer->pool;
    struct stz_dart_stacks *new_stacks;
    uint32_t *canonical_entries; /* by identity: its canonical index, plus 1 */
    STZ_TRY(STZ_NEW(pool, new_stacks, 1));
    STZ_TRY(STZ_NEW(pool, canonical_entries, tables->identities.count));
    *new_stacks = (struct stz_dart_stacks){tables, writer, pool};
    for (uint32_t i = 0; i < tables->functions.count; i++) {
        uint32_t *entry = &canonical_entries[tables->functions.items[i].identity];
        if (!*entry)
            *entry = i + 1;
        STZ_TRY(STZ_PUSH(pool, &new_stacks->functions,
                         (struct function_state){.canonical_index = *entry - 1}));
        new_stacks->functions.items[*entry - 1].is_also_tag |= tables->functions.items[i].is_tag;
    }
    STZ_EACH (code, &tables->codes) {
        uint32_t owner =
            code->owner == STZ_NO_INDEX ? STZ_NO_INDEX : canonical_entries[code->owner] - 1;
        STZ_TRY(STZ_PUSH(pool, &new_stacks->codes, (struct code_state){.owner = owner}));
    }
    *stacks = new_stacks;
    return NULL;
}

/* ---- Writing functions and codes on first use ---- */

static struct stz_error *write_function(struct stz_dart_stacks *stacks, uint32_t index, stz_id *id)
{
    const struct stz_dart_tables *tables = stacks->tables;
    const struct stz_dart_function *entry = &tables->functions.items[index];
    size_t size;
    const char *identity = stz_map_get_key_bytes(&tables->identities, entry->identity, &size);
    struct stz_function function = {
        .name = entry->name,
        .raw_name = entry->vm_name,
        .file = stz_map_get_key_bytes(&tables->urls, entry->url, &size),
        .line = entry->line,
        .column = entry->column,
    };
    /* A runtime entry can be both a frame and an exit frame. They need different names. */
    if (!entry->is_tag && stacks->functions.items[index].is_also_tag)
        STZ_TRY(stz_check_allocation(
            function.name = stz_pool_format_string(stacks->pool, "[Native] %s", entry->name)));
    /* The VM's ID differs between runs, so it is used only where nothing else is distinct. */
    if (!entry->line && strcmp(identity, entry->name) != 0)
        function.raw_name = identity;
    STZ_TRY(stz_dart_writer_add_function(stacks->writer, function, id));
    if (STZ_FIND(&stacks->function_ids, id) != STZ_NO_INDEX) {
        function.raw_name = identity;
        STZ_TRY(stz_dart_writer_add_function(stacks->writer, function, id));
    }
    uint32_t key_index;
    return STZ_INTERN(stacks->pool, &stacks->function_ids, id, &key_index);
}

static struct stz_error *get_function_id(struct stz_dart_stacks *stacks, uint32_t index, stz_id *id)
{
    index = stacks->functions.items[index].canonical_index;
    struct function_state *state = &stacks->functions.items[index];
    if (!state->id)
        STZ_TRY(write_function(stacks, index, &state->id));
    *id = state->id;
    return NULL;
}

static struct stz_error *ensure_code_written(struct stz_dart_stacks *stacks, uint32_t index)
{
    struct code_state *state = &stacks->codes.items[index];
    if (state->id)
        return NULL;
    const struct stz_dart_code *entry = &stacks->tables->codes.items[index];
    struct stz_code code = {.name = entry->name,
                            .kind = entry->kind,
                            .flags = entry->is_optimized ? STZ_CODE_OPTIMIZED : 0};
    if (state->owner != STZ_NO_INDEX) {
        STZ_TRY(get_function_id(stacks, state->owner, &code.function));
        /* Dart code takes the name of its function, but garbage-collected code has no known one. */
        if (strcmp(stacks->tables->functions.items[state->owner].name, STZ_DART_UNKNOWN_FUNCTION) !=
            0)
            code.name = NULL;
    }
    return stz_stack_builder_add_code(&stacks->writer->builder, code, &state->id, &state->address);
}

/* Some VM versions wrote indices past the end of the function table. */
static struct stz_error *get_unknown_address(struct stz_dart_stacks *stacks, uint64_t *address)
{
    if (!stacks->unknown_address) {
        STZ_TRY(
            stz_dart_writer_add_note(stacks->writer, STZ_NOTE_WARNING, 0,
                                     "some frames are not in the VM's list of functions, and count "
                                     "as " STZ_DART_UNKNOWN_FUNCTION));
        STZ_TRY(stz_dart_writer_intern_frame(stacks->writer,
                                             (struct stz_function){STZ_DART_UNKNOWN_FUNCTION},
                                             &stacks->unknown_address));
    }
    *address = stacks->unknown_address;
    return NULL;
}

static struct stz_error *get_function_address(struct stz_dart_stacks *stacks, uint32_t index,
                                              uint64_t *address)
{
    if (index >= stacks->functions.count)
        return get_unknown_address(stacks, address);
    struct function_state *state = &stacks->functions.items[index];
    if (!state->address) {
        stz_id id;
        STZ_TRY(get_function_id(stacks, index, &id));
        STZ_TRY(stz_stack_builder_intern_function(&stacks->writer->builder, id,
                                                  stacks->tables->functions.items[index].kind,
                                                  &state->address));
    }
    *address = state->address;
    return NULL;
}

static struct stz_error *write_inline_stack(struct stz_dart_stacks *stacks,
                                            const struct frame *frame)
{
    struct code_state *code = &stacks->codes.items[frame->code];
    stz_u32_vector *ids = &stacks->scratch;
    STZ_TRY(STZ_RESIZE(stacks->pool, ids, frame->count));
    for (size_t i = 0; i < frame->count; i++)
        STZ_TRY(get_function_id(stacks, stacks->sample_functions.items[frame->start + i],
                                &ids->items[i]));
    uint64_t offset = ++code->inline_stack_count;
    STZ_TRY(stz_stack_builder_add_inline_stack(&stacks->writer->builder, code->id, offset,
                                               ids->items, ids->count));
    return STZ_PUSH(stacks->pool, &stacks->inline_stack_addresses, code->address + offset);
}

/* Stores the address of the frame's code, or of its inline stack if it has several functions. */
static struct stz_error *get_frame_address(struct stz_dart_stacks *stacks,
                                           const struct frame *frame, uint64_t *address)
{
    STZ_TRY(ensure_code_written(stacks, frame->code));
    *address = stacks->codes.items[frame->code].address;
    if (frame->count <= 1)
        return NULL;

    stz_u32_vector *key = &stacks->scratch;
    key->count = 0;
    STZ_TRY(STZ_PUSH(stacks->pool, key, frame->code));
    STZ_TRY(
        STZ_APPEND(stacks->pool, key, stacks->sample_functions.items + frame->start, frame->count));
    uint32_t key_index;
    STZ_TRY(stz_map_intern_bytes(stacks->pool, &stacks->inline_stacks, key->items,
                                 key->count * sizeof *key->items, &key_index));
    if (key_index == stacks->inline_stack_addresses.count)
        STZ_TRY(write_inline_stack(stacks, frame));
    *address = stacks->inline_stack_addresses.items[key_index];
    return NULL;
}

/* ---- Aligning "stack" with "_codeStack" ---- */

/*
 * Returns whether the VM omitted the frame of `code` from "stack". A hidden function can still be
 * in "stack" where it was inlined, but the VM counts no ticks for it.
 */
static bool is_hidden_code(const struct stz_dart_stacks *stacks, uint32_t code, uint64_t sample)
{
    uint32_t owner = stacks->codes.items[code].owner;
    return owner == STZ_NO_INDEX || stacks->functions.items[owner].last_sample != sample ||
           (stacks->tables->codes.items[code].has_ticks &&
            !stacks->tables->functions.items[owner].has_ticks);
}

/*
 * Fills `sample_functions` and `frames`, which are already sized. Returns false if an index is out
 * of range.
 */
static bool prepare_alignment(struct stz_dart_stacks *stacks, struct stz_dart_indices functions,
                              struct stz_dart_indices codes)
{
    uint64_t sample = stacks->writer->sample_count + 1;
    for (size_t i = 0; i < functions.count; i++) {
        if (functions.items[i] >= stacks->functions.count)
            return false;
        uint32_t canonical_index = stacks->functions.items[functions.items[i]].canonical_index;
        stacks->functions.items[canonical_index].last_sample = sample;
        stacks->sample_functions.items[i] = canonical_index;
    }
    for (size_t i = 0; i < codes.count; i++) {
        uint32_t code = codes.items[i];
        if (code >= stacks->codes.count)
            return false;
        stacks->frames.items[i] = (struct frame){code, is_hidden_code(stacks, code, sample)};
    }
    return true;
}

/*
 * Assigns a range of `sample_functions` to each frame, from the root. A visible frame matches its
 * owner. An optimized frame also matches any number of inlined functions after that, like * in a
 * glob pattern: on a mismatch, the latest optimized frame takes one more function, and matching
 * resumes after it. Returns false if there is no match.
 */
static bool align_frames(struct stz_dart_stacks *stacks)
{
    struct frame *frames = stacks->frames.items, *optimized_frame = NULL;
    size_t remaining_frames = stacks->frames.count,
           remaining_functions = stacks->sample_functions.count;
    size_t remaining_steps = MAX_STEPS_PER_FRAME * (remaining_frames + remaining_functions);
    while (remaining_frames > 0 || remaining_functions > 0) {
        struct frame *frame = remaining_frames ? &frames[remaining_frames - 1] : NULL;
        if (remaining_steps-- == 0)
            return false;
        if (frame && frame->is_hidden) {
            remaining_frames--;
        } else if (frame && remaining_functions > 0 &&
                   stacks->sample_functions.items[remaining_functions - 1] ==
                       stacks->codes.items[frame->code].owner) {
            remaining_frames--;
            frame->start = --remaining_functions;
            frame->count = 1;
            if (stacks->tables->codes.items[frame->code].is_optimized)
                optimized_frame = frame;
        } else if (optimized_frame && optimized_frame->start > 0 &&
                   optimized_frame->count < STZ_MAX_INLINE_DEPTH) {
            remaining_frames = (size_t)(optimized_frame - frames);
            remaining_functions = --optimized_frame->start;
            optimized_frame->count++;
        } else {
            return false;
        }
    }
    return true;
}

struct stz_error *stz_dart_stacks_add_sample(struct stz_dart_stacks *stacks,
                                             const struct stz_dart_sample *sample,
                                             struct stz_dart_indices functions,
                                             struct stz_dart_indices codes)
{
    stz_u64_vector *addresses = &stacks->addresses;
    STZ_TRY(STZ_RESIZE(stacks->pool, &stacks->sample_functions, functions.count));
    STZ_TRY(STZ_RESIZE(stacks->pool, &stacks->frames, codes.count));
    if (codes.count && prepare_alignment(stacks, functions, codes) && align_frames(stacks)) {
        STZ_TRY(STZ_RESIZE(stacks->pool, addresses, codes.count));
        for (size_t i = 0; i < addresses->count; i++)
            STZ_TRY(get_frame_address(stacks, &stacks->frames.items[i], &addresses->items[i]));
    } else {
        STZ_TRY(STZ_RESIZE(stacks->pool, addresses, functions.count));
        for (size_t i = 0; i < addresses->count; i++)
            STZ_TRY(get_function_address(stacks, functions.items[i], &addresses->items[i]));
    }
    return stz_dart_writer_add_sample(stacks->writer, sample, addresses->items, addresses->count);
}
