"""Tests recording the distribution's programs, which are built without frame pointers."""

import os
import shutil
import subprocess
import sys
import unittest

from record_test_case import RecordTest

PYTHON_SCRIPT = """
import json, threading
def work(): print(sum(len(json.dumps(list(range(i)))) for i in range(1500)), flush=True)
thread = threading.Thread(target=work); thread.start(); thread.join(); work()
"""
NODE_SCRIPT = """
let total = 0;
for (let i = 0; i < 100000; i++) total += JSON.parse(JSON.stringify({i, list: [i, `${i}`]})).i;
console.log(total);
"""


class RealProgramsTest(RecordTest):
    def assert_recordable(self, *command):
        """Asserts that recording `command` keeps its output and yields complete stacks."""
        expected_output = subprocess.check_output(command, cwd=self.directory)
        for options in ([], ["--alloc=4096"]):
            self.assertEqual(
                self.record_program(*command, options=options, expect_no_stderr=False).stdout,
                expected_output,
            )
            self.assert_stacks_complete()
        self.assert_stacks_complete("alloc_space")

    def test_python_is_unwound_completely(self):
        self.assert_recordable(shutil.which("python3", path=os.defpath) or sys.executable,
                               "-c", PYTHON_SCRIPT)

    def test_gxx_is_unwound_completely(self):
        self.write_file("a.cc", "#include <map>\nint f(std::map<int, int> m) { return m[1]; }\n")
        self.assert_recordable("g++", "-O2", "-S", "a.cc", "-o", "-")

    @unittest.skipUnless(shutil.which("git"), "git is not installed")
    def test_git_is_unwound_completely(self):
        self.write_file("old", "".join(f"{i * i % 9973}\n" for i in range(100_000)))
        self.write_file("new", "".join(f"{i * i % 9973 + (i % 50 == 0)}\n" for i in range(100_000)))
        self.assert_recordable("sh", "-c", "git diff --no-index old new | git hash-object --stdin")

    @unittest.skipUnless(shutil.which("node"), "node is not installed")
    def test_node_is_unwound_completely(self):
        self.assert_recordable("node", "-e", NODE_SCRIPT)


if __name__ == "__main__":
    unittest.main()
