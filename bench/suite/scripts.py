"""The sections that wrap the standalone scripts in bench/, which also accept other inputs."""

import os
import subprocess
import sys
from pathlib import Path

from suite import markdown
from suite.baselines import get_large_capture
from suite.context import BenchmarkContext
from suite.timing import Command, CommandError, run_command
from suite.tools import ROOT, MissingDependencyError


def run_python_script(script: str, *arguments: str | Path) -> tuple[str, bool]:
    """Returns the output of `script` and whether it passed.

    A failure with a message on standard error means that it could not run, and raises CommandError.
    """
    command: Command = [sys.executable, ROOT / "bench" / script, *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode and process.stderr:
        raise CommandError(command, process.stderr)
    return process.stdout, not process.returncode


def print_script_output(title: str, output: str) -> None:
    markdown.print_paragraph(f"{title}\n\n```text\n{output.strip(os.linesep)}\n```")


def run_page_section(bench: BenchmarkContext) -> None:
    """The viewer's page in Chromium"""
    node, pprof = bench.tools.require_tool("node"), bench.tools.pprof
    bench.tools.require_tool("chromium")
    if not (ROOT / "node_modules").exists():
        run_command(bench.tools.require_tool("npm"), "ci", cwd=ROOT)
    script = "env", f"RUNS={bench.run_count}", node, ROOT / "bench/viewer.js"
    output = run_command(*script, bench.get_capture("go"), pprof, bench.get_pprof_file("go"))
    print_script_output("The go capture, which must be 10x and 20x faster than pprof:", output)
    print_script_output("30 million samples:", run_command(*script, get_large_capture(bench)[0]))


def run_recorder_section(bench: BenchmarkContext) -> None:
    """The recorder's overhead"""
    arguments = "--command", bench.tools.sampletrie, "--repeats", str(bench.run_count)
    output, passed = run_python_script("recorder.py", *arguments)
    print_script_output("Every limit is met." if passed else "A limit is **missed**.", output)


def run_agreement_section(bench: BenchmarkContext) -> None:
    """Agreement with perf, llvm-symbolizer and pprof"""
    sampletrie = bench.tools.sampletrie
    directories = {bench.get_recording(name).parent for name in ("go", "cxx", "node", "dwarf")}
    if len(directories) > 1:
        raise MissingDependencyError("the four perf recordings are not in one directory")
    go, cxx = bench.get_capture("go"), bench.get_capture("cxx")
    arguments_by_script: dict[str, Command] = {
        "check_perf.py": ["--sampletrie", sampletrie, *directories],
        "check_inlining.py": [sampletrie, go, cxx],
        "check_pprof.py": ["--sampletrie", sampletrie, "--pprof", bench.tools.pprof, go, cxx],
    }
    for script, arguments in arguments_by_script.items():
        output, passed = run_python_script(script, *arguments)
        title = f"`bench/{script}` {bench.check_equal(passed, True)}."
        print_script_output(title, output.replace(f"{bench.work_directory}/", ""))
