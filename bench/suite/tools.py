"""Builds the benchmark programs, and finds or installs the external tools."""

import functools
import os
import shutil
from pathlib import Path

from suite.timing import run_command

ROOT = Path(__file__).resolve().parents[2]
CONDA_PACKAGE_BY_TOOL = {"go": "go", "samply": "samply", "dart": "dart-sdk"}


class MissingDependencyError(Exception):
    """A row or section needs something that this machine does not have, so it is skipped."""


class Tools:
    """Locates executables. Creating an instance adds `conda_prefix` to the PATH."""

    def __init__(self, build_directory: Path, conda_prefix: Path):
        self.build_directory, self.conda_prefix = build_directory, conda_prefix
        self.sampletrie = build_directory / "sampletrie"
        os.environ["PATH"] += f"{os.pathsep}{conda_prefix / 'bin'}"
        os.environ |= {
            "CGO_ENABLED": "0", "DEBUGINFOD_URLS": "", "SAMPLETRIE_BUILD": str(build_directory),
        }

    def build_programs(self) -> None:
        run_command(ROOT / "scripts/install-packages", "build", "bench")
        run_command("cmake", "-S", ROOT, "-B", self.build_directory, "-DSAMPLETRIE_BENCH=ON")
        jobs = f"-j{os.cpu_count()}"
        run_command("cmake", "--build", self.build_directory, jobs, "--target", "bench-programs")

    def get_program_path(self, name: str) -> Path:
        return self.build_directory / "bench" / f"bench-{name}"

    def require_tool(self, name: str) -> str:
        """Returns the path of the tool `name`, which is installed from conda-forge if necessary."""
        package = CONDA_PACKAGE_BY_TOOL.get(name)
        if package and not shutil.which(name) and shutil.which("micromamba"):
            action = "install" if (self.conda_prefix / "conda-meta").is_dir() else "create"
            run_command(
                "micromamba", action, "-y", "-p", self.conda_prefix, "-c", "conda-forge", package
            )
        if path := shutil.which(name):
            return path
        detail = ", and micromamba is not available to install it" if package else ""
        raise MissingDependencyError(f"{name} is not installed{detail}")

    @functools.cached_property
    def pprof(self) -> str:
        """The path of Go's pprof executable."""
        return run_command(self.require_tool("go"), "tool", "-n", "pprof").strip()
