"""Compares reports on real Dart profiles with a recount of their samples and the VM's ticks."""

import gc
import json
import subprocess
import unittest
from collections import Counter

from support.command import ROOT, SANITIZED, SHARED, CommandTest, requires_shared

RECORDED, PUBLIC = SHARED / "captures/dart", SHARED / "captures/public/dart"
ORDINARY_TAGS = {"Dart", "VM", "Idle", "Embedder"}


def decompress_file(path):
    return subprocess.run(["zstd", "-dcf", path], capture_output=True, check=True).stdout


def load_response(path):
    response = json.loads(decompress_file(path))
    return response.get("result", response)


def get_qualified_name(function):
    owner, kind = function.get("owner"), function.get("_kind")
    if kind == "Constructor":
        return "new " + function["name"]
    if kind == "ImplicitClosureFunction":
        return get_qualified_name(owner) + " (tear-off)"
    if not owner or owner["type"] == "@Library":
        return function["name"]
    return get_qualified_name(owner).removesuffix(" (tear-off)") + "." + function["name"]


def get_identity(entry):
    function = entry["function"]
    return function.get("id", function["name"]), get_qualified_name(function)


def get_base_name(name):
    """Returns `name` without the affixes that distinguish functions of the same name."""
    return name.split(" (")[0].removeprefix("[Native] ")


def get_location_and_name(entry):
    """Returns the identity that a function has in a Perfetto trace."""
    location = entry["function"].get("location", {})
    source_location = entry["resolvedUrl"], location.get("line"), location.get("column")
    return source_location, entry["function"]["name"]


class Recount:
    """Computes the self and total weight of each (ID, name) in a response."""

    def __init__(self, response, identify=get_identity):
        self.samples, self.indices = response["samples"], {}
        self.functions = [self.intern_key(identify(entry)) for entry in response["functions"]]
        self.owners = [
            self.intern_key(identify(entry["code"])) for entry in response.get("_codes", [])
        ]
        self.hidden = {
            function
            for function, entry in zip(self.functions, response["functions"])
            if not entry["inclusiveTicks"]
        }

    def intern_key(self, key):
        return self.indices.setdefault(key, len(self.indices))

    def compute_weights(self, samples):
        self_weights, totals = Counter(), Counter()
        for sample in samples:
            stack = [self.functions[index] for index in sample["stack"]]
            owners = [self.owners[index] for index in self.owners and sample["_codeStack"]]
            if owners and owners[0] in self.hidden:
                stack.insert(0, owners[0])
            if sample["vmTag"] not in ORDINARY_TAGS and "classId" not in sample:
                stack.insert(0, self.intern_key(("tag", sample["vmTag"])))
            stack = stack or [self.intern_key(("tag", "[No stack]"))]
            if "truncated" in sample:
                stack.append(self.intern_key(("tag", "[Truncated]")))
            self_weights[stack[0]] += 1
            totals.update({*stack, *owners})
        return {
            key: (self_weights[index], totals[index])
            for key, index in self.indices.items()
            if totals[index]
        }


class RecountTest(CommandTest):
    def assert_rows(self, rows, expected):
        actual = Counter((get_base_name(name), counts) for name, counts in rows.items())
        expected_rows = Counter(
            (get_base_name(name), counts) for (_, name), counts in expected.items()
        )
        self.assertEqual((actual - expected_rows, expected_rows - actual), ({}, {}))

    def assert_matches_recount(self, path):
        response = load_response(path)
        recount = Recount(response)
        self.assert_rows(self.get_top_weights(path), recount.compute_weights(recount.samples))
        times = sorted(sample["timestamp"] for sample in recount.samples)
        start, end = times[len(times) // 3], times[len(times) // 2]
        window = "--from", f"{start - times[0]}us", "--to", f"{end - times[0]}us"
        self.assert_rows(
            self.get_top_weights(path, *window),
            recount.compute_weights(
                sample for sample in recount.samples if start <= sample["timestamp"] <= end
            ),
        )
        if "_codes" in response:
            self.assert_code_totals(path, response)
        return recount

    def assert_code_totals(self, path, response):
        totals = Counter(
            index for sample in response["samples"] for index in set(sample["_codeStack"])
        )
        for index, total in totals.items():
            if response["_codes"][index]["kind"] == "Dart":
                self.assertEqual(response["_codes"][index]["inclusiveTicks"], total)
        tags = {"[Truncated]", "[No stack]", *(sample["vmTag"] for sample in response["samples"])}
        native = {
            entry["code"]["name"] for entry in response["_codes"] if entry["kind"] == "Native"
        }
        excluded_names = set(map(get_base_name, tags | native))
        rows = self.get_report("top", "--by", "code", path)["rows"]
        self.assertEqual(
            Counter(
                row["total"] for row in rows if get_base_name(row["name"]) not in excluded_names
            ),
            Counter(
                total
                for index, total in totals.items()
                if response["_codes"][index]["kind"] != "Native"
            ),
        )


class DemoTest(RecountTest):
    def test_demo_capture_matches_recount(self):
        self.assert_matches_recount(ROOT / "examples/demo/dart.json.zst")


@requires_shared
class SharedCapturesTest(RecountTest):
    def test_cpu_samples_match_recount(self):
        for name in [
            "small.main.cpu",
            "small.main.cpu-code",
            "medium.main.cpu",
            "medium.main.cpu-code",
            "medium.worker.cpu-code",
            "ring-wrapped.main.cpu",
            "curl-observe.cpu-envelope",
        ]:
            with self.subTest(name):
                self.assert_matches_recount(RECORDED / f"{name}.json.zst")

    @unittest.skipIf(SANITIZED, "too slow under sanitizers")
    def test_large_cpu_samples_match_recount(self):
        self.assert_matches_recount(RECORDED / "large.main.cpu.json.zst")
        self.assert_matches_recount(RECORDED / "large.main.cpu-code.json.zst")

    def test_totals_equal_vm_inclusive_ticks(self):
        path = RECORDED / "small.main.cpu.json.zst"
        ticks = {
            get_qualified_name(entry["function"]): entry["inclusiveTicks"]
            for entry in load_response(path)["functions"]
        }
        rows = {
            name: total
            for name, (_, total) in self.get_top_weights(path).items()
            if ticks.get(name)
        }
        self.assertGreaterEqual(len(rows), 20)
        self.assertEqual(rows, {name: ticks[name] for name in rows})

    def test_allocations_match_recount_by_class(self):
        self.assert_matches_recount(PUBLIC / "allocation_trace.json")
        path, classes = (
            RECORDED / "alloc.main.alloc.json.zst",
            RECORDED / "alloc.main.classes.json.zst",
        )
        recount = self.assert_matches_recount(path)
        for name, number in ("Line", 1220), ("Order", 1219), ("_Float32List", 148):
            expected = recount.compute_weights(
                sample for sample in recount.samples if sample["classId"] == number
            )
            self.assert_rows(self.get_top_weights(path, "--class", number), expected)
            self.assert_rows(self.get_top_weights(path, classes, "--class", name), expected)
        vm_filtered_path = RECORDED / "alloc.main.alloc-Line.json.zst"
        self.assert_matches_recount(vm_filtered_path)
        self.assertCountEqual(
            self.get_top_weights(vm_filtered_path).values(),
            self.get_top_weights(path, "--class", 1220).values(),
        )

    def test_two_isolates_share_timeline(self):
        paths = [RECORDED / f"medium.{name}.cpu-code.json.zst" for name in ("main", "worker")]
        times = sorted(
            sample["timestamp"] for path in paths for sample in load_response(path)["samples"]
        )
        middle = times[len(times) // 2]
        self.assertEqual(
            self.get_report("top", *paths, "--from", f"{middle - times[0]}us")["total"],
            sum(time >= middle for time in times),
        )

    def test_perfetto_responses_match_json_responses_of_same_run(self):
        for run in "small", "medium":
            recount = Recount(
                load_response(RECORDED / f"{run}.main.cpu.json.zst"), get_location_and_name
            )
            untagged = [
                {"stack": sample["stack"], "vmTag": "Dart"}
                for sample in recount.samples
                if sample["stack"]
            ]
            self.assertEqual(
                Counter(self.get_top_weights(RECORDED / f"{run}.main.perfetto.json.zst").values()),
                Counter(recount.compute_weights(untagged).values()),
            )

    def test_streamed_traces_have_expected_thread_totals(self):
        for name, threads in ("jit", [264, 1112]), ("aot", [150, 1261]):
            rows = self.get_top_weights(RECORDED / f"stream-{name}.pftrace.zst", "--by", "thread")
            self.assertEqual(sorted(total for _, total in rows.values()), threads)

    def test_elf_file_and_trace_give_same_names(self):
        trace = RECORDED / "stream-aot.pftrace.zst"
        from_trace = self.get_top_weights(trace)
        self.write_file("stream.aot", decompress_file(RECORDED / "stream-aot.elf.zst"))
        from_elf = self.get_top_weights(trace, "--debug-dir", self.directory)
        for name in "fib", "hashLoop", "jsonDecode", "JsonCodec.decode", "_RegExpMatch.end":
            self.assertEqual(from_elf[name], from_trace[name], name)
        self.assertIn(
            "shop.dart", " ".join(self.get_top_weights(trace, "--debug-dir", ".", "--by", "file"))
        )

    def test_devtools_export_matches_recount(self):
        path = PUBLIC / "devtools-performance-export-2022.json"
        profile = load_response(path)["performance"]["cpuProfile"]
        self_weights, totals = Counter(), Counter()
        for event in profile["traceEvents"]:
            tag, key = event["args"]["vmTag"], event["sf"]
            stack = [("tag", tag)] * (tag not in ORDINARY_TAGS)
            while frame := profile["stackFrames"].get(key):
                stack.append(((frame["resolvedUrl"], frame["sourceLine"]), frame["name"]))
                key = frame["parent"]
            self_weights[stack[0]] += 1
            totals.update(set(stack))
        self.assert_rows(
            self.get_top_weights(path), {key: (self_weights[key], totals[key]) for key in totals}
        )

    def test_files_without_samples_are_rejected_or_empty(self):
        for name, message in [
            ("small.main.error-envelope.json", "invalid 'isolateId' parameter"),
            ("small.main.sentinel-envelope.json", "Sentinel (Collected)"),
            ("medium.main.code-objects.jsonl", '"Code" response contains no samples'),
            ("stream-aot.elf", "not a profile"),
        ]:
            self.assertIn(message, self.expect_error("top", RECORDED / f"{name}.zst"))
        self.assertEqual(
            self.get_report("info", RECORDED / "small.main.cpu-empty.json.zst")["samples"], 0
        )


if __name__ == "__main__":
    gc.disable()  # it would double the time that the large responses take to load
    unittest.main()
