"""Tests input and output files: atomic writes, format selection, and damaged input."""

import gzip
import os
import resource
import signal
import subprocess
import unittest

from cli.captures import CaptureBuilder, CaptureTest
from support.command import COMMAND

WRITE_COMMANDS = (
    ["import"],
    ["recover"],
    ["export", "--format", "pprof"],
    ["export", "--format", "html"],
)


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


class FileTest(CaptureTest):
    def setUp(self):
        super().setUp()
        builder = CaptureBuilder()
        for block in range(4):
            for i in range(50):
                builder.add_sample(block * 100 + i, "main", f"f{block}")
            builder.add_call("flush")
        self.capture_bytes = builder.to_bytes()
        self.input_path = self.write_file("run.stz", self.capture_bytes)

    def list_files(self):
        return sorted(path.name for path in self.directory.iterdir())

    def test_output_never_replaces_input(self):
        (self.directory / "symlink").symlink_to("run.stz")
        os.link(self.input_path, self.directory / "hardlink")
        for command in WRITE_COMMANDS:
            for name in "run.stz", "./run.stz", "symlink", "hardlink":
                self.assertIn(
                    "replace an input", self.expect_error(*command, "run.stz", "-o", name)
                )
            with self.input_path.open() as stdin:
                self.expect_error(*command, "-", "-o", "run.stz", stdin=stdin)
            with self.input_path.open("a") as stdout:
                result = subprocess.run(
                    [COMMAND, *command, self.input_path, "-o", "-"],
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                )
            self.assertEqual(result.returncode, 1)
        self.assertEqual(self.input_path.read_bytes(), self.capture_bytes)

    def test_failure_preserves_existing_output_file(self):
        self.write_file("bad", b"\0\1\2 no profile")
        old_path = self.write_file("old", "original")
        for command in WRITE_COMMANDS:
            for name in "old", "new":
                self.assertIn("bad", self.expect_error(*command, "run.stz", "bad", "-o", name))
                message = self.expect_error(
                    *command, "run.stz", "-o", name, preexec_fn=limit_file_size
                )
                self.assertIn(f"{name}: cannot write", message)
        self.assertEqual(
            (self.list_files(), old_path.read_text()), (["bad", "old", "run.stz"], "original")
        )

    def test_killed_import_leaves_no_output(self):
        with subprocess.Popen(
            [COMMAND, "import", "-", "-o", "out"],
            cwd=self.directory,
            stdin=subprocess.PIPE,
            bufsize=0,
        ) as process:
            process.stdin.write(b"main;work 1\n" * 100_000)  # exceeds the pipe's capacity
            process.kill()
        self.assertNotIn("out", self.list_files())

    def test_replacement_preserves_symlink_and_permissions(self):
        private = self.write_file("private", "")
        private.chmod(0o600)
        (self.directory / "link").symlink_to("private")
        self.run_command("import", "run.stz", "-o", "link")
        self.assertTrue((self.directory / "link").is_symlink())
        self.assertEqual(private.stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.get_top_weights("private"), self.get_top_weights("run.stz"))

    def test_import_reads_and_writes_pipes(self):
        piped = self.run_command("import", "-", "-o", "-", input=self.capture_bytes).stdout
        self.assertEqual(self.get_top_weights("-", input=piped), self.get_top_weights("run.stz"))

    def test_file_extension_selects_export_format(self):
        for name in "a.pb.gz", "a.pprof", "a.folded", "a.jsonl", "a.HTML":
            self.run_command("export", "run.stz", "-o", name)
        self.assertIn(b"f3", gzip.decompress((self.directory / "a.pb.gz").read_bytes()))
        self.assertEqual(self.get_top_weights("a.pprof"), self.get_top_weights("run.stz"))
        self.assertIn("main;f0 50\n", (self.directory / "a.folded").read_text())
        self.assertIn('"pc":', (self.directory / "a.jsonl").read_text())
        self.assertIn("<script", (self.directory / "a.HTML").read_text())
        self.assertIn("--format", self.expect_error("export", "run.stz", "-o", "a.png", status=2))

    def test_input_format_overrides_detection(self):
        # Without the option, the first byte makes this look like JSON.
        self.write_file("in", '{"method":"get"};parse 3\n')
        expected = {'{"method":"get"}': (0, 3), "parse": (3, 3)}
        self.assertEqual(self.get_top_weights("in", "--input-format", "folded"), expected)
        self.run_command("import", "in", "--input-format", "folded", "-o", "out.stz")
        self.assertEqual(self.get_top_weights("out.stz", "--input-format", "stz"), expected)
        compressed = gzip.compress((self.directory / "in").read_bytes())
        self.assertEqual(
            self.get_top_weights("-", "--input-format", "folded", input=compressed), expected
        )

    def test_every_command_that_reads_files_applies_input_format(self):
        self.write_file("in", "main;work 1\n")
        reports = ["info"], ["top"], ["tree"], ["verify"], ["callers", "."], ["source", "."]
        write_commands = [[*command, "-o", "out"] for command in WRITE_COMMANDS]
        for command in *reports, ["diff", "in"], *write_commands:
            with self.subTest(command):
                self.run_command(*command, "in", "--input-format", "folded")
                self.assertIn("in: ", self.expect_error(*command, "in", "--input-format", "perf"))
        for command in "timeline", "serve":
            message = self.expect_error(command, "run.stz", "--input-format", "perf", timeout=60)
            self.assertIn("run.stz: ", message)

    def test_every_command_reports_damage(self):
        self.write_file("truncated.stz", self.capture_bytes[: len(self.capture_bytes) * 2 // 3])
        reports = (
            "info",
            "timeline",
            "top",
            "tree",
            "verify",
            "callers .",
            "source .",
            "diff run.stz",
        )
        for report in map(str.split, reports):
            self.assertIn(
                "truncated.stz: at byte", self.expect_error(*report, "truncated.stz", status=3)
            )
            self.assertEqual(
                self.get_report(*report, "truncated.stz", status=3)["damage"][0]["input"],
                "truncated.stz",
            )
            self.assertEqual(self.get_report(*report, "run.stz")["damage"], [])
        for command in WRITE_COMMANDS:
            self.assertIn(
                "truncated.stz: at byte",
                self.expect_error(*command, "truncated.stz", "-o", "out", status=3),
            )

    def test_recover_writes_valid_capture_from_intact_blocks(self):
        self.write_file("truncated.stz", self.capture_bytes[: len(self.capture_bytes) * 2 // 3])
        self.assertIn("Damaged", self.get_output("verify", "truncated.stz", status=3))
        self.run_command("recover", "truncated.stz", "-o", "recovered.stz", status=3)
        self.assertIn("Intact", self.get_output("verify", "recovered.stz"))
        self.assertEqual(
            self.get_top_weights("recovered.stz"), self.get_top_weights("truncated.stz", status=3)
        )
        self.assertIn(self.get_top_weights("recovered.stz")["main"][1], (100, 150))

    def test_verify_detects_bit_flip_at_any_offset(self):
        for offset in range(0, len(self.capture_bytes), 41):
            corrupted = bytearray(self.capture_bytes)
            corrupted[offset] ^= 0x10
            result = subprocess.run(
                [COMMAND, "verify", self.write_file("corrupted", corrupted)], capture_output=True
            )
            self.assertIn(result.returncode, (1, 3), offset)


if __name__ == "__main__":
    unittest.main()
