/* The unwinding loop. The rule for each instruction is read from the CFI once, and then cached. */
#include "native/unwind/unwinder.h"

#include "native/unwind/cfi.h"

/* A stz_module_address without padding, for use as a hash key. */
struct rule_key {
    uint64_t module, offset;
};

struct stz_unwinder {
    struct stz_pool pool;
    struct stz_symbolizer *symbolizer;
    const struct stz_address_space *space;
    struct stz_map rule_keys; /* struct rule_key -> an index into `rules` */
    STZ_VECTOR(struct stz_frame_rule) rules;
    stz_u64_vector pcs; /* with `pc_kinds`, the last result */
    stz_byte_vector pc_kinds;
};

struct stz_error *stz_unwinder_create(struct stz_symbolizer *symbolizer,
                                      const struct stz_address_space *space,
                                      struct stz_unwinder **unwinder)
{
    *unwinder = STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_unwinder);
    STZ_TRY(stz_check_allocation(*unwinder));
    (*unwinder)->symbolizer = symbolizer;
    (*unwinder)->space = space;
    return NULL;
}

void stz_unwinder_destroy(struct stz_unwinder *unwinder)
{
    if (unwinder)
        stz_pool_deinit(&unwinder->pool);
}

/* Stores in `*rule` the cached rule at `address`. The next call invalidates the pointer. */
static struct stz_error *get_rule(struct stz_unwinder *unwinder, struct stz_module_address address,
                                  const struct stz_frame_rule **rule)
{
    struct rule_key key = {address.module, address.offset};
    uint32_t index = STZ_FIND(&unwinder->rule_keys, &key);
    if (index == STZ_NO_INDEX) {
        const struct stz_module_unwind_info *unwind_info;
        struct stz_frame_rule new_rule = {.kind = STZ_FRAME_RULE_NO_CFI}; /* for JIT code */
        STZ_TRY(stz_symbolizer_get_unwind_info(unwinder->symbolizer, address.module, &unwind_info));
        if (unwind_info)
            STZ_TRY(stz_cfi_find_rule(&unwinder->pool, unwind_info, address.offset, &new_rule));
        STZ_TRY(STZ_PUSH(&unwinder->pool, &unwinder->rules, new_rule));
        STZ_TRY(STZ_INTERN(&unwinder->pool, &unwinder->rule_keys, &key, &index));
    }
    *rule = &unwinder->rules.items[index];
    return NULL;
}

/*
 * Translates `address` in `process`. A caller is usually in the same mapping as its callee, so
 * `*cached_mapping` is tried first.
 */
static struct stz_module_address resolve_address(const struct stz_unwinder *unwinder,
                                                 stz_id process, uint64_t address,
                                                 struct stz_mapping *cached_mapping)
{
    if (address - cached_mapping->address >= cached_mapping->size)
        *cached_mapping = stz_address_space_find_mapping(unwinder->space, process, address);
    if (!cached_mapping->module)
        return stz_address_space_resolve_address(unwinder->space, STZ_KERNEL_SPACE, address);
    return (struct stz_module_address){cached_mapping->module,
                                       address - cached_mapping->address + cached_mapping->offset};
}

/*
 * Unwinds one frame without CFI. Such code, typically from a JIT, usually has a frame pointer. All
 * other registers become invalid.
 */
static bool follow_frame_pointer(struct stz_register_state *state)
{
    const struct stz_abi *abi = state->abi;
    uint64_t frame_pointer, caller_frame_pointer, return_address;
    if (!stz_register_state_get_register(state, abi->frame_pointer, &frame_pointer) ||
        frame_pointer % abi->word_size ||
        !stz_register_state_read_word(state, frame_pointer, &caller_frame_pointer) ||
        !stz_register_state_read_word(state, frame_pointer + abi->word_size, &return_address))
        return false;
    state->pc = return_address & abi->code_address_mask;
    state->valid_register_mask = 0;
    stz_register_state_set_register(state, abi->frame_pointer, caller_frame_pointer);
    stz_register_state_set_register(state, abi->stack_pointer, frame_pointer + 2 * abi->word_size);
    return true;
}

/*
 * The dynamic loader's entry point has no CFI, but there the frame pointer is still 0, as the
 * kernel initialized it.
 */
static bool is_outermost_frame(const struct stz_frame_rule *rule,
                               const struct stz_register_state *state)
{
    uint64_t frame_pointer = 0;
    return rule->kind == STZ_FRAME_RULE_OUTERMOST ||
           (rule->kind == STZ_FRAME_RULE_NO_CFI && rule->abi && rule->abi == state->abi &&
            stz_register_state_get_register(state, rule->abi->frame_pointer, &frame_pointer) &&
            frame_pointer == 0);
}

/*
 * Replaces `state` with the caller's. `is_exact` means that its pc is an interrupted instruction
 * and not a return address. Returns false if unwinding cannot continue.
 */
static bool step_to_caller(const struct stz_frame_rule *rule, struct stz_register_state *state,
                           bool is_exact)
{
    const struct stz_abi *abi = state->abi;
    uint64_t callee_stack_pointer = state->registers[abi->stack_pointer];
    if (rule->kind == STZ_FRAME_RULE_UNKNOWN || (rule->abi && rule->abi != abi))
        return false;
    if (!(rule->kind == STZ_FRAME_RULE_NO_CFI ? follow_frame_pointer(state)
                                              : stz_cfi_apply_rule(rule, state)))
        return false;
    /* Require progress: only a leaf can use no stack, and only a signal can switch stacks. */
    uint64_t caller_stack_pointer = state->registers[abi->stack_pointer];
    return caller_stack_pointer > callee_stack_pointer ||
           (caller_stack_pointer == callee_stack_pointer && is_exact) ||
           rule->kind == STZ_FRAME_RULE_SIGNAL;
}

/*
 * With `-X perf`, CPython calls its interpreter through a generated trampoline for each function.
 * On x86-64 that may reserve one stack word without saving the frame pointer. If the generated code
 * in `state` has called the interpreter at `callee_address` that way, unwinds it and sets
 * `*is_unwound`.
 */
static struct stz_error *unwind_python_trampoline(struct stz_unwinder *unwinder,
                                                  struct stz_module_address callee_address,
                                                  struct stz_register_state *state,
                                                  bool *is_unwound)
{
    static const char interpreter_name[] = "_PyEval_EvalFrameDefault";
    const struct stz_abi *abi = state->abi;
    uint64_t stack_pointer = state->registers[abi->stack_pointer], return_address;
    if (abi->elf_machine != EM_X86_64 || state->registers[abi->frame_pointer] == stack_pointer)
        return NULL;
    const char *name;
    STZ_TRY(stz_symbolizer_find_symbol_name(unwinder->symbolizer, callee_address, &name));
    *is_unwound =
        strncmp(name, interpreter_name, strlen(interpreter_name)) == 0 &&
        stz_register_state_read_word(state, stack_pointer + abi->word_size, &return_address);
    if (*is_unwound) {
        state->pc = return_address;
        stz_register_state_set_register(state, abi->stack_pointer,
                                        stack_pointer + 2 * (uint64_t)abi->word_size);
    }
    return NULL;
}

/* Returns whether the frame pointer register addresses the function's own frame record. */
static bool has_frame_record(const struct stz_frame_rule *rule, const struct stz_abi *abi)
{
    if (rule->kind != STZ_FRAME_RULE_CALL)
        return rule->kind == STZ_FRAME_RULE_NO_CFI;
    int32_t return_address;
    if (rule->is_go || abi->has_link_register)
        return !stz_cfi_is_frameless_rule(rule, &return_address);
    return rule->cfa.form == STZ_EXPRESSION_REGISTER_OFFSET &&
           rule->cfa.register_number == abi->frame_pointer;
}

/*
 * Repeats the walk of `thread->chain` within the stack copy. Returns the index of the return
 * address in the frame record that the frame pointer of `state` addresses, or 0 if the walk misses
 * that.
 */
static size_t find_chain_index(const struct stz_thread_state *thread,
                               const struct stz_register_state *state)
{
    uint64_t target;
    if (!stz_register_state_get_register(state, state->abi->frame_pointer, &target))
        return 0;
    uint64_t record = thread->registers[state->abi->frame_pointer];
    for (size_t index = 1; index < thread->chain_length; index++) {
        if (record == target)
            return index;
        if (!stz_register_state_read_word(state, record, &record))
            break;
    }
    return 0;
}

/* `mapping` is the result of looking up `pc`. */
static bool is_rejected_pc(const struct stz_thread_state *thread, const struct stz_mapping *mapping,
                           uint64_t pc)
{
    return thread->rejects_non_code && !mapping->module &&
           (pc < thread->generated_start || pc > thread->generated_end);
}

/* The C library's own frames have no frame pointers, so a complete chain ends in one of these. */
static struct stz_error *check_thread_root(struct stz_unwinder *unwinder,
                                           struct stz_module_address address, bool *is_root)
{
    const char *name;
    STZ_TRY(stz_symbolizer_find_symbol_name(unwinder->symbolizer, address, &name));
    *is_root |= strcmp(name, "main") == 0 || strcmp(name, "start_thread") == 0;
    return NULL;
}

/*
 * Appends the callers of the frame in `state`, which has `rule`, from `thread->chain`. Stops at a
 * function without a frame record, whose caller the chain would skip.
 */
static struct stz_error *append_chain_frames(struct stz_unwinder *unwinder,
                                             const struct stz_thread_state *thread,
                                             const struct stz_register_state *state,
                                             const struct stz_frame_rule *rule, bool *is_complete)
{
    size_t index = find_chain_index(thread, state);
    if (!index)
        return NULL;
    struct stz_mapping mapping = {0};
    struct stz_module_address address = {0}, callee_address = {0};
    for (; index < thread->chain_length && unwinder->pcs.count < STZ_MAX_STACK_DEPTH; index++) {
        if (!thread->trusts_frame_pointers && !has_frame_record(rule, state->abi))
            break;
        uint64_t pc = thread->chain[index];
        struct stz_module_address caller_address =
            resolve_address(unwinder, thread->process, pc - 1, &mapping);
        if (is_rejected_pc(thread, &mapping, pc))
            break;
        STZ_TRY(STZ_PUSH(&unwinder->pool, &unwinder->pcs, pc));
        STZ_TRY(STZ_PUSH(&unwinder->pool, &unwinder->pc_kinds, STZ_PC_RETURN));
        callee_address = address;
        address = caller_address;
        STZ_TRY(get_rule(unwinder, address, &rule));
        *is_complete = rule->kind == STZ_FRAME_RULE_OUTERMOST;
        if (*is_complete)
            return NULL;
    }
    if (thread->trusts_frame_pointers) {
        *is_complete = !thread->is_chain_truncated;
        return NULL;
    }
    STZ_TRY(check_thread_root(unwinder, callee_address, is_complete));
    return check_thread_root(unwinder, address, is_complete);
}

struct stz_error *stz_unwinder_unwind_stack(struct stz_unwinder *unwinder,
                                            const struct stz_thread_state *thread,
                                            struct stz_unwound_stack *stack)
{
    struct stz_register_state state = {
        .abi = stz_abi_find_by_architecture(thread->architecture),
        .pc = thread->pc,
        .valid_register_mask = thread->valid_register_mask,
    };
    memcpy(state.registers, thread->registers, sizeof state.registers);
    uint64_t stack_pointer = 0;
    bool can_unwind = state.abi && stz_register_state_get_register(&state, state.abi->stack_pointer,
                                                                   &stack_pointer);
    state.stack = stz_cursor_from_bytes(thread->stack, thread->stack_size, stack_pointer);

    bool is_exact = true, is_complete = false;
    struct stz_mapping mapping = {0};
    struct stz_module_address address = {0};
    unwinder->pcs.count = unwinder->pc_kinds.count = 0;
    do {
        struct stz_module_address callee_address = address;
        address = resolve_address(unwinder, thread->process, state.pc - !is_exact, &mapping);
        if (unwinder->pcs.count && is_rejected_pc(thread, &mapping, state.pc))
            break;
        STZ_TRY(STZ_PUSH(&unwinder->pool, &unwinder->pcs, state.pc));
        STZ_TRY(STZ_PUSH(&unwinder->pool, &unwinder->pc_kinds,
                         is_exact ? STZ_PC_EXACT : STZ_PC_RETURN));
        const struct stz_frame_rule *rule;
        bool is_unwound = false;
        if (!address.module && callee_address.module && !is_exact)
            STZ_TRY(unwind_python_trampoline(unwinder, callee_address, &state, &is_unwound));
        if (is_unwound)
            continue;
        STZ_TRY(get_rule(unwinder, address, &rule));
        /* A JIT's code cache is a file that is not ELF. This is safe only if callers are checked.
         */
        static const struct stz_frame_rule no_cfi_rule = {.kind = STZ_FRAME_RULE_NO_CFI};
        if (thread->rejects_non_code && rule->kind == STZ_FRAME_RULE_UNKNOWN && !rule->abi)
            rule = &no_cfi_rule;
        is_complete = is_outermost_frame(rule, &state);
        /* A handler returns to the first instruction of the trampoline, which follows no call. */
        if (rule->kind == STZ_FRAME_RULE_SIGNAL)
            STZ_LAST(&unwinder->pc_kinds) = STZ_PC_EXACT;
        if (is_complete || !can_unwind)
            break;
        uint64_t pc = state.pc;
        if (!step_to_caller(rule, &state, is_exact)) {
            if (thread->chain_length && state.pc == pc)
                STZ_TRY(append_chain_frames(unwinder, thread, &state, rule, &is_complete));
            break;
        }
        is_complete = state.pc == 0 && rule->kind == STZ_FRAME_RULE_CALL;
        is_exact = rule->kind == STZ_FRAME_RULE_SIGNAL;
    } while (state.pc && unwinder->pcs.count < STZ_MAX_STACK_DEPTH);

    *stack = (struct stz_unwound_stack){
        .pcs = unwinder->pcs.items,
        .pc_kinds = unwinder->pc_kinds.items,
        .depth = unwinder->pcs.count,
        .is_complete = is_complete,
    };
    return NULL;
}
