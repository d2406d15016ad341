//! The one sentence that says where a job's time went.

use crate::messages::events::Phase;

use super::model::{Job, Span, Stage, State, Task};
use crate::cli::text::{duration, grouped};
use crate::messages::show::escaped;

/// Tasks that use a CPU for less of their time are waiting for something.
const WAITING_BELOW: f64 = 0.25;
/// When so many processes live so briefly, their starts cost more than their work.
const MANY_PROCESSES: u64 = 100;
const BRIEF_SECONDS: f64 = 0.05;

pub fn bottleneck(job: &Job) -> String {
    let longest = job.phases.iter().max_by(|one, other| one.seconds.total_cmp(&other.seconds));
    let Some(longest) = longest else {
        return "The job ended before any task ran, so it had no bottleneck.".into();
    };
    if job.state != State::Succeeded {
        let ended = if job.state == State::Failed { "failed" } else { "was stopped" };
        let (took, phase) = (duration(job.seconds), longest.phase);
        return format!("The job {ended} after {took}, and until then its bottleneck was the {phase} phase.");
    }
    let cause = skew(job).or_else(|| straggler(job, longest)).unwrap_or_else(|| busiest(job, longest));
    format!("The bottleneck is {cause}.")
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole.max(f64::MIN_POSITIVE))
}

fn tasks(job: &Job, phase: Phase) -> impl Iterator<Item = &Task> {
    job.tasks.iter().filter(move |task| task.phase == phase)
}

/// A partition with thrice the records of the others' mean, whose task took a good part of the job.
fn skew(job: &Job) -> Option<String> {
    let largest = job.partitions.iter().max_by_key(|partition| partition.records)?;
    let (total, others) = (job.reduced_records(), job.partitions.len() as u64 - 1);
    let took: f64 = tasks(job, Phase::Reduce)
        .filter(|task| task.task == largest.partition)
        .map(|task| task.seconds)
        .fold(0.0, f64::max);
    if largest.records * others <= 3 * (total - largest.records) || took < job.seconds / 4.0 {
        return None;
    }
    let share = |records| percent(records as f64, total as f64);
    let mut keys = job.hottest_keys.iter();
    let key = keys.find(|hot| hot.partition == largest.partition && hot.records > largest.records / 2);
    let key = key.map(|hot| format!(", and the key “{}” alone {}", escaped(&hot.key), share(hot.records)));
    Some(format!(
        "skew in the reduce phase: partition {} has {} of the records{}",
        largest.partition,
        share(largest.records),
        key.unwrap_or_default()
    ))
}

/// A task that took most of its phase, and thrice as long as any other.
fn straggler(job: &Job, span: &Span) -> Option<String> {
    let mut tasks: Vec<_> = tasks(job, span.phase).collect();
    tasks.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    let [slowest, next, ..] = tasks[..] else { return None };
    (slowest.seconds > span.seconds / 2.0 && slowest.seconds > 3.0 * next.seconds).then(|| {
        format!(
            "one slow {} task, which took {} of the job's {} on {}",
            span.phase,
            duration(slowest.seconds),
            duration(job.seconds),
            escaped(&slowest.input)
        )
    })
}

fn busiest(job: &Job, span: &Span) -> String {
    let phase =
        format!("the {} phase ({} of the job's time)", span.phase, percent(span.seconds, job.seconds));
    let stages: Vec<_> = job.stages.iter().filter(|stage| stage.phase == span.phase).collect();
    let Some(top) = stages.iter().max_by(|one, other| one.cpu_seconds.total_cmp(&other.cpu_seconds)) else {
        return format!("streamrun's own reading, sorting and writing in {phase}, which starts no process");
    };
    let name = |stage: &Stage| format!("{} “{}”", stage.stage, escaped(&stage.command));
    let task_time: f64 = tasks(job, span.phase).map(|task| task.seconds).sum();
    let all_task_time: f64 = job.tasks.iter().map(|task| task.seconds).sum();
    // streamrun's CPU time is known for the whole job only, so the phase gets its tasks' share.
    let own = job.own_cpu_seconds.unwrap_or(0.0) * task_time / all_task_time.max(f64::MIN_POSITIVE);
    let cpu = own + stages.iter().map(|stage| stage.cpu_seconds).sum::<f64>();
    if top.processes >= MANY_PROCESSES && task_time / (top.processes as f64) < BRIEF_SECONDS {
        format!(
            "starting {} {} times in {phase}, for little work each time",
            name(top),
            grouped(top.processes)
        )
    } else if cpu < WAITING_BELOW * task_time {
        let names: Vec<_> = stages.iter().map(|stage| name(stage)).collect();
        let share = percent(cpu, task_time);
        format!(
            "waiting in {phase}, whose tasks ran {} and used a CPU for {share} of their time",
            names.join(", ")
        )
    } else if own > top.cpu_seconds {
        let (own, top) = (duration(own), format!("{} for {}", duration(top.cpu_seconds), name(top)));
        format!(
            "streamrun's own reading, sorting and writing in {phase}: about {own} of CPU time, against {top}"
        )
    } else {
        format!("the {}, which used {} of CPU time in {phase}", name(top), duration(top.cpu_seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::super::model::{HotKey, Partition};
    use super::*;

    /// A job of 10 s in one phase, whose tasks start at once.
    fn job(phase: Phase, task_seconds: &[f64], stage_cpu: f64, own_cpu: f64) -> Job {
        let task = |(task, &seconds)| Task {
            phase,
            task,
            range: 0,
            attempt: 0,
            state: State::Succeeded,
            start: 0.0,
            seconds,
            input: format!("file{task}"),
            input_bytes: None,
            status: None,
            error: None,
        };
        let stage = |stage: &str, cpu_seconds| Stage {
            phase,
            stage: stage.into(),
            command: "./x".into(),
            processes: 1,
            cpu_seconds,
            peak_memory_bytes: None,
        };
        Job {
            state: State::Succeeded,
            seconds: 10.0,
            own_cpu_seconds: Some(own_cpu),
            phases: vec![Span { phase, start: 0.0, seconds: 10.0 }],
            stages: vec![stage("mapper", 0.1), stage("combiner", stage_cpu)],
            tasks: task_seconds.iter().enumerate().map(task).collect(),
            ..Job::default()
        }
    }

    #[test]
    fn the_sentence_follows_the_figures() {
        for (seconds, stage_cpu, own_cpu, expected) in [
            ([10.0, 9.0], 15.0, 2.0, "is the combiner “./x”, which used 15 s of CPU time in the map phase"),
            ([10.0, 9.0], 2.0, 15.0, "is streamrun's own reading"),
            ([10.0, 9.0], 0.5, 0.5, "is waiting in the map phase"),
            ([1.0, 9.0], 9.0, 0.5, "is one slow map task, which took 9.0 s of the job's 10 s on file1"),
        ] {
            let sentence = bottleneck(&job(Phase::Map, &seconds, stage_cpu, own_cpu));
            assert!(sentence.contains(expected), "{sentence}");
        }
    }

    #[test]
    fn many_brief_processes_are_named() {
        let mut job = job(Phase::Map, &[10.0, 9.0], 15.0, 2.0);
        job.stages[1].processes = 3000;
        assert!(bottleneck(&job).contains("is starting combiner “./x” 3,000 times"));
    }

    #[test]
    fn skew_is_named_with_its_key() {
        let sentence = |records: [u64; 2]| {
            let partition = |partition| Partition { partition, records: records[partition], bytes: 0 };
            bottleneck(&Job {
                partitions: vec![partition(0), partition(1)],
                hottest_keys: vec![HotKey { key: "the".into(), records: 50, partition: 1 }],
                ..job(Phase::Reduce, &[8.0, 10.0], 15.0, 1.0)
            })
        };
        assert!(
            sentence([10, 90]).ends_with("partition 1 has 90% of the records, and the key “the” alone 50%.")
        );
        assert!(!sentence([40, 60]).contains("skew"));
    }
}
