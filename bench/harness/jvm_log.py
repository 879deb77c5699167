"""When a JVM's collector held the program, from its log."""

import re
from dataclasses import dataclass

from .common import BenchError, Figures

# ZGC logs its pauses as phases.
FLAG = "-Xlog:gc,gc+phases:stdout:timenanos"
WINDOW_MS = 100

# [end in ns] GC(3) Pause Young (Normal) 40M->3M(96M) 2.125ms
# [end in ns] GC(3) y: Pause Mark Start 0.011ms
# [end in ns] Allocation Stall (main) 4.250ms
HOLD = re.compile(
    r"^\[(\d+)ns\s*\] (?:GC\(\d+\) (?:[yYO]: )?)?(Pause \w+|(?:Allocation|Relocation) Stall)"
    r".* ([\d.]+)ms$",
    re.MULTILINE,
)
BEGIN = re.compile(r"^BEGIN (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Hold:
    """A pause, or a stall of the program's thread."""

    start_ms: float  # from START
    ms: float
    kind: str = "Pause"


def holds_in(output: str) -> list[Hold]:
    """Those from START to STOP."""
    begin = BEGIN.search(output)
    if not begin:
        raise BenchError("a JVM printed no BEGIN line")
    return [
        Hold((int(end_ns) - int(begin[1])) / 1e6 - float(ms), float(ms), kind)
        for end_ns, kind, ms in HOLD.findall(output[begin.end() : output.rindex("\nEND\n")])
    ]


def figures_from(output: str, total_ms: float) -> Figures:
    holds = holds_in(output)
    return {
        "pause_max_ms": max((one.ms for one in holds if one.kind.startswith("Pause")), default=0),
        "full_collections": sum(one.kind == "Pause Full" for one in holds),
        "least_mutator_share": least_mutator_share(holds, total_ms),
    }


def least_mutator_share(holds: list[Hold], total_ms: float) -> float:
    """The least share of any window that no hold takes, as in tools/workloads/pause_log.h."""
    window = min(WINDOW_MS, total_ms)
    # Join holds that overlap.
    spans: list[list[float]] = []
    for hold in sorted(holds, key=lambda hold: hold.start_ms):
        if spans and hold.start_ms <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], hold.start_ms + hold.ms)
        else:
            spans.append([hold.start_ms, hold.start_ms + hold.ms])
    # A worst window starts where a hold does, or ends where the run does.
    worst = 0.0
    for left in (max(0, min(start, total_ms - window)) for start, _ in spans):
        held = sum(max(0, min(end, left + window) - max(start, left)) for start, end in spans)
        worst = max(worst, held)
    return max(0, 1 - worst / window)
