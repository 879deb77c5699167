"""The Google Benchmark cases that have a baseline, and C2's stores beside them."""

import json
from functools import partial
from pathlib import Path

from .common import BenchError, Figures, interleave, note, number, output_of, table, verdict
from .contenders import Jvm, Tools

NS_PER_UNIT = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
SUITES = "^(store|allocate|pattern|emit|young|full)/"
VARIANTS = {
    "emitted": "Emitted",
    "compiled": "g++, folded",
    "loaded": "g++, loaded",
    "interpreter": "`Mutator`",
    "specialized": "`MutatorFor`",
}
FOLDED = "compiled"
# These are also given as a multiple of the folded time.
COMPARED = ("emitted", "interpreter", "specialized")
# The pattern case, and the JVM and argument that run the same stores.
PATTERNS = {
    "card/old": ("parallel-raw", "old"),
    "g1/old": ("g1-raw", "old"),
    "g1/young": ("g1-raw", "young"),
}
# What is compared, the case, its baseline, and the aim for their ratio.
PAIRS = (
    ("Emitting a `card` store, against asmjit calls", "emit/card/weir", "emit/card/asmjit", 1.5),
    ("Emitting a `g1` store, against asmjit calls", "emit/g1/weir", "emit/g1/asmjit", 1.5),
    ("Young collection, 16 GiB against 64 MiB", "young/16GiB", "young/64MiB", 1.2),
    (
        "Full collection of lru, two workers against one",
        "full/two_workers",
        "full/one_worker",
        0.65,
    ),
)


def run_suites(program: Path) -> Figures:
    """Gives {case: nanoseconds}."""
    options = [
        f"filter={SUITES}",
        "min_time=0.03",
        "enable_random_interleaving=true",
        "format=json",
    ]
    report = json.loads(output_of([program, *(f"--benchmark_{option}" for option in options)]))
    times = {}
    for case in report["benchmarks"]:
        if case.get("error_occurred"):
            raise BenchError(f"{case['name']}: {case['error_message']}")
        name = case["name"].partition("/iterations:")[0].removesuffix("/manual_time")
        # Collections time themselves. The rest run on one thread, whose CPU time is steadier.
        clock = "real_time" if case["name"].endswith("/manual_time") else "cpu_time"
        times[name] = case[clock] * NS_PER_UNIT[case["time_unit"]]
    return times


def run_pattern(tools: Tools, name: str) -> Figures:
    jvm, holders = PATTERNS[name]
    command = Jvm(tools, jvm).command(256, "Stores", holders)
    return {f"pattern/{name}/c2": float(output_of(command))}


def report(tools: Tools, runs: int) -> str:
    jobs = {"suites": partial(run_suites, tools.built("bench/weir-micro"))}
    pairs = list(PAIRS)
    if tools.java:
        jobs |= {f"C2 {name}": partial(run_pattern, tools, name) for name in PATTERNS}
        pairs += [
            (f"`{name}` store, against C2's", f"pattern/{name}", f"pattern/{name}/c2", 1.0)
            for name in PATTERNS
        ]
    else:
        note("C2 is left out: java or javac is not on the path")
    times: Figures = {}
    for result in interleave("micro", jobs, runs).values():
        times |= result
    return variant_table(times) + "\n" + pair_table(times, pairs)


def variant_table(times: Figures) -> str:
    def cell(path: str, variant: str) -> str:
        time = times[f"{path}/{variant}"]
        ratio = f" ({time / times[f'{path}/{FOLDED}']:.2f})" if variant in COMPARED else ""
        return number(time) + ratio

    paths = sorted(name.rpartition("/")[0] for name in times if name.endswith(f"/{FOLDED}"))
    rows = [[f"`{path}`", *(cell(path, variant) for variant in VARIANTS)] for path in paths]
    title = f"Barriers and allocation, ns (a bare store takes {number(times['store/bare'])})"
    return table(title, ["", *VARIANTS.values()], rows)


def duration(ns: float) -> str:
    unit = next(unit for unit in ("ms", "us", "ns") if ns >= NS_PER_UNIT[unit] or unit == "ns")
    return f"{number(ns / NS_PER_UNIT[unit])} {unit}"


def pair_table(times: Figures, pairs: list[tuple[str, str, str, float]]) -> str:
    rows = [
        [title, duration(times[case]), duration(times[base]), f"{most:.2f}"]
        + [verdict(times[case] / times[base], most)]
        for title, case, base, most in pairs
    ]
    return table("Other comparisons", ["", "Time", "Baseline", "Aim", "Ratio"], rows)
