"""Builds OTLP messages as JSON documents, and encodes them in protobuf."""

import copy
import struct

START_TIME = 1_700_000_000 * 10**9
VALUE = {"stringValue": 1, "boolValue": 2, "intValue": 3, "doubleValue": 4}
VALUE["stringValueStrindex"] = 8
PAIR = {"key": 1, "value": (2, VALUE), "keyStrindex": 3}
TYPE = {"typeStrindex": 1, "unitStrindex": 2}
LINE = {"functionIndex": 1, "line": 2}
MAPPING = {"memoryStart": 1, "fileOffset": 3, "filenameStrindex": 4, "attributeIndices": 5}
DICTIONARY = {
    "mappingTable": (1, MAPPING),
    "locationTable": (2, {"mappingIndex": 1, "address": 2, "lines": (3, LINE)}),
    "functionTable": (3, {"nameStrindex": 1, "filenameStrindex": 3}),
    "linkTable": (4, {"traceId": 1, "spanId": 2}),
    "stringTable": 5,
    "attributeTable": (6, {"keyStrindex": 1, "value": (2, VALUE)}),
    "stackTable": (7, {"locationIndices": 1}),
}
SAMPLE_LAYOUTS = {
    "1.8": {"values": 2, "attributeIndices": 3, "linkIndex": 4},
    "1.10": {"attributeIndices": 2, "linkIndex": 3, "values": 4},
}


def encode_varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + encode_varint(value >> 7)


def encode_bytes(number, content):
    return encode_varint(number << 3 | 2) + encode_varint(len(content)) + content


def encode_field(name, value, schema):
    if isinstance(schema, tuple):
        items = value if isinstance(value, list) else [value]
        return b"".join(encode_bytes(schema[0], encode_fields(item, schema[1])) for item in items)
    if name == "stringTable":
        return b"".join(encode_bytes(schema, item.encode()) for item in value)
    if name == "timestampsUnixNano":
        return encode_bytes(schema, b"".join(struct.pack("<Q", int(item)) for item in value))
    if isinstance(value, list):
        return encode_bytes(schema, b"".join(encode_varint(int(item)) for item in value))
    if name in ("key", "stringValue", "traceId", "spanId"):
        return encode_bytes(schema, bytes.fromhex(value) if "Id" in name else value.encode())
    if name == "doubleValue":
        return bytes([schema << 3 | 1]) + struct.pack("<d", value)
    return bytes([schema << 3]) + encode_varint(int(value))


def encode_fields(document, schema):
    return b"".join(encode_field(name, value, schema[name]) for name, value in document.items())


def encode_message(document, layout="1.10"):
    """Returns `document` in protobuf, with the fields in the order of its members."""
    sample = {"stackIndex": 1, "timestampsUnixNano": 5, **SAMPLE_LAYOUTS[layout]}
    profile = {"sampleType": (1, TYPE), "samples": (2, sample), "locationIndices": 3}
    group = {"resource": (1, {"attributes": (1, PAIR)})}
    group["scopeProfiles"] = (2, {"profiles": (2, profile)})
    return encode_fields(document, {"resourceProfiles": (1, group), "dictionary": (2, DICTIONARY)})


def add_length_prefix(content):
    return struct.pack(">I", len(content)) + content


def make_document(is_dictionary_first=False):
    """Returns 2 samples in main;work;inlined, with 10 and 20 ns, and 1 in libc with 40 ns."""
    strings = "samples count cpu nanoseconds main work inlined app.c /lib/libc.so thread.id"
    strings += " thread.name worker process.executable.build_id.gnu ratio service.name"
    table = ["", *strings.split()]
    index = table.index
    attributes = {
        "thread.id": {"intValue": "7"},
        "thread.name": {"stringValueStrindex": index("worker")},
        "ratio": {"doubleValue": 0.5},
        "process.executable.build_id.gnu": {"stringValue": "abcd"},
    }
    mapping = {"memoryStart": "4096", "fileOffset": "256", "attributeIndices": [4]}
    dictionary = {
        "mappingTable": [{}, {**mapping, "filenameStrindex": index("/lib/libc.so")}],
        "locationTable": [
            {},
            {"lines": [{"functionIndex": 1, "line": "5"}]},
            {"lines": [{"functionIndex": 3, "line": "30"}, {"functionIndex": 2, "line": "20"}]},
            {"mappingIndex": 1, "address": "4112"},
        ],
        "functionTable": [{}] + [
            {"nameStrindex": index(name), "filenameStrindex": index("app.c")}
            for name in ("main", "work", "inlined")
        ],
        "linkTable": [{}, {"traceId": "01" * 16, "spanId": "0a" * 8}],
        "stringTable": table,
        "attributeTable": [{}] + [
            {"keyStrindex": index(key), "value": value} for key, value in attributes.items()
        ],
        "stackTable": [{}, {"locationIndices": [2, 1]}, {"locationIndices": [3, 1]}],
    }
    times = [str(START_TIME + i) for i in (1, 2, 3)]
    counts = [
        {"stackIndex": 1, "attributeIndices": [1, 2, 3], "timestampsUnixNano": times[:2]},
        {"stackIndex": 2, "linkIndex": 1, "timestampsUnixNano": times[2:]},
    ]
    durations = copy.deepcopy(counts)
    durations[0]["values"], durations[1]["values"] = ["10", "20"], ["40"]
    profiles = [
        {"sampleType": {"typeStrindex": 3, "unitStrindex": 4}, "samples": durations},
        {"sampleType": {"typeStrindex": 1, "unitStrindex": 2}, "samples": counts},
    ]
    resource = [
        {"keyStrindex": index("service.name"), "value": {"stringValue": "shop"}},
        {"key": "process.pid", "value": {"intValue": 41}},
        {"key": "process.executable.name", "value": {"stringValue": "app"}},
        {"key": "process.command_line", "value": {"stringValue": "app --password"}},
        {"key": "canary", "value": {"boolValue": True}},
    ]
    group = {"resource": {"attributes": resource}, "scopeProfiles": [{"profiles": profiles}]}
    members = [("resourceProfiles", [group]), ("dictionary", dictionary)]
    return dict(members[::-1] if is_dictionary_first else members)


def get_profiles(document):
    return document["resourceProfiles"][0]["scopeProfiles"][0]["profiles"]
