"""Compiles idioms/, which release 0.1 accepted, optimised: the frozen programs are built without.

usage: idioms_test.py     with the compiler in CXX, and any other headers than today's in INCLUDE
"""

import os
import subprocess
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = os.environ.get("INCLUDE", HERE.parents[1] / "include")


class Idioms(unittest.TestCase):
    def assert_compiles(self, name, *flags):
        command = [os.environ["CXX"], "-std=c++20", "-O2", "-w", f"-I{INCLUDE}", *flags,
                   "-S", "-o", os.devnull, HERE / "idioms" / name]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_classes(self):
        self.assert_compiles("classes.cpp")

    def test_targets(self):
        for place in range(1, 5):
            with self.subTest(place=place):
                self.assert_compiles("targets.cpp", f"-DPRAGMA_AT={place}")


if __name__ == "__main__":
    unittest.main()
