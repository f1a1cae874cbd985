"""Decodes protobuf messages to dictionaries, and Column messages to lists of values."""

import itertools
import re
from pathlib import Path

from .errors import check_format

PROTO_PATH = Path(__file__).resolve().parents[3] / "format" / "capture.proto"
VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5  # protobuf wire types
MODULUS = 2**64  # of all column arithmetic

# {message name: {field number: (field name, type name, is repeated)}}
SCHEMA = {
    message_name: {
        int(number): (name, type_name, bool(repeated))
        for repeated, type_name, name, number in re.findall(
            r"(repeated )?(\w+) (\w+) = (\d+);", body
        )
    }
    for message_name, body in re.findall(
        r"^message (\w+) \{(.*?)^\}", PROTO_PATH.read_text(), re.S | re.M
    )
}


def to_signed(number):
    """Interprets the unsigned 64-bit `number` as two's complement."""
    return number - MODULUS if number >= MODULUS // 2 else number


def decode_zigzag(number):
    return (number >> 1) ^ -(number & 1)


def read_varint(data, offset):
    """Returns the varint at `offset` in `data`, and the offset that follows it."""
    number = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number % MODULUS, offset + index + 1
    check_format(False, f"unterminated varint at offset {offset}")


def read_raw_fields(data):
    """Yields (field number, value), where the value is an int for a varint and else bytes."""
    offset = 0
    while offset < len(data):
        key, offset = read_varint(data, offset)
        wire_type = key & 7
        if wire_type == VARINT:
            value, offset = read_varint(data, offset)
        else:
            check_format(wire_type in (FIXED64, DELIMITED, FIXED32), f"bad wire type {wire_type}")
            size = {FIXED64: 8, FIXED32: 4}.get(wire_type)
            if size is None:
                size, offset = read_varint(data, offset)
            check_format(offset + size <= len(data), f"field of {size} bytes is truncated")
            value, offset = data[offset : offset + size], offset + size
        yield key >> 3, value


def read_packed_varints(data):
    offset = 0
    while offset < len(data):
        number, offset = read_varint(data, offset)
        yield number


def decode_message(message_name, data):
    """Returns {field name: value} for the known fields of the message in `data`."""
    message = {}
    for number, value in read_raw_fields(data):
        if number not in SCHEMA[message_name]:
            continue
        name, type_name, is_repeated = SCHEMA[message_name][number]
        if is_repeated and type_name == "uint64":
            numbers = [value] if type(value) is int else read_packed_varints(value)
            message.setdefault(name, []).extend(numbers)
            continue
        expects_bytes = type_name in SCHEMA or type_name == "bytes"
        check_format((type(value) is bytes) == expects_bytes, f"{name} has the wrong wire type")
        if type_name in SCHEMA:
            value = decode_message(type_name, value)
        elif type_name == "sint64":
            value = decode_zigzag(value)
        if is_repeated:
            message.setdefault(name, []).append(value)
        else:
            message[name] = value
    return message


def decode_ranks(column):
    """Returns the numbers of a dictionary-encoded `column`: each rank indexes `ranked`."""
    deltas, tails = column.get("ranked", []), iter(column.get("rank_tails", b""))
    check_format(len(deltas) <= 16576, f"ranked has {len(deltas)} entries, expected at most 16576")
    dictionary = dict(enumerate(itertools.accumulate(map(decode_zigzag, deltas))))
    numbers = []
    for rank in column["ranks"]:
        if rank >= 192:
            tail = next(tails, None)
            check_format(tail is not None, "rank_tails has fewer entries than two-byte ranks")
            rank = 192 + 256 * (rank - 192) + tail
        numbers.append(dictionary.get(rank, 0) % MODULUS)
    check_format(next(tails, None) is None, "rank_tails has more entries than two-byte ranks")
    return numbers


def decode_column(column, row_count):
    """Returns the unsigned value of each row. `column` is None if absent, which means all zeros."""
    column = column or {}
    numbers, planes = column.get("numbers"), column.get("planes", [])
    encoding_count = sum(map(bool, [numbers, planes, column.get("ranks")]))
    check_format(encoding_count < 2, "column has more than one of numbers, planes and ranks")
    check_format(len(planes) <= 8, f"column has {len(planes)} planes, expected at most 8")
    check_format(all(len(plane) == row_count for plane in planes), f"plane size is not {row_count}")
    if planes:
        numbers = [int.from_bytes(bytes(row), "little") for row in zip(*planes)]
    if column.get("ranks"):
        numbers = decode_ranks(column)
    numbers = numbers or [0] * row_count
    check_format(len(numbers) == row_count, f"column has {len(numbers)} rows, not {row_count}")

    value, scale = column.get("start", 0), column.get("scale") or 1
    if not column.get("deltas"):
        return [(value + scale * number) % MODULUS for number in numbers]
    values = []
    for number in numbers:
        value = (value + scale * (column.get("bias", 0) + decode_zigzag(number))) % MODULUS
        values.append(value)
    return values


def decode_rows(message_name, message):
    """Returns {column name: value} for each row of a `message` that has `rows` and columns."""
    row_count = message.get("rows", {}).get("count", 0)
    names = [name for name, type_name, _ in SCHEMA[message_name].values() if type_name == "Column"]
    columns = [decode_column(message.get(name), row_count) for name in names]
    return [dict(zip(names, row)) for row in zip(*columns)]
