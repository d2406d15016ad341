//! The key of the hashes that stand for settings and variables.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

const KEY_FILE: &str = "key";

/// Random, and known only to the user, so that no guess at a secret can be tried against what is stored.
/// With any other key, nothing that was stored holds.
#[derive(Clone, Copy, Default)]
pub struct HashKey([u8; blake3::KEY_LEN]);

impl HashKey {
    pub fn read(folder: &Path) -> Option<Self> {
        fs::read(folder.join(KEY_FILE)).ok()?.try_into().ok().map(Self)
    }

    /// Makes one if there is none.
    pub fn of_folder(folder: &Path) -> io::Result<Self> {
        if let Some(key) = Self::read(folder) {
            return Ok(key);
        }
        let (mut key, mut file) = (Self::default(), tempfile::NamedTempFile::new_in(folder)?);
        File::open("/dev/urandom")?.read_exact(&mut key.0)?;
        file.write_all(&key.0)?;
        match file.persist_noclobber(folder.join(KEY_FILE)) {
            // Another job was first, or the file is damaged.
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => match Self::read(folder) {
                Some(key) => return Ok(key),
                None => refused.file.persist(folder.join(KEY_FILE))?,
            },
            persisted => persisted?,
        };
        Ok(key)
    }

    pub fn is_its_file(path: &Path) -> bool {
        path.ends_with(KEY_FILE)
    }

    pub fn hash<P: AsRef<[u8]>>(&self, parts: impl IntoIterator<Item = P>) -> String {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
        }
        short_hash(&hasher)
    }
}

/// 128 bits of it.
pub fn short_hash(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].into()
}
