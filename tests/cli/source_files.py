"""Tests which files `source` reads, in a directory tree that each test creates."""

import json
import os
import subprocess
import unittest

from cli.captures import CaptureBuilder, CaptureTest, Function
from support.command import COMMAND


class SourceFilesTest(CaptureTest):
    def setUp(self):
        super().setUp()
        self.home = self.directory.resolve() / "home"
        self.project = self.home / "project"
        (self.project / ".git").mkdir(parents=True)
        self.environment = {
            name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")
        } | {"HOME": str(self.home)}

    def create_file(self, name):
        """Creates `name`, relative to the home directory, and returns its path."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content\n")
        return path

    def run_source(self, path, *options, cwd=None):
        builder = CaptureBuilder()
        builder.add_sample(0, Function("f", str(path), 1))
        command = [COMMAND, "source", "f", self.write_capture("in.stz", builder), *options]
        return subprocess.check_output(command, cwd=cwd or self.project, env=self.environment)

    def get_line(self, path, *options, cwd=None):
        report = json.loads(self.run_source(path, "--json", *options, cwd=cwd))
        return report["functions"][0]["lines"][0]

    def assert_read(self, path, *options, cwd=None):
        line = self.get_line(path, *options, cwd=cwd)
        self.assertEqual((line["text"], line.get("not_read")), ("content", None), path)

    def assert_rejected(self, reason, path, *options, cwd=None):
        line = self.get_line(path, *options, cwd=cwd)
        self.assertFalse(line["text"], path)
        self.assertIn(reason, line["not_read"])

    def test_project_is_the_enclosing_repository(self):
        self.create_file("project/build/a.c")
        for name in "src/a.CPP", "include/vector", ".venv/lib/a.py":
            self.assert_read(self.create_file(f"project/{name}"), cwd=self.project / "build")
        self.assert_read("../src/a.CPP", cwd=self.project / "build")

    def test_project_without_repository_is_the_current_directory(self):
        (self.home / ".git").mkdir()
        path = self.create_file("plain/a.c")
        self.assert_read(path, cwd=path.parent)
        self.assert_rejected("outside", self.create_file("b.c"), cwd=path.parent)

    def test_file_outside_project_is_named_with_the_option_that_reads_it(self):
        path = self.create_file(".private/settings.py")
        output = " ".join(self.run_source(path, "--width", "1000").decode().split())
        self.assertNotIn("content", output)
        self.assertIn(
            f"{path} is outside the current project; to read it, pass --source-path {path.parent}",
            output,
        )
        self.assert_read(path, "--source-path", path.parent)

    def test_paths_are_resolved_before_they_are_checked(self):
        path = self.create_file("project-other/a.c")
        (self.project / "link.c").symlink_to(path)
        (self.project / "linked").symlink_to(path.parent)
        for name in path, f"file://{path}", "../project-other/a.c", "link.c", "linked/a.c":
            self.assert_rejected("outside", name)
            self.assert_rejected("outside", name, "--source-path", ".")
        (self.home / "alias").symlink_to(self.project)
        self.create_file("project/b.c")
        self.assert_read(self.home / "alias/b.c")

    def test_home_directory_and_its_ancestors_are_not_projects(self):
        path = self.create_file("project/a.c")
        for directory in self.home, self.home.parent, "/":
            self.assert_rejected("outside", path, cwd=directory)

    def test_hidden_files_are_rejected(self):
        for name in ".private/a.py", "src/.a.py", ".git/a.py", ".venv/.private/a.py":
            path = self.create_file(f"project/{name}")
            self.assert_rejected("hidden", path)
            self.assert_rejected("hidden", path, "--source-path", ".")

    def test_other_file_names_need_source_path(self):
        for name in "notes", "data.json":
            path = self.create_file(f"project/{name}")
            self.assert_rejected("not named like a source file", path)
            self.assert_read(f"/build/{name}", "--source-path", ".")
        (self.project / "link.c").symlink_to("notes")
        self.assert_rejected("not named like a source file", "link.c")

    def test_non_regular_files_are_rejected(self):
        os.mkfifo(self.project / "pipe.c")
        (self.project / "directory.c").mkdir()
        for name in "pipe.c", "directory.c":
            self.assert_rejected("not a regular file", name, "--source-path", ".")

    def test_toolchain_sources_are_read(self):
        self.assert_read(self.create_file(".cargo/registry/src/crate/lib.rs"))
        self.assert_rejected("outside", self.create_file(".cargo/other.rs"))
        path = self.create_file("sdk/src/runtime/proc.go")
        self.assert_rejected("outside", path)
        self.environment["GOROOT"] = str(self.home / "sdk")
        self.assert_read(path)


if __name__ == "__main__":
    unittest.main()
