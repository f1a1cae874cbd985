"""Tests that every command treats a corrupted capture like one with only its intact blocks."""

import random
import re
import struct
import unittest

from cli.captures import CaptureBuilder, CaptureTest, Function

BLOCK_COUNT, HEADER_SIZE, MAGIC_SIZE, SAMPLES_CHUNK = 3, 80, 20, 2
EXIT_DAMAGED = 3
REPORTS = (
    ["top", "--json"],
    ["tree", "--json"],
    ["tree", "--bottom-up", "--json"],
    ["callers", "main", "--json"],
    ["source", "main", "--json"],
    ["export", "--format", "folded", "-o", "-"],
    ["export", "--format", "samples", "-o", "-"],
)
# Their output also describes the file, so only the exit status is compared.
STATUS_ONLY_COMMANDS = (
    ["info"],
    ["timeline"],
    ["diff", "original.stz"],
    ["export", "-o", "out.html"],
)
CONVERTERS = (
    ["import", "-o", "out.stz"],
    ["recover", "-o", "out.stz"],
    ["export", "-o", "out.pb.gz"],
)


def build_capture(blocks):
    """Returns a capture with the metadata of all blocks, and the samples of `blocks`."""
    builder = CaptureBuilder()
    stacks = [(Function("main", "main.c", 1), f"f{block}") for block in range(BLOCK_COUNT)]
    for frame in sum(stacks, ()):
        builder.intern_frame(frame)
    for block in blocks:
        for i in range(10 + block):
            builder.add_sample(i, *stacks[block])
        builder.add_call("flush")
    return builder.to_bytes()


def find_block_ranges(data):
    """Yields the start and end offset of each chunk of samples."""
    offset = MAGIC_SIZE
    while offset < len(data):
        kind, payload_size = struct.unpack_from("<14xH12xI", data, offset)
        end = offset + HEADER_SIZE + payload_size
        if kind == SAMPLES_CHUNK:
            yield offset, end
        offset = end


def remove_damage_key(output):
    return re.sub(rb'("losses":\[.*?\],)?"damage":\[.*?\]', b"", output)


class DamagedInputTest(CaptureTest):
    def setUp(self):
        super().setUp()
        self.original = build_capture(range(BLOCK_COUNT))
        self.block_ranges = list(find_block_ranges(self.original))
        self.write_file("original.stz", self.original)
        self.write_file("main.c", "int main() {}\n")
        self.rng = random.Random(1)

    def choose_offset(self, block):
        """Returns a random offset in the second half of the payload of `block`.

        That excludes the chunk header, which the index duplicates, and the zstd frame header.
        """
        start, end = self.block_ranges[block]
        return self.rng.randrange((start + HEADER_SIZE + end) // 2, end)

    def check_commands(self, corrupted, intact_blocks):
        self.write_file("run.stz", build_capture(intact_blocks))
        expected = [self.run_command(*report, "run.stz").stdout for report in REPORTS]
        rows = self.get_top_weights("run.stz")
        self.write_file("run.stz", corrupted)
        for report, output in zip(REPORTS, expected):
            result = self.run_command(*report, "run.stz", status=EXIT_DAMAGED)
            self.assertEqual(remove_damage_key(result.stdout), remove_damage_key(output), report)
            self.assertIn(b"run.stz", result.stderr)
        for command in (*STATUS_ONLY_COMMANDS, ["verify"]):
            self.run_command(*command, "run.stz", status=EXIT_DAMAGED)
        for command in CONVERTERS:
            self.run_command(*command, "run.stz", status=EXIT_DAMAGED)
            self.assertEqual(self.get_top_weights(command[-1]), rows, command)

    def test_truncation_loses_only_later_blocks(self):
        for block in range(1, BLOCK_COUNT):
            self.check_commands(self.original[: self.choose_offset(block)], range(block))
        self.check_commands(self.original[:-1], range(BLOCK_COUNT))

    def test_corrupted_byte_loses_only_its_block(self):
        for block in range(BLOCK_COUNT):
            corrupted = bytearray(self.original)
            corrupted[self.choose_offset(block)] ^= 0x55
            self.check_commands(
                bytes(corrupted), [other for other in range(BLOCK_COUNT) if other != block]
            )

    def test_zeroed_or_deleted_range_loses_only_overlapping_blocks(self):
        start, end = self.choose_offset(0), self.choose_offset(1)
        self.check_commands(self.original[:start] + bytes(end - start) + self.original[end:], [2])
        self.check_commands(self.original[:start] + self.original[end:], [2])

    def test_zeroed_magic_or_trailing_garbage_loses_no_block(self):
        self.check_commands(bytes(MAGIC_SIZE) + self.original[MAGIC_SIZE:], range(BLOCK_COUNT))
        self.check_commands(self.original + self.rng.randbytes(100), range(BLOCK_COUNT))

    def test_lost_metadata_loses_no_samples(self):
        self.write_file(
            "run.stz", self.original[:MAGIC_SIZE] + self.original[self.block_ranges[0][0] :]
        )
        self.assertEqual(
            self.get_report("top", "run.stz", status=EXIT_DAMAGED)["total"], 10 + 11 + 12
        )

    def test_input_without_intact_samples_fails(self):
        for size in 3, MAGIC_SIZE, self.choose_offset(0):
            self.write_file("run.stz", self.original[:size])
            for command in *REPORTS, *STATUS_ONLY_COMMANDS, *CONVERTERS, ["verify"]:
                self.assertIn("run.stz", self.expect_error(*command, "run.stz"), command)
        self.assertEqual(list(self.directory.glob("out*")), [])


if __name__ == "__main__":
    unittest.main()
