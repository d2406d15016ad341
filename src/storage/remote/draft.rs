//! An output that is being made, as tasks on any host know it.

use serde::{Deserialize, Serialize};

/// Each draft has a hidden folder beside its output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// The output's path in its store.
    pub output: String,
    /// The name of the hidden folder, which no other draft has.
    pub name: String,
}

impl Draft {
    /// The path of the folder that holds the output, with no slash at its end.
    pub fn parent(&self) -> &str {
        self.output.rsplit_once('/').unwrap_or_default().0
    }

    /// The path of the hidden folder.
    pub fn folder(&self) -> String {
        format!("{}/{}", self.parent(), self.name)
    }
}

/// A file that is whole in the store and not yet to be seen. It is good only for the draft that it was sent to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// Its relative path in the output.
    pub name: String,
    pub length: u64,
    /// Where it waits: the id of its upload on S3, and its path on HDFS.
    pub place: String,
    /// On S3, the ETag of each piece.
    pub pieces: Vec<String>,
}
