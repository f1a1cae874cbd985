"""Sample contents: optional fields, events, periods, and each way of recording a stack."""

import platform
import random
import unittest

import perf_builder as perf
from perf_builder import (
    CONTEXT_KERNEL,
    CONTEXT_USER,
    MODE_KERNEL,
    PID,
    DEFAULT_FIELDS,
    Event,
    pack_words,
)
from perf_test_case import CLOCK, PerfTest, generate_function

CYCLES = Event("cycles", perf.TYPE_HARDWARE, 0, 11, DEFAULT_FIELDS | perf.ID)
MISSES = Event("cache-misses", perf.TYPE_HARDWARE, 3, 12, DEFAULT_FIELDS | perf.ID)
DUMMY = Event("dummy", perf.TYPE_SOFTWARE, 9, 13, DEFAULT_FIELDS | perf.ID)


def get_pcs(sample):
    return [int(frame["pc"], 16) for frame in sample["stack"]]


class SampleFieldTest(PerfTest):
    def test_random_field_combinations_are_decoded(self):
        """Each event gets a random sample_type and one sample, whose tid is the event id."""
        rng = random.Random(5)
        events = [
            Event(
                f"e{id}",
                id=id,
                fields=rng.getrandbits(16) & ~perf.STACK_USER
                | (perf.IDENTIFIER | perf.IP | perf.TID),
                period=7,
                read_format=rng.getrandbits(5),
                branch_sample_type=rng.getrandbits(3) << 17,
                register_mask=0b101,
            )
            for id in range(1, 61)
        ]
        records = [
            event.pack_sample(
                event.id * 10,
                0x10,
                0x20,
                tid=event.id,
                period=9,
                cpu=3,
                counts={event.id: 9},
                branches=[(1, 2)] * 3,
                registers=[4, 5],
            )
            for event in events
        ]
        samples = self.get_samples(self.write_recording(*records, events=events))
        self.assertEqual(sorted(int(sample["tid"]) for sample in samples), list(range(1, 61)))
        for sample in samples:
            event = events[int(sample["tid"]) - 1]
            has_field, group_with_ids = event.fields.__and__, perf.READ_GROUP | perf.READ_ID
            has_group_counters = (
                has_field(perf.READ) and event.read_format & group_with_ids == group_with_ids
            )
            with self.subTest(event=event):
                self.assertEqual(
                    get_pcs(sample), [0x10, 0x20] if has_field(perf.CALLCHAIN) else [0x10]
                )
                self.assertEqual(
                    int(sample.get("clock_time", 0)), event.id * 10 if has_field(perf.TIME) else 0
                )
                self.assertEqual(sample.get("cpu"), 3 if has_field(perf.CPU) else None)
                amount = int(sample["values"][event.name])
                self.assertEqual(amount, 9 if has_field(perf.PERIOD) or has_group_counters else 7)

    def test_info_reports_lost_and_throttled_counts(self):
        path = self.write_recording(
            CLOCK.pack_sample(1, 0x10),
            CLOCK.pack_lost(2, 30),
            CLOCK.pack_lost(3, 10),
            CLOCK.pack_lost_samples(4, 2),
            CLOCK.pack_throttle(5),
            CLOCK.pack_lost_samples(0, 45),  # perf's final total, including the 40
            CLOCK.pack_lost_samples(0, 900, misc=1 << 15),  # dropped by a filter: not a loss
        )
        info = self.get_report("info", path)
        self.assertEqual((info["lost_samples"], info["throttled"]), (47, 1))


class EventTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.write_page_map("f", "g")

    def test_event_with_varying_period_is_default_value(self):
        records = CYCLES.pack_sample(1, 0x1000, period=1), CYCLES.pack_sample(2, 0x2000, period=999)
        path = self.write_recording(*records, events=[CYCLES])
        self.assertEqual(self.get_self_weights(path), {"f": 1, "g": 999})
        self.assertEqual(self.get_self_weights(path, "--value", "samples"), {"f": 1, "g": 1})
        self.assertEqual(
            self.get_value_totals(path), {"samples": (2, "count"), "cycles": (1000, "count")}
        )

    def test_constant_clock_with_dummy_event_defaults_to_samples(self):
        clock = Event(fields=DUMMY.fields)
        path = self.write_recording(clock.pack_sample(1, 0x1000), events=[DUMMY, clock])
        self.assertEqual(self.get_report("top", path)["value"], "samples")
        self.assertEqual(self.get_value_totals(path)["cpu-clock"], (1000, "nanoseconds"))

    def test_clock_is_default_value_only_above_variation_threshold(self):
        for event, first_period, value in (
            (CLOCK, 3000, "samples"),
            (CLOCK, 30_000, "cpu-clock"),
            (CYCLES, 3000, "cycles"),
        ):
            periods = [first_period] + [1000] * 500
            records = (event.pack_sample(1, 0x1000, period=period) for period in periods)
            path = self.write_recording(*records, events=[event])
            self.assertEqual(self.get_report("top", path)["value"], value)

    def test_each_event_has_separate_value_type_and_label(self):
        records = MISSES.pack_sample(1, 0x2000, period=5), CYCLES.pack_sample(2, 0x1000, period=70)
        path = self.write_recording(*records, events=[DUMMY, CYCLES, MISSES])
        self.assertEqual(self.get_self_weights(path), {"f": 70})
        self.assertEqual(self.get_self_weights(path, "--value", "cache-misses"), {"g": 5})
        label_filter = "--value", "samples", "--label", "event=cache-misses"
        self.assertEqual(self.get_self_weights(path, *label_filter), {"g": 1})

    def test_duplicate_names_get_suffixes_and_excess_events_keep_labels(self):
        events = [Event("probe", id=id, fields=CYCLES.fields) for id in range(1, 101)]
        path = self.write_recording(
            *(event.pack_sample(event.id, 0x1000) for event in events), events=events
        )
        self.assertEqual(self.get_value_totals(path)["probe#2"], (1000, "nanoseconds"))
        label_filter = "--value", "samples", "--label", "event=probe#100"
        self.assertEqual(self.get_self_weights(path, *label_filter), {"f": 1})

    def test_group_member_amount_is_counter_delta(self):
        leader = Event(
            "cycles", perf.TYPE_HARDWARE, 0, 11, CYCLES.fields | perf.READ, read_format=31
        )
        path = self.write_recording(
            leader.pack_sample(1, 0x1000, counts={11: 1000, 12: 4}),
            leader.pack_sample(2, 0x2000, counts={11: 2100, 12: 54}),
            events=[leader, MISSES],
        )
        self.assertEqual(self.get_self_weights(path), {"f": 1000, "g": 1100})
        self.assertEqual(self.get_self_weights(path, "--value", "cache-misses"), {"f": 4, "g": 50})


class CallChainTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.write_page_map("a", "b", "c", "d")

    def test_only_return_addresses_are_decremented_for_lookup(self):
        chain = [CONTEXT_KERNEL, 0x4000, 0x4000, CONTEXT_USER, 0x2000, 0x2000, 0]
        path = self.write_recording(CLOCK.pack_sample(1, 0x4000, mode=MODE_KERNEL, chain=chain))
        self.assertEqual(self.get_stacks(path), {"a;b;c;d": 1})

    def test_leaf_frame_is_sample_ip(self):
        path = self.write_recording(
            CLOCK.pack_sample(1, 0x3010, chain=[CONTEXT_USER, 0x2010, 0x1010]),
            CLOCK.pack_sample(2, 0x4010, chain=[CONTEXT_USER, 0x2010, 0x1010], mode=MODE_KERNEL),
            CLOCK.pack_sample(3, 0x2010, chain=[]),
        )
        self.assertEqual(self.get_stacks(path), {"a;c": 1, "a;b;d": 1, "b": 1})

    def test_chain_at_max_stack_is_truncated(self):
        event = Event(max_stack=2)
        records = event.pack_sample(1, 0x2010, 0x1010), event.pack_sample(2, 0x3010)
        path = self.write_recording(*records, events=[event])
        self.assertEqual(self.get_stacks(path), {"[Truncated];a;b": 1, "c": 1})

    def test_guest_frames_and_missing_deferred_chain_warn(self):
        path = self.write_recording(
            CLOCK.pack_sample(
                1,
                0x1010,
                mode=MODE_KERNEL,
                chain=[CONTEXT_KERNEL, 0x1010, perf.CONTEXT_USER_DEFERRED, 0x2010],
            ),
            CLOCK.pack_sample(2, 0x3010, mode=perf.MODE_GUEST_KERNEL, chain=[]),
        )
        self.assertEqual(self.get_stacks(path), {"[Truncated];a": 1, "[No stack]": 1})
        self.assertRegex(self.get_warnings(path), "virtual machines.*deferred")

    def test_branch_records_form_stack_only_in_call_stack_mode(self):
        for branch_type, stack in (perf.BRANCH_CALL_STACK, "a;b;c"), (perf.BRANCH_HW_INDEX, "c"):
            event = Event(fields=DEFAULT_FIELDS | perf.BRANCH_STACK, branch_sample_type=branch_type)
            sample = event.pack_sample(1, 0x3010, branches=[(0x2000, 0x3000), (0x1000, 0x2000)])
            self.assertEqual(
                self.get_stacks(self.write_recording(sample, events=[event])), {stack: 1}
            )

    def test_branch_records_complete_only_a_chain_that_reaches_user_space(self):
        event = Event(
            fields=DEFAULT_FIELDS | perf.BRANCH_STACK,
            branch_sample_type=perf.BRANCH_CALL_STACK,
            max_stack=2,
        )
        for chain, stack in (
            ([CONTEXT_KERNEL, 0x4010, 0x3010], "[Truncated];a;b;c;d"),
            ([CONTEXT_KERNEL, 0x4010, CONTEXT_USER, 0x2010], "a;b;d"),
        ):
            sample = event.pack_sample(
                1, 0x4010, mode=MODE_KERNEL, chain=chain, branches=[(0x1000, 0x2000)]
            )
            self.assertEqual(
                self.get_stacks(self.write_recording(sample, events=[event])), {stack: 1}
            )

    def test_full_branch_records_give_truncated_stack(self):
        event = Event(
            fields=DEFAULT_FIELDS | perf.BRANCH_STACK, branch_sample_type=perf.BRANCH_CALL_STACK
        )
        one = (1).to_bytes(4, "little")
        capabilities = one + perf.pack_sized_string("branches") + perf.pack_sized_string("8")
        for capacity, features in (
            (32, {}),
            (8, {perf.FEATURE_CPU_PMU_CAPS: capabilities}),
            (8, {perf.FEATURE_PMU_CAPS: one + capabilities + perf.pack_sized_string("cpu_core")}),
        ):
            records = (
                event.pack_sample(1, 0x2010, branches=[(0x1000, 0x2000)] * count)
                for count in (capacity - 1, capacity)
            )
            self.assertEqual(
                self.get_stacks(self.write_recording(*records, events=[event], features=features)),
                {"a;" * (capacity - 1) + "b": 1, "[Truncated];" + "a;" * capacity + "b": 1},
            )

    def test_arm_sample_stores_link_register(self):
        for machine, abi, link_register in ("aarch64", 2, 30), ("armv7l", 1, 14):
            event = Event(fields=DEFAULT_FIELDS | perf.REGS_USER, register_mask=1 << link_register)
            sample = event.pack_sample(1, 0x3010, 0x1010, registers=[0x2010], abi=abi)
            (sample,) = self.get_samples(
                self.write_recording(sample, events=[event], machine=machine)
            )
            self.assertEqual(int(sample["lr"], 16), 0x2010)


@unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 assembler")
class DwarfUnwindingTest(PerfTest):
    """The CFA of `middle` is based on bx, which checks the perf to DWARF register mapping."""

    BASE, SP = 0x400000, 0x7000
    FIELDS = (
        DEFAULT_FIELDS | perf.READ | perf.RAW | perf.BRANCH_STACK | perf.REGS_USER | perf.STACK_USER
    )

    def write_stack_recording(self, bits, stack_words=3, machine="x86_64", mask=0xFF0FFF, **sample):
        """Writes one sample in start;middle;leaf, whose stack copy has `stack_words` words."""
        size, prefix = bits // 8, "r" if bits == 64 else "e"
        assembly = (
            generate_function("leaf")
            + generate_function("middle", f".cfi_def_cfa %{prefix}bx, {size}")
            + generate_function("start", f".cfi_undefined %{prefix}ip")
        )
        path, symbols = self.link_library("lib.so", assembly, f"-m{bits}")
        leaf, middle, start = (self.BASE + symbols[f] + 8 for f in ("leaf", "middle", "start"))
        stack = b"".join(word.to_bytes(size, "little") for word in [middle, 1, start][:stack_words])
        registers = [0, self.SP + 2 * size, 0, 0, 0, 0, 0, self.SP, leaf] + [0] * 11
        event = Event(fields=self.FIELDS, register_mask=mask, read_format=perf.READ_LOST)
        sample = {"ip": leaf, "chain": [], "stack": perf.pad_to_word(stack), **sample}
        return self.write_recording(
            event.pack_mmap(0, self.BASE, 0x10000, path),
            event.pack_sample(1, registers=registers, abi=bits // 32, **sample),
            events=[event],
            machine=machine,
        )

    def test_64_and_32_bit_stacks_unwind(self):
        for bits in 64, 32:
            self.assertEqual(
                self.get_stacks(self.write_stack_recording(bits)), {"start;middle;leaf": 1}
            )

    def test_register_mask_identifies_missing_architecture(self):
        self.assertEqual(
            self.get_stacks(self.write_stack_recording(64, machine="")), {"start;middle;leaf": 1}
        )

    def test_short_stack_copy_gives_truncated_stack(self):
        self.assertEqual(
            self.get_stacks(self.write_stack_recording(64, 2)), {"[Truncated];middle;leaf": 1}
        )

    def test_kernel_frames_are_callees_of_unwound_frames(self):
        self.write_page_map("handler", "entry", pid=PID)
        path = self.write_stack_recording(
            64, ip=0x1010, mode=MODE_KERNEL, chain=[CONTEXT_KERNEL, 0x1010, 0x2010]
        )
        self.assertEqual(self.get_stacks(path), {"start;middle;leaf;entry;handler": 1})

    def test_unsupported_architecture_warns_and_truncates(self):
        path = self.write_stack_recording(32, machine="riscv32", mask=0xFFFFF)
        self.assertEqual(self.get_stacks(path), {"[Truncated];leaf": 1})
        self.assertIn("not unwound", self.get_warnings(path))

    def test_import_does_not_store_stack_copy(self):
        self.run_command(
            "import", self.write_stack_recording(64, stack=pack_words(1, 2) * 2000), "-o", "out.stz"
        )
        (sample,) = self.get_samples("out.stz")
        self.assertFalse(sample.get("stack_words"))


if __name__ == "__main__":
    unittest.main()
