"""Exports of the capture that write_capture.c generates: pprof, folded stacks and raw samples."""

import json
import subprocess
import sys
import unittest

from pprof_files import PPROF, DecodedProfile, get_last, requires_pprof
from support.command import BUILD, COMMAND, ROOT, CommandTest

EPOCH = 1700000000000000001
PROGRAM_BASE = 0x400000


class ExportTest(CommandTest):
    def setUp(self):
        super().setUp()
        for name, arguments in ("cpu.stz", []), ("heap.stz", ["allocations"]):
            program = BUILD / "tests/convert/convert_write_capture"
            self.write_file(name, subprocess.check_output([program, *arguments]))

    def export_bytes(self, format_name, *arguments):
        return self.run_command("export", *arguments, "-o", "-", "--format", format_name).stdout

    def export_pprof(self, *arguments):
        content = self.export_bytes("pprof", *arguments)
        self.assertEqual(content[:2], b"\x1f\x8b")
        return DecodedProfile(content)

    def find_sample_by_leaf(self, profile, name):
        (sample,) = [
            candidate
            for candidate in profile.message["sample"]
            if profile.get_frame_names(candidate)[-1] == name
        ]
        return sample

    def test_tables_meet_requirements_of_strict_readers(self):
        for profile in (
            self.export_pprof("heap.stz"),
            self.export_pprof("heap.stz", "--split-inlined"),
        ):
            self.assertEqual(profile.message["string"][0], "")
            for table in profile.mappings, profile.functions, profile.locations:
                self.assertEqual(list(table), list(range(1, len(table) + 1)))
            self.assertTrue(all(profile.lines.values()))
            for sample in profile.message["sample"]:
                self.assertEqual(len(sample["value"]), len(profile.types))
                keys = [key for key, _ in profile.get_labels(sample)]
                self.assertEqual(len(keys), len(set(keys)))
                self.assertTrue(all(label["text"] or label["unit"] for label in sample["label"]))
            for function in profile.functions.values():
                self.assertNotEqual(function["name"], function["system_name"])

    def test_header_has_types_period_and_time_range(self):
        profile = self.export_pprof("cpu.stz", "--from", "100ns")
        self.assertEqual(profile.types[0], ("samples", "count"))
        self.assertEqual(profile.types[-1], ("cpu_clock", "nanoseconds"))
        self.assertEqual(profile.get_string(profile.message, "default_type"), "cpu_clock")
        self.assertEqual(
            profile.get_value_type(get_last(profile.message, "period_type")), ("cpu", "nanoseconds")
        )
        numbers = [get_last(profile.message, name) for name in ("period", "time", "duration")]
        self.assertEqual(numbers, [1000, EPOCH + 200, 800])

    def test_sample_has_inline_frames_lines_and_labels(self):
        profile = self.export_pprof("cpu.stz")
        sample = self.find_sample_by_leaf(profile, "f<[u8; 2]>")
        self.assertEqual((sample["value"][0], sample["value"][-1]), (2, 2000))
        leaf, caller = sample["location"]
        self.assertEqual(
            profile.lines[leaf],
            (
                ("f<[u8; 2]>", "inner.h", 41, 7),
                ("mid", "mid.h", 31, 7),
                ("outer(int)", "outer.cc", 21, 7),
            ),
        )
        addresses = [get_last(profile.locations[id], "address") for id in (leaf, caller)]
        self.assertEqual(addresses, [PROGRAM_BASE + 0x110, PROGRAM_BASE + 0xFF])
        self.assertEqual(
            dict(profile.get_labels(sample)),
            {"_pprof::base": "mine", "retries": 0, "pid": 10, "thread": "worker", "tid": 11},
        )
        self.assertIn("_Z5outeri", profile.message["string"])

    def test_split_inlined_writes_one_location_per_function(self):
        profile = self.export_pprof("cpu.stz", "--split-inlined")
        self.assertEqual({len(lines) for lines in profile.lines.values()}, {1})
        names = profile.get_frame_names(self.find_sample_by_leaf(profile, "f<[u8; 2]>"))
        self.assertEqual(names, ["main", "outer(int)", "mid", "f<[u8; 2]>"])

    def test_mappings_contain_their_locations_and_program_is_first(self):
        profile = self.export_pprof("cpu.stz")
        mappings = [
            (
                profile.get_string(row, "path"),
                profile.get_string(row, "build_id"),
                *row["offset"],
                *row["has_functions"],
            )
            for row in profile.mappings.values()
        ]
        self.assertEqual(
            mappings, [("/bin/program", "abcd", 0x2000, 1), ("/lib/libc.so.6", "abcd", 0x2000, 1)]
        )
        for location in profile.locations.values():
            address = get_last(location, "address")
            containing_ids = [
                id
                for id, row in profile.mappings.items()
                if row["start"][0] <= address < row["limit"][0]
            ]
            self.assertEqual(location["mapping"], containing_ids)

    def test_names_and_weights_match_top(self):
        actual = self.get_top_weights("cpu.stz")
        actual["jitted (guessed)"] = actual.pop("jitted")
        self.assertEqual(self.export_pprof("cpu.stz").compute_top_weights(-1), actual)
        self.assertEqual(len([name for name in actual if name.startswith(("twin", "bad"))]), 4)
        self.assertEqual((actual["GC"], actual["[Truncated]"]), ((1000, 1000), (0, 1000)))

    def test_heap_profile_has_four_types_and_class_labels(self):
        profile = self.export_pprof("heap.stz")
        names = [name for name, _ in profile.types[-4:]]
        self.assertEqual(names, ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"])
        (sample,) = [candidate for candidate in profile.message["sample"] if candidate["value"][-4]]
        self.assertEqual(sample["value"][-4:], [3, 96, 2, 64])
        self.assertIn(("class", "Order"), profile.get_labels(sample))
        before_free = self.export_pprof("heap.stz", "--to", "2500ns")
        self.assertEqual(before_free.compute_top_weights(-1), {"main": (96, 96)})

    def test_reimported_export_has_same_weights(self):
        first = self.write_file(
            "first.pb.gz", self.export_bytes("pprof", "heap.stz", "--split-inlined")
        )
        before, after = DecodedProfile(first.read_bytes()), self.export_pprof(first)
        self.assertEqual(after.types, before.types)
        for index in range(len(before.types)):
            self.assertCountEqual(
                after.compute_top_weights(index).values(),
                before.compute_top_weights(index).values(),
            )

    def test_folded_export_escapes_names_and_marks_guesses(self):
        lines = self.export_bytes("folded", "cpu.stz", "--value", "samples").decode().splitlines()
        self.assertEqual(len(lines), 9)
        for line in (
            "main;outer(int);mid;f<[u8: 2]> 2",
            "main;jitted (guessed) 1",
            "main;bad\\xff 1",
        ):
            self.assertIn(line, lines)

    def test_samples_export_has_all_fields(self):
        records = [
            json.loads(line) for line in self.export_bytes("samples", "heap.stz").splitlines()
        ]
        by_time = {record["time"]: record for record in records}
        self.assertEqual(len(by_time), 14)
        self.assertEqual(
            by_time[0],
            {
                "type": "sample",
                "time": 0,
                "clock_time": "100",
                "epoch_time": str(EPOCH + 100),
                "address_space": 1,
                "pid": 10,
                "tid": 11,
                "thread": "worker",
                "labels": [
                    {"key": "pprof::base", "text": "mine"},
                    {"key": "retries", "number": 0, "unit": ""},
                ],
                "values": {"cpu-clock": 1000, "samples": 1},
                "stack": [
                    {
                        "pc": "0x400110",
                        "exact": True,
                        "functions": ["f<[u8; 2]>", "mid", "outer(int)"],
                        "file": "inner.h",
                        "line": 41,
                        "inlined_at": [
                            {"file": "mid.h", "line": 31},
                            {"file": "outer.cc", "line": 21},
                        ],
                        "module": "/bin/program",
                    },
                    {
                        "pc": "0x400100",
                        "functions": ["main"],
                        "file": "main.c",
                        "line": 11,
                        "module": "/bin/program",
                    },
                ],
            },
        )
        self.assertEqual(by_time[700]["stack"][0]["pc"], "0xfffff80130408bb5")
        self.assertEqual((by_time[900]["vm_tag"], by_time[900]["exit_frame"]), ("GC", True))
        self.assertEqual((by_time[1902]["class"], by_time[1902]["allocation_size"]), ("Order", 32))
        self.assertEqual((by_time[2900]["type"], by_time[2900]["allocation_serial"]), ("free", 2))

    @requires_pprof
    def test_weights_match_pprof_tool(self):
        script = [sys.executable, ROOT / "bench/check_pprof.py", "--pprof", PPROF]
        subprocess.run([*script, "--sampletrie", COMMAND, self.directory / "heap.stz"], check=True)


if __name__ == "__main__":
    unittest.main()
