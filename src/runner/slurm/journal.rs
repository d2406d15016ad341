//! What an element tells the coordinator: lines that it appends to a file of its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engine::TaskOutcome;
use crate::messages::error::Error;
use crate::messages::events::Event;

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    Event(Event),
    /// The element's next task has succeeded, and its files are whole.
    Done(Box<TaskOutcome>),
    /// The element has stopped for a reason that another element would meet too.
    Failed(Error),
}

pub fn append(mut journal: &File, entries: &[Entry]) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let mut text = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut text, entry)?;
        text.push(b'\n');
    }
    journal.write_all(&text)?;
    journal.sync_data()
}

/// The whole entries from `offset` on, which moves past them. NFS shows new bytes only after a new open.
pub fn read(path: &Path, offset: &mut u64) -> io::Result<Vec<Entry>> {
    let mut journal = BufReader::new(File::open(path)?);
    journal.seek(SeekFrom::Start(*offset))?;
    let (mut entries, mut line) = (Vec::new(), Vec::new());
    // NFS may also show zeros for bytes that are still on their way.
    while journal.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") && !line.contains(&0) {
        entries.push(serde_json::from_slice(&line)?);
        *offset += line.len() as u64;
        line.clear();
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_once_and_only_when_whole() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        append(file.as_file(), &[Entry::Event(Event::JobStarted)]).unwrap();
        file.write_all(br#"{"Failed":"#).unwrap();
        let mut offset = 0;
        assert!(matches!(read(file.path(), &mut offset).unwrap()[..], [Entry::Event(_)]));
        assert!(read(file.path(), &mut offset).unwrap().is_empty());
        file.write_all(b"\"Cancelled\"}\n").unwrap();
        assert!(matches!(read(file.path(), &mut offset).unwrap()[..], [Entry::Failed(Error::Cancelled)]));
    }
}
