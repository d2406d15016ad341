//! Lays a job's tasks out in lanes, in a number of shapes that does not grow with the tasks.

use crate::messages::events::Phase;

use super::model::{Job, State, Task};
use crate::cli::text::{counted, duration};
use crate::messages::show::escaped;

/// Neighbours in a lane share a block until it is this share of the width.
const NARROWEST: f64 = 1.0 / 200.0;
/// More lanes are folded onto these.
const MOST_LANES: usize = 64;

pub struct Timeline {
    /// In pixels.
    pub lane_height: usize,
    pub height: usize,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub lane: usize,
    /// In percent of the width.
    pub left: f64,
    pub width: f64,
    pub class: &'static str,
    pub title: String,
}

impl Timeline {
    pub fn of(job: &Job) -> Self {
        let lanes = lanes(&job.tasks);
        let whole = job.seconds.max(f64::MIN_POSITIVE);
        let mut blocks = Vec::new();
        for (lane, tasks) in lanes.iter().enumerate() {
            let mut rest = &tasks[..];
            while let [first, later @ ..] = rest {
                let is_near = |task: &Task| end(task) - first.start < 2.0 * NARROWEST * whole;
                let shares = |task: &&&Task| class(task) == class(first) && is_near(task);
                let count = 1 + later.iter().take_while(shares).count();
                let seconds = rest[..count].iter().map(|task| end(task)).fold(0.0, f64::max) - first.start;
                blocks.push(Block {
                    lane,
                    left: 100.0 * (first.start - job.start) / whole,
                    width: 100.0 * (seconds / whole).max(NARROWEST / 2.0),
                    class: class(first),
                    title: title(first, count, seconds),
                });
                rest = &rest[count..];
            }
        }
        // Later shapes cover earlier ones, and no failure may be hidden.
        blocks.sort_by_key(|block| block.class == State::Failed.name());
        let lane_height = (400 / lanes.len().max(1)).clamp(6, 26);
        Self { lane_height, height: lane_height * lanes.len(), blocks }
    }
}

fn end(task: &Task) -> f64 {
    task.start + task.seconds
}

/// Each task takes the first lane that is free. They come in the order of their starts.
fn lanes(tasks: &[Task]) -> Vec<Vec<&Task>> {
    let mut lanes: Vec<Vec<&Task>> = Vec::new();
    for (number, task) in tasks.iter().enumerate() {
        match lanes.iter().position(|lane| lane.last().is_some_and(|last| end(last) <= task.start)) {
            Some(free) => lanes[free].push(task),
            None if lanes.len() < MOST_LANES => lanes.push(vec![task]),
            None => lanes[number % MOST_LANES].push(task),
        }
    }
    lanes
}

fn class(task: &Task) -> &'static str {
    match (task.state, task.phase) {
        (State::Succeeded, Phase::Map) => "map",
        (State::Succeeded, Phase::Reduce) => "reduce",
        (state, _) => state.name(),
    }
}

fn title(first: &Task, count: usize, seconds: f64) -> String {
    let Task { phase, task, state, input, .. } = first;
    let (took, state) = (duration(seconds), state.name());
    match count {
        1 => format!("{phase} task {task} {state} after {took}: {}", escaped(input)),
        _ => format!("{} from {phase} task {task} on {state} in {took}", counted(count as u64, "task")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_thousand_tasks_make_few_blocks_and_hide_no_failure() {
        let task = |task: usize| Task {
            phase: Phase::Map,
            task,
            range: 0,
            attempt: 0,
            state: if task == 5000 { State::Failed } else { State::Succeeded },
            start: (task / 4) as f64,
            seconds: 1.0,
            input: String::new(),
            input_bytes: None,
            status: None,
            error: None,
        };
        let timeline =
            Timeline::of(&Job { seconds: 2500.0, tasks: (0..10_000).map(task).collect(), ..Job::default() });
        assert_eq!(timeline.height, 4 * timeline.lane_height);
        assert!((400..500).contains(&timeline.blocks.len()), "{}", timeline.blocks.len());
        let top = timeline.blocks.last().unwrap();
        assert_eq!((top.class, top.left), ("failed", 50.0));
    }
}
