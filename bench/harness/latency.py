"""The eight workloads under low-pause, beside ZGC and Shenandoah, and lru at ten times the size."""

from collections.abc import Callable, Iterator

from . import jobs, untuned
from .common import number, table, verdict
from .contenders import Contender, Tools
from .jvm_log import WINDOW_MS
from .results import Results, best, cell, figure_table, measure, ratio
from .untuned import UntunedWeir

PEERS = ("zgc", "shenandoah")
USUAL, TIGHT = "Weir, 10 ms", "Weir, 1 ms"
LEAST_CYCLES = 5


def percent(share: float) -> str:
    return f"{share:.0%}"


def count(value: float) -> str:
    return f"{value:g}"


FIGURES = (
    ("longest pause, ms", "pause_max_ms", number),
    ("longest delay that the program sees, ms", "delay_max_ms", number),
    (f"least mutator share of {WINDOW_MS} ms", "least_mutator_share", percent),
    ("full collections", "full_collections", count),
    ("time, ms", "ms", number),
)


def choose(tools: Tools, peers: list[str] | None) -> list[Contender]:
    options = ("--collector", "low-pause", "--latency")
    return [
        UntunedWeir(tools, USUAL, *options),
        UntunedWeir(tools, TIGHT, *options, "--pause-target", 1),
        *untuned.peers(tools, PEERS, peers, measures_latency=True),
    ]


def measure_all(
    field: list[Contender], names: list[str], runs: int, before_each: Callable[[], None]
) -> Results:
    weirs = [one for one in field if one.is_weir]
    results = measure(field, jobs.select(jobs.EIGHT, names), runs, before_each)
    return results | measure(weirs, jobs.select(jobs.LARGE, names), runs, before_each)


def report(field: list[Contender], results: Results) -> str:
    peers = [one for one in field if not one.is_weir]
    rows = [*own_aims(results), *(aims_against(peers, results) if peers else ())]
    sections = [table("Latency: `low-pause` against its aims", ["", "Aim", *results], rows)]
    for title, figure, show in FIGURES:
        sections.append(figure_table(f"Latency: {title}", field, results, figure, show))
    return "\n".join(sections)


def own_aims(results: Results) -> Iterator[list[str]]:
    def row(
        label: str,
        title: str,
        figure: str,
        show: Callable[[float], str],
        aim: float,
        is_least: bool = False,
        only: dict[str, jobs.Job] | None = None,
    ) -> list[str]:
        def judge(value: float) -> str:
            is_met = value >= aim if is_least else value <= aim
            return show(value) + ("" if is_met else " (missed)")

        cells = [
            cell(result[label], figure, judge) if only is None or name in only else ""
            for name, result in results.items()
        ]
        return [f"{label}: {title}", ("at least " if is_least else "") + show(aim), *cells]

    for label, most_ms in ((USUAL, 10), (TIGHT, 2)):
        yield row(label, *FIGURES[0], most_ms)
        yield row(label, *FIGURES[3], 0)
    yield row(USUAL, *FIGURES[2], 0.5, is_least=True)
    slowdowns = [verdict(ratio(result, "ms", TIGHT, USUAL), 1.25) for result in results.values()]
    yield [f"{TIGHT}: time, against that at 10 ms", "1.25", *slowdowns]
    if results.keys() & jobs.LARGE.keys():
        for label in (USUAL, TIGHT):
            yield row(label, "cycles", "concurrent_cycles", count, LEAST_CYCLES, True, jobs.LARGE)


def aims_against(peers: list[Contender], results: Results) -> Iterator[list[str]]:
    """Each figure is set against the peer that is better in that figure."""
    for title, figure in (("longest delay", "delay_max_ms"), ("time", "ms")):
        rivals = [(result, best(peers, result, figure)) for result in results.values()]
        for label in (USUAL, TIGHT):
            ratios = [ratio(result, figure, label, peer and peer.label) for result, peer in rivals]
            cells = [verdict(value, 1) for value in ratios]
            yield [f"{label}: {title}, against the better peer", "1.00", *cells]
