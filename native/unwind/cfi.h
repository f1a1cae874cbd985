/*
 * Reads and applies call frame information (CFI): the rule, at one instruction, for recovering the
 * caller's registers. The canonical frame address (CFA) is the caller's stack pointer.
 */
#ifndef STZ_NATIVE_UNWIND_CFI_H
#define STZ_NATIVE_UNWIND_CFI_H

#include "native/module_unwind_info.h"
#include "native/unwind/expression.h"

enum stz_frame_rule_kind {
    STZ_FRAME_RULE_UNKNOWN,   /* the module's file is missing, or the caller is on another stack */
    STZ_FRAME_RULE_NO_CFI,    /* no CFI covers the address; the frame pointer may be usable */
    STZ_FRAME_RULE_CALL,      /* an ordinary frame, entered by a call */
    STZ_FRAME_RULE_SIGNAL,    /* a signal frame: the caller was interrupted, so its pc is exact */
    STZ_FRAME_RULE_OUTERMOST, /* the thread's entry point, which has no caller */
};

struct stz_saved_register {
    unsigned number;                /* the DWARF register number */
    struct stz_expression location; /* of the caller's value */
};

struct stz_frame_rule {
    enum stz_frame_rule_kind kind;
    const struct stz_abi *abi; /* of the binary; NULL if that is missing or unsupported */
    uint64_t address;          /* the ELF virtual address that was looked up */
    uint64_t range_size;       /* the rule applies to this many bytes from `address`; at least 1 */
    bool is_go; /* Go's CFA is relative to the stack pointer even after the prologue */
    struct stz_expression cfa;
    struct stz_expression return_address; /* STZ_EXPRESSION_NONE if in the link register */
    STZ_VECTOR(struct stz_saved_register) saved_registers; /* all others are unchanged */
};

/*
 * Stores in `*rule` the rule at the file offset `offset` of the module that `unwind_info`
 * describes. If `unwind_info->symbols` is set, they must be loaded and not in use by another
 * thread. The rule's arrays are allocated in `pool`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_cfi_find_rule(struct stz_pool *pool,
                                                 const struct stz_module_unwind_info *unwind_info,
                                                 uint64_t offset, struct stz_frame_rule *rule);

/*
 * Replaces `state` with the caller's state according to `rule`. Returns false and leaves it
 * unchanged if the CFA or return address depends on a register or stack word that is unavailable.
 */
bool stz_cfi_apply_rule(const struct stz_frame_rule *rule, struct stz_register_state *state);

/*
 * Returns whether a frame pointer walk would skip the caller where `rule` applies. If so,
 * `*return_address` is the index of the stack word that contains the return address, or
 * STZ_IN_LINK_REGISTER.
 */
bool stz_cfi_is_frameless_rule(const struct stz_frame_rule *rule, int32_t *return_address);

#endif
