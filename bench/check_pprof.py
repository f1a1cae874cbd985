#!/usr/bin/env python3
"""Checks that pprof and `sampletrie top` report the same flat and cum for every function.

pprof reads Sampletrie's export of each FILE, with and without -symbolize=none, for every value.
With --original it also reads FILE itself, which must then be a pprof file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

Table = dict[str, tuple[Decimal, Decimal]]  # flat (self) and cum (total), by function name

TOP_ROW_PATTERN = re.compile(
    r"\s*(-?[\d.]+)\S* +\S+ +\S+ +(-?[\d.]+)\S* +\S+  (.*?)( \((partial-)?inline\))?"
)


def run_command(*command: str | Path) -> str:
    process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))}: {process.stderr}")
    return process.stdout


def get_sample_types(pprof: str, path: Path) -> list[tuple[str, str]]:
    """Returns the name and unit of each sample type."""
    lines = run_command(pprof, "-symbolize=none", "-raw", path).splitlines()
    types = lines[lines.index("Samples:") + 1].replace("[dflt]", "").split()
    return [(name, unit) for name, _, unit in (entry.partition("/") for entry in types)]


def get_pprof_table(pprof: str, path: Path, value: str, unit: str, *flags: str) -> Table:
    text = run_command(
        pprof, "-top", "-nodefraction=0", f"-sample_index={value}", f"-unit={unit}", *flags, path
    )
    divisor = int(unit.partition("/")[2] or 1)
    rows = filter(None, map(TOP_ROW_PATTERN.fullmatch, text.split("cum%\n")[-1].split("\n")))
    return {row[3]: (Decimal(row[1]) / divisor, Decimal(row[2]) / divisor) for row in rows}


def get_sampletrie_table(command: Path, path: Path, *flags: str) -> tuple[Table, set[str]]:
    """Returns the output of `top`, and the names in it that stand for unsymbolized addresses."""
    text = run_command(command, "top", path, "--json", "--limit", "0", *flags)
    rows = [row for row in json.loads(text, parse_float=Decimal)["rows"] if row["total"]]
    table = {
        row["name"] + (" (guessed)" if row.get("guessed") else ""): (row["self"], row["total"])
        for row in rows
    }
    return table, {
        row["name"] for row in rows if row["kind"] == "unnamed" or row["name"] == "[unknown]"
    }


def merge_unsymbolized_rows(table: Table, names: set[str]) -> Table:
    """Merges the rows in `names`. pprof has one such row per module, so only flat is comparable."""
    other_rows = {name: row for name, row in table.items() if name not in names}
    flat = sum((table[name][0] for name in names), Decimal(0))
    return other_rows | {"unsymbolized addresses": (flat, flat)}


def compare_tables(title: str, actual: Table, expected: Table) -> bool:
    names = sorted(name for name in actual | expected if actual.get(name) != expected.get(name))
    print(f"{title}: {len(actual)} functions, {len(names)} differ")
    for name in names[:10]:
        print(f"  {name}: sampletrie {actual.get(name)}, pprof {expected.get(name)}")
    return not names


def get_flags_by_sample_type(command: Path, path: Path) -> dict[str, list[str]]:
    """Maps each sample type that an export may have to the `top` flags that select it."""
    values = json.loads(run_command(command, "info", path, "--json"))["values"]
    flags = {value["name"].replace("-", "_"): ["--value", value["name"]] for value in values}
    live = {
        f"inuse_{quantity}": ["--live", "--value", f"alloc_{quantity}"]
        for quantity in ("objects", "space")
    }
    return live | flags


def check_file(options: argparse.Namespace, path: Path, export_path: Path) -> bool:
    run_command(options.sampletrie, "export", path, "-o", export_path, "--format", "pprof")
    flags = get_flags_by_sample_type(options.sampletrie, path)
    results = []
    exported_types = get_sample_types(options.pprof, export_path)
    for value, unit in exported_types:
        title = f"{path.name} {value}"
        actual, unsymbolized_names = get_sampletrie_table(options.sampletrie, path, *flags[value])
        for mode in "-symbolize=", "-symbolize=none":
            expected = get_pprof_table(options.pprof, export_path, value, unit, mode)
            results.append(compare_tables(f"{title} export {mode}", actual, expected))
        if options.original:
            expected = get_pprof_table(options.pprof, path, value, unit, "-symbolize=none")
            modules = {
                name for name in expected.keys() - actual if re.fullmatch(r"[\[<].*[]>]", name)
            }
            actual = merge_unsymbolized_rows(actual, unsymbolized_names)
            expected = merge_unsymbolized_rows(expected, modules)
            results.append(compare_tables(f"{title} original", actual, expected))
    if options.original and get_sample_types(options.pprof, path) != exported_types:
        print(f"{path.name}: the export's sample types differ from the original's")
        return False
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("--original", action="store_true")
    parser.add_argument("--pprof", default=os.environ.get("PPROF", "pprof"))
    parser.add_argument(
        "--sampletrie", type=Path, default=Path(__file__).resolve().parents[1] / "build/sampletrie"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        results = [
            check_file(options, path, Path(directory, "export.pb.gz")) for path in options.files
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
