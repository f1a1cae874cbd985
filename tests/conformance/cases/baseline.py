"""The capture that most cases modify: one program, two sample blocks and one free record."""

from conformance.encoder import make_frees_chunk, make_samples_chunk, make_tables_chunk

BASE = 0x400000  # the load address of the program
MAIN, PARSE, EMIT = BASE + 0x10, BASE + 0x110, BASE + 0x210  # an address in each function
NEXT = BASE + 0x150  # inlined in parse

# Each sample is (time, thread, stack with the leaf first).
FIRST_BLOCK = [
    (1000, 1, [PARSE, MAIN]),
    (2000, 1, [NEXT, MAIN]),
    (3000, 2, [NEXT, MAIN]),
    (4000, 2, [MAIN]),
]
SECOND_BLOCK = [(5000, 1, [EMIT, MAIN]), (6000, 1, [PARSE, PARSE, MAIN])]
SAMPLES = FIRST_BLOCK + SECOND_BLOCK

# The expected (self, total) weights: of both blocks, and of each alone.
TOP = {"main": (1, 6), "parse": (2, 4), "next": (2, 2), "emit": (1, 1)}
FIRST_TOP = {"main": (1, 4), "parse": (1, 3), "next": (2, 2)}
SECOND_TOP = {"main": (0, 2), "parse": (1, 1), "emit": (1, 1)}
# Without symbols: MAIN, PARSE, EMIT and NEXT as leaves, then MAIN and PARSE as return addresses.
UNSYMBOLIZED_TOP = [("?", weights) for weights in [(1, 1), (2, 2), (1, 1), (2, 2), (0, 5), (0, 1)]]


def make_metadata(first_id=1, clock="", build_id="c0de", **extra_rows):
    """Returns the program's tables chunk. `extra_rows` maps a table's name to rows to append."""
    rows = {
        "sources": [{"name": "conformance", "clock": clock}],
        "processes": [{"source": first_id, "pid": 7, "architecture": 1, "word_size": 8}],
        "modules": [{"path": "/bin/app", "build_id": build_id}],
        "functions": [
            {"name": name, "file": "app.c"} for name in ("main", "parse", "emit", "next")
        ],
        "codes": [
            dict(function=first_id + i, module=first_id, offset=0x1000 + 0x100 * i, size=0x100)
            for i in range(3)
        ],
        "loads": [
            dict(process=first_id, module=first_id, address=BASE, size=0x1000, offset=0x1000)
        ],
        "positions": [
            {"function": first_id + 1, "line": 12},
            {"caller": first_id, "function": first_id + 3},
        ],
        "intervals": [dict(code=first_id + 1, position=first_id + 1, offset=0x40, size=0x20)],
    }
    rows = {table: rows.get(table, []) + extra_rows.get(table, []) for table in rows | extra_rows}
    return make_tables_chunk(first_id, **rows)


def make_block(samples, time_offset=0, **columns):
    """Returns a chunk of `samples`, each of which also gets `columns`."""
    return make_samples_chunk(
        *(
            {"time": time + time_offset, "thread": thread, "stack": stack, **columns}
            for time, thread, stack in samples
        )
    )


def make_chunks(**header_fields):
    """Returns the metadata, the two blocks and the frees, each with `header_fields` overridden."""
    frees = make_frees_chunk({"process": 1, "time": 7000, "serial": 1})
    chunks = [make_metadata(), make_block(FIRST_BLOCK), make_block(SECOND_BLOCK), frees]
    for chunk in chunks:
        chunk.header |= header_fields
    return chunks


def scale_weights(top, factor):
    return {name: tuple(weight * factor for weight in weights) for name, weights in top.items()}
