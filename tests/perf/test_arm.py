"""Unwinds a 32-bit arm program, which runs in an emulator and dumps its registers and stack."""

import re
import shutil
import struct
import subprocess
import unittest

import perf_builder as perf
from perf_builder import DEFAULT_FIELDS, Event
from perf_test_case import PerfTest

PROGRAM = r"""
#define FUNCTION(set) __attribute__((noinline, target(set))) int

/* Writes r0 to r15, followed by the stack, to standard output. */
__attribute__((naked, target("arm"))) int leaf(volatile char *unused)
{
    __asm__("0: sub sp, #64; stm sp, {r0-r12}; add r0, sp, #64; adr r1, 0b;"
            "str r0, [sp, #52]; str lr, [sp, #56]; str r1, [sp, #60];"
            "mov r0, #1; mov r1, sp; mov r2, #1024; mov r7, #4; svc #0;"
            "mov r0, #0; mov r7, #1; svc #0");
}
FUNCTION("thumb") with_alloca(int size) { return leaf(__builtin_alloca(size)) + 1; }
FUNCTION("arm") large_frame(int size)
{
    volatile char buffer[200];
    return with_alloca(buffer[size] = size) + 1;
}
FUNCTION("thumb") recursive(int depth)
{
    return depth ? recursive(depth - 1) % 7 : large_frame(24) % 5;
}
FUNCTION("arm") entry(void) { volatile int depth = 2; return recursive(depth) + 1; }
__asm__(".arm; .globl _start; .type _start, %function; _start: sub sp, #1024; bl entry; udf #0");
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
"""
COMPILE_COMMAND = (
    "clang --target=armv7a-linux-gnueabihf -fuse-ld=lld -nostdlib -static -O1 -g".split()
)
REQUIRED_TOOLS = "clang", "ld.lld", "qemu-arm"


@unittest.skipUnless(all(map(shutil.which, REQUIRED_TOOLS)), f"needs {REQUIRED_TOOLS}")
class ArmUnwindingTest(PerfTest):
    def unwind_program(self, machine, *flags):
        """Compiles PROGRAM with `flags`; returns its stack as sampled by a `machine` kernel."""
        source, program = self.write_file("program.c", PROGRAM), self.directory / "program"
        subprocess.run([*COMPILE_COMMAND, *flags, source, "-o", program], check=True)
        dump = subprocess.check_output(["qemu-arm", program])
        *registers, pc = struct.unpack_from("<16I", dump)
        registers += [0] * 17 * (machine == "aarch64") + [pc]

        headers = subprocess.check_output(["readelf", "-lW", program], text=True)
        code_segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers).groups()
        offset, address, size = (int(number, 16) for number in code_segment)
        fields = DEFAULT_FIELDS | perf.REGS_USER | perf.STACK_USER
        event = Event(fields=fields, register_mask=2 ** len(registers) - 1)
        path = self.write_recording(
            event.pack_mmap(0, address, size, program, offset),
            event.pack_sample(1, pc, chain=[], registers=registers, abi=1, stack=dump[64:]),
            events=[event],
            machine=machine,
        )
        return self.get_stacks(path)

    def test_arm_and_thumb_frames_unwind_under_arm_and_arm64_kernels(self):
        expected = {"_start;entry;recursive;recursive;recursive;large_frame;with_alloca;leaf": 1}
        self.assertEqual(self.unwind_program("armv7l", "-fomit-frame-pointer"), expected)
        self.assertEqual(self.unwind_program("aarch64", "-fno-omit-frame-pointer"), expected)

    def test_stack_is_truncated_with_only_exception_tables(self):
        stacks = self.unwind_program("armv7l", "-g0", "-funwind-tables")
        self.assertEqual(stacks, {"[Truncated];leaf": 1})


if __name__ == "__main__":
    unittest.main()
