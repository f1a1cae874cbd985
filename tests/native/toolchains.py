"""Tests inline stacks from each compiler, linker and DWARF variant."""

import os
import unittest

from native.harness import C_SOURCES, LOAD_ADDRESS, PROGRAMS, X86_64, NativeTest, requires_tools

# A 17 MiB compilation unit, which makes the DWARF large enough for several partitions.
PADDED_UNIT = """
    .section .debug_abbrev
    0: .byte 1, 0x11, 0, 0, 0, 0
    .section .debug_info
    .long 2f - 1f; 1: .short 4; .long 0b; .byte 8, 1; .zero 17 << 20; 2:
"""


class CToolchainTest(NativeTest):
    def check_symbolization(self, *flags, program=None, **options):
        program = program or self.compile_program(*flags, **options)
        offsets = self.get_function_offsets(program)
        self.sample_offsets(program, offsets)
        self.assert_inline_stacks()
        self.assert_matches_llvm(program, offsets)

    def test_gcc_dwarf_variants_yield_inline_stacks(self):
        for flags in ["-gdwarf-5", "-gdwarf-4", "-gdwarf-3", "-gz=zlib", "-no-pie", "-gdwarf64"]:
            with self.subTest(flags):
                self.check_symbolization(flags)

    def test_dwarf_2_with_gnu_compression_yields_inline_stacks(self):
        self.check_symbolization("-gdwarf-2", "-gz=zlib-gnu")

    def test_partitioned_dwarf_yields_inline_stacks(self):
        padded = self.write_file("padded.s", PADDED_UNIT)
        for flags in ["-gz=none", "-gz=zlib", "-gz=zlib-gnu", "-flto"]:
            with self.subTest(flags):
                self.check_symbolization(flags, sources=[padded, *C_SOURCES])

    def test_split_dwarf_yields_inline_stacks(self):
        for version in ["-gdwarf-4", "-gdwarf-5"]:
            with self.subTest(version):
                program = self.compile_program("-gsplit-dwarf", version)
                self.sample_offsets(program, self.get_function_offsets(program))
                self.assert_inline_stacks()

    def test_debug_prefix_map_is_not_repeated_in_paths(self):
        paths = {"deep": "generated/deep:er.c", "near": "near.c", "far": "other/far.c"}
        for name, path in paths.items():
            (self.directory / path).parent.mkdir(exist_ok=True)
            self.write_file(path, f"int {name}(int n) {{ return n * n; }}")
        self.write_file("main.c", "int main(void) { return 0; }")
        absolute_sources = [self.directory / paths["deep"], self.directory / paths["near"]]
        sources = [*absolute_sources, paths["far"], "main.c"]
        mapping = f"-fdebug-prefix-map={self.directory}=./build"
        for version in ["-gdwarf-4", "-gdwarf-5"]:
            with self.subTest(version):
                program = self.compile_program(version, mapping, sources=sources)
                self.sample_offsets(program, self.get_function_offsets(program, "deep|near|far"))
                files = {frame.file for stack in self.get_stacks().values() for frame in stack}
                self.assertEqual(
                    files, {"build/generated/deep:er.c", "build/near.c", "build/other/far.c"}
                )

    def test_lto_yields_inline_stacks_across_units(self):
        self.check_symbolization("-flto")
        self.assertIn("main;second_unit", self.get_inline_chains())

    def test_code_view_has_no_inlined_functions(self):
        program = self.compile_program()
        self.sample_offsets(program, self.get_function_offsets(program, "outer"))
        self.assertEqual(set(self.get_top_weights("sampled.stz")), {"outer", "middle", "inner"})
        self.assertEqual(set(self.get_top_weights("sampled.stz", "--by", "code")), {"outer"})

    def test_dwarf_suffices_without_symbol_table(self):
        program = self.compile_program()
        offsets = self.get_function_offsets(program)
        self.run_tool("objcopy", "--strip-all", "--keep-section=.debug_*", program)
        self.sample_offsets(program, offsets)
        self.assert_inline_stacks()

    def test_low_dwarf_coverage_lowers_symbolization_level(self):
        self.run_tool("gcc", "-O2", "-c", C_SOURCES[0])
        program = self.compile_program(sources=["inlined.o", C_SOURCES[1]])
        self.sample_offsets(program, self.get_function_offsets(program))
        self.assertEqual(self.get_module_info()["named"], "symbols")
        self.assertIn("no debug information", self.get_module_info()["reason"])

    def test_lines_of_discarded_code_are_ignored(self):
        flags = ["-ffunction-sections", "-Wl,--gc-sections"]
        program = self.compile_program(*flags)
        self.sample_offsets(program, self.get_function_offsets(program))
        lines = {
            frame.line
            for stack in self.get_stacks().values()
            for frame in stack
            if frame.line and frame.file == str(C_SOURCES[1])
        }
        text = C_SOURCES[1].read_text().splitlines()
        self.assertEqual({line for line in lines if "TIMES_8" in text[line - 1]}, set())
        self.assertIn(text.index("    return sink ^ n;") + 1, lines)
        self.assertIn("second_unit", self.get_inline_chains())
        self.assertFalse([chain for chain in self.get_inline_chains() if "discarded" in chain])

    @requires_tools("clang")
    def test_clang_dwarf_yields_inline_stacks(self):
        for flags in ["-gdwarf-5", "-gdwarf-4"]:
            with self.subTest(flags):
                self.check_symbolization(flags, compiler="clang")

    @requires_tools("clang")
    def test_unit_missing_from_debug_aranges_is_found(self):
        self.run_tool("clang", "-O2", "-g", "-c", C_SOURCES[0])
        self.check_symbolization(sources=["inlined.o", C_SOURCES[1]])

    @requires_tools("clang", "ld.lld")
    def test_lld_output_yields_inline_stacks(self):
        for flags in ["-pie", "-no-pie", "-flto"]:
            with self.subTest(flags):
                self.check_symbolization("-fuse-ld=lld", flags, compiler="clang")

    @requires_tools("mold")
    def test_mold_output_yields_inline_stacks(self):
        self.check_symbolization("-fuse-ld=mold")

    def test_zstd_compressed_dwarf_yields_inline_stacks(self):
        if "zstd" not in self.run_tool("objcopy", "--help"):
            self.skipTest("objcopy has no zstd")
        program = self.compile_program()
        self.run_tool("objcopy", "--compress-debug-sections=zstd", program)
        self.sample_offsets(program, self.get_function_offsets(program))
        self.assert_inline_stacks()


class OtherLanguageTest(NativeTest):
    def check_symbolization(self, program, pattern):
        offsets = self.get_function_offsets(program, pattern)
        self.sample_offsets(program, offsets)
        self.assert_matches_llvm(program, offsets)
        return self.get_inline_chains()

    def assert_one_function(self, substring):
        self.assertEqual(
            len([name for name in self.get_top_weights("sampled.stz") if substring in name]), 1
        )

    def check_cxx(self, compiler, *flags):
        program = self.compile_program(*flags, compiler=compiler, sources=[PROGRAMS / "scoped.cc"])
        chains = "\n".join(self.check_symbolization(program, "_ZN6shapes.*"))
        self.assertRegex(chains, r"shapes::draw\(int\)::.*::operator\(\).*;shapes::Box::grow\(")
        self.assertRegex(chains, r";shapes::\(anonymous namespace\)::hidden")
        self.assert_one_function("grow")
        self.assert_one_function("hidden")

    def test_gxx_functions_have_qualified_names(self):
        self.check_cxx("g++")

    @requires_tools("clang++")
    def test_clangxx_functions_have_qualified_names(self):
        self.check_cxx("clang++")

    @requires_tools("rustc")
    def test_rust_function_has_one_name_without_hash(self):
        self.run_tool("rustc", "-O", "-g", PROGRAMS / "inlined.rs", "-o", "program")
        chains = self.check_symbolization(
            self.directory / "program", r"_.*7inlined5(inner|outer).*"
        )
        self.assertIn("inlined::outer;inlined::inner", chains)
        self.assertIn("inlined::inner", chains)
        self.assert_one_function("inner")

    @requires_tools("go")
    def test_go_program_is_symbolized_and_unwound(self):
        environment = dict(os.environ, GOARCH="amd64", GOTOOLCHAIN="local", GOPROXY="off")
        self.run_tool("go", "build", "-o", "program", PROGRAMS / "inlined.go", env=environment)
        chains = self.check_symbolization(
            self.directory / "program", r"main\.\w+|math/bits\.Reverse"
        )
        self.assertIn("main.outer;main.inner;math/bits.Reverse;math/bits.Reverse64", chains)
        self.assert_one_function("inner")
        self.assert_one_function("Reverse64")

        exit_offset = self.get_function_offsets(self.directory / "program", "runtime.goexit")[1]
        exit_address = LOAD_ADDRESS + exit_offset
        stack_words = [exit_address, exit_address]
        stack = self.unwind_stack(
            self.directory / "program", "main.main", X86_64, [0] * 32, stack_words
        )
        self.assertEqual([name.split(".")[1] for name in stack], ["goexit", "main"])

        offsets = self.get_function_offsets(self.directory / "program", r"main\.outer")
        self.run_tool("strip", "program")
        self.sample_offsets(self.directory / "program", offsets)
        self.assertEqual(self.get_inline_chains(), {"main.outer"})


if __name__ == "__main__":
    unittest.main()
