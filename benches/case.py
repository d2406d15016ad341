"""What a case is. Each contender is a bash script that reads $IN and leaves its result in the folder $OUT."""

from __future__ import annotations

from dataclasses import dataclass

LIB = "org.apache.hadoop.mapred.lib"
NO_FLUSH = "-D streamrun.output.sync=false"  # no peer flushes its output
IO = f"{NO_FLUSH} -input $IN -output $OUT"
COUNT = "-mapper $BIN/split -reducer $BIN/sum"
COPY = "-mapper cat -numReduceTasks 0"
SORT = "-mapper cat -reducer cat"
WORDS, ADD = "$PYTHON $STAGES/words.py", "$PYTHON $STAGES/add.py"
PARTS = "$FS -text file:$OUT/part-*"


@dataclass(frozen=True)
class Case:
    name: str
    data: str
    contenders: dict[str, str]
    result: str = PARTS  # prints the lines that must be the same for all contenders, in any order
    needs: str = ""  # an environment variable
    prepare: str = ""  # runs once, untimed
    before_each: str = ""  # runs before every contender, untimed


def shell(
    mapper: str,
    reducer: str,
    keys: str = "",
    source: str = "$IN/data",
    memory: str = "1G",
    combiner: str = "",
) -> str:
    """Eight sorted runs a core, and one merge: the fastest plain pipeline that we know."""
    combined = combiner and f"| {combiner}"
    return (
        f"mkdir -p $OUT; n=$((8 * $(nproc))); seq $n | xargs -P $(nproc) -I @ sh -c "
        f'"split -n l/@/$n {source} | {mapper} | sort {keys} --parallel=1 -S {memory} {combined} > $OUT/run-@"; '
        f"sort {keys} -m --batch-size=256 $OUT/run-* | {reducer} > $OUT/part-0; rm $OUT/run-*"
    )


def shell_on_files(reader: str, mapper: str, reducer: str, keys: str = "") -> str:
    """The same for many files, which `reader` joins."""
    listed = shell(f"xargs -r {reader} | {mapper}", reducer, keys, source="$OUT/list")
    return f"mkdir $OUT; ls $IN/* > $OUT/list; {listed}"


def job(name: str, data: str, flags: str, defines: str = "", **peers: str) -> Case:
    """A job beside `peers`, or else beside Hadoop."""
    ours = {"streamrun": f"$STREAMRUN {defines} {IO} {flags}"}
    return Case(name, data, ours | (peers or {"hadoop": f"$HADOOP {defines} {IO} {flags}"}))
