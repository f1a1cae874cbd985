"""Symbolization of generated code from perf maps and jitdumps."""

import collections
import gzip
import os
import random
import struct
import unittest

from perf_builder import (
    CLOCK_MONOTONIC,
    JIT_CODE_DEBUG_INFO,
    PID,
    Event,
    build_jitdump,
    pack_jit_lines,
    pack_jit_load,
    pack_jit_move,
    pack_jit_record,
)
from perf_test_case import CLOCK, PerfTest, generate_function

MAP_NAME = f"perf-{PID}.map"
ANONYMOUS_MMAP = CLOCK.pack_mmap(0, 0x1000, 0x100000, "//anon")


class JitTest(PerfTest):
    def count_samples_by_code(self, path, *arguments):
        """Returns {(code name, is guessed): sample count} for generated code."""
        counts = collections.Counter()
        for row in self.get_report("top", path, "--by", "code", *arguments)["rows"]:
            if row["kind"] == "managed":
                counts[row["name"], row.get("guessed", False)] += row["self"]
        return counts


class PerfMapTest(JitTest):
    def test_last_entry_is_used_and_marked_guessed_if_names_differ(self):
        self.write_file(MAP_NAME, "1000 100 old\n1000 80 new fn\n2000 10 same\n2000 20 same\n")
        path = self.write_recording(*(CLOCK.pack_sample(1, pc) for pc in (0x107F, 0x1080, 0x2000)))
        expected = {("new fn", True): 1, ("old", False): 1, ("same", False): 1}
        self.assertEqual(self.count_samples_by_code(path), expected)
        self.assertEqual(self.get_report("info", path)["guessed"], 1)

    def test_dart_names_are_those_of_vm_service(self):
        expected_names = {
            "JumpToFrame": "JumpToFrame",
            "[Stub] Allocate Cart_Item": "[Stub] Allocate Cart_Item",
            "::_sixty": "sixty",
            "*::_sixty": "sixty",
            "::_sixty_sixty": "sixty (tear-off)",
            "::_add_one": "add_one",
            "::_add_one_inner": "add_one.inner",
            "*::_add_one_inner_<anonymous closure>": "add_one.inner.<anonymous closure>",
            "dart.async__Future@5048458__complete@5048458": "_Future._complete",
            "dart._compact_hash___Map&_HashBase@3099033_[]=": "__Map&_HashBase.[]=",
            "my_app.shop_::__load@21": "_load",
            "Cart_get__size@21": "Cart._size",
            "Cart_set_size": "Cart.size=",
            "Cart_dyn_add": "Cart.add",
            "Cart_Cart.": "new Cart",
            "Cart_Cart._empty@21": "new Cart._empty",
            "_Cart@21__Cart@21._new@21_<anonymous closure>": "new _Cart._new.<anonymous closure>",
            "::_Numbers|twice": "Numbers.twice",
        }
        pcs = range(0x1000, 0x1000 + len(expected_names))
        lines = [f"{pc:x} 1 {name}\n" for pc, name in zip(pcs, expected_names)]
        path = self.write_recording(*(CLOCK.pack_sample(1, pc) for pc in pcs))
        self.write_file(MAP_NAME, "".join(lines))
        self.assertEqual(self.get_self_weights(path), collections.Counter(expected_names.values()))
        self.assertEqual(self.count_samples_by_code(path)["*sixty", False], 1)
        self.write_file(MAP_NAME, "".join(lines[1:]))
        self.assertIn("Cart_set_size", self.get_self_weights(path))

    def test_random_maps_match_linear_search(self):
        rng = random.Random(23)
        for count in 1, 7, 40, 300:
            lines = [
                (rng.randrange(1, 2000), rng.randrange(60), f"f{rng.randrange(9)}")
                for _ in range(count)
            ]
            self.write_file(MAP_NAME, "".join("%x %x %s\n" % line for line in lines))
            expected = collections.Counter()
            for pc in range(2100):
                if names := [name for start, size, name in lines if start <= pc < start + size]:
                    expected[names[-1], len(set(names)) > 1] += 1
            path = self.write_recording(*(CLOCK.pack_sample(1, pc) for pc in range(2100)))
            self.assertEqual(self.count_samples_by_code(path), expected)

    def test_map_with_bom_utf16_or_gzip_is_read(self):
        path = self.write_recording(CLOCK.pack_sample(1, 0x1000), CLOCK.pack_sample(1, 0x2000))
        text = "0x0000000000001000 0x10 int Main.run(int, int)\r\n\r\n2000 10 größe"
        for encoded in (
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
            gzip.compress(text.encode()),
        ):
            self.write_file(MAP_NAME, encoded)
            self.assertEqual(self.get_self_weights(path), {"int Main.run(int, int)": 1, "größe": 1})
            self.assertEqual(self.get_warnings(path), "")

    def test_only_malformed_lines_are_skipped(self):
        self.write_file(MAP_NAME, "junk\n-1 10 negative\n1000 10 good\n2000")
        path = self.write_recording(CLOCK.pack_sample(1, 0x1000))
        self.assertEqual(self.get_self_weights(path), {"good": 1})
        self.assertIn("could not be read", self.get_warnings(path))

    def test_map_in_input_directory_overrides_symfs(self):
        path = self.write_recording(ANONYMOUS_MMAP, CLOCK.pack_sample(1, 0x1000))
        self.assertIn("perf-PID.map", self.get_warnings(path))
        (self.directory / "root/tmp").mkdir(parents=True)
        self.write_file(f"root/tmp/{MAP_NAME}", "1000 10 in tmp\n")
        self.assertEqual(self.get_self_weights(path, "--symfs", "root"), {"in tmp": 1})
        self.write_file(MAP_NAME, "1000 10 in input directory\n")
        self.assertEqual(self.get_self_weights(path, "--symfs", "root"), {"in input directory": 1})

    def test_mapped_file_overrides_map_entry(self):
        self.write_file(MAP_NAME, "1000 10 builtin\n")
        path = self.write_recording(
            CLOCK.pack_mmap(0, 0x1000, 0x1000, "/missing/vm"), CLOCK.pack_sample(1, 0x1000)
        )
        self.assertEqual(self.get_self_weights(path, "--by", "module"), {"vm": 1})

    def test_later_file_mapping_replaces_generated_code(self):
        self.write_file(MAP_NAME, "1000 100 generated\n")
        path = self.write_recording(
            ANONYMOUS_MMAP,
            CLOCK.pack_sample(1, 0x1000),
            CLOCK.pack_mmap(2, 0x1080, 0x1000, "/missing/plugin"),
            CLOCK.pack_sample(3, 0x1090),
        )
        self.assertEqual(self.get_self_weights(path), {"generated": 1, "plugin+0x10": 1})

    def test_alternating_file_and_anonymous_mappings_resolve_by_time(self):
        self.write_file(MAP_NAME, "1000 100 generated\n")
        file, anonymous = "/missing/plugin", "//anon"
        for mapped_paths in (file, anonymous), (anonymous, file), (anonymous, file, anonymous):
            records, expected = [], collections.Counter()
            for number, path in enumerate(mapped_paths, 1):
                records.append(CLOCK.pack_mmap(10 * number, 0x1000, 0x1000, path))
                records += [CLOCK.pack_sample(10 * number + 1, 0x1010)] * number
                expected["plugin+0x10" if path == file else "generated"] += number
            with self.subTest(mapped_paths):
                self.assertEqual(self.get_self_weights(self.write_recording(*records)), expected)

    def test_forked_child_uses_map_of_parent(self):
        self.write_file(MAP_NAME, "1000 10 inherited\n")
        records = (
            ANONYMOUS_MMAP,
            CLOCK.pack_fork(1, PID, PID + 1),
            CLOCK.pack_sample(2, 0x1000, pid=PID + 1),
        )
        self.assertEqual(self.get_self_weights(self.write_recording(*records)), {"inherited": 1})

    def test_only_sampled_code_is_stored(self):
        rng = random.Random(1)
        lines = (f"{0x1000 + 16 * i:x} 10 {rng.getrandbits(128):x}\n" for i in range(5000))
        self.write_file(MAP_NAME, "".join(lines))
        self.run_command(
            "import", self.write_recording(CLOCK.pack_sample(1, 0x1000)), "-o", "out.stz"
        )
        self.assertLess((self.directory / "out.stz").stat().st_size, 2000)


class LineTableTest(JitTest):
    def count_samples_by_line(self, *entries, padding=0):
        """Samples a code at 0x1000 with the line table `entries`, at offsets 0, 0x10 and 0x20."""
        records = pack_jit_lines(1, 0x1000, *entries), pack_jit_load(1, 0x1000, 0x40, "f", 1)
        self.write_file(f"jit-{PID}.dump", build_jitdump(*records, padding=padding))
        event = Event(clock_id=CLOCK_MONOTONIC)
        path = self.write_recording(
            event.pack_mmap(1, 0x900000, 0x1000, f"/absent/jit-{PID}.dump"),
            *(event.pack_sample(2, pc) for pc in (0x1000, 0x100F, 0x1010, 0x103F)),
            events=[event],
        )
        rows = self.get_report("top", path, "--by", "line")["rows"]
        return {(row.get("file", ""), row.get("line", 0)): row["self"] for row in rows}

    def test_entry_applies_up_to_next_one(self):
        expected = {("a.js", 3): 2, ("a.js", 4): 1, ("b.js", 9): 1}
        for bias, padding in ((0, 0), (0x40, 0xDEADBEEF)):  # the second is V8's
            entries = [(0x1000 + bias, 3, b"a.js"), (0x1010 + bias, 4, b"\xff"),
                       (0x1020 + bias, 9, b"b.js")]
            self.assertEqual(self.count_samples_by_line(*entries, padding=padding), expected)

    def test_table_with_nul_in_file_name_is_ignored(self):
        entries = [(address, 3, b"\1\0" + bytes(30)) for address in (0x1000, 0x1010)]
        self.assertEqual(self.count_samples_by_line(*entries), {("", 0): 4})


class JitdumpTest(JitTest):
    DUMP = build_jitdump(
        pack_jit_load(10, 0x1000, 0x100, "old", 1),
        pack_jit_record(JIT_CODE_DEBUG_INFO, 15, bytes(200_000)),
        pack_jit_load(20, 0x1000, 0x80, "new fn", 2),
        pack_jit_move(30, 0x1000, 0x5000, 0x80, 2),
    )

    def write_jit_recording(self, dump, clock_id=CLOCK_MONOTONIC):
        self.write_file("jit-7.dump", dump)
        event = Event(clock_id=clock_id)
        marker_mmap = event.pack_mmap(1, 0x900000, 0x1000, "/missing/jit-7.dump")
        samples = (5, 0x1010), (19, 0x1010), (20, 0x1010), (25, 0x1090), (29, 0x5000), (31, 0x5000)
        return self.write_recording(
            marker_mmap, *(event.pack_sample(*sample) for sample in samples), events=[event]
        )

    def test_sample_resolves_to_code_loaded_at_its_time(self):
        self.write_file(MAP_NAME, "1000 100 from the map\n")
        path = self.write_jit_recording(self.DUMP)
        self.assertEqual(
            self.count_samples_by_code(path), {("old", False): 2, ("new fn", False): 2}
        )

    def test_timestamps_are_ignored_without_monotonic_clock(self):
        path = self.write_jit_recording(self.DUMP, clock_id=None)
        expected = {("new fn", True): 3, ("old", False): 1, ("new fn", False): 2}
        self.assertEqual(self.count_samples_by_code(path), expected)
        self.assertIn("-k mono", self.get_warnings(path))

    def test_truncated_jitdump_keeps_complete_records(self):
        path = self.write_jit_recording(self.DUMP[:1000])
        self.assertEqual(self.count_samples_by_code(path), {("old", False): 3})
        self.assertIn("could not be read", self.get_warnings(path))


class DartExecutableTest(PerfTest):
    def write_executable_recording(self):
        """Records a sample in the runtime and one in the snapshot of the executable `app`."""
        runtime, runtime_symbols = self.link_library("runtime", generate_function("collect"))
        snapshot, snapshot_symbols = self.link_library("snapshot", generate_function("parse"))
        offset = 0x100000
        trailer = struct.pack("<2Q", offset, 0xF6F6DCDC)
        content = runtime.read_bytes().ljust(offset, b"\0") + snapshot.read_bytes() + trailer
        path = self.write_file("app", content)
        return self.write_recording(
            CLOCK.pack_mmap(0, 0x400000, 0x20000, path),
            CLOCK.pack_mmap(0, 0x800000, 0x20000, path, offset=offset),
            CLOCK.pack_sample(1, 0x400000 + runtime_symbols["collect"]),
            CLOCK.pack_sample(2, 0x800000 + snapshot_symbols["parse"]),
        )

    def test_snapshot_modified_after_recording_supplies_no_names(self):
        path = self.write_executable_recording()
        os.utime(path, (1000, 1000))
        self.assertNotIn("parse", self.get_self_weights(path))

    def test_runtime_and_appended_snapshot_are_both_symbolized(self):
        path = self.write_executable_recording()
        self.assertEqual(self.get_self_weights(path), {"collect": 1, "parse": 1})
        (self.directory / "debug").mkdir()
        (self.directory / "app").rename(self.directory / "debug/app")
        self.assertEqual(
            self.get_self_weights(path, "--debug-dir", "debug"), {"collect": 1, "parse": 1}
        )


if __name__ == "__main__":
    unittest.main()
