"""The eight workloads with only the heap limit set, for Weir and for its peers."""

from statistics import geometric_mean

from . import jobs, untuned
from .common import table, verdict
from .contenders import Contender, Tools
from .results import Result, Results, best, figure_table, ratio
from .untuned import UntunedWeir

PEERS = ("parallel", "g1", "boehm")
DEFAULT, LOW_PAUSE, HIGH_LIMIT = "Weir", "Weir, low-pause", ", ten times the limit"
# (title, workloads, the aim for each one's time, the aim for their geometric mean)
GROUPS = (
    ("through `Mutator`", jobs.CLASSIC, 1.25, 0.8),
    ("in emitted code", jobs.EMITTED, 0.7, 0.5),
)
FIGURES = {
    "ms": "time, ms",
    "cpu_ms": "CPU time, ms",
    "rss_mib": "peak resident size, MiB",
    "pause_max_ms": "longest pause, ms",
}


def choose(tools: Tools, peers: list[str] | None) -> list[Contender]:
    weirs = [
        UntunedWeir(tools, label + suffix, *options, limit_times=times)
        for suffix, times in (("", 1), (HIGH_LIMIT, 10))
        for label, options in ((DEFAULT, ()), (LOW_PAUSE, ("--collector", "low-pause")))
    ]
    return [*weirs, *untuned.peers(tools, PEERS, peers)]


def at_equal_limits(field: list[Contender]) -> list[Contender]:
    return [one for one in field if not one.label.endswith(HIGH_LIMIT)]


def report(field: list[Contender], results: Results) -> str:
    peers = [one for one in field if not one.is_weir]
    sections = []
    for title, group, most, most_mean in GROUPS:
        part = {name: result for name, result in results.items() if name in group}
        if peers and part:
            sections.append(against_peers(title, peers, part, most, most_mean))
    sections.append(against_high_limit(results))
    for figure, title in FIGURES.items():
        sections.append(figure_table(f"Default options: {title}", field, results, figure))
    return "\n".join(sections)


def against_peers(
    title: str, peers: list[Contender], results: Results, most: float, most_mean: float
) -> str:
    fastest = [(result, best(peers, result, "ms")) for result in results.values()]
    rows = [["The fastest peer", "", *(peer.label if peer else "none" for _, peer in fastest), ""]]
    # The aims are for the default collector.
    for label, aim, mean_aim in ((DEFAULT, most, most_mean), (LOW_PAUSE, None, None)):
        times = [ratio(result, "ms", label, peer and peer.label) for result, peer in fastest]
        mean = None if None in times else geometric_mean(times)
        aims = f"{aim:.2f}, mean {mean_aim:.2f}" if aim else ""
        cells = [verdict(time, aim) for time in times]
        rows.append([f"{label}: time", aims, *cells, verdict(mean, mean_aim)])
    for label, aim in ((DEFAULT, 1.0), (LOW_PAUSE, None)):
        cells = [verdict(resident_ratio(result, label, peer), aim) for result, peer in fastest]
        rows.append([f"{label}: resident size, against a JVM", verdict(aim, None), *cells, ""])
    header = ["", "Aim", *results, "Geometric mean"]
    return table(f"Default options, {title}: as a multiple of the fastest peer", header, rows)


def resident_ratio(result: Result, label: str, peer: Contender | None) -> float | None:
    return ratio(result, "rss_mib", label, peer.label) if peer and peer.is_jvm else None


def against_high_limit(results: Results) -> str:
    rows = []
    for title, figure, most in (("time", "ms", 1.0), ("resident size", "rss_mib", 2.0)):
        for label in (DEFAULT, LOW_PAUSE):
            ratios = [ratio(one, figure, label + HIGH_LIMIT, label) for one in results.values()]
            rows.append([f"{label}: {title}", f"{most:.2f}", *(verdict(r, most) for r in ratios)])
    title = "Default options: ten times the limit, as a multiple of the usual one"
    return table(title, ["", "Aim", *results], rows)
