"""The base class and helpers of the perf.data tests."""

import json
import subprocess

from perf_builder import PID, Event, build_perf_file
from support.command import CommandTest

CLOCK = Event()


class PerfTest(CommandTest):
    def write_recording(self, *records, events=(CLOCK,), **options):
        """Writes `records` to a file-mode perf.data, and returns its path."""
        return self.write_file("perf.data", build_perf_file(events, records, **options))

    def write_page_map(self, *names, pid=PID):
        """Writes a perf map that assigns `names` to the pages at 0x1000, 0x2000 and so on."""
        lines = [f"{0x1000 * page:x} 1000 {name}\n" for page, name in enumerate(names, 1)]
        self.write_file(f"perf-{pid}.map", "".join(lines))

    def link_library(self, name, assembly, *options):
        """Links `assembly` into a shared library. Returns its path and {symbol: file offset}."""
        source, path = self.write_file(f"{name}.s", assembly), self.directory / name
        subprocess.run(["cc", "-shared", "-nostdlib", *options, source, "-o", path], check=True)
        lines = subprocess.check_output(["nm", path], text=True).splitlines()
        return path, {line.split()[2]: int(line.split()[0], 16) for line in lines}

    def export_lines(self, format_name, path, *arguments, **options):
        """Exports `path` in a text format, and returns the lines."""
        self.run_command(
            "export", path, "--format", format_name, "-o", "out", *arguments, **options
        )
        return (self.directory / "out").read_text().splitlines()

    def get_stacks(self, *arguments, **options):
        """Returns {folded stack: weight}. A stack lists its frames from the root."""
        rows = (line.rsplit(" ", 1) for line in self.export_lines("folded", *arguments, **options))
        return {stack: int(weight) for stack, weight in rows}

    def get_samples(self, *arguments, **options):
        """Returns the JSON objects of `export --format samples`."""
        return [json.loads(line) for line in self.export_lines("samples", *arguments, **options)]

    def get_self_weights(self, *arguments, **options):
        """Returns {row name: self weight} for the rows of `top` with a nonzero self weight."""
        weights = self.get_top_weights(*arguments, **options)
        return {name: self_weight for name, (self_weight, _) in weights.items() if self_weight}

    def get_value_totals(self, *arguments):
        """Returns {value type name: (total, unit)}."""
        values = self.get_report("info", *arguments)["values"]
        return {value["name"]: (value["total"], value["unit"]) for value in values}

    def get_warnings(self, path):
        """Returns the text of all notes in `info`, joined by spaces."""
        return " ".join(note["text"] for note in self.get_report("info", path)["notes"])


def generate_function(name, cfi_directives="", size=64):
    """Returns the assembly of a function that consists of `size` bytes of padding."""
    return f"""
        .text; .globl {name}; .type {name}, %function
        {name}: .cfi_startproc; {cfi_directives}
        .skip {size}; .cfi_endproc; .size {name}, . - {name}
    """
