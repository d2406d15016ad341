"""The -k ranges of a comparator, and the keys on which Hadoop's comparator is a true order."""

import random
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

WHOLE_NUMBER = re.compile(r"-?[1-9]\d*([^.\d].*)?", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Range:
    """Zero stands for a number that is not written."""

    start: int = 1
    start_byte: int = 0
    end: int = 0
    end_byte: int = 0
    flags: str = ""

    def spelt(self, dice: random.Random) -> str:
        start = f"-k{dice.choice(['', '', '', ' '])}{self.start}" + f".{self.start_byte}" * bool(
            self.start_byte
        )
        end = f",{self.end}" * bool(self.end) + f".{self.end_byte}" * bool(self.end_byte)
        return dice.choice([start + end + self.flags, start + self.flags + end])

    def select(self, key: str, separator: str) -> str | None:
        starts = [0] + [at + 1 for at, letter in enumerate(key) if letter == separator]
        if self.start > len(starts) or (first := starts[self.start - 1] + max(self.start_byte - 1, 0)) >= len(
            key
        ):
            return None
        if not 0 < self.end <= len(starts):
            return key[first:]
        return key[first : starts[self.end - 1] + (self.end_byte or len(key.split(separator)[self.end - 1]))]


@cache
def value(text: str) -> Fraction:
    found = re.match(r"-?(\d+\.?\d*|\.\d+)", text, re.ASCII)
    return Fraction(found[0] if found else 0)


def well_ordered(keys: list[str], ranges: list[Range], separator: str) -> set[str]:
    """Leaves out the keys for which docs/coming-from-hadoop.md promises another order than Hadoop's.

    Those are a second key that lacks a range, a blank before a number, and a second spelling of a
    number, unless both are whole numbers with no leading zero.
    """
    kept: set[str] = set()
    for key in dict.fromkeys(keys):
        if all(agree(each, key, other, separator) for each in ranges for other in kept) and not any(
            "n" in each.flags and (each.select(key, separator) or "").startswith((" ", "\t"))
            for each in ranges
        ):
            kept.add(key)
    return kept


def agree(each: Range, key: str, other_key: str, separator: str) -> bool:
    one, other = each.select(key, separator), each.select(other_key, separator)
    if one is None or other is None:
        return one != other
    if "n" not in each.flags or one == other or value(one) != value(other):
        return True
    return bool(WHOLE_NUMBER.fullmatch(one) and WHOLE_NUMBER.fullmatch(other))
