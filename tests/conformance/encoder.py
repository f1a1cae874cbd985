"""Encodes captures, including valid encodings that the library never writes and invalid ones.

A protobuf message is a dictionary. A Column field is either a list of values, which an Encoding
encodes, or a dictionary of Column fields, which is stored unchanged.
"""

import functools
import math
import struct
import subprocess
import zlib
from dataclasses import dataclass, field

from conformance.reference.wire import MODULUS, SCHEMA

TABLES, SAMPLES, FREES, END, PADDING = range(1, 6)  # chunk kinds
EXACT_ADDRESS = 1  # Frames.kind
NO_TIME = 16  # Contexts.flags
CONTEXT_COLUMNS = [name for name, _, _ in SCHEMA["Contexts"].values()]
# The fields of a chunk header's body, in file order, with their `struct` format codes.
HEADER_LAYOUT = {
    **{"major": "H", "kind": "B", "flags": "B"},
    **dict.fromkeys("features sequence rows payload_size content_size checksum tag".split(), "I"),
    **dict.fromkeys(["offset", "origin", "first_time", "last_time"], "q"),
}


def encode_zigzag(number):
    number %= MODULUS
    return (number << 1 ^ -(number >> 63)) % MODULUS


def encode_varint(number):
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded + bytes([number]))


def encode_delimited_field(field_number, data):
    return encode_varint(field_number << 3 | 2) + encode_varint(len(data)) + data


# One field of each wire type, with numbers that the schema does not use.
UNKNOWN_FIELDS = b"".join(
    [
        encode_varint(90 << 3) + encode_varint(2**63),
        encode_varint(91 << 3 | 1) + bytes(8),
        encode_varint(92 << 3 | 5) + bytes(4),
        encode_delimited_field(93, b"from the future"),
    ]
)


# Column encoders. Each converts a list of values to a Column message.


def encode_as_numbers(values):
    return {"numbers": [value % MODULUS for value in values]}


def encode_scaled(values):
    start = min(values, default=0)
    scale = math.gcd(*(value - start for value in values))
    column = encode_as_numbers((value - start) // (scale or 1) for value in values)
    return column | {"start": start, "scale": scale}


def encode_with_wraparound(values):
    """Uses a scale of -1, so that decoding depends on arithmetic modulo 2^64."""
    return encode_as_numbers(-7 - value for value in values) | {"start": -7, "scale": MODULUS - 1}


def encode_as_deltas(values):
    deltas = [encode_zigzag(previous - value - 3) for previous, value in zip([-5, *values], values)]
    return {"numbers": deltas, "start": -5, "scale": MODULUS - 1, "deltas": True, "bias": 3}


def encode_minimally(values):
    """Stores no numbers for a constant or an arithmetic sequence, and no column for all zeros."""
    deltas = {value - previous for previous, value in zip(values, values[1:])}
    if deltas <= {0}:
        return {"start": values[0]} if any(values) else None
    if len(deltas) == 1:
        return {"start": values[0] - min(deltas), "deltas": True, "bias": min(deltas)}
    return encode_as_numbers(values)


def make_plane_encoder(encode_column, min_plane_count):
    """Returns a column encoder that stores the numbers of `encode_column` as byte planes."""

    def encode_as_planes(values):
        column = encode_column(values)
        numbers = column.pop("numbers")
        count = max(min_plane_count, (max(numbers, default=0).bit_length() + 7) // 8)
        return column | {"planes": [bytes(n >> 8 * k & 255 for n in numbers) for k in range(count)]}

    return encode_as_planes


def make_rank_encoder(encode_column, first_rank):
    """Returns a column encoder that stores the numbers of `encode_column` in a dictionary.

    Entries below `first_rank` are unused. The number 0 gets a rank past the dictionary's end.
    """

    def encode_as_ranks(values):
        column = encode_column(values)
        numbers = column.pop("numbers")
        entries = [1] * first_rank + sorted(set(numbers) - {0}, reverse=True)
        ranks = [entries.index(n, first_rank) if n else len(entries) + 9 for n in numbers]
        return column | {
            "ranked": [encode_zigzag(n - previous) for previous, n in zip([0, *entries], entries)],
            "ranks": bytes(min(rank, 192 + max(rank - 192, 0) // 256) for rank in ranks),
            "rank_tails": bytes((rank - 192) % 256 for rank in ranks if rank >= 192),
        }

    return encode_as_ranks


@dataclass
class Encoding:
    """The choices that the format leaves to a writer."""

    encode_column: object = encode_as_numbers
    packs_numbers: bool = True
    reverses_fields: bool = False
    unknown_fields: bytes = b""  # added to the start and end of every message
    zstd_options: tuple = ()

    def encode_message(self, message_name, message):
        fields = [
            self.encode_field(number, type_name, message[name], is_repeated)
            for number, (name, type_name, is_repeated) in SCHEMA[message_name].items()
            if name in message
        ]
        if self.reverses_fields:
            fields.reverse()
        return self.unknown_fields + b"".join(fields) + self.unknown_fields

    def encode_field(self, number, type_name, value, is_repeated=False):
        if is_repeated and type_name == "uint64" and self.packs_numbers:
            return encode_delimited_field(number, b"".join(map(encode_varint, value)))
        if is_repeated:
            return b"".join(
                self.encode_field(number, type_name, item) or encode_delimited_field(number, b"")
                for item in value
            )
        if type_name == "Column" and isinstance(value, list):
            value = self.encode_column(value)
        if type_name in SCHEMA:
            if value is None:
                return b""
            return encode_delimited_field(number, self.encode_message(type_name, value))
        if type_name == "bytes":
            return encode_delimited_field(number, value)
        value = encode_zigzag(value) if type_name == "sint64" else int(value)
        return encode_varint(number << 3) + encode_varint(value)


@dataclass
class Chunk:
    kind: int
    content: object = None  # a Capture message, or its bytes
    header: dict = field(default_factory=dict)  # overrides of the computed HEADER_LAYOUT fields
    payload: bytes = b""  # used if there is no content


def transpose_rows(rows, first_id=0):
    """Converts row dictionaries to a message with `rows` and columns. Absent values are 0."""
    names = {name for row in rows for name in row}
    message = {name: [row.get(name, 0) for row in rows] for name in names}
    return message | {"rows": {"first_id": first_id, "count": len(rows)}}


def make_tables_chunk(first_id=1, **rows_by_table):
    """Ids start at `first_id` in every table. Strings in the rows go to the string table."""
    string_ids = {}

    def intern_if_string(value):
        if isinstance(value, (str, bytes)):
            string = value.encode() if isinstance(value, str) else value
            return string_ids.setdefault(string, first_id + len(string_ids))
        return value

    message = {
        table: transpose_rows(
            [{name: intern_if_string(value) for name, value in row.items()} for row in rows],
            first_id,
        )
        for table, rows in rows_by_table.items()
    }
    message["texts"] = {"first_id": first_id, "texts": b"".join(s + b"\0" for s in string_ids)}
    row_count = len(string_ids) + sum(map(len, rows_by_table.values()))
    return Chunk(TABLES, {"tables": [message]}, {"rows": row_count})


def compute_header_fields(records):
    times = [record["time"] for record in records if "time" in record]
    return {
        "rows": len(records),
        "first_time": min(times, default=-1),
        "last_time": max(times, default=-1),
    }


def make_frees_chunk(*records):
    return Chunk(FREES, {"frees": [transpose_rows(records)]}, compute_header_fields(records))


def build_call_tree(stacks, frame_count):
    """Returns the Paths message for `stacks` (frame numbers, root first), and each leaf's index."""
    # A node is {(index in the parent frame's successor list, frame number): child node}.
    root, successors, leaf_ids = {}, [{} for _ in range(1 + frame_count)], []
    for stack in stacks:
        node = root
        for parent_frame, frame in zip([0, *stack], stack):
            index = successors[parent_frame].setdefault(frame, len(successors[parent_frame]))
            node = node.setdefault((index, frame), {})
        leaf_ids.append(id(node))

    steps, preorder_indices, pending = [], {}, [(root, None)]
    while pending:
        node, step = pending.pop()
        steps += [] if step is None else [step]
        preorder_indices[id(node)] = len(steps)
        keys = sorted(node)
        for i, (index, frame) in reversed(list(enumerate(keys))):
            skipped_count = index - (keys[i - 1][0] + 1 if i else 0)
            child = node[index, frame]
            pending.append((child, skipped_count << 2 | (not child) << 1 | (i + 1 < len(keys))))
    message = {
        "node_count": len(steps),
        "successor_count": sum(map(len, successors)),
        "successor_counts": list(map(len, successors)),
        "successors": [frame for frames in successors for frame in frames],
        "steps": steps,
    }
    return message, [preorder_indices[leaf_id] for leaf_id in leaf_ids]


def make_samples_chunk(*samples, value_types=()):
    """Each sample is a dictionary of sample and context columns, and of these keys:

    stack: the pcs, leaf first. Only the leaf is an exact address.
    words: the saved stack words (optional).
    amounts: {index in `value_types`: amount} (optional).
    """
    frames, contexts, stacks, rows = {}, {}, [], []
    for sample in samples:
        sample = {"process": 1, "pid": 7, "flags": 0} | sample
        sample["flags"] |= 0 if "time" in sample else NO_TIME
        sample["stack_word_count"] = len(sample.get("words", []))
        sample["value_mask"] = sum(1 << index for index in sample.get("amounts", {}))
        keys = [
            (sample["process"], pc, 0 if depth else EXACT_ADDRESS)
            for depth, pc in enumerate(sample["stack"])
        ]
        stacks.append([frames.setdefault(key, len(frames) + 1) for key in keys][::-1])
        context = tuple((name, sample[name]) for name in CONTEXT_COLUMNS if name in sample)
        rows.append(sample | {"context": contexts.setdefault(context, len(contexts))})

    block = transpose_rows(rows)
    block["paths"], block["path"] = build_call_tree(stacks, len(frames))
    block["frames"] = transpose_rows([dict(zip(("process", "pc", "kind"), key)) for key in frames])
    block["contexts"] = transpose_rows([dict(context) for context in contexts])
    words_by_sample = [dict(enumerate(sample.get("words", []))) for sample in samples]
    block["stack_words"] = [
        [words.get(k, 0) for words in words_by_sample]
        for k in range(max(map(len, words_by_sample), default=0))
    ]
    block["values"] = [
        value_type | {"amounts": [sample.get("amounts", {}).get(index, 0) for sample in samples]}
        for index, value_type in enumerate(value_types)
    ]
    has_untimed_samples = any("time" not in sample for sample in samples)
    header = compute_header_fields(samples) | {"flags": has_untimed_samples}
    return Chunk(SAMPLES, {"blocks": [block]}, header)


def encode_skippable_frame(tag, body):
    frame = struct.pack("<II", 0x184D2A5A, len(body) + 8) + tag + body
    return frame + struct.pack("<I", zlib.crc32(frame))


def make_padding_chunk(size):
    return Chunk(PADDING, payload=encode_skippable_frame(b"STZp", bytes(size)))


@functools.cache
def compress_content(content, zstd_options=()):
    command = ["zstd", "-c", "--check", *zstd_options]
    return subprocess.run(command, input=content, stdout=subprocess.PIPE, check=True).stdout


def encode_header_body(chunk, payload, **computed_fields):
    fields = {"kind": chunk.kind, "origin": -1, "first_time": -1, "last_time": -1}
    fields |= {"payload_size": len(payload), "checksum": int.from_bytes(payload[-4:], "little")}
    fields |= computed_fields | chunk.header
    values = (fields.get(name, 0) for name in HEADER_LAYOUT)
    return struct.pack("<" + "".join(HEADER_LAYOUT.values()), *values)


def encode_segments(chunks, encoding=Encoding(), join_index=b"".join, major=1, minor=0, tag=0):
    """Returns a list of byte strings: the magic, each of `chunks`, and the end chunk.

    `join_index` converts the header bodies to the index's entries. None omits the index.
    """
    segments = [encode_skippable_frame(b"STZ\x1a", struct.pack("<HH", major, minor))]
    header_bodies = []
    for sequence, chunk in enumerate([*chunks, Chunk(END)]):
        content, payload = chunk.content or b"", chunk.payload
        if isinstance(content, dict):
            content = encoding.encode_message("Capture", content)
        if content:
            payload = compress_content(content, encoding.zstd_options)
        if chunk.kind == END and join_index:
            entries = join_index(header_bodies)
            index_size = struct.pack("<I", len(entries) + 20)
            payload = encode_skippable_frame(b"STZi", entries + index_size)
        fields = {"major": major, "sequence": sequence, "content_size": len(content), "tag": tag}
        body = encode_header_body(chunk, payload, offset=sum(map(len, segments)), **fields)
        header_bodies.append(body)
        segments.append(encode_skippable_frame(b"STZc", body) + payload)
    return segments


def encode_capture(*chunks, **options):
    """Returns the bytes of a capture. `options` are those of encode_segments."""
    return b"".join(encode_segments(chunks, **options))
