"""Tests the import of speedscope files."""

import json

from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared

FRAMES = [
    {"name": "main", "file": "app.py", "line": 3, "col": None},
    {"name": "work", "file": "app.py", "line": 10},
    {"name": "work", "file": "app.py", "line": 12},
    {"name": "CPU_TIME"},
]
SAMPLED_WEIGHTS = {"main": (10000000, 80000000), "work": (70000000, 70000000)}


def make_sampled(**members):
    profile = {"type": "sampled", "name": 'Thread 0x1F "encoder"', "unit": "seconds", "endValue": 1}
    stacks = {"samples": [[0, 1], [0], [0, 2]], "weights": [0.030000000000000002, 0.01, 0.04]}
    return {**profile, **stacks, **members}


def make_evented(events, unit="microseconds"):
    """`events` has a word for each event: its type, frame index, "@" and time."""
    events = [
        {"type": word[0], "frame": int(word[1]), "at": float(word[3:])} for word in events.split()
    ]
    return {"type": "evented", "name": "main thread", "unit": unit, "events": events}


def make_document(*profiles):
    schema = "https://www.speedscope.app/file-format-schema.json"
    return {"$schema": schema, "profiles": profiles, "shared": {"frames": FRAMES}}


class SpeedscopeImportTest(CommandTest):
    def write_profiles(self, *profiles):
        return self.write_file("in", json.dumps(make_document(*profiles)))

    def test_frames_merge_by_name_and_file_and_keep_lines(self):
        path = self.write_profiles(make_sampled())
        self.assertEqual(self.get_top_weights(path, "--value", "wall"), SAMPLED_WEIGHTS)
        rows = self.get_report("top", path, "--by", "line", "--value", "samples")["rows"]
        self.assertEqual({row["line"]: row["total"] for row in rows}, {3: 3, 10: 1, 12: 1})

    def test_key_order_and_schema_do_not_matter(self):
        document = make_document(dict(reversed(make_sampled().items())))
        del document["$schema"]
        text = json.dumps(dict(reversed(document.items())), indent=1)
        self.assertEqual(self.get_top_weights("-", input=text.encode()), SAMPLED_WEIGHTS)

    def test_each_profile_is_a_thread(self):
        other = make_sampled(name="other", unit="milliseconds", samples=[[1], []], weights=[5, 1])
        path = self.write_profiles(make_sampled(), other)
        for thread in ["encoder", 31]:
            self.assertEqual(self.get_top_weights(path, "--thread", thread), SAMPLED_WEIGHTS)
        self.assertEqual(self.get_top_weights(path, "--thread", "other")["work"], (5e6, 5e6))

    def test_unit_selects_value_type(self):
        for unit, value, weights, expected in [
            ("none", "samples", [1.5, 2, 0.25], (2, 3.75)),
            ("bytes", "space", [2**60 + 1, 2, 4], (2, 2**60 + 7)),
            ("nanoseconds", "wall", [1e-30, 2, 4], (2, 6)),
        ]:
            path = self.write_profiles(make_sampled(unit=unit, weights=weights))
            self.assertEqual(self.get_top_weights(path)["main"], expected)
            self.assertEqual(self.get_top_weights(path, "--value", value)["main"], expected)

    def test_events_give_time_with_each_frame_open(self):
        path = self.write_profiles(make_evented("O0@-1 O1@2 C1@4.5 C0@5 O1@9 C1@10"))
        self.assertEqual(self.get_top_weights(path), {"main": (3500, 6000), "work": (3500, 3500)})
        self.assertEqual(self.get_top_weights(path, "--from", "8us"), {"work": (1000, 1000)})
        self.assertEqual(self.expect_error("top", path, status=0), "")

    def test_irregular_events_are_repaired_with_warning(self):
        for events, expected in [
            ("O0@0 O1@2 C0@5 C1@6", {"main": (2, 5), "work": (4, 4)}),
            ("O0@0 O1@4 C1@3 C0@6", {"main": (6, 6)}),
            ("C1@0 O0@1 O1@2 C1@4", {"main": (1, 3), "work": (2, 2)}),
        ]:
            path = self.write_profiles(make_evented(events, "none"))
            self.assertEqual(self.get_top_weights(path), expected)
            self.assertIn("were repaired", self.expect_error("top", path, status=0))

    def test_dotnet_state_frame_becomes_label(self):
        path = self.write_profiles(make_evented("O0@0 O3@0 C3@2 C0@3"))
        self.assertEqual(self.get_top_weights(path), {"main": (3000, 3000)})
        self.assertEqual(
            self.get_top_weights(path, "--label", "state=CPU_TIME"), {"main": (2000, 2000)}
        )

    def test_truncated_file_gives_complete_samples(self):
        text = json.dumps(make_document(make_sampled()))
        for end_marker, expected in [
            ("0.01, 0.0", {"[frame 0]": (1, 2), "[frame 1]": (1, 1)}),
            ('"name": "wo', {"main": (1, 3), "[frame 1]": (1, 1), "[frame 2]": (1, 1)}),
        ]:
            path = self.write_file("in", text[: text.index(end_marker) + len(end_marker)])
            self.assertEqual(self.get_top_weights(path, "--value", "samples", status=3), expected)

    def test_invalid_profile_is_reported(self):
        for profile, status, message in [
            (make_sampled(samples=[[0], [4], [0]]), 1, "frame index is 4: expected less than 4"),
            (make_sampled(unit="hours"), 1, '"unit" is "hours"'),
            (make_sampled(weights=[1, 2]), 3, '"weights" is 2: expected 3'),
            (make_sampled(weights=[1, 1e300, 1]), 1, "a weight is 1e+300"),
            (make_sampled(samples=[[0] * 65536]), 1, "stack depth"),
            (make_evented("X0@0"), 1, "an invalid event"),
        ]:
            path = self.write_profiles(profile)
            self.assertIn(message, self.expect_error("top", path, status=status))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("speedscope")
        self.assertTrue(files)
        for path, expected in files:
            total, unit = expected["expected_weights"].split()[:2]
            scale = {"none": 1, "seconds": 10**9}[unit]
            weights = [weight for weight, _ in self.get_top_weights(path).values()]
            self.assertEqual(sum(weights), int(total) * scale)
            self.assertEqual(max(weights), int(expected["top_self_value"]) * scale)
