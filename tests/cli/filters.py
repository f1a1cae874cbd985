"""Tests that each filter and analysis option has its documented effect on a small capture."""

import json
import subprocess
import unittest
from http.client import HTTPConnection
from urllib.parse import urlsplit

from cli.captures import CaptureBuilder, CaptureTest, Function
from support.command import COMMAND

MAIN, PARSE = Function("main", "app.c", 1), Function("parse", "app.c", 10)
PEEK = Function("peek", "app.h", 3)


def flatten_tree(node, ancestors=()):
    """Returns {"outer;inner": (self weight, total weight)} for the descendants of `node`."""
    weights = {}
    for child in node["children"]:
        path = (*ancestors, child["name"])
        weights |= {";".join(path): (child["self"], child["total"]), **flatten_tree(child, path)}
    return weights


class FilterTest(CaptureTest):
    def setUp(self):
        super().setUp()
        builder = CaptureBuilder("cpu")
        builder.add_sample(0, "main", "a", weight=1, thread="ui", isolate="one", vm_tag="Dart")
        builder.add_sample(
            0.04, "main", "b", weight=2, thread="[io #1]", task="gc", user_tag="load"
        )
        builder.add_sample(200, "main", "a", "c", weight=4, thread="ui", label=("route", "/x=1"))
        builder.add_sample(
            1500, "main", "d", weight=8, thread="pool", isolate="two", class_="String"
        )
        self.write_capture("run.stz", builder)

    def test_time_window_warns_about_untimed_samples(self):
        self.write_file("untimed.folded", "main;e 16\n")
        warning = b"samples without timestamps are excluded"
        for order in ("run.stz", "untimed.folded"), ("untimed.folded", "run.stz"):
            self.run_command("import", *order, "-o", merged := f"{order[0]}.stz")
            for files in order, [merged]:
                self.assertIn(warning, self.run_command("top", *files, "--from", "1ms").stderr)
                self.assertNotIn(warning, self.run_command("top", *files).stderr)
        self.assertNotIn(warning, self.run_command("top", "run.stz", "--from", "1ms").stderr)

    def test_each_filter_selects_its_samples(self):
        for options, leaves in {
            "": "abcd",
            "--from 40us": "bcd",
            "--from 40001ns": "cd",
            "--to 0": "a",
            "--from .2s --to 200ms": "c",
            "--from 1.5s": "d",
            "--from 0.025m": "d",
            "--from 2s": "",
            "--thread ui": "ac",
            "--thread 2": "b",
            "--thread ui --thread pool": "acd",
            "--thread ui --from 1ms": "c",
            "--process 4242": "abcd",
            "--isolate two": "d",
            "--task gc": "b",
            "--vm-tag Dart": "a",
            "--user-tag load": "b",
            "--label route=/x=1": "c",
            "--class String": "d",
            "--class 1": "d",
            "--kind cpu": "abc",
            "--kind allocation": "d",
            "--focus ^a$": "ac",
            "--focus ^b$ --focus ^c$": "bc",
            "--ignore ^a$": "bd",
        }.items():
            with self.subTest(options):
                expected = {leaf: 1 << "abcd".index(leaf) for leaf in leaves}
                self.assertEqual(self.get_self_weights("run.stz", *options.split()), expected)

    def test_filter_accepts_name_with_special_characters(self):
        self.assertEqual(self.get_self_weights("run.stz", "--thread", "[io #1]"), {"b": 2})

    def test_viewer_row_filter_selects_only_samples_of_that_row(self):
        other = CaptureBuilder("cpu")  # its thread has the number of "ui", as after an exec
        other.add_sample(0, "main", "e", weight=16, thread="next")
        self.write_capture("other.stz", other)
        files = "run.stz", "other.stz"
        server = subprocess.Popen(
            [COMMAND, "serve", *files], cwd=self.directory, stdout=subprocess.PIPE, text=True
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        url = urlsplit(server.stdout.readline().strip())
        connection = HTTPConnection(url.netloc)
        self.addCleanup(connection.close)
        connection.request("GET", url.path + "table?by=thread")
        leaves_by_row = {
            row["name"]: "".join(
                sorted(self.get_self_weights(*files, "--thread", row["filterValue"]))
            )
            for row in json.load(connection.getresponse())["rows"]
        }
        self.assertEqual(
            leaves_by_row, {"ui (1)": "ac", "[io #1] (2)": "b", "pool (3)": "d", "next (1)": "e"}
        )

    def test_value_and_hide_options_change_self_weights(self):
        self.assertEqual(
            self.get_self_weights("run.stz", "--value", "samples"), dict.fromkeys("abcd", 1)
        )
        self.assertEqual(
            self.get_self_weights("run.stz", "--hide", "^[bc]$"), {"a": 5, "main": 2, "d": 8}
        )

    def test_unknown_name_error_lists_valid_names(self):
        for option, valid_name in ("--thread", "pool"), ("--class", "String"), ("--value", "cpu"):
            message = self.expect_error("top", "run.stz", option, "nope")
            self.assertIn("nope", message)
            self.assertIn(valid_name, message)

    def test_by_option_groups_by_context_field(self):
        for by, name, weight in [
            ("thread", "ui", 5),
            ("isolate", "two", 8),
            ("task", "gc", 2),
            ("tag", "Dart", 1),
            ("user-tag", "load", 2),
            ("class", "String", 8),
            ("label", "route=/x=1", 4),
            ("process", "4242", 15),
        ]:
            rows = self.get_self_weights("run.stz", "--by", by)
            self.assertEqual([value for row, value in rows.items() if name in row], [weight], by)

    def test_filtered_import_preserves_time_origin(self):
        self.run_command("import", "run.stz", "--from", "100ms", "-o", "late.stz")
        self.assertEqual(self.get_self_weights("late.stz"), {"c": 4, "d": 8})
        self.assertEqual(self.get_self_weights("late.stz", "--to", "200ms"), {"c": 4})

    def test_merged_import_sums_weights(self):
        self.run_command("import", "run.stz", "run.stz", "-o", "twice.stz")
        self.assertEqual(self.get_self_weights("twice.stz"), {"a": 2, "b": 4, "c": 8, "d": 16})
        self.assertEqual(
            self.get_top_weights("twice.stz"), self.get_top_weights("run.stz", "run.stz")
        )

    def test_export_applies_filters(self):
        folded = self.get_output(
            "export", "run.stz", "--thread", "ui", "--format", "folded", "-o", "-"
        )
        self.assertEqual(sorted(folded.splitlines()), ["main;a 1", "main;a;c 4"])


class AnalysisOptionTest(CaptureTest):
    def test_inlined_function_is_attributed_according_to_options(self):
        builder = CaptureBuilder()
        builder.add_sample(0, MAIN.at_line(2), PARSE.at_line(12, PEEK.at_line(4)))
        builder.add_sample(1, MAIN.at_line(2), PARSE.at_line(13))
        self.write_capture("run.stz", builder)
        self.assertEqual(self.get_self_weights("run.stz"), {"peek": 1, "parse": 1})
        self.assertEqual(self.get_self_weights("run.stz", "--no-inline"), {"parse": 2})
        self.assertEqual(self.get_self_weights("run.stz", "--by", "code"), {"parse": 2})
        self.assertEqual(self.get_self_weights("run.stz", "--by", "file"), {"app.c": 1, "app.h": 1})
        for by in "line", "position":
            rows = self.get_report("top", "run.stz", "--by", by)["rows"]
            self.assertEqual({row["line"]: row["self"] for row in rows}, {2: 0, 4: 1, 12: 0, 13: 1})
        rows = self.get_report("top", "run.stz", "--by", "address")["rows"]
        self.assertEqual({row["line"]: row["self"] for row in rows}, {2: 0, 12: 1, 13: 1})
        self.assertEqual(
            list(flatten_tree(self.get_report("tree", "run.stz", "--code"))), ["main", "main;parse"]
        )
        self.assertIn("peek (inlined)", self.get_output("tree", "run.stz"))
        self.assertIn("[Inline Start]", self.get_output("tree", "run.stz", "--transitions"))

    def test_no_fixup_and_show_invisible_change_stacks(self):
        builder = CaptureBuilder()
        leaf, wrapper = Function("leaf", frameless=True), Function("wrapper", invisible=True)
        builder.add_sample(0, "main", wrapper, leaf, caller="caller")
        self.write_capture("run.stz", builder)
        for options, names in [
            ((), {"main", "caller", "leaf"}),
            (["--no-fixup"], {"main", "leaf"}),
            (["--show-invisible"], {"main", "wrapper", "caller", "leaf"}),
        ]:
            self.assertEqual(set(self.get_top_weights("run.stz", *options)), names)

    def test_tags_option_orders_tag_nodes(self):
        builder = CaptureBuilder()
        builder.add_sample(0, "main", vm_tag="V", user_tag="U")
        self.write_capture("run.stz", builder)
        for order, tags in {
            "none": "",
            "vm": "V",
            "user": "U",
            "vm-user": "VU",
            "user-vm": "UV",
        }.items():
            self.assertIn(
                ";".join([*tags, "main"]),
                flatten_tree(self.get_report("tree", "run.stz", "--tags", order)),
            )

    def test_live_option_excludes_freed_allocations(self):
        builder = CaptureBuilder("alloc_space", "bytes")
        builder.add_sample(0, "main", "live", weight=2048, size=2048, serial=1)
        builder.add_sample(1, "main", "freed", weight=100, size=100, serial=2)
        builder.add_free(5, 2)
        self.write_capture("heap.stz", builder)
        self.assertEqual(self.get_self_weights("heap.stz", "--live"), {"live": 2048})
        self.assertEqual(
            self.get_self_weights("heap.stz", "--live", "--to", "4ms"), {"live": 2048, "freed": 100}
        )
        main = self.get_report("tree", "heap.stz", "--value", "samples")["children"][0]
        self.assertEqual((main["total"], main["self_bytes"], main["total_bytes"]), (2, 0, 2148))
        self.assertIn(
            "1 50.0% 50.0% 2.00KiB └ live",
            self.get_normalized_lines("tree", "heap.stz", "--value", "samples"),
        )

    def test_bottom_up_tree_weighs_call_chains(self):
        self.write_file("in.folded", "A;B 2\nA;B;C 3\nA;D;B 4\n")
        weights = flatten_tree(self.get_report("tree", "in.folded", "--bottom-up"))
        self.assertEqual([weights["B"], weights["B;A"], weights["B;D"]], [(6, 9), (2, 5), (4, 4)])


if __name__ == "__main__":
    unittest.main()
