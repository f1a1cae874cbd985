"""Measures the operations that have no baseline tool. Results are checked where they are known."""

import os
from pathlib import Path

from suite import markdown
from suite.context import BenchmarkContext
from suite.timing import Command, Measurement, run_command

TAGGED_SAMPLE_COUNT = 2_000_000
ALLOCATION_COUNT = 10_000_000
RING_SAMPLE_COUNT = 5_000_000
MERGED_CAPTURE_COUNT = 1000

# These must match programs/generate_capture.c.
TAG_VALUE_COUNT, LEAK_INTERVAL, FRAMELESS_FUNCTION = 8, 100, "f19999"

SAMPLES_PER_TAG_VALUE = TAGGED_SAMPLE_COUNT // TAG_VALUE_COUNT
# The number of samples in the "tagged" capture that each filter selects.
EXPECTED_COUNT_BY_FILTER = {
    "": TAGGED_SAMPLE_COUNT,
    "--from 0.5s --to 1.5s": 1_000_001,
    "--thread 2": SAMPLES_PER_TAG_VALUE,
    "--process 1": TAGGED_SAMPLE_COUNT,
    "--isolate 2": SAMPLES_PER_TAG_VALUE,
    "--task 2": SAMPLES_PER_TAG_VALUE,
    "--vm-tag 2": SAMPLES_PER_TAG_VALUE,
    "--user-tag 2": SAMPLES_PER_TAG_VALUE,
    "--label request=2": SAMPLES_PER_TAG_VALUE,
    "--class 2": SAMPLES_PER_TAG_VALUE,
    "--kind allocation": TAGGED_SAMPLE_COUNT // 2,
}


def print_measurement(operation: str, result: Measurement, check: str = "") -> None:
    markdown.print_row(operation, *markdown.format_cost(result.cost), check)


def benchmark_command(
    bench: BenchmarkContext, operation: str, command: Command, check: str = ""
) -> None:
    print_measurement(operation, bench.measure_command(command), check)


def benchmark_startup(bench: BenchmarkContext) -> None:
    capture = bench.get_synthetic_capture("functions", 100)
    check = bench.check_equal(bench.get_sample_count(capture), 100)
    benchmark_command(bench, "`top`, 100 samples", bench.build_command("top", capture), check)
    for arguments in ["tree"], ["info"], ["diff", str(capture)], ["top", "--focus", "f1"]:
        name = " ".join(argument for argument in arguments if argument != str(capture))
        benchmark_command(bench, f"`{name}`, 100 samples", bench.build_command(*arguments, capture))


def benchmark_sample_filters(bench: BenchmarkContext) -> None:
    capture = bench.get_synthetic_capture("tagged", TAGGED_SAMPLE_COUNT)
    for flags, expected_count in EXPECTED_COUNT_BY_FILTER.items():
        check = bench.check_equal(bench.get_sample_count(capture, *flags.split()), expected_count)
        name = f"top {flags}".strip()
        command = bench.build_command(*name.split(), capture)
        benchmark_command(bench, f"`{name}`, 2 million samples", command, check)


def benchmark_stack_filters(bench: BenchmarkContext) -> None:
    capture, function = bench.get_capture("go"), "runtime.mallocgc"
    sample_count = bench.get_sample_count(capture)
    _, function_total = bench.get_function_counts(capture)[function]
    expected_count_by_filter = {
        f"--focus ^{function}$": function_total,
        f"--ignore ^{function}$": sample_count - function_total,
        "--hide ^runtime": sample_count,
        "--no-inline": sample_count,
        "--no-fixup": sample_count,
        "--by line": sample_count,
        "--by thread": sample_count,
    }
    for flags, expected_count in expected_count_by_filter.items():
        check = bench.check_equal(bench.get_sample_count(capture, *flags.split()), expected_count)
        command = bench.build_command("top", capture, *flags.split())
        benchmark_command(bench, f"`top {flags}`, go", command, check)


def benchmark_reports(bench: BenchmarkContext) -> None:
    go, node = bench.get_capture("go"), bench.get_capture("node")
    arguments_by_operation: dict[str, Command] = {
        "`diff`, two halves of go": ["diff", go, "--old-to=30s", "--new-from=30s"],
        "`diff`, go and node": ["diff", go, node],
        "`source` of one function, go": ["source", "^runtime.mallocgc$", go],
        "`source` of every function, go": ["source", ".", go, "--limit", "0"],
        "`info`, go": ["info", go],
        "`timeline`, go": ["timeline", go],
        "`verify`, go": ["verify", go],
    }
    commands = {
        operation: bench.build_command(*arguments)
        for operation, arguments in arguments_by_operation.items()
    }
    for operation, result in bench.measure_commands(commands).items():
        print_measurement(operation, result)


def benchmark_merging(bench: BenchmarkContext) -> None:
    """Each input is the same 100 ms of the cxx capture, with all of its symbols."""
    cxx = bench.get_capture("cxx")
    extract_window = bench.build_import_command(cxx, "--from=1s", "--to=1.1s")
    window_capture = bench.cache_output("cxx-slice.stz", cxx, extract_window)
    inputs = [Path(bench.scratch.name, f"{index}.stz") for index in range(MERGED_CAPTURE_COUNT)]
    for path in inputs:
        os.link(window_capture, path)
    expected = {
        name: (self_count * MERGED_CAPTURE_COUNT, total_count * MERGED_CAPTURE_COUNT)
        for name, (self_count, total_count) in bench.get_function_counts(window_capture).items()
    }
    result = bench.measure_command(bench.build_import_command(*inputs))
    merged = result.output_path
    check = bench.check_equal(bench.get_function_counts(merged), expected)
    print_measurement("`import` of 1,000 captures", result, check)
    benchmark_command(bench, "`top` on 1,000 captures", bench.build_command("top", *inputs))
    benchmark_command(bench, "`top` on the merged capture", bench.build_command("top", merged))


def benchmark_live_allocations(bench: BenchmarkContext) -> None:
    capture = bench.get_synthetic_capture("allocations", ALLOCATION_COUNT)
    expected_counts = {(): ALLOCATION_COUNT, ("--live",): ALLOCATION_COUNT // LEAK_INTERVAL}
    for flags, expected_count in expected_counts.items():
        check = bench.check_equal(bench.get_sample_count(capture, *flags), expected_count)
        operation = f"`{' '.join(['top', *flags])}`, 10 million allocations"
        benchmark_command(bench, operation, bench.build_command("top", capture, *flags), check)


def benchmark_caller_recovery(bench: BenchmarkContext) -> None:
    """After caller recovery, the stacks are those of the tagged capture with one more leaf."""
    capture = bench.get_synthetic_capture("frameless", TAGGED_SAMPLE_COUNT)
    actual_totals, tagged_totals = (
        {name: total for name, (_, total) in bench.get_function_counts(path).items()}
        for path in (capture, bench.get_synthetic_capture("tagged", TAGGED_SAMPLE_COUNT))
    )
    expected_totals = tagged_totals | {FRAMELESS_FUNCTION: TAGGED_SAMPLE_COUNT}
    check = bench.check_equal(actual_totals, expected_totals)
    command = bench.build_command("top", capture)
    benchmark_command(bench, "`top`, 2 million frameless leaves", command, check)
    benchmark_command(bench, "the same with `--no-fixup`", [*command, "--no-fixup"])


def benchmark_ring_buffer(bench: BenchmarkContext) -> None:
    program = bench.tools.get_program_path("ring")
    for thread_count, threads in (1, "1 thread"), (2, "2 threads"):
        result = bench.measure_command([program, str(thread_count), str(RING_SAMPLE_COUNT)])
        info = bench.get_report("info", result.output_path)
        check = bench.check_equal(info["samples"] + info["lost_samples"], RING_SAMPLE_COUNT)
        unit_cost = f"{result.cost.cpu / RING_SAMPLE_COUNT * 1e9:.0f} ns each"
        operation = f"5 million samples of 32 frames into a ring, {threads}: {unit_cost}"
        print_measurement(operation, result, check)


def benchmark_walker(bench: BenchmarkContext) -> None:
    capture = bench.get_capture("go")
    command = bench.tools.get_program_path("walk"), capture
    trie_totals = set(map(int, run_command(*command).split()))
    check = bench.check_equal(trie_totals, {bench.get_sample_count(capture)})
    benchmark_command(bench, "the walker through all four tries, twice, go", command, check)


def run_section(bench: BenchmarkContext) -> None:
    """Other operations"""
    markdown.print_table_header("operation", *markdown.COST_COLUMNS, "check")
    for benchmark in (
        benchmark_startup,
        benchmark_sample_filters,
        benchmark_stack_filters,
        benchmark_reports,
        benchmark_merging,
        benchmark_live_allocations,
        benchmark_caller_recovery,
        benchmark_ring_buffer,
        benchmark_walker,
    ):
        with bench.skip_if_unavailable(benchmark.__name__):
            benchmark(bench)
