"""Measures how time and memory grow when one dimension of the input grows tenfold."""

import functools
from pathlib import Path

from suite import markdown, perf_data
from suite.context import BenchmarkContext
from suite.timing import Measurement

SCALE_FACTOR = 10
# A description, a scenario of programs/generate_capture.c, its smaller count, and the expected
# sample counts at both sizes.
SYNTHETIC_INPUTS = (
    ("10,000 and 100,000 threads", "threads", 10_000, [100_000, 1_000_000]),
    ("100,000 and a million functions", "functions", 100_000, [100_000, 1_000_000]),
    ("1,000 and 10,000 frames of recursion", "recursion", 1000, [2000, 2000]),
)


def print_scaling_row(
    description: str, operation: str, results: dict[str, Measurement], check: str
) -> None:
    small, large = (result.cost for result in results.values())
    ratios = f"{large.cpu / small.cpu:.1f}x", f"{large.memory / small.memory:.1f}x"
    costs = *markdown.format_cost(small), *markdown.format_cost(large)
    markdown.print_row(description, f"`{operation}`", *costs, *ratios, check)


def benchmark_import(
    bench: BenchmarkContext, description: str, paths: list[Path], expected_counts: list[int]
) -> None:
    commands = {path.name: bench.build_import_command(path) for path in paths}
    results = bench.measure_commands(commands)
    counts = [bench.get_sample_count(result.output_path) for result in results.values()]
    print_scaling_row(description, "import", results, bench.check_equal(counts, expected_counts))


def benchmark_import_and_queries(
    bench: BenchmarkContext, description: str, captures: list[Path], expected_counts: list[int]
) -> None:
    benchmark_import(bench, description, captures, expected_counts)
    for operation in "top", "tree", "tree --bottom-up":
        commands = {path.name: bench.build_command(*operation.split(), path) for path in captures}
        print_scaling_row("", operation, bench.measure_commands(commands), "")


def benchmark_go_workload(bench: BenchmarkContext) -> None:
    recording, capture = bench.get_recording("go"), bench.get_capture("go")
    counts = [bench.get_sample_count(capture) * factor for factor in (1, SCALE_FACTOR)]
    write_recording = functools.partial(perf_data.write_repeated_samples, recording, SCALE_FACTOR)
    long_recording = bench.cache_file(f"go-{SCALE_FACTOR}.data", recording, write_recording)
    benchmark_import(bench, "go.data, once and ten times", [recording, long_recording], counts)
    captures = [capture, bench.get_repeated_capture("go", SCALE_FACTOR)]
    benchmark_import_and_queries(bench, "the go capture, once and ten times", captures, counts)


def run_section(bench: BenchmarkContext) -> None:
    """Scaling"""
    costs = markdown.COST_COLUMNS
    scaled_costs = (f"{column} at 10x" for column in costs)
    markdown.print_table_header(
        "input", "operation", *costs, *scaled_costs, "CPU ratio", "memory ratio", "check"
    )
    with bench.skip_if_unavailable("go"):
        benchmark_go_workload(bench)
    for description, scenario, count, expected_counts in SYNTHETIC_INPUTS:
        captures = [
            bench.get_synthetic_capture(scenario, count * factor) for factor in (1, SCALE_FACTOR)
        ]
        benchmark_import_and_queries(bench, description, captures, expected_counts)
