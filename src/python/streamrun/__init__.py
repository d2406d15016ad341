"""Runs the `streamrun` command from Python. Each keyword is one of its flags, without the dash."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Union

    Word = Union[str, os.PathLike[str]]
    Scalar = Union[Word, float]
    Value = Union[Scalar, Iterable[Scalar], Mapping[str, Scalar], None]

__all__ = ["JobError", "Result", "flow", "run"]


@dataclass(frozen=True)
class Result:
    """A job that succeeded or was up to date."""

    output: str | None
    """An absolute path or a URL. None if the job has no `output`."""
    counters: dict[str, dict[str, int]]
    """Totals by group and name."""


@dataclass(eq=False)
class JobError(Exception):
    """Why the command failed. Only a stage's failure has more than `message` and `job`."""

    message: str
    job: str | None = None
    stage: str | None = None
    command: str | None = None
    input: str | None = None
    exit_status: int | None = None
    signal: int | None = None
    stderr: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    culprits: list[str] = field(default_factory=list)
    reproduction: str | None = None

    def __post_init__(self) -> None:
        super().__init__(self.message)


def run(
    *,
    input: Word | Iterable[Word],
    mapper: Word | Sequence[Word] | None = None,
    reducer: Word | None = None,
    output: Word | None = None,
    **flags: Value,
) -> Result:
    """Runs one job, as in `run(input="logs", mapper="./map.py", output="out", numReduceTasks=4)`."""
    inputs = list(_words({"input": input}))
    if not inputs:
        # With no -input the command would read stdin.
        raise JobError("input is empty")
    results = _call([*inputs, *_words({"mapper": mapper, "reducer": reducer, "output": output, **flags})])
    return results.get("", Result(None, {}))


def flow(file: Word = "flow.toml", **flags: Value) -> dict[str, Result]:
    """Runs a flow, as in `flow("flow.toml", D={"input": "logs"})`, and returns each job's result by name."""
    return _call(["flow", os.path.join(os.curdir, file), *_words(flags)])


def _words(flags: Mapping[str, Value]) -> Iterator[str]:
    for name, value in flags.items():
        if value is None or value is False:
            continue
        if value is True:
            yield f"-{name}"
        elif isinstance(value, Mapping):
            yield from (f"-{name}={key}={_text(item)}" for key, item in value.items())
        elif isinstance(value, (str, os.PathLike)) or not isinstance(value, Iterable):
            yield f"-{name}={_text(value)}"
        else:
            yield from (f"-{name}={_text(item)}" for item in value)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _program() -> str:
    """The binary that was installed with this module, whose folder need not be on PATH."""
    for package in metadata.distributions(name="streamrun"):
        for file in package.files or []:
            if file.name == "streamrun" and os.path.isfile(path := str(file.locate())):
                return path
    return "streamrun"


def _call(words: list[str]) -> dict[str, Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        status, last_words = _wait([_program(), *words, f"-report={path}"])
        # There is no report if the command ended before it came to a job, as after a misspelt flag.
        report = json.loads(path.read_bytes()) if path.exists() else {"results": [], "failures": []}
    if report["failures"]:
        raise JobError(**report["failures"][0])
    if status != 0:
        raise JobError(last_words or f"streamrun ended with status {status}")
    return {job["name"]: Result(job["output"], job["counters"]) for job in report["results"]}


def _wait(command: list[str]) -> tuple[int, str]:
    """Passes stderr on through `sys.stderr`, where a notebook shows it. Returns the status and its end."""
    last_lines: deque[str] = deque(maxlen=20)
    with subprocess.Popen(command, stderr=subprocess.PIPE, errors="backslashreplace") as process:
        try:
            for line in process.stderr or []:
                sys.stderr.write(line)
                last_lines.append(line)
        except BaseException:
            process.terminate()
            process.communicate()
            raise
    return process.returncode, "".join(last_lines).strip()
