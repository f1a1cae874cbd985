"""Tests the import of the stacks that bpftrace and DTrace print."""

import gzip

from convert.json_profiles import list_shared_files
from support.command import CommandTest, requires_shared

BPFTRACE_TEXT = """Attaching 1 probe...


@[, 
    work+12
    main+7
, app]: 20
@[
    vfs_read+1023
    entry_SYSCALL_64_after_hwframe+69
, 
    main+9
, other app]: 35
"""  # noqa: W291

DTRACE_TEXT = """dtrace: description 'profile-97 ' matched 2 probes
CPU     ID                    FUNCTION:NAME
  0  64091                        :tick-60s


              app`work+0xc
              app`main+0x7
               20

              genunix`vfs_read+0x3ff
              unix`entry_SYSCALL_64_after_hwframe

              app`main+0x9
               35
"""

FIRST_WEIGHTS = {"work": (20, 20), "main": (0, 20)}
WEIGHTS = {
    "work": (20, 20),
    "main": (0, 55),
    "vfs_read": (35, 35),
    "entry_SYSCALL_64_after_hwframe": (0, 35),
}


class StackDumpTest(CommandTest):
    def get_weights(self, text, *arguments, **options):
        return self.get_top_weights(self.write_file("input", text), *arguments, **options)

    def get_stacks(self, text):
        path = self.write_file("input", text)
        output = self.run_command("export", path, "--format", "folded", "-o", "-").stdout
        return sorted(output.decode().splitlines())

    def test_saved_variants_have_the_printed_counts(self):
        for text in BPFTRACE_TEXT, DTRACE_TEXT:
            crlf_text = "\ufeff" + text.replace("\n", "\r\n")
            for variant in text, text[:-1], text + "\n\n", crlf_text, gzip.compress(text.encode()):
                self.assertEqual(self.get_weights(variant), WEIGHTS)
            self.assertEqual(self.get_weights(text.replace("\n", "\r")), WEIGHTS)

    def test_truncated_file_gives_its_complete_entries(self):
        for text, start in (BPFTRACE_TEXT, "@[\n"), (DTRACE_TEXT, "      genunix"):
            for size in [*range(text.index(start) + 1, len(text) - 1, 9), len(text) - 2]:
                with self.subTest(text[:size]):
                    self.assertEqual(self.get_weights(text[:size], status=3), FIRST_WEIGHTS)

    def test_kernel_stack_is_the_callee_in_either_key_order(self):
        text = "@[\n    read+1\n    main+2\n, \n    fault+3\n    asm_exc_page_fault+4\n]: 2\n"
        self.assertEqual(self.get_stacks(text), ["main;read;asm_exc_page_fault;fault 2"])
        text = "    a`read\n    a`main\n\n    zfs`write\n    unix`trap\n        2\n"
        self.assertEqual(self.get_stacks(text), ["main;read;trap;write 2"])

    def test_bpftrace_scalar_keys_are_labels(self):
        self.assertEqual(self.get_weights(BPFTRACE_TEXT, "--label", "key1=app"), FIRST_WEIGHTS)
        text = "@[a[0], 7, \n    f+1\n]: 2\n@[a[0], 8, \n    g+1\n]: 3\n"
        self.assertEqual(self.get_weights(text, "--label", "key2=8"), {"g": (3, 3)})

    def test_bpftrace_maps_are_separate_values(self):
        named_maps = "@bytes[\n\t4010 _Z1fv+4 (/bin/app)\n]: 4096\n@calls[app]: 9\n@total: 3\n"
        self.assertEqual(self.get_weights(named_maps), {"f()": (4096, 4096)})
        self.assertEqual(self.get_weights(named_maps, "--by", "module"), {"app": (4096, 4096)})
        self.assertEqual(self.get_weights(BPFTRACE_TEXT + named_maps), WEIGHTS)
        self.assertEqual(self.get_top_weights("input", "--value", "bytes"), {"f()": (4096, 4096)})

    def test_empty_stacks_and_bare_addresses_are_counted(self):
        expected = {"[No stack]": (2, 2), "0x4010": (3, 3)}
        self.assertEqual(self.get_weights("@[]: 2\n@[\n    0x4010\n]: 3\n"), expected)
        self.assertEqual(self.get_weights(f"\n{2:17}\n\n{'0x4010':>20}\n{3:17}\n"), expected)

    def test_dtrace_frame_of_digits_is_not_a_count(self):
        text = f"{'':14}123\n{'':14}app`main\n{456:17}\n"
        self.assertEqual(self.get_stacks(text), ["main;123 456"])

    def test_dtrace_scalar_keys_are_labels(self):
        text = f"  my app    7\n{'':14}a`f\n{2:17}\n\n{'':14}a`g\n  other{3:20}\n"
        self.assertEqual(self.get_weights(text, "--label", "key1=my app"), {"f": (2, 2)})
        self.assertEqual(self.get_weights(text, "--label", "key1=other"), {"g": (3, 3)})

    def test_histograms_and_excess_depth_are_rejected(self):
        for text, message in [
            ("@[\n    f+1\n]: \n[1]   2 |@@|\n", "no map has a stack in its key and an integer"),
            ("    a`f\n  value  --- Distribution --- count\n    a`g\n    1\n", "is a histogram"),
            ("@[\n" + "    f\n" * 65536 + "]: 1\n", "over the limit of 65535"),
        ]:
            self.assertIn(message, self.expect_error("top", self.write_file("input", text)))

    @requires_shared
    def test_shared_files_have_their_totals(self):
        files = list_shared_files("dtrace")
        self.assertTrue(files)
        for path, expected in files:
            weights = self.get_top_weights(path)
            total = sum(weight for weight, _ in weights.values())
            self.assertEqual(total, int(expected["expected_samples"]))
            name = expected["top_self"].removesuffix(" [tied]").split("`")[1]
            self.assertEqual(weights[name][0], int(expected["top_self_value"]))
