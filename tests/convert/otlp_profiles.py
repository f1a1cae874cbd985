"""Tests the import and export of OTLP profiles."""

import json
import re
import subprocess

from convert.json_profiles import list_shared_files
from convert.otlp_builder import (
    START_TIME, add_length_prefix, encode_message, get_profiles, make_document,
)
from support.command import CommandTest, requires_shared

EXPECTED_STACKS = {"main;work;inlined": 30, "main;libc.so+0x110": 40}

# The fields of release 1.10 that the export uses.
SCHEMA = """
syntax = "proto3";
message Data { repeated Resource resources = 1; Dictionary dictionary = 2; }
message Resource { repeated Scope scopes = 2; }
message Scope { Header header = 1; repeated Profile profiles = 2; }
message Header { string name = 1; }
message Profile { Type type = 1; repeated Sample samples = 2; fixed64 start = 3; uint64 span = 4; }
message Type { int32 name = 1; int32 unit = 2; }
message Sample {
  int32 stack = 1; repeated int32 keys = 2; repeated int64 amount = 4; repeated fixed64 time = 5;
}
message Dictionary {
  repeated Mapping mappings = 1; repeated Location locations = 2; repeated Function functions = 3;
  repeated bytes links = 4; repeated string text = 5; repeated Attribute attributes = 6;
  repeated Stack stacks = 7;
}
message Mapping { uint64 limit = 2; int32 path = 4; repeated int32 keys = 5; }
message Location { int32 mapping = 1; uint64 address = 2; repeated Line lines = 3; }
message Line { int32 function = 1; int64 line = 2; }
message Function { int32 name = 1; int32 system_name = 2; int32 file = 3; }
message Attribute { int32 key = 1; Value value = 2; }
message Value { string string_value = 1; int64 integer_value = 3; }
message Stack { repeated int32 location = 1; }
"""


def compress(content):
    return subprocess.check_output(["zstd", "-c"], input=content)


class OtlpTest(CommandTest):
    def export_content(self, content, format_name, *arguments, **options):
        arguments = "export", "-", "--format", format_name, "-o", "-", *arguments
        return self.run_command(*arguments, input=content, **options).stdout

    def get_stacks(self, content, *arguments, **options):
        lines = self.export_content(content, "folded", *arguments, **options).decode().splitlines()
        return {stack: float(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}

    def list_samples(self, content):
        return list(map(json.loads, self.export_content(content, "samples").splitlines()))

    def check_document(self, content):
        """Asserts that `content` has everything that make_document does."""
        self.assertEqual(self.get_stacks(content), EXPECTED_STACKS)
        samples = sorted(self.list_samples(content), key=lambda row: row["time"])
        self.assertEqual(
            [(int(row["epoch_time"]) - START_TIME, row["values"]) for row in samples],
            [(i + 1, {"cpu": 10 << i, "samples": 1}) for i in range(3)],
        )
        context = [samples[0][key] for key in ("pid", "process", "tid", "thread")]
        self.assertEqual(context, [41, "app", 7, "worker"])
        labels = [{label["key"]: label["text"] for label in row["labels"]} for row in samples]
        resource = {"service.name": "shop", "canary": "true"}
        self.assertEqual(labels[0], {**resource, "ratio": "0.5"})
        self.assertEqual(labels[2], {**resource, "trace_id": "01" * 16, "span_id": "0a" * 8})
        rows = self.get_report("top", "-", "--by", "line", input=content)["rows"]
        lines = {row["line"]: row["total"] for row in rows if row.get("line")}
        self.assertEqual(lines, {5: 70, 20: 30, 30: 30})

    def test_both_layouts_and_json_keep_every_field(self):
        self.check_document(encode_message(make_document(), "1.8"))
        self.check_document(encode_message(make_document(), "1.10"))
        self.check_document(json.dumps(make_document(), indent=2).encode())

    def test_every_framing_gives_all_messages(self):
        expected = {stack: 2 * weight for stack, weight in EXPECTED_STACKS.items()}
        for is_dictionary_first in (False, True):
            document = make_document(is_dictionary_first)
            message, text = encode_message(document), json.dumps(document).encode()
            frames = message, compress(message), compress(text)
            for content in (message, text + b"\r\n", *map(add_length_prefix, frames)):
                self.assertEqual(self.get_stacks(content * 2), expected)

    def test_samples_with_only_values_have_no_times(self):
        document = make_document()
        get_profiles(document)[:] = get_profiles(document)[:1]
        get_profiles(document)[0]["samples"] = [{"stackIndex": 1, "values": [1, 2]}]
        for layout in ("1.8", "1.10"):
            samples = self.list_samples(encode_message(document, layout))
            self.assertEqual([row["values"]["cpu"] for row in samples], [1, 2])
            self.assertNotIn("time", samples[0])

    def test_truncated_file_gives_complete_samples(self):
        document = make_document(is_dictionary_first=True)
        del get_profiles(document)[1]
        message, text = encode_message(document), json.dumps(document).encode()
        first_stack = {"main;work;inlined": 30}
        for content, expected in [
            (message[:-1], first_stack),
            (text[:-12], first_stack),
            (add_length_prefix(message)[:-1], first_stack),
            (message + message[:20], EXPECTED_STACKS),
            ((encode_message(make_document()) * 2)[:-1], EXPECTED_STACKS),
            (text + b"\n" + json.dumps(make_document()).encode()[:-9], EXPECTED_STACKS),
            (add_length_prefix(message) + b"\0\0", EXPECTED_STACKS),
        ]:
            self.assertEqual(self.get_stacks(content, status=3), expected)
        error = self.expect_error("top", "-", input=encode_message(make_document())[:-1])
        self.assertIn("truncated", error)

    def test_invalid_message_is_reported(self):
        for members, message in [
            ({"samples": [{"stackIndex": 9, "values": [1]}]}, "the stack index is 9"),
            ({"samples": [{"stackIndex": 1}]}, "0 values and 0 timestamps"),
            ({"locationIndices": [1]}, "OTLP before 1.8"),
        ]:
            document = make_document()
            get_profiles(document)[0].update(members)
            for content in (encode_message(document), json.dumps(document).encode()):
                self.assertIn(message, self.expect_error("top", "-", input=content))
        content = json.dumps(make_document()).replace('"4112"', '"0x10"').encode()
        self.assertIn('"address" is "0x10"', self.expect_error("top", "-", input=content))

    def test_export_is_decoded_by_protoc(self):
        self.write_file("otlp.proto", SCHEMA)
        text = subprocess.check_output(
            ["protoc", "--decode=Data", "otlp.proto"], cwd=self.directory,
            input=self.export_content(encode_message(make_document()), "otlp"),
        ).decode()

        def list_values(name):
            return [json.loads(value) for value in re.findall(rf"\b{name}: (.*)", text)]

        self.assertNotRegex(text, r"(?m)^ *\d+[: ]", "a field is not in the schema")
        self.assertEqual(sorted(list_values("amount")), [1, 1, 1, 10, 20, 40])
        self.assertEqual(sorted(t - START_TIME for t in list_values("time")), [1, 1, 2, 2, 3, 3])
        self.assertEqual(list_values("start") + list_values("span"), [START_TIME + 1] * 2 + [3] * 2)
        self.assertEqual(list_values("address"), [0x110])
        self.assertIn("abcd", list_values("string_value"))
        strings = list_values("text")
        self.assertEqual(strings[0], "")
        self.assertEqual(strings[int(re.search(r"type {\s*name: (\d+)", text)[1])], "cpu")

    def test_export_is_imported_again(self):
        message = encode_message(make_document())
        self.check_document(self.export_content(message, "otlp"))
        filtered = self.export_content(message, "otlp", "--thread", "worker", "--hide", "work")
        self.assertEqual(self.get_stacks(filtered), {"main;inlined": 30})
        untimed = self.export_content(b"a;b 1.5\na 2\n", "otlp")
        self.assertEqual(self.get_stacks(untimed), {"a;b": 1.5, "a": 2})

    def test_export_keeps_the_record_of_damage(self):
        content = encode_message(make_document(is_dictionary_first=True))[:-1]
        exported = self.export_content(content, "otlp", status=3)
        self.assertIn("truncated", self.expect_error("top", "-", input=exported, status=0))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("otlp")
        self.assertTrue(files)
        for path, expected in files:
            content = path.read_bytes()
            report = self.get_report("top", path)
            self.assertEqual(report["total"], int(expected["expected_samples"]))
            top = report["rows"][0]["name"], report["rows"][0]["self"]
            self.assertEqual(top, (expected["top_self"], int(expected["top_self_value"])))
            exported = self.export_content(content, "otlp")
            self.assertEqual(self.get_stacks(exported), self.get_stacks(content))
