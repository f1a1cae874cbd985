"""The reference reader's two error classes, and the limits of docs/reliability.md."""

LIMITS = {
    "stack depth": 65535,
    "inline depth": 1024,
    "stack words": 16,
    "value types": 64,
    "decimals": 18,
    "labels": 256,
    "name length": 2**20,
    "anonymous ranges": 65536,
    "chunk size": 32 * 2**20,
    "chunk rows": 2**18,
}
VALID_TIMES, VALID_IDS = range(2**62), range(1, 2**31)  # times are in nanoseconds


class MalformedChunkError(Exception):
    """A chunk violates the format. The reader skips it and marks its capture as damaged."""


class RejectedFileError(Exception):
    """The file cannot be read at all. The argument is the cause, such as a key of LIMITS."""


def check_format(condition, message):
    """Raises MalformedChunkError with `message` unless `condition` is true."""
    if not condition:
        raise MalformedChunkError(message)


def check_limit(limit_name, value):
    """Raises RejectedFileError if `value` exceeds LIMITS[limit_name]."""
    if value > LIMITS[limit_name]:
        raise RejectedFileError(limit_name)
