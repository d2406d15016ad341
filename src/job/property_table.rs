//! Every property that streamrun knows. The parser, the docs and "did you mean" all read this table.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It does what `about` says.
    Honoured,
    /// streamrun sets it for the stages to read.
    Provided,
    /// It only tunes a cluster.
    Accepted,
    /// It has no effect, and `about` is the warning.
    Warned,
    /// It would change the result, and `about` is the reason for refusing it.
    Refused,
}

#[derive(Debug)]
pub struct Property {
    pub name: &'static str,
    /// Its deprecated name, or empty.
    pub old: &'static str,
    /// Empty if it has none.
    pub default: &'static str,
    pub support: Support,
    pub about: &'static str,
}

impl Property {
    /// Whether it takes `true` or `false`.
    pub fn is_flag(&self) -> bool {
        ["true", "false"].contains(&self.default) || self.name == "stream.map.input.ignoreKey"
    }
}

pub fn find(name: &str) -> Option<&'static Property> {
    PROPERTIES.iter().find(|property| property.name == name || (property.old == name && !name.is_empty()))
}

const fn honoured(
    name: &'static str,
    old: &'static str,
    default: &'static str,
    about: &'static str,
) -> Property {
    Property { name, old, default, support: Support::Honoured, about }
}

const fn other(support: Support, name: &'static str, old: &'static str, about: &'static str) -> Property {
    Property { name, old, default: "", support, about }
}

const fn accepted(name: &'static str, old: &'static str) -> Property {
    other(Support::Accepted, name, old, "")
}

const JAVA_ONLY: &str = "it names Java code, which streamrun cannot run";
const NO_LOST_TASKS: &str = "a failed task always fails the job";

#[rustfmt::skip]
pub const PROPERTIES: &[Property] = {
    use Support::{Provided, Refused, Warned};
    &[
    honoured("mapreduce.job.name", "mapred.job.name", "", "The job's name in progress lines and reports"),
    honoured("mapreduce.job.reduces", "mapred.reduce.tasks", "1", "The number of partitions, at most 1,000,000"),
    honoured("mapreduce.map.maxattempts", "mapred.map.max.attempts", "1", "How often a failing map task is tried"),
    honoured("mapreduce.reduce.maxattempts", "mapred.reduce.max.attempts", "1", "How often a failing reduce task is tried"),
    honoured("mapreduce.task.timeout", "mapred.task.timeout", "600000", "Milliseconds that a stage may go without reading, writing or reporting; 0 for no limit"),
    honoured("mapreduce.job.counters.max", "mapreduce.job.counters.limit", "120", "The most counters that stages may make"),
    honoured("stream.non.zero.exit.is.failure", "", "true", "Whether a stage's non-zero exit status fails its task"),
    honoured("stream.stderr.reporter.prefix", "", "reporter:", "What starts a counter or status line on stderr"),
    honoured("mapred.child.env", "", "", "`A=1,B=$PATH` for every stage's environment"),
    honoured("mapreduce.map.env", "mapred.map.child.env", "", "The same, for map tasks only; `mapreduce.map.env.NAME` sets one variable"),
    honoured("mapreduce.reduce.env", "mapred.reduce.child.env", "", "The same, for reduce tasks only"),
    honoured("mapreduce.job.cache.files", "mapred.cache.files", "", "As `-cacheFile`. Stages see all shipped files here, as `URL` or `URL#NAME`"),
    honoured("mapreduce.job.cache.archives", "mapred.cache.archives", "", "As `-cacheArchive`. Stages see all shipped archives here, as `URL` or `URL#NAME`"),
    honoured("tmpfiles", "", "", "As `-files`"),
    honoured("tmparchives", "", "", "As `-archives`"),
    honoured("fs.defaultFS", "fs.default.name", "file:///", "As `-fs`"),
    honoured("mapred.mapper.class", "", "", "A built-in class, if there is no `-mapper`"),
    honoured("mapred.combiner.class", "", "", "A built-in class, if there is no `-combiner`"),
    honoured("mapred.reducer.class", "", "", "A built-in class, if there is no `-reducer`"),
    honoured("mapred.partitioner.class", "", "", "A built-in class, if there is no `-partitioner`"),

    honoured("mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive", "false", "Read the folders inside an input folder"),
    honoured("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", "", "false", "Skip the folders inside an input folder"),
    honoured("fs.local.block.size", "", "33554432", "The split size, if there is no `-splitSize`"),
    honoured("dfs.blocksize", "dfs.block.size", "", "The same, if `fs.local.block.size` is not set"),
    honoured("mapreduce.input.fileinputformat.split.minsize", "mapred.min.split.size", "", "The least split size"),
    honoured("mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size", "", "The greatest split size; with CombineTextInputFormat, the size itself"),
    honoured("textinputformat.record.delimiter", "", "", "What ends a text record, in place of LF, CRLF and CR"),
    honoured("mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength", "", "Skip the lines that reach this length"),
    honoured("mapreduce.input.keyvaluelinerecordreader.key.value.separator", "key.value.separator.in.input.line", "\t", "Where KeyValueTextInputFormat cuts a line"),
    honoured("mapreduce.input.lineinputformat.linespermap", "mapred.line.input.format.linespermap", "1", "The lines in a split of NLineInputFormat"),
    honoured("streamrun.input.marks", "", "true", "Let a file's first bytes say what it is, and refuse what would be misread"),
    honoured("streamrun.csv.separator", "", "", "The character between a CSV file's fields, or `tab`, if its header is not to decide"),
    honoured("stream.recordreader.class", "", "", "The class of `-inputreader`"),
    honoured("stream.recordreader.begin", "", "", "What starts an XML record"),
    honoured("stream.recordreader.end", "", "", "What ends an XML record"),
    honoured("stream.recordreader.slowmatch", "", "false", "Marks as regular expressions; only `false` is supported"),

    honoured("stream.map.input", "", "text", "What the mapper reads: `text`, `keyonlytext`, `rawbytes` or `typedbytes`"),
    honoured("stream.map.output", "", "text", "What the mapper writes"),
    honoured("stream.reduce.input", "", "text", "What the reducer reads"),
    honoured("stream.reduce.output", "", "text", "What the reducer writes"),
    honoured("stream.map.input.ignoreKey", "", "", "Give the mapper values only; true for TextInputFormat unless set"),
    honoured("stream.map.input.field.separator", "", "\t", "Joins key and value for the mapper"),
    honoured("stream.map.output.field.separator", "", "\t", "Cuts the mapper's lines into fields"),
    honoured("stream.num.map.output.key.fields", "", "1", "How many of those fields are the key"),
    honoured("stream.reduce.input.field.separator", "", "\t", "Joins key and value for the reducer"),
    honoured("stream.reduce.output.field.separator", "", "\t", "Cuts the reducer's lines into fields"),
    honoured("stream.num.reduce.output.key.fields", "", "1", "How many of those fields are the key"),

    honoured("mapreduce.job.output.key.comparator.class", "mapred.output.key.comparator.class", "", "KeyFieldBasedComparator, to sort by the options below"),
    honoured("mapreduce.partition.keycomparator.options", "mapred.text.key.comparator.options", "", "Such as `-k1,1 -k2,2nr`"),
    honoured("mapreduce.partition.keypartitioner.options", "mapred.text.key.partitioner.options", "", "The ranges that KeyFieldBasedPartitioner hashes, such as `-k1,1`"),
    honoured("num.key.fields.for.partition", "", "", "N means `-k1,N`, and overrides the options"),
    honoured("mapreduce.map.output.key.field.separator", "map.output.key.field.separator", "\t", "Cuts a key into fields for both of them"),

    honoured("mapreduce.output.textoutputformat.separator", "mapred.textoutputformat.separator", "\t", "Joins key and value in a part file"),
    honoured("mapreduce.map.output.compress", "mapred.compress.map.output", "false", "Compress the sorted map output that goes to disk, here or on Slurm"),
    honoured("mapreduce.map.output.compress.codec", "mapred.map.output.compression.codec", "", "That is done with LZ4, or with zstd if this names a codec for size, such as GzipCodec or ZStandardCodec"),
    honoured("mapreduce.output.fileoutputformat.compress", "mapred.output.compress", "false", "Compress the part files"),
    honoured("mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec", "org.apache.hadoop.io.compress.DefaultCodec", "GzipCodec, BZip2Codec, DefaultCodec, ZStandardCodec, XZCodec, SnappyCodec or Lz4Codec"),
    honoured("mapreduce.output.fileoutputformat.compress.type", "mapred.output.compression.type", "RECORD", "How a SequenceFile is compressed: `NONE`, `RECORD` or `BLOCK`"),
    honoured("mapreduce.fileoutputcommitter.marksuccessfuljobs", "", "true", "Write `_SUCCESS`"),
    honoured("streamrun.output.sync", "", "", "`false` skips flushing the output to disk before it appears"),
    honoured("streamrun.parallel", "", "", "As `-parallel`: `true`, `map`, `reduce` or `false`"),
    honoured("streamrun.parallel.random.cuts", "", "", "A seed. For testing: under `-parallel`, running tasks are also cut at up to 20 random places"),
        honoured("streamrun.stage.may.stop.early", "", "false", "Let a stage exit 0 with more than 256 KiB of its input unread"),
    honoured("streamrun.store.patience", "", "", "How long a passing fault of S3 or HDFS is waited out, such as `30m`; five minutes unless set"),
    honoured("mapreduce.mapper.regex", "mapred.mapper.regex", "", "RegexMapper's pattern"),
    honoured("mapreduce.mapper.regexmapper..group", "mapred.mapper.regex.group", "0", "The group that RegexMapper counts"),
    honoured("mapreduce.fieldsel.data.field.separator", "mapred.data.field.separator", "\t", "FieldSelectionMapReduce's separator"),
    honoured("mapreduce.fieldsel.map.output.key.value.fields.spec", "map.output.key.value.fields.spec", "", "Its `keyfields:valuefields` as a mapper"),
    honoured("mapreduce.fieldsel.reduce.output.key.value.fields.spec", "reduce.output.key.value.fields.spec", "", "The same as a reducer"),

    other(Provided, "mapreduce.job.id", "mapred.job.id", "Such as `job_1700000000000_0001`"),
    honoured("mapreduce.job.maps", "mapred.map.tasks", "", "Makes splits smaller, so that there are about this many. Stages see the real number, unless the input is a pipe"),
    other(Provided, "mapreduce.task.id", "mapred.tip.id", "Such as `task_1700000000000_0001_m_000000`"),
    other(Provided, "mapreduce.task.attempt.id", "mapred.task.id", "Such as `attempt_1700000000000_0001_m_000000_0`"),
    other(Provided, "mapreduce.task.ismap", "mapred.task.is.map", "`true` or `false`"),
    other(Provided, "mapreduce.task.partition", "mapred.task.partition", "The number of the split or partition"),
    other(Provided, "mapreduce.task.output.dir", "mapred.work.output.dir", "A `file:` path; create it, and what you write there joins the output"),
    other(Provided, "mapreduce.map.input.file", "map.input.file", "The mapper's file, as `file:/path` or a URL"),
    other(Provided, "mapreduce.map.input.start", "map.input.start", "Where its split starts, in stored bytes"),
    other(Provided, "mapreduce.map.input.length", "map.input.length", "The split's length, in stored bytes"),
    other(Provided, "mapreduce.input.fileinputformat.inputdir", "mapred.input.dir", "The `-input` paths; setting it is refused"),
    other(Provided, "mapreduce.job.working.dir", "mapred.working.dir", "Where the job was started; setting it is refused"),
    other(Provided, "mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir", "The `-output` folder"),
    other(Provided, "mapreduce.job.user.name", "user.name", "Who runs the job"),
    other(Provided, "mapreduce.job.submithostname", "", "The host that started the job"),
    other(Provided, "mapreduce.job.submithostaddress", "", "Its address in `/etc/hosts`, or else its name"),

    accepted("mapreduce.job.queuename", "mapred.job.queue.name"),
    accepted("mapreduce.job.priority", "mapred.job.priority"),
    accepted("mapreduce.map.memory.mb", "mapred.job.map.memory.mb"),
    accepted("mapreduce.reduce.memory.mb", "mapred.job.reduce.memory.mb"),
    accepted("mapreduce.map.java.opts", "mapred.map.child.java.opts"),
    accepted("mapreduce.reduce.java.opts", "mapred.reduce.child.java.opts"),
    accepted("mapreduce.map.speculative", "mapred.map.tasks.speculative.execution"),
    accepted("mapreduce.reduce.speculative", "mapred.reduce.tasks.speculative.execution"),
    accepted("mapreduce.task.io.sort.mb", "io.sort.mb"),
    accepted("mapreduce.task.io.sort.factor", "io.sort.factor"),
    accepted("mapreduce.job.reduce.slowstart.completedmaps", "mapred.reduce.slowstart.completed.maps"),
    accepted("mapreduce.map.sort.spill.percent", "io.sort.spill.percent"),
    accepted("mapreduce.reduce.shuffle.parallelcopies", "mapred.reduce.parallel.copies"),
    accepted("mapreduce.job.jvm.numtasks", "mapred.job.reuse.jvm.num.tasks"),
    accepted("mapreduce.job.cache.symlink.create", "mapred.create.symlink"),
    accepted("mapreduce.job.output.key.class", "mapred.output.key.class"),
    accepted("mapreduce.job.output.value.class", "mapred.output.value.class"),
    accepted("mapreduce.map.output.key.class", "mapred.mapoutput.key.class"),
    accepted("mapreduce.map.output.value.class", "mapred.mapoutput.value.class"),

    other(Warned, "mapred.input.format.class", "", "Hadoop Streaming overrides it too; use -inputformat"),
    other(Warned, "mapred.output.format.class", "", "Hadoop Streaming overrides it too; use -outputformat"),
    other(Warned, "mapreduce.map.skip.maxrecords", "mapred.skip.map.max.skip.records", "use -skipBad N to leave out bad lines"),
    other(Warned, "mapreduce.reduce.skip.maxgroups", "mapred.skip.reduce.max.skip.groups", "no group is ever left out; -bisect finds the key that breaks the reducer"),
    other(Warned, "mapreduce.map.failures.maxpercent", "mapred.max.map.failures.percent", NO_LOST_TASKS),
    other(Warned, "mapreduce.reduce.failures.maxpercent", "mapred.max.reduce.failures.percent", NO_LOST_TASKS),

    other(Refused, "mapreduce.job.output.group.comparator.class", "mapred.output.value.groupfn.class", "a reducer sees every key whole, so let it find its own groups"),
    other(Refused, "mapreduce.job.combiner.group.comparator.class", "", "a combiner sees every key whole, so let it find its own groups"),
    other(Refused, "mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class", "use -inputFilter GLOB"),
    other(Refused, "mapreduce.totalorderpartitioner.path", "total.order.partitioner.path", "streamrun samples the keys itself, and reads no partition file"),
    other(Refused, "mapreduce.job.map.class", "mapreduce.map.class", JAVA_ONLY),
    other(Refused, "mapreduce.job.combine.class", "mapreduce.combine.class", JAVA_ONLY),
    other(Refused, "mapreduce.job.reduce.class", "mapreduce.reduce.class", JAVA_ONLY),
    other(Refused, "mapreduce.job.partitioner.class", "mapreduce.partitioner.class", "Hadoop Streaming refuses it too; use -partitioner"),
    other(Refused, "mapreduce.job.inputformat.class", "mapreduce.inputformat.class", "Hadoop Streaming refuses it too; use -inputformat"),
    other(Refused, "mapreduce.job.outputformat.class", "mapreduce.outputformat.class", "Hadoop Streaming refuses it too; use -outputformat"),
    other(Refused, "mapred.map.runner.class", "", JAVA_ONLY),
    other(Refused, "stream.io.identifier.resolver.class", "", JAVA_ONLY),
    ]
};
