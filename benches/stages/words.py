"""Prints each word with a count of one."""

import sys

write = sys.stdout.buffer.write
for line in sys.stdin.buffer:
    for word in line.split():
        write(word + b"\t1\n")
