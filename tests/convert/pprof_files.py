"""Builds pprof files field by field, and decodes them with protoc, independently of the product."""

import codecs
import gzip
import os
import shutil
import subprocess
import unittest
from collections import Counter, defaultdict
from enum import IntEnum
from pathlib import Path

PPROF = shutil.which(os.environ.get("PPROF", "pprof"))
requires_pprof = unittest.skipUnless(PPROF, "no pprof on PATH or in $PPROF")

# The field numbers of the Profile message, from 1.
ProfileField = IntEnum(
    "ProfileField",
    "SAMPLE_TYPE SAMPLE MAPPING LOCATION FUNCTION STRING DROP_FRAMES KEEP_FRAMES TIME DURATION "
    "PERIOD_TYPE PERIOD COMMENT DEFAULT_TYPE",
)
SAMPLE_LABEL_FIELD, LOCATION_LINE_FIELD = 3, 4


def encode_varint(number):
    number %= 1 << 64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes(group | 0x80 for group in groups[:-1]) + bytes(groups[-1:])


def encode_field(number, value):
    """Encodes `value`: an int as a varint, a list as packed varints, bytes as length-delimited."""
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    if isinstance(value, list):
        value = b"".join(map(encode_varint, value))
    return encode_varint(number << 3 | 2) + encode_varint(len(value)) + value


class ProfileBuilder:
    """Builds a Profile message. A str value is replaced by its index in the string table."""

    def __init__(self, *sample_types):
        """Each sample type is (name, unit)."""
        self.strings = {"": 0}
        self.fields = []  # encoded top-level fields, except the string table
        self.function_ids = {}
        for name, unit in sample_types or [("samples", "count")]:
            self.add_field(ProfileField.SAMPLE_TYPE, self.encode_message(name, unit))

    def intern_if_string(self, value):
        if isinstance(value, str):
            return self.strings.setdefault(value, len(self.strings))
        return value

    def encode_message(self, *values):
        """Encodes `values` as fields 1, 2, 3 and so on."""
        return b"".join(
            encode_field(number, self.intern_if_string(value))
            for number, value in enumerate(values, 1)
        )

    def add_field(self, number, value):
        self.fields.append(encode_field(number, self.intern_if_string(value)))

    def add_mapping(self, id, start, limit, path, build_id=""):
        mapping = self.encode_message(id, start, limit, 0, path, build_id)
        self.add_field(ProfileField.MAPPING, mapping)

    def intern_function(self, name, file):
        """Returns the function's id. The ids are deliberately not sequential."""
        if (name, file) not in self.function_ids:
            id = self.function_ids[name, file] = 1000 - 7 * len(self.function_ids)
            self.add_field(ProfileField.FUNCTION, self.encode_message(id, name, "", file))
        return self.function_ids[name, file]

    def encode_line(self, name, line=0, column=0, file="a.c"):
        message = self.encode_message(self.intern_function(name, file), line, column)
        return encode_field(LOCATION_LINE_FIELD, message)

    def add_location(self, id, *lines, address=0, mapping=0):
        """Each of `lines`, innermost first, is a name or a tuple of arguments for encode_line."""
        fields = [self.encode_line(*([line] if isinstance(line, str) else line)) for line in lines]
        location = self.encode_message(id, mapping, address) + b"".join(fields)
        self.add_field(ProfileField.LOCATION, location)

    def add_sample(self, location_ids, values, *labels):
        """`location_ids` starts at the leaf. A label is a prefix of (key, text, number, unit)."""
        fields = [encode_field(SAMPLE_LABEL_FIELD, self.encode_message(*label)) for label in labels]
        sample = self.encode_message(location_ids, values) + b"".join(fields)
        self.add_field(ProfileField.SAMPLE, sample)

    def encode_string_table(self):
        return b"".join(encode_field(ProfileField.STRING, text.encode()) for text in self.strings)

    def serialize(self):
        return b"".join(self.fields) + self.encode_string_table()


def parse_text_format(text):
    """Parses protobuf text format. Each message becomes {field name: list of values}."""
    open_messages = [defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(": ")
        if value.startswith('"'):
            open_messages[-1][name].append(codecs.escape_decode(value[1:-1])[0].decode())
        elif value:
            open_messages[-1][name].append(int(value))
        elif line == "}":
            open_messages.pop()
        else:
            open_messages[-1][line.split()[0]].append(defaultdict(list))
            open_messages.append(open_messages[-1][line.split()[0]][-1])
    return open_messages[0]


def get_last(message, name):
    """Returns the value of the singular field `name`: its last occurrence, or 0."""
    return message[name][-1] if message[name] else 0


class DecodedProfile:
    """A pprof file as protoc decodes it, with its tables indexed by id."""

    def __init__(self, content):
        process = subprocess.run(
            ["protoc", "--decode=Profile", "profile.proto"],
            cwd=Path(__file__).parent,
            input=gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content,
            capture_output=True,
            check=True,
        )
        self.message = parse_text_format(process.stdout.decode())
        self.mappings, self.functions, self.locations = (
            {get_last(row, "id"): row for row in self.message[table]}
            for table in ("mapping", "function", "location")
        )
        self.types = [self.get_value_type(type) for type in self.message["sample_type"]]
        self.lines = {id: self.decode_lines(row) for id, row in self.locations.items()}

    def get_string(self, message, name):
        """Returns the string table entry that the field `name` of `message` refers to."""
        return self.message["string"][get_last(message, name)]

    def get_value_type(self, message):
        return self.get_string(message, "type"), self.get_string(message, "unit")

    def decode_lines(self, location):
        """Returns (name, file, line, column) for each named line, innermost first."""
        functions = [self.functions[get_last(line, "function")] for line in location["line"]]
        return tuple(
            (
                self.get_string(function, "name"),
                self.get_string(function, "file"),
                get_last(line, "line"),
                get_last(line, "column"),
            )
            for line, function in zip(location["line"], functions)
            if self.get_string(function, "name")
        )

    def get_frame_names(self, sample):
        """Returns the function names from the root, with None for a location without lines."""
        lines = [line for id in sample["location"] for line in self.lines[id] or [[None]]]
        return [line[0] for line in reversed(lines)]

    def get_labels(self, sample):
        """Returns a list of (key, text or number)."""
        return [
            (
                self.get_string(label, "key"),
                self.get_string(label, "text") or get_last(label, "number"),
            )
            for label in sample["label"]
        ]

    def compute_top_weights(self, type_index):
        """Returns {function name: (self weight, total weight)} for one sample type."""
        self_weights, total_weights = Counter(), Counter()
        for sample in self.message["sample"]:
            names = self.get_frame_names(sample) or ["[No stack]"]
            self_weights[names[-1]] += sample["value"][type_index]
            for name in set(names):
                total_weights[name] += sample["value"][type_index]
        return {
            name: (self_weights[name], total)
            for name, total in total_weights.items()
            if total and name
        }

    def sum_values(self, get_location_key):
        """Returns the nonzero sums of values as {((stack, labels), type index): sum}.

        A stack is the tuple of `get_location_key(id)` for the sample's location ids.
        """
        sums = Counter()
        for sample in self.message["sample"]:
            stack = tuple(map(get_location_key, sample["location"]))
            labels = tuple(sorted(self.get_labels(sample)))
            for type_index, value in enumerate(sample["value"]):
                sums[(stack, labels), type_index] += value
        return {key: value for key, value in sums.items() if value}
