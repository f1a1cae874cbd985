"""Tests that lost data stays visible in derived files, and how much one damaged byte loses."""

import gzip
import resource
import struct
import unittest

from cli.captures import CaptureBuilder, CaptureTest
from conformance.cases import baseline
from conformance.encoder import encode_capture

HEADER_SIZE, MAGIC_SIZE, SAMPLES_CHUNK, FREES_CHUNK = 80, 20, 2, 3
NOTE_WARNING, NOTE_THROTTLED = 1, 5
EXIT_DAMAGED = 3
LEAK_WARNING = b"lost frees appear as leaks"


def find_payloads(data, kind):
    """Returns the offset of the middle of the payload of each chunk of `kind`."""
    offset, payloads = MAGIC_SIZE, []
    while offset < len(data):
        chunk_kind, payload_size = struct.unpack_from("<14xB13xI", data, offset)
        if chunk_kind == kind:
            payloads.append(offset + HEADER_SIZE + payload_size // 2)
        offset += HEADER_SIZE + payload_size
    return payloads


def corrupt_bytes(data, *offsets):
    corrupted = bytearray(data)
    for offset in offsets:
        corrupted[offset] ^= 0x55
    return bytes(corrupted)


def build_allocations():
    """Returns a capture without leaks: blocks of 7 and 5 allocations, and then 12 frees."""
    builder = CaptureBuilder()
    for serials in range(1, 8), range(8, 13):
        for serial in serials:
            builder.add_sample(serial, "main", serial=serial, size=64)
        builder.add_call("flush")
    for serial in range(1, 13):
        builder.add_free(20, serial)
    return builder.to_bytes()


def build_samples(count, flush_index=None):
    builder = CaptureBuilder()
    for i in range(count):
        if i == flush_index:
            builder.add_call("flush")
        builder.add_sample(i, "main", f"f{i * 10 // count}", thread=f"t{i * 3 // count}")
    return builder.to_bytes()


class LossTest(CaptureTest):
    def assert_losses(self, *paths, samples, frees, status=0):
        expected = {"lost_samples": samples, "lost_frees": frees, "throttled": 0, "damaged": True}
        self.assertEqual(self.get_report("top", *paths, status=status)["losses"], [expected])

    def test_counts_survive_recover_import_slicing_merging_and_pprof(self):
        data = build_allocations()
        offsets = find_payloads(data, SAMPLES_CHUNK)[1], find_payloads(data, FREES_CHUNK)[0]
        self.write_file("run.stz", corrupt_bytes(data, *offsets))
        self.assert_losses("run.stz", "--live", samples=5, frees=12, status=EXIT_DAMAGED)
        for command in (
            ["recover", "-o", "out.stz"],
            ["import", "-o", "out.stz"],
            ["import", "--from", "2ms", "-o", "out.stz"],
            ["import", "--debug-dir", ".", "-o", "out.stz"],
            ["export", "--live", "-o", "out.pb.gz"],
        ):
            with self.subTest(command):
                self.run_command(*command, "run.stz", status=EXIT_DAMAGED)
                self.assert_losses(command[-1], samples=5, frees=12)
                messages = self.run_command("top", command[-1]).stderr
                self.assertIn(b"lost at least 5 samples", messages)
                self.assertIn(b"lost at least 12 frees", messages)
                self.assertIn(LEAK_WARNING, messages)
        self.run_command("import", "out.stz", "out.pb.gz", "-o", "merged.stz")
        self.assert_losses("merged.stz", "--value", "samples", samples=10, frees=24)

    def test_live_warns_of_frees_that_cannot_be_counted(self):
        data = build_allocations()
        self.write_file("whole.stz", data)
        self.assertEqual(self.run_command("top", "--live", "whole.stz").stderr.count(b"lost"), 0)
        self.assertNotIn("losses", self.get_report("top", "whole.stz"))
        self.write_file("run.stz", data[: find_payloads(data, SAMPLES_CHUNK)[1]])
        self.run_command("recover", "run.stz", "-o", "out.stz", status=EXIT_DAMAGED)
        for path, status in ("run.stz", EXIT_DAMAGED), ("out.stz", 0):
            messages = self.run_command("top", "--live", path, status=status).stderr
            self.assertIn(b"an unknown number of frees", messages)
            self.assertIn(LEAK_WARNING, messages)
        self.run_command("export", "out.stz", "-o", "out.html")
        self.assertIn(LEAK_WARNING, (self.directory / "out.html").read_bytes())

    def test_damaged_block_loses_at_most_half_of_the_samples(self):
        for count, flush_index in (16384, None), (16385, None), (16400, 16000):
            data = build_samples(count, flush_index)
            self.write_file("run.stz", data)
            self.assertEqual(self.get_report("verify", "run.stz")["samples"], count)
            expected = {f"f{k}": sum(i * 10 // count == k for i in range(count)) for k in range(10)}
            self.assertEqual(self.get_self_weights("run.stz"), expected)
            offsets = find_payloads(data, SAMPLES_CHUNK)
            for offset in offsets:
                self.write_file("run.stz", corrupt_bytes(data, offset))
                total = self.get_report("top", "run.stz", status=EXIT_DAMAGED)["total"]
                self.assertGreaterEqual(2 * total, count)

    def test_corruption_of_the_only_block_fails(self):
        data = build_samples(100)
        self.write_file("run.stz", corrupt_bytes(data, *find_payloads(data, SAMPLES_CHUNK)))
        for command in ["top"], ["info"], ["verify"], ["recover", "-o", "out.stz"]:
            self.assertIn("no sample is left", self.expect_error(*command, "run.stz"))
        self.assertFalse((self.directory / "out.stz").exists())

    def test_import_of_damaged_file_records_the_damage(self):
        lines = "".join(f"main;f{i * i} 1\n" for i in range(2000))
        self.write_file("run.gz", gzip.compress(lines.encode())[:-100])
        self.run_command("import", "run.gz", "-o", "out.stz", status=EXIT_DAMAGED)
        self.assert_losses("out.stz", samples=0, frees=0)
        self.assertIn(b"made from a damaged file", self.run_command("top", "out.stz").stderr)

    def test_omitted_warnings_are_counted_once(self):
        builder = CaptureBuilder()
        builder.add_sample(0, "main")
        for i in range(21):
            builder.add_call("note", NOTE_WARNING, 0, f"problem {i % 7}")
        self.write_capture("run.stz", builder)
        self.assertIn(b"warning: 2 more warnings", self.run_command("top", "run.stz").stderr)

    def test_page_shows_throttling_and_counts_omitted_damage(self):
        builder = CaptureBuilder()
        builder.add_call("note", NOTE_THROTTLED, 4, "")
        for i in range(14):
            builder.add_sample(i, "main")
            builder.add_call("flush")
        data = builder.to_bytes()
        self.write_file("run.stz", corrupt_bytes(data, *find_payloads(data, SAMPLES_CHUNK)[1:]))
        self.run_command("export", "run.stz", "-o", "out.html", status=EXIT_DAMAGED)
        page = (self.directory / "out.html").read_text()
        for text in "throttled 4 times", "regions not shown: 3", "at least 13 samples":
            self.assertTrue(text in page, text)

    def test_recover_accepts_stored_rows_that_the_writer_rejects(self):
        metadata = baseline.make_metadata(
            loads=[
                {"process": 1, "code": 1, "address": 1, "size": 1},
                {"kind": 1, "process": 1, "code": 1, "address": baseline.MAIN},
                {"kind": 1, "process": 1, "address": 2, "size": 1},
                {"kind": 9, "process": 1, "address": baseline.MAIN, "size": 1},
            ],
            names=[{"kind": 1, "source": 1, "number": 1, "text": "t"}, {"kind": 9, "text": "x"}],
            namings=[{"level": 1}],
            intervals=[{"size": 1}],
            frameless=[{"size": 1}],
        )
        block = baseline.make_block(baseline.SAMPLES, class_id=3)
        self.write_file("run.stz", encode_capture(metadata, block))
        self.run_command("recover", "run.stz", "-o", "out.stz")
        self.assertEqual(self.get_top_weights("out.stz"), baseline.TOP)

    def test_file_size_limit_is_named(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

        self.write_file("run.stz", build_samples(100))
        for command, path in ("import", "out.stz"), ("export", "out.pb.gz"), ("export", "out.html"):
            message = self.expect_error(command, "run.stz", "-o", path, preexec_fn=limit_file_size)
            self.assertRegex(message, rf"{path}: .*file size limit \(ulimit -f\) is 64 bytes")
            self.assertFalse((self.directory / path).exists())


if __name__ == "__main__":
    unittest.main()
