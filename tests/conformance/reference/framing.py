"""Splits a file into captures and chunks, and validates and decompresses a chunk."""

import re
import struct
import subprocess
import zlib
from collections import namedtuple
from dataclasses import dataclass, field

from . import wire
from .errors import VALID_TIMES, RejectedFileError, check_format, check_limit

TABLES, SAMPLES, FREES, END, PADDING = range(1, 6)  # chunk kinds
FIELD_BY_CHUNK_KIND = {TABLES: "tables", SAMPLES: "blocks", FREES: "frees"}  # of a Capture message
SKIPPABLE_PREFIX = bytes.fromhex("5a2a4d18")
MAGIC_PREFIX = SKIPPABLE_PREFIX + b"\x0c\0\0\0STZ\x1a"
HEADER_PREFIX = SKIPPABLE_PREFIX + b"\x48\0\0\0STZc"
MAGIC_SIZE, HEADER_SIZE = 20, 80
SYNC_PATTERN = re.compile(re.escape(MAGIC_PREFIX) + b"|" + re.escape(HEADER_PREFIX))

Magic = namedtuple("Magic", "major minor")
# The header's fields in file order, then the bytes of the header's body and of the payload.
Chunk = namedtuple(
    "Chunk",
    "major kind flags features sequence rows payload_size content_size checksum tag offset "
    "origin first_time last_time header_body payload",
)


@dataclass
class Capture:
    chunks: list = field(default_factory=list)
    is_damaged: bool = False
    has_sequence_gap: bool = False

    @property
    def has_end_chunk(self):
        return bool(self.chunks) and self.chunks[-1].kind == END

    @property
    def next_sequence(self):
        return self.chunks[-1].sequence + 1 if self.chunks else 0

    def can_append(self, chunk):
        """Returns false if `chunk` belongs to another capture."""
        has_same_tag = not self.chunks or chunk.tag == self.chunks[-1].tag
        return has_same_tag and not self.has_end_chunk and chunk.sequence >= self.next_sequence


def parse_skippable_frame(frame):
    """Returns (tag, body), or None if `frame` is incomplete or fails its checksum."""
    if len(frame) < 16 or frame[:8] != SKIPPABLE_PREFIX + struct.pack("<I", len(frame) - 8):
        return None
    if frame[-4:] != struct.pack("<I", zlib.crc32(frame[:-4])):
        return None
    return frame[8:12], frame[12:-4]


def parse_sync_point(data, offset):
    """Returns the valid Magic or Chunk that starts at `offset`, or None."""
    if data.startswith(MAGIC_PREFIX, offset):
        if frame := parse_skippable_frame(data[offset : offset + MAGIC_SIZE]):
            return Magic(*struct.unpack("<HH", frame[1]))
    if data.startswith(HEADER_PREFIX, offset):
        if frame := parse_skippable_frame(data[offset : offset + HEADER_SIZE]):
            chunk = Chunk(*struct.unpack("<HBB5I4sIQ3q", frame[1]), frame[1], None)
            start = offset + HEADER_SIZE
            return chunk._replace(payload=data[start : start + chunk.payload_size])
    return None


def find_sync_point(data, start):
    """Returns (offset, Magic or Chunk) for the first one from `start`, or (len(data), None)."""
    for match in SYNC_PATTERN.finditer(data, start):
        if sync_point := parse_sync_point(data, match.start()):
            return match.start(), sync_point
    return len(data), None


def is_in_sequence(sync_point, captures):
    """Returns true for a magic, and for the next chunk of the last capture."""
    if isinstance(sync_point, Chunk):
        last = captures[-1] if captures else None
        return last and last.can_append(sync_point) and sync_point.sequence == last.next_sequence
    return sync_point is not None


def append_chunk(captures, chunk):
    if chunk.features:
        raise RejectedFileError("feature")
    if not captures or not captures[-1].can_append(chunk):
        captures.append(Capture(is_damaged=True))
    if chunk.sequence != captures[-1].next_sequence:
        captures[-1].is_damaged = captures[-1].has_sequence_gap = True
    captures[-1].chunks.append(chunk)


def scan_captures(data):
    """Returns the Captures in `data`. After damage, searches from the last payload's start."""
    captures, expected_offset, payload_offset = [], 0, 0
    while True:
        offset, sync_point = expected_offset, parse_sync_point(data, expected_offset)
        if not is_in_sequence(sync_point, captures):
            offset, sync_point = find_sync_point(data, payload_offset)
        is_chunk = isinstance(sync_point, Chunk)
        if sync_point is not None:
            if sync_point.major != 1:
                raise RejectedFileError("version")
            if is_chunk:
                append_chunk(captures, sync_point)
            else:
                captures.append(Capture())
        if offset != expected_offset and captures:
            captures[-1].is_damaged = True
        if sync_point is None:
            break
        payload_offset = offset + (HEADER_SIZE if is_chunk else MAGIC_SIZE)
        expected_offset = payload_offset + (sync_point.payload_size if is_chunk else 0)
    for capture in captures:
        capture.is_damaged |= not capture.has_end_chunk
    check_size_limits([chunk for capture in captures for chunk in capture.chunks], len(data))
    return captures


def check_size_limits(chunks, file_size):
    expansion = 0
    for chunk in chunks:
        check_limit("chunk size", chunk.content_size)
        check_limit("chunk rows", chunk.rows)
        expansion += chunk.content_size + chunk.rows * (64 if chunk.kind == TABLES else 4)
    if expansion > 64 * 2**20 + 1024 * file_size:
        raise RejectedFileError("expansion")


def decode_content(chunk):
    """Decompresses the payload of `chunk`, and returns its Capture message."""
    checksum_flag, dictionary_flags = 0x04, 0x03
    check_format(chunk.payload[:4] == bytes.fromhex("28b52ffd"), "payload is not a zstd frame")
    check_format(
        chunk.payload[4] & (checksum_flag | dictionary_flags) == checksum_flag,
        "zstd frame must have a checksum and no dictionary",
    )
    zstd = subprocess.run(["zstd", "-dc"], input=chunk.payload, capture_output=True)
    check_format(zstd.returncode == 0, f"zstd exited with status {zstd.returncode}")
    check_format(
        len(zstd.stdout) == chunk.content_size,
        f"decompressed size is {len(zstd.stdout)}, expected {chunk.content_size}",
    )
    return wire.decode_message("Capture", zstd.stdout)


def check_header(chunk):
    check_format(len(chunk.payload) == chunk.payload_size, "payload is truncated")
    checksum = chunk.payload[-4:].rjust(4, b"\0")
    check_format(checksum == chunk.checksum, "payload checksum differs from the header's")
    check_format(chunk.origin == -1 or chunk.origin in VALID_TIMES, f"bad origin {chunk.origin}")
    if (chunk.first_time, chunk.last_time) != (-1, -1):
        check_format(
            0 <= chunk.first_time <= chunk.last_time in VALID_TIMES,
            f"invalid time range {chunk.first_time} to {chunk.last_time}",
        )


def decode_chunk(chunk, capture):
    """Validates `chunk`. Returns its Tables, Block or Frees message, or None for other kinds."""
    check_header(chunk)
    if field_name := FIELD_BY_CHUNK_KIND.get(chunk.kind):
        content = decode_content(chunk)
        check_format(list(content) == [field_name], f"content must have only {field_name}")
        check_format(len(content[field_name]) == 1, f"{field_name} must have exactly one entry")
        return content[field_name][0]
    if chunk.content_size:
        check_format(not decode_content(chunk), f"chunk of kind {chunk.kind} has known fields")
    elif chunk.payload:
        frame = parse_skippable_frame(chunk.payload)
        check_format(frame, "payload is not a valid skippable frame")
        if chunk.kind == END and not capture.is_damaged:
            entries = b"".join(other.header_body for other in capture.chunks[:-1])
            expected_index = b"STZi", entries + struct.pack("<I", chunk.payload_size)
            check_format(frame == expected_index, "index differs from the chunk headers")
    return None
