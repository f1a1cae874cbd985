"""Tests the import and export of folded stacks."""

import gzip
import json
import unittest
from collections import Counter
from decimal import Decimal

from support.command import SHARED, CommandTest, requires_shared


class FoldedTest(CommandTest):
    def get_weights(self, text, *arguments, **options):
        process = self.run_command(
            "top", self.write_file("in", text), "--json", "--limit", 0, *arguments, **options
        )
        rows = json.loads(process.stdout, parse_float=Decimal)["rows"]
        return {row["name"]: (row["self"], row["total"]) for row in rows}

    def export_folded(self, text, *arguments):
        arguments = self.write_file("in", text), *arguments, "-o", "-", "--format", "folded"
        return self.run_command("export", *arguments).stdout.decode()

    def test_recursive_function_counts_once_in_total(self):
        self.assertEqual(
            self.get_weights("A;B;A;D 50\n"), {"A": (0, 50), "B": (0, 50), "D": (50, 50)}
        )

    def test_py_spy_and_rbspy_frames_have_function_file_and_line(self):
        for frame, name, file in [
            ("run (app/main.py:%d)", "run", "app/main.py"),
            ("f(void (*)()) (lib (x86)/a.cc:%d)", "f(void (*)())", "lib (x86)/a.cc"),
            ("_load (<frozen importlib>:%d)", "_load", "<frozen importlib>"),
            ("block in work - lib/a - b.rb:%d", "block in work", "lib/a - b.rb"),
        ]:
            text = f"{frame % 3} 1\n{frame % 12} 2\n"
            self.assertEqual(self.get_weights(text), {name: (3, 3)})
            rows = self.get_report("top", "in", "--by", "line")["rows"]
            self.assertEqual(
                [(row["file"], row["line"], row["self"]) for row in rows],
                [(file, 12, 2), (file, 3, 1)],
            )

    def test_frames_without_file_and_line_are_not_split(self):
        names = ["f(a.c:3)", "f (a.c)", "thread (tid:12)", "get - localhost:80", "(a.py:3)"]
        self.assertCountEqual(self.get_weights(";".join(names) + " 1\n"), names)

    def test_frames_that_resemble_other_formats_are_folded_stacks(self):
        for name in ["@cache[key]: get", "job 12 1.5: step:", "<trace-query-result>"]:
            with self.subTest(name):
                weights = self.get_weights(f"{name} 5\nmain;work 7\n")
                self.assertEqual(weights, {name: (5, 5), "main": (0, 7), "work": (7, 7)})
        weights = self.get_weights("# perf version : 6.1\nmain;work 7\n")
        self.assertEqual(weights, {"main": (0, 7), "work": (7, 7)})

    def test_bottom_up_tree_splits_weight_by_caller(self):
        tree = self.get_report(
            "tree", self.write_file("in", "A;B 2\nA;B;C 3\nA;D;B 4\n"), "--bottom-up"
        )
        (root,) = [child for child in tree["children"] if child["name"] == "B"]
        self.assertEqual((root["self"], root["total"]), (6, 9))
        callers = {child["name"]: (child["self"], child["total"]) for child in root["children"]}
        self.assertEqual(callers, {"A": (2, 5), "D": (4, 4)})

    def test_large_and_fractional_counts_are_exact(self):
        weights = self.get_weights(f"a;b 16777216\na;b 1\nc {2**53 + 1}\nd -3\ne 1e3\n")
        self.assertEqual([weights[name][0] for name in "bcde"], [16777217, 2**53 + 1, -3, 1000])
        weights = self.get_weights("a;b c 1.5\na 0.1\na 0.2\nd 2.567\n")
        self.assertEqual(weights["a"], (Decimal("0.3"), Decimal("1.8")))
        self.assertEqual(weights["b c"], (Decimal("1.5"), Decimal("1.5")))

    def test_fractions_survive_merge_and_pprof_export(self):
        self.run_command("export", self.write_file("halves", "a 0.5\n"), "-o", "halves.pb.gz")
        self.assertEqual(self.export_folded("a 2\na 0.25\n", "halves.pb.gz"), "a 2.75\n")

    def test_names_with_special_characters_are_preserved(self):
        names = ["foo<(some_enum)0>::bar", "pkg.(*T[...]).f", "(anonymous namespace)::g", "{main}"]
        names += ["[ET_NET 0]", "timer #1", "</script>", 'a"b&c', "x\x01y", "größe"]
        self.assertEqual(
            self.get_weights("".join(f"{name} 1\n" for name in names)), dict.fromkeys(names, (1, 1))
        )

    def test_line_endings_blanks_and_encodings_are_accepted(self):
        clean = "größe;b 1\ngröße;c d 2\n"
        expected = {"größe": (0, 3), "b": (1, 1), "c d": (2, 2)}
        texts = [clean[:-1], clean.replace("\n", "\r\n"), clean.replace("\n", " \t\n\n")]
        texts += [clean.replace("\n", "\r"), clean.replace("\n", "\r\r\n")]
        texts += [f"# total 3\n{clean}", clean.replace(" 1", "\t1"), clean.replace(" 1", ";  1")]
        texts += ["".join(f"\ufeff{line}" for line in clean.splitlines(True))]
        texts += [
            f"\ufeff{clean}".encode(f"utf-{kind}") for kind in ("8", "16-le", "16-be", "32-le")
        ]
        for text in texts:
            with self.subTest(text):
                self.assertEqual(self.get_weights(text), expected)

    def test_lines_without_count_are_skipped_with_warning(self):
        self.assertEqual(self.get_weights("a;b 1\nno count\na;b 2\na;b\n")["b"], (3, 3))
        self.assertIn(
            b"2 lines without a count, the first at line 2", self.run_command("top", "in").stderr
        )

    def test_truncated_last_line_is_damage(self):
        self.assertEqual(self.get_weights("a;b 1\na;", status=3)["b"], (1, 1))
        stored = gzip.compress(b"a;b 1\na;b 123\n", compresslevel=0)
        self.assertEqual(
            self.get_weights(stored[: stored.index(b"123") + 2], status=3)["b"], (1, 1)
        )

    def test_invalid_counts_and_diffs_are_rejected(self):
        for text, message in [
            ("a;b 1 2\na 3 4\n", "two-column diff"),
            ("a;b 1\na;b 1,234\n", "byte 6: line 2: the count 1,234 has a comma"),
            (f"a;b {2**63}\n", "does not fit in 64 bits"),
            (f"a;b {2**62}\na 0.5\n", "does not fit in 64 bits"),
            ("a;" * 65536 + " 1\n", "limit of 65535"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.expect_error("top", self.write_file("in", text)))

    def test_deep_stack_round_trips(self):
        text = ";".join(f"function{i % 100}" for i in range(10000)) + " 1\n"
        self.assertEqual(self.export_folded(text), text)

    def test_export_merges_stacks_and_can_be_imported(self):
        self.assertEqual(self.export_folded("a;b 1\na;b 2\n"), "a;b 3\n")
        self.assertEqual(
            self.get_weights(self.export_folded(" #private 2\n")), {"#private": (2, 2)}
        )
        self.assertEqual(
            self.get_weights(self.export_folded("worker 1 5\nidle 1\n", "--ignore", "idle")),
            {"worker 1": (5, 5)},
        )

    @requires_shared
    def test_public_files_match_recount(self):
        for path in (SHARED / "captures/public/folded").iterdir():
            with self.subTest(path.name):
                if "diff" in path.name:
                    self.assertIn("two-column diff", self.expect_error("top", path))
                    continue
                self_weights, total_weights = Counter(), Counter()
                for line in path.read_text(
                    "utf-16" if "utf16" in path.name else "utf-8"
                ).splitlines():
                    stack, _, count = line.rpartition(" ")
                    stack = stack.rstrip("; ")
                    if count[:1].isdigit():
                        self_weights[stack.split(";")[-1]] += Decimal(count)
                        total_weights.update(dict.fromkeys(stack.split(";"), Decimal(count)))
                self.assertEqual(
                    self.get_weights(path.read_bytes()),
                    {name: (self_weights[name], total_weights[name]) for name in total_weights},
                )


if __name__ == "__main__":
    unittest.main()
