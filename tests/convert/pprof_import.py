"""Import of pprof files."""

import gzip
import json
import random
import re
import subprocess
import sys
import unittest
from collections import Counter

from pprof_files import (
    PPROF,
    DecodedProfile,
    ProfileBuilder,
    ProfileField,
    encode_field,
    get_last,
    requires_pprof,
)
from support.command import BUILD, COMMAND, ROOT, SHARED, CommandTest, requires_shared

UNKNOWN_LINES = (("[unknown]", "", 0, 0),)
PUBLIC_FILES = sorted((SHARED / "captures/public/pprof").glob("*"))


def build_inlined_profile():
    profile = ProfileBuilder(("samples", "count"), ("cpu", "nanoseconds"))
    profile.add_mapping(9, 0x1000, 0x9000, "/bin/program", "abcd")
    profile.add_location(70, ("inner", 3), ("mid", 2), ("outer", 1), address=0x2000, mapping=9)
    profile.add_location(1 << 40, "main", address=0x3000, mapping=9)
    profile.add_sample([70, 1 << 40], [2, 20], ("user", "ann"), ("size", "", 0, "bytes"))
    profile.add_sample([1 << 40], [1, 15], ("user", "bob"))
    return profile


INLINED_PROFILE_WEIGHTS = {"inner": (20, 20), "mid": (0, 20), "outer": (0, 20), "main": (15, 35)}


class PprofImportTest(CommandTest):
    def get_profile_weights(self, profile, *arguments, **options):
        return self.get_top_weights(
            self.write_file("in", profile.serialize()), *arguments, **options
        )

    def export_pprof(self, *paths):
        self.run_command("export", *paths, "-o", "out.pb.gz")
        return DecodedProfile((self.directory / "out.pb.gz").read_bytes())

    def test_inline_frames_keep_their_order(self):
        self.assertEqual(self.get_profile_weights(build_inlined_profile()), INLINED_PROFILE_WEIGHTS)
        self.assertEqual(
            self.get_top_weights("in", "--by", "code"), {"outer": (20, 20), "main": (15, 35)}
        )
        self.run_command("export", "in", "-o", "out", "--format", "folded")
        lines = (self.directory / "out").read_text().splitlines()
        self.assertCountEqual(lines, ["main;outer;mid;inner 20", "main 15"])

    def test_values_labels_and_modules_are_selectable(self):
        self.assertEqual(
            self.get_profile_weights(build_inlined_profile(), "--value", "samples")["main"], (1, 3)
        )
        self.assertEqual(self.get_top_weights("in", "--label", "user=bob"), {"main": (15, 15)})
        self.assertEqual(self.get_top_weights("in", "--label", "size=0")["main"], (0, 20))
        ((module, weights),) = self.get_top_weights("in", "--by", "module").items()
        self.assertEqual((module.split("/")[-1], weights), ("program", (35, 35)))

    def test_default_type_is_named_or_last(self):
        profile = build_inlined_profile()
        self.assertEqual(
            self.get_report("top", self.write_file("in", profile.serialize()))["value"], "cpu"
        )
        profile.add_field(ProfileField.DEFAULT_TYPE, "samples")
        self.assertEqual(
            self.get_report("top", self.write_file("in", profile.serialize()))["total"], 3
        )

    def write_profile(self, name, sample_types, **values_by_function):
        profile = ProfileBuilder(*sample_types)
        for location, (function, values) in enumerate(values_by_function.items(), 1):
            profile.add_location(location, function)
            profile.add_sample([location], values)
        return self.write_file(name, profile.serialize())

    def test_convertible_units_merge_into_the_smallest(self):
        for large_unit, small_unit, unit, ratio in (
            ("milliseconds", "nanoseconds", "nanoseconds", 10**6),
            ("s", "us", "microseconds", 10**6),
            ("ns", "nanoseconds", "nanoseconds", 1),
            ("seconds/10", "ms", "milliseconds", 100),
            ("MB", "bytes", "bytes", 2**20),
        ):
            large = self.write_profile("large", [("cost", large_unit)], f=[3], g=[1])
            small = self.write_profile("small", [("cost", small_unit)], f=[5])
            self.run_command("import", small, large, "-o", "merged.stz")
            self.export_pprof(large, small)
            for paths in (large, small), (small, large), ("merged.stz",), ("out.pb.gz",):
                with self.subTest(unit=large_unit, paths=paths):
                    report = self.get_report("top", *paths)
                    self.assertEqual((report["unit"], report["total"]), (unit, 4 * ratio + 5))

    def test_diff_converts_both_sides_to_the_smaller_unit(self):
        large = self.write_profile("large", [("cpu", "milliseconds")], f=[3], g=[1])
        small = self.write_profile("small", [("cpu", "nanoseconds")], f=[10**6], g=[10**6])
        for paths, expected in ((large, small), (3e6, 1e6)), ((small, large), (1e6, 3e6)):
            report = self.get_report("diff", *paths)
            (change,) = (row["self"] for row in report["rows"] if row["name"] == "f")
            self.assertEqual(report["unit"], "nanoseconds")
            self.assertEqual((change["old"], change["new"]), expected)

    def test_inconvertible_or_overflowing_units_are_rejected(self):
        nanoseconds = self.write_profile("ns", [("cost", "nanoseconds")], f=[1])
        size = self.write_profile("size", [("cost", "bytes")], f=[1])
        self.assertIn("inconvertible units", self.expect_error("top", nanoseconds, size))
        hours = self.write_profile("hours", [("cost", "hours")], f=[10**7])
        self.assertIn("sum of the samples' values", self.expect_error("top", nanoseconds, hours))

    def test_only_samples_of_a_file_without_the_value_count_as_excluded(self):
        heap_types = ("alloc_space", "bytes"), ("inuse_space", "bytes")
        heap = self.write_profile("heap", heap_types, freed=[8, 0], live=[4, 4])
        cpu = self.write_profile("cpu", [("cpu", "nanoseconds")], f=[1], g=[2], h=[3])
        for paths in [heap], [heap, heap]:
            self.assertEqual(self.run_command("top", *paths).stderr, b"")
        self.run_command("import", heap, cpu, "-o", "merged.stz")
        for paths in [heap, cpu], ["merged.stz"]:
            self.assertEqual(
                self.get_report("top", *paths)["excluded"], {"records": 3, "values": ["cpu"]}
            )

    def test_reordered_and_unknown_fields_are_accepted(self):
        profile = build_inlined_profile()
        content = profile.encode_string_table() + b"".join(reversed(profile.fields[2:]))
        content += b"".join(profile.fields[:2]) + encode_field(99, b"later") + encode_field(98, 1)
        self.assertEqual(
            self.get_top_weights(self.write_file("in", content)), INLINED_PROFILE_WEIGHTS
        )

    def test_unpacked_repeated_fields_are_accepted(self):
        profile = build_inlined_profile()
        profile.add_field(
            ProfileField.SAMPLE,
            encode_field(1, 70)
            + encode_field(2, 1)
            + encode_field(1, 1 << 40)
            + encode_field(2, 5),
        )
        self.assertEqual(self.get_profile_weights(profile)["outer"], (0, 25))

    def test_large_and_negative_values_are_exact(self):
        profile = ProfileBuilder(("bytes", "bytes"))
        profile.add_location(1, "high", address=0xFFFFF80130408BB5)
        profile.add_location(2, "low", address=0xFFFFF80130408BB4)
        for location, value in (1, 2**53), (1, 1), (2, -3):
            profile.add_sample([location], [value])
        self.assertEqual(
            self.get_profile_weights(profile), {"high": (2**53 + 1,) * 2, "low": (-3, -3)}
        )
        lines = self.run_command("export", "in", "-o", "-", "--format", "samples").stdout
        self.assertEqual(json.loads(lines.splitlines()[0])["stack"][0]["pc"], "0xfffff80130408bb5")

    def test_one_function_in_two_files_is_one_row(self):
        profile = ProfileBuilder()
        profile.add_location(1, ("f", 1, 0, "a.c"))
        profile.add_location(2, ("f", 2, 0, "b.h"))
        profile.add_sample([1, 2], [4])
        self.assertEqual(self.get_profile_weights(profile), {"f": (4, 4)})
        files = {lines[0][1] for lines in self.export_pprof("in").lines.values()}
        self.assertEqual(files, {"a.c", "b.h"})

    def test_mangled_names_are_demangled(self):
        profile = ProfileBuilder()
        profile.add_location(1, "_ZN2ns1fEi", "_Zone")
        profile.add_sample([1], [4])
        self.assertEqual(self.get_profile_weights(profile), {"ns::f(int)": (4, 4), "_Zone": (0, 4)})

    def test_locations_with_same_address_stay_distinct(self):
        profile = ProfileBuilder()
        for column in 1, 2:
            profile.add_location(column, ("inner", 5), ("outer", 9, column), address=0x1000)
            profile.add_sample([column], [10 * column])
        profile.add_location(3, "no_address")
        profile.add_sample([3], [7])
        result = self.export_pprof(self.write_file("in", profile.serialize()))
        columns = result.sum_values(lambda id: result.lines[id][-1][3])
        self.assertEqual(
            {key[0][0]: n for key, n in columns.items()}, {(1,): 10, (2,): 20, (0,): 7}
        )
        self.assertEqual(
            {get_last(row, "address") for row in result.locations.values()}, {0x1000, 0}
        )
        output = self.run_command("export", "in", "-o", "-", "--format", "samples").stdout
        self.assertEqual(output.count(b'"pc"'), 1)

    def test_consecutive_stacks_with_common_byte_suffix_are_decoded(self):
        # The varints of these ids have common suffixes.
        ids = [1, 2, 129, 130, 257, 16385, 16513, 1 << 35]
        rng, profile, stack, expected = random.Random(1), ProfileBuilder(), [], Counter()
        for id in ids:
            profile.add_location(id, f"f{id}")
        for _ in range(20_000):
            callers = stack[rng.randint(0, 12) :][-60:]
            stack = rng.choices(ids, k=rng.randint(1, 9)) + callers
            split = rng.randint(0, 2)
            unpacked = b"".join(encode_field(1, id) for id in stack[:split])
            profile.add_field(
                ProfileField.SAMPLE, unpacked + encode_field(1, stack[split:]) + encode_field(2, 1)
            )
            expected[";".join(f"f{id}" for id in reversed(stack))] += 1
        self.run_command("export", self.write_file("in", profile.serialize()), "-o", "out.pb.gz")
        for path in "in", "out.pb.gz":
            lines = self.run_command(
                "export", path, "-o", "-", "--format", "folded"
            ).stdout.decode()
            self.assertTrue(
                Counter(lines.splitlines())
                == Counter(f"{stack} {count}" for stack, count in expected.items()),
                path,
            )

    def test_interleaved_function_addresses_keep_names_and_mappings(self):
        profile = ProfileBuilder()
        profile.add_mapping(1, 0x1000, 0x2000, "/a.so")
        profile.add_mapping(2, 0x2000, 0x3000, "/a.so")
        lines = [[("f", 1)], [("f", 1)], [], [("f", 1)], [("g", 1)], [("f", 2)], [("f", 1)]]
        for id, line in enumerate(lines, 1):
            profile.add_location(id, *line, address=0x1000 + 0x10 * id, mapping=1)
        profile.add_location(8, ("f", 1), address=0x2010, mapping=2)
        for id in range(1, 9):
            profile.add_sample([id], [id])
        rows = self.get_profile_weights(profile, "--by", "address")
        self.assertEqual(
            {name: self_weight for name, (self_weight, _) in rows.items()},
            {
                "f+0x1010": 1,
                "f+0x1020": 2,
                "a.so+0x30": 3,
                "f+0x1040": 4,
                "g+0x1050": 5,
                "f+0x1060": 6,
                "f+0x1070": 7,
                "f+0x2010": 8,
            },
        )
        result = self.export_pprof("in")
        for id, row in result.locations.items():
            address = get_last(row, "address")
            self.assertEqual(
                get_last(result.mappings[get_last(row, "mapping")], "start"), address & ~0xFFF
            )
            self.assertEqual(result.lines[id][0][2], {0x1030: 0, 0x1060: 2}.get(address, 1))

    def test_profiles_with_and_without_mappings_merge_by_name(self):
        profile = ProfileBuilder()
        profile.add_location(1, "other", address=0x1234)
        profile.add_sample([1], [1])
        paths = [self.write_file("no_mappings", profile.serialize())]
        for start, name in (0x1000, "f"), (0x7000, "f"), (0x1000, "g"):
            profile = ProfileBuilder()
            profile.add_mapping(1, start, start + 0x1000, "/lib/libx.so")
            profile.add_location(1, name, address=start + 0x234, mapping=1)
            profile.add_sample([1], [2])
            paths.append(self.write_file(f"{name}{start}", profile.serialize()))
        self.assertEqual(self.get_top_weights(*paths), {"other": (1, 1), "f": (4, 4), "g": (2, 2)})

    def test_unsymbolized_locations_group_by_module_and_offset(self):
        profile = ProfileBuilder()
        for id, start, path in (1, 0x1000, "/a.so"), (2, 0x7000, "/a.so"), (3, 0x1000, "/b.so"):
            profile.add_mapping(id, start, start + 0x1000, path, path[1] * 4)
            profile.add_location(id, address=start + 0x234, mapping=id)
            profile.add_sample([id], [id * 10])
        self.assertEqual(
            self.get_profile_weights(profile), {"a.so+0x234": (30, 30), "b.so+0x234": (30, 30)}
        )

    def test_unsymbolized_locations_are_symbolized_with_symfs(self):
        program = BUILD / "tests/convert/convert_write_capture"
        listing = subprocess.check_output(["objdump", "-F", "--disassemble=main", program])
        offset = int(re.search(rb"<main> \(File Offset: (\w+)", listing)[1], 16)
        profile = ProfileBuilder()
        profile.add_mapping(1, 1 << 32, 2 << 32, "/missing/program")
        profile.add_location(1, address=(1 << 32) + offset, mapping=1)
        profile.add_sample([1], [3])
        self.assertEqual(self.get_profile_weights(profile), {f"program+{offset:#x}": (3, 3)})

        (self.directory / "missing").mkdir()
        self.write_file("missing/program", program.read_bytes())
        self.assertEqual(self.get_top_weights("in", "--symfs", self.directory), {"main": (3, 3)})
        self.run_command("import", "in", "--symfs", self.directory, "-o", "named.stz")
        self.assertEqual(self.get_top_weights("named.stz"), {"main": (3, 3)})

    def test_drop_frames_and_keep_frames_are_applied(self):
        profile = ProfileBuilder()
        profile.add_field(ProfileField.DROP_FRAMES, "malloc|tc_.*")
        profile.add_field(ProfileField.KEEP_FRAMES, "tc_keep")
        for id, lines in enumerate([["main"], ["malloc(long)"], ["sbrk"], ["tc_keep"]], 1):
            profile.add_location(id, *lines)
        profile.add_location(5, "deep", "tc_new", "caller")
        for stack, value in ([3, 2, 1], 1), ([4, 1], 2), ([3, 5, 1], 4), ([1, 2], 8):
            profile.add_sample(stack, [value])
        self.assertEqual(
            self.get_profile_weights(profile),
            {"main": (9, 15), "tc_keep": (2, 2), "caller": (4, 4), "malloc(long)": (0, 8)},
        )

    def test_duplicate_type_name_gets_suffix(self):
        profile = ProfileBuilder(("time", "seconds"), ("time", "count"))
        profile.add_location(1, "f")
        profile.add_sample([1], [3, 4])
        self.assertEqual(self.get_profile_weights(profile, "--value", "time"), {"f": (3, 3)})
        self.assertEqual(self.get_top_weights("in", "--value", "time_2"), {"f": (4, 4)})

    def test_time_filter_is_rejected(self):
        message = self.expect_error(
            "top", self.write_file("in", build_inlined_profile().serialize()), "--from", "1s"
        )
        self.assertIn("time", message)

    def test_invalid_references_are_rejected(self):
        for expected_message, number, content in [
            (
                "location id 5 is not defined",
                ProfileField.SAMPLE,
                encode_field(1, [5]) + encode_field(2, [1, 1]),
            ),
            ("value count is 1, expected 2", ProfileField.SAMPLE, encode_field(2, [1])),
            (
                "string index 99 is out of range",
                ProfileField.SAMPLE,
                encode_field(2, [1, 1]) + encode_field(3, encode_field(1, 99) + encode_field(3, 1)),
            ),
            (
                "string index 99 is out of range",
                ProfileField.FUNCTION,
                encode_field(1, 1) + encode_field(2, 99),
            ),
            (
                "function id 5 is not defined",
                ProfileField.LOCATION,
                encode_field(1, 1) + encode_field(4, encode_field(1, 5)),
            ),
            ("duplicate location id 70", ProfileField.LOCATION, encode_field(1, 70)),
            ("limit of 65535", ProfileField.SAMPLE, encode_field(1, [70] * 65536)),
        ]:
            with self.subTest(expected_message):
                profile = build_inlined_profile()
                profile.add_field(number, content)
                message = self.expect_error("top", self.write_file("in", profile.serialize()))
                self.assertRegex(message, rf"in: .*byte \d+: .*{expected_message}")

    def test_partly_sequential_ids_resolve_and_reject_duplicates(self):
        ids, profile = [1, 2, 4, 3, 5], ProfileBuilder()
        for id in ids:
            profile.add_location(id, f"f{id}")
            profile.add_sample([id], [id])
        self.assertEqual(self.get_profile_weights(profile), {f"f{id}": (id, id) for id in ids})
        for id in ids:
            repeated = self.write_file(
                "in", profile.serialize() + encode_field(ProfileField.LOCATION, encode_field(1, id))
            )
            self.assertIn(f"duplicate location id {id}", self.expect_error("top", repeated))

    def test_concatenated_profiles_are_rejected(self):
        profile = ProfileBuilder()
        profile.add_field(ProfileField.TIME, 1)
        self.assertIn(
            "second profile",
            self.expect_error("top", self.write_file("in", profile.serialize() * 2)),
        )

    def test_truncated_file_keeps_complete_samples(self):
        profile = build_inlined_profile()
        complete, samples_end = profile.serialize(), len(b"".join(profile.fields))
        for content, total in [
            (complete[:-1], 35),
            (complete[:samples_end], 35),
            (complete[: samples_end - 1], 20),
            (gzip.compress(complete)[:-1], 35),
        ]:
            self.assertEqual(
                self.get_report("top", self.write_file("in", content), status=3)["total"], total
            )

    def test_round_trip_preserves_header(self):
        profile = build_inlined_profile()
        for number, value in (
            (ProfileField.TIME, 1700000000000000001),
            (ProfileField.DURATION, 5000),
            (ProfileField.PERIOD, 10),
            (ProfileField.COMMENT, "a comment"),
        ):
            profile.add_field(number, value)
        profile.add_field(ProfileField.PERIOD_TYPE, profile.encode_message("cpu", "nanoseconds"))
        self.assert_round_trip(self.write_file("in", profile.serialize()))

    def assert_round_trip(self, path):
        """Asserts that importing and exporting `path` preserves it; returns it decoded."""
        before = DecodedProfile(path.read_bytes())
        self.run_command("import", path, "-o", "saved.stz")
        after = self.export_pprof("saved.stz")
        self.assertEqual(after.types, before.types)
        for name in "time", "duration", "period":
            self.assertEqual(get_last(after.message, name), get_last(before.message, name), name)
        comments = [
            [profile.message["string"][i] for i in profile.message["comment"]]
            for profile in (after, before)
        ]
        self.assertEqual(*comments)

        # The export names unsymbolized locations, and omits the address of a location whose
        # address is already in use. So compare the former by address, and others by lines.
        unsymbolized = {
            get_last(row, "address") for id, row in before.locations.items() if not before.lines[id]
        }

        def sum_by_stack(profile):
            addresses = {id: get_last(row, "address") for id, row in profile.locations.items()}
            lines = {
                id: () if lines == UNKNOWN_LINES else lines for id, lines in profile.lines.items()
            }
            return profile.sum_values(
                lambda id: addresses[id] in unsymbolized and addresses[id] or lines[id]
            )

        self.assertEqual(sum_by_stack(after), sum_by_stack(before))
        return before

    @requires_shared
    def test_public_files_round_trip_and_match_protoc(self):
        self.assertTrue(PUBLIC_FILES)
        for path in PUBLIC_FILES:
            with self.subTest(path.name):
                original = self.assert_round_trip(path)
                for index, (value, _) in enumerate(original.types):
                    rows = self.get_report("top", path, "--value", value)["rows"]
                    named = [row for row in rows if row["kind"] != "unnamed" and row["total"]]
                    actual = {row["name"]: (row["self"], row["total"]) for row in named}
                    actual.pop("[unknown]", None)
                    self.assertEqual(actual, original.compute_top_weights(index))

    def assert_matches_pprof_tool(self, *paths):
        script = [sys.executable, ROOT / "bench/check_pprof.py", "--original", "--pprof", PPROF]
        subprocess.run([*script, "--sampletrie", COMMAND, *paths], check=True)

    @requires_pprof
    def test_inlined_profile_matches_pprof_tool(self):
        self.assert_matches_pprof_tool(self.write_file("in", build_inlined_profile().serialize()))

    @requires_pprof
    @requires_shared
    def test_public_files_match_pprof_tool(self):
        self.assertTrue(PUBLIC_FILES)
        self.assert_matches_pprof_tool(*PUBLIC_FILES)


if __name__ == "__main__":
    unittest.main()
