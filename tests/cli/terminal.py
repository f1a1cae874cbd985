"""Tests terminal output: line width, color, escaping of control characters, and progress."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import time
import unicodedata
import unittest

from cli.captures import CaptureBuilder, CaptureTest, Function
from support.command import COMMAND

VECTOR_TYPE = "std::vector<std::pair<int, std::basic_string<char, std::char_traits<char> > > >"
REPORTS = (
    ["info"],
    ["timeline"],
    ["top"],
    ["tree"],
    ["callers", "."],
    ["source", "."],
    ["diff", "run.stz"],
)


def measure_width(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def read_until_closed(terminal):
    output = b""
    try:
        while data := os.read(terminal, 65536):
            output += data
    except OSError:
        pass
    os.close(terminal)
    return output.decode()


class TerminalTest(CaptureTest):
    def start_on_terminal(self, *arguments, width=80, **environment):
        master_fd, slave_fd = pty.openpty()
        fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        process = subprocess.Popen(
            [COMMAND, *arguments],
            cwd=self.directory,
            stdin=subprocess.PIPE,
            stdout=slave_fd,
            stderr=slave_fd,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment},
        )
        os.close(slave_fd)
        return process, master_fd

    def run_on_terminal(self, *arguments, status=0, **options):
        process, terminal = self.start_on_terminal(*arguments, **options)
        with process:
            output = read_until_closed(terminal)
        self.assertEqual(process.returncode, status, output)
        return output

    def write_named_samples(self, *names):
        builder = CaptureBuilder()
        for ms, name in enumerate(names):
            builder.add_sample(ms, "main", Function(name, "code.c", 1), thread=name, class_=name)
        self.write_capture("run.stz", builder)

    def test_every_line_fits_terminal_width(self):
        self.write_named_samples(
            f"{VECTOR_TYPE}::push_back({VECTOR_TYPE} const&)", "関数" * 60, "x" * 500
        )
        self.write_file("code.c", "\tcall(" + "argument, " * 40 + ");\n")
        for width in 44, 61, 62, 72, 100:
            # Examples in the help are not wrapped, so that they can be copied.
            for report in (*REPORTS, ["help"]) if width >= 72 else REPORTS:
                operands = ["run.stz"] if report != ["help"] else ["top"]
                output = self.run_on_terminal(*report, *operands, width=width, NO_COLOR="1")
                self.assertLessEqual(max(map(measure_width, output.splitlines())), width, output)

    def test_long_names_elide_deepest_arguments_first(self):
        for name, name_width, expected in [
            (
                f"{VECTOR_TYPE}::clear()",
                70,
                "std::vector<std::pair<int, std::basic_string<…> > >::clear()",
            ),
            (f"{VECTOR_TYPE}::clear()", 40, "std::vector<std::pair<…> >::clear()"),
            (f"{VECTOR_TYPE}::operator<<({VECTOR_TYPE})", 30, "std::vector<…>::operator<<(…)"),
            (f"(anonymous namespace)::f({VECTOR_TYPE})", 30, "(anonymous namespace)::f(…)"),
            ("pkg.(*T[...]).f<(e)0>", 30, "pkg.(*T[...]).f<(e)0>"),
            ("some::long::space::Class<int>::method(int)", 26, "…::Class<…>::method(…)"),
            ("a" * 40 + "z" * 40, 30, "a" * 10 + "…" + "z" * 19),
        ]:
            self.write_file("in", f"{name} 1\n")
            self.assertEqual(
                self.get_output("top", "in", "--width", 36 + name_width).splitlines()[-1][36:],
                expected,
            )
            self.assertIn(
                name, self.get_output("top", "in", "--width", 36 + name_width, "--full-names")
            )

    def test_color_is_used_only_on_terminal_or_by_option(self):
        self.write_named_samples("f")
        self.assertIn("\33[", self.run_on_terminal("top", "run.stz"))
        self.assertIn("\33[", self.get_output("top", "run.stz", "--color", "always"))
        self.assertNotIn("\33", self.get_output("top", "run.stz"))
        self.assertNotIn("\33", self.run_on_terminal("top", "run.stz", NO_COLOR="1"))
        self.assertNotIn("\33", self.run_on_terminal("top", "run.stz", TERM="dumb"))
        self.assertNotIn("\33", self.run_on_terminal("top", "run.stz", "--json"))

    def test_control_characters_in_names_are_escaped(self):
        self.write_named_samples("\33[2J\a\r", "a\udcff\u009b\u202e", '</script>"%s%n')
        self.write_file("code.c", "\33]0;title\a\n")
        for report in REPORTS:
            self.assertNotRegex(self.get_output(*report, "run.stz"), "[\0-\t\v-\x1f\u009b\u202e]")
            self.get_report(*report, "run.stz")
            self.assertNotRegex(self.get_output(*report, "run.stz", "--json"), "[\u009b\u202e]")
        self.assertIn(r"\x1b[2j", self.get_output("top", "run.stz").lower())
        self.assertIn('</script>"%s%n', self.get_top_weights("run.stz"))
        self.assertNotIn("\33", self.expect_error("top", "run.stz", "--thread", "\33[H"))

    def test_binary_output_to_terminal_is_rejected(self):
        self.write_named_samples("f")
        self.assertIn(
            "binary output to a terminal",
            self.run_on_terminal("import", "run.stz", "-o", "-", status=2),
        )

    def test_slow_input_shows_progress_then_erases_it(self):
        process, terminal = self.start_on_terminal("top", "-")
        with process:
            for delay in 1.1, 0:
                process.stdin.write(b"main;work 1\n" * 100_000)
                process.stdin.flush()
                time.sleep(delay)
            process.stdin.close()
            output = read_until_closed(terminal)
        self.assertIn("Reading…", output)
        self.assertRegex(re.split("\r\33\\[K", output)[-1], "^\33\\[1m200,000 samples")

    def test_closed_pipe_terminates_without_message(self):
        self.write_file("in", "f 1\n")
        read_fd, write_fd = os.pipe()
        os.close(read_fd)
        self.addCleanup(os.close, write_fd)
        # Python ignores SIGPIPE, and the child inherits that unless restore_signals is true.
        for restore in True, False:
            result = subprocess.run(
                [COMMAND, "top", self.directory / "in"],
                stdout=write_fd,
                stderr=subprocess.PIPE,
                restore_signals=restore,
            )
            self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, b""))


if __name__ == "__main__":
    unittest.main()
