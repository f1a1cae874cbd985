"""Tests the names of functions whose DWARF has no linkage name."""

import re
import unittest

from native.harness import PROGRAMS, NativeTest, requires_tools

REGIONS = PROGRAMS / "regions.cc"
# The function that contains each statement of regions.cc.
REGION_PARENTS = {"n * 3": "grid::relax(int)", "sink = i": "grid::sweep(int)",
                  "n * 5": "grid::sweep(int)", "n * 7": "reduce"}


class MinimalDwarfTest(NativeTest):
    def check_names(self, compiler, flag):
        program = self.compile_program(flag, compiler=compiler, sources=[PROGRAMS / "methods.cc"])
        offsets = self.get_function_offsets(program, r"_Z\w*(run|convert)\w*")
        self.sample_offsets(program, offsets)
        self.assert_matches_llvm(program, offsets)
        chains = {re.sub(r" \[clone .*?\]", "", chain) for chain in self.get_inline_chains()}
        methods = [f"(anonymous namespace)::{name}::run()" for name in ["Parser", "Printer"]]
        self.assertEqual(
            {chain for chain in chains if ";" in chain},
            {f"{name};store" for name in [*methods, "convert(int)", "convert(long)"]},
        )

    @requires_tools("clang++")
    def test_clang_line_tables_only_yields_qualified_names(self):
        self.check_names("clang++", "-gline-tables-only")

    def test_gcc_minimal_dwarf_yields_qualified_names(self):
        self.check_names("g++", "-g1")


class OpenMpTest(NativeTest):
    def get_region_names(self, compiler, optimization):
        """Maps each statement in REGION_PARENTS to the names of the functions at its line."""
        self.run_tool(compiler, optimization, "-g", "-fPIC", "-fopenmp", "-c", REGIONS)
        program = self.compile_program("-shared", sources=["regions.o"])
        self.sample_offsets(program, self.get_function_offsets(program, r"\S*omp_\S*"))
        lines = REGIONS.read_text().splitlines()
        frames = {stack[0] for stack in self.get_stacks().values() if stack[0].line}
        return {
            statement: {frame.name for frame in frames if statement in lines[frame.line - 1]}
            for statement in REGION_PARENTS
        }

    def test_gcc_region_is_named_after_its_function(self):
        names = self.get_region_names("g++", "-O1")
        self.assertEqual(names["n * 3"], {"grid::relax(int) [clone ._omp_fn.0]"})
        self.assertEqual(names["n * 5"], {"grid::sweep(int) [clone ._omp_fn.1]"})
        self.assertEqual(names["n * 7"], {"reduce._omp_fn.0"})

    @requires_tools("clang++")
    def test_clang_region_is_named_after_its_function(self):
        for optimization in ["-O0", "-O2"]:
            for statement, names in self.get_region_names("clang++", optimization).items():
                with self.subTest(optimization=optimization, statement=statement):
                    parents = {re.split(r" \[clone \.omp|\.omp", name)[0] for name in names}
                    self.assertEqual(parents, {REGION_PARENTS[statement]})


if __name__ == "__main__":
    unittest.main()
