"""The arithmetic and the checks of bench/run.py."""

import unittest
from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock
from xml.etree import ElementTree

from harness import chart, classic, contenders, defaults, jobs, jvm_log, latency, untuned, workloads
from harness.common import BenchError, OutOfMemory, interleave, output_of
from harness.jvm_log import Hold, least_mutator_share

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
ZGC_OUTPUT = """\
BEGIN 1000000000
[1001000000ns] GC(16) y: Pause Mark Start 0.250ms
[1002000000ns] GC(16) y: Concurrent Mark 1.000ms
[1030000000ns] Allocation Stall (main) 20.000ms
[1040000000ns] GC(15) O: Pause Mark End 0.750ms
END
"""
TOOLS = SimpleNamespace(
    java="java", tuned_java="java", weir="weir", built=str, classes=lambda: "classes"
)


def run_jvm(output: str) -> contenders.Report:
    with mock.patch.object(contenders, "output_of", return_value=output):
        return contenders.Jvm(TOOLS, "g1").run(jobs.EMITTED["trees"])


def rows_of(report: str) -> dict[str, list[str]]:
    """Of its first table, by their first cell."""
    lines = report.split("\n\n")[1].splitlines()
    return {cells[0]: cells[1:] for cells in (line[2:-2].split(" | ") for line in lines)}


class Harness(unittest.TestCase):
    def test_counts_only_the_pauses_from_start_to_stop(self) -> None:
        holds = [Hold(10, 2, "Pause Young"), Hold(80, 10, "Pause Full")]
        self.assertEqual(jvm_log.holds_in(JVM_OUTPUT), holds)
        figures = run_jvm(JVM_OUTPUT)
        self.assertEqual((figures["pause_max_ms"], figures["full_collections"]), (10, 1))

    def test_counts_a_stall_in_the_share_but_not_as_a_pause(self) -> None:
        figures = jvm_log.figures_from(ZGC_OUTPUT, 200)
        self.assertEqual(figures["pause_max_ms"], 0.75)
        self.assertAlmostEqual(figures["least_mutator_share"], 0.79)

    def test_sets_only_the_limit_and_the_collector(self) -> None:
        def command_of(contender: contenders.Contender, name: str) -> str:
            with mock.patch.object(untuned, "output_of", side_effect=BenchError) as run:
                self.assertRaises(BenchError, contender.run, jobs.EIGHT[name])
            return " ".join(map(str, run.call_args.args[0]))

        weir, _, roomier, _, g1, boehm = defaults.choose(TOOLS, ["g1", "boehm", "zgc"])
        self.assertEqual(
            command_of(weir, "trees"), "weir run trees --n 18 --scale 1 --json --max-heap 96M"
        )
        self.assertEqual(command_of(roomier, "splay"), "bench/weir-classic splay --max-heap 1200M")
        self.assertEqual(
            command_of(g1, "splay"),
            f"java -cp classes -Xmx120m -XX:+UseG1GC {jvm_log.FLAG} Classic splay",
        )
        self.assertEqual(command_of(boehm, "trees"), "bench/workloads-boehm trees 18 --grow")

    def test_tells_exhaustion_from_other_failures(self) -> None:
        for message, error in (
            ("weir: the heap of 2 MiB is exhausted; raise --max-heap", OutOfMemory),
            ("weir: the heap is exhausted", OutOfMemory),
            ("out of memory", OutOfMemory),
            ('Exception in thread "main" java.lang.OutOfMemoryError\n\tat Mixed.run', OutOfMemory),
            ("Unrecognized VM option", BenchError),
        ):
            with self.assertRaises(BenchError) as raised:
                output_of(["sh", "-c", 'echo "$0" >&2; exit 1', message])
            self.assertIs(type(raised.exception), error, message)

    def test_counts_the_runs_that_were_out_of_memory(self) -> None:
        sometimes = mock.Mock(side_effect=[{"ms": 1}, OutOfMemory(), {"ms": 3}])
        always = mock.Mock(side_effect=OutOfMemory())
        self.assertEqual(
            interleave("", {"a": sometimes, "b": always}, 3, allows_out_of_memory=True),
            {"a": {"ms": 2, "out_of_memory": 1}, "b": {"out_of_memory": 3}},
        )
        self.assertRaises(OutOfMemory, interleave, "", {"b": always}, 1)

    def test_compares_default_options_with_the_fastest_peer_that_finished(self) -> None:
        field = defaults.choose(TOOLS, None)

        def result(*times: float) -> dict[str, dict[str, float]]:
            return {
                one.label: {"ms": ms, "rss_mib": 1000 / ms} if ms else {"out_of_memory": 5}
                for one, ms in zip(field, times)
            }

        results = {
            "splay": result(50, 100, 60, 100, 100, 200, 300),
            "mixed": result(200, 100, 50, 100, 0, 200, 100),
        }
        report = defaults.report(field, results)
        rows = rows_of(report)
        self.assertEqual(rows["The fastest peer"][1:3], ["HotSpot Parallel", "Boehm"])
        self.assertEqual(rows["Weir: time"][1:], ["0.50", "2.00 (missed)", "1.00 (missed)"])
        self.assertEqual(rows["Weir: resident size, against a JVM"][1:3], ["2.00 (missed)", ""])
        self.assertIn("| HotSpot Parallel | 100 | out of memory |", report)
        rows = rows_of(defaults.against_high_limit(results))
        self.assertEqual(rows["Weir: time"][1:], ["1.20 (missed)", "0.25"])
        self.assertEqual(rows["Weir: resident size"][1:], ["0.83", "4.00 (missed)"])
        drawing = chart.draw(defaults.at_equal_limits(field), results)
        self.assertEqual(len(ElementTree.fromstring(drawing).findall(".//{*}rect[@class]")), 10)
        self.assertIn(">out of memory<", drawing)

    def test_sets_latency_against_its_aims_and_the_better_peer(self) -> None:
        keys = ("ms", "pause_max_ms", "delay_max_ms", "least_mutator_share", "full_collections")
        field = latency.choose(TOOLS, None)
        runs = ((100, 9, 10, 0.4, 0), (130, 3, 4, 0.6, 1), (200, 0, 5, 1, 0), (125, 0, 50, 1, 0))
        result = {one.label: dict(zip(keys, run)) for one, run in zip(field, runs)}
        large = {latency.USUAL: {"concurrent_cycles": 4}, latency.TIGHT: {"out_of_memory": 5}}
        rows = rows_of(latency.report(field, {"lru": result, "lru-large": large}))
        for title, cells in {
            "Weir, 10 ms: longest pause, ms": ["9.00", ""],
            "Weir, 1 ms: longest pause, ms": ["3.00 (missed)", "out of memory"],
            "Weir, 1 ms: full collections": ["1 (missed)", "out of memory"],
            "Weir, 10 ms: least mutator share of 100 ms": ["40% (missed)", ""],
            "Weir, 1 ms: time, against that at 10 ms": ["1.30 (missed)", ""],
            "Weir, 10 ms: cycles": ["", "4 (missed)"],
            "Weir, 10 ms: longest delay, against the better peer": ["2.00 (missed)", ""],
            "Weir, 10 ms: time, against the better peer": ["0.80", ""],
        }.items():
            self.assertEqual(rows[title][1:], cells, title)

    def test_refuses_a_wrong_checksum(self) -> None:
        with self.assertRaisesRegex(BenchError, "wrong checksum"):
            run_jvm(JVM_OUTPUT.replace("d5ec", "0000"))

    def test_finds_the_worst_window(self) -> None:
        for pauses, share in (
            ([], 1),
            ([(0, 10), (500, 20), (590, 30)], 0.7),
            ([(100, 30), (110, 30)], 0.6),
            ([(910, 5), (990, 10)], 0.85),
            ([(300, 250)], 0),
        ):
            holds = [Hold(*pause) for pause in pauses]
            self.assertAlmostEqual(least_mutator_share(holds, 1000), share, msg=pauses)

    def test_takes_turns_and_gives_medians(self) -> None:
        order, times = [], iter([9, 1, 2, 5, 3, 4])

        def job(name: str) -> Callable[[], dict[str, float]]:
            return lambda: order.append(name) or {"ms": next(times)}

        medians = interleave("", {"a": job("a"), "b": job("b")}, 3)
        self.assertEqual("".join(order), "ababba")
        self.assertEqual(medians, {"a": {"ms": 4}, "b": {"ms": 3}})

    def test_compares_with_the_fastest_rival(self) -> None:
        field = [contenders.Weir(TOOLS, refs) for refs in ("compressed", "raw")]
        field += [contenders.Weir(TOOLS, "compressed", default_barrier=True)]
        field += [contenders.Jvm(TOOLS, name) for name in ("g1", "serial-raw")]
        runs = zip(field, (50, 90, 70, 100, 100.5), (30, 40, 50, 60, 10))
        results = {"trees": {one.label: {"ms": ms, "rss_mib": mib} for one, ms, mib in runs}}
        cells = [row.split(" | ")[-1] for row in workloads.targets(field, results).splitlines()]
        self.assertEqual(cells[-4:], ["0.50 |", "0.70 |", "0.90 (missed) |", "0.50 |"])
        bars = ElementTree.fromstring(chart.draw(field, results)).findall(".//{*}rect[@class]")
        self.assertEqual([bar.get("class") for bar in bars], ["weir"] * 3 + ["peer"] * 2)

    def test_compares_conservative_roots_with_precise_ones(self) -> None:
        checksums = {job.workload: job.checksum for job in jobs.CLASSIC.values()}
        figures = {
            ("throughput", "precise"): (100, 1000),
            ("throughput", "conservative"): (105, 1200),
            ("low-pause", "precise"): (200, 2000),
            ("low-pause", "conservative"): (212, 1800),
        }

        def run(command: list[str]) -> str:
            _, name, _, collector, _, roots = command
            ms, kib = figures[collector, roots]
            return f"workload={name} checksum={checksums[name]} ms={ms} pause_max_ms=1 peak_rss_kib={kib}"

        tools = SimpleNamespace(built=str)
        with mock.patch.object(classic, "output_of", run):
            report = classic.report(tools, jobs.CLASSIC, 1)
            cells = [row.split(" | ")[-1] for row in report.splitlines()]
            self.assertEqual(cells[4:8], ["1.05 |", "1.06 (missed) |", "1.20 (missed) |", "0.90 |"])
            checksums["splay"] = "0"
            with self.assertRaisesRegex(BenchError, "wrong checksum on splay"):
                classic.report(tools, jobs.CLASSIC, 1)


if __name__ == "__main__":
    unittest.main()
