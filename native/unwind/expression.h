/*
 * Evaluates the DWARF expressions in call frame information against saved registers and a stack
 * dump. The two common forms are decoded in advance, and bypass the interpreter.
 */
#ifndef STZ_NATIVE_UNWIND_EXPRESSION_H
#define STZ_NATIVE_UNWIND_EXPRESSION_H

#include "native/unwind/register_state.h"
#include "util/pool.h"

#include <elfutils/libdw.h>

enum stz_expression_form {
    STZ_EXPRESSION_NONE,            /* absent; evaluation fails */
    STZ_EXPRESSION_CFA_OFFSET,      /* the canonical frame address plus `offset` */
    STZ_EXPRESSION_REGISTER_OFFSET, /* register `register_number` plus `offset` */
    STZ_EXPRESSION_OPERATIONS,      /* the general, rare form: a list of `operations` */
};

struct stz_expression {
    enum stz_expression_form form;
    union {
        uint32_t register_number;
        uint32_t operation_count;
    };
    union {
        uint64_t offset; /* in bytes; two's complement if negative */
        const Dwarf_Op *operations;
    };
};

/*
 * Initializes `expression` from the `count` entries of `operations`, copying them to `pool` if
 * necessary. An expression with too many operations is replaced by one whose evaluation fails.
 * Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_expression_init(struct stz_expression *expression,
                                                   struct stz_pool *pool,
                                                   const Dwarf_Op *operations, size_t count);

struct stz_expression_result {
    uint64_t value;
    bool is_direct; /* if false, `value` is the address at which the register was saved */
};

/*
 * The slow path of stz_expression_compute_result, with the same parameters and result, for an
 * `expression` of the form STZ_EXPRESSION_OPERATIONS.
 */
bool stz_expression_run_operations(const struct stz_expression *expression,
                                   const struct stz_register_state *state, uint64_t cfa,
                                   struct stz_expression_result *result);

/*
 * Evaluates `expression` against `state` and the canonical frame address `cfa`, and stores the
 * outcome in `*result`. Returns false if the expression is absent, malformed or unsupported, or
 * needs a register or stack word that is unavailable.
 */
static inline bool stz_expression_compute_result(const struct stz_expression *expression,
                                                 const struct stz_register_state *state,
                                                 uint64_t cfa, struct stz_expression_result *result)
{
    if (expression->form == STZ_EXPRESSION_OPERATIONS)
        return stz_expression_run_operations(expression, state, cfa, result);
    uint64_t base = cfa;
    bool has_base = expression->form == STZ_EXPRESSION_CFA_OFFSET ||
                    (expression->form == STZ_EXPRESSION_REGISTER_OFFSET &&
                     stz_register_state_get_register(state, expression->register_number, &base));
    *result = (struct stz_expression_result){base + expression->offset};
    return has_base;
}

#endif
