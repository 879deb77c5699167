"""Running programs in turn, and printing what they measured."""

import re
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping

# What a program measured, by the figure's name.
Figures = dict[str, float]


class BenchError(Exception):
    """A program is missing, failed, or gave a wrong result."""


class OutOfMemory(BenchError):
    """A program did not fit in its heap limit."""


# What Weir, the C++ peers and a JVM say then.
EXHAUSTION = re.compile(r"heap .*is exhausted|^out of memory$|java\.lang\.OutOfMemoryError", re.M)
# Among medians, the number of runs that ended so.
OUT_OF_MEMORY = "out_of_memory"


def output_of(command: Iterable[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        last_line = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        error = OutOfMemory if EXHAUSTION.search(done.stderr) else BenchError
        raise error(f"{shlex.join(words)} ended with {done.returncode}: {last_line}")
    return done.stdout


def figures_of(command: Iterable[object]) -> Figures:
    """For a program that prints `key=number ...`."""
    pairs = (word.partition("=") for word in output_of(command).split())
    return {key: float(value) for key, _, value in pairs}


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr)


def interleave(
    title: str,
    jobs: Mapping[str, Callable[[], Figures]],
    runs: int,
    allows_out_of_memory: bool = False,
) -> dict[str, Figures]:
    """Calls each of `jobs`, {name: function giving {figure: number}}, once a round.

    Each round starts at another job, so drift in the machine's speed falls on all alike.
    Gives {name: {figure: median}}, over the runs that finished.
    """
    samples: dict[str, list[Figures]] = {name: [] for name in jobs}
    names = list(jobs)
    for run in range(runs):
        first = run * len(names) // runs
        for name in names[first:] + names[:first]:
            show_progress(f"{title}: run {run + 1} of {runs}, {name}")
            try:
                samples[name].append(jobs[name]())
            except OutOfMemory:
                if not allows_out_of_memory:
                    raise
    show_progress("")
    return {name: medians(taken, runs) for name, taken in samples.items()}


def medians(finished: list[Figures], runs: int) -> Figures:
    figures = finished[0] if finished else {}
    result = {figure: statistics.median(run[figure] for run in finished) for figure in figures}
    return result | ({OUT_OF_MEMORY: runs - len(finished)} if len(finished) < runs else {})


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    """A Markdown section. Every column but the first is aligned right."""
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: float) -> str:
    """Three significant digits, or a whole number."""
    return (
        f"{value:.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"
    )


def verdict(value: float | None, most: float | None) -> str:
    """Empty if there is no value, and never missed if there is no aim."""
    if value is None:
        return ""
    return f"{value:.2f}" if most is None or round(value, 2) <= most else f"{value:.2f} (missed)"
