"""Tests the import of Chrome traces."""

import json

from convert.json_profiles import make_node, make_profile
from support.command import CommandTest


def make_event(phase, name, time, pid=1, tid=1, **members):
    return {**members, "ph": phase, "name": name, "ts": time, "pid": pid, "tid": tid}


def make_profile_events(pid, tid, name):
    """Returns a profile with samples of 10, 20 and 40 us in the function `name`."""
    nodes = [make_node(1, "(root)"), make_node(2, name, "a.js", 0, 0, parent=1)]
    first = {"cpuProfile": {"nodes": nodes, "samples": [2]}, "timeDeltas": [10]}
    second = {"cpuProfile": {"samples": [2, 2]}, "lines": [3, 4], "timeDeltas": [20, 40]}
    return [
        make_event("M", "thread_name", 0, pid, tid, args={"name": name + " thread"}),
        make_event("P", "Profile", 100, pid, tid, id="0x1", args={"data": {"startTime": 100}}),
        make_event("P", "ProfileChunk", 200, pid, 99, id="0x1", args={"data": first}),
        make_event("P", "ProfileChunk", 250, pid, 99, id="0x1", args={}),
        make_event("P", "ProfileChunk", 300, pid, 99, id="0x1", args={"data": second}),
    ]


class ChromeTraceTest(CommandTest):
    def write_json(self, document):
        return self.write_file("trace", json.dumps(document))

    def test_chunks_are_joined_by_pid_and_id_in_time_order(self):
        events = make_profile_events(1, 7, "page") + make_profile_events(2, 7, "worker")
        events.append(make_event("X", "span", 0, dur=5, args={"data": {"startTime": "text"}}))
        for document in [events, {"traceEvents": events[::-1]}]:
            path = self.write_json(document)
            self.assertEqual(
                self.get_top_weights(path), {"page": (70000, 70000), "worker": (70000, 70000)}
            )
            self.assertEqual(list(self.get_top_weights(path, "--thread", "page thread")), ["page"])
            rows = self.get_report("top", path, "--process", 2, "--by", "line")["rows"]
            self.assertEqual(
                [(row["line"], row["self"]) for row in rows[:2]], [(4, 40000), (3, 20000)]
            )

    def test_whole_profile_event_is_imported(self):
        event = make_event("I", "CpuProfile", 5, args={"data": {"cpuProfile": make_profile()}})
        self.assertEqual(self.get_top_weights(self.write_json([event]))["main"], (20000, 70000))

    def test_array_may_omit_closing_bracket(self):
        text = json.dumps(make_profile_events(1, 1, "f"))[:-1]
        for ending in ["", ",\n"]:
            path = self.write_file("trace", text + ending)
            self.assertEqual(self.get_top_weights(path), {"f": (70000, 70000)})

    def test_truncated_trace_gives_complete_chunks(self):
        events = make_profile_events(1, 1, "f")
        for document in [events, {"traceEvents": events}]:
            path = self.write_file("trace", json.dumps(document)[:-10])
            self.assertEqual(self.get_top_weights(path, status=3), {"f": (10000, 10000)})

    def test_spans_nest_by_time(self):
        events = [
            make_event("X", "inner", 2.5, dur=1.25),
            make_event("X", "first", 5, dur=2),
            make_event("X", "second", 5, dur=2),
            make_event("E", "", 10),
            make_event("B", "outer", -1),
            make_event("X", "other", 0, pid="GPU", tid="stream 7", dur=3),
            make_event("X", "Total", 0, tid=2, dur=9, args={"count": 1, "avg ms": 0}),
        ]
        path = self.write_json(events)
        process = self.run_command("export", path, "--format", "folded", "-o", "-")
        self.assertCountEqual(
            process.stdout.decode().splitlines(),
            ["outer 7750", "outer;inner 1250", "outer;first;second 2000", "other 3000"],
        )
        self.assertEqual(list(self.get_top_weights("trace", "--thread", "stream 7")), ["other"])

    def test_unmatched_spans_are_repaired_with_warning(self):
        events = [make_event("E", "", 0), make_event("B", "a", 1), make_event("X", "b", 2, dur=3)]
        path = self.write_json(events)
        self.assertEqual(self.get_top_weights(path), {"a": (1000, 4000), "b": (3000, 3000)})
        self.assertIn("were repaired: 2", self.expect_error("top", path, status=0))

    def test_limits_and_empty_trace_are_errors(self):
        for events, message in [
            ([make_event("M", "thread_name", 0)], "no samples and no spans"),
            ([make_event("B", "f", 0)] * 65536, "the nesting of spans"),
            ([make_event("X", "f", 0, pid, dur=1) for pid in range(4097)], "number of processes"),
        ]:
            self.assertIn(message, self.expect_error("top", self.write_json(events)))
