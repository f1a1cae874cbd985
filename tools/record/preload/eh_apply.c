/* Evaluates the rules and DWARF expressions of a CFI row to compute the caller's registers. */
#include "tools/record/preload/eh_frame.h"

#include <dwarf.h>

enum { MAX_STACK_DEPTH = 8, WORD_BITS = 64 };

/* The inputs of a rule. */
struct callee_frame {
    struct stz_cursor module;
    const struct stz_eh_registers *registers;
    struct stz_eh_memory_reader memory;
    uint64_t cfa;
};

/* Sets `*value` to a register of `frame` plus `offset`. Returns false if it is not known. */
static bool read_register(const struct callee_frame *frame, uint64_t register_number,
                          uint64_t offset, uint64_t *value)
{
    if (register_number >= STZ_EH_REGISTER_COUNT ||
        !(frame->registers->valid_mask >> register_number & 1))
        return false;
    *value = frame->registers->values[register_number] + offset;
    return true;
}

/* Evaluates an operation that pops nothing and pushes `*value`. Returns false for any other. */
static bool evaluate_push_operation(const struct callee_frame *frame, uint8_t opcode,
                                    struct stz_cursor *code, uint64_t *value)
{
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
        return read_register(frame, opcode - DW_OP_breg0, stz_cursor_read_sleb128(code), value);
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
        *value = opcode - DW_OP_lit0;
    } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        unsigned variant = opcode - DW_OP_const1u; /* unsigned, signed; 1, 2, 4, 8 bytes */
        size_t size = 1u << variant / 2;
        *value =
            variant % 2 ? stz_cursor_read_signed(code, size) : stz_cursor_read_unsigned(code, size);
    } else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
        *value =
            opcode == DW_OP_consts ? stz_cursor_read_sleb128(code) : stz_cursor_read_varint(code);
    } else {
        return false;
    }
    return true;
}

/* Evaluates an operation that pops two values and pushes `*left`. Returns false for any other. */
static bool evaluate_binary_operation(uint8_t opcode, uint64_t *left, uint64_t right)
{
    switch (opcode) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < WORD_BITS ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    case DW_OP_drop:
        return true;
    default:
        return false;
    }
}

/*
 * Evaluates the length-prefixed expression at `address`, with the CFA initially on the stack. It
 * supports the operations that PLT entries, signal frames and realigned stacks use, which include
 * no branches.
 */
static bool evaluate_expression(const struct callee_frame *frame, uint64_t address,
                                uint64_t *result)
{
    struct stz_cursor module = stz_eh_frame_seek_cursor(frame->module, address);
    uint64_t size = stz_cursor_read_varint(&module);
    struct stz_cursor code = stz_cursor_read_slice(&module, size);
    uint64_t stack[MAX_STACK_DEPTH] = {0, frame->cfa}, *top = stack + 1;
    for (bool succeeded = true; stz_cursor_get_remaining(&code);) {
        uint8_t opcode = (uint8_t)stz_cursor_read_unsigned(&code, 1);
        if (opcode == DW_OP_deref)
            succeeded = frame->memory.read_word(frame->memory.context, *top, top);
        else if (opcode == DW_OP_plus_uconst)
            *top += stz_cursor_read_varint(&code);
        else if (top > stack && evaluate_binary_operation(opcode, top - 1, *top))
            top--;
        else
            succeeded = ++top < stack + MAX_STACK_DEPTH &&
                        evaluate_push_operation(frame, opcode, &code, top);
        if (!succeeded)
            return false;
    }
    *result = *top;
    return !code.overrun;
}

static bool evaluate_rule(const struct callee_frame *frame, struct stz_eh_rule rule,
                          uint64_t *value)
{
    struct stz_eh_memory_reader memory = frame->memory;
    switch (rule.kind) {
    case STZ_EH_AT_OFFSET:
        return memory.read_word(memory.context, frame->cfa + rule.operand, value);
    case STZ_EH_IS_OFFSET:
        *value = frame->cfa + rule.operand;
        return true;
    case STZ_EH_IS_REGISTER:
        return read_register(frame, rule.base_register, rule.operand, value);
    case STZ_EH_AT_EXPRESSION:
        return evaluate_expression(frame, rule.operand, value) &&
               memory.read_word(memory.context, *value, value);
    case STZ_EH_IS_EXPRESSION:
        return evaluate_expression(frame, rule.operand, value);
    default:
        return false;
    }
}

bool stz_eh_frame_apply_row(struct stz_cursor module, const struct stz_eh_row *row,
                            const struct stz_eh_registers *callee,
                            struct stz_eh_memory_reader memory, struct stz_eh_registers *caller)
{
    struct callee_frame frame = {module, callee, memory};
    if (!evaluate_rule(&frame, row->cfa, &frame.cfa))
        return false;
    caller->valid_mask = 0;
    for (uint32_t register_number = 0; register_number < STZ_EH_REGISTER_COUNT; register_number++) {
        struct stz_eh_rule rule = row->registers[register_number];
        if (rule.kind == STZ_EH_SAME)
            rule = (struct stz_eh_rule){register_number == STZ_EH_SP ? STZ_EH_IS_OFFSET
                                                                     : STZ_EH_IS_REGISTER,
                                        register_number};
        if (evaluate_rule(&frame, rule, &caller->values[register_number]))
            caller->valid_mask |= UINT32_C(1) << register_number;
    }
    return caller->valid_mask >> STZ_EH_RA & caller->valid_mask >> STZ_EH_SP & 1;
}
