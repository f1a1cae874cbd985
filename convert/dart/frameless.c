/* Recognizes the Dart compiler's prologue, return and direct call. It does not disassemble. */
#include "convert/dart/frameless.h"

static const char x64_prologue[] = "\x55\x48\x89\xe5"; /* push rbp; mov rbp, rsp */
static const char x64_return[] = "\xc3";
/* stp fp, lr, [x15, #-16]!; mov fp, x15 */
static const char arm64_prologue[] = "\xfd\x79\xbf\xa9\xfd\x03\x0f\xaa";
static const char arm64_return[] = "\xc0\x03\x5f\xd6";

enum {
    X64_CALL_OPCODE = 0xe8,
    X64_CALL_SIZE = 5,
    ARM64_CALL_OPCODE = 0x25, /* bl, in the bits above its offset */
    ARM64_OFFSET_BITS = 26,
    ARM64_INSTRUCTION_SIZE = 4,
};

/* The last bytes of the first and the last direct call to a function, or 0. */
struct stz_dart_call_sites {
    uint64_t first, last;
};

void stz_dart_machine_code_init(struct stz_dart_machine_code *code,
                                const struct stz_snapshot_files *files)
{
    const struct stz_elf_file *file = &files->code_file;
    *code = (struct stz_dart_machine_code){.symtab = &files->symtab,
                                           .is_arm64 = file->header.e_machine == EM_AARCH64};
    struct stz_elf_section text;
    if (!files->symbols_path || (!code->is_arm64 && file->header.e_machine != EM_X86_64) ||
        !stz_elf_find_section(file, ".text", &text))
        return;
    struct stz_cursor bytes = stz_elf_get_section_bytes(file, &text);
    if (bytes.overrun || !bytes.size || text.header.sh_addr > INT64_MAX)
        return;
    code->bytes = bytes.bytes;
    code->range =
        (struct stz_address_interval){text.header.sh_addr, text.header.sh_addr + bytes.size};
}

/* Returns NULL unless `address` is in a function that starts within the section. */
static const struct stz_native_symbol *find_function(const struct stz_dart_machine_code *code,
                                                     uint64_t address)
{
    if (address < code->range.start || address >= code->range.end)
        return NULL;
    const struct stz_native_symbol *symbol =
        stz_symtab_find_symbol(code->symtab, address, &(struct stz_address_interval){0});
    return symbol && symbol->start >= code->range.start ? symbol : NULL;
}

static const uint8_t *get_bytes(const struct stz_dart_machine_code *code, uint64_t address)
{
    return code->bytes + (address - code->range.start);
}

/* A function that needs no frame can still set one up in the slow paths at its end. */
bool stz_dart_machine_code_is_frameless(const struct stz_dart_machine_code *code, uint64_t address)
{
    const struct stz_native_symbol *function = find_function(code, address);
    if (!function)
        return false;
    const char *prologue = code->is_arm64 ? arm64_prologue : x64_prologue;
    const char *return_instruction = code->is_arm64 ? arm64_return : x64_return;
    if (code->range.end - address >= strlen(return_instruction) &&
        memcmp(get_bytes(code, address), return_instruction, strlen(return_instruction)) == 0)
        return true;
    return !memmem(get_bytes(code, function->start), address - function->start, prologue,
                   strlen(prologue));
}

/* Returns the function that a direct call with its last byte at `site` calls, or else NULL. */
static const struct stz_native_symbol *find_callee(const struct stz_dart_machine_code *code,
                                                   uint64_t site)
{
    uint64_t size = code->is_arm64 ? ARM64_INSTRUCTION_SIZE : X64_CALL_SIZE, end = site + 1;
    if (site >= code->range.end || site < code->range.start || end - code->range.start < size)
        return NULL;
    struct stz_cursor bytes = stz_cursor_from_bytes(get_bytes(code, end - size), size, 0);
    if (!code->is_arm64)
        return stz_cursor_read_unsigned(&bytes, 1) == X64_CALL_OPCODE
                   ? find_function(code, end + stz_cursor_read_signed(&bytes, sizeof(int32_t)))
                   : NULL;
    uint64_t word = stz_cursor_read_u32(&bytes);
    if (end % size || word >> ARM64_OFFSET_BITS != ARM64_CALL_OPCODE)
        return NULL;
    uint64_t offset = word & ((UINT64_C(1) << ARM64_OFFSET_BITS) - 1);
    return find_function(code,
                         end - size + stz_integer_extend_sign(offset, ARM64_OFFSET_BITS) * size);
}

/* Returns the first site after `site` at which a call can end, or the end of the section. */
static uint64_t find_next_site(const struct stz_dart_machine_code *code, uint64_t site)
{
    if (code->is_arm64)
        return (site + 1) | (ARM64_INSTRUCTION_SIZE - 1);
    uint64_t start = site + 1 - STZ_MIN(site + 1 - code->range.start, X64_CALL_SIZE - 1);
    const uint8_t *opcode =
        memchr(get_bytes(code, start), X64_CALL_OPCODE, code->range.end - start);
    return opcode ? code->range.start + (uint64_t)(opcode - code->bytes) + X64_CALL_SIZE - 1
                  : code->range.end;
}

static struct stz_error *index_calls(struct stz_pool *pool, struct stz_dart_machine_code *code)
{
    STZ_TRY(STZ_NEW(pool, code->call_sites, code->symtab->symbols.count));
    for (uint64_t site = code->range.start; site < code->range.end;
         site = find_next_site(code, site)) {
        const struct stz_native_symbol *callee = find_callee(code, site);
        if (!callee || callee == find_function(code, site))
            continue;
        struct stz_dart_call_sites *sites = &code->call_sites[callee - code->symtab->symbols.items];
        sites->first = sites->first ? sites->first : site;
        sites->last = site;
    }
    return NULL;
}

/* Returns the first direct call from `caller` to `callee`, or 0. */
static uint64_t find_call_site(const struct stz_dart_machine_code *code,
                               const struct stz_native_symbol *caller,
                               const struct stz_native_symbol *callee)
{
    for (uint64_t site = caller->start; site < STZ_MIN(caller->end, code->range.end); site++)
        if (find_callee(code, site) == callee)
            return site;
    return 0;
}

/* A top-level function, unlike a method, a closure or a stub, is only ever called directly. */
static bool is_top_level(const struct stz_native_symbol *function)
{
    return !strpbrk(function->name, ". ");
}

/* Stubs, and the code that resumes an async function, can jump to code that takes their frame. */
static bool may_tail_call(const struct stz_native_symbol *function)
{
    return strncmp(function->name, "stub ", strlen("stub ")) == 0 ||
           strncmp(function->name, "_SuspendState.", strlen("_SuspendState.")) == 0;
}

struct stz_error *stz_dart_machine_code_find_caller(struct stz_pool *pool,
                                                    struct stz_dart_machine_code *code,
                                                    uint64_t leaf, uint64_t parent,
                                                    uint64_t *caller)
{
    /* The skipped function is the one that the parent called. */
    const struct stz_native_symbol *function = find_function(code, leaf);
    const struct stz_native_symbol *skipped_function = find_callee(code, parent);
    *caller = skipped_function ? find_call_site(code, skipped_function, function) : 0;
    if (!*caller && skipped_function && !is_top_level(function) && !may_tail_call(skipped_function))
        *caller = skipped_function->start; /* its call is indirect, so the line is unknown */
    if (*caller || !is_top_level(function))
        return NULL;
    if (!code->call_sites)
        STZ_TRY(index_calls(pool, code));
    struct stz_dart_call_sites sites = code->call_sites[function - code->symtab->symbols.items];
    if (find_function(code, sites.first) == find_function(code, sites.last))
        *caller = sites.first;
    return NULL;
}
