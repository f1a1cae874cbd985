"""The conformance cases. Each group's `generate_cases` yields (name, file bytes, expected result).

An expected result is a dictionary with these keys:

status: the command's exit status.
top: for a readable file, sorted [name, self, total] rows that are derived from docs/format.md.
    An unsymbolized address has the name "?".
samples (optional): the time, thread and raw stack of each sample.
times (optional): the first and last sample time, relative to the origin.
only_verify (optional): true if the damage is in data that only `verify` reads.
cause, message: for a rejected file, the reference reader's cause (None if it has no such check)
    and a substring of the command's error message.
"""


def expect_readable(top, status=0, **optional_keys):
    """`top` is {name: (self, total)}, or a list of such pairs if a name occurs more than once."""
    pairs = top.items() if isinstance(top, dict) else top
    rows = sorted([name, *weights] for name, weights in pairs)
    return {"status": status, "top": rows, **optional_keys}


def expect_damaged(top, **optional_keys):
    return expect_readable(top, status=3, **optional_keys)


def expect_rejected(cause, message):
    return {"status": 1, "cause": cause, "message": message}
