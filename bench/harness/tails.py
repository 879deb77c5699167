"""Objects with a tail, against arrays of the same size."""

from functools import partial

from .common import figures_of, interleave, table, verdict
from .contenders import Tools

SHAPES = ("string", "closure", "table")
COLLECTORS = ("throughput", "low-pause")
MEASURES = {
    "emitted": "Allocation, emitted",
    "interpreted": "Allocation, interpreter path",
    "young": "Young collection",
    "full": "Full collection",
}
AIM = 1.2


def report(tools: Tools, runs: int) -> str:
    job = partial(figures_of, [tools.built("bench/weir-tails")])
    figures = interleave("tails", {"all": job}, runs)["all"]

    def ratio(key: str) -> str:
        return verdict(figures[f"{key}_tail"] / figures[f"{key}_array"], AIM)

    rows = [
        [f"{title}, `{collector}`", f"{AIM:.2f}"]
        + [ratio(f"{collector}_{shape}_{measure}") for shape in SHAPES]
        for collector in COLLECTORS
        for measure, title in MEASURES.items()
    ]
    return table("Tails: time as a multiple of an array's", ["", "Aim", *SHAPES], rows)
