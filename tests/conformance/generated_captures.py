"""Checks the command and the reference reader against each conformance case's expected result."""

import json
import unittest

from conformance.make_files import write_group
from conformance.reference.errors import RejectedFileError
from conformance.reference.reader import Reader
from conformance.reference_comparison import (
    EXIT_DAMAGED,
    ReferenceComparisonTest,
    sort_weight_rows,
)

EXIT_FAILURE = 1


class GeneratedCaptureTest(ReferenceComparisonTest):
    def check_rejected_file(self, path, expected):
        self.assertIn(expected["message"], self.expect_error("top", path))
        self.assertIn(expected["message"], self.expect_error("verify", path))
        if expected["cause"]:
            with self.assertRaisesRegex(RejectedFileError, expected["cause"]):
                Reader(path.read_bytes())

    def check_only_verify_detects_damage(self, path, expected):
        self.assertTrue(Reader(path.read_bytes()).is_damaged)
        self.run_command("verify", path, status=EXIT_DAMAGED)
        self.assertEqual(sort_weight_rows(self.get_top_weights(path).items()), expected["top"])

    def check_readable_file(self, path, expected):
        reference, top_rows = self.assert_matches_reference(path, expected["status"])
        self.assertEqual(top_rows, expected["top"])
        if "samples" in expected:
            samples = [[s.time, s.thread, [f.pc for f in s.stack]] for s in reference.samples]
            self.assertEqual(samples, expected["samples"])
        if "times" in expected:
            times = [sample.time - sample.capture.origin for sample in reference.samples]
            self.assertEqual([min(times), max(times)], expected["times"])

    def check_group(self, group, use_standard_tools=False):
        for path in write_group(group, self.directory):
            with self.subTest(path.stem):
                expected = json.loads(path.with_suffix(".json").read_text())
                if expected["status"] == EXIT_FAILURE:
                    self.check_rejected_file(path, expected)
                elif expected.get("only_verify"):
                    self.check_only_verify_detects_damage(path, expected)
                else:
                    self.check_readable_file(path, expected)
                if use_standard_tools:
                    self.assert_zstd_and_protoc_decode(path, Reader(path.read_bytes()))

    def test_valid_encodings_give_the_same_samples(self):
        self.check_group("valid", use_standard_tools=True)

    def test_symbolization_and_weights_follow_the_specification(self):
        self.check_group("semantics")

    def test_damaged_chunks_are_skipped(self):
        self.check_group("damage")

    def test_files_beyond_a_limit_are_rejected(self):
        self.check_group("limits")


if __name__ == "__main__":
    unittest.main()
