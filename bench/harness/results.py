"""A field of contenders on several workloads: measuring it, and the tables that its parts share."""

from collections.abc import Callable, Iterable
from functools import partial

from .common import OUT_OF_MEMORY, Figures, interleave, number, table
from .contenders import Contender
from .jobs import Job
from .machine import warm_memory

# {contender's label: {figure: median}}
Result = dict[str, Figures]
# {workload: its result}
Results = dict[str, Result]


def measure(
    field: list[Contender],
    jobs: dict[str, Job],
    runs: int,
    before_each: Callable[[], None] = lambda: None,
) -> Results:
    def run(contender: Contender, job: Job) -> Figures:
        before_each()
        warm_memory(job.heap_mib)
        return contender.run(job)

    return {
        name: interleave(
            name,
            {one.label: partial(run, one, job) for one in field},
            runs,
            allows_out_of_memory=True,
        )
        for name, job in jobs.items()
    }


def best(contenders: Iterable[Contender], result: Result, figure: str) -> Contender | None:
    """The one with the least of `figure`, of those that finished a run."""
    finished = [one for one in contenders if figure in result.get(one.label, {})]
    return min(finished, key=lambda one: result[one.label][figure], default=None)


def ratio(result: Result, figure: str, label: str, base: str | None) -> float | None:
    """None if either has no such figure."""
    if base is None or figure not in result[label] or figure not in result[base]:
        return None
    return result[label][figure] / result[base][figure]


def cell(figures: Figures, figure: str, show: Callable[[float], str] = number) -> str:
    failures = figures.get(OUT_OF_MEMORY, 0)
    if figure not in figures:
        return "out of memory" if failures else ""
    return show(figures[figure]) + (f" (out of memory in {failures:g})" if failures else "")


def figure_table(
    title: str,
    field: list[Contender],
    results: Results,
    figure: str,
    show: Callable[[float], str] = number,
) -> str:
    rows = [
        [one.label, *(cell(result.get(one.label, {}), figure, show) for result in results.values())]
        for one in field
    ]
    return table(title, ["", *results], rows)
