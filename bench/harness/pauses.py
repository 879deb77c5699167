"""The low-pause collector on the long form of lru: against G1, and at ten times the size."""

import time
from functools import partial

from .common import Figures, interleave, note, number, table, verdict
from .contenders import Contender, Job, Jvm, Tools, Weir

LONG_LRU = Job("lru", 5_000_000, 600, "36d405ecd7b10608")
LARGE_LRU = Job("lru", 5_000_000, 6000, "e142654fae9733d0", scale=10)
WINDOW_MS = 100
STALL_S, QUIET_S, MOST_WAIT_S = 0.010, 3, 30


def least_mutator_share(pauses: list[tuple[float, float]], total_ms: float) -> float:
    """The least share of any window that none of `pauses`, (start, length) in ms, takes."""
    window = min(WINDOW_MS, total_ms)
    # Join pauses that overlap.
    spans: list[list[float]] = []
    for start, length in sorted(pauses):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], start + length)
        else:
            spans.append([start, start + length])
    # A worst window starts where a pause does, or ends where the run does.
    worst = 0.0
    for left in (max(0, min(start, total_ms - window)) for start, _ in spans):
        held = sum(max(0, min(end, left + window) - max(start, left)) for start, end in spans)
        worst = max(worst, held)
    return max(0, 1 - worst / window)


def wait_until_quiet() -> None:
    """Spins until the machine has not stalled for a while.

    A virtual machine may stop its cores for tens of milliseconds, some seconds after a process has
    exited, to hand the memory back to its host. That would count as the next program's pauses.
    """
    start = last = stalled = time.monotonic()
    while last - stalled < QUIET_S:
        if last - start > MOST_WAIT_S:
            note("the machine keeps stalling, which will show as pauses")
            return
        now = time.monotonic()
        if now - last > STALL_S:
            stalled = now
        last = now


def run(contender: Contender, job: Job) -> Figures:
    wait_until_quiet()
    figures = contender.run(job)
    figures["share"] = least_mutator_share(figures.pop("pauses"), figures["ms"])
    return figures


def report(tools: Tools, runs: int) -> str:
    weir = Weir(tools, "raw", "low-pause", traced=True)
    jobs = {
        "Weir": partial(run, weir, LONG_LRU),
        "Weir, ten times the size": partial(run, weir, LARGE_LRU),
    }
    if tools.java:
        jobs["HotSpot G1"] = partial(run, Jvm(tools, "g1", traced=True), LONG_LRU)
    else:
        note("G1 is left out: java or javac is not on the path")
    results = interleave("pauses", jobs, runs)

    header = ["", "Time, ms", "CPU time, ms", "Longest pause, ms"]
    header += [f"Least mutator share of {WINDOW_MS} ms", "Full collections"]
    rows = [
        [name, *(number(result[figure]) for figure in ("ms", "cpu_ms", "pause_max_ms"))]
        + [f"{result['share']:.0%}", f"{result['full_collections']:g}"]
        for name, result in results.items()
    ]
    return (
        table("Pauses: `low-pause` on the long form of lru", header, rows) + "\n" + targets(results)
    )


def targets(results: dict[str, Figures]) -> str:
    usual, large = results["Weir"], results["Weir, ten times the size"]
    measures = [
        ("Longest pause, ms", usual["pause_max_ms"], 10),
        (f"Most of any {WINDOW_MS} ms that the mutator is held", 1 - usual["share"], 0.5),
        (
            "Longest pause, ten times the size against one",
            large["pause_max_ms"] / usual["pause_max_ms"],
            2,
        ),
    ]
    if "HotSpot G1" in results:
        measures.append(("Time against G1", usual["ms"] / results["HotSpot G1"]["ms"], 1))
    rows = [[title, f"{most:.2f}", verdict(value, most)] for title, value, most in measures]
    return table("Pauses against their aims", ["", "Aim", "Measured"], rows)
