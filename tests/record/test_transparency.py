"""Tests that a recorded program behaves as it does without the recorder."""

import select
import shutil
import subprocess
import unittest

from record_test_case import NS_PER_MS, ALL_MODES, RecordTest
from support.command import BUILD, COMMAND

CFI_MODES = ([], ["--alloc=1"])


class LoaderTest(RecordTest):
    def test_libraries_loaded_at_same_address_keep_their_names(self):
        for name, size in (("first", 1000), ("other", 2000)):
            flags = "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}"
            self.compile_program("plugin.c", *flags, name=f"{name}.so")
        program = self.compile_program("loader.c")
        for options in (["--unwind", "fp", "--alloc=1"], ["--alloc=1"]):
            self.record_program(program, "load_plugins_alternately", options=options)
            weights = self.get_top_weights("run.stz")
            self.assertEqual((weights["first"][0], weights["other"][0]), (120 * 1000, 120 * 2000))
        self.assert_stacks_complete()
        self.assert_stacks_complete("alloc_objects")

    def test_fork_during_dl_iterate_phdr_does_not_deadlock(self):
        program = self.compile_program("loader.c")
        for options in CFI_MODES:
            self.record_program(
                program, "fork_during_phdr_iteration", options=options, expect_no_stderr=False
            )
            self.assertGreater(self.get_function_totals("cpu")["run_forked_child"], 0)
            self.assert_stacks_complete()
        self.assertEqual(
            self.get_function_totals("alloc_space", "--live")["run_forked_child"], 30 * 10
        )

    def test_closefrom_and_descriptor_reuse_keep_sampling(self):
        program = self.compile_program("loader.c")
        for options in ALL_MODES:
            self.record_program(program, "reuse_descriptors", options=options)
            self.assertGreater(self.get_function_totals("cpu")["spin_loop"], 20 * NS_PER_MS)

    def test_cxx_library_in_c_program_unwinds_and_is_attributed(self):
        self.compile_program("operators.cc", "-shared", "-fPIC", name="operators.so")
        program = self.compile_program("loader.c")
        for options in CFI_MODES:
            result = self.record_program(program, "load_cxx_plugin", options=options)
            self.assertEqual(result.stdout, b"unwound\ncaught\n")
            self.assert_cpu_time(self.get_function_totals("cpu"), "exit_thread", 50)
            self.assert_stacks_complete()
        self.assertEqual(self.get_top_weights("run.stz")["use_operators"][0], 496)
        by_code = self.get_top_weights("run.stz", "--by", "code", "--focus", "use_operators")
        self.assertEqual(by_code["use_operators"][0], 496)

    def test_cxx_library_in_c_program_keeps_its_operators(self):
        options = "-shared", "-fPIC", "-DOFFSET_POINTERS", "-Wl,-Bsymbolic"
        self.compile_program("operators.cc", *options, name="operators.so")
        self.record_program(
            self.compile_program("loader.c"), "load_plugin_with_operators", options=["--alloc=1"]
        )
        self.assertEqual(
            self.get_top_weights("run.stz")["mix_array_and_scalar_operators"][0], 116 + 216
        )
        self.assertEqual(
            self.get_top_weights("run.stz", "--live").get("mix_array_and_scalar_operators"), None
        )


class EnvironmentTest(RecordTest):
    def test_program_sees_its_own_signal_actions_and_masks(self):
        program = self.compile_program("signals.c")
        for scenario in (
            "reset_all_handlers",
            "handle_all_signals",
            "block_all_signals",
            "use_sigprof_timer",
            "read_sigurg_from_signalfd",
            "install_handler_after_block",
            "check_no_tick_pending",
            "restore_mask_in_handler",
            "use_small_alternate_stack",
            "use_minimum_thread_stack",
            "check_errno_and_poll",
        ):
            with self.subTest(scenario):
                subprocess.run([program, scenario], cwd=self.directory, check=True)
                self.record_program(program, scenario, options=["--alloc=1"])
                # No upper bound: the first tick also includes any earlier unsampled time.
                self.assertGreater(
                    self.get_function_totals("cpu")["use_cpu_across_ticks"], 125 * NS_PER_MS
                )

    def test_nested_recorders_both_write_valid_captures(self):
        program = self.compile_program("cpu.c")
        for outer, inner in (([], ["--alloc"]), (["--alloc"], []), ([], [])):
            inner_command = self.get_record_command(*inner, "--", program, "run_single_thread")
            # The outer recording needs work of its own: without any samples, it is a failure.
            self.record_program(
                "sh", "-c", f'{program} run_single_thread && exec "$@"', "sh", *inner_command,
                options=[*outer, "-o", "outer.stz"], expect_no_stderr=False,
            )
            self.run_command("verify", "outer.stz")
            self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_closed_standard_streams_stay_closed_and_capture_is_valid(self):
        program = self.compile_program("cpu.c", "-static")
        script = f"test ! -e /proc/self/fd/1 && : >closed && exec {program} run_single_thread"
        record_command = self.get_record_command("--", "sh", "-c", script)
        for redirections in (">&- 2>&-", "<&- >&- 2>&-"):
            self.run_as_user(
                ["sh", "-c", f'exec "$@" {redirections}', "sh", *record_command]
            )
            (self.directory / "closed").unlink()
            self.run_command("verify", "run.stz")

    def test_closing_stdout_signals_eof_to_reader(self):
        recorder = self.start_recording("sh", "-c", "echo ready; exec >&-; read line")
        self.assertTrue(select.select([recorder.stdout], [], [], 120)[0])
        self.assertEqual(recorder.communicate(b"\n", timeout=120), (b"", b""))

    def test_existing_ld_preload_is_preserved(self):
        library = self.compile_program(
            "plugin.c", "-shared", "-fPIC", "-DNAME=own", "-DSIZE=1", name="own"
        )
        program = self.compile_program("cpu.c")
        script = f"grep -q /own /proc/self/maps && {program} run_single_thread"
        self.write_file("my script", script).chmod(0o755)
        variables = {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        self.record_program("./my script", env=variables)
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_descriptors_stdin_and_signal_state_are_unchanged(self):
        """Compares only the 28 lowest bits of the signal sets, to exclude glibc's own signals."""
        signal_sets = "grep -E 'Sig(Blk|Ign)' /proc/self/status | grep -o '.......$'"
        command = ["sh", "-c", f"cat; ls /proc/self/fd; {signal_sets}"]
        expected_output = subprocess.check_output(command, input=b"text\n")
        self.assertEqual(self.record_program(*command, input=b"text\n").stdout, expected_output)

    def test_address_sanitizer_program_is_recorded(self):
        program = self.compile_program("cpu.c", "-fsanitize=address")
        for options in CFI_MODES:
            self.record_program(program, "run_single_thread", options=options)
            self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

    def test_children_outliving_program_cause_warning(self):
        self.create_fifo("fifo")
        recorder = self.start_recording("sh", "-c", "echo ready; read line <fifo &")
        recorder.wait(timeout=120)
        self.write_file("fifo", "open\n")
        self.assertIn(b"child processes are still running", recorder.stderr.read())

    def test_library_path_with_space_is_preloaded(self):
        install_directory = self.directory / "my tools"
        install_directory.mkdir()
        program = self.compile_program("cpu.c")
        record_command = [
            shutil.copy(COMMAND, install_directory),
            "record",
            "--backend=signal",
            "-o",
            "run.stz",
            program,
            "run_single_thread",
        ]
        result = subprocess.run(record_command, cwd=self.directory, capture_output=True)
        self.assertIn(b"cannot record without", result.stderr)
        shutil.copy(BUILD / "libsampletrie-preload.so", install_directory)
        subprocess.run(record_command, cwd=self.directory, check=True)
        self.assert_cpu_time(self.get_function_totals("cpu"), "use_100_ms", 100)

        self.create_fifo("fifo")
        late_child = ["sh", "-c", "(read line <fifo; env echo late 2>&1) &"]
        with subprocess.Popen(record_command[:5] + ["--"] + late_child, cwd=self.directory,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
            recorder.wait(timeout=120)
            self.write_file("fifo", "open\n")
            self.assertEqual(recorder.stdout.read(), b"late\n")


if __name__ == "__main__":
    unittest.main()
