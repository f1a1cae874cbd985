"""Tests the capture and the exit status when the program or the recorder terminates abnormally."""

import fcntl
import os
import signal
import subprocess
import termios
import time
import unittest

from record_test_case import RecordTest
from support.command import COMMAND


class TerminationTest(RecordTest):
    def test_capture_is_valid_after_crash_kill_or_exit(self):
        program = self.compile_program("signals.c")
        for scenario, status in (
            ("raise_sigsegv", -11), ("raise_sigkill", -9), ("exit_immediately", 7)
        ):
            self.record_program(program, scenario, options=["--alloc=1"], status=status)
            self.run_command("verify", "run.stz")
            self.assert_cpu_time(self.get_function_totals("cpu"), "allocate_and_use_cpu", 150)
            self.assertEqual(
                self.get_function_totals("alloc_space", "--live")["allocate_and_use_cpu"], 1234
            )

    def test_program_finishes_after_recorder_is_killed(self):
        recorder = self.start_recording(
            self.compile_program("heap.c"), "overflow_buffer", options=["--alloc=1"]
        )
        top_command = [COMMAND, "top", "run.stz", "--value", "cpu"]
        for _ in range(600):
            if b"spin_loop" in subprocess.run(
                top_command, cwd=self.directory, capture_output=True
            ).stdout:
                break
            time.sleep(0.2)
        recorder.kill()
        self.assertEqual(recorder.communicate(timeout=120)[0], b"done\n")
        self.assertIn("spin_loop", self.get_top_weights("run.stz", "--value", "cpu", status=3))

    def test_signal_to_recorder_is_forwarded_to_program(self):
        recorder = self.start_recording(self.compile_program("signals.c"), "await_signal")
        recorder.terminate()
        self.assertEqual(recorder.wait(timeout=120), -signal.SIGTERM)
        self.run_command("verify", "run.stz")

    def test_ctrl_c_reaches_program_once(self):
        self.assert_ctrl_c_delivered_once("count_sigints")

    def test_ctrl_c_reaches_program_in_new_process_group_once(self):
        self.assert_ctrl_c_delivered_once("count_sigints_in_new_group")

    def assert_ctrl_c_delivered_once(self, scenario):
        master_fd, slave_fd = os.openpty()
        self.addCleanup(os.close, master_fd)
        self.addCleanup(os.close, slave_fd)
        recorder = self.start_recording(
            self.compile_program("signals.c"), scenario, stdin=slave_fd, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.write(master_fd, b"\x03")
        self.assertEqual(recorder.communicate(timeout=120)[0], b"1\n")
        self.assertEqual(recorder.returncode, -signal.SIGINT)
        self.assert_cpu_time(self.get_function_totals("cpu"), "allocate_and_use_cpu", 150)

    def test_write_failure_is_reported_and_program_finishes(self):
        self.create_fifo("run.stz")
        read_fd = os.open(self.directory / "run.stz", os.O_RDONLY | os.O_NONBLOCK)
        recorder = self.start_recording(
            self.compile_program("heap.c"), "overflow_buffer", options=["--alloc=1"]
        )
        os.close(read_fd)
        output, message = recorder.communicate(timeout=120)
        self.assertEqual((output, recorder.returncode), (b"done\n", 1))
        self.assertIn(b"Broken pipe", message)

    def test_exec_failure_preserves_existing_capture(self):
        old_capture = self.write_file("run.stz", "old")
        self.write_file("text", "")
        for name, status in (("./absent", 127), ("./text", 126)):
            result = self.record_program(name, status=status, expect_no_stderr=False)
            self.assertIn(f"cannot run {name}", result.stderr.decode())
        self.assertEqual(old_capture.read_text(), "old")

    def test_invalid_options_are_rejected(self):
        for options in (["-o", "x", "-F", 0], ["-o", "x", "--alloc=0"], ["-o", "-"]):
            self.expect_error("record", *options, "--", "true", status=2)
        self.write_file("script", "")
        self.assertIn(
            "replace an input", self.expect_error("record", "-o", "script", "sh", "script")
        )


if __name__ == "__main__":
    unittest.main()
