#!/usr/bin/env python3
"""Runs a release's command lines, in order, in a copy of its files/ folder.

usage: commands.py check|record RELEASE_DIR WEIR

Each line of commands.jsonl has `arguments` and an exit `status`, and may have:

  input   the file to give as standard input
  keys    keys that the JSON output must have; "types[].name" is one of a list's objects
  output  a file of JSON, all of which the output must hold; its objects may gain keys

`record` fills in the statuses, the keys and the output files.
"""

import json
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def keys_of(value: Any, path: str = "") -> set[str]:
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    if isinstance(value, dict):
        paths = {f"{path}.{key}".removeprefix("."): item for key, item in value.items()}
        return set(paths).union(*(keys_of(item, inner) for inner, item in paths.items()))
    return set()


def differences(released: Any, current: Any, path: str = "") -> list[str]:
    if isinstance(released, dict) and isinstance(current, dict):
        return [f"{path}.{key} is missing" for key in released if key not in current] + [
            difference for key in released if key in current
            for difference in differences(released[key], current[key], f"{path}.{key}")]
    if isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        return [difference for index, pair in enumerate(zip(released, current))
                for difference in differences(*pair, f"{path}[{index}]")]
    return [] if released == current else [f"{path} was {released!r}, and is {current!r}"]


def run(weir: Path, line: dict[str, Any], folder: Path) -> subprocess.CompletedProcess[bytes]:
    stdin = (folder / line["input"]).read_bytes() if "input" in line else b""
    return subprocess.run([weir.resolve(), *shlex.split(line["arguments"])], cwd=folder,
                          input=stdin, capture_output=True, check=False)


def faults(line: dict[str, Any], result: subprocess.CompletedProcess[bytes],
           files: Path) -> list[str]:
    if result.returncode != line["status"]:
        return [f"the status was {line['status']}, and is {result.returncode}: "
                + result.stderr.decode(errors="replace").strip()]
    if "keys" in line:
        lost = set(line["keys"]) - keys_of(json.loads(result.stdout))
        return [f"{key} is missing" for key in sorted(lost)]
    if "output" in line:
        return differences(json.loads((files / line["output"]).read_bytes()),
                           json.loads(result.stdout))
    return []


def main(arguments: list[str]) -> None:
    if len(arguments) != 3 or arguments[0] not in ("check", "record"):
        sys.exit(__doc__)
    release, weir = map(Path, arguments[1:])
    table, files = release / "commands.jsonl", release / "files"
    lines = [json.loads(text) for text in table.read_text().splitlines()]
    if arguments[0] == "check" and platform.machine() != "x86_64":
        lines = [line for line in lines if "xbyak" not in line["arguments"]]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(files, scratch, dirs_exist_ok=True)
        results = [(line, run(weir, line, Path(scratch))) for line in lines]

    if arguments[0] == "check":
        found = [f"weir {line['arguments']}: {fault}"
                 for line, result in results for fault in faults(line, result, files)]
        sys.exit("\n".join(found) or None)

    for line, result in results:
        line["status"] = result.returncode
        if "keys" in line:
            line["keys"] = sorted(keys_of(json.loads(result.stdout)))
        if "output" in line:
            (files / line["output"]).write_bytes(result.stdout)
    table.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main(sys.argv[1:])
