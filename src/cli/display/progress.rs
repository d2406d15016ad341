//! How far each running job has come. Events only add to figures; text is made when it is shown.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::messages::events::{Attempt, Event, JobLabel, Phase};

use crate::cli::lock;
use crate::cli::text::{counted, duration, grouped, size};
use crate::messages::show::escaped;

#[derive(Default)]
pub struct Progress(Mutex<Vec<(JobLabel, Meter)>>);

/// One phase of one job, ready to be shown.
pub struct Row {
    pub title: String,
    /// From 0 to 1. Unknown while a pipe is read.
    pub share: Option<f64>,
    pub figures: Vec<String>,
    pub status: Option<String>,
    pub is_done: bool,
}

struct Meter {
    phase: Phase,
    began: Instant,
    /// Set once the next phase has begun.
    took: Option<Duration>,
    tasks: Option<usize>,
    work: Option<u64>,
    finished_tasks: usize,
    finished_work: u64,
    /// The work of each running attempt, which is lost if it fails.
    running: HashMap<Attempt, u64>,
    status: String,
}

impl Progress {
    pub fn update(&self, job: &JobLabel, event: &Event) {
        let mut meters = lock(&self.0);
        let current = meters.iter().rposition(|(label, _)| label.id == job.id);
        match (event, current) {
            (&Event::PhaseStarted { phase, tasks, work }, _) => {
                if let Some((_, last)) = current.map(|place| &mut meters[place]) {
                    last.took = Some(last.began.elapsed());
                }
                let place = current.map_or(meters.len(), |place| place + 1);
                meters.insert(place, (job.clone(), Meter::new(phase, tasks, work)));
            }
            (Event::JobEnded(_), _) => meters.retain(|(label, _)| label.id != job.id),
            (_, Some(place)) => meters[place].1.update(event),
            (_, None) => {}
        }
    }

    pub fn rows(&self) -> Vec<Row> {
        lock(&self.0).iter().map(|(job, meter)| meter.row(job, meter.began.elapsed())).collect()
    }
}

/// `NAME: `, or nothing for a job that has no name.
pub fn job_prefix(job: &JobLabel) -> String {
    if job.name.is_empty() { String::new() } else { format!("{}: ", escaped(&job.name)) }
}

impl Meter {
    fn new(phase: Phase, tasks: Option<usize>, work: Option<u64>) -> Self {
        Self {
            phase,
            began: Instant::now(),
            took: None,
            tasks,
            work,
            finished_tasks: 0,
            finished_work: 0,
            running: HashMap::new(),
            status: String::new(),
        }
    }

    fn update(&mut self, event: &Event) {
        match event {
            Event::Progress { attempt, work } => *self.running.entry(*attempt).or_default() += work,
            Event::TaskStarted { attempt, .. } if attempt.range() > 0 && attempt.earlier() == 0 => {
                self.tasks = self.tasks.map(|tasks| tasks + 1);
            }
            Event::Status { text, .. } => self.status.clone_from(text),
            Event::TaskFailed { attempt, .. } => drop(self.running.remove(attempt)),
            Event::TaskFinished { attempt, report } => {
                let seen = self.running.remove(attempt).unwrap_or(0);
                self.finished_tasks += 1;
                // What a task reports as it runs is rough, and a cluster's tasks report nothing.
                self.finished_work += match self.phase {
                    Phase::Map if self.work.is_none() => seen,
                    Phase::Map => report.input_bytes,
                    Phase::Reduce => crate::cli::report::reduced_records(report),
                };
            }
            _ => {}
        }
    }

    fn row(&self, job: &JobLabel, elapsed: Duration) -> Row {
        let (is_done, seconds) = (self.took.is_some(), self.took.unwrap_or(elapsed).as_secs_f64());
        let done = self.finished_work + self.running.values().sum::<u64>();
        let done = done.min(self.work.unwrap_or(u64::MAX));
        let share = match (self.work, self.tasks) {
            _ if is_done => Some(1.0),
            (Some(work @ 1..), _) => Some(done as f64 / work as f64),
            (_, tasks) => tasks.map(|tasks| self.finished_tasks as f64 / tasks.max(1) as f64),
        };
        // A stage may go on for long after it has read everything, so then nobody knows the time left.
        let left = share.filter(|share| *share > 0.0 && *share < 1.0).map(|share| seconds / share - seconds);
        let share = share.map(|share| if is_done { share } else { share.min(0.99) });
        let rate = (done as f64 / seconds.max(1e-3)) as u64;
        // Of a reduce phase on YARN nothing is known but Hadoop's status line.
        let is_measured = self.phase == Phase::Map || self.work.is_some();
        let mut figures = Vec::new();
        match share {
            Some(share) => figures.push(format!("{:3.0}%", share * 100.0)),
            None if is_measured => figures.push(size(done)),
            None => {}
        }
        match (self.tasks, self.finished_tasks) {
            (Some(tasks), finished) => figures.push(format!("{finished}/{tasks} tasks")),
            // Hadoop's client never tells of single tasks.
            (None, 0) => {}
            (None, finished) => figures.push(format!("{} done", counted(finished as u64, "task"))),
        }
        match self.phase {
            Phase::Map => figures.push(format!("{}/s", size(rate))),
            Phase::Reduce if is_measured => figures.push(format!("{} records/s", grouped(rate))),
            Phase::Reduce => {}
        }
        figures.push(match left {
            Some(left) => format!("{} left", duration(left.max(1.0))),
            None if is_done => format!("took {}", duration(seconds)),
            None => format!("{} so far", duration(seconds)),
        });
        let status = (!is_done && !self.status.is_empty()).then(|| escaped(&self.status));
        Row { title: format!("{}{}", job_prefix(job), self.phase), share, figures, status, is_done }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn details(meter: &Meter) -> String {
        let row = meter.row(&JobLabel::default(), Duration::from_secs(10));
        format!("{}|{}", row.figures.join("|"), row.status.unwrap_or_default())
    }

    #[test]
    fn figures_that_a_runner_cannot_know_are_left_out() {
        let mut map = Meter::new(Phase::Map, None, Some(4000));
        map.update(&Event::Progress {
            attempt: Attempt { phase: Phase::Map, task: 0, number: 0 },
            work: 1000,
        });
        assert_eq!(details(&map), " 25%|100 B/s|30 s left|");
        assert_eq!(details(&Meter::new(Phase::Reduce, None, None)), "10 s so far|");
    }

    #[test]
    fn the_time_left_follows_the_work_and_a_failed_attempt_loses_its_own() {
        let attempt = Attempt { phase: Phase::Map, task: 0, number: 0 };
        let mut meter = Meter::new(Phase::Map, Some(2), Some(4000));
        meter.update(&Event::Progress { attempt, work: 1000 });
        meter.update(&Event::Status { attempt, text: "at \x1b[2J".into() });
        assert_eq!(details(&meter), r" 25%|0/2 tasks|100 B/s|30 s left|at \u{1b}[2J");

        meter.update(&Event::Progress { attempt, work: 9000 });
        assert!(details(&meter).starts_with(" 99%|0/2 tasks|400 B/s|10 s so far"));

        let error = crate::Error::Cancelled;
        meter.update(&Event::TaskFailed { attempt, error, will_retry: true, stages: Vec::new() });
        assert!(details(&meter).starts_with("  0%|"));
    }
}
