//! Messages that name paths in the root, as they would read on HDFS.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::root::Root;
use crate::storage::glob;

impl Root {
    /// `message`, with each path below the root spelt as on HDFS.
    pub fn respell(&self, message: &str) -> String {
        let root = self.path().as_os_str().as_bytes();
        let message = strip_root(message, &String::from_utf8_lossy(&glob::escape(root)));
        let message = strip_root(&message, &String::from_utf8_lossy(root));
        // The engine shortens the paths below the working directory, which is often the home folder.
        match std::env::current_dir().ok().and_then(|dir| self.path().strip_prefix(dir).ok()) {
            Some(short) if short != Path::new("") => message.replace(&format!(" {}/", short.display()), " /"),
            _ => message,
        }
    }
}

fn strip_root(message: &str, root: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || "-_".contains(character);
    let mut stripped = String::new();
    let mut copied = 0;
    for (start, _) in message.match_indices(root) {
        let (before, after) = (&message[copied..start], &message[start + root.len()..]);
        // A longer local path may merely contain the root's spelling.
        let is_whole = !message[..start].ends_with(is_in_name)
            && !after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name);
        if !is_whole {
            continue;
        }
        match before.strip_suffix("file://").or_else(|| before.strip_suffix("file:")) {
            Some(before) => stripped.extend([before, "hdfs://"]),
            None => stripped.push_str(before),
        }
        if !after.starts_with('/') {
            stripped.push('/');
        }
        copied = start + root.len();
    }
    stripped + &message[copied..]
}
