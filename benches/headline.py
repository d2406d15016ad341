"""The headline cases: whole jobs beside the shell and Hadoop, the in-process engines, and the fastest unpackers."""

from __future__ import annotations

from case import ADD, COUNT, IO, LIB, SORT, WORDS, Case, job, shell, shell_on_files

NOT_FOUND = "grep -F status=404"
LOG_STAGES = f"-mapper '{NOT_FOUND}' -reducer cat"
CHAIN = ["$BIN/split", "$BIN/drop-prefix e t a", "$BIN/drop-key oo ii"]
BY_SCORE = (
    "-D stream.num.map.output.key.fields=2 "
    f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator "
    "-D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' "
    "-D mapreduce.partition.keypartitioner.options=-k1,1"
)
FILTER_ON_EACH_CORE = (
    "mkdir $OUT; n=$(nproc); seq $n | xargs -P $n -I @ sh -c "
    f'"split -n l/@/$n $IN/data | {NOT_FOUND} > $OUT/part-@"'
)


def race(
    name: str, data: str, flags: str, pipeline: str, defines: str = "", hadoop: str = "", tuning: str = ""
) -> Case:
    """`hadoop` has Hadoop's flags, where they differ, and `tuning` its own properties."""
    theirs = f"$HADOOP {defines} {tuning} {IO} {hadoop or flags}"
    ours = flags if "-memory" in flags else f"{flags} -memory 2G"
    return job(f"headline/{name}", data, ours, defines, shell=pipeline, hadoop=theirs)


def beside_engines(name: str, data: str, flags: str, staged: str, fields: str = "1-") -> Case:
    """With no stage process, and with the `staged` flags. All must give `fields` in the same order."""
    ours = {"streamrun": f"$STREAMRUN {IO} {flags}", "with-stages": f"$STREAMRUN {IO} {staged}"}
    engines = {
        engine: f"mkdir $OUT; $PYTHON $BENCHES/query.py {engine} {name} $IN/data $OUT"
        for engine in ["duckdb", "polars", "clickhouse"]
    }
    return Case(f"engines/{name}", data, ours | engines, f"cut -f {fields} $OUT/part-* | cksum")


def beside_unpacker(data: str, unpacker: str) -> Case:
    pipeline = f"mkdir $OUT; {unpacker} $IN/data.* | {NOT_FOUND} | sort -s -k1,1 -S 1G | cat > $OUT/part-0"
    return job(f"unpackers/{data}", data, LOG_STAGES, **{unpacker.split(maxsplit=1)[0]: pipeline})


CASES: list[Case] = [
    race("wordcount", "half-text", COUNT, shell("$BIN/split", "$BIN/sum")),
    race(
        "wordcount-combine",
        "half-text",
        f"{COUNT} -combiner $BIN/sum",
        shell("$BIN/split", "$BIN/sum", combiner="$BIN/sum"),
    ),
    race(
        "chain",
        "half-text",
        " ".join(f'-mapper "{link}"' for link in CHAIN) + " -reducer $BIN/sum -numReduceTasks 3",
        shell(" | ".join(CHAIN), "$BIN/sum"),
        hadoop=f"""-mapper "sh -c '{" | ".join(CHAIN)}'" -reducer $BIN/sum -numReduceTasks 3""",
    ),
    race(
        "secondary",
        "scores",
        f"{SORT} -numReduceTasks 2 -partitioner {LIB}.KeyFieldBasedPartitioner",
        shell("cat", "cat", "-s -k1,1 -k2,2nr"),
        BY_SCORE,
    ),
    race("terasort", "records", SORT, shell("cat", "cat")),
    race(
        "spill",
        "more-records",
        f"{SORT} -memory 64M",
        shell("cat", "cat", memory="32M"),
        hadoop=SORT,
        tuning="-D mapreduce.task.io.sort.mb=32 -D mapreduce.reduce.memory.totalbytes=67108864",
    ),
    race("prefix", "urls", "-mapper cat -reducer $BIN/sum", shell("cat", "$BIN/sum")),
    race("gzip", "eight-gz", LOG_STAGES, shell_on_files("gzip -dc", NOT_FOUND, "cat", "-s -k1,1")),
    race(
        "python",
        "four-texts",
        f'-mapper "{WORDS}" -reducer "{ADD}" -numReduceTasks 2',
        shell_on_files("cat", WORDS, ADD),
    ),
    race("maponly", "log", f"-mapper '{NOT_FOUND}' -numReduceTasks 0", FILTER_ON_EACH_CORE),
    race(
        "smallfiles",
        "small-files",
        COUNT,
        shell_on_files("cat", "$BIN/split", "$BIN/sum"),
        tuning="-D mapreduce.task.io.sort.mb=1",
    ),
    race("tiny", "tiny", COUNT, "mkdir $OUT; $BIN/split < $IN/data | sort | $BIN/sum > $OUT/part-0"),
    beside_engines("wordcount", "half-text", "-mapper TokenCountMapper -reducer LongSumReducer", COUNT),
    beside_engines("terasort", "records", "-mapper NONE", SORT),
    beside_engines("prefix", "urls", "-mapper NONE -reducer LongSumReducer", "-mapper cat -reducer $BIN/sum"),
    beside_engines("secondary", "scores", "-mapper NONE -sortBy 1,2nr", f"{SORT} -sortBy 1,2nr", "1,2"),
    beside_unpacker("one-gz", "igzip -dc"),
    beside_unpacker("one-bz2", "lbzip2 -dc"),
]
