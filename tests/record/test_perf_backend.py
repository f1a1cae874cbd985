"""Tests the perf back end: its selection, its limits, attaching and wall-clock time."""

import os
import resource
import signal
import unittest

from record_test_case import NS_PER_MS, RecordTest, can_sample_kernel

UNSAMPLED_NODE = "[Unsampled]" if can_sample_kernel() else "[Kernel or unsampled]"


class PerfBackendTest(RecordTest):
    backend = "perf"

    def get_info_text(self):
        return " ".join(self.run_command("info", "run.stz").stdout.decode().split())


class SelectionTest(PerfBackendTest):
    backend = None

    def test_default_is_perf_only_with_kernel_samples_and_without_alloc(self):
        self.record_program("true")
        expected_backend = "perf" if can_sample_kernel() else "signal"
        self.assertIn(f"({expected_backend} back end)", self.get_info_text())
        self.record_program("true", options=["--alloc"])
        self.assertIn("(signal back end)", self.get_info_text())

    def test_static_and_sanitizer_builds_get_perf_events(self):
        for option in ("-static", "-fsanitize=address", "-fsanitize=leak"):
            with self.subTest(option):
                self.record_program(self.compile_program("cpu.c", option), "run_single_thread")
                self.assertIn("(perf back end", self.get_info_text())
                self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_denied_perf_events_select_signals_or_fail_with_remedy(self):
        prefix = [self.compile_program("deny_perf_events.c")]
        command = self.compile_program("cpu.c"), "run_single_thread"
        self.record_program(*command, prefix=prefix)
        self.assertIn("(signal back end)", self.get_info_text())
        target = self.start_program(self.compile_program("perf_targets.c"), "serve_from_thread")
        for options, program in (
            (["--wall"], ["echo", "started"]), (["--backend=perf"], ["echo", "started"]),
            (["-p", target.pid], []),
        ):
            result = self.record_program(
                *program, options=options, prefix=prefix, status=1, expect_no_stderr=False
            )
            self.assertIn(b"kernel.perf_event_paranoid", result.stderr)
            self.assertEqual(result.stdout, b"")

    def test_conflicting_options_are_rejected(self):
        for arguments in (
            [], ["-p", 0], ["--duration", "0", "true"], ["--wall", "--backend=signal", "true"],
        ):
            self.expect_error("record", *arguments, status=2)
        target = self.start_program(self.compile_program("perf_targets.c"), "serve_from_thread")
        for argument in ("true", "--alloc", "--backend=signal"):
            self.expect_error("record", "-p", target.pid, argument, status=2)


class CpuTest(PerfBackendTest):
    def test_nothing_is_preloaded(self):
        output = self.record_program("sh", "-c", "env; cat /proc/$$/maps").stdout
        self.assertNotIn(b"libsampletrie", output)
        self.assertNotIn(b"SAMPLETRIE_SESSION", output)

    def test_stack_larger_than_copy_continues_by_frame_pointers(self):
        program = self.compile_program("perf_targets.c", "-fno-omit-frame-pointer")
        self.record_program(program, "use_100_kb_of_stack")
        stacks = [stack for stack in self.get_stack_weights("cpu") if "use_100_ms" in stack]
        self.assertEqual({stack.count("recurse_with_large_frames") for stack in stacks}, {25})
        self.assertTrue(all("main" in stack for stack in stacks))
        self.assert_stacks_complete()

    def test_stack_larger_than_copy_without_frame_pointers_names_signal_backend(self):
        self.record_program(self.compile_program("perf_targets.c"), "use_100_kb_of_stack")
        self.assert_cpu_time(self.get_function_totals("cpu"), "[Truncated]", 100)
        self.assertIn(b"--backend signal", self.run_command("top", "run.stz").stderr)

    def test_truncation_warning_names_nonresident_stack_page(self):
        program = self.compile_program("perf_targets.c", "-fno-stack-clash-protection")
        self.record_program(program, "use_cpu_below_unused_buffer")
        self.assert_cpu_time(self.get_function_totals("cpu"), "[Truncated]", 100)
        self.assertIn(b"not resident", self.run_command("top", "run.stz").stderr)

    def test_data_word_in_place_of_return_address_is_not_stored(self):
        program = self.compile_program("perf_targets.c", "-fno-omit-frame-pointer")
        for unwind in ("cfi", "fp"):
            self.record_program(program, "use_cpu_below_data_word", options=["--unwind", unwind])
            self.assert_cpu_time(self.get_function_totals("cpu"), "use_cpu_below_data_word", 100)
            text = self.run_command("export", "run.stz", "--format", "samples", "-o", "-").stdout
            self.assertNotIn(b"5ec2e75ec2e", text)

    def test_system_time_has_its_stack_or_its_own_node(self):
        self.record_program(self.compile_program("perf_targets.c"), "use_system_time")
        totals = self.get_function_totals("cpu")
        self.assert_cpu_time(totals, "use_100_ms", 100)
        self.assert_cpu_time(totals, "read_zeros" if can_sample_kernel() else UNSAMPLED_NODE, 300)
        self.assertEqual(totals["vfs_read"] + totals["ksys_read"] > 0, can_sample_kernel())

    def test_small_locked_memory_limit_is_sufficient(self):
        self.record_program(
            self.compile_program("cpu.c"), "run_single_thread",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10)),
            expect_no_stderr=False,
        )
        totals = self.get_function_totals("cpu")
        totals["all"] = totals["use_100_ms"] + totals[UNSAMPLED_NODE]
        self.assert_cpu_time(totals, "all", 100)
        self.assertGreater(totals["use_100_ms"], 0)

    def test_lost_samples_are_counted_and_their_time_is_unsampled(self):
        recorder = self.start_recording(
            self.compile_program("perf_targets.c"), "use_cpu_on_request"
        )
        self.addCleanup(recorder.send_signal, signal.SIGCONT)
        recorder.send_signal(signal.SIGSTOP)
        self.send_line(recorder)
        recorder.send_signal(signal.SIGCONT)
        self.send_line(recorder)
        output, message = recorder.communicate(timeout=120)
        self.assertIn(b"samples were lost", message)
        self.assertRegex(self.get_info_text(), r"Lost \d+ samples")
        self.assertGreater(self.get_function_totals("cpu")[UNSAMPLED_NODE], 300 * NS_PER_MS)
        self.assertAlmostEqual(
            self.get_report("top", "run.stz")["total"] / (1000 * int(output)), 1, delta=0.2
        )


class AttachTest(PerfBackendTest):
    def setUp(self):
        super().setUp()
        self.target = self.start_program(
            self.compile_program("perf_targets.c"), "serve_from_thread"
        )

    def start_attached_recorder(self, *options):
        recorder = self.start_program(
            *self.get_record_command("-p", self.target.pid, *options), awaits_ready=False
        )
        self.wait_until((self.directory / "run.stz").exists)
        return recorder

    def test_existing_and_new_threads_are_sampled_until_ctrl_c(self):
        recorder = self.start_attached_recorder()
        self.send_line(self.target)
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.communicate(timeout=120), (b"", b""))
        self.assertEqual((recorder.returncode, self.target.poll()), (0, None))
        totals = self.get_function_totals("cpu", "--thread", "existing")
        self.assert_cpu_time(totals, "use_100_ms", 200)
        self.assert_cpu_time(totals, "await_line_and_start_thread", 100)
        self.assert_stacks_complete()

    def test_exit_of_process_ends_recording(self):
        recorder = self.start_attached_recorder()
        self.target.communicate(b"\n\n", timeout=120)
        self.assertEqual(recorder.wait(timeout=120), 0)
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 200)

    def test_wall_time_of_threads_that_never_run_has_their_stacks(self):
        self.record_program(options=["-p", self.target.pid, "--wall", "--duration", "500ms"])
        self.assertIsNone(self.target.poll())
        totals = self.get_function_totals("wall")
        self.assertGreater(totals["serve_from_thread"], 100 * NS_PER_MS)
        self.assertGreater(totals["await_line_and_start_thread"], 100 * NS_PER_MS)

    def test_exited_process_is_an_error(self):
        self.target.kill()
        os.waitid(os.P_PID, self.target.pid, os.WEXITED | os.WNOWAIT)
        result = self.record_program(
            options=["-p", self.target.pid], status=1, expect_no_stderr=False
        )
        self.assertIn(b"%d" % self.target.pid, result.stderr)
        self.assertFalse((self.directory / "run.stz").exists())


class WallTest(PerfBackendTest):
    def test_shares_match_program_measurements(self):
        program = self.compile_program("perf_targets.c")
        result = self.record_program(program, "contend_for_lock", options=["--wall"])
        self.assert_wall_shares("run.stz", result.stdout)
        states = {
            state: self.get_report("top", "run.stz", "--label", f"state={state}")["total"]
            for state in ("running", "runnable", "blocked")
        }
        totals = {value: self.get_report("top", "run.stz", "--value", value)["total"]
                  for value in ("cpu", "off_cpu")}
        self.assertEqual(totals["cpu"], states["running"])
        self.assertEqual(totals["off_cpu"], states["runnable"] + states["blocked"])

    def test_wall_time_combines_with_allocations(self):
        self.record_program(
            self.compile_program("signals.c"), "exit_immediately", status=7,
            options=["--wall", "--alloc=1"],
        )
        self.assertEqual(self.get_report("top", "run.stz")["value"], "wall")
        self.assert_cpu_time(self.get_function_totals("cpu"), "allocate_and_use_cpu", 150)
        self.assertEqual(self.get_function_totals("alloc_space")["allocate_and_use_cpu"], 1234)

    def assert_wall_shares(self, path, output):
        names = "compute", "wait_for_lock", "wait_in_epoll"
        expected_times = dict(zip(names, (1000 * int(word) for word in output.split())))
        expected_total = sum(expected_times.values())
        report = self.get_report("top", path, "--thread", "worker")
        self.assertEqual(report["value"], "wall")
        self.assertAlmostEqual(report["total"] / expected_total, 1, delta=0.05)
        totals = {row["name"]: row["total"] for row in report["rows"]}
        # Snapshots estimate the shares, and become sparse when the machine is loaded.
        tolerance = 0.05 if can_sample_kernel() else 0.15
        for name, expected_time in expected_times.items():
            self.assertAlmostEqual(
                totals.get(name, 0) / report["total"], expected_time / expected_total,
                delta=tolerance, msg=name,
            )


if __name__ == "__main__":
    unittest.main()
