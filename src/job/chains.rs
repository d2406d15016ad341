//! A job's stages, as the three chains that run them, and the protocols at their ends.

use super::command::CommandLine;
use super::flags::Job;
use super::properties::Properties;
use crate::format::binary::Binary;
use crate::format::kind::{Kind, Schema};
use crate::format::lines::{Cut, FieldCut};
use crate::job::builtin::{Builtin, Role};
use crate::messages::error::{Error, Result};

/// How records are written to a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Key, this separator, value, LF.
    Pairs(Vec<u8>),
    /// The same for [exact](crate::format::exact) records.
    Lines(Vec<u8>),
    Values,
    Keys,
    Binary(Binary),
}

/// How a process's output is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decoding {
    Fields(FieldCut),
    /// Each line is a key, with an empty value of this type.
    Keys(Kind),
    Binary(Binary),
}

impl Decoding {
    pub fn schema(&self) -> Schema {
        match self {
            Self::Fields(_) => Schema::TEXT,
            Self::Keys(value) => Schema { key: Kind::Text, value: *value },
            Self::Binary(binary) => Schema { key: binary.kind(), value: binary.kind() },
        }
    }

    pub fn cut(&self) -> Cut<'_> {
        match self {
            Self::Fields(cut) => Cut::Fields(cut),
            _ => Cut::WholeKey,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Process,
    /// `-mapper NONE`: what a process would read is taken as what it printed.
    Echo,
    Builtin(Builtin),
}

#[derive(Clone, Debug)]
pub struct Link {
    /// Such as `reducer` or `mapper 2 of 3`.
    pub stage: String,
    pub command: CommandLine,
    pub step: Step,
}

/// Stages that feed one another. Neighbouring processes are joined by a pipe. With no links, records pass as they are.
#[derive(Clone, Debug)]
pub struct Chain {
    pub links: Vec<Link>,
    /// For the first link.
    pub encoding: Encoding,
    pub decoding: Decoding,
    /// Its lines keep their CRs, and become [exact](crate::format::exact) records.
    pub is_exact: bool,
}

impl Chain {
    pub(super) fn map(
        job: &Job,
        properties: &Properties,
        hides_keys: bool,
        default: Option<&str>,
    ) -> Result<Self> {
        let mut commands = job.mapper.clone();
        if commands.is_empty() {
            commands.extend(
                class(properties, "mapper").or_else(|| CommandLine::from_words(default.map(Into::into))),
            );
        }
        let mut encoding = encoding(properties, "map")?;
        if matches!(encoding, Encoding::Pairs(_))
            && properties.flag("stream.map.input.ignoreKey").unwrap_or(hides_keys)
        {
            encoding = Encoding::Values;
        }
        let links = match &commands[..] {
            [only] if only.is_none() => {
                vec![Link { stage: "mapper".into(), command: only.clone(), step: Step::Echo }]
            }
            chain if chain.iter().any(CommandLine::is_none) => {
                return Err(Error::refused("-mapper NONE cannot be part of a chain; leave it out"));
            }
            chain => links("mapper", chain, Role::Mapper, properties)?,
        };
        Ok(Self { links, encoding, decoding: decoding(properties, "map")?, is_exact: job.keeps_lines() })
    }

    /// The combiner's chain, if the job has one, and the reducer's.
    pub(super) fn combine_and_reduce(job: &Job, properties: &Properties) -> Result<(Option<Self>, Self)> {
        let command = |given: &Option<CommandLine>, stage| {
            given.clone().or_else(|| class(properties, stage)).filter(|command| !command.is_none())
        };
        let mut reducers =
            links("reducer", command(&job.reducer, "reducer").as_slice(), Role::Reducer, properties)?;
        let mut combiners =
            links("combiner", command(&job.combiner, "combiner").as_slice(), Role::Combiner, properties)?;
        if let Some(Link { step: Step::Builtin(reducer), command, .. }) = reducers.first()
            && let Some(own) = reducer.combiner()
        {
            combiners =
                vec![Link { stage: "combiner".into(), command: command.clone(), step: Step::Builtin(own) }];
        }
        reducers.extend(links("postmapper", &job.postmapper, Role::Mapper, properties)?);
        let (decoding, is_exact) = (decoding(properties, "reduce")?, job.keeps_lines());
        let encoding = match encoding(properties, "reduce")? {
            Encoding::Pairs(separator) if is_exact => Encoding::Lines(separator),
            other => other,
        };
        let chain = |links| Self { links, encoding: encoding.clone(), decoding: decoding.clone(), is_exact };
        Ok((Some(chain(combiners)).filter(|chain| !chain.links.is_empty()), chain(reducers)))
    }

    pub(super) fn partitioner(command: &CommandLine, reducers: usize, properties: &Properties) -> Self {
        let mut command = command.clone();
        command.args.push(reducers.to_string().into());
        Self {
            links: vec![Link { stage: "partitioner".into(), command, step: Step::Process }],
            encoding: Encoding::Pairs(properties.bytes("stream.map.output.field.separator").into()),
            decoding: Decoding::Keys(Kind::Null),
            is_exact: false,
        }
    }

    pub(super) fn decoder(command: &CommandLine) -> Self {
        Self {
            links: vec![Link { stage: "decoder".into(), command: command.clone(), step: Step::Process }],
            encoding: Encoding::Binary(Binary::Stream),
            decoding: Decoding::Binary(Binary::Stream),
            is_exact: false,
        }
    }

    /// The separator at which the last link's lines are cut, if it prints lines.
    pub(super) fn printed_separator(&self) -> Option<&[u8]> {
        match (&self.links.last()?.step, &self.decoding) {
            (Step::Process | Step::Echo, Decoding::Fields(cut)) => Some(&cut.separator),
            _ => None,
        }
    }

    /// The types of what the chain gives for `input`.
    pub fn output(&self, input: Schema) -> Schema {
        self.links.iter().fold(input, |schema, link| match &link.step {
            Step::Process | Step::Echo => self.decoding.schema(),
            Step::Builtin(builtin) => builtin.output(schema),
        })
    }

    /// Whether the keys of `input` can have any effect.
    pub fn reads_keys(&self, input: Schema) -> bool {
        match self.links.first().map(|link| &link.step) {
            Some(Step::Process | Step::Echo) => self.encoding != Encoding::Values,
            Some(Step::Builtin(builtin)) => builtin.reads_keys(input),
            None => true,
        }
    }

    /// Whether its records are turned into bytes and back, so that their types no longer matter.
    pub fn is_streamed(&self) -> bool {
        self.links.iter().any(|link| !matches!(link.step, Step::Builtin(_)))
    }

    pub fn processes(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| matches!(link.step, Step::Process))
    }
}

fn class(properties: &Properties, stage: &str) -> Option<CommandLine> {
    CommandLine::from_words(properties.text(&format!("mapred.{stage}.class")).map(Into::into))
}

fn links(stage: &str, commands: &[CommandLine], role: Role, properties: &Properties) -> Result<Vec<Link>> {
    let property = |name: &str| properties.given(name).map(Vec::from);
    let mut links = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let stage = if commands.len() == 1 {
            stage.into()
        } else {
            format!("{stage} {} of {}", index + 1, commands.len())
        };
        let step = match command.single_word().and_then(|name| Builtin::find(name, role, &property)) {
            Some(Ok(builtin)) if builtin.is_identity() => continue,
            Some(Ok(builtin)) => Step::Builtin(builtin),
            Some(Err(cause)) => return Err(Error::refused(format!("{stage} {command}: {cause}"))),
            None => Step::Process,
        };
        links.push(Link { stage, command: command.clone(), step });
    }
    Ok(links)
}

#[derive(Clone, Copy)]
enum Protocol {
    Text,
    KeyOnly,
    Binary(Binary),
}

fn protocol(properties: &Properties, name: &str) -> Result<Protocol> {
    let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
        "text" => Ok(Protocol::Text),
        "keyonlytext" => Ok(Protocol::KeyOnly),
        "rawbytes" => Ok(Protocol::Binary(Binary::Raw)),
        "typedbytes" => Ok(Protocol::Binary(Binary::Typed)),
        _ => Err("expected text, keyonlytext, rawbytes or typedbytes (as for -io)".into()),
    };
    Ok(properties.parsed(name, parse)?.unwrap_or(Protocol::Text))
}

fn encoding(properties: &Properties, side: &str) -> Result<Encoding> {
    Ok(match protocol(properties, &format!("stream.{side}.input"))? {
        Protocol::Text => {
            Encoding::Pairs(properties.bytes(&format!("stream.{side}.input.field.separator")).into())
        }
        Protocol::KeyOnly => Encoding::Keys,
        Protocol::Binary(binary) => Encoding::Binary(binary),
    })
}

fn decoding(properties: &Properties, side: &str) -> Result<Decoding> {
    let separator = properties.bytes(&format!("stream.{side}.output.field.separator")).to_vec();
    // Hadoop always looks for the first separator.
    let key_fields = properties.number::<i32>(&format!("stream.num.{side}.output.key.fields"))?;
    let key_fields = key_fields.unwrap_or(1).max(1) as usize;
    Ok(match protocol(properties, &format!("stream.{side}.output"))? {
        // No line holds such a separator.
        Protocol::Text if separator.contains(&b'\n') => Decoding::Keys(Kind::Text),
        Protocol::Text => Decoding::Fields(FieldCut { separator, key_fields }),
        Protocol::KeyOnly => Decoding::Keys(Kind::Null),
        Protocol::Binary(binary) => Decoding::Binary(binary),
    })
}
