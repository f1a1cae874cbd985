/*
 * Reads the call frame information (CFI) of a loaded module: the .eh_frame section of the Linux
 * Standard Base, whose instructions and expressions are defined by DWARF. It reads only within the
 * given module, and allocates no memory.
 *
 * CFI describes a table with one row per range of pcs. A row has a rule for the canonical frame
 * address (CFA), which is the caller's stack pointer, and a rule to restore each register.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_EH_FRAME_H
#define STZ_TOOLS_RECORD_PRELOAD_EH_FRAME_H

#include "util/cursor.h"

/* The DWARF register numbers of the frame pointer, the stack pointer and the return address. */
#if defined(__aarch64__)
enum { STZ_EH_FP = 29, STZ_EH_RA = 30, STZ_EH_SP = 31, STZ_EH_REGISTER_COUNT = 32 };
#else
enum { STZ_EH_FP = 6, STZ_EH_SP = 7, STZ_EH_RA = 16, STZ_EH_REGISTER_COUNT = 17 };
#endif

struct stz_eh_registers {
    uint64_t values[STZ_EH_REGISTER_COUNT]; /* by DWARF register number */
    uint32_t valid_mask;                    /* bit n is set if values[n] is known */
};

/* How to compute the CFA, or the value that a register had in the caller. */
enum stz_eh_rule_kind {
    STZ_EH_SAME,          /* unchanged from the callee */
    STZ_EH_UNDEFINED,     /* not recoverable */
    STZ_EH_AT_OFFSET,     /* in memory at the CFA plus `operand` */
    STZ_EH_IS_OFFSET,     /* the CFA plus `operand` */
    STZ_EH_IS_REGISTER,   /* the value of `base_register` plus `operand` */
    STZ_EH_AT_EXPRESSION, /* in memory at the result of the expression at address `operand` */
    STZ_EH_IS_EXPRESSION, /* the result of the expression at address `operand` */
};

struct stz_eh_rule {
    uint32_t kind; /* stz_eh_rule_kind */
    uint32_t base_register;
    uint64_t operand; /* a negative offset is in two's complement */
};

struct stz_eh_row {
    struct stz_eh_rule cfa, registers[STZ_EH_REGISTER_COUNT];
};

enum { STZ_EH_MAX_SAVED_ROWS = 4 };

/* The result of a lookup, and the scratch memory to compute it. */
struct stz_eh_frame {
    struct stz_eh_row row;
    bool is_signal_frame; /* the caller was interrupted, so its pc is not a return address */

    struct stz_eh_row initial_row;                       /* for DW_CFA_restore */
    struct stz_eh_row saved_rows[STZ_EH_MAX_SAVED_ROWS]; /* for DW_CFA_remember_state */
};

/*
 * Stores the row for `pc` in `*cfi`. The origin of `module` must be the address of its first byte,
 * and its position must be at .eh_frame_hdr. Returns false if `pc` has no CFI, or if that is
 * malformed or unsupported.
 */
bool stz_eh_frame_find_row(struct stz_cursor module, uint64_t pc, struct stz_eh_frame *cfi);

struct stz_eh_memory_reader {
    /* Reads the 8 bytes at `address` into `*word`. Returns false if they are not readable. */
    bool (*read_word)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

/*
 * Applies `row`, which was found in `module`, to the registers in `callee`, and reads saved values
 * through `memory`. Stores the caller's registers in `*caller`, with its pc as STZ_EH_RA. Returns
 * false if the caller's pc or stack pointer cannot be computed.
 */
bool stz_eh_frame_apply_row(struct stz_cursor module, const struct stz_eh_row *row,
                            const struct stz_eh_registers *callee,
                            struct stz_eh_memory_reader memory, struct stz_eh_registers *caller);

/* Returns a copy of `cursor` positioned at `address`. The copy is overrun if that is outside it. */
static inline struct stz_cursor stz_eh_frame_seek_cursor(struct stz_cursor cursor, uint64_t address)
{
    cursor.position = 0;
    stz_cursor_read_array(&cursor, address - cursor.origin, 1);
    return cursor;
}

#endif
