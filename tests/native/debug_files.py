"""Tests the search for debug files, the rejection of invalid ones, and deferred symbolization."""

import os
import random
import re
import shutil
import unittest

from native.harness import NativeTest, requires_tools


class DebugFileTest(NativeTest):
    def build_program(self, *flags, **options):
        self.program = self.compile_program(*flags, **options)
        self.recorded_id = self.read_build_id(self.program)
        self.file_offsets = self.get_function_offsets(self.program)

    def build_stripped_program(self, *flags, **options):
        """Builds `program`, moves its debug information to program.debug, and strips it."""
        self.build_program(*flags, **options)
        self.run_tool("objcopy", "--only-keep-debug", "program", "program.debug")
        self.run_tool("strip", "program")

    def add_debug_link(self):
        self.run_tool("objcopy", "--add-gnu-debuglink=program.debug", "program")

    def symbolize_program(self, *options, path=None):
        self.sample_offsets(
            path or self.program, self.file_offsets, *options, build_id=self.recorded_id
        )

    def assert_unsymbolized(self, reason, capture="sampled.stz"):
        module = self.get_module_info(capture)
        self.assertEqual(module["unnamed"], len(self.file_offsets))
        self.assertIn(reason, module["reason"])


class SearchTest(DebugFileTest):
    def test_debug_file_is_found_by_build_id(self):
        self.build_stripped_program()
        self.add_debug_link()
        debug_directory = "root/usr/lib/debug"
        name = f"{self.recorded_id[:2]}/{self.recorded_id[2:]}.debug"
        self.move_file("program.debug", f"{debug_directory}/.build-id/{name}")
        self.symbolize_program()
        self.assert_unsymbolized("stripped")
        for option in [("--symfs", "root"), ("--debug-dir", debug_directory)]:
            self.symbolize_program(*option)
            self.assert_inline_stacks()

    def test_debug_link_without_build_id_requires_matching_checksum(self):
        self.build_stripped_program("-Wl,--build-id=none")
        self.add_debug_link()
        debug_file = self.move_file("program.debug", ".debug/program.debug")
        self.symbolize_program()
        self.assert_inline_stacks()
        debug_file.write_bytes(debug_file.read_bytes() + b"\0")
        self.symbolize_program()
        self.assert_unsymbolized("another build")

    def test_missing_debug_link_target_falls_back_to_symtab(self):
        self.build_program()
        self.run_tool("objcopy", "--only-keep-debug", "program", "program.debug")
        self.run_tool("strip", "--strip-debug", "--keep-file-symbols", "program")
        self.add_debug_link()
        os.remove(self.directory / "program.debug")
        self.symbolize_program()
        self.assertLess({"main", "outer", "inner"}, self.get_inline_chains())
        self.assertEqual(self.get_module_info()["named"], "symbols")

    def test_copy_with_larger_symtab_adds_symbols(self):
        self.build_program()
        self.run_tool("strip", "--strip-debug", "program")
        os.mkdir(self.directory / "copies")
        shutil.copy(self.program, self.directory / "copies")
        self.run_tool("strip", "--keep-symbol=main", "program")
        self.symbolize_program()
        self.assertNotIn("inner", self.get_inline_chains())
        self.symbolize_program("--debug-dir", "copies")
        self.assertLess({"main", "outer", "inner"}, self.get_inline_chains())

    def check_debug_file_alone(self, *flags, **options):
        self.build_stripped_program(*flags, **options)
        os.remove(self.program)
        self.move_file("program.debug", "symbols/deep/any name")
        self.symbolize_program("--debug-dir", "symbols")
        self.assert_inline_stacks()

    def test_debug_file_suffices_without_binary(self):
        for flags in ["-pie", "-no-pie", "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000"]:
            with self.subTest(flags):
                self.check_debug_file_alone(flags)

    @requires_tools("ld.lld", "mold")
    def test_debug_file_from_lld_or_mold_suffices_without_binary(self):
        self.check_debug_file_alone("-fuse-ld=lld")
        self.check_debug_file_alone("-fuse-ld=mold")

    def test_binary_is_found_under_symfs(self):
        self.build_program()
        self.move_file("program", "root/opt/app")
        self.recorded_id = ""
        self.symbolize_program("--symfs", "root", path="/opt/app")
        self.assert_inline_stacks()

    @requires_tools("dwz")
    def test_dwz_file_is_found_by_path_or_build_id_and_must_match(self):
        self.build_program()
        shutil.copy(self.program, self.directory / "copy")
        self.run_tool("dwz", "-m", "common", "-M", "common", "program", "copy")
        self.symbolize_program()
        self.assert_inline_stacks()
        self.move_file("common", "symbols/moved")
        self.symbolize_program("--debug-dir", "symbols")
        self.assert_inline_stacks()
        self.compile_program("-O1", name="common")
        self.symbolize_program()
        self.assertIn("dwz", self.get_module_info()["reason"])
        self.assertIn("outer", self.get_inline_chains())


class InvalidFileTest(DebugFileTest):
    def test_different_build_at_path_of_deleted_binary_is_rejected(self):
        self.build_program()
        self.move_file("program", "old/program")
        self.compile_program("-O1")
        deleted = f"{self.program} (deleted)"
        self.symbolize_program(path=deleted)
        self.assert_unsymbolized("another build")
        self.assertEqual(self.get_module_info()["path"], str(self.program))
        self.symbolize_program("--debug-dir", "old", path=deleted)
        self.assert_inline_stacks()
        self.recorded_id = ""
        self.symbolize_program(path=deleted)
        self.assert_unsymbolized("deleted")

    def test_non_elf_or_missing_path_reports_reason(self):
        self.build_program()
        os.mkfifo(self.directory / "pipe")
        for path in [self.directory / "pipe", self.directory, self.write_file("empty", "")]:
            self.symbolize_program(path=path)
            self.assert_unsymbolized("ELF")
        self.symbolize_program(path="/absent")
        self.assert_unsymbolized("not found")

    def test_corrupt_dwarf_falls_back_to_symtab(self):
        for flags in ["-gz=none", "-gz=zlib"]:
            self.build_program(flags)
            sections = self.run_tool("readelf", "-SW", "program")
            found = re.search(r"\.debug_info +PROGBITS +\w+ (\w+) (\w+)", sections)
            with open(self.program, "r+b") as file:
                file.seek(int(found[1], 16))
                file.write(bytes(int(found[2], 16)))
            self.symbolize_program()
            self.assertIn("outer", self.get_inline_chains())
            self.assertIn("damaged", self.get_module_info()["reason"])

    def test_corrupt_binary_loses_no_samples(self):
        self.build_program()
        original, rng = self.program.read_bytes(), random.Random(1)
        for iteration in range(30):
            corrupted = bytearray(
                original[:rng.randrange(len(original))] if iteration < 5 else original
            )
            for _ in range(40):
                corrupted[rng.randrange(len(corrupted))] = rng.randrange(256)
            self.program.write_bytes(corrupted)
            self.symbolize_program()
            self.assertEqual(self.get_report("top", "sampled.stz")["total"], len(self.file_offsets))


class DeferredSymbolizationTest(DebugFileTest):
    def symbolize_capture(self, debug_directory, output):
        (self.directory / debug_directory).mkdir(exist_ok=True)
        self.run_command("import", "sampled.stz", "--debug-dir", debug_directory, "-o", output)

    def test_capture_of_stripped_binary_gains_lines_from_debug_file(self):
        self.build_stripped_program()
        self.move_file("program.debug", "symbols/program.debug")
        self.symbolize_program()
        self.assert_unsymbolized("stripped")
        os.remove(self.program)
        self.symbolize_capture("symbols", "symbolized.stz")
        self.assert_inline_stacks("symbolized.stz")
        self.assertEqual(self.get_module_info("symbolized.stz")["named"], "lines")

    def test_import_adds_lines_and_preserves_existing_symbols(self):
        self.build_program()
        shutil.copy(self.program, self.directory / "unstripped")
        self.move_file("unstripped", "symbols/unstripped")
        self.run_tool("strip", "--strip-debug", "program")
        self.symbolize_program()
        os.remove(self.program)
        self.symbolize_capture("empty", "unchanged.stz")
        self.assertEqual(self.get_module_info("unchanged.stz"), self.get_module_info())
        self.symbolize_capture("symbols", "symbolized.stz")
        self.assert_inline_stacks("symbolized.stz")

    def test_local_file_is_ignored_without_build_id(self):
        self.build_program("-Wl,--build-id=none")
        self.move_file("program", "symbols/program")
        self.symbolize_program()
        self.compile_program("-O1", "-Wl,--build-id=none")
        self.symbolize_capture("empty", "unchanged.stz")
        self.assert_unsymbolized("not found", "unchanged.stz")
        self.symbolize_capture("symbols", "symbolized.stz")
        self.assert_inline_stacks("symbolized.stz")

    def test_file_that_contradicts_existing_symbols_is_ignored_without_build_id(self):
        self.build_program("-Wl,--build-id=none")
        self.run_tool("objcopy", "--strip-debug", "program", "without_dwarf")
        self.move_file("program", "symbols/program")
        self.compile_program("-O0", "-Wl,--build-id=none")
        self.move_file("program", "other/program")
        self.move_file("without_dwarf", "program")
        self.symbolize_program()
        self.symbolize_capture("other", "unchanged.stz")
        self.assertEqual(self.get_stacks("unchanged.stz"), self.get_stacks())
        self.symbolize_capture("symbols", "symbolized.stz")
        self.assert_inline_stacks("symbolized.stz")
        self.assertTrue(self.get_module_info("symbolized.stz")["unverified"])

    def test_build_id_of_unverified_binary_finds_debug_file_but_is_not_stored(self):
        self.build_stripped_program()
        self.move_file("program.debug", "symbols/any name")
        self.recorded_id = ""
        self.symbolize_program("--debug-dir", "symbols")
        self.assert_inline_stacks()
        self.assertEqual(self.get_module_info()["build_id"], "")


if __name__ == "__main__":
    unittest.main()
