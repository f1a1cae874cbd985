"""Tests what all input formats share: detection, compression, pipes, damage and merging."""

import gzip
import random
import resource
import subprocess
import unittest
import zlib

from support.command import COMMAND, CommandTest

TEXT = b"a;b 1\na;c 2\n"
EXPECTED_WEIGHTS = {"a": (0, 3), "b": (1, 1), "c": (2, 2)}


def compress_zstd(content):
    return subprocess.check_output(["zstd", "-1"], input=content)


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


class InputFileTest(CommandTest):
    def make_capture(self, text=TEXT):
        self.run_command("import", self.write_file("text", text), "-o", "capture")
        return (self.directory / "capture").read_bytes()

    def test_gzip_header_with_all_fields_split_across_reads_is_decoded(self):
        header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\4\0ab\0\0" + b"name\0" + b"comment\0"
        header += zlib.crc32(header).to_bytes(4, "little")[:2]
        second = header + gzip.compress(TEXT)[10:]
        overhead = len(gzip.compress(b"\n" * 130_000, compresslevel=0)) - 130_000
        for bytes_before_boundary in range(-9, len(header) + 1):
            comment = (
                b"#" * ((128 << 10) - overhead - bytes_before_boundary - len(TEXT) - 1) + b"\n"
            )
            first = gzip.compress(TEXT + comment, compresslevel=0)
            self.assertEqual(
                self.get_report("top", self.write_file("in", first + second))["total"], 6
            )

    def test_every_encoding_is_decoded_from_file_and_pipe(self):
        for original in TEXT, TEXT.decode().encode("utf-16"), self.make_capture():
            halves = original[:7], original[7:]
            for content in [
                original,
                gzip.compress(original, compresslevel=0),
                compress_zstd(gzip.compress(original)),
                b"".join(map(gzip.compress, halves)),
                b"".join(map(compress_zstd, halves)),
                b"\x50\x2a\x4d\x18\x04\0\0\0size" + compress_zstd(original),  # as pzstd writes
            ]:
                with self.subTest(content[:16]):
                    self.assertEqual(
                        self.get_top_weights(self.write_file("in", content)), EXPECTED_WEIGHTS
                    )
                    self.assertEqual(self.get_top_weights("-", input=content), EXPECTED_WEIGHTS)

    def test_input_without_profile_is_rejected_with_cause(self):
        for content, message in [
            (b"", "empty"),
            (gzip.compress(b""), "empty"),
            (b"Dear reader,\nsee page 12\nfor more.\n", "not a profile"),
            (random.Random(1).randbytes(100000), "not a profile"),
            (bytes(1000), "not a profile"),
            (COMMAND.read_bytes()[:4096], "a program or library"),
            (b"\xff\xfe\x00\xd8a\x00", "damaged UTF-16LE"),
            (gzip.compress(TEXT)[:10], "gzip data is truncated"),
        ]:
            with self.subTest(message):
                self.assertRegex(
                    self.expect_error("top", self.write_file("in", content)), f"in: .*{message}"
                )
        self.assertIn("absent: cannot open", self.expect_error("top", "absent"))
        self.assertIn("directory", self.expect_error("top", self.directory))

    def test_capture_with_damaged_start_is_recovered(self):
        capture = self.make_capture()
        for content in b"{" + capture[1:], b"\x1f\x8b\x08" + capture[3:], bytes(3 << 20) + capture:
            self.assertEqual(
                self.get_top_weights(self.write_file("in", content), status=3), EXPECTED_WEIGHTS
            )
        self.assertEqual(
            self.get_top_weights("-", input=bytes(3 << 20) + capture, status=3), EXPECTED_WEIGHTS
        )

    def test_wrong_gzip_checksum_is_rejected(self):
        content = gzip.compress(TEXT, compresslevel=0).replace(b"b 1", b"b 9")
        self.assertIn("damaged gzip data", self.expect_error("top", self.write_file("in", content)))

    def test_trailing_bytes_after_compressed_data_are_damage(self):
        for content in gzip.compress(TEXT[:-1]), compress_zstd(TEXT[:-1]):
            self.assertEqual(
                self.get_top_weights(self.write_file("in", content + b"garbage"), status=3),
                EXPECTED_WEIGHTS,
            )

    def test_import_of_truncated_file_is_valid_and_records_warning(self):
        truncated = self.write_file("truncated.gz", gzip.compress(TEXT)[:-3])
        for other_arguments in [], [self.write_file("more", "a 1\n")], ["--symfs", self.directory]:
            process = self.run_command(
                "import", truncated, *other_arguments, "-o", "saved.stz", status=3
            )
            self.assertRegex(process.stderr, b"truncated.gz.*gzip data is truncated")
            self.assertEqual(self.get_top_weights("saved.stz")["c"], (2, 2))
            self.assertIn(b"gzip data is truncated", self.run_command("info", "saved.stz").stdout)

    def test_damage_is_reported_after_deferred_symbolization(self):
        truncated = self.write_file("truncated.stz", self.make_capture()[:-1])
        for other_arguments in [], ["text"]:
            self.assertIn(
                "truncated.stz",
                self.expect_error(
                    "top", truncated, *other_arguments, "--symfs", self.directory, status=3
                ),
            )

    def test_decompression_beyond_limits_is_rejected(self):
        lines = b"a;b 1\n" * (1 << 20)
        for bomb in compress_zstd(lines) * 100, gzip.compress(lines) * 100:
            self.assertIn(
                "decompressed size is over", self.expect_error("top", self.write_file("in", bomb))
            )
        wide_window = bytes.fromhex("28b52ffd00a8010000")  # a window of 2 GiB
        self.assertIn("window of the zstd", self.expect_error("top", "-", input=wide_window))
        content = TEXT
        for _ in range(5):
            content = gzip.compress(content)
        self.assertIn("nesting of compression", self.expect_error("top", "-", input=content))

    def test_import_of_more_files_than_descriptor_limit_succeeds(self):
        contents = self.make_capture(), gzip.compress(TEXT)
        paths = [self.write_file(str(i), contents[i % 3 == 0]).name for i in range(1000)]
        self.run_command("import", *paths, "-o", "all.stz", preexec_fn=limit_descriptors)
        self.assertEqual(
            self.get_top_weights("all.stz"), {"a": (0, 3000), "b": (1000, 1000), "c": (2000, 2000)}
        )


if __name__ == "__main__":
    unittest.main()
