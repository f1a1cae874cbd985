/*
 * Synthesizes symbols for the entries of the procedure linkage table (PLT). Linkers use many
 * layouts, and few emit symbols for the entries. In every layout, an entry jumps through a slot of
 * the global offset table (GOT), and that slot's relocation identifies the target.
 */
#include "native/demangle.h"
#include "native/elf/symtab.h"

enum { ENTRY_ALIGNMENT = 8, ENTRY_SIZE = 16 };

struct slot_target {
    const char *name;
    uint64_t resolver; /* the resolver's address for an indirect function, which has no `name` */
};

struct got_slots {
    struct stz_pool pool;
    struct stz_map addresses; /* the address of a GOT slot -> an index into `targets` */
    STZ_VECTOR(struct slot_target) targets;
};

static void got_slots_deinit(struct got_slots *slots)
{
    stz_pool_deinit(&slots->pool);
}

/* Records the target of each GOT slot that the relocation `section` fills. */
static struct stz_error *add_relocations(struct got_slots *slots, Elf *elf,
                                         const struct stz_elf_section *section)
{
    Elf_Scn *symbol_table = elf_getscn(elf, section->header.sh_link);
    GElf_Shdr symbol_table_header;
    if (!gelf_getshdr(symbol_table, &symbol_table_header))
        return NULL;
    Elf_Data *relocations = elf_getdata(section->handle, NULL),
             *symbols = elf_getdata(symbol_table, NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        struct slot_target target = {0};
        GElf_Sym symbol;
        switch (GELF_R_TYPE(relocation.r_info)) {
        case R_X86_64_JUMP_SLOT:
        case R_X86_64_GLOB_DAT:
        case R_AARCH64_JUMP_SLOT:
            if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
                target.name = elf_strptr(elf, symbol_table_header.sh_link, symbol.st_name);
            break;
        case R_X86_64_IRELATIVE:
        case R_AARCH64_IRELATIVE:
            target.resolver = (uint64_t)relocation.r_addend;
            break;
        default:
            continue;
        }
        uint32_t index;
        STZ_TRY(STZ_INTERN(&slots->pool, &slots->addresses, &relocation.r_offset, &index));
        if (index == slots->targets.count)
            STZ_TRY(STZ_PUSH(&slots->pool, &slots->targets, target));
    }
    return NULL;
}

/* If `code` is at the bytes `opcode`, skips them and `operand_size` more, and returns true. */
static bool skip_instruction(struct stz_cursor *code, const char *opcode, size_t operand_size)
{
    size_t size = strlen(opcode);
    return stz_cursor_get_remaining(code) >= size &&
           !memcmp(code->bytes + code->position, opcode, size) &&
           stz_cursor_read_array(code, size + operand_size, 1);
}

/*
 * Returns the address of the GOT slot that the entry at `code` jumps through, or 0 if no entry
 * starts there. The cursor's offsets are addresses.
 */
static uint64_t decode_x86_64_entry(struct stz_cursor *code)
{
    skip_instruction(code, "\xf3\x0f\x1e\xfa", 0);       /* endbr64 */
    skip_instruction(code, "\x41\xbb", sizeof(int32_t)); /* mov $index, %r11d */
    skip_instruction(code, "\xf2", 0);                   /* bnd */
    if (!skip_instruction(code, "\xff\x25", 0))          /* jmp *displacement(%rip) */
        return 0;
    int32_t displacement = (int32_t)stz_cursor_read_u32(code);
    return stz_cursor_get_offset(code) + (uint64_t)displacement;
}

/* The arm64 equivalent of decode_x86_64_entry. */
static uint64_t decode_arm64_entry(struct stz_cursor *code)
{
    skip_instruction(code, "\x5f\x24\x03\xd5", 0); /* bti c */
    uint64_t page = stz_cursor_get_offset(code) & ~UINT64_C(0xfff);
    uint32_t adrp = stz_cursor_read_u32(code), ldr = stz_cursor_read_u32(code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0; /* not "adrp x16, page; ldr x17, [x16, offset]" */
    int32_t pages = (int32_t)((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) >> 11;
    return page + ((uint64_t)pages << 12) + (ldr >> 10 & 0xfff) * sizeof(uint64_t);
}

/* Tries to decode an entry at every aligned offset of the PLT section `code`. */
static struct stz_error *add_section_entries(struct stz_pool *pool, struct stz_symtab *plt_entries,
                                             const struct got_slots *slots,
                                             const struct stz_symtab *binary_symbols,
                                             struct stz_cursor code, uint16_t machine)
{
    while (stz_cursor_get_remaining(&code)) {
        struct stz_cursor entry = code;
        uint64_t start = stz_cursor_get_offset(&code);
        uint64_t slot =
            machine == EM_X86_64 ? decode_x86_64_entry(&entry) : decode_arm64_entry(&entry);
        uint32_t index = STZ_FIND(&slots->addresses, &slot);
        stz_cursor_read_array(&code, ENTRY_ALIGNMENT, 1);
        if (index == STZ_NO_INDEX)
            continue;
        const struct slot_target *target = &slots->targets.items[index];
        const struct stz_native_symbol *resolver = stz_symtab_find_symbol(
            binary_symbols, target->resolver, &(struct stz_address_interval){0});
        struct stz_native_symbol symbol = {
            .start = start,
            .end = start + ENTRY_SIZE, /* if it is shorter, the next entry takes precedence */
            .name = stz_name_validate_length(target->resolver && resolver ? resolver->name
                                                                          : target->name),
            .is_plt_entry = true,
        };
        symbol.end = STZ_MIN(symbol.end, code.origin + code.size);
        if (*symbol.name && symbol.start < symbol.end)
            STZ_TRY(STZ_PUSH(pool, &plt_entries->symbols, symbol));
    }
    return NULL;
}

struct stz_error *stz_symtab_add_plt_entries(struct stz_pool *pool, struct stz_symtab *plt_entries,
                                             const struct stz_elf_file *binary,
                                             const struct stz_symtab *binary_symbols)
{
    static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    uint16_t machine = binary->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return NULL;
    STZ_SCOPED(got_slots) slots = {0};
    struct stz_elf_section section = {0};
    while (stz_elf_get_next_section(binary, &section))
        if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC)
            STZ_TRY(add_relocations(&slots, binary->elf, &section));

    for (size_t i = 0; i < STZ_COUNT_OF(section_names); i++) {
        if (!stz_elf_find_section(binary, section_names[i], &section))
            continue;
        struct stz_cursor code = stz_elf_get_section_bytes(binary, &section);
        code.origin = section.header.sh_addr;
        STZ_TRY(add_section_entries(pool, plt_entries, &slots, binary_symbols, code, machine));
    }
    return NULL;
}
