"""Runs the commands and code samples of every page, and follows its links."""

import os
import re
import shutil
import subprocess
import unittest

from support.command import BUILD, ROOT, SANITIZED, CommandTest

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def get_code_blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def normalize_whitespace(text):
    return " ".join(text.split())


class DocumentationTest(CommandTest):
    def run_for_page(self, page, *command):
        page_directory = self.directory / page.stem
        page_directory.mkdir(exist_ok=True)
        shutil.copy(ROOT / "examples/demo/demo.stz", page_directory)
        environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "SOURCE": str(ROOT)}
        process = subprocess.run(
            command,
            cwd=page_directory,
            env=environment,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        self.assertEqual(process.returncode, 0, process.stderr.decode(errors="replace"))

    def test_shell_blocks_succeed(self):
        for page in PAGES:
            with self.subTest(page.name):
                script = "".join(get_code_blocks(page, "sh"))
                self.run_for_page(page, "bash", "-exo", "pipefail", "-c", script)

    @unittest.skipIf(SANITIZED, "an unsanitized program cannot load sanitized libraries")
    def test_c_programs_compile_and_run(self):
        libraries = [BUILD / "libsampletrie.so", BUILD / "libsampletrie-convert.so"]
        link_arguments = [*libraries, *(f"-Wl,-rpath,{library.parent}" for library in libraries)]
        for page in PAGES:
            for number, text in enumerate(get_code_blocks(page, "c")):
                if "int main(" not in text:
                    continue
                with self.subTest(page.name, block=number):
                    source = self.write_file("sample.c", text)
                    flags = ["-Wall", "-Werror", f"-I{ROOT}/include"]
                    self.run_for_page(page, "cc", *flags, source, *link_arguments)
                    self.run_for_page(page, "./a.out")

    def test_code_fragments_occur_in_examples(self):
        sources = [path.read_text() for path in ROOT.glob("examples/**/*.[ch]")]
        examples = normalize_whitespace("".join(sources))
        for page in PAGES:
            for text in get_code_blocks(page, "c"):
                if "int main(" not in text:
                    self.assertTrue(normalize_whitespace(text) in examples, f"{page.name}:\n{text}")

    def test_ci_runs_readme_scripts(self):
        (first,) = get_code_blocks(ROOT / "README.md", "console")
        for line in first.splitlines():
            self.assertIn(line.split()[0], (ROOT / ".ci/run").read_text())

    def test_link_targets_exist(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                with self.subTest(page.name, link=path, anchor=anchor):
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                        self.assertIn(anchor, [text.lower().replace(" ", "-") for text in headings])


if __name__ == "__main__":
    unittest.main()
