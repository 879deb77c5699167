"""Weir and its peers: how to run a workload on each, and read the result."""

import json
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from . import jvm_log
from .common import BenchError, note, output_of
from .jobs import Job

# Figures, with a `checksum`.
Report = dict[str, Any]
REPORTED = (
    "ms",
    "cpu_ms",
    "peak_rss_kib",
    "pause_max_ms",
    "delay_max_ms",
    "least_mutator_share",
    "full_collections",
    "concurrent_cycles",
)

PEER_SOURCES = Path(__file__).parent.parent / "peers"

TUNED_FLAGS = (
    "-XX:+UseParallelGC",
    "-XX:+UseCompactObjectHeaders",
    "-XX:+UseTransparentHugePages",
    "-XX:+AlwaysPreTouch",
)
JVM_FLAGS = {
    "serial": ("-XX:+UseSerialGC",),
    "parallel": ("-XX:+UseParallelGC",),
    "g1": ("-XX:+UseG1GC",),
    "tuned": TUNED_FLAGS,
}
# A JVM whose name ends in -raw runs without compressed references.
PEERS = (*JVM_FLAGS, *(f"{name}-raw" for name in JVM_FLAGS), "boehm", "malloc")


class Tools:
    """Finds the programs, and compiles the Java classes when they are first needed."""

    def __init__(self, build: Path, scratch: Path, tuned_jdk: Path | None) -> None:
        self.build, self.scratch = build, scratch
        self.weir = self.built("weir")
        self.java = shutil.which("java") if shutil.which("javac") else None
        self.tuned_java = tuned_jdk / "bin" / "java" if tuned_jdk else None
        if self.tuned_java and not self.tuned_java.exists():
            raise BenchError(f"{tuned_jdk} is not a JDK: it has no bin/java")

    def built(self, name: str) -> Path:
        if not (self.build / name).exists():
            raise BenchError(f"{self.build / name} is not built; ./dev bench builds it")
        return self.build / name

    def classes(self) -> Path:
        folder = self.scratch / "classes"
        if not folder.exists():
            tuned_javac = self.tuned_java and self.tuned_java.with_name("javac")
            javac = shutil.which("javac") or tuned_javac
            output_of([javac, "--release", "17", "-d", folder, *PEER_SOURCES.rglob("*.java")])
        return folder

    def describe(self) -> str:
        jvms = {"`java`": self.java, "`--jdk`": self.tuned_java}
        versions = [
            f"{role}: {' '.join(output_of([java, '--version']).split()[:2])}"
            for role, java in jvms.items()
            if java
        ]
        return "; ".join(versions) or "No JVM"


class Contender(ABC):
    """run() gives `ms`, `cpu_ms`, `rss_mib`, and what else the program reports."""

    label: str
    is_weir = is_jvm = is_raw = False

    @abstractmethod
    def launch(self, job: Job) -> Report: ...

    def run(self, job: Job) -> Report:
        report = self.launch(job)
        if report.pop("checksum") != job.checksum:
            raise BenchError(f"{self.label} gave a wrong checksum on {job.workload}")
        report["rss_mib"] = report.pop("peak_rss_kib") / 1024
        return report


class Weir(Contender):
    is_weir = True

    def __init__(self, tools: Tools, refs: str, default_barrier: bool = False) -> None:
        self.tools = tools
        self.options = ["--refs", refs, "--pretouch"]  # as the tuned JVM does
        self.options += [] if default_barrier else ["--barrier", "card-cond"]
        self.is_raw = refs == "raw"
        self.label = "Weir" + (", raw" if self.is_raw else "")
        self.label += ", default barrier" if default_barrier else ""

    def launch(self, job: Job) -> Report:
        command = [self.tools.weir, "run", job.workload, "--n", job.n, "--scale", job.scale]
        command += ["--heap", f"{job.heap_mib}M", "--mode", "jit", "--json", *self.options]
        return figures_in(json.loads(output_of(command)))


def figures_in(printed: dict[str, Any]) -> Report:
    figures = {key: float(printed[key]) for key in REPORTED if key in printed}
    return figures | {"checksum": printed["checksum"]}


def read_peer_report(output: str) -> Report:
    """The last line of a peer's output, which is `key=value ...`."""
    line = output[output.rindex("workload=") :].split("\n")[0]
    return figures_in(dict(word.split("=") for word in line.split()))


def read_jvm_report(output: str) -> Report:
    """The same, with what the collector's log says."""
    report = read_peer_report(output)
    return report | jvm_log.figures_from(output, report["ms"])


class Native(Contender):
    def __init__(self, tools: Tools, name: str) -> None:
        self.program = tools.built(f"bench/workloads-{name}")
        self.label = "Boehm" if name == "boehm" else name

    def launch(self, job: Job) -> Report:
        return read_peer_report(output_of([self.program, job.workload, job.n]))


class Jvm(Contender):
    is_jvm = True

    def __init__(self, tools: Tools, name: str) -> None:
        kind = name.removesuffix("-raw")
        self.tools, self.is_raw = tools, kind != name
        self.java = tools.tuned_java if kind == "tuned" else tools.java
        if not self.java:
            raise BenchError(f"{name} needs {'--jdk' if kind == 'tuned' else 'java and javac'}")
        self.flags = [*JVM_FLAGS[kind], f"-XX:{'-' if self.is_raw else '+'}UseCompressedOops"]
        self.label = f"HotSpot {'tuned' if kind == 'tuned' else kind.capitalize()}"
        self.label += ", raw" if self.is_raw else ""

    def command(self, heap_mib: int, *arguments: object) -> list[object]:
        heap = [f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m"]
        return [self.java, "-cp", self.tools.classes(), *heap, *self.flags, *arguments]

    def launch(self, job: Job) -> Report:
        command = self.command(job.heap_mib, jvm_log.FLAG, "Workloads", job.workload, job.n)
        return read_jvm_report(output_of(command))


def choose(tools: Tools, peers: list[str] | None) -> list[Contender]:
    """Weir in three settings, then `peers`, or the default ones that this machine has."""
    if peers is None:
        # To save time: G1 is the slowest, and the tuned JVM is Parallel with faster settings.
        left_out = ("g1-raw", "parallel-raw") if tools.tuned_java else ("g1-raw",)
        peers = [name for name in PEERS if name not in left_out]
        if not tools.tuned_java:
            note("the tuned JVM is left out: give a JDK 25 with --jdk")
            peers = [name for name in peers if not name.startswith("tuned")]
        if not tools.java:
            note("Serial, Parallel and G1 are left out: java or javac is not on the path")
            peers = [name for name in peers if name.startswith(("tuned", "boehm", "malloc"))]
    peers = [name for name in peers if name in PEERS]
    others = [(Native if name in ("boehm", "malloc") else Jvm)(tools, name) for name in peers]
    default = Weir(tools, "compressed", default_barrier=True)
    return [Weir(tools, "compressed"), Weir(tools, "raw"), default, *others]
