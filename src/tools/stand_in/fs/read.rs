//! `-cat`, `-text`, `-head` and `-tail`.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;

use super::arguments::FsArgs;
use super::shell::{BUFFER_SIZE, FsFailure, FsResult, Shell};
use crate::format::codec::Codec;
use crate::format::kind::Schema;
use crate::format::output::OutputFormat;
use crate::format::sequence;
use crate::format::source::Source;
use crate::tools::stand_in::place::Item;

/// What `-head` and `-tail` show.
const EXCERPT_SIZE: u64 = 1024;
const MAX_RECORD: usize = 1 << 30;

pub fn cat(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let mut buffer = Vec::with_capacity(BUFFER_SIZE);
    show_each(shell, args, |shell, item, source| {
        let Some(mut file) = source.file() else {
            return io::copy(&mut source.open(0..u64::MAX)?, &mut shell.out).map(drop);
        };
        // Small files are gathered into one write. The kernel copies the rest of a large one.
        buffer.clear();
        file.take(BUFFER_SIZE as u64).read_to_end(&mut buffer)?;
        if buffer.len() < BUFFER_SIZE {
            return shell.out.write_all(&buffer);
        }
        if item.status.is_stdout() {
            return Err(io::Error::other("Is also the output"));
        }
        shell.out.write_all(&buffer)?;
        io::copy(&mut file, &mut shell.out).map(drop)
    })
}

pub fn head(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, _, source| {
        io::copy(&mut from_start(source, EXCERPT_SIZE)?.take(EXCERPT_SIZE), &mut shell.out).map(drop)
    })
}

pub fn tail(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, item, source| {
        let last = source.open(item.size().saturating_sub(EXCERPT_SIZE)..item.size())?;
        io::copy(&mut last.take(EXCERPT_SIZE), &mut shell.out).map(drop)
    })
}

pub fn text(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, item, source| {
        let (mut stored, mut start) = (from_start(source, u64::MAX)?, Vec::new());
        (&mut stored).take(4).read_to_end(&mut start)?;
        let codec = match start[..] {
            [] => return Ok(()),
            // The version byte tells a SequenceFile from text that starts with the same letters.
            [b'S', b'E', b'Q', ..b'\t'] => return show_records(source, &mut shell.out),
            [b'O', b'b', b'j', 1] => return Err(io::Error::other("Avro files are not supported")),
            [0x1f, 0x8b, ..] => Some(Codec::Gzip),
            _ => Codec::of_file(item.place.name().as_bytes())?,
        };
        let mut reader: Box<dyn Read + Send> = Box::new(start.as_slice().chain(stored));
        if let Some(codec) = codec {
            reader = codec.reader(reader)?;
        }
        io::copy(&mut reader, &mut shell.out).map(drop)
    })
}

/// A local file is read in order, since it may be a pipe.
fn from_start(source: &dyn Source, wanted: u64) -> io::Result<Box<dyn Read + Send + '_>> {
    match source.file() {
        Some(file) => Ok(Box::new(file)),
        None => source.open(0..wanted),
    }
}

fn show_each(
    shell: &mut Shell,
    args: &FsArgs<'_>,
    mut show: impl FnMut(&mut Shell, &Item, &dyn Source) -> io::Result<()>,
) -> FsResult {
    shell.reads_records = true;
    shell.each_item(args.operands, |shell, item| {
        show(shell, &item, &*item.open()?).map_err(|error| failure_to_show(&item, error))
    })
}

/// Blames stdout for what only a write can meet, and `item` for the rest.
pub fn failure_to_show(item: &Item, error: io::Error) -> FsFailure {
    match error.kind() {
        ErrorKind::BrokenPipe | ErrorKind::StorageFull => FsFailure::Fatal(error),
        _ => item.place.error(error).into(),
    }
}

fn show_records(source: &dyn Source, out: &mut (impl Write + Send)) -> io::Result<()> {
    let format = OutputFormat::Text { separator: b"\t".to_vec() };
    let mut writer = format.writer(Box::new(out), Schema::TEXT, None, 1)?;
    let read = sequence::read(source, 0..u64::MAX, sequence::View::Text, MAX_RECORD, &mut *writer);
    read.and(writer.finish())
}
