//! What the sub-commands share: finding paths, printing, and going on after a failure.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;

use nix::errno::Errno;

use super::draft::Drafts;
use crate::engine::commit::SKIPPED_FILE;
use crate::storage::{Address, Scheme, glob};
use crate::tools::stand_in::namespace::Namespace;
use crate::tools::stand_in::path_error::{PathError, PathResult};
use crate::tools::stand_in::place::{FsPath, Item};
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

pub struct Shell {
    name: String,
    pub namespace: Namespace,
    pub drafts: Drafts,
    pub out: BufWriter<File>,
    /// The number of paths that have failed.
    pub failures: usize,
    /// Whether a missing path is passed over in silence.
    pub ignores_missing: bool,
    /// Whether files are read for their records, so that a wildcard leaves out the lines that a job skipped.
    pub reads_records: bool,
}

impl Shell {
    pub fn open(name: &str, namespace: Namespace) -> io::Result<Self> {
        // `io::Stdout` would flush at every line.
        let out = BufWriter::with_capacity(BUFFER_SIZE, io::stdout().as_fd().try_clone_to_owned()?.into());
        Ok(Self {
            name: name.to_owned(),
            namespace,
            drafts: Drafts::default(),
            out,
            failures: 0,
            ignores_missing: false,
            reads_records: false,
        })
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
    pub fn local(&self, path: &[u8]) -> PathResult<FsPath> {
        self.namespace.place(Address::parse(path, Scheme::File))
    }

    /// The matches of a glob, of which there must be some, or the one place that a plain path names.
    pub fn places(&self, path: &[u8]) -> PathResult<Vec<FsPath>> {
        let mut places = self.namespace.candidates(path)?;
        if glob::is_pattern(path) {
            places.retain(|place| !matches!(place.find(), Ok(None)));
        }
        if places.is_empty() { Err(PathError::new(path, Errno::ENOENT)) } else { Ok(places) }
    }

    /// Acts on each place of each path, whether it exists or not.
    pub fn each_place(
        &mut self,
        paths: &[&[u8]],
        mut act: impl FnMut(&mut Self, &FsPath) -> FsResult,
    ) -> FsResult {
        for path in paths {
            let places = self.places(path);
            for place in self.or_report(places)?.unwrap_or_default() {
                let outcome = act(self, &place);
                self.carry_on(outcome)?;
            }
        }
        Ok(())
    }

    /// Acts on each item that the globs match.
    pub fn each_item(
        &mut self,
        globs: &[&[u8]],
        mut act: impl FnMut(&mut Self, Item) -> FsResult,
    ) -> FsResult {
        for glob in globs {
            let places = self.namespace.candidates(glob);
            let Some(mut places) = self.or_report(places)? else { continue };
            let last_name = glob.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty());
            if self.reads_records && matches!(last_name, Some([b'*' | b'?' | b'[', ..])) {
                places.retain(|place| place.name() != SKIPPED_FILE);
            }
            let mut has_matched = false;
            for place in places {
                let outcome = match place.find() {
                    Ok(Some(item)) => act(self, item),
                    Ok(None) => continue,
                    Err(error) => Err(error.into()),
                };
                has_matched = true;
                self.carry_on(outcome)?;
            }
            if !has_matched && !self.ignores_missing {
                self.carry_on(Err(PathError::new(glob, Errno::ENOENT).into()))?;
            }
        }
        Ok(())
    }

    /// All the items that the globs match.
    pub fn items(&mut self, globs: &[&[u8]]) -> FsResult<Vec<Item>> {
        let mut items = Vec::new();
        self.each_item(globs, |_, item| {
            items.push(item);
            Ok(())
        })?;
        Ok(items)
    }

    /// The files that the globs match, and those directly in the folders that they match.
    pub fn record_files(&mut self, globs: &[&[u8]]) -> FsResult<Vec<Item>> {
        self.reads_records = true;
        let mut files = Vec::new();
        for item in self.items(globs)? {
            if item.is_dir() {
                let children = item.place.children()?.into_iter();
                files.extend(children.filter(|child| !child.is_dir() && child.place.name() != SKIPPED_FILE));
            } else {
                files.push(item);
            }
        }
        Ok(files)
    }

    /// What was `found`, or none once its failure has been reported.
    pub fn or_report<T>(&mut self, found: PathResult<T>) -> FsResult<Option<T>> {
        match found {
            Ok(found) => Ok(Some(found)),
            Err(error) => self.carry_on(Err(error.into())).map(|()| None),
        }
    }

    /// Acts on `top` and then on all that is below it, where links are passed over.
    pub fn walk(&mut self, top: &Item, act: &mut impl FnMut(&Item) -> FsResult) -> FsResult {
        top.walk(&mut |found| match found {
            Ok(item) if item.is_link && item.place.path() != top.place.path() => Ok(false),
            Ok(item) => self.carry_on(act(item)).map(|()| true),
            Err(error) => self.carry_on(Err(error.into())).map(|()| false),
        })
    }
}
