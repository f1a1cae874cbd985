"""Valid files that each test one rule of symbolization or of sample weights."""

from conformance.cases import expect_readable
from conformance.cases.baseline import BASE, EMIT, MAIN, NEXT, PARSE, make_metadata
from conformance.encoder import encode_capture, make_samples_chunk

LOAD_MODULE, LOAD_CODE, UNLOAD_MODULE, UNLOAD_CODE, CODE_HEAP = range(5)  # Loads.kind
EXIT_FRAME, TRUNCATED, UNWOUND = 1, 2, 8  # Contexts.flags
VM_TAG = 4  # Names.kind
DEFAULT_VALUE = 2  # Notes.kind
JIT = 0x900000  # an address outside the program's module


def make_case(name, samples, top, value_types=(), **extra_rows):
    """Returns a case with the baseline metadata plus `extra_rows`, and one block of `samples`."""
    metadata = make_metadata(value_types=list(value_types), **extra_rows)
    data = encode_capture(metadata, make_samples_chunk(*samples, value_types=value_types))
    return name, data, expect_readable(top)


def make_sample(*stack, **columns):
    return {"stack": list(stack), "time": 50, **columns}


def make_load(kind, address, size, **columns):
    return {"kind": kind, "process": 1, "address": address, "size": size, **columns}


def make_leaf_weights(**sample_counts):
    """Returns the weights of functions that occur only as leaves."""
    return {name: (count, count) for name, count in sample_counts.items()}


def generate_lookup_cases():
    # The first byte of parse resolves to parse as a leaf, but to main as a return address.
    samples = [make_sample(BASE + 0x100, BASE + 0x100)]
    yield make_case("return-address", samples, {"parse": (1, 1), "main": (0, 1)})

    samples = [make_sample(BASE + 0x140 + offset) for offset in (-1, 0, 0x1F, 0x20)]
    yield make_case("interval-bounds", samples, {"parse": (2, 4), "next": (2, 2)})

    intervals = [{"code": 2, "position": 1, "offset": 0x50, "size": 1}]
    top = make_leaf_weights(parse=1)
    yield make_case("later-interval-wins", [make_sample(NEXT)], top, intervals=intervals)

    codes = [{"name": name, "kind": 1, "size": 0x100} for name in ("old", "new", "tied")]
    loads = [
        make_load(LOAD_CODE, BASE, 0x100, code=5, time=20),
        make_load(LOAD_CODE, BASE, 0x100, code=4, time=10),
        make_load(LOAD_CODE, BASE, 0x100, code=4, time=30),
        make_load(LOAD_CODE, BASE, 0x100, code=6, time=30),
        make_load(UNLOAD_CODE, BASE, 0x100, time=40),
        make_load(UNLOAD_MODULE, BASE, 0x100, time=50),
    ]
    samples = [make_sample(MAIN, time=time) for time in (9, 10, 19, 20, 30, 40, 50)]
    samples.append({"stack": [MAIN]})
    top = make_leaf_weights(main=3, old=2, new=1, tied=1) | {"?": (1, 1)}
    yield make_case("loads-over-time", samples, top, codes=codes, loads=loads)

    loads = [make_load(LOAD_CODE, 2**64 - 16, 0x100, code=4)]
    samples = [make_sample(2**64 - 2), make_sample(2**64 - 1), make_sample(1, 0)]
    top = [("old", (1, 1)), ("?", (1, 1)), ("?", (1, 1)), ("?", (0, 1))]
    yield make_case("range-at-max-address", samples, top, codes=codes, loads=loads)

    loads = [make_load(LOAD_CODE, BASE, 0x100, code=4), make_load(LOAD_CODE, BASE, 0x100, time=1)]
    samples, top = [make_sample(MAIN)], make_leaf_weights(main=1)
    yield make_case("load-without-code", samples, top, codes=codes, loads=loads)
    rows = {"positions": [{"line": 3}], "intervals": [{"code": 1, "position": 3, "size": 0x100}]}
    yield make_case("position-without-function", samples, top, **rows)

    samples, loads = [make_sample(JIT), make_sample(JIT + 8)], [make_load(CODE_HEAP, JIT, 0x100)]
    yield make_case("collected-code", samples, {"?": (2, 2)}, loads=loads)

    # The third range is clipped to the gap between the first two, and extends the lower one.
    # The fourth is clipped by the named code "old".
    ranges = [(0, 0x10), (0x20, 0x10), (0x08, 0x20), (0xF0, 0x20)]
    loads = [make_load(LOAD_CODE, JIT + start, size, code=7) for start, size in ranges]
    loads.append(make_load(LOAD_CODE, JIT + 0x100, 0x100, code=4))
    samples = [make_sample(JIT + offset) for offset in (0, 0x1F, 0x20, 0xFF, 0x100)]
    top = {
        "[Native] [900000, 900020)": (2, 2),
        "[Native] [900020, 900030)": (1, 1),
        "[Native] [9000f0, 900100)": (1, 1),
        "old": (1, 1),
    }
    yield make_case("anonymous-ranges", samples, top, codes=[*codes, {}], loads=loads)


def generate_caller_recovery_cases():
    """main calls parse, which calls emit. emit has no frame, so the stack walk skipped parse."""
    unchanged = {"emit": (1, 1), "main": (0, 1)}
    recovered = unchanged | {"parse": (0, 1)}
    code_range = [{"code": 3, "offset": 0x10, "size": 1, "return_address": 1}]
    module_range = [{"module": 1, "offset": 0x1210, "size": 1}]
    register_range = [{"code": 3, "size": 0x100, "return_address": -1}]
    for name, frameless, columns, top in [
        ("from-stack-word", code_range, {"words": [MAIN, PARSE]}, recovered),
        ("by-module", module_range, {"words": [PARSE, MAIN]}, recovered),
        ("code-before-module", code_range + module_range, {"words": [EMIT, PARSE]}, recovered),
        ("word-not-saved", code_range, {"words": [PARSE]}, unchanged),
        ("word-not-mapped", code_range, {"words": [0, JIT]}, unchanged),
        ("not-when-unwound", code_range, {"words": [0, PARSE], "flags": UNWOUND}, unchanged),
        ("not-in-exit-frame", code_range, {"words": [0, PARSE], "flags": EXIT_FRAME}, unchanged),
        ("no-link-register-on-x86", register_range, {"link_register": PARSE}, unchanged),
        ("marker-without-flag", [], {"pc_marker": PARSE}, unchanged),
    ]:
        samples = [make_sample(EMIT, MAIN, **columns)]
        yield make_case(f"caller-recovery-{name}", samples, top, frameless=frameless)

    # This return address is in emit, but in parse once arm's Thumb bit is cleared.
    samples = [make_sample(EMIT, MAIN, process=2, link_register=BASE + 0x201)]
    loads = [make_load(LOAD_MODULE, BASE, 0x1000, process=2, module=1, offset=0x1000)]
    for name, architecture, top in [("arm", 3, recovered), ("arm64", 4, unchanged)]:
        rows = {"processes": [{"architecture": architecture}], "loads": loads}
        yield make_case(f"caller-recovery-{name}", samples, top, frameless=register_range, **rows)

    keeps_pc_marker = [{"function": 3, "module": 1, "offset": 0x1200, "size": 0x100, "flags": 2}]
    for name, marker, top in [
        ("marker", PARSE, recovered),
        ("marker-in-leaf", BASE + 0x200, unchanged),
    ]:
        samples = [make_sample(EMIT, MAIN, pc_marker=marker)]
        yield make_case(f"caller-recovery-{name}", samples, top, codes=keeps_pc_marker)


def generate_synthetic_frame_cases():
    names = [
        {"kind": VM_TAG, "number": number, "tag_class": number - 1, "text": text}
        for number, text in enumerate(["Managed", "GC", "Runtime", "Native"], 1)
    ]
    samples = [make_sample(MAIN, flags=EXIT_FRAME, vm_tag=tag) for tag in range(6)]
    samples.append(make_sample(MAIN, vm_tag=2))
    top = make_leaf_weights(GC=1, Runtime=1, Native=1) | {"main": (4, 7)}
    yield make_case("exit-nodes", samples, top, names=names)

    samples = [make_sample(MAIN, flags=EXIT_FRAME, vm_tag=2)]
    late_names = [name | {"time": 2**61} for name in names]
    top = {"GC": (1, 1), "main": (0, 1)}
    yield make_case("tag-name-ignores-time", samples, top, names=late_names)

    source_name = {"kind": VM_TAG, "source": 1, "number": 2, "tag_class": 1, "text": "Scavenge"}
    top = {"Scavenge": (1, 1), "main": (0, 1)}
    yield make_case("source-tag-name-wins", samples, top, names=[source_name, *names])

    rows = {"sources": [{"flags": 1}], "processes": [{"source": 2}], "names": names}
    samples = [make_sample(process=2, flags=EXIT_FRAME, vm_tag=2)]
    yield make_case("vm-mode", samples, {"[No stack]": (1, 1)}, **rows)

    samples = [make_sample(MAIN, flags=TRUNCATED), make_sample(flags=TRUNCATED), make_sample()]
    top = {"main": (1, 1), "[No stack]": (2, 2), "[Truncated]": (0, 2)}
    yield make_case("truncated", samples, top)

    rows = {
        "functions": [{"name": "hidden", "flags": 1}],
        "codes": [{"function": 5, "module": 1, "offset": 0x1200, "size": 0x100}],
    }
    samples = [make_sample(EMIT, MAIN), make_sample(EMIT)]
    yield make_case("invisible", samples, {"main": (1, 1), "[No stack]": (1, 1)}, **rows)


def generate_value_cases():
    value_types = [{"name": b"samples", "unit": b"count"}, {"name": b"bytes", "unit": b"bytes"}]
    samples = [
        make_sample(MAIN, amounts={0: 5}),
        make_sample(PARSE, MAIN, amounts={1: -(2**60)}),
        make_sample(MAIN, amounts={1: 1}),
    ]
    yield make_case("counted-samples", samples, {"main": (6, 7), "parse": (1, 1)}, value_types)

    notes = [{"kind": DEFAULT_VALUE, "text": text} for text in ("absent", "bytes", "samples")]
    top = {"main": (1, 1 - 2**60), "parse": (-(2**60), -(2**60))}
    yield make_case("default-value", samples, top, value_types, notes=notes)


def generate_cases():
    yield from generate_lookup_cases()
    yield from generate_caller_recovery_cases()
    yield from generate_synthetic_frame_cases()
    yield from generate_value_cases()
