"""Which file names a mapping that has no build id, and text that is copied to anonymous memory."""

import fcntl
import os
import shutil
import struct
import subprocess
import unittest

from perf_builder import (
    FEATURE_BUILD_ID,
    PID,
    RECORD_COMPRESSED,
    build_perf_pipe,
    pack_build_id,
    pack_compressed_records,
    pack_words,
)
from perf_test_case import CLOCK, PerfTest, generate_function

BASE, HUGE_PAGE_SIZE = 0x400000, 0x200000
SECOND = 10**9
FEATURE_SAMPLE_TIME, FEATURE_CLOCK_DATA = 21, 29
FS_IOC_GETVERSION = 0x80087601
NEW_BUILD_ID = b"\xbb\x22" * 4


def read_inode(path):
    """Returns the inode fields of an MMAP2 record. The generation is 0 where there is none."""
    status = path.stat()
    with open(path, "rb") as file:
        try:
            generation = struct.unpack("<I4x", fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)))[0]
        except OSError:
            generation = 0
    return os.major(status.st_dev), os.minor(status.st_dev), status.st_ino, generation


def read_creation_time(path):
    """Returns the birth time of `path` in nanoseconds, which os.stat does not provide."""
    return int(subprocess.check_output(["stat", "-c", "%.9W", path]).replace(b".", b""))


def set_modification_time(path, nanoseconds):
    os.utime(path, ns=(nanoseconds, nanoseconds))


class FileIdentityTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.library, symbols = self.link_library(
            "library", generate_function("old_code"), "-Wl,--build-id=0xaa11aa11aa11aa11"
        )
        self.rebuilt, _ = self.link_library(
            "rebuilt", generate_function("new_code"), f"-Wl,--build-id=0x{NEW_BUILD_ID.hex()}"
        )
        self.pc, self.inode = BASE + symbols["old_code"], read_inode(self.library)
        self.unnamed = f"library+{symbols['old_code']:#x}"

    def pack_run(self, inode, time=1):
        """Returns the records of a mapping of the library, and of one sample in it."""
        mapping = CLOCK.pack_mmap(time, BASE, 0x10000, self.library, inode=inode)
        return mapping + CLOCK.pack_sample(time + 1, self.pc)

    def overwrite_library(self, modification_time):
        shutil.copyfile(self.rebuilt, self.library)
        set_modification_time(self.library, modification_time)

    def assert_unverified(self, path, *options):
        self.assertEqual(self.get_self_weights(path, *options), {"old_code": 1})
        (module,) = self.get_report("info", path, *options)["modules"]
        self.assertEqual((module["unverified"], module["build_id"]), (True, ""))

    def assert_rejected(self, path, reason):
        self.assertEqual(self.get_self_weights(path), {self.unnamed: 1})
        (module,) = self.get_report("info", path)["modules"]
        self.assertEqual((module["unverified"], module["build_id"]), (False, ""))
        self.assertIn(reason, module["reason"])

    def test_unchanged_file_is_used_but_unverified(self):
        records = self.pack_run(self.inode)
        self.assert_unverified(self.write_recording(records))
        self.assert_unverified(self.write_file("pipe", build_perf_pipe([CLOCK], [records])))
        path = self.write_recording(*pack_compressed_records(records, RECORD_COMPRESSED, 1000))
        self.assert_unverified(path)
        self.assertEqual(self.get_self_weights("-", input=path.read_bytes()), {"old_code": 1})
        text = self.run_command("info", path).stdout.decode()
        self.assertIn(str(self.library), text.partition("Unverified files")[2])

    def test_other_inode_on_same_device_is_rejected(self):
        path = self.write_recording(self.pack_run(self.inode))
        self.rebuilt.replace(self.library)  # its modification time precedes the recording
        self.assert_rejected(path, "inode number")

    def test_generation_is_compared_only_if_both_are_nonzero(self):
        *device_and_number, generation = self.inode
        self.assert_unverified(self.write_recording(self.pack_run((*device_and_number, 0))))
        path = self.write_recording(self.pack_run((*device_and_number, generation // 2 + 1)))
        if generation > 2:
            self.assert_rejected(path, "generation")
        else:
            self.assert_unverified(path)

    def test_overlayfs_mounts_of_one_file_are_one_module(self):
        runs = [self.pack_run((0, 70000 + mount, 5 + mount, 0), 10 * mount) for mount in (1, 2)]
        path = self.write_recording(*runs)
        self.assertEqual(self.get_self_weights(path), {"old_code": 2})
        self.assertEqual(len(self.get_report("info", path)["modules"]), 1)

    def test_file_overwritten_in_place_after_recording_is_rejected(self):
        for inode in self.inode, (0, 70000, 5, 0), (0, 0, 0, 0):
            path = self.write_recording(self.pack_run(inode))
            self.overwrite_library(path.stat().st_mtime_ns + SECOND)
            self.assert_rejected(path, "modified after")
            with open(path, "rb") as file:
                self.assertEqual(self.get_self_weights("-", stdin=file), {self.unnamed: 1})

    def test_recording_time_truncated_to_seconds_rejects_nothing(self):
        path = self.write_recording(self.pack_run(self.inode))
        set_modification_time(path, 1000 * SECOND)
        set_modification_time(self.library, 1000 * SECOND + SECOND // 2)
        self.assert_unverified(path)

    def test_supplied_file_serves_despite_being_newer(self):
        path = self.write_recording(self.pack_run(self.inode))
        copy = self.directory / "root" / self.library.relative_to("/")
        copy.parent.mkdir(parents=True)
        shutil.copyfile(self.library, copy)
        self.overwrite_library(path.stat().st_mtime_ns + SECOND)
        set_modification_time(copy, path.stat().st_mtime_ns + SECOND)
        self.assert_unverified(path, "--symfs", "root")
        self.assert_unverified(path, "--debug-dir", copy.parent)

    def test_recorded_build_id_overrides_inode_and_time(self):
        features = {FEATURE_BUILD_ID: pack_build_id(self.library, NEW_BUILD_ID)}
        path = self.write_recording(self.pack_run(self.inode), features=features)
        self.rebuilt.replace(self.library)
        set_modification_time(self.library, path.stat().st_mtime_ns + SECOND)
        self.assertEqual(self.get_self_weights(path), {"new_code": 1})
        self.assertFalse(self.get_report("info", path)["modules"][0]["unverified"])

    def test_rebuilt_dart_snapshot_is_rejected_despite_build_id_of_runtime(self):
        offset = 1 << 20
        trailer = pack_words(offset, 0xF6F6DCDC)
        content = self.rebuilt.read_bytes().ljust(offset, b"\0") + self.library.read_bytes()
        executable = self.write_file("app.exe", content + trailer)
        path = self.write_recording(
            CLOCK.pack_mmap(1, BASE, 0x10000, executable, offset, build_id=NEW_BUILD_ID),
            CLOCK.pack_sample(2, self.pc),
        )
        self.assert_unverified(path)
        set_modification_time(executable, path.stat().st_mtime_ns + 2 * SECOND)
        self.assertNotIn("old_code", self.get_self_weights(path))

    def test_file_overwritten_during_recording_names_only_later_mappings(self):
        start = self.library.stat().st_mtime_ns + 1000 * SECOND + 1
        runs = self.pack_run(self.inode, SECOND), self.pack_run(self.inode, 20 * SECOND)
        self.overwrite_library(start + 10 * SECOND)
        for features in [
            {FEATURE_SAMPLE_TIME: pack_words(SECOND + 1, 20 * SECOND + 1)},
            {FEATURE_CLOCK_DATA: struct.pack("<IIQQ", 1, 1, start, 0)},
        ]:
            path = self.write_recording(*runs, features=features)
            set_modification_time(path, start + 21 * SECOND)
            self.assertEqual(self.get_self_weights(path), {self.unnamed: 1, "new_code": 1})

    def write_overlapping_recording(self, runs, modification_time, overhead=SECOND):
        """Writes a recording during which the library is overwritten, without a reference clock.

        `runs` has the start and exit time of each process. All times are in milliseconds from the
        creation of the recording's file, which is last written `overhead` after the last exit.
        """
        records = []
        for pid, (start, end) in enumerate(runs, PID):
            start, end = (start + 1) * 10**6, end * 10**6
            records += [
                CLOCK.pack_mmap(start, BASE, 0x10000, self.library, inode=self.inode, pid=pid),
                CLOCK.pack_sample(start + 1, self.pc, pid=pid),
                CLOCK.pack_exit(end, pid),
            ]
        path = self.write_recording(*records)
        creation_time = read_creation_time(path)
        self.overwrite_library(creation_time + modification_time * 10**6)
        set_modification_time(path, creation_time + end + overhead)
        return path

    def test_run_that_ended_before_overwrite_is_unnamed_without_clock(self):
        path = self.write_overlapping_recording([(0, 500), (510, 1010)], 700)
        self.assertEqual(self.get_self_weights(path), {self.unnamed: 1, "new_code": 1})
        self.assertIn("during the recording", self.run_command("info", path).stdout.decode())
        self.assertEqual(self.get_self_weights(path, "--symfs", "/"), {"new_code": 2})

    def test_only_run_is_unnamed_if_overwrite_follows_it_by_more_than_startup(self):
        path = self.write_overlapping_recording([(0, 500)], 2000, overhead=2 * SECOND)
        self.assertEqual(self.get_self_weights(path), {self.unnamed: 1})

    def test_pipe_recording_is_dated_by_its_last_record(self):
        runs = self.pack_run(self.inode, SECOND), self.pack_run(self.inode, 20 * SECOND)
        path = self.write_file("pipe", build_perf_pipe([CLOCK], [b"".join(runs)]))
        start = path.stat().st_mtime_ns + 1000 * SECOND
        self.overwrite_library(start + 10 * SECOND)
        set_modification_time(path, start + 21 * SECOND)
        self.assertEqual(self.get_self_weights(path), {self.unnamed: 1, "new_code": 1})

    def test_run_that_outlasts_write_is_named(self):
        path = self.write_overlapping_recording([(0, 900), (910, 1810)], 300)
        self.assertEqual(self.get_self_weights(path), {"new_code": 2})

    def test_short_run_after_write_is_named(self):
        path = self.write_overlapping_recording([(0, 100)], 300)
        self.assertEqual(self.get_self_weights(path), {"new_code": 1})

    def test_creation_time_of_reused_recording_file_is_no_evidence(self):
        path = self.write_overlapping_recording([(0, 500), (510, 1010)], 5000, 60 * SECOND)
        self.assertEqual(self.get_self_weights(path), {"new_code": 2})

    def test_build_id_read_after_replacement_does_not_verify_earlier_mapping(self):
        runs = self.pack_run(self.inode), self.pack_run(read_inode(self.rebuilt), 10)
        features = {FEATURE_BUILD_ID: pack_build_id(self.library, NEW_BUILD_ID)}
        path = self.write_recording(*runs, features=features)
        start = path.stat().st_mtime_ns
        self.rebuilt.replace(self.library)
        set_modification_time(self.library, start + SECOND)
        set_modification_time(path, start + 2 * SECOND)
        self.assertEqual(self.get_self_weights(path), {self.unnamed: 1, "new_code": 1})


class RemappedTextTest(PerfTest):
    def setUp(self):
        super().setUp()
        self.binary, symbols = self.link_library(
            "binary", generate_function("hot", size=HUGE_PAGE_SIZE + 0x1000)
        )
        self.offset = symbols["hot"]
        self.start_records = [
            CLOCK.pack_comm(1, "program", is_exec=True),
            CLOCK.pack_mmap(2, BASE, 0x2000, self.binary, self.offset),
        ]

    def test_anonymous_copy_of_executable_keeps_names(self):
        self.write_file(f"perf-{PID}.map", f"{BASE + 0x2000:x} 1000 generated\n")
        for name in "//anon", "/anon_hugepage (deleted)", "/dev/hugepages/tmp (deleted)":
            path = self.write_recording(
                *self.start_records,
                CLOCK.pack_fork(3, PID, PID + 1),
                CLOCK.pack_mmap(4, BASE, 0x3000, name),
                CLOCK.pack_mmap(4, BASE + 0x1000, 0x1000, name, pid=PID + 1),
                CLOCK.pack_sample(5, BASE + 0x1000),
                CLOCK.pack_sample(6, BASE + 0x1000, pid=PID + 1),
                CLOCK.pack_sample(7, BASE + 0x2000),
            )
            self.assertEqual(self.get_self_weights(path), {"hot": 2, "generated": 1})

    def test_address_in_no_mapping_is_not_reported_as_generated_code(self):
        path = self.write_recording(
            *self.start_records,
            CLOCK.pack_mmap(3, 8 * BASE, 0x1000, "//anon"),
            CLOCK.pack_mmap(4, BASE, 0x2000, "//anon"),
            CLOCK.pack_sample(5, BASE),
            CLOCK.pack_sample(6, 16 * BASE),
        )
        self.assertNotIn("JIT", self.get_warnings(path))

    def test_library_keeps_names_only_under_whole_huge_pages(self):
        address = 8 * HUGE_PAGE_SIZE
        for size, is_named in (HUGE_PAGE_SIZE, True), (0x1000, False):
            path = self.write_recording(
                *self.start_records,
                CLOCK.pack_mmap(3, address, HUGE_PAGE_SIZE + 0x1000, self.binary, self.offset),
                CLOCK.pack_mmap(4, address, size, "//anon"),
                CLOCK.pack_sample(5, address),
            )
            self.assertEqual("hot" in self.get_self_weights(path), is_named)

    def test_text_remapped_before_recording_keeps_names(self):
        path = self.write_recording(
            CLOCK.pack_mmap(0, BASE - 0x1000, 0x1000, self.binary, self.offset),
            CLOCK.pack_mmap(0, BASE, HUGE_PAGE_SIZE, "//anon"),
            CLOCK.pack_sample(5, BASE + 0x8000),
        )
        self.assertEqual(self.get_self_weights(path), {"hot": 1})


if __name__ == "__main__":
    unittest.main()
