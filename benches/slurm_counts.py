#!/usr/bin/env python3
"""Count what a shuffle of many splits and reducers costs on Slurm. See docs/scaling.md.

Needs a running Slurm whose nodes see $TMPDIR, such as that of `tests/services/services`, and strace.
"""

from __future__ import annotations

import argparse
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LINE_LENGTH = 9
# Stands before sbatch, whose last three arguments are the batch script and its own two.
SBATCH = """#!/usr/bin/env bash
case "$*" in *streamrun-reduce*) set -- "${{@:1:$#-3}}" {traced} "${{@: -3}}" ;; esac
exec {sbatch} "$@"
"""
TRACED = """#!/bin/sh
exec strace --follow-forks --seccomp-bpf --trace=open,openat --output={folder}/"$SLURM_JOB_ID" sh "$@"
"""


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def write_input(path: Path, splits: int, lines: int) -> None:
    draw = random.Random(1)
    with path.open("w") as file:
        for _ in range(splits):
            file.writelines(f"{draw.getrandbits(24):06x}\t1\n" for _ in range(lines))


def trace_reducers(folder: Path) -> dict[str, str]:
    """Return an environment in which each reduce element logs its opens in folder/opens."""
    for name in ("bin", "opens"):
        (folder / name).mkdir()
    sbatch = shutil.which("sbatch") or sys.exit("there is no sbatch on PATH")
    traced = folder / "traced"
    write_script(traced, TRACED.format(folder=shlex.quote(str(folder / "opens"))))
    text = SBATCH.format(traced=shlex.quote(str(traced)), sbatch=shlex.quote(sbatch))
    write_script(folder / "bin/sbatch", text)
    return {**os.environ, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streamrun", type=Path)
    parser.add_argument("--splits", type=int, default=20_000)
    parser.add_argument("--lines", type=int, default=600, help="in each split")
    parser.add_argument("--reducers", type=int, default=1_000)
    parser.add_argument("--elements", type=int, default=4)
    parser.add_argument("--retries", action="store_true", help="allow them, which makes each split a task")
    asked = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_input(folder / "in", asked.splits, asked.lines)
        command = [str(asked.streamrun.resolve()), "-runner", "slurm", "-slurmJobs", str(asked.elements)]
        command += ["-input", "in", "-splitSize", str(asked.lines * LINE_LENGTH), "-output", "out", "-quiet"]
        command += ["-mapper", "cat", "-reducer", "cat", "-numReduceTasks", str(asked.reducers)]
        command += ["-D", f"mapreduce.map.maxattempts={2 if asked.retries else 1}"]
        # The elements are Slurm's children, so this is the use of the submitter and of its sbatch and squeue.
        submitter = subprocess.Popen(command, cwd=folder, env=trace_reducers(folder))
        _, status, used = os.wait4(submitter.pid, 0)
        written = sum(part.stat().st_size for part in folder.glob("out/part-*"))
        if status != 0 or written != (folder / "in").stat().st_size:
            sys.exit("the job failed, or its output is not as long as its input")
        logs = (folder / "opens").iterdir()
        opens = [line for log in logs for line in log.read_text().splitlines() if '"' in line]

    shared = [line for line in opens if f'"{name}/' in line]
    print(f"Files opened by reducers     {len(opens):,}, with those that each cat opens to start")
    print(f"  on the shared file system  {len(shared):,}")
    print(f"  that hold map output       {sum('/runs-' in line for line in shared):,}")
    print(f"The submitter's peak memory  {used.ru_maxrss * 1024 / 1e6:.0f} MB")
    print(f"The submitter's CPU time     {used.ru_utime + used.ru_stime:.1f} s")


if __name__ == "__main__":
    main()
