//! A job's input as files and splits, which is all that can be known of a job without running it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::piece::{InputFile, Split};
use super::reading::Reading;
use super::splits::{split_files, split_size};
use crate::format::kind::{Kind, Schema};
use crate::job::{Inputs, Order, Partitioner, Settings};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Location, Stdin, Stores};

pub enum Splits {
    Known(Vec<Split>),
    /// They are cut from stdin as it arrives.
    Piped,
}

impl Splits {
    /// Their stored bytes, unless they are yet to arrive.
    pub fn length(&self) -> Option<u64> {
        if let Self::Known(splits) = self { Some(splits.iter().map(Split::length).sum()) } else { None }
    }
}

/// Whether stdin and the named pipes among the inputs may be read, which can be done only once.
#[derive(Clone, Copy)]
pub enum Streams<'a> {
    Read(&'a CancellationToken),
    Spare,
}

pub struct Plan {
    pub reading: Reading,
    pub inputs: Inputs,
    pub splits: Splits,
    pub split_size: u64,
    pub input_schema: Schema,
}

impl Plan {
    pub fn new(
        settings: Arc<Settings>,
        stores: Arc<Stores>,
        mut inputs: Inputs,
        streams: Streams<'_>,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for file in &mut inputs.files {
            let action = || format!("cannot read {}", settings.paths.show(&file.location));
            match (file.is_stream, streams) {
                (false, _) => {
                    let stamp = file.stamp().context(action)?;
                    file.length = stamp.length();
                    files.push((InputFile::Stored(file.location.clone(), stamp), file.length));
                }
                (true, Streams::Read(cancel)) => {
                    let copy = settings.streams.plain(file.location.path(), cancel).context(action)?;
                    file.length = copy.metadata()?.len();
                    files.push((
                        InputFile::Saved { name: Some(file.location.clone()), copy: Location::local(copy) },
                        file.length,
                    ));
                }
                (true, Streams::Spare) => {}
            }
        }
        let stdin = match streams {
            Streams::Read(cancel) if settings.job.input.is_empty() => {
                Some(Arc::new(Stdin::open(cancel.clone())?))
            }
            _ => None,
        };
        let reading = Reading { settings, stores, stdin };
        let settings = &reading.settings;
        if let Some(stdin) = &reading.stdin
            && (stdin.length().is_some() || !is_cut_on_arrival(&reading, stdin)?)
        {
            files.push((InputFile::Stdin, stdin.fill_to(u64::MAX)?));
        }
        let is_piped = settings.job.input.is_empty() && files.is_empty();
        let bytes = files.iter().map(|(_, length)| length).sum();
        let split_size = if is_piped { settings.split_size } else { split_size(settings, bytes) };
        let (known, mut schema) = split_files(&reading, files, split_size)?;
        if let Some(stdin) = reading.stdin.as_ref().filter(|_| is_piped) {
            schema = Some(reading.about(&InputFile::Stdin, || settings.reader.schema(&**stdin))?);
        }
        let input_schema = schema.unwrap_or(Schema::TEXT);
        check_types(settings, settings.map.output(input_schema))?;
        let splits = if is_piped { Splits::Piped } else { Splits::Known(known) };
        Ok(Self { reading, inputs, splits, split_size, input_schema })
    }

    /// The number of splits, unless they are yet to arrive.
    pub fn maps(&self) -> Option<usize> {
        if let Splits::Known(splits) = &self.splits { Some(splits.len()) } else { None }
    }
}

/// Whether a pipe's splits can be known before its end.
fn is_cut_on_arrival(reading: &Reading, stdin: &Stdin) -> Result<bool> {
    let settings = &reading.settings;
    if settings.combine_files || settings.wanted_maps.is_some() {
        return Ok(false);
    }
    reading
        .named(&InputFile::Stdin, stdin, |named| settings.reader.splits_anywhere(named, settings.split_size))
}

/// Refuses steps that cannot take the types that the mapper gives.
fn check_types(settings: &Settings, mapped: Schema) -> Result<()> {
    let is_binary = |kind| matches!(kind, Kind::Bytes | Kind::Typed);
    let differs = |one, other| one != other && (is_binary(one) || is_binary(other));
    let by_fields =
        matches!(settings.order, Order::Fields(_)) || matches!(settings.partitioner, Partitioner::Fields(_));
    if settings.reducers > 0 && by_fields && is_binary(mapped.key) {
        return Err(Error::refused(
            "KeyFieldBasedComparator and KeyFieldBasedPartitioner need text keys, and this job's are binary",
        ));
    }
    match settings.combine.as_ref().map(|chain| chain.output(mapped)) {
        Some(combined) if differs(combined.key, mapped.key) || differs(combined.value, mapped.value) => {
            Err(Error::refused(
                "the combiner must write what the mapper writes; set stream.reduce.output to match stream.map.output",
            ))
        }
        _ => Ok(()),
    }
}
