"""Runs one unittest file for CTest. usage: run_unittest.py FILE [UNITTEST_ARGUMENT...]

Prints "SKIPPED: test: reason" for each skipped test, which scripts/list-skips collects. Exits with
77, CTest's skip status, if every test was skipped, and with 1 if a test failed or there is none.
"""

import importlib
import sys
import unittest
from pathlib import Path

SKIP_STATUS = 77


def main():
    path = Path(sys.argv[1])
    sys.path[0] = str(path.parent)
    module = importlib.import_module(path.stem)
    result = unittest.main(module, argv=sys.argv[1:], exit=False).result
    for test, reason in result.skipped:
        print(f"SKIPPED: {test.id()}: {' '.join(reason.split())}")
    if not result.wasSuccessful() or not (result.testsRun or result.skipped):
        return 1
    # A skipped subtest, or a class that is skipped in setUpClass, is not counted in testsRun.
    skipped_count = sum(hasattr(test, "_testMethodName") and not hasattr(test, "test_case")
                        for test, _ in result.skipped)
    return SKIP_STATUS if skipped_count >= result.testsRun else 0


if __name__ == "__main__":
    sys.exit(main())
