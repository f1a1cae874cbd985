"""Runs commands and measures their time and memory."""

import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

# A program in bench/programs prints this line to report the cost of its timed section only.
TIMED_SECTION_PATTERN = re.compile(r"^timed: (\S+) wall, (\S+) cpu$", re.MULTILINE)


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, in user and kernel mode, summed over all threads
    memory: float = 0  # peak resident set size in bytes; 0 if unknown


class Measurement(NamedTuple):
    cost: Cost  # the median over all runs
    output_path: Path  # contains the standard output of the last run


class CommandError(Exception):
    """A command exited with a nonzero status."""

    def __init__(self, command: Command, message: str):
        super().__init__(f"{shlex.join(map(str, command[:12]))} failed: {message[-2000:]}")


def run_command(*command: str | Path, cwd: Path | None = None) -> str:
    """Returns the standard output of `command`, or raises CommandError."""
    process = subprocess.run(
        command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace"
    )
    if process.returncode:
        raise CommandError(command, process.stderr or process.stdout)
    return process.stdout


def measure_command(command: Command, output_path: Path) -> Cost:
    """Runs `command` once, in the directory of `output_path`, which gets its standard output.

    GNU time measures the peak memory, because that of a direct child would include this process's.
    """
    with output_path.open("wb") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        start_time = time.perf_counter()
        child = subprocess.Popen(
            ["time", "--format=\n%M", *command],
            cwd=output_path.parent, stdout=stdout, stderr=stderr,
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall_seconds = time.perf_counter() - start_time
        stderr.seek(0)
        stderr_text = stderr.read()
    if child.returncode:
        raise CommandError(command, stderr_text)
    if match := TIMED_SECTION_PATTERN.search(stderr_text):
        return Cost(float(match[1]), float(match[2]))
    peak_bytes = int(stderr_text.split()[-1]) * 1024
    return Cost(wall_seconds, usage.ru_utime + usage.ru_stime, peak_bytes)


def compute_median_cost(costs: Iterable[Cost]) -> Cost:
    """Returns the median of each field of `costs`."""
    return Cost._make(statistics.median(column) for column in zip(*costs))


def measure_interleaved(
    commands: Mapping[str, Command], run_count: int, output_directory: Path
) -> dict[str, Measurement]:
    """Runs `commands` round-robin, so that drift in the machine's speed affects all equally."""
    paths = {name: output_directory / f"{index}.out" for index, name in enumerate(commands)}
    runs = [
        {name: measure_command(command, paths[name]) for name, command in commands.items()}
        for _ in range(run_count)
    ]
    return {
        name: Measurement(compute_median_cost(costs[name] for costs in runs), paths[name])
        for name in commands
    }
