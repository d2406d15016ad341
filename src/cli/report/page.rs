//! The report as one HTML page, with no script and nothing to fetch. The template escapes every value.

use std::cmp::Reverse;

use askama::Template;

use super::model::{Job, Partition, Report, Task};
use super::timeline::Timeline;
use crate::cli::text::{counted, duration, grouped, size};
use crate::messages::show::escaped;

const SLOWEST_TASKS: usize = 5;
const LISTED_PARTITIONS: usize = 16;

#[derive(Template)]
#[template(path = "page.html", config = "src/cli/report/askama.toml")]
pub struct Page<'a> {
    pub report: &'a Report,
}

impl Page<'_> {
    fn time(&self, seconds: f64) -> String {
        duration(seconds)
    }

    fn count(&self, count: &u64) -> String {
        grouped(*count)
    }

    fn counted(&self, count: usize, noun: &str) -> String {
        counted(count as u64, noun)
    }

    fn total(&self, total: i64) -> String {
        format!("{}{}", if total < 0 { "-" } else { "" }, grouped(total.unsigned_abs()))
    }

    fn size(&self, bytes: &u64) -> String {
        size(*bytes)
    }

    fn memory(&self, bytes: &Option<u64>) -> String {
        bytes.map_or_else(|| "unknown".into(), size)
    }

    fn text(&self, text: &str) -> String {
        escaped(text)
    }

    /// A width or an offset, for a style.
    fn percent(&self, part: &f64, whole: &f64) -> String {
        format!("{:.2}%", 100.0 * part / whole.max(f64::MIN_POSITIVE))
    }

    /// The command's error, unless a job shows it too.
    fn own_error(&self) -> Option<&String> {
        let error = self.report.error.as_ref()?;
        // In a flow, the command's error starts with the job's name.
        let is_of = |job: &Job| job.error.as_ref().is_some_and(|own| error.ends_with(own));
        Some(error).filter(|_| !self.report.jobs.iter().any(is_of))
    }
}

impl Job {
    fn title(&self) -> String {
        escaped(if self.name.is_empty() { &self.id } else { &self.name })
    }

    fn timeline(&self) -> Timeline {
        Timeline::of(self)
    }

    fn slowest_tasks(&self) -> Vec<&Task> {
        let mut tasks = Vec::from_iter(&self.tasks);
        tasks.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        tasks.truncate(SLOWEST_TASKS);
        tasks
    }

    fn most_cpu(&self) -> f64 {
        self.stages.iter().map(|stage| stage.cpu_seconds).chain(self.own_cpu_seconds).fold(0.0, f64::max)
    }

    /// All of them in order, or else the largest.
    fn listed_partitions(&self) -> Vec<&Partition> {
        let mut listed = Vec::from_iter(&self.partitions);
        if listed.len() > LISTED_PARTITIONS {
            listed.sort_by_key(|partition| Reverse(partition.records));
            listed.truncate(LISTED_PARTITIONS);
        }
        listed
    }

    fn mean_partition(&self) -> String {
        grouped(self.reduced_records() / self.partitions.len().max(1) as u64)
    }

    fn largest_partition(&self) -> f64 {
        self.partitions.iter().map(|partition| partition.records).max().unwrap_or(0) as f64
    }

    fn hottest_key(&self) -> f64 {
        self.hottest_keys.first().map_or(0, |hot| hot.records) as f64
    }
}
