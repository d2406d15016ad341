#!/usr/bin/env python3
"""Draw docs/speed.svg from the first table of docs/performance.md, so that the figures stand once."""

from __future__ import annotations

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW, LABELS, PANEL, BARS, TOP = 24, 150, 320, 250, 44


def table() -> list[dict[str, str]]:
    text = re.search(r"(?m)(^\|.*\n)+", (DOCS / "performance.md").read_text())
    lines = text.group().splitlines() if text else []
    header, _, *rows = ([cell.strip(" `*") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def panel(rows: list[dict[str, str]], column: str, left: int, colour: str) -> list[str]:
    ratios = [float(row[column]) for row in rows]
    # The start-up job is hundreds of times Hadoop's speed, so the longest bar may be cut.
    unit = BARS / min(max(ratios), 1.2 * sorted(ratios)[-2])
    shapes = [f'<text x="{left}" y="26" font-weight="bold">{escape(column)}</text>']
    for index, ratio in enumerate(ratios):
        top, width = TOP + index * ROW, min(ratio * unit, BARS)
        label = f"{ratio:g}×" + (" (cut)" if ratio * unit > BARS + 1 else "")
        shapes.append(f'<rect x="{left}" y="{top}" width="{width:.0f}" height="{ROW - 7}" fill="{colour}"/>')
        shapes.append(f'<text x="{left + max(width, unit) + 5:.0f}" y="{top + 13}">{label}</text>')
    line = f"M{left + unit:.0f} {TOP - 4}v{len(rows) * ROW}"
    return [*shapes, f'<path d="{line}" stroke="#222" stroke-dasharray="3"/>']


def main() -> None:
    rows = table()
    size = f'width="{LABELS + 2 * PANEL + 20}" height="{TOP + len(rows) * ROW + 8}"'
    shapes = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">']
    shapes.append(f'<rect {size} fill="#fff"/>')
    for index, row in enumerate(rows):
        place = f'x="{LABELS - 8}" y="{TOP + index * ROW + 13}"'
        shapes.append(f'<text {place} text-anchor="end">{escape(row["Workload"])}</text>')
    shapes += panel(rows, "Times the shell", LABELS, "#3b7dd8")
    shapes += panel(rows, "Times Hadoop", LABELS + PANEL, "#e08a2c")
    (DOCS / "speed.svg").write_text("\n".join([*shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
