//! Slurm's commands: starting a batch, asking after it, and cancelling it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::allocation::Allocation;
use super::folder::{Folder, UNSEEN};
use super::options::{Slurm, is_in_allocation};
use super::states::{COLUMNS, Ending, State, parse_row};
use crate::messages::error::{Context, Error, Result};
use crate::runner::tool;
use crate::storage::anonymous_file;

/// Slurm's own default.
const MAX_ARRAY_SIZE: usize = 1001;
/// Sites often limit a user to some hundreds of jobs.
const MOST_BY_DEFAULT: usize = 256;
const TIME_TO_END_A_STEP: Duration = Duration::from_secs(4);
/// `srun` would take them for the shape of its step. They are the allocation's, or those of a step around us.
const SHAPE_VARIABLES: [&str; 4] =
    ["SLURM_NTASKS_PER_NODE", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_CPU_BIND"];

/// The elements of one batch, in Slurm's hands.
pub enum Submission {
    Array { id: String, cluster: Option<String> },
    Step { srun: Child, stderr: File },
}

fn command(program: &str) -> Command {
    let mut command = tool::command(program);
    // A user's defaults for these commands would hide jobs.
    for (name, _) in env::vars_os() {
        if ["SQUEUE_", "SCANCEL_", "SINFO_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let ran = tool::spawn(command)
        .and_then(Child::wait_with_output)
        .context(|| format!("-runner slurm cannot run {name}"))?;
    if !ran.status.success() {
        return Err(Error::Failed(format!("{name} failed: {}", String::from_utf8_lossy(&ran.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).into())
}

impl Slurm {
    /// How many elements a job may have at once.
    pub(super) fn width(&self) -> Result<usize> {
        if is_in_allocation() {
            return Ok(self.room_without(0).min(self.jobs.unwrap_or(usize::MAX)));
        }
        let config = output(command("scontrol").args(["show", "config"]))?;
        let limit = config.lines().find_map(|line| line.strip_prefix("MaxArraySize")?.split('=').nth(1));
        let limit = limit.and_then(|limit| limit.trim().parse().ok()).unwrap_or(MAX_ARRAY_SIZE);
        if limit == 0 {
            return Err(Error::refused(
                "this Slurm allows no job arrays; run streamrun inside salloc or sbatch",
            ));
        }
        let cpus = || {
            let partition = self.partition.iter().map(|name| format!("--partition={name}"));
            let counts = output(command("sinfo").args(["--noheader", "--format=%C"]).args(partition)).ok()?;
            counts.lines().filter_map(|line| line.trim().rsplit('/').next()?.parse::<usize>().ok()).max()
        };
        let wanted = self.jobs.unwrap_or_else(|| cpus().unwrap_or(usize::MAX).min(MOST_BY_DEFAULT));
        Ok(wanted.clamp(1, limit))
    }

    /// How many elements fit in a batch that is kept off so many `nodes`.
    pub(super) fn room_without(&self, nodes: usize) -> usize {
        if is_in_allocation() { Allocation::of(self).room(nodes) } else { usize::MAX }
    }

    pub(super) fn submit(
        &self,
        folder: &Folder,
        batch: usize,
        elements: usize,
        name: &str,
        excluded: &BTreeSet<String>,
    ) -> Result<Submission> {
        let mut start = command(if is_in_allocation() { "srun" } else { "sbatch" });
        // A site may set SBATCH_EXPORT=NONE, and the stages would get another PATH without a word.
        start.arg(format!("--job-name={name}")).arg("--export=ALL");
        if is_in_allocation() {
            start.arg(format!("--nodes=1-{elements}"));
            start.arg(format!("--cpus-per-task={}", Allocation::of(self).cpus_per_element));
        }
        let named = [("partition", &self.partition), ("account", &self.account), ("time", &self.time)];
        start
            .args(named.iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?))));
        start.args(&self.options).args(["--chdir=/", "--output=/dev/null"]);
        if !excluded.is_empty() {
            // The last --exclude replaces any other.
            let nodes: Vec<_> = self.option("--exclude", "-x").into_iter().chain(excluded.clone()).collect();
            start.arg(format!("--exclude={}", nodes.join(",")));
        }
        let script: [OsString; 3] =
            [folder.script().into(), folder.0.clone().into(), batch.to_string().into()];
        if is_in_allocation() {
            return start_step(start, elements, script);
        }
        start.args(["--parsable", "--ntasks=1", &format!("--array=0-{}", elements - 1)]).args(script);
        let answer = output(start.env_remove("SBATCH_WAIT"))?;
        let mut fields = answer.lines().next_back().unwrap_or_default().trim().split(';');
        match fields.next().filter(|id| id.parse::<u64>().is_ok()) {
            Some(id) => Ok(Submission::Array { id: id.into(), cluster: fields.next().map(Into::into) }),
            None => Err(Error::Failed(format!("sbatch printed no job id, but {answer:?}"))),
        }
    }
}

fn start_step(mut srun: Command, elements: usize, script: [OsString; 3]) -> Result<Submission> {
    // With no --overlap, a streamrun that is itself a step would wait for its own CPUs.
    srun.args(["--overlap", "--kill-on-bad-exit=0", "--wait=0", "--input=none", "--error=/dev/null"]);
    srun.arg(format!("--ntasks={elements}")).arg("/bin/sh").args(script);
    for name in SHAPE_VARIABLES.into_iter().chain(["SLURM_ARRAY_TASK_ID"]) {
        srun.env_remove(name);
    }
    let stderr = anonymous_file()?;
    srun.stdout(Stdio::null()).stderr(stderr.try_clone()?);
    let srun = tool::spawn(&mut srun).context(|| "-runner slurm cannot run srun".into())?;
    Ok(Submission::Step { srun, stderr })
}

impl Submission {
    /// What `squeue` and `scancel` call an element.
    pub fn name(&self, element: usize) -> String {
        match self {
            Self::Array { id, .. } => format!("Slurm job {id}_{element}"),
            Self::Step { .. } => format!("task {element} of the Slurm step"),
        }
    }

    /// The state of each of its `elements`.
    pub fn states(&mut self, elements: usize) -> Result<Vec<State>> {
        match self {
            Self::Array { id, cluster } => {
                let mut squeue = command("squeue");
                squeue.args(["--noheader", "--array", "--states=all", &format!("--jobs={id}")]);
                squeue.arg(format!("--Format={COLUMNS}"));
                let mut known = match output(squeue.args(cluster_option(cluster))) {
                    Err(error) if error.to_string().contains("Invalid job id") => HashMap::new(),
                    table => table?.lines().filter_map(parse_row).collect(),
                };
                Ok((0..elements)
                    .map(|element| known.remove(&element).unwrap_or_else(State::forgotten))
                    .collect())
            }
            Self::Step { srun, stderr } => {
                let Some(status) = srun.try_wait()? else { return Ok(vec![State::Running; elements]) };
                let mut said = String::new();
                let _ = stderr.rewind().and_then(|()| stderr.read_to_string(&mut said));
                let how = format!("has ended ({})", said.lines().next_back().unwrap_or("srun said nothing"));
                let ending = match status.code() {
                    Some(0) => Ending::Clean,
                    Some(UNSEEN) => Ending::Unseen,
                    _ => Ending::Stopped,
                };
                Ok(vec![State::Ended { how, node: None, ending }; elements])
            }
        }
    }

    /// A step's tasks cannot be cancelled singly, and are never requeued.
    pub fn cancel_element(&self, element: usize) {
        if let Self::Array { id, cluster } = self {
            let _ = scancel(cluster, &[&format!("{id}_{element}")]);
        }
    }

    /// Cancels whatever is left of it.
    pub fn cancel(&mut self) -> Result<()> {
        match self {
            Self::Array { id, cluster } => scancel(cluster, &[id]),
            Self::Step { srun, .. } => {
                if srun.try_wait()?.is_none() {
                    let _ = kill(Pid::from_raw(srun.id() as i32), Signal::SIGTERM);
                }
                self.let_end()
            }
        }
    }

    /// For elements that are about to exit, unless Slurm has requeued them. A step's `srun` is our child.
    pub fn let_end(&mut self) -> Result<()> {
        match self {
            Self::Array { id, cluster } => scancel(cluster, &["--state=PENDING", id]),
            Self::Step { srun, .. } => {
                let asked = Instant::now();
                while matches!(srun.try_wait(), Ok(None)) && asked.elapsed() < TIME_TO_END_A_STEP {
                    thread::sleep(Duration::from_millis(10));
                }
                let _ = srun.kill().and_then(|()| srun.wait());
                Ok(())
            }
        }
    }
}

fn scancel(cluster: &Option<String>, words: &[&str]) -> Result<()> {
    match output(command("scancel").arg("--quiet").args(cluster_option(cluster)).args(words)) {
        // It fails without a word if nothing was left to cancel.
        Err(Error::Failed(text)) if text.ends_with("failed: ") => Ok(()),
        ended => ended.map(drop),
    }
}

fn cluster_option(cluster: &Option<String>) -> Option<String> {
    cluster.as_ref().map(|name| format!("--clusters={name}"))
}
