/*
 * A stack machine for the subset of DWARF operations that occurs in call frame information. It
 * supports no branches, so evaluation always terminates.
 */
#include "native/unwind/expression.h"

#include <dwarf.h>

enum { EVALUATION_STACK_SIZE = 32, WORD_BITS = 64, MAX_OPERATIONS = 64 };

struct stz_error *stz_expression_init(struct stz_expression *expression, struct stz_pool *pool,
                                      const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *first_operation = operations;
    if (count == 1 && first_operation->atom == DW_OP_bregx &&
        first_operation->number < STZ_REGISTER_COUNT) {
        *expression = (struct stz_expression){STZ_EXPRESSION_REGISTER_OFFSET,
                                              .register_number = (uint32_t)first_operation->number,
                                              .offset = first_operation->number2};
        return NULL;
    }
    if (count == 2 && first_operation->atom == DW_OP_call_frame_cfa &&
        first_operation[1].atom == DW_OP_plus_uconst) {
        *expression =
            (struct stz_expression){STZ_EXPRESSION_CFA_OFFSET, .offset = first_operation[1].number};
        return NULL;
    }
    Dwarf_Op *copied_operations;
    count = count <= MAX_OPERATIONS ? count : 0;
    STZ_TRY(STZ_NEW(pool, copied_operations, count));
    memcpy(copied_operations, operations, count * sizeof *copied_operations);
    *expression =
        (struct stz_expression){STZ_EXPRESSION_OPERATIONS, .operation_count = (uint32_t)count,
                                .operations = copied_operations};
    return NULL;
}

/* The interpreter's state. `has_failed` is sticky, so that operations need no error checks. */
struct evaluation {
    const struct stz_register_state *state;
    uint64_t cfa;
    uint64_t stack[EVALUATION_STACK_SIZE];
    size_t depth;
    bool is_direct, has_failed;
};

static void push_value(struct evaluation *evaluation, uint64_t value)
{
    evaluation->has_failed |= evaluation->depth == EVALUATION_STACK_SIZE;
    if (!evaluation->has_failed)
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop_value(struct evaluation *evaluation)
{
    evaluation->has_failed |= evaluation->depth == 0;
    return evaluation->has_failed ? 0 : evaluation->stack[--evaluation->depth];
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    uint64_t value = 0;
    evaluation->has_failed |= !stz_register_state_get_register(evaluation->state, number, &value);
    push_value(evaluation, value + offset);
}

/* Pops two operands and returns the result. An unsupported `opcode` fails the evaluation. */
static uint64_t apply_binary_operator(struct evaluation *evaluation, uint8_t opcode)
{
    uint64_t right = pop_value(evaluation), left = pop_value(evaluation);
    switch (opcode) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_shl:
        return right < WORD_BITS ? left << right : 0;
    case DW_OP_shr:
        return right < WORD_BITS ? left >> right : 0;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    default:
        evaluation->has_failed = true;
        return 0;
    }
}

static void execute_operation(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    uint8_t opcode = operation->atom;
    uint64_t value;
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
        push_value(evaluation, (uint64_t)opcode - DW_OP_lit0);
    } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts) {
        push_value(evaluation, operation->number);
    } else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
        push_register(evaluation, (uint64_t)opcode - DW_OP_breg0, operation->number);
    } else if (opcode == DW_OP_bregx) {
        push_register(evaluation, operation->number, operation->number2);
    } else if (opcode == DW_OP_regx) {
        push_register(evaluation, operation->number, 0);
        evaluation->is_direct = true;
    } else if (opcode == DW_OP_stack_value) {
        evaluation->is_direct = true;
    } else if (opcode == DW_OP_call_frame_cfa) {
        push_value(evaluation, evaluation->cfa);
    } else if (opcode == DW_OP_plus_uconst) {
        push_value(evaluation, pop_value(evaluation) + operation->number);
    } else if (opcode == DW_OP_deref) {
        bool is_readable =
            stz_register_state_read_word(evaluation->state, pop_value(evaluation), &value);
        evaluation->has_failed |= !is_readable;
        push_value(evaluation, value);
    } else if (opcode == DW_OP_dup) {
        push_value(evaluation, value = pop_value(evaluation));
        push_value(evaluation, value);
    } else if (opcode == DW_OP_drop) {
        pop_value(evaluation);
    } else {
        push_value(evaluation, apply_binary_operator(evaluation, opcode));
    }
}

bool stz_expression_run_operations(const struct stz_expression *expression,
                                   const struct stz_register_state *state, uint64_t cfa,
                                   struct stz_expression_result *result)
{
    struct evaluation evaluation; /* not zeroed, to avoid clearing its stack */
    evaluation.state = state;
    evaluation.cfa = cfa;
    evaluation.depth = 0;
    evaluation.is_direct = evaluation.has_failed = false;
    for (size_t i = 0; i < expression->operation_count && !evaluation.has_failed; i++)
        execute_operation(&evaluation, &expression->operations[i]);
    *result = (struct stz_expression_result){pop_value(&evaluation), evaluation.is_direct};
    return !evaluation.has_failed;
}
