"""Builds JFR chunks with any types, constants and events."""

import struct

START_TIME = 1_700_000_000 * 10**9
START_TICKS = 5000
THREAD_FIELDS = "startTime:long eventThread:*Thread stackTrace:*StackTrace"
SAMPLE_FIELDS = "startTime:long sampledThread:*Thread stackTrace:*StackTrace state:*ThreadState"

# A field is NAME:TYPE. The prefix * makes it a reference, [ an array, and @UNIT a time span.
TYPES = {
    **dict.fromkeys(["long", "int", "boolean", "float", "double", "java.lang.String"], ""),
    "java.lang.Thread": "osName:String osThreadId:long javaName:String javaThreadId:long",
    "java.lang.Class": "name:*Symbol",
    "jdk.types.Symbol": "string:String",
    "jdk.types.Method": "type:*Class name:*Symbol descriptor:*Symbol",
    "jdk.types.FrameType": "description:String",
    "jdk.types.ThreadState": "name:String",
    "jdk.types.StackFrame": "method:*Method lineNumber:int type:*FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[StackFrame",
    "jdk.ActiveRecording": "",
    "jdk.ActiveSetting": "startTime:long id:long name:String value:String",
    "jdk.JVMInformation": "startTime:long jvmArguments:String pid:long",
    "jdk.DataLoss": "startTime:long amount:long",
    "jdk.CPUTimeSamplesLost": "startTime:long lostSamples:int",
    "jdk.ExecutionSample": SAMPLE_FIELDS,
    "jdk.NativeMethodSample": SAMPLE_FIELDS,
    "jdk.CPUTimeSample": THREAD_FIELDS + " samplingPeriod:long@MICROSECONDS",
    "profiler.WallClockSample": SAMPLE_FIELDS + " samples:int",
    "jdk.JavaMonitorEnter": THREAD_FIELDS + " duration:long@TICKS monitorClass:*Class",
    "jdk.ThreadPark": THREAD_FIELDS + " duration:long@TICKS parkedClass:*Class",
    "jdk.ObjectAllocationSample": THREAD_FIELDS + " objectClass:*Class weight:long",
    "jdk.ObjectAllocationInNewTLAB": (
        THREAD_FIELDS + " objectClass:*Class allocationSize:long tlabSize:long"
    ),
    "profiler.Malloc": THREAD_FIELDS + " address:long size:long",
    "profiler.Free": THREAD_FIELDS + " address:long",
}


def encode_integer(value):
    value %= 2**64
    encoded = b""
    while value >= 0x80 and len(encoded) < 8:
        encoded += bytes([value & 0x7F | 0x80])
        value >>= 7
    return encoded + bytes([value])


def encode_value(value):
    """Encodes an integer, a string, a list as an array, a tuple as a struct, or raw bytes."""
    if isinstance(value, int):
        return encode_integer(value)
    if isinstance(value, str):
        encoded = value.encode(errors="surrogatepass")
        return b"\3" + encode_integer(len(encoded)) + encoded
    if isinstance(value, bytes):
        return value
    prefix = encode_integer(len(value)) if isinstance(value, list) else b""
    return prefix + b"".join(map(encode_value, value))


def encode_event(*values):
    """Returns an event whose size is padded to 4 bytes, as the JDK writes it."""
    content = encode_value(values)
    size = len(content) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 | 0x80, 0]) + content


class ChunkBuilder:
    """Collects constants and events. `types` adds to TYPES, and keys start at `first_key`."""

    def __init__(self, types=None, first_type_id=2, first_key=1, ticks_per_second=10**9):
        self.types = {**TYPES, **(types or {})}
        self.type_ids = {
            name.split(".")[-1]: first_type_id + i for i, name in enumerate(self.types)
        }
        self.first_key, self.ticks_per_second = first_key, ticks_per_second
        self.pools, self.events = {}, []

    def intern_constant(self, type_name, *fields):
        pool = self.pools.setdefault(type_name, {})
        return pool.setdefault(encode_value(fields), self.first_key + len(pool))

    def intern_class(self, name):
        return self.intern_constant("Class", self.intern_constant("Symbol", name))

    def intern_frame(self, class_name, name, line=0, frame_type="Interpreted", descriptor="()V"):
        symbols = [self.intern_constant("Symbol", text) for text in (name, descriptor)]
        method = self.intern_constant("Method", self.intern_class(class_name), *symbols)
        return method, line, self.intern_constant("FrameType", frame_type)

    def intern_stack(self, *frames, is_truncated=False):
        """Returns the key of `frames`, which are arguments of intern_frame, leaf first."""
        frames = [self.intern_frame(*frame) for frame in frames]
        return self.intern_constant("StackTrace", is_truncated, frames)

    def add_event(self, type_name, *fields, ticks=0):
        self.events.append(encode_event(self.type_ids[type_name], START_TICKS + ticks, *fields))

    def add_stack_event(self, type_name, stack, *fields, ticks=0, thread=("", 7, "main", 1)):
        """Adds an event with a thread and `stack`: a key, or the name of a method of App."""
        if isinstance(stack, str):
            stack = self.intern_stack(("App", stack))
        thread_key = self.intern_constant("Thread", *thread)
        self.add_event(type_name, thread_key, stack, *fields, ticks=ticks)

    def add_sample(self, stack, *fields, state="RUNNABLE", type_name="ExecutionSample", **options):
        state_key = self.intern_constant("ThreadState", "STATE_" + state)
        self.add_stack_event(type_name, stack, state_key, *fields, **options)

    def add_setting(self, type_name, name, value):
        self.add_event("ActiveSetting", self.type_ids[type_name], name, value)

    def encode_metadata(self):
        strings = {}

        def make_element(name, attributes, children=()):
            def intern_string(text):
                return strings.setdefault(str(text), len(strings))

            pairs = [tuple(map(intern_string, pair)) for pair in attributes.items()]
            return intern_string(name), pairs, list(children)

        def make_field(declaration):
            name, _, type_name = declaration.partition(":")
            type_name, _, unit = type_name.partition("@")
            attributes = {"name": name, "class": self.type_ids.get(type_name.lstrip("*["), 9999)}
            attributes |= {"constantPool": "true"} if "*" in type_name else {}
            attributes |= {"dimension": 1} if "[" in type_name else {}
            annotations = [make_element("annotation", {"value": unit})] if unit else []
            return make_element("field", attributes, annotations)

        classes = [
            make_element("class", {"name": name, "id": type_id}, map(make_field, fields.split()))
            for (name, fields), type_id in zip(self.types.items(), self.type_ids.values())
        ]
        root = make_element("root", {}, [make_element("metadata", {}, classes)])
        return encode_event(0, 0, 0, 1, list(strings), root)

    def encode_checkpoint(self):
        """Returns a checkpoint with the constants so far."""
        pools = [
            (self.type_ids[name], [(key, fields) for fields, key in pool.items()])
            for name, pool in self.pools.items()
        ]
        return encode_event(1, 0, 0, 0, b"\0", pools)

    def encode_chunk(self, state=0):
        content = self.encode_metadata() + b"".join(self.events) + self.encode_checkpoint()
        return struct.pack(
            ">4s2H7qB2xB", b"FLR", 2, 1, 68 + len(content), 0, 68, START_TIME, 0, START_TICKS,
            self.ticks_per_second, state, 1,
        ) + content
