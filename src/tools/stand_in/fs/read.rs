//! `-cat`, `-text`, `-head` and `-tail`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::Metadata;

use super::arguments::FsArgs;
use super::shell::{BUFFER_SIZE, FsFailure, FsResult, Shell, is_stdout};
use crate::format::codec::Codec;
use crate::format::kind::Schema;
use crate::format::output::OutputFormat;
use crate::format::sequence;
use crate::format::source::Source;
use crate::tools::stand_in::place::{ConfinedPath, Item};

/// What `-head` and `-tail` show.
const EXCERPT_SIZE: u64 = 1024;
const MAX_RECORD: usize = 1 << 30;

pub fn cat(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let mut buffer = Vec::with_capacity(BUFFER_SIZE);
    show_each(shell, args, |shell, _, mut file| {
        // Small files are gathered into one write. The kernel copies the rest of a large one.
        buffer.clear();
        (&mut file).take(BUFFER_SIZE as u64).read_to_end(&mut buffer)?;
        if buffer.len() < BUFFER_SIZE {
            return shell.out.write_all(&buffer);
        }
        if is_stdout(&Metadata::from_file(&file)?) {
            return Err(io::Error::other("Is also the output"));
        }
        shell.out.write_all(&buffer)?;
        io::copy(&mut file, &mut shell.out).map(drop)
    })
}

pub fn head(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, _, file| io::copy(&mut file.take(EXCERPT_SIZE), &mut shell.out).map(drop))
}

pub fn tail(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, _, mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(EXCERPT_SIZE)))?;
        io::copy(&mut file.take(EXCERPT_SIZE), &mut shell.out).map(drop)
    })
}

pub fn text(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    show_each(shell, args, |shell, place, mut file| {
        let mut start = Vec::new();
        (&mut file).take(4).read_to_end(&mut start)?;
        let codec = match start[..] {
            [] => return Ok(()),
            // The version byte tells a SequenceFile from text that starts with the same letters.
            [b'S', b'E', b'Q', ..b'\t'] => return show_records(&file, &mut shell.out),
            [b'O', b'b', b'j', 1] => return Err(io::Error::other("Avro files are not supported")),
            [0x1f, 0x8b, ..] => Some(Codec::Gzip),
            _ => Codec::of_file(place.name().as_bytes())?,
        };
        let mut reader: Box<dyn Read + Send> = Box::new(start.as_slice().chain(file));
        if let Some(codec) = codec {
            reader = codec.reader(reader)?;
        }
        io::copy(&mut reader, &mut shell.out).map(drop)
    })
}

fn show_each(
    shell: &mut Shell,
    args: &FsArgs<'_>,
    mut show: impl FnMut(&mut Shell, &ConfinedPath, File) -> io::Result<()>,
) -> FsResult {
    shell.each_item(args.operands, |shell, Item { place, .. }| {
        show(shell, &place, place.open()?).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe | ErrorKind::StorageFull => FsFailure::Fatal(error),
            _ => place.error(error).into(),
        })
    })
}

fn show_records(source: &dyn Source, out: &mut (impl Write + Send)) -> io::Result<()> {
    let format = OutputFormat::Text { separator: b"\t".to_vec() };
    let mut writer = format.writer(Box::new(out), Schema::TEXT, None, 1)?;
    let read = sequence::read(source, 0..u64::MAX, true, MAX_RECORD, &mut *writer);
    read.and(writer.finish())
}
