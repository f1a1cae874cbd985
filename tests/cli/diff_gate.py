"""Tests the absolute comparison of `diff`: its gate, repeated runs, and its output formats."""

import collections
import random
import statistics
import unittest

from cli.captures import MS, CaptureBuilder, CaptureTest


class GateTest(CaptureTest):
    def write_stacks(self, name, **counts):
        """Writes folded stacks below main. An underscore in a key separates two frames."""
        lines = [f"main;{stack.replace('_', ';')} {count}\n" for stack, count in counts.items()]
        self.write_file(name, "".join(lines))

    def write_runs(self, side, parse_counts):
        """Writes one run for each of `parse_counts`, and returns the options that name them."""
        for index, count in enumerate(parse_counts):
            self.write_stacks(f"{side}{index}", parse=count)
        return [f"--{side}={side}{index}" for index in range(len(parse_counts))]

    def run_gate(self, threshold, *options, status=0):
        return self.get_report(
            "diff", "old", "new", "--fail-above", threshold, *options, status=status
        )

    def test_report_shows_change_of_total_then_amounts_of_each_row(self):
        self.write_stacks("old", parse=5000, emit=5000)
        self.write_stacks("new", parse=6500, emit=5000)
        lines = self.get_normalized_lines("diff", "old", "new")
        self.assertEqual(lines[0], "+1,500 samples (+15.0%) in total, comparing absolute amounts")
        self.assertEqual(lines[5], "5,000 6,500 +1,500 +15.0% 5,000 6,500 +1,500 +15.0% parse")
        report = self.run_gate(5, status=4)
        self.assertEqual((report["comparison"], report["gate_status"]), ("absolute", "failed"))
        self.assertEqual(report["over_limit"], ["parse", "main", "[total]"])
        change = report["rows"][0]["self"]
        self.assertEqual((change["change"], change["percent"]), (1500, 15))
        self.assertAlmostEqual(change["points"], 100 * 6500 / 11500 - 50, 2)
        self.assertEqual(self.run_gate(15)["gate_status"], "passed")

    def test_uniform_slowdown_fails(self):
        for name, count in ("old", 94), ("new", 189):
            builder = CaptureBuilder("cpu", period=4 * MS)
            for index in range(3 * count):
                builder.add_sample(4 * index, "main", f"phase{index // count}", weight=4 * MS)
            self.write_capture(name, builder)
        self.assertIn("[total]", self.run_gate(2, status=4)["over_limit"])
        self.assertEqual(self.run_gate(2, "--normalize")["over_limit"], [])
        lines = self.get_normalized_lines("diff", "old", "new")
        self.assertEqual(lines[1], "old 1.13s cpu in 282 samples, duration 1.12s")

    def test_speedup_renaming_and_inlining_pass(self):
        self.write_stacks("old", parse_scan=5000, emit=5000)
        for counts in (
            dict(parse_scan=5000, emit=2500),
            dict(parse_tokenize=5000, write=5000),
            dict(parse=5000, emit=5000),
        ):
            self.write_stacks("new", **counts)
            self.assertEqual(self.run_gate(0, "--fail-inconclusive")["gate_status"], "passed")

    def test_growth_of_placeholder_node_alone_passes(self):
        for name, count in ("old", 1000), ("new", 3000):
            builder = CaptureBuilder("samples", "count")
            builder.add_sample(0, weight=count)
            builder.add_sample(0, "main", weight=10_000 - count)
            self.write_capture(name, builder)
        report = self.run_gate(2, "--fail-inconclusive")
        self.assertEqual(report["rows"][0]["name"], "[No stack]")

    def test_growth_in_new_function_fails_by_overall_total(self):
        self.write_file("old", "a 5000\n")
        self.write_file("new", "a 5000\nadded 1000\n")
        self.assertEqual(self.run_gate(5, status=4)["over_limit"], ["[total]"])

    def test_message_names_row_furthest_over_threshold(self):
        self.write_stacks("old", leaf=10000, load_a=10000, load_b=10000, other=70000)
        self.write_stacks("new", leaf=14000, load_a=13000, load_b=13000, other=70000)
        for options, expected in ([], "by 6.0% of the old total"), (["--normalize"], "by 3.6 "):
            stderr = self.expect_error("diff", "old", "new", "--fail-above=1", *options, status=4)
            self.assertIn(f"load increased {expected}", stderr)

    def test_growth_within_noise_is_undecided_and_states_required_samples(self):
        self.write_stacks("old", parse=100, emit=100, check=100)
        self.write_stacks("new", parse=130, emit=100, check=100)
        report = self.run_gate(2)
        self.assertEqual((report["gate_status"], report["over_limit"]), ("undecided", []))
        self.assertIn("parse", report["undecided"])
        options = "--fail-above=2", "--fail-inconclusive"
        self.assertRegex(
            self.expect_error("diff", "old", "new", *options, status=5),
            f"undecided: parse increased by 10.0% .* {report['samples_needed']:,} samples",
        )
        for divisor, status in (1, 4), (4, 0):
            factor = report["samples_needed"] // 330 // divisor
            self.write_stacks("old", parse=100 * factor, emit=100 * factor, check=100 * factor)
            self.write_stacks("new", parse=130 * factor, emit=100 * factor, check=100 * factor)
            self.run_gate(2, status=status)

    def test_resolution_matches_z_test_of_two_poisson_counts(self):
        self.write_file("old", "a 1000001\n")
        z = statistics.NormalDist().inv_cdf(1 - 0.01 / 2)
        resolution = self.get_report("diff", "old", "./old")["resolution"]
        self.assertAlmostEqual(resolution, 100 * z * (2 / 1e6) ** 0.5, 2)

    def test_folded_counts_without_light_lines_are_samples(self):
        rng = random.Random(1)
        for name, parse_count in ("old", 12_001), ("new", 24_001):
            counts = {f"f{i}": rng.randrange(950, 1050) for i in range(120)}
            self.write_stacks(name, parse=parse_count, **counts)
        self.assertIn("parse", self.run_gate(5, status=4)["over_limit"])

    def test_folded_cycles_are_undecided_without_sample_weight(self):
        rng = random.Random(4)
        for name, first_weight in ("old", 20), ("new", 20), ("slow", 60):
            cycles = collections.Counter()
            for i in rng.choices(range(20), [first_weight] + [1] * 19, k=5 * (first_weight + 20)):
                cycles[f"f{i}"] += rng.randrange(700_000, 800_000)
            self.write_stacks(name, **cycles)
        report = self.run_gate(2, "--fail-inconclusive", status=5)
        self.assertEqual((report["noise"], report["resolution"]), ("unknown", None))
        self.assertFalse(any(row["self"]["significant"] for row in report["rows"]))
        self.assertIn(b"--sample-weight", self.run_command("diff", "old", "new").stderr)
        self.assertEqual(self.run_gate(2, "--sample-weight=750000")["over_limit"], [])
        command = "diff", "old", "slow", "--fail-above=2"
        self.run_command(*command)
        self.run_command(*command, "--sample-weight=750000", status=4)
        self.assertEqual(self.run_gate(2, "--sample-weight=0", status=4)["noise"], "none")

    def test_sample_counts_are_scaled_by_their_periods(self):
        for name, period, count in ("old", 10 * MS, 1000), ("new", MS, 10_000):
            builder = CaptureBuilder("samples", period=period)
            builder.add_sample(None, "a", weight=count)
            self.write_capture(name, builder)
        report = self.run_gate(0, "--fail-inconclusive")
        self.assertEqual((report["old_scale"], report["total"]["old"]), (10, 10_000))

    def test_sample_counts_are_scaled_by_measured_instead_of_requested_period(self):
        for name, period, weight in ("old", MS, 4 * MS), ("new", MS // 2, MS // 2):
            builder = CaptureBuilder("cpu", period=period, period_type="cpu")
            for index in range(400 * MS // weight):
                builder.add_sample(index, "a", weight=weight)
            self.write_capture(name, builder)
        report = self.run_gate(0, "--value=samples", "--fail-inconclusive")
        self.assertEqual((report["old_scale"], report["total"]["change"]), (8, 0))

    def test_value_option_selects_equivalent_cpu_time_on_each_side(self):
        for name, value, weight in ("old", "cpu-clock", MS), ("new", "cpu", 3 * MS):
            builder = CaptureBuilder(value)
            builder.add_sample(0, "a", weight=weight)
            self.write_capture(name, builder)
        for value in "cpu", "cpu-clock", "task-clock":
            report = self.get_report("diff", "old", "new", "--value", value)
            self.assertEqual((report["old"]["value"], report["new"]["value"]), ("cpu-clock", "cpu"))
            self.assertEqual(report["total"]["change"], 2 * MS)
            self.run_command("export", "new", "--base=old", "--value", value, "-o", "change.pb.gz")
            self.assertEqual(self.get_report("top", "change.pb.gz")["total"], 2 * MS)
        self.assertIn('no value "wall"', self.expect_error("diff", "old", "new", "--value=wall"))

    def test_times_of_different_quantities_have_no_common_scale(self):
        for name, value in ("old", "cpu"), ("new", "wall"):
            builder = CaptureBuilder(value)
            builder.add_sample(0, "a", weight=MS)
            self.write_capture(name, builder)
        self.assertEqual(self.run_gate(2)["comparison"], "shares")
        message = self.expect_error("diff", "old", "new", "--absolute", status=2)
        self.assertIn("cpu and wall", message)

    def test_percentages_of_signed_weights_refer_to_absolute_total(self):
        self.write_stacks("old", evict=-5000, fill=5000)
        self.write_stacks("new", evict=-5000, fill=7500)
        report = self.run_gate(2, "--sample-weight=0", status=4)
        self.assertEqual((report["rows"][0]["name"], report["total"]["percent"]), ("fill", 25))
        self.assertIn(
            "-50.0% -40.0% +10.0 -50.0% -40.0% +10.0 evict",
            self.get_normalized_lines("diff", "old", "new", "--normalize", "--sample-weight=0"),
        )
        self.run_command("export", "new", "--base=old", "--normalize", "-o", "change.pb.gz")
        self.assertEqual(self.get_report("top", "change.pb.gz")["reference_total"], 12_500)

    def test_noise_of_signed_weights_includes_canceled_samples(self):
        self.write_stacks("old", evict=-5000, fill=5001)
        self.write_stacks("new", evict=-4950, fill=5051)
        self.assertEqual(self.run_gate(0)["noise"], "unknown")
        report = self.run_gate(0, "--sample-weight=1")
        self.assertEqual((report["total"]["change"], report["gate_status"]), (100, "undecided"))
        self.write_stacks("new", evict=-4500, fill=5501)
        self.run_gate(0, "--sample-weight=1", status=4)

    def test_rare_function_is_insignificant_in_runs_with_unknown_noise(self):
        for name, count in ("a", 200_000_001), ("b", 210_000_001):
            self.write_stacks(name, parse=count)
        self.write_stacks("c", parse=205_000_001, rare=750_001)
        report = self.get_report("diff", "--old=a", "--old=b", "--new=c")
        self.assertEqual([row["self"]["significant"] for row in report["rows"]], [False] * 3)

    def test_no_live_memory_passes_only_if_filters_match_an_allocation(self):
        for name in "old", "new", "leaking":
            builder = CaptureBuilder("alloc_space", "bytes", period=1)
            builder.add_sample(0, "parse", weight=64, serial=1, size=64)
            builder.add_sample(1, "cache", weight=64, serial=2, size=64)
            for serial in [1] if name == "leaking" else [1, 2]:
                builder.add_free(2, serial)
            self.write_capture(name, builder)
        self.assertEqual(self.run_gate(2, "--live", "--focus=parse")["gate_status"], "passed")
        message = self.expect_error("diff", "old", "new", "--live", "--focus=misspelled")
        self.assertIn("no allocation of OLD or NEW passes the filters", message)
        lines = self.get_normalized_lines("diff", "old", "leaking", "--live")
        self.assertIn("from 0) in total", lines[0])

    def test_equal_durations_suggest_normalize(self):
        for name, last_ms in ("old", 30_000), ("new", 30_010), ("longer", 33_000):
            builder = CaptureBuilder()
            builder.add_sample(0, "a")
            builder.add_sample(last_ms, "a")
            self.write_capture(name, builder)
        self.assertIn(b"use --normalize", self.run_command("diff", "old", "new").stderr)
        self.assertEqual(self.run_command("diff", "old", "new", "--normalize").stderr, b"")
        self.assertEqual(self.run_command("diff", "old", "longer").stderr, b"")

    def test_caller_of_shared_callee_sorts_first(self):
        self.write_stacks("old", load_hash=701, save_hash=100)
        self.write_stacks("new", load_hash=740, save_hash=800)
        rows = self.get_report("diff", "old", "new")["rows"]
        self.assertEqual([row["name"] for row in rows], ["save", "hash", "main", "load"])

    def test_runs_are_tested_at_critical_value_of_t_distribution(self):
        # The two-sided 1% values for 4 and 5 degrees of freedom, from published tables.
        for old_offsets, critical_value in ([-1, 0, 1], 4.604), ([-1, 0, 0, 1], 4.032):
            old_count, deviation = len(old_offsets), 50_000
            pooled_variance = 4 * deviation**2 / (old_count + 3 - 2)
            margin = critical_value * (pooled_variance * (1 / old_count + 1 / 3)) ** 0.5
            old_runs = self.write_runs("old", [1_000_000 + deviation * k for k in old_offsets])
            for factor, status in (1.002, 4), (0.998, 0):
                mean = 1_000_000 + round(factor * margin)
                new_runs = self.write_runs("new", [mean - deviation, mean, mean + deviation])
                options = *old_runs, *new_runs, "--fail-above=2"
                report = self.get_report("diff", *options, status=status)
                self.assertAlmostEqual(report["resolution"], margin / 10_000, 1)
                self.assertEqual((report["total"]["old"], report["total"]["new"]), (1e6, mean))
            self.assertEqual((report["noise"], report["old"]["runs"]), ("runs", old_count))
            self.assertGreater(report["runs_needed"], old_count)

    def test_runs_without_variance_must_still_exceed_sampling_noise(self):
        runs = self.write_runs("old", [10, 10, 10]) + self.write_runs("new", [11, 11, 11])
        report = self.get_report("diff", *runs, "--fail-above=2")
        self.assertEqual(report["gate_status"], "undecided")

    def test_function_missing_from_one_run_counts_as_zero(self):
        self.write_stacks("a", parse=10, rare=3)
        self.write_stacks("b", parse=20)
        rows = self.get_report("diff", "--old=a", "--old=b", "--new=b", "--new=a")["rows"]
        means = {row["name"]: (row["total"]["old"], row["total"]["new"]) for row in rows}
        self.assertEqual(means, {"main": (16.5, 16.5), "parse": (15, 15), "rare": (1.5, 1.5)})

    def test_markdown_has_status_and_names_as_code_spans(self):
        self.write_file("old", "a|`b`<img>@user 5000\nemit 5000\n")
        self.write_file("new", "a|`b`<img>@user 6500\nemit 5001\n")
        options = "--markdown", "--fail-above=5"
        lines = self.get_output("diff", "old", "new", *options, status=4).splitlines()
        self.assertIn("**Regression:** `` a|`b`<img>@user `` increased by 15.0%", lines[0])
        self.assertIn(
            r"| `` a\|`b`<img>@user `` | 5,000 | 6,500 | +1,500 (+15.0%) | +1,500 (+15.0%) |", lines
        )
        self.assertIn(r"| `emit` | 5,000 | 5,001 | +1 (\~+0.0%) | +1 (\~+0.0%) |", lines)

    def test_markdown_reports_damaged_input(self):
        builder = CaptureBuilder()
        builder.add_sample(0, "a")
        self.write_file("old", builder.to_bytes())
        self.write_file("new", builder.to_bytes()[:-1])
        self.assertNotIn("damaged", self.get_output("diff", "old", "old", "--markdown"))
        self.assertIn("damaged", self.get_output("diff", "old", "new", "--markdown", status=3))

    def test_conflicting_arguments_are_usage_errors(self):
        self.write_stacks("a", parse=1)
        for arguments, expected in {
            "": "missing operands",
            "--old a": "missing --new",
            "--old a --new a a": "unexpected operand 'a'",
            "--old a --old a --new a": "--old a is repeated",
            "a a --normalize --absolute": "conflicts",
            "a a --markdown --json": "conflicts",
            "a a --fail-inconclusive": "requires --fail-above",
        }.items():
            self.assertIn(expected, self.expect_error("diff", *arguments.split(), status=2))


if __name__ == "__main__":
    unittest.main()
