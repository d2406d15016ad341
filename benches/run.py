#!/usr/bin/env python3
"""Time streamrun beside its peers, and check that all give the same lines. See docs/performance.md."""

from __future__ import annotations

import argparse
import fnmatch
import io
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import datasets
from case import Case
from cases import CASES, DERIVED

HERE = Path(__file__).resolve().parent
ONE_RUN_IS_ENOUGH = 3.0  # seconds


class Failure(Exception):
    """A contender failed, or gave another result."""


def bash(script: str, environment: dict[str, str]) -> bytes:
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = subprocess.run(
        command, env=environment, capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    if done.returncode != 0:
        raise Failure(f"{script}\n{done.stderr.decode(errors='replace')[-1500:]}")
    return done.stdout


def digest(text: bytes) -> int:
    """Of lines in any order. Streaming adds a tab to a line that has none, and a plain pipeline does not."""
    return sum(map(zlib.crc32, io.BytesIO(text.replace(b"\t\n", b"\n"))))


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.cache = Path(
            tempfile.gettempdir(), f"streamrun-benches-{os.getuid()}", f"scale-{options.scale:g}"
        )
        cores = os.cpu_count()
        tuning = {
            "hadoop.tmp.dir": work / "hadoop",
            "mapreduce.local.map.tasks.maximum": cores,
            "mapreduce.local.reduce.tasks.maximum": cores,
            "mapreduce.task.io.sort.mb": 320,
            "mapreduce.task.io.sort.factor": 100,
            "mapreduce.reduce.input.buffer.percent": 1.0,
            "io.file.buffer.size": 131072,
        }
        self.environment = {
            name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"
        } | {
            "LC_ALL": "C",
            "STREAMRUN": str(options.streamrun.resolve()),
            "STREAMRUN_HDFS_ROOT": str(work / "root"),
            "HADOOP": " ".join(
                ["env -u HADOOP_CONF_DIR", options.hadoop or "", *(f"-D {k}={v}" for k, v in tuning.items())]
            ),
            "BIN": str(work / "bin"),
            "FS": f"{work}/bin/hadoop fs",
            "BENCHES": str(HERE),
            "STAGES": str(HERE / "stages"),
            "PYTHON": sys.executable,
            "XDG_CACHE_HOME": str(work / "cache"),
        }
        bash("$STREAMRUN mappers $BIN; $STREAMRUN shim $BIN", self.environment)

    def data(self, name: str) -> Path:
        def make(folder: Path) -> None:
            if name in DERIVED:
                source, script = DERIVED[name]
                bash(
                    f"set +o pipefail; {script}",
                    self.environment | {"IN": str(self.data(source)), "OUT": str(folder)},
                )
            else:
                datasets.generate(name, self.options.scale, folder)
            os.sync()

        return datasets.kept(self.cache / name, make)

    def measure(self, case: Case) -> dict[str, float]:
        """The median seconds of each contender. They take turns."""
        out = self.work / "out"
        environment = self.environment_of(case)
        bash(f"find $IN -type f -exec cat {{}} + > /dev/null; {case.prepare}", environment)
        labels = [label for label in case.contenders if label != "hadoop" or self.options.hadoop]
        times: dict[str, list[float]] = {label: [] for label in labels[: 1 if self.options.alone else None]}
        digests = {}
        for turn in range(self.options.runs * (5 if case.name.endswith(("tiny", "small")) else 1)):
            for label in [
                label for label, taken in times.items() if not taken or taken[0] < ONE_RUN_IS_ENOUGH
            ]:
                shutil.rmtree(out, ignore_errors=True)
                bash(case.before_each, environment)
                started = time.perf_counter()
                bash(case.contenders[label], environment)
                took, stated = time.perf_counter() - started, out / "seconds"
                times[label].append(float(stated.read_text()) if stated.exists() else took)
                if turn == 0 and case.result and len(times) > 1:
                    digests[label] = digest(bash(case.result, environment))
        if len(set(digests.values())) > 1 or 0 in digests.values():
            raise Failure(f"the results differ or are empty: {digests}")
        return {label: statistics.median(taken) for label, taken in times.items()}

    def peak_memory(self, case: Case) -> float:
        """The MiB of the first contender's largest process."""
        shutil.rmtree(self.work / "out", ignore_errors=True)
        script = shlex.quote(next(iter(case.contenders.values())))
        timed = f"command time -f %M -o $OUT.peak bash -c {script} > /dev/null; cat $OUT.peak"
        return int(bash(timed, self.environment_of(case))) / 1024

    def environment_of(self, case: Case) -> dict[str, str]:
        return self.environment | {"IN": str(self.data(case.data)), "OUT": str(self.work / "out")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", metavar="GLOB", help="the cases to run, such as 'read/*' (default: all)")
    add("--streamrun", type=Path, metavar="PATH", help="the binary (default: build the release one)")
    add("--hadoop", metavar="COMMAND", help="such as 'mapred streaming' (default: leave Hadoop out)")
    add("--scale", type=float, default=1.0, help="multiplies the sizes of the inputs")
    add("--runs", type=int, default=3, help="runs of each contender that takes under 3 s")
    add("--alone", action="store_true", help="leave the peers out")
    add("--memory", action="store_true", help="also give the first contender's peak memory")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    cases = [
        case for case in CASES if any(fnmatch.fnmatch(case.name, glob) for glob in options.only or ["*"])
    ]
    if not cases:
        sys.exit("no such case; there are " + ", ".join(case.name for case in CASES))
    if options.streamrun is None:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE, check=True)
        options.streamrun = HERE.parent / "target/release/streamrun"
    failures = 0
    print("Seconds, and in brackets their ratio to the first contender's.")
    with tempfile.TemporaryDirectory(prefix="streamrun-bench-") as work:
        bench = Bench(options, Path(work))
        for case in cases:
            if case.needs and case.needs not in os.environ:
                print(f"{case.name:30} not run: {case.needs} is not set")
                continue
            try:
                (label, first), *others = bench.measure(case).items()
                rest = "".join(f"  {name} {seconds:.3f} ({seconds / first:.2f})" for name, seconds in others)
                memory = f" in {bench.peak_memory(case):.0f} MiB" if options.memory else ""
                print(f"{case.name:30} {label} {first:.4f}{memory}{rest}", flush=True)
            except Failure as failure:
                failures += 1
                print(f"{case.name:30} FAILED: {failure}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
