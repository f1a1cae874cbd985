"""Builds V8 profiles, and reads the expected totals of the shared files."""

import csv

from support.command import SHARED

FORMATS_DIRECTORY = SHARED / "captures" / "formats"


def make_node(node_id, name, url="", line=-1, column=-1, **members):
    frame = {"functionName": name, "url": url, "lineNumber": line, "columnNumber": column}
    return {"id": node_id, "callFrame": frame, **members}


def make_profile(**members):
    """Returns samples of 10, 20, 40, 80 and 160 us in: work, main, work, (idle), (program)."""
    nodes = [
        make_node(1, "(root)", children=[2, 4, 5], hitCount=0),
        make_node(2, "main", "file:///src/my%20app.js", 0, 4, children=[3], hitCount=1),
        make_node(3, "work", "file:///src/my%20app.js", 9, 2, hitCount=2),
        make_node(4, "(idle)", hitCount=1),
        make_node(5, "(program)", hitCount=1),
    ]
    profile = {"nodes": nodes, "startTime": 1000, "endTime": 1500, "samples": [3, 2, 3, 4, 5]}
    return {**profile, "timeDeltas": [10, 20, 40, 80, 160], **members}


def list_shared_files(*directories):
    """Returns (path, row of ORIGINS.tsv) for each shared file in `directories`."""
    with open(FORMATS_DIRECTORY / "ORIGINS.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        (FORMATS_DIRECTORY / row["name"], row)
        for row in rows
        if row["name"].split("/")[0] in directories
    ]
