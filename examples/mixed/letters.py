#!/usr/bin/env python3
"""Print each line in lower case, with nothing left but its words."""

import re
import sys

for line in sys.stdin:
    print(*re.findall(r"[^\W\d_]+", line.lower()))
