/*
 * Builds the stack of a sample. See stack.h.
 *
 * A call chain is a sequence of segments. Each is a PERF_CONTEXT_* marker, the address at which
 * that context was interrupted, and its return addresses.
 */
#include "convert/perf_records/stack.h"

#include "convert/perf_events.h"
#include "convert/perf_records/registers.h"

/* The capacity of the branch records since Skylake, which applies if the recording has none. */
enum { DEFAULT_MAX_BRANCH_COUNT = 32 };

void stz_perf_stack_builder_init(struct stz_perf_stack_builder *builder,
                                 struct stz_perf_session *session)
{
    *builder = (struct stz_perf_stack_builder){.session = session};
}

void stz_perf_stack_builder_deinit(struct stz_perf_stack_builder *builder)
{
    stz_unwinder_destroy(builder->unwinder);
}

static void push_frame(struct stz_perf_stack_builder *builder, uint64_t pc, enum stz_pc_kind kind)
{
    if (builder->depth == STZ_MAX_STACK_DEPTH) {
        builder->sample_flags |= STZ_SAMPLE_TRUNCATED;
        return;
    }
    builder->has_exact_caller |= builder->depth && kind == STZ_PC_EXACT;
    builder->pc_kinds[builder->depth] = (uint8_t)kind;
    builder->pcs[builder->depth++] = pc;
}

/* Returns the PERF_CONTEXT_* marker that corresponds to `cpu_mode`. */
static uint64_t get_context_marker(uint16_t cpu_mode)
{
    switch (cpu_mode) {
    case PERF_RECORD_MISC_KERNEL:
        return PERF_CONTEXT_KERNEL;
    case PERF_RECORD_MISC_HYPERVISOR:
        return PERF_CONTEXT_HV;
    case PERF_RECORD_MISC_GUEST_KERNEL:
    case PERF_RECORD_MISC_GUEST_USER:
        return PERF_CONTEXT_GUEST;
    default:
        return PERF_CONTEXT_USER;
    }
}

/*
 * Returns whether `context` is in a virtual machine, and sets a warning if so. Such frames are
 * omitted, because they would be symbolized with the host's modules.
 */
static bool check_guest_context(struct stz_perf_session *session, uint64_t context)
{
    bool is_guest = context == PERF_CONTEXT_GUEST || context == PERF_CONTEXT_GUEST_KERNEL ||
                    context == PERF_CONTEXT_GUEST_USER;
    if (is_guest)
        session->warnings[STZ_PERF_WARNING_GUEST_FRAMES] = true;
    return is_guest;
}

/* Excludes a final 0, which the outermost frame of a thread often saves as its return address. */
static size_t get_trimmed_depth(const uint64_t *pcs, size_t count)
{
    return count - (count > 1 && pcs[count - 1] == 0);
}

/*
 * Pushes the addresses of `chain` up to the next marker, and returns their count. If `has_leaf`,
 * the sample's ip is already on the stack. It replaces the first address, as it may be more
 * precise.
 */
static size_t push_chain_segment(struct stz_perf_stack_builder *builder, struct stz_cursor *chain,
                                 bool has_leaf)
{
    const uint8_t *bytes = chain->bytes + chain->position;
    size_t max_count = stz_cursor_get_remaining(chain) / sizeof(uint64_t), count = 0;
    size_t start_index = builder->depth - has_leaf;
    uint64_t *pcs = builder->pcs + start_index, leaf_pc = has_leaf ? pcs[0] : 0, address;
    /* No bounds check: two records of 64 KiB have fewer than STZ_MAX_STACK_DEPTH addresses. */
    for (; count < max_count; count++) {
        memcpy(&address, bytes + count * sizeof address, sizeof address);
        if (address >= PERF_CONTEXT_MAX)
            break;
        pcs[count] = address;
    }
    stz_cursor_read_array(chain, count, sizeof address);
    if (!count)
        return 0;
    if (has_leaf)
        pcs[0] = leaf_pc;
    memset(builder->pc_kinds + start_index, STZ_PC_RETURN, count);
    builder->pc_kinds[start_index] = STZ_PC_EXACT;
    builder->has_exact_caller |= start_index > 0;
    builder->depth = start_index + get_trimmed_depth(pcs, count);
    return count;
}

/* Returns whether the kernel stops walking a stack after `address_count` addresses. */
static bool is_max_chain_length(const struct stz_perf_sample *perf_sample, size_t address_count)
{
    uint16_t max_stack = perf_sample->attr->sample_max_stack;
    return !perf_sample->has_joined_chain &&
           address_count == (max_stack ? max_stack : STZ_PERF_DEFAULT_MAX_STACK);
}

/*
 * The fast path. Most samples have only one user segment that starts at the ip. If `perf_sample` is
 * one of those, points `sample` at its call chain without copying, and returns true.
 */
static bool use_chain_without_copy(const struct stz_perf_sample *perf_sample,
                                   struct stz_sample *sample)
{
    const uint8_t *bytes = perf_sample->chain.bytes;
    size_t count = perf_sample->chain.size / sizeof(uint64_t);
    if (perf_sample->cpu_mode != PERF_RECORD_MISC_USER || perf_sample->register_abi ||
        perf_sample->branches.size || (uintptr_t)bytes % sizeof(uint64_t) || count < 2)
        return false;
    const uint64_t *chain = (const void *)bytes;
    if (chain[0] != PERF_CONTEXT_USER || chain[1] != perf_sample->ip)
        return false;
    uint64_t combined_bits = 0;
    for (size_t i = 1; i < count; i++)
        combined_bits |= chain[i];
    if (combined_bits >= PERF_CONTEXT_MAX) /* the chain may contain another marker */
        return false;
    sample->pcs = chain + 1;
    sample->depth = get_trimmed_depth(sample->pcs, count - 1);
    if (is_max_chain_length(perf_sample, count - 1))
        sample->context.flags |= STZ_SAMPLE_TRUNCATED;
    return true;
}

static void push_call_chain(struct stz_perf_stack_builder *builder,
                            const struct stz_perf_sample *perf_sample)
{
    uint64_t leaf_context = get_context_marker(perf_sample->cpu_mode), context = leaf_context;
    struct stz_cursor chain = perf_sample->chain;
    size_t address_count = 0;
    while (stz_cursor_get_remaining(&chain)) {
        if (context == STZ_PERF_CONTEXT_USER_DEFERRED) {
            builder->session->warnings[STZ_PERF_WARNING_DEFERRED_STACKS] = true;
            builder->sample_flags |= STZ_SAMPLE_TRUNCATED;
            return;
        }
        if (check_guest_context(builder->session, context))
            return;
        size_t previous_depth = builder->depth;
        bool has_leaf = previous_depth == 1 && !address_count && context == leaf_context;
        address_count += push_chain_segment(builder, &chain, has_leaf);
        if (context == PERF_CONTEXT_USER)
            builder->user_frame_count += builder->depth - previous_depth;
        context = stz_cursor_read_u64(&chain);
    }
    if (is_max_chain_length(perf_sample, address_count))
        builder->sample_flags |= STZ_SAMPLE_TRUNCATED;
}

/*
 * In call-stack mode, the CPU's branch records are the calls that have not returned. They replace
 * all user frames except the innermost.
 */
static void push_branch_stack(struct stz_perf_stack_builder *builder, struct stz_cursor branches)
{
    /* A chain that was truncated in its user frames is completed; one without any is not. */
    if (builder->user_frame_count)
        builder->sample_flags &= ~(uint32_t)STZ_SAMPLE_TRUNCATED;
    /* When the records are full, the CPU overwrites the outermost calls. */
    uint64_t max_count = builder->session->header.max_branch_count;
    if (branches.size / sizeof(struct perf_branch_entry) >=
        (max_count ? max_count : DEFAULT_MAX_BRANCH_COUNT))
        builder->sample_flags |= STZ_SAMPLE_TRUNCATED;
    builder->depth -= builder->user_frame_count ? builder->user_frame_count - 1 : 0;
    for (bool is_first = true; stz_cursor_get_remaining(&branches); is_first = false) {
        uint64_t source = stz_cursor_read_u64(&branches), target = stz_cursor_read_u64(&branches);
        stz_cursor_read_u64(&branches); /* flags */
        if (is_first && !builder->user_frame_count)
            push_frame(builder, target, STZ_PC_EXACT);
        push_frame(builder, source, STZ_PC_EXACT);
    }
    builder->sample_flags |= STZ_SAMPLE_UNWOUND;
}

/* Unwinds the stack copy in `state`, and pushes the user frames that are not yet on the stack. */
static struct stz_error *push_unwound_frames(struct stz_perf_stack_builder *builder,
                                             const struct stz_thread_state *state)
{
    struct stz_perf_session *session = builder->session;
    if (state->architecture == STZ_ARCH_UNKNOWN)
        session->warnings[STZ_PERF_WARNING_CANNOT_UNWIND] = true;
    struct stz_unwound_stack unwound = {0};
    if (!builder->unwinder)
        STZ_TRY(
            stz_unwinder_create(session->symbolizer, session->address_space, &builder->unwinder));
    if (state->pc)
        STZ_TRY(stz_unwinder_unwind_stack(builder->unwinder, state, &unwound));
    for (size_t i = builder->user_frame_count; i < unwound.depth; i++)
        push_frame(builder, unwound.pcs[i], unwound.pc_kinds[i]);
    builder->sample_flags |= STZ_SAMPLE_UNWOUND | (unwound.is_complete ? 0 : STZ_SAMPLE_TRUNCATED);
    return NULL;
}

/*
 * The recorder's samples have both a stack copy and a call chain. Replaces the user frames of the
 * chain by unwinding, which uses them only where the copy ends.
 */
static struct stz_error *replace_user_frames(struct stz_perf_stack_builder *builder,
                                             struct stz_thread_state *state)
{
    builder->depth -= builder->user_frame_count;
    state->chain = builder->pcs + builder->depth;
    state->chain_length = builder->user_frame_count;
    state->is_chain_truncated = builder->sample_flags & STZ_SAMPLE_TRUNCATED;
    state->trusts_frame_pointers = builder->trusts_frame_pointers;
    state->rejects_non_code = true;
    state->generated_start = builder->generated_start;
    state->generated_end = builder->generated_end;
    builder->user_frame_count = builder->sample_flags = 0;
    return push_unwound_frames(builder, state);
}

/*
 * A frame pointer walk misses the caller of a leaf function that has no frame. The analysis
 * recovers it from the link register, so that address must be stored and symbolized.
 */
static struct stz_error *store_link_register(struct stz_perf_session *session,
                                             const struct stz_thread_state *state,
                                             struct stz_sample *sample)
{
    sample->link_register = stz_perf_thread_state_get_link_register(state);
    if (!sample->link_register)
        return NULL;
    stz_symbolizer_enable_frameless_ranges(session->symbolizer);
    return stz_address_space_add_return_address(session->address_space, state->process,
                                                sample->link_register);
}

/* Empties the stack. Allocates its arrays on first use. */
static struct stz_error *reset_stack(struct stz_perf_stack_builder *builder)
{
    if (!builder->pc_kinds) {
        struct stz_pool *pool = &builder->session->pool;
        builder->pcs = stz_pool_resize(pool, NULL, STZ_MAX_STACK_DEPTH, sizeof(uint64_t));
        STZ_TRY(stz_check_allocation(builder->pcs));
        builder->pc_kinds = stz_pool_resize(pool, NULL, STZ_MAX_STACK_DEPTH, sizeof(uint8_t));
        STZ_TRY(stz_check_allocation(builder->pc_kinds));
    }
    builder->depth = builder->user_frame_count = builder->sample_flags = 0;
    builder->has_exact_caller = false;
    return NULL;
}

struct stz_error *stz_perf_stack_builder_build_stack(struct stz_perf_stack_builder *builder,
                                                     const struct stz_perf_sample *perf_sample,
                                                     struct stz_sample *sample)
{
    if (use_chain_without_copy(perf_sample, sample))
        return NULL;
    STZ_TRY(reset_stack(builder));

    struct stz_perf_session *session = builder->session;
    const struct perf_event_attr *attr = perf_sample->attr;
    uint64_t context = get_context_marker(perf_sample->cpu_mode);
    if (attr->sample_type & PERF_SAMPLE_IP && !check_guest_context(session, context)) {
        push_frame(builder, perf_sample->ip, STZ_PC_EXACT);
        builder->user_frame_count = context == PERF_CONTEXT_USER;
    }
    push_call_chain(builder, perf_sample);

    if (perf_sample->branches.size && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
        push_branch_stack(builder, perf_sample->branches);
    } else if (perf_sample->register_abi && context != PERF_CONTEXT_GUEST) {
        struct stz_thread_state state = stz_perf_sample_get_thread_state(
            perf_sample, &session->header, sample->context.process);
        bool has_stack_copy = attr->sample_type & PERF_SAMPLE_STACK_USER;
        if (has_stack_copy && session->origin.is_live)
            STZ_TRY(replace_user_frames(builder, &state));
        else if (has_stack_copy && builder->user_frame_count <= 1)
            STZ_TRY(push_unwound_frames(builder, &state));
        else if (context == PERF_CONTEXT_USER && perf_sample->chain.size)
            STZ_TRY(store_link_register(session, &state, sample));
    }

    sample->pcs = builder->pcs;
    sample->pc_kinds = builder->has_exact_caller ? builder->pc_kinds : NULL;
    sample->depth = builder->depth;
    sample->context.flags |= builder->sample_flags;
    return NULL;
}
