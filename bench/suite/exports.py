"""Measures the exports against their bound, and `top` on a large Firefox Profiler file."""

import json
from pathlib import Path

from suite import markdown
from suite.context import BenchmarkContext
from suite.json_profiles import TARGET_SIZE, encode_json

FORMATS = ["svg", "firefox", "speedscope", "samples"]
PARSE_SCRIPT = """
const profile = JSON.parse(require("fs").readFileSync(process.argv[1], "utf8"));
const sumArray = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
console.log(sumArray(profile.threads.map(({ samples }) => sumArray(samples.weight))));
"""


def build_export_command(bench: BenchmarkContext, capture: Path, name: str) -> list[str | Path]:
    options = "--value", "samples", "--format", name, "-o", "-"
    return list(bench.build_command("export", capture, *options))


def benchmark_export(bench: BenchmarkContext, capture: Path, name: str) -> None:
    """The bound is twice the time of `zstd -3` on the output, plus that of one `tree`."""
    command = build_export_command(bench, capture, name)
    output = bench.cache_output(f"export.{name}", capture, command)
    # Neither side's time includes storing the output.
    discard_output = "sh", "-c", '"$@" >/dev/null', "sh"
    export, zstd, tree = bench.measure_commands({
        "export": [*discard_output, *command],
        "zstd": [*discard_output, "zstd", "-3", "-c", output],
        "tree": bench.build_command("tree", capture),
    }).values()
    bound = 2 * zstd.cost.wall + tree.cost.wall
    markdown.print_row(
        f"`{name}`", f"{output.stat().st_size / 1e6:.1f} MB", *markdown.format_cost(export.cost),
        f"{bound * 1000:.0f} ms", f"{export.cost.wall / bound:.2f}",
    )
    output.unlink()


def benchmark_firefox_import(bench: BenchmarkContext, capture: Path) -> None:
    source = bench.cache_output(
        "go.firefox.json", capture, build_export_command(bench, capture, "firefox")
    )

    def write_file(path: Path) -> None:
        """Repeats the threads, as those of further processes."""
        profile = json.loads(source.read_text())
        threads = profile.pop("threads")
        copy_count = round((TARGET_SIZE - len(encode_json(profile))) / len(encode_json(threads)))
        profile["threads"] = [
            {**thread, "pid": str(pid + 1)} for pid in range(copy_count) for thread in threads
        ]
        path.write_text(encode_json(profile))

    path = bench.cache_file("large.firefox.json", source, write_file)
    result, baseline = bench.measure_commands({
        "top": bench.build_command("top", path),
        "JSON.parse": ["node", "-e", PARSE_SCRIPT, path],
    }).values()
    costs = markdown.COST_COLUMNS
    markdown.print_table_header("input", *costs, "baseline", *costs, "speedup", "check")
    markdown.print_row(
        f"firefox, {path.stat().st_size / 1e6:.0f} MB", *markdown.format_cost(result.cost),
        "`JSON.parse`", *markdown.format_cost(baseline.cost),
        f"{baseline.cost.wall / result.cost.wall:.1f}x",
        bench.check_equal(bench.get_sample_count(path), int(baseline.output_path.read_text())),
    )


def run_section(bench: BenchmarkContext) -> None:
    """Exports of the go workload, and a Firefox Profiler file"""
    capture = bench.get_capture("go")
    markdown.print_table_header("export", "size", *markdown.COST_COLUMNS, "bound", "time / bound")
    for name in FORMATS:
        benchmark_export(bench, capture, name)
    benchmark_firefox_import(bench, capture)
