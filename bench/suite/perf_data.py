"""Builds a longer perf.data file by repeating the samples of a real one."""

import struct
from collections.abc import Iterator
from pathlib import Path

FILE_HEADER = struct.Struct("<8s12Q")
SECTION = struct.Struct("<QQ")  # offset and size
RECORD_HEADER = struct.Struct("<IHH")  # type, misc and size
U64 = struct.Struct("<Q")
ATTRIBUTES_OFFSET, DATA_OFFSET, FEATURE_BITMAP_OFFSET = 24, 40, 72  # in the file header
SAMPLE_TYPE_OFFSET = 24  # in a perf_event_attr
FIELDS_BEFORE_TIME = 1 << 16 | 1 << 0 | 1 << 1  # PERF_SAMPLE_IDENTIFIER, _IP and _TID
RECORD_EXIT, RECORD_SAMPLE, RECORD_FINISHED_ROUND = 4, 9, 68


def split_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields the type and the bytes of each record in the data section `data`."""
    offset = 0
    while offset < len(data):
        record_type, _, size = RECORD_HEADER.unpack_from(data, offset)
        yield record_type, data[offset : offset + size]
        offset += size


def write_repeated_samples(input_path: Path, copy_count: int, output_path: Path) -> None:
    """Writes `copy_count` copies of the samples with increasing times, and no exit records."""
    content = input_path.read_bytes()
    data_start, data_size = SECTION.unpack_from(content, DATA_OFFSET)
    data_end = data_start + data_size
    attributes_start, _ = SECTION.unpack_from(content, ATTRIBUTES_OFFSET)
    (sample_type,) = U64.unpack_from(content, attributes_start + SAMPLE_TYPE_OFFSET)
    time_offset = RECORD_HEADER.size + U64.size * (sample_type & FIELDS_BEFORE_TIME).bit_count()

    first_copy, later_copy, time_by_offset = bytearray(), bytearray(), {}
    for record_type, record in split_records(content[data_start:data_end]):
        if record_type == RECORD_SAMPLE:
            (time_by_offset[len(later_copy) + time_offset],) = U64.unpack_from(record, time_offset)
        if record_type in (RECORD_SAMPLE, RECORD_FINISHED_ROUND):
            later_copy += record
        if record_type != RECORD_EXIT:
            first_copy += record
    duration = max(time_by_offset.values()) - min(time_by_offset.values()) + 1
    added_size = len(first_copy) + (copy_count - 1) * len(later_copy) - data_size

    # The table of feature sections follows the data, so the offsets in it must be shifted.
    header, trailer = bytearray(content[:data_start]), bytearray(content[data_end:])
    SECTION.pack_into(header, DATA_OFFSET, data_start, data_size + added_size)
    feature_bitmap = header[FEATURE_BITMAP_OFFSET : FILE_HEADER.size]
    for index in range(sum(byte.bit_count() for byte in feature_bitmap)):
        offset, size = SECTION.unpack_from(trailer, index * SECTION.size)
        SECTION.pack_into(trailer, index * SECTION.size, offset + added_size, size)

    with output_path.open("wb") as file:
        file.writelines([header, first_copy])
        for copy_index in range(1, copy_count):
            for offset, time in time_by_offset.items():
                U64.pack_into(later_copy, offset, time + copy_index * duration)
            file.write(later_copy)
        file.write(trailer)
