"""One round of k-means: `map CENTRES` gives each point to its nearest centre, and `reduce` moves the centres."""

import math
import sys
from itertools import groupby
from pathlib import Path

Point = list[float]


def parse(fields: list[str]) -> Point:
    return [float(field) for field in fields]


def load_centres(path: Path) -> dict[str, Point]:
    """Round 1 gets a file, and later rounds an output folder."""
    files = sorted(path.glob("part-*")) if path.is_dir() else [path]
    rows = [line.split() for file in files for line in file.read_text().splitlines()]
    return {row[0]: parse(row[1:]) for row in rows if row}


def assign(centres: dict[str, Point]) -> None:
    for name, centre in centres.items():
        print(name, "old", *centre, sep="\t")
    for line in sys.stdin:
        if point := parse(line.split()):
            _, nearest = min((math.dist(point, centre), name) for name, centre in centres.items())
            print(nearest, "point", *point, sep="\t")


def move() -> None:
    moved = 0
    for name, rows in groupby((line.split() for line in sys.stdin), key=lambda row: row[0]):
        old: Point = []
        totals: Point = []
        count = 0
        for _, kind, *fields in rows:
            point = parse(fields)
            if kind == "old":
                old = point
            else:
                totals = [a + b for a, b in zip(totals, point, strict=True)] if count else point
                count += 1
        new = [round(total / count, 9) for total in totals] or old
        moved += math.dist(old, new) > 1e-6
        print(name, *new, sep="\t")
    print(f"reporter:counter:Centres,moved,{moved}", file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "map":
        assign(load_centres(Path(sys.argv[2])))
    else:
        move()
