//! What work is taken to depend on if its stages were not observed: all that lies around them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::digests::{ReadingBudget, of_stamp};
use super::key::HashKey;
use super::named::{is_of_project, named_in_file};
use super::project::Project;
use super::tree::{MOST_FILES, TreeFile};

use crate::job::{FileRole, Link, Settings, is_executable, is_script};
use crate::stage::{FileStamp, is_fleeting};
use crate::storage::{Location, real_path};

/// The files around some stages, as they are now.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Each with the stamp that it had, if it is a local file.
    files: BTreeMap<Location, (String, Option<FileStamp>)>,
    /// Why work in these surroundings cannot be kept.
    flaw: Option<String>,
    /// The files that may name variables.
    scripts: Vec<TreeFile>,
}

/// The same with keyed hashes for paths, since a variable's value may be a path and a secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedSurroundings(BTreeMap<String, String>);

impl Surroundings {
    /// Those of the stages `links` of `job`. What `is_counted` refuses is known in another way.
    pub fn of(
        project: &Project,
        job: &Settings,
        links: &[&Link],
        is_counted: &dyn Fn(&Location) -> bool,
    ) -> Self {
        let named: Vec<_> = job
            .files_of(links.iter().copied())
            .into_iter()
            .filter(|file| file.role != FileRole::Written)
            .collect();
        let own_programs = programs(job, links.iter().copied());
        let mut roots = BTreeSet::from([real_path(&job.paths.dir)]);
        let beside = own_programs.iter().cloned().chain(project.flow_file.iter().map(real_path));
        roots.extend(
            beside
                .filter(|file| is_of_project(file, &job.paths.dir))
                .filter_map(|file| file.parent().map(PathBuf::from)),
        );
        for variable in
            job.cmdenv.iter().filter(|variable| variable.name.ends_with("PATH") && variable.name != "PATH")
        {
            roots.extend(
                std::env::split_paths(&variable.value).map(|folder| real_path(job.paths.dir.join(folder))),
            );
        }
        roots.retain(|root| is_counted(&Location::local(root)));

        let mut this = Self::default();
        let (mut found, mut outputs) = (Vec::new(), Vec::new());
        for root in roots.iter().filter(|root| !root.ancestors().skip(1).any(|above| roots.contains(above))) {
            let tree = project.tree(root);
            match &tree.others {
                Some(others) => drop(this.files.insert(Location::local(root), (others.clone(), None))),
                None => this.flaw = Some(format!("{} holds more than {MOST_FILES} files", root.display())),
            }
            if tree.last_change > project.began {
                this.flaw = Some(format!("a file in {} changed during the run", root.display()));
            }
            found.extend(tree.read.iter().cloned());
            outputs.extend(tree.outputs.iter().cloned());
        }
        let all_programs: BTreeSet<_> =
            project.jobs.iter().flat_map(|job| programs(job, job.processes())).collect();
        this.scripts = found
            .iter()
            .filter(|file| is_script(&file.path) || own_programs.contains(&file.path))
            .cloned()
            .collect();
        let is_unneeded = |program: &&PathBuf| !is_mentioned(program, &this.scripts);
        let unneeded: BTreeSet<_> = all_programs.difference(&own_programs).filter(is_unneeded).collect();
        this.scripts.retain(|script| !unneeded.contains(&script.path));
        for file in found.into_iter().filter(|file| !unneeded.contains(&file.path)) {
            this.files.insert(Location::local(file.path), (file.digest, Some(file.stamp)));
        }

        // Another job's output may be this one's table.
        let tables: Vec<_> = outputs
            .iter()
            .filter(|output| is_mentioned(output, &this.scripts))
            .map(Location::local)
            .collect();
        let is_folder = |location: &Location| location.as_local().is_some_and(Path::is_dir);
        let named = named
            .iter()
            .map(|file| &file.location)
            .filter(|file| file.as_local().is_some() && !is_folder(file));
        let is_wanted = |file: &Location| !is_fleeting(file.file_name().as_ref()) && is_counted(file);
        let (stores, mut budget) = (job.stores(), ReadingBudget::new());
        for source in named
            .chain(job.shipments.iter().map(|shipment| &shipment.source))
            .chain(&tables)
            .filter(|file| is_counted(file))
        {
            for file in stores.walk(source, &is_wanted).unwrap_or_default() {
                let local = file
                    .location
                    .as_local()
                    .and_then(|path| Some((path, FileStamp::of(&path.metadata().ok()?))));
                let known = match local {
                    Some((path, _)) if unneeded.contains(&real_path(path)) => continue,
                    Some((path, stamp)) => {
                        let content =
                            budget.allows(stamp.length).then(|| project.digests.content(path, stamp).ok());
                        (content.flatten().unwrap_or_else(|| of_stamp(stamp)), Some(stamp))
                    }
                    None => (format!("{} {}", file.length, file.version), None),
                };
                this.files.insert(file.location, known);
            }
        }
        this
    }

    /// Why work that has been done since they were taken cannot be kept.
    pub fn flaw(&self, job: &Settings) -> Option<String> {
        let has_changed = |(file, (_, stamp)): &(&Location, &(String, Option<FileStamp>))| {
            stamp.is_some_and(|stamp| !file.path().metadata().is_ok_and(|now| FileStamp::of(&now) == stamp))
        };
        let changed = || {
            self.files
                .iter()
                .find(has_changed)
                .map(|(file, _)| format!("{} changed during the run", job.paths.show(file)))
        };
        self.flaw.clone().or_else(changed)
    }

    /// The variables that its scripts name.
    pub fn named_variables(&self, project: &Project) -> BTreeSet<String> {
        let scripts = self.scripts.iter().filter(|script| is_of_project(&script.path, Path::new("/")));
        scripts
            .flat_map(|script| named_in_file(&script.path, script.stamp, &project.digests))
            .flatten()
            .collect()
    }

    pub fn seal(&self, key: &HashKey) -> SealedSurroundings {
        SealedSurroundings(
            self.files.iter().map(|(file, (digest, _))| (name_of(file, key), digest.clone())).collect(),
        )
    }

    pub fn change_since(&self, before: &SealedSurroundings, key: &HashKey, job: &Settings) -> Option<String> {
        let changed =
            self.files.iter().find(|(file, (digest, _))| before.0.get(&name_of(file, key)) != Some(digest));
        match changed {
            Some((folder, _)) if folder.as_local().is_some_and(Path::is_dir) => {
                Some(format!("a file in {folder} changed"))
            }
            Some((file, _)) => Some(format!("{} changed", job.paths.show(file))),
            None => (self.files.len() != before.0.len()).then(|| "a file of the project is gone".into()),
        }
    }
}

impl Project {
    /// What the user is to hear, the first time that it is asked for.
    pub fn note_on_folder_rule(&self) -> Option<String> {
        let note = "stages that were not observed are taken to use every file in the folders of the job and its scripts";
        (!self.has_told_of_folder_rule.swap(true, Relaxed)).then(|| note.into())
    }
}

fn name_of(file: &Location, key: &HashKey) -> String {
    key.hash([file.uri().as_bytes()])
}

/// The real paths of the scripts and programs that the commands of `links` name by a path.
fn programs<'a>(job: &Settings, links: impl Iterator<Item = &'a Link>) -> BTreeSet<PathBuf> {
    let named = job.files_of(links).into_iter().filter(|file| file.role == FileRole::Argument);
    let paths = named.filter_map(|file| file.location.as_local().map(real_path));
    paths.filter(|path| path.is_file() && (is_script(path) || is_executable(path))).collect()
}

/// Whether another script has the name of `program`, without its extension, as a word.
fn is_mentioned(program: &Path, scripts: &[TreeFile]) -> bool {
    let name = program.file_stem().unwrap_or_default().as_bytes();
    scripts.iter().filter(|script| script.path != program).any(|script| {
        let text = std::fs::read(&script.path).unwrap_or_default();
        let is_letter = |at: Option<usize>| {
            at.and_then(|at| text.get(at)).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        memchr::memmem::find_iter(&text, name)
            .any(|at| !is_letter(at.checked_sub(1)) && !is_letter(Some(at + name.len())))
    })
}
