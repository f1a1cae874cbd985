/* The register conventions of the supported architectures, from their DWARF ABI supplements. */
#include "native/unwind/register_state.h"

#include <elf.h>

static const struct stz_abi abis[] = {
    [STZ_ARCH_X86_64] = {EM_X86_64, .word_size = 8, .stack_pointer = 7, .frame_pointer = 6,
                         .return_address = 16, .code_address_mask = UINT64_MAX},
    [STZ_ARCH_IA32] = {EM_386, .word_size = 4, .stack_pointer = 4, .frame_pointer = 5,
                       .return_address = 8, .code_address_mask = UINT32_MAX},
    [STZ_ARCH_ARM] = {EM_ARM, .word_size = 4, .stack_pointer = 13,
                      .frame_pointer = STZ_REGISTER_COUNT, .return_address = 14,
                      .has_link_register = true, .code_address_mask = UINT32_MAX - 1},
    [STZ_ARCH_ARM64] = {EM_AARCH64, .word_size = 8, .stack_pointer = 31, .frame_pointer = 29,
                        .return_address = 30, .has_link_register = true,
                        .code_address_mask = (UINT64_C(1) << 48) - 1},
};

const struct stz_abi *stz_abi_find_by_architecture(uint32_t architecture)
{
    if (architecture >= STZ_COUNT_OF(abis) || !abis[architecture].elf_machine)
        return NULL;
    return &abis[architecture];
}

const struct stz_abi *stz_abi_find_by_elf_machine(uint16_t elf_machine)
{
    for (size_t i = 0; i < STZ_COUNT_OF(abis); i++)
        if (elf_machine && abis[i].elf_machine == elf_machine)
            return &abis[i];
    return NULL;
}
