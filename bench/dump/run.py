#!/usr/bin/env python3
"""Times Weir's heap dumps beside HotSpot's dumpHeap, on the same graphs, interleaved.

"live" is dumpHeap(file, true): like Weir it dumps what is reachable, and it collects first to find
that. "all" is dumpHeap(file, false), which marks nothing and would dump garbage too.
"""

import argparse
import json
import pathlib
import shutil
import statistics
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TARGET = "rawheap2"

Command = list[object]
Figures = dict[str, float]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=8_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--graphs", nargs="+", choices=["tree", "web"], default=["tree", "web"])
    parser.add_argument("--formats", nargs="+", default=[],
                        choices=["rawheap1", "heapsnapshot"], help=f"to time besides {TARGET}")
    parser.add_argument("--scale", type=int, default=10,
                        help="also time Weir on so many times the objects; 1 for not")
    parser.add_argument("--java", default="java")
    parser.add_argument("--gc", default="G1", choices=["G1", "Parallel", "Serial"])
    parser.add_argument("--folder", default=ROOT / "build", help="where the dumps go for a moment")
    return parser.parse_args()


def contenders(arguments: argparse.Namespace, graph: str) -> dict[str, tuple[int, Command]]:
    """Maps a name to its object count and its command, which lacks only the file."""
    def weir(objects: int, dump_format: str) -> tuple[int, Command]:
        return objects, [ROOT / "build/bench/dump/weir-dump-bench", graph, objects, dump_format]

    def hotspot(objects: int, which: str) -> tuple[int, Command]:
        heap = f"{objects * 80 // 2**20 + 64}m"
        return objects, [arguments.java, f"-XX:+Use{arguments.gc}GC", f"-Xms{heap}", f"-Xmx{heap}",
                         HERE / "DumpPeer.java", graph, objects, which]

    objects = arguments.objects
    found = {f"Weir {name}": weir(objects, name) for name in [TARGET, *arguments.formats]}
    if shutil.which(arguments.java):
        found |= {f"HotSpot {which}": hotspot(objects, which) for which in ("live", "all")}
    else:
        print(f"There is no {arguments.java}, so HotSpot is left out.")
    if arguments.scale > 1:
        found[f"Weir {TARGET} x{arguments.scale}"] = weir(objects * arguments.scale, TARGET)
    return found


def run_once(command: Command, objects: int, folder: str | pathlib.Path) -> Figures:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        file = pathlib.Path(scratch, "dump.hprof")  # the JVM insists on this extension
        output = subprocess.run([*map(str, command), file], check=True, stdout=subprocess.PIPE)
        result = json.loads(output.stdout) | {"file_bytes": file.stat().st_size}
    if abs(result.get("objects", objects) - objects) > 3:
        raise SystemExit(f"the dump has {result['objects']} objects, not {objects}")
    return result


def report(graph: str, results: dict[str, list[Figures]]) -> None:
    def median(name: str, key: str) -> float:
        return statistics.median(run[key] for run in results[name])

    base = f"Weir {TARGET}"
    print(f"\n{graph:20}{'wall ms':>9}{'min-max':>14}{'CPU ms':>9}{'file MiB':>10}"
          f"{'extra memory':>14}   {base} / this: wall, CPU")
    for name, runs in results.items():
        times = [run["ms"] for run in runs]
        spread = f"{min(times):.0f}-{max(times):.0f}"
        extra = [run["extra_bytes"] / run["heap_bytes"] for run in runs if "extra_bytes" in run]
        ratios = (f"{median(base, key) / median(name, key):.3f}" for key in ("ms", "cpu_ms"))
        print(f"{name:20}{median(name, 'ms'):9.0f}{spread:>14}{median(name, 'cpu_ms'):9.0f}"
              f"{median(name, 'file_bytes') / 2**20:10.0f}"
              f"{f'{max(extra):.1%}' if extra else '':>14}   {', '.join(ratios)}", flush=True)


def main() -> None:
    arguments = parse_arguments()
    subprocess.run([ROOT / "dev", "build", "bench", "weir-dump-bench"], check=True)
    print(f"{arguments.objects} objects, medians of {arguments.runs} runs. "
          "Extra memory is the peak, as a share of the live heap.")
    for graph in arguments.graphs:
        commands = contenders(arguments, graph)
        results: dict[str, list[Figures]] = {name: [] for name in commands}
        for _ in range(arguments.runs):
            for name, (objects, command) in commands.items():
                results[name].append(run_once(command, objects, arguments.folder))
        report(graph, results)


if __name__ == "__main__":
    main()
