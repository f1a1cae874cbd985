"""Checks that the captures in v1/, which are never modified, still give their recorded results.

For each NAME.stz there are three files. NAME.json has the exit status and, for each value, the rows
of `top` as derived from make_golden.c. NAME.jsonl has the samples and NAME.txt the metadata tables,
both as the reference reader decoded them.
"""

import subprocess
import unittest
from pathlib import Path

from conformance.reference import framing, wire
from conformance.reference.tables import REFERENCE_COLUMNS
from conformance.reference_comparison import (
    ReferenceComparisonTest,
    build_expected_records,
    parse_exact_json,
)
from support.command import BUILD

CAPTURE_PATHS = sorted(Path(__file__).with_name("v1").glob("*.stz"))
MAX_STRING_LENGTH = 20  # must match list_tables.c

# The number of defined values of each enum column, and of defined bits of each flags column.
ENUM_VALUE_COUNTS = {
    "Notes.kind": 8,
    "Processes.architecture": 5,
    "Names.kind": 7,
    "Names.tag_class": 4,
    "Namings.level": 3,
    "Codes.kind": 3,
    "Loads.kind": 5,
    "Frames.kind": 2,
}
FLAG_BIT_COUNTS = {
    "Sources.flags": 1,
    "Processes.flags": 2,
    "Functions.flags": 1,
    "Codes.flags": 3,
    "Contexts.flags": 6,
    "Paths.steps": 3,
}
COLUMN_ENCODINGS = {
    (storage, has_deltas)
    for storage in ("numbers", "planes", "neither")
    for has_deltas in (False, True)
}


def format_table_rows(reference):
    """Yields the lines that list_tables.c prints: all tables but the first, the string table."""
    tables = reference.captures[0].tables.rows_by_id
    ids = {row: row_id for rows in tables.values() for row_id, row in rows.items()}
    for table, rows in list(tables.items())[1:]:
        for row_id, row in rows.items():
            fields = [
                f" {column}="
                f"{ids[value] if column in REFERENCE_COLUMNS else str(value)[:MAX_STRING_LENGTH]}"
                for column, value in vars(row).items()
                if value
            ]
            yield f"{table} {row_id}:" + "".join(fields)


def find_used_features(message_name, message):
    """Yields the fields, enum values, flag bits and column encodings in `message`, recursively."""
    for name, type_name, is_repeated in wire.SCHEMA[message_name].values():
        field = f"{message_name}.{name}"
        if message.get(name):
            yield field
        if field in ENUM_VALUE_COUNTS or field in FLAG_BIT_COUNTS:
            row_count = message.get("node_count") or message.get("rows", {}).get("count", 0)
            for value in wire.decode_column(message.get(name), row_count):
                bits = [bit for bit in range(32) if value >> bit & 1]
                yield from ((field, n) for n in (bits if field in FLAG_BIT_COUNTS else [value]))
        if type_name in wire.SCHEMA and name in message:
            for submessage in message[name] if is_repeated else [message[name]]:
                yield from find_used_features(type_name, submessage)
    if message_name == "Column":
        storage = next((name for name in ("numbers", "planes") if name in message), "neither")
        yield storage, bool(message.get("deltas"))
        yield "plane count", len(message.get("planes", []))


class Version1Test(ReferenceComparisonTest):
    def check_capture(self, path):
        expected = parse_exact_json(path.with_suffix(".json").read_text())
        reference, _ = self.assert_matches_reference(path, expected["status"])
        for value_name, rows in expected["top"].items():
            top = self.run_top(path, reference, expected["status"], "--value", value_name)
            self.assertEqual(top, (value_name, sorted(rows)))

        lines = path.with_suffix(".jsonl").read_text("utf-8").splitlines()
        self.assertEqual(build_expected_records(reference), list(map(parse_exact_json, lines)))
        expected_tables = path.with_suffix(".txt").read_text("utf-8").splitlines()
        self.assertEqual(list(format_table_rows(reference)), expected_tables)
        output = subprocess.check_output([BUILD / "tests" / "golden" / "list_tables", path])
        self.assertEqual(output.decode().splitlines(), expected_tables)

    def test_golden_captures_give_recorded_results(self):
        for path in CAPTURE_PATHS:
            with self.subTest(path.name):
                self.check_capture(path)

    def test_golden_captures_use_every_format_feature(self):
        used = set()
        for path in CAPTURE_PATHS:
            for chunk in framing.scan_captures(path.read_bytes())[0].chunks:
                used.add(("chunk kind", chunk.kind))
                if chunk.kind in framing.FIELD_BY_CHUNK_KIND:
                    used.update(find_used_features("Capture", framing.decode_content(chunk)))
        expected = {
            f"{message_name}.{name}"
            for message_name, fields in wire.SCHEMA.items()
            for name, _, _ in fields.values()
        }
        for field, count in (ENUM_VALUE_COUNTS | FLAG_BIT_COUNTS).items():
            expected |= {(field, n) for n in range(count)}
        expected |= {("chunk kind", kind) for kind in range(framing.TABLES, framing.PADDING + 1)}
        expected |= COLUMN_ENCODINGS | {("plane count", 1), ("plane count", 8)}
        self.assertEqual(expected - used, set())


if __name__ == "__main__":
    unittest.main()
