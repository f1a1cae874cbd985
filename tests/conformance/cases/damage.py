"""Damaged files. A reader must skip the damaged chunks, use the others, and report the damage."""

from conformance.cases import expect_damaged
from conformance.cases.baseline import (
    FIRST_TOP,
    SECOND_BLOCK,
    SECOND_TOP,
    TOP,
    UNSYMBOLIZED_TOP,
    make_block,
    make_chunks,
    make_metadata,
    scale_weights,
)
from conformance.encoder import (
    NO_TIME,
    PADDING,
    SAMPLES,
    TABLES,
    Chunk,
    Encoding,
    compress_content,
    encode_capture,
    encode_segments,
    make_frees_chunk,
    make_tables_chunk,
)

# The result if the damage is in data that only `verify` reads.
ONLY_VERIFY_RESULT = expect_damaged(TOP, only_verify=True)

# Changes to the second block: the path of a field, and its new value.
INVALID_BLOCK_FIELDS = {
    "short-numbers": (["time"], {"numbers": [5000]}),
    "long-plane": (["cpu"], {"planes": [b"123"]}),
    "nine-planes": (["cpu"], {"planes": [bytes(2)] * 9}),
    "numbers-and-planes": (["cpu"], {"numbers": [0, 0], "planes": [bytes(2)]}),
    "cpu-exceeds-32-bits": (["cpu"], [0, 2**32]),
    "numbers-and-ranks": (["cpu"], {"numbers": [0, 0], "ranks": bytes(2)}),
    "short-ranks": (["cpu"], {"ranks": b"1"}),
    "too-few-tails": (["cpu"], {"ranks": b"\xc0\xc0", "rank_tails": b"1"}),
    "too-many-tails": (["cpu"], {"ranks": b"\xbf\xc0", "rank_tails": b"12"}),
    "too-many-ranks": (["cpu"], {"ranks": bytes(2), "ranked": [0] * 16577}),
    "time-despite-flag": (["contexts", "flags"], [NO_TIME]),
    "invalid-context-index": (["context"], [0, 1]),
    "invalid-node-index": (["path"], [0, 5]),
    "invalid-process-id": (["contexts", "process"], [2]),
    "invalid-label-id": (["contexts", "labels"], [1]),
    "invalid-value-mask": (["contexts", "value_mask"], [1]),
    "undeclared-value-type": (["values"], [{"name": b"new"}]),
    "too-many-contexts": (["contexts"], {"rows": {"count": 3}}),
    "unknown-frame-kind": (["frames", "kind"], [2, 0, 0, 0]),
    "invalid-frame-number": (["paths", "successors"], [2, 1, 4, 5]),
    "wrong-successor-counts": (["paths", "successor_counts"], [1, 0, 2, 0, 2]),
    "invalid-successor-index": (["paths", "steps"], [4, 3, 0, 2]),
    "node-without-parent": (["paths", "steps"], [2, 3, 0, 2]),
    "nodes-missing": (["paths", "steps"], [1, 3, 0, 2]),
    "wrong-node-count": (["paths", "node_count"], 2**31),
}
# Changes to the second block's header that every report detects.
INVALID_HEADER_FIELDS = {
    "wrong-content-size": {"content_size": 9},
    "wrong-payload-checksum": {"checksum": 1},
    "wrong-no-time-flag": {"flags": 1},
    "wrong-row-count": {"rows": 3},
    "reversed-time-range": {"first_time": 6000, "last_time": 5000},
}
# Changes to that header that a reader detects only if it decodes the time column.
WRONG_TIME_RANGES = {
    "time-after-range": {"last_time": 5999},
    "range-too-wide": {"first_time": 4999},
    "time-before-range": {"first_time": 5001},
}
# Chunks to append to the baseline capture.
INVALID_TABLES = {
    "ids-not-increasing": make_tables_chunk(1, functions=[{"line": 1}]),
    "id-too-high": make_tables_chunk(2**31, functions=[{"line": 1}]),
    "dangling-reference": make_tables_chunk(100, codes=[{"function": 99}]),
    "self-reference": make_tables_chunk(100, positions=[{"caller": 100}]),
    "line-exceeds-32-bits": make_tables_chunk(100, functions=[{"line": 2**32}]),
    "time-exceeds-62-bits": make_tables_chunk(100, loads=[{"time": 2**62}]),
    "unterminated-string": Chunk(
        TABLES, {"tables": [{"texts": {"first_id": 100, "texts": b"a"}}]}, {"rows": 1}
    ),
    "rows-exceed-header": Chunk(TABLES, make_tables_chunk(100, notes=[{}]).content),
}


def flip_bit(data, offset):
    corrupted = bytearray(data)
    corrupted[offset] ^= 1
    return bytes(corrupted)


def generate_corruption_cases():
    """Yields files in which bytes were changed, inserted or removed after encoding."""
    magic, tables, first, second, frees, end = encode_segments(make_chunks(origin=1000))
    intact = magic + tables + first + second + frees + end
    # A report that uses the index reads no other header, so a corrupt header needs no index.
    end_without_index = encode_segments(make_chunks(), join_index=None)[-1]
    other_capture = encode_segments(make_chunks(), join_index=None, tag=1)
    for name, segments, top in [
        ("gap-across-captures", [magic, tables, *other_capture[2:]], UNSYMBOLIZED_TOP),
        ("no-end", [magic, tables, first, second, frees], TOP),
        ("truncated-index", [intact[:-1]], TOP),
        ("truncated-header", [magic, tables, first, second[:79]], FIRST_TOP),
        ("truncated-payload", [magic, tables, first, second[:-1]], FIRST_TOP),
        ("no-magic", [intact[20:]], TOP),
        ("bad-magic", [flip_bit(intact, 12)], TOP),
        (
            "bad-header",
            [magic, tables, flip_bit(first, 24), second, frees, end_without_index],
            SECOND_TOP,
        ),
        ("bad-payload", [magic, tables, flip_bit(first, 120), second, frees, end], SECOND_TOP),
        ("bad-tables", [magic, flip_bit(tables, 120), first, second, frees, end], UNSYMBOLIZED_TOP),
        ("chunk-missing", [magic, tables, second, frees, end], SECOND_TOP),
        ("tables-missing", [magic, first, second, frees, end], UNSYMBOLIZED_TOP),
        (
            "bytes-missing",
            [magic, tables, first[:100], first[110:], second, frees, end],
            SECOND_TOP,
        ),
        ("bytes-before", [b"noise", intact], TOP),
        ("bytes-between", [magic, tables, first, bytes(20000), second, frees, end], TOP),
        ("bytes-after", [intact, b"\n"], TOP),
        (
            "truncated-then-concatenated",
            [magic, tables, first, second[:90], magic, tables, first],
            scale_weights(FIRST_TOP, 2),
        ),
        ("concatenated-without-magic", [intact, intact[20:]], scale_weights(TOP, 2)),
    ]:
        yield name, b"".join(segments), expect_damaged(top)

    metadata = make_metadata()
    del metadata.content["tables"][0]["processes"]
    chunks = [make_tables_chunk(processes=[{"pid": 7}]), metadata, *make_chunks()[1:]]
    _, process_table, *remaining = encode_segments(chunks)
    data = b"".join([magic, flip_bit(process_table, 90), *remaining])
    yield "process-lost", data, expect_damaged(TOP)

    frees_offset = len(magic + tables + first + second)
    for name, data in {
        "bad-index": flip_bit(intact, -20),
        "bad-header-with-index": flip_bit(intact, frees_offset + 24),
        "index-omits-chunk": encode_capture(
            *make_chunks(), join_index=lambda entries: b"".join(entries[1:])
        ),
        "bad-padding": encode_capture(*make_chunks(), Chunk(PADDING, payload=bytes(16))),
        "free-with-invalid-process": encode_capture(
            *make_chunks(), make_frees_chunk({"process": 9, "time": 1})
        ),
    }.items():
        yield name, data, ONLY_VERIFY_RESULT


def generate_invalid_field_cases():
    """Yields files with correct frame checksums in which one chunk violates the format."""
    metadata, first, second, _ = make_chunks()
    for name, ((*parent_path, field), value) in INVALID_BLOCK_FIELDS.items():
        invalid = make_block(SECOND_BLOCK)
        block = invalid.content["blocks"][0]
        (block[parent_path[0]] if parent_path else block)[field] = value
        yield name, encode_capture(metadata, first, invalid), expect_damaged(FIRST_TOP)
    for name, fields in INVALID_HEADER_FIELDS.items():
        invalid = Chunk(SAMPLES, second.content, second.header | fields)
        yield name, encode_capture(metadata, first, invalid), expect_damaged(FIRST_TOP)
    for name, fields in WRONG_TIME_RANGES.items():
        invalid = Chunk(SAMPLES, second.content, second.header | fields)
        yield name, encode_capture(metadata, first, invalid), ONLY_VERIFY_RESULT
    invalid = make_block(SECOND_BLOCK)
    invalid.content["blocks"][0]["contexts"]["flags"] = [NO_TIME]
    invalid.header |= {"flags": 1, "first_time": -1, "last_time": -1}
    yield "time-despite-header", encode_capture(metadata, first, invalid), ONLY_VERIFY_RESULT
    for name, invalid in INVALID_TABLES.items():
        yield name, encode_capture(*make_chunks(), invalid), expect_damaged(TOP)

    content = Encoding().encode_message("Capture", second.content)
    without_checksum = compress_content(content, ("--no-check",))
    without_nodes = {"blocks": [second.content["blocks"][0] | {"paths": {}, "path": [0, 0]}]}
    for name, invalid in {
        "not-protobuf": Chunk(SAMPLES, b"\xff" * 11, second.header),
        "two-blocks-in-chunk": Chunk(SAMPLES, content * 2, second.header),
        "content-of-other-kind": Chunk(SAMPLES, metadata.content, second.header),
        "frames-without-nodes": Chunk(SAMPLES, without_nodes, second.header),
        "no-zstd-checksum": Chunk(
            SAMPLES, None, second.header | {"content_size": len(content)}, without_checksum
        ),
    }.items():
        yield name, encode_capture(metadata, first, invalid), expect_damaged(FIRST_TOP)

    damaged_input_note = {"kind": 6, "count": 123, "text": "truncated"}
    data = encode_capture(make_metadata(notes=[damaged_input_note]), first)
    yield "converted-from-damaged-file", data, expect_damaged(FIRST_TOP)


def generate_cases():
    yield from generate_corruption_cases()
    yield from generate_invalid_field_cases()
