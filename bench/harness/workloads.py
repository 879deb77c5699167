"""The four workloads of peers/README.md in fixed heaps, with Weir and one JVM tuned."""

from functools import partial

from .common import Figures, interleave, number, table, verdict
from .contenders import Contender
from .jobs import Job
from .results import Results

FIGURES = {
    "ms": "Time, ms",
    "cpu_ms": "CPU time, ms",
    "rss_mib": "Peak resident size, MiB",
    "pause_max_ms": "Longest pause, ms",
}


def measure(field: list[Contender], jobs: dict[str, Job], runs: int) -> Results:
    return {
        name: interleave(name, {one.label: partial(one.run, job) for one in field}, runs)
        for name, job in jobs.items()
    }


def report(field: list[Contender], results: Results) -> str:
    sections = [targets(field, results)]
    for figure, title in FIGURES.items():
        rows = [
            [one.label, *(cell(result, one.label, figure) for result in results.values())]
            for one in field
        ]
        sections.append(table(f"{title} (and as a multiple of Weir's)", ["", *results], rows))
    return "\n".join(sections)


def cell(result: dict[str, Figures], label: str, figure: str) -> str:
    if figure not in result[label]:
        return "none"
    value, base = result[label][figure], result["Weir"][figure]
    return (
        number(value) if label == "Weir" or base == 0 else f"{number(value)} ({value / base:.2f})"
    )


def targets(field: list[Contender], results: Results) -> str:
    peers = [one for one in field if not one.is_weir]
    jvms = [one for one in peers if one.is_jvm]
    raw_jvms = [one for one in jvms if one.is_raw]
    # Each figure is compared with that of the fastest rival on the workload.
    comparisons = (
        ("Time against the fastest peer", "Weir", "ms", peers, 0.8),
        ("The same, with the default barrier", "Weir, default barrier", "ms", peers, 0.8),
        ("Time, raw, against the fastest raw JVM", "Weir, raw", "ms", raw_jvms, 0.8),
        ("Resident size against the fastest JVM", "Weir", "rss_mib", jvms, 1.0),
    )
    rows = []
    for title, label, figure, rivals, most in comparisons:
        if rivals:
            row = [title, f"{most:.2f}"]
            for result in results.values():
                fastest = min((result[one.label] for one in rivals), key=lambda run: run["ms"])
                row.append(verdict(result[label][figure] / fastest[figure], most))
            rows.append(row)
    return table("Workloads: Weir as a multiple of its best rival", ["", "Aim", *results], rows)
