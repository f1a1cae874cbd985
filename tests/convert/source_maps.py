"""Tests how source maps are found and applied to V8 profiles."""

import base64
import json
import os

from convert.json_profiles import make_node, make_profile
from support.command import CommandTest

SCRIPT = "function a(b){return b=>b}\nwork();\n"
# Generated columns 0, 9 (named "compute"), 11 and 21 (both named "input"), and the second line, are
# at these original positions, counted from 1: 17:1, 17:10, 17:18, 19:10 and 20:10.
MAP = {
    "version": 3,
    "sources": ["../src/app.ts"],
    "sourcesContent": ["private text"],
    "names": ["compute", "input"],
    "mappings": "AAgBA,SAASA,EAAQC,UAERA;AACA",
}
MAPPED = [("compute", "app.ts", 17), ("(anonymous)", "app.ts", 19)]
UNMAPPED = [("a", "app.js", 1), ("(anonymous)", "app.js", 1)]


class SourceMapTest(CommandTest):
    def setUp(self):
        super().setUp()
        (self.directory / "dist").mkdir()
        self.script = self.write_file("dist/app.js", SCRIPT)

    def write_profile(self, url, other_url=None):
        ticks = [{"line": 1, "ticks": 1}, {"line": 2, "ticks": 3}]
        nodes = [
            make_node(1, "(root)", children=[2, 3]),
            make_node(2, "a", url, 0, 10, positionTicks=ticks),
            make_node(3, "", other_url or url, 0, 21),
        ]
        profile = make_profile(nodes=nodes, samples=[3, 2, 2, 2, 2])
        return self.write_file("profile", json.dumps(profile))

    def list_functions(self, *arguments):
        rows = self.get_report("top", "profile", *arguments)["rows"]
        return [(row["name"], os.path.basename(row["file"]), row["line"]) for row in rows]

    def get_warnings(self, *arguments):
        return " ".join(self.expect_error("top", "profile", *arguments, status=0).split())

    def test_map_beside_script_gives_original_names_and_positions(self):
        self.write_file("dist/app.js.map", json.dumps(MAP))
        self.write_profile(self.script.as_uri())
        self.assertEqual(self.list_functions(), MAPPED)
        rows = self.get_report("top", "profile", "--by", "line", "--value", "samples")["rows"]
        source = str(self.directory.resolve() / "src/app.ts")
        self.assertEqual((rows[0]["file"], rows[0]["line"], rows[0]["self"]), (source, 20, 3))

    def test_comment_selects_inline_map_or_local_file(self):
        self.write_file("other.map", json.dumps(MAP))
        self.write_profile(str(self.script))
        encoded = base64.b64encode(json.dumps(MAP).encode()).decode()
        for url in ["../other.map", "data:application/json;charset=utf-8;base64," + encoded]:
            self.script.write_text(f"{SCRIPT}//# sourceMappingURL={url}\r\n")
            self.assertEqual(self.list_functions(), MAPPED)

    def test_option_takes_file_or_directory(self):
        self.write_file("dist/app.js.map", json.dumps(MAP))
        self.write_file("renamed.json", json.dumps({**MAP, "file": "app.js"}))
        self.write_profile("app://bundle/dist/app.js?v=2")
        for path in ["dist/app.js.map", "dist", ".", "renamed.json"]:
            self.assertEqual(self.list_functions("--source-map", path), MAPPED)

    def test_index_map_offsets_its_sections(self):
        first = {"sourceRoot": "lib", "sources": [None, "first.ts"], "mappings": "ACAA"}
        second = {"sources": ["second.ts"], "mappings": "AAIA"}
        sections = [
            {"map": first, "offset": {"line": 0, "column": 0}},
            {"map": second, "offset": {"line": 0, "column": 21}},
        ]
        self.write_file("dist/app.js.map", json.dumps({"sections": sections}))
        self.write_profile(str(self.script))
        self.assertEqual(
            self.list_functions(), [("a", "first.ts", 1), ("(anonymous)", "second.ts", 5)]
        )

    def test_map_applies_only_to_unique_best_match(self):
        self.write_file("dist/app.js.map", json.dumps(MAP))
        option = "--source-map", "dist/app.js.map"
        self.write_profile("app://a/dist/app.js", "app://a/vendor/app.js")
        self.assertEqual(self.list_functions(*option), [MAPPED[0], UNMAPPED[1]])
        self.write_profile("app://a/app.js", "app://b/app.js")
        self.assertEqual(self.list_functions(*option), UNMAPPED)
        self.assertIn("several scripts equally", self.get_warnings(*option))
        self.write_profile("app://a/myapp.js")
        self.assertIn("matches no script", self.get_warnings(*option))

    def test_script_newer_than_profile_needs_option(self):
        self.write_file("dist/app.js.map", json.dumps(MAP))
        os.utime(self.write_profile(str(self.script)), (1000, 1000))
        self.assertEqual(self.list_functions(), UNMAPPED)
        self.assertIn("newer than the profile", self.get_warnings())
        self.assertEqual(self.list_functions("--source-map", "dist"), MAPPED)

    def test_piped_profile_needs_option(self):
        self.write_file("dist/app.js.map", json.dumps(MAP))
        content = self.write_profile(str(self.script)).read_bytes()
        self.assertIn("a", self.get_top_weights("-", input=content))
        self.assertIn(b"piped profile", self.run_command("top", "-", input=content).stderr)
        self.assertIn("compute", self.get_top_weights("-", "--source-map", "dist", input=content))

    def test_profile_cannot_select_other_files(self):
        self.write_file("notes.txt.map", json.dumps(MAP))
        self.write_file("outside.js.map", json.dumps(MAP))
        os.mkfifo(self.directory / "fifo.js")
        os.mkfifo(self.directory / "dist/app.js.map")
        (self.directory / "link.js").symlink_to(self.write_file("notes.txt", SCRIPT))
        for name in ["notes.txt", "link.js", "fifo.js", "dist/app.js"]:
            self.write_profile(str(self.directory / name))
            self.assertEqual(self.list_functions()[0], ("a", os.path.basename(name), 1))
        self.write_profile("app://a/../outside.js")
        self.assertEqual(self.list_functions("--source-map", "dist")[0], ("a", "outside.js", 1))

    def test_invalid_map_is_error_only_if_named(self):
        self.write_profile(str(self.script))
        for members, message in [
            ({"mappings": "AA"}, '"mappings" is invalid at character 2'),
            ({"mappings": "AAAAAA"}, '"mappings" is invalid at character 5'),
            ({"mappings": "AADA"}, '"mappings" is invalid at character 3'),
            ({"mappings": "ACAA"}, '"sources" is 1: expected less than 1'),
            ({"mappings": None}, "not a source map"),
        ]:
            path = self.write_file("dist/app.js.map", json.dumps({**MAP, **members}))
            self.assertIn(message, self.expect_error("top", "profile", "--source-map", path))
            self.assertIn("unreadable or invalid", self.get_warnings())
        self.assertIn("absent", self.expect_error("top", "profile", "--source-map", "absent"))
