"""Tests the viewer's responses with a base capture. Needs no browser."""

import json
import subprocess
import unittest
import urllib.request

from cli.captures import MS, CaptureBuilder, CaptureTest
from support.command import COMMAND

DIRECT_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ComparisonTest(CaptureTest):
    def start_server(self):
        """Serves the file "new" with the base "old"."""
        server = subprocess.Popen(
            [COMMAND, "serve", "new", "--base", "old"], cwd=self.directory, stdout=subprocess.PIPE
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        self.url = server.stdout.readline().decode().strip()

    def fetch_json(self, endpoint):
        with DIRECT_OPENER.open(self.url + endpoint) as response:
            return json.load(response)

    def get_frame_changes(self):
        flame = self.fetch_json("flame")
        return {flame["symbols"][node[1]]["name"]: node[6] for node in flame["nodes"]}

    def test_graph_table_and_command_agree_on_small_regression(self):
        stacks = "main;parse 301\nmain;layout 300\nmain;render 299\nmain;check {}\n"
        self.write_file("old", stacks.format(1))
        for count, expected in (8, False), (20, True):
            self.write_file("new", stacks.format(count))
            self.start_server()
            command_row = self.get_report("diff", "old", "new")["rows"][0]
            table_row = self.fetch_json("table")["rows"][0]
            self.assertEqual((command_row["name"], table_row["name"]), ("check", "check"))
            graph_change = self.get_frame_changes()["check"]
            for change in command_row["total"], table_row["totalChange"], graph_change:
                self.assertEqual(change["significant"], expected)

    def test_frame_sizes_of_signed_weights_do_not_cancel(self):
        self.write_file("old", "main;evict -500\nmain;fill 500\n")
        self.write_file("new", "main;evict -500\nmain;fill 1500\n")
        self.start_server()
        flame = self.fetch_json("flame")
        self.assertEqual(list(self.get_frame_changes()), ["Root", "main", "fill", "evict"])
        self.assertEqual(flame["sizes"][::2], [2, 2, 0.5 + 0.75, 0.5 + 0.25])
        self.assertEqual(flame["comparison"]["baseReferenceTotal"], "1000")

    def test_change_from_scaled_base_is_rounded(self):
        for name, period in ("old", MS), ("new", 3 * MS):
            builder = CaptureBuilder("samples", period=period)
            builder.add_sample(None, "work", weight=10)
            self.write_capture(name, builder)
        self.start_server()
        change = self.get_frame_changes()["work"]
        self.assertEqual((change["baseWeight"], change["amount"]), ("3", 7))

    def test_calls_response_has_total_of_base(self):
        self.write_file("old", "main;work 7\n")
        self.write_file("new", "main;work 9\n")
        self.start_server()
        key = self.fetch_json("table")["rows"][0]["key"]
        calls = self.fetch_json(f"calls?function={key}")
        self.assertEqual((calls["baseTotal"], calls["total"]), ("7", "9"))

    def test_stripped_base_gives_warning_and_no_false_regression(self):
        old, new = CaptureBuilder("samples", "count"), CaptureBuilder("samples", "count")
        old.add_sample(0, old.add_stripped_module("/bin/app", "aa") + 16, weight=860)
        new.add_sample(0, "parse", weight=860)
        for name, builder in ("old", old), ("new", new):
            builder.add_sample(0, "memcpy", weight=140)
            self.write_capture(name, builder)
        self.start_server()
        (warning,) = self.fetch_json("warnings")["warnings"]
        self.assertIn("86.0% of the old profile (the base) is in unnamed code", warning["text"])
        self.assertFalse(any(change["significant"] for change in self.get_frame_changes().values()))
        self.assertTrue(self.get_frame_changes()["parse"]["isUnmatched"])
        self.run_command("diff", "old", "new", "--normalize", "--fail-above=2")

    def test_recording_and_perf_import_are_compared_by_cpu_time(self):
        perf_import, recording = CaptureBuilder("cpu-clock:u"), CaptureBuilder("cpu")
        perf_import.calls = [call for call in perf_import.calls if not call.startswith("note")]
        recording.add_call("type", "alloc_space", "bytes")
        for name, builder, weight in ("old", perf_import, MS), ("new", recording, 3 * MS):
            builder.add_sample(0, "work", weight=weight)
            self.write_capture(name, builder)
        self.start_server()
        flame, capture = self.fetch_json("flame"), self.fetch_json("capture")
        self.assertEqual((flame["value"], flame["baseTotal"]), ("cpu", str(MS)))
        self.assertEqual(capture["valueTypes"], ["samples", "cpu"])
        self.assertEqual(self.fetch_json("flame?value=cpu")["baseTotal"], str(MS))
        self.assertEqual(self.fetch_json("flame?value=samples")["baseTotal"], "1")

    def test_captures_without_common_value_are_rejected_at_startup(self):
        self.write_file("old", "work 1\n")
        builder = CaptureBuilder("alloc_space", "bytes")
        builder.add_sample(0, "work", weight=8)
        self.write_capture("new", builder)
        message = self.expect_error("serve", "new", "--base", "old", timeout=60)
        self.assertIn("cannot compare samples with alloc_space", message)


if __name__ == "__main__":
    unittest.main()
