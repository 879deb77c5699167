"""Changes a copy of the headers or of the table, and expects parity.py to object."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

import parity

HERE = Path(__file__).resolve().parent


class Objections(unittest.TestCase):
    def setUp(self):
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.include = shutil.copytree(HERE.parents[1] / "include", scratch / "include")
        self.table = Path(shutil.copy(HERE / "c_forms.txt", scratch))

    def edit(self, header, old, new):
        file = self.include / "weir" / header
        self.assertIn(old, file.read_text())
        file.write_text(file.read_text().replace(old, new, 1))

    def assert_faults(self, *patterns):
        _, faults = parity.check(self.include, self.table)
        self.assertEqual(len(faults), len(patterns), faults)
        for pattern in patterns:
            self.assertTrue(any(re.search(pattern, fault) for fault in faults), (pattern, faults))

    def test_new_operations_of_each_kind(self):
        self.edit("heap.h", "void shrink();", "void shrink(); void defragment(); void grow(int, int);")
        self.edit("heap.h", " private:", " private: void hidden();")
        self.edit("statistics.h", "struct Statistics {", "struct Statistics { int stalls;")
        (self.include / "weir/extra.h").write_text(
            "namespace weir { template <class T> void spill(T); struct Pool { Pool(int); };"
            " namespace detail { void internal(); } }")
        self.assert_faults("Heap::defragment has no C form", "Heap::grow/2 has no C form",
                           "Statistics::stalls has no C form", "^spill has no C form",
                           "Pool::Pool has no C form")

    def test_new_operation_with_a_c_form_of_its_name(self):
        self.edit("heap.h", "void shrink();", "void shrink(); void defragment();")
        self.edit("c/heap.h", "void weir_heap_free", "void weir_defragment(void); void weir_heap_free")
        self.assert_faults()

    def test_lost_c_forms_and_a_stale_line(self):
        self.edit("c/heap.h", "weir_status weir_shrink", "weir_status weir_reduce")
        self.edit("c/threads.h", "void weir_detach", "void weir_leave")
        self.table.write_text(self.table.read_text() + "Heap:: vacuum ! It is gone.\n")
        self.assert_faults("Heap::shrink has no C form", "the C API has no weir_detach",
                           "Heap::vacuum is not in the headers")


if __name__ == "__main__":
    unittest.main()
