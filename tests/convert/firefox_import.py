"""Tests the import of the Firefox Profiler's Gecko and processed formats."""

import json
import re
import shutil
import subprocess
import unittest

from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared

STRINGS = ["main", "work", "/src/app.js"]
WEIGHTS = {"main": (2, 7), "work": (5, 5), "[No stack]": (8, 8)}
PROGRAM = "int counter;\nvoid work(void) { counter++; }\nint main(void) { work(); }\n"


def make_thread(**samples):
    """Returns a thread of version 49, with samples in: work, main, work, and no stack."""
    return {
        "name": "encoder",
        "processName": "app",
        "pid": "7",
        "tid": 12,
        "stringArray": STRINGS,
        "funcTable": {
            "name": [0, 1],
            "isJS": [False, True],
            "fileName": [None, 2],
            "lineNumber": [None, 9],
        },
        "frameTable": {"func": [0, 1, 1], "line": [None, 10, 12], "address": [-1, -1, -1]},
        "stackTable": {"frame": [0, 1, 2], "prefix": [None, 0, 0]},
        "samples": {
            "weightType": "samples",
            "stack": [1, 0, 2, None],
            "time": [10, 10.5, 12, 16],
            "weight": [1, 2, 4, 8],
            "threadCPUDelta": [None, 30, 500, 0],
            **samples,
        },
    }


def make_processed(*threads, version=49, **members):
    meta = {"preprocessedProfileVersion": version, "sampleUnits": {"threadCPUDelta": "µs"}}
    return {"meta": meta, **members, "threads": threads}


def make_gecko(locations, start_time=1000, pid=1, **members):
    """Returns a profile with one sample for each of `locations`, under the frame `main`."""
    indices = range(1, len(locations) + 1)
    thread = {
        "name": "GeckoMain",
        "pid": pid,
        "tid": pid,
        "stringTable": ["main", *locations],
        "frameTable": {
            "data": [[0], *([index, {"types": []}, 5] for index in indices)],
            "schema": {"location": 0, "optimizations": 1, "line": 2},
        },
        "stackTable": {
            "schema": {"prefix": 0, "frame": 1},
            "data": [[None, 0], *([0, index] for index in indices)],
        },
        "samples": {"schema": {"time": 0, "stack": 1}, "data": [[i, i] for i in indices]},
    }
    return {"meta": {"version": 19, "startTime": start_time}, "threads": [thread], **members}


class FirefoxImportTest(CommandTest):
    def write_document(self, document):
        return self.write_file("in", json.dumps(document))

    def list_samples(self, path):
        output = self.run_command("export", path, "--format", "samples", "-o", "-").stdout
        return [json.loads(line) for line in output.splitlines()]

    def get_line_weights(self, path):
        rows = self.get_report("top", path, "--by", "line")["rows"]
        return {(row["file"], row["line"]): row["self"] for row in rows if row.get("line")}

    def test_processed_profile_keeps_weights_times_threads_and_lines(self):
        path = self.write_document(make_processed(make_thread()))
        self.assertEqual(self.get_top_weights(path, "--thread", "encoder"), WEIGHTS)
        self.assertEqual(self.get_top_weights(path, "--value", "cpu")["main"], (30000, 530000))
        expected_lines = {("/src/app.js", 10): 1, ("/src/app.js", 12): 4}
        self.assertEqual(self.get_line_weights(path), expected_lines)
        samples = self.list_samples(path)
        self.assertEqual([sample["time"] for sample in samples], [0, 500000, 2000000, 6000000])
        self.assertEqual([samples[0][key] for key in ["process", "pid", "tid"]], ["app", 7, 12])

    def test_shared_tables_deltas_offsets_and_flags_give_the_same_samples(self):
        thread = make_thread(time=None, timeDeltas=[10, 0.5, 1.5, 4])
        for key in ["stringArray", "funcTable", "frameTable", "stackTable"]:
            del thread[key]
        shared = {
            "stringArray": STRINGS,
            "sources": {"filename": [2]},
            "funcTable": {"name": [0, 1], "flags": [0, 25], "source": [0, 0], "lineNumber": [0, 9]},
            "frameTable": {"func": [0, 1, 1], "flags": [0, 16, 16], "line": [0, 10, 12]},
            "stackTable": {"frame": [0, 1, 2], "prefixOffset": [0, 1, 2]},
        }
        expected = self.list_samples(self.write_document(make_processed(make_thread())))
        document = make_processed(thread, version=75, shared=shared)
        path = self.write_file("in", json.dumps(dict(reversed(document.items())), indent=1))
        self.assertEqual(self.list_samples(path), expected)
        self.assertEqual(len(self.get_line_weights(path)), 2)

    def test_weight_type_selects_value_type(self):
        for weight_type, value, expected in [
            ("tracing-ms", "wall", -1250000),
            ("bytes", "space", -1.25),
            ("samples", "samples", -1.25),
        ]:
            thread = make_thread(weightType=weight_type, weight=[0.25, 0, -1.5, 0])
            path = self.write_document(make_processed(thread))
            self.assertEqual(self.get_top_weights(path)["work"][0], expected)
            self.assertEqual(self.get_top_weights(path, "--value", value)["work"][0], expected)

    def test_threads_with_a_reused_tid_stay_distinct(self):
        second = {**make_thread(), "name": "second", "tid": "12.1"}
        path = self.write_document(make_processed(make_thread(), second))
        for name in ["encoder", "second"]:
            self.assertEqual(self.get_top_weights(path, "--thread", name), WEIGHTS)

    def test_gecko_locations_are_split(self):
        expected = {
            "get (file:///my%20app.js:3:7)[2]": ("get", "/my app.js", 3),
            "load (loader.js -> resource://b.js:80)": ("load", "resource://b.js", 80),
            "https://host/c.js:1:1": ("(anonymous)", "https://host/c.js", 1),
            "f(int) (in libxul.so) + 12": ("f(int)", "", 0),
            "Reflow http://host:1234": ("Reflow http://host:1234", "", 0),
            "0x1010": ("libxul.so+0x2010", "", 0),
            "0x2000": ("0x2000", "", 0),
        }
        library = {"path": "/lib/libxul.so", "start": 0x1000, "end": 0x2000, "offset": 0x2000}
        path = self.write_document(make_gecko(list(expected), libs=[library]))
        rows = self.get_report("top", path)["rows"]
        actual = {(row["name"], row.get("file", ""), row.get("line", 0)) for row in rows}
        self.assertEqual(actual, {("main", "", 0), *expected.values()})

    def test_gecko_child_processes_share_the_timeline(self):
        grandchild = make_gecko(["c"], start_time=1020, pid=3)
        children = [make_gecko(["b"], 990, 2, processes=[grandchild]), make_gecko(["d"], pid=4)]
        profile = make_gecko(["a"], processes=children)
        for document in [profile, {"ticks": [], "profile": profile}]:
            samples = self.list_samples(self.write_document(document))
            times = {sample["pid"]: sample["time"] // 10**6 for sample in samples}
            self.assertEqual(times, {1: 10, 2: 0, 3: 30, 4: 10})

    def test_deeply_nested_processes_are_read(self):
        innermost = json.dumps(make_gecko(["a"]))
        text = '{"meta":{},"threads":[],"processes":[' * 50000 + innermost + "]}" * 50000
        self.assertEqual(self.get_top_weights(self.write_file("in", text))["a"], (1, 1))

    def test_truncated_file_gives_only_complete_samples(self):
        second = make_thread(weight=[10, 20, 40, 80])
        text = json.dumps(make_processed(make_thread(), second))
        for end, expected in [('"samples": {', 15), ("[10, 20, 4", 45), ("[10, 20, 40, 80]", 165)]:
            path = self.write_file("in", text[: text.rindex(end) + len(end)])
            rows = self.get_report("top", path, status=3)["rows"]
            self.assertEqual(sum(row["self"] for row in rows), expected)
        text = json.dumps(make_gecko(["a", "b"]))
        path = self.write_file("in", text[: text.rindex("2]")])
        self.assertEqual(self.get_top_weights(path, status=3), {"a": (1, 1), "main": (0, 1)})

    def test_lost_names_are_unknown(self):
        thread = make_thread()
        thread["stringArray"] = thread.pop("stringArray")
        text = json.dumps(make_processed(thread))
        weights = self.get_top_weights(self.write_file("in", text[: text.index('ork"')]), status=3)
        self.assertEqual((weights["main"], weights["[unknown]"]), ((2, 7), (5, 5)))

    def test_invalid_cells_are_named_in_the_error(self):
        for table, column, cells, message in [
            ("samples", "stack", [3, 0, 0, 0], '"stack" is 3: expected less than 3'),
            ("samples", "time", [1], "has the length 1: expected 4"),
            ("samples", "time", [1e30] * 4, "time is 1e+30"),
            ("samples", "weight", [1e30] * 4, '"weight" is 1e+30'),
            ("samples", "weightType", "joules", '"weightType" is "joules"'),
            ("stackTable", "prefix", [1, 0, 0], '"prefix" of stack 0 is 1'),
            ("stackTable", "prefixOffset", [0, 2, 0], '"prefixOffset" of stack 1 is 2'),
            ("stackTable", "frame", [0, 9, 0], '"frame" is 9'),
            ("frameTable", "func", [0, None, 0], '"func" is missing, null or negative'),
            ("funcTable", "name", [0, 3], '"name" is 3'),
        ]:
            thread = make_thread()
            thread[table][column] = cells
            path = self.write_document(make_processed(thread))
            self.assertIn(message, self.expect_error("top", path))

    def test_limits_are_reported(self):
        deep = make_thread(stack=[65535] * 4)
        deep["stackTable"] = {"frame": [0] * 65536, "prefixOffset": [0] + [1] * 65535}
        wide = make_gecko(["a"])
        wide["threads"][0]["samples"]["schema"]["time"] = 64
        for document, subject in [
            (make_processed(deep), "stack depth"),
            (make_processed(*[{}] * 65537), "thread count"),
            (wide, "column count"),
        ]:
            self.assertIn(subject, self.expect_error("top", self.write_document(document)))

    def test_newer_version_has_a_warning(self):
        path = self.write_document(make_processed(make_thread(), version=999))
        self.assertIn(b"version is 999", self.run_command("top", path).stderr)

    def run_tool(self, *arguments):
        return subprocess.check_output(arguments, cwd=self.directory, text=True)

    @unittest.skipUnless(shutil.which("ld.lld"), "lld is not installed")
    def test_addresses_are_symbolized_by_build_id(self):
        """lld gives code an address that is not its file offset, here also with a base address."""
        self.write_file("app.c", PROGRAM)
        flags = ["-g", "-no-pie", "-fuse-ld=lld", "-Wl,--build-id=0x" + "ab" * 20]
        self.run_tool("cc", *flags, "app.c", "-o", "app")
        base = int(re.search(r"LOAD +\S+ (\S+)", self.run_tool("readelf", "-lW", "app"))[1], 16)
        symbols = self.run_tool("nm", "app")
        main, work = (int(re.search(rf"(\w+) T {n}\n", symbols)[1], 16) - base for n in STRINGS[:2])
        thread = make_thread()
        thread["stringArray"] = [hex(main), hex(work)]
        thread["funcTable"] = {"name": [0, 1], "resource": [0, 0]}
        thread["resourceTable"] = {"lib": [0]}
        thread["frameTable"]["address"] = [main, work, work + 1]
        for directory, code_id, options, is_named in [
            (self.directory, "AB" * 20, [], True),
            ("/missing", "ab" * 20, ["--debug-dir", self.directory], True),
            (self.directory, "cd" * 20, [], False),
            (self.directory, None, [], False),
        ]:
            library = {"path": f"{directory}/app", "codeId": code_id}
            path = self.write_document(make_processed(thread, libs=[library]))
            weights = self.get_top_weights(path, *options)
            if is_named:
                self.assertEqual(weights, WEIGHTS)
            else:
                self.assertEqual(weights[f"app+{hex(main)}"], WEIGHTS["main"])
            self.assertEqual(self.get_top_weights(path, "--by", "module")["app"], (7, 7))

    @requires_shared
    def test_shared_files_give_their_totals(self):
        files = list_shared_files("firefox")
        self.assertGreaterEqual(len(files), 6)
        for path, row in files:
            with self.subTest(path.name):
                totals = row["expected_weights"]
                samples = self.list_samples(path)
                self.assertEqual(len(samples), int(row["expected_samples"]))
                weight, empty_count = map(int, re.match(r"weight (\d+); (\d+)", totals).groups())
                self.assertEqual(sum(sample["values"]["samples"] for sample in samples), weight)
                self.assertEqual(sum(not sample["stack"] for sample in samples), empty_count)
                # An address is shown relative to its library, and may be in several of them.
                suffix = row["top_self"].split()[0].replace("0x100000", "0x")
                weights = self.get_top_weights(path)
                actual = sum(pair[0] for name, pair in weights.items() if name.endswith(suffix))
                self.assertEqual(actual, int(row["top_self_value"]))
