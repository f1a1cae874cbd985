"""Tests the allocation profiles of programs whose allocation counts, sizes and leaks are known."""

import gzip
import unittest

from record_test_case import RecordTest


class AllocationTest(RecordTest):
    def test_exact_mode_counts_every_allocation_and_leak(self):
        program = self.compile_program("heap.c", "-fno-omit-frame-pointer")
        for unwind in ("fp", "cfi"):
            self.record_program(
                program, "allocate_known_amounts", options=["--alloc=1", "--unwind", unwind]
            )
            self.assert_allocations({
                "call_every_allocator": [11, 2047, 2, 1025],
                "allocate_retained": [20_000, 480_000, 5_000, 120_000],
                "allocate_and_free": [200_000, 20_000_000, 0, 0],
                "allocate_in_child": [1, 77, 1, 77],
            })
        self.assert_stacks_complete("alloc_objects")
        self.assertEqual(self.get_report("top", "run.stz")["value"], "alloc_space")
        self.assertLess(self.get_report("top", "run.stz", "--value", "samples")["total"], 20_000)
        # Perf events show the time in the hooks, as they do for any other code.
        for value in ["alloc_space"] + ["cpu"] * (self.backend == "signal"):
            modules = self.get_top_weights("run.stz", "--by", "module", "--value", value)
            self.assertFalse([name for name in modules if "sampletrie-preload" in name])

    def test_child_without_fork_handlers_sends_no_events(self):
        self.record_program(
            self.compile_program("heap.c"), "fork_without_handlers", options=["--alloc=1"]
        )
        self.assert_allocations({"allocate_777_bytes": [1, 777, 1, 777]})

    def test_threads_killed_mid_record_lose_no_events_of_others(self):
        self.record_program(
            self.compile_program("heap.c"),
            "exit_during_allocation",
            options=["--alloc=1"],
            expect_no_stderr=False,
        )
        self.assert_allocations({"allocate_777_bytes": [200_000, 200_000 * 777, 0, 0]})

    def test_standard_and_replaced_operators_are_counted(self):
        for options in ([], ["-DREPLACE_NEW"]):
            result = self.record_program(
                self.compile_program("operators.cc", *options), options=["--alloc=1"]
            )
            self.assertEqual(result.stdout, b"caught\n")
            self.assert_allocations({"use_operators": [5, 496, 1, 256]})

    def test_sampled_weights_are_unbiased(self):
        """Each sum has at least about 5,000 samples, so 10% is over six standard deviations."""
        self.record_program(
            self.compile_program("heap.c"), "allocate_mixed_sizes", options=["--alloc=4096"]
        )
        objects = self.get_function_totals("alloc_objects")
        space = self.get_function_totals("alloc_space")
        for name, count, size in (
            (
                "allocate_small", 2_000_000, 16
            ), ("allocate_medium", 10_000, 3000), ("allocate_large", 1000, 100_000)
        ):
            self.assertAlmostEqual(objects[name] / count, 1, delta=0.1)
            self.assertEqual(space[name], objects[name] * size)
        self.assertLess(self.get_report("info", "run.stz")["samples"], 20_000)
        self.assertEqual(self.get_function_totals("alloc_space", "--live")["allocate_small"], 0)

        self.run_command("export", "run.stz", "-o", "heap.pb.gz")
        exported = gzip.decompress((self.directory / "heap.pb.gz").read_bytes())
        for name in (b"alloc_objects", b"alloc_space", b"inuse_objects", b"inuse_space"):
            self.assertIn(name, exported)


if __name__ == "__main__":
    unittest.main()
