"""The state that all sections share: the tools, the cached inputs and the failure count."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from suite.timing import Command, Measurement, measure_command, measure_interleaved, run_command
from suite.tools import ROOT, MissingDependencyError, Tools

# The tool that bench/workloads/record needs for each workload.
TOOL_BY_WORKLOAD = {
    "go": "go",
    "cxx": "g++",
    "dwarf": "g++",
    "node": "npm",
    "rust": "rustc",
    "java": "javac",
    "dart": "dart",
}
SHARED_DART_RECORDING = ROOT.parent / "shared/captures/dart/large.main.cpu.json.zst"

FunctionCounts = dict[str, tuple[int, int]]  # the self and total sample counts, by function name


@dataclass
class BenchmarkContext:
    tools: Tools
    work_directory: Path  # caches generated inputs between invocations
    recordings_directory: Path | None  # contains existing recordings to use
    run_count: int  # how often each command is measured
    failure_count: int = 0  # incorrect results and failed commands

    def __post_init__(self) -> None:
        self.work_directory.mkdir(parents=True, exist_ok=True)
        self.scratch = tempfile.TemporaryDirectory(dir=self.work_directory)

    # ---- Running commands ----

    def build_command(self, *arguments: str | Path) -> Command:
        """Returns the command line that runs sampletrie with `arguments`."""
        return [self.tools.sampletrie, *arguments]

    def build_import_command(self, *arguments: str | Path) -> Command:
        return self.build_command("import", *arguments, "-o", "-")

    def measure_commands(self, commands: Mapping[str, Command]) -> dict[str, Measurement]:
        output_directory = Path(tempfile.mkdtemp(dir=self.scratch.name))
        return measure_interleaved(commands, self.run_count, output_directory)

    def measure_command(self, command: Command) -> Measurement:
        return self.measure_commands({"": command})[""]

    @contextmanager
    def skip_if_unavailable(self, description: str) -> Iterator[None]:
        """Ends the `with` block with a message, instead of an error, if a dependency is missing."""
        try:
            yield
        except MissingDependencyError as error:
            print(f"Skipped {description}: {error}.", file=sys.stderr)

    # ---- Checking results ----

    def get_report(self, *arguments: str | Path) -> Any:
        """Returns the JSON report for `arguments`, with sample counts as the value."""
        command = self.build_command(*arguments, "--json", "--value", "samples")
        return json.loads(run_command(*command))

    def get_function_counts(self, *arguments: str | Path) -> FunctionCounts:
        rows = self.get_report("top", *arguments)["rows"]
        return {get_pprof_name(row): (row["self"], row["total"]) for row in rows if row["total"]}

    def get_sample_count(self, *arguments: str | Path) -> int:
        return int(self.get_report("top", "--limit", "1", *arguments)["total"])

    def check_equal(self, actual: object, expected: object) -> str:
        """Returns the cell for the "check" column. An empty `expected` counts as a failure."""
        if actual == expected and expected:
            return "passed"
        self.failure_count += 1
        if isinstance(actual, dict) and isinstance(expected, dict):
            keys = [key for key in actual | expected if actual.get(key) != expected.get(key)]
            actual, expected = ({key: side.get(key) for key in keys} for side in (actual, expected))
        print(f"Actual: {actual!s:.500}\nExpected: {expected!s:.500}", file=sys.stderr)
        return "**failed**"

    # ---- Cached inputs ----

    def cache_file(self, name: str, source: Path, write_file: Callable[[Path], object]) -> Path:
        """Returns the path of the file `name`, which is rewritten if it is older than `source`."""
        path = self.work_directory / name
        if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
            temporary_path = Path(self.scratch.name, name)
            write_file(temporary_path)
            temporary_path.replace(path)
        return path

    def cache_output(self, name: str, source: Path, command: Command) -> Path:
        """Like cache_file, for the standard output of `command`."""
        return self.cache_file(name, source, lambda path: measure_command(command, path))

    def get_recording(self, workload: str) -> Path:
        """Returns the perf.data file of `workload`, or the JSON file for Dart."""
        name = "dart.json" if workload == "dart" else f"{workload}.data"
        if self.recordings_directory and (self.recordings_directory / name).exists():
            return self.recordings_directory / name
        if workload == "dart" and SHARED_DART_RECORDING.exists():
            command: Command = ["zstd", "-dc", SHARED_DART_RECORDING]
            return self.cache_output(name, SHARED_DART_RECORDING, command)
        directory = self.work_directory / "captures"
        if not (directory / name).exists():
            self.tools.require_tool(TOOL_BY_WORKLOAD[workload])
            print(f"Recording {name}", file=sys.stderr)
            run_command(ROOT / "bench/workloads/record", directory, workload)
        return directory / name

    def get_capture(self, workload: str) -> Path:
        """Returns the recording of `workload`, imported by the current build."""
        recording = self.get_recording(workload)
        source = max(recording, self.tools.sampletrie, key=lambda path: path.stat().st_mtime)
        return self.cache_output(f"{workload}.stz", source, self.build_import_command(recording))

    def get_repeated_capture(self, workload: str, copy_count: int) -> Path:
        """Returns a capture with `copy_count` consecutive copies of the samples of `workload`."""
        capture = self.get_capture(workload)
        command = self.tools.get_program_path("replay"), capture, str(copy_count)
        return self.cache_output(f"{workload}-{copy_count}.stz", capture, command)

    def get_synthetic_capture(self, scenario: str, count: int) -> Path:
        """Returns the output of programs/generate_capture.c for `scenario` and `count`."""
        program = self.tools.get_program_path("generate_capture")
        command = program, scenario, str(count)
        return self.cache_output(f"{scenario}-{count}.stz", program, command)

    def get_pprof_file(self, workload: str) -> Path:
        """Exports `workload` to pprof without labels, which would double pprof's cost."""
        capture = self.get_capture(workload)

        def write_pprof_file(path: Path) -> None:
            labeled, unlabeled = path.with_name("labeled.pb.gz"), path.with_name("unlabeled.pb.gz")
            pprof_proto = self.tools.pprof, "-proto", "-symbolize=none"
            run_command(*self.build_command("export", capture, "-o", labeled))
            measure_command([*pprof_proto, "-taghide=.", labeled], unlabeled)
            # pprof combines equal stacks only when it merges two profiles.
            measure_command([*pprof_proto, "-divide_by=2", unlabeled, unlabeled], path)

        return self.cache_file(f"{workload}.pb.gz", capture, write_pprof_file)


def get_pprof_name(row: Any) -> str:
    """Returns the name that the function in the report's `row` has in a pprof export."""
    return str(row["name"]) + (" (guessed)" if row.get("guessed") else "")
