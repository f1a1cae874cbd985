/*
 * Derives the frameless ranges of x86 code by matching instruction bytes. It assumes the standard
 * prologue (push the frame pointer, then copy the stack pointer to it), and that the frame has been
 * removed at each `ret`.
 */
#include <sampletrie/writer.h>

#include "util/error.h"

#include <string.h>

#define PUSH_FP "\x55"              /* push rbp, or push ebp */
#define MOV_FP_SP_64 "\x48\x89\xe5" /* mov rbp, rsp */
#define MOV_FP_SP_32 "\x89\xe5"     /* mov ebp, esp */
#define RET "\xc3"

/* Distinct from every stack word index and from STZ_IN_LINK_REGISTER. */
enum { HAS_FRAME = -2 };

static bool matches_instruction(const struct stz_x86_code *code, size_t offset,
                                const char *instruction)
{
    size_t length = strlen(instruction);
    return length <= code->size - offset && memcmp(code->bytes + offset, instruction, length) == 0;
}

/*
 * Returns the index of the stack word that contains the return address when the pc is at `offset`,
 * or HAS_FRAME. A false match inside another instruction is harmless, because no pc points there.
 */
static int32_t find_return_address_word(const struct stz_x86_code *code, size_t offset)
{
    const char *mov_fp_sp = code->architecture == STZ_ARCH_X86_64 ? MOV_FP_SP_64 : MOV_FP_SP_32;
    if (offset < code->prologue_offset || matches_instruction(code, offset, RET))
        return 0;
    if (matches_instruction(code, offset, PUSH_FP) &&
        matches_instruction(code, offset + 1, mov_fp_sp))
        return 0;
    return matches_instruction(code, offset, mov_fp_sp) ? 1 : HAS_FRAME;
}

struct stz_error *stz_writer_derive_frameless(struct stz_writer *writer, stz_id code,
                                              const struct stz_x86_code *machine_code)
{
    if (machine_code->architecture != STZ_ARCH_X86_64 &&
        machine_code->architecture != STZ_ARCH_IA32)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "stz_x86_code.architecture is %u, expected STZ_ARCH_X86_64 or STZ_ARCH_IA32",
            machine_code->architecture);
    for (size_t start = 0, end = 0; start < machine_code->size; start = end) {
        int32_t word_index = find_return_address_word(machine_code, start);
        while (end < machine_code->size &&
               find_return_address_word(machine_code, end) == word_index)
            end++;
        struct stz_frameless range = {
            .code = code,
            .module = 0,
            .offset = start,
            .size = end - start,
            .return_address = word_index,
        };
        if (word_index != HAS_FRAME)
            STZ_TRY(stz_writer_add_frameless(writer, &range));
    }
    return NULL;
}
