"""Tests the output file, the duration and the signals of `record`, with each back end."""

import os
import re
import signal
import unittest

from record_test_case import RecordTest


class OutputTest(RecordTest):
    def test_default_output_keeps_previous_capture(self):
        self.write_file("profile.stz", "previous")
        self.run_command("record", "./absent", status=127)
        self.assertFalse((self.directory / "profile.stz.old").exists())
        self.run_command("record", "true")
        self.run_command("verify", "profile.stz")
        self.assertEqual((self.directory / "profile.stz.old").read_text(), "previous")

    def test_info_gives_achieved_period_and_count_that_top_prints(self):
        self.backend = "signal"  # its timers are limited by the kernel's tick of at least 1 ms
        self.record_program(self.compile_program("cpu.c"), "run_single_thread",
                            options=["-F", 10000])
        info_text = self.run_command("info", "run.stz").stdout.decode()
        self.assertRegex(info_text, r"Achieved +a sample every [\d.]+ms cpu")
        count = re.search(r"in (\d+) samples", self.run_command("top", "run.stz").stdout.decode())
        self.assertRegex(info_text, rf"Records +{count[1]},")

    def test_size_suffix_is_a_power_of_1024(self):
        for size in ("4k", "1.5M", "2KiB", "1b", "1024G"):
            self.record_program("true", options=[f"--alloc={size}"])
        for size in ("1025G", "4x", "0.3k", "4s", "k", "9999999999T"):
            self.assertIn(size, self.expect_error("record", f"--alloc={size}", "true", status=2))

    def test_deleted_output_is_recreated(self):
        script = f"{self.compile_program('cpu.c')} run_single_thread; rm run.stz"
        result = self.record_after_output_exists(script, status=0)
        self.assertIn(b"recreated", result.stderr)
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_replaced_output_is_a_failure(self):
        result = self.record_after_output_exists("rm run.stz; echo other >run.stz", status=1)
        self.assertIn(b"the capture is lost", result.stderr)
        self.assertEqual((self.directory / "run.stz").read_text(), "other\n")

    def record_after_output_exists(self, script, status):
        return self.record_program(
            "sh", "-c", f"until test -e run.stz; do sleep 0.05; done; {script}", status=status,
            expect_no_stderr=False,
        )


class ProcessTest(RecordTest):
    def test_duration_follows_daemon_until_it_exits(self):
        program = self.compile_program("perf_targets.c")
        self.record_program(program, "daemonize", options=["--duration", "1h"])
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_duration_leaves_program_running(self):
        recorder = self.start_recording(
            "sh", "-c", "echo ready; read line; echo $$", options=["--duration", "100ms"]
        )
        self.assertEqual(recorder.wait(timeout=120), 0)
        self.run_command("verify", "run.stz")
        output, message = recorder.communicate(b"\n", timeout=120)
        self.assertEqual(re.findall(rb"still running as process (\d+\n)", message), [output])

    def test_signal_to_process_group_arrives_once(self):
        recorder = self.start_recording(
            self.compile_program("perf_targets.c"), "count_sigterms", start_new_session=True
        )
        # With the recorder stopped, a forwarded signal cannot merge with the original.
        self.addCleanup(recorder.send_signal, signal.SIGCONT)
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        os.killpg(recorder.pid, signal.SIGTERM)
        self.assertEqual(recorder.stdout.readline(), b"received\n")
        recorder.send_signal(signal.SIGCONT)
        self.wait_until(lambda: not self.has_pending_signals(recorder.pid))
        recorder.send_signal(signal.SIGUSR2)
        self.assertEqual(recorder.communicate(timeout=120), (b"1\n", b""))

    def has_pending_signals(self, pid):
        with open(f"/proc/{pid}/status") as status:
            return not re.search(r"ShdPnd:\s+0+\n", status.read())


if __name__ == "__main__":
    unittest.main()
