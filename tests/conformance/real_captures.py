"""Compares the command with the reference reader on captures that the library wrote."""

import unittest

from conformance.reference_comparison import ReferenceComparisonTest
from support.command import ROOT, SHARED, requires_shared


class RealCaptureTest(ReferenceComparisonTest):
    def check_capture(self, path):
        reference, _ = self.assert_matches_reference(path)
        self.assertTrue(reference.samples)
        self.assert_zstd_and_protoc_decode(path, reference)

    def check_import(self, *names):
        self.run_command("import", *(SHARED / "captures" / name for name in names), "-o", "in.stz")
        self.check_capture(self.directory / "in.stz")

    def test_demo_capture_matches_reference(self):
        self.check_capture(ROOT / "examples" / "demo" / "demo.stz")

    @requires_shared
    def test_imported_dart_code_profile_matches_reference(self):
        self.check_import("dart/small.main.cpu-code.json.zst")

    @requires_shared
    def test_imported_dart_allocations_match_reference(self):
        self.check_import("dart/alloc.main.alloc-Line.json.zst", "dart/alloc.main.classes.json.zst")

    @requires_shared
    def test_imported_perf_data_matches_reference(self):
        self.check_import("public/perf-data/perf.data.callgraph-3.8")

    @requires_shared
    def test_imported_pprof_matches_reference(self):
        self.check_import("public/pprof/parca-profile-with-labels.pb.gz")


if __name__ == "__main__":
    unittest.main()
