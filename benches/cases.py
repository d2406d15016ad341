"""The cases for each interface, shape of data, format and bundled program, and the inputs that are derived."""

from __future__ import annotations

import features
import headline
from case import COPY, COUNT, IO, LIB, NO_FLUSH, SORT, Case, job, shell, shell_on_files

CLASSES = (
    "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text "
    "-D mapreduce.job.output.value.class=org.apache.hadoop.io.LongWritable"
)
CODECS = {
    "gzip": "Gzip",
    "bzip2": "BZip2",
    "deflate": "Default",
    "snappy": "Snappy",
    "lz4": "Lz4",
    "zstd": "ZStandard",
}
SEQUENCE = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
BLOCK = "-D mapreduce.output.fileoutputformat.compress.type=BLOCK"


def compress(codec: str) -> str:
    setting = "-D mapreduce.output.fileoutputformat.compress"
    return f"{setting}=true {setting}.codec=org.apache.hadoop.io.compress.{CODECS[codec]}Codec"


# Inputs that are made from the others, by a script.
DERIVED: dict[str, tuple[str, str]] = {
    **{
        f"log-{codec}": ("log", f"$STREAMRUN {compress(codec)} {IO} {COPY} -splitSize 1T -overwrite")
        for codec in CODECS
    },
    "log-seq": ("log", f"$STREAMRUN {IO} {COPY} {SEQUENCE} -splitSize 1T -overwrite"),
    "log-seq-block": ("log", f"$STREAMRUN {compress('deflate')} {BLOCK} {IO} {COPY} {SEQUENCE} -overwrite"),
    "log-crlf": ("log", "sed 's/$/\\r/' $IN/data > $OUT/data"),
    "sorted-pairs": ("pairs", "sort -s -k1,1 $IN/data > $OUT/data"),
    "tiny": ("text", "head -n 3 $IN/data > $OUT/data"),
    "half-text": ("text", "split -n l/1/2 $IN/data > $OUT/data"),
    "four-texts": ("text", "split -n l/1/8 $IN/data > $OUT/all; split -n l/4 $OUT/all $OUT/; rm $OUT/all"),
    "eight-gz": ("log", "split -n l/8 $IN/data $OUT/; gzip -4 $OUT/*"),
    "one-gz": ("log", "gzip -4 < $IN/data > $OUT/data.gz"),
    "one-bz2": ("log", "split -n l/1/3 $IN/data | bzip2 > $OUT/data.bz2"),
    **features.DERIVED,
    "million-lines": ("text", "{ seq 700000; echo poison; seq 299999; } > $OUT/data"),
    "small-files": ("text", "head -c 16M $IN/data | sed '$d' | split -C 8K -a 4 - $OUT/"),
    "many-files": ("text", "seq 100000 | split -l 1 -a 4 - $OUT/"),
    "prose": ("text", "zcat < /usr/share/dictd/gcide.dict.dz > $OUT/data"),
    "golden": (
        "tiny",
        (
            "for n in $(seq 200); do mkdir $OUT/$n; echo a $n a > $OUT/$n/input;"
            " printf '%s\\t1\\na\\t2\\n' $n > $OUT/$n/expected; done"
        ),
    ),
}


def interfaces(data: str, peer: str) -> list[Case]:
    into = "mkdir $OUT; exec > $OUT/part-0;"
    ways = {
        "flags": f"$STREAMRUN {IO} {COUNT}",
        "stdin-file": f"{into} $STREAMRUN {COUNT} < $IN/data",
        "stdin-pipe": f"{into} cat $IN/data | $STREAMRUN {COUNT}",
        "flow": "$STREAMRUN flow $STAGES/count.toml -D input=$IN -D output=$OUT",
        "stand-in": f"$BIN/mapred streaming {NO_FLUSH} -input file:$IN -output file:$OUT {COUNT}",
        "report": f"$STREAMRUN {IO} {COUNT} -report $OUT.html",
        "quiet": f"$STREAMRUN {IO} {COUNT} -quiet",
    }
    peers = {"shell": peer, "hadoop": f"$HADOOP {IO} {COUNT}"}
    check = {"check": f"$STREAMRUN check -input $IN {COUNT} -combiner $BIN/sum"}
    return [
        Case(f"interfaces/{data}", data, ways | peers),
        Case(f"check/{data}", data, check | {"one-run": f"{ways['flags']} -combiner $BIN/sum"}, result=""),
    ]


def program(name: str, data: str, awk: str) -> Case:
    into = "mkdir $OUT; exec < $IN/data > $OUT/part-0;"
    return Case(
        f"bundled/{name.split()[0]}", data, {"streamrun": f"{into} $BIN/{name}", "mawk": f"{into} mawk {awk}"}
    )


def reducer(start: str, each: str, result: str) -> str:
    """An awk program that folds each key's values."""
    end = f'printf "%s\\t{result[: result.index(",")]}\\n", k {result[result.index(",") :]}'
    return (
        f"""-F '\\t' '$1 "" != k {{ if (NR > 1) {end}; k = $1 ""; {start} }} {{ {each} }} END {{ {end} }}'"""
    )


def store(name: str, variable: str, peer: str) -> Case:
    url = f"${variable}/bench"
    return Case(
        f"stores/{name}",
        "log",
        {
            "streamrun": f"$STREAMRUN {NO_FLUSH} -input {url} -output $OUT {COPY}",
            "download": f"mkdir $OUT; {peer} > $OUT/part-0",
        },
        needs=variable,
        prepare=f"$STREAMRUN -input $IN -output {url} {COPY} -splitSize 1T -overwrite",
    )


def files(name: str, data: str, ours: str, peer: str, result: str) -> Case:
    scripts = {"streamrun": f"$FS {ours}", "coreutils": peer}
    return Case(
        f"fs/{name}",
        data,
        {label: f"mkdir $OUT; {line} > $OUT/said" for label, line in scripts.items()},
        result,
    )


WORD_COUNT = shell("$BIN/split", "$BIN/sum")
CAT_SUM = shell("cat", "$BIN/sum")
STABLE = shell("cat", "cat", "-s -k1,1")
BAD_LINE = "-mapper \"awk '/poison/ { exit 3 } { print }'\" -reducer cat"
TOLERANT = "-mapper \"awk '/toxin/ { exit 3 } { print }'\" -reducer cat"
XML = "-inputreader 'StreamXmlRecordReader,begin=<page>,end=</page>'"
FIELDS = (
    "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text "
    "-D mapreduce.fieldsel.map.output.key.value.fields.spec=2:0,1"
)
SUMS = f"-combiner {LIB}.LongSumReducer -reducer {LIB}.LongSumReducer"
S3_GET = (
    "curl -sf --aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY "
    "-H x-amz-content-sha256:UNSIGNED-PAYLOAD $AWS_ENDPOINT_URL/${STREAMRUN_TEST_S3#s3://}/bench/part-00000"
)

CASES: list[Case] = [
    *headline.CASES,
    *features.CASES,
    *interfaces("text", WORD_COUNT),
    *interfaces("tiny", "mkdir $OUT; $BIN/split < $IN/data | sort | $BIN/sum > $OUT/part-0"),
    Case(
        "test/200-tests",
        "golden",
        {"streamrun": "$STREAMRUN test $IN -mapper bundled:split -reducer bundled:sum"},
        "",
    ),
    Case(
        "bisect/million-lines",
        "million-lines",
        {
            "bisect": f"($STREAMRUN {IO} {BAD_LINE} -bisect || true) 2>&1 | grep data:700001",
            "one-run": f"$STREAMRUN {IO} {TOLERANT}",
        },
        result="",
    ),
    job("shapes/prose", "prose", COUNT, shell=WORD_COUNT),
    job("shapes/hot-key", "hot-key", SORT, shell=STABLE),
    job("shapes/long-values", "long-values", SORT, shell=STABLE),
    job("shapes/drifting", "drifting", "-mapper cat -reducer $BIN/sum", shell=CAT_SUM),
    job("shapes/uniform-keys", "uniform", "-mapper cat -reducer $BIN/sum", shell=CAT_SUM),
    job("shapes/1000-reducers", "records", f"{SORT} -numReduceTasks 1000", shell=shell("cat", "cat")),
    job("shapes/crlf", "log-crlf", COPY, shell="mkdir $OUT; tr -d '\\r' < $IN/data > $OUT/part-0"),
    job(
        "shapes/combined-small-files",
        "small-files",
        f"{COUNT} -inputformat {LIB}.CombineTextInputFormat",
        "-D stream.map.input.ignoreKey=true",
        shell=shell_on_files("cat", "$BIN/split", "$BIN/sum"),
    ),
    job(
        "shapes/python-combiner",
        "prose",
        f"{COUNT} -combiner 'python3 '$STAGES/add.py -numReduceTasks 100",
        **{"no-combiner": f"$STREAMRUN {IO} {COUNT} -numReduceTasks 100"},
    ),
    *(job(f"read/{codec}", f"log-{codec}", COPY) for codec in CODECS if codec != "zstd"),
    *(job(f"write/{codec}", "log", COPY, compress(codec)) for codec in CODECS if codec != "zstd"),
    # Hadoop's zstd needs a native library that Maven does not have.
    job("read/zstd", "log-zstd", COPY, zstd="mkdir $OUT; zstd -dc $IN/part-* > $OUT/part-0"),
    job(
        "write/zstd",
        "log",
        COPY,
        compress("zstd"),
        zstd="mkdir $OUT; zstd -T0 < $IN/data > $OUT/part-0.zst",
    ),
    job("read/sequence", "log-seq", f"{COPY} -inputformat SequenceFileAsTextInputFormat"),
    job("read/sequence-block", "log-seq-block", f"{COPY} -inputformat SequenceFileAsTextInputFormat"),
    job("write/sequence", "log", f"{COPY} {SEQUENCE}"),
    job("write/sequence-record", "log", f"{COPY} {SEQUENCE}", compress("deflate")),
    job("write/sequence-block", "log", f"{COPY} {SEQUENCE}", f"{compress('deflate')} {BLOCK}"),
    job("read/key-value", "log", f"{COPY} -inputformat KeyValueTextInputFormat"),
    job(
        "read/n-line",
        "log",
        f"{COPY} -inputformat {LIB}.NLineInputFormat",
        "-D mapreduce.input.lineinputformat.linespermap=500000",
    ),
    job("read/delimiter", "log", COPY, "-D 'textinputformat.record.delimiter=(X11)\n'"),
    job("read/xml", "xml", f"{COPY} {XML}"),
    job("binary/typedbytes", "log", f"{SORT} -io typedbytes"),
    job(
        "binary/rawbytes",
        "log",
        f"{SORT} -io rawbytes -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat",
    ),
    job("built-in/aggregate", "aggregate", "-mapper cat -reducer aggregate"),
    job("built-in/token-count", "text", f"-mapper {LIB}.TokenCountMapper {SUMS}", CLASSES),
    job(
        "built-in/regex",
        "log",
        f"-mapper {LIB}.RegexMapper {SUMS}",
        f"{CLASSES} -D 'mapreduce.mapper.regex=/shop/([a-z]+)' -D mapreduce.mapper.regexmapper..group=1",
    ),
    job("built-in/field-selection", "log", f"-mapper {LIB}.FieldSelectionMapReduce", FIELDS),
    job(
        "built-in/inverse",
        "log",
        f"-mapper {LIB}.InverseMapper -reducer cat -inputformat KeyValueTextInputFormat",
    ),
    job("built-in/identity", "log", f"-mapper {LIB}.IdentityMapper -reducer {LIB}.IdentityReducer"),
    Case(
        "partitioners/records",
        "records",
        {
            label: f"$STREAMRUN {IO} {SORT} -numReduceTasks 8 {flag}"
            for label, flag in {
                "range": "-partitioner range",
                "program": "-partitioner $STAGES/partition.sh",
                "hash": "",
            }.items()
        },
    ),
    Case(
        "output-by-key/csv",
        "csv",
        {
            "streamrun": f"$STREAMRUN {IO} {COPY} -outputByKey -D stream.map.output.field.separator=,",
            "mawk": 'mkdir -p $OUT/all; mawk -F, \'{ print $2 > (ENVIRON["OUT"] "/all/" $1) }\' $IN/data',
        },
        result="cat $OUT/*/*",
    ),
    program("split", "text", """'{ for (i = 1; i <= NF; i++) print $i "\\t1" }'"""),
    program("pairs", "csv", """-F, '{ print $1 "\\t" $2 }'"""),
    program(
        "weather",
        "weather",
        """'substr($0, 24, 2) == "ok" { print substr($0, 6, 4) "\\t" substr($0, 19, 3) }'""",
    ),
    program("drop-key ee", "pairs", """-F '\\t' '$1 != "ee"'"""),
    program("drop-prefix e", "pairs", "'!/^e/'"),
    program("keep-above 500", "pairs", "-F '\\t' '$2 > 500'"),
    program("sum", "sorted-pairs", reducer("s = 0", "s += $2", "%d, s")),
    program("max", "sorted-pairs", reducer("m = 0", "if ($2 > m) m = $2", "%d, m")),
    program("tally", "sorted-pairs", reducer("s = n = 0", "s += $2; n++", "count=%d sum=%d, n, s")),
    program("mean --decimals 0", "sorted-pairs", reducer("s = n = 0", "s += $2; n++", "%d, s / n + 0.5")),
    program("id-count", "sorted-pairs", reducer('n = 0; split("", seen)', "if (!seen[$2]++) n++", "%d, n")),
    files("cat", "log", "-cat file:$IN/data", "cat $IN/data", "cat $OUT/said"),
    files(
        "cat-100000", "many-files", "-cat file:$IN/'*'", "find $IN -type f -exec cat {} +", "cat $OUT/said"
    ),
    files("put-100000", "many-files", "-put $IN file:$OUT/copy", "cp -r $IN $OUT/copy", "ls $OUT/copy"),
    files("ls-100000", "many-files", "-ls file:$IN", "ls -l $IN", "wc -l < $OUT/said"),
    Case(
        "slurm/text",
        "text",
        {"slurm": f"$STREAMRUN {IO} {COUNT} -runner slurm", "local": f"$STREAMRUN {IO} {COUNT}"},
        needs="SLURM_CONF",
    ),
    store("s3", "STREAMRUN_TEST_S3", S3_GET),
    store(
        "hdfs",
        "STREAMRUN_TEST_HDFS",
        "$STREAMRUN_TEST_HADOOP_BIN/hdfs dfs -cat $STREAMRUN_TEST_HDFS/bench/part-*",
    ),
]
