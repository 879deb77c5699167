"""The four programs of bench/classic, with conservative roots against precise ones."""

from functools import partial
from pathlib import Path

from .common import interleave, number, output_of, table, verdict
from .contenders import Contender, Report, Tools, read_peer_report
from .jobs import Job
from .results import Results

COLLECTORS = ("throughput", "low-pause")
ROOTS = ("precise", "conservative")
FIGURES = {
    "ms": "time, ms",
    "rss_mib": "peak resident size, MiB",
    "pause_max_ms": "longest pause, ms",
}
AIMS = (("Time", "ms", 1.05), ("Peak resident size", "rss_mib", 1.1))


def label_of(collector: str, roots: str) -> str:
    return f"`{collector}`, {roots}"


class Classic(Contender):
    is_weir = True

    def __init__(self, program: Path, collector: str, roots: str) -> None:
        self.program, self.label = program, label_of(collector, roots)
        self.options = ["--collector", collector, "--roots", roots]

    def launch(self, job: Job) -> Report:
        return read_peer_report(output_of([self.program, job.workload, *self.options]))


def report(tools: Tools, jobs: dict[str, Job], runs: int) -> str:
    program = tools.built("bench/weir-classic")
    field = [Classic(program, collector, roots) for collector in COLLECTORS for roots in ROOTS]
    results = {
        job.workload: interleave(
            job.workload, {one.label: partial(one.run, job) for one in field}, runs
        )
        for job in jobs.values()
    }
    sections = [targets(results)]
    for figure, title in FIGURES.items():
        rows = [
            [one.label, *(number(result[one.label][figure]) for result in results.values())]
            for one in field
        ]
        sections.append(table(f"Classic programs: {title}", ["", *results], rows))
    return "\n".join(sections)


def targets(results: Results) -> str:
    rows = []
    for title, figure, most in AIMS:
        for collector in COLLECTORS:
            precise, conservative = (label_of(collector, roots) for roots in ROOTS)
            ratios = [run[conservative][figure] / run[precise][figure] for run in results.values()]
            verdicts = [verdict(ratio, most) for ratio in ratios]
            rows.append([f"{title}, `{collector}`", f"{most:.2f}", *verdicts])
    title = "Classic programs: conservative roots as a multiple of precise ones"
    return table(title, ["", "Aim", *results], rows)
