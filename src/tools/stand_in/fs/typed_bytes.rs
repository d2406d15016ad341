//! `loadtb` and `dumptb`: typed bytes from stdin into a SequenceFile, and from files to stdout.

use std::fs::File;
use std::io::{self, Read, Write};

use nix::errno::Errno;

use super::arguments::FsArgs;
use super::read::failure_to_show;
use super::shell::{BUFFER_SIZE, FsResult, Shell};
use super::write::write_file;
use crate::format::binary::Binary;
use crate::format::input::NamedSource;
use crate::format::kind::{Kind, Schema};
use crate::format::output::OutputFormat;
use crate::format::record::{RecordSink, malformed};
use crate::format::sequence::Compression;
use crate::job::{Job, Settings};

const MAX_PAIR: usize = 1 << 30;

pub fn load(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let target = shell.namespace.literal(args.operands[0])?;
    if target.find()?.is_some() {
        return Err(target.error(Errno::EEXIST).into());
    }
    target.create_parents()?;
    write_file(shell, &target, None, &[], |file| Ok(store_stdin(file).map_err(|error| target.error(error))?))
}

fn store_stdin(file: &mut File) -> io::Result<()> {
    let format = OutputFormat::Sequence { compression: Compression::None };
    let mut writer =
        format.writer(Box::new(file), Schema { key: Kind::Typed, value: Kind::Typed }, None, 1)?;
    let (mut pending, mut offset) = (Vec::new(), 0);
    // An unfinished pair is decoded again, so the bytes double each time.
    loop {
        let wanted = pending.len().max(BUFFER_SIZE) as u64;
        if io::stdin().lock().take(wanted).read_to_end(&mut pending)? == 0 {
            break;
        }
        let (used, _) = Binary::Typed.decode(&pending, &mut *writer)?;
        pending.drain(..used);
        offset += used;
        if pending.len() >= MAX_PAIR {
            return Err(malformed(format!("the pair at byte {offset} of stdin is over the limit of 1 GiB")));
        }
    }
    if !pending.is_empty() {
        return Err(malformed(format!("stdin ends inside the pair that starts at byte {offset}")));
    }
    writer.finish()
}

/// A SequenceFile gives its pairs, and a text file each line after its offset.
pub fn dump(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let job = Job {
        inputformat: Some("AutoInputFormat".into()),
        max_record: Some(MAX_PAIR as u64),
        ..Job::default()
    };
    let reader = Settings::of(&job).map_err(io::Error::from)?.reader;
    for file in shell.record_files(args.operands)?.iter().filter(|file| file.size() > 0) {
        let source = file.open()?;
        let mut dump = || {
            let mut sink =
                TypedPairs { schema: reader.schema(&*source)?, pair: Vec::new(), out: &mut shell.out };
            reader.read(NamedSource::new(&*source, file.place.name()), 0..u64::MAX, &mut sink)
        };
        dump().map_err(|error| failure_to_show(file, error))?;
    }
    Ok(())
}

struct TypedPairs<'a> {
    schema: Schema,
    pair: Vec<u8>,
    out: &'a mut dyn Write,
}

impl RecordSink for TypedPairs<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.pair.clear();
        Binary::Typed.encode(self.schema, key, value, &mut self.pair)?;
        self.out.write_all(&self.pair)
    }
}
