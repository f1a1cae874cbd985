"""A Dart VM service on loopback, whose isolates produce a scripted batch of samples per fetch."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from dart.responses import FUNCTIONS, make_code, make_response, make_sample

TOKEN = "s3cretT0ken="
START_TIME = 1000
TIMEOUT_SECONDS = 60


class RpcError(Exception):
    """Has the arguments (code, message)."""


class ConnectionDrop(Exception):
    """Truncates the response, and closes the connection."""


@dataclass
class Isolate:
    name: str
    batches: list  # for each getCpuSamples, the new samples as (stack, other members)
    final_state: str = "PauseExit"  # after the last batch; "Collected" exits without a pause
    state: str = "Resume"
    group: int = 1
    classes: dict = field(default_factory=lambda: {7: "Cart", 8: "Order"})
    samples: list = field(default_factory=list)
    fetch_count: int = 0


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass

    def do_GET(self):
        vm, url = self.server, urlsplit(self.path)
        method, parameters = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        status, body, missing_size = 200, f"no access to {self.path}", 0
        with vm.condition:
            vm.calls.append((method, parameters))
            vm.condition.notify_all()
            try:
                if vm.redirect_url:
                    status = 302
                elif url.path != f"/{TOKEN}/{method}":
                    status = 403
                else:
                    body = json.dumps({"result": vm.call_method(method, parameters)})
            except RpcError as error:
                body = json.dumps({"error": dict(zip(("code", "message"), error.args))})
            except ConnectionDrop:
                body, missing_size, self.close_connection = '{"result":{', 100, True
        self.send_response(status)
        if vm.redirect_url:
            self.send_header("Location", vm.redirect_url)
        self.send_header("Content-Length", len(body) + missing_size)
        self.end_headers()
        self.wfile.write(body.encode())


class MockVm(ThreadingHTTPServer):
    """The isolate at index i has the number i + 1. `hook` can raise, block or return a result."""

    def __init__(self, isolates, hook=lambda method, isolate: None, **flags):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.isolates, self.hook = isolates, hook
        self.flags = {
            "profiler": "true",
            "profile_period": "250",
            "pause_isolates_on_exit": "true",
            **flags,
        }
        self.url = f"http://127.0.0.1:{self.server_port}/{TOKEN}/"
        self.redirect_url = None
        self.condition = threading.Condition()
        self.calls, self.traced_classes = [], set()
        self.time = START_TIME
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def wait_until(self, predicate):
        with self.condition:
            assert self.condition.wait_for(predicate, TIMEOUT_SECONDS), self.calls[-5:]

    def get_calls(self, method):
        return [parameters for name, parameters in self.calls if name == method]

    def call_method(self, method, parameters):
        number = int(parameters.get("isolateId", "/0").rpartition("/")[2])
        isolate = self.isolates[number - 1] if number else None
        if result := self.hook(method, isolate):
            return result
        if isolate and isolate.state == "Collected":
            return {"type": "Sentinel", "kind": "Collected"}
        if isolate:
            return self.call_isolate_method(method, isolate, parameters)
        if method == "getVM":
            references = [
                {
                    "id": f"isolates/{number}",
                    "name": isolate.name,
                    "isolateGroupId": f"isolateGroups/{isolate.group}",
                }
                for number, isolate in enumerate(self.isolates, 1)
                if isolate.state != "Collected"
            ]
            return {"type": "VM", "isolates": references}
        if method == "getFlagList":
            flags = [{"name": name, "valueAsString": value} for name, value in self.flags.items()]
            return {"type": "FlagList", "flags": flags}
        if method == "setFlag":
            self.flags[parameters["name"]] = parameters["value"]
            return {"type": "Success"}
        return {"type": "Timestamp", "timestamp": self.time}

    def call_isolate_method(self, method, isolate, parameters):
        if method == "getIsolatePauseEvent":
            return {"type": "Event", "kind": isolate.state}
        if method == "getIsolate":
            return {"type": "Isolate", "pauseEvent": {"type": "Event", "kind": isolate.state}}
        if method == "getClassList":
            classes = [{"id": f"classes/{n}", "name": name} for n, name in isolate.classes.items()]
            return {"type": "ClassList", "classes": classes}
        if method == "setTraceClassAllocation":
            is_enabled = parameters["enable"] == "true"
            update = self.traced_classes.add if is_enabled else self.traced_classes.discard
            update((isolate.group, parameters["classId"]))
        elif method == "resume":
            isolate.state = "Collected" if isolate.state == "PauseExit" else "Resume"
        else:
            return self.get_samples(method == "getAllocationTraces", isolate, parameters)
        return {"type": "Success"}

    def run_batch(self, isolate):
        """Adds the next batch. A tuple replaces all earlier samples, as after a wrap."""
        batch = isolate.batches[isolate.fetch_count]
        if isinstance(batch, tuple):
            isolate.samples.clear()
        for stack, members in batch:
            self.time += 1
            isolate.samples.append(make_sample(self.time, stack, **members))

    def get_samples(self, are_allocations, isolate, parameters):
        if not are_allocations and isolate.state == "Resume":
            if isolate.fetch_count < len(isolate.batches):
                self.run_batch(isolate)
            isolate.fetch_count += 1
            if isolate.fetch_count >= len(isolate.batches):
                isolate.state = isolate.final_state
        origin = int(parameters["timeOriginMicros"])
        end = origin + int(parameters["timeExtentMicros"])
        samples = [
            sample
            for sample in isolate.samples
            if origin <= sample["timestamp"] <= end and ("classId" in sample) == are_allocations
        ]
        codes = [make_code(FUNCTIONS[0], optimized=True), make_code(FUNCTIONS[1])]
        # The newest sample comes first, as in a window that crosses the end of the ring buffer.
        return make_response(FUNCTIONS, samples[-1:] + samples[:-1], _codes=codes)
