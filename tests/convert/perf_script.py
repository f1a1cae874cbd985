"""Tests the import of the text that `perf script` prints."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import unittest

from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared


def format_frame(symbol, module="/bin/app", address=0x1000):
    return f"\t{address:16x} {symbol} ({module})\n"


def format_sample(header, *symbols):
    return f"{header} \n" + "".join(map(format_frame, symbols)) + "\n"


TWO_SAMPLES = format_sample("app 7 1.000000: 10 cycles:", "work+0x1f", "main+0x2") + format_sample(
    "app 7 2.000000: 30 cycles:", "leaf", "work+0x3", "main+0x2"
)
TWO_SAMPLE_WEIGHTS = {"leaf": (30, 30), "work": (10, 40), "main": (0, 40)}


class PerfScriptTest(CommandTest):
    def get_weights(self, text, *arguments, **options):
        return self.get_top_weights(self.write_file("input", text), *arguments, **options)

    def get_samples(self, text):
        path = self.write_file("input", text)
        output = self.run_command("export", path, "--format", "samples", "-o", "-").stdout
        return [json.loads(line) for line in output.splitlines()]

    def test_varying_periods_are_the_default_value(self):
        self.assertEqual(self.get_weights(TWO_SAMPLES), TWO_SAMPLE_WEIGHTS)
        self.assertEqual(self.get_weights(TWO_SAMPLES, "--value", "samples")["main"], (0, 2))
        self.assertEqual(self.get_weights(TWO_SAMPLES, "--from", "0.5s")["main"], (0, 30))

    def test_constant_period_defaults_to_samples(self):
        text = format_sample("app 7 1.0: 250 cpu-clock:u:", "main") * 2
        self.assertEqual(self.get_weights(text), {"main": (2, 2)})
        self.assertEqual(self.get_weights(text, "--value", "cpu-clock:u"), {"main": (500, 500)})

    def test_events_are_separate_values_and_pmus_are_summed(self):
        text = (
            format_sample("app 7 1.0: 1000 instructions:", "a")
            + format_sample("app 7 1.1: 5 cpu_atom/cycles/P:", "b")
            + format_sample("app 7 1.2: 7 cpu_core/cycles/P:", "b")
        )
        self.assertEqual(self.get_weights(text), {"b": (12, 12)})
        self.assertEqual(self.get_weights(text, "--label", "pmu=cpu_core"), {"b": (7, 7)})
        self.assertEqual(self.get_weights(text, "--value", "instructions"), {"a": (1000, 1000)})

    def test_cycles_after_too_many_events_is_still_a_value(self):
        text = "".join(format_sample(f"app 7 1.0: 3 event{i}:", "a") for i in range(70))
        text += format_sample("app 7 1.0: 5 cycles:", "b")
        self.assertEqual(self.get_weights(text), {"b": (5, 5)})
        self.assertIn(b"only 63 of 71 events", self.run_command("top", "input").stderr)

    def test_header_fields_are_optional(self):
        thread = {"thread": "app", "tid": 8}
        for header, expected in [
            ("app 7/8 [003] 1.5: 9 cycles:", {**thread, "pid": 7, "cpu": 3, "process": "app"}),
            ("app 8 K 1.500000001: cycles:", thread),
            ("app 8 [003] 2027-01-08 13:20:09.000001 1.5: 9 cycles:", {**thread, "cpu": 3}),
            ("app\t8 [003] 1.5:\t\t9 cycles:", {**thread, "cpu": 3}),
            ("app     8 cycles:", thread),
            ("app     8          9 cycles:", thread),
            ("app     8", thread),
            ("pool 2 a:b 3: 8 1.5: 9 cycles:", {"thread": "pool 2 a:b 3:", "tid": 8}),
            ("worker 12     8 cycles:", {"thread": "worker 12", "tid": 8}),
            ("#1 8 1.5: cycles:", {"thread": "#1", "tid": 8}),
            (":-1 -1 [003] 1.5: 9 cycles:", {"thread": ":-1", "tid": 2**32 - 1}),
            ("app 8 1.5: sched:sched_switch: prev_comm=app 1 a: 2", thread),
            ("", {}),
        ]:
            with self.subTest(header):
                (sample,) = self.get_samples(format_sample(header, "main"))
                self.assertEqual({key: sample.get(key) for key in expected}, expected)
                self.assertEqual(list(self.get_top_weights("input")), ["main"])

    def test_renamed_thread_has_both_names(self):
        text = format_sample("sh 7/7 1.0: cycles:", "a") + format_sample("ls 7/7 2.0: cycles:", "a")
        samples = self.get_samples(text + format_sample("cat 9/9 3.0: cycles:", "a"))
        names = [(sample["process"], sample["thread"]) for sample in samples]
        self.assertEqual(names, [("sh", "sh"), ("ls", "ls"), ("cat", "cat")])
        self.assertEqual(self.get_top_weights("input"), {"a": (3, 3)})

    def test_symbols_and_modules_can_contain_parentheses(self):
        frames = [
            format_frame("f(int (*)(char)) const+0x1c", "/lib/x.so (deleted)"),
            format_frame("Lio/Buffer;.read (a b)", "[JIT app cache]"),
            format_frame("_Z4workv@plt"),
            format_frame("*run @scope/a.js:1", "/tmp/perf-7.map"),
            format_frame("[unknown]", "[unknown]", address=0),
        ]
        text = "app 7 1.0: cycles:\n" + "".join(frames) + "\n"
        expected = ["f(int (*)(char)) const", "Lio/Buffer;.read (a b)", "work()@plt"]
        self.assertCountEqual(self.get_weights(text), [*expected, "*run @scope/a.js:1"])
        self.assertIn("[JIT app cache]", self.get_weights(text, "--by", "module"))

    def test_inlined_frames_and_source_lines_are_imported(self):
        text = (
            f"app 7 1.0: cycles:\n\t{0x1000:16x} leaf+0x1\n  a.h:3 (inlined)\n"
            f"{format_frame('main')}  a.c:9 (discriminator 2)\n\n"
            f"app 7 2.0: cycles:\n{format_frame('leaf', 'inlined')}{format_frame('main')}\n"
            f"app 7 3.0: cycles:\n{format_frame('leaf')}  app[1000]\n\n"
        )
        self.assertEqual(self.get_weights(text), {"leaf": (3, 3), "main": (0, 2)})
        self.assertEqual(self.get_weights(text, "--by", "code"), {"leaf": (1, 1), "main": (2, 2)})
        lines = " ".join(self.get_weights(text, "--by", "line"))
        self.assertIn("a.h:3", lines)
        self.assertIn("a.c:9", lines)

    def test_samples_without_call_chains_have_one_line(self):
        data_address = f"{0x7F00:16x} buffer (/bin/app)"
        text = (
            f"{'dd':>16} 7 1.0: 1 faults:  {0x10:16x} read+0x1 (/bin/app)\n"
            f"{'cc1':>16} 8 2.0: 1 faults: {data_address} {0x20:16x} parse (/bin/app)\n"
            f"{'dd':>16} 7 3.0: 1 faults:  {0x10:16x} read+0x1 (/bin/app)\n"
        )
        self.assertEqual(self.get_weights(text), {"read": (2, 2), "parse": (1, 1)})
        self.assertEqual(self.get_weights(text[:-5], status=3), {"read": (1, 1), "parse": (1, 1)})

    def test_stack_at_the_kernel_limit_is_marked_as_truncated(self):
        for depth in 126, 127:
            weights = self.get_weights(format_sample("app 7 1.0: cycles:", *["f"] * depth))
            self.assertEqual("[Truncated]" in weights, depth == 127)

    def test_other_records_and_messages_are_not_samples(self):
        text = (
            "# ========\n# event : name = cycles\n#\nFailed to open /lib/x, continuing\n"
            "app 7 0.5: PERF_RECORD_COMM exec: app:7/7\napp 7 0.6: PERF_RECORD_LOST lost 12\n"
            f"{TWO_SAMPLES}Warning:\nProcessed 5 events and lost 1 chunks!\n\n"
        )
        self.assertEqual(self.get_weights(text), TWO_SAMPLE_WEIGHTS)
        messages = self.run_command("top", "input").stderr.decode()
        self.assertIn("skipped 3 unrecognized lines, the first at line 4", messages)
        self.assertRegex(messages, r"12 (lost )?samples")

    def test_saved_variants_give_the_same_result(self):
        for text in [
            "\ufeff" + TWO_SAMPLES.replace("\n", "\r\n"),
            TWO_SAMPLES.replace("\n", "\r"),
            "\n\n" + TWO_SAMPLES.expandtabs(),
            TWO_SAMPLES[:-1],
            TWO_SAMPLES[:-2],
            gzip.compress(TWO_SAMPLES.encode()),
        ]:
            self.assertEqual(self.get_weights(text), TWO_SAMPLE_WEIGHTS)
        self.assertEqual(self.get_top_weights("-", input=TWO_SAMPLES.encode()), TWO_SAMPLE_WEIGHTS)

    def test_truncated_file_gives_its_complete_samples(self):
        start = TWO_SAMPLES.index("app 7 2.0")
        line_ends = [match.end() for match in re.finditer("\n", TWO_SAMPLES)][-5:-2]
        for size in [*range(start + 1, len(TWO_SAMPLES) - 2, 7), *line_ends]:
            with self.subTest(TWO_SAMPLES[start:size]):
                weights = self.get_weights(TWO_SAMPLES[:size], "--value", "cycles", status=3)
                self.assertEqual(weights, {"work": (10, 10), "main": (0, 10)})

    def test_values_over_a_limit_are_rejected(self):
        for text, message in [
            (format_sample("app 7 99999999999.0: cycles:", "a"), "line 1: the time in nanoseconds"),
            (format_sample(f"app 7 1.0: {2**63} cycles:", "a"), f"the period is {2**63}"),
            (format_sample("app 7 1.0: cycles:", *["a"] * 65536), "over the limit of 65535"),
        ]:
            self.assertIn(message, self.expect_error("top", self.write_file("input", text)))

    @unittest.skipUnless(shutil.which("perf"), "perf is not installed")
    def test_text_has_the_totals_of_its_recording(self):
        workload = [sys.executable, "-c", "sum(range(2_000_000))"]
        for options in ["-e", "cpu-clock:u"], ["-g", "-e", "page-faults:u,task-clock:u"]:
            command = ["perf", "record", "-qN", "-o", "perf.data", *options, *workload]
            if subprocess.run(command, cwd=self.directory, capture_output=True).returncode:
                self.skipTest("perf record is not permitted")
            command = ["perf", "script", "--no-inline", "-F", "+pid", "-i", "perf.data"]
            text = subprocess.run(command, cwd=self.directory, capture_output=True, check=True)
            for value in [], *(["--value", name] for name in ["samples", *options[-1].split(",")]):
                arguments = "--by", "thread", *value
                self.assertEqual(
                    self.get_weights(text.stdout, *arguments),
                    self.get_top_weights("perf.data", *arguments),
                )

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("perf-script")
        self.assertTrue(files)
        for path, expected in files:
            with self.subTest(path.name):
                rows = self.get_report("top", path, "--value", "samples")["rows"]
                self.assertEqual(sum(r["self"] for r in rows), int(expected["expected_samples"]))
                pattern = r"(\S+) (\d+) samples(?:, period (\d+))?"
                events = re.findall(pattern, expected["expected_weights"])
                for event, count, period in events:
                    weights = self.get_top_weights(path, "--value", event).values()
                    self.assertEqual(sum(weight for weight, _ in weights), int(period or count))
                label = f"event={events[0][0]}"
                weights = self.get_top_weights(path, "--value", "samples", "--label", label)
                name = expected["top_self"].removesuffix(" [tied]").replace("_Z4betav", "beta()")
                # Functions of one name in several modules are shown as "name (module)".
                top = sum(weights[key][0] for key in weights if key.split(" (")[0] == name)
                self.assertEqual(top, int(expected["top_self_value"]))
