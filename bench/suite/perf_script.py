"""Measures `top` on 100 MB of `perf script` text, against reading the same file with md5sum."""

import subprocess
from pathlib import Path

from suite import markdown
from suite.context import BenchmarkContext

TARGET_SIZE = 100_000_000  # bytes


def write_text(recording: Path, path: Path) -> None:
    """Writes the first samples of `recording` to `path`, until that has TARGET_SIZE bytes."""
    command: list[str | Path] = ["perf", "script", "--no-inline", "-i", recording]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        text = process.stdout.read(TARGET_SIZE)
        process.kill()
    path.write_bytes(text[: text.rindex(b"\n\n") + 2])


def benchmark_workload(bench: BenchmarkContext, name: str) -> None:
    recording = bench.get_recording(name)
    path = bench.cache_file(f"{name}.perf", recording, lambda path: write_text(recording, path))
    result, baseline = bench.measure_commands({
        "top": bench.build_command("top", path),
        "md5sum": ["md5sum", path],
    }).values()
    markdown.print_row(
        f"{name}, {path.stat().st_size / 1e6:.0f} MB", *markdown.format_cost(result.cost),
        "`md5sum`", *markdown.format_cost(baseline.cost),
        f"{result.cost.wall / baseline.cost.wall:.2f}",
        bench.check_equal(bench.get_sample_count(path), path.read_bytes().count(b"\n\n")),
    )


def run_section(bench: BenchmarkContext) -> None:
    """The text of perf script, against md5sum"""
    costs = markdown.COST_COLUMNS
    markdown.print_table_header("input", *costs, "baseline", *costs, "time ratio", "check")
    for name in "go", "node":
        benchmark_workload(bench, name)
