//! What an element tells the submitter: lines that it appends to a file of its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::queue::Offer;
use crate::engine::TaskOutcome;
use crate::messages::error::Error;
use crate::messages::events::Event;

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// On this node.
    Began(String),
    /// It has nothing else to say.
    Alive,
    Event(Event),
    /// The task has succeeded, and its files are whole.
    Done(Offer, Box<TaskOutcome>),
    /// The task has failed, and has attempts left.
    Retry(Offer),
    /// A task has failed for good.
    Failed(Error),
    /// The element stops for a reason that may be its node's.
    Unfit(Error),
    /// No task is left for it.
    Left,
}

impl Entry {
    pub fn is_failure(&self) -> bool {
        matches!(
            self,
            Self::Event(Event::TaskFailed { .. }) | Self::Retry(_) | Self::Failed(_) | Self::Unfit(_)
        )
    }

    pub fn is_last(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unfit(_) | Self::Left)
    }
}

pub fn append(mut journal: &File, entries: &[Entry]) -> io::Result<()> {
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
