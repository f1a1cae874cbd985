"""Measures `top` on JSON profiles of about 100 MB, made from a profile of the node workload."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from suite import markdown
from suite.context import BenchmarkContext
from suite.timing import run_command

TARGET_SIZE = 100_000_000  # bytes
PARSE_SCRIPT = """
const profile = JSON.parse(require("fs").readFileSync(process.argv[1], "utf8"));
console.log((profile.profiles ?? [profile]).reduce((sum, { samples }) => sum + samples.length, 0));
"""


def encode_json(document: Any) -> str:
    return json.dumps(document, separators=(",", ":"))


def repeat_cpu_profile(profile: Any) -> Any:
    """Returns `profile` with enough copies of its tree and samples, under one root."""
    copy_count = round(TARGET_SIZE / len(encode_json(profile)))
    root, *nodes = profile["nodes"]
    max_id = max(node["id"] for node in nodes)
    offsets = range(0, copy_count * max_id, max_id)

    def shift_node(node: Any, offset: int) -> Any:
        shifted = {**node, "id": node["id"] + offset}
        if "children" in node:
            shifted["children"] = [child + offset for child in node["children"]]
        return shifted

    root = {**root, "children": [i + offset for offset in offsets for i in root["children"]]}
    return {
        **profile,
        "nodes": [root, *(shift_node(node, offset) for offset in offsets for node in nodes)],
        "samples": [i + offset for offset in offsets for i in profile["samples"]],
        "timeDeltas": profile["timeDeltas"] * copy_count,
    }


def convert_to_speedscope(profile: Any) -> Any:
    """Returns the samples of `profile` as py-spy would write them, repeated as several threads."""
    indices: dict[tuple[str, str, int], int] = {}
    stacks: dict[int, list[int]] = {profile["nodes"][0]["id"]: []}
    parents = {i: node["id"] for node in profile["nodes"] for i in node.get("children", [])}
    for node in profile["nodes"][1:]:
        frame = node["callFrame"]
        key = frame["functionName"], frame["url"], frame["lineNumber"] + 1
        stacks[node["id"]] = [*stacks[parents[node["id"]]], indices.setdefault(key, len(indices))]
    samples = [stacks[i] for i in profile["samples"]]
    weights = [0.001] * len(samples)
    thread = {"type": "sampled", "unit": "seconds", "samples": samples, "weights": weights}
    thread_count = max(round(TARGET_SIZE / len(encode_json(thread))), 1)
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "profiles": [thread] * thread_count,
        "shared": {"frames": [dict(zip(("name", "file", "line"), key)) for key in indices]},
    }


def benchmark_format(
    bench: BenchmarkContext, name: str, source: Path, convert: Callable[[Any], Any]
) -> None:
    def write_file(path: Path) -> None:
        path.write_text(encode_json(convert(json.loads(source.read_text()))))

    path = bench.cache_file(f"large.{name}", source, write_file)
    result, baseline = bench.measure_commands({
        "top": bench.build_command("top", path),
        "JSON.parse": ["node", "-e", PARSE_SCRIPT, path],
    }).values()
    markdown.print_row(
        f"{name}, {path.stat().st_size / 1e6:.0f} MB", *markdown.format_cost(result.cost),
        "`JSON.parse`", *markdown.format_cost(baseline.cost),
        f"{baseline.cost.wall / result.cost.wall:.1f}x",
        bench.check_equal(bench.get_sample_count(path), int(baseline.output_path.read_text())),
    )


def run_section(bench: BenchmarkContext) -> None:
    """JSON profiles, against parsing them in Node"""
    script = bench.get_recording("node").with_name("tscheck.cjs")

    def record_profile(path: Path) -> None:
        options = f"--cpu-prof-dir={path.parent}", f"--cpu-prof-name={path.name}"
        run_command("node", "--cpu-prof", "--cpu-prof-interval=100", *options, script, "20")

    source = bench.cache_file("node.cpuprofile", script, record_profile)
    costs = markdown.COST_COLUMNS
    markdown.print_table_header("input", *costs, "baseline", *costs, "speedup", "check")
    benchmark_format(bench, "cpuprofile", source, repeat_cpu_profile)
    benchmark_format(bench, "speedscope", source, convert_to_speedscope)
