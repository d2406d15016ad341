"""Seeded inputs for the benchmark, made on first use and kept."""

from __future__ import annotations

import base64
import itertools
import random
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

MIB = 1 << 20
LINES = 20_000  # in a block

Blocks = Callable[[random.Random], Iterator[bytes]]


@cache
def vocabulary() -> tuple[list[str], list[float]]:
    """200,000 words, and cumulative weights by Zipf's law."""
    rng = random.Random(0)
    ranks = range(1, 200_001)
    lengths = (rng.randint(2, 3 + rank.bit_length() // 2) for rank in ranks)
    found = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", k=length)) for length in lengths]
    return found, list(itertools.accumulate(1 / rank for rank in ranks))


def words(rng: random.Random, count: int) -> list[str]:
    found, weights = vocabulary()
    return rng.choices(found, cum_weights=weights, k=count)


def by_line(line: Callable[[random.Random, str], str]) -> Blocks:
    """Blocks of the lines that `line` makes from a random word."""

    def blocks(rng: random.Random) -> Iterator[bytes]:
        while True:
            yield "".join([f"{line(rng, word)}\n" for word in words(rng, LINES)]).encode()

    return blocks


def text(rng: random.Random) -> Iterator[bytes]:
    while True:
        drawn = words(rng, 10 * LINES)
        yield "".join(" ".join(drawn[at : at + 10]) + "\n" for at in range(0, len(drawn), 10)).encode()


def records(length: int, key: bytes | None = None) -> Blocks:
    """Lines of `length` bytes, with unique 12-byte keys or all with `key`."""

    def blocks(rng: random.Random) -> Iterator[bytes]:
        count = MIB // length // 4 * 4
        while True:
            block = bytearray(base64.b64encode(rng.randbytes(count * length // 4 * 3)))
            for column, byte in [*enumerate(key or b""), (12, ord("\t")), (length - 1, ord("\n"))]:
                block[column::length] = bytes([byte]) * count
            yield bytes(block)

    return blocks


def drifting(rng: random.Random) -> Iterator[bytes]:
    """Unique keys at first, and then repeated ones."""
    yield from itertools.islice(by_line(lambda rng, _: f"{rng.getrandbits(64):x}\t1")(rng), 50)
    yield from by_line(lambda _, word: f"{word}\t1")(rng)


def number(rng: random.Random, limit: int) -> int:
    return int(rng.random() * limit)


def log_line(rng: random.Random, word: str) -> str:
    user, size = number(rng, 50_000), number(rng, 99_999)
    return f"user{user}\t{size}\t/shop/{word}/index.html\tstatus={200 + 204 * (size % 9 == 0)}\tMozilla/5.0 (X11)"


def url_line(rng: random.Random, word: str) -> str:
    """The keys share 50 bytes, and those of one shelf 20 more. About half are distinct."""
    shelf, item = len(word), number(rng, 300_000)
    start = "https://shop.example.com/store/all/departments/en/"
    return f"{start}shelf-{shelf:02}/description/{item * 7919:010}.html\t{number(rng, 10_000)}"


# Each with its size in MiB at scale 1.
GENERATORS: dict[str, tuple[Blocks, int]] = {
    "text": (text, 256),
    "log": (by_line(log_line), 256),
    "records": (records(100), 256),
    "more-records": (records(100), 512),
    "urls": (by_line(url_line), 256),
    "scores": (
        by_line(
            lambda rng, _: (
                f"player{number(rng, 200_000)}\t{number(rng, 10**6)}\tmatch-{number(rng, 10**12):012}"
            )
        ),
        128,
    ),
    "long-values": (records(16_384), 256),
    "hot-key": (records(100, b"the-same-key"), 256),
    "drifting": (drifting, 128),
    "pairs": (by_line(lambda rng, word: f"{word}\t{number(rng, 1000)}"), 64),
    "uniform": (by_line(lambda rng, _: f"key{number(rng, 100_000)}\t1"), 128),
    "csv": (by_line(lambda rng, _: f"{1900 + number(rng, 120)},{number(rng, 45)}"), 64),
    "weather": (
        by_line(lambda rng, _: f"China{1900 + number(rng, 120)}inbeijing{number(rng, 45):03}isok0"),
        64,
    ),
    "aggregate": (by_line(lambda rng, word: f"LongValueSum:{word}\t{number(rng, 100)}"), 256),
    "xml": (
        by_line(lambda rng, word: f"<page><id>{number(rng, 10**9)}</id>\n<t>{word * 12}</t></page>"),
        256,
    ),
}


def kept(path: Path, make: Callable[[Path], object]) -> Path:
    """The folder `path`, which `make` fills on first use."""
    if not path.exists():
        fresh = path.with_name(f"{path.name}.new")
        shutil.rmtree(fresh, ignore_errors=True)
        fresh.mkdir(parents=True)
        make(fresh)
        fresh.rename(path)
    return path


def generate(name: str, scale: float, folder: Path) -> None:
    blocks, mib = GENERATORS[name]
    left = int(mib * scale * MIB)
    with (folder / "data").open("wb") as file:
        for block in blocks(random.Random(name)):
            if len(block) >= left:
                # The last record is whole, and an XML record has two lines.
                file.write(block[: block.index(b"</page>\n" if name == "xml" else b"\n", max(left - 200, 0))])
                file.write(b"</page>\n" if name == "xml" else b"\n")
                return
            left -= file.write(block)
