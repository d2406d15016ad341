"""Adds the values of each key."""

import sys
from itertools import groupby

pairs = (line.split(b"\t") for line in sys.stdin.buffer)
for key, group in groupby(pairs, lambda pair: pair[0]):
    sys.stdout.buffer.write(b"%s\t%d\n" % (key, sum(int(pair[1]) for pair in group)))
