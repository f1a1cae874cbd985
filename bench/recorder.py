#!/usr/bin/env python3
"""Measures the overhead of `sampletrie record` beside perf and heaptrack.

CPU time is that of the program and the profiler together, including symbolization and compression.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from suite.timing import Cost, measure_command, measure_interleaved

ROOT = Path(__file__).resolve().parents[1]
UNPROFILED = "no profiler"
PERF_RECORD = ["perf", "record", "--quiet", "-F", "1000", "--call-graph", "dwarf", "--"]
SWITCHES_PER_SECOND = 5000


def measure_overheads(
    profilers: dict[str, list[str]], program: list[str], run_count: int, directory: str
) -> dict[str, Cost]:
    """Returns the cost that each of `profilers` adds, and the total cost under UNPROFILED."""
    prefixes: dict[str, list[str]] = {UNPROFILED: [], **profilers}
    commands = {name: prefix + program for name, prefix in prefixes.items()}
    results = measure_interleaved(commands, run_count, Path(directory))
    medians = {name: result.cost for name, result in results.items()}
    print(f"\n{' '.join(program)}, median of {run_count}")
    for name, cost in medians.items():
        print(f"  {name:14} {cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall")
    unprofiled_cost = medians[UNPROFILED]
    overheads = {
        name: Cost(cost.wall - unprofiled_cost.wall, cost.cpu - unprofiled_cost.cpu)
        for name, cost in medians.items()
    }
    return {**overheads, UNPROFILED: unprofiled_cost}


def check_limit(description: str, fraction: float, limit: float) -> bool:
    print(
        f"  {description}: {fraction:.1%} ({'within' if fraction <= limit else 'OVER'} {limit:.0%})"
    )
    return fraction <= limit


def get_logmill_command(round_count: int) -> list[str]:
    return ["./logmill", "--rounds", str(max(1, round_count))]


def measure_target_cpu(
    prefixes: dict[str, list[str]], program: list[str], run_count: int, directory: str
) -> dict[str, float]:
    """Returns the median CPU seconds of `program`, without its profiler, under each prefix."""
    output_path = Path(directory) / "target.time"
    seconds: dict[str, list[float]] = {name: [] for name in prefixes}
    for _ in range(run_count):
        for name, prefix in prefixes.items():
            command = [*prefix, "time", "--format=%U %S", "-o", str(output_path), *program]
            measure_command(command, Path(directory) / "target.out")
            seconds[name].append(sum(map(float, output_path.read_text().split())))
    return {name: statistics.median(values) for name, values in seconds.items()}


def check_sampling(record: list[str], round_count: int, run_count: int, directory: str) -> bool:
    """Checks the CPU overhead of each back end, and the report time and file size against perf."""
    program = get_logmill_command(round_count)
    perf_backend = record + ["-o", "perf.stz", "--backend=perf", "--"]
    profilers = {
        "perf back end": perf_backend,
        "signal back end": record + ["--backend=signal"],
        "--alloc": record + ["--alloc"],
        "perf record": PERF_RECORD,
    }
    costs = measure_overheads(profilers, program, run_count, directory)
    limits = {"perf back end": 0.04, "signal back end": 0.02, "--alloc": 0.05}
    checks = [
        check_limit(f"{name}, added CPU time", costs[name].cpu / costs[UNPROFILED].cpu, limit)
        for name, limit in limits.items()
    ]
    target = measure_target_cpu(
        {UNPROFILED: [], "record": perf_backend}, program, run_count, directory
    )
    target_fraction = target["record"] / target[UNPROFILED] - 1
    checks.append(check_limit("perf back end, in the target", target_fraction, 0.02))

    reports = measure_interleaved({
        "top": [record[0], "top", "perf.stz"], "perf": ["perf", "report", "--stdio"]
    }, 1, Path(directory))
    # The time from the program's exit to the report includes whatever each recorder does at exit.
    latency = reports["top"].cost.wall + max(0, costs["perf back end"].wall)
    perf_latency = reports["perf"].cost.wall + max(0, costs["perf record"].wall)
    print(f"  first report: {latency:.2f} s, with perf {perf_latency:.2f} s")
    checks.append(check_limit("of perf's time to the first report", latency / perf_latency, 1 / 20))
    size, perf_size = (Path(directory, name).stat().st_size for name in ("perf.stz", "perf.data"))
    print(f"  file: {size:,} bytes, with perf {perf_size:,}")
    checks.append(check_limit("of perf's file size", size / perf_size, 1 / 100))
    return all(checks)


def check_memory(record: list[str], round_count: int, directory: str) -> bool:
    """Checks the growth of the peak memory when the run is ten times as long."""
    short_run, long_run = (
        measure_command(
            [*record, "--backend=perf", *get_logmill_command(count)], Path(directory) / "run.out"
        ).memory
        for count in (round_count, 10 * round_count)
    )
    print(f"\npeak memory: {short_run / 2**20:.0f} MiB, in the long run {long_run / 2**20:.0f} MiB")
    return check_limit("growth", long_run / short_run - 1, 0.1)


def check_wall_time(record: list[str], run_count: int, directory: str) -> bool:
    """Checks the overhead of --wall, on a program that is calibrated to SWITCHES_PER_SECOND."""
    iteration_count = 500_000_000
    seconds = measure_command(
        ["./handoff", "2", str(iteration_count // 2)], Path(directory) / "run.out"
    ).cpu
    iterations_per_turn = round(iteration_count / seconds / SWITCHES_PER_SECOND)
    program = ["./handoff", str(5 * SWITCHES_PER_SECOND), str(iterations_per_turn)]
    costs = measure_overheads({"--wall": record + ["--wall"]}, program, run_count, directory)
    return check_limit("added CPU time", costs["--wall"].cpu / costs[UNPROFILED].cpu, 0.05)


def check_exact_allocations(
    record: list[str], round_count: int, run_count: int, directory: str
) -> bool:
    profilers = {"--alloc=1": record + ["--alloc=1"], "heaptrack": ["heaptrack", "-o", "heaptrack"]}
    costs = measure_overheads(profilers, get_logmill_command(round_count), run_count, directory)
    recorder_cost, heaptrack_cost = costs["--alloc=1"], costs["heaptrack"]
    print(f"  of heaptrack's added CPU time: {recorder_cost.cpu / heaptrack_cost.cpu:.1%}")
    wall_fraction = recorder_cost.wall / heaptrack_cost.wall
    return check_limit("of heaptrack's added wall time", wall_fraction, 0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=ROOT / "build" / "sampletrie")
    parser.add_argument("--rounds", type=int, default=200, help="divided by 10 for --alloc=1")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for name in ("heaptrack", "perf"):
        if not shutil.which(name):
            parser.error(f"{name} is not installed")
    record = [str(arguments.command.resolve()), "record", "-o", "run.stz"]

    with tempfile.TemporaryDirectory() as directory:
        for compiler, name in (["g++", "-std=c++17"], "logmill.cc"), (["gcc"], "handoff.c"):
            source = ROOT / "bench" / "workloads" / name
            build_command = [*compiler, "-O2", "-g", "-pthread", str(source), "-o", source.stem]
            subprocess.run(build_command, cwd=directory, check=True)
        checks = [
            check_sampling(record, arguments.rounds, arguments.repeats, directory),
            check_memory(record, arguments.rounds // 2, directory),
            check_wall_time(record, arguments.repeats, directory),
            check_exact_allocations(record, arguments.rounds // 10, arguments.repeats, directory),
        ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
