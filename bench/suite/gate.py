"""Measures the error rates of `diff --fail-above`, and the cost of `diff` against `top`."""

import collections
import itertools
import json
import random
import statistics
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from suite import markdown
from suite.context import BenchmarkContext
from suite.timing import CommandError, run_command
from suite.tools import ROOT, MissingDependencyError

PROGRAM_DIRECTORY = ROOT.parent / "shared/faults/diff"
REGRESSION_STATUS = 4
SIMULATED_TRIAL_COUNT = 1000
RECORDING_COUNT = 12  # of the unchanged program; half as many are made of each slower one
RUNS_PER_SIDE = 5
MAX_COST_RATIO = 1.2
RATE_COLUMNS = "smallest detectable change", "false failures", "detection of twice that change"

Paths = Sequence[Path]


class Scenario(NamedTuple):
    sample_count: int  # the mean in one run
    function_count: int
    run_count: int  # on each side
    speed_deviation: float  # the relative standard deviation of the machine's speed between runs


SCENARIOS = [
    Scenario(300, 3, 1, 0),
    Scenario(10_000, 300, 1, 0),
    Scenario(1_000_000, 300, 1, 0),
    Scenario(100_000, 30, RUNS_PER_SIDE, 0.05),
    Scenario(100_000, 30, 1, 0.05),
]


def run_gate(bench: BenchmarkContext, old_paths: Paths, new_paths: Paths) -> Any:
    """Returns the report for a threshold of 0, at which false failures are most frequent."""
    options = [f"--old={path}" for path in old_paths] + [f"--new={path}" for path in new_paths]
    command = bench.build_command("diff", *options, "--fail-above=0", "--json", "--limit=1")
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode not in (0, REGRESSION_STATUS):
        raise CommandError(command, process.stderr)
    return json.loads(process.stdout)


def format_failure_rate(reports: Iterable[Any]) -> str:
    status_counts = collections.Counter(report["gate_status"] for report in reports)
    return f"{status_counts['failed'] / status_counts.total():.1%} of {status_counts.total():,}"


def get_median_resolution(reports: Iterable[Any]) -> float:
    return float(statistics.median(report["resolution"] for report in reports))


def draw_poisson_count(rng: random.Random, mean: float) -> int:
    """Counts exponential intervals, or uses the normal approximation for a large `mean`."""
    if mean > 100:
        return max(round(rng.gauss(mean, mean**0.5)), 0)
    count = 0
    while (mean := mean - rng.expovariate(1)) > 0:
        count += 1
    return count


def simulate_scenario(bench: BenchmarkContext, scenario: Scenario) -> None:
    """The functions have a Zipf distribution, below up to 10 callers. A random one grows."""
    rng = random.Random(str(scenario))
    frequencies = [1 / (index + 1) for index in range(scenario.function_count)]
    means = [scenario.sample_count * frequency / sum(frequencies) for frequency in frequencies]

    def write_runs(side: str, growth_percent: float) -> Paths:
        paths = [Path(bench.scratch.name, f"{side}{run}") for run in range(scenario.run_count)]
        side_means = means.copy()
        side_means[rng.randrange(len(means))] += scenario.sample_count * growth_percent / 100
        for path in paths:
            speed = rng.lognormvariate(0, scenario.speed_deviation)
            counts = enumerate(draw_poisson_count(rng, speed * mean) for mean in side_means)
            path.write_text("".join(f"main;g{i % 10};f{i} {n}\n" for i, n in counts if n))
        return paths

    def run_trials(growth_percent: float, trial_count: int) -> list[Any]:
        return [
            run_gate(bench, write_runs("old", 0), write_runs("new", growth_percent))
            for _ in range(trial_count)
        ]

    unchanged_reports = run_trials(0, SIMULATED_TRIAL_COUNT)
    resolution = get_median_resolution(unchanged_reports)
    markdown.print_row(
        f"{scenario.sample_count:,} samples, {scenario.function_count} functions, "
        f"speed ±{scenario.speed_deviation:.0%}",
        str(scenario.run_count),
        f"{resolution:.1f}%",
        format_failure_rate(unchanged_reports),
        format_failure_rate(run_trials(2 * resolution, SIMULATED_TRIAL_COUNT // 5)),
    )


def measure_recordings(
    bench: BenchmarkContext, name: str, build_program: Callable[[float], Sequence[str | Path]]
) -> None:
    """`build_program` returns a command whose work is larger by the given percentage."""

    def record_runs(growth_percent: float, count: int) -> Paths:
        command = build_program(growth_percent)
        paths = [Path(bench.scratch.name, f"{growth_percent}-{run}.stz") for run in range(count)]
        for path in paths:
            run_command(*bench.build_command("record", "-o", path, "--", *command))
        return paths

    rng = random.Random(name)
    unchanged_paths = record_runs(0, RECORDING_COUNT)
    pair_count = RECORDING_COUNT * (RECORDING_COUNT - 1)
    for run_count in 1, RUNS_PER_SIDE:
        selections: Iterable[Paths] = itertools.permutations(unchanged_paths, 2)
        if run_count > 1:
            selections = (rng.sample(unchanged_paths, 2 * run_count) for _ in range(pair_count))
        reports = [run_gate(bench, paths[:run_count], paths[run_count:]) for paths in selections]
        resolution = get_median_resolution(reports)
        slower_paths = record_runs(2 * resolution, RECORDING_COUNT // 2)
        slower_reports = (
            run_gate(bench, rng.sample(unchanged_paths, run_count), paths)
            for paths in (rng.sample(slower_paths, run_count) for _ in range(pair_count))
        )
        rates = format_failure_rate(reports), format_failure_rate(slower_reports)
        markdown.print_row(name, str(run_count), f"{resolution:.1f}%", *rates)


def measure_programs(bench: BenchmarkContext) -> None:
    if not PROGRAM_DIRECTORY.is_dir():
        raise MissingDependencyError(f"{PROGRAM_DIRECTORY} does not exist")

    def compile_program(source: str, *options: str) -> Path:
        path = Path(bench.scratch.name, "program")
        run_command("cc", "-O2", "-g", *options, PROGRAM_DIRECTORY / source, "-o", path)
        return path

    # The work is P + E + C in the first program, and 525 plus the argument in the second.
    measure_recordings(
        bench,
        "recorded: one of three phases grows",
        lambda percent: [
            compile_program("gate.c", f"-DP={round(100 + 3 * percent)}", "-DE=100", "-DC=100")
        ],
    )
    measure_recordings(
        bench,
        "recorded: a rare function grows",
        lambda percent: [compile_program("small_regression.c"), str(round(1 + 5.26 * percent))],
    )


def measure_cost(bench: BenchmarkContext) -> None:
    markdown.print_table_header("capture", "`diff`, CPU", "`top` twice, CPU", "ratio")
    for workload in "go", "node", "cxx":
        with bench.skip_if_unavailable(workload):
            capture = bench.get_capture(workload)
            # The second spelling of the path makes diff open the file twice.
            results = bench.measure_commands({
                "diff": bench.build_command("diff", capture, f"{capture.parent}/./{capture.name}"),
                "top": bench.build_command("top", capture),
            })
            diff_seconds, top_seconds = results["diff"].cost.cpu, 2 * results["top"].cost.cpu
            ratio = diff_seconds / top_seconds
            markdown.print_row(
                workload,
                markdown.format_seconds(diff_seconds),
                markdown.format_seconds(top_seconds),
                markdown.format_threshold(
                    f"{ratio:.2f}, at most {MAX_COST_RATIO}", ratio <= MAX_COST_RATIO
                ),
            )


def run_section(bench: BenchmarkContext) -> None:
    """The error rates and the cost of the regression gate"""
    markdown.print_table_header("workload", "runs per side", *RATE_COLUMNS)
    for scenario in SCENARIOS:
        simulate_scenario(bench, scenario)
    with bench.skip_if_unavailable("the recordings"):
        measure_programs(bench)
    measure_cost(bench)
