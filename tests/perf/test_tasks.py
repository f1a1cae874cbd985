"""Tracking of processes, threads and mappings over time."""

import re
import subprocess
import unittest
from pathlib import Path

from perf_builder import (
    CONTEXT_KERNEL,
    FEATURE_BUILD_ID,
    MODE_KERNEL,
    PID,
    RECORD_BUILD_ID,
    Event,
    build_perf_pipe,
    pack_build_id,
)
from perf_test_case import CLOCK, PerfTest, generate_function

BASE, CHILD_PID = 0x400000, PID + 1
KERNEL_TEXT = 0xFFFFFFFF81000000


class MappingTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.old_library, self.symbols = self.link_library(
            "old",
            generate_function("old_head", size=0x4000) + generate_function("old_tail"),
            "-Wl,--build-id=0xaa11aa11aa11aa11",
        )
        self.new_library, symbols = self.link_library(
            "new", generate_function("new_code"), "-Wl,--build-id=0xbb22bb22bb22bb22"
        )
        self.assertEqual(symbols["new_code"], self.symbols["old_head"])
        self.pc = BASE + symbols["new_code"]

    def pack_library_mmap(self, time, path, **options):
        return CLOCK.pack_mmap(time, BASE, 0x10000, path, **options)

    def test_child_inherits_mappings_at_fork_time(self):
        path = self.write_recording(
            CLOCK.pack_comm(1, "parent"),
            self.pack_library_mmap(1, self.old_library),
            CLOCK.pack_fork(2, PID, CHILD_PID),
            self.pack_library_mmap(3, self.new_library),
            CLOCK.pack_sample(4, self.pc, pid=CHILD_PID),
        )
        self.assertEqual(self.get_self_weights(path, "--thread", "parent"), {"old_head": 1})

    def test_synthesized_fork_does_not_copy_mappings(self):
        path = self.write_recording(
            self.pack_library_mmap(0, self.old_library),
            CLOCK.pack_mmap(0, 0x1000, 0x1000, "/missing/parents"),
            self.pack_library_mmap(0, self.new_library, pid=CHILD_PID),
            CLOCK.pack_fork(0, PID, CHILD_PID),
            CLOCK.pack_sample(4, self.pc, 0x1010, pid=CHILD_PID),
        )
        self.assertEqual(self.get_self_weights(path), {"new_code": 1})
        self.assertNotIn("parents", self.get_top_weights(path, "--by", "module"))

    def test_exec_replaces_mappings_and_name(self):
        path = self.write_recording(
            CLOCK.pack_comm(1, "shell"),
            self.pack_library_mmap(1, self.old_library),
            CLOCK.pack_fork(2, PID, CHILD_PID),
            CLOCK.pack_sample(3, self.pc, pid=CHILD_PID),
            CLOCK.pack_comm(4, "tool", CHILD_PID, is_exec=True),
            CLOCK.pack_mmap(5, self.pc, 0x1000, self.new_library, self.pc - BASE, CHILD_PID),
            CLOCK.pack_sample(6, self.pc, BASE + self.symbols["old_tail"] + 1, pid=CHILD_PID),
        )
        self.assertEqual(self.get_self_weights(path, "--process", "shell"), {"old_head": 1})
        self.assertEqual(self.get_self_weights(path, "--process", "tool"), {"new_code": 1})
        self.assertNotIn("old_tail", self.get_top_weights(path))

    def test_later_mapping_replaces_only_its_range_from_its_time(self):
        tail, overlap_address = BASE + self.symbols["old_tail"], self.pc + 0x1000
        path = self.write_recording(
            self.pack_library_mmap(1, self.old_library),
            CLOCK.pack_sample(2, overlap_address),
            CLOCK.pack_mmap(3, overlap_address, 0x1000, self.new_library, self.pc - BASE),
            CLOCK.pack_sample(4, overlap_address),
            CLOCK.pack_sample(5, tail),
            CLOCK.pack_sample(6, self.pc),
        )
        self.assertEqual(self.get_self_weights(path), {"old_head": 2, "new_code": 1, "old_tail": 1})

    def test_untimed_mappings_apply_in_file_order(self):
        event = Event(sample_id_all=False)
        records = [
            event.pack_mmap(0, BASE, 0x10000, self.old_library),
            event.pack_sample(5, self.pc),
        ]
        records += [
            event.pack_mmap(0, BASE, 0x10000, self.new_library),
            event.pack_sample(9, self.pc),
        ]
        path = self.write_recording(*records, events=[event])
        self.assertEqual(self.get_self_weights(path), {"old_head": 1, "new_code": 1})

    def test_file_is_used_only_if_build_id_matches(self):
        sample = CLOCK.pack_sample(2, self.pc)
        for build_id, matches in (b"\xaa\x11" * 4, True), (b"\xaa\x12" * 4, False):
            build_id_entry, mmap_record = (
                pack_build_id(self.old_library, build_id),
                self.pack_library_mmap(1, self.old_library),
            )
            pipe_records = [
                pack_build_id(self.old_library, build_id, record_type=RECORD_BUILD_ID),
                mmap_record,
                sample,
            ]
            for write_input in (
                lambda: self.write_recording(
                    mmap_record, sample, features={FEATURE_BUILD_ID: build_id_entry}
                ),
                lambda: self.write_recording(
                    self.pack_library_mmap(1, self.old_library, build_id=build_id), sample
                ),
                lambda: self.write_file("pipe", build_perf_pipe([CLOCK], pipe_records)),
            ):
                path = write_input()
                self.assertEqual("old_head" in self.get_top_weights(path), matches)
                self.assertNotIn("no build ids", self.get_warnings(path))

    def test_non_pie_program_with_large_file_offset_is_symbolized(self):
        source = self.write_file("fixed.s", generate_function("_start") + generate_function("hot"))
        layout = "-Wl,-z,separate-code,-z,max-page-size=0x200000,-Ttext-segment=0x400000"
        subprocess.run(
            ["cc", "-static", "-no-pie", "-nostdlib", layout, source, "-o", "fixed"],
            cwd=self.directory,
            check=True,
        )
        mapping = CLOCK.pack_mmap(1, 0x600000, 0x1000, self.directory / "fixed", offset=0x200000)
        path = self.write_recording(
            mapping, CLOCK.pack_sample(2, 0x60003F), CLOCK.pack_sample(3, 0x600040)
        )
        self.assertEqual(self.get_self_weights(path), {"_start": 1, "hot": 1})

    def test_missing_build_ids_warn_once(self):
        path = self.write_recording(
            self.pack_library_mmap(1, self.old_library), CLOCK.pack_sample(2, self.pc)
        )
        self.assertIn("no build ids", self.get_warnings(path))
        self.assertEqual(self.run_command("top", path, path).stderr.count(b"no build ids"), 1)


class TaskNameTest(PerfTest):
    def test_names_with_spaces_and_brackets_are_preserved(self):
        names = "[ET_NET 0]", "Hashed wheel timer #1"
        records = [CLOCK.pack_mmap(0, 0x1000, 0x1000, "[JIT app cache]")]
        for tid, name in enumerate(names, CHILD_PID):
            records += [CLOCK.pack_comm(1, name, tid=tid), CLOCK.pack_sample(2, 0x1010, tid=tid)]
        path = self.write_recording(*records)
        for name in names:
            by_module = self.get_self_weights(path, "--thread", name, "--by", "module")
            self.assertEqual(by_module, {"[JIT app cache]": 1})

    def test_new_thread_inherits_name_of_creator(self):
        path = self.write_recording(
            CLOCK.pack_comm(1, "server"),
            CLOCK.pack_fork(2, PID, PID, CHILD_PID),
            CLOCK.pack_fork(2, PID, PID, CHILD_PID + 1),
            CLOCK.pack_comm(3, "worker", tid=CHILD_PID + 1),
            *(CLOCK.pack_sample(4, 0x10, tid=tid) for tid in (PID, CHILD_PID, CHILD_PID + 1)),
            CLOCK.pack_sample(4, 0x10, pid=0),
        )
        for option, name, count in (
            ("--thread", "server", 2),
            ("--thread", "worker", 1),
            ("--thread", "swapper", 1),
            ("--process", "server", 3),
        ):
            self.assertEqual(self.get_report("top", path, option, name)["total"], count)

    def test_sample_uses_names_valid_at_its_time(self):
        path = self.write_recording(
            CLOCK.pack_comm(1, "starting"),
            CLOCK.pack_fork(2, PID, PID, CHILD_PID),
            CLOCK.pack_sample(3, 0x10, tid=CHILD_PID),
            CLOCK.pack_comm(4, "reading", tid=CHILD_PID),
            *(CLOCK.pack_sample(time, 0x10, tid=CHILD_PID) for time in (5, 6)),
            CLOCK.pack_comm(7, "unsampled", tid=CHILD_PID),
            CLOCK.pack_comm(8, "writing", tid=CHILD_PID),
            CLOCK.pack_comm(7, "unsampled"),
            CLOCK.pack_comm(8, "serving"),
            *(CLOCK.pack_sample(time, 0x10, tid=CHILD_PID) for time in (9, 10, 11, 12)),
            CLOCK.pack_comm(13, "reading", tid=CHILD_PID),
            CLOCK.pack_sample(14, 0x10, tid=CHILD_PID),
            CLOCK.pack_fork(15, PID, PID, CHILD_PID),  # the tid is reused
            *(CLOCK.pack_sample(time, 0x10, tid=CHILD_PID) for time in (16, 17)),
        )
        threads = {"starting": 1, "reading": 3, "writing": 4, "serving": 2}
        processes = {"starting": 3, "serving": 7}
        merged = self.directory / "merged.stz"
        self.run_command("import", path, "-o", merged)
        content = subprocess.check_output(["zstd", "-dc", merged])
        self.assertEqual((b"writing" in content, b"unsampled" in content), (True, False))
        for file in path, merged:
            for dimension, number, counts in (
                ("thread", CHILD_PID, threads),
                ("process", PID, processes),
            ):
                rows = {f"{name} ({number})": count for name, count in counts.items()}
                self.assertEqual(self.get_self_weights(file, "--by", dimension), rows)
                for filter_value, count in (counts | rows | {str(number): 10}).items():
                    self.assertEqual(
                        self.get_report("top", file, f"--{dimension}", filter_value)["total"], count
                    )


class KernelTest(PerfTest):
    def pack_kernel_sample(self, *pcs):
        return CLOCK.pack_sample(5, pcs[0], mode=MODE_KERNEL, chain=[CONTEXT_KERNEL, *pcs])

    def test_mismatched_kernel_reports_offsets_and_reason(self):
        path = self.write_recording(
            CLOCK.pack_kernel_mmap(KERNEL_TEXT, 1 << 30, "[kernel.kallsyms]_text", KERNEL_TEXT),
            CLOCK.pack_kernel_mmap(KERNEL_TEXT + (1 << 29), 0x1000, "/missing/ext4.ko"),
            self.pack_kernel_sample(KERNEL_TEXT + 0x1230),
            self.pack_kernel_sample(KERNEL_TEXT + 0x4560),
            self.pack_kernel_sample(KERNEL_TEXT + (1 << 29) + 0x70),
            features={
                FEATURE_BUILD_ID: pack_build_id("[kernel.kallsyms]", b"\x77" * 20, MODE_KERNEL)
            },
        )
        offsets = sorted(
            name.rpartition("+")[2] for name in self.get_self_weights(path, "--by", "code")
        )
        self.assertEqual(offsets, ["0x1230", "0x4560", "0x70"])
        modules = self.get_report("info", path)["modules"]
        (kernel,) = (module for module in modules if module["build_id"] == "77" * 20)
        self.assertEqual((kernel["named"], kernel["unnamed"]), ("nothing", 2))
        self.assertTrue(kernel["reason"])

    def test_vdso_is_symbolized_if_kernel_build_id_matches(self):
        notes = Path("/sys/kernel/notes")
        note = rb"\x14\0\0\0\x03\0\0\0GNU\0(.{20})"
        build_id_match = notes.exists() and re.search(note, notes.read_bytes(), re.DOTALL)
        if not build_id_match or "[vdso]" not in Path("/proc/self/maps").read_text():
            self.skipTest("the kernel has no build id or no vdso")
        address_64, address_32 = 0x7F0000000000, 0xF7000000
        for build_id, address, is_symbolized in (
            (build_id_match[1], address_64, True),
            (build_id_match[1], address_32, False),
            (b"\x77" * 20, address_64, False),
        ):
            kernel = KERNEL_TEXT, 1 << 30, "[kernel.kallsyms]_text", KERNEL_TEXT
            path = self.write_recording(
                CLOCK.pack_mmap(0, *kernel, misc=MODE_KERNEL, build_id=build_id),
                CLOCK.pack_mmap(0, address, 0x2000, "[vdso]"),
                CLOCK.pack_sample(1, address + 0x10),
            )
            (vdso,) = (
                module
                for module in self.get_report("info", path)["modules"]
                if module["path"] == "[vdso]"
            )
            self.assertEqual(vdso["named"] != "nothing", is_symbolized)

    def test_hidden_kernel_addresses_warn(self):
        path = self.write_recording(
            CLOCK.pack_kernel_mmap(0, 2**64 - 1, "[kernel.kallsyms]_text"),
            self.pack_kernel_sample(KERNEL_TEXT + 0x1230),
        )
        self.assertEqual(self.get_self_weights(path, "--by", "module"), {"[kernel]": 1})
        self.assertIn("kptr_restrict", self.get_warnings(path))

    def test_bpf_program_is_symbolized_by_time(self):
        address = KERNEL_TEXT + 0x1000
        path = self.write_recording(
            CLOCK.pack_kernel_mmap(KERNEL_TEXT, 1 << 30, "[kernel.kallsyms]_text", KERNEL_TEXT),
            CLOCK.pack_ksymbol(0, address, 0x100, "bpf_prog_first"),
            CLOCK.pack_ksymbol(9, address, 0x100, "bpf_prog_second"),
            self.pack_kernel_sample(address + 8),
        )
        self.assertEqual(self.get_self_weights(path), {"bpf_prog_first": 1})


if __name__ == "__main__":
    unittest.main()
