#!/usr/bin/env python3
"""Draws docs/benchmarks.svg from the table of solve times in docs/benchmarks.md."""

import math
import re
from pathlib import Path
from typing import Iterator

DOCS = Path(__file__).resolve().parents[2] / "docs"
ROW = re.compile(r"^\| ([\w-]+) \| ([\d.]+) ms \|[^|]*\| ([\d.]+) s \|", re.MULTILINE)
AXIS = ["1 ms", "10 ms", "0.1 s", "1 s", "10 s", "100 s"]
LEFT, TOP, DECADE, PITCH, BAR = 80, 40, 110, 40, 14
TOOLS = [("hstore", "#1b7f79"), ("Spack", "#9aa0a6")]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def shapes(page: str) -> Iterator[str]:
    rows = ROW.findall(page)
    width, bottom = LEFT + DECADE * len(AXIS), TOP + PITCH * len(rows)
    size = f'width="{width}" height="{bottom + 30}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    yield f'<rect {size} fill="white"/>'
    yield text(LEFT, 20, "Time for one solve, on a logarithmic scale")
    for decade, label in enumerate(AXIS):
        x = LEFT + DECADE * decade
        yield f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#ddd"/>'
        yield text(x, bottom + 16, label, "middle")
    for number, (package, ours, theirs) in enumerate(rows):
        y = TOP + PITCH * number
        yield text(LEFT - 8, y + BAR + 4, package, "end")
        for (tool, colour), milliseconds in zip(TOOLS, [float(ours), 1000 * float(theirs)]):
            length = DECADE * math.log10(milliseconds)
            yield f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR}" fill="{colour}"/>'
            yield text(LEFT + length + 6, y + BAR - 3, tool)
            y += BAR + 1
    yield "</svg>\n"


if __name__ == "__main__":
    (DOCS / "benchmarks.svg").write_text("\n".join(shapes((DOCS / "benchmarks.md").read_text())))
