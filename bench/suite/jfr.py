"""Measures `top` on JFR recordings of about 100 MB, of the Java compiler."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from suite import markdown
from suite.context import BenchmarkContext
from suite.timing import Command, CommandError, run_command
from suite.tools import ROOT

TARGET_SIZE = 100_000_000  # bytes
CHUNK_COUNT = 20  # of the input that has many
WORKLOAD = ROOT / "bench/workloads/Recompile.java"
MAX_RECORDING_SECONDS = 1800


def record_chunk(path: Path, size: int) -> None:
    """Records one chunk of about `size` bytes. Small TLABs give many allocation samples."""
    with tempfile.TemporaryDirectory() as directory:
        command: Command = [
            "java", "-XX:+UseSerialGC", "-XX:TLABSize=2k", "-XX:-ResizeTLAB",
            "-XX:FlightRecorderOptions=stackdepth=512,maxchunksize=1G,repository=repository",
            f"-XX:StartFlightRecording=settings=profile,maxsize=0,filename={path},"
            "jdk.ExecutionSample#period=1ms,jdk.ObjectAllocationInNewTLAB#enabled=true",
            WORKLOAD, str(MAX_RECORDING_SECONDS), WORKLOAD,
        ]
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as java:
            while sum(file.stat().st_size for file in Path(directory).rglob("*.jfr")) < size:
                if java.poll() is not None:
                    raise CommandError(command, f"it exited before recording {size} bytes")
                time.sleep(0.1)
            java.terminate()


def write_many_chunks(path: Path) -> None:
    record_chunk(path, TARGET_SIZE // CHUNK_COUNT)
    chunk = path.read_bytes()
    path.write_bytes(chunk * round(TARGET_SIZE / len(chunk)))


def install_baseline(bench: BenchmarkContext) -> Command:
    """Returns the command that runs profiler-md, which needs a newer Node than Debian's."""
    prefix = bench.work_directory / "profiler-md"
    node, program = prefix / "bin/node", prefix / "bin/profiler-md"
    if not program.exists():
        micromamba = bench.tools.require_tool("micromamba")
        run_command(micromamba, "create", "-y", "-p", prefix, "-c", "conda-forge", "nodejs=24")
        run_command(node, prefix / "bin/npm", "install", "-g", "--prefix", prefix, "profiler-md")
    return [node, program]


def benchmark_file(bench: BenchmarkContext, name: str, path: Path, baseline: Command) -> None:
    result, baseline_result = bench.measure_commands({
        "top": bench.build_command("top", path),
        "profiler-md": [*baseline, path],
    }).values()
    counts = re.findall(r"jdk\.ExecutionSample +(\d+)", run_command("jfr", "summary", path))
    markdown.print_row(
        f"{name}, {path.stat().st_size / 1e6:.0f} MB", *markdown.format_cost(result.cost),
        "`profiler-md`", *markdown.format_cost(baseline_result.cost),
        f"{baseline_result.cost.wall / result.cost.wall:.1f}x",
        bench.check_equal(bench.get_sample_count(path), sum(map(int, counts))),
    )


def run_section(bench: BenchmarkContext) -> None:
    """JFR recordings, against profiler-md"""
    bench.tools.require_tool("javac")
    baseline = install_baseline(bench)
    one_chunk = bench.cache_file("one.jfr", WORKLOAD, lambda path: record_chunk(path, TARGET_SIZE))
    many_chunks = bench.cache_file("many.jfr", WORKLOAD, write_many_chunks)
    costs = markdown.COST_COLUMNS
    markdown.print_table_header("input", *costs, "baseline", *costs, "speedup", "check")
    benchmark_file(bench, "one chunk", one_chunk, baseline)
    benchmark_file(bench, "many chunks", many_chunks, baseline)
