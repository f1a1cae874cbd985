"""Wall-clock values from context-switch records. The expected times are sums of the timestamps."""

import unittest

from perf_builder import DEFAULT_FIELDS, IDENTIFIER, PID, TYPE_HARDWARE, Event
from perf_test_case import PerfTest

FIELDS = DEFAULT_FIELDS | IDENTIFIER
CLOCK = Event(fields=FIELDS, context_switch=True)
SWITCHES = Event("context-switches", config=3, id=12, fields=FIELDS, period=1)
WORK, LOCK, READ = 0x1000, 0x2000, 0x3000
MS = 1_000_000


def pack_wait(start_time, end_time, pc=None, is_preempted=False):
    """Returns the records of an interval off the CPU, with a switch sample at `pc` if given."""
    records = [SWITCHES.pack_sample(start_time, pc, period=1)] if pc else []
    return b"".join([
        *records, CLOCK.pack_switch_out(start_time, is_preempted), CLOCK.pack_switch_in(end_time)
    ])


class SwitchTest(PerfTest):
    def write_thread(self, end_time, *records, events=(CLOCK, SWITCHES)):
        """Writes a recording of one thread that starts at 1000."""
        self.write_page_map("work", "lock", "read")
        return self.write_recording(
            CLOCK.pack_comm(1000, "app", is_exec=True), *records, CLOCK.pack_exit(end_time),
            events=events,
        )

    def test_waits_are_weighted_by_time_and_not_by_count(self):
        path = self.write_thread(
            20_000,
            CLOCK.pack_sample(2000, WORK),
            pack_wait(2000, 12_000, LOCK),
            pack_wait(12_000, 13_000, READ),
            pack_wait(13_000, 15_000, READ),
            pack_wait(15_000, 18_000, WORK, is_preempted=True),
            CLOCK.pack_sample(19_000, WORK),
        )
        self.assertEqual(
            self.get_stacks(path), {"lock": 10_000, "read": 3000, "work": 5000, "[Unsampled]": 1000}
        )
        self.assertEqual(
            self.get_stacks(path, "--value", "off_cpu"),
            {"lock": 10_000, "read": 3000, "work": 3000},
        )
        self.assertEqual(self.get_stacks(path, "--label", "state=runnable"), {"work": 3000})
        totals = self.get_value_totals(path)
        self.assertEqual((totals["samples"][0], totals["cpu-clock"][0]), (6, 2000))

    def test_waits_without_stacks_keep_cpu_default(self):
        path = self.write_thread(
            9000, CLOCK.pack_sample(2000, WORK), pack_wait(2000, 9000), events=[CLOCK]
        )
        self.assertEqual(self.get_stacks(path), {"work": 1})
        self.assertEqual(
            self.get_stacks(path, "--value", "wall"), {"work": 1000, "[Unsampled wait]": 7000}
        )

    def test_cycles_sample_gets_running_time_since_previous_sample(self):
        cycles = Event("cycles", TYPE_HARDWARE, fields=FIELDS, context_switch=True)
        path = self.write_thread(
            9000, pack_wait(1500, 8000, LOCK), cycles.pack_sample(9000, WORK, period=77),
            events=[cycles, SWITCHES],
        )
        self.assertEqual(self.get_stacks(path), {"work": 1500, "lock": 6500})

    def test_time_window_gets_its_part_of_long_wait(self):
        other_process = [CLOCK.pack_sample(i * 100 * MS, 0, pid=PID + 1) for i in range(1, 10)]
        path = self.write_thread(1000 * MS, pack_wait(1000, 1000 * MS, LOCK), *other_process)
        self.assertAlmostEqual(
            self.get_stacks(path, "--to", "550ms")["lock"], 500 * MS, delta=100 * MS
        )

    def test_interval_with_lost_records_is_not_attributed(self):
        path = self.write_thread(
            9000, SWITCHES.pack_sample(1000, LOCK, period=1), CLOCK.pack_switch_out(1000),
            CLOCK.pack_lost(5000, 3), CLOCK.pack_switch_in(6000), pack_wait(6000, 9000, READ),
        )
        self.assertEqual(self.get_stacks(path), {"read": 3000})
        self.assertIn("context switches or mappings were lost", self.get_warnings(path))


if __name__ == "__main__":
    unittest.main()
