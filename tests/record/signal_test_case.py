"""The base class of the tests that are specific to the signal back end."""

import subprocess

from record_test_case import NS_PER_MS, RecordTest


class SignalBackendTest(RecordTest):
    backend = "signal"

    def record_unchanged(self, *command, options=(), status=0, **run_options):
        """Asserts that `command` succeeds alone, and has the same output when it is recorded."""
        expected_output = subprocess.check_output(command, cwd=self.directory)
        result = self.record_program(
            *command, options=options, status=status, expect_no_stderr=not status, **run_options
        )
        self.assertEqual(result.stdout, expected_output)
        return result

    def assert_100_ms_sampled(self):
        """On a loaded machine a thread can miss many ticks, so the tolerance is wide."""
        self.assertAlmostEqual(
            self.get_function_totals("cpu")["use_100_ms"] / NS_PER_MS, 100, delta=60
        )
