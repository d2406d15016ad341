#!/usr/bin/env python3
"""Run a headline job in DuckDB, Polars or ClickHouse: query.py ENGINE JOB FILE FOLDER.

The result goes to FOLDER/part-0, and the time of the query alone, without the engine's start, to FOLDER/seconds.
"""

from __future__ import annotations

import importlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))
# Each job's columns, with whether they are numbers.
TABLES = {
    "wordcount": {"key": False},
    "terasort": {"key": False, "rest": False},
    "prefix": {"key": False, "number": True},
    "secondary": {"key": False, "number": True, "rest": False},
}


def sql(job: str, table: str, words: str) -> str:
    return {
        "wordcount": f"SELECT word, count(*) FROM (SELECT {words} AS word FROM {table}) GROUP BY 1 ORDER BY 1",
        "terasort": f"SELECT * FROM {table} ORDER BY key",
        "prefix": f"SELECT key, sum(number) FROM {table} GROUP BY 1 ORDER BY 1",
        "secondary": f"SELECT * FROM {table} ORDER BY key, number DESC",
    }[job]


def in_duckdb(job: str, source: str, target: Path) -> Callable[[], object]:
    database = importlib.import_module("duckdb").connect(config={"threads": THREADS})
    types = {name: "BIGINT" if is_number else "VARCHAR" for name, is_number in TABLES[job].items()}
    table = f"read_csv('{source}', columns = {types}, sep = '\t', quote = '', header = false, auto_detect = false)"
    select = sql(job, table, "unnest(split(key, ' '))")
    return lambda: database.execute(
        f"COPY ({select}) TO '{target}' (FORMAT csv, SEP '\t', QUOTE '', HEADER false)"
    )


def in_clickhouse(job: str, source: str, target: Path) -> Callable[[], object]:
    session = importlib.import_module("chdb.session").Session(str(target.with_name("database")))
    # With so few cores, its sorts are faster if it parses and prints on the threads that sort.
    is_parallel = int(THREADS > 2 or job in {"wordcount", "prefix"})
    session.query(
        f"SET max_threads = {THREADS}, input_format_parallel_parsing = {is_parallel}, "
        f"output_format_parallel_formatting = {is_parallel}"
    )
    types = ", ".join(
        f"{name} {'Int64' if is_number else 'String'}" for name, is_number in TABLES[job].items()
    )
    layout = "LineAsString" if job == "wordcount" else "TabSeparatedRaw"
    select = sql(job, f"file('{source}', {layout}, '{types}')", "arrayJoin(splitByChar(' ', key))")
    return lambda: session.query(f"{select} INTO OUTFILE '{target}' FORMAT TabSeparatedRaw")


def in_polars(job: str, source: str, target: Path) -> Callable[[], object]:
    polars = importlib.import_module("polars")
    types = {name: polars.Int64 if is_number else polars.String for name, is_number in TABLES[job].items()}
    rows = polars.scan_csv(source, schema=types, has_header=False, separator="\t", quote_char=None)
    if job == "wordcount":
        rows = rows.select(polars.col("key").str.split(" ").explode()).group_by("key").len()
    elif job == "prefix":
        rows = rows.group_by("key").sum()
    rows = rows.sort(["key", "number"], descending=[False, True]) if job == "secondary" else rows.sort("key")
    return lambda: rows.sink_csv(target, include_header=False, separator="\t", quote_style="never")


def main() -> None:
    engine, job, source, folder = sys.argv[1:]
    prepare = {"duckdb": in_duckdb, "polars": in_polars, "clickhouse": in_clickhouse}[engine]
    query = prepare(job, source, Path(folder, "part-0"))
    began = time.perf_counter()
    query()
    Path(folder, "seconds").write_text(str(time.perf_counter() - began))


if __name__ == "__main__":
    main()
