"""Builds perf.data and jitdump files record by record, independently of the importer.

The layouts are those of <linux/perf_event.h> and of the perf tool. A word is 64 bits.
"""

import struct
import subprocess
from dataclasses import dataclass

# PERF_SAMPLE_*, in bit order.
(
    IP,
    TID,
    TIME,
    ADDR,
    READ,
    CALLCHAIN,
    ID,
    CPU,
    PERIOD,
    STREAM_ID,
    RAW,
    BRANCH_STACK,
    REGS_USER,
    STACK_USER,
    WEIGHT,
    DATA_SRC,
    IDENTIFIER,
) = (1 << bit for bit in range(17))
DEFAULT_FIELDS = IP | TID | TIME | CALLCHAIN | PERIOD

# PERF_FORMAT_* and PERF_SAMPLE_BRANCH_*
READ_TIME_ENABLED, READ_TIME_RUNNING, READ_ID, READ_GROUP, READ_LOST = (1 << i for i in range(5))
BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19

# PERF_RECORD_MISC_* CPU modes, and the PERF_CONTEXT_* markers of a call chain
MODE_KERNEL, MODE_USER, MODE_GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640

# PERF_RECORD_*
RECORD_MMAP, RECORD_LOST, RECORD_COMM, RECORD_THROTTLE, RECORD_FORK = 1, 2, 3, 5, 7
RECORD_EXIT, RECORD_SWITCH = 4, 14
RECORD_SAMPLE, RECORD_MMAP2, RECORD_LOST_SAMPLES, RECORD_KSYMBOL = 9, 10, 13, 17
RECORD_CALLCHAIN_DEFERRED = 22
RECORD_ATTR, RECORD_TRACING_DATA, RECORD_BUILD_ID, RECORD_FINISHED_ROUND = 64, 66, 67, 68
RECORD_ID_INDEX, RECORD_AUXTRACE, RECORD_FEATURE = 69, 71, 80
RECORD_COMPRESSED, RECORD_COMPRESSED2, RECORD_UNKNOWN = 81, 83, 99

# HEADER_* feature bits
FEATURE_BUILD_ID, FEATURE_ARCH, FEATURE_EVENT_DESC, FEATURE_DIR_FORMAT = 2, 6, 12, 24
FEATURE_CPU_PMU_CAPS, FEATURE_PMU_CAPS = 28, 31

JIT_CODE_LOAD, JIT_CODE_MOVE, JIT_CODE_DEBUG_INFO = 0, 1, 2

KERNEL_PID = 2**32 - 1
PID = 4194400  # above PID_MAX_LIMIT, so that no perf map in /tmp belongs to it

TYPE_HARDWARE, TYPE_SOFTWARE = 0, 1
CLOCK_MONOTONIC = 1
ATTR_SIZE, FILE_HEADER_SIZE, SECTION_SIZE = 128, 104, 16


def pack_words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def pack_u32_pair(first, second):
    return struct.pack("<II", first, second)


def pad_to_word(data):
    return data + bytes(-len(data) % 8)


def pack_string(string):
    return pad_to_word(string.encode() + b"\0")


def pack_sized_string(string):
    return struct.pack("<I", len(pack_string(string))) + pack_string(string)


def pack_record(record_type, body=b"", misc=0):
    return struct.pack("<IHH", record_type, misc, 8 + len(body)) + body


FINISHED_ROUND = pack_record(RECORD_FINISHED_ROUND)


@dataclass
class Event:
    """A perf event. The pack_* methods return records in the layout that its attributes select."""

    name: str = "cpu-clock"
    type: int = TYPE_SOFTWARE
    config: int = 0
    id: int = 11
    fields: int = DEFAULT_FIELDS  # sample_type
    period: int = 1000
    read_format: int = 0
    branch_sample_type: int = 0
    register_mask: int = 0  # sample_regs_user
    clock_id: int = None
    max_stack: int = 0
    sample_id_all: bool = True
    context_switch: bool = False

    def pack_attr(self):
        """Returns the event's struct perf_event_attr."""
        flags = self.sample_id_all << 18 | (self.clock_id is not None) << 25
        flags |= self.context_switch << 26
        return struct.pack(
            "<IIQQQQQ24xQQIi12xH",
            self.type,
            ATTR_SIZE,
            self.config,
            self.period,
            self.fields,
            self.read_format,
            flags,
            self.branch_sample_type,
            self.register_mask,
            0,
            self.clock_id or 0,
            self.max_stack,
        ).ljust(ATTR_SIZE, b"\0")

    def join_enabled_fields(self, *fields):
        """Joins the data of the (PERF_SAMPLE_* bit, data) pairs whose bit is in `self.fields`."""
        return b"".join(data for bit, data in fields if self.fields & bit)

    def pack_sideband_record(self, record_type, body, time, pid=PID, misc=0):
        """Returns a kernel record other than a sample, with its sample_id trailer."""
        trailer = self.join_enabled_fields(
            (TID, pack_u32_pair(pid, pid)),
            (TIME, pack_words(time)),
            (ID, pack_words(self.id)),
            (STREAM_ID, pack_words(self.id)),
            (CPU, pack_words(0)),
            (IDENTIFIER, pack_words(self.id)),
        )
        return pack_record(record_type, body + trailer * self.sample_id_all, misc)

    def pack_counters(self, counts):
        """Returns the PERF_SAMPLE_READ field for `counts`, which is {event id: counter value}."""

        def pack_if_enabled(format_bits, number):
            return pack_words(number) * bin(self.read_format & format_bits).count("1")

        times = pack_if_enabled(READ_TIME_ENABLED | READ_TIME_RUNNING, 77)
        ids = [pack_if_enabled(READ_ID, id) + pack_if_enabled(READ_LOST, 2**40) for id in counts]
        values = [pack_words(count) for count in counts.values()]
        if self.read_format & READ_GROUP:
            return pack_words(len(counts)) + times + b"".join(map(bytes.__add__, values, ids))
        return values[0] + times + ids[0]

    def pack_branch_stack(self, branches):
        """Returns the PERF_SAMPLE_BRANCH_STACK field for a list of (source, target) addresses."""
        return (
            pack_words(len(branches))
            + pack_words(5) * bool(self.branch_sample_type & BRANCH_HW_INDEX)
            + b"".join(pack_words(source, target, 0) for source, target in branches)
            + pack_words(9) * len(branches) * bool(self.branch_sample_type & BRANCH_COUNTERS)
        )

    def pack_sample(
        self,
        time,
        ip,
        *callers,
        pid=PID,
        tid=None,
        period=1000,
        cpu=0,
        mode=MODE_USER,
        chain=None,
        counts=None,
        branches=(),
        registers=(),
        abi=2,
        stack=b"",
        raw_data=b"twelve bytes",
    ):
        """Returns a sample record. `chain` defaults to a user call chain of `ip` and `callers`."""
        chain = [CONTEXT_USER, ip, *callers] if chain is None else chain
        body = self.join_enabled_fields(
            (IDENTIFIER, pack_words(self.id)),
            (IP, pack_words(ip)),
            (TID, pack_u32_pair(pid, pid if tid is None else tid)),
            (TIME, pack_words(time)),
            (ADDR, pack_words(0xDA7A)),
            (ID, pack_words(self.id)),
            (STREAM_ID, pack_words(self.id)),
            (CPU, pack_words(cpu)),
            (PERIOD, pack_words(period)),
            (READ, self.pack_counters(counts or {self.id: 1})),
            (CALLCHAIN, pack_words(len(chain), *chain)),
            (RAW, struct.pack("<I", len(raw_data)) + raw_data),
            (BRANCH_STACK, self.pack_branch_stack(branches)),
            (REGS_USER, pack_words(abi, *registers) if registers else pack_words(0)),
            (STACK_USER, pack_words(len(stack)) + (stack and stack + pack_words(len(stack)))),
            (WEIGHT, pack_words(3)),
            (DATA_SRC, pack_words(4)),
        )
        return pack_record(RECORD_SAMPLE, body, mode)

    def pack_mmap(
        self, time, address, size, path, offset=0, pid=PID, misc=MODE_USER, build_id=None,
        inode=(0, 0, 0, 0),
    ):
        """`inode` is (major device number, minor device number, inode number, generation)."""
        identity = struct.pack("<IIQQ", *inode)
        if build_id:
            identity = struct.pack("<B3x20s", len(build_id), build_id)
        body = pack_u32_pair(pid, pid) + pack_words(address, size, offset) + identity
        body += pack_u32_pair(5, 2) + pack_string(str(path))  # PROT_READ | PROT_EXEC, MAP_PRIVATE
        return self.pack_sideband_record(RECORD_MMAP2, body, time, pid, misc | bool(build_id) << 14)

    def pack_kernel_mmap(self, address, size, path, offset=0):
        body = pack_u32_pair(KERNEL_PID, 0) + pack_words(address, size, offset) + pack_string(path)
        return self.pack_sideband_record(RECORD_MMAP, body, 0, KERNEL_PID, MODE_KERNEL)

    def pack_comm(self, time, name, pid=PID, tid=None, is_exec=False):
        body = pack_u32_pair(pid, tid or pid) + pack_string(name)
        return self.pack_sideband_record(RECORD_COMM, body, time, pid, is_exec << 13)

    def pack_fork(self, time, parent, pid, tid=None):
        body = pack_u32_pair(pid, parent) + pack_u32_pair(tid or pid, parent) + pack_words(time)
        return self.pack_sideband_record(RECORD_FORK, body, time, pid)

    def pack_exit(self, time, pid=PID):
        body = pack_u32_pair(pid, 1) + pack_u32_pair(pid, 1) + pack_words(time)
        return self.pack_sideband_record(RECORD_EXIT, body, time, pid)

    def pack_switch_in(self, time):
        return self.pack_sideband_record(RECORD_SWITCH, b"", time)

    def pack_switch_out(self, time, is_preempted=False):
        misc = 1 << 13 | is_preempted << 14
        return self.pack_sideband_record(RECORD_SWITCH, b"", time, misc=misc)

    def pack_deferred_chain(self, time, cookie, *chain, pid=PID):
        body = pack_words(cookie, len(chain), *chain)
        return self.pack_sideband_record(RECORD_CALLCHAIN_DEFERRED, body, time, pid)

    def pack_lost(self, time, count):
        return self.pack_sideband_record(RECORD_LOST, pack_words(self.id, count), time)

    def pack_lost_samples(self, time, count, misc=0):
        return self.pack_sideband_record(RECORD_LOST_SAMPLES, pack_words(count), time, misc=misc)

    def pack_throttle(self, time):
        return self.pack_sideband_record(RECORD_THROTTLE, pack_words(time, self.id, self.id), time)

    def pack_ksymbol(self, time, address, size, name):
        body = pack_words(address) + struct.pack("<IHH", size, 1, 0) + pack_string(name)
        return self.pack_sideband_record(RECORD_KSYMBOL, body, time)


def pack_build_id(path, build_id, mode=MODE_USER, record_type=0):
    """Returns a build id record. Its type is 0 in a feature section, RECORD_BUILD_ID in a pipe."""
    body = struct.pack("<i20sB3x", -1, build_id, len(build_id)) + pack_string(str(path))
    return pack_record(record_type, body, mode | 1 << 15)


def build_features(events, machine, extra_features):
    """Returns {feature bit: section content}, in bit order."""
    descriptions = pack_u32_pair(len(events), ATTR_SIZE) + b"".join(
        event.pack_attr()
        + struct.pack("<I", 1)
        + pack_sized_string(event.name)
        + pack_words(event.id)
        for event in events
    )
    features = {FEATURE_ARCH: pack_sized_string(machine), FEATURE_EVENT_DESC: descriptions}
    return dict(sorted({**features, **extra_features}.items()))


def build_perf_file(events, records, machine="x86_64", features=None):
    """Returns a file-mode recording, as `perf record -o FILE` writes it."""
    features = build_features(events, machine, features or {})
    data = b"".join(records)
    ids = pack_words(*(event.id for event in events))
    attrs = b"".join(
        event.pack_attr() + pack_words(FILE_HEADER_SIZE + 8 * index, 8)
        for index, event in enumerate(events)
    )
    attrs_offset = FILE_HEADER_SIZE + len(ids)
    data_offset = attrs_offset + len(attrs)
    header = (
        pack_words(FILE_HEADER_SIZE, ATTR_SIZE + SECTION_SIZE)
        + pack_words(attrs_offset, len(attrs), data_offset, len(data), 0, 0)
        + pack_words(sum(1 << bit for bit in features), 0, 0, 0)
    )

    section_table, offset = b"", data_offset + len(data) + SECTION_SIZE * len(features)
    for section in features.values():
        section_table += pack_words(offset, len(section))
        offset += len(section)
    return b"PERFILE2" + header + ids + attrs + data + section_table + b"".join(features.values())


def build_perf_pipe(events, records, machine="x86_64"):
    """Returns a pipe-mode recording, as `perf record -o -` writes it."""
    attr_records = [
        pack_record(RECORD_ATTR, event.pack_attr() + pack_words(event.id)) for event in events
    ]
    feature_records = [
        pack_record(RECORD_FEATURE, pack_words(bit) + section)
        for bit, section in build_features(events, machine, {}).items()
    ]
    return b"PERFILE2" + pack_words(16) + b"".join([*attr_records, *feature_records, *records])


def compress_to_open_frame(data):
    """Returns a zstd frame in which no block has the Last_Block bit, as perf writes it."""
    command = ["zstd", "-c", "--no-check"]
    frame = bytearray(subprocess.run(command, input=data, capture_output=True, check=True).stdout)
    block_offset = 6  # the size of a frame header without a content size
    while not frame[block_offset] & 1:
        block_header = int.from_bytes(frame[block_offset : block_offset + 3], "little")
        is_rle_block = block_header >> 1 & 3 == 1
        block_offset += 3 + (1 if is_rle_block else block_header >> 3)
    frame[block_offset] &= ~1
    return bytes(frame)


def pack_compressed_records(data, record_type, segment_size):
    """Compresses `data`, and splits the frame into the records that `perf record -z` writes."""
    frame = compress_to_open_frame(data)
    segments = [frame[start : start + segment_size] for start in range(0, len(frame), segment_size)]
    if record_type == RECORD_COMPRESSED2:
        segments = [pack_words(len(segment)) + pad_to_word(segment) for segment in segments]
    return [pack_record(record_type, segment) for segment in segments]


def build_jitdump(*records, flags=0, padding=0):
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, padding, PID, 0, flags)
    return header + b"".join(records)


def pack_jit_record(record_type, time, body):
    return pack_u32_pair(record_type, 16 + len(body)) + pack_words(time) + body


def pack_jit_load(time, address, size, name, code_index):
    body = pack_u32_pair(PID, PID) + pack_words(address, address, size, code_index)
    return pack_jit_record(JIT_CODE_LOAD, time, body + name.encode() + b"\0" + b"\x90" * size)


def pack_jit_lines(time, address, *entries):
    """Each entry is an address, a line number and a file name in bytes."""
    body = pack_words(address, len(entries))
    for entry_address, line, file_name in entries:
        body += pack_words(entry_address) + pack_u32_pair(line, 0) + file_name + b"\0"
    return pack_jit_record(JIT_CODE_DEBUG_INFO, time, body)


def pack_jit_move(time, old_address, new_address, size, code_index):
    fields = pack_words(new_address, old_address, new_address, size, code_index)
    return pack_jit_record(JIT_CODE_MOVE, time, pack_u32_pair(PID, PID) + fields)
