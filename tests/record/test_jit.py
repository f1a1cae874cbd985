"""Tests the names of generated code, and the hints that say how to get them."""

import platform
import shutil
import unittest
from pathlib import Path

from record_test_case import RecordTest

NODE_SCRIPT = """
function hotLoop() {
    let sum = 0;
    for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) % 1000003;
    return sum;
}
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 500000) hotLoop();
console.log(process.pid);
"""


class JitTest(RecordTest):
    def get_top_text(self):
        return " ".join(self.run_command("top", "run.stz").stdout.decode().split())


@unittest.skipUnless(shutil.which("node"), "node is not installed")
class NodeTest(JitTest):
    def record_node(self, *flags):
        """Returns the share of the CPU time whose leaf is hotLoop."""
        self.write_file("app.js", NODE_SCRIPT)
        pid = int(self.record_program("node", *flags, "app.js", expect_no_stderr=False).stdout)
        if "--perf-basic-prof" in flags:
            Path(f"/tmp/perf-{pid}.map").unlink()
        report = self.get_report("top", "run.stz")
        hot_weight = sum(row["self"] for row in report["rows"] if "hotLoop" in row["name"])
        return hot_weight / report["total"]

    def test_perf_map_and_jitdump_give_names(self):
        for flag in ("--perf-basic-prof", "--perf-prof"):
            with self.subTest(flag):
                self.assertGreater(self.record_node(flag), 0.4)
                self.assertNotIn("Hint", self.get_top_text())

    def test_unnamed_code_gets_hint(self):
        self.assertEqual(self.record_node(), 0)
        self.assertIn("run node with --perf-basic-prof", self.get_top_text())


@unittest.skipUnless(platform.machine() == "x86_64", "the trampoline is x86-64 code")
class PythonTest(JitTest):
    def test_trampoline_is_unwound_and_interpreter_gets_hint(self):
        self.record_program(self.compile_program("trampoline.c"), "call_through_trampoline")
        self.assertIn("-X perf", self.get_top_text())
        self.assert_cpu_time(self.get_function_totals("cpu"), "call_through_trampoline", 100)


if __name__ == "__main__":
    unittest.main()
