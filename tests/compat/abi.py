#!/usr/bin/env python3
"""Compares the ABI of libweir.so with that of a release, through abigail-tools.

usage: abi.py check|record RELEASE_DIR LIBRARY INCLUDE_DIR

symbols.abi describes the library's soname and versioned symbols. The library has no debug
information, so types.abi describes a probe that has: a pointer to each function, typed by weir.h.
The library's sources include that header, so their definitions cannot differ from it.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

# Without these, a description would name the folders and the architecture that it was made on.
PORTABLE = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture",
            "--no-elf-needed"]
MADE_BY_THE_LIBRARY = {"weir_fragment", "weir_pause", "weir_stack_frame"}


def describe(library: Path) -> str:
    return subprocess.check_output(["abidw", *PORTABLE, library], text=True)


def describe_types(symbols: str, include: Path, scratch: Path) -> str:
    functions = ElementTree.fromstring(symbols).iterfind("elf-function-symbols/elf-symbol")
    names = [name for function in functions if (name := function.attrib["name"]).startswith("weir_")]
    pointers = "".join(f"__typeof__({name})* type_of_{name};\n" for name in names)
    (scratch / "probe.c").write_text("#include <weir/weir.h>\n" + pointers)
    subprocess.run([os.environ.get("CC", "cc"), "-std=c11", "-gdwarf-4", "-shared", "-nostdlib",
                    "-fPIC", f"-I{include.resolve()}", "probe.c", "-o", "probe.so"],
                   cwd=scratch, check=True)
    return describe(scratch / "probe.so")


def without_appended_members(current: str, released: str) -> str:
    """Cuts each struct that weir.h lets grow back to its released size.

    A suppression of insertions would hide other changes to the same struct. A member that was put
    into the released padding stays, and is reported: an old caller leaves garbage there.
    """
    released_bits = {}
    for struct in ElementTree.fromstring(released).iterfind(".//class-decl[data-member]"):
        name = struct.attrib["name"]
        if name in MADE_BY_THE_LIBRARY or struct.find("*/var-decl[@name='struct_size']") is not None:
            released_bits[name] = int(struct.attrib["size-in-bits"])

    corpus = ElementTree.fromstring(current)
    for struct in corpus.iterfind(".//class-decl[data-member]"):
        end = released_bits.get(struct.attrib["name"])
        appended = [member for member in struct.iterfind("data-member")
                    if end and int(member.attrib["layout-offset-in-bits"]) >= end]
        for member in appended:
            struct.remove(member)
            struct.set("size-in-bits", str(end))
    return ElementTree.tostring(corpus, encoding="unicode")


def is_compatible(released: Path, current: str, scratch: Path) -> bool:
    (scratch / "current.abi").write_text(current)
    command: list[str | Path] = ["abidiff", "--no-default-suppression", "--no-added-syms",
                                 released, scratch / "current.abi"]
    return subprocess.run(command, check=False).returncode == 0


def check(release: Path, library: Path, include: Path, scratch: Path) -> bool:
    if not is_compatible(release / "symbols.abi", describe(library), scratch):
        return False
    types = describe_types((release / "symbols.abi").read_text(), include, scratch)
    types = without_appended_members(types, (release / "types.abi").read_text())
    return is_compatible(release / "types.abi", types, scratch)


def record(release: Path, library: Path, include: Path, scratch: Path) -> bool:
    # A weir_ symbol that weir.h does not declare is internal, and may go.
    header = subprocess.check_output(
        [os.environ.get("CC", "cc"), "-E", f"-I{include}", include / "weir/weir.h"], text=True)
    declared = set(re.findall(r"\w+", header))
    symbols = re.sub(r".*<elf-symbol name='(weir_\w+)'.*\n",
                     lambda line: line[0] if line[1] in declared else "", describe(library))
    (release / "symbols.abi").write_text(symbols)
    (release / "types.abi").write_text(describe_types(symbols, include, scratch))
    return True


def main(arguments: list[str]) -> None:
    actions = {"check": check, "record": record}
    if len(arguments) != 4 or arguments[0] not in actions:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        if not actions[arguments[0]](*map(Path, [*arguments[1:], scratch])):
            sys.exit(f"abi: this breaks programs that were built against {Path(arguments[1]).name}")


if __name__ == "__main__":
    main(sys.argv[1:])
