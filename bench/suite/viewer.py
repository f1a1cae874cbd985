"""Measures the response times of the viewer's server, for the requests that its page makes."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from suite import markdown
from suite.baselines import get_large_capture
from suite.context import BenchmarkContext

# The totals in the responses to the first two requests are checked.
REQUESTS = (
    "flame?",
    "flame?from=10s&to=11s",
    "flame?bottom-up=1",
    "table?",
    "table?focus=mallocgc",
    "timeline?",
    "search?search=mallocgc",
)


def time_requests(bench: BenchmarkContext, capture: Path) -> tuple[list[float], dict[str, Any]]:
    """Returns each request's seconds and response. A new server ensures that none is cached."""
    durations, responses = [], {}
    command = bench.build_command("serve", capture)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url, opener = server.stdout.readline().strip(), build_opener(ProxyHandler({}))
            for request in REQUESTS:
                start_time = time.perf_counter()
                with opener.open(f"{url}{request}&value=samples".replace("?&", "?")) as response:
                    body = response.read()
                durations.append(time.perf_counter() - start_time)
                responses[request] = json.loads(body)
        finally:
            server.terminate()
    return durations, responses


def run_section(bench: BenchmarkContext) -> None:
    """The viewer's server"""
    columns = (f"`{request.rstrip('?')}`" for request in REQUESTS)
    markdown.print_table_header("capture", *columns, "check")
    captures = {"go": bench.get_capture("go"), "30 million samples": get_large_capture(bench)[0]}
    for name, capture in captures.items():
        runs = [time_requests(bench, capture) for _ in range(bench.run_count)]
        durations_by_request = zip(*(durations for durations, _ in runs))
        medians = (sorted(durations)[bench.run_count // 2] for durations in durations_by_request)
        _, responses = runs[0]
        actual = [int(responses[request]["total"]) for request in REQUESTS[:2]]
        expected = [
            bench.get_sample_count(capture),
            bench.get_sample_count(capture, "--from=10s", "--to=11s"),
        ]
        check = bench.check_equal(actual, expected)
        markdown.print_row(name, *map(markdown.format_seconds, medians), check)
