"""Tests --csv, and the source positions in `export --format samples`."""

import csv
import json

from convert.firefox_import import make_processed, make_thread
from support.command import CommandTest

FOLDED = "main (app.py:1);work (app.py:2) 5.5\nmain (app.py:1) 2\n"


class CsvTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write_file("in", FOLDED)

    def get_cells(self, columns, *arguments, **options):
        """Returns the space-separated `columns` of each row, joined by spaces."""
        output = self.run_command(*arguments, "--csv", **options).stdout.decode()
        header, *rows = csv.reader(output.splitlines(), strict=True)
        rows = [dict(zip(header, row, strict=True)) for row in rows]
        return [" ".join(row[column] for column in columns.split()) for row in rows]

    def test_top_has_exact_weights_and_their_unit(self):
        actual = self.get_cells("name file self total value unit", "top", "in")
        expected = ["work app.py 5.5 5.5 samples count", "main app.py 2 7.5 samples count"]
        self.assertEqual(actual, expected)

    def test_all_rows_are_written_without_limit(self):
        self.write_file("in", "".join(f"f{i} 1\n" for i in range(300)))
        self.assertEqual(len(self.get_cells("name", "top", "in")), 300)
        self.assertEqual(len(self.get_cells("name", "tree", "in")), 301)
        self.assertEqual(len(self.get_cells("name", "callers", "f", "in")), 600)
        self.assertEqual(len(self.get_cells("name", "diff", "in", "in")), 300)
        self.assertEqual(len(self.get_cells("name", "top", "in", "--limit", 7)), 7)

    def test_tree_links_each_node_to_its_parent(self):
        self.write_file("in", "a;b;c 4\na;d 2\ne 1\n")
        expected = ["1  0 Root 7", "2 1 1 a 6", "3 2 2 b 4", "4 3 3 c 4", "5 2 2 d 2", "6 1 1 e 1"]
        self.assertEqual(self.get_cells("id parent depth name total", "tree", "in"), expected)

    def test_callers_has_a_row_for_each_relation(self):
        self.write_file("in", "a;f;b 4\na;f 1\n")
        expected = ["f self f 1", "f total f 5", "f caller a 5", "f callee b 4"]
        actual = self.get_cells("function relation name weight", "callers", "f", "in")
        self.assertEqual(actual, expected)

    def test_source_has_the_text_of_each_line(self):
        self.write_file("app.py", 'work()\n\tprint("a, b")\n')
        arguments = "source", "work", "in", "--source-path", "."
        actual = self.get_cells("function line self text", *arguments)
        self.assertEqual(actual, ['work 2 5.5 print("a, b")'])

    def test_timeline_includes_empty_buckets(self):
        self.write_file("in", json.dumps(make_processed(make_thread())))
        actual = self.get_cells("start_ns total name self", "timeline", "in", "--step", "2ms")
        expected = ["0 3 main 2", "2000000 4 work 4", "4000000 0  0", "6000000 8 [No stack] 8"]
        self.assertEqual(actual, expected)

    def test_diff_has_both_sides_and_keeps_its_exit_status(self):
        self.write_file("old", "a 1000\nb 1000\n")
        self.write_file("new", "a 3000\nb 1000\n")
        columns = "name self_old self_new self_percent self_points self_significant"
        options = "--sample-weight", 1, "--absolute", "--fail-above", 5
        actual = self.get_cells(columns, "diff", "old", "new", *options, status=4)
        self.assertEqual(actual, ["a 1000 3000 100 25 true", "b 1000 1000 0 -25 false"])

    def test_text_is_never_a_formula_and_numbers_stay_numbers(self):
        names = [b"=1+1", b"+a", b"-[A b]", b"@a", b"'a", b'a,"b"', b"a\x1b\xff"]
        self.write_file("in", b"".join(b"%s %d\n" % (name, i - 9) for i, name in enumerate(names)))
        expected = ["'=1+1", "'+a", "'-[A b]", "'@a", "''a", 'a,"b"', "a\\x1b\\xff"]
        expected = [f"{name} {i - 9}" for i, name in enumerate(expected)]
        self.assertEqual(self.get_cells("name self", "top", "in"), expected)

    def test_conflicting_output_options_are_rejected(self):
        for arguments in [["top", "in", "--json"], ["diff", "in", "in", "--markdown"]]:
            self.assertIn("conflicts", self.expect_error(*arguments, "--csv", status=2))

    def test_exported_samples_have_file_line_and_module(self):
        thread = make_thread()
        thread["funcTable"]["resource"] = [0, -1]
        thread["resourceTable"] = {"lib": [0]}
        self.write_file("in", json.dumps(make_processed(thread, libs=[{"path": "/bin/app"}])))
        output = self.run_command("export", "in", "--format", "samples", "-o", "-").stdout
        expected = [
            {"functions": ["work"], "file": "/src/app.js", "line": 10},
            {"functions": ["main"], "module": "/bin/app"},
        ]
        self.assertEqual(json.loads(output.splitlines()[0])["stack"], expected)
