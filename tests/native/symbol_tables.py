"""Tests symbolization without DWARF: symbol tables, the PLT, the vdso and kallsyms."""

import lzma
import re
import struct
import unittest
from pathlib import Path

from native.harness import NativeTest, requires_tools

NESTED_SYMBOLS_SOURCE = """
enclosing: .zero 4
nested: .zero 4
label: .zero 4
unsized: .zero 4
.size enclosing, 12
.size nested, 4
"""


class SymbolTableTest(NativeTest):
    def test_static_functions_with_same_name_are_distinct(self):
        program = self.compile_program("-g0")
        self.sample_offsets(program, self.get_function_offsets(program, "duplicate_name"))
        self.assertEqual(len(self.get_top_weights("sampled.stz")), 2)

    def test_nested_symbol_takes_precedence_over_enclosing_symbol(self):
        source = self.write_file("nested.s", NESTED_SYMBOLS_SOURCE)
        program = self.compile_program("-g0", "-shared", sources=[source])
        start = self.get_function_offsets(program, "enclosing")[0]
        self.sample_offsets(
            program, [start + 4, start + 8, start + 9, start + 12, start + 13, start + 14]
        )
        self_weights = {name: row[0] for name, row in self.get_top_weights("sampled.stz").items()}
        self.assertEqual(self_weights, {"nested": 1, "enclosing": 2, "unsized": 3})

    def test_stripped_function_is_not_attributed_to_adjacent_symbol(self):
        program = self.compile_program("-shared", "-fPIC")
        local_offsets = self.get_function_offsets(program, "duplicate_name")
        exported_offsets = self.get_function_offsets(program, "second_unit")
        self.run_tool("strip", program)
        self.sample_offsets(program, local_offsets + exported_offsets)
        self.assertEqual(self.get_module_info()["unnamed"], len(local_offsets))
        self_weight, _ = self.get_top_weights("sampled.stz")["second_unit"]
        self.assertEqual(self_weight, len(exported_offsets))

    def test_mini_debug_info_adds_to_the_exported_symbols(self):
        program = self.compile_program("-g0", "-shared", "-fPIC")
        offsets = self.get_function_offsets(program, "inner|outer")
        self.run_tool("objcopy", "--only-keep-debug", program, "mini")
        self.run_tool("objcopy", "--strip-all", "--keep-symbol=inner", "mini")
        self.write_file("mini.xz", lzma.compress((self.directory / "mini").read_bytes()))
        self.run_tool("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
        self.sample_offsets(program, offsets)
        self.assertEqual(self.get_inline_chains(), {"inner", "outer"})

    def check_plt(self, *flags):
        """Samples the targets of main's calls, and checks the names of the PLT entries."""
        program = self.compile_program(*flags)
        disassembly = self.run_tool("objdump", "--disassemble=main", program)
        calls = re.findall(r"\s(?:call|jmp|bl|b)\s+(\w+) <", disassembly)
        self.run_tool("strip", program)
        self.sample_offsets(
            program, [self.get_file_offset(program, int(call, 16)) + 4 for call in calls]
        )
        plt_names = {name for name in self.get_top_weights("sampled.stz") if name.endswith("@plt")}
        self.assertEqual(plt_names, {"puts@plt", "strtol@plt"})

    def test_plt_entries_are_symbolized(self):
        for flags in ["-Wl,-z,lazy", "-Wl,-z,now", "-Wl,-z,ibtplt", "-no-pie"]:
            with self.subTest(flags):
                self.check_plt(flags)

    @requires_tools("ld.lld", "mold")
    def test_plt_entries_from_lld_and_mold_are_symbolized(self):
        self.check_plt("-fuse-ld=lld")
        self.check_plt("-fuse-ld=mold")

    def test_local_vdso_is_used_only_if_build_id_matches(self):
        mapping = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text())
        start, end = int(mapping[1], 16), int(mapping[2], 16)
        with open("/proc/self/mem", "rb") as memory:
            memory.seek(start)
            vdso = self.write_file("vdso", memory.read(end - start))
        symbol = re.search(r"(\w+) . \w*clock_gettime", self.run_tool("nm", "-D", vdso))
        offsets = [self.get_file_offset(vdso, int(symbol[1], 16))]
        self.sample_offsets("[vdso]", offsets, build_id=self.read_build_id(vdso))
        self.assertRegex(*self.get_inline_chains(), "clock_gettime")
        for build_id in ["", "ab" * 20]:
            self.sample_offsets("[vdso]", offsets, build_id=build_id)
            self.assertEqual(self.get_module_info()["unnamed"], 1)


KERNEL_ID, MODULE_ID = "12" * 20, "34" * 20
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000100 T _stext
ffffffff81000100 t schedule_alias
ffffffff81000200 T schedule
ffffffff81000300 D some_table
ffffffffc0000200 t nat_hook\t[nf_nat]
ffffffffc0001200 t other_hook\t[other]
"""


class KernelTest(NativeTest):
    def setUp(self):
        super().setUp()
        self.write_symfs_file("proc/kallsyms", KALLSYMS)
        self.write_symfs_file("proc/modules", "nf_nat 4096 1 - Live 0xffffffffc0000000\n")
        notes = self.encode_note(b"Xen", "00" * 4) + self.encode_note(b"GNU", KERNEL_ID)
        self.write_symfs_file("sys/kernel/notes", notes)
        self.write_symfs_file(
            "sys/module/nf_nat/notes/.note.gnu.build-id", self.encode_note(b"GNU", MODULE_ID)
        )

    def write_symfs_file(self, name, content):
        self.move_file(self.write_file("new", content), f"root/{name}")

    @staticmethod
    def encode_note(owner, build_id):
        return struct.pack("<III4s", 4, len(build_id) // 2, 3, owner) + bytes.fromhex(build_id)

    def symbolize_offset(self, offset, path="[kernel.kallsyms]", build_id=KERNEL_ID):
        self.sample_offsets(path, [offset], "--symfs", "root", build_id=build_id)
        return None if self.get_module_info()["unnamed"] else self.get_inline_chains().pop()

    def test_kallsyms_is_used_if_build_id_matches(self):
        self.assertEqual(self.symbolize_offset(0x2FF), "schedule")
        self.assertEqual(self.symbolize_offset(0x100, "[kernel.kallsyms]_stext"), "schedule")
        self.assertIsNone(self.symbolize_offset(0x300))

    def test_kernel_module_is_symbolized_if_its_build_id_matches(self):
        self.assertEqual(
            self.symbolize_offset(0x210, "/lib/modules/nf-nat.ko.xz", MODULE_ID), "nat_hook"
        )
        self.assertEqual(self.symbolize_offset(0x210, "[nf_nat]", MODULE_ID), "nat_hook")
        self.assertIsNone(self.symbolize_offset(0x210, "[nf_nat]", KERNEL_ID))

    def test_mismatched_or_missing_build_id_reports_reason(self):
        for build_id, reason in [("56" * 20, "another build"), ("", "no build id")]:
            self.assertIsNone(self.symbolize_offset(0x200, build_id=build_id))
            self.assertIn(reason, self.get_module_info()["reason"])

    def test_zeroed_addresses_report_kptr_restrict(self):
        self.write_symfs_file("proc/kallsyms", re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS))
        self.assertIsNone(self.symbolize_offset(0))
        self.assertIn("kptr_restrict", self.get_module_info()["reason"])

    def test_cached_kallsyms_is_found_by_build_id(self):
        self.move_file(
            self.write_file("new", KALLSYMS), f"cache/.build-id/12/{KERNEL_ID[2:]}/kallsyms"
        )
        self.sample_offsets(
            "[kernel.kallsyms]", [0x200], "--debug-dir", "cache", build_id=KERNEL_ID
        )
        self.assertEqual(self.get_inline_chains(), {"schedule"})

    def test_vmlinux_provides_inline_stacks(self):
        image = self.move_file(self.compile_program("-Wl,--defsym=_text=_init"), "symbols/vmlinux")
        symbol = re.search(r"(\w+) T _text", self.run_tool("nm", image))
        text = self.get_file_offset(image, int(symbol[1], 16))
        offsets = [offset - text for offset in self.get_function_offsets(image)]
        build_id = self.read_build_id(image)
        self.sample_offsets(
            "[kernel.kallsyms]", offsets, "--debug-dir", "symbols", build_id=build_id
        )
        self.assert_inline_stacks()


if __name__ == "__main__":
    unittest.main()
