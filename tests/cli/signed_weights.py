"""Tests the reports and exports of profiles that have negative weights."""

import json
import random
import re
import subprocess
import unittest

from cli.captures import CaptureBuilder, CaptureTest, Function
from convert.pprof_files import PPROF, ProfileBuilder, requires_pprof

# The weights sum to 0, as do those under `cache`. Their absolute values sum to 2,000.
STACKS = (
    "main;cache;evict -600\nmain;cache;fill 600\nmain;parse 400\nmain;close -395\nmain;tiny -5\n"
)


class SignedWeightsTest(CaptureTest):
    def setUp(self):
        super().setUp()
        self.write_file("in", STACKS)

    def test_top_ranks_by_absolute_value(self):
        self.assertEqual(
            self.get_normalized_lines("top", "in", "--limit", 4),
            ["0 samples", "Some weights are negative; 100% is 2,000, the sum of absolute weights."]
            + ["", "self % total % function", "-600 -30.0% -600 -30.0% evict"]
            + ["600 30.0% 600 30.0% fill", "400 20.0% 400 20.0% parse"]
            + ["-395 -19.8% -395 -19.8% close", "-5 -0.2% 3 more rows; --limit 0 shows all"],
        )
        report = self.get_report("top", "in", "--sort", "total")
        self.assertEqual((report["total"], report["reference_total"]), (0, 2000))
        self.assertEqual([row["total"] for row in report["rows"]], [-600, 600, 400, -395, -5, 0, 0])

    def test_selection_without_negative_weights_has_no_reference_total(self):
        self.assertNotIn("reference_total", self.get_report("top", "in", "--focus", "fill"))

    def test_unnamed_weights_in_info_do_not_cancel(self):
        builder = ProfileBuilder(("objects", "count"))
        builder.add_mapping(1, 0x1000, 0x2000, "/missing/library")
        for location_id, weight in (1, 30), (2, -30):
            builder.add_location(location_id, mapping=1, address=0x1000 + 16 * location_id)
            builder.add_sample([location_id], [weight])
        self.write_file("delta.pb", builder.serialize())
        info = self.get_report("info", "delta.pb", "--value", "objects")
        self.assertEqual((info["unnamed"], info["modules"][0]["unnamed"]), (60, 60))

    def test_extreme_percentages_fit_their_column(self):
        self.write_file("in", "large -100000\nsmall -1\n")
        self.assertEqual(
            self.get_normalized_lines("top", "in")[4:],
            ["-100,000 -100% -100,000 -100% large", "-1 >-0.1% -1 >-0.1% small"],
        )

    def test_tree_keeps_branch_whose_weights_cancel(self):
        lines = self.get_normalized_lines("tree", "in")
        self.assertEqual(
            [line.split()[-1] for line in lines[4:-2]],
            ["Root", "main", "cache", "evict", "fill", "parse", "close"],
        )
        self.assertIn("Pruned 1 branch (0.2%)", lines[-1])

    def test_bottom_up_tree_keeps_leaf_whose_weights_cancel(self):
        self.write_file("in", "a;alloc 50\nb;alloc -50\nc 1\n")
        report = self.get_report("tree", "in", "--bottom-up", "--min-percent", 10)
        (leaf,) = report["children"]
        self.assertEqual([caller["self"] for caller in leaf["children"]], [50, -50])

    def test_calls_of_function_with_zero_total_have_percentages(self):
        lines = self.get_normalized_lines("callers", "main", "in")
        self.assertEqual(
            lines[lines.index("calls") + 1:][:4],
            ["400 20.0% parse", "-395 -19.8% close", "-5 -0.2% tiny", "· cache"],
        )

    def test_timeline_info_and_source_use_absolute_weights(self):
        function = Function("resize", "a.c", 1)
        builder = CaptureBuilder("delta", "count")
        builder.add_sample(0, function.at_line(2), weight=-60, thread="first")
        builder.add_sample(1, "grow", weight=20, thread="second")
        builder.add_sample(10, function.at_line(3), weight=20, thread="second")
        self.write_capture("run.stz", builder)
        self.assertEqual(
            self.get_normalized_lines("timeline", "run.stz", "--step", "10ms")[-2:],
            ["0.00s ████████████ -40 -75.0% resize a.c:1", "0.01s ██████ 20 100.0% resize a.c:1"],
        )
        lines = self.get_normalized_lines("source", "resize", "run.stz")
        self.assertIn("-60 -60.0% -60 -60.0% 2", lines)
        lines = self.get_normalized_lines("info", "run.stz", "--value", "delta")
        self.assertIn("-60 -60.0% first (1)", lines)
        self.assertIn("first (1) █", lines)

    def test_exports_preserve_signs(self):
        expected = self.get_top_weights("in")
        for name in "out.folded", "out.pb.gz":
            self.run_command("export", "in", "-o", name)
            self.assertEqual(self.get_top_weights(name), expected, name)
        lines = self.get_output("export", "in", "--format", "samples", "-o", "-").splitlines()
        weights = [json.loads(line)["values"]["samples"] for line in lines]
        self.assertEqual(weights, [-600, 600, 400, -395, -5])


@requires_pprof
class PprofComparisonTest(CaptureTest):
    def write_profile(self, name, seed, min_weight):
        generator, builder = random.Random(seed), ProfileBuilder(("objects", "count"))
        for location_id in range(1, 9):
            builder.add_location(location_id, f"f{location_id}")
        for _ in range(60):
            stack = generator.choices(range(1, 9), k=generator.randint(1, 3))
            builder.add_sample(stack, [generator.randint(min_weight, 5000)])
        self.write_file(name, builder.serialize())

    def run_pprof(self, *arguments):
        command = [PPROF, "-symbolize=none", *arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, check=True).stdout

    def compare_top(self, name):
        text = self.run_pprof("-top", "-nodefraction=0", name).decode()
        rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(f\d)$", text, re.MULTILINE)
        report = self.get_report("top", name)
        self.assertEqual(report["reference_total"], int(re.search(r"of (\d+) total", text)[1]))
        self.assertEqual(
            [(str(row["self"]), str(row["total"]), row["name"]) for row in report["rows"]], rows
        )

    def test_rows_and_reference_total_match_pprof(self):
        self.write_profile("delta.pb", seed=1, min_weight=-5000)
        self.compare_top("delta.pb")

    def test_differences_written_by_pprof_match_pprof(self):
        self.write_profile("old.pb", seed=2, min_weight=1)
        self.write_profile("new.pb", seed=3, min_weight=1)
        for option in "-base", "-diff_base":
            with self.subTest(option):
                self.write_file("delta.pb.gz", self.run_pprof("-proto", option, "old.pb", "new.pb"))
                self.compare_top("delta.pb.gz")
                self.run_command("export", "delta.pb.gz", "-o", "out.pb.gz")
                self.compare_top("out.pb.gz")
                self.assertEqual(
                    self.get_report("top", "out.pb.gz")["reference_total"],
                    self.get_report("top", "delta.pb.gz")["reference_total"],
                )


if __name__ == "__main__":
    unittest.main()
