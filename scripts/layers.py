"""The order of the folders of src/, and the check that no include runs against it."""

import re
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself, and those of earlier rows. Folders of one row know nothing of each
# other, so no collector can lean on another.
LAYERS = [["base"], ["config"], ["object"], ["code"], ["space"], ["threads"], ["roots"],
          ["gc"], ["gc/policy"], ["gc/parts"], ["gc/throughput", "gc/low_pause"],
          ["runtime"], ["dump"], ["dump/reader"]]
RANKS = {f"src/{folder}": rank for rank, row in enumerate(LAYERS) for folder in row}

# The one file outside a collector's folder that may know of it.
COLLECTOR_TABLE = "src/runtime/collectors.cpp"
NAMES_A_COLLECTOR = re.compile(r"Collector::k[A-Z]|src/gc/(throughput|low_pause)/")


def line_faults(file: str, line: str) -> Iterator[str]:
    folder = str(Path(file).parent)
    if include := re.match(r'\s*#\s*include "([^"]+)"', line):
        target = str(Path(include[1]).parent)
        is_public = target.split("/")[0] == "weir"
        if not is_public and target != folder and RANKS.get(target, len(LAYERS)) >= RANKS[folder]:
            yield f"{folder} may not include {include[1]}"
    is_collector = RANKS[folder] == RANKS["src/gc/throughput"]
    if NAMES_A_COLLECTOR.search(line) and not is_collector and file != COLLECTOR_TABLE:
        yield "shared code may not ask which collector it serves"


def faults(root: Path) -> Iterator[str]:
    """One message for each line under `root`/src that breaks the order."""
    for path in sorted((root / "src").rglob("*")):
        if path.suffix not in (".h", ".cpp"):
            continue
        file = path.relative_to(root)
        if str(file.parent) not in RANKS:
            yield f"{file}: its folder has no place in scripts/layers.py"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            yield from (f"{file}:{number}: {fault}" for fault in line_faults(str(file), line))
