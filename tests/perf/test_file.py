"""The perf.data container: file and pipe mode, compression, record order and damage."""

import collections
import gzip
import random
import struct
import unittest

import perf_builder as perf
from perf_builder import (
    FINISHED_ROUND,
    RECORD_COMPRESSED,
    RECORD_COMPRESSED2,
    Event,
    build_perf_file,
    build_perf_pipe,
    pack_compressed_records,
    pack_record,
    pack_words,
)
from perf_test_case import CLOCK, PerfTest

RECORDS = [
    CLOCK.pack_comm(0, "worker"),
    *(CLOCK.pack_sample(100 + i, 0x1010, 0x3010) for i in range(3)),
    FINISHED_ROUND,
    *(CLOCK.pack_sample(200 + i, 0x2010, 0x1020, 0x3010) for i in range(2)),
]
EXPECTED_STACKS = {"main;f": 3, "main;f;g": 2}


class ContainerTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.write_page_map("f", "g", "main")

    def test_file_and_pipe_mode_are_read_with_or_without_gzip(self):
        for build_recording in build_perf_file, build_perf_pipe:
            for compress in bytes, gzip.compress:
                with self.subTest(
                    build_recording=build_recording.__name__, compress=compress.__name__
                ):
                    path = self.write_file("saved", compress(build_recording([CLOCK], RECORDS)))
                    self.assertEqual(self.get_stacks(path), EXPECTED_STACKS)

    def test_file_and_pipe_mode_are_read_from_standard_input(self):
        for build_recording in build_perf_file, build_perf_pipe:
            info = self.get_report("info", "-", input=build_recording([Event("ticks")], RECORDS))
            self.assertEqual([value["total"] for value in info["values"]], [5, 5000])
            self.assertEqual(info["values"][1]["name"], "ticks")

    def test_record_split_across_compressed_records_is_reassembled(self):
        for build_recording in build_perf_file, build_perf_pipe:
            for record_type in RECORD_COMPRESSED, RECORD_COMPRESSED2:
                with self.subTest(
                    build_recording=build_recording.__name__, record_type=record_type
                ):
                    segments = pack_compressed_records(b"".join(RECORDS), record_type, 21)
                    records = [segment + FINISHED_ROUND for segment in segments]
                    self.assertEqual(
                        self.get_stacks(self.write_file("z", build_recording([CLOCK], records))),
                        EXPECTED_STACKS,
                    )

    def test_compressed_record_larger_than_buffer_is_read(self):
        records = pack_compressed_records(
            CLOCK.pack_sample(1, 0x1010) * 50_000, RECORD_COMPRESSED, 60_000
        )
        self.assertEqual(self.get_stacks(self.write_recording(*records)), {"f": 50_000})

    def test_trailing_payloads_and_unknown_records_are_skipped(self):
        trace = CLOCK.pack_sample(1, 0x2010) * 10_000
        records = [
            pack_record(perf.RECORD_TRACING_DATA, pack_words(64)) + trace[:64],
            pack_record(perf.RECORD_AUXTRACE, pack_words(len(trace), 0, 0, 0, 0)) + trace,
            pack_record(perf.RECORD_UNKNOWN, b"newer perf"),
        ]
        path = self.write_file("traced", build_perf_pipe([CLOCK], records + RECORDS))
        self.assertEqual(self.get_stacks(path), EXPECTED_STACKS)
        self.assertIn("hardware trace", self.get_warnings(path))

    def test_data_files_of_directory_are_merged_by_time(self):
        (self.directory / "threads").mkdir()
        self.write_file(
            "threads/data",
            build_perf_file(
                [CLOCK], RECORDS[:1], features={perf.FEATURE_DIR_FORMAT: pack_words(1)}
            ),
        )
        self.write_file(
            "threads/data.0", CLOCK.pack_sample(1, 0x1010) + CLOCK.pack_sample(3, 0x1010)
        )
        self.write_file("threads/data.1", b"")
        mapping = CLOCK.pack_mmap(2, 0x1000, 0x1000, "/missing/a")
        self.write_file(
            "threads/data.2", b"".join(pack_compressed_records(mapping, RECORD_COMPRESSED, 30))
        )
        self.assertEqual(
            self.get_self_weights("threads", "--by", "module"), {"[no module]": 1, "a": 1}
        )

    def test_damage_in_each_data_file_is_reported_with_its_name(self):
        (self.directory / "threads").mkdir()
        features = {perf.FEATURE_DIR_FORMAT: pack_words(1)}
        self.write_file("threads/data", build_perf_file([CLOCK], RECORDS[:1], features=features))
        sample = CLOCK.pack_sample(1, 0x1010)
        malformed = pack_record(perf.RECORD_SAMPLE, pack_words(1, 2, 3))
        self.write_file("threads/data.0", sample + sample[:20])
        self.write_file("threads/data.1", sample)
        self.write_file("threads/data.2", 2 * sample + malformed + sample[:10])
        self.write_file("threads/data.4", sample)
        message = self.expect_error("top", "threads", status=3)
        self.assertIn("data.3 at byte 0: the file is missing", message)
        self.assertEqual(self.get_report("top", "threads", status=3)["total"], 5)
        size = len(sample)
        self.assertIn(f"data.0 at byte {size}: the last record is truncated after 20", message)
        self.assertIn(f"data.2 at byte {2 * size}: 1 malformed record", message)
        self.assertIn(f"data.2 at byte {2 * size + 32}: the last record is truncated", message)
        self.assertNotIn("data.1", message)

    def test_recording_without_samples_warns(self):
        self.assertIn(
            "no samples", self.get_warnings(self.write_recording(CLOCK.pack_comm(0, "idle")))
        )

    def test_big_endian_file_and_lone_directory_header_are_rejected(self):
        self.assertIn(
            "big-endian", self.expect_error("info", self.write_file("x", b"2ELIFREP" + bytes(96)))
        )
        self.assertIn(
            "--threads",
            self.expect_error(
                "info",
                self.write_recording(FINISHED_ROUND, features={perf.FEATURE_DIR_FORMAT: b"1"}),
            ),
        )


class OrderingTest(PerfTest):
    def test_out_of_order_samples_keep_their_times(self):
        self.write_page_map("a", "b", "c")
        path = self.write_recording(
            CLOCK.pack_sample(100, 0x1000),
            CLOCK.pack_sample(80, 0x2000),
            CLOCK.pack_sample(130, 0x3000),
        )
        self.assertEqual(
            [int(sample["clock_time"]) for sample in self.get_samples(path)], [80, 100, 130]
        )
        self.assertEqual(self.get_stacks(path, "--from", "0ns", "--to", "10ns"), {"b": 1})

    def test_mapping_in_next_round_applies_to_later_timestamp(self):
        path = self.write_recording(
            CLOCK.pack_sample(50, 0x1010),
            FINISHED_ROUND,
            CLOCK.pack_mmap(40, 0x1000, 0x1000, "/missing/a"),
            FINISHED_ROUND,
        )
        self.assertEqual(self.get_self_weights(path, "--by", "module"), {"a": 1})

    def test_sample_delayed_past_exec_uses_previous_process(self):
        path = self.write_recording(
            CLOCK.pack_mmap(10, 0x1000, 0x1000, "/missing/old"),
            CLOCK.pack_comm(30, "new", is_exec=True),
            CLOCK.pack_mmap(40, 0x1000, 0x1000, "/missing/new"),
            *[FINISHED_ROUND] * 3,
            CLOCK.pack_sample(20, 0x1010),
        )
        self.assertEqual(self.get_self_weights(path, "--by", "module"), {"old": 1})

    def test_records_stay_ordered_across_batches(self):
        """One CPU samples an address that another, written a round later, keeps remapping."""
        rng, records, delayed_mappings, expected = random.Random(1), [], [], collections.Counter()
        for start in range(1000, 200_000, 1000):
            mappings, samples = [], []
            for time in range(start, start + 2 * rng.randrange(1, 60), 2):
                name = rng.choice("abc")
                expected[name] += 1
                mappings.append(CLOCK.pack_mmap(time, 0x1000, 0x1000, f"/missing/{name}"))
                samples.append(CLOCK.pack_sample(time + 1, *[0x1010] * rng.randrange(1, 400)))
            records += [
                *delayed_mappings,
                *samples,
                FINISHED_ROUND,
                *[pack_record(perf.RECORD_ID_INDEX)] * (rng.random() < 0.1),
            ]
            delayed_mappings = mappings
        path = self.write_recording(*records, *delayed_mappings)
        self.assertGreater(path.stat().st_size, 8 << 20)
        self.assertEqual(self.get_self_weights(path, "--by", "module"), expected)

    def test_large_file_without_rounds_keeps_all_samples(self):
        deep_samples = [CLOCK.pack_sample(1000 - i, *[0x1000] * 8000) for i in range(1000)]
        self.assertEqual(
            self.get_report("info", self.write_recording(*deep_samples, *deep_samples[:200]))[
                "samples"
            ],
            1200,
        )


class DamageTest(PerfTest):
    def count_recovered_samples(self, content, message):
        """Asserts that `content` is reported as damaged with `message`; returns the count."""
        path = self.write_file("damaged", content)
        self.assertIn(message, self.expect_error("info", path, status=3))
        return self.get_report("info", path, status=3)["samples"]

    def test_truncated_file_keeps_all_complete_samples(self):
        content = build_perf_file([CLOCK], RECORDS)
        sample_ends = [
            content.index(record) + len(record)
            for record in RECORDS
            if record[0] == perf.RECORD_SAMPLE
        ]
        sizes = {
            *range(1, len(content), 13),
            *sample_ends,
            *(end - 1 for end in sample_ends),
            len(content) - 1,
        }
        for size in sizes:
            with self.subTest(size=size):
                path, intact_count = (
                    self.write_file("truncated", content[:size]),
                    sum(end <= size for end in sample_ends),
                )
                if intact_count:
                    self.assertEqual(
                        self.get_report("info", path, status=3)["samples"], intact_count
                    )
                else:
                    self.assertRegex(self.expect_error("info", path), r"truncated: at byte \d+")

    def test_unfinished_file_with_zero_data_size_is_recovered(self):
        self.write_page_map("f", "g", "main")
        content = bytearray(build_perf_file([CLOCK], RECORDS))
        start, size = struct.unpack_from("<2Q", content, 40)
        content[48:56] = pack_words(0)  # data.size, which perf sets when it exits
        for tail in content[start + size :], b"", bytes(4096):
            self.assertEqual(
                self.count_recovered_samples(content[: start + size] + tail, "did not finish"), 5
            )
            self.assertEqual(
                self.get_stacks("damaged", "--value", "samples", status=3), EXPECTED_STACKS
            )
        self.assertEqual(
            self.get_report("top", "damaged", "--value", "cpu-clock", status=3)["total"], 5000
        )

    def test_trailing_zeros_end_the_records(self):
        self.assertEqual(
            self.count_recovered_samples(
                build_perf_pipe([CLOCK], [*RECORDS, bytes(64)]), "invalid record header"
            ),
            5,
        )

    def test_only_malformed_sample_is_skipped(self):
        overlong = CLOCK.pack_sample(1, 0x1010).replace(
            pack_words(1000, 2), pack_words(1000, 2**61)
        )
        self.assertEqual(
            self.count_recovered_samples(
                build_perf_file([CLOCK], [overlong, *RECORDS]), "1 malformed"
            ),
            5,
        )

    def test_damaged_compressed_record_keeps_earlier_samples(self):
        valid_records = pack_compressed_records(b"".join(RECORDS), RECORD_COMPRESSED2, 60_000)
        cases = {
            "exceeds the record's": [
                *valid_records,
                pack_record(RECORD_COMPRESSED2, pack_words(2**40) + bytes(8)),
            ],
            "cannot decompress": [*valid_records, pack_record(RECORD_COMPRESSED, b"\xff" * 16)],
            "last compressed record is truncated": pack_compressed_records(
                b"".join(RECORDS) + RECORDS[1][:20], RECORD_COMPRESSED, 60_000
            ),
        }
        for message, records in cases.items():
            with self.subTest(message):
                self.assertEqual(
                    self.count_recovered_samples(build_perf_file([CLOCK], records), message), 5
                )

    def test_decompression_bomb_is_rejected(self):
        records = pack_compressed_records(
            pack_record(perf.RECORD_UNKNOWN, bytes(65_000)) * 2000, RECORD_COMPRESSED, 60_000
        )
        self.assertIn("over the limit", self.expect_error("info", self.write_recording(*records)))


if __name__ == "__main__":
    unittest.main()
