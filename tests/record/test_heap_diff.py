"""Tests the noise model of `diff` on recorded allocations."""

import unittest

from record_test_case import RecordTest

MIB = 1 << 20


class HeapDiffTest(RecordTest):
    def compare_leaks(self, alloc_option, old_count, new_count, size, status):
        program = self.compile_program("leak_blocks.c")
        for name, count in ("old.stz", old_count), ("new.stz", new_count):
            self.record_program(program, count, size, options=[alloc_option])
            (self.directory / "run.stz").rename(self.directory / name)
        return self.get_report(
            "diff", "old.stz", "new.stz", "--live", "--fail-above=2", status=status
        )

    def test_exact_leak_has_no_noise(self):
        for old_count, new_count, status in (4, 40, 4), (4, 5, 4), (0, 1, 4), (4, 4, 0), (4, 0, 0):
            report = self.compare_leaks("--alloc=1", old_count, new_count, MIB, status)
            self.assertEqual((report["noise"], report["resolution"]), ("none", 0))
            self.assertEqual(report["total"]["change"], (new_count - old_count) * MIB)

    def test_noise_of_sampled_leak_follows_sampling_interval(self):
        # 64 MiB is about 1,024 samples, which gives 2.58 * sqrt(2 / 1024) = 11% at the 1% level.
        report = self.compare_leaks("--alloc=65536", 1 << 16, 1 << 17, 1024, status=4)
        self.assertEqual(report["noise"], "sampling")
        self.assertAlmostEqual(report["resolution"], 12, delta=3)


if __name__ == "__main__":
    unittest.main()
