"""The README's chart: one panel of bars for each workload's times."""

import math
from collections.abc import Iterator
from html import escape

from .contenders import Contender
from .results import Result, Results, cell

PANEL_WIDTH, LABEL_WIDTH, BAR_ROOM, ROW_HEIGHT, MARGIN = 440, 150, 190, 19, 16
STYLE = (
    "text{font:12px system-ui,sans-serif;fill:#24292f}.title,.ours{font-weight:600}"
    ".title{font-size:14px}.weir{fill:#0b6bcb}.peer{fill:#afb8c1}"
)


def draw(field: list[Contender], results: Results) -> str:
    panel_height = (len(field) + 2) * ROW_HEIGHT
    columns = min(2, len(results))
    width = columns * PANEL_WIDTH + MARGIN
    height = (len(results) + 1) // 2 * panel_height + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">',
        "<title>Time of each workload on Weir and its peers; shorter is better</title>",
        f"<style>{STYLE}</style>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    ]
    for place, (workload, result) in enumerate(results.items()):
        x, y = MARGIN + place % 2 * PANEL_WIDTH, MARGIN + place // 2 * panel_height
        parts += [f'<g transform="translate({x} {y})">', *panel(field, workload, result), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def panel(field: list[Contender], workload: str, result: Result) -> Iterator[str]:
    yield f'<text class="title" x="{LABEL_WIDTH}" y="12">{workload}</text>'
    slowest = max(result[one.label].get("ms", 1) for one in field)
    ranking = sorted(field, key=lambda one: result[one.label].get("ms", math.inf))
    for row, one in enumerate(ranking, start=1):
        figures, y = result[one.label], row * ROW_HEIGHT + 2
        length = BAR_ROOM * figures.get("ms", 0) / slowest
        time = cell(figures, "ms", lambda ms: f"{ms:.0f} ms")
        bar, text = ("weir", ' class="ours"') if one.is_weir else ("peer", "")
        yield f'<text{text} x="{LABEL_WIDTH - 6}" y="{y + 11}" text-anchor="end">{escape(one.label)}</text>'
        yield f'<rect class="{bar}" x="{LABEL_WIDTH}" y="{y}" width="{length:.1f}" height="14"/>'
        yield f'<text{text} x="{LABEL_WIDTH + length + 5:.1f}" y="{y + 11}">{time}</text>'
