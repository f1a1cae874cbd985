"""Tests the CPU profiles of programs whose CPU time per function is known."""

import subprocess
import unittest

from record_test_case import NS_PER_MS, RecordTest

FRAME_POINTER_FLAGS = ("-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")


class CpuTest(RecordTest):
    def assert_total_cpu_time(self, result):
        """Compares the capture's total with the microseconds that the program printed, and
        returns that total in nanoseconds."""
        report = self.get_report("top", "run.stz")
        self.assertEqual((report["value"], report["unit"]), ("cpu", "nanoseconds"))
        self.assertAlmostEqual(report["total"] / (1000 * int(result.stdout)), 1, delta=0.05)
        return report["total"]

    def test_frequency_above_kernel_tick_rate_keeps_fractions_and_total(self):
        program = self.compile_program("cpu.c")
        options = ["-F", 9000 if self.backend == "signal" else 1000]  # perf events reach the rate
        result = self.record_program(program, "split_cpu_across_threads", options=options)
        total = self.assert_total_cpu_time(result)
        totals = self.get_function_totals("cpu")
        for percent in (10, 20, 30, 40):
            self.assertAlmostEqual(100 * totals[f"use_{percent}0_ms"] / total, percent, delta=3)
        self.assertAlmostEqual(100 * totals["main"] / total, 60, delta=3)
        self.assert_cpu_time(
            self.get_function_totals("cpu", "--thread", "c11"), "run_c11_thread", 100
        )
        self.assert_stacks_complete()

    def test_low_frequency_takes_fewer_samples_with_same_total(self):
        self.record_program(
            self.compile_program("cpu.c"), "run_single_thread", options=["--frequency", 20]
        )
        self.assertLessEqual(self.get_report("top", "run.stz", "--value", "samples")["total"], 6)
        self.assertAlmostEqual(
            self.get_report("top", "run.stz")["total"] / NS_PER_MS, 100, delta=10
        )

    def test_renamed_thread_is_selected_by_name_at_sample_time(self):
        self.record_program(self.compile_program("cpu.c"), "rename_thread")
        for name, milliseconds in ("first", 100), ("second", 200):
            totals = self.get_function_totals("cpu", "--thread", name)
            self.assert_cpu_time(totals, f"use_{milliseconds}_ms", milliseconds)
        self.assertNotIn("use_200_ms", self.get_function_totals("cpu", "--thread", "first"))

    def test_threads_shorter_than_period_are_attributed(self):
        total = self.assert_total_cpu_time(
            self.record_program(self.compile_program("cpu.c"), "run_short_threads")
        )
        totals = self.get_function_totals("cpu")
        self.assertGreater((totals["use_1_ms"] + totals["[Unsampled]"]) / total, 0.7)

    def test_children_with_empty_environment_are_recorded(self):
        self.record_program(self.compile_program("cpu.c"), "start_child_processes")
        totals = self.get_function_totals("cpu")
        self.assert_cpu_time(totals, "use_200_ms", 200)
        self.assert_cpu_time(totals, "use_100_ms", 200)
        self.assertAlmostEqual(
            self.get_report("top", "run.stz")["total"] / NS_PER_MS, 400, delta=50
        )

    def test_signal_realigned_and_recursive_frames_are_unwound(self):
        self.record_program(self.compile_program("cpu.c"), "run_unusual_frames")
        stacks = self.get_stack_weights("samples")
        callers = {"use_cpu_in_realigned_frame": "main"}
        if self.backend == "signal":  # perf events copy only the stack that is in use
            callers["use_cpu_in_handler"] = "raise_on_alternate_stack"
            self.assert_stacks_complete()
        for name, caller in callers.items():
            matching_stacks = [stack for stack in stacks if name in stack]
            self.assertTrue(matching_stacks)
            self.assertTrue(all(caller in stack and "main" in stack for stack in matching_stacks))
        self.assertEqual(max(stack.count("recurse") for stack in stacks), 1001)

    def test_stack_over_depth_limit_is_marked_truncated(self):
        self.record_program(self.compile_program("cpu.c"), "exceed_depth_limit")
        self.assert_cpu_time(self.get_function_totals("cpu"), "[Truncated]", 100)

    def test_coroutine_stack_is_sampled(self):
        self.record_program(self.compile_program("cpu.c"), "run_coroutine")
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_frame_pointer_unwinding_recovers_caller_of_frameless_leaf(self):
        self.record_program(
            self.compile_program("cpu.c", *FRAME_POINTER_FLAGS),
            "run_single_thread",
            options=["--unwind", "fp"],
        )
        leaves = [stack for stack in self.get_stack_weights("samples") if stack[-1] == "spin_loop"]
        self.assertEqual({stack[-3:] for stack in leaves}, {("main", "use_100_ms", "spin_loop")})

    def test_capture_omits_stack_data_and_environment(self):
        program = self.compile_program("cpu.c")
        for unwind in ("fp", "cfi"):
            command = "env", "PASSWORD=hunter2", program, "write_secret_to_stack"
            self.record_program(*command, options=["--unwind", unwind])
            self.assert_cpu_time(self.get_function_totals("cpu"), "write_secret_to_stack", 100)
            text = self.run_command("export", "run.stz", "--format", "samples", "-o", "-").stdout
            self.assertNotIn(b"5ec2e75ec2e7", text)
            self.assertNotIn(b"%d" % 0x5EC2E75EC2E7, text)
            content = subprocess.check_output(["zstd", "-dc", self.directory / "run.stz"])
            self.assertIn(b"write_secret_to_stack", content)
            self.assertNotIn(b"hunter2", content)


if __name__ == "__main__":
    unittest.main()
