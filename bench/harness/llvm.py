"""`trees` through LLVM, against the same program as Weir's own back end emits it."""

import json
from functools import partial

from .common import interleave, note, number, output_of, table, verdict
from .contenders import Contender, Report, Tools, figures_in
from .jobs import EMITTED, Job

COLLECTORS = ("throughput", "low-pause")
PROGRAM = "bench/weir-llvm-trees"
BASE = "`weir run trees`"
# LLVM's process-wide options, by the label of their row.
VARIANTS = {
    "LLVM": [],
    "LLVM, references in registers": ["-max-registers-for-gc-values=16", "-fixup-allow-gcptr-in-csr"],
}
AIM = 1.1


class Trees(Contender):
    def __init__(self, *command: object) -> None:
        self.command, self.label = command, " ".join(map(str, command))

    def launch(self, job: Job) -> Report:
        return figures_in(json.loads(output_of(self.command)))


def times_ms(tools: Tools, collector: str, runs: int) -> dict[str, float]:
    field = {BASE: Trees(tools.weir, "run", "trees", "--collector", collector, "--pretouch", "--json")}
    for label, options in VARIANTS.items():
        field[label] = Trees(tools.built(PROGRAM), collector, *options)
    jobs = {label: partial(one.run, EMITTED["trees"]) for label, one in field.items()}
    return {label: figures["ms"] for label, figures in interleave(collector, jobs, runs).items()}


def report(tools: Tools, runs: int) -> str:
    if not (tools.build / PROGRAM).exists():
        note("skipping the part llvm: this build has no LLVM")
        return ""
    results = [times_ms(tools, collector, runs) for collector in COLLECTORS]
    rows = [[f"{BASE}, ms", "", *(number(times[BASE]) for times in results)]]
    rows += [
        [label, f"{AIM:.2f}", *(verdict(times[label] / times[BASE], AIM) for times in results)]
        for label in VARIANTS
    ]
    header = ["", "Aim", *(f"`{collector}`" for collector in COLLECTORS)]
    return table("LLVM: time of trees as a multiple of Weir's own code's", header, rows)
