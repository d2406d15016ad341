//! Hashes of files' contents, remembered under their stamps so that an unchanged file is not read again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use super::key::short_hash;
use crate::messages::error::Error;
use crate::stage::FileStamp;
use crate::sys::{self, sync::lock};

/// A file that is younger may change again and keep its stamp: on any file system, and on one with fine times.
const SURELY_SETTLED: Duration = Duration::from_secs(2);
const SETTLED_WITH_FINE_TIMES: Duration = Duration::from_millis(20);
/// Answers that a run did not need are saved only until there are this many.
const MOST_SAVED: usize = 4096;
const READ_AT_ONCE: u64 = 64 << 20;

/// By the hash of a stamp and a question.
pub type SavedDigests = HashMap<String, String>;

#[derive(Default)]
pub struct Digests {
    saved: SavedDigests,
    /// Those of this run, each with whether a later run may trust it.
    known: Mutex<HashMap<String, (String, bool)>>,
}

impl Digests {
    pub fn new(saved: SavedDigests) -> Self {
        Self { saved, known: Mutex::default() }
    }

    /// What `work_out` says to `question`, about the file at `path` while it has `stamp`.
    pub fn answer<E: From<io::Error>>(
        &self,
        path: &Path,
        stamp: FileStamp,
        question: &str,
        work_out: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        let name = short_hash(blake3::Hasher::new().update(format!("{stamp:?} {question}").as_bytes()));
        if let Some((answer, _)) = lock(&self.known).get(&name) {
            return Ok(answer.clone());
        }
        let age = stamp.changed().elapsed().unwrap_or_default();
        let answer = self.saved.get(&name).cloned().map_or_else(work_out, Ok)?;
        if FileStamp::of(&path.metadata()?) != stamp {
            return Err(io::Error::other("it changed while it was read").into());
        }
        if age > if stamp.has_fine_times() { SETTLED_WITH_FINE_TIMES } else { SURELY_SETTLED } {
            lock(&self.known).insert(name, (answer.clone(), age > SURELY_SETTLED));
        }
        Ok(answer)
    }

    /// Stands for a file's content and run bit. One that cannot be read is known by its stamp.
    pub fn content(&self, path: &Path, stamp: FileStamp) -> io::Result<String> {
        self.answer(path, stamp, "content", || {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&[u8::from(stamp.is_runnable)]);
            match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(of_stamp(stamp)),
                file => {
                    let file = file?;
                    // A signal must not wait for all of a large file.
                    while hasher.count() < hasher.update_reader((&file).take(READ_AT_ONCE))?.count() {
                        if sys::is_asked_to_stop() {
                            return Err(Error::Cancelled.into());
                        }
                    }
                    Ok(short_hash(&hasher))
                }
            }
        })
    }

    pub fn has_news(&self) -> bool {
        lock(&self.known).iter().any(|(name, (_, lasts))| *lasts && !self.saved.contains_key(name))
    }

    pub fn to_save(&self) -> SavedDigests {
        let known = lock(&self.known);
        let lasting = known.iter().filter(|(_, (_, lasts))| *lasts).map(|(name, (answer, _))| (name, answer));
        let earlier = self.saved.iter().take(MOST_SAVED.saturating_sub(known.len()));
        lasting.chain(earlier).map(|(name, answer)| (name.clone(), answer.clone())).collect()
    }
}

/// Stands for a file that is not read. The device is left out, since its number may change with a mount.
pub fn of_stamp(mut stamp: FileStamp) -> String {
    stamp.identity.0 = 0;
    short_hash(blake3::Hasher::new().update(format!("{stamp:?}").as_bytes()))
}

/// Lets only so much be read: small files, until they have cost 64 MiB or there have been about a thousand.
pub struct ReadingBudget(u64);

impl ReadingBudget {
    const LARGEST_FILE: u64 = 4 << 20;
    const COST_OF_OPENING: u64 = 64 << 10;

    pub fn new() -> Self {
        Self(64 << 20)
    }

    pub fn allows(&mut self, length: u64) -> bool {
        let left =
            self.0.checked_sub(length + Self::COST_OF_OPENING).filter(|_| length <= Self::LARGEST_FILE);
        left.inspect(|left| self.0 = *left).is_some()
    }
}
