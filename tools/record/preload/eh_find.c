/*
 * Finds the frame description entry (FDE) of the function that contains a pc. Then runs the CFI
 * instructions of its common information entry (CIE), and of the FDE itself, up to that pc.
 */
#include "tools/record/preload/eh_frame.h"

#include <dwarf.h>

enum {
    HEADER_VERSION = 1,
    TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, /* the only one that linkers emit */
    TABLE_ENTRY_SIZE = 8,
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
    OPERAND_MASK = 0x3f, /* for the three instructions with an operand in the opcode byte */
};

/* A parsed CIE: the properties that several FDEs share. */
struct cie {
    uint64_t code_alignment_factor, data_alignment_factor;
    uint8_t address_encoding; /* DW_EH_PE_*, of the addresses in an FDE */
    bool has_augmentation, is_signal_frame;
    struct stz_cursor instructions;
};

struct cfi_interpreter {
    struct stz_eh_frame *cfi;
    const struct cie *cie;
    struct stz_cursor code; /* the remaining instructions */
    uint64_t location;      /* the first pc to which the current row applies */
    size_t saved_row_count;
};

/* Reads a value in the DW_EH_PE_* `encoding`. Of the base modifiers, only pcrel is applied. */
static uint64_t read_encoded_pointer(struct stz_cursor *cursor, uint8_t encoding)
{
    uint64_t base = (encoding & BASE_MASK) == DW_EH_PE_pcrel ? stz_cursor_get_offset(cursor) : 0;
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_uleb128:
        return base + stz_cursor_read_varint(cursor);
    case DW_EH_PE_sleb128:
        return base + stz_cursor_read_sleb128(cursor);
    case DW_EH_PE_udata2:
        return base + stz_cursor_read_u16(cursor);
    case DW_EH_PE_sdata2:
        return base + stz_cursor_read_signed(cursor, sizeof(int16_t));
    case DW_EH_PE_udata4:
        return base + stz_cursor_read_u32(cursor);
    case DW_EH_PE_sdata4:
        return base + stz_cursor_read_signed(cursor, sizeof(int32_t));
    default:
        return base + stz_cursor_read_u64(cursor);
    }
}

static uint8_t read_byte(struct stz_cursor *cursor)
{
    return (uint8_t)stz_cursor_read_unsigned(cursor, 1);
}

/*
 * Searches the sorted table in the .eh_frame_hdr section at `header`. Returns the address of the
 * last FDE whose function starts at or before `pc`, or 0.
 */
static uint64_t find_fde_address(struct stz_cursor header, uint64_t pc)
{
    uint64_t base = stz_cursor_get_offset(&header);
    uint8_t version = read_byte(&header), pointer_encoding = read_byte(&header);
    uint8_t count_encoding = read_byte(&header), table_encoding = read_byte(&header);
    read_encoded_pointer(&header, pointer_encoding);
    uint64_t low = 0, high = read_encoded_pointer(&header, count_encoding), fde_address = 0;
    const uint8_t *table = stz_cursor_read_array(&header, high, TABLE_ENTRY_SIZE);
    if (!table || version != HEADER_VERSION || table_encoding != TABLE_ENCODING)
        return 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct stz_cursor entry =
            stz_cursor_from_bytes(table + middle * TABLE_ENTRY_SIZE, TABLE_ENTRY_SIZE, 0);
        if (base + read_encoded_pointer(&entry, TABLE_ENCODING) <= pc) {
            fde_address = base + read_encoded_pointer(&entry, TABLE_ENCODING);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return fde_address;
}

/* Returns the contents of the CIE or FDE at `address`, without its length field. */
static struct stz_cursor read_entry(struct stz_cursor module, uint64_t address)
{
    module = stz_eh_frame_seek_cursor(module, address);
    uint32_t length = stz_cursor_read_u32(&module);
    return stz_cursor_read_slice(&module, length);
}

/* Reads a ULEB128 length, and returns that many bytes. */
static struct stz_cursor read_block(struct stz_cursor *cursor)
{
    uint64_t size = stz_cursor_read_varint(cursor);
    return stz_cursor_read_slice(cursor, size);
}

static bool read_cie(struct stz_cursor entry, struct cie *cie)
{
    uint32_t id = stz_cursor_read_u32(&entry);
    uint8_t version = read_byte(&entry);
    const char *augmentation = stz_cursor_read_string(&entry);
    cie->code_alignment_factor = stz_cursor_read_varint(&entry);
    cie->data_alignment_factor = stz_cursor_read_sleb128(&entry);
    uint64_t return_address_register =
        version == 1 ? read_byte(&entry) : stz_cursor_read_varint(&entry);
    cie->has_augmentation = *augmentation == 'z';
    struct stz_cursor augmentation_data =
        cie->has_augmentation ? read_block(&entry) : (struct stz_cursor){0};
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            cie->address_encoding = read_byte(&augmentation_data);
        else if (*letter == 'P')
            read_encoded_pointer(&augmentation_data, read_byte(&augmentation_data));
        else if (*letter == 'L')
            read_byte(&augmentation_data);
        else if (*letter == 'S')
            cie->is_signal_frame = true;
    }
    cie->instructions = entry;
    return id == 0 && return_address_register == STZ_EH_RA && !entry.overrun &&
           !augmentation_data.overrun;
}

/* Ignores the registers that unwinding does not track, such as vector registers. */
static void set_rule(struct cfi_interpreter *interpreter, uint64_t register_number,
                     struct stz_eh_rule rule)
{
    if (register_number < STZ_EH_REGISTER_COUNT)
        interpreter->cfi->row.registers[register_number] = rule;
}

static void restore_rule(struct cfi_interpreter *interpreter, uint64_t register_number)
{
    if (register_number < STZ_EH_REGISTER_COUNT)
        set_rule(interpreter, register_number,
                 interpreter->cfi->initial_row.registers[register_number]);
}

static struct stz_eh_rule read_offset_rule(struct cfi_interpreter *interpreter,
                                           enum stz_eh_rule_kind kind, bool is_signed)
{
    struct stz_cursor *code = &interpreter->code;
    uint64_t factored_offset =
        is_signed ? stz_cursor_read_sleb128(code) : stz_cursor_read_varint(code);
    return (struct stz_eh_rule){kind, .operand = factored_offset *
                                                 interpreter->cie->data_alignment_factor};
}

static struct stz_eh_rule read_expression_rule(struct cfi_interpreter *interpreter,
                                               enum stz_eh_rule_kind kind)
{
    struct stz_eh_rule rule = {kind, .operand = stz_cursor_get_offset(&interpreter->code)};
    read_block(&interpreter->code);
    return rule;
}

/* Runs an instruction that sets the rule of the register in its first operand. */
static bool run_register_instruction(struct cfi_interpreter *interpreter, uint8_t opcode)
{
    uint64_t register_number = stz_cursor_read_varint(&interpreter->code);
    struct stz_eh_rule rule = {STZ_EH_SAME};
    switch (opcode) {
    case DW_CFA_restore_extended:
        restore_rule(interpreter, register_number);
        return true;
    case DW_CFA_same_value:
        break;
    case DW_CFA_undefined:
        rule.kind = STZ_EH_UNDEFINED;
        break;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule = read_offset_rule(interpreter, STZ_EH_AT_OFFSET, opcode == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule = read_offset_rule(interpreter, STZ_EH_IS_OFFSET, opcode == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_register:
        rule = (struct stz_eh_rule){STZ_EH_IS_REGISTER,
                                    (uint32_t)stz_cursor_read_varint(&interpreter->code)};
        break;
    case DW_CFA_expression:
        rule = read_expression_rule(interpreter, STZ_EH_AT_EXPRESSION);
        break;
    case DW_CFA_val_expression:
        rule = read_expression_rule(interpreter, STZ_EH_IS_EXPRESSION);
        break;
    default:
        return false;
    }
    set_rule(interpreter, register_number, rule);
    return true;
}

/* Runs one of the DW_CFA_def_cfa* instructions, other than DW_CFA_def_cfa_expression. */
static void define_cfa(struct cfi_interpreter *interpreter, uint8_t opcode)
{
    struct stz_eh_rule *cfa = &interpreter->cfi->row.cfa;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
        cfa->kind = STZ_EH_IS_REGISTER;
        cfa->base_register = (uint32_t)stz_cursor_read_varint(&interpreter->code);
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->operand = stz_cursor_read_varint(&interpreter->code);
    else if (opcode != DW_CFA_def_cfa_register)
        cfa->operand = read_offset_rule(interpreter, STZ_EH_IS_OFFSET, true).operand;
}

/* Runs an instruction that has no operand in its opcode byte. Returns false if it is invalid. */
static bool run_extended_instruction(struct cfi_interpreter *interpreter, uint8_t opcode)
{
    struct stz_eh_frame *cfi = interpreter->cfi;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* on arm64, toggles pointer signing; unwind.c strips it */
        return true;
    case DW_CFA_GNU_args_size:
        stz_cursor_read_varint(&interpreter->code);
        return true;
    case DW_CFA_set_loc:
        interpreter->location =
            read_encoded_pointer(&interpreter->code, interpreter->cie->address_encoding);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        interpreter->location +=
            interpreter->cie->code_alignment_factor *
            stz_cursor_read_unsigned(&interpreter->code, 1u << (opcode - DW_CFA_advance_loc1));
        return true;
    case DW_CFA_remember_state:
        if (interpreter->saved_row_count == STZ_EH_MAX_SAVED_ROWS)
            return false;
        cfi->saved_rows[interpreter->saved_row_count++] = cfi->row;
        return true;
    case DW_CFA_restore_state:
        if (!interpreter->saved_row_count)
            return false;
        cfi->row = cfi->saved_rows[--interpreter->saved_row_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(interpreter, opcode);
        return true;
    case DW_CFA_def_cfa_expression:
        cfi->row.cfa = read_expression_rule(interpreter, STZ_EH_IS_EXPRESSION);
        return true;
    default:
        return run_register_instruction(interpreter, opcode);
    }
}

/* Runs `code` until it ends or the location passes `pc`. Returns false if it is invalid. */
static bool run_instructions(struct cfi_interpreter *interpreter, struct stz_cursor code,
                             uint64_t pc)
{
    interpreter->code = code;
    while (stz_cursor_get_remaining(&interpreter->code) && interpreter->location <= pc) {
        uint8_t opcode = read_byte(&interpreter->code), operand = opcode & OPERAND_MASK;
        if (opcode - operand == DW_CFA_advance_loc)
            interpreter->location += operand * interpreter->cie->code_alignment_factor;
        else if (opcode - operand == DW_CFA_offset)
            set_rule(interpreter, operand, read_offset_rule(interpreter, STZ_EH_AT_OFFSET, false));
        else if (opcode - operand == DW_CFA_restore)
            restore_rule(interpreter, operand);
        else if (!run_extended_instruction(interpreter, opcode))
            return false;
    }
    return !interpreter->code.overrun;
}

bool stz_eh_frame_find_row(struct stz_cursor module, uint64_t pc, struct stz_eh_frame *cfi)
{
    uint64_t fde_address = find_fde_address(module, pc);
    if (!fde_address)
        return false;
    struct stz_cursor fde = read_entry(module, fde_address);
    uint64_t cie_address = fde.origin - stz_cursor_read_u32(&fde);
    struct cie cie = {0};
    if (!read_cie(read_entry(module, cie_address), &cie))
        return false;
    uint64_t function_start = read_encoded_pointer(&fde, cie.address_encoding);
    if (pc - function_start >= read_encoded_pointer(&fde, cie.address_encoding & FORMAT_MASK))
        return false;
    if (cie.has_augmentation)
        read_block(&fde);

    struct cfi_interpreter interpreter = {.cfi = cfi, .cie = &cie, .location = function_start};
    cfi->is_signal_frame = cie.is_signal_frame;
    cfi->row = cfi->initial_row = (struct stz_eh_row){.cfa.kind = STZ_EH_UNDEFINED};
    if (!run_instructions(&interpreter, cie.instructions, pc))
        return false;
    cfi->initial_row = cfi->row;
    return run_instructions(&interpreter, fde, pc);
}
