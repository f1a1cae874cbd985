"""Compares the command's output for a capture with the reference reader's results."""

import json
import subprocess
from decimal import Decimal

from conformance.reference import blocks, reader
from conformance.reference.framing import FIELD_BY_CHUNK_KIND
from conformance.reference.symbolizer import is_synthetic_address
from conformance.reference.tables import walk_linked_rows
from conformance.reference.wire import PROTO_PATH
from support.command import CommandTest

EXIT_DAMAGED = 3
CODE_GUESSED = 4  # Codes.flags
FLAG_KEYS = ["exit_frame", "truncated", "allocation", "unwound"]  # by bit of Contexts.flags
# By Names.kind: the context's column, and the export's keys for the number and for the name.
CONTEXT_FIELDS = [
    ("pid", "pid", "process"),
    ("thread", "tid", "thread"),
    ("isolate", "isolate_id", "isolate"),
    ("task", "task_id", "task"),
    ("vm_tag", "vm_tag_id", "vm_tag"),
    ("user_tag", "user_tag_id", "user_tag"),
    ("class_id", "class_id", "class"),
]


def parse_exact_json(text):
    return json.loads(text, parse_float=Decimal)


def format_id(number):
    """The export writes an id in hex if a double cannot represent it."""
    return hex(number) if number >> 53 else number


def get_time_fields(record):
    source = record.process and record.process.source
    fields = {"time": record.time - record.capture.origin}
    if source and source.wall_origin:
        fields["epoch_time"] = str(record.time + source.wall_origin)
    return fields


def get_context_fields(reference, sample):
    fields = {}
    for kind, (column, number_key, name_key) in enumerate(CONTEXT_FIELDS):
        number = getattr(sample, column)
        name = reference.find_name(kind, sample, 0 if kind == reader.PROCESS else number)
        if name and name.text and (kind != reader.CLASS or sample.flags & blocks.ALLOCATION):
            fields |= {number_key: format_id(number), name_key: name.text}
        elif number:
            fields[number_key] = format_id(number)
    return fields


def build_frame_record(symbolizer, sample, frame):
    functions = symbolizer.get_inline_stack(frame, sample.time)
    record = {"functions": [function.name for function in functions if function.is_visible]}
    if not is_synthetic_address(frame.process, frame.pc):
        record |= {"pc": hex(frame.pc)} | ({"exact": True} if frame.kind else {})
    code = symbolizer.locate_frame(frame, sample.time).code
    return record | ({"guessed": True} if code and code.flags & CODE_GUESSED else {})


def build_sample_record(reference, sample):
    optional_fields = {
        "labels": [
            {"key": row.key}
            | ({"text": row.text} if row.text else {"number": row.number, "unit": row.unit})
            for row in walk_linked_rows(sample.labels, "next")
        ],
        "stack_words": [hex(word) for word in sample.stack_words],
        "pc_marker": sample.pc_marker and hex(sample.pc_marker),
        "lr": sample.link_register and hex(sample.link_register),
        "allocation_address": sample.allocation_address and hex(sample.allocation_address),
        "allocation_size": sample.allocation_size,
        "allocation_serial": format_id(sample.allocation_serial),
        **{key: bool(sample.flags >> bit & 1) for bit, key in enumerate(FLAG_KEYS)},
    }
    return {
        "type": "sample",
        **({} if sample.flags & blocks.NO_TIME else get_time_fields(sample)),
        **get_context_fields(reference, sample),
        **({"cpu": sample.cpu} if sample.flags & blocks.HAS_CPU else {}),
        **{key: value for key, value in optional_fields.items() if value},
        "values": reader.get_amounts(sample),
        "stack": [build_frame_record(reference.symbolizer, sample, f) for f in sample.stack],
    }


def build_expected_records(reference):
    """Returns the expected lines of `export --format samples`. An unsymbolized name is None."""
    return sort_by_thread(
        [build_sample_record(reference, sample) for sample in reference.samples]
        + [
            {"type": "free", **get_time_fields(free), "allocation_serial": format_id(free.serial)}
            for free in reference.frees
        ]
    )


def sort_by_thread(records):
    """Sorts stably, because the export guarantees the order only within a thread."""
    return sorted(records, key=lambda r: (r["type"], r.get("pid", 0), str(r.get("tid"))))


def strip_name_suffix(row, function_names):
    """Returns the name of `row` without the suffix that disambiguates duplicate names."""
    if row["kind"] in ("unnamed", "collected"):
        return None
    name = row["name"]
    while name not in function_names and " " in name:
        name = name.rpartition(" ")[0]
    return name


def sort_weight_rows(weights_by_name):
    """Converts (name, (self, total)) pairs to sorted [name, self, total]. None becomes "?"."""
    return sorted([name or "?", *weights] for name, weights in weights_by_name)


class ReferenceComparisonTest(CommandTest):
    maxDiff = None

    def run_top(self, path, reference, status, *options):
        """Returns the value name and the sorted weight rows that `top` reports."""
        process = self.run_command("top", path, "--json", "--limit", 0, *options, status=status)
        report = parse_exact_json(process.stdout)
        names = {function.name for function in reference.compute_weights(report["value"])}
        return report["value"], sort_weight_rows(
            (strip_name_suffix(row, names), (row["self"], row["total"])) for row in report["rows"]
        )

    def export_records(self, path, status=0):
        process = self.run_command("export", path, "--format", "samples", "-o", "-", status=status)
        return sort_by_thread(map(parse_exact_json, process.stdout.splitlines()))

    def assert_matches_reference(self, path, status=0):
        """Checks `verify`, `top` and `export`. Returns the Reader and the rows of `top`."""
        reference = reader.Reader(path.read_bytes())
        self.assertEqual(reference.is_damaged, status == EXIT_DAMAGED)
        report = parse_exact_json(self.run_command("verify", path, "--json", status=status).stdout)
        self.assertEqual(report["records"], len(reference.samples))

        value_name, rows = self.run_top(path, reference, status)
        self.assertEqual(value_name, reference.get_default_value_name())
        weights = reference.compute_weights(value_name)
        self.assertEqual(rows, sort_weight_rows((f.name, w) for f, w in weights.items()))

        records = self.export_records(path, status)
        expected_records = build_expected_records(reference)
        self.assertEqual(len(records), len(expected_records))
        for record, expected_record in zip(records, expected_records):
            self.assert_records_equal(record, expected_record)
        return reference, rows

    def assert_records_equal(self, record, expected):
        """Ignores what the format leaves open: process ids, clock shifts and name suffixes."""
        record = {key: record[key] for key in record.keys() - {"address_space", "clock_time"}}
        for frame, expected_frame in zip(record.get("stack", []), expected.get("stack", [])):
            for key in ["file", "line", "inlined_at", "module"]:
                frame.pop(key, None)  # the reference reader resolves only names
            name_pairs = zip(frame["functions"], expected_frame["functions"])
            for i, (name, expected_name) in enumerate(name_pairs):
                if not expected_name or name.startswith(expected_name + " "):
                    frame["functions"][i] = expected_name
        self.assertEqual(record, expected)

    def assert_zstd_and_protoc_decode(self, path, reference):
        """Checks that the standard tools print one message for each chunk with content."""
        content = subprocess.run(["zstd", "-dc", path], stdout=subprocess.PIPE, check=True).stdout
        protoc = ["protoc", "-I", PROTO_PATH.parent, "--decode=sampletrie.Capture", PROTO_PATH.name]
        text = subprocess.run(protoc, input=content, stdout=subprocess.PIPE, check=True).stdout
        kinds = [chunk.kind for capture in reference.captures for chunk in capture.chunks]
        for kind, field in FIELD_BY_CHUNK_KIND.items():
            self.assertEqual(text.splitlines().count(field.encode() + b" {"), kinds.count(kind))
