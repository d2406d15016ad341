#!/usr/bin/env python3
"""Runs seeded random jobs on real Hadoop and on streamrun, and compares outputs and counters.

Hadoop reads both outputs, so it also has to understand streamrun's SequenceFiles and codecs.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from draw import Job, draw

HERE = Path(__file__).resolve().parent
SERVICES = HERE.parents[1] / "services" / "services"
#: Hadoop's Lz4Codec needs this, and leaves it to the user.
LZ4 = "org.lz4:lz4-java:1.8.0"
COUNTERS = [
    "Map input records",
    "Map output records",
    "Map output bytes",
    "Combine input records",
    "Combine output records",
    "Reduce input groups",
    "Reduce input records",
    "Reduce output records",
    "lines",
]
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8"}


class Hadoop:
    def __init__(self, work: Path) -> None:
        subprocess.run([SERVICES, "install", "hadoop"], check=True)
        home = Path(subprocess.check_output([SERVICES, "streaming-jar"], text=True).strip()).parents[1]
        if not (extra := home / "differential").exists():
            copy = ["dependency:copy", f"-Dartifact={LZ4}", f"-DoutputDirectory={extra}"]
            subprocess.run(["mvn", "-B", "-q", *copy], cwd=work, check=True)
        classes = f"{work}/classes:{home}/logging:{home}/lib/*:{extra}/*"
        compile_driver = [
            "javac",
            "-proc:none",
            "-cp",
            classes,
            "-d",
            f"{work}/classes",
            f"{HERE}/Driver.java",
        ]
        subprocess.run(compile_driver, check=True)
        options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"-Djava.io.tmpdir={work}"]
        with (work / "hadoop.log").open("w") as log:
            self.jvm = subprocess.Popen(
                ["java", *options, "-cp", classes, "Driver", work / "scratch"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=work,
                env=ENVIRONMENT,
                encoding="utf-8",
            )

    def ask(self, action: str, **request: object) -> Any:
        assert self.jvm.stdin and self.jvm.stdout
        print(json.dumps({"action": action, **request}), file=self.jvm.stdin, flush=True)
        return json.loads(self.jvm.stdout.readline())

    def parts(self, job: Job, output: Path) -> list[tuple[str, Any]]:
        found = []
        for path in sorted(output.glob("[!.]*")):
            part = self.ask("read", path=str(path), sequence=job.sequence_output and path.name != "_SUCCESS")
            if not job.ordered and job.reducers:
                part.get("records", []).sort()
            # Hadoop numbers its map tasks by size.
            found.append((path.name if job.reducers else re.sub(r"\d{5}", "N", path.name), part))
        return sorted(found, key=lambda part: json.dumps(part, sort_keys=True))


def arguments(job: Job, folder: Path, output: str) -> list[str]:
    return [*job.generic, "-input", str(folder / "in"), "-output", str(folder / output), *job.flags]


def run_hadoop(hadoop: Hadoop, job: Job, folder: Path) -> Any:
    """Hadoop's answer stays in the folder, for the next run with the same --work."""
    if not (answer := folder / "hadoop.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "in").mkdir(parents=True)
        for file in job.files:
            written = hadoop.ask("write", **{**file, "path": f"{folder}/in/{file['path']}"})
            assert "error" not in written, written
        answer.write_text(json.dumps(hadoop.ask("run", args=arguments(job, folder, "hadoop"))))
    return json.loads(answer.read_text())


def differences(hadoop: Hadoop, streamrun: Path, job: Job, folder: Path) -> Iterator[str]:
    expected = run_hadoop(hadoop, job, folder)
    shutil.rmtree(folder / "streamrun", ignore_errors=True)
    command = [str(streamrun), *arguments(job, folder, "streamrun")]
    ran = subprocess.run(command, capture_output=True, env=ENVIRONMENT, errors="replace", check=False)
    # Every drawn job is valid, so two failures are no agreement.
    if not expected.get("succeeded") or ran.returncode:
        yield f"Hadoop: {expected.get('succeeded', expected)}; streamrun: {ran.returncode} {ran.stderr[-300:]!r}"
        return
    counters = {name: int(total) for name, total in re.findall(r"^\s*(.+)=(\d+)$", ran.stderr, re.MULTILINE)}
    for name in COUNTERS:
        theirs, ours = expected["counters"].get(name, 0), counters.get(name, 0)
        if theirs != ours and not (job.ties and name == "Reduce input groups"):
            yield f"{name}: Hadoop {theirs}, streamrun {ours}"
    wanted, found = hadoop.parts(job, folder / "hadoop"), hadoop.parts(job, folder / "streamrun")
    if [name for name, _ in wanted] != [name for name, _ in found]:
        yield f"files: Hadoop {[name for name, _ in wanted]}, streamrun {[name for name, _ in found]}"
        return
    for (name, one), (_, other) in zip(wanted, found, strict=True):
        if "error" in one or "error" in other or one["header"] != other["header"]:
            yield f"{name}: Hadoop {str(one)[:200]}, streamrun {str(other)[:200]}"
        elif one != other:
            at = len(os.path.commonprefix([one["records"], other["records"]]))
            theirs, ours = one["records"][at : at + 3], other["records"][at : at + 3]
            yield f"{name}, record {at}: Hadoop {theirs!a}, streamrun {ours!a}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streamrun", type=Path, help="the binary to test")
    parser.add_argument("--seed", type=int, default=0, help="the first job's seed; the next job has the next")
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--work", type=Path, help="keep inputs, outputs and Hadoop's log in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        hadoop = Hadoop(work)
        agreed = 0
        for seed in range(options.seed, options.seed + options.jobs):
            job = draw(seed)
            folder = work / f"{seed}-{hashlib.sha256(repr(job).encode()).hexdigest()[:8]}"
            if found := list(differences(hadoop, options.streamrun.resolve(), job, folder)):
                print(
                    f"seed {seed}: {shlex.join(arguments(job, folder, 'out'))}",
                    *found,
                    sep="\n  ",
                    flush=True,
                )
            agreed += not found
        hadoop.jvm.communicate()
    print(f"{agreed} of {options.jobs} jobs agree")
    return int(agreed < options.jobs)


if __name__ == "__main__":
    sys.exit(main())
