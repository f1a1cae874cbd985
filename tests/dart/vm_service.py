"""Tests `record --vm-service` with a mock of the VM service. recipe.py uses a real VM."""

import json
import os
import signal
import subprocess
import unittest

from dart.mock_vm import (
    START_TIME,
    TIMEOUT_SECONDS,
    TOKEN,
    ConnectionDrop,
    Isolate,
    MockVm,
    RpcError,
)
from dart.responses import make_sample
from support.command import COMMAND, CommandTest

IN_MAIN, IN_ADD = ([0], {}), ([1, 0], {})
BATCH = [IN_MAIN, IN_ADD, IN_ADD]


def get_expected_weights(batch_count):
    return {"main": (batch_count, 3 * batch_count), "Cart.add": (2 * batch_count, 2 * batch_count)}


def make_allocation(class_id):
    return [1, 0], {"classId": class_id}


class VmServiceTest(CommandTest):
    def start_vm(self, *isolates, **options):
        vm = MockVm(isolates, **options)
        self.addCleanup(vm.close)
        return vm

    def record(self, url, *arguments, **options):
        """Records to run.stz, and returns standard error, which must not have the token."""
        process = self.run_command(
            "record", "-o", "run.stz", "--vm-service", url, *arguments,
            timeout=TIMEOUT_SECONDS, **options
        )  # fmt: skip
        self.assertNotIn(TOKEN[:-1].encode(), process.stdout + process.stderr)
        return process.stderr.decode()

    def start_recording(self, vm, *arguments):
        process = subprocess.Popen(
            [COMMAND, "record", "-o", "run.stz", "--vm-service", vm.url, *arguments],
            cwd=self.directory,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def get_totals(self, dimension, *arguments):
        weights = self.get_top_weights("run.stz", "--by", dimension, *arguments)
        return {name.split(" (")[0]: total for name, (_, total) in weights.items()}

    def get_info(self):
        return " ".join(self.run_command("info", "run.stz").stdout.decode().split())

    def test_every_sample_of_every_isolate_is_recorded_once(self):
        worker = Isolate("worker", [BATCH])
        main = Isolate("main", [BATCH, [], BATCH, BATCH], samples=[make_sample(START_TIME, [2])])
        vm = self.start_vm(main, worker)
        self.assertEqual(self.record(vm.url), "")
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(4))
        self.assertEqual(self.get_totals("isolate"), {"main": 9, "worker": 3})
        self.assertEqual([main.state, worker.state], ["Collected"] * 2)
        self.assertNotIn("wrapped", self.get_info())

    def test_reports_equal_those_of_one_response_with_all_samples(self):
        inlined = [2, 1, 0], {"_codeStack": [0], "userTag": "checkout"}
        called = [1, 0], {"_codeStack": [1, 0], "tid": 6}
        throwing = [2], {"vmTag": "DRT_Throw", "runtimeEntryTag": True, "truncated": True}
        main = Isolate("main", [[inlined, called], [throwing, ([], {}), called, inlined]])
        vm = self.start_vm(main)
        self.record(vm.url.rstrip("/"))
        window = {"timeOriginMicros": 0, "timeExtentMicros": vm.time}
        self.write_file("main.json", json.dumps(vm.get_samples(False, main, window)))
        for dimension in "function", "code", "thread", "user-tag", "vm-tag", "isolate", "process":
            with self.subTest(dimension):
                self.assertEqual(
                    self.get_top_weights("run.stz", "--by", dimension),
                    self.get_top_weights("main.json", "--by", dimension),
                )

    def test_samples_of_serving_requests_are_skipped(self):
        interrupt = {"vmTag": "DRT_InterruptOrStackOverflow", "runtimeEntryTag": True}
        serving = [([1, 0], interrupt), ([3], {"vmTag": "VM"})]
        main = Isolate("main", [serving + BATCH] * 2)

        def interrupt_between_polls(method, isolate):
            if method == "getIsolatePauseEvent" and len(main.samples) == len(serving + BATCH):
                main.samples.append(make_sample(vm.time + 10, [3], **interrupt))
                vm.time += 20

        vm = self.start_vm(main, hook=interrupt_between_polls)
        self.record(vm.url)
        expected = {"unsampled": (0, 1), interrupt["vmTag"]: (1, 1), **get_expected_weights(2)}
        self.assertEqual(self.get_top_weights("run.stz"), expected)

    def test_traced_classes_are_matched_by_name_in_each_group(self):
        main = Isolate("main", [[make_allocation(8), IN_MAIN], [make_allocation(7)] * 2])
        other = Isolate(
            "other", [[make_allocation(7), make_allocation(8)]],
            group=2, classes={7: "Order", 8: "TracedByDebugger"},
        )  # fmt: skip
        main.state = other.state = "PauseStart"
        traced_at_resume = []

        def save_traced_classes(method, isolate):
            if method == "resume" and isolate is main:
                traced_at_resume.append({name for group, name in vm.traced_classes if group == 1})

        vm = self.start_vm(main, other, hook=save_traced_classes)
        self.record(vm.url, "--trace-class", "Order", "--trace-class", "Cart")
        self.assertEqual(self.get_totals("class"), {"Order": 2, "Cart": 2})
        self.assertEqual(self.get_top_weights("run.stz", "--kind", "cpu"), {"main": (1, 1)})
        self.assertEqual(traced_at_resume, [{"classes/7", "classes/8"}, set()])

    def test_unknown_class_fails_before_program_is_resumed(self):
        vm = self.start_vm(Isolate("main", [BATCH], state="PauseStart"))
        earlier_capture = self.write_file("run.stz", "earlier")
        message = self.record(vm.url, "--trace-class", "Odrer", status=1)
        self.assertIn("no class named 'Odrer'", message)
        self.assertEqual(vm.get_calls("resume"), [])
        self.assertEqual(earlier_capture.read_text(), "earlier")

    def test_duration_ends_recording_and_restores_flags(self):
        main = Isolate("main", [BATCH], final_state="Resume")
        vm = self.start_vm(main, profiler="false")
        original_flags = dict(vm.flags)
        self.assertEqual(self.record(vm.url, "--duration", "1ms", "-F", 2000), "")
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(1))
        self.assertEqual([call["value"] for call in vm.get_calls("setFlag")[:2]], ["500", "true"])
        self.assertEqual((vm.flags, main.state), (original_flags, "Resume"))

    def test_signal_fetches_remaining_samples_and_stops_tracing(self):
        for signal_number in signal.SIGINT, signal.SIGTERM:
            with self.subTest(signal_number):
                main = Isolate("main", [BATCH], final_state="Resume")
                vm = self.start_vm(main)
                process = self.start_recording(vm, "--trace-class", "Cart")
                vm.wait_until(lambda: main.fetch_count)
                with vm.condition:
                    main.samples.append(make_sample(vm.time + 1, [3]))
                process.send_signal(signal_number)
                self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)
                expected = {**get_expected_weights(1), "unsampled": (1, 1)}
                self.assertEqual(self.get_top_weights("run.stz"), expected)
                self.assertEqual(vm.traced_classes, set())

    def test_killed_recorder_leaves_fetched_samples(self):
        vm = self.start_vm(Isolate("main", [BATCH, BATCH], final_state="Resume"))
        process = self.start_recording(vm)
        vm.wait_until(lambda: len(vm.get_calls("getCpuSamples")) > 2)
        process.kill()
        process.wait()
        self.assertEqual(self.get_top_weights("run.stz", status=3), get_expected_weights(2))

    def test_lost_connection_keeps_samples_and_warns(self):
        main = Isolate("main", [BATCH] * 3)

        def drop_connection(method, isolate):
            if len(vm.get_calls("getCpuSamples")) > 2:
                raise ConnectionDrop

        vm = self.start_vm(main, hook=drop_connection)
        message = self.record(vm.url)
        self.assertIn("the last samples of the isolate 'main' are missing", message)
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(2))
        self.assertIn("connection was lost", self.get_info())

    def test_truncated_response_is_requested_again(self):
        def truncate_second_response(method, isolate):
            if method == "getCpuSamples" and len(vm.get_calls(method)) == 2:
                vm.run_batch(isolate)
                isolate.fetch_count += 1
                raise ConnectionDrop

        vm = self.start_vm(Isolate("main", [BATCH] * 3), hook=truncate_second_response)
        self.assertEqual(self.record(vm.url), "")
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(3))

    def test_repeated_error_keeps_samples_and_hides_token(self):
        def reject_fetch(method, isolate):
            if method == "getCpuSamples" and isolate.fetch_count:
                raise RpcError(100, f"disabled at {vm.url}")

        vm = self.start_vm(Isolate("main", [BATCH] * 2), hook=reject_fetch)
        message = self.record(vm.url, status=1)
        self.assertIn("getCpuSamples for the isolate 'main': the VM returned error 100", message)
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(1))
        self.assertIn("the recording ended early", self.get_info())
        self.assertNotIn(TOKEN[:-1], self.get_info())

    def test_blocked_isolate_does_not_delay_others(self):
        main, blocked = Isolate("main", [BATCH] * 3), Isolate("blocked", [BATCH])

        def block_isolate(method, isolate):
            if isolate is blocked:
                vm.wait_until(lambda: main.state == "PauseExit")

        vm = self.start_vm(main, blocked, hook=block_isolate)
        self.assertEqual(self.record(vm.url), "")
        self.assertEqual(self.get_totals("isolate"), {"main": 9, "blocked": 3})

    def test_overwritten_buffer_is_reported(self):
        vm = self.start_vm(Isolate("main", [BATCH, BATCH, tuple(BATCH)]))
        self.assertIn("--sample-buffer-duration", self.record(vm.url))
        self.assertIn("overwrote", self.get_info())

    def test_reuse_of_newest_fetched_block_is_not_reported(self):
        def reuse_block(method, isolate):
            if method == "getCpuSamples" and isolate.fetch_count == 2:
                del isolate.samples[-len(BATCH):]

        vm = self.start_vm(Isolate("main", [BATCH] * 3), hook=reuse_block)
        self.assertEqual(self.record(vm.url), "")
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(3))

    def test_isolate_that_exits_without_pause_is_reported(self):
        worker = Isolate("worker", [BATCH], final_state="Collected")
        vm = self.start_vm(Isolate("main", [BATCH] * 2), worker, pause_isolates_on_exit="false")
        self.assertIn("'worker' are missing: it exited between two polls", self.record(vm.url))
        self.assertEqual(self.get_totals("isolate"), {"main": 6, "worker": 3})

    def test_vm_without_pause_event_method_is_recorded(self):
        def reject_method(method, isolate):
            if method == "getIsolatePauseEvent":
                raise RpcError(-32601, "Method not found")

        self.record(self.start_vm(Isolate("main", [BATCH]), hook=reject_method).url)
        self.assertEqual(self.get_top_weights("run.stz"), get_expected_weights(1))

    def test_proxy_from_environment_is_not_used(self):
        vm, proxy = self.start_vm(Isolate("main", [BATCH])), self.start_vm()
        environment = {key: value for key, value in os.environ.items() if key.lower() != "no_proxy"}
        environment["http_proxy"] = environment["ALL_PROXY"] = proxy.url
        self.record(vm.url, env=environment)
        self.assertEqual(proxy.calls, [])

    def test_redirect_is_not_followed(self):
        vm, target = self.start_vm(), self.start_vm()
        vm.redirect_url = target.url
        self.assertIn("redirects are not followed", self.record(vm.url, status=1))
        self.assertEqual(target.calls, [])

    def test_invalid_response_fails_without_output(self):
        for expected, method, result in [
            ('is "Other", expected "FlagList"', "getFlagList", {"type": "Other"}),
            ('expected "isolates/NUMBER"', "getVM", {"isolates": [{"id": "isolates/1&a=b"}]}),
            ("number of isolates is over the limit", "getVM", {"isolates": [{}] * 4097}),
            ('has no "samples" member', "getCpuSamples", {"type": "CpuSamples"}),
        ]:
            with self.subTest(expected):
                vm = self.start_vm(
                    Isolate("main", []), hook=lambda name, _: result if name == method else None
                )
                self.assertIn(expected, self.record(vm.url, status=1))
                self.assertEqual(list(self.directory.iterdir()), [])

    def test_wrong_token_is_explained(self):
        message = self.record(self.start_vm().url.replace("=", "x="), status=1)
        self.assertIn("403, expected 200; the URL must end with the authentication token", message)

    def test_invalid_arguments_are_rejected_before_any_request(self):
        vm = self.start_vm()
        for expected, *arguments in [
            ("the scheme 'ws'", vm.url.replace("http", "ws") + "ws"),
            ("the scheme 'file'", f"file://{self.directory}/{TOKEN}/"),
            ("is not a URL", vm.url.removeprefix("http://")),
            ("is not a URL", ""),
            ("unknown option --vm-servise", vm.url, f"--vm-servise={vm.url}"),
            ("has a query", f"{vm.url}devtools/?uri={vm.url}"),
            ("got 1 operands", vm.url, "true"),
            ("--alloc cannot be used", vm.url, "--alloc"),
            ("at most 20000", vm.url, "-F", 20001),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, self.record(*arguments, status=2))
        self.assertEqual(vm.calls, [])
        message = self.expect_error("record", "-o", "out", "--trace-class", "A", "true", status=2)
        self.assertIn("--trace-class requires --vm-service", message)


if __name__ == "__main__":
    unittest.main()
