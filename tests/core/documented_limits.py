"""The table in docs/reliability.md lists exactly the limits of limits.h."""

import re
import unittest

from support.command import ROOT

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def read_defined_limits():
    text = (ROOT / "include/sampletrie/limits.h").read_text().replace("\\\n", "")
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    names = {"INT32_MAX": 2**31 - 1, "INT64_C": int, "UINT64_C": int}
    for name, expression in re.findall(r"^#define (STZ_\w+) (.+)", text, flags=re.M):
        yield name, eval(expression, names)


def read_documented_limits():
    text = (ROOT / "docs/reliability.md").read_text()
    for value, name in re.findall(r"\| ([^|]+) \| `(STZ_\w+)` \|", text):
        if power := re.fullmatch(r"2\^(\d+) - 1", value):
            yield name, 2 ** int(power[1]) - 1
        else:
            number, _, unit = value.replace(",", "").partition(" ")
            yield name, int(number) * UNITS[unit]


class Limits(unittest.TestCase):
    def test_documented_limits_match_header(self):
        self.maxDiff = None
        defined = dict(read_defined_limits())
        self.assertIn("STZ_MAX_STACK_DEPTH", defined)
        self.assertEqual(dict(read_documented_limits()), defined)


if __name__ == "__main__":
    unittest.main()
