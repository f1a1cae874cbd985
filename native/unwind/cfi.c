/*
 * Converts libdw's frame descriptions to self-contained rules, which can be cached and applied
 * without calling libdw.
 */
#include "native/unwind/cfi.h"

/* Searches .eh_frame, then .debug_frame. Returns a frame that the caller must free, or NULL. */
static Dwarf_Frame *find_frame(const struct stz_module_unwind_info *unwind_info, uint64_t address)
{
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(unwind_info->eh_frame, address, &frame) == 0)
        return frame;
    if (!unwind_info->has_debug_frame)
        return NULL;
    Dwarf_CFI *debug_frame = dwarf_getcfi(stz_module_symbols_get_dwarf(unwind_info->symbols));
    return dwarf_cfi_addrframe(debug_frame, address, &frame) ? NULL : frame;
}

/*
 * Fills in `rule` from `frame`. A register that libdw reports as undefined is treated as unchanged:
 * compilers describe only the registers that they save, and libdw's defaults omit rbx.
 */
static struct stz_error *convert_frame(struct stz_pool *pool, Dwarf_Frame *frame,
                                       struct stz_frame_rule *rule)
{
    Dwarf_Addr end;
    bool is_signal;
    Dwarf_Op operation_buffer[3], *operations;
    size_t count;
    int return_column = dwarf_frame_info(frame, NULL, &end, &is_signal);
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return NULL;
    STZ_TRY(stz_expression_init(&rule->cfa, pool, operations, count));
    /* A longer CFA expression may depend on the pc, as in the PLT. */
    if (count == 1 && end > rule->address)
        rule->range_size = end - rule->address;

    if (dwarf_frame_register(frame, return_column, operation_buffer, &operations, &count) != 0)
        return NULL;
    rule->kind = is_signal ? STZ_FRAME_RULE_SIGNAL : STZ_FRAME_RULE_CALL;
    if (count)
        STZ_TRY(stz_expression_init(&rule->return_address, pool, operations, count));
    else if (operations) /* libdw's encoding of an undefined register */
        rule->kind = STZ_FRAME_RULE_OUTERMOST;

    for (int number = 0; number < STZ_REGISTER_COUNT; number++) {
        if (dwarf_frame_register(frame, number, operation_buffer, &operations, &count) != 0 ||
            !count || number == rule->abi->stack_pointer ||
            (number == return_column && !rule->abi->has_link_register))
            continue;
        STZ_TRY(STZ_PUSH(pool, &rule->saved_registers, {.number = (unsigned)number}));
        STZ_TRY(stz_expression_init(&STZ_LAST(&rule->saved_registers).location, pool, operations,
                                    count));
    }
    return NULL;
}

/*
 * Go's CFI marks neither the start of a stack nor the runtime's stack switches, so those functions
 * are detected by name.
 */
static void correct_go_rule(const struct stz_module_unwind_info *unwind_info,
                            struct stz_frame_rule *rule)
{
    static const struct {
        const char *name;
        enum stz_frame_rule_kind kind;
    } special_functions[] = {
        {"runtime.goexit", STZ_FRAME_RULE_OUTERMOST},
        {"runtime.mstart", STZ_FRAME_RULE_OUTERMOST},
        {"runtime.rt0_go", STZ_FRAME_RULE_OUTERMOST},
        {"runtime.systemstack", STZ_FRAME_RULE_UNKNOWN},
        {"runtime.morestack", STZ_FRAME_RULE_UNKNOWN},
        {"runtime.mcall", STZ_FRAME_RULE_UNKNOWN},
    };
    const struct stz_native_symbol *symbol = stz_symtab_find_symbol(
        &unwind_info->symbols->symtab, rule->address, &(struct stz_address_interval){0});
    for (size_t i = 0; symbol && i < STZ_COUNT_OF(special_functions); i++) {
        size_t length = strlen(special_functions[i].name);
        if (strncmp(symbol->name, special_functions[i].name, length) == 0 &&
            (!symbol->name[length] || strcmp(symbol->name + length, ".abi0") == 0))
            rule->kind = special_functions[i].kind;
    }
}

/* On 32-bit Arm, neither CFI nor a zero frame pointer marks the entry point, so use its name. */
static bool is_arm_entry(const struct stz_module_unwind_info *unwind_info, uint64_t address)
{
    if (unwind_info->files->located.binary.header.e_machine != EM_ARM)
        return false;
    const struct stz_native_symbol *symbol = stz_symtab_find_symbol(
        &unwind_info->symbols->symtab, address, &(struct stz_address_interval){0});
    return symbol && strcmp(symbol->name, "_start") == 0;
}

struct stz_error *stz_cfi_find_rule(struct stz_pool *pool,
                                    const struct stz_module_unwind_info *unwind_info,
                                    uint64_t offset, struct stz_frame_rule *rule)
{
    const struct stz_elf_file *binary = &unwind_info->files->located.binary;
    const struct stz_code_segment *segment =
        stz_module_files_find_segment(unwind_info->files, offset);
    *rule = (struct stz_frame_rule){.abi = stz_abi_find_by_elf_machine(binary->header.e_machine),
                                    .range_size = 1};
    if (!rule->abi || !segment)
        return NULL;
    rule->kind = STZ_FRAME_RULE_NO_CFI;
    rule->address = stz_code_segment_get_address(segment, offset);
    rule->is_go = unwind_info->is_go;
    Dwarf_Frame *frame = find_frame(unwind_info, rule->address);
    struct stz_error *error = frame ? convert_frame(pool, frame, rule) : NULL;
    free(frame);
    if (rule->kind == STZ_FRAME_RULE_NO_CFI && is_arm_entry(unwind_info, rule->address))
        rule->kind = STZ_FRAME_RULE_OUTERMOST;
    if (unwind_info->is_go)
        correct_go_rule(unwind_info, rule);
    rule->range_size = STZ_MIN(rule->range_size, segment->offset + segment->size - offset);
    return error;
}

/* Stores in `*value` the caller's register that `expression` describes, or returns false. */
static inline bool recover_register(const struct stz_expression *expression,
                                    const struct stz_register_state *state, uint64_t cfa,
                                    uint64_t *value)
{
    struct stz_expression_result location;
    if (!stz_expression_compute_result(expression, state, cfa, &location))
        return false;
    *value = location.value;
    return location.is_direct || stz_register_state_read_word(state, location.value, value);
}

/*
 * Returns whether the slot of `saved` is below the stack dump. The rule in an epilogue still refers
 * to the slots of popped registers, which already have the caller's values.
 */
static bool is_already_popped(const struct stz_saved_register *saved,
                              const struct stz_register_state *state, uint64_t cfa)
{
    struct stz_expression_result location;
    return stz_expression_compute_result(&saved->location, state, cfa, &location) &&
           !location.is_direct && location.value < state->stack.origin;
}

bool stz_cfi_apply_rule(const struct stz_frame_rule *rule, struct stz_register_state *state)
{
    const struct stz_abi *abi = state->abi;
    struct stz_expression_result cfa;
    uint64_t pc;
    if (!stz_expression_compute_result(&rule->cfa, state, 0, &cfa))
        return false;
    if (rule->return_address.form ? !recover_register(&rule->return_address, state, cfa.value, &pc)
                                  : !abi->has_link_register || !stz_register_state_get_register(
                                                                   state, abi->return_address, &pc))
        return false;

    /* Expressions read the callee's registers, so evaluate them all before modifying `state`. */
    uint64_t values[STZ_REGISTER_COUNT];
    uint32_t recovered_mask = 0, unavailable_mask = 0;
    STZ_EACH (saved, &rule->saved_registers) {
        if (recover_register(&saved->location, state, cfa.value, &values[saved->number]))
            recovered_mask |= UINT32_C(1) << saved->number;
        else if (!is_already_popped(saved, state, cfa.value))
            unavailable_mask |= UINT32_C(1) << saved->number;
    }
    state->valid_register_mask = (state->valid_register_mask | recovered_mask) & ~unavailable_mask;
    for (; recovered_mask; recovered_mask &= recovered_mask - 1)
        state->registers[__builtin_ctz(recovered_mask)] = values[__builtin_ctz(recovered_mask)];
    state->pc = pc & abi->code_address_mask;
    stz_register_state_set_register(state, abi->stack_pointer, cfa.value);
    return true;
}

bool stz_cfi_is_frameless_rule(const struct stz_frame_rule *rule, int32_t *return_address)
{
    if (rule->kind != STZ_FRAME_RULE_CALL)
        return false;
    if (rule->abi->has_link_register) {
        *return_address = STZ_IN_LINK_REGISTER;
        return !rule->return_address.form;
    }
    /*
     * The function has no frame if the stack pointer alone determines the return address's slot.
     * With a stack pointer of 0, the slot's address is its offset.
     */
    struct stz_register_state state = {.abi = rule->abi, .pc = rule->address};
    stz_register_state_set_register(&state, rule->abi->stack_pointer, 0);
    struct stz_expression_result cfa, slot;
    if (!stz_expression_compute_result(&rule->cfa, &state, 0, &cfa) ||
        !stz_expression_compute_result(&rule->return_address, &state, cfa.value, &slot) ||
        slot.is_direct)
        return false;
    uint64_t index = slot.value / rule->abi->word_size;
    *return_address = (int32_t)index;
    return index < (rule->is_go ? 1 : STZ_MAX_STACK_WORDS);
}
