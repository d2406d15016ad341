"""streamrun reads what pyarrow, DuckDB and fastavro write, and they read its Parquet. Run it in an empty folder."""

from __future__ import annotations

import base64
import json
import subprocess
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

Row = dict[str, Any]

ROWS: list[Row] = [
    {
        "id": 2**62 + n,
        "note": [None, "", 'a,b "c"\n\\\té'][n % 3],
        "price": Decimal(f"-12345678901234567890.{n % 100:02}"),
        "share": n / 8,
        "day": date(1, 1, 1) + timedelta(n * 700),
        "raw": bytes([n % 256, 255]),
        "sizes": [n] * (n % 3),
        "shop": {"open": n % 2 == 0},
    }
    for n in range(5000)
]
EXPECTED = [
    row | {"day": row["day"].isoformat(), "raw": base64.b64encode(row["raw"]).decode()} for row in ROWS
]
TABLE = pa.Table.from_pylist(ROWS)


def streamrun(*flags: str) -> bytes:
    return subprocess.run(["streamrun", "-quiet", *flags], stdout=subprocess.PIPE, check=True).stdout


def read(name: str, kind: str, *flags: str) -> list[Row]:
    copy = ["-reducer", "NONE", "-outputformat", "lines", "-splitSize", "20K"]
    lines = streamrun("-input", name, "-inputformat", kind, *copy, *flags).splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def parquet_in_each_codec() -> None:
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        for version in ["1.0", "2.0"]:
            pq.write_table(TABLE, "p", compression=codec, row_group_size=900, data_page_version=version)
            assert read("p", "parquet") == EXPECTED, (codec, version)
        name = "uncompressed" if codec == "none" else codec
        duckdb.sql(f"COPY (FROM read_parquet('p')) TO 'd' (FORMAT parquet, COMPRESSION {name})")
        assert read("d", "parquet") == EXPECTED, codec


def parquet_types() -> None:
    moments = [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1)]
    columns = {"far": moments, "fine": pa.array([1, None], pa.timestamp("ns"))}
    pq.write_table(pa.table(columns), "p", use_deprecated_int96_timestamps=True)
    assert read("p", "parquet") == [
        {"far": "9999-12-31T23:59:59.999999", "fine": "1970-01-01T00:00:00.000000001"},
        {"far": "0001-01-01T00:00:00", "fine": None},
    ]
    key = str(uuid.UUID(int=2**127 + 5))
    values = {
        f"'{key}'::UUID": key,
        f"{2**64 - 1}::UBIGINT": 2**64 - 1,
        "1.1::FLOAT": Decimal("1.1"),
        "'nan'::DOUBLE": "NaN",
        "TIME '01:02:03.5'": "01:02:03.500",
        "TIMESTAMPTZ '2024-05-01 12:00:00+02'": "2024-05-01T10:00:00Z",
        "INTERVAL '14 months 3 days 1.5 seconds'": "P14M3DT1.500S",
        "MAP {1: ['a'], 2: NULL}": {"1": ["a"], "2": None},
        "'b'::ENUM('a', 'b')": "b",
    }
    duckdb.sql(f"COPY (SELECT {', '.join(values)}) TO 'd' (FORMAT parquet)")
    assert list(read("d", "parquet")[0].values()) == list(values.values())


def folders_as_columns() -> None:
    rows = [{"n": 1, "page": "a/b é"}, {"n": 2, "page": None}]
    pq.write_to_dataset(pa.Table.from_pylist(rows), "table", partition_cols=["page"])
    assert sorted(read("table", "parquet"), key=lambda row: row["n"]) == rows


def write_avro(types: dict[str, Any], rows: list[Row], codec: str) -> None:
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    with Path("a").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, rows, codec=codec)


def avro_in_each_codec() -> None:
    types = {
        "id": "long",
        "note": ["string", "null"],
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 2},
        "share": "double",
        "day": {"type": "int", "logicalType": "date"},
        "raw": "bytes",
        "sizes": {"type": "array", "items": "int"},
        "shop": {"type": "map", "values": "boolean"},
    }
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]:
        write_avro(types, ROWS, codec)
        assert read("a", "avro") == EXPECTED, codec


def avro_types() -> None:
    types = {
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "clock": {"type": "int", "logicalType": "time-millis"},
        "any": [
            "null",
            "long",
            {"type": "record", "name": "Inner", "fields": [{"name": "x", "type": "float"}]},
        ],
    }
    moment = datetime(9999, 1, 2, tzinfo=UTC)
    write_avro(types, [{"at": moment, "clock": time(1, 2), "any": x} for x in [None, 7, {"x": 0.5}]], "null")
    expected = [{"at": "9999-01-02T00:00:00Z", "clock": "01:02:00", "any": x} for x in [None, 7, {"x": 0.5}]]
    assert read("a", "avro") == expected


def csv_from_each() -> None:
    table = TABLE.select(["id", "note"])
    expected = [{"id": str(row["id"]), "note": row["note"] or ""} for row in ROWS]
    pyarrow.csv.write_csv(table, "c")
    assert read("c", "csv") == expected
    for options in ["", ", COMPRESSION gzip", ", COMPRESSION zstd", ", DELIMITER '|'"]:
        duckdb.sql(f"COPY (FROM read_csv('c')) TO 'd' (FORMAT csv {options})")
        assert read("d", "csv") == expected, options


def parquet_out() -> None:
    chosen = ["id", "note", "share", "day"]
    pq.write_table(TABLE, "p")
    job = ["-input", "p", "-inputformat", "parquet", "-columns", ",".join(chosen), "-reducer", "NONE"]
    out = ["-outputformat", "parquet", "-schema", "id:int64,note:string,share:double,day:date"]
    for codec, name in [("snappy", "SNAPPY"), ("gz", "GZIP"), ("zst", "ZSTD"), ("lz4", "LZ4")]:
        for style in ["json", "tsv"]:
            streamrun(*job, *out, "-rows", style, "-compress", codec, "-output", "out", "-overwrite")
            part = "out/part-00000.parquet"
            assert pq.read_metadata(part).row_group(0).column(0).compression == name
            assert pq.read_table(part).to_pylist() == TABLE.select(chosen).to_pylist(), (codec, style)
            assert duckdb.sql(f"FROM '{part}'").fetchall() == [tuple(map(row.get, chosen)) for row in ROWS]


if __name__ == "__main__":
    parquet_in_each_codec()
    parquet_types()
    folders_as_columns()
    avro_in_each_codec()
    avro_types()
    csv_from_each()
    parquet_out()
