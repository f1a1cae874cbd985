"""Runs the recipes of docs/dart.md with a real Dart SDK."""

import os
import re
import shutil
import signal
import subprocess
import unittest

from support.command import BUILD, ROOT, CommandTest

PAGE = (ROOT / "docs/dart.md").read_text()


def get_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


@unittest.skipUnless(
    all(map(shutil.which, ["dart", "dartaotruntime", "jq"])), "no Dart SDK or jq"
)
class RecipeTest(CommandTest):
    def run_recipes(self):
        for program in get_code_blocks("dart"):
            self.write_file(program.split()[1], program)
        environment = dict(
            os.environ,
            PATH=f"{BUILD}:{os.environ['PATH']}",
            HOME=str(self.directory),
            DASH__SUPPRESS_ANALYTICS="true",
        )
        shell = subprocess.Popen(
            ["bash", "-ec", "".join(get_code_blocks("bash"))],
            cwd=self.directory,
            env=environment,
            start_new_session=True,
        )
        try:
            self.assertEqual(shell.wait(timeout=240), 0)
        except BaseException:
            os.killpg(shell.pid, signal.SIGKILL)
            raise

    def test_recipes_find_hot_function_line_and_allocation_site(self):
        self.run_recipes()
        main, worker = (
            self.get_top_weights("app.stz", "--kind", "cpu", "--isolate", name)
            for name in ("main", "worker")
        )
        self.assertIn("fib", worker)
        self.assertNotIn("LoadWait", main)
        for rows in main, self.get_top_weights("app.pftrace"):
            self.assertGreater(rows["fib"][0], 0.9 * rows["fib"][1])
            self.assertGreater(rows["placeOrder"][1], 0.2 * rows["fib"][1])
        lines = self.get_report("top", "--by", "line", "app.pftrace")["rows"]
        self.assertIn("app.dart:9", lines[0]["name"])
        orders = self.get_top_weights("--class", "Order", "app.stz")
        order_count = re.search(r"(\d+) orders", (self.directory / "app.log").read_text())[1]
        self.assertEqual(orders["placeOrder"][0], int(order_count))


if __name__ == "__main__":
    unittest.main()
