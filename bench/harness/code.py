"""What loaded code costs among 100,000 functions, against what it costs among 1,000."""

from functools import partial
from pathlib import Path

from .common import Figures, figures_of, interleave, number, table, verdict
from .contenders import Tools

FEW, MANY = 1_000, 100_000
PLACES = {"`CodeSpace`": [], "Plain `Code`": ["--plain"]}
# The figure, its title, and the aim for it.
SIZES = (
    ("code_bytes", "Code, bytes each", None),
    ("memory_bytes", "All memory, bytes each", 1024),
    ("mappings", "The process's mappings", 200),
    ("mappings_after_random", "After replacing functions at random", None),
    ("mappings_after_patches", "After patching them at random", None),
)
TIMES = (
    ("load_in_order", "Load, in order", 2.0),
    ("unload_in_order", "Unload, oldest first", 2.0),
    ("load_random", "Load, into random holes", 2.0),
    ("unload_random", "Unload, at random", 2.0),
    ("throw_unrelated", "An unrelated throw", 2.0),
    ("throw_through", "A throw through a random function", 2.0),
    ("throw_after_load", "The first throw after a load", None),
    ("patch", "Patch a random function", None),
)


def run(program: Path, functions: int, options: list[str]) -> Figures:
    return figures_of([program, "--functions", functions, *options])


def report(tools: Tools, runs: int) -> str:
    program = tools.built("bench/weir-code")
    jobs = {
        f"{place} {count}": partial(run, program, count, options)
        for place, options in PLACES.items()
        for count in (FEW, MANY)
    }
    results = interleave("code", jobs, runs)
    return size_table(results) + "\n" + time_table(results)


def size_table(results: dict[str, Figures]) -> str:
    rows = []
    for figure, title, most in SIZES:
        in_space, plain = (results[f"{place} {MANY}"][figure] for place in PLACES)
        missed = " (missed)" if most and in_space >= most else ""
        rows.append([title, f"under {most}" if most else "", f"{in_space:.0f}{missed}", f"{plain:.0f}"])
    return table(f"Code: {MANY:,} functions, loaded singly", ["", "Aim", *PLACES], rows)


def time_table(results: dict[str, Figures]) -> str:
    rows = []
    for figure, title, most in TIMES:
        row = [title, f"{most:.2f}" if most else ""]
        for place in PLACES:
            few, many = (results[f"{place} {count}"][figure] for count in (FEW, MANY))
            ratio = verdict(many / few, most) if most else f"{many / few:.2f}"
            row += [number(many / 1e3), ratio]
        rows.append(row)
    header = ["", "Aim", *(title for place in PLACES for title in (f"{place}, us", "Ratio"))]
    return table(f"Code: time among {MANY:,} functions, and against that among {FEW:,}", header, rows)
