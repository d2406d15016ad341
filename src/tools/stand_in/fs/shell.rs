//! What the sub-commands share: finding paths, printing, and going on after a failure.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;

use cap_std::fs::Metadata;
use nix::errno::Errno;

use crate::storage::{Address, Scheme, glob};
use crate::tools::stand_in::place::{ConfinedPath, Item, PathError, identity};
use crate::tools::stand_in::root::Root;
use crate::tools::stand_in::status::{FAILED, complain};

pub const BUFFER_SIZE: usize = 128 << 10;

pub type FsResult<T = ()> = Result<T, FsFailure>;

#[derive(Debug, thiserror::Error)]
pub enum FsFailure {
    #[error("{0}")]
    Usage(String),
    /// The command goes on to the next path.
    #[error("{0}")]
    Path(PathError),
    /// The root or stdout cannot be used.
    #[error(transparent)]
    Fatal(#[from] io::Error),
}

impl From<PathError> for FsFailure {
    fn from(error: PathError) -> Self {
        Self::Path(error)
    }
}

pub fn is_stdout(metadata: &Metadata) -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|out| Metadata::from_file(&out.into()));
    stdout.is_ok_and(|stdout| identity(&stdout) == identity(metadata))
}

pub struct Shell {
    name: String,
    root: Root,
    pub out: BufWriter<File>,
    /// The number of paths that have failed.
    pub failures: usize,
    /// Whether a missing path is passed over in silence.
    pub ignores_missing: bool,
}

impl Shell {
    pub fn open(name: &str) -> io::Result<Self> {
        // `io::Stdout` would flush at every line.
        let out = BufWriter::with_capacity(BUFFER_SIZE, io::stdout().as_fd().try_clone_to_owned()?.into());
        Ok(Self { name: name.to_owned(), root: Root::open()?, out, failures: 0, ignores_missing: false })
    }

    /// The exit status. A reader that has seen enough, such as `head`, is no failure.
    pub fn finish(mut self, outcome: FsResult) -> FsResult<u8> {
        match outcome.and_then(|()| Ok(self.out.flush()?)) {
            Err(FsFailure::Fatal(error)) if error.kind() == ErrorKind::BrokenPipe => {}
            outcome => outcome?,
        }
        Ok(if self.failures == 0 { 0 } else { FAILED })
    }

    /// Reports a failure at one path, and passes on any other.
    pub fn carry_on(&mut self, outcome: FsResult) -> FsResult {
        let Err(FsFailure::Path(error)) = outcome else { return outcome };
        self.failures += 1;
        // This keeps the two streams in order. If it fails, so will the next write.
        let _ = self.out.flush();
        complain(FAILED, format_args!("{}: {error}", self.name));
        Ok(())
    }

    pub fn print(&mut self, parts: &[&[u8]]) -> FsResult {
        parts.iter().try_for_each(|part| self.out.write_all(part))?;
        Ok(self.out.write_all(b"\n")?)
    }

    /// The place that `path` names with no globbing, local unless it has a scheme.
    pub fn local(&self, path: &[u8]) -> Result<ConfinedPath, PathError> {
        self.root.place(Address::parse(path, Scheme::File))
    }

    /// The matches of a glob, of which there must be some, or the one place that a plain path names.
    pub fn places(&self, path: &[u8]) -> Result<Vec<ConfinedPath>, PathError> {
        let address = Address::parse(path, Scheme::Hdfs);
        let mut places = self.root.candidates(address)?;
        if glob::is_pattern(address.path) {
            places.retain(|place| !matches!(place.find(), Ok(None)));
        }
        if places.is_empty() { Err(PathError::new(path, Errno::ENOENT)) } else { Ok(places) }
    }

    /// Acts on each place of each path, whether it exists or not.
    pub fn each_place(
        &mut self,
        paths: &[&[u8]],
        mut act: impl FnMut(&ConfinedPath) -> FsResult,
    ) -> FsResult {
        paths.iter().try_for_each(|path| match self.places(path) {
            Ok(places) => places.iter().try_for_each(|place| self.carry_on(act(place))),
            Err(error) => self.carry_on(Err(error.into())),
        })
    }

    /// Acts on each item that the globs match.
    pub fn each_item(
        &mut self,
        globs: &[&[u8]],
        mut act: impl FnMut(&mut Self, Item) -> FsResult,
    ) -> FsResult {
        globs.iter().try_for_each(|glob| {
            let places = match self.root.candidates(Address::parse(glob, Scheme::Hdfs)) {
                Ok(places) => places,
                Err(error) => return self.carry_on(Err(error.into())),
            };
            let mut has_matched = false;
            for place in &places {
                let outcome = match place.item() {
                    Ok(item) => act(self, item),
                    Err(error) if error.is_missing() => continue,
                    Err(error) => Err(error.into()),
                };
                has_matched = true;
                self.carry_on(outcome)?;
            }
            if has_matched || self.ignores_missing {
                return Ok(());
            }
            self.carry_on(Err(PathError::new(glob, Errno::ENOENT).into()))
        })
    }

    /// Acts on `item` and then on all that is below it, where links are passed over.
    pub fn walk(&mut self, top: &Item, act: &mut impl FnMut(&Item) -> FsResult) -> FsResult {
        top.walk(&mut |found| match found {
            Ok(item) if item.is_link && item.place.path() != top.place.path() => Ok(false),
            Ok(item) => self.carry_on(act(item)).map(|()| true),
            Err(error) => self.carry_on(Err(error.into())).map(|()| false),
        })
    }
}
