"""Resolves an address to its code and inline stack, and recovers the caller of a frameless leaf."""

from bisect import bisect_left
from collections import defaultdict, namedtuple

from .blocks import EXIT_FRAME, UNWOUND
from .errors import check_limit
from .tables import Row, walk_linked_rows

LOAD_MODULE, LOAD_CODE, UNLOAD_MODULE, UNLOAD_CODE, CODE_HEAP = range(5)  # Loads.kind
RETURN_ADDRESS = 0  # Frames.kind
NATIVE_CODE = 0  # Codes.kind
KEEPS_PC_MARKER = 2  # Codes.flags
INVISIBLE = 1  # Functions.flags
ALL_SYNTHETIC, SOME_SYNTHETIC = 1, 2  # Processes.flags
ARM, ARM64 = 3, 4  # Processes.architecture
IN_LINK_REGISTER = -1  # Frameless.return_address
SYNTHETIC_ADDRESSES = range(0x80 << 56, 0x90 << 56)

# The result of an address lookup. `fallback_key` groups addresses that have no name, `range_name`
# names an anonymous range, and `is_mapped` is true if a code, range or module contains the address.
Location = namedtuple(
    "Location",
    "code code_offset module module_offset fallback_key range_name is_mapped",
    defaults=[None] * 6 + [True],
)
# `key` identifies the function. `name` is None for an unsymbolized address.
Function = namedtuple("Function", "key name is_visible", defaults=[True])


def is_in_range(start, size, address):
    return start <= address < min(start + size, 2**64 - 1)


def is_synthetic_address(process, address):
    flags = process.flags if process else 0
    return flags & ALL_SYNTHETIC or flags & SOME_SYNTHETIC and address in SYNTHETIC_ADDRESSES


def find_last_covering(rows, offset):
    """Returns the last of `rows` whose `offset` and `size` contain `offset`, or None."""
    return next((row for row in reversed(rows) if is_in_range(row.offset, row.size, offset)), None)


def group_rows(rows, get_key):
    groups = defaultdict(list)
    for row in rows:
        groups[get_key(row)].append(row)
    return groups


def is_anonymous_load(load):
    """Returns true for a load of native code that has neither a name nor a function."""
    code = load.code
    is_anonymous = code and code.kind == NATIVE_CODE and not code.name and not code.function
    return load.kind == LOAD_CODE and bool(is_anonymous)


def clip_to_gap(start, end, ranges):
    """Clips [start, end) to one gap between the sorted, disjoint `ranges`.

    Returns the new start and end, and the index of the first range above them.
    """
    index = bisect_left(ranges, end, key=lambda other: other[1])
    start = max(start, ranges[index - 1][1]) if index else start
    return start, min(end, ranges[index][0]) if index < len(ranges) else end, index


def merge_named_ranges(loads):
    """Returns the sorted union of all code loads and unloads that are not anonymous."""
    ranges = []
    for load in sorted(loads, key=lambda row: row.address):
        if load.kind in (LOAD_CODE, UNLOAD_CODE) and load.size and not is_anonymous_load(load):
            if not ranges or load.address >= ranges[-1][1]:
                ranges.append([load.address, 0])
            ranges[-1][1] = max(ranges[-1][1], load.address + load.size)
    return ranges


def build_anonymous_ranges(loads):
    """Returns the sorted, disjoint [start, end] pairs of one process's anonymous native code."""
    named_ranges, ranges = merge_named_ranges(loads), []
    for load in filter(is_anonymous_load, loads):
        start, end, _ = clip_to_gap(load.address, load.address + load.size, named_ranges)
        start, end, index = clip_to_gap(start, end, ranges)
        if start >= end:
            continue
        if index and ranges[index - 1][1] == start:
            ranges[index - 1][1] = end
        elif index < len(ranges) and ranges[index][0] == end:
            ranges[index][0] = start
        else:
            ranges.insert(index, [start, end])
        check_limit("anonymous ranges", len(ranges))
    return ranges


def get_module_key(module):
    """Modules with a build id are equal across captures. Others are equal only to themselves."""
    return (module.path, module.build_id, module.variant) if module and module.build_id else module


def get_code_key(code):
    if not code or not code.module:
        return code
    function = code.function and make_function(code.function)
    columns = {**vars(code), "module": get_module_key(code.module), "function": function}
    return tuple(columns.values())


def make_function(row):
    key = tuple({**vars(row), "module": get_module_key(row.module)}.values())
    return Function(key, row.name, not row.flags & INVISIBLE)


def find_active_load(loads, load_kind, unload_kind):
    """Returns the last load of `load_kind`, or None if there is none or an unload follows it."""
    rows = [load for load in loads if load.kind in (load_kind, unload_kind)]
    return rows[-1] if rows and rows[-1].kind == load_kind else None


class Symbolizer:
    def __init__(self, get_rows):
        """`get_rows(table)` returns the rows of a table from all captures."""
        loads = (row for row in get_rows("loads") if row.process)
        self.loads = group_rows(loads, lambda row: row.process)
        self.anonymous_ranges = {
            process: build_anonymous_ranges(rows) for process, rows in self.loads.items()
        }
        self.codes = group_rows(get_rows("codes"), lambda row: get_module_key(row.module))
        self.intervals = group_rows(get_rows("intervals"), lambda row: get_code_key(row.code))
        self.frameless_ranges = group_rows(
            get_rows("frameless"), lambda row: get_code_key(row.code) or get_module_key(row.module)
        )
        # {(process, address): (covering loads by time, {count of past loads: Location})}
        self.cache = {}

    def locate_frame(self, frame, time):
        """Returns the Location of `frame` at `time`."""
        address = max(frame.pc - (frame.kind == RETURN_ADDRESS), 0)
        key = frame.process, address
        if key not in self.cache:
            loads = self.loads[frame.process]
            loads = [load for load in loads if is_in_range(load.address, load.size, address)]
            self.cache[key] = sorted(loads, key=lambda row: row.time), {}
        loads, locations = self.cache[key]
        past_loads = [load for load in loads if load.time <= time and not is_anonymous_load(load)]
        if len(past_loads) not in locations:
            locations[len(past_loads)] = self.locate_address(frame.process, address, past_loads)
        return locations[len(past_loads)]

    def locate_address(self, process, address, loads):
        """Applies the four lookup steps of docs/format.md. `loads` cover `address`, by time."""
        if (load := find_active_load(loads, LOAD_CODE, UNLOAD_CODE)) and load.code:
            return Location(load.code, address - load.address + load.offset, fallback_key=address)
        for start, end in self.anonymous_ranges.get(process, []):
            if start <= address < end:
                return Location(range_name=f"[Native] [{start:x}, {end:x})")
        if (load := find_active_load(loads, LOAD_MODULE, UNLOAD_MODULE)) and load.module:
            module, offset = get_module_key(load.module), address - load.address + load.offset
            code = find_last_covering(self.codes[module], offset)
            return Location(code, code and offset - code.offset, module, offset, (module, offset))
        if any(load.kind == CODE_HEAP for load in loads):
            return Location(fallback_key="collected", is_mapped=False)
        fallback_key = "synthetic" if is_synthetic_address(process, address) else address
        return Location(fallback_key=fallback_key, is_mapped=False)

    def get_inline_stack(self, frame, time):
        """Returns the Functions of `frame` at `time`, innermost first."""
        location = self.locate_frame(frame, time)
        code = location.code
        outermost = Function(location.range_name or location.fallback_key, location.range_name)
        if code and code.function:
            outermost = make_function(code.function)
        elif code and code.name:
            outermost = Function((code.name, code.raw_name, get_module_key(code.module)), code.name)
        interval = code and find_last_covering(
            self.intervals[get_code_key(code)], location.code_offset
        )
        positions = walk_linked_rows(interval and interval.position, "caller")
        stack = [make_function(row.function) if row.function else outermost for row in positions]
        return stack or [outermost]

    def find_frameless_range(self, location):
        """A range of the location's code takes precedence over one of its module."""
        code_key = get_code_key(location.code)
        row = code_key and find_last_covering(self.frameless_ranges[code_key], location.code_offset)
        if not row and location.module:
            row = find_last_covering(self.frameless_ranges[location.module], location.module_offset)
        return row

    def find_skipped_return_address(self, sample):
        """Returns the return address that the stack walk skipped after the leaf, or 0."""
        leaf = sample.stack[0]
        location = self.locate_frame(leaf, sample.time)
        frameless = self.find_frameless_range(location)
        if not frameless:
            if not location.code or not location.code.flags & KEEPS_PC_MARKER:
                return 0
            code_start = leaf.pc - (leaf.kind == RETURN_ADDRESS) - location.code_offset
            is_in_leaf_code = is_in_range(code_start, location.code.size, sample.pc_marker)
            return 0 if is_in_leaf_code else sample.pc_marker
        architecture = leaf.process.architecture
        if frameless.return_address == IN_LINK_REGISTER and architecture in (ARM, ARM64):
            address = sample.link_register
        elif 0 <= frameless.return_address < len(sample.stack_words):
            address = sample.stack_words[frameless.return_address]
        else:
            return 0
        return address & ~1 if architecture == ARM else address

    def recover_caller(self, sample):
        """Returns the stack of `sample`, with the leaf's skipped caller inserted if it has one."""
        if not sample.stack or sample.flags & (EXIT_FRAME | UNWOUND):
            return sample.stack
        leaf, *callers = sample.stack
        pc = self.find_skipped_return_address(sample)
        caller = Row({"process": leaf.process, "pc": pc, "kind": RETURN_ADDRESS})
        if pc and self.locate_frame(caller, sample.time).is_mapped:
            return [leaf, caller, *callers]
        return sample.stack
