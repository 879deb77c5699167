"""Breaks a copy of the headers, the library or a release's record, and expects the guard to object.

usage: guard_test.py CASE [LIBRARY | WEIR]     with the compilers in CC and CXX
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELEASE = HERE / "v0.1"


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          env=os.environ | {"LC_ALL": "C"}, check=False)


class Case(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.include = shutil.copytree(HERE.parents[1] / "include", self.scratch / "include")

    def replace(self, file, pattern, replacement):
        text, count = re.subn(pattern, replacement, file.read_text())
        self.assertGreater(count, 0, f"{file.name} has no '{pattern}'")
        file.write_text(text)

    def edit(self, header, pattern, replacement):
        self.replace(self.include / "weir" / header, pattern, replacement)

    def compile(self, name):
        compiler = [os.environ["CC"]] if name.endswith(".c") else [os.environ["CXX"], "-std=c++20"]
        return run(*compiler, "-fsyntax-only", "-w", f"-I{self.include}", RELEASE / "api" / name)

    def assert_passes(self, result):
        self.assertEqual(result.returncode, 0, result.stdout)

    def assert_objects(self, result, pattern):
        self.assertNotEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, pattern)


class CppBreaks(Case):
    def test_renamed_function(self):
        self.edit("heap.h", r"\bcollect_young\b", "collect_minor")
        self.assert_objects(self.compile("heap.cpp"), "no member named 'collect_young'")

    def test_inserted_enumerator(self):
        self.edit("listener.h", r"\bkMixed,", "kInserted, kMixed,")
        self.assert_objects(self.compile("enumerators.cpp"), "static.assert")

    def test_field_inserted_among_its_like(self):
        self.edit("dump.h", r"std::uint64_t file_bytes", r"std::uint64_t inserted = 0; \g<0>")
        self.assert_objects(self.compile("fields.cpp"), "static.assert")

    def test_field_inserted_into_padding(self):
        self.edit("recipe.h", r"std::int32_t offset", r"bool inserted = false; \g<0>")
        self.assert_objects(self.compile("fields.cpp"), "static.assert")

    def test_appended_field_is_allowed(self):
        self.edit("dump.h", r"std::uint64_t file_bytes = 0;", r"\g<0> bool appended = false;")
        self.assert_passes(self.compile("fields.cpp"))


class CBreaks(Case):
    def setUp(self):
        super().setUp()
        self.library = Path(shutil.copy(sys.argv[2], self.scratch))

    def check_abi(self):
        return run(sys.executable, HERE / "abi.py", "check", RELEASE, self.library, self.include)

    def edit_c(self, pattern, replacement):
        headers = [header for header in (self.include / "weir/c").iterdir()
                   if re.search(pattern, header.read_text())]
        self.assertTrue(headers, f"no C header has '{pattern}'")
        for header in headers:
            self.replace(header, pattern, replacement)

    def append(self, struct, member):
        self.edit_c(rf"\}} {struct};", rf"{member} \g<0>")

    def test_renamed_function(self):
        self.edit_c(r"\bweir_shrink\b", "weir_reduce")
        self.library.write_bytes(self.library.read_bytes().replace(b"weir_shrink", b"weir_reduce"))
        self.assert_objects(self.check_abi(), r"\[D\].*weir_shrink")
        self.assert_objects(self.compile("api.c"), "weir_shrink")

    def test_other_symbol_version(self):
        self.library.write_bytes(self.library.read_bytes().replace(b"WEIR_1\0", b"WEIR_0\0"))
        self.assert_objects(self.check_abi(), r"\[D\].*weir_attach")

    def test_other_parameter(self):
        self.edit_c(r"(weir_field\(weir_ref object, )int32_t", r"\1int64_t")
        self.assert_objects(self.check_abi(), r"type_of_weir_field\b")
        self.assert_objects(self.compile("api.c"), "has another signature")

    def test_added_parameter(self):
        self.edit_c(r"weir_poll\(weir_thread\* thread", r"\g<0>, int flags")
        self.assert_objects(self.check_abi(), "type_of_weir_poll")

    def test_other_result(self):
        self.edit_c(r"uint32_t weir_identity_hash", "uint64_t weir_identity_hash")
        self.assert_objects(self.check_abi(), "type_of_weir_identity_hash")

    def test_other_enumerator_value(self):
        self.edit_c(r"WEIR_SYSTEM = 2", "WEIR_SYSTEM = 99")
        self.assert_objects(self.check_abi(), "WEIR_SYSTEM")

    def test_other_constant(self):
        self.edit_c(r"WEIR_FRESH = 8", "WEIR_FRESH = 128")
        self.assert_objects(self.compile("api.c"), "has another value")

    def test_swapped_members(self):
        self.edit_c(r"pause_total_ns, pause_max_ns", "pause_max_ns, pause_total_ns")
        self.assert_objects(self.check_abi(), "pause_max_ns")

    def test_member_appended_to_a_struct_of_fixed_size(self):
        self.append("weir_frame", "uint32_t appended;")
        self.assert_objects(self.check_abi(), "weir_frame")

    def test_appended_member_hides_no_other_change(self):
        self.append("weir_recipe", "uint64_t appended;")
        self.edit_c(r"uint32_t slot_kind;", "uint16_t slot_kind;")
        self.assert_objects(self.check_abi(), "slot_kind")

    def test_additions_are_allowed(self):
        self.append("weir_heap_options", "uint64_t appended;")
        self.append("weir_fragment", "const char* appended;")
        self.append("weir_status", ", WEIR_APPENDED = 99")
        self.assert_passes(self.check_abi())
        self.assert_passes(self.compile("api.c"))

    def test_added_function_is_allowed(self):
        earlier = self.scratch / "earlier"
        earlier.mkdir()
        shutil.copy(RELEASE / "symbols.abi", earlier)
        shutil.copy(RELEASE / "types.abi", earlier)
        for description in earlier.iterdir():
            self.replace(description, r".*weir_shrink'.*\n", "")
        self.assert_passes(
            run(sys.executable, HERE / "abi.py", "check", earlier, self.library, self.include))


class CommandBreaks(Case):
    def check_line(self, line):
        shutil.copytree(RELEASE / "files", self.scratch / "files", dirs_exist_ok=True)
        (self.scratch / "commands.jsonl").write_text(line)
        return run(sys.executable, HERE / "commands.py", "check", self.scratch, sys.argv[2])

    def test_lost_flag(self):
        result = self.check_line('{"arguments": "config --lost", "status": 0}')
        self.assert_objects(result, "the status was 0, and is 2")

    def test_lost_key(self):
        result = self.check_line('{"arguments": "config", "status": 0, "keys": ["refs.lost"]}')
        self.assert_objects(result, "refs.lost is missing")

    def test_file_that_reads_otherwise(self):
        result = self.check_line(
            '{"arguments": "config --config tagged.json", "status": 0, "output": "nanbox.json"}')
        self.assert_objects(result, "refs.encoding was 'nanbox', and is 'tagged'")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:2])
