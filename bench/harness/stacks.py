"""What stacks add to a young pause, and what a switch and a non-local exit cost."""

from functools import partial

from .common import Figures, figures_of, interleave, number, table, verdict
from .contenders import Tools

# The title, the figure, that of its baseline, and the aim for their ratio.
Comparison = tuple[str, str, str, float]

PAUSES: list[Comparison] = [
    (f"{collector}, {title}", f"{key}_with_stacks", key, 1.1)
    for collector in ("throughput", "low-pause")
    for survivors, title in ((0, "nothing survives"), (10_000, "10,000 objects survive"))
    for key in [f"{collector}_{survivors}"]
]
SWITCHES: list[Comparison] = [
    ("Boost.Context and `switch_to`", "boost_announced", "boost", 1.5),
    ("`transfer`", "transfer", "boost", 1.5),
    ("`Emitter::switch_stack`", "emitted", "boost", 1.5),
]
EXITS: list[Comparison] = [
    ("Against a throw through the same emitted frames", "landing", "throw_emitted", 0.1),
    ("Against a throw through ten C++ frames", "landing", "throw_cpp", 0.1),
]


def report(tools: Tools, runs: int) -> str:
    job = partial(figures_of, [tools.built("bench/weir-stacks")])
    figures = interleave("stacks", {"all": job}, runs)["all"]
    return "\n".join(
        [
            compare("Stacks: a young pause beside 100,000", "us", "Without", PAUSES, figures),
            compare("Stacks: one switch", "ns", "Bare Boost.Context", SWITCHES, figures),
            compare("Stacks: an exit to a pad ten frames up", "ns", "Throw", EXITS, figures),
        ]
    )


def compare(title: str, unit: str, baseline: str, rows: list[Comparison], figures: Figures) -> str:
    scale = {"ns": 1, "us": 1e3}[unit]
    lines = [
        [
            name,
            number(figures[ours] / scale),
            number(figures[theirs] / scale),
            verdict(figures[ours] / figures[theirs], most),
            f"{most:.2f}",
        ]
        for name, ours, theirs, most in rows
    ]
    return table(title, ["", f"Time, {unit}", f"{baseline}, {unit}", "Ratio", "Aim"], lines)
