"""Tests usage errors, the help text, and the generated man page and shell completions."""

import re
import shlex
import shutil
import subprocess
import unittest

from cli.captures import CaptureTest
from support.command import BUILD, ROOT

SHARE = BUILD / "share"
MAN_PAGE = SHARE / "man/man1/sampletrie.1"
BASH = SHARE / "bash-completion/completions/sampletrie"
ZSH = SHARE / "zsh/vendor-completions/_sampletrie"
FISH = SHARE / "fish/vendor_completions.d/sampletrie.fish"


def requires_program(program):
    return unittest.skipUnless(shutil.which(program), f"no {program}")


def run_program(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout + result.stderr


class UsageTest(CaptureTest):
    def get_help_by_command(self):
        command_list = self.get_output("--help").split("Commands:\n")[1].split("\n\n")[0]
        names = re.findall(r"^  (\w+)", command_list, re.M)
        self.assertLessEqual({"import", "top", "diff", "recover"}, set(names))
        return {name: self.get_output(name, "--help") for name in names}

    def get_choices(self, command, option):
        """Returns the valid values of `option`, from the error message for an invalid one."""
        message = self.expect_error(command, "in", option, "?", status=2).splitlines()[0]
        return re.split(", | or ", re.search(r"([\w-]+, )+[\w-]+ or [\w-]+", message)[0])

    def test_usage_error_states_its_cause(self):
        self.write_file("in", "a 1\n")
        for command_line, cause in {
            "": "missing command",
            "tpo in": "unknown command 'tpo'",
            "top": "missing operand",
            "callers in": "missing operand",
            "top in --bogus": "unknown option --bogus",
            "top in -z": "unknown option -z",
            "top in --by": "--by requires an argument",
            "top in --json=1": "takes no argument",
            "top in --by color": "function, code",
            "top in --limit -1": "non-negative integer",
            "top in --limit 99999999999999999999": "non-negative integer",
            "top in --from 2": "with its unit",
            "top in --from 1e3s": "with its unit",
            "top in --to 9999999999h": "with its unit",
            "top in --from 2s --to 1s": "after its end",
            "top in --focus (": "--focus",
            "tree in --min-percent 101": "0 to 100",
            "top in --input-format samples": "folded",
            "export in -o out --format perf": "folded",
            "import in": "-o OUT",
            "export in": "-o OUT",
            "import in -o out --hide a": "keep all their frames",
            "import in -o out --no-inline": "stores its frames unchanged",
            "diff in in in": "two files",
        }.items():
            with self.subTest(command_line):
                result = self.run_command(*command_line.split(), status=2)
                self.assertIn(cause, result.stderr.decode())
                self.assertEqual(result.stdout, b"")

    def test_file_error_names_the_path(self):
        self.write_file("in", "a 1\n")
        self.assertIn("absent", self.expect_error("top", "absent", "--json"))
        self.assertIn("absent", self.expect_error("top", "in", "--debug-dir", "absent"))
        self.assertIn("absent/out", self.expect_error("import", "in", "-o", "absent/out"))

    def test_every_example_parses(self):
        for text in self.get_output("--help"), *self.get_help_by_command().values():
            examples = re.findall(r"^  sampletrie (\w+) (.*)", text, re.M)
            self.assertTrue(examples, text)
            for command, arguments in examples:
                (self.directory / "src").mkdir(exist_ok=True)
                (self.directory / "symbols").mkdir(exist_ok=True)
                self.run_command(command, "--help", *shlex.split(arguments))

    def test_every_option_is_in_man_page_and_completions(self):
        pages = [path.read_text().replace("\\-", "-") for path in (MAN_PAGE, BASH, ZSH)]
        pages.append(FISH.read_text().replace("-l ", "--"))

        for text in self.get_help_by_command().values():
            for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M):
                self.assertEqual([option in page for page in pages], [True] * 4, option)

    def test_every_format_is_in_help_completions_and_docs(self):
        docs = (ROOT / "docs/command.md").read_text()
        for command, option, heading, known_format in [
            ("top", "--input-format", "Input files", "perf"),
            ("export", "--format", "Output files", "html"),
        ]:
            names = self.get_choices(command, option)
            self.assertLessEqual({"pprof", "folded", known_format}, set(names))
            section = docs.split(f"\n## {heading}\n")[1].split("\n## ")[0]
            self.assertCountEqual(re.findall(r"^\| `([\w-]+)` \|", section, re.M), names)
            help_text, man_page = self.get_output(command, "--help"), MAN_PAGE.read_text()
            for name in names:
                self.assertRegex(help_text, rf"(?m)^  {name} +\w")
                self.assertIn(f".B\n\\&{name}\n", man_page.replace("\\-", "-"))
            for path in BASH, ZSH, FISH:
                self.assertIn(" ".join(names), path.read_text())

    @requires_program("groff")
    def test_man_page_has_no_groff_warnings(self):
        self.assertEqual(run_program("groff", "-man", "-ww", "-z", "-Tutf8", MAN_PAGE), "")

    def test_bash_completes_commands_options_and_choices(self):
        script = (
            'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
            '_sampletrie "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"'
        )
        for line, expected in {
            "tr": "tree",
            "tree --bo": "--bottom-up",
            "top --by c": "code class",
            "top --by = fi": "file",
        }.items():
            self.assertEqual(
                run_program("bash", "-c", script, BASH, "sampletrie", *line.split()),
                expected + "\n",
            )

    @requires_program("fish")
    def test_fish_completes_choices(self):
        completions = run_program(
            "fish", "-N", "-c", f"source {FISH}; complete -C 'sampletrie top --by fi'"
        )
        self.assertEqual(completions.split("\t")[0], "file")

    @requires_program("zsh")
    def test_zsh_receives_option_specifications(self):
        script = '_arguments() print -rl -- $@; words=(sampletrie diff -); CURRENT=3; source "$0"'
        specifications = run_program("zsh", "-fc", script, ZSH)
        self.assertRegex(specifications, r"(?m)^\*--live\[.* window's end\]$")
        self.assertRegex(specifications, r"(?m)^\*--kind=\[.*\]:KIND:\(cpu allocation\)$")


if __name__ == "__main__":
    unittest.main()
