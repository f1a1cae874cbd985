"""Tests the import of small Perfetto traces with known weights."""

import base64
import json
import unittest

from support.command import CommandTest


def encode_varint(number):
    return (
        bytes([number])
        if number < 128
        else bytes([number & 127 | 128]) + encode_varint(number >> 7)
    )


def encode_field(number, *parts):
    """Encodes protobuf field `number`: one integer as a varint, or else the `parts` joined."""
    if parts and isinstance(parts[0], int):
        return encode_varint(number << 3) + encode_varint(parts[0])
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return encode_varint(number << 3 | 2) + encode_varint(len(content)) + content


def make_packet(*parts, sequence=1):
    return encode_field(1, encode_field(10, sequence), *parts)


def make_string(table, key, content):
    return encode_field(table, encode_field(1, key), encode_field(2, content))


def make_callstack(key, *frames):
    return encode_field(7, encode_field(1, key), *(encode_field(2, frame) for frame in frames))


def make_function(key, name, location):
    return (
        make_string(5, key, name)
        + make_string(17, key, location)
        + encode_field(19, encode_field(1, key), encode_field(7, key))
        + encode_field(6, encode_field(1, key), encode_field(2, key), encode_field(3, key))
    )


def make_sample(microseconds, stack, *interned, thread=5, pid=42, sequence=1):
    return make_packet(
        encode_field(8, microseconds * 1000),
        encode_field(12, *interned),
        encode_field(66, encode_field(2, pid), encode_field(3, thread), encode_field(4, stack)),
        sequence=sequence,
    )


CLOCK = make_packet(encode_field(6, encode_field(2, 3)))
CLEARED = encode_field(13, 1)
TABLES = make_packet(
    CLEARED,
    encode_field(
        12,
        make_function(1, "main", "file:///app/a.dart:3:1"),
        make_function(2, "Cart.add", "package:a/b.dart:10:3"),
    ),
)
THREAD = make_packet(
    encode_field(60, encode_field(4, encode_field(2, 6), encode_field(5, "DartWorker")))
)
SAMPLES = [
    make_sample(1000, 1, make_callstack(1, 1, 2)),
    make_sample(2000, 2, make_callstack(2, 1), thread=6),
    make_sample(3000, 1),
]
PREAMBLE = CLOCK + THREAD + TABLES
TRACE = PREAMBLE + b"".join(SAMPLES)
EXPECTED_WEIGHTS = {"main": (1, 3), "Cart.add": (2, 2)}


def make_response(trace, count=3):
    return json.dumps(
        {
            "type": "PerfettoCpuSamples",
            "sampleCount": count,
            "pid": 42,
            "samples": base64.b64encode(trace).decode(),
        }
    ).replace("/", "\\/")


def make_timeline_response(trace):
    result = {"type": "PerfettoTimeline", "trace": base64.b64encode(trace).decode()}
    return {"jsonrpc": "2.0", "result": result}


def make_performance_export(trace):
    return {"devToolsSnapshot": True, "performance": {"traceBinary": list(trace)}}


class TraceTest(CommandTest):
    def test_trace_file_and_response_give_same_weights(self):
        for content in TRACE, make_response(TRACE):
            path = self.write_file("trace", content)
            self.assertEqual(self.get_top_weights(path), EXPECTED_WEIGHTS)
            self.assertEqual(
                self.get_top_weights(path, "--from", "2ms"), {"main": (0, 1), "Cart.add": (1, 1)}
            )
            self.assertEqual(self.get_top_weights(path, "--thread", "DartWorker"), {"main": (1, 1)})
            self.assertEqual(
                set(self.get_top_weights(path, "--by", "file")), {"/app/a.dart", "package:a/b.dart"}
            )

    def test_long_base64_response_is_decoded(self):
        samples = b"".join(make_sample(4000 + index, 1) for index in range(20_000))
        path = self.write_file("long.json", make_response(TRACE + samples))
        self.assertEqual(self.get_top_weights(path)["Cart.add"], (20_002, 20_002))

    def test_repeated_sample_counts_once(self):
        late_sample, other_thread = make_sample(1500, 1), make_sample(1000, 2, thread=6)
        repetition = b"".join(SAMPLES) + late_sample + other_thread
        path = self.write_file("trace", TRACE + repetition * 3)
        self.assertEqual(self.get_top_weights(path), {"main": (2, 5), "Cart.add": (3, 3)})

    def test_overlapping_responses_count_each_sample_once(self):
        first = self.write_file("first.json", make_response(TRACE))
        second = self.write_file("second.json", make_response(TRACE + make_sample(4000, 1), 4))
        self.assertEqual(self.get_top_weights(first, second), {"main": (1, 4), "Cart.add": (3, 3)})
        self.assertNotIn(b"lost", self.run_command("top", first, second).stderr)

    def test_overlapping_responses_count_each_lost_sample_once(self):
        first = self.write_file("first.json", make_response(TRACE, 3 + 5))
        later = self.write_file("later.json", make_response(TRACE + make_sample(4000, 1), 4 + 7))
        idle = self.write_file("idle.json", make_response(TRACE, 3 + 6))
        disjoint = self.write_file("disjoint.json", make_response(PREAMBLE + make_sample(9000, 0)))
        for paths, expected_count in [
            ([first, later], 7),
            ([later, first], 7),
            ([first, idle, later], 7),
            ([first, disjoint, later], 9),
        ]:
            self.assertEqual(self.get_report("info", *paths)["lost_samples"], expected_count)

    def test_timeline_response_and_performance_export_give_their_samples(self):
        for make_document in make_timeline_response, make_performance_export:
            for indent in None, 1:
                path = self.write_file("full.json", json.dumps(make_document(TRACE), indent=indent))
                self.assertEqual(self.get_top_weights(path), EXPECTED_WEIGHTS)
            path = self.write_file("empty.json", json.dumps(make_document(PREAMBLE)))
            self.assertIn("contains no CPU", self.expect_error("top", path))

    def test_trace_binary_with_element_above_255_is_rejected(self):
        for elements in [256, 1], [256]:
            path = self.write_file("bad.json", json.dumps(make_performance_export(elements)))
            error = self.expect_error("top", path)
            self.assertIn("is 256: expected an integer from 0 to 255", error)

    def test_wrapped_buffer_warns_only_within_one_isolate_of_response(self):
        older_sample = make_sample(500, 1)
        for content, has_wrapped in [
            (make_response(TRACE + older_sample), True),
            (make_response(TRACE), False),
            (json.dumps(make_timeline_response(TRACE + older_sample)), True),
            (json.dumps(make_timeline_response(TRACE + CLOCK + older_sample)), False),
            (TRACE + older_sample, False),
        ]:
            messages = self.run_command("top", self.write_file("trace", content)).stderr
            self.assertEqual(b"wrapped" in messages, has_wrapped, content)

    def test_interned_ids_are_valid_per_sequence_until_cleared(self):
        other = make_sample(
            4000, 1, make_function(1, "other", ""), make_callstack(1, 1), sequence=2
        )
        redefinition = make_packet(
            CLEARED, encode_field(12, make_function(1, "redefined", ""), make_callstack(1, 1))
        )
        path = self.write_file(
            "trace", TRACE + other + make_sample(5000, 1) + redefinition + make_sample(6000, 1)
        )
        self.assertEqual(
            self.get_top_weights(path),
            {"main": (1, 4), "Cart.add": (3, 3), "other": (1, 1), "redefined": (1, 1)},
        )
        stale = self.write_file("trace", TRACE + redefinition + make_sample(5000, 2))
        self.assertIn("call stack 2 is not defined", self.expect_error("top", stale, status=3))

    def test_truncated_file_gives_its_complete_samples(self):
        second_offset = len(PREAMBLE + SAMPLES[0])
        for size in range(second_offset + 1, second_offset + len(SAMPLES[1])):
            path = self.write_file("truncated", TRACE[:size])
            self.assertEqual(self.get_report("top", path, status=3)["total"], 1, size)
        self.assertIn(
            f"at byte {len(PREAMBLE)}: a Perfetto packet is truncated",
            self.expect_error("top", self.write_file("truncated", TRACE[: second_offset - 1])),
        )

    def test_streamed_trace_truncated_between_packets_is_damage(self):
        start = CLOCK + make_packet(encode_field(60, encode_field(3, encode_field(1, 42)))) + TABLES
        partial_thread_list = start + b"".join(SAMPLES) + THREAD
        unnamed = make_packet(encode_field(60, encode_field(4, encode_field(2, 5))))
        self.assertEqual(
            self.get_top_weights(self.write_file("complete", partial_thread_list + unnamed)),
            EXPECTED_WEIGHTS,
        )
        self.assertIn(
            "its final thread list is missing thread 5",
            self.expect_error("top", self.write_file("truncated", partial_thread_list), status=3),
        )
        for count in range(len(SAMPLES) + 1):
            content = start + b"".join(SAMPLES[:count])
            self.assertIn(
                f"at byte {len(content)}: the Perfetto trace is truncated",
                self.expect_error(
                    "top", self.write_file("truncated", content), status=3 if count else 1
                ),
            )
            if count:
                self.assertEqual(self.get_report("top", "truncated", status=3)["total"], count)

    def test_truncated_response_gives_its_complete_samples(self):
        response = make_response(TRACE + make_packet(encode_field(99, b"\xff" * 9)))
        for size in range(len(response) - 24, len(response)):
            self.assertEqual(
                self.get_top_weights(self.write_file("truncated", response[:size]), status=3),
                EXPECTED_WEIGHTS,
                size,
            )

    def test_unsupported_and_malformed_traces_are_rejected(self):
        for content, status, message in [
            (PREAMBLE, 1, "enableProfiler"),
            (PREAMBLE + make_packet(encode_field(50, "zipped")), 1, "compressed"),
            (PREAMBLE + encode_field(1, b"\x62\x05"), 1, "malformed"),
            (PREAMBLE + make_sample(1, 1, make_callstack(1, 9)), 1, "frame 9 is not defined"),
            (PREAMBLE + make_sample(1, 1, make_callstack(1, *[1] * 65536)), 1, "stack depth"),
            (TRACE + make_sample(1, 1, pid=43), 3, "second process"),
        ]:
            self.assertIn(
                message, self.expect_error("top", self.write_file("bad", content), status=status)
            )


if __name__ == "__main__":
    unittest.main()
