"""Recordings with several events or PMUs, off-CPU samples, deferred chains and untimed events."""

import perf_builder as perf
from perf_builder import (
    CONTEXT_KERNEL,
    CONTEXT_USER,
    CONTEXT_USER_DEFERRED,
    DEFAULT_FIELDS,
    FINISHED_ROUND,
    MODE_KERNEL,
    PID,
    TYPE_HARDWARE,
    TYPE_SOFTWARE,
    Event,
    pack_words,
)
from perf_test_case import CLOCK, PerfTest, generate_function

FIELDS = DEFAULT_FIELDS | perf.IDENTIFIER
TYPE_RAW, CONFIG_PAGE_FAULTS, CONFIG_BPF_OUTPUT = 4, 2, 10
OFF_CPU_SUMMARY_TIME = 2**64 - 2**32


def create_events(*names):
    """Returns raw events, which only their names identify."""
    return [Event(name, TYPE_RAW, 7, id, FIELDS) for id, name in enumerate(names, 1)]


class ValueSelectionTest(PerfTest):
    def write_events(self, events):
        """Writes one sample for each event. The Nth has the period 10^N and the Nth function."""
        self.write_page_map("a", "b", "c", "d")
        records = (
            event.pack_sample(index, 0x1000 * index, period=10**index)
            for index, event in enumerate(events, 1)
        )
        return self.write_recording(*records, events=events)

    def test_event_on_several_pmus_is_one_value_with_pmu_label(self):
        for pattern, pmus, value in (
            ("{}/cycles/P", ("cpu_atom", "cpu_core"), "cycles:P"),
            ("{}/cycles:Pu/", ("cpu_atom", "cpu_core"), "cycles:Pu"),
            ("{}/cycles/", ("armv8_cortex_a53", "armv8_cortex_a72"), "cycles"),
            ("{}/cpu_cycles/u", ("armv8_pmuv3_0", "armv9_cortex_x2"), "cpu_cycles:u"),
            ("{}/cycles/", ("apple_icestorm_pmu", "apple_firestorm_pmu"), "cycles"),
        ):
            with self.subTest(pmus=pmus, pattern=pattern):
                path = self.write_events(create_events(*map(pattern.format, pmus)))
                self.assertEqual(
                    self.get_value_totals(path), {"samples": (2, "count"), value: (110, "count")}
                )
                self.assertEqual(self.get_self_weights(path), {"a": 10, "b": 100})
                self.assertEqual(
                    self.get_self_weights(path, "--label", f"pmu={pmus[1]}"), {"b": 100}
                )

    def test_pmu_in_config_merges_events_with_equal_or_missing_names(self):
        for name in "cycles", "":
            events = [Event(name, TYPE_HARDWARE, pmu << 32, pmu, FIELDS) for pmu in (8, 9)]
            path = self.write_events(events)
            self.assertEqual(self.get_value_totals(path)["cycles"], (110, "count"))
            self.assertEqual(self.get_self_weights(path, "--label", "pmu=type-8"), {"a": 10})

    def test_repeated_event_is_merged_across_pmus_once_per_occurrence(self):
        path = self.write_events(create_events(*["cpu_atom/cycles/", "cpu_core/cycles/"] * 2))
        totals = self.get_value_totals(path)
        self.assertEqual((totals["cycles"][0], totals["cycles#3"][0]), (110, 11_000))

    def test_events_of_unrelated_pmus_stay_separate(self):
        names = "ibs_op/cnt=1/", "ibs_fetch/cnt=1/", "cpu_cycles/period=9/"
        self.assertEqual(
            set(self.get_value_totals(self.write_events(create_events(*names)))),
            {"samples", *names},
        )

    def test_default_value_is_first_clock_or_cycles_event(self):
        for names, expected in (
            (("page-faults", "cpu-clock:u", "cycles"), "cpu-clock:u"),
            (("instructions", "ref-cycles", "cpu/cycles,period=9/P"), "cpu/cycles,period=9/P"),
            (("instructions", "cpu_clk_unhalted.thread"), "cpu_clk_unhalted.thread"),
            (("cpu_core/branches/", "cpu_core/cycles/"), "cycles"),
            (("cycles-t", "task-clock"), "task-clock"),
            (("page-faults", "instructions"), "page-faults"),
        ):
            path = self.write_events(create_events(*names))
            self.assertEqual(self.get_report("top", path)["value"], expected)

    def test_clock_after_more_events_than_value_types_is_default(self):
        events = create_events(*(f"probe{index}" for index in range(70)), "cpu-clock")
        records = (event.pack_sample(event.id, 0x1000) for event in events)
        path = self.write_recording(*records, events=events)
        self.assertEqual(self.get_report("top", path)["value"], "cpu-clock")


class ExcludedSampleTest(PerfTest):
    WARNING = "summing cycles excludes 3 samples that have only other values: faults, switches"

    def setUp(self):
        super().setUp()
        self.write_page_map("a")
        faults, cycles, switches = events = create_events("faults", "cycles", "switches")
        self.path = self.write_recording(
            faults.pack_sample(0, 0x1000),
            faults.pack_sample(1000, 0x1000, tid=PID + 1),
            cycles.pack_sample(2000, 0x1000),
            switches.pack_sample(3000, 0x1000),
            events=events,
        )

    def test_every_report_warns_and_lists_excluded_values_in_json(self):
        expected = {"records": 3, "values": ["faults", "switches"]}
        for command in ["top"], ["tree"], ["callers", "a"], ["timeline"]:
            with self.subTest(command=command):
                self.assertIn(self.WARNING, self.run_command(*command, self.path).stderr.decode())
                self.assertEqual(self.get_report(*command, self.path)["excluded"], expected)
        report = self.get_report("diff", self.path, self.path)
        self.assertEqual((report["old"]["excluded"], report["new"]["excluded"]), (expected,) * 2)
        warnings = self.run_command("diff", self.path, self.path).stderr.decode()
        self.assertEqual(warnings.count(self.WARNING), 2)

    def test_single_value_export_and_viewer_warn(self):
        process = self.run_command("export", self.path, "-o", "out.folded")
        self.assertIn(self.WARNING, process.stderr.decode())
        self.run_command("export", self.path, "-o", "out.html")
        self.assertIn(self.WARNING, (self.directory / "out.html").read_text())
        self.run_command("export", self.path, "--base", self.path, "-o", "diff.html")
        self.assertIn(f"In the base, {self.WARNING}", (self.directory / "diff.html").read_text())

    def test_only_samples_that_match_the_filters_are_counted(self):
        for options, expected in (
            (("--from", "1.5us"), {"records": 1, "values": ["switches"]}),
            (("--thread", PID + 1), {"records": 1, "values": ["faults"]}),
            (("--value", "faults", "--to", "2us"), {"records": 1, "values": ["cycles"]}),
            (("--label", "event=cycles"), None),
            (("--value", "samples"), None),
        ):
            with self.subTest(options=options):
                report = self.get_report("top", self.path, *options)
                self.assertEqual(report.get("excluded"), expected)


class DeferredChainTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.write_page_map("main", "read", "write", "kernel")

    def pack_kernel_sample(self, time, cookie, period, tid=PID):
        chain = [CONTEXT_KERNEL, 0x4010, CONTEXT_USER_DEFERRED, cookie]
        return CLOCK.pack_sample(
            time, 0x4010, mode=MODE_KERNEL, chain=chain, period=period, tid=tid
        )

    def test_chain_is_joined_to_all_samples_with_its_cookie(self):
        path = self.write_recording(
            self.pack_kernel_sample(1, 7, period=1),
            self.pack_kernel_sample(2, 8, period=10, tid=PID + 1),
            FINISHED_ROUND,
            self.pack_kernel_sample(3, 7, period=100),
            CLOCK.pack_deferred_chain(4, 8, 0x3010, 0x1010, pid=PID + 1),
            CLOCK.pack_deferred_chain(5, 7, CONTEXT_USER, 0x2010, 0x1010),
            CLOCK.pack_sample(6, 0x2010, chain=[CONTEXT_USER_DEFERRED, 9], period=1000),
            CLOCK.pack_deferred_chain(7, 9, CONTEXT_USER, 0x2010, 0x1010),
        )
        self.assertEqual(
            self.get_stacks(path),
            {"main;read;kernel": 101, "main;write;kernel": 10, "main;read": 1000},
        )
        self.assertNotIn("deferred", self.get_warnings(path))

    def test_sample_whose_chain_is_missing_is_truncated(self):
        path = self.write_recording(
            self.pack_kernel_sample(1, 7, period=1),
            self.pack_kernel_sample(2, 8, period=10),
            CLOCK.pack_deferred_chain(3, 8, 0x1010),
            self.pack_kernel_sample(4, 9, period=100),
            CLOCK.pack_deferred_chain(5, 6, 0x2010),
        )
        self.assertEqual(self.get_stacks(path), {"[Truncated];kernel": 101, "main;kernel": 10})
        self.assertIn("deferred user stacks are missing", self.get_warnings(path))

    def test_chain_longer_than_its_record_is_malformed(self):
        record = CLOCK.pack_sideband_record(
            perf.RECORD_CALLCHAIN_DEFERRED, pack_words(7, 2**61 + 1, 0x1010), 2
        )
        path = self.write_recording(self.pack_kernel_sample(1, 7, period=1), record)
        self.assertIn("1 malformed record", self.expect_error("top", path, status=3))


class UntimedSampleTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.libraries = {
            name: self.link_library(f"{name}.so", generate_function(name))
            for name in ("first", "second")
        }

    def pack_library_mmap(self, event, time, name, address):
        """Maps the function `name` at `address`."""
        path, offsets = self.libraries[name]
        return event.pack_mmap(time, address, 0x1000, path, offsets[name])

    def test_off_cpu_samples_are_a_symbolized_value_in_nanoseconds(self):
        cycles = Event("cycles", TYPE_HARDWARE, 0, 1, FIELDS)
        off_cpu = Event("offcpu-time", TYPE_SOFTWARE, CONFIG_BPF_OUTPUT, 2, FIELDS)
        path = self.write_recording(
            cycles.pack_comm(4, "app", is_exec=True),
            self.pack_library_mmap(cycles, 5, "first", 0x10000),
            cycles.pack_sample(6, 0x10010),
            self.pack_library_mmap(cycles, 7, "second", 0x10000),
            off_cpu.pack_sample(OFF_CPU_SUMMARY_TIME, 0x10010, period=300),
            off_cpu.pack_sample(OFF_CPU_SUMMARY_TIME + 1, 0x10020, period=400),
            events=[cycles, off_cpu],
        )
        self.assertEqual(self.get_value_totals(path)["offcpu-time"], (700, "nanoseconds"))
        self.assertEqual(self.get_self_weights(path), {"first": 1000})
        self.assertEqual(self.get_self_weights(path, "--value", "offcpu-time"), {"second": 700})
        for dimension in "thread", "process":
            rows = self.get_report("top", path, "--value", "samples", "--by", dimension)["rows"]
            self.assertEqual([(row["name"], row["self"]) for row in rows], [(f"app ({PID})", 3)])

    def test_off_cpu_raw_data_replaces_thread_period_and_chain(self):
        off_cpu = Event("offcpu-time", TYPE_SOFTWARE, CONFIG_BPF_OUTPUT, 2, FIELDS | perf.RAW)
        raw_data = perf.pack_u32_pair(PID, PID + 1)
        raw_data += pack_words(500, 3, CONTEXT_USER, 0x10010, 0x20010, 0) + bytes(4)
        path = self.write_recording(
            self.pack_library_mmap(off_cpu, 1, "first", 0x10000),
            self.pack_library_mmap(off_cpu, 2, "second", 0x20000),
            *(
                off_cpu.pack_sample(time, 0, pid=0, period=1, mode=MODE_KERNEL, raw_data=raw_data)
                for time in (3, OFF_CPU_SUMMARY_TIME)
            ),
            events=[off_cpu],
        )
        self.assertEqual(self.get_stacks(path, "--thread", PID + 1), {"second;first": 1000})

    def test_untimed_event_is_symbolized_whichever_event_tracks_mappings(self):
        untimed = Event("cpu-clock", id=1, fields=FIELDS & ~perf.TIME)
        timed = Event("page-faults", TYPE_SOFTWARE, CONFIG_PAGE_FAULTS, 2, FIELDS)
        for events in (untimed, timed), (timed, untimed):
            path = self.write_recording(
                timed.pack_sample(10, 0x50000, period=1),
                FINISHED_ROUND,
                timed.pack_sample(40, 0x10010, period=20),
                untimed.pack_sample(0, 0x10010, period=300),
                events[0].pack_comm(20, "app", is_exec=True),
                self.pack_library_mmap(events[0], 30, "first", 0x10000),
                untimed.pack_sample(0, 0x10010, period=400),
                FINISHED_ROUND,
                self.pack_library_mmap(events[0], 50, "second", 0x20000),
                untimed.pack_sample(0, 0x20010, period=5),
                events=events,
            )
            self.assertEqual(self.get_self_weights(path), {"first": 700, "second": 5})
            self.assertEqual(self.get_self_weights(path, "--value", "page-faults")["first"], 20)
