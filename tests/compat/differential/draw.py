"""Random jobs. Bytes are held as Latin-1 strings.

A comment that starts with "Differs" marks where the draw steers around a difference
that docs/coming-from-hadoop.md lists.
"""

import random
import re
import struct
from dataclasses import dataclass, field, replace

from ranges import Range, well_ordered

LIB = "org.apache.hadoop.mapred.lib."
IO = "org.apache.hadoop.io."
# Hadoop's zstd needs its native library, which Maven does not have.
CODECS = {
    "DefaultCodec": ".deflate",
    "GzipCodec": ".gz",
    "BZip2Codec": ".bz2",
    "SnappyCodec": ".snappy",
    "Lz4Codec": ".lz4",
}
OLD_NAMES = {
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.partition.keycomparator.options": "mapred.text.key.comparator.options",
    "mapreduce.partition.keypartitioner.options": "mapred.text.key.partitioner.options",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.output.fileoutputformat.compress": "mapred.output.compress",
    "mapreduce.output.fileoutputformat.compress.codec": "mapred.output.compression.codec",
    "mapreduce.output.fileoutputformat.compress.type": "mapred.output.compression.type",
    "mapreduce.input.lineinputformat.linespermap": "mapred.line.input.format.linespermap",
}


def raw(text: str) -> str:
    return text.encode().decode("latin-1")


WORDS = [
    raw(word) for word in ["", "a", "a", "b", "ab", "B", "abc", "zz", "é", "éa", "日本", "😀", "\uff5e", "~"]
]
NUMBERS = [
    "0",
    "1",
    "2",
    "7",
    "10",
    "12",
    "100",
    "-1",
    "-3",
    "-20",
    "1.5",
    "2.25",
    "-0.5",
    "99999999999999999999",
]
ODD_NUMBERS = ["007", "-0", "1.50", "+4", "1e3x", ".5", "5.", "-", "12kg", "0.0", "00", "-.5", "-07", "1.5x"]
NOT_TEXT = ["\xff", "a\xc3", "\xe6\x97", "\x00", "\x01", "\x80z", "\xed\xa0\x80", "\xf0\x9f\x98"]
SUM = "awk -F '{0}' 'NR > 1 && $1 \"\" != k {{ print k FS n; n = 0 }} {{ k = $1 \"\"; n += $2 }} END {{ if (NR) print k FS n }}'"


@dataclass
class Job:
    generic: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    #: Requests that have the driver write the input.
    files: list[dict[str, object]] = field(default_factory=list)
    reducers: int = 1
    #: No two different records have keys that tie, so each part has one right order.
    ordered: bool = True
    #: Different keys may tie, so the number of groups depends on their order.
    ties: bool = False
    sequence_output: bool = False


class Draw:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.job = Job()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def define(self, name: str, value: object) -> None:
        name = OLD_NAMES.get(name, name) if self.chance(0.4) else name
        if self.chance(0.2):
            self.job.flags += ["-jobconf", f"{name}={value}"]
        else:
            self.job.generic += ["-D", f"{name}={value}"]

    def flag(self, *words: str) -> None:
        self.job.flags += words

    def separator(self, name: str, usual: str = "\t") -> str:
        chosen = self.pick([usual] * 6 + [",", "|", " ", ":", ".", "::", "é"])
        if chosen != "\t":
            self.define(name, chosen)
        return chosen

    def rows(self, separator: str, values: list[str], least_width: int = 1) -> list[str]:
        values = self.random.sample(values, self.random.randint(3, len(values)))
        width = self.random.randint(least_width, 5)
        widths = [width] * 4 + [1, 2, 6]
        count = self.pick([0, 1, 8, 30, 30, 80, 80, 400])
        return [separator.join(self.random.choices(values, k=self.pick(widths))) for _ in range(count)]

    def shares(self, rows: list[str], most_files: int) -> list[list[str]]:
        cuts = sorted(self.random.randint(0, len(rows)) for _ in range(self.random.randrange(most_files)))
        return [rows[start:end] for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True)]

    def text_files(
        self, rows: list[str], most_files: int = 3, ending: str = "", compress: bool = True
    ) -> None:
        for number, share in enumerate(self.shares(rows, most_files)):
            end = ending or self.pick(["\n", "\n", "\n", "\r\n", "\r"])
            content = end.join(share) + (end if share and self.chance(0.8) else "")
            mark = raw("\ufeff") if share and share[0] and self.chance(0.1) else ""
            suffix = self.pick(list(CODECS.values())) if compress and self.chance(0.3) else ""
            self.job.files.append({"path": f"f{number}{suffix}", "content": mark + content})

    def sequence_file(self, records: list[tuple[str, str]], key: str, value: str) -> None:
        self.job.files.append(
            {
                "path": "f0",
                "records": records,
                "keyClass": IO + key,
                "valueClass": IO + value,
                "compression": self.pick(["NONE", "RECORD", "BLOCK"]),
                "codec": f"{IO}compress.{self.pick(list(CODECS))}",
            }
        )

    def reducers(self, counts: list[int]) -> int:
        self.job.reducers = self.pick(counts)
        if self.chance(0.5):
            self.flag("-numReduceTasks", str(self.job.reducers))
        else:
            self.define("mapreduce.job.reduces", self.job.reducers)
        return self.job.reducers

    def output(self) -> None:
        if self.chance(0.25):
            self.job.sequence_output = True
            self.flag("-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat")
            self.define(
                "mapreduce.output.fileoutputformat.compress.type", self.pick(["NONE", "RECORD", "BLOCK"])
            )
        else:
            self.separator("mapreduce.output.textoutputformat.separator")
        if self.chance(0.6 if self.job.sequence_output else 0.25):
            self.define("mapreduce.output.fileoutputformat.compress", self.pick(["true", "TRUE", " true"]))
            self.define(
                "mapreduce.output.fileoutputformat.compress.codec", f"{IO}compress.{self.pick(list(CODECS))}"
            )
        if self.chance(0.1):
            self.flag("-lazyOutput")

    def key_range(self, fields: int, flags: list[str]) -> Range:
        start = self.random.randint(1, fields + self.chance(0.05))
        end = 0 if self.chance(0.2) else start + self.pick([0, 0, 0, 1, 2])
        start_byte = self.random.randint(1, 3) if self.chance(0.2) else 0
        end_byte = self.random.randint(3, 4) if end and self.chance(0.2) else 0
        return Range(start, start_byte, end, end_byte, self.pick(flags))

    def comparator(self, fields: int) -> list[Range]:
        flags = ["", "", "r", "n", "n", "nr"]
        ranges = [self.key_range(fields, flags) for _ in range(self.pick([0, 1, 1, 1, 2, 2, 3]))]
        common = self.pick(flags[2:]) if not ranges or self.chance(0.2) else ""
        if ranges and self.chance(0.85):
            ranges.append(Range(flags="r"))
        elif ranges or common != "r":
            self.job.ordered, self.job.ties = False, True
        options = [f"-{common}"] * bool(common) + [each.spelt(self.random) for each in ranges]
        package = self.pick([LIB, "org.apache.hadoop.mapreduce.lib.partition."])
        self.define("mapreduce.job.output.key.comparator.class", package + "KeyFieldBasedComparator")
        self.define("mapreduce.partition.keycomparator.options", " ".join(options))
        return [replace(each, flags=each.flags or common) for each in ranges or [Range()]]

    def partitioner(self, fields: int) -> None:
        self.flag("-partitioner", LIB + "KeyFieldBasedPartitioner")
        if self.chance(0.25):
            self.define("num.key.fields.for.partition", self.random.randint(1, 3))
        if self.chance(0.75):
            ranges = [self.key_range(fields, [""]).spelt(self.random) for _ in range(self.pick([1, 1, 2]))]
            self.define("mapreduce.partition.keypartitioner.options", " ".join(ranges))

    def text(self) -> None:
        """Commands as stages, with separators, key fields, comparators and partitioners."""
        separator, fields = self.separator("stream.map.output.field.separator"), self.pick([1, 2, 2, 3, 4])
        self.define("stream.num.map.output.key.fields", fields)
        cut, key_cut, ranges = raw(separator), "\t", []
        if self.reducers([0, 1, 1, 2, 3, 5]):
            # Differs: a key field separator of several bytes.
            if len(cut) == 1:
                self.define("mapreduce.map.output.key.field.separator", key_cut := cut)
            if self.chance(0.6):
                ranges = self.comparator(fields if key_cut == cut else 1)
            if self.chance(0.6):
                self.partitioner(fields)
            self.reduce_side(separator)
        values = WORDS + NUMBERS + self.pick([[], ODD_NUMBERS]) + self.pick([[], [], NOT_TEXT])
        keyed = [(cut.join(row.split(cut)[:fields]), row) for row in self.rows(cut, values, fields)]
        kept = well_ordered([key for key, _ in keyed], ranges, key_cut)
        one_row = dict(keyed) if self.job.ordered else {}
        rows = [one_row.get(key, row) for key, row in keyed if key in kept]
        if self.chance(0.1):
            self.define("textinputformat.record.delimiter", ending := self.pick([";", "<>", "\n"]))
            self.text_files(rows, ending=ending)
        else:
            self.text_files(rows)
        counted = 'awk \'{ print; print "reporter:counter:mine,lines,1" > "/dev/stderr" }\''
        self.flag("-mapper", self.pick(["cat", "cat", "sed p", "sed /^a/d", counted]))

    def reduce_side(self, separator: str) -> None:
        self.job.ordered &= self.chance(0.8)
        self.classes("Text", "Text")
        self.separator("stream.reduce.input.field.separator", separator)
        self.separator("stream.reduce.output.field.separator", separator)
        self.define("stream.num.reduce.output.key.fields", self.pick([1, 0, "0x2", 3]))
        commands = ["cat", "cat", "wc -l", LIB + "IdentityReducer", ""] + [
            "uniq -c",
            "cat -n",
        ] * self.job.ordered
        if command := self.pick(commands):
            self.flag("-reducer", command)

    def combined(self) -> None:
        """A sum with a combiner. Differs: a combiner that changes keys, or has a key of several fields."""
        separator = self.pick(["\t", "\t", ",", ":"])
        for boundary in ["map.output", "reduce.input", "reduce.output"]:
            self.define(f"stream.{boundary}.field.separator", separator)
        keys = self.rows("_", WORDS + NUMBERS)
        self.text_files([f"{key}{separator}{self.random.randint(-5, 99)}" for key in keys])
        self.flag("-mapper", "cat", "-reducer", SUM.format(separator))
        self.flag("-combiner", self.pick(["cat", SUM.format(separator), SUM.format(separator)]))
        self.reducers([0, 1, 2, 4])

    def formats(self) -> None:
        """The text formats that show the mapper a key."""
        name = self.pick(["KeyValueText", "NLine", "CombineText", "Text"])
        rows = self.rows(self.pick(["\t", ","]), WORDS + NUMBERS + NOT_TEXT)[:40]
        # Differs: compressed N-line input, and the order of combined files.
        self.text_files(rows, 3 if name == "KeyValueText" else 1, compress=name != "NLine")
        package = LIB if name in ["NLine", "CombineText"] else "org.apache.hadoop.mapred."
        self.flag("-inputformat", f"{package}{name}InputFormat", "-mapper", "cat")
        self.separator("stream.map.input.field.separator")
        if name == "NLine":
            self.define("mapreduce.input.lineinputformat.linespermap", self.random.randint(8, 20))
        if name == "KeyValueText" and self.chance(0.5):
            self.define("mapreduce.input.keyvaluelinerecordreader.key.value.separator", self.pick(",a"))
        if name == "Text" or self.chance(0.3):
            self.define("stream.map.input.ignoreKey", self.pick(["true", "false", "false"]))
        if self.chance(0.15):
            self.flag("-io", "keyonlytext", "-reducer", "cat")
        else:
            self.classes("Text", "Text")
        self.job.ordered = not self.reducers([0, 0, 1, 2])

    def xml(self) -> None:
        """Differs: compressed files, marks after a partial match, and an unclosed record."""
        rows = self.rows(self.pick([" ", "\n", "\t"]), WORDS + NUMBERS)
        self.text_files([f"{self.pick(WORDS)}<p>{row}</p>" for row in rows], ending="\n", compress=False)
        self.flag("-inputreader", "org.apache.hadoop.streaming.StreamXmlRecordReader,begin=<p>,end=</p>")
        self.flag("-mapper", "cat")
        self.classes("Text", "Text")
        self.job.ordered = not self.reducers([0, 0, 2])

    def serialized(self, kind: str) -> str:
        if kind in ["Text", "BytesWritable"]:
            content = self.pick(WORDS + NUMBERS)
            return struct.pack(">B" if kind == "Text" else ">i", len(content)).decode("latin-1") + content
        layouts: dict[str, tuple[str, list[float]]] = {
            "IntWritable": (">i", [0, 1, -1, 7, 300, -(2**31)]),
            "LongWritable": (">q", [0, 1, -1, 7, 2**40, -(2**63)]),
            "DoubleWritable": (">d", [0.0, -0.0, 1.5, 1e7, 2.5e-4, -3.0, float("inf")]),
            "FloatWritable": (">f", [0.0, 0.1, 1e10, -2.5]),
            "BooleanWritable": (">?", [False, True]),
        }
        layout, values = layouts[kind]
        return struct.pack(layout, self.pick(values)).decode("latin-1")

    def sequences(self) -> None:
        """A SequenceFile that Hadoop wrote, through text or binary stages, or none."""
        kinds = ["Text", "BytesWritable", "IntWritable", "LongWritable", "DoubleWritable", "FloatWritable"]
        key, value = self.pick(kinds), self.pick([*kinds, "BooleanWritable"])
        count = self.pick([0, 5, 60])
        keys = [self.serialized(key) for _ in range(count)]
        values = {each: self.serialized(value) for each in keys}
        self.sequence_file([(each, values[each]) for each in keys], key, value)
        way = self.pick(["text", "as text", "auto", "typedbytes", "rawbytes", "identity"])
        name = {"as text": "mapred.SequenceFileAsText", "auto": "streaming.Auto"}.get(
            way, "mapred.SequenceFile"
        )
        self.flag("-inputformat", f"org.apache.hadoop.{name}InputFormat")
        if way == "identity":
            self.classes(key, value)
        else:
            self.flag("-mapper", "cat", "-reducer", "cat", *(["-io", way] if way.endswith("bytes") else []))
        self.reducers([0, 1, 3])

    def binary(self) -> None:
        """Text through binary stages. Differs: invalid UTF-8 as typed bytes."""
        self.text_files(self.rows("\t", WORDS + NUMBERS), most_files=1)
        self.flag("-io", self.pick(["typedbytes", "rawbytes"]), "-mapper", "cat", "-reducer", "cat")
        self.reducers([0, 1, 3])

    def aggregate(self) -> None:
        """Differs: overflow and invalid UTF-8. The doubles are ones whose sum is exact in any order."""
        values = {
            "LongValueSum": ["1", "-4", "+2", "007", "4000000000"],
            "LongValueMax": ["1", "-4", "+2", "007"],
            "longvaluemin": ["1", "-4", "+2", "007"],
            "DoubleValueSum": ["1", "0.5", "-2.25", "1e7", "0.000244140625", " 3 ", "2d"],
            "StringValueMax": WORDS,
            "StringValueMin": WORDS,
            "UniqValueCount": WORDS,
            "ValueHistogram": ["a", "b", "a\t3", "c\t2", raw("é")],
        }
        kinds = self.random.choices(self.random.sample(list(values), 3), k=self.pick([3, 40, 200]))
        self.text_files(
            [f"{kind}:{self.pick([*WORDS[:9], 'x:y'])}\t{self.pick(values[kind])}" for kind in kinds]
        )
        self.flag("-mapper", "cat", "-reducer", self.pick(["aggregate", "aggregate", "Aggregate"]))
        self.classes("Text", "Text")
        self.reducers([1, 2, 3])

    def classes(self, key: str, value: str) -> None:
        self.define("mapreduce.job.output.key.class", IO + key)
        self.define("mapreduce.job.output.value.class", IO + value)

    def built_ins(self) -> None:
        """Java classes as stages. Differs: invalid UTF-8, and field selection on keyed input."""
        self.text_files(self.rows(self.pick([" ", "\t"]), [*WORDS, *NUMBERS, "a\fb"]))
        name = self.pick(["TokenCountMapper", "RegexMapper", "InverseMapper", "FieldSelectionMapReduce"])
        self.flag("-mapper", LIB + name)
        reducers = self.reducers([0, 1, 3])
        if name == "FieldSelectionMapReduce":
            self.classes("Text", "Text")
            spec = f"{self.pick(['0', '1,0', '0-2', '3'])}:{self.pick(['1', '2-', '0,4', '1-2,0-'])}"
            self.define("mapreduce.fieldsel.map.output.key.value.fields.spec", spec)
            self.job.ordered = not reducers
            return
        self.classes("Text", "LongWritable")
        if name == "RegexMapper":
            patterns = [r"(\w)+", r"(-?\d+)\.?", "(.)b?", r"(\S*)\s", "(?i)(B|é)", r"^(.)|$\b", r"(\p{L}+)"]
            self.define("mapreduce.mapper.regex", pattern := self.pick(patterns))
            self.define("mapreduce.mapper.regexmapper..group", int(self.chance(0.5) and "|$" not in pattern))
        self.flag("-reducer", LIB + "LongSumReducer")
        if self.chance(0.5):
            self.flag("-combiner", LIB + "LongSumReducer")


def draw(seed: int) -> Job:
    dice = Draw(seed)
    families = [dice.text] * 11 + [dice.formats, dice.sequences, dice.built_ins] * 2
    dice.pick([*families, dice.combined, dice.xml, dice.binary, dice.aggregate])()
    dice.output()
    # Differs: the split that gets an XML record near its edge, tiny splits of a SequenceFile,
    # and the size of a combined split.
    splits_alike = not re.search("StreamXml|CombineText", str(dice.job.flags))
    if splits_alike and "content" in dice.job.files[0] and dice.chance(0.25):
        dice.define("fs.local.block.size", dice.pick([257, 600, 1500]))
    return dice.job
