"""Files that a reader must reject and, for each limit, a file that is exactly at the limit."""

from conformance.cases import expect_readable, expect_rejected
from conformance.cases.baseline import MAIN, make_chunks, make_metadata
from conformance.encoder import (
    SAMPLES,
    Chunk,
    encode_capture,
    encode_delimited_field,
    encode_segments,
    make_padding_chunk,
    make_samples_chunk,
    make_tables_chunk,
)

SAMPLE = {"stack": [MAIN]}
ONE_SAMPLE_RESULT = expect_readable({"main": (1, 1)})
UNKNOWN_KIND = 77  # limits also apply to the chunks that a reader skips


def encode_with_chunks(*extra_chunks):
    return encode_capture(make_metadata(), make_samples_chunk(SAMPLE), *extra_chunks)


def encode_with_tables(**rows_by_table):
    return encode_with_chunks(make_tables_chunk(100, **rows_by_table))


def encode_with_sample(**fields):
    return encode_capture(make_metadata(), make_samples_chunk(SAMPLE | fields))


def encode_with_header(**fields):
    return encode_with_chunks(Chunk(UNKNOWN_KIND, header=fields))


def encode_with_content_size(size):
    tag_and_length_size = 6
    content = encode_delimited_field(99, bytes(size - tag_and_length_size))
    return encode_with_chunks(Chunk(UNKNOWN_KIND, content))


def make_linked_rows(link_column, count):
    """Returns `count` rows, for ids from 100, each of which refers to the previous one."""
    return [{link_column: 99 + i if i else 0} for i in range(count)]


# (the reference reader's cause, a substring of the command's message, the maximum, a function that
# encodes a file with a given count)
LIMITS = [
    ("stack depth", "stack depth", 65535, lambda n: encode_with_sample(stack=[MAIN] * n)),
    ("stack words", "number of stack words", 16, lambda n: encode_with_sample(words=[1] * n)),
    (
        "inline depth",
        "inline depth",
        1024,
        lambda n: encode_with_tables(positions=make_linked_rows("caller", n)),
    ),
    (
        "labels",
        "labels in a set",
        256,
        lambda n: encode_with_tables(labels=make_linked_rows("next", n)),
    ),
    (
        "decimals",
        "number of decimals",
        18,
        lambda n: encode_with_tables(value_types=[{"decimals": n}]),
    ),
    (
        "name length",
        "length of a name",
        2**20,
        lambda n: encode_with_tables(notes=[{"text": "x" * n}]),
    ),
    ("chunk rows", "rows in a chunk", 2**18, lambda n: encode_with_header(rows=n)),
    ("chunk size", "size of a chunk", 2**25, encode_with_content_size),
    (
        "value types",
        "number of value types",
        64,
        lambda n: encode_with_tables(value_types=[{"name": f"v{i}"} for i in range(n)]),
    ),
]


def generate_unsupported_cases():
    version_0, version_1, version_2 = (encode_capture(*make_chunks(), major=n) for n in range(3))
    yield "version-2", version_2, expect_rejected("version", "version 2")
    yield "version-0", version_0, expect_rejected("version", "version 0")
    yield "version-2-without-magic", version_2[20:], expect_rejected("version", "version 2")
    yield "version-2-concatenated", version_1 + version_2, expect_rejected("version", "version 2")
    for bit in 0, 31:
        data = encode_with_header(features=1 << bit)
        yield f"feature-{bit}", data, expect_rejected("feature", f"feature {bit}")
    magic, tables, first_block, *_ = encode_segments(make_chunks())
    data = magic + tables + first_block[:-1]
    yield "no-intact-samples", data, expect_rejected("no intact samples", "no sample is left")


def generate_expansion_cases():
    """80 chunks of 1 MiB of expansion exceed the base by 16 MiB, which needs a 16 KiB file."""
    chunks = [Chunk(UNKNOWN_KIND, header={"rows": 2**18})] * 80
    data = encode_with_chunks(*chunks)
    yield "exceeds-expansion", data, expect_rejected("expansion", "decompressed size")
    data = encode_with_chunks(make_padding_chunk(5000), *chunks)
    yield "within-expansion", data, ONE_SAMPLE_RESULT


def generate_resource_cases():
    """Yields files that exceed a limit on the memory or arithmetic range of a reader."""
    block = make_samples_chunk({"stack": []})
    block.header["rows"] = 2**18
    block.content["blocks"][0] |= {"context": {}, "path": {}, "stack_words": [{"start": 1}] * 11}
    data = encode_capture(make_metadata(), block)
    yield "exceeds-chunk-values", data, expect_rejected(None, "column values in a chunk")

    empty_messages = encode_delimited_field(13, b"") * 2**20
    data = encode_capture(Chunk(SAMPLES, encode_delimited_field(2, empty_messages), {"rows": 1}))
    yield "exceeds-unpacked-size", data, expect_rejected(None, "unpacked size")

    data = encode_with_tables(functions=[{"name": "x" * 2**20, "line": n} for n in range(40)])
    yield "exceeds-duplicate-name-bytes", data, expect_rejected(None, "long duplicate names")

    tables = make_tables_chunk(100, codes=[{}], loads=[{}])
    tables.header["rows"] = 2**17
    tables.content["tables"][0]["loads"] = {
        "rows": {"first_id": 100, "count": 65537},
        "address": {"deltas": True, "bias": 2},
        **{name: {"start": n} for name, n in dict(kind=1, process=1, code=100, size=1).items()},
    }
    data = encode_capture(make_metadata(), tables, make_samples_chunk(SAMPLE))
    yield "exceeds-anonymous-ranges", data, expect_rejected("anonymous ranges", "anonymous ranges")

    value_types = [{"name": b"samples", "unit": b"count"}]
    block = make_samples_chunk(*[SAMPLE | {"amounts": {0: 2**62}}] * 2, value_types=value_types)
    data = encode_capture(make_metadata(value_types=value_types), block)
    yield "exceeds-weight-sum", data, expect_rejected(None, "sum of")


def generate_cases():
    yield from generate_unsupported_cases()
    for cause, message, maximum, encode_file in LIMITS:
        name = cause.replace(" ", "-")
        yield f"within-{name}", encode_file(maximum), ONE_SAMPLE_RESULT
        yield f"exceeds-{name}", encode_file(maximum + 1), expect_rejected(cause, message)
    yield from generate_expansion_cases()
    yield from generate_resource_cases()
