"""Checks that each C++ block of a page is in a source file. usage: check_excerpts.py PAGE SOURCE"""

import re
import sys
from pathlib import Path

page, source = (Path(name) for name in sys.argv[1:])
blocks = re.findall(r"^```cpp\n(.*?)^```$", page.read_text(), re.M | re.S)
if not blocks:
    sys.exit(f"{page} has no C++ block")
for block in blocks:
    if block not in source.read_text():
        sys.exit(f"this block of {page} is not in {source}:\n{block}")
