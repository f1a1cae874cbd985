"""Paths of the build, and a test case class that runs the sampletrie command."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SAMPLETRIE_BUILD", ROOT / "build"))
COMMAND = BUILD / "sampletrie"
SANITIZED = bool(os.environ.get("SAMPLETRIE_SANITIZE"))
SHARED = Path(os.environ.get("SAMPLETRIE_SHARED", ROOT.parent / "shared"))

requires_shared = unittest.skipUnless(SHARED.is_dir(), "no directory of shared captures")


class CommandTest(unittest.TestCase):
    """Runs the command in `self.directory`, a temporary directory for each test."""

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def write_file(self, name, content):
        """Writes `content` (str or bytes) to `name` in the test's directory; returns the path."""
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run_command(self, *arguments, status=0, **options):
        """Returns the completed process, with output as bytes. Asserts the exit `status`."""
        process = subprocess.run(
            [COMMAND, *map(str, arguments)], cwd=self.directory, capture_output=True, **options
        )
        self.assertEqual(process.returncode, status, process.stderr.decode(errors="replace"))
        return process

    def get_report(self, *arguments, **options):
        """Returns the parsed JSON of a report, with no row limit."""
        return json.loads(self.run_command(*arguments, "--json", "--limit", 0, **options).stdout)

    def get_top_weights(self, *arguments, **options):
        """Returns {row name: (self weight, total weight)} from `top`."""
        rows = self.get_report("top", *arguments, **options)["rows"]
        return {row["name"]: (row["self"], row["total"]) for row in rows}

    def expect_error(self, *arguments, status=1, **options):
        """Asserts that the command exits with `status`, and returns its standard error."""
        return self.run_command(*arguments, status=status, **options).stderr.decode()
