"""Builds small captures for tests, by sending writer calls to the write_capture program."""

import subprocess
from typing import NamedTuple

from support.command import BUILD, CommandTest

MS = 1_000_000  # nanoseconds
START_TIME = 7_000 * MS  # on the source's clock; the command's times start at the first sample
CODE_SIZE = 0x10000  # of each function's code, which is loaded at its id times this size
SLOT_SIZE = 0x10  # of the address range of each source position in a code
MODULE_SPACING = 1 << 40  # a module is loaded at its id times this

# Values of the enums in model.h.
NAME_KINDS = dict(thread=1, isolate=2, task=3, vm_tag=4, user_tag=5, class_=6)
NOTE_WARNING, NOTE_DEFAULT_VALUE, NOTE_LOST_SAMPLES = 1, 2, 3
NAMED_LINES = 2
SAMPLE_ALLOCATION, SAMPLE_NO_TIME = 4, 16
CODE_GUESSED = 4


class Function(NamedTuple):
    name: str
    file: str = ""
    line: int = 0
    invisible: bool = False
    guessed: bool = False
    frameless: bool = False

    def at_line(self, line, *inlined_frames):
        """Returns a frame: a tuple of (Function, line) pairs, from outermost to innermost."""
        return ((self, line), *(position for frame in inlined_frames for position in frame))


class CaptureBuilder:
    """A capture with one source and one process. `value_name` becomes its default value."""

    def __init__(self, value_name=None, unit="nanoseconds", period=0, period_type=""):
        self.calls = []  # the input lines of write_capture
        self.ids_by_key, self.counts_by_kind = {}, {}
        self.add_call("source", period, unit, period_type)
        self.add_call("process", 4242)
        if value_name:
            self.add_call("type", value_name, unit)
            self.add_call("note", NOTE_DEFAULT_VALUE, 0, value_name)

    def add_call(self, *fields):
        """Appends a call. write_capture.c lists the names and their arguments."""
        self.calls.append("\t".join(str(int(f) if isinstance(f, bool) else f) for f in fields))

    def intern_key(self, key, on_new_id):
        """Returns the id of `key`. Ids count from 1 for each kind, `key[0]`, like the writer's."""
        if key not in self.ids_by_key:
            kind = key[0]
            self.ids_by_key[key] = self.counts_by_kind[kind] = self.counts_by_kind.get(kind, 0) + 1
            on_new_id(self.ids_by_key[key])
        return self.ids_by_key[key]

    def intern_row(self, *fields):
        return self.intern_key(fields, lambda _: self.add_call(*fields))

    def intern_name(self, kind, name):
        """Returns the number of the thread, tag or other NAME_KINDS entity `name`; 0 for None."""
        if not name:
            return 0
        return self.intern_key(
            (kind, name), lambda number: self.add_call("name", NAME_KINDS[kind], number, name)
        )

    def intern_function(self, function):
        name, file, line = function.name, function.file, function.line
        return self.intern_row("function", name, file, line, function.invisible)

    def intern_code(self, function):
        def add_code(code_id):
            flags = CODE_GUESSED if function.guessed else 0
            self.add_call("code", self.intern_function(function), CODE_SIZE, flags)
            self.add_call("load", 0, code_id, code_id * CODE_SIZE, CODE_SIZE)
            if function.frameless:
                self.add_call("frameless", code_id, CODE_SIZE)

        return self.intern_key(("code", function), add_code)

    def intern_frame(self, frame):
        """Returns the address of `frame`: an address, a name, a Function or Function.at_line()."""
        if isinstance(frame, int):
            return frame
        if isinstance(frame, str):
            frame = Function(frame)
        if isinstance(frame, Function):
            frame = frame.at_line(frame.line)
        code, position = self.intern_code(frame[0][0]), 0
        for function, line in frame:
            position = self.intern_row("position", position, self.intern_function(function), line)
        slot = self.intern_key(
            (("slot", code), position),
            lambda slot: self.add_call("interval", code, position, slot * SLOT_SIZE, SLOT_SIZE),
        )
        return code * CODE_SIZE + slot * SLOT_SIZE + 1

    def add_stripped_module(self, path, build_id, naming_level=0):
        """Loads a module without symbols, and returns its start address."""
        module = self.intern_row("module", path, build_id)
        self.add_call("load", module, 0, module * MODULE_SPACING, CODE_SIZE)
        self.add_call("naming", module, "it is stripped", naming_level)
        return module * MODULE_SPACING

    def add_sample(self, ms, *stack, weight=0, serial=0, size=0, label=None, caller=None, **names):
        """Adds a sample at `ms` milliseconds, or without a time for None. `stack` is root first.

        `serial` and `size` describe an allocation, `label` is (key, text), `caller` is the frame
        whose address is saved as the first stack word, and `names` has keys of NAME_KINDS.
        """
        numbers = [self.intern_name(kind, names.get(kind)) for kind in NAME_KINDS]
        label_id = self.intern_row("label", *label) if label else 0
        pcs = [self.intern_frame(frame) for frame in reversed(stack)]
        word_and_count = (self.intern_frame(caller), 1) if caller else (0, 0)
        flags = SAMPLE_ALLOCATION if size or names.get("class_") else 0
        flags |= SAMPLE_NO_TIME if ms is None else 0
        time = 0 if ms is None else START_TIME + round(ms * MS)
        self.add_call(
            "sample", time, flags, *numbers, label_id, serial, size, weight, *word_and_count, *pcs
        )

    def add_free(self, ms, serial):
        self.add_call("free", START_TIME + round(ms * MS), serial)

    def to_bytes(self):
        script = "".join(call + "\n" for call in self.calls).encode(errors="surrogateescape")
        program = BUILD / "tests" / "cli" / "write_capture"
        return subprocess.run(program, input=script, stdout=subprocess.PIPE, check=True).stdout


class CaptureTest(CommandTest):
    def write_capture(self, name, builder):
        return self.write_file(name, builder.to_bytes())

    def get_output(self, *arguments, **options):
        return self.run_command(*arguments, **options).stdout.decode()

    def get_normalized_lines(self, *arguments, **options):
        """Returns the lines of the output, stripped, and with runs of spaces collapsed."""
        lines = self.get_output(*arguments, **options).splitlines()
        return [" ".join(line.split()) for line in lines]

    def get_self_weights(self, *arguments):
        """Returns {row name: self weight} from `top`, without the rows whose self weight is 0."""
        weights = self.get_top_weights(*arguments)
        return {name: self_weight for name, (self_weight, _) in weights.items() if self_weight}
