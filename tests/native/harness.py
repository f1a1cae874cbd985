"""A base class for tests that compile a small program and symbolize offsets in it."""

import json
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from support.command import BUILD, ROOT, CommandTest

sys.path.append(str(ROOT / "bench"))
import check_inlining  # noqa: E402

PROGRAMS = Path(__file__).resolve().parent / "programs"
C_SOURCES = [PROGRAMS / "inlined.c", PROGRAMS / "second_unit.c"]
C_FUNCTIONS = "main|outer|inner|duplicate_name|second_unit"
LOAD_ADDRESS = 0x10000000  # where sample_module maps the module
X86_64, IA32, ARM, ARM64 = 1, 2, 3, 4  # stz_architecture


def requires_tools(*tools):
    """Returns a decorator that skips a test unless all of `tools` are on the PATH."""
    missing = [tool for tool in tools if not shutil.which(tool)]
    return unittest.skipIf(missing, f"not installed: {', '.join(missing)}")


def find_line_number(text):
    """Returns the number of the first line of inlined.c that contains `text`."""
    lines = C_SOURCES[0].read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


class NativeTest(CommandTest):
    def run_tool(self, *arguments, **options):
        """Runs a program in the test's directory, asserts success, and returns its output."""
        process = subprocess.run(
            list(map(str, arguments)), cwd=self.directory, capture_output=True, text=True, **options
        )
        self.assertEqual(process.returncode, 0, process.stderr)
        return process.stdout

    def compile_program(self, *flags, compiler="gcc", name="program", sources=C_SOURCES):
        """Builds `sources` with -O2 -g and a build ID, and returns the path of the output."""
        self.run_tool(compiler, "-O2", "-g", "-Wl,--build-id", *sources, *flags, "-o", name)
        return self.directory / name

    def move_file(self, source, name):
        """Moves `source` to `name` within the test's directory, and returns the new path."""
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        return (self.directory / source).rename(self.directory / name)

    def read_build_id(self, program):
        match = re.search(r"Build ID: (\w+)", self.run_tool("readelf", "-n", program))
        return match[1] if match else ""

    def get_file_offset(self, program, address, segments=None):
        """Converts the ELF virtual `address` in `program` to a file offset."""
        segments = segments or check_inlining.read_code_segments(str(program))
        for segment_offset, segment_address, size in segments:
            if segment_address <= address < segment_address + size:
                return address - segment_address + segment_offset
        self.fail(f"{address:#x} is not in an executable segment of {program}")

    def get_function_offsets(self, program, pattern=C_FUNCTIONS):
        """Returns every file offset in the functions of `program` that match `pattern`."""
        offsets = []
        segments = check_inlining.read_code_segments(str(program))
        for line in self.run_tool("nm", "-S", program).splitlines():
            if match := re.fullmatch(rf"(\w+) (\w+) [tTW] ({pattern})(\..*)?", line):
                start = self.get_file_offset(program, int(match[1], 16), segments)
                offsets += range(start, start + int(match[2], 16))
        self.assertTrue(offsets)
        return offsets

    def sample_offsets(self, path, offsets, *options, build_id=""):
        """Writes sampled.stz, with one sample at each of `offsets` in the module `path`."""
        capture = subprocess.check_output(
            [BUILD / "tests/native/sample_module", path, build_id, *map(str, options)],
            input="".join(f"{offset}\n" for offset in offsets).encode(),
            cwd=self.directory,
            timeout=20,
        )
        return self.write_file("sampled.stz", capture)

    def get_stacks(self, capture="sampled.stz"):
        """Maps each sampled offset to its frames, innermost first."""
        self.run_command("export", capture, "-o", "exported.pb.gz")
        exported = (self.directory / "exported.pb.gz").read_bytes()
        (stacks,) = check_inlining.parse_exported_stacks(exported).values()
        return stacks

    def get_inline_chains(self, capture="sampled.stz"):
        """Returns the distinct inline stacks in `capture`, as "outer;inner" strings."""
        stacks = self.get_stacks(capture).values()
        return {";".join(frame.name for frame in reversed(stack)) for stack in stacks}

    def get_module_info(self, capture="sampled.stz"):
        """Returns the entry of the only module in `info --json`."""
        (module,) = json.loads(self.run_command("info", capture, "--json").stdout)["modules"]
        return module

    def unwind_stack(self, program, function, architecture, registers, stack_words):
        """Returns the frame names, root first, of a thread at the start of `function`."""
        numbers = [self.get_function_offsets(program, function)[0], *registers, *stack_words]
        self.sample_offsets(program, [" ".join(map(str, numbers))], "--unwind", architecture)
        node, path = self.get_report("tree", "sampled.stz"), []
        while node["children"]:
            (node,) = node["children"]
            path.append(node["name"])
        return path

    def assert_inline_stacks(self, capture="sampled.stz"):
        """Asserts that `capture` has the inline stack and out-of-line function of inlined.c."""
        file = str(C_SOURCES[0])
        names = "inner", "middle", "outer"
        chain = [(name, file, find_line_number(f"{name}'s line")) for name in names]
        self.assertIn(tuple(chain), set(map(tuple, self.get_stacks(capture).values())))
        self.assertIn("inner", self.get_inline_chains(capture))
        self.assertEqual(
            [name for name in self.get_top_weights(capture) if "inner" in name], ["inner"]
        )

    def assert_matches_llvm(self, program, offsets):
        """Compares sampled.stz with llvm-symbolizer at `offsets`.

        This is a subtest, so that without the tool only this comparison is reported as skipped.
        """
        with self.subTest("comparison with llvm-symbolizer"):
            if not shutil.which("llvm-symbolizer"):
                self.skipTest("not installed: llvm-symbolizer")
            actual = self.get_stacks()
            expected_stacks = check_inlining.symbolize_with_llvm(str(program), offsets)
            for offset, expected in expected_stacks.items():
                result = check_inlining.compare_stacks(actual[offset], expected)
                self.assertEqual(result, "same", (hex(offset), actual[offset], expected))
