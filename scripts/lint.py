#!/usr/bin/env python3
"""Checks all C and C++ code with clang-format and clang-tidy, and the order of includes in src/.

usage: lint.py BUILD_DIR [REGEX]

clang-tidy reads each target as one unity file. It skips a target that has passed before with the
same flags, settings and text, included files and all; the stamps are in the user's cache. REGEX
limits it to the targets whose unity file's path matches.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import layers

ROOT = Path(__file__).resolve().parent.parent
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir" / "lint"
FORMAT = "clang-format-19"
TIDY = "clang-tidy-22"


@dataclass
class Unit:
    """A file that clang-tidy reads, with its compiler and flags."""

    file: Path
    compiler: str
    flags: list[str]

    @functools.cached_property
    def inputs(self) -> list[Path]:
        """Every file that the preprocessor reads."""
        rule = subprocess.run([self.compiler, *self.flags, "-M", "-MG", self.file],
                              stdout=subprocess.PIPE, text=True, check=True).stdout
        return [ROOT / os.path.normpath(name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def project_files() -> Iterator[Path]:
    """The C and C++ files outside build/ and hidden folders."""
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders
                         if not re.fullmatch(r"build.*|node_modules|\..*", name)]
        yield from (Path(folder, name) for name in names if name.endswith((".h", ".c", ".cpp")))


def target_units(build: Path) -> Iterator[Unit]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *flags = shlex.split(entry["command"])
        yield Unit(Path(entry["file"]), compiler, flags[:flags.index("-o")])


def lone_unit(file: Path) -> Unit:
    """A file that no target reads, such as another ISA's."""
    language = ["-xc", "-std=c11"] if file.suffix == ".c" else ["-xc++", "-std=c++20"]
    flags = [*language, f"-I{ROOT}", f"-I{ROOT}/include"]
    if file.stem.endswith("_a64"):
        return Unit(file, "aarch64-linux-gnu-g++", [*flags, "-idirafter", "/usr/include"])
    return Unit(file, "c++", flags)


def digest(data: bytes) -> str:
    """A hash that is the same in every clone."""
    return hashlib.sha256(data.replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def file_digest(file: Path) -> str:
    return digest(file.read_bytes()) if file.exists() else "missing"


@functools.cache
def settings() -> list[str]:
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    return [version, file_digest(ROOT / ".clang-tidy"), file_digest(Path(__file__).resolve())]


def tidy(unit: Unit) -> bool:
    """Whether the unit is clean."""
    key = [*settings(), *unit.flags, *map(file_digest, unit.inputs)]
    stamp = STAMPS / digest("\n".join(key).encode())
    if stamp.exists():
        return True
    start = time.monotonic()
    target = ["--target=aarch64-linux-gnu"] if unit.compiler.startswith("aarch64") else []
    result = subprocess.run(
        [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", unit.file, "--", *target, *unit.flags],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    name = re.sub(r".*/CMakeFiles/(.*)\.dir/.*", r"\1", os.path.relpath(unit.file))
    passed = result.returncode == 0
    report = "ok" if passed else f"FAILED\n{result.stdout}"
    print(f"{name} ({time.monotonic() - start:.0f} s): {report}", flush=True)
    if passed:
        stamp.touch()
    return passed


def main(build: str, pattern: str = "") -> int:
    os.chdir(ROOT)
    STAMPS.mkdir(parents=True, exist_ok=True)
    misplaced = list(layers.faults(ROOT))
    for fault in misplaced:
        print(fault, flush=True)
    files = sorted(project_files())
    formatted = subprocess.run([FORMAT, "--dry-run", "--Werror", *files], check=False).returncode == 0

    units = [unit for unit in target_units(Path(build))
             if re.search(pattern, os.path.relpath(unit.file))]
    if not units:
        sys.exit(f"lint: no target matches '{pattern}'")
    if not pattern:
        covered = {file for unit in units for file in unit.inputs}
        units += [lone_unit(file) for file in files if file not in covered]

    # Those that include the most go first, so that no core waits at the end.
    units.sort(key=lambda unit: -len(unit.inputs))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(tidy, units))
    print(f"lint: {sum(results)} of {len(results)} units clean; {len(misplaced)} layer faults; format",
          "clean" if formatted else f"FAILED (run {FORMAT} -i on the files named first)")
    return 0 if formatted and all(results) and not misplaced else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
