"""Tests the import of gperftools' and jemalloc's profiles, and of Go's text."""

import ctypes.util
import gzip
import math
import os
import re
import shutil
import struct
import subprocess
import unittest

from convert.json_profiles import FORMATS_DIRECTORY
from convert.pprof_files import PPROF, requires_pprof
from support.command import CommandTest, requires_shared

MEMORY_MAP = """build=/missing
1000-2000 r-xp 00000000 00:00 7   $build/my app
2000-3000 rw-p 00001000 00:00 7   $build/my app
5000-6000 r-xp 00002000 00:00 8   /missing/libjemalloc.so.2
7000-8000: /missing/libpthread-2.15.so (@1000)
"""

HEAP_TEXT = f"""heap profile: 3: 1200 [ 7: 5200] @ heap_v2/1000
  2: 200 [ 2:  200] @ 0x1011 0x1021
  1: 1000 [ 5: 5000] @ 0x5011 0x1031 0x1021

MAPPED_LIBRARIES:
{MEMORY_MAP}"""

JEMALLOC_TEXT = f"""heap_v2/1000
  t*: 3: 1200 [0: 0]
  t0: 3: 1200 [0: 0]
@ 0x5011 0x5021 0x1011 0x1021
  t*: 2: 200 [0: 0]
  t0: 1: 100 [0: 0]
  t1: 1: 100 [0: 0]
@ 0x5011 0x1031 0x1021
  t*: 1: 1000 [0: 0]
  t0: 1: 1000 [0: 0]

MAPPED_LIBRARIES:
{MEMORY_MAP}"""

GO_FRAMES = "#\t0x10\tmain.work+0x4\t\t/src/a.go:3\n#\t0x20\tmain.main+0x9\t/src/a.go:8\n\n"
GO_STACK = f"@ 0x11 0x21 0x31\n{GO_FRAMES}"

PROGRAM = """
#include <stdlib.h>
#include <time.h>
void *volatile block;
void allocate_small(void) { for (int i = 0; i < 5000; i++) block = malloc(1000); }
void allocate_large(void) { for (int i = 0; i < 4; i++) { free(block); block = malloc(1 << 20); } }
void spin(void) { while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 999999; i++); }
int main(void) { allocate_small(); block = 0; allocate_large(); spin(); }
"""


def requires_library(name):
    return unittest.skipUnless(ctypes.util.find_library(name), f"no lib{name}")


def unsample(amount, mean_size, rate=1000):
    return int(amount / (1 - math.exp(-mean_size / rate)))


def make_cpu_profile(records, word_format="<Q"):
    words = [0, 3, 0, 1000, 0]
    for count, stack in [*records, (0, [0])]:
        words += [count, len(stack), *stack]
    return b"".join(struct.pack(word_format, word) for word in words) + MEMORY_MAP.encode()


class LegacyTest(CommandTest):
    def get_self_weights(self, *arguments, **options):
        weights = self.get_top_weights(*arguments, **options)
        return {name: weight for name, (weight, _) in weights.items() if weight}

    def import_weights(self, content, *arguments, **options):
        return self.get_self_weights(self.write_file("input", content), *arguments, **options)

    def run_tool(self, *command, **options):
        return subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, check=True, **options
        ).stdout

    def get_pprof_weights(self, path, value):
        """Returns the nonzero self weights from pprof, by function."""
        unit = {"cpu": "ns", "delay": "ns"}.get(value, "B" if "space" in value else "minimum")
        options = "-top", "-nodefraction=0", f"-sample_index={value}", f"-unit={unit}"
        rows = re.findall(r"(?m)^ *(\d+)\D* .*% +(.+)$", self.run_tool(PPROF, *options, path))
        return {name: int(weight) for weight, name in rows if int(weight)}


class WrittenFileTest(LegacyTest):
    def test_cpu_profile_is_read_in_every_word_layout(self):
        records = [(7, [0x1010, 0x1021]), (3, [0x1030, 0x1030, 0x1021])]
        expected = {"my app+0x10": (7, 7), "my app+0x30": (3, 3), "my app+0x20": (0, 10)}
        for word_format in "<Q", "<I", ">Q", ">I":
            path = self.write_file("input", make_cpu_profile(records, word_format))
            self.assertEqual(self.get_top_weights(path, "--value", "samples"), expected)
            self.assertEqual(self.get_self_weights(path)["my app+0x10"], 7_000_000)

    def test_only_a_signal_frame_is_removed_from_every_stack(self):
        for pc, expected_names in (0x7011, []), (0x1041, ["my app+0x40"]):
            path = self.write_file("input", make_cpu_profile([(1, [0x1010, pc])] * 40))
            self.assertCountEqual(self.get_top_weights(path), ["my app+0x10", *expected_names])

    def test_sampled_heaps_are_unsampled_without_allocator_frames(self):
        expected = {"my app+0x10": unsample(200, 100), "my app+0x30": unsample(1000, 1000)}
        for text in HEAP_TEXT, JEMALLOC_TEXT:
            crlf_text = "\ufeff\n" + text.replace("\n", "\r\n")
            for variant in text, crlf_text, gzip.compress(text.encode()):
                self.assertEqual(self.import_weights(variant), expected)
            counts = self.get_self_weights("input", "--value", "inuse_objects")
            self.assertEqual(counts["my app+0x10"], unsample(2, 100))
        weights = self.import_weights(HEAP_TEXT, "--value", "alloc_space", "--label", "bytes=1000")
        self.assertEqual(weights, {"my app+0x30": unsample(5000, 1000)})

    def test_exact_heap_is_not_scaled(self):
        weights = self.import_weights(HEAP_TEXT.replace("heap_v2/1000", "heapprofile"))
        self.assertEqual(weights, {"my app+0x10": 200, "my app+0x30": 1000})

    def test_go_text_has_names_lines_and_labels(self):
        labels = '# labels: {"job":"a \\"b\\"", "id":"7"}'
        text = f"goroutine profile: total 5\n3 @ 0x11 0x21\n{labels}\n{GO_FRAMES}2 {GO_STACK}"
        self.assertEqual(self.import_weights(text, "--value", "goroutine"), {"main.work": 5})
        self.assertEqual(self.import_weights(text, "--label", 'job=a "b"'), {"main.work": 3})
        self.assertRegex(" ".join(self.import_weights(text, "--by", "line")), "a.go:3")
        self.assertEqual(self.import_weights(text.rstrip()), {"main.work": 5})

    def test_go_heap_header_has_twice_the_rate(self):
        text = f"heap profile: 2: 200 [4: 400] @ heap/2000\n2: 200 [4: 400] {GO_STACK}# Sys = 1\n"
        self.assertEqual(self.import_weights(text), {"main.work": unsample(200, 100)})

    def test_mutex_profile_is_unsampled_once(self):
        header = "--- mutex:\ncycles/second=2000000000\nsampling period=5\n"
        for count, expected_count, expected_delay in (3, 15, 2500), (15, 15, 500):
            text = f"{header}1000 {count} {GO_STACK}"
            self.assertEqual(self.import_weights(text), {"main.work": expected_delay})
            weights = self.import_weights(text, "--value", "contentions")
            self.assertEqual(weights, {"main.work": expected_count})

    def test_truncated_file_gives_its_complete_records(self):
        cpu_profile = make_cpu_profile([(2, [0x1010]), (1, [0x1020, 0x1030])])
        go_text = f"goroutine profile: total 3\n2 {GO_STACK}1 {GO_STACK}"
        for content, start, end, value in [
            (cpu_profile, 64, 96, "samples"),
            (HEAP_TEXT, HEAP_TEXT.index("  1: 1000"), HEAP_TEXT.index("\n\n"), "samples"),
            (JEMALLOC_TEXT, JEMALLOC_TEXT.index("  t1"), JEMALLOC_TEXT.index("1000 ["), "samples"),
            (go_text, go_text.rindex("1 @"), go_text.rindex("main.main"), "goroutine"),
        ]:
            for size in range(start, end, 5):
                with self.subTest(content[:size]):
                    weights = self.import_weights(content[:size], "--value", value, status=3)
                    self.assertEqual(sum(weights.values()), 2)
        self.import_weights(HEAP_TEXT[:-20], status=3)

    def test_invalid_records_are_rejected(self):
        header = "heap profile: 1: 1 [1: 1] @ heap_v2/1000\n"
        for content, message in [
            (f"{header}1: x [1: 1] @ 0x1\n", 'line 2: the amounts are "1: x [1: 1] "'),
            (f"{header}1: 1 [1: 1] @ main\n", 'the address is "main"'),
            (f"{header}{2**62}: {2**62} [0: 0] @ 0x1\n", "after scaling: expected less than 2^63"),
            (f"{header}1: 1 [1: 1] @{' 0x1' * 65536}\n", "over the limit of 65535"),
            ("--- contention:\n1 1 @ 0x1\n", "cycles/second is missing"),
            (make_cpu_profile([(1, [1] * 65536)]), "at byte 40: the record has count 1 and depth"),
        ]:
            self.assertIn(message, self.expect_error("top", self.write_file("input", content)))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        cpu_path, heap_path = sorted((FORMATS_DIRECTORY / "gperftools").iterdir())
        weights = self.get_self_weights(cpu_path, "--value", "samples")
        self.assertEqual(sum(weights.values()), 712)
        self.assertEqual(weights["cppbench_server_main+0x2ed43"], 542)
        self.assertEqual(sum(self.get_self_weights(heap_path, "--value", "samples").values()), 144)
        self.assertAlmostEqual(sum(self.get_self_weights(heap_path).values()), 80935306, delta=144)

    @requires_pprof
    def test_unsampled_totals_equal_those_of_pprof(self):
        contention_text = f"--- contention:\ncycles/second=3000000000\n1000 3 {GO_STACK}"
        for text, values in [
            (HEAP_TEXT, ["inuse_space", "alloc_space", "alloc_objects"]),
            (contention_text, ["delay", "contentions"]),
        ]:
            for value in values:
                total = sum(self.import_weights(text, "--value", value).values())
                self.assertEqual(total, sum(self.get_pprof_weights("input", value).values()))


class RecordedFileTest(LegacyTest):
    def record_program(self, library, **environment):
        self.write_file("app.c", PROGRAM)
        self.run_tool("cc", "-g", "app.c", "-o", "app")
        self.run_tool("./app", env={"LD_PRELOAD": ctypes.util.find_library(library), **environment})

    def record_heap(self):
        self.record_program("tcmalloc", HEAPPROFILE="app")
        return self.directory / "app.0001.heap"

    @requires_pprof
    @requires_library("profiler")
    def test_gperftools_cpu_profile_equals_pprof(self):
        self.record_program("profiler", CPUPROFILE="app.prof", CPUPROFILE_FREQUENCY="1000")
        expected = self.get_pprof_weights("app.prof", "cpu")
        weights = self.get_self_weights("app.prof")
        self.assertEqual(sum(weights.values()), sum(expected.values()))
        self.assertEqual(weights["spin"], expected["spin"])

    @requires_library("tcmalloc")
    def test_gperftools_heap_has_the_allocations_of_the_program(self):
        path = self.record_heap()
        for value, large_count in ("inuse_space", 1), ("alloc_space", 4):
            weights = self.get_self_weights(path, "--value", value)
            self.assertEqual(weights["allocate_small"], 5_000_000)
            self.assertEqual(weights["allocate_large"], large_count << 20)

    @requires_library("tcmalloc")
    def test_changed_program_supplies_names_only_through_symfs(self):
        path, program = self.record_heap(), self.directory / "app"
        self.assertNotIn("allocate_small", self.get_self_weights("-", input=path.read_bytes()))
        os.utime(program, (0, path.stat().st_mtime + 10))
        self.assertNotIn("allocate_small", self.get_self_weights(path))
        os.replace(shutil.copy(program, self.directory / "copy"), program)
        os.utime(program, (1, 1))
        self.assertNotIn("allocate_small", self.get_self_weights(path))
        self.run_command("import", path, "-o", "app.stz")
        for input_path in path, "app.stz":
            self.assertIn("allocate_small", self.get_self_weights(input_path, "--symfs", "/"))

    @unittest.skipUnless(shutil.which("jeprof"), "no jeprof")
    def test_jemalloc_heap_equals_jeprof(self):
        options = "prof:true,prof_final:true,lg_prof_sample:14,prof_prefix:app"
        self.record_program("jemalloc", MALLOC_CONF=options)
        (path,) = self.directory.glob("*.heap")
        report = self.run_tool("jeprof", "--text", "--show_bytes", "app", path)
        weights = self.get_self_weights(path)
        for name in "allocate_small", "allocate_large":
            total = re.search(rf"(\d+) +\S+% {name}$", report, re.MULTILINE)[1]
            self.assertAlmostEqual(weights[name], int(total), delta=1)
