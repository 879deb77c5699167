"""Weir and its peers on any of the eight workloads, with only a heap limit and a collector set."""

import json
from collections.abc import Collection

from .common import BenchError, note, output_of
from .contenders import Contender, Report, Tools, figures_in, read_jvm_report, read_peer_report
from .jobs import Job
from .jvm_log import FLAG

# {name: (label, flag)}
JVM_COLLECTORS = {
    "parallel": ("HotSpot Parallel", "-XX:+UseParallelGC"),
    "g1": ("HotSpot G1", "-XX:+UseG1GC"),
    "zgc": ("ZGC", "-XX:+UseZGC"),
    "shenandoah": ("Shenandoah", "-XX:+UseShenandoahGC"),
}


class UntunedWeir(Contender):
    is_weir = True

    def __init__(self, tools: Tools, label: str, *options: object, limit_times: int = 1) -> None:
        self.tools, self.label, self.options, self.limit_times = tools, label, options, limit_times

    def launch(self, job: Job) -> Report:
        options = ["--max-heap", f"{job.heap_mib * self.limit_times}M", *self.options]
        if job.is_classic:
            program = self.tools.built("bench/weir-classic")
            return read_peer_report(output_of([program, job.workload, *options]))
        command = [self.tools.weir, "run", job.workload, "--n", job.n, "--scale", job.scale]
        return figures_in(json.loads(output_of([*command, "--json", *options])))


class UntunedBoehm(Contender):
    label = "Boehm"

    def __init__(self, tools: Tools) -> None:
        self.tools = tools

    def launch(self, job: Job) -> Report:
        """Both programs know the limits."""
        program = self.tools.built(f"bench/{'classic' if job.is_classic else 'workloads'}-boehm")
        options = [] if job.is_classic else [job.n, "--grow"]
        return read_peer_report(output_of([program, job.workload, *options]))


class UntunedJvm(Contender):
    is_jvm = True

    def __init__(self, tools: Tools, name: str, measures_latency: bool) -> None:
        if not tools.tuned_java:
            raise BenchError(f"{name} needs a JDK 25: give one with --jdk")
        self.tools = tools
        self.label, collector = JVM_COLLECTORS[name]
        self.flags = [collector, FLAG, *(["-Dlatency=true"] if measures_latency else [])]

    def launch(self, job: Job) -> Report:
        java = [self.tools.tuned_java, "-cp", self.tools.classes(), f"-Xmx{job.heap_mib}m"]
        main = ["Classic", job.workload] if job.is_classic else ["Workloads", job.workload, job.n]
        return read_jvm_report(output_of([*java, *self.flags, *main]))


def peers(
    tools: Tools, offered: Collection[str], wanted: list[str] | None, measures_latency: bool = False
) -> list[Contender]:
    """Those of `offered` that are `wanted`; by default, all that this machine has."""
    names = [name for name in offered if wanted is None or name in wanted]
    if wanted is None and not tools.tuned_java:
        note("the JVMs are left out: give a JDK 25 with --jdk")
        names = [name for name in names if name not in JVM_COLLECTORS]
    return [
        UntunedBoehm(tools) if name == "boehm" else UntunedJvm(tools, name, measures_latency)
        for name in names
    ]
