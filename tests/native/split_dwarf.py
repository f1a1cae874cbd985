"""Tests DWARF in .dwo, .dwp and supplementary files, and the reasons given when it is missing."""

import shutil
import unittest

from native.harness import C_SOURCES, NativeTest, requires_tools

VERSIONS = ["-gdwarf-4", "-gdwarf-5"]


class ExternalDwarfTest(NativeTest):
    def build_program(self, *flags, **options):
        self.program = self.compile_program("-DSMALL", *flags, **options)
        self.build_id = self.read_build_id(self.program)
        self.offsets = self.get_function_offsets(self.program)

    def symbolize_program(self, *options):
        self.sample_offsets(self.program, self.offsets, *options, build_id=self.build_id)
        return self.get_stacks()

    def build_split_program(self, *flags, compiler="gcc"):
        """Builds with split DWARF, and returns the stacks of the same code without it."""
        self.build_program(*flags, compiler=compiler)
        expected = self.symbolize_program()
        self.assertEqual(max(map(len, expected.values())), 3)  # outer, middle and inner
        self.run_tool(compiler, "-O2", "-g", "-gsplit-dwarf", "-DSMALL", *flags, "-c", *C_SOURCES)
        self.build_program(compiler=compiler, sources=["inlined.o", "second_unit.o"])
        return expected

    def remove_dwo_files(self):
        for path in self.directory.glob("*.dwo"):
            path.unlink()

    def assert_complete(self, expected, *options):
        self.assertEqual(self.symbolize_program(*options), expected)
        self.assertEqual(self.get_module_info()["named"], "lines")

    def assert_reason(self, pattern):
        self.symbolize_program()
        self.assertRegex(self.get_module_info()["reason"], pattern)


class SplitDwarfTest(ExternalDwarfTest):
    def check_dwo_and_package(self, compiler, packager, *flags):
        expected = self.build_split_program(*flags, compiler=compiler)
        self.assert_complete(expected)
        self.run_tool(packager, "inlined.dwo", "second_unit.dwo", "-o", "program.dwp")
        self.remove_dwo_files()
        self.assert_complete(expected)
        (self.directory / "program.dwp").unlink()
        return expected

    @requires_tools("clang", "llvm-dwp")
    def test_clang_dwo_and_package_equal_unsplit_dwarf(self):
        for flags in [["-gdwarf-4"], ["-gdwarf-5"], ["-gdwarf-5", "-ffunction-sections"]]:
            with self.subTest(flags):
                self.check_dwo_and_package("clang", "llvm-dwp", *flags)

    @requires_tools("dwp")
    def test_gnu_dwo_and_package_equal_unsplit_dwarf(self):
        self.check_dwo_and_package("gcc", "dwp", "-gdwarf-4")

    def test_gcc_dwo_variants_equal_unsplit_dwarf(self):
        for flag in ["-gz=zlib", "-gdwarf64", "-fno-reorder-functions"]:
            with self.subTest(flag):
                self.assert_complete(self.build_split_program(flag))

    def test_dwo_with_relative_directory_is_found_above_binary(self):
        for version in VERSIONS:
            with self.subTest(version):
                mapping = f"-fdebug-prefix-map={self.directory}=."
                expected = self.build_split_program(version, mapping)
                self.program = self.move_file("program", "build/bin/program")
                for name in ["inlined.dwo", "second_unit.dwo"]:
                    self.move_file(name, f"build/{name}")
                self.assert_complete(expected)

    def test_missing_dwo_is_reported_and_supplied_later(self):
        expected = self.build_split_program()
        self.move_file("inlined.dwo", "symbols/inlined.dwo")
        self.assert_reason(r"inline frames are missing.*/inlined\.dwo was not found")
        self.assertIn("inlined.dwo", self.run_command("info", "sampled.stz").stdout.decode())
        self.run_command("import", "sampled.stz", "--debug-dir", "symbols", "-o", "complete.stz")
        self.assertEqual(self.get_stacks("complete.stz"), expected)

    def test_dwo_from_another_build_is_rejected(self):
        self.build_split_program()
        self.run_tool("gcc", "-O1", "-g", "-gsplit-dwarf", "-c", C_SOURCES[0])
        self.assert_reason(r"inlined\.dwo is from another build")
        self.assertNotIn("outer;middle;inner", self.get_inline_chains())

    @requires_tools("dwp")
    def test_package_is_found_in_debug_directory_and_truncated_one_is_reported(self):
        expected = self.build_split_program("-gdwarf-4")
        self.run_tool("dwp", "inlined.dwo", "second_unit.dwo", "-o", "program.dwp")
        self.remove_dwo_files()
        package = self.move_file("program.dwp", "symbols/program.dwp")
        self.write_file("program.dwp", package.read_bytes()[:200])
        self.assert_reason(r"program\.dwp is .*unreadable")
        self.assert_complete(expected, "--debug-dir", "symbols")


@requires_tools("dwz")
class SupplementTest(ExternalDwarfTest):
    def run_dwz(self, *flags):
        shutil.copy(self.program, self.directory / "copy")
        self.run_tool("dwz", *flags, "-m", "common", "-M", "common", "program", "copy")

    def test_dwarf_5_supplement_is_found_by_path_or_checksum_and_must_match(self):
        self.build_program("-O1")
        self.run_dwz("-5")
        self.move_file("common", "stale")
        self.build_program()
        expected = self.symbolize_program()
        self.run_dwz("-5")
        self.assert_complete(expected)
        self.move_file("common", "symbols/moved")
        self.move_file("stale", "common")
        self.assert_reason("dwz file")
        self.assert_complete(expected, "--debug-dir", "symbols")

    def test_supplement_with_only_strings_is_read(self):
        self.build_program()
        expected = self.symbolize_program()
        source = self.write_file("other.c", "void middle(void) {}\nvoid outer(void) {}\n")
        self.compile_program("-shared", name="other", sources=[source])
        self.run_tool("dwz", "-m", "common", "-M", "common", "program", "other")
        self.assertNotIn(".debug_info", self.run_tool("readelf", "-S", "common"))
        self.assert_complete(expected)

    def test_stripped_binary_with_supplement_link_reports_missing_debug_file(self):
        self.build_program()
        self.run_dwz()
        self.run_tool("strip", "--keep-section=.gnu_debugaltlink", "program")
        (self.directory / "common").unlink()
        self.assert_reason("stripped, and no debug file")
        output = self.run_command("info", "sampled.stz").stdout.decode()
        self.assertIn(self.read_build_id(self.program), output)


if __name__ == "__main__":
    unittest.main()
