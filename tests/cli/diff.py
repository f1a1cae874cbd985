"""Tests `diff`: symbol matching across builds, and the comparison of shares."""

import collections
import random
import statistics
import unittest

from cli.captures import MS, CaptureBuilder, CaptureTest, Function


def build_capture(weights):
    """`weights` maps a frame to its sample count. Each frame is a leaf that main calls."""
    builder = CaptureBuilder("samples", "count")
    for frame, weight in weights.items():
        builder.add_sample(0, "main", frame, weight=weight)
    return builder


class DiffTest(CaptureTest):
    def get_rows(self, *arguments, **options):
        return self.get_report("diff", *arguments, **options)["rows"]

    def get_significant(self, *arguments):
        """Returns the names of the rows whose self or total share changed significantly."""
        rows = self.get_rows(*arguments, "--normalize")
        return {r["name"] for r in rows if r["self"]["significant"] or r["total"]["significant"]}

    def get_matched_weights(self, old, new, *options):
        """Returns the sorted (old, new) self weights of the rows, which show what was matched."""
        self.write_capture("old", build_capture(old))
        self.write_capture("new", build_capture(new))
        self_deltas = [row["self"] for row in self.get_rows("old", "new", *options)]
        return sorted((s["old"], s["new"]) for s in self_deltas if s["old"] or s["new"])

    def test_normalize_compares_percentages_instead_of_weights(self):
        self.write_file("old", "main;a 600\nmain;b 300\nmain;removed 100\n")
        self.write_file("new", "main;a 6000\nmain;b 3500\nmain;added 500\n")
        points = {row["name"]: row["self"]["points"] for row in self.get_rows("old", "new")}
        self.assertEqual(points, {"removed": -10, "added": 5, "b": 5, "a": 0, "main": 0})
        lines = self.get_normalized_lines("diff", "old", "new", "--normalize")
        self.assertEqual(lines[0], "Comparing shares of the total")
        self.assertEqual(lines[5], "10.0% · -10.0 10.0% · -10.0 removed")

    def test_increase_sorts_before_equal_decrease(self):
        self.write_file("old", "emit 5000\nparse 5000\n")
        self.write_file("new", "emit 5000\nparse 6500\n")
        rows = self.get_rows("old", "new", "--normalize")
        self.assertEqual([row["name"] for row in rows], ["parse", "emit"])

    def test_insignificant_change_is_marked_and_passes_threshold(self):
        self.write_file("old", "a 50\nb 50\n")
        self.write_file("new", "a 58\nb 42\n")
        self.assertIn(
            "50.0% 58.0% ~+8.0 50.0% 58.0% ~+8.0 a",
            self.get_normalized_lines("diff", "old", "new", "--normalize", "--fail-above", 1),
        )

    def test_resolution_matches_two_proportion_z_test(self):
        self.write_file("old", "a 5000\nb 5000\n")
        z = statistics.NormalDist().inv_cdf(1 - 0.01 / 2 / 2)  # two rows, two tails
        expected = 100 * z * (2 * 0.25 / 10_000) ** 0.5
        report = self.get_report("diff", "old", "./old", "--normalize")
        self.assertAlmostEqual(report["resolution"], expected, 2)
        self.write_file("few", "a 50\nb 50\n")
        process = self.run_command("diff", "old", "few", "--normalize", "--fail-above", 2)
        self.assertIn(b"too few samples", process.stderr)

    def test_regression_above_threshold_exits_with_4(self):
        self.write_file("old", "main;a 50000\nmain;b 50000\n")
        self.write_file("new", "main;a 55000\nmain;b 45000\n")
        command = "diff", "old", "new", "--normalize", "--fail-above"
        self.assertIn(
            "a increased by 5.0 percentage points", self.expect_error(*command, 4.9, status=4)
        )
        self.assertEqual(self.get_report(*command, 0, status=4)["over_limit"], ["a"])
        self.assertEqual(self.get_report(*command, 5)["over_limit"], [])
        self.run_command("diff", "old", "new")

    def test_threshold_applies_to_total_weight_except_of_renamed_caller(self):
        def format_stacks(root, callee_weight):
            return (
                "".join(f"{root};load;f{i} {callee_weight}\n" for i in range(10))
                + f"{root};other 50000\n"
            )

        self.write_file("old", format_stacks("main", 5000))
        self.write_file("slower", format_stacks("main", 7000))
        self.write_file("renamed", format_stacks("start", 5000))
        for comparison in "--normalize", "--absolute":
            options = comparison, "--fail-above", 3
            self.assertIn(
                "load increased", self.expect_error("diff", "old", "slower", *options, status=4)
            )
            self.run_command("diff", "old", "renamed", *options)

    def test_threshold_fails_on_empty_profile(self):
        self.write_file("old", "a 1\n")
        self.write_capture("empty", CaptureBuilder())
        for arguments in ["old", "empty"], ["--old=old", "--new=./old", "--new=empty"]:
            self.assertIn(
                "empty has no samples", self.expect_error("diff", *arguments, "--fail-above", 1)
            )
        self.assertIn("weight of OLD is 0", self.expect_error("diff", "old", "old", "--focus=x"))

    def test_export_rejects_empty_side(self):
        self.write_file("old", "a 1\n")
        self.write_capture("empty", CaptureBuilder())
        for output in "change.pb.gz", "change.html":
            for new, base in ("old", "empty"), ("empty", "old"):
                message = self.expect_error("export", new, "--base", base, "-o", output)
                self.assertIn("empty has no samples", message)
        self.write_file("new", "b 1\n")
        options = "--base=old", "--normalize", "--focus=a", "-o", "change.pb.gz"
        self.assertIn("weight of NEW is 0", self.expect_error("export", "new", *options))

    def test_many_functions_give_no_false_positive(self):
        rng = random.Random(2)
        stacks = [f"main;g{i % 40};f{i}" for i in range(2000)]
        frequencies = [1 / (i + 1) for i in range(2000)]

        def write_profile(name, count):
            counts = collections.Counter(rng.choices(stacks, frequencies, k=count))
            return self.write_file(name, "".join(f"{stack} {n}\n" for stack, n in counts.items()))

        for old, new in [(20_000, 20_000)] * 6 + [(100_000, 500), (300, 100_000)]:
            self.assertEqual(
                self.get_significant(write_profile("old", old), write_profile("new", new)), set()
            )
        write_profile("old", 20_000)
        frequencies[9] *= 2
        self.assertIn("f9", self.get_significant("old", write_profile("new", 20_000)))

    def test_significance_depends_on_sample_count_not_weight(self):
        def write_profile(name, counts, outlier_ms=0):
            builder = CaptureBuilder("cpu")
            for leaf, count in counts.items():
                for _ in range(count):
                    builder.add_sample(0, leaf, weight=MS)
            if outlier_ms:
                builder.add_sample(0, "a", weight=outlier_ms * MS)
            return self.write_capture(name, builder)

        write_profile("old", dict(a=500, b=500))
        self.assertEqual(
            self.get_significant("old", write_profile("new", dict(a=520, b=480))), set()
        )
        self.assertEqual(
            self.get_significant("old", write_profile("new", dict(a=1000, b=500))), {"a", "b"}
        )
        self.assertEqual(
            self.get_significant("old", write_profile("new", dict(a=500, b=500), outlier_ms=500)),
            set(),
        )

    def test_sample_weight_is_common_divisor_or_option_for_folded_stacks(self):
        rng = random.Random(3)

        def write_profile(name, frequencies, get_period):
            sums = collections.Counter()
            for i in rng.choices(range(len(frequencies)), frequencies, k=10_000):
                sums[i] += get_period()
            return self.write_file(name, "".join(f"main;f{i} {n}\n" for i, n in sums.items()))

        for stack_count, get_period, options in [
            (3, lambda: 250_000, ["--sample-weight=250000"]),
            (20, lambda: 10, []),
            (3000, lambda: 10_101_010, []),
            (3000, lambda: rng.randrange(600_000, 900_000), ["--sample-weight=760000"]),
        ]:
            frequencies = [1 / (i + 1) for i in range(stack_count)]
            write_profile("old", frequencies, get_period)
            write_profile("new", frequencies, get_period)
            self.assertEqual(self.get_significant("old", "new"), set())
            self.assertEqual(self.get_significant("old", "new", *options), set())
            frequencies[1] *= 1.5
            write_profile("new", frequencies, get_period)
            self.assertIn("f1", self.get_significant("old", "new", *options))

    def test_aggregated_time_counts_one_observation_per_period(self):
        for period, expected in (100 * MS, set()), (MS, {"a", "b"}):
            for name, time in ("old", 4000 * MS), ("new", 6000 * MS):
                builder = CaptureBuilder("cpu", period=period)
                builder.add_sample(None, "a", weight=time)
                builder.add_sample(None, "b", weight=4000 * MS)
                self.write_capture(name, builder)
            self.assertEqual(self.get_significant("old", "new"), expected)

    def test_heap_profile_counts_one_observation_per_period(self):
        for period, expected in (1 << 19, set()), (1 << 10, {"a", "b"}):
            for name, size in ("old", 4 << 20), ("new", 6 << 20):
                builder = CaptureBuilder("alloc_space", "bytes", period)
                builder.add_sample(0, "a", weight=size)
                builder.add_sample(0, "b", weight=4 << 20)
                self.write_capture(name, builder)
            self.assertEqual(self.get_significant("old", "new"), expected)

    def test_functions_match_when_lines_and_directories_change(self):
        old = {
            Function("init", "/a/x.c", 5): 1,
            Function("init", "/a/y.c", 5): 2,
            Function("f", "/a/x.c", 9): 3,
        }
        new = {
            Function("init", "/b/y.c", 7): 20,
            Function("init", "/b/x.c", 1): 10,
            Function("f", "/b/z.c", 2): 30,
        }
        self.assertEqual(self.get_matched_weights(old, new), [(1, 10), (2, 20), (3, 30)])
        self.assertEqual(
            self.get_matched_weights(old, new, "--by", "file"), [(0, 30), (2, 20), (4, 10)]
        )

    def test_many_functions_match_by_name_and_file(self):
        old = {Function(f"f{i % 50}", f"/a/{i // 50}.c", i + 1): i + 1 for i in range(100)}
        new = {function._replace(line=7): 10 * weight for function, weight in old.items()}
        old[Function("moved.isra.0", "/a/x.c", 3)], new[Function("moved", "/b/x.c", 4)] = 101, 1010
        self.assertEqual(self.get_matched_weights(old, new), [(i, 10 * i) for i in range(1, 102)])

    def test_closures_match_by_line_shift_of_adjacent_functions(self):
        def make_closure(line, name="closure"):
            return Function(name, "app.js", line)

        old = {
            make_closure(5, "named"): 1,
            make_closure(10): 2,
            make_closure(20): 3,
            make_closure(35): 4,
        }
        new = {make_closure(15, "named"): 10, make_closure(20): 20, make_closure(45): 40}
        self.assertEqual(self.get_matched_weights(old, new), [(1, 10), (2, 20), (3, 0), (4, 40)])
        self.assertEqual(
            self.get_matched_weights(
                {make_closure(10): 1, make_closure(20): 2},
                {make_closure(20): 10, make_closure(30): 20},
            ),
            [(1, 10), (2, 20)],
        )

    def test_matching_ignores_compiler_suffixes(self):
        old = {"f.constprop.0": 1, "m::g::h0123456789abcdef": 2, "pkg.part.Old": 3}
        new = {"f.isra.1": 10, "m::g::hfedcba9876543210": 20, "pkg.part.New": 30}
        self.assertEqual(self.get_matched_weights(old, new), [(0, 30), (1, 10), (2, 20), (3, 0)])

    def test_unsymbolized_addresses_compare_only_within_one_build(self):
        def write_profile(name, build_id, offset):
            builder = build_capture({"named": 1000})
            builder.add_sample(
                0, "main", builder.add_stripped_module("/bin/app", build_id) + offset, weight=1000
            )
            return self.write_capture(name, builder)

        write_profile("old", "aa", 16)
        self.assertEqual(len(self.get_significant("old", write_profile("new", "aa", 32))), 2)
        self.assertEqual(self.get_significant("old", write_profile("new", "bb", 32)), set())
        self.assertIn(b"--by module", self.run_command("diff", "old", "new").stderr)

    def test_two_windows_of_one_capture_are_compared(self):
        builder = CaptureBuilder()
        for ms in range(300):
            builder.add_sample(ms, Function("closure", "app.js", 1 if ms < 200 else 9))
        self.write_capture("run", builder)
        rows = self.get_rows("run", "--old-to", "199ms", "--new-from", "200ms")
        self.assertEqual(
            [(r["line"], r["self"]["old"], r["self"]["new"]) for r in rows],
            [(9, 0, 100), (1, 200, 0)],
        )
        windows = "diff", "run", "--old-to", "199ms", "--new-from", "200ms"
        self.assertEqual(self.get_report(*windows)["comparison"], "shares")
        self.assertEqual(self.get_report(*windows, "--absolute")["total"]["percent"], -50)
        self.assertIn("missing operand NEW", self.expect_error("diff", "run", status=2))

    def test_different_default_values_unify_to_measured_value(self):
        for name in "old", "new":
            builder = CaptureBuilder("cpu")
            builder.add_sample(0, "a", weight=MS)
            builder.calls = [
                call for call in builder.calls if name == "new" or not call.startswith("note")
            ]
            self.write_capture(name, builder)
        self.assertEqual(self.get_report("top", "old")["value"], "samples")
        self.assertEqual(self.get_report("diff", "old", "new")["old"]["total"], MS)

    def test_window_warns_about_samples_without_timestamp(self):
        builder = CaptureBuilder()
        for ms in 0, 10, None:
            builder.add_sample(ms, "a")
        self.write_capture("run", builder)
        stderr = self.run_command("diff", "run", "--old-to=5ms", "--new-from=5ms").stderr
        self.assertEqual(stderr.count(b"samples without timestamps are excluded"), 1)

    def test_cpu_time_and_folded_counts_compare_shares_of_samples(self):
        builder = CaptureBuilder("cpu", period=MS)
        builder.add_sample(0, "a", weight=MS)
        self.write_capture("timed", builder)
        self.write_file("counted", "a 5\n")
        report = self.get_report("diff", "timed", "counted")
        self.assertEqual((report["value"], report["comparison"]), ("samples", "shares"))
        self.assertIn("no common scale", self.get_output("diff", "timed", "counted"))
        message = self.expect_error("diff", "timed", "counted", "--absolute", status=2)
        self.assertIn("sampling periods", message)

    def test_error_for_different_value_types_lists_values_of_both_sides(self):
        for name, value, unit in ("old", "cpu", "nanoseconds"), ("new", "alloc_space", "bytes"):
            builder = CaptureBuilder(value, unit)
            builder.add_sample(0, "a", weight=MS)
            self.write_capture(name, builder)
        self.assertIn(
            "the old side has the values samples, cpu (nanoseconds); "
            "the new side has samples, alloc_space (bytes)",
            self.expect_error("diff", "old", "new"),
        )


if __name__ == "__main__":
    unittest.main()
