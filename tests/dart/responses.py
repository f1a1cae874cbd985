"""Tests the import of small VM service responses and DevTools exports with known weights."""

import gzip
import json
import random
import unittest
from collections import Counter

from support.command import CommandTest

LIBRARY = {"type": "@Library", "name": "shop", "uri": "package:shop/shop.dart"}
CART = {"type": "@Class", "id": "classes/7", "name": "Cart", "library": LIBRARY}


def make_function(name, owner=LIBRARY, kind="RegularFunction", line=1, **extra):
    return {
        "type": "@Function",
        "id": f"{owner['name']}/{name}/{kind}/{line}",
        "name": name,
        "owner": owner,
        "_kind": kind,
        "location": {"line": line, "column": 3},
        **extra,
    }


def make_entry(function, ticks=1):
    return {
        "kind": "Dart",
        "inclusiveTicks": ticks,
        "resolvedUrl": "file:///my%20app/shop.dart",
        "function": function,
    }


def make_code(function, optimized=False):
    inner = {"kind": "Dart", "name": "unused", "_optimized": optimized, "function": function}
    return {"kind": "Dart", "inclusiveTicks": 1, "code": inner}


def make_sample(time, stack, **extra):
    return {
        "tid": 5,
        "timestamp": time,
        "vmTag": "Dart",
        "userTag": "Default",
        "stack": stack,
        **extra,
    }


def make_response(functions, samples, **extra):
    return {
        "type": "CpuSamples",
        "samplePeriod": 250,
        "sampleCount": len(samples),
        "pid": 42,
        **extra,
        "functions": [f if "function" in f else make_entry(f) for f in functions],
        "samples": samples,
    }


MAIN, ADD = make_function("main"), make_function("add", CART, line=10)
FUNCTIONS = [
    MAIN,
    ADD,
    make_function("<anonymous closure>", ADD, "ClosureFunction", 11),
    make_function("unsampled"),
]
SAMPLES = [
    make_sample(1000, [0]),
    make_sample(2000, [1, 0], userTag='a "b"; é\U0001f680'),
    make_sample(3000, [2, 1, 1, 0], tid=6),
    make_sample(4000, [1, 0], vmTag="DRT_Throw", runtimeEntryTag=True),
    make_sample(5000, [1], truncated=True),
    make_sample(6000, []),
]
RESPONSE = make_response(FUNCTIONS, SAMPLES)
EXPECTED_WEIGHTS = {
    "main": (1, 4),
    "Cart.add": (2, 4),
    "Cart.add.<anonymous closure>": (1, 1),
    "DRT_Throw": (1, 1),
    "[Truncated]": (0, 1),
    "[No stack]": (1, 1),
}


def shuffle_keys(value, rng):
    if isinstance(value, list):
        return [shuffle_keys(item, rng) for item in value]
    if isinstance(value, dict):
        return {key: shuffle_keys(value[key], rng) for key in rng.sample(list(value), len(value))}
    return value


class ResponseTest(CommandTest):
    def write_json(self, value, name="response.json"):
        return self.write_file(name, json.dumps(value, separators=(",", ":")))

    def get_stack_weights(self, *arguments):
        """Returns {"root;...;leaf": self weight} for each node of `tree` with a self weight."""
        result, pending_nodes = Counter(), [((), self.get_report("tree", *arguments))]
        while pending_nodes:
            path, node = pending_nodes.pop()
            if node["self"]:
                result[";".join(path)] += node["self"]
            pending_nodes += [((*path, child["name"]), child) for child in node.get("children", [])]
        return result

    def get_info_text(self, *arguments):
        process = self.run_command("info", *arguments)
        return (process.stdout + process.stderr).decode()


class CpuSamplesTest(ResponseTest):
    def test_response_gives_self_and_total_weights(self):
        self.assertEqual(self.get_top_weights(self.write_json(RESPONSE)), EXPECTED_WEIGHTS)

    def test_filters_select_by_time_thread_and_tag(self):
        path = self.write_json(RESPONSE)
        for arguments, total in [
            (["--from", "1ms", "--to", "3ms"], 3),
            (["--to", "999us"], 1),
            (["--thread", 6], 1),
            (["--vm-tag", "DRT_Throw"], 1),
            (["--user-tag", SAMPLES[1]["userTag"]], 1),
        ]:
            self.assertEqual(self.get_report("top", path, *arguments)["total"], total, arguments)

    def test_envelope_encoding_and_number_notation_do_not_change_result(self):
        envelope = {"jsonrpc": "2.0", "result": RESPONSE, "id": "", "error": None}
        pretty = json.dumps(envelope, indent=4, sort_keys=True, ensure_ascii=False)
        for content in [
            pretty,
            "\r\n" + pretty.replace("\n", "\r\n"),
            pretty.encode("utf-8-sig"),
            pretty.encode("utf-16"),
            gzip.compress(pretty.encode()),
            pretty.replace("/", "\\/"),
            pretty.replace("1000", "1e+3").replace("2000", "2000.0"),
        ]:
            self.assertEqual(
                self.get_top_weights(self.write_file("saved", content)), EXPECTED_WEIGHTS
            )
        self.assertEqual(self.get_top_weights("-", input=pretty.encode()), EXPECTED_WEIGHTS)

    def test_key_order_does_not_change_result(self):
        for seed in range(12):
            self.assertEqual(
                self.get_top_weights(self.write_json(shuffle_keys(RESPONSE, random.Random(seed)))),
                EXPECTED_WEIGHTS,
                seed,
            )

    def test_deciding_key_after_probe_prefix_is_found_in_file_and_pipe(self):
        padding = {"padding": [{"text": "x" * 100}] * 10_000}
        response = json.dumps({**padding, **RESPONSE}).encode()
        unrelated = json.dumps({**padding, "name": "a package"}).encode()
        for encode in bytes, gzip.compress:
            for path in "late.json", "-":
                self.write_file("late.json", encode(response))
                weights = self.get_top_weights(path, input=encode(response))
                self.assertEqual(weights, EXPECTED_WEIGHTS)
                self.write_file("late.json", encode(unrelated))
                error = self.expect_error("top", path, input=encode(unrelated))
                self.assertIn("the format of this JSON is not recognized", error)
        truncated = gzip.compress(response)[:-3]
        self.assertEqual(self.get_top_weights("-", input=truncated, status=3), EXPECTED_WEIGHTS)

    def test_tokens_spanning_parser_segments_are_read(self):
        functions = [dict(MAIN, padding="x" * 900_000), *FUNCTIONS[1:]]
        rows = self.get_top_weights(self.write_json(make_response(functions, SAMPLES * 5000)))
        self.assertEqual(
            rows, {name: (a * 5000, b * 5000) for name, (a, b) in EXPECTED_WEIGHTS.items()}
        )

    def test_number_array_fast_path_rejects_invalid_json_and_skips_strings(self):
        name = "[1,2,3] [[4,5,6]]"
        compact = json.dumps(
            make_response([make_function(name), MAIN], [make_sample(1, [0, 1, 1])] * 2),
            separators=(",", ":"),
        )
        self.assertEqual(
            self.get_stack_weights(self.write_file("good.json", compact)), {f"main;main;{name}": 2}
        )
        for bad in "[0,1,]", "[00,1,1]", "[0,,1]", "[0,1.5,1]":
            self.expect_error(
                "top", self.write_file("bad.json", compact.replace("[0,1,1]", bad, 1))
            )

    def test_names_are_qualified_by_owners(self):
        empty = make_function("Cart.empty", CART, "Constructor", 20)
        native = {"kind": "Native", "function": {"type": "NativeFunction", "name": "dart::Run"}}
        functions = [
            empty,
            make_function("f", empty, "ClosureFunction", 21),
            native,
            make_function("add", ADD, "ImplicitClosureFunction", 10),
        ]
        self.assertEqual(
            self.get_stack_weights(
                self.write_json(make_response(functions, [make_sample(1, [3, 1, 0, 2])]))
            ),
            {"dart::Run;new Cart.empty;new Cart.empty.f;Cart.add (tear-off)": 1},
        )

    def test_same_named_functions_without_lines_stay_distinct(self):
        closure = FUNCTIONS[2]
        functions = [
            closure,
            dict(closure, id="duplicate"),
            dict(closure, id="a", location=None),
            dict(closure, id="b", location={"tokenPos": 3}),
        ]
        samples = [make_sample(1, [index]) for index in range(4) for _ in range(index + 1)]
        rows = self.get_top_weights(self.write_json(make_response(functions, samples)))
        self.assertEqual(sorted(rows.values()), [(1, 1), (2, 2), (3, 3), (4, 4)])

    def test_same_named_functions_get_display_names_independent_of_order(self):
        def make_located_entry(name, url, column):
            result = make_entry(dict(make_function("f", line=7), id=name))
            result["function"]["location"] = {"line": 7, "column": column}
            return dict(result, resolvedUrl=url)

        functions = [
            make_located_entry("a", "file:///a/x.dart", 1),
            make_located_entry("b", "file:///b/x.dart", 1),
            make_located_entry("c", "file:///b/x.dart", 9),
        ]
        expected = {"f (a/x.dart:7)": (1, 1), "f (b/x.dart:7)": (2, 2), "f (x.dart:7:9)": (3, 3)}
        for order in (0, 1, 1, 2, 2, 2), (2, 2, 2, 1, 1, 0):
            samples = [make_sample(1, [index]) for index in order]
            self.assertEqual(
                self.get_top_weights(self.write_json(make_response(functions, samples))), expected
            )

    def test_file_url_becomes_path(self):
        self.assertIn(
            "/my app/shop.dart", self.get_top_weights("--by", "file", self.write_json(RESPONSE))
        )

    def test_unsampled_functions_are_not_written(self):
        unsampled_functions = [make_function(f"f{random.Random(n).random()}") for n in range(2000)]
        self.run_command(
            "import",
            self.write_json(make_response(FUNCTIONS + unsampled_functions, SAMPLES)),
            "-o",
            "out.stz",
        )
        self.assertLess((self.directory / "out.stz").stat().st_size, 3000)

    def test_exit_frames_depend_on_vm_tag(self):
        samples = [
            make_sample(1, [0], vmTag="GCNewSpace"),
            make_sample(2, [0], vmTag="VM"),
            make_sample(3, [0], vmTag="File_Open", nativeEntryTag=True),
        ]
        self.assertEqual(
            self.get_stack_weights(self.write_json(make_response(FUNCTIONS, samples))),
            {"main;GCNewSpace": 1, "main": 1, "main;File_Open": 1},
        )

    def test_frame_and_exit_frame_with_same_name_stay_distinct(self):
        functions = [
            {"kind": kind, "function": {"name": "DLRT_Move"}} for kind in ("Native", "Tag")
        ]
        samples = [make_sample(1, [0], vmTag="DLRT_Move", runtimeEntryTag=True)]
        self.assertEqual(
            self.get_top_weights(self.write_json(make_response(functions, samples))),
            {"DLRT_Move": (1, 1), "[Native] DLRT_Move": (0, 1)},
        )

    def test_out_of_range_function_index_becomes_unknown_function(self):
        path = self.write_json(
            make_response(FUNCTIONS, [make_sample(1, [4, 0]), make_sample(2, [-1, 0, 2**40])])
        )
        self.assertEqual(
            self.get_top_weights(path), {"<unknown Dart function>": (2, 2), "main": (0, 2)}
        )
        self.assertIn("not in the VM's list", self.get_info_text(path))

    def test_wrapped_sample_buffer_keeps_times_and_warns(self):
        path = self.write_json(
            make_response(
                FUNCTIONS, [make_sample(100, [0]), make_sample(130, [0]), make_sample(80, [1])]
            )
        )
        self.assertEqual(self.get_top_weights(path, "--to", "10us"), {"Cart.add": (1, 1)})
        self.assertIn("wrapped", self.get_info_text(path))
        self.assertNotIn("wrapped", self.get_info_text(self.write_json(RESPONSE)))

    def test_response_without_samples_is_empty_profile(self):
        self.assertEqual(
            self.get_report("info", self.write_json(make_response(FUNCTIONS, [])))["samples"], 0
        )


class ParallelParserTest(ResponseTest):
    """A second thread parses parts of long arrays, which must not change the result."""

    SAMPLE_COUNT = 20_000

    def make_json(self, **extra):
        samples = [make_sample(time, [1, 1, 0], **extra) for time in range(self.SAMPLE_COUNT)]
        return json.dumps(make_response(FUNCTIONS, samples), separators=(",", ":"))

    def test_indices_of_every_digit_count_are_parsed(self):
        rng = random.Random(1)
        functions = [
            {"type": "ProfileFunction", **make_entry(make_function(f"f{i}"))} for i in range(3000)
        ]
        stacks = [[rng.randrange(10 ** rng.randint(1, 11)) for _ in range(20)] for _ in range(5000)]
        expected = Counter(
            f"f{i}" if i < len(functions) else "<unknown Dart function>"
            for stack in stacks
            for i in {min(i, len(functions)) for i in stack}
        )
        rows = self.get_top_weights(
            self.write_json(make_response(functions, [make_sample(1, stack) for stack in stacks]))
        )
        self.assertEqual({name: total for name, (_, total) in rows.items()}, expected)

    def test_split_pattern_in_nested_array_or_string_is_ignored(self):
        for extra in [{"tid": 1}, {"tid": 2}, {"tid": 3}], 'x},{"tid":1},{':
            self.assertEqual(
                self.get_top_weights(self.write_file("in", self.make_json(extra=extra))),
                {
                    "main": (0, self.SAMPLE_COUNT),
                    "Cart.add": (self.SAMPLE_COUNT, self.SAMPLE_COUNT),
                },
            )

    def test_syntax_error_anywhere_reports_exact_offset(self):
        text = self.make_json()
        for time in range(1000, self.SAMPLE_COUNT, 1700):
            start = text.index(f'"timestamp":{time},')
            for inserted_text, status, message in [
                (",", 3, f"at byte {start + 1}: JSON parse error"),
                ('"x":{"y":{},{"tid":1}},', 3, f"at byte {start + 13}: JSON parse error"),
                ('"x":' + "[" * 2**18, 1, f"at byte {start + 2**18 + 2}: JSON nesting"),
            ]:
                path = self.write_file("bad", text[:start] + inserted_text + text[start:])
                self.assertIn(message, self.expect_error("top", path, status=status))
            self.write_file("bad", text[:start] + "," + text[start:])
            self.assertEqual(self.get_report("top", "bad", status=3)["total"], time)


class IsolatesTest(ResponseTest):
    WORKER = make_response([ADD, make_function("work")], [make_sample(9000, [0, 1], tid=8)])

    def test_responses_of_one_vm_share_functions_and_timeline(self):
        files = self.write_json(RESPONSE, "main.json"), self.write_json(self.WORKER, "worker.json")
        self.assertEqual(self.get_top_weights(*files)["Cart.add"], (3, 5))
        late = {"Cart.add": (1, 1), "work": (0, 1)}
        self.assertEqual(self.get_top_weights(*files, "--from", "8ms"), late)
        self.assertEqual(self.get_top_weights(*files, "--isolate", "worker"), late)

    def test_responses_of_two_vms_start_at_same_time(self):
        files = self.write_json(RESPONSE), self.write_json(dict(self.WORKER, pid=43), "other.json")
        self.assertEqual(self.get_report("top", *files, "--to", "0us")["total"], 2)

    def test_responses_in_one_file_are_separate_isolates(self):
        path = self.write_file("both.json", f"{json.dumps(RESPONSE)}\n{json.dumps(self.WORKER)}\n")
        self.assertEqual(self.get_top_weights(path)["Cart.add"], (3, 5))
        self.assertEqual(self.get_top_weights(path, "--isolate", "both #2")["Cart.add"], (1, 1))

    def test_overlapping_responses_count_each_sample_once(self):
        earlier = self.write_json(make_response(FUNCTIONS, SAMPLES[:4]), "earlier.json")
        later = self.write_json(make_response(FUNCTIONS, SAMPLES[2:]), "later.json")
        both = self.write_file("both.json", json.dumps(RESPONSE) * 2)
        for files in [earlier, later], [later, earlier], [later, earlier, earlier], [both]:
            self.assertEqual(self.get_top_weights(*files), EXPECTED_WEIGHTS, files)
        self.run_command("import", earlier, later, "-o", "merged.stz")
        self.assertEqual(self.get_top_weights("merged.stz"), EXPECTED_WEIGHTS)

    def test_samples_of_another_process_at_same_times_are_counted(self):
        files = self.write_json(RESPONSE), self.write_json(dict(RESPONSE, pid=43), "other.json")
        self.assertEqual(self.get_report("top", *files)["total"], 2 * len(SAMPLES))

    def test_allocations_in_one_microsecond_are_distinct_but_count_once(self):
        hash_codes = 0, 0, 1, 2
        samples = [make_sample(1000, [0], classId=7, identityHashCode=code) for code in hash_codes]
        files = [
            self.write_json(RESPONSE),
            self.write_json(make_response(FUNCTIONS, samples[:3]), "earlier.json"),
            self.write_json(make_response(FUNCTIONS, samples), "later.json"),
        ]
        self.assertEqual(self.get_report("top", *files)["total"], 4)


class AllocationsTest(ResponseTest):
    def setUp(self):
        super().setUp()
        traced = {"vmTag": "DRT_AllocateObject", "runtimeEntryTag": True, "identityHashCode": 2**32}
        self.traces = self.write_json(
            make_response(
                FUNCTIONS,
                [
                    make_sample(1, [1, 0], classId=7, **traced),
                    make_sample(2, [0], classId=8, **traced),
                    make_sample(3, [1, 0], classId=7, **traced),
                ],
            )
        )
        classes = [CART, {"id": "classes/8", "name": "Line"}]
        self.classes = self.write_json(
            {"result": {"type": "ClassList", "classes": classes}}, "list.json"
        )

    def test_class_is_selected_by_number_or_name(self):
        carts = {"Cart.add": (2, 2), "main": (0, 2)}
        self.assertEqual(self.get_top_weights(self.traces, "--class", 7), carts)
        self.assertEqual(self.get_top_weights(self.traces, self.classes, "--class", "Cart"), carts)
        self.assertEqual(
            self.get_top_weights(self.classes, self.traces, "--by", "class"),
            {"Cart": (2, 2), "Line": (1, 1)},
        )

    def test_allocations_are_not_summed_with_cpu_samples(self):
        report = self.get_report("top", self.write_json(RESPONSE, "cpu.json"), self.traces)
        self.assertEqual((report["value"], report["total"]), ("allocations", 3))

    def test_omitted_cpu_samples_warn_and_are_selectable_by_kind(self):
        cpu, count = self.write_json(RESPONSE, "cpu.json"), len(RESPONSE["samples"])
        for files in (cpu, self.traces), (self.traces, cpu):
            warnings = self.run_command("top", *files).stderr.decode()
            self.assertIn(f"summing allocations excludes {count} samples", warnings)
            self.assertEqual(
                self.get_top_weights(*files, "--kind", "cpu"), self.get_top_weights(cpu)
            )
            self.assertEqual(self.run_command("top", *files, "--kind", "allocation").stderr, b"")

    def test_time_window_warns_about_untimed_input(self):
        files = self.traces, self.write_file("a.folded", "a 1\n")
        self.assertIn(b"without timestamps", self.run_command("top", *files, "--from", "0s").stderr)


class CodeStacksTest(ResponseTest):
    SORT, FIB = make_function("sort", line=30), make_function("fib", line=40)
    TEAR_OFF = make_function("fib", FIB, "ImplicitClosureFunction", 40)
    FUNCTIONS = [MAIN, ADD, SORT, FIB, make_entry(TEAR_OFF, ticks=0)]
    CODES = [
        make_code(MAIN),
        make_code(ADD),
        make_code(SORT, True),
        make_code(FIB),
        make_code(TEAR_OFF, True),
    ]

    def write_response(self, *stacks):
        samples = [make_sample(1, stack, _codeStack=codes) for stack, codes in stacks]
        return self.write_json(make_response(self.FUNCTIONS, samples, _codes=self.CODES))

    def test_inlined_functions_belong_to_optimized_frame(self):
        path = self.write_response(([3, 1, 2, 0], [2, 0]))
        self.assertEqual(self.get_stack_weights(path), {"main;sort;Cart.add;fib": 1})
        self.assertEqual(self.get_stack_weights(path, "--code"), {"main;*sort": 1})
        self.assertEqual(self.get_stack_weights(path, "--no-inline"), {"main;sort": 1})

    def test_function_both_inlined_and_called_gets_two_frames(self):
        path = self.write_response(([1, 3, 3, 2, 0], [1, 3, 2, 0]))
        self.assertEqual(self.get_stack_weights(path), {"main;sort;fib;fib;Cart.add": 1})
        self.assertEqual(self.get_stack_weights(path, "--code"), {"main;*sort;fib;Cart.add": 1})

    def test_hidden_function_keeps_its_weight(self):
        path = self.write_response(([2, 0], [4, 2, 0]), ([1, 2, 0], [1, 4, 2, 0]), ([], [4]))
        self.assertEqual(
            self.get_top_weights(path),
            {"fib (tear-off)": (2, 3), "Cart.add": (1, 1), "sort": (0, 2), "main": (0, 2)},
        )

    def test_hidden_function_that_is_also_inlined_appears_twice(self):
        path = self.write_response(([1, 4, 2, 0], [4, 2, 0]))
        self.assertEqual(
            self.get_stack_weights(path), {"main;sort;fib (tear-off);Cart.add;fib (tear-off)": 1}
        )

    def test_mismatched_code_stack_is_ignored(self):
        path = self.write_response(([1, 0], [0, 1]), ([1, 0], [99, 0]), ([1, 0], [0]), ([1, 0], []))
        self.assertEqual(self.get_stack_weights(path), {"main;Cart.add": 4})

    def test_code_table_after_samples_is_used(self):
        late = make_response(self.FUNCTIONS, [make_sample(1, [1, 2], _codeStack=[2])])
        self.assertEqual(
            self.get_stack_weights(self.write_json(late), "--code"), {"sort;Cart.add": 1}
        )
        self.assertEqual(
            self.get_stack_weights(self.write_json(dict(late, _codes=self.CODES)), "--code"),
            {"*sort": 1},
        )


def make_event(time, leaf, tag="Dart"):
    return {"ph": "P", "pid": 1, "tid": 2, "ts": time, "sf": leaf, "args": {"vmTag": tag}}


class DevToolsTest(ResponseTest):
    FRAMES = {
        "1": {"name": "main", "resolvedUrl": "a.dart", "sourceLine": 1, "parent": "cpuProfileRoot"},
        "2": {"name": "f", "resolvedUrl": "a.dart", "sourceLine": None, "parent": "1"},
        "3": {"name": "f", "resolvedUrl": "a.dart", "sourceLine": None, "parent": "2"},
        "4": {"name": "g"},
    }
    PROFILE = {
        "type": "_CpuProfileTimeline",
        "samplePeriod": 1000,
        "stackFrames": FRAMES,
        "traceEvents": [make_event(10, "3"), make_event(20, "2", "DRT_Throw"), make_event(30, "4")],
    }
    EXPECTED_STACKS = {"main;f;f": 1, "main;f;DRT_Throw": 1, "g": 1}

    def test_every_export_layout_is_read_in_any_key_order(self):
        timeline = [{"ph": "B", "tid": "raster", "ts": 1.5, "args": None}]
        for export in [
            {"devToolsSnapshot": True, "cpu-profiler": self.PROFILE},
            {
                "devToolsSnapshot": True,
                "traceEvents": timeline,
                "performance": {"cpuProfile": self.PROFILE, "traceEvents": timeline},
            },
            self.PROFILE,
        ]:
            for seed in range(6):
                path = self.write_json(shuffle_keys(export, random.Random(seed)))
                self.assertEqual(self.get_stack_weights(path), self.EXPECTED_STACKS, seed)
        self.assertEqual(self.get_top_weights(path)["f"], (1, 2))

    def test_export_without_cpu_profile_is_rejected(self):
        path = self.write_json({"devToolsSnapshot": True, "performance": {"cpuProfile": None}})
        self.assertIn("contains no CPU profile", self.expect_error("top", path))

    def test_frame_cycle_is_rejected(self):
        frames = dict(self.FRAMES, **{"1": {"name": "main", "parent": "3"}})
        path = self.write_json(dict(self.PROFILE, stackFrames=frames))
        self.assertIn("its own ancestor", self.expect_error("top", path))


class InvalidInputTest(ResponseTest):
    def test_response_without_profile_data_is_rejected_with_cause(self):
        rpc_error = {"message": "Invalid params", "data": {"details": "no such isolate"}}
        for value, message in [
            ({"jsonrpc": "2.0", "error": rpc_error}, "error: no such isolate"),
            ({"error": {"message": "Feature is disabled"}}, "error: Feature is disabled"),
            ({"result": {"type": "Sentinel", "kind": "Expired"}}, "Sentinel (Expired)"),
            ({"result": {"type": "VM"}}, '"VM" response contains no samples'),
            ({"type": "CpuSamples", "samples": SAMPLES}, 'has no "functions"'),
            ({"name": "a package"}, "the format of this JSON is not recognized"),
            ({"result": {"name": "a package"}}, "the format of this JSON is not recognized"),
        ]:
            self.assertIn(message, self.expect_error("top", self.write_json(value)))

    def test_error_has_file_offset_and_cause(self):
        for content, message in [
            ('{"pid": "x", "type": "CpuSamples"}', 'at byte 6: expected an integer after "pid"'),
            ('{"pid": 1.5, "type": "CpuSamples"}', "expected an integer"),
            ('{"samplePeriod": 1e17}', f'"samplePeriod" is {10**17}: expected an integer from 0'),
            ('{"pid": 1,, }', "at byte 11: JSON parse error"),
            ('{"pid": ', "at byte 8: the JSON is truncated"),
        ]:
            error = self.expect_error("top", self.write_file("bad.json", content))
            self.assertIn("bad.json", error)
            self.assertIn(message, error)

    def test_truncated_file_gives_its_complete_samples(self):
        text = json.dumps(RESPONSE)
        ends = [text.index(json.dumps(each)) + len(json.dumps(each)) for each in SAMPLES]
        for size in [*range(2, ends[0], 97), *range(ends[0] - 2, ends[1] + 2), len(text) - 1]:
            path, complete_count = (
                self.write_file("truncated.json", text[:size]),
                sum(end <= size for end in ends),
            )
            if complete_count:
                self.assertEqual(
                    self.get_report("top", path, status=3)["total"], complete_count, size
                )
            self.assertIn(
                "is truncated", self.expect_error("top", path, status=3 if complete_count else 1)
            )

    def test_trailing_bytes_after_response_are_damage(self):
        path = self.write_file("tail.json", json.dumps(RESPONSE) + "\0" * 100)
        self.assertEqual(self.get_top_weights(path, status=3), EXPECTED_WEIGHTS)

    def test_nesting_depth_and_name_limits_are_enforced(self):
        def make_nested_json(depth):
            return json.dumps(RESPONSE)[:-1] + ', "x": ' + "[" * depth + "]" * depth + "}"

        self.assertEqual(
            self.get_top_weights(self.write_file("deep.json", make_nested_json(2**18 - 1))),
            EXPECTED_WEIGHTS,
        )
        self.assertIn(
            "JSON nesting",
            self.expect_error("top", self.write_file("deep.json", make_nested_json(2**18))),
        )
        owners = '{"functions":[{"function":' + '{"owner":' * 128 + '{}'
        self.assertIn(
            'nesting of "owner"',
            self.expect_error("top", self.write_file("owners", owners), "--input-format", "dart"),
        )
        deepest = self.write_json(make_response(FUNCTIONS, [make_sample(1, [0] * 65535)]))
        self.assertEqual(self.get_top_weights(deepest), {"main": (1, 1)})
        too_deep = self.write_json(make_response(FUNCTIONS, [make_sample(1, [0] * 65536)]))
        self.assertIn("stack depth", self.expect_error("top", too_deep))
        too_long = self.write_json(make_response([make_function("f" * (2**20 + 1))], []))
        self.assertIn("name length", self.expect_error("top", too_long))


if __name__ == "__main__":
    unittest.main()
