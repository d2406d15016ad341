//! What a traced process is about to do with a path.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Touch {
    /// It opens it for reading, or asks about it.
    Read,
    /// The same, without following a link at its end.
    ReadLink,
    Run,
    List,
    /// It writes to it, and leaves what is there.
    Append,
    /// It empties, replaces or removes it.
    Replace,
    /// It makes it, unless something is there.
    Make,
}

/// Is told while the process waits, so it sees each path as the call will.
pub trait Watcher {
    fn touch(&mut self, touch: Touch, path: &Path);

    /// From now on the process may use files unseen.
    fn lose_sight(&mut self);
}
