"""The arithmetic and the checks of bench/run.py."""

import unittest
from types import SimpleNamespace
from unittest import mock
from xml.etree import ElementTree

from harness import chart, classic, contenders, workloads
from harness.common import BenchError, interleave
from harness.pauses import least_mutator_share

JVM_OUTPUT = """\
[900000000ns] GC(0) Pause Full (System.gc()) 40M->3M(96M) 50.000ms
BEGIN 1000000000
[1012000000ns] GC(1) Pause Young (Normal) (G1 Evacuation Pause) 40M->3M(96M) 2.000ms
[1050000000ns] GC(2) Concurrent Mark Cycle 30.000ms
[1090000000ns] GC(3) Pause Full (G1 Compaction Pause) 90M->3M(96M) 10.000ms
END
[1200000000ns] GC(4) Pause Remark 40M->3M(96M) 70.000ms
workload=trees n=18 checksum=d5ec6fa230191606 ms=100.0 cpu_ms=120 peak_rss_kib=2048
"""
TOOLS = SimpleNamespace(java="java", tuned_java="java", classes=lambda: "classes")


def run_jvm(output):
    with mock.patch.object(contenders, "output_of", return_value=output):
        return contenders.Jvm(TOOLS, "g1", traced=True).run(workloads.WORKLOADS["trees"])


class Harness(unittest.TestCase):
    def test_counts_only_the_pauses_from_start_to_stop(self):
        figures = run_jvm(JVM_OUTPUT)
        self.assertEqual(figures["pauses"], [(10, 2), (80, 10)])
        self.assertEqual((figures["pause_max_ms"], figures["full_collections"]), (10, 1))

    def test_refuses_a_wrong_checksum(self):
        with self.assertRaisesRegex(BenchError, "wrong checksum"):
            run_jvm(JVM_OUTPUT.replace("d5ec", "0000"))

    def test_finds_the_worst_window(self):
        for pauses, share in (
            ([], 1),
            ([(0, 10), (500, 20), (590, 30)], 0.7),
            ([(100, 30), (110, 30)], 0.6),
            ([(910, 5), (990, 10)], 0.85),
            ([(300, 250)], 0),
        ):
            self.assertAlmostEqual(least_mutator_share(pauses, 1000), share, msg=pauses)

    def test_takes_turns_and_gives_medians(self):
        order, times = [], iter([9, 1, 2, 5, 3, 4])

        def job(name):
            return lambda: order.append(name) or {"ms": next(times)}

        medians = interleave("", {"a": job("a"), "b": job("b")}, 3)
        self.assertEqual("".join(order), "ababba")
        self.assertEqual(medians, {"a": {"ms": 4}, "b": {"ms": 3}})

    def test_compares_with_the_fastest_rival(self):
        field = [contenders.Weir(TOOLS, refs) for refs in ("compressed", "raw")]
        field += [contenders.Weir(TOOLS, "compressed", default_barrier=True)]
        field += [contenders.Jvm(TOOLS, name) for name in ("g1", "serial-raw")]
        runs = zip(field, (50, 90, 70, 100, 100.5), (30, 40, 50, 60, 10))
        results = {"trees": {one.label: {"ms": ms, "rss_mib": mib} for one, ms, mib in runs}}
        cells = [row.split(" | ")[-1] for row in workloads.targets(field, results).splitlines()]
        self.assertEqual(cells[-4:], ["0.50 |", "0.70 |", "0.90 (missed) |", "0.50 |"])
        bars = ElementTree.fromstring(chart.draw(field, results)).findall(".//{*}rect[@class]")
        self.assertEqual([bar.get("class") for bar in bars], ["weir"] * 3 + ["peer"] * 2)

    def test_compares_conservative_roots_with_precise_ones(self):
        checksums = {job.workload: job.checksum for job in classic.WORKLOADS}
        figures = {
            ("throughput", "precise"): (100, 1000),
            ("throughput", "conservative"): (105, 1200),
            ("low-pause", "precise"): (200, 2000),
            ("low-pause", "conservative"): (212, 1800),
        }

        def run(command):
            _, name, _, collector, _, roots = command
            ms, kib = figures[collector, roots]
            return f"workload={name} checksum={checksums[name]} ms={ms} pause_max_ms=1 peak_rss_kib={kib}"

        tools = SimpleNamespace(built=str)
        with mock.patch.object(classic, "output_of", run):
            cells = [row.split(" | ")[-1] for row in classic.report(tools, 1).splitlines()]
            self.assertEqual(cells[4:8], ["1.05 |", "1.06 (missed) |", "1.20 (missed) |", "0.90 |"])
            checksums["splay"] = "0"
            with self.assertRaisesRegex(BenchError, "wrong checksum on splay"):
                classic.report(tools, 1)


if __name__ == "__main__":
    unittest.main()
