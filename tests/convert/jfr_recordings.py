"""Tests the import of JFR recordings."""

import gzip
import json
import os
import re
import shutil
import subprocess
import unittest
from collections import Counter
from pathlib import Path

from convert.jfr_builder import SAMPLE_FIELDS, START_TIME, ChunkBuilder, encode_value
from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared

HIDDEN_CLASS_SUFFIX = re.compile(r"((?<=Lambda)\$\d+)?[+.]0x[\da-f]+(\.\d+)?")


class JfrTest(CommandTest):
    def write_chunks(self, *chunks):
        return self.write_file("in", b"".join(chunk.encode_chunk() for chunk in chunks))

    def get_self_weights(self, *arguments, **options):
        weights = self.get_top_weights(*arguments, **options)
        return {name: weight for name, (weight, _) in weights.items() if weight}

    def get_folded_stacks(self, *arguments):
        output = self.run_command("export", *arguments, "--format", "folded", "-o", "-").stdout
        pairs = (line.rsplit(" ", 1) for line in output.decode().splitlines())
        return {stack: int(weight) for stack, weight in pairs}

    def list_samples(self, path):
        output = self.run_command("export", path, "--format", "samples", "-o", "-").stdout
        return [row for row in map(json.loads, output.splitlines()) if row["type"] == "sample"]

    def test_stack_keeps_lines_inlining_and_truncation(self):
        chunk = ChunkBuilder()
        frames = [("a/Leaf", "get", 3, "Inlined"), ("a/Mid", "run", 20), ("Main", "main", -1)]
        chunk.add_sample(chunk.intern_stack(*frames))
        chunk.add_sample(chunk.intern_stack(*frames))
        chunk.add_sample(chunk.intern_stack(frames[0], is_truncated=True))
        chunk.add_sample(0)
        path = self.write_chunks(chunk)
        self.assertEqual(
            self.get_folded_stacks(path),
            {"Main.main;a.Mid.run;a.Leaf.get": 2, "[Truncated];a.Leaf.get": 1, "[No stack]": 1},
        )
        self.assertEqual(self.get_folded_stacks(path, "--no-inline")["Main.main;a.Mid.run"], 2)
        rows = self.get_report("top", path, "--by", "line")["rows"]
        totals = {row["line"]: row["total"] for row in rows if row.get("line")}
        self.assertEqual(totals, {3: 3, 20: 2})

    def test_names_are_normalized(self):
        for class_name, expected in [
            ("p/App$$Lambda$12+0x00007f00/1234", "p.App$$Lambda"),
            ("p/App$$Lambda.0x00007f00", "p.App$$Lambda"),
            ("p/LambdaForm$MH/55", "p.LambdaForm$MH"),
            ("p/App$1", "p.App$1"),
            ("p/3d/App", "p.3d.App"),
            ("[[B", "byte[][]"),
            ("[Lp/App;", "p.App[]"),
            ("\ud835\udc00", "\U0001d400"),
            (encode_value((b"\4", [0xE9, 0xD835, 0xDC00])), "\xe9\U0001d400"),
            (b"\5\1\xe9", "\xe9"),
            (b"\2\1", "pooled"),
        ]:
            chunk = ChunkBuilder()
            chunk.intern_constant("String", "pooled")
            chunk.add_sample(chunk.intern_stack((class_name, "run")))
            path = self.write_chunks(chunk)
            self.assertEqual(self.get_self_weights(path), {expected + ".run": 1})

    def test_native_frame_has_its_library_as_module(self):
        chunk = ChunkBuilder()
        chunk.add_sample(chunk.intern_stack(("libc.so.6", "read", 0, "Native", "()L;")))
        path = self.write_chunks(chunk)
        self.assertEqual(self.get_self_weights(path), {"read": 1})
        self.assertEqual(self.get_self_weights(path, "--by", "module"), {"libc.so.6": 1})

    def test_each_chunk_has_its_own_types_keys_and_clock(self):
        first, second = ChunkBuilder(), ChunkBuilder()
        third = ChunkBuilder(
            {
                "jdk.ExecutionSample": SAMPLE_FIELDS + " extra:[Pair",
                "Pair": "ratio:float mean:double texts:[String",
            },
            first_type_id=300, first_key=2**64 - 20, ticks_per_second=2000,
        )
        first.add_event("JVMInformation", "-Dpassword=secret", 41)
        first.add_sample("one", ticks=10)
        second.add_sample("two", ticks=20, thread=("", 7, "renamed", 1), state="SLEEPING")
        third.add_event("JVMInformation", "", 42)
        third.add_sample("three", [(bytes(12), ["x", "y"])] * 2, ticks=1, thread=("", 0, "v", 9))
        path = self.write_chunks(first, second, third)
        self.assertEqual(self.get_self_weights(path), {"App.one": 1, "App.two": 1, "App.three": 1})
        self.assertEqual(
            [
                (int(row["epoch_time"]) - START_TIME, row["pid"], row["tid"], row["thread"])
                for row in self.list_samples(path)
            ],
            [(10, 41, 7, "main"), (20, 41, 7, "renamed"), (500000, 42, 10**10 + 9, "v")],
        )
        self.assertEqual(
            self.get_self_weights(path, "--label", "state=STATE_SLEEPING"), {"App.two": 1}
        )

    def test_waits_and_native_samples_are_separate_values(self):
        chunk = ChunkBuilder(ticks_per_second=2 * 10**9)
        chunk.add_sample("run")
        chunk.add_sample("poll", type_name="NativeMethodSample")
        chunk.add_stack_event("JavaMonitorEnter", "enter", 600, chunk.intern_class("p/Lock"))
        chunk.add_stack_event("ThreadPark", "park", 80, 0)
        path = self.write_chunks(chunk)
        self.assertEqual(self.get_self_weights(path), {"App.run": 1})
        for arguments, expected in [
            (["native_samples"], {"App.poll": 1}),
            (["lock_wait", "--label", "lock_class=p.Lock"], {"App.enter": 300}),
            (["park_wait"], {"App.park": 40}),
        ]:
            self.assertEqual(self.get_self_weights(path, "--value", *arguments), expected)

    def test_preferred_event_in_any_chunk_excludes_the_alternative(self):
        first, second = ChunkBuilder(), ChunkBuilder()
        first.add_stack_event("ObjectAllocationSample", "a", first.intern_class("[I"), 1000)
        first.add_sample("a", 5, type_name="WallClockSample")
        second.add_stack_event("ObjectAllocationInNewTLAB", "b", second.intern_class("[I"), 8, 64)
        second.add_sample("b")
        for chunks, counts, sizes in [
            ([first], {"App.a": 5}, {"App.a": 1000}),
            ([first, second], {"App.b": 1}, {"App.b": 64}),
        ]:
            path = self.write_chunks(*chunks)
            self.assertEqual(self.get_self_weights(path), counts)
            self.assertEqual(self.get_self_weights(path, "--class", "int[]"), sizes)
            self.assertEqual(self.get_self_weights(path, "--value", "wall"), {"App.a": 250000000})

    def test_cpu_time_samples_replace_execution_samples(self):
        chunk = ChunkBuilder()
        chunk.add_sample("old")
        chunk.add_stack_event("CPUTimeSample", "new", 20)
        path = self.write_chunks(chunk)
        self.assertEqual(self.get_self_weights(path), {"App.new": 1})
        self.assertEqual(self.get_self_weights(path, "--value", "cpu"), {"App.new": 20000})
        counts = self.get_self_weights(path, "--value", "execution_samples")
        self.assertEqual(counts, {"App.old": 1})

    def test_mixed_cpu_and_wall_samples_default_to_cpu(self):
        chunk = ChunkBuilder()
        chunk.add_setting("ActiveRecording", "event", "cpu")
        chunk.add_setting("ExecutionSample", "interval", "1000")
        chunk.add_setting("ExecutionSample", "wall", "70000")
        chunk.add_sample("run", state="DEFAULT")
        chunk.add_sample("sleep", state="SLEEPING")
        path = self.write_chunks(chunk)
        self.assertEqual(self.get_self_weights(path), {"App.run": 1000})
        self.assertEqual(self.get_self_weights(path, "--value", "wall"), {"App.sleep": 70000})

    def test_frees_match_allocations_in_time_order(self):
        first, second = ChunkBuilder(), ChunkBuilder()
        first.add_stack_event("Malloc", "leak", 0x100, 8, ticks=30)
        first.add_stack_event("Free", 0, 0x200, ticks=1)
        second.add_stack_event("Free", 0, 0x100, ticks=20)
        second.add_stack_event("Malloc", "temporary", 0x100, 16, ticks=10)
        path = self.write_chunks(first, second)
        self.assertEqual(self.get_self_weights(path), {"App.leak": 8, "App.temporary": 16})
        self.assertEqual(self.get_self_weights(path, "--live"), {"App.leak": 8})

    def test_losses_and_undefined_constants_are_reported(self):
        chunk = ChunkBuilder()
        chunk.add_sample(999)
        chunk.add_sample(chunk.intern_constant("StackTrace", False, [(999, 0, 0)]))
        chunk.add_event("DataLoss", 4096)
        chunk.add_event("CPUTimeSamplesLost", 37)
        path = self.write_chunks(chunk)
        self.assertEqual(self.get_self_weights(path), {"[No stack]": 1, "[unknown]": 1})
        warnings = self.expect_error("top", path, status=0)
        for text in ["4096 bytes", "37 samples", "[unknown]: 2"]:
            self.assertIn(text, warnings)

    def test_truncated_file_gives_complete_samples(self):
        chunk = ChunkBuilder()
        chunk.add_sample("flushed")
        chunk.events.append(chunk.encode_checkpoint())
        chunk.add_sample("pending")
        content = chunk.encode_chunk()
        for damaged, expected in [
            (content[:-1], {"App.flushed": 1}),
            (content + content[:-1], {"App.flushed": 2, "App.pending": 1}),
            (content + content[:100], {"App.flushed": 1, "App.pending": 1}),
            (content + content[:30], {"App.flushed": 1, "App.pending": 1}),
            (chunk.encode_chunk(state=3), {"App.flushed": 1, "App.pending": 1}),
        ]:
            self.assertEqual(self.get_self_weights("-", input=damaged, status=3), expected)
        self.assertIn("truncated", self.expect_error("top", self.write_file("in", content[:100])))
        self.assertEqual(len(self.get_self_weights("-", input=gzip.compress(content))), 2)

    def test_invalid_file_is_reported(self):
        for types, ticks_per_second, message in [
            ({"Other": "a:Missing"}, 1, "a field's type is 9999"),
            ({"jdk.types.Symbol": "string:Symbol"}, 1, "nesting of a value is 33"),
            ({"jdk.types.Symbol": "string:ActiveRecording"}, 1, "has 0 fields"),
            ({"jdk.types.StackTrace": "a:int b:[StackFrame"}, 1, '"frames" of a stack trace'),
            ({}, 0, "0 ticks per second"),
        ]:
            chunk = ChunkBuilder(types, ticks_per_second=ticks_per_second)
            chunk.add_sample("run")
            self.assertIn(message, self.expect_error("top", self.write_chunks(chunk)))
        path = self.write_file("in", b"FLR\0\0\0\0\x09" + bytes(100))
        self.assertIn("JFR 0.9, from Oracle JDK 7 or 8", self.expect_error("top", path))

    @unittest.skipUnless(shutil.which("javac"), "no JDK")
    def test_recording_agrees_with_the_jdk(self):
        source = Path(__file__).with_name("RecordAndList.java")
        output = subprocess.check_output(
            ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", source, "in"],
            cwd=self.directory, env={**os.environ, "TEST_SECRET": "hunter2"}, text=True,
        )
        events = [line.split(" ", 4) for line in output.splitlines()]
        for value in {event[0] for event in events} | {"alloc_space", "park_wait"}:
            expected = Counter()
            for _, amount, _, _, stack in (event for event in events if event[0] == value):
                expected[HIDDEN_CLASS_SUFFIX.sub("", stack)] += int(amount)
            self.assertEqual(self.get_folded_stacks("in", "--value", value), expected)
        self.assertCountEqual(
            [(row["epoch_time"], str(row["tid"])) for row in self.list_samples("in")],
            [(time, thread) for _, _, time, thread, _ in events],
        )
        self.assertIn(b"hunter2", (self.directory / "in").read_bytes())
        capture = self.run_command("import", "in", "-o", "-").stdout
        pprof = self.run_command("export", "-", "--format", "pprof", "-o", "-", input=capture)
        self.assertNotIn(b"hunter2", gzip.decompress(pprof.stdout))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("jfr")
        self.assertTrue(files)
        for path, expected in files:
            with self.subTest(path.name):
                if expected["expected_samples"] == "-":
                    self.assertIn("JFR 0.9", self.expect_error("top", path))
                else:
                    self.check_totals(path, expected)

    def check_totals(self, path, expected):
        counts = self.get_self_weights(path, "--value", "samples")
        self.assertEqual(sum(counts.values()), int(expected["expected_samples"]))
        if expected["top_self"]:
            top_count = int(expected["top_self_value"])
            self.assertEqual(max(counts.values()), top_count)
            top_name = expected["top_self"].removesuffix(" [tied]")
            self.assertTrue(any(top_name.endswith(k) for k in counts if counts[k] == top_count))
        pairs = re.findall(r"(?:jdk|profiler)\.(\S+) (\d+)", expected["expected_weights"])
        totals = Counter({name: int(total) for name, total in pairs})
        tlab_size = totals["ObjectAllocationInNewTLAB.tlabSize"]
        tlab_size += totals["ObjectAllocationOutsideTLAB.allocationSize"]
        heap_size = tlab_size or totals["ObjectAllocationSample.weight"]
        for value, field, total in [
            ("alloc_space", "total", heap_size + totals["Malloc.size"]),
            ("live_space", "total", totals["LiveObject.allocationSize"]),
            ("native_samples", "total", totals["NativeMethodSample"]),
            ("lock_wait", "records", totals["JavaMonitorEnter"]),
            ("park_wait", "records", totals["ThreadPark"]),
        ]:
            if total:
                self.assertEqual(self.get_report("top", path, "--value", value)[field], total)
