"""Binaries that are replaced or overwritten while they are recorded."""

import os
import shutil
import signal
import subprocess
import time
import unittest

from record_test_case import RecordTest
from support.command import COMMAND

SIZES = {"first": 1000, "second": 3000}


class ChangedFileTest(RecordTest):
    def setUp(self):
        super().setUp()
        for name, size in SIZES.items():
            options = f"-DFUNCTION={name}", f"-DSIZE={size}", "-Wl,--build-id=none"
            self.compile_program("allocate_and_wait.c", *options, name=name)
        self.program = self.directory / "program"

    def start_shell(self):
        """Returns a recorder whose shell runs ./program for each line of its input."""
        script = "echo ready; while read line; do ./program; echo exited; done"
        return self.start_recording("sh", "-c", script, options=["--alloc=1"])

    def run_program(self, recorder, name):
        """Copies `name` over ./program, and runs that to its end."""
        shutil.copy(self.directory / name, self.program)
        os.utime(self.program, (SIZES[name], SIZES[name]))  # distinct despite a coarse clock
        self.send_line(recorder, b"ready\n")
        self.send_line(recorder, b"exited\n")

    def wait_until_flushed(self, name):
        """Waits until the unfinished capture has the function `name`."""
        command = [
            COMMAND, "export", "run.stz", "--format=folded", "--value=alloc_space", "-o", "-"
        ]
        for _ in range(600):
            result = subprocess.run(command, cwd=self.directory, capture_output=True)
            if f";{name}".encode() in result.stdout:
                return
            time.sleep(0.1)
        self.fail(f"{name} is not in the capture: {result.stderr}")

    def finish_recording(self, recorder):
        """Returns the bytes that each function of SIZES allocated."""
        recorder.stdin.close()
        self.assertEqual(recorder.wait(timeout=60), 0)
        totals = self.get_function_totals("alloc_space")
        return {name: totals[name] for name in SIZES}

    def test_programs_at_one_path_get_their_own_names(self):
        recorder = self.start_shell()
        self.run_program(recorder, "first")
        self.wait_until_flushed("first")
        self.run_program(recorder, "second")
        self.assertEqual(self.finish_recording(recorder), SIZES)
        modules = self.get_report("info", "run.stz")["modules"]
        self.assertEqual([module for module in modules if module["unverified"]], [])

    def test_program_overwritten_before_recorder_reads_it_stays_unnamed(self):
        recorder = self.start_shell()
        recorder.send_signal(signal.SIGSTOP)
        self.addCleanup(recorder.send_signal, signal.SIGCONT)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        self.run_program(recorder, "first")
        self.run_program(recorder, "second")
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(self.finish_recording(recorder), {"first": 0, "second": SIZES["second"]})


if __name__ == "__main__":
    unittest.main()
