"""Tests that the signal back end leaves a program's behavior unchanged, and that it gives the
reason when it cannot sample."""

import os
import shutil
import subprocess
import unittest

from record_test_case import NS_PER_MS, PROGRAM_DIRECTORY
from signal_test_case import SignalBackendTest


class IsolationTest(SignalBackendTest):
    def compile_scenarios(self):
        """Lazy binding would need more stack than some scenarios have."""
        return self.compile_program("isolation.c", "-Wl,-z,now")

    def test_signals_stacks_and_harmless_filter_keep_behavior_and_samples(self):
        program = self.compile_scenarios()
        for scenario in (
            "raise_signals_in_masked_handler",
            "restore_mask_by_longjmp",
            "reset_handlers_by_syscall",
            "cancel_threads",
            "run_on_tiny_stack",
            "replace_alternate_stack",
            "handle_signal_on_small_stack",
            "install_harmless_filter",
        ):
            with self.subTest(scenario):
                self.record_unchanged(program, scenario)
                self.assert_100_ms_sampled()

    def test_program_that_prevents_sampling_runs_and_recording_fails_with_reason(self):
        program = self.compile_scenarios()
        for scenario, reason in (
            ("install_allow_list", b"seccomp filter"),
            ("block_signals_by_syscall", b"signal was blocked"),
            ("exhaust_timer_limit", b"ulimit -i"),
            ("run_in_asynchronous_io_thread", b"inside the C library"),
        ):
            with self.subTest(scenario):
                message = self.record_unchanged(program, scenario, status=1).stderr
                self.assertIn(reason, message)
                self.assertIn(b"--backend perf", message)
                self.assertNotIn(b"static", message)
                self.assertGreater(self.get_function_totals("cpu")["[Unsampled]"], 90 * NS_PER_MS)

    def test_exec_under_fatal_filter_removes_only_the_library_from_ld_preload(self):
        program = self.compile_scenarios()
        for old_list in ("", "libm.so.6"):
            environment = {**os.environ, "ASAN_OPTIONS": "verify_asan_link_order=0"}
            environment.update({"LD_PRELOAD": old_list} if old_list else {})
            result = self.record_program(
                program, "forbid_timers_and_exec", status=1, expect_no_stderr=False, env=environment
            )
            self.assertEqual(result.stdout.decode(), f"[{old_list}]\n")

    def test_static_program_runs_and_recording_fails_with_reason(self):
        program = self.compile_program("cpu.c", "-static")
        for wrapper in ([], ["env"]):
            message = self.record_unchanged(*wrapper, program, "run_single_thread", status=1).stderr
            self.assertIn(b"statically linked", message)
            result = self.run_command("info", "run.stz")
            self.assertIn(b"--backend perf", result.stdout + result.stderr)


class SanitizerTest(SignalBackendTest):
    def assert_sanitizer_recorded(self, *wrapper, program):
        for options in ([], ["--alloc=1"]):
            self.record_unchanged(*wrapper, program, "run_in_thread", options=options)
            self.assert_100_ms_sampled()

    def test_gcc_sanitizers_report_nothing_and_are_sampled(self):
        for sanitizer in ("thread", "leak", "address"):
            with self.subTest(sanitizer):
                program = self.compile_program("attribution.c", f"-fsanitize={sanitizer}")
                self.assert_sanitizer_recorded(
                    "env", "ASAN_OPTIONS=detect_leaks=0", program=program
                )

    @unittest.skipUnless(shutil.which("clang"), "clang is not installed")
    def test_statically_linked_thread_sanitizer_reports_nothing_and_is_sampled(self):
        subprocess.run(
            ["clang", "-D_GNU_SOURCE", "-w", "-fsanitize=thread",
             PROGRAM_DIRECTORY / "attribution.c", "-o", self.directory / "program"],
            check=True,
        )
        self.assert_sanitizer_recorded(program="./program")


@unittest.skipUnless(shutil.which("go"), "go is not installed")
class GoTest(SignalBackendTest):
    def build_go_program(self, *options, cgo_enabled):
        subprocess.run(
            ["go", "build", *options, "-o", "program", PROGRAM_DIRECTORY / "preempted.go"],
            cwd=self.directory, check=True,
            env={**os.environ, "CGO_ENABLED": cgo_enabled, "CC": "gcc"},
        )
        return "./program"

    def test_preempted_goroutine_has_its_time_and_complete_stacks(self):
        """On one processor, a tick and Go's preemption signal are often pending together."""
        program = self.build_go_program("-ldflags=-linkmode=external", cgo_enabled="1")
        processor = min(os.sched_getaffinity(0))
        self.record_program(
            program, expect_no_stderr=False, preexec_fn=lambda: os.sched_setaffinity(0, [processor])
        )
        stacks = self.get_stack_weights("samples")
        complete_count = sum(
            count for stack, count in stacks.items()
            if stack[0].startswith("runtime.goexit") and stack[-2:] == ("main.main", "main.compute")
        )
        self.assertGreater(complete_count / sum(stacks.values()), 0.75, stacks)

    def test_program_with_own_thread_pointer_runs_and_recording_fails_with_reason(self):
        if os.uname().machine != "x86_64":
            self.skipTest("Go replaces the thread pointer only on x86-64")
        program = self.build_go_program("-buildmode=pie", cgo_enabled="0")
        result = self.record_program(program, status=1, expect_no_stderr=False)
        self.assertIn(b"could not be profiled", result.stderr)


if __name__ == "__main__":
    unittest.main()
