"""Tests the exports that list each thread's samples: the Firefox Profiler's and speedscope's."""

import itertools
import json

from convert.firefox_import import make_processed, make_thread
from support.command import ROOT, CommandTest

FORMATS = ["firefox", "speedscope"]
MAIN, WORK = ("main",), ("main", "work")


def decode_firefox(document):
    """Returns [(thread name, [(time, stack, weight)])], with times in microseconds."""
    shared = document["shared"]
    stacks = []
    for prefix, frame in zip(shared["stackTable"]["prefix"], shared["stackTable"]["frame"]):
        function = shared["frameTable"]["func"][frame]
        name = shared["stringArray"][shared["funcTable"]["name"][function]]
        stacks.append((() if prefix is None else stacks[prefix]) + (name,))
    threads = []
    for thread in document["threads"]:
        samples = thread["samples"]
        times = [round(time * 1000) for time in itertools.accumulate(samples["timeDeltas"])]
        rows = [() if index is None else stacks[index] for index in samples["stack"]]
        threads.append((thread["name"], list(zip(times, rows, samples["weight"], strict=True))))
    return threads


def decode_speedscope(document):
    """Returns {profile name: [(stack, weight)]}."""
    names = [frame["name"] for frame in document["shared"]["frames"]]
    return {
        profile["name"]: [
            (tuple(names[index] for index in stack), weight)
            for stack, weight in zip(profile["samples"], profile["weights"], strict=True)
        ]
        for profile in document["profiles"]
    }


def sum_leaf_weights(format_name, document):
    is_firefox = format_name == "firefox"
    threads = decode_firefox(document) if is_firefox else decode_speedscope(document).items()
    weights = {}
    for *_, stack, weight in itertools.chain(*(samples for _, samples in threads)):
        if stack:
            weights[stack[-1]] = weights.get(stack[-1], 0) + weight
    return weights


class ThreadExportTest(CommandTest):
    def setUp(self):
        super().setUp()
        # The samples of the first thread are not in time order.
        first = make_thread(stack=[0, 1, 2, 1], time=[16, 10, 10.5, 17])
        second = make_thread(stack=[1], time=[12], weight=[100], threadCPUDelta=[7])
        second.update(name="reader", tid=13)
        self.input = self.write_file("in", json.dumps(make_processed(first, second)))

    def export(self, format_name, *arguments):
        process = self.run_command("export", *arguments, "--format", format_name, "-o", "-")
        return json.loads(process.stdout)

    def test_firefox_has_each_thread_in_time_order(self):
        document = self.export("firefox", self.input)
        encoder = [(0, WORK, 2), (500, WORK, 4), (6000, MAIN, 1), (7000, WORK, 8)]
        expected = [("reader", [(2000, WORK, 100)]), ("encoder", encoder)]
        self.assertEqual(decode_firefox(document), expected)
        self.assertIs(document["meta"]["symbolicated"], True)
        tables = [table for table in document["shared"].values() if isinstance(table, dict)]
        for table in tables:
            length = table.pop("length")
            self.assertEqual({len(column) for column in table.values()}, {length})

    def test_speedscope_merges_only_consecutive_equal_stacks(self):
        document = self.export("speedscope", self.input)
        expected = {
            'Process 7 Thread 13 "reader"': [(WORK, 100)],
            'Process 7 Thread 12 "encoder"': [(WORK, 6), (MAIN, 1), (WORK, 8)],
        }
        self.assertEqual(decode_speedscope(document), expected)
        self.assertEqual([profile["endValue"] for profile in document["profiles"]], [100, 15])

    def test_filters_apply(self):
        for format_name, (options, expected) in itertools.product(
            FORMATS,
            [
                (["--thread", "encoder"], {"main": 1, "work": 14}),
                (["--from", "1ms", "--to", "6500us"], {"main": 1, "work": 100}),
                (["--focus", "work"], {"work": 114}),
                (["--ignore", "work"], {"main": 1}),
                (["--hide", "work"], {"main": 115}),
                (["--ignore", "main"], {}),
            ],
        ):
            with self.subTest(format=format_name, options=options):
                document = self.export(format_name, self.input, *options)
                self.assertEqual(sum_leaf_weights(format_name, document), expected)

    def test_time_value_has_the_unit_of_each_format(self):
        options = [self.input, "--value", "cpu", "--thread", "reader"]
        samples = self.export("firefox", *options)["threads"][0]["samples"]
        self.assertEqual((samples["weightType"], samples["weight"]), ("tracing-ms", [0.007]))
        profile = self.export("speedscope", *options)["profiles"][0]
        self.assertEqual((profile["unit"], profile["weights"]), ("nanoseconds", [7000]))

    def test_firefox_import_restores_value_threads_lines_and_times(self):
        self.run_command("export", self.input, "--value", "cpu", "-o", "out.firefox.json")
        self.assertEqual(self.get_report("top", "out.firefox.json")["value"], "cpu")
        for options in [["--by", "line"], ["--by", "thread"], ["--by", "process"]]:
            expected = self.get_top_weights(self.input, "--value", "cpu", *options)
            self.assertEqual(self.get_top_weights("out.firefox.json", *options), expected)

    def test_synthetic_times_are_not_imported_again(self):
        self.run_command("export", self.write_file("in", "a 1\nb 2\n"), "-o", "out.firefox.json")
        self.assertIn("time", self.expect_error("top", "out.firefox.json", "--from", "1ms"))

    def test_golden_captures_keep_their_self_weights(self):
        for name, format_name in itertools.product(["managed", "native"], FORMATS):
            with self.subTest(capture=name, format=format_name):
                path = ROOT / "tests/golden/v1" / f"{name}.stz"
                weights = self.get_top_weights(path, "--value", "samples")
                actual = sum_leaf_weights(
                    format_name, self.export(format_name, path, "--value", "samples")
                )
                actual = {key.removesuffix(" (guessed)"): value for key, value in actual.items()}
                self.assertEqual(actual, {key: pair[0] for key, pair in weights.items() if pair[0]})

    def test_only_firefox_has_negative_weights(self):
        path = self.write_file("in", "a 3\nb -1.5\n")
        weights = sum_leaf_weights("firefox", self.export("firefox", path))
        self.assertEqual(weights, {"a": 3, "b": -1.5})
        message = self.expect_error("export", path, "-o", "out.speedscope.json")
        self.assertIn("weight is -1.5", message)
        self.assertFalse((self.directory / "out.speedscope.json").exists())

    def test_names_stay_text(self):
        path = self.write_file("in", b'</script>"\\\x01\xff 1\n')
        for format_name in FORMATS:
            weights = sum_leaf_weights(format_name, self.export(format_name, path))
            self.assertEqual([name[:12] for name in weights], ['</script>"\\\x01'])
