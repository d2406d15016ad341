#!/usr/bin/env python3
"""Time feeding a mapper from CSV, Parquet and Avro, beside DuckDB and fastavro. See docs/tables.md."""

from __future__ import annotations

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import datasets

CSV_BYTES_PER_ROW = 84
ROWS = (256 << 20) // CSV_BYTES_PER_ROW
ONE_RUN_IS_ENOUGH = 10.0  # seconds

DUCKDB = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false'); duckdb.sql(sys.argv[1])"
ORDERS = """
    SELECT i AS id, 'user' || hash(i) % 50000 AS customer, '/shop/' || left(md5(i::TEXT), 8) || '/index.html' AS page,
        (hash(i + 1) % 1000)::INT AS items, (hash(i + 2) % 1000000) / 100 AS amount, i % 3 = 0 AS paid,
        DATE '2020-01-01' + (hash(i + 3) % 2000)::INT AS day,
        ['ok', 'Lee, Ann', 'left at the door', 'said "no"', NULL][1 + (hash(i + 4) % 5)::INT] AS note
    FROM range({rows}) rows(i)
"""
WRITE_AVRO = """
import sys, fastavro, pyarrow.parquet
types = {"id": "long", "customer": "string", "page": "string", "items": "int", "amount": "double", "paid": "boolean",
         "day": {"type": "int", "logicalType": "date"}, "note": ["null", "string"]}
schema = {"type": "record", "name": "Order", "fields": [{"name": name, "type": kind} for name, kind in types.items()]}
rows = (row for batch in pyarrow.parquet.ParquetFile(sys.argv[1]).iter_batches() for row in batch.to_pylist())
with open(sys.argv[2], "wb") as file:
    fastavro.writer(file, schema, rows, codec="snappy")
"""
FASTAVRO = """
import json, sys, fastavro
encode = json.JSONEncoder(default=str, separators=(",", ":")).encode
for row in fastavro.reader(open(sys.argv[1], "rb")):
    sys.stdout.write(encode(row) + "\\n")
"""


def python(program: str, *arguments: object) -> str:
    return shlex.join([sys.executable, "-c", program, *map(str, arguments)])


def bash(script: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def generate(folder: Path, rows: int) -> None:
    for kind in ["csv", "parquet"]:
        bash(python(DUCKDB, f"COPY ({ORDERS.format(rows=rows)}) TO '{folder}/orders.{kind}'"))
    bash(python(WRITE_AVRO, folder / "orders.parquet", folder / "orders.avro"))


def peer(kind: str, file: Path) -> tuple[str, str]:
    """Its name, and the command with which it prints the same JSON Lines."""
    if kind == "avro":
        return "fastavro", python(FASTAVRO, file)
    table = f"read_csv('{file}', all_varchar = true)" if kind == "csv" else f"read_parquet('{file}')"
    return "DuckDB", python(DUCKDB, f"COPY (FROM {table}) TO '/dev/stdout' (FORMAT json)")


def seconds(script: str, rows: int, runs: int) -> float:
    """The median time of a script whose printed numbers must add up to `rows`."""
    times: list[float] = []
    while len(times) < runs and sum(times[:1]) < ONE_RUN_IS_ENOUGH:
        started = time.perf_counter()
        counted = sum(map(int, bash(script).split()))
        times.append(time.perf_counter() - started)
        if counted != rows:
            sys.exit(f"{counted} lines came for {rows} rows: {script}")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streamrun", type=Path, help="a release binary")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--runs", type=int, default=5, help="runs of each contender that takes under 10 s")
    options = parser.parse_args()
    rows = int(ROWS * options.scale)
    cache = Path(tempfile.gettempdir(), f"streamrun-benches-{os.getuid()}", f"tables-{rows}")
    folder = datasets.kept(cache, lambda fresh: generate(fresh, rows))
    for kind in ["csv", "parquet", "avro"]:
        file = folder / f"orders.{kind}"
        job = [
            options.streamrun.resolve(),
            "-quiet",
            "-input",
            file,
            "-inputformat",
            kind,
            "-mapper",
            "wc -l",
        ]
        ours = seconds(shlex.join(map(str, job)), rows, options.runs)
        name, command = peer(kind, file)
        theirs = seconds(f"{command} | wc -l", rows, options.runs)
        size = file.stat().st_size / datasets.MIB
        print(
            f"{kind:8} {size:4.0f} MiB  streamrun {ours:.2f} s  {name} {theirs:.2f} s  ({theirs / ours:.1f}x)"
        )


if __name__ == "__main__":
    main()
