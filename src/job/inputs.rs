//! From `-input` values to files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::settings::Settings;
use super::table_logs::{logged_table, table_root};
use crate::format::input::{InputFormat, is_column_folder};
use crate::messages::error::{Context, Error, Result, did_you_mean};
use crate::storage::glob::{self, NamePattern};
use crate::storage::{Listed, Location, Stores};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

/// What a job reads.
#[derive(Default)]
pub struct Inputs {
    /// In the order of their paths. A file named twice is there twice.
    pub files: Vec<Listed>,
    /// The folders that were named, even if they hold nothing.
    pub folders: Vec<Location>,
}

pub fn list_inputs(settings: &Settings, stores: &Stores) -> Result<Inputs> {
    let filter = settings.job.input_filter.as_ref().map(|pattern| NamePattern::new(pattern.as_bytes()));
    let mut lister = Lister {
        settings,
        stores,
        recursive: settings.properties.is_on(RECURSIVE),
        ignore_subfolders: settings.properties.is_on(IGNORE_SUBFOLDERS),
        filter: filter.transpose().context(|| "-inputFilter".into())?,
        inputs: Inputs::default(),
        filtered: 0,
        vetted: HashSet::new(),
    };
    for list in &settings.job.input {
        let matches = glob::split_list(list.as_bytes()).into_iter().map(|pattern| lister.matches(pattern));
        // A comma may also be part of a name.
        let found = match matches.collect::<Result<Vec<_>>>() {
            Err(error) if list.as_bytes().contains(&b',') => {
                lister.matches(list.as_bytes()).map_err(|_| error)?
            }
            found => found?.concat(),
        };
        for entry in found {
            lister.refuse_logged_table(&entry)?;
            if entry.is_dir {
                lister.add_folder(&entry.location)?;
                lister.inputs.folders.push(entry.location);
            } else {
                lister.add_file(entry);
            }
        }
    }
    if let Some(filter) = &settings.job.input_filter
        && lister.inputs.files.is_empty()
    {
        return Err(Error::refused(format!(
            "-inputFilter {} matches no file, of the {} in the input",
            filter.display(),
            lister.filtered
        )));
    }
    if settings.reader.heeds_marks {
        stores
            .check_finished(&lister.inputs.files, &lister.inputs.folders)
            .context(|| "cannot read the input".into())?;
    }
    lister.inputs.files.sort_by(|one, other| one.location.cmp(&other.location));
    Ok(lister.inputs)
}

/// Whether a job leaves this name out of its input.
pub fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_bytes(), [b'_' | b'.', ..])
}

struct Lister<'a> {
    settings: &'a Settings,
    stores: &'a Stores,
    recursive: bool,
    ignore_subfolders: bool,
    filter: Option<NamePattern>,
    inputs: Inputs,
    /// How many files the filter has left out.
    filtered: usize,
    /// The folders that are known to be no part of a table with a log.
    vetted: HashSet<PathBuf>,
}

impl Lister<'_> {
    fn matches(&self, text: &[u8]) -> Result<Vec<Listed>> {
        let shown = String::from_utf8_lossy(text);
        let (base, pattern) = self.settings.paths.split(text)?;
        let mut found = self.stores.glob(&base, pattern).context(|| format!("cannot list -input {shown}"))?;
        let any_exists = !found.is_empty();
        let typed = Path::new(OsStr::from_bytes(pattern));
        // `-input .` is fine whatever the working directory is called.
        found.retain(|entry| typed.file_name().is_none() || !is_hidden(entry.location.file_name()));
        if !found.is_empty() {
            return Ok(found);
        }
        let cause = if any_exists {
            "gives no input: names that start with _ or . are skipped, as in Hadoop; rename it, or read it from stdin".into()
        } else if pattern == b"-" {
            "does not exist; to read stdin, leave out -input".into()
        } else if glob::is_pattern(pattern) {
            "matches no file".into()
        } else {
            let missing = base.join(typed);
            let neighbours =
                missing.as_local().and_then(|path| path.parent()?.read_dir().ok()).into_iter().flatten();
            let names = neighbours.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
            format!("does not exist{}", did_you_mean(&missing.file_name().to_string_lossy(), names))
        };
        Err(Error::refused(format!("-input {shown} {cause}")))
    }

    fn add_folder(&mut self, folder: &Location) -> Result<()> {
        let paths = &self.settings.paths;
        let entries = self.stores.list(folder, &|name| !is_hidden(name));
        let entries = entries.context(|| format!("cannot list the input {}", paths.show(folder)))?;
        for entry in entries {
            match entry.is_dir {
                false => self.add_file(entry),
                true if self.is_table() && is_column_folder(entry.location.file_name()) => {
                    self.add_folder(&entry.location)?
                }
                true if self.recursive => {
                    self.refuse_logged_table(&entry)?;
                    self.add_folder(&entry.location)?;
                }
                true if self.ignore_subfolders => {}
                true => {
                    return Err(Error::refused(format!(
                        "the input holds the folder {}; to read it too, add -D {RECURSIVE}=true",
                        paths.show(&entry.location)
                    )));
                }
            }
        }
        Ok(())
    }

    fn is_table(&self) -> bool {
        matches!(&self.settings.reader.format, InputFormat::Table(table) if table.format.has_column_folders())
    }

    fn refuse_logged_table(&mut self, entry: &Listed) -> Result<()> {
        if !self.is_table() || !self.settings.reader.heeds_marks {
            return Ok(());
        }
        let root = table_root(entry);
        if !self.vetted.insert(root.path().into()) {
            return Ok(());
        }
        let shown = self.settings.paths.show(&root);
        match logged_table(&root, self.stores).context(|| format!("cannot list the input {shown}"))? {
            None => Ok(()),
            Some(kind) => Err(Error::refused(format!(
                "{shown} is {kind} table, whose files also hold rows that its log has deleted or replaced; \
                 export its rows as plain Parquet first"
            ))),
        }
    }

    fn add_file(&mut self, file: Listed) {
        if self.filter.as_ref().is_none_or(|filter| filter.matches(file.location.file_name().as_bytes())) {
            self.inputs.files.push(file);
        } else {
            self.filtered += 1;
        }
    }
}
