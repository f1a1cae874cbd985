"""Tests the errors for formats that are recognized but not imported."""

import gzip
import json
import subprocess
import sys

from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared

STACKPROF = {"version": 1.2, "mode": "cpu", "interval": 1000, "missed_samples": 0, "frames": {}}
SAMPLE_REPORT = b"""Analysis of sampling app (pid 7) every 1 millisecond
Call graph:
    825 Thread_1   DispatchQueue_1: com.apple.main-thread  (serial)
"""


class UnsupportedFormatTest(CommandTest):
    def test_error_names_the_format_and_a_conversion(self):
        for content, name, advice in [
            (b"Nettrace\x14\0\0\0", "nettrace", "dotnet-trace convert"),
            (b"v 10400 3\nX ./a 1\n" + b"+ 0\n" * 50, "heaptrack", "heaptrack_print"),
            (b"SIMPLEPERF\x01\0", "simpleperf", "report_sample.py"),
            (SAMPLE_REPORT, "`sample`", "inferno"),
            (b'<?xml version="1.0"?>\r\n<trace-query-result>', "xctrace", "inferno"),
            (json.dumps(STACKPROF, indent=1).encode(), "stackprof", "--stackcollapse"),
            (b"\x04\x08{\x0d:\x09mode:\x0dinterval:\x13missed_samples", "stackprof", "raw: true"),
            (b"# callgrind format\nevents: Ir\n" + b"1 20\n" * 50, "callgrind", "no conversion"),
            (b"\nversion: 1\nevents: Ir\n" + b"1 20\n" * 50, "callgrind", "KCachegrind"),
        ]:
            for variant in content, gzip.compress(content):
                error = self.expect_error("top", self.write_file("input", variant))
                self.assertRegex(error, f"{name}.*, which is not supported: .*{advice}")

    def test_output_of_cprofile_is_recognized(self):
        self.write_file("app.py", "sum(range(9))")
        command = [sys.executable, "-m", "cProfile", "-o", "app.prof", "app.py"]
        subprocess.run(command, cwd=self.directory, check=True)
        self.assertIn("a Python pstats profile", self.expect_error("top", "app.prof"))

    def test_folded_stacks_that_start_with_a_magic_string_are_imported(self):
        for name in "Nettrace", "SIMPLEPERF":
            path = self.write_file("input", f"{name};work 3\n")
            self.assertEqual(self.get_top_weights(path)["work"], (3, 3))

    @requires_shared
    def test_shared_files_are_recognized(self):
        files = list_shared_files("nettrace", "heaptrack", "simpleperf", "macos", "stackprof")
        self.assertTrue(files)
        for path, _ in files:
            pattern = f"(?i)at byte 0: .*{path.parent.name}.*, which is not supported"
            self.assertRegex(self.expect_error("top", path), pattern)
