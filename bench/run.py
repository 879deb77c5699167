#!/usr/bin/env python3
"""Measures Weir beside its peers, and prints Markdown tables. docs/performance.md has the method.

parts:
  workloads  time, CPU time, peak resident size and longest pause of the four workloads
  pauses     low-pause against G1 on the long form of lru, and against itself at ten times the size
  classic    four programs in C++, with conservative roots against precise ones
  code       loading, unloading, patching and throwing among 100,000 functions and among 1,000
  stacks     young pauses beside 100,000 suspended stacks, switches, and exits to landing pads
  tails      objects with a tail against arrays of their size
  micro      barriers, allocation, emission and collection, each against its baseline
"""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from harness import chart, classic, code, contenders, micro, pauses, stacks, tails, workloads
from harness.common import BenchError

PARTS = ("workloads", "pauses", "classic", "code", "stacks", "tails", "micro")


def names_from(choices: Collection[str]) -> Callable[[str], list[str]]:
    """An argparse type: a comma-separated subset of `choices`."""

    def parse(text: str) -> list[str]:
        names = list(dict.fromkeys(name.strip() for name in text.split(",")))
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(choices)}")
        return names

    return parse


def run_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="?", type=names_from(PARTS), default=PARTS, help="default: all of them")
    add("--build", type=Path, default=Path(__file__).parent.parent / "build", metavar="DIR")
    add("--runs", type=run_count, default=5, help="runs behind each median (default: 5)")
    add("--workloads", type=names_from(workloads.WORKLOADS), default=list(workloads.WORKLOADS))
    add(
        "--peers",
        type=lambda text: (
            list(contenders.PEERS) if text == "all" else names_from(contenders.PEERS)(text)
        ),
        help=f"all, or some of {', '.join(contenders.PEERS)}",
    )
    add(
        "--tuned-jdk",
        type=Path,
        default=os.environ.get("WEIR_TUNED_JDK") or None,
        metavar="DIR",
        help="home of a JDK 25, for the tuned peers (default: $WEIR_TUNED_JDK)",
    )
    add("--chart", type=Path, metavar="FILE", help="draw the workloads' times as SVG")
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


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as scratch:
        tools = contenders.Tools(arguments.build, Path(scratch), arguments.tuned_jdk)
        print(f"{describe_machine()}. {tools.describe()}. Medians of {arguments.runs} runs.\n")
        if "workloads" in arguments.parts:
            field = contenders.choose(tools, arguments.peers)
            results = workloads.measure(field, arguments.workloads, arguments.runs)
            print(workloads.report(field, results), flush=True)
            if arguments.chart:
                arguments.chart.write_text(chart.draw(field, results))
        if "pauses" in arguments.parts:
            print(pauses.report(tools, arguments.runs), flush=True)
        if "classic" in arguments.parts:
            print(classic.report(tools, arguments.runs), flush=True)
        if "code" in arguments.parts:
            print(code.report(tools, arguments.runs), flush=True)
        if "stacks" in arguments.parts:
            print(stacks.report(tools, arguments.runs), flush=True)
        if "tails" in arguments.parts:
            print(tails.report(tools, arguments.runs), flush=True)
        if "micro" in arguments.parts:
            print(micro.report(tools, arguments.runs), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
