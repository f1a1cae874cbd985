"""Differences of pprof files: `diff` of heap profiles, and `export --base`."""

import subprocess
import unittest

from pprof_files import PPROF, DecodedProfile, ProfileBuilder, ProfileField, requires_pprof
from support.command import CommandTest

HEAP_TYPES = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]
OBJECT_SIZE = 1024


class DifferenceTest(CommandTest):
    def write_heap_profile(self, name, object_count, period=1 << 19, default_type="inuse_space"):
        builder = ProfileBuilder(*HEAP_TYPES)
        builder.add_field(ProfileField.PERIOD_TYPE, builder.encode_message("space", "bytes"))
        builder.add_field(ProfileField.PERIOD, period)
        builder.add_field(ProfileField.DEFAULT_TYPE, default_type)
        builder.add_location(1, "allocate")
        builder.add_sample([1], [object_count, object_count * OBJECT_SIZE] * 2)
        return self.write_file(name, builder.serialize())

    def write_folded_pair(self):
        self.write_file("old", "main;parse 500\nmain;removed 300\n")
        self.write_file("new", "main;parse 1500\nmain;added 100\n")

    def export_difference(self, *options):
        self.run_command("export", "new", "--base", "old", "-o", "change.pb.gz", *options)
        return DecodedProfile((self.directory / "change.pb.gz").read_bytes())

    def test_heap_profiles_with_different_defaults_compare_memory_in_use(self):
        self.write_heap_profile("heap", 1)
        self.write_heap_profile("allocs", 1, default_type="alloc_space")
        for paths in ("heap", "allocs"), ("allocs", "heap"):
            self.assertEqual(self.get_report("diff", *paths)["value"], "inuse_space")

    def test_noise_of_heap_profile_follows_its_sampling_rate(self):
        for period, status in (1 << 19, 0), (1 << 10, 4), (1, 4):
            self.write_heap_profile("old", 4096, period)
            self.write_heap_profile("new", 6144, period)
            for value in "inuse_space", "alloc_objects":
                options = "--value", value, "--fail-above=2"
                report = self.get_report("diff", "old", "new", *options, status=status)
                self.assertEqual(report["noise"], "none" if period == 1 else "sampling")

    def test_export_negates_and_labels_samples_of_base(self):
        self.write_folded_pair()
        profile = self.export_difference()
        for table in "mapping", "function", "location":
            ids = [row["id"][0] for row in profile.message[table]]
            self.assertEqual(ids, list(range(1, len(ids) + 1)))
        self.assertCountEqual(
            [
                (profile.get_frame_names(sample), sample["value"], profile.get_labels(sample))
                for sample in profile.message["sample"]
            ],
            [
                (["main", "parse"], [1500], []),
                (["main", "added"], [100], []),
                (["main", "parse"], [-500], [("pprof::base", "true")]),
                (["main", "removed"], [-300], [("pprof::base", "true")]),
            ],
        )

    def test_normalize_scales_base_to_new_total(self):
        self.write_folded_pair()
        self.assertEqual(
            self.export_difference("--normalize").compute_top_weights(0),
            {"parse": (500, 500), "added": (100, 100), "removed": (-600, -600)},
        )

    def test_base_options_are_rejected_where_they_have_no_effect(self):
        self.write_folded_pair()
        for options, expected in (
            (["--base=old", "-o", "out.folded"], "only for html, svg and pprof"),
            (["--normalize", "-o", "out.pb.gz"], "requires --base"),
        ):
            self.assertIn(expected, self.expect_error("export", "new", *options, status=2))

    @requires_pprof
    def test_pprof_reports_export_as_its_own_diff_base(self):
        self.write_folded_pair()
        self.export_difference()
        for name in "old", "new":
            self.run_command("export", name, "-o", f"{name}.pb.gz")
        actual, expected = (
            subprocess.check_output([PPROF, "-top", "-symbolize=none", *paths], cwd=self.directory)
            for paths in (["change.pb.gz"], ["-diff_base=old.pb.gz", "new.pb.gz"])
        )
        self.assertIn(b"125.00%", expected)
        self.assertEqual(actual, expected)


if __name__ == "__main__":
    unittest.main()
