#!/usr/bin/env python3
"""Prints each word of its input as `word<TAB>1`."""

import sys


def main() -> None:
    # Bytes, so that input in any encoding passes through unharmed.
    for line in sys.stdin.buffer:
        for word in line.split():
            sys.stdout.buffer.write(word + b"\t1\n")


if __name__ == "__main__":
    main()
