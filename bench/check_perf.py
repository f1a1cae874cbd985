#!/usr/bin/env python3
"""Compares Sampletrie's results for the benchmark's perf recordings with those of perf."""

import argparse
import functools
import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

JIT, UNSYMBOLIZED = "[JIT]", "[unnamed]"
THREAD_ENTRY_POINTS = {"_start", "clone", "clone3", "__clone", "__clone3"}

Code = tuple[str, str]  # a module's file name, and a symbol
Frame = tuple[str, int]  # a module's path, and an instruction's offset in it


def run_command(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def run_perf_cached(subcommand: str, capture: Path, *options: str) -> str:
    """Returns perf's output. perf is slow, so the output is cached next to `capture`."""
    cache_path = Path(f"{capture}.{subcommand}{re.sub(r'[^a-z]+', '-', ' '.join(options))}.txt")
    if not cache_path.exists() or cache_path.stat().st_mtime < capture.stat().st_mtime:
        cache_path.write_text(run_command("perf", subcommand, "-i", capture, *options))
    return cache_path.read_text()


def get_report(sampletrie: Path, *arguments: str | Path) -> Any:
    return json.loads(run_command(sampletrie, *arguments, "--json", "--limit", "0"))


def compare_counts(description: str, actual: Counter[Any], expected: Counter[Any]) -> bool:
    mismatches = [key for key in {*actual, *expected} if actual[key] != expected[key]]
    for key in sorted(mismatches, key=lambda key: -abs(actual[key] - expected[key]))[:20]:
        print(f"  {key}: {actual[key]}, expected {expected[key]}")
    print(
        f"{description}: {len(mismatches)} of {len(expected)} rows differ, "
        f"{expected.total()} samples"
    )
    return bool(expected) and not mismatches


# ---- Self counts by code ----


def normalize_symbol(symbol: str) -> str:
    """Strips the symbol version, and the __vdso_ prefix of a vdso function's alias."""
    return re.sub(r"@@?[A-Z][A-Z0-9_.]*|^__vdso_", "", symbol)


@functools.cache
def get_canonical_symbols(path: str, build_id: str) -> dict[str, str]:
    """Maps each symbol of the module at `path` to the alphabetically first one at its address."""
    debug_path = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    symbols_by_address = defaultdict(list)
    for arguments in [path], ["--dynamic", path], [debug_path]:
        nm_output = subprocess.run(["nm", *arguments], capture_output=True, text=True).stdout
        for address, symbol in re.findall(r"^(\w+) [tTwWi] (.*)$", nm_output, re.MULTILINE):
            symbols_by_address[address].append(normalize_symbol(symbol))
    return {symbol: min(symbols) for symbols in symbols_by_address.values() for symbol in symbols}


def get_perf_self_counts(capture: Path) -> Iterator[tuple[Code, int]]:
    options = "--stdio -q --no-children -g none -n --sort dso,sym --no-demangle".split()
    for line in filter(None, run_perf_cached("report", capture, *options, "-t", "\t").splitlines()):
        _, count, module, symbol = (field.strip() for field in line.split("\t"))
        symbol = symbol.removeprefix("[.] ")
        if module.startswith(JIT) or module == "[unknown]":
            yield (JIT, ""), int(count)
        else:
            is_unsymbolized = re.fullmatch("0x.*|0+|@plt", symbol)
            yield (module, UNSYMBOLIZED if is_unsymbolized else symbol), int(count)


def get_sampletrie_self_counts(rows: list[Any]) -> Iterator[tuple[Code, int]]:
    for row in rows:
        if "module" not in row:
            yield (JIT, ""), row["self"]
        else:
            symbol = UNSYMBOLIZED if row["kind"] == "unnamed" else row.get("raw_name", row["name"])
            yield (Path(row["module"]).name, symbol), row["self"]


def check_self_counts(sampletrie: Path, capture: Path) -> bool:
    """Aliases are merged. Unsymbolized addresses are summed per module, and JIT code overall."""
    module_list = get_report(sampletrie, "info", capture)["modules"]
    modules = {Path(module["path"]).name: module for module in module_list}

    def sum_by_canonical_symbol(codes: Iterator[tuple[Code, int]]) -> Counter[Code]:
        sums: Counter[Code] = Counter()
        for (name, symbol), count in codes:
            symbol, module = normalize_symbol(symbol), modules.get(name)
            if module:
                canonical_symbols = get_canonical_symbols(module["path"], module["build_id"])
                symbol = canonical_symbols.get(symbol, symbol)
            sums[name, symbol] += count
        return sums

    rows = get_report(sampletrie, "top", capture, "--by", "code", "--value", "samples")["rows"]
    actual = sum_by_canonical_symbol(get_sampletrie_self_counts(rows))
    expected = sum_by_canonical_symbol(get_perf_self_counts(capture))
    # perf does not symbolize a PLT entry that is bound at startup or that resolves to an ifunc.
    plt_codes = [code for code in +actual if code[1].endswith("@plt") and code not in expected]
    for name, plt_entry in plt_codes:
        print(f"  {plt_entry} of {name} is unsymbolized in perf: {actual[name, plt_entry]} samples")
        actual[name, UNSYMBOLIZED] += actual.pop((name, plt_entry))
    return compare_counts(f"{capture.name} by code", actual, expected)


# ---- JIT code ----


def count_samples_by_map_entry(capture: Path) -> Counter[tuple[str, bool]]:
    """Counts samples by perf map name and by whether another name covers the same address."""
    script_output = run_perf_cached("script", capture, "-G", "-F", "ip,dso")
    map_samples = re.findall(r"^ *(\w+) \(/tmp/(perf-\d+\.map)\)$", script_output, re.MULTILINE)
    samples = Counter(int(pc, 16) for pc, _ in map_samples)
    (map_name,) = {name for _, name in map_samples}
    names = defaultdict(list)
    for line in (capture.parent / map_name).read_text().splitlines():
        start, size, name = line.split(" ", 2)
        for pc in samples.keys() & range(int(start, 16), int(start, 16) + int(size, 16)):
            names[pc].append(name.strip())
    counts: Counter[tuple[str, bool]] = Counter()
    for pc, covering_names in names.items():
        counts[covering_names[-1], len(set(covering_names)) > 1] += samples[pc]
    return counts


def check_perf_map(sampletrie: Path, capture: Path) -> bool:
    actual: Counter[tuple[str, bool]] = Counter()
    for row in get_report(sampletrie, "top", capture, "--by", "code", "--value", "samples")["rows"]:
        if row["kind"] == "managed":
            actual[row.get("raw_name", row["name"]), row.get("guessed", False)] += row["self"]
    return compare_counts(
        f"{capture.name} against its map", actual, count_samples_by_map_entry(capture)
    )


# ---- Unwound stacks ----


def get_sampletrie_stacks(
    sampletrie: Path, capture: Path, script_output: str
) -> dict[str, list[Frame] | None]:
    """Maps each sample's thread and time to its frames, or to None if the stack is truncated."""
    mappings = re.findall(r"MMAP2 .*\[(\w+)\((\w+)\) @ (\w+) .*: r-xp (.*)", script_output)

    @functools.cache
    def resolve_address(address: int) -> Frame:
        for start, size, offset, path in mappings:
            if 0 <= address - int(start, 16) < int(size, 16):
                return path, address - int(start, 16) + int(offset, 16)
        return "[unknown]", address

    stacks = {}
    for line in run_command(
        sampletrie, "export", capture, "--format", "samples", "-o", "-"
    ).splitlines():
        sample = json.loads(line)
        frames = [
            resolve_address(int(frame["pc"], 16) - ("exact" not in frame))
            for frame in sample["stack"]
        ]
        stacks[f"{sample['tid']} {sample['clock_time']}"] = (
            None if "truncated" in sample else frames
        )
    return stacks


def check_unwinding(sampletrie: Path, capture: Path) -> bool:
    """In each stack that perf unwinds to the thread's entry point, every address must match."""
    options = "--no-inline --no-demangle --ns --show-mmap-events --max-stack 65535".split()
    script_output = run_perf_cached("script", capture, *options, "-F", "tid,time,ip,sym,dso")
    actual = get_sampletrie_stacks(sampletrie, capture, script_output)
    samples = re.findall(r"^ *(\d+) +(\d+)\.(\d+): *\n((?:\t.*\n)*)", script_output, re.MULTILINE)
    complete_count = mismatch_count = 0
    for tid, seconds, fraction, lines in samples:
        frames = re.findall(r"(\w+) (.*) \((.*)\)", lines)
        if frames and frames[-1][1] in THREAD_ENTRY_POINTS:
            complete_count += 1
            expected_frames = [(path, int(offset, 16)) for offset, _, path in frames]
            mismatch_count += actual.get(f"{tid} {int(seconds + fraction)}") != expected_frames
    truncated_count = sum(frames is None for frames in actual.values())
    print(
        f"{capture.name}: {mismatch_count} of the {complete_count} stacks that perf completes "
        f"differ; {truncated_count} of {len(actual)} are truncated in sampletrie, "
        f"{len(samples) - complete_count} in perf"
    )
    return complete_count > 0 and not mismatch_count and len(actual) == len(samples)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains {go,cxx,node,dwarf}.data")
    default = Path(__file__).resolve().parents[1] / "build/sampletrie"
    parser.add_argument("--sampletrie", type=Path, default=default, help="the command to check")
    arguments = parser.parse_args()
    checks = (
        (check_self_counts, "go.data"),
        (check_self_counts, "cxx.data"),
        (check_self_counts, "node.data"),
        (check_perf_map, "node.data"),
        (check_unwinding, "dwarf.data"),
    )
    passed = [check(arguments.sampletrie, arguments.directory / name) for check, name in checks]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
