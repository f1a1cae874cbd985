"""Compares Sampletrie's speed and capture size with baseline tools, against fixed thresholds."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from check_pprof import TOP_ROW_PATTERN
from suite import markdown
from suite.context import BenchmarkContext, FunctionCounts, get_pprof_name
from suite.timing import Command, Measurement, run_command

LARGE_SAMPLE_COUNT = 30_000_000
# A capture's size as a fraction of the smallest baseline file.
REQUIRED_SIZE_FRACTION, GOAL_SIZE_FRACTION = 0.5, 0.4
COUNT_SAMPLES_SCRIPT = """
const response = JSON.parse(require("fs").readFileSync(process.argv[1], "utf8"));
console.log((response.result ?? response).samples.length);
"""
# The lines of pprof's -tree and -peek output: a function, and a call to or from it.
FUNCTION_LINE_PATTERN = re.compile(r" *(\d+) +\S+ +\S+ +(\d+) +\S+ +\| (\S.*)")
CALL_LINE_PATTERN = re.compile(r" *(\d+) +\S+ \|   (.*?)( \(inline\))?")


class Thresholds(NamedTuple):
    """Minimum ratios of the baseline tool's cost to Sampletrie's."""

    required_speedup: float
    goal_speedup: float
    memory_ratio: float = 0  # 0 if memory is not checked


QUERY_THRESHOLDS = Thresholds(50, 100, memory_ratio=4)
PPROF_INPUT_THRESHOLDS = Thresholds(10, 20)
EXPORT_THRESHOLDS = Thresholds(3, 6)
IMPORT_THRESHOLDS = Thresholds(5, 10)
UNWIND_THRESHOLDS = Thresholds(1, 2)
DART_THRESHOLDS = Thresholds(2, 3, memory_ratio=4)
WRITER_THRESHOLDS = Thresholds(1, 2)
WINDOW_THRESHOLDS = Thresholds(20, 50)


def print_comparison_header() -> None:
    costs = markdown.COST_COLUMNS
    markdown.print_table_header(
        "operation", *costs, "baseline", *costs, "speedup", "required", "goal", "check"
    )


def print_comparison(
    operation: str,
    results: dict[str, Measurement],
    name: str,
    baseline_name: str,
    thresholds: Thresholds,
    check: str,
) -> None:
    """Prints the row that compares `results[name]` with `results[baseline_name]`."""
    cost, baseline_cost = results[name].cost, results[baseline_name].cost
    speedup = baseline_cost.wall / cost.wall
    required_speedup, goal_speedup, memory_ratio = thresholds
    required = markdown.format_threshold(f"{required_speedup}x", speedup >= required_speedup)
    if memory_ratio:
        is_met = cost.memory * memory_ratio <= baseline_cost.memory
        required += "; " + markdown.format_threshold(f"1/{memory_ratio} of the memory", is_met)
    goal = markdown.format_threshold(f"{goal_speedup}x", speedup >= goal_speedup)
    cells = *markdown.format_cost(cost), f"`{baseline_name}`", *markdown.format_cost(baseline_cost)
    markdown.print_row(operation, *cells, f"{speedup:.1f}x", required, goal, check)


def parse_pprof_counts(pattern: re.Pattern[str], result: Measurement) -> FunctionCounts:
    rows = filter(None, map(pattern.fullmatch, result.output_path.read_text().splitlines()))
    return {row[3]: (int(row[1]), int(row[2])) for row in rows}


def parse_pprof_calls(result: Measurement) -> Counter[tuple[str, int]]:
    lines = result.output_path.read_text().splitlines()
    calls = filter(None, map(CALL_LINE_PATTERN.fullmatch, lines))
    return Counter((call[2], int(call[1])) for call in calls)


def check_trees(bench: BenchmarkContext, capture: Path, pprof_tree: Measurement) -> tuple[str, str]:
    """The first level must sum to pprof's total top-down, and equal its flat column bottom-up."""
    roots = bench.get_report("tree", capture, "--depth", "1")["children"]
    leaves = bench.get_report("tree", capture, "--depth", "1", "--bottom-up")["children"]
    (expected_total,) = re.findall(r" of (\d+) total", pprof_tree.output_path.read_text())
    pprof_counts = parse_pprof_counts(FUNCTION_LINE_PATTERN, pprof_tree)
    expected_self = {name: counts[0] for name, counts in pprof_counts.items()}
    self_counts = {get_pprof_name(leaf): leaf["self"] for leaf in leaves}
    actual_self = {name: self_counts.get(name, 0) for name in expected_self}
    return (
        bench.check_equal(sum(root["total"] for root in roots), int(expected_total)),
        bench.check_equal(actual_self, expected_self),
    )


def check_callers(
    bench: BenchmarkContext, capture: Path, pattern: str, pprof_peek: Measurement
) -> str:
    """pprof omits low-weight calls and direct recursion, so its calls must be a subset."""
    (function,) = bench.get_report("callers", pattern, capture)["functions"]
    calls = Counter(
        (get_pprof_name(call), call["weight"]) for call in function["callers"] + function["callees"]
    )
    expected_calls = parse_pprof_calls(pprof_peek)
    return bench.check_equal(calls & expected_calls, expected_calls)


def benchmark_queries(bench: BenchmarkContext, workload: str, top_only: bool = False) -> None:
    capture, pprof_file = bench.get_capture(workload), bench.get_pprof_file(workload)
    counts = bench.get_function_counts(capture)
    top_function = max(counts, key=lambda name: ("(guessed)" not in name, counts[name]))
    pattern = rf"^\Q{top_function}\E$"
    pprof = bench.tools.pprof, "-symbolize=none", "-sample_index=samples"
    commands: dict[str, Command] = {
        "top": bench.build_command("top", capture),
        "pprof -top": [*pprof, "-top", pprof_file],
    }
    if not top_only:
        commands |= {
            "tree": bench.build_command("tree", capture),
            "tree --bottom-up": bench.build_command("tree", capture, "--bottom-up"),
            "pprof -tree": [*pprof, "-tree", pprof_file],
            "callers": bench.build_command("callers", pattern, capture),
            "pprof -peek": [*pprof, f"-peek={pattern}", pprof_file],
            "top on pprof": bench.build_command("top", pprof_file),
            "export": bench.build_command("export", capture, "--format", "pprof", "-o", "-"),
            "pprof -proto": [*pprof, "-proto", pprof_file],
        }
    results = bench.measure_commands(commands)
    expected = parse_pprof_counts(TOP_ROW_PATTERN, results["pprof -top"])

    def check_counts(actual: FunctionCounts) -> str:
        return bench.check_equal({name: actual.get(name) for name in expected}, expected)

    def print_query(name: str, baseline_name: str, check: str) -> None:
        operation = f"`{name}`, {workload}"
        print_comparison(operation, results, name, baseline_name, QUERY_THRESHOLDS, check)

    print_query("top", "pprof -top", check_counts(counts))
    if top_only:
        return
    top_down_check, bottom_up_check = check_trees(bench, capture, results["pprof -tree"])
    print_query("tree", "pprof -tree", top_down_check)
    print_query("tree --bottom-up", "pprof -tree", bottom_up_check)
    check = check_callers(bench, capture, pattern, results["pprof -peek"])
    print_query("callers", "pprof -peek", check)
    operation = f"`top` on a pprof file, {workload}"
    check = check_counts(bench.get_function_counts(pprof_file))
    print_comparison(
        operation, results, "top on pprof", "pprof -top", PPROF_INPUT_THRESHOLDS, check
    )
    operation = f"`export` to pprof, {workload}"
    check = check_counts(bench.get_function_counts(results["export"].output_path))
    print_comparison(operation, results, "export", "pprof -proto", EXPORT_THRESHOLDS, check)


def get_samply_path(bench: BenchmarkContext, workload: str) -> Path:
    return bench.work_directory / f"{workload}.json.gz"


def build_samply_command(bench: BenchmarkContext, workload: str) -> Command:
    output_path, recording = get_samply_path(bench, workload), bench.get_recording(workload)
    samply = bench.tools.require_tool("samply")
    return [samply, "import", "--save-only", "-o", output_path, recording]


def build_zstd_command(recording: Path) -> Command:
    return ["zstd", "-3", "-c", recording]


def benchmark_perf_import(bench: BenchmarkContext, workload: str) -> None:
    """Compares with the fastest baseline. That of the dwarf workload is always samply."""
    recording, needs_unwinding = bench.get_recording(workload), workload == "dwarf"
    baselines = {"samply import": build_samply_command(bench, workload)}
    if not needs_unwinding:
        baselines["perf report"] = [*"perf report --stdio --children -g none -i".split(), recording]
    results = bench.measure_commands({"import": bench.build_import_command(recording), **baselines})
    statistics = run_command("perf", "report", "--stats", "-i", recording)
    expected_count = int(re.findall(r"SAMPLE events: *(\d+)", statistics)[0])
    check = bench.check_equal(bench.get_sample_count(results["import"].output_path), expected_count)
    baseline_name = min(baselines, key=lambda name: results[name].cost.wall)
    thresholds = UNWIND_THRESHOLDS if needs_unwinding else IMPORT_THRESHOLDS
    print_comparison(f"`import`, {workload}", results, "import", baseline_name, thresholds, check)


def benchmark_dart_import(bench: BenchmarkContext) -> None:
    recording, node = bench.get_recording("dart"), bench.tools.require_tool("node")
    results = bench.measure_commands({
        "import": bench.build_import_command(recording),
        "JSON.parse": [node, "--input-type=commonjs", "-e", COUNT_SAMPLES_SCRIPT, recording],
    })
    expected_count = json.loads(results["JSON.parse"].output_path.read_text())
    check = bench.check_equal(bench.get_sample_count(results["import"].output_path), expected_count)
    print_comparison("`import`, dart", results, "import", "JSON.parse", DART_THRESHOLDS, check)


def benchmark_writer(bench: BenchmarkContext) -> None:
    capture = bench.get_capture("go")
    results = bench.measure_commands({
        "writer": [bench.tools.get_program_path("replay"), capture, "1"],
        "zstd -3": build_zstd_command(bench.get_recording("go")),
    })
    actual = bench.get_function_counts(results["writer"].output_path)
    check = bench.check_equal(actual, bench.get_function_counts(capture))
    print_comparison("the writer's API, go", results, "writer", "zstd -3", WRITER_THRESHOLDS, check)


def get_large_capture(bench: BenchmarkContext) -> tuple[Path, int]:
    """Returns the go capture repeated to reach LARGE_SAMPLE_COUNT, and the number of copies."""
    copy_count = -(-LARGE_SAMPLE_COUNT // bench.get_sample_count(bench.get_capture("go")))
    return bench.get_repeated_capture("go", copy_count), copy_count


def benchmark_time_window(bench: BenchmarkContext) -> None:
    """The window starts with the middle copy, so it must match the start of the original."""
    original, (capture, copy_count) = bench.get_capture("go"), get_large_capture(bench)
    copy_duration_ns = bench.get_report("info", original)["duration_ns"] + 1
    start_ns, length_ns = copy_count // 2 * copy_duration_ns, copy_count * copy_duration_ns // 100
    window = f"--from={start_ns}ns", f"--to={start_ns + length_ns}ns"
    results = bench.measure_commands({
        "window": bench.build_command("top", capture, *window),
        "top": bench.build_command("top", capture),
    })
    check = bench.check_equal(
        bench.get_function_counts(capture, *window),
        bench.get_function_counts(original, f"--to={length_ns}ns"),
    )
    operation = "`top` on 1% of 30 million samples"
    print_comparison(operation, results, "window", "top", WINDOW_THRESHOLDS, check)


def print_size_row(bench: BenchmarkContext, workload: str) -> None:
    """Compares the bytes per sample with those of the smallest baseline file."""
    recording, capture = bench.get_recording(workload), bench.get_capture(workload)
    zstd_command = build_zstd_command(recording)
    zstd_path = bench.cache_output(f"{recording.name}.zst", recording, zstd_command)
    baselines = {"`zstd -3` of the recording": zstd_path}
    if workload != "dart":
        samply_path = baselines["samply's .json.gz"] = get_samply_path(bench, workload)
        if not samply_path.exists() or samply_path.stat().st_mtime < recording.stat().st_mtime:
            run_command(*build_samply_command(bench, workload))
    sample_count = bench.get_sample_count(capture)
    size = capture.stat().st_size / sample_count
    baseline_size, baseline_name = min(
        (path.stat().st_size / sample_count, name) for name, path in baselines.items()
    )
    thresholds = (
        markdown.format_threshold(f"{fraction:.0%}", size <= fraction * baseline_size)
        for fraction in (REQUIRED_SIZE_FRACTION, GOAL_SIZE_FRACTION)
    )
    markdown.print_row(
        workload, f"{sample_count:,}", f"{size:.2f}", baseline_name, f"{baseline_size:.2f}",
        f"{size / baseline_size:.0%}", *thresholds,
    )


def print_size_table(bench: BenchmarkContext, *workloads: str) -> None:
    size_column = "bytes per sample"
    markdown.print_table_header(
        "capture", "samples", size_column, "baseline", size_column, "ratio", "required", "goal"
    )
    for workload in workloads:
        with bench.skip_if_unavailable(f"the size of {workload}"):
            print_size_row(bench, workload)


def run_main_section(bench: BenchmarkContext) -> None:
    """Comparison with baseline tools"""
    print_comparison_header()
    for workload in "go", "node":
        with bench.skip_if_unavailable(f"the queries on {workload}"):
            benchmark_queries(bench, workload)
    for workload in "go", "node", "dwarf":
        with bench.skip_if_unavailable(f"the import of {workload}"):
            benchmark_perf_import(bench, workload)
    for benchmark in benchmark_dart_import, benchmark_writer, benchmark_time_window:
        with bench.skip_if_unavailable(benchmark.__name__):
            benchmark(bench)
    print_size_table(bench, "go", "node", "cxx", "dart")


def run_untuned_section(bench: BenchmarkContext) -> None:
    """Other workloads"""
    print_comparison_header()
    for workload in "rust", "java":
        with bench.skip_if_unavailable(workload):
            benchmark_queries(bench, workload, top_only=True)
            benchmark_perf_import(bench, workload)
    print_size_table(bench, "rust", "java")
