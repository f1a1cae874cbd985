"""The baseline capture in valid encodings that the library's writer does not produce."""

from conformance import encoder
from conformance.cases import expect_readable
from conformance.cases.baseline import (
    BASE,
    MAIN,
    SAMPLES,
    TOP,
    UNSYMBOLIZED_TOP,
    make_block,
    make_chunks,
    make_metadata,
    scale_weights,
)
from conformance.encoder import (
    Chunk,
    Encoding,
    encode_capture,
    encode_skippable_frame,
    make_plane_encoder,
    make_rank_encoder,
    make_samples_chunk,
    make_tables_chunk,
)

BASELINE_RESULT = expect_readable(TOP, samples=SAMPLES)
ENCODINGS = {
    "baseline": Encoding(),
    "unknown-fields": Encoding(unknown_fields=encoder.UNKNOWN_FIELDS),
    "unpacked-fields": Encoding(packs_numbers=False),
    "reversed-fields": Encoding(reverses_fields=True),
    "long-zstd-window": Encoding(zstd_options=("--long=27", "-1")),
    "columns-scaled": Encoding(encoder.encode_scaled),
    "columns-wraparound": Encoding(encoder.encode_with_wraparound),
    "columns-deltas": Encoding(encoder.encode_as_deltas),
    "columns-without-numbers": Encoding(encoder.encode_minimally),
    "columns-min-planes": Encoding(make_plane_encoder(encoder.encode_scaled, 0)),
    "columns-eight-planes": Encoding(make_plane_encoder(encoder.encode_with_wraparound, 8)),
    "columns-deltas-in-planes": Encoding(make_plane_encoder(encoder.encode_as_deltas, 1)),
    "columns-one-byte-ranks": Encoding(make_rank_encoder(encoder.encode_as_deltas, 0)),
    "columns-mixed-ranks": Encoding(make_rank_encoder(encoder.encode_scaled, 191)),
    "columns-two-byte-ranks": Encoding(make_rank_encoder(encoder.encode_with_wraparound, 447)),
}
# Chunks that must not change any result.
IGNORABLE_CHUNKS = {
    "padding": encoder.make_padding_chunk(100),
    "unknown-chunk-empty": Chunk(77),
    "unknown-chunk-skippable": Chunk(0xFF, payload=encode_skippable_frame(b"NEW!", b"anything")),
    "unknown-chunk-containing-capture": Chunk(
        6, payload=encode_skippable_frame(b"NEW!", encode_capture())
    ),
    "unknown-chunk-with-content": Chunk(
        0, encoder.UNKNOWN_FIELDS, {"rows": 3, "first_time": 0, "last_time": 9}
    ),
    "empty-tables": make_tables_chunk(),
    "empty-block": make_samples_chunk(),
    "empty-frees": encoder.make_frees_chunk(),
}


def generate_framing_cases():
    for name, encoding in ENCODINGS.items():
        yield name, encode_capture(*make_chunks(), encoding=encoding), BASELINE_RESULT
    for name, extra in IGNORABLE_CHUNKS.items():
        metadata, *records = make_chunks()
        yield name, encode_capture(extra, metadata, extra, *records, extra), BASELINE_RESULT
    yield "no-index", encode_capture(*make_chunks(), join_index=None), BASELINE_RESULT
    yield "newer-minor-version", encode_capture(*make_chunks(), minor=9), BASELINE_RESULT
    yield "arbitrary-capture-tag", encode_capture(*make_chunks(), tag=0xFFFFFFFF), BASELINE_RESULT

    chunks = make_chunks()
    chunks[-1].header |= {"first_time": 0, "last_time": 2**62 - 1}
    yield "wide-free-time-range", encode_capture(*chunks), BASELINE_RESULT | {"times": [0, 5000]}

    chunks = make_chunks()
    chunks[1].content["blocks"][0]["cpu"] = {"ranked": [0] * 20000, "rank_tails": b"xx"}
    yield "rank-tails-without-ranks", encode_capture(*chunks), BASELINE_RESULT

    yield "unknown-flags", encode_capture(*make_chunks(flags=0xFE)), BASELINE_RESULT
    data = encode_capture(*make_chunks(origin=400))
    yield "early-origin", data, BASELINE_RESULT | {"times": [600, 5600]}
    yield "no-chunks", encode_capture(), expect_readable({}, samples=[])


def generate_content_cases():
    first_id = 2**31 - 1000
    data = encode_capture(make_metadata(first_id), make_block(SAMPLES, process=first_id))
    yield "high-ids", data, BASELINE_RESULT

    late_tables = make_tables_chunk(
        500,
        functions=[{"name": "late"}],
        codes=[{"function": 500, "module": 1, "offset": 0x1200, "size": 0x100}],
    )
    top = {name.replace("emit", "late"): weights for name, weights in TOP.items()}
    yield "gaps-in-ids", encode_capture(*make_chunks(), late_tables), expect_readable(top)

    metadata = make_metadata(
        notes=[{"kind": 99, "text": "?"}],
        names=[{"kind": 99, "process": 1, "number": 1, "text": "?"}],
        loads=[{"kind": 99, "process": 1, "address": BASE, "size": 0x1000}],
    )
    data = encode_capture(metadata, make_block(SAMPLES, flags=1 << 31))
    yield "unknown-kinds-and-flags", data, BASELINE_RESULT

    data = encode_capture(make_block(SAMPLES, process=0))
    yield "no-tables", data, expect_readable(UNSYMBOLIZED_TOP)

    latin1_code = {"name": b"caf\xe9", "module": 1, "offset": 0x1000, "size": 0x100}
    data = encode_capture(make_metadata(codes=[latin1_code]), make_samples_chunk({"stack": [MAIN]}))
    yield "string-not-utf-8", data, expect_readable({"caf\ufffde9": (1, 1)})


def generate_concatenation_cases():
    def encode_run(time_offset, clock=""):
        return encode_capture(make_metadata(clock=clock), make_block(SAMPLES, time_offset))

    doubled_top = scale_weights(TOP, 2)
    data = encode_run(0) + encode_run(10**9)
    yield "concatenated", data, expect_readable(doubled_top, times=[0, 5000])
    data = encode_run(10**9, clock="boot") + encode_run(0, clock="boot")
    yield "concatenated-same-clock", data, expect_readable(doubled_top, times=[0, 10**9 + 5000])
    data = encode_capture() + encode_run(0) + encode_capture()
    yield "concatenated-with-empty", data, BASELINE_RESULT

    # The second capture has no symbols. It gets those of the first only if the build ids match.
    for name, build_id, top in [
        ("concatenated-same-build", "c0de", {"main": (2, 2)}),
        ("concatenated-without-build-ids", "", {"main": (1, 1), "?": (1, 1)}),
    ]:
        symbolized, stripped = make_metadata(build_id=build_id), make_metadata(build_id=build_id)
        del stripped.content["tables"][0]["codes"], stripped.content["tables"][0]["intervals"]
        block = make_samples_chunk({"stack": [MAIN]})
        data = encode_capture(symbolized, block) + encode_capture(stripped, block)
        yield name, data, expect_readable(top)


def generate_cases():
    yield from generate_framing_cases()
    yield from generate_content_cases()
    yield from generate_concatenation_cases()
