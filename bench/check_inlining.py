#!/usr/bin/env python3
"""Compares the inline stack of every sampled address with llvm-symbolizer's.

usage: check_inlining.py SAMPLETRIE FILE...

The stacks are read from the pprof export, so the check is end to end. The binaries must be at
their recorded paths. The exit status is 1 if any difference is unexplained.
"""

import gzip
import json
import posixpath
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Frame(NamedTuple):
    name: str
    file: str
    line: int


Stack = list[Frame]  # innermost first
Message = dict[int, Any]

# Field numbers of profile.proto.
MAPPINGS, LOCATIONS, FUNCTIONS, STRINGS = 3, 4, 5, 6
ID = 1
MAPPING_START, MAPPING_OFFSET, MAPPING_PATH = 2, 4, 5
LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINES = 2, 3, 4
LINE_FUNCTION, LINE_NUMBER = 1, 2
FUNCTION_NAME, FUNCTION_FILE = 2, 4


def parse_fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Yields each field's number and value. Supports only varint and length-delimited fields."""
    position = 0

    def read_varint() -> int:
        nonlocal position
        number = shift = 0
        while True:
            number |= (data[position] & 0x7F) << shift
            position, shift = position + 1, shift + 7
            if data[position - 1] < 0x80:
                return number

    while position < len(data):
        key, value = read_varint(), read_varint()
        if key & 7:
            position += value
        yield key >> 3, data[position - value:position] if key & 7 else value


def parse_message(data: bytes) -> Message:
    return defaultdict(int, parse_fields(data))


def parse_exported_stacks(compressed_profile: bytes) -> dict[str, dict[int, Stack]]:
    """Returns the inline stack of each location, by module path and file offset."""
    tables = defaultdict(list)
    for number, value in parse_fields(gzip.decompress(compressed_profile)):
        tables[number].append(value)
    strings = [text.decode(errors="replace") for text in tables[STRINGS]]
    mappings = {row[ID]: row for row in map(parse_message, tables[MAPPINGS])}
    functions = {row[ID]: row for row in map(parse_message, tables[FUNCTIONS])}

    def build_frame(line: Message) -> Frame:
        function = functions[line[LINE_FUNCTION]]
        name, file = strings[function[FUNCTION_NAME]], strings[function[FUNCTION_FILE]]
        return Frame(name, file, line[LINE_NUMBER])

    stacks: dict[str, dict[int, Stack]] = defaultdict(dict)
    for data in tables[LOCATIONS]:
        location = parse_message(data)
        if mapping := mappings.get(location[LOCATION_MAPPING]):
            offset = location[LOCATION_ADDRESS] - mapping[MAPPING_START] + mapping[MAPPING_OFFSET]
            lines = [value for number, value in parse_fields(data) if number == LOCATION_LINES]
            stacks[strings[mapping[MAPPING_PATH]]][offset] = [
                build_frame(parse_message(line)) for line in lines
            ]
    return stacks


def read_code_segments(path: str) -> list[tuple[int, int, int]]:
    """Returns the file offset, address and size of each executable segment."""
    text = subprocess.check_output(["readelf", "-lW", path], text=True, stderr=subprocess.DEVNULL)
    rows = [line.split() for line in text.splitlines() if line.startswith("  LOAD")]
    code_rows = [row for row in rows if "E" in "".join(row[6:-1])]
    return [(int(row[1], 16), int(row[2], 16), int(row[4], 16)) for row in code_rows]


def symbolize_with_llvm(path: str, offsets: list[int]) -> dict[int, Stack]:
    addresses = {
        offset: offset - start + address
        for start, address, size in read_code_segments(path)
        for offset in offsets
        if start <= offset < start + size
    }
    output = subprocess.check_output(
        ["llvm-symbolizer", "--output-style=JSON", "--obj", path],
        input="".join(f"{address:#x}\n" for address in addresses.values()),
        text=True,
        env={"PATH": "/usr/bin:/bin"},  # no debuginfod
    )
    return {
        offset: [
            Frame(entry["FunctionName"], entry["FileName"], entry["Line"])
            for entry in json.loads(json_line)["Symbol"]
        ]
        for offset, json_line in zip(addresses, output.splitlines())
    }


def compare_stacks(actual: Stack, expected: Stack) -> str:
    """Returns "same", "different", or the explanation of a harmless difference."""
    is_one_frame = len(actual) == len(expected) == 1
    if is_one_frame and expected[0].line and not (expected[0].name or actual[0].line):
        return "padding between functions, which llvm-symbolizer maps to the preceding line"
    if [frame.line for frame in actual] != [frame.line for frame in expected]:
        return "different"
    outcome = "same"
    for actual_frame, expected_frame in zip(actual, expected):
        # Without a line number, llvm-symbolizer takes the file name from the symbol table.
        expected_files = expected_frame.file, posixpath.normpath(expected_frame.file)
        if not actual_frame.line or actual_frame.file in expected_files:
            continue
        directory, _, remaining_path = expected_frame.file.partition("/./")
        if not directory.startswith(".") or actual_frame.file != posixpath.normpath(remaining_path):
            return "different"
        outcome = "llvm-symbolizer repeats a relative compilation directory"
    return outcome


def check_capture(command: str, capture: str) -> bool:
    with tempfile.TemporaryDirectory() as directory:
        export_path = Path(directory, "exported.pb.gz")
        subprocess.run([command, "export", capture, "-o", export_path], check=True)
        modules = parse_exported_stacks(export_path.read_bytes())
    outcome_counts: Counter[str] = Counter()
    for path, actual in modules.items():
        if not Path(path).is_file():
            outcome_counts[f"no file for {path}"] += len(actual)
            continue
        for offset, expected in symbolize_with_llvm(path, list(actual)).items():
            outcome = compare_stacks(actual[offset], expected)
            outcome_counts[outcome] += 1
            if outcome == "different" and outcome_counts[outcome] <= 10:
                print(f"{path}+{offset:#x}\n  sampletrie: {actual[offset]}\n  llvm: {expected}")
    print(capture)
    for outcome, count in outcome_counts.most_common():
        print(f"{count:9} {outcome}")
    return outcome_counts["same"] > 0 and not outcome_counts["different"]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(not all([check_capture(sys.argv[1], capture) for capture in sys.argv[2:]]))
