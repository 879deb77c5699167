#!/usr/bin/env python3
"""Checks that each public C++ operation has a C form, or a reason to have none.

usage: parity.py INCLUDE_DIR TABLE      with clang in CLANG

An operation is a public function, constructor or data member in weir/*.h. clang parses those and
the C headers, and TABLE, whose head describes it, relates the two. Prints those with no C form.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# These hold only adapters for C++ assemblers, and need their headers.
ADAPTERS = {"asmjit.h", "asmjit_compiler.h", "xbyak.h"}
C_HEADERS = {"weir.h", "weir_llvm.h"}
MEMBERS = {"FunctionDecl", "FunctionTemplateDecl", "CXXMethodDecl", "CXXConstructorDecl",
           "CXXConversionDecl", "FieldDecl"}


def parse(source: str, flags: list[str], include: Path) -> Iterator[dict]:
    """The declarations that have "weir" in their names."""
    command = [os.environ.get("CLANG", "clang-19"), *flags, f"-I{include}", "-fsyntax-only",
               "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=weir", "-"]
    text = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    return (json.loads(text[found.start():found.end()])
            for found in re.finditer(r"^\{\n.*?^\}", text, re.MULTILINE | re.DOTALL))


def is_operation(node: dict) -> bool:
    if node["kind"] not in MEMBERS or node.get("isImplicit") or "previousDecl" in node:
        return False
    # Copying, moving and assigning are the language's business.
    copies = re.match(rf"void \((const )?(weir::)?{re.escape(node['name'])} &&?\)",
                      node.get("type", {}).get("qualType", ""))
    return not (copies or node.get("explicitlyDeleted") or node["name"] == "operator=")


def operations_in(scope: dict, prefix: str) -> Iterator[str]:
    is_public = scope.get("tagUsed") != "class"
    for node in scope.get("inner", []):
        kind, name = node["kind"], node.get("name", "")
        if kind == "AccessSpecDecl":
            is_public = node["access"] == "public"
        elif not is_public or (kind == "NamespaceDecl" and name == "detail"):
            continue
        elif kind in ("NamespaceDecl", "CXXRecordDecl"):
            yield from operations_in(node, f"{prefix}{name}::")
        elif kind == "ClassTemplateDecl":
            yield from operations_in(node, prefix)
        elif is_operation(node):
            yield prefix + re.sub(r"<.*>$|\bweir::", "", name).replace(" ", "_")


def cpp_operations(include: Path) -> set[str]:
    """Such as "Heap::collect", or "Heap::add_roots/2" for a name that has two overloads."""
    headers = sorted({path.name for path in include.glob("weir/*.h")} - ADAPTERS - C_HEADERS)
    source = "".join(f'#include "weir/{name}"\n' for name in headers)
    counts = Counter(name for node in parse(source, ["-xc++", "-std=c++20"], include)
                     if node["kind"] == "NamespaceDecl" and node["name"] == "weir"
                     for name in operations_in(node, ""))
    return {name if count == 1 else f"{name}/{count}" for name, count in counts.items()}


def c_names(include: Path) -> set[str]:
    """Functions, types, and members such as "weir_slot.kind"; and the WEIR_ constants."""
    source = "".join(f'#include "weir/{name}"\n' for name in sorted(C_HEADERS))
    names = set()
    for node in parse(source, ["-xc", "-std=c11"], include):
        if "name" not in node:
            continue
        names.add(node["name"])
        names.update(f"{node['name']}.{member['name']}" for member in node.get("inner", [])
                     if member["kind"] == "FieldDecl")
    text = subprocess.run([os.environ.get("CLANG", "clang-19"), "-xc", "-E", f"-I{include}", "-"],
                          input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    return names | set(re.findall(r"\bWEIR_\w+", text))


@dataclass
class Line:
    number: int
    subjects: list[str]
    forms: list[str]  # empty if there is a reason instead
    reason: str


def read_table(table: Path) -> Iterator[Line]:
    for entry in re.finditer(r"^[^#\s].*(\n +\S.*)*", text := table.read_text(), re.MULTILINE):
        number = text.count("\n", 0, entry.start()) + 1
        found = re.fullmatch(r"(.+?) ([=!]) (.+)", " ".join(entry[0].split()))
        if not found:
            sys.exit(f"{table.name}:{number}: expected 'operations = forms' or 'operations ! reason'")
        scope, subjects = "", []
        for word in found[1].split():
            if word.endswith("::"):
                scope = word.lstrip(":")
            else:
                subjects.append(scope + word)
        has_form = found[2] == "="
        yield Line(number, subjects, found[3].split() if has_form else [], "" if has_form else found[3])


def is_pattern(subject: str) -> bool:
    return subject.endswith("::*")


def check(include: Path, table: Path) -> tuple[list[str], list[str]]:
    """The operations that have no C form, with their reasons; and the faults."""
    unclaimed, known = cpp_operations(include), c_names(include)
    without, faults = [], []
    # A line that names an operation comes before any pattern.
    claims = [(line, subject) for line in read_table(table) for subject in line.subjects]
    for line, subject in sorted(claims, key=lambda claim: is_pattern(claim[1])):
        place = f"{table.name}:{line.number}"
        if is_pattern(subject):
            taken = {name for name in unclaimed if name.startswith(subject[:-1])
                     and all(form.replace("*", name[len(subject) - 1:]) in known for form in line.forms)}
        else:
            taken = unclaimed & {subject}
            member = re.sub(r".*::|/\d+$", "", subject)
            faults += [f"{place}: the C API has no {form}"
                       for form in (form.replace("*", member) for form in line.forms) if form not in known]
        if not taken:
            faults.append(f"{place}: {subject} is not in the headers, or is listed twice")
        unclaimed -= taken
        if line.reason:
            without += [f"{name}: {line.reason}" for name in taken]
    faults += [f"{name} has no C form: add one, or its reason to {table.name}" for name in sorted(unclaimed)]
    return sorted(without), faults


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        sys.exit(__doc__)
    without, faults = check(Path(arguments[0]), Path(arguments[1]))
    print(*without, sep="\n")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main(sys.argv[1:])
