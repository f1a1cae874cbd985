"""Tests the server's access control and responses, and the exported page. Needs no browser."""

import http.client
import json
import signal
import subprocess
import unittest
from pathlib import Path
from urllib.parse import urlsplit

from support.command import COMMAND, CommandTest


class ServerTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write_file("a.folded", "main;work 3\nmain;rest 1\n")
        self.server, self.url = self.start_server()

    def start_server(self, *options):
        server = subprocess.Popen(
            [COMMAND, "serve", "a.folded", *options], cwd=self.directory, stdout=subprocess.PIPE
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        return server, urlsplit(server.stdout.readline().decode().strip())

    def send_request(self, path, method="GET", host=None):
        connection = http.client.HTTPConnection(self.url.netloc)
        self.addCleanup(connection.close)
        connection.request(method, path, headers={} if host is None else {"Host": host})
        response = connection.getresponse()
        return response.status, response.read()

    def fetch_json(self, endpoint):
        status, body = self.send_request(self.url.path + endpoint)
        self.assertEqual(status, 200, body)
        return json.loads(body)

    def test_server_listens_only_on_loopback(self):
        listening_addresses = [
            fields[1].split(":")[0]
            for table in Path("/proc/net").glob("tcp*")
            for fields in map(str.split, table.read_text().splitlines())
            if fields[1].endswith(f":{self.url.port:04X}") and fields[3] == "0A"
        ]
        self.assertEqual(listening_addresses, ["0100007F"])

    def test_request_without_valid_token_is_forbidden(self):
        self.assertRegex(self.url.path, "^/[0-9a-f]{32}/$")
        self.assertEqual(self.send_request(self.url.path)[0], 200)
        other_server_path = self.start_server()[1].path
        for path in "/", "/flame", self.url.path[:-2] + "/", other_server_path + "flame":
            self.assertEqual(self.send_request(path)[0], 403, path)

    def test_request_with_non_loopback_host_is_forbidden(self):
        for host in "localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:80":
            self.assertEqual(self.send_request(self.url.path, host=host)[0], 200, host)
        for host in "", "a.example", "localhost.a.example", "127.0.0.1:80.a.example", "127.0.0.10":
            self.assertEqual(self.send_request(self.url.path, host=host)[0], 403, host)

    def test_file_path_is_not_found_and_post_is_not_implemented(self):
        for name in "a.folded", "../a.folded", f"{self.directory}/a.folded":
            self.assertEqual(self.send_request(self.url.path + name)[0], 404, name)
        self.assertEqual(self.send_request(self.url.path, method="POST")[0], 501)

    def test_invalid_request_returns_error(self):
        cases = ("from=soon", b"--from"), ("search=(", b"search"), ("x=1", b"'x'")
        for query, reason in cases:
            status, body = self.send_request(f"{self.url.path}flame?{query}")
            self.assertEqual(status, 400)
            self.assertIn(reason, body)
        self.assertEqual(self.send_request(self.url.path + "flame?value=absent")[0], 404)
        self.assertEqual(self.fetch_json("flame")["total"], "4")

    def test_flame_graph_omits_narrow_frames_until_zoomed(self):
        self.write_file("a.folded", "wide 1000000\nthin;a 1000\nthin;b 1\n")
        self.url = self.start_server()[1]
        symbols = self.fetch_json("flame")["symbols"]
        keys_by_name = {symbol["name"]: symbol["key"] for symbol in symbols}
        self.assertEqual(list(keys_by_name)[1:], ["wide", "thin", "a"])
        omitted_children = [node[5] for node in self.fetch_json("flame")["nodes"]]
        self.assertEqual(omitted_children, [[], [], [1, "1"], []])
        zoomed_symbols = self.fetch_json(f"flame?zoom={keys_by_name['thin']}")["symbols"]
        self.assertEqual([symbol["name"] for symbol in zoomed_symbols][1:], ["thin", "a", "b"])

    def test_capture_lists_all_context_fields_and_marks_those_with_menus(self):
        fields = self.fetch_json("capture")["contextFields"]
        self.assertEqual(
            [field["name"] for field in fields],
            ["process", "thread", "isolate", "task", "vm-tag", "user-tag", "class", "label"],
        )
        self.assertEqual([field["name"] for field in fields if field["hasMenu"]], ["thread"])

    def test_search_counts_each_sample_once_and_skips_hidden_functions(self):
        self.write_file("a.folded", "main;f;f;g 4\nmain;g 2\nmain;rest 1\n")
        self.url = self.start_server()[1]
        for query, expected_weight in ("^[fg]$", "6"), ("^f", "4"), ("^f&hide=^f", "0"):
            result = self.fetch_json(f"search?search={query}")
            self.assertEqual((result["weight"], result["total"]), (expected_weight, "7"), query)

    def test_server_exits_with_success_on_sigint(self):
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(), 0)

    def test_invalid_port_or_filter_fails_at_startup(self):
        self.assertIn("in use", self.expect_error("serve", "a.folded", "--port", self.url.port))
        self.assertIn("65535", self.expect_error("serve", "a.folded", "--port", 65536, status=2))
        self.assertIn("absent", self.expect_error("serve", "a.folded", "--value", "absent"))

    def test_exported_page_contains_no_local_directory(self):
        self.run_command("export", self.directory / "a.folded", "-o", self.directory / "a.html")
        page = (self.directory / "a.html").read_text()
        self.assertIn('"title":"a.folded"', page)
        self.assertNotIn(str(self.directory), page)

    def test_export_does_not_overwrite_base_capture(self):
        base = self.write_file("old.html", "main 1\n")
        message = self.expect_error("export", "a.folded", "--base", base, "-o", base)
        self.assertIn("replace", message)
        self.assertEqual(base.read_text(), "main 1\n")


if __name__ == "__main__":
    unittest.main()
