#!/usr/bin/env python3
"""Adds up the counts of each word. Lines arrive sorted by key."""

import sys
from itertools import groupby
from operator import itemgetter


def parse(line: bytes) -> tuple[bytes, int]:
    word, _, count = line.partition(b"\t")
    return word, int(count)


def main() -> None:
    for word, pairs in groupby(map(parse, sys.stdin.buffer), key=itemgetter(0)):
        total = sum(count for _, count in pairs)
        sys.stdout.buffer.write(b"%s\t%d\n" % (word, total))


if __name__ == "__main__":
    main()
