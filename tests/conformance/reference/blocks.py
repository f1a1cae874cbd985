"""Decodes and validates sample blocks and free records."""

from . import wire
from .errors import VALID_TIMES, check_format, check_limit
from .tables import Row, decode_string

# Context flags.
EXIT_FRAME, TRUNCATED, ALLOCATION, UNWOUND, NO_TIME, HAS_CPU = (1 << bit for bit in range(6))
# The low bits of an entry of Paths.steps.
HAS_NEXT_SIBLING, IS_LEAF = 1, 2
SAMPLE_COLUMNS = [
    name
    for name, type_name, is_repeated in wire.SCHEMA["Block"].values()
    if type_name == "Column" and not is_repeated
]


def decode_successor_lists(paths, frame_count):
    """Returns the list of callee frame numbers for the root, then for each frame."""
    successors = wire.decode_column(paths.get("successors"), paths.get("successor_count", 0))
    check_format(
        all(1 <= frame <= frame_count for frame in successors),
        f"a successor is outside 1 to {frame_count}",
    )
    successor_lists, offset = [], 0
    for count in wire.decode_column(paths.get("successor_counts"), 1 + frame_count):
        successor_lists.append(successors[offset : offset + count])
        offset += count
    check_format(
        offset == len(successors), f"successor_counts sum to {offset}, expected {len(successors)}"
    )
    return successor_lists


def decode_nodes(paths, frames, content_size):
    """Returns (parent index, frame, depth) for each node of the call tree, in preorder."""
    node_count = paths.get("node_count", 0)
    check_format(
        paths.get("successor_count", 0) <= node_count <= content_size,
        f"node_count {node_count} is not between successor_count and the content size",
    )
    check_format(len(frames) <= node_count, f"frame count exceeds node_count {node_count}")
    successor_lists = decode_successor_lists(paths, len(frames))
    nodes = [(None, None, 0)]
    # A stack of [node index, its successor list, index of the next unused successor].
    open_parents = [[0, successor_lists[0], 0]]
    for step in wire.decode_column(paths.get("steps"), node_count):
        check_format(open_parents, f"node {len(nodes)} has no parent")
        parent, successors, index = open_parents[-1]
        index += step >> 2
        check_format(index < len(successors), f"successor index {index} is out of range")
        open_parents[-1][2] = index + 1
        frame_number, depth = successors[index], nodes[parent][2] + 1
        check_limit("stack depth", depth)
        if not step & HAS_NEXT_SIBLING:
            open_parents.pop()
        if not step & IS_LEAF:
            open_parents.append([len(nodes), successor_lists[frame_number], 0])
        nodes.append((parent, frames[frame_number - 1], depth))
    check_format(not open_parents or not node_count, f"steps need more than {node_count} nodes")
    return nodes


def walk_stack(nodes, node_index):
    """Yields the frames from `node_index` up to the root."""
    check_format(node_index < len(nodes), f"node index {node_index} is out of range")
    while node_index:
        node_index, frame, _ = nodes[node_index]
        yield frame


def decode_values(block, sample_count):
    """Returns {(name, unit, decimals): the amount of each sample}."""
    values = {}
    check_limit("value types", len(block.get("values", [])))
    for value in block.get("values", []):
        name, unit = (decode_string(value.get(key, b"")) for key in ("name", "unit"))
        value_type = name, unit, value.get("decimals", 0)
        check_limit("decimals", value.get("decimals", 0))
        check_format(value_type not in values, f"duplicate value type {value_type}")
        amounts = wire.decode_column(value.get("amounts"), sample_count)
        values[value_type] = list(map(wire.to_signed, amounts))
    return values


def decode_table(message_name, message, tables):
    return [tables.resolve_row(row) for row in wire.decode_rows(message_name, message)]


def check_header_times(chunk, samples, contexts):
    times = [sample.time for sample in samples if not sample.flags & NO_TIME]
    time_range = min(times, default=-1), max(times, default=-1)
    check_format(
        time_range == (chunk.first_time, chunk.last_time),
        f"time range {time_range} differs from the header's",
    )
    has_untimed_context = any(context.flags & NO_TIME for context in contexts)
    check_format(has_untimed_context == chunk.flags & 1, "the header's no-time flag is wrong")


def decode_samples(block, chunk, tables):
    """Returns a Row per sample, with its own and its context's columns. `stack` is leaf first."""
    frames = decode_table("Frames", block.get("frames", {}), tables)
    check_format(all(frame.kind <= 1 for frame in frames), "a frame kind is neither 0 nor 1")
    nodes = decode_nodes(block.get("paths", {}), frames, chunk.content_size)
    contexts = decode_table("Contexts", block.get("contexts", {}), tables)
    check_format(len(contexts) <= chunk.rows, f"context count exceeds sample count {chunk.rows}")
    values = decode_values(block, chunk.rows)
    value_types = {(row.name, row.unit, row.decimals) for row in tables["value_types"]}
    check_format(values.keys() <= value_types or tables.has_lost_rows, "undeclared value type")
    for context in contexts:
        check_limit("stack words", context.stack_word_count)
        mask = context.value_mask
        check_format(mask >> len(values) == 0, f"value_mask {mask:#x} selects an absent value")
    check_limit("stack words", len(block.get("stack_words", [])))
    word_columns = [wire.decode_column(c, chunk.rows) for c in block.get("stack_words", [])]
    columns = {name: wire.decode_column(block.get(name), chunk.rows) for name in SAMPLE_COLUMNS}

    samples = []
    for i in range(chunk.rows):
        sample = Row({name: column[i] for name, column in columns.items()})
        check_format(sample.context < len(contexts), f"context {sample.context} is out of range")
        vars(sample).update(vars(contexts[sample.context]))
        check_format(sample.cpu < 2**32, f"cpu {sample.cpu} exceeds 32 bits")
        if sample.flags & NO_TIME:
            check_format(sample.time == 0, f"untimed sample has time {sample.time}, expected 0")
        sample.stack = list(walk_stack(nodes, sample.path))
        sample.stack_words = [
            word_columns[k][i] if k < len(word_columns) else 0
            for k in range(sample.stack_word_count)
        ]
        sample.values = {
            value_type: amounts[i]
            for bit, (value_type, amounts) in enumerate(values.items())
            if sample.value_mask >> bit & 1
        }
        samples.append(sample)
    check_header_times(chunk, samples, contexts)
    return samples


def decode_frees(message, chunk, tables):
    frees = decode_table("Frees", message, tables)
    check_format(len(frees) == chunk.rows, f"free count is {len(frees)}, expected {chunk.rows}")
    for free in frees:
        is_in_range = free.time in VALID_TIMES and chunk.first_time <= free.time <= chunk.last_time
        check_format(is_in_range, f"free time {free.time} is outside the header's range")
    return frees
