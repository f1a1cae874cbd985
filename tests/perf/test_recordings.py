"""Recordings written by perf itself: public files, and new ones if perf is allowed to record."""

import collections
import os
import re
import shutil
import signal
import subprocess
import time
import unittest

from perf_test_case import PerfTest
from support.command import ROOT, SHARED, requires_shared

# Samples by event, from `perf report --stats`. perf 6.1 cannot read the last five, so their counts
# are the numbers of sample records in the files.
PUBLIC_SAMPLE_COUNTS = {
    "perf.data.armv7.perf_3.14-3.8": [700],
    "perf.data.callgraph-3.8": [1768],
    "perf.data.ctx_switch_namespaces-4.14": [2],
    "perf.data.forkexit-3.8": [10335],
    "perf.data.group_desc-4.14": [7, 6],
    "perf.data.lost_samples-4.4": [97, 80, 14],
    "perf.data.piped.header_features_aligned-6.12": [9],
    "perf.data.piped.no_attr_ids-4.14": [7],
    "perf.data.raw_callgraph_branch-3.4": [513],
    "perf.data.remmap-3.2": [198],
    "with-callchain.perf.data": [48399],
    "fibo.compressed2.pipe.data": [547],
    "sleep.compressed.data": [8],
    "sleep.compressed.pipe.data": [8],
    "sleep.compressed2.data": [7],
    "sleep.data": [7],
}
RECORD_COMMAND = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "-F", "2000"]
requires_perf = unittest.skipUnless(shutil.which("perf"), "perf is not installed")

PROGRAM = """
#include <time.h>
volatile unsigned sink;
void inner(void) { for (int i = 0; i < 1000000; i++) sink++; }
void outer(void) { for (int i = 0; i < 1000000; i++) sink++; inner(); }
int main(int argc, char **argv)
{
    while (clock() < CLOCKS_PER_SEC * (argc > 1 ? 5 : 0.1))
        outer();
}
"""


def run_perf(*arguments):
    return subprocess.run(["perf", *arguments], capture_output=True, text=True, check=True).stdout


class RecordingTest(PerfTest):
    def get_event_sample_counts(self, path):
        values = self.get_report("info", path)["values"]
        if any(value["name"] == "off_cpu" for value in values):  # waits are records too
            return [value["total"] for value in values if value["name"] == "samples"]
        return sorted(value["records"] for value in values if value["name"] != "samples")


@requires_shared
class PublicRecordingTest(RecordingTest):
    DIRECTORY = SHARED / "captures/public/perf-data"

    def test_sample_counts_match_expected(self):
        self.assertEqual(
            {path.name for path in self.DIRECTORY.iterdir()}, set(PUBLIC_SAMPLE_COUNTS)
        )
        for name, counts in PUBLIC_SAMPLE_COUNTS.items():
            with self.subTest(name):
                self.assertEqual(
                    self.get_report("info", self.DIRECTORY / name)["samples"], sum(counts)
                )
                self.assertEqual(
                    self.get_event_sample_counts(self.DIRECTORY / name), sorted(counts)
                )

    @requires_perf
    def test_user_sample_modules_match_perf_script(self):
        for name in list(PUBLIC_SAMPLE_COUNTS)[:11]:
            with self.subTest(name):
                script_output = run_perf(
                    "script", "-f", "-G", "-F", "ip,dso", "-i", self.DIRECTORY / name
                )
                paths = re.findall(r"\((/.*)\)$", script_output, re.MULTILINE)
                expected = collections.Counter(
                    os.path.basename(path)
                    for path in paths
                    if not re.search(r"\.(ko|map)$|vmlinux", path)
                )
                actual = self.get_self_weights(
                    self.DIRECTORY / name, "--by", "module", "--value", "samples"
                )
                # perf does not resolve the user address of a sample that skidded into the kernel.
                expected["ld-2.23.so"] += name == "perf.data.lost_samples-4.4"
                self.assertEqual({path: actual.get(path, 0) for path in expected}, dict(expected))


@requires_perf
class LiveRecordingTest(RecordingTest):
    def setUp(self):
        super().setUp()
        self.program, self.data_path = self.directory / "program", self.directory / "perf.data"
        source = self.write_file("program.c", PROGRAM)
        subprocess.run(
            ["cc", "-g", "-fno-omit-frame-pointer", source, "-o", self.program], check=True
        )

    def run_perf_record(self, *options, event="cpu-clock:u", command=None):
        """Records to `self.data_path`. Skips the test if perf fails."""
        is_pipe_mode = "-" in options
        with open(self.data_path if is_pipe_mode else os.devnull, "wb") as output:
            command = [*RECORD_COMMAND, "-e", event, *options, "--", *(command or [self.program])]
            process = subprocess.run(
                command, cwd=self.directory, stdout=output, stderr=subprocess.PIPE
            )
        if process.returncode:
            self.skipTest(f"perf cannot record here: {process.stderr.decode()}")

    def assert_counts_match_perf(self, *names):
        expected = collections.Counter(
            run_perf("script", "-G", "-F", "ip,sym", "-i", self.data_path).split()
        )
        actual = self.get_self_weights(self.data_path, "--by", "code", "--value", "samples")
        self.assertEqual(
            {name: actual[name] for name in names}, {name: expected[name] for name in names}
        )

    def test_each_recording_mode_matches_perf_script(self):
        for options in "-g", "-g -z", "-g -o -", "--call-graph dwarf", "-g --threads":
            with self.subTest(options):
                self.run_perf_record(
                    *options.split(), command=["sh", "-c", f"{self.program} & wait"]
                )
                self.assert_counts_match_perf("inner", "outer")
                self.assertTrue(
                    any(
                        stack.endswith("main;outer;inner")
                        for stack in self.get_stacks(self.data_path)
                    )
                )

    def test_import_on_one_cpu_gives_identical_capture(self):
        self.run_perf_record("--call-graph", "dwarf")
        one_cpu = {min(os.sched_getaffinity(0))}
        self.run_command("import", self.data_path, "-o", "all.stz")
        self.run_command(
            "import",
            self.data_path,
            "-o",
            "one.stz",
            preexec_fn=lambda: os.sched_setaffinity(0, one_cpu),
        )
        captures = [(self.directory / name).read_bytes() for name in ("all.stz", "one.stz")]
        self.assertEqual(*captures)

    def test_running_kernel_is_symbolized(self):
        with open("/proc/kallsyms") as symbols:
            if not any(int(line.split()[0], 16) for line in symbols):
                self.skipTest("the kernel hides its addresses")
        self.run_perf_record(
            "-g", event="cpu-clock", command=["dd", "if=/dev/zero", "count=300000"]
        )
        script_output = run_perf("script", "-G", "-F", "ip,sym,dso", "-i", self.data_path)
        names = collections.Counter(re.findall(r"(\w+) \(\[kernel", script_output))
        if not names:
            self.skipTest("perf is not allowed to sample the kernel")
        self.assert_counts_match_perf(names.most_common(1)[0][0])

    def test_recording_of_killed_perf_is_recovered(self):
        self.run_perf_record()  # skips the test if perf is not allowed to record
        self.data_path.unlink()
        command = [
            *RECORD_COMMAND,
            "-e",
            "cpu-clock:u",
            "-g",
            "-m",
            "4",
            "-o",
            self.data_path,
            self.program,
            "long",
        ]
        with subprocess.Popen(command, cwd=self.directory, start_new_session=True) as recorder:
            try:
                while not self.data_path.exists() or self.data_path.stat().st_size < 20_000:
                    self.assertIsNone(recorder.poll())
                    time.sleep(0.01)
            finally:
                os.killpg(recorder.pid, signal.SIGKILL)
        self.assertLessEqual(
            {"inner", "outer"}, set(self.get_self_weights(self.data_path, status=3))
        )


class DemoTest(PerfTest):
    def test_demo_has_two_phases_and_inline_frames(self):
        path = ROOT / "examples/demo/demo.stz"
        early, late = (
            self.get_top_weights(path, "--to", "0.9s"),
            self.get_top_weights(path, "--from", "1.5s"),
        )
        self.assertLessEqual({"count_words", "find_slot", "hash_word"}, set(early))
        self.assertNotIn("rank_words", early)
        self.assertLessEqual({"rank_words", "sift_down", "is_rarer"}, set(late))
        self.assertNotIn("hash_word", self.get_top_weights(path, "--no-inline"))
        self.assertLess(path.stat().st_size, 60_000)


if __name__ == "__main__":
    unittest.main()
