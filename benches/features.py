"""Each feature through each interface, on a small input and a large one."""

from __future__ import annotations

import json
import shlex

from case import ADD, IO, NO_FLUSH, WORDS, Case, shell, shell_on_files

AS_PARQUET = "-inputformat csv -outputformat parquet -schema user:string,score:string,game:string"
# The inputs of the features that need their own, made from lines of scores.
CONVERSIONS = {
    "csv": r"(echo user,score,game; tr '\t' , < $IN/data) > $OUT/data",
    "parquet": (
        r"(echo user,score,game; tr '\t' , < $IN/data) | "
        f"$STREAMRUN {AS_PARQUET} -output $OUT -overwrite; mv $OUT/part-* $OUT/data"
    ),
    "avro": "$PYTHON $STAGES/to_avro.py < $IN/data > $OUT/data",
    "zstd": "zstd < $IN/data > $OUT/data",
    "text": "cp $IN/data $OUT/data",
}
SIZES = {"small": "few-scores", "large": "scores"}
DERIVED = {
    "few-scores": ("scores", "head -n 100 $IN/data > $OUT/data"),
    "some-log": ("log", "split -n l/1/8 $IN/data > $OUT/data"),
    **{
        f"{size}-{kind}": (source, script)
        for size, source in SIZES.items()
        for kind, script in CONVERSIONS.items()
    },
}

MAXIMA = {"mapper": "cut -f 1,2", "reducer": "bundled:max"}
TABLE = {"rows": "tsv"} | MAXIMA
# Each feature's kind of input, and its flags.
FEATURES: dict[str, tuple[str, dict[str, str | bool]]] = {
    "plain": ("text", {**MAXIMA}),
    "parallel": ("text", {"parallel": True, **MAXIMA}),
    "sort-by": ("text", {"mapper": "NONE", "sortBy": "1,2nr"}),
    "decode": ("zstd", {"decode": "zstd -dc", **MAXIMA}),
    "read-csv": ("csv", {"inputformat": "csv", **TABLE}),
    "read-parquet": ("parquet", {"inputformat": "parquet", **TABLE}),
    "read-avro": ("avro", {"inputformat": "avro", **TABLE}),
    "write-parquet": (
        "text",
        {
            "mapper": "NONE",
            "rows": "tsv",
            "outputformat": "parquet",
            "schema": "user:string,score:int64,game:string",
        },
    ),
}


def interfaces(name: str, size: str, kind: str, flags: dict[str, str | bool], extra: str = NO_FLUSH) -> Case:
    """`extra` is given on every command line."""
    words = shlex.join(
        word
        for flag, value in flags.items()
        for word in [f"-{flag}", *([value] if isinstance(value, str) else [])]
    )
    settings = {"input": "${input}", "output": "${output}"} | flags
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    flow = f'[params]\ninput = ""\noutput = ""\n[jobs.only]\n{lines}'
    ways = {
        "flags": f"$STREAMRUN {extra} -input $IN -output $OUT {words}",
        "stdin": f"cat $IN/data | $STREAMRUN {extra} -output $OUT {words}",
        "flow": f"$STREAMRUN flow $OUT.toml {extra} -D input=$IN -D output=$OUT",
        "stand-in": f"$BIN/mapred streaming {extra} -input file:$IN -output file:$OUT {words}",
    }
    if "-resume" in extra:
        del ways["stand-in"]  # which has no such flag
    return Case(
        f"features/{name}/{size}",
        f"{size}-{kind}",
        ways,
        result="cat $OUT/part-*",
        prepare=f"printf %s {shlex.quote(flow)} > $OUT.toml",
        before_each="rm -rf $XDG_CACHE_HOME",
    )


def loop(size: str) -> Case:
    """Ten rounds as one flow, and as ten commands."""
    by_hand = f"$STREAMRUN {NO_FLUSH} -input $last -output $OUT.$n -overwrite -mapper 'cut -f 1,2' -reducer bundled:max"
    return Case(
        f"features/loop/{size}",
        f"{size}-text",
        {
            "flow": f"$STREAMRUN flow $STAGES/loop.toml {NO_FLUSH} -D input=$IN -D output=$OUT",
            "commands": f"last=$IN; for n in $(seq 10); do {by_hand}; last=$OUT.$n; done; mv $last $OUT",
        },
    )


def slow_stage(name: str, data: str, flags: str, option: str, pipeline: str) -> Case:
    ours = f"$STREAMRUN {IO} {flags}"
    return Case(f"parallel/{name}", data, {"with": f"{ours} {option}", "without": ours, "shell": pipeline})


CASES: list[Case] = [
    *(interfaces(name, size, *feature) for name, feature in FEATURES.items() for size in SIZES),
    *(interfaces("resume", size, *FEATURES["plain"], f"{NO_FLUSH} -resume") for size in SIZES),
    *(interfaces("flush", size, *FEATURES["sort-by"], "") for size in SIZES),
    *map(loop, SIZES),
    slow_stage(
        "mapper", "some-log", f'-mapper "{WORDS}" -reducer $BIN/sum', "-parallel", shell(WORDS, "$BIN/sum")
    ),
    slow_stage("reducer", "pairs", f'-mapper cat -reducer "{ADD}"', "-parallel", shell("cat", ADD)),
    slow_stage(
        "files",
        "small-files",
        f'-mapper "{WORDS}" -reducer "{ADD}"',
        "-parallel -joinFiles",
        shell_on_files("cat", WORDS, ADD),
    ),
]
