"""Tests the symbolization of AOT traces with small synthetic snapshots."""

import os
import shutil
import struct
import subprocess
import unittest

from support.command import CommandTest
from traces import CLOCK, encode_field, make_callstack, make_packet, make_sample, make_string

FUNCTION_SIZE = 32
X64, ARM64 = 62, 183  # e_machine
PROLOGUES = {X64: bytes.fromhex("554889e5"), ARM64: struct.pack("<2I", 0xA9BF79FD, 0xAA0F03FD)}
RETURNS = {X64: b"\xc3", ARM64: struct.pack("<I", 0xD65F03C0)}
# The last bytes of a function's first and second call, its return, and another instruction.
FIRST_CALL, SECOND_CALL, RETURN, BODY = 15, 23, 24, 28

# Each function's direct callees, or None if it sets up no frame.
FUNCTIONS = {
    "main": ["load", "draw"],
    "load": ["parse", "hash"],
    "draw": ["hash", "Cart.size"],
    "parse": None,
    "hash": None,
    "Cart.size": None,
    "resume": ["_SuspendState._resume"],
    "_SuspendState._resume": [],
}


def get_offset(name, offset=0):
    return list(FUNCTIONS).index(name) * FUNCTION_SIZE + offset


def assemble_function(name, machine):
    code = bytearray(FUNCTION_SIZE)
    if FUNCTIONS[name] is not None:
        code[: len(PROLOGUES[machine])] = PROLOGUES[machine]
    for site, callee in zip([FIRST_CALL, SECOND_CALL], FUNCTIONS[name] or []):
        distance = get_offset(callee) - get_offset(name, site + 1)
        if machine == X64:
            call = struct.pack("<Bi", 0xE8, distance)
        else:
            call = struct.pack("<I", 0x94000000 | (distance // 4 + 1) & 0x3FFFFFF)
        code[site + 1 - len(call) : site + 1] = call
    code[RETURN : RETURN + len(RETURNS[machine])] = RETURNS[machine]
    return code


def make_assembly(machine, names, extra_size):
    symbol = "_kDartIsolateSnapshotInstructions"
    size = 64 + len(FUNCTIONS) * FUNCTION_SIZE + extra_size
    lines = [f".text; .p2align 6; .globl {symbol}; .type {symbol}, %object; .size {symbol}, {size}"]
    lines.append(f"{symbol}: .zero 64")
    for function, name in zip(FUNCTIONS, names):
        code = ",".join(map(str, assemble_function(function, machine)))
        lines.append(f".type {name}, %function; .size {name}, {FUNCTION_SIZE}")
        lines.append(f"{name}: .byte {code}")
    return "\n".join(lines) + f"\n.zero {extra_size + 1}\n"


def make_trace(*frames):
    """Returns a trace with one sample of `frames`, each a (function, offset), from the root."""
    mapping = [(1, 1), (2, 1), (4, 0x7000), (5, 0x7000 + len(FUNCTIONS) * FUNCTION_SIZE), (7, 1)]
    return CLOCK + make_sample(
        1,
        1,
        make_string(17, 1, "/app.aot"),
        make_string(16, 1, "ig/1"),
        encode_field(19, *(encode_field(*field) for field in mapping)),
        *(
            encode_field(
                6, encode_field(1, key), encode_field(3, 1), encode_field(4, get_offset(*frame))
            )
            for key, frame in enumerate(frames, 1)
        ),
        make_callstack(1, *range(1, len(frames) + 1)),
    )


def make_address_symbols(offset, *names):
    return encode_field(
        3, encode_field(1, offset), *(encode_field(2, encode_field(1, name)) for name in names)
    )


UNNAMED_TRACE = make_trace(("main", FIRST_CALL), ("load", BODY))
NAMED_TRACE = UNNAMED_TRACE + make_packet(
    encode_field(
        61,
        encode_field(1, "/app.aot"),
        encode_field(2, "ig/1"),
        make_address_symbols(get_offset("main", FIRST_CALL), "main"),
        make_address_symbols(get_offset("load", BODY), "inlined", "load"),
    )
)
TRACE_WEIGHTS = {"main": (0, 1), "load": (0, 1), "inlined": (1, 1)}
ELF_WEIGHTS = {"main": (0, 1), "load": (1, 1)}
UNNAMED_WEIGHTS = {"[app.aot]+0xf": (0, 1), "[app.aot]+0x3c": (1, 1)}


class SnapshotTest(CommandTest):
    def build_snapshot(self, name, *flags, machine=X64, names=FUNCTIONS, extra_size=0):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        subprocess.run(
            ["cc", "-shared", "-nostdlib", "-Wl,--build-id", *flags, "-o", path]
            + ["-x", "assembler", "-"],
            input=make_assembly(machine, names, extra_size).encode(),
            check=True,
        )
        self.set_machine(path, machine)
        return path

    def set_machine(self, path, machine):
        with open(path, "r+b") as file:
            file.seek(18)
            file.write(struct.pack("<H", machine))

    def build_split_snapshot(self, name, symbols_name, **options):
        """Builds a stripped snapshot and its debug file, as --split-debug-info does."""
        path = self.build_snapshot(name, **options)
        symbols_path = self.directory / symbols_name
        symbols_path.parent.mkdir(exist_ok=True)
        with open(shutil.which("cc"), "rb") as native_file:
            self.set_machine(path, *struct.unpack_from("<H", native_file.read(20), 18))
        subprocess.run(["objcopy", "--only-keep-debug", path, symbols_path], check=True)
        subprocess.run(["strip", path], check=True)
        self.set_machine(path, X64)

    def get_info_text(self, *arguments):
        """Returns the output of `info` without its line breaks."""
        return " ".join(self.run_command("info", *arguments).stdout.decode().split())

    def get_stack(self, *arguments):
        """Returns the names in the only stack, from the root."""
        names, node = [], self.get_report("tree", *arguments)
        while node.get("children"):
            (node,) = node["children"]
            names.append(node["name"])
        return names


class FileSearchTest(SnapshotTest):
    def test_names_come_from_trace_without_elf_file(self):
        path = self.write_file("trace", NAMED_TRACE)
        self.assertEqual(self.get_top_weights(path), TRACE_WEIGHTS)
        self.assertEqual(
            self.get_top_weights(path, "--by", "code"), {"main": (0, 1), "load": (1, 1)}
        )

    def test_frames_without_names_show_module_offsets(self):
        path = self.write_file("killed", UNNAMED_TRACE)
        self.assertEqual(self.get_top_weights(path), UNNAMED_WEIGHTS)
        self.assertIn(b"--debug-dir", self.run_command("info", path).stdout)

    def test_names_come_from_elf_file_beside_trace(self):
        self.build_snapshot("app.aot")
        for trace in NAMED_TRACE, UNNAMED_TRACE:
            self.assertEqual(self.get_top_weights(self.write_file("trace", trace)), ELF_WEIGHTS)

    def test_stripped_file_or_one_of_another_size_is_ignored(self):
        for flags, extra_size in ([], 16), (["-s"], 0):
            self.build_snapshot("app.aot", *flags, extra_size=extra_size)
            self.assertEqual(
                self.get_top_weights(self.write_file("trace", NAMED_TRACE)), TRACE_WEIGHTS
            )

    def test_file_newer_than_trace_is_used_only_from_debug_directory(self):
        path = self.write_file("trace", UNNAMED_TRACE)
        os.utime(path, (1000, 1000))
        self.build_snapshot("app.aot")
        self.assertEqual(self.get_top_weights(path), UNNAMED_WEIGHTS)
        self.assertIn("modified after it was recorded", self.get_info_text(path))
        self.assertEqual(self.get_top_weights(path, "--debug-dir", "."), ELF_WEIGHTS)

    def test_file_that_contradicts_names_in_trace_is_ignored(self):
        self.build_snapshot("app.aot", names=["main", "draw", "load", *list(FUNCTIONS)[3:]])
        path = self.write_file("trace", NAMED_TRACE)
        self.assertEqual(self.get_top_weights(path, "--debug-dir", "."), TRACE_WEIGHTS)
        self.assertIn(b"has other functions", self.run_command("top", path).stderr)

    def test_split_debug_file_is_found_under_any_name(self):
        self.build_split_snapshot("build/app.aot", "symbols/app.linux-x64.symbols")
        path = self.write_file("trace", UNNAMED_TRACE)
        self.assertEqual(self.get_top_weights(path, "--debug-dir", "symbols"), ELF_WEIGHTS)

    def test_debug_files_of_two_builds_need_stripped_snapshot_to_select_one(self):
        other_names = [f"other_{name}" for name in FUNCTIONS]
        self.build_split_snapshot("other/app.aot", "symbols/a.symbols", names=other_names)
        self.build_split_snapshot("build/app.aot", "symbols/b.symbols")
        arguments = self.write_file("trace", UNNAMED_TRACE), "--debug-dir", "symbols"
        self.assertEqual(self.get_top_weights(*arguments), UNNAMED_WEIGHTS)
        self.assertIn("one of several builds", self.get_info_text(*arguments))
        self.assertEqual(self.get_top_weights(*arguments, "--debug-dir", "build"), ELF_WEIGHTS)

    def test_snapshot_is_found_inside_executable(self):
        runtime = self.build_snapshot("runtime", extra_size=16).read_bytes()
        snapshot = self.build_snapshot("snapshot").read_bytes()
        trailer = struct.pack("<2Q", len(runtime), 0xF6F6DCDC)
        self.write_file("app.aot", runtime + snapshot + trailer)
        self.assertEqual(self.get_top_weights(self.write_file("trace", UNNAMED_TRACE)), ELF_WEIGHTS)


class FramelessLeafTest(SnapshotTest):
    def test_skipped_caller_is_restored_or_marked_unknown(self):
        for machine in X64, ARM64:
            self.build_snapshot("app.aot", machine=machine)
            for parent, leaf, expected_caller in [
                (("main", FIRST_CALL), ("hash", BODY), ["load"]),
                (("main", SECOND_CALL), ("hash", BODY), ["draw"]),
                (("main", SECOND_CALL), ("Cart.size", BODY), ["draw"]),
                (("main", FIRST_CALL), ("Cart.size", BODY), ["load"]),
                (("resume", SECOND_CALL), ("parse", BODY), ["load"]),
                (("resume", FIRST_CALL), ("parse", BODY), ["load"]),
                (("resume", FIRST_CALL), ("hash", BODY), ["[Unknown caller]"]),
                (("resume", FIRST_CALL), ("Cart.size", BODY), ["[Unknown caller]"]),
                (("resume", FIRST_CALL), ("load", 0), ["main"]),
                (("resume", FIRST_CALL), ("load", RETURN), ["main"]),
                (("resume", FIRST_CALL), ("load", BODY), []),
            ]:
                path = self.write_file("trace", make_trace(parent, leaf))
                expected_stack = [parent[0], *expected_caller, leaf[0]]
                self.assertEqual(self.get_stack(path), expected_stack, machine)

    def test_report_warns_only_without_machine_code(self):
        self.build_split_snapshot("build/app.aot", "symbols/app.symbols")
        trace = make_trace(("main", FIRST_CALL), ("hash", BODY))
        arguments = [self.write_file("trace", trace), "--debug-dir", "symbols"]
        self.assertIn(b"omits the caller", self.run_command("top", *arguments).stderr)
        arguments += ["--debug-dir", "build"]
        self.assertNotIn(b"omits the caller", self.run_command("top", *arguments).stderr)
        self.assertEqual(self.get_stack(*arguments), ["main", "load", "hash"])


if __name__ == "__main__":
    unittest.main()
