#!/usr/bin/env python3
"""Checks that a page's C++ blocks make up a source file, and its text block the output.

usage: check_page.py PAGE SOURCE PROGRAM
"""

import re
import subprocess
import sys
from pathlib import Path


def blocks(page: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.M | re.S)


def main(page_file: str, source_file: str, program: str) -> None:
    page, source = Path(page_file).read_text(), Path(source_file).read_text()
    code = blocks(page, "cpp")
    if not code:
        sys.exit(f"{page_file} has no C++ block")
    for block in code:
        if block not in source:
            sys.exit(f"this block of {page_file} is not in {source_file}:\n{block}")
    if "".join(code).split() != source.split("\n", 1)[1].split():
        sys.exit(f"the blocks of {page_file}, in order, are not all of {source_file}")
    output = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=True).stdout
    if blocks(page, "text") != [output]:
        sys.exit(f"{page_file} does not show the program's output:\n{output}")


if __name__ == "__main__":
    main(*sys.argv[1:])
