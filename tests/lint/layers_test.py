"""Lint refuses what runs against the order of src/, and finds nothing of the kind there."""

import tempfile
import unittest
from pathlib import Path

import layers


def faults_of(file, text):
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, file)
        path.parent.mkdir(parents=True)
        path.write_text(text)
        return list(layers.faults(Path(root)))


class Layers(unittest.TestCase):
    def test_the_project_is_clean(self):
        self.assertEqual(list(layers.faults(Path(__file__).resolve().parents[2])), [])

    def test_earlier_folders_and_public_headers_pass(self):
        text = '#include "src/base/span.h"\n#include "src/space/region.h"\n#include "weir/heap.h"\n'
        self.assertEqual(faults_of("src/space/a.h", text), [])

    def test_a_later_folder_is_refused(self):
        self.assertEqual(faults_of("src/space/a.h", '\n#include "src/gc/observer.h"\n'),
                         ["src/space/a.h:2: src/space may not include src/gc/observer.h"])

    def test_so_is_every_other_way_round_the_order(self):
        for file, text in [("src/gc/low_pause/a.h", '#include "src/gc/throughput/throughput.h"'),
                           ("src/space/a.h", '#include "../gc/observer.h"'),
                           ("src/space/a.h", '#include "stubs/op.h"'),
                           ("src/runtime/a.h", '#include "src/gc/low_pause/low_pause.h"'),
                           ("src/space/a.h", "if (collector == Collector::kLowPause) return;"),
                           ("src/new/a.h", "")]:
            with self.subTest(text):
                self.assertEqual(len(faults_of(file, text)), 1)


if __name__ == "__main__":
    unittest.main()
