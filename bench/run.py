#!/usr/bin/env python3
"""Measures Weir beside its peers, and prints Markdown tables. docs/performance.md has the method.

parts:
  defaults   the eight workloads with only the heap limit set, beside Parallel, G1 and Boehm
  latency    the eight under low-pause, beside ZGC and Shenandoah, and lru at ten times the size
  workloads  the four emitted workloads in fixed heaps, with Weir and one JVM tuned
  classic    four programs in C++, with conservative roots against precise ones
  code       loading, unloading, patching and throwing among 100,000 functions and among 1,000
  stacks     young pauses beside 100,000 suspended stacks, switches, and exits to landing pads
  tails      objects with a tail against arrays of their size
  llvm       trees compiled by LLVM against the same program emitted by Weir
  micro      barriers, allocation, emission and collection, each against its baseline
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from harness import (
    chart,
    classic,
    code,
    contenders,
    defaults,
    jobs,
    latency,
    llvm,
    machine,
    micro,
    stacks,
    tails,
    workloads,
)
from harness.common import BenchError
from harness.results import measure

PARTS = ("defaults", "latency", "workloads", "classic", "code", "stacks", "tails", "llvm", "micro")
WORKLOADS = (*jobs.EIGHT, *jobs.LARGE)
PEERS = (*contenders.PEERS, *latency.PEERS)


def names_from(choices: Collection[str]) -> Callable[[str], list[str]]:
    """An argparse type: a comma-separated subset of `choices`."""

    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(name.strip() for name in text.split(",")))
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(choices)}")
        return names

    return parse


def part_names(text: str) -> list[str]:
    """`pauses` is another name for `latency`."""
    return names_from(PARTS)(text.replace("pauses", "latency"))


def workload_names(text: str) -> list[str]:
    return list(jobs.EIGHT) if text == "eight" else names_from(WORKLOADS)(text)


def peer_names(text: str) -> list[str]:
    return list(PEERS) if text == "all" else [] if text == "none" else names_from(PEERS)(text)


def run_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="?", type=part_names, default=PARTS, help="default: all of them")
    add("--build", type=Path, default=Path(__file__).parent.parent / "build", metavar="DIR")
    add("--runs", type=run_count, default=5, help="runs behind each median (default: 5)")
    add(
        "--workloads",
        type=workload_names,
        default=list(WORKLOADS),
        help=f"eight, or some of {', '.join(WORKLOADS)} (default: all of them)",
    )
    add("--peers", type=peer_names, help=f"all, none, or some of {', '.join(PEERS)}")
    add(
        "--jdk",
        "--tuned-jdk",
        type=Path,
        default=os.environ.get("WEIR_JDK") or os.environ.get("WEIR_TUNED_JDK") or None,
        metavar="DIR",
        help="home of a JDK 25, for defaults, latency and the tuned peers (default: $WEIR_JDK)",
    )
    add(
        "--settle",
        action="store_true",
        help=f"start each run of latency once the machine has not stalled for {machine.QUIET_S} s",
    )
    add("--chart", type=Path, metavar="FILE", help="draw the times of defaults as SVG")
    return parser.parse_args()


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in cpuinfo if line.startswith("model name")]
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    huge_pages = (
        setting.read_text().partition("[")[2].partition("]")[0] if setting.exists() else "off"
    )
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"transparent huge pages `{huge_pages}`, load average {os.getloadavg()[0]:.1f} at the start"
    )


def compare(arguments: argparse.Namespace, tools: contenders.Tools) -> None:
    """The parts that take --workloads. One that has none of those does nothing."""
    parts, names, runs = arguments.parts, arguments.workloads, arguments.runs
    if "defaults" in parts and (chosen := jobs.select(jobs.EIGHT, names)):
        field = defaults.choose(tools, arguments.peers)
        results = measure(field, chosen, runs)
        print(defaults.report(field, results), flush=True)
        if arguments.chart:
            arguments.chart.write_text(chart.draw(defaults.at_equal_limits(field), results))
    if "latency" in parts:
        field = latency.choose(tools, arguments.peers)
        before_each = machine.wait_until_quiet if arguments.settle else lambda: None
        results = latency.measure_all(field, names, runs, before_each)
        print(latency.report(field, results), flush=True)
    if "workloads" in parts and (chosen := jobs.select(jobs.EMITTED, names)):
        field = contenders.choose(tools, arguments.peers)
        results = workloads.measure(field, chosen, runs)
        print(workloads.report(field, results), flush=True)
        if arguments.chart and "defaults" not in parts:
            arguments.chart.write_text(chart.draw(field, results))
    if "classic" in parts and (chosen := jobs.select(jobs.CLASSIC, names)):
        print(classic.report(tools, chosen, runs), flush=True)


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as scratch:
        tools = contenders.Tools(arguments.build, Path(scratch), arguments.jdk)
        print(f"{describe_machine()}. {tools.describe()}. Medians of {arguments.runs} runs.\n")
        compare(arguments, tools)
        if "code" in arguments.parts:
            print(code.report(tools, arguments.runs), flush=True)
        if "stacks" in arguments.parts:
            print(stacks.report(tools, arguments.runs), flush=True)
        if "tails" in arguments.parts:
            print(tails.report(tools, arguments.runs), flush=True)
        if "llvm" in arguments.parts:
            print(llvm.report(tools, arguments.runs), flush=True)
        if "micro" in arguments.parts:
            print(micro.report(tools, arguments.runs), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
