//! What the phases of one job share, in the process that submits them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::folder::Folder;
use super::options::Slurm;
use crate::engine::Shelf;

pub struct Submitter {
    /// Under `-resume`.
    pub shelf: Option<Shelf>,
    pub slurm: Slurm,
    pub folder: Folder,
    /// An element whose journal has not grown for so long is frozen.
    pub longest_silence: Duration,
    /// The most elements at once. It shrinks if Slurm refuses so many.
    pub width: usize,
    pub batches: usize,
    /// Whether Slurm has taken a batch, which shows that the user's options are right.
    pub was_accepted: bool,
    /// New elements are kept off these nodes.
    pub bad_nodes: BTreeSet<String>,
}
