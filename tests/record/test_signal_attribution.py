"""Tests that the signal back end samples every thread and child, names their code, and gives no
function more CPU time than the program's own clocks do."""

import unittest

from record_test_case import NS_PER_MS
from signal_test_case import SignalBackendTest

PLUGIN_OPTIONS = "-shared", "-fPIC"


class ShortTaskTest(SignalBackendTest):
    def record_and_check_total(self, scenario):
        """Returns the function totals, and the nanoseconds of the long and the short tasks."""
        result = self.record_program(self.compile_program("attribution.c"), scenario)
        process_ns, long_ns, short_ns = (1000 * int(word) for word in result.stdout.split())
        total_ns = self.get_report("top", "run.stz")["total"]
        self.assertAlmostEqual(total_ns / process_ns, 1, delta=0.2)
        totals = self.get_function_totals("cpu")
        self.assertGreater(totals["run_short_task"] + totals["[Unsampled]"], 0.7 * short_ns)
        return totals, long_ns, short_ns

    def test_long_thread_gets_no_time_of_short_threads_with_same_routine(self):
        totals, long_ns, _ = self.record_and_check_total("mix_long_and_short_threads")
        self.assertLess(totals["run_long_task"], 1.05 * long_ns + 20 * NS_PER_MS)

    def test_threads_that_are_blocked_at_exit_keep_their_time(self):
        self.record_and_check_total("exit_with_blocked_threads")

    def test_time_without_sample_is_under_synthetic_nodes(self):
        self.record_program(
            self.compile_program("attribution.c"), "fork_short_children", expect_no_stderr=False
        )
        samples, times = self.get_stack_weights("samples"), self.get_stack_weights("cpu")
        self.assertEqual(
            {stack for stack in times if times[stack] and not samples[stack]},
            {("[Unsampled]",), ("[Process start]",)},
        )

    def test_every_exit_function_reports_time_since_last_tick(self):
        program = self.compile_program("attribution.c")
        for scenario in ("exit_by_upper_case_exit", "exit_quickly"):
            self.record_program(program, scenario, options=["-F", 1])
            processes = self.get_top_weights("run.stz", "--by", "process")
            own_ns = sum(total for name, (_, total) in processes.items() if "attribution" in name)
            self.assertGreater(own_ns, 95 * NS_PER_MS, processes)


class CoverageTest(SignalBackendTest):
    def test_unusual_threads_and_children_are_sampled(self):
        program = self.compile_program("attribution.c")
        for scenario in (
            "run_in_timer_thread",
            "run_in_key_destructor",
            "run_after_main_thread_exits",
            "run_by_system",
            "run_by_popen",
            "run_by_execveat",
            "run_after_failed_exec",
            "run_in_memfd_program",
        ):
            with self.subTest(scenario):
                self.record_program(program, scenario)
                self.assert_100_ms_sampled()

    def test_unusual_libraries_are_sampled_and_named(self):
        program = self.compile_program("attribution.c", "-Wl,-rpath,$ORIGIN,--enable-new-dtags")
        for build_id in ("sha1", "none"):
            self.compile_program(
                "attribution.c", *PLUGIN_OPTIONS, f"-Wl,--build-id={build_id}", name="plugin.so"
            )
            for scenario in (
                "run_in_deepbind_library",
                "run_in_library_from_run_path",
                "run_in_memfd_library",
                "run_in_deleted_library",
            ):
                with self.subTest(scenario, build_id=build_id):
                    self.record_program(program, scenario)
                    self.assert_100_ms_sampled()

    def test_frame_pointers_unwind_coroutine_stack_completely(self):
        program = self.compile_program("attribution.c", "-fno-omit-frame-pointer")
        self.record_program(program, "run_coroutine", options=["--unwind", "fp"])
        stacks = [stack for stack in self.get_stack_weights("samples") if stack[-1] == "spin_loop"]
        self.assertEqual(
            {stack[1:] for stack in stacks}, {("enter_coroutine", "use_100_ms", "spin_loop")}
        )


if __name__ == "__main__":
    unittest.main()
