"""Tests exact allocation counts with allocators other than glibc's, and with loaded libraries."""

import ctypes.util
import unittest

from signal_test_case import SignalBackendTest

LIBRARY_OPTIONS = "-shared", "-fPIC", "-fno-builtin"


class AllocatorTest(SignalBackendTest):
    def record_allocations(self, scenario, *link_options):
        program = self.compile_program(
            "allocators.c", "-fno-builtin", "-Wl,--no-as-needed,-rpath,$ORIGIN", *link_options
        )
        self.record_program(program, scenario, options=["--alloc=1"])

    def test_allocator_that_calls_itself_is_counted_once(self):
        self.compile_program("layered_allocator.c", *LIBRARY_OPTIONS, name="liblayered.so")
        self.record_allocations("use_standard_functions", f"-L{self.directory}", "-llayered")
        self.assert_allocations({"use_standard_functions": [4, 1111, 1, 1000]})
        modules = self.get_top_weights("run.stz", "--by", "module")
        self.assertEqual([name for name in modules if "layered" in name], [])

    @unittest.skipUnless(ctypes.util.find_library("jemalloc"), "jemalloc is not installed")
    def test_jemalloc_entry_points_are_counted(self):
        for binding in ("lazy", "now"):
            self.record_allocations("use_jemalloc", "-l:libjemalloc.so.2", f"-Wl,-z,{binding}")
            self.assert_allocations({"use_jemalloc": [5, 2121, 1, 1010]})

    @unittest.skipUnless(ctypes.util.find_library("tcmalloc_minimal"), "tcmalloc is not installed")
    def test_tcmalloc_entry_points_are_counted(self):
        self.record_allocations("use_tcmalloc", "-l:libtcmalloc_minimal.so.4")
        self.assert_allocations({"use_tcmalloc": [7, 127, 1, 64]})

    def test_deepbind_library_allocates_and_frees_through_hooks(self):
        self.compile_program("allocators.c", *LIBRARY_OPTIONS, "-DPLUGIN", name="plugin.so")
        self.record_allocations("use_deepbind_library")
        self.assert_allocations({
            "use_deepbind_library": [1, 100, 0, 0], "free_and_leak": [1, 300, 1, 300]
        })
        self.assertEqual(self.get_function_totals("alloc_space")["leak_in_constructor"], 7)

    def test_library_without_build_id_replaced_at_same_address_gets_new_names(self):
        for name, size in (("first", 1000), ("other", 2000)):
            options = f"-DNAME={name}", f"-DSIZE={size}", "-Wl,--build-id=none"
            self.compile_program("plugin.c", *LIBRARY_OPTIONS, *options, name=name)
        self.record_allocations("reload_replaced_library")
        self.assert_allocations({"first": [1, 1000, 1, 1000], "other": [1, 2000, 1, 2000]})


if __name__ == "__main__":
    unittest.main()
