"""Turns lines of scores into an Avro file."""

import importlib
import sys

NAMES = ["user", "score", "game"]
schema = {"type": "record", "name": "Score", "fields": [{"name": name, "type": "string"} for name in NAMES]}
rows = (dict(zip(NAMES, line.split(), strict=True)) for line in sys.stdin)
importlib.import_module("fastavro").writer(sys.stdout.buffer, schema, rows)
