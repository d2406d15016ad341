//! What goes into each task's working folder: streamrun, the job, and the user's files and programs.

use std::ffi::OsString;
use std::fs;

use std::path::{Path, PathBuf};

use super::stage::{JOB_FILE, PROGRAM, StageJob};
use crate::engine::plan::Plan;
use crate::job::{FileRole, Job, Resolved, Settings, Shipment};
use crate::messages::error::{Context, Result};
use crate::storage::{Location, write_private};

/// The properties that ship files.
pub const PROPERTIES: [&str; 4] =
    ["tmpfiles", "tmparchives", "mapreduce.job.cache.files", "mapreduce.job.cache.archives"];

/// A shipment under a name that Hadoop cannot misread. The stage links it to its real name.
pub struct Parcel {
    pub label: String,
    pub shipment: Shipment,
}

/// The job's shipments and the files that its commands name, with the job as it reads once they are shipped.
pub fn parcels(settings: &Settings) -> (Vec<Parcel>, Job) {
    let (mut job, mut shipments, dir) =
        (settings.job.clone(), settings.shipments.clone(), &settings.paths.dir);
    let mut ship = |word: &Path, name: PathBuf| {
        let is_taken = shipments.iter().any(|other| name.starts_with(&other.name));
        let is_file = dir.join(word).is_file();
        if is_file && !is_taken {
            shipments.push(Shipment {
                source: Location::local(dir.join(word)),
                name: name.into(),
                is_archive: false,
                snapshot: None,
            });
        }
        is_file
    };
    let commands =
        job.mapper.iter_mut().chain(&mut job.combiner).chain(&mut job.reducer).chain(&mut job.postmapper);
    let words = commands.flat_map(|command| std::iter::once(&mut command.program).chain(&mut command.args));
    for (index, word) in words.enumerate() {
        let path = PathBuf::from(&word);
        // Any other absolute path is taken to be installed on the nodes.
        if path.starts_with("..") || (path.starts_with(dir) && dir.parent().is_some()) {
            let name =
                Path::new(&format!("streamrun-word-{index}")).join(path.file_name().unwrap_or_default());
            if ship(&path, name.clone()) {
                *word = name.into();
            }
        }
    }
    for file in settings.stage_files().into_iter().filter(|file| file.role == FileRole::Argument) {
        if let Some(name) = file.name_in_folder() {
            ship(&name.clone(), name);
        }
    }
    let parcel = |(index, shipment): (usize, Shipment)| {
        let name = shipment.source.file_name().to_string_lossy().to_lowercase();
        // Hadoop unpacks by the suffix.
        let suffix =
            [".zip", ".jar", ".tar", ".tar.gz", ".tgz"].into_iter().find(|suffix| name.ends_with(suffix));
        let label = format!("streamrun-file-{index}{}", suffix.unwrap_or_default());
        Parcel {
            label,
            shipment: Shipment { is_archive: shipment.is_archive && suffix.is_some(), ..shipment },
        }
    };
    (shipments.into_iter().enumerate().map(parcel).collect(), job)
}

/// Fills `folder` with what the command's `-files` and `-archives` name.
pub fn lay_out(plan: &Plan, inputs: Vec<OsString>, program: &Path, folder: &Path) -> Result<()> {
    let settings = &plan.reading.settings;
    let (parcels, job) = parcels(settings);
    fs::create_dir(folder)?;
    fs::copy(program, folder.join(PROGRAM)).context(|| "cannot ship streamrun itself".into())?;
    for Parcel { label, shipment } in &parcels {
        let placed = shipment.copy_to(&folder.join(label), &plan.reading.stores, &settings.streams);
        placed.context(|| format!("cannot ship {}", shipment.source))?;
    }
    let links = parcels.into_iter().map(|parcel| (parcel.label, parcel.shipment.name)).collect();
    let stage_job = StageJob { job: for_stages(job, settings), links, inputs };
    let write = || write_private(&folder.join(JOB_FILE), serde_json::to_vec(&stage_job)?);
    write().context(|| format!("cannot write {}", folder.display()))
}

/// What a stage on a node needs of `job`. Hadoop does the shipping and the writing.
fn for_stages(job: Job, settings: &Settings) -> Resolved {
    let mut resolved =
        Resolved { job: Job { output: None, ..job }, shipments: Vec::new(), ..Resolved::clone(settings) };
    // Hadoop keeps the time, and knows when it is the one that makes a stage wait.
    resolved.properties.set("mapreduce.task.timeout", "0");
    resolved
}
