"""Tests the content of each report, as JSON and as text."""

import json
import random
import unittest

from cli.captures import (
    NOTE_LOST_SAMPLES,
    MS,
    NAMED_LINES,
    NOTE_WARNING,
    CaptureBuilder,
    CaptureTest,
    Function,
)

STACKS = "main;run;parse 600\nmain;run;emit 250\nmain;run 45\nmain;init 100\nmain;tiny 5\n"


def walk_nodes(root):
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += node["children"]


class TableTest(CaptureTest):
    def setUp(self):
        super().setUp()
        self.write_file("in", STACKS)

    def test_top_lists_rows_by_weight(self):
        self.assertEqual(
            self.get_output("top", "in", "-n", 3),
            "1,000 samples\n\n"
            "      self      %     total      %  function\n"
            "       600  60.0%       600  60.0%  parse\n"
            "       250  25.0%       250  25.0%  emit\n"
            "       100  10.0%       100  10.0%  init\n"
            "        50   5.0%                   3 more rows; --limit 0 shows all\n",
        )
        rows = self.get_report("top", "in", "--sort", "total")["rows"]
        self.assertEqual([row["name"] for row in rows[:3]], ["main", "run", "parse"])

    def test_json_has_all_rows_unless_limited(self):
        self.write_file("many", "".join(f"f{i} {i}\n" for i in range(1, 501)))
        complete = json.loads(self.get_output("top", "many", "--json"))
        self.assertEqual((len(complete["rows"]), complete["omitted"]["rows"]), (500, 0))
        self.assertEqual((complete["value"], complete["total"]), ("samples", 500 * 501 // 2))
        limited = json.loads(self.get_output("top", "many", "--json", "--limit", 490))
        self.assertEqual(limited["omitted"], {"rows": 10, "self": 55})
        self.assertEqual(
            len(json.loads(self.get_output("tree", "many", "--json"))["children"]), 500
        )

    def test_json_numbers_are_exact(self):
        self.write_file("big", f"a {2**53 + 1}\n")
        self.assertEqual(self.get_self_weights("big"), {"a": 2**53 + 1})
        self.write_file("fractional", "a 1.5\nb 0.25\n")
        self.assertEqual(self.get_report("info", "fractional")["samples"], 1.75)

    def test_amounts_are_scaled_to_readable_units(self):
        for unit, weight, expected in [
            ("nanoseconds", 999, "999ns"),
            ("nanoseconds", 1_234_567, "1.23ms"),
            ("microseconds", 45_600_000, "45.6s"),
            ("bytes", 3 << 19, "1.50MiB"),
            ("count", 1_234_567, "1,234,567"),
            ("count", 123_456_789_000, "123G"),
        ]:
            builder = CaptureBuilder("cost", unit)
            builder.add_sample(0, "f", weight=weight)
            self.write_capture("run.stz", builder)
            self.assertEqual(
                self.get_normalized_lines("top", "run.stz")[-1],
                f"{expected} 100.0% {expected} 100.0% f",
            )

    def test_callers_counts_recursive_calls_once(self):
        self.write_file("in", "a;f;x 1\nb;f;f;f;y 2\nb;f 4\nc 8\n")
        (f,) = self.get_report("callers", "^f$", "in")["functions"]
        self.assertEqual((f["self"], f["total"]), (4, 7))
        self.assertEqual(
            [(c["name"], c["weight"]) for c in f["callers"]], [("b", 6), ("f", 2), ("a", 1)]
        )
        self.assertEqual(
            [(c["name"], c["weight"]) for c in f["callees"]], [("f", 2), ("y", 2), ("x", 1)]
        )
        self.assertIn("6 85.7% b", self.get_normalized_lines("callers", "^f$", "in"))
        for output_options in (), ["--json"]:
            self.assertIn(
                "no sampled function matches",
                self.expect_error("callers", "zz", "in", *output_options),
            )


class TreeTest(CaptureTest):
    def test_tree_indents_only_branching_nodes(self):
        self.write_file("in", STACKS)
        lines = self.get_output("tree", "in").splitlines()
        self.assertEqual(
            lines[3:9],
            [
                "     1,000 100.0%         Root",
                "     1,000 100.0%         main",
                "       895  89.5%   4.5%  ├ run",
                "       600  60.0%  60.0%  │ ├ parse",
                "       250  25.0%  25.0%  │ └ emit",
                "       100  10.0%  10.0%  └ init",
            ],
        )
        self.assertIn("Pruned 1 branch (0.5%)", lines[10])
        self.assertIn("tiny", self.get_output("tree", "in", "--limit", 0))
        self.assertNotIn("parse", self.get_output("tree", "in", "--depth", 2))

    def test_recursion_is_folded(self):
        self.write_file("in", "main;" + "even;odd;" * 5 + "leaf 9\nmain;other 1\n")
        self.assertEqual(
            self.get_normalized_lines("tree", "in")[5:],
            ["9 90.0% ├ even", "9 90.0% │ odd", "│ ⋮ 8 recursive frames"]
            + ["9 90.0% 90.0% │ leaf", "1 10.0% 10.0% └ other"],
        )
        self.assertEqual(self.get_output("tree", "in", "--limit", 0).count("odd"), 5)

    def test_pruning_retains_heaviest_nodes_and_reports_omitted_weight(self):
        rng = random.Random(1)
        stacks = (";".join(rng.choices("abc", k=rng.randint(1, 6))) for _ in range(300))
        self.write_file("in", "".join(f"{stack} {rng.randint(1, 99)}\n" for stack in stacks))
        weights = sorted(
            (node["total"] for node in walk_nodes(self.get_report("tree", "in"))), reverse=True
        )
        for option, amount, expected in [
            ("--limit", 1, weights[:2]),
            ("--limit", 40, weights[:41]),
            ("--min-percent", 2.5, [w for w in weights if w * 40 >= weights[0]]),
        ]:
            shown_nodes = list(
                walk_nodes(json.loads(self.get_output("tree", "in", "--json", option, amount)))
            )
            self.assertEqual(
                sorted((node["total"] for node in shown_nodes), reverse=True), expected
            )
            for node in shown_nodes:
                children_total = sum(child["total"] for child in node["children"])
                omitted = node.get("omitted", {}).get("weight", 0)
                self.assertEqual(node["self"] + children_total + omitted, node["total"])

    def test_deep_trees_have_linear_size(self):
        chain = [f"f{i}" for i in range(10_000)]
        self.write_file("chain", ";".join(chain) + " 1\n")
        self.write_file("comb", "".join(";".join(chain[:n]) + ";tooth 1\n" for n in range(1, 501)))
        for name, count in ("chain", 10_000), ("comb", 1_000):
            lines = self.get_output("tree", name, "--limit", 0).splitlines()[4:]
            self.assertEqual(len(lines), count)
            self.assertLess(max(map(len, lines)), 80)
        for direction in (), ["--bottom-up"]:
            document = self.get_output("tree", "chain", "--json", *direction)
            self.assertEqual(document.count('"children":[{'), 10_000)
            self.assertIn("]}" * 10_000, document)


class SourceTest(CaptureTest):
    def setUp(self):
        super().setUp()
        fib, add = Function("fib", "/build/src/fib.c", 8), Function("add", "/build/src/fib.c", 1)
        builder = CaptureBuilder("cost", "count")
        builder.add_sample(0, fib.at_line(23), fib.at_line(23), fib.at_line(9), weight=10)
        builder.add_sample(1, fib.at_line(23, add.at_line(2)), weight=30)
        self.write_capture("run.stz", builder)
        (self.directory / "tree/src").mkdir(parents=True)
        self.write_file("tree/fib.c", "another file with this name\n" * 30)
        self.write_file(
            "tree/src/fib.c", "\ufeff" + "".join(f"\tline {n}\r\n" for n in range(1, 30))
        )

    def test_lines_count_recursion_once_and_include_inlined_code(self):
        report = self.get_report("source", ".", "run.stz", "--source-path", "tree")
        self.assertEqual(
            [
                (f["name"], f["total"], [(n["self"], n["total"], n["text"]) for n in f["lines"]])
                for f in report["functions"]
            ],
            [
                ("add", 30, [(30, 30, "\tline 2")]),
                ("fib", 40, [(10, 10, "\tline 9"), (0, 40, "\tline 23")]),
            ],
        )

    def test_source_text_shows_sampled_lines_with_context(self):
        self.assertEqual(
            self.get_normalized_lines("source", "fib", "run.stz", "--source-path", "tree")[4:-1],
            ["self % total % tree/src/fib.c", "8 line 8", "10 25.0% 10 25.0% 9 line 9"]
            + ["10 line 10", "11 line 11", "⋮", "21 line 21", "22 line 22"]
            + ["· 40 100.0% 23 line 23", "24 line 24", "25 line 25"],
        )

    def test_missing_source_file_still_shows_line_weights(self):
        lines = self.get_normalized_lines("source", "fib", "run.stz")
        self.assertIn("file not found; specify its directory with --source-path", lines)
        self.assertIn("· 40 100.0% 23", lines)


class OverviewTest(CaptureTest):
    def setUp(self):
        super().setUp()
        builder = CaptureBuilder("cpu")
        for ms in range(0, 5000, 10):
            if not 1000 <= ms < 2000:
                builder.add_sample(
                    ms, "main", "spin" if 3000 <= ms < 4000 else "work", weight=10 * MS, thread="ui"
                )
        self.builder = builder

    def test_timeline_shows_idle_and_busy_stalls(self):
        self.write_capture("run.stz", self.builder)
        slices = self.get_report("timeline", "run.stz", "--step", "1s")["slices"]
        self.assertEqual(
            [(s["total"] // MS, s.get("leader", {}).get("name")) for s in slices],
            [(1000, "work"), (0, None), (1000, "work"), (1000, "spin"), (1000, "work")],
        )
        self.assertIn(
            "1.8s no samples: idle or blocked", self.get_normalized_lines("timeline", "run.stz")
        )
        window = self.get_report(
            "timeline", "run.stz", "--step", "1s", "--from", "2.5s", "--to", "3s"
        )
        self.assertEqual([s["total"] // MS for s in window["slices"]], [500, 10])

    def test_timeline_leader_has_the_keys_of_a_top_row(self):
        builder = CaptureBuilder()
        builder.add_sample(0, Function("init", "a.c", 1))
        builder.add_sample(0, Function("init", "b.c", 1))
        self.write_capture("duplicates.stz", builder)
        (bucket,) = self.get_report("timeline", "duplicates.stz")["slices"]
        self.assertEqual(bucket["leader"]["raw_name"], "init")
        self.assertEqual(bucket["leader"], self.get_report("top", "duplicates.stz")["rows"][0])

    def test_timeline_counts_records_without_timestamp(self):
        builder = CaptureBuilder()
        for time_ms in 0, 1, None:
            builder.add_sample(time_ms, "work")
        self.write_capture("mixed.stz", builder)
        self.assertEqual(self.get_report("timeline", "mixed.stz")["omitted"], {"records": 1})
        self.assertIn("omit 1 record without a timestamp", self.get_output("timeline", "mixed.stz"))

    def test_info_chart_aligns_gap_with_time_axis(self):
        self.write_capture("run.stz", self.builder)
        lines = self.get_output("info", "run.stz").splitlines()
        index = next(i for i, line in enumerate(lines) if "all threads" in line)
        bars, axis = lines[index : index + 2]
        start, end = axis.index("╵1s"), axis.index("╵2s")
        self.assertEqual(bars[start + 1 : end].strip(), "")
        self.assertNotIn(" ", bars[axis.index("╵0s") : start] + bars[end + 1 :])

    def test_info_with_live_counts_only_live_allocations(self):
        builder = CaptureBuilder()
        for serial in 1, 2, 3:
            builder.add_sample(serial, "main", serial=serial, size=8, thread=f"t{serial}")
        builder.add_free(4, 1)
        builder.add_free(6, 3)
        self.write_capture("heap.stz", builder)
        for window, live in ([], {"t2"}), (["--to", "4ms"], {"t2", "t3"}):
            info = self.get_report("info", "heap.stz", "--live", *window)
            self.assertEqual({t["plain_name"] for t in info["threads"]}, live)
            self.assertEqual(info["samples"], len(live))
        self.assertRegex(self.get_output("info", "heap.stz", "--live"), r"Values +1 sample\b")

    def test_info_ignores_unsymbolized_caller_in_module_with_debug_info(self):
        builder = self.builder
        builder.add_sample(
            0, builder.add_stripped_module("/bin/app", "aa", NAMED_LINES) + 16, "main", weight=MS
        )
        self.assertNotIn(
            "/bin/app", self.get_output("info", self.write_capture("run.stz", builder))
        )

    def test_info_reports_lost_samples_and_missing_symbols(self):
        builder = self.builder
        base = builder.add_stripped_module("/lib/libz.so", "abc123")
        for offset in 16, 16, 32:
            builder.add_sample(0, "main", base + offset, weight=MS, thread="io")
        builder.add_sample(0, "main", Function("jitted", guessed=True), weight=MS, thread="io")
        builder.add_call("note", NOTE_LOST_SAMPLES, 1200, "")
        builder.add_call("note", NOTE_LOST_SAMPLES, 34, "")
        builder.add_call("note", NOTE_WARNING, 0, "the ring wrapped")
        self.write_capture("run.stz", builder)

        info = self.get_report("info", "run.stz")
        for key, value in dict(
            samples=404, unnamed=3, guessed=1, lost_samples=1234, duration_ns=4990 * MS
        ).items():
            self.assertEqual(info[key], value, key)
        self.assertEqual([value["total"] for value in info["values"]], [404, 4004 * MS])
        self.assertEqual(
            [(t["plain_name"], t["total"]) for t in info["threads"]], [("ui", 400), ("io", 4)]
        )
        self.assertEqual(
            (info["modules"][0]["path"], info["modules"][0]["unnamed"]), ("/lib/libz.so", 3)
        )
        text = " ".join(self.get_normalized_lines("info", "run.stz"))
        for expected in (
            "1,234 samples",
            "libz.so it is stripped",
            "abc123",
            "--debug-dir",
            "jitdump",
        ):
            self.assertIn(expected, text)

        top = self.run_command("top", "run.stz")
        self.assertIn(b"jitted (guessed)", top.stdout)
        self.assertIn(b"lost 1,234 samples", top.stderr)
        self.assertIn(b"the ring wrapped", top.stderr)


if __name__ == "__main__":
    unittest.main()
