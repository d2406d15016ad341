#!/usr/bin/env python3
"""Time reruns with -resume beside fresh runs without it. See docs/performance.md."""

from __future__ import annotations

import argparse
import filecmp
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 30
SETTLING = 2.1  # seconds, after which streamrun trusts a file's times
SLOW_MAPPER = """import sys
total = 0
for line in sys.stdin:
    for _ in range(16):
        for letter in line:
            total = (total * 31 + ord(letter)) % 1000003
print("total", total, sep="\\t")
"""
WORD_MAPPER = """import sys
for line in sys.stdin:
    for word in line.split():
        sys.stdout.write(f"{word}\\t1\\n")
"""
REDUCER = """import itertools, sys
for key, rows in itertools.groupby((line.split("\\t") for line in sys.stdin), lambda row: row[0]):
    print(key, sum(int(row[1]) for row in rows), sep="\\t")
"""
# Each with its mapper, and the lines of each file.
JOBS = {"slow-mapper": (SLOW_MAPPER, 5_500), "word-count": (WORD_MAPPER, 40_000)}


def write_input(path: Path, lines: int) -> None:
    chance = random.Random(path.name)
    words = [f"w{number:x}" for number in range(50_000)]
    drawn = chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=10 * lines)
    path.write_text("".join(" ".join(drawn[at : at + 10]) + "\n" for at in range(0, len(drawn), 10)))


class Project:
    def __init__(self, streamrun: Path, folder: Path) -> None:
        self.streamrun = streamrun
        self.folder = folder
        self.environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
        self.environment |= {
            "XDG_CACHE_HOME": f"{folder}/kept/cache",
            "XDG_STATE_HOME": f"{folder}/kept/state",
        }

    def time(self, output: str, flag: str) -> float:
        job = [
            "-input",
            "../in",
            "-mapper",
            f"{sys.executable} map.py",
            "-reducer",
            f"{sys.executable} reduce.py",
        ]
        command = [str(self.streamrun), *job, "-workers", "2", "-quiet", "-output", f"../{output}", flag]
        started = time.perf_counter()
        subprocess.run(command, cwd=self.folder / "code", env=self.environment, check=True)
        return time.perf_counter() - started

    def compare(self) -> tuple[float, float]:
        """The seconds of a fresh run and of a resumed one."""
        times = self.time("fresh", "-overwrite"), self.time("resumed", "-resume")
        if not filecmp.cmp(
            self.folder / "fresh/part-00000", self.folder / "resumed/part-00000", shallow=False
        ):
            sys.exit("the resumed run gave another result")
        return times


def measure(streamrun: Path, folder: Path, mapper: str, lines: int, runs: int) -> None:
    for name in "in", "code":
        (folder / name).mkdir()
    for number in range(FILES + 1):
        write_input(folder / "in" / f"{number:02}", lines)
    (folder / "code/map.py").write_text(mapper)
    project, extra, reducer = Project(streamrun, folder), folder / "in/15", folder / "code/reduce.py"
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(runs):
        for name in "kept", "resumed":
            shutil.rmtree(folder / name, ignore_errors=True)
        extra.rename(folder / "later")
        reducer.write_text(REDUCER)
        time.sleep(SETTLING)
        first = project.compare()
        times.setdefault("the first run", []).append(first)
        times.setdefault("nothing changed", []).append((first[0], project.time("resumed", "-resume")))
        reducer.write_text(REDUCER.replace("sum(", "1 + sum("))
        times.setdefault("the reducer edited", []).append(project.compare())
        (folder / "later").rename(extra)
        times.setdefault("one file added", []).append(project.compare())
    for step, pairs in times.items():
        fresh, resumed = (statistics.median(side) for side in zip(*pairs, strict=True))
        print(f"  {step:20} fresh {fresh:.3f}  resumed {resumed:.3f} ({fresh / resumed:.2f} times as fast)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streamrun", type=Path, help="a release build")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for name, (mapper, lines) in JOBS.items():
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix="streamrun-bench-") as folder:
            measure(options.streamrun.resolve(), Path(folder), mapper, lines, options.runs)


if __name__ == "__main__":
    main()
