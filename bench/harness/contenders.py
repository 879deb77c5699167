"""Weir and its peers: how to run a workload on each, and read the result."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import BenchError, note, output_of

# Figures, with a `checksum` and perhaps a list of `pauses`.
Report = dict[str, Any]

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


@dataclass(frozen=True)
class Job:
    workload: str
    n: int
    heap_mib: int
    checksum: str
    scale: int = 1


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
            output_of([javac, "--release", "17", "-d", folder, *PEER_SOURCES.glob("*.java")])
        return folder

    def describe(self) -> str:
        jvms = {"JVM": self.java, "tuned JVM": self.tuned_java}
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

    def __init__(
        self,
        tools: Tools,
        refs: str,
        collector: str = "throughput",
        traced: bool = False,
        default_barrier: bool = False,
    ) -> None:
        self.tools, self.traced = tools, traced
        self.options = ["--refs", refs, "--collector", collector]
        if collector == "throughput":
            self.options.append("--pretouch")  # as the tuned JVM does
            self.options += [] if default_barrier else ["--barrier", "card-cond"]
        self.is_raw = refs == "raw"
        self.label = "Weir" + (", raw" if self.is_raw else "")
        self.label += ", default barrier" if default_barrier else ""

    def launch(self, job: Job) -> Report:
        trace = self.tools.scratch / "trace.json"
        command = [self.tools.weir, "run", job.workload, "--n", job.n, "--scale", job.scale]
        command += ["--heap", f"{job.heap_mib}M", "--mode", "jit", "--json", *self.options]
        report = json.loads(output_of(command + (["--trace", trace] if self.traced else [])))
        keys = ("checksum", "ms", "cpu_ms", "peak_rss_kib", "pause_max_ms", "full_collections")
        figures = {key: report[key] for key in keys}
        if self.traced:
            figures["pauses"] = self.pauses_in(json.loads(trace.read_text())["traceEvents"])
        return figures

    @staticmethod
    def pauses_in(events: list[dict[str, Any]]) -> list[tuple[float, float]]:
        """(start, length) in ms from START."""
        start = next(event["ts"] for event in events if event.get("cat") == "measured")
        return [
            ((event["ts"] - start) / 1e3, event["dur"] / 1e3)
            for event in events
            if event.get("cat") == "pause"
        ]


def read_peer_report(output: str) -> Report:
    """The last line of a peer's output, which is `key=value ...`."""
    words = dict(
        word.split("=") for word in output[output.rindex("workload=") :].split("\n")[0].split()
    )
    keys = ("ms", "cpu_ms", "peak_rss_kib", "pause_max_ms")
    return {"checksum": words["checksum"]} | {
        key: float(words[key]) for key in keys if key in words
    }


class Native(Contender):
    def __init__(self, tools: Tools, name: str) -> None:
        self.program = tools.built(f"bench/workloads-{name}")
        self.label = "Boehm" if name == "boehm" else name

    def launch(self, job: Job) -> Report:
        return read_peer_report(output_of([self.program, job.workload, job.n]))


class Jvm(Contender):
    is_jvm = True
    # [end in ns] GC(3) Pause Young (Normal) 40M->3M(96M) 2.125ms
    PAUSE = re.compile(r"^\[(\d+)ns\s*\] GC\(\d+\) Pause (\w+).* ([\d.]+)ms$", re.MULTILINE)

    def __init__(self, tools: Tools, name: str, traced: bool = False) -> None:
        kind = name.removesuffix("-raw")
        self.tools, self.traced, self.is_raw = tools, traced, kind != name
        self.java = tools.tuned_java if kind == "tuned" else tools.java
        if not self.java:
            raise BenchError(
                f"{name} needs {'--tuned-jdk' if kind == 'tuned' else 'java and javac'}"
            )
        self.flags = [*JVM_FLAGS[kind], f"-XX:{'-' if self.is_raw else '+'}UseCompressedOops"]
        self.label = f"HotSpot {'tuned' if kind == 'tuned' else kind.capitalize()}"
        self.label += ", raw" if self.is_raw else ""

    def command(self, heap_mib: int, *arguments: object) -> list[object]:
        heap = [f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m"]
        return [self.java, "-cp", self.tools.classes(), *heap, *self.flags, *arguments]

    def launch(self, job: Job) -> Report:
        log = "-Xlog:gc:stdout:timenanos"
        output = output_of(self.command(job.heap_mib, log, "Workloads", job.workload, job.n))
        begin = re.search(r"^BEGIN (\d+)$", output, re.MULTILINE)
        if not begin:
            raise BenchError(f"{self.label} printed no BEGIN line on {job.workload}")
        logged = self.PAUSE.findall(output[begin.end() : output.rindex("\nEND\n")])
        pauses = [
            ((int(end) - int(begin[1])) / 1e6 - float(ms), float(ms)) for end, _, ms in logged
        ]
        figures = read_peer_report(output)
        figures["pause_max_ms"] = max((ms for _, ms in pauses), default=0)
        figures["full_collections"] = sum(kind == "Full" for _, kind, _ in logged)
        return figures | ({"pauses": pauses} if self.traced else {})


def choose(tools: Tools, peers: list[str] | None) -> list[Contender]:
    """Weir in three settings, then `peers`, or the default ones that this machine has."""
    if peers is None:
        # To save time: G1 is the slowest, and the tuned JVM is Parallel with faster settings.
        left_out = ("g1-raw", "parallel-raw") if tools.tuned_java else ("g1-raw",)
        peers = [name for name in PEERS if name not in left_out]
        if not tools.tuned_java:
            note("the tuned JVM is left out: give a JDK 25 with --tuned-jdk")
            peers = [name for name in peers if not name.startswith("tuned")]
        if not tools.java:
            note("Serial, Parallel and G1 are left out: java or javac is not on the path")
            peers = [name for name in peers if name.startswith(("tuned", "boehm", "malloc"))]
    others = [(Native if name in ("boehm", "malloc") else Jvm)(tools, name) for name in peers]
    default = Weir(tools, "compressed", default_barrier=True)
    return [Weir(tools, "compressed"), Weir(tools, "raw"), default, *others]
