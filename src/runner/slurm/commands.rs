//! Slurm's commands: starting a batch, asking after it, and cancelling it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::folder::Folder;
use super::options::Slurm;
use crate::messages::error::{Context, Error, Result};
use crate::runner::tool;
use crate::storage::anonymous_file;

/// Slurm's own default.
const MAX_ARRAY_SIZE: usize = 1001;
/// Sites often limit a user to some hundreds of jobs.
const MOST_BY_DEFAULT: usize = 256;
const TIME_TO_END_A_STEP: Duration = Duration::from_secs(4);

/// What Slurm knows of an element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// With Slurm's reason.
    Waiting(String),
    Running,
    /// With a phrase such as `was CANCELLED on node1`.
    Ended {
        how: String,
        status: Option<i32>,
    },
}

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

fn is_in_allocation() -> bool {
    env::var_os("SLURM_JOB_ID").is_some()
}

/// The CPUs in a list such as `8(x2),4`.
fn count_cpus(list: &str) -> Option<usize> {
    let group = |text: &str| {
        let (cpus, nodes) = text.trim_end_matches(')').split_once("(x").unwrap_or((text, "1"));
        cpus.parse::<usize>().ok()?.checked_mul(nodes.parse().ok()?)
    };
    list.split(',').map(group).sum()
}

impl Slurm {
    /// How many elements a batch may have.
    pub(super) fn width(&self) -> Result<usize> {
        let number = |name| env::var(name).ok()?.parse::<usize>().ok();
        if is_in_allocation() {
            let cpus = env::var("SLURM_JOB_CPUS_PER_NODE").ok().and_then(|list| count_cpus(&list));
            let room = number("SLURM_NTASKS")
                .or_else(|| cpus?.checked_div(number("SLURM_CPUS_PER_TASK").unwrap_or(1)));
            return Ok(self.jobs.into_iter().chain(room).min().unwrap_or(1).max(1));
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

    pub(super) fn submit(
        &self,
        folder: &Folder,
        batch: usize,
        elements: usize,
        name: &str,
    ) -> Result<Submission> {
        let mut start = command(if is_in_allocation() { "srun" } else { "sbatch" });
        let named = [("partition", &self.partition), ("account", &self.account), ("time", &self.time)];
        start.arg(format!("--job-name={name}"));
        start
            .args(named.iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?))));
        start.args(&self.options).args(["--chdir=/", "--output=/dev/null"]);
        let script: [OsString; 3] =
            [folder.script().into(), folder.0.clone().into(), batch.to_string().into()];
        if is_in_allocation() {
            // With no --overlap, a streamrun that is itself a step would wait for its own CPUs.
            start.args([
                "--overlap",
                "--kill-on-bad-exit=0",
                "--wait=0",
                "--input=none",
                "--error=/dev/null",
            ]);
            start.arg(format!("--ntasks={elements}")).arg("/bin/sh").args(script);
            let stderr = anonymous_file()?;
            start.env_remove("SLURM_ARRAY_TASK_ID").stdout(Stdio::null()).stderr(stderr.try_clone()?);
            let srun = tool::spawn(&mut start).context(|| "-runner slurm cannot run srun".into())?;
            return Ok(Submission::Step { srun, stderr });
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

impl Submission {
    /// What `squeue` and `scancel` call an element.
    pub fn name(&self, element: usize) -> String {
        match self {
            Self::Array { id, .. } => format!("Slurm job {id}_{element}"),
            Self::Step { .. } => format!("task {element} of the Slurm step"),
        }
    }

    /// The state of each of its `elements`, unless Slurm does not answer.
    pub fn states(&mut self, elements: usize) -> Option<Vec<State>> {
        match self {
            Self::Array { id, cluster } => {
                let mut squeue = command("squeue");
                squeue.args(["--noheader", "--array", "--states=all", &format!("--jobs={id}")]);
                squeue.arg("--Format=ArrayTaskID:20,State:30,exit_code:20,Reason:60,NodeList:200");
                let mut known = match output(squeue.args(cluster_option(cluster))) {
                    Ok(table) => table.lines().filter_map(parse_row).collect(),
                    Err(error) if error.to_string().contains("Invalid job id") => HashMap::new(),
                    Err(_) => return None,
                };
                let gone = || State::Ended { how: "has left the queue".into(), status: None };
                Some((0..elements).map(|element| known.remove(&element).unwrap_or_else(gone)).collect())
            }
            Self::Step { srun, stderr } => {
                let Some(status) = srun.try_wait().ok()? else { return Some(vec![State::Running; elements]) };
                let mut said = String::new();
                let _ = stderr.rewind().and_then(|()| stderr.read_to_string(&mut said));
                let how = format!("has ended ({})", said.lines().next_back().unwrap_or("srun said nothing"));
                Some(vec![State::Ended { how, status: status.code() }; elements])
            }
        }
    }

    /// A step's tasks cannot be cancelled singly, and are never requeued.
    pub fn cancel_element(&self, element: usize) {
        if let Self::Array { id, cluster } = self {
            let _ = output(command("scancel").args(cluster_option(cluster)).arg(format!("{id}_{element}")));
        }
    }

    /// Cancels whatever is left of it.
    pub fn cancel(&mut self) -> Result<()> {
        match self {
            Self::Array { id, cluster } => {
                output(command("scancel").arg("--quiet").args(cluster_option(cluster)).arg(id)).map(drop)
            }
            Self::Step { srun, .. } => {
                if srun.try_wait()?.is_none() {
                    let _ = kill(Pid::from_raw(srun.id() as i32), Signal::SIGTERM);
                }
                self.let_end();
                Ok(())
            }
        }
    }

    /// For elements that are about to exit. A step is waited for, since its `srun` is our child.
    pub fn let_end(&mut self) {
        let Self::Step { srun, .. } = self else { return };
        let asked = Instant::now();
        while matches!(srun.try_wait(), Ok(None)) && asked.elapsed() < TIME_TO_END_A_STEP {
            thread::sleep(Duration::from_millis(10));
        }
        let _ = srun.kill().and_then(|()| srun.wait());
    }
}

fn cluster_option(cluster: &Option<String>) -> Option<String> {
    cluster.as_ref().map(|name| format!("--clusters={name}"))
}

fn parse_row(row: &str) -> Option<(usize, State)> {
    let mut fields = row.split_whitespace();
    let (element, state, wait_status) = (fields.next()?.parse().ok()?, fields.next()?, fields.next()?);
    let rest: Vec<_> = fields.collect();
    let state = match state {
        "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "REQUEUE_FED" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => {
            State::Waiting(rest.join(" "))
        }
        "BOOT_FAIL" | "CANCELLED" | "COMPLETED" | "DEADLINE" | "FAILED" | "NODE_FAIL" | "OUT_OF_MEMORY"
        | "PREEMPTED" | "TIMEOUT" => {
            let node =
                rest.get(1..).and_then(<[_]>::last).map(|node| format!(" on {node}")).unwrap_or_default();
            let status = wait_status.parse::<i32>().ok().filter(|_| matches!(state, "COMPLETED" | "FAILED"));
            State::Ended { how: format!("ended as {state}{node}"), status: status.map(|status| status >> 8) }
        }
        _ => State::Running,
    };
    Some((element, state))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_are_added_up() {
        assert_eq!(count_cpus("8(x2),4"), Some(20));
        assert_eq!(count_cpus("many"), None);
    }

    #[test]
    fn rows_of_the_queue_become_states() {
        let ended = |how: &str, status| State::Ended { how: how.into(), status };
        for (row, state) in [
            ("3  FAILED  24832  NonZeroExitCode  n1", ended("ended as FAILED on n1", Some(97))),
            ("3  CANCELLED  0  None", ended("ended as CANCELLED", None)),
            ("3  PENDING  0  Resources", State::Waiting("Resources".into())),
            ("3  COMPLETING  0  None  n1", State::Running),
        ] {
            assert_eq!(parse_row(row), Some((3, state)));
        }
    }
}
