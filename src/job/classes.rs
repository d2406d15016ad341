//! The Java classes that a job names for its formats, its order and its partitions.

use super::chains::Chain;
use super::flags::Job;
use super::idioms::flag_for_class;
use super::key_spec::KeySpec;
use super::properties::{CODEC, COMPRESS, Properties};
use super::sort_by::{
    COMPARATOR, COMPARATOR_OPTIONS, KEY_SEPARATOR, PARTITION_FIELDS, PARTITIONER, PARTITIONER_OPTIONS,
};
use super::tables;
use crate::format::codec::Codec;
use crate::format::input::InputFormat;
use crate::format::lines::FieldCut;
use crate::format::output::OutputFormat;
use crate::format::sequence::{Compression, View};
use crate::messages::error::{Error, Result, did_you_mean};

/// How keys are sorted.
#[derive(Clone, Debug)]
pub enum Order {
    /// As their type has it: text by its bytes.
    Natural,
    Fields(KeySpec),
}

/// Which reducer gets a key.
#[derive(Clone, Debug)]
pub enum Partitioner {
    Hash,
    /// KeyFieldBasedPartitioner, with its options if it has any.
    Fields(Option<KeySpec>),
    Range,
    Program(Chain),
}

/// Whether `name` looks like `com.example.Mapper`.
pub fn is_class_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(package, class)| {
        class.starts_with(char::is_uppercase)
            && class.contains(char::is_lowercase)
            && package.split('.').all(|part| !part.is_empty() && part.chars().all(char::is_alphanumeric))
    })
}

/// A Hadoop class without its package. Other people's classes keep theirs, and so match nothing.
fn simple(class: &str) -> &str {
    class.strip_prefix("org.apache.hadoop.").and_then(|rest| rest.rsplit('.').next()).unwrap_or(class)
}

fn unsupported(what: &str, class: &str, known: &[&str]) -> Error {
    let near = did_you_mean(class.rsplit('.').next().unwrap_or(class), known) + &flag_for_class(class);
    Error::refused(format!(
        "{what} {class} is not supported: streamrun runs no Java, and has {}{near}",
        known.join(", ")
    ))
}

/// How the input is read.
pub struct Input {
    pub format: InputFormat,
    /// Small files share a task.
    pub combined: bool,
    /// The mapper gets no keys unless it asks for them.
    pub hides_keys: bool,
}

pub fn input(job: &Job, properties: &Properties) -> Result<Input> {
    const KNOWN: &[&str] = &[
        "csv",
        #[cfg(feature = "parquet")]
        "parquet",
        #[cfg(feature = "avro")]
        "avro",
        #[cfg(feature = "avro")]
        "AvroAsTextInputFormat",
        "TextInputFormat",
        "KeyValueTextInputFormat",
        "NLineInputFormat",
        "CombineTextInputFormat",
        "SequenceFileInputFormat",
        "SequenceFileAsTextInputFormat",
        "SequenceFileAsBinaryInputFormat",
        "CombineSequenceFileInputFormat",
        "StreamInputFormat",
        "AutoInputFormat",
    ];
    let class = job.inputformat.as_deref().unwrap_or("TextInputFormat");
    let name = simple(class);
    let has_reader = properties.given("stream.recordreader.class").is_some();
    if job.inputreader.is_some()
        && job.inputformat.is_some()
        && !["StreamInputFormat", "KeyValueTextInputFormat"].contains(&name)
    {
        return Err(Error::refused(format!("-inputreader cannot be used with -inputformat {class}")));
    }
    let format = match name {
        _ if job.inputreader.is_some() || (name == "StreamInputFormat" && has_reader) => xml(properties)?,
        "TextInputFormat" | "CombineTextInputFormat" => InputFormat::Text {
            delimiter: properties.given("textinputformat.record.delimiter").map(Vec::from),
        },
        "KeyValueTextInputFormat" | "StreamInputFormat" => InputFormat::KeyValue(FieldCut {
            separator: properties
                .bytes("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
                .into(),
            key_fields: 1,
        }),
        "NLineInputFormat" => InputFormat::NLine(
            properties.number("mapreduce.input.lineinputformat.linespermap")?.unwrap_or(1).max(1),
        ),
        "SequenceFileInputFormat" | "CombineSequenceFileInputFormat" => InputFormat::Sequence(View::Typed),
        "SequenceFileAsTextInputFormat" => InputFormat::Sequence(View::Text),
        "SequenceFileAsBinaryInputFormat" => InputFormat::Sequence(View::Stored),
        #[cfg(feature = "avro")]
        "AvroAsTextInputFormat" | "org.apache.avro.mapred.AvroAsTextInputFormat" => InputFormat::AvroAsText,
        "AutoInputFormat" => InputFormat::Auto,
        _ => InputFormat::Table(
            tables::input(job, properties, name)?.ok_or_else(|| unsupported("-inputformat", class, KNOWN))?,
        ),
    };
    let hides_keys =
        (name == "TextInputFormat" && job.inputreader.is_none()) || matches!(format, InputFormat::Table(_));
    Ok(Input { format, combined: name.starts_with("Combine"), hides_keys })
}

fn xml(properties: &Properties) -> Result<InputFormat> {
    let class = properties.text("stream.recordreader.class").unwrap_or_default();
    // Hadoop's manual spells it without the last word.
    if !["StreamXmlRecordReader", "StreamXmlRecord"].contains(&simple(&class)) {
        return Err(unsupported("-inputreader", &class, &["StreamXmlRecordReader"]));
    }
    if properties.is_on("stream.recordreader.slowmatch") {
        return Err(Error::refused("-inputreader slowmatch=true is not supported: the marks are plain text"));
    }
    match ["begin", "end"].map(|mark| properties.given(&format!("stream.recordreader.{mark}"))) {
        [Some(begin), Some(end)] => Ok(InputFormat::Xml { begin: begin.into(), end: end.into() }),
        _ => Err(Error::refused(
            "-inputreader needs both marks, as in 'StreamXmlRecordReader,begin=<a>,end=</a>'",
        )),
    }
}

/// `last` is the last chain that does anything.
pub fn output(job: &Job, properties: &Properties, last: &Chain) -> Result<(OutputFormat, Option<Codec>)> {
    const CODECS: [&str; 7] =
        ["GzipCodec", "BZip2Codec", "DefaultCodec", "ZStandardCodec", "XZCodec", "SnappyCodec", "Lz4Codec"];
    const FORMATS: &[&str] = &[
        "TextOutputFormat",
        "lines",
        #[cfg(feature = "parquet")]
        "parquet",
        "SequenceFileOutputFormat",
        "NullOutputFormat",
    ];
    let mut codec = None;
    if properties.is_on(COMPRESS) {
        let class = properties.text(CODEC).unwrap_or_default();
        codec = Some(Codec::from_class(&class).ok_or_else(|| unsupported("the codec", &class, &CODECS))?);
    }
    let class = job.outputformat.as_deref().unwrap_or(FORMATS[0]);
    let separator = properties.bytes("mapreduce.output.textoutputformat.separator");
    let as_printed = last.printed_separator().unwrap_or(separator).to_vec();
    let format = match simple(class) {
        "TextOutputFormat" => OutputFormat::Text { separator: separator.into() },
        name if name.eq_ignore_ascii_case("lines") => OutputFormat::Lines { separator: as_printed },
        #[cfg(feature = "parquet")]
        name if name.eq_ignore_ascii_case("parquet") => tables::parquet_output(job, as_printed, codec)?,
        "SequenceFileOutputFormat" => {
            let parse = |text: &str| match text.to_ascii_uppercase().as_str() {
                "NONE" => Ok(Compression::None),
                "RECORD" => Ok(Compression::Record),
                "BLOCK" => Ok(Compression::Block),
                _ => Err("expected NONE, RECORD or BLOCK".into()),
            };
            let chosen = properties.parsed("mapreduce.output.fileoutputformat.compress.type", parse)?;
            let compression = chosen.filter(|_| codec.is_some()).unwrap_or(Compression::None);
            codec = codec.filter(|_| compression != Compression::None);
            OutputFormat::Sequence { compression }
        }
        "NullOutputFormat" => OutputFormat::Null,
        _ => return Err(unsupported("-outputformat", class, FORMATS)),
    };
    Ok((format, codec))
}

fn key_spec(properties: &Properties, name: &str) -> Result<Option<KeySpec>> {
    properties.parsed(name, |options| KeySpec::parse(options, properties.bytes(KEY_SEPARATOR)))
}

pub fn order(properties: &Properties, warnings: &mut Vec<String>) -> Result<Order> {
    let class = properties.text(COMPARATOR);
    match class.as_deref().map(simple) {
        Some("KeyFieldBasedComparator") => {
            Ok(key_spec(properties, COMPARATOR_OPTIONS)?.map_or(Order::Natural, Order::Fields))
        }
        None | Some("Text$Comparator") => {
            if properties.given(COMPARATOR_OPTIONS).is_some() {
                warnings.push(format!(
                    "{COMPARATOR_OPTIONS} has no effect without -D {COMPARATOR}=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
                ));
            }
            Ok(Order::Natural)
        }
        Some(_) => {
            Err(unsupported("the comparator", &class.unwrap_or_default(), &["KeyFieldBasedComparator"]))
        }
    }
}

pub fn partitioner(
    job: &Job,
    properties: &Properties,
    reducers: usize,
    warnings: &mut Vec<String>,
) -> Result<Partitioner> {
    const KNOWN: [&str; 3] = ["HashPartitioner", "KeyFieldBasedPartitioner", "TotalOrderPartitioner"];
    let class = match &job.partitioner {
        Some(command) => command.single_word().map(str::to_owned),
        None => properties.text(PARTITIONER).or(Some(KNOWN[0].into())),
    };
    let class = class.unwrap_or_default();
    let partitioner = match (simple(&class), &job.partitioner) {
        ("KeyFieldBasedPartitioner", _) => {
            let spec = match properties.number::<i32>(PARTITION_FIELDS)? {
                Some(..=0) => None,
                Some(fields) => {
                    KeySpec::parse(&format!("-k1,{fields}"), properties.bytes(KEY_SEPARATOR)).ok()
                }
                None => key_spec(properties, PARTITIONER_OPTIONS)?,
            };
            return Ok(Partitioner::Fields(spec));
        }
        ("HashPartitioner", _) => Partitioner::Hash,
        ("TotalOrderPartitioner" | "range", _) => Partitioner::Range,
        (_, Some(command)) if !is_class_name(&class) => {
            Partitioner::Program(Chain::partitioner(command, reducers, properties))
        }
        _ => return Err(unsupported("-partitioner", &class, &KNOWN)),
    };
    for name in
        [PARTITIONER_OPTIONS, PARTITION_FIELDS].into_iter().filter(|name| properties.given(name).is_some())
    {
        warnings.push(format!(
            "{name} has no effect without -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
        ));
    }
    Ok(partitioner)
}
