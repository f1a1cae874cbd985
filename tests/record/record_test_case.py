"""The base class of the recorder's tests: compiles target programs, records them to run.stz, and
reads the stacks back. CMakeLists.txt runs a test file once for each back end and user, which it
selects with SAMPLETRIE_BACKEND and SAMPLETRIE_UNPRIVILEGED."""

import collections
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support.command import BUILD, COMMAND, CommandTest

PROGRAM_DIRECTORY = Path(__file__).parent / "programs"
NS_PER_MS = 1_000_000
ALL_MODES = ([], ["--alloc"], ["--alloc=1"], ["--unwind", "fp"], ["--unwind", "fp", "--alloc=1"])
DROPS_PRIVILEGES = bool(os.environ.get("SAMPLETRIE_UNPRIVILEGED")) and os.geteuid() == 0
UNPRIVILEGED_ID = 65534
LOSS_MESSAGE = b"sampletrie: some samples were lost; `sampletrie info` counts them\n"


def can_sample_kernel():
    """Returns whether the recording user may sample the kernel with perf events."""
    paranoid_level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    return paranoid_level <= 1 or (os.geteuid() == 0 and not DROPS_PRIVILEGES)


@functools.cache
def copy_recorder():
    """Returns a temporary directory with a copy of the recorder that any user can run."""
    directory = tempfile.TemporaryDirectory()
    os.chmod(directory.name, 0o755)
    for path in (COMMAND, *BUILD.glob("libsampletrie-preload*.so")):
        shutil.copy(path, directory.name)
    return directory


class RecordTest(CommandTest):
    backend = os.environ.get("SAMPLETRIE_BACKEND", "signal")  # None lets the recorder select it

    def setUp(self):
        super().setUp()
        self.recorder_path = COMMAND
        self.user_options = {}  # for subprocess
        if DROPS_PRIVILEGES:
            os.chown(self.directory, UNPRIVILEGED_ID, UNPRIVILEGED_ID)
            self.recorder_path = Path(copy_recorder().name) / COMMAND.name
            variables = {"GCOV_PREFIX": str(self.directory), "PATH": os.defpath}
            self.user_options = {
                "user": UNPRIVILEGED_ID, "group": UNPRIVILEGED_ID, "extra_groups": [],
                "env": os.environ | variables
            }

    def get_record_command(self, *arguments):
        """Returns the command line that records to run.stz with the test's back end."""
        backend_options = ["--backend", self.backend] if self.backend else []
        return [self.recorder_path, "record", "-o", "run.stz", *backend_options,
                *map(str, arguments)]

    def run_as_user(self, command, env=None, **options):
        """Runs `command` as the recording user, with `env` added to its environment."""
        variables = {**self.user_options.get("env", os.environ), **(env or {})}
        return subprocess.run(
            command, cwd=self.directory, timeout=300,
            **{**self.user_options, "env": variables, **options},
        )

    def compile_program(self, source, *options, name=None):
        """Compiles `source` and returns its relative path. Like a distribution's build, it omits
        frame pointers unless `options` enables them."""
        name = name or Path(source).stem
        compiler = "g++" if source.endswith(".cc") else "gcc"
        subprocess.run(
            [compiler, "-O2", "-D_GNU_SOURCE", "-fomit-frame-pointer", "-pthread", *options,
             PROGRAM_DIRECTORY / source, "-o", self.directory / name],
            check=True,
        )
        return f"./{name}"

    def record_program(
        self, *command, options=(), status=0, expect_no_stderr=True, prefix=(), **run_options
    ):
        """Records `command` with the recorder's `options`, and expects the exit `status`. `prefix`
        is a command that runs the recorder."""
        result = self.run_as_user(
            [*prefix, *self.get_record_command(*options, "--", *command)], capture_output=True,
            **run_options,
        )
        self.assertEqual(result.returncode, status, result.stderr.decode(errors="replace"))
        if expect_no_stderr:
            # The small perf buffers of an unprivileged user can overflow on a loaded machine.
            may_lose_samples = self.backend != "signal" and not can_sample_kernel()
            self.assertIn(result.stderr, [b""] + [LOSS_MESSAGE] * may_lose_samples)
        return result

    def start_program(self, *command, awaits_ready=True, **options):
        """Starts `command` as the recording user, and returns it once it prints "ready"."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command, cwd=self.directory, **{**self.user_options, **pipes, **options}
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.terminate)
        if awaits_ready:
            self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def start_recording(self, *command, options=(), **popen_options):
        """Starts recording `command`, and returns the recorder once the program prints "ready"."""
        record_command = self.get_record_command(*options, "--", *command)
        return self.start_program(*record_command, **popen_options)

    def send_line(self, process, expected_reply=b"ready\n"):
        process.stdin.write(b"\n")
        process.stdin.flush()
        self.assertEqual(process.stdout.readline(), expected_reply)

    def wait_until(self, condition):
        for _ in range(2400):
            if condition():
                return
            time.sleep(0.05)
        self.fail("the condition was still false after 120 seconds")

    def create_fifo(self, name):
        os.mkfifo(self.directory / name)
        os.chmod(self.directory / name, 0o666)

    def write_file(self, name, content):
        path = super().write_file(name, content)
        if DROPS_PRIVILEGES:
            os.chown(path, UNPRIVILEGED_ID, UNPRIVILEGED_ID)
        return path

    def get_stack_weights(self, value, *options):
        """Maps each stack, root first, to its weight in `value`."""
        result = self.run_command(
            "export", "run.stz", "--format", "folded", "-o", "-", "--value", value, *options
        )
        weights = collections.Counter()
        for line in result.stdout.decode().splitlines():
            stack, weight = line.rsplit(" ", 1)
            weights[tuple(stack.split(";"))] += int(weight)
        return weights

    def get_function_totals(self, value, *options):
        """Maps each function name to its total weight in `value`."""
        rows = self.get_top_weights("run.stz", "--value", value, *options)
        return collections.Counter({name: total for name, (_, total) in rows.items()})

    def assert_cpu_time(self, totals, name, milliseconds):
        """The tolerance allows for one tick at each end, and ticks may be 10 ms apart."""
        self.assertAlmostEqual(totals[name] / NS_PER_MS, milliseconds, delta=25, msg=name)

    def assert_allocations(self, expected):
        """`expected` maps a function to its self [objects, bytes, live objects, live bytes]."""
        tables = [
            self.get_top_weights("run.stz", "--value", value, *live_options)
            for live_options in ([], ["--live"])
            for value in ("alloc_objects", "alloc_space")
        ]
        actual = {name: [table.get(name, [0])[0] for table in tables] for name in expected}
        self.assertEqual(actual, expected)

    def assert_stacks_complete(self, value="samples"):
        """Asserts that truncated stacks have at most 1% of the weight in `value`.

        Kernel samples during exec do not count: the kernel has already unmapped the caller's stack.
        """
        stacks = self.get_stack_weights(value)
        truncated = {
            stack: weight for stack, weight in stacks.items()
            if stack[0] == "[Truncated]" and not any("sys_execve" in name for name in stack)
        }
        total_weight = sum(stacks.values())
        self.assertGreater(total_weight, 0)
        self.assertLessEqual(sum(truncated.values()), max(1, total_weight // 100), truncated)
