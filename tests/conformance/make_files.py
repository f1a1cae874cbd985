#!/usr/bin/env python3
"""Writes each conformance case as GROUP-NAME.stz, and its expected result as GROUP-NAME.json.

usage: PYTHONPATH=tests tests/conformance/make_files.py OUTPUT_DIRECTORY
"""

import json
import sys
from pathlib import Path

from conformance.cases import damage, limits, semantics, valid

GROUPS = {"valid": valid, "semantics": semantics, "damage": damage, "limits": limits}


def write_group(group, output_directory):
    """Writes the cases of GROUPS[group], and returns the paths of the captures."""
    paths = []
    for name, data, expected in GROUPS[group].generate_cases():
        path = output_directory / f"{group}-{name}.stz"
        path.write_bytes(data)
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
        paths.append(path)
    return paths


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for group in GROUPS:
        print(f"{group}: {len(write_group(group, Path(sys.argv[1])))} files")
