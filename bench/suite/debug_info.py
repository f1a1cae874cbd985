"""Measures symbolization in a large library: Ceph's, whose .debug_info is 150 MB uncompressed."""

import random
import re
import subprocess
from pathlib import Path

import check_inlining
from suite import markdown
from suite.context import BenchmarkContext
from suite.timing import CommandError, run_command
from suite.tools import MissingDependencyError

PACKAGES = "librados2", "librados2-dbg"
LIBRARY_GLOB = "usr/lib/*/ceph/libceph-common.so.2"
ADDRESS_COUNTS = 100, 20_000


def extract_packages(bench: BenchmarkContext) -> tuple[Path, Path]:
    """Extracts PACKAGES without installing them. Returns their root directory and the library."""
    root = bench.work_directory / "ceph"
    if not root.exists():
        temporary_root = Path(bench.scratch.name, "ceph")
        temporary_root.mkdir()
        try:
            run_command("apt-get", "download", *PACKAGES, cwd=temporary_root)
        except CommandError as error:
            raise MissingDependencyError(str(error)) from error
        for package in temporary_root.glob("*.deb"):
            run_command("dpkg", "--extract", package, temporary_root)
        temporary_root.replace(root)
    return root, next(root.glob(LIBRARY_GLOB))


def link_debug_file(root: Path, library: Path, build_id: str) -> None:
    """Links the debug file into the directory of `library`, which both symbolizers search."""
    link = library.with_name(f"{build_id[2:]}.debug")
    if not link.exists():
        link.symlink_to(root / "usr/lib/debug/.build-id" / build_id[:2] / link.name)


def sample_text_offsets(library: Path, count: int) -> list[int]:
    """Returns `count` random file offsets in .text. In this library they equal the addresses."""
    sections = run_command("readelf", "-SW", library)
    ((start, size),) = re.findall(r" \.text +PROGBITS +\w+ (\w+) (\w+)", sections)
    return random.Random(1).sample(range(int(start, 16), int(start, 16) + int(size, 16)), count)


def benchmark_symbolization(
    bench: BenchmarkContext, root: Path, library: Path, build_id: str, address_count: int
) -> None:
    offsets = sample_text_offsets(library, address_count)
    offsets_path = Path(bench.scratch.name, "offsets")
    offsets_path.write_text("".join(f"{offset:#x}\n" for offset in offsets))
    # No file has this path, so the capture stays unsymbolized until --symfs is given.
    module_path = f"/{library.name}"
    capture = Path(bench.scratch.name, "unsymbolized.stz")
    sampler = bench.tools.get_program_path("sample-module"), module_path, build_id
    capture.write_bytes(subprocess.check_output(sampler, input=offsets_path.read_bytes()))

    search_options = "--symfs", library.parent, "--debug-dir", root / "usr/lib/debug"
    result, baseline = bench.measure_commands({
        "import": bench.build_import_command(capture, *search_options),
        "llvm-symbolizer": ["llvm-symbolizer", "--obj", library, f"@{offsets_path}"],
    }).values()

    export = bench.build_command("export", result.output_path, "--format", "pprof", "-o", "-")
    actual = check_inlining.parse_exported_stacks(subprocess.check_output(export))[module_path]
    expected = check_inlining.symbolize_with_llvm(str(library), offsets)
    match_count = sum(
        check_inlining.compare_stacks(actual[offset], expected[offset]) != "different"
        for offset in offsets
    )
    markdown.print_row(
        f"{address_count:,}", *markdown.format_cost(result.cost),
        "`llvm-symbolizer`", *markdown.format_cost(baseline.cost),
        f"{baseline.cost.wall / result.cost.wall:.1f}x",
        bench.check_equal(match_count, address_count),
    )


def run_section(bench: BenchmarkContext) -> None:
    """A library with over 100 MB of DWARF"""
    root, library = extract_packages(bench)
    (build_id,) = re.findall(r"Build ID: (\w+)", run_command("readelf", "-n", library))
    link_debug_file(root, library, build_id)
    costs = markdown.COST_COLUMNS
    markdown.print_table_header("addresses", *costs, "baseline", *costs, "speedup", "check")
    for address_count in ADDRESS_COUNTS:
        benchmark_symbolization(bench, root, library, build_id, address_count)
