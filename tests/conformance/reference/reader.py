"""Reads a file's samples and frees, detects damage, and computes the weight of each function."""

from collections import Counter, defaultdict
from decimal import Decimal

from . import framing
from .blocks import EXIT_FRAME, TRUNCATED, decode_frees, decode_samples
from .errors import MalformedChunkError, RejectedFileError
from .symbolizer import Function, Symbolizer
from .tables import Tables

PROCESS, THREAD, ISOLATE, TASK, VM_TAG, USER_TAG, CLASS = range(7)  # Names.kind
DEFAULT_VALUE, DAMAGED_INPUT = 2, 6  # Notes.kind
VM_MODE = 1  # Sources.flags


class Reader:
    """Reads all of `data`, or raises RejectedFileError.

    Each of `samples` and `frees` has a `capture`, which has `tables` and a time `origin`.
    """

    def __init__(self, data):
        self.captures = framing.scan_captures(data)
        self.samples, self.frees = [], []
        for capture in self.captures:
            self.read_tables(capture)
            self.read_records(capture)
        self.is_damaged = any(capture.is_damaged for capture in self.captures)
        if not self.captures or self.is_damaged and not self.samples:
            raise RejectedFileError("no intact samples")
        self.compute_origins()
        self.symbolizer = Symbolizer(self.get_rows)
        self.name_rows = defaultdict(list)
        for row in self.get_rows("names"):
            owner = row.process if row.kind <= ISOLATE else row.source
            self.name_rows[row.kind, owner, row.number].append(row)

    def get_rows(self, table):
        return [row for capture in self.captures for row in capture.tables[table]]

    def read_tables(self, capture):
        capture.tables = Tables(has_lost_rows=capture.has_sequence_gap)
        for chunk in capture.chunks:
            try:
                if chunk.kind == framing.TABLES:
                    capture.tables.add_chunk(framing.decode_chunk(chunk, capture), chunk.rows)
            except MalformedChunkError:
                capture.is_damaged = capture.tables.has_lost_rows = True
        notes = capture.tables["notes"]
        capture.is_damaged |= any(note.kind == DAMAGED_INPUT and not note.source for note in notes)

    def read_records(self, capture):
        decoders = {
            framing.SAMPLES: (decode_samples, self.samples),
            framing.FREES: (decode_frees, self.frees),
        }
        for chunk in capture.chunks:
            try:
                message = chunk.kind != framing.TABLES and framing.decode_chunk(chunk, capture)
                if chunk.kind in decoders:
                    decode_records, records = decoders[chunk.kind]
                    for record in decode_records(message, chunk, capture.tables):
                        record.capture = capture
                        records.append(record)
            except MalformedChunkError:
                capture.is_damaged = True

    def compute_origins(self):
        """Sets each capture's `origin` to the earliest time on its clock. Times are not shifted."""
        clocks, times_by_clock = [], {}
        for index, capture in enumerate(self.captures):
            clocks.append(next((r.clock for r in capture.tables["sources"] if r.clock), index))
            times = times_by_clock.setdefault(clocks[-1], [])
            times += [chunk.origin for chunk in capture.chunks]
            times += [chunk.first_time for chunk in capture.chunks if chunk.kind == framing.SAMPLES]
        for capture, clock in zip(self.captures, clocks):
            capture.origin = min((time for time in times_by_clock[clock] if time >= 0), default=0)

    def find_name(self, kind, sample, number):
        """Returns the row of `names` that applies to `number` in `sample`, or None."""
        process = sample.process
        if kind <= ISOLATE:
            rows = [row for row in self.name_rows[kind, process, number] if row.time <= sample.time]
            rows.sort(key=lambda row: row.time)
        else:
            rows = self.name_rows[kind, process and process.source, number]
            rows = rows or self.name_rows[kind, None, number]
        return rows[-1] if rows else None

    def get_exit_nodes(self, sample):
        """Returns a list with the VM tag's Function if `sample` has an exit node, or else []."""
        source = sample.process and sample.process.source
        if not sample.flags & EXIT_FRAME or not sample.vm_tag or source and source.flags & VM_MODE:
            return []
        tag = self.find_name(VM_TAG, sample, sample.vm_tag)
        return [Function(("tag", tag.text), tag.text)] if tag and tag.tag_class else []

    def symbolize_stack(self, sample):
        """Returns the visible Functions of `sample`, innermost first."""
        stack = self.get_exit_nodes(sample)
        for frame in self.symbolizer.recover_caller(sample):
            functions = self.symbolizer.get_inline_stack(frame, sample.time)
            stack += [function for function in functions if function.is_visible]
        stack = stack or [Function("no stack", "[No stack]")]
        return stack + [Function("truncated", "[Truncated]")] * bool(sample.flags & TRUNCATED)

    def get_default_value_name(self):
        value_names = {"samples"} | {row.name for row in self.get_rows("value_types")}
        defaults = [note.text for note in self.get_rows("notes") if note.kind == DEFAULT_VALUE]
        return next((name for name in defaults if name in value_names), "samples")

    def compute_weights(self, value_name):
        """Returns {Function: (self weight, total weight)} for the value `value_name`."""
        self_weights, total_weights = Counter(), Counter()
        for sample in self.samples:
            weight = get_amounts(sample).get(value_name)
            if weight is not None:
                stack = self.symbolize_stack(sample)
                self_weights[stack[0]] += weight
                total_weights.update(dict.fromkeys(stack, weight))
        return {f: (self_weights[f], total) for f, total in total_weights.items()}


def get_amounts(sample):
    """Returns {value name: exact amount} for `sample`."""
    amounts = {"samples": 1}
    for (name, _, decimals), amount in sample.values.items():
        amounts[name] = Decimal(amount).scaleb(-decimals) if decimals else amount
    return amounts
