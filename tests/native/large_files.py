"""Tests ELF files that are large enough for their DWARF to be read on demand."""

import os
import subprocess
import unittest

from native.harness import BUILD, C_SOURCES, X86_64, NativeTest, requires_tools

LARGE_FILE_SIZE = 17 << 20
PIPE_CAPACITY = 1 << 16


class LargeFileTest(NativeTest):
    def build_program(self, *flags):
        """Builds a program whose DIEs and strings span many pages, and returns its stacks."""
        constants = ",".join(f"PADDING_{index}_{'x' * 40}" for index in range(2000))
        padding = self.write_file("padding.h", f"enum padding {{ {constants} }};\n")
        flags = "-include", padding, "-fno-eliminate-unused-debug-types", *flags
        self.program = self.compile_program(*flags)
        self.offsets = self.get_function_offsets(self.program)
        return self.symbolize_program()

    def symbolize_program(self):
        self.sample_offsets(self.program, self.offsets)
        return self.get_stacks()

    def assert_same_when_large(self, name, expected):
        os.truncate(self.directory / name, LARGE_FILE_SIZE)
        self.assertEqual(self.symbolize_program(), expected)
        self.assertIn("outer;middle;inner", self.get_inline_chains())

    def test_stacks_equal_those_of_small_file(self):
        for flag in "-gdwarf-4", "-gdwarf-5", "-flto":
            with self.subTest(flag):
                self.assert_same_when_large("program", self.build_program(flag))

    @requires_tools("dwz")
    def test_large_supplement_gives_same_stacks(self):
        expected = self.build_program()
        self.write_file("copy", self.program.read_bytes())
        self.run_tool("dwz", "-m", "common", "-M", "common", "program", "copy")
        self.assert_same_when_large("common", expected)

    @requires_tools("dwp")
    def test_large_package_gives_same_stacks(self):
        expected = self.build_program("-gdwarf-4", "-gsplit-dwarf")
        objects = sorted(self.directory.glob("*.dwo"))
        self.assertEqual(len(objects), len(C_SOURCES))
        self.run_tool("dwp", *objects, "-o", "program.dwp")
        for path in objects:
            path.unlink()
        self.assert_same_when_large("program.dwp", expected)

    def test_file_overwritten_after_opening_keeps_symbol_names(self):
        self.build_program()
        offset = self.get_function_offsets(self.program, "outer")[0]
        line = f"{offset}\n".encode()
        for new_size in 0, LARGE_FILE_SIZE:
            program = self.write_file("large", self.program.read_bytes())
            os.truncate(program, LARGE_FILE_SIZE)
            command = [BUILD / "tests/native/sample_module", program, "", "--unwind", str(X86_64)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            # This returns only after the first lines are unwound, which opens the file.
            process.stdin.write(line * (2 * PIPE_CAPACITY // len(line)))
            process.stdin.flush()
            with open(program, "r+b") as file:
                file.write(b"\xff" * self.program.stat().st_size)
                file.truncate(new_size)
            self.write_file("sampled.stz", process.communicate()[0])
            self.assertEqual(process.returncode, 0)
            self.assertEqual(self.get_inline_chains(), {"outer"})
            self.assertIn("changed while it was read", self.get_module_info()["reason"])


if __name__ == "__main__":
    unittest.main()
