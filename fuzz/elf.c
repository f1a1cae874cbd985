/*
 * Treats the input as a module's ELF file. Symbolizes offsets in it, and unwinds from each with the
 * input as the stack dump.
 */
#include "fuzz/support/native.h"

enum { OFFSET_STEP = 5 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_SCOPED(native_fixture) fixture = create_fixture(NULL);
    struct stz_mapping mapping = {0, UINT32_MAX};
    expect_success(stz_symbolizer_add_module(fixture.symbolizer,
                                             &(struct stz_module){write_input_file(data, size)},
                                             STZ_MODULE_RECORDED, &mapping.module));
    stz_symbolizer_enable_frameless_ranges(fixture.symbolizer);
    symbolize_offsets(&fixture, mapping.module, OFFSET_STEP);

    STZ_AUTO(stz_address_space) *space = NULL;
    STZ_AUTO(stz_unwinder) *unwinder = NULL;
    expect_success(stz_address_space_create(NULL, fixture.symbolizer, &space));
    expect_success(stz_address_space_add_mapping(space, 1, 0, &mapping));
    expect_success(stz_unwinder_create(fixture.symbolizer, space, &unwinder));
    struct stz_thread_state state = {1, .valid_register_mask = UINT32_MAX, .stack = data,
                                     .stack_size = size};
    for (; state.pc < ADDRESS_COUNT * OFFSET_STEP; state.pc += OFFSET_STEP) {
        struct stz_unwound_stack stack;
        state.architecture = state.pc % 2 ? STZ_ARCH_X86_64 : STZ_ARCH_ARM64;
        expect_success(stz_unwinder_unwind_stack(unwinder, &state, &stack));
    }
    return 0;
}
