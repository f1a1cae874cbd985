"""Tests the import of V8's CPU profiles and heap profiles."""

import gzip
import itertools
import json
import re
import shutil
import subprocess
import unittest

from convert.json_profiles import list_shared_files, make_node, make_profile
from support.command import CommandTest, requires_shared

CPU_WEIGHTS = {"work": (50000, 50000), "main": (20000, 70000), "(program)": (160000, 160000)}
SAMPLE_COUNTS = {"work": (2, 2), "main": (1, 3), "(idle)": (1, 1), "(program)": (1, 1)}


def make_heap_profile():
    leaf = make_node(3, "allocate", "a.js", 5, 0, selfSize=4096, children=[])
    main = make_node(2, "main", "a.js", 0, 0, selfSize=100, children=[leaf])
    samples = [{"size": 7, "nodeId": node_id} for node_id in (3, 3, 2)]
    return {"head": make_node(1, "(root)", selfSize=0, children=[main]), "samples": samples}


class V8ProfileTest(CommandTest):
    def write_json(self, document, **options):
        return self.write_file("profile", json.dumps(document, **options))

    def get_rows(self, *arguments, **options):
        return self.get_report("top", *arguments, **options)["rows"]

    def sum_self_weights(self, *arguments):
        return sum(row["self"] for row in self.get_rows(*arguments))

    def test_cpu_omits_idle_and_wall_and_samples_include_it(self):
        path = self.write_json(make_profile())
        self.assertEqual(self.get_top_weights(path), CPU_WEIGHTS)
        self.assertEqual(
            self.get_top_weights(path, "--value", "wall"), {**CPU_WEIGHTS, "(idle)": (80000, 80000)}
        )
        self.assertEqual(self.get_top_weights(path, "--value", "samples"), SAMPLE_COUNTS)

    def test_key_order_indentation_and_encoding_do_not_matter(self):
        profile = make_profile()
        reordered = {"padding": "x" * 70000, **dict(reversed(profile.items()))}
        indented = json.dumps(profile, indent=2, sort_keys=True).replace("\n", "\r\n")
        for content in [
            json.dumps(reordered).encode(),
            indented.encode("utf-8-sig"),
            gzip.compress(indented.encode("utf-16")),
        ]:
            self.assertEqual(self.get_top_weights("-", input=content), CPU_WEIGHTS)

    def test_function_has_decoded_path_and_one_based_line(self):
        rows = {row["name"]: row for row in self.get_rows(self.write_json(make_profile()))}
        self.assertEqual((rows["work"]["file"], rows["work"]["line"]), ("/src/my app.js", 10))

    def test_anonymous_functions_differ_by_column(self):
        nodes = [make_node(1, "(root)", children=[2, 3])]
        nodes += [make_node(2, "", "a.js", 0, 5), make_node(3, "", "a.js", 0, 50)]
        path = self.write_json(make_profile(nodes=nodes, samples=[2, 3, 3, 3, 3]))
        self.assertEqual([row["self"] for row in self.get_rows(path)], [300000, 10000])

    def test_node_ids_may_be_sparse(self):
        nodes = [make_node(7000, "(root)", children=[2**31]), make_node(2**31, "f", children=[0])]
        nodes.append(make_node(0, "g"))
        profile = make_profile(nodes=nodes, samples=[0, 2**31], timeDeltas=[1, 2])
        self.assertEqual(
            self.get_top_weights(self.write_json(profile)), {"f": (2000, 3000), "g": (1000, 1000)}
        )

    def test_large_compact_file_has_same_result_in_every_segment(self):
        names = ['quoted "name"' if i % 4001 == 0 else f"f{i % 7}" for i in range(2, 20000)]
        ids = list(range(2, 20000))
        nodes = [make_node(1, "(root)", children=ids), *map(make_node, ids, names)]
        profile = make_profile(nodes=nodes, samples=ids, timeDeltas=[1] * len(ids))
        path = self.write_json(profile, separators=(",", ":"))
        self.assertEqual(
            self.get_top_weights(path, "--value", "samples"),
            {name: (names.count(name),) * 2 for name in set(names)},
        )

    def test_negative_delta_reorders_samples(self):
        path = self.write_json(make_profile(samples=[3, 2, 5], timeDeltas=[30, -20, 90]))
        self.assertEqual(
            self.get_top_weights(path),
            {"main": (10000, 30000), "work": (20000, 20000), "(program)": (70000, 70000)},
        )

    def test_first_sample_excludes_profiler_startup(self):
        path = self.write_json(make_profile(samples=[5, 2, 2], timeDeltas=[300000, 90, 110]))
        self.assertEqual(
            self.get_top_weights(path), {"(program)": (100000, 100000), "main": (200000, 200000)}
        )

    def test_position_ticks_give_self_counts_by_line(self):
        profile = make_profile(samples=[3] * 5)
        profile["nodes"][2]["positionTicks"] = [{"line": 11, "ticks": 1}, {"line": 14, "ticks": 4}]
        rows = self.get_rows(self.write_json(profile), "--by", "line", "--value", "samples")
        self.assertEqual({row["line"]: row["self"] for row in rows if row["self"]}, {11: 1, 14: 4})
        profile["samples"][0] = 2
        profile["nodes"][1]["positionTicks"] = [{"line": 2, "ticks": 1}]
        rows = self.get_rows(self.write_json(profile), "--by", "code", "--value", "samples")
        self.assertEqual([(row["self"], row["total"]) for row in rows], [(4, 4), (1, 5)])

    def test_hit_counts_share_duration_without_samples(self):
        path = self.write_json(make_profile(samples=None, timeDeltas=None))
        self.assertEqual(self.get_top_weights(path, "--value", "samples"), SAMPLE_COUNTS)
        self.assertEqual(self.get_top_weights(path)["main"], (100000, 300000))

    def test_nested_profile_takes_line_base_from_root(self):
        for root_line, expected_line in [(0, 7), (-1, 8)]:
            leaf = {"functionName": "f", "url": "a.js", "lineNumber": 7, "id": 2, "children": []}
            head = {"functionName": "(root)", "lineNumber": root_line, "id": 1, "children": [leaf]}
            profile = {"head": head, "startTime": 5.0, "samples": [2, 2, 2]}
            path = self.write_json({**profile, "timestamps": [5000100, 5000200, 5000350]})
            [row] = self.get_rows(path)
            self.assertEqual((row["name"], row["line"], row["self"]), ("f", expected_line, 250000))

    def test_heap_profile_has_self_sizes_and_sample_counts(self):
        path = self.write_json(make_heap_profile())
        self.assertEqual(
            self.get_top_weights(path, "--value", "inuse_space"),
            {"allocate": (4096, 4096), "main": (100, 4196)},
        )
        self.assertEqual(self.sum_self_weights(path), 4196)
        self.assertEqual(self.sum_self_weights(path, "--value", "samples"), 3)

    def test_heap_profile_nests_to_maximum_stack_depth(self):
        def write_chain(depth):
            node = '{"callFrame":{"functionName":"%s"},"selfSize":%d,"children":['
            text = node % ("(root)", 0) + node % ("f", 0) * (depth - 1) + node % ("f", 8)
            return self.write_file("deep", '{"head":' + text + "]}" * (depth + 1) + "}")

        self.assertEqual(self.get_top_weights(write_chain(65535)), {"f": (8, 8)})
        self.assertIn("stack depth", self.expect_error("top", write_chain(65536)))

    def test_truncated_file_gives_complete_samples(self):
        text = json.dumps(make_profile())
        for document, end_marker, expected_count in [
            (text, '"timeDeltas": [10, 20, 4', 2),
            (text, '"samples": [3, 2, 3, 4', 3),
            (text, '"functionName": "(id', 3),
            (json.dumps(make_heap_profile()), '"functionName": "alloc', 1),
        ]:
            path = self.write_file("in", document[: document.index(end_marker) + len(end_marker)])
            rows = self.get_rows(path, "--value", "samples", status=3)
            self.assertEqual(sum(row["self"] for row in rows), expected_count)
        self.assertIn("truncated", self.expect_error("top", self.write_file("in", text[:60])))

    def test_undefined_node_is_counted_with_warning(self):
        path = self.write_json(make_profile(samples=[3, 99, 3, 4, 5]))
        self.assertEqual(self.get_top_weights(path)["[unknown]"], (20000, 20000))
        self.assertIn("does not define", self.expect_error("top", path, status=0))

    def test_invalid_profile_is_reported(self):
        cycle = [make_node(2, "a", children=[3]), make_node(3, "b", children=[2])]
        for members, status, message in [
            ({"nodes": cycle}, 1, "node 3 is too deep or in a cycle"),
            ({"timeDeltas": [1, 2]}, 3, '"timeDeltas" is 2: expected 5'),
            ({"timeDeltas": [-2000] * 5}, 1, "the time of sample 0 is -1000000 ns"),
            ({"startTime": 1e30}, 3, '"startTime" is 1e+30'),
        ]:
            path = self.write_json(make_profile(**members))
            self.assertIn(message, self.expect_error("top", path, status=status))

    @unittest.skipUnless(shutil.which("node"), "no node")
    def test_profiles_from_node_have_their_totals(self):
        script = "globalThis.objects = Array.from({length: 100000}, (_, i) => ({i}))"
        options = ["--cpu-prof", "--cpu-prof-name=cpu", "--heap-prof", "--heap-prof-name=heap"]
        subprocess.run(["node", *options, "-e", script], cwd=self.directory, check=True)
        profile = json.loads((self.directory / "cpu").read_text())
        deltas = profile["timeDeltas"]
        self.assertEqual(self.sum_self_weights("cpu", "--value", "samples"), len(deltas))
        times = sorted(itertools.accumulate(delta * 1000 for delta in deltas))
        duration = times[-1] - times[0]
        first_weight = min(times[0], duration // (len(times) - 1)) if times[1:] else times[0]
        self.assertEqual(self.sum_self_weights("cpu", "--value", "wall"), first_weight + duration)
        sizes = re.findall(r'"selfSize":(\d+)', (self.directory / "heap").read_text())
        self.assertEqual(self.sum_self_weights("heap"), sum(map(int, sizes)))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("cpuprofile", "heapprofile", "chrome-trace")
        self.assertTrue(files)
        for path, expected in files:
            with self.subTest(path.name):
                rows = self.get_rows(path, "--value", "samples")
                if expected["expected_samples"] != "-":
                    sample_count = sum(row["self"] for row in rows)
                    self.assertEqual(sample_count, int(expected["expected_samples"]))
                if size := re.match(r"(\d+) bytes", expected["expected_weights"]):
                    rows = self.get_rows(path)
                    self.assertEqual(sum(row["self"] for row in rows), int(size[1]))
                if expected["top_self"]:
                    top = next(row for row in rows if not row["name"].startswith("("))
                    self.assertTrue(top["name"].startswith(expected["top_self"].split(" (")[0]))
                    self.assertEqual(top["self"], int(expected["top_self_value"]))
