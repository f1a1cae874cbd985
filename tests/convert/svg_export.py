"""Tests SVG flame graphs, as an XML parser reads them."""

from collections import namedtuple
from xml.etree import ElementTree

from support.command import CommandTest

GRAPH_WIDTH = 1180
Box = namedtuple("Box", "x width color weights label")


def classify_color(fill):
    red, _, blue = bytes.fromhex(fill[1:])
    return "red" if red > blue + 30 else "blue" if blue > red + 30 else "pale"


class SvgExportTest(CommandTest):
    def draw_graph(self, folded, *options):
        """Returns {(depth, name): Box}, with `x` and `width` in percent of the graph's width."""
        self.run_command("export", self.write_file("in", folded), *options, "-o", "out.svg")
        self.root = ElementTree.parse(self.directory / "out.svg").getroot()
        boxes = {}
        for group in self.root.findall("{*}g"):
            name, weights = group.findtext("{*}title").split("\n")
            rectangle = group.find("{*}rect").attrib
            x, y, width = (float(rectangle[key]) for key in ["x", "y", "width"])
            self.assertLess(y, int(self.root.get("height")))
            boxes[int(y - 52) // 17, name] = Box(
                round((x - 10) / GRAPH_WIDTH * 100),
                round(width / GRAPH_WIDTH * 100),
                classify_color(rectangle["fill"]),
                weights,
                group.findtext("{*}text"),
            )
        return boxes

    def get_extents(self, *arguments):
        return {key: box[:2] for key, box in self.draw_graph(*arguments).items() if key[0]}

    def test_boxes_have_the_widths_of_their_weights(self):
        folded = "main;read 20\nmain;parse;read 50\nmain 10\nidle 20\n"
        expected = {
            (1, "main"): (0, 80),
            (1, "idle"): (80, 20),
            (2, "parse"): (0, 50),
            (2, "read"): (50, 20),
            (3, "read"): (0, 50),
        }
        self.assertEqual(self.get_extents(folded), expected)
        self.assertEqual(self.draw_graph(folded)[1, "main"].weights, "80 (80.0%), self 10 (10.0%)")
        self.assertEqual(self.get_extents(folded, "--focus", "idle"), {(1, "idle"): (0, 100)})
        self.assertEqual(self.get_extents(folded, "--ignore", "."), {})

    def test_bottom_up_graph_starts_at_the_leaves(self):
        expected = {(1, "read"): (0, 100), (2, "parse"): (0, 75), (2, "main"): (75, 25)}
        self.assertEqual(self.get_extents("main;read 1\nparse;read 3\n", "--bottom-up"), expected)

    def test_narrow_boxes_are_omitted_and_labels_fit(self):
        boxes = self.draw_graph(f"wide 94000\n{'x' * 50} 5000\nnarrow 999\nomitted 1\n")
        labels = {name: box.label for (depth, name), box in boxes.items() if depth}
        self.assertEqual(labels, {"wide": "wide", "x" * 50: "xxxxxx…", "narrow": None})

    def test_long_labels_lose_their_qualifiers_first(self):
        expected = {
            "go/types.(*Checker).collect": "collect",
            "std::vector<a::b>::at(a::b)": "at(a::b)",
            "outer::inner::f": "inner::f",
            "libexample.so+0x1234": "libexam…",
        }
        boxes = self.draw_graph("".join(f"{name} 53\n" for name in expected) + "wide 788\n")
        self.assertEqual({name: boxes[1, name].label for name in expected}, expected)

    def test_negative_weights_have_absolute_widths_and_signed_colors(self):
        boxes = self.draw_graph("main;up 30\nmain;down -30\nother -40\n")
        expected = {"main": (60, "pale"), "up": (30, "red"), "down": (30, "blue")}
        actual = {name: box[1:3] for (depth, name), box in boxes.items() if depth}
        self.assertEqual(actual, {**expected, "other": (40, "blue")})

    def test_differential_graph_shows_added_and_removed_code(self):
        self.write_file("old", "same 5000\nremoved 2000\ngrown 1000\nnoisy 2000\n")
        new = "same 5000\nadded 1000\ngrown 1970\nnoisy 2030\n"
        boxes = self.draw_graph(new, "--base", "old", "--sample-weight", 1)
        expected = {
            "same": (50, "pale"),
            "removed": (10, "blue"),
            "added": (5, "red"),
            "grown": (15, "red"),
            "noisy": (20, "pale"),
        }
        self.assertEqual({key[1]: box[1:3] for key, box in boxes.items() if key[0]}, expected)
        expected_weights = "old 2,000 (20.0%), new 0 (0.0%), significant"
        self.assertEqual(boxes[1, "removed"].weights, expected_weights)

    def test_normalize_compares_shares(self):
        self.write_file("old", "a 1000\nb 3000\n")
        for options, color in [([], "red"), (["--normalize"], "pale")]:
            boxes = self.draw_graph("a 2000\nb 6000\n", "--base", "old", *options)
            self.assertEqual(boxes[1, "a"][1:3], (25, color))

    def test_names_stay_text(self):
        name = b"</title><script>&x]]>\x01\xff\xef\xbf\xbe\xe2\x80\xae\xc3\xa9"
        boxes = self.draw_graph(name + b" 1\n")
        expected = "</title><script>&x]]>\\x01\\xff\\ufffe\\u202eé"
        self.assertEqual(boxes[1, expected].label, expected)
        tags = {element.tag.split("}")[1] for element in self.root.iter()}
        self.assertEqual(tags, {"svg", "g", "title", "rect", "text"})

    def test_deep_stack_is_drawn(self):
        self.assertEqual(len(self.draw_graph("f;" * 9999 + "f 1\n")), 10001)
