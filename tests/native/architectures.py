"""Symbolizes and unwinds programs that are assembled for other architectures."""

import re
import unittest

from native.harness import ARM, ARM64, IA32, LOAD_ADDRESS, PROGRAMS, NativeTest, requires_tools

STACK_POINTER = 0x8000


@requires_tools("clang", "ld.lld")
class ArchitectureTest(NativeTest):
    def assemble_program(self, target, source):
        flags = [f"--target={target}-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-g0"]
        return self.compile_program(*flags, compiler="clang", sources=[PROGRAMS / source])

    def test_arm64_unwind_strips_return_address_signature(self):
        program = self.assemble_program("aarch64", "arm64.s")
        start = LOAD_ADDRESS + self.get_function_offsets(program, "_start")[0]
        signature = 0x2A << 48
        registers = [0] * 30 + [start + 16, STACK_POINTER]
        stack = self.unwind_stack(
            program, "leaf", ARM64, registers, [0, start + 4 | signature, 0, 0]
        )
        self.assertEqual(stack, ["_start", "with_frame", "leaf"])
        stack = self.unwind_stack(program, "leaf", ARM64, registers, [0])
        self.assertEqual(stack, ["[Truncated]", "with_frame", "leaf"])

    def test_frame_without_cfi_is_outermost_only_if_frame_pointer_is_zero(self):
        program = self.assemble_program("aarch64", "arm64.s")
        for frame_pointer, root in [(0, []), (1, ["[Truncated]"])]:
            registers = [0] * 29 + [frame_pointer, 0, STACK_POINTER]
            stack = self.unwind_stack(program, "no_cfi_entry", ARM64, registers, [])
            self.assertEqual(stack, [*root, "no_cfi_entry"])

    def test_arm64_plt_entry_is_symbolized(self):
        program = self.assemble_program("aarch64", "arm64.s")
        plt = re.search(r"\.plt +PROGBITS +\w+ (\w+)", self.run_tool("readelf", "-SW", program))
        header_size = 32
        self.sample_offsets(program, [int(plt[1], 16) + header_size + 12])
        self.assertEqual(self.get_inline_chains(), {"puts@plt"})

    def test_arm_unwind_crosses_thumb_code_and_stops_at_exidx_only_function(self):
        program = self.assemble_program("armv7a", "arm.s")
        start, thumb, exidx_only = (
            LOAD_ADDRESS + (self.get_function_offsets(program, name)[0] & ~1)
            for name in ("_start", "thumb", "exidx_only")
        )
        registers = [0] * 13 + [STACK_POINTER, thumb + 6 | 1] + [0] * 17
        cases = (start + 4, ["_start"]), (exidx_only + 8, ["[Truncated]", "exidx_only"])
        for caller, root in cases:
            word_pairs = [caller << 32, start + 4 << 32]
            stack = self.unwind_stack(program, "leaf", ARM, registers, word_pairs)
            self.assertEqual(stack, [*root, "thumb", "leaf"])

    def test_ia32_unwind_reaches_entry_point(self):
        program = self.assemble_program("i386", "ia32.s")
        start = LOAD_ADDRESS + self.get_function_offsets(program, "_start")[0]
        registers = [0] * 4 + [STACK_POINTER] + [0] * 27
        word_pairs = [start + 12 | 7 << 32, start + 5]
        stack = self.unwind_stack(program, "leaf", IA32, registers, word_pairs)
        self.assertEqual(stack, ["_start", "push_register", "leaf"])


if __name__ == "__main__":
    unittest.main()
