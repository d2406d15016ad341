//! From one job's events to its part of the report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::Error;
use crate::messages::counters::FRAMEWORK;
use crate::messages::events::{Attempt, Event, JobLabel, Phase, StageUse, TaskReport};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::bottleneck::bottleneck;
use super::model::{HotKey, Job, Partition, Span, Stage, State, Task};

const HOTTEST_KEYS: usize = 10;
const STDERR_LINES: usize = 50;
const STDERR_LINE_BYTES: usize = 500;

pub struct Recording {
    job: Job,
    /// Places in `job.tasks`.
    running: HashMap<Attempt, usize>,
    stages: BTreeMap<Phase, Vec<StageUse>>,
    stderr: VecDeque<String>,
    /// streamrun's CPU time at the start, as long as this is the only job to use more.
    cpu_before: Option<f64>,
    has_ended: bool,
}

impl Recording {
    pub fn new(label: &JobLabel, now: f64) -> Self {
        Self {
            job: Job { id: label.id.clone(), name: label.name.clone(), start: now, ..Job::default() },
            running: HashMap::new(),
            stages: BTreeMap::new(),
            stderr: VecDeque::new(),
            cpu_before: Some(own_cpu_seconds()),
            has_ended: false,
        }
    }

    pub fn id(&self) -> &str {
        &self.job.id
    }

    /// Notes that the two jobs share the process, if the earlier one is still running.
    pub fn overlap(&mut self, earlier: &mut Self) {
        if !earlier.has_ended {
            (self.cpu_before, earlier.cpu_before) = (None, None);
        }
    }

    pub fn add(&mut self, event: &Event, now: f64) {
        match event {
            Event::PhaseStarted { phase, .. } => {
                self.end_phase(now);
                self.job.phases.push(Span { phase: *phase, start: now, seconds: 0.0 });
            }
            Event::TaskStarted { attempt, input } => self.start_task(*attempt, input, now),
            Event::Status { attempt, text } => {
                if let Some(place) = self.running.get(attempt) {
                    self.job.tasks[*place].status = Some(text.clone());
                }
            }
            Event::Stderr { lines, .. } => self.add_stderr(lines),
            Event::TaskFinished { attempt, report } => {
                if let Some(task) = self.end_task(attempt, now) {
                    (task.state, task.input_bytes) = (State::Succeeded, Some(report.input_bytes));
                }
                self.add_figures(attempt, report);
            }
            Event::TaskFailed { attempt, error, stages, .. } => {
                self.add_stages(attempt.phase, stages);
                if let Some(task) = self.end_task(attempt, now) {
                    (task.state, task.error) = verdict(error);
                }
            }
            Event::Warning(text) => self.job.warnings.push(text.clone()),
            Event::Advice(text) => self.job.advice.push(text.clone()),
            Event::JobEnded(ended) => {
                match ended {
                    Ok(counters) => {
                        (self.job.state, self.job.counters) = (State::Succeeded, counters.clone())
                    }
                    Err(error) => (self.job.state, self.job.error) = verdict(error),
                }
                self.end(now);
            }
            _ => {}
        }
    }

    pub fn finish(mut self, now: f64) -> Job {
        if !self.has_ended {
            self.end(now);
        }
        let stages = self.stages.into_iter().flat_map(|(phase, stages)| {
            stages.into_iter().map(move |used| Stage {
                phase,
                stage: used.stage,
                command: used.command,
                processes: used.starts,
                cpu_seconds: used.cpu.as_secs_f64(),
                peak_memory_bytes: used.peak_memory,
            })
        });
        let mut job = Job { stages: stages.collect(), stderr: self.stderr.into(), ..self.job };
        job.partitions.sort_by_key(|partition| partition.partition);
        job.partitions.dedup_by(|range, first| {
            let is_same = range.partition == first.partition;
            if is_same {
                (first.records, first.bytes) = (first.records + range.records, first.bytes + range.bytes);
            }
            is_same
        });
        job.bottleneck = bottleneck(&job);
        job
    }

    fn start_task(&mut self, attempt: Attempt, input: &str, now: f64) {
        self.running.insert(attempt, self.job.tasks.len());
        self.job.tasks.push(Task {
            phase: attempt.phase,
            task: attempt.task,
            range: attempt.range(),
            attempt: attempt.earlier(),
            state: State::Stopped,
            start: now,
            seconds: 0.0,
            input: input.into(),
            input_bytes: None,
            status: None,
            error: None,
        });
    }

    fn end_task(&mut self, attempt: &Attempt, now: f64) -> Option<&mut Task> {
        let task = &mut self.job.tasks[self.running.remove(attempt)?];
        task.seconds = now - task.start;
        Some(task)
    }

    fn end_phase(&mut self, now: f64) {
        if let Some(span) = self.job.phases.last_mut() {
            span.seconds = now - span.start;
        }
    }

    fn end(&mut self, now: f64) {
        for attempt in Vec::from_iter(self.running.keys().copied()) {
            self.end_task(&attempt, now);
        }
        self.end_phase(now);
        self.job.seconds = now - self.job.start;
        self.job.own_cpu_seconds = self.cpu_before.map(|before| own_cpu_seconds() - before);
        self.has_ended = true;
    }

    fn add_stages(&mut self, phase: Phase, stages: &[StageUse]) {
        let totals = self.stages.entry(phase).or_default();
        stages.iter().for_each(|used| used.add_to(totals));
    }

    fn add_figures(&mut self, attempt: &Attempt, report: &TaskReport) {
        self.add_stages(attempt.phase, &report.stages);
        let job = &mut self.job;
        job.counters.merge(&report.counters);

        if attempt.phase == Phase::Reduce {
            let partition = attempt.task;
            let (records, bytes) = (reduced_records(report), report.input_bytes);
            job.partitions.push(Partition { partition, records, bytes });
            job.hottest_keys.extend(report.hottest_keys.iter().map(|(key, records)| HotKey {
                key: String::from_utf8_lossy(key).into(),
                records: *records,
                partition,
            }));
            job.hottest_keys.sort_by_key(|hot| (Reverse(hot.records), hot.partition));
            job.hottest_keys.truncate(HOTTEST_KEYS);
        }
    }

    fn add_stderr(&mut self, lines: &[u8]) {
        let newest = lines.strip_suffix(b"\n").unwrap_or(lines).rsplit(|&byte| byte == b'\n');
        for line in Vec::from_iter(newest.take(STDERR_LINES)).into_iter().rev() {
            self.stderr.push_back(String::from_utf8_lossy(&line[..line.len().min(STDERR_LINE_BYTES)]).into());
        }
        self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_LINES));
    }
}

fn verdict(error: &Error) -> (State, Option<String>) {
    match error {
        Error::Cancelled | Error::OutputClosed => (State::Stopped, None),
        _ => (State::Failed, Some(error.to_string())),
    }
}

pub fn reduced_records(report: &TaskReport) -> u64 {
    report.counters.get(FRAMEWORK, "Reduce input records").unwrap_or(0).max(0) as u64
}

/// Of this process's threads, without the stages.
pub fn own_cpu_seconds() -> f64 {
    let used = getrusage(UsageWho::RUSAGE_SELF);
    used.map_or(0.0, |used| (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6)
}
