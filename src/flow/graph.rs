//! Which job needs which.

use std::collections::{BTreeSet, HashSet};

use super::bound::{Flow, FlowJob};

pub struct Graph {
    pub needs: Vec<Vec<usize>>,
    pub dependents: Vec<Vec<usize>>,
}

/// The jobs that may start, as others finish.
pub struct Frontier<'a> {
    graph: &'a Graph,
    unmet: Vec<usize>,
    ready: BTreeSet<usize>,
}

impl Frontier<'_> {
    pub fn take(&mut self) -> Option<usize> {
        self.ready.pop_first()
    }

    pub fn finish(&mut self, job: usize) {
        for &dependent in &self.graph.dependents[job] {
            self.unmet[dependent] -= 1;
            if self.unmet[dependent] == 0 {
                self.ready.insert(dependent);
            }
        }
    }
}

impl Graph {
    pub fn new(jobs: &[FlowJob]) -> Self {
        let mut dependents = vec![Vec::new(); jobs.len()];
        for (index, job) in jobs.iter().enumerate() {
            job.needs.iter().for_each(|need| dependents[*need].push(index));
        }
        Self { needs: jobs.iter().map(|job| job.needs.clone()).collect(), dependents }
    }

    /// Makes `job` wait for `other`, unless `other` already waits for it.
    pub fn add_unless_circular(&mut self, job: usize, other: usize) {
        if !self.needs[job].contains(&other) && !reachable(&self.needs, other).contains(&job) {
            self.needs[job].push(other);
            self.dependents[other].push(job);
        }
    }

    pub fn frontier(&self) -> Frontier<'_> {
        let unmet: Vec<_> = self.needs.iter().map(Vec::len).collect();
        Frontier { graph: self, ready: (0..unmet.len()).filter(|job| unmet[*job] == 0).collect(), unmet }
    }

    /// The jobs, each after those that it needs. The error is a cycle, in which each needs the next.
    pub fn order(&self) -> Result<Vec<usize>, Vec<usize>> {
        let (mut frontier, mut order) = (self.frontier(), Vec::new());
        while let Some(job) = frontier.take() {
            frontier.finish(job);
            order.push(job);
        }
        // Each job that is left needs another such, so following them must come round.
        let is_left = |job: &usize| frontier.unmet[*job] > 0;
        let (mut trail, mut seen) = (Vec::new(), HashSet::new());
        let mut next = (0..self.needs.len()).find(is_left);
        while let Some(job) = next {
            if !seen.insert(job) {
                return Err(trail.into_iter().skip_while(|step| *step != job).collect());
            }
            trail.push(job);
            next = self.needs[job].iter().copied().find(is_left);
        }
        Ok(order)
    }

    /// The jobs that surely end before `job` starts, and those that surely start after it ends.
    pub fn around(&self, job: usize) -> (HashSet<usize>, HashSet<usize>) {
        (reachable(&self.needs, job), reachable(&self.dependents, job))
    }
}

fn reachable(edges: &[Vec<usize>], start: usize) -> HashSet<usize> {
    let (mut reached, mut pending) = (HashSet::new(), edges[start].clone());
    while let Some(job) = pending.pop() {
        if reached.insert(job) {
            pending.extend(&edges[job]);
        }
    }
    reached
}

impl Flow {
    /// The jobs and their needs as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        // A name such as `end` is one of Mermaid's own words, so no name is a node's id as it stands.
        let id = |job: usize| match &self.jobs[job].name {
            name if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
                format!("job_{name}")
            }
            _ => format!("job{job}"),
        };
        let mut chart = String::from("flowchart TD\n");
        for (index, job) in self.jobs.iter().enumerate() {
            chart +=
                &format!("    {}[\"{}\"]\n", id(index), job.name.chars().map(in_label).collect::<String>());
        }
        for (index, job) in self.jobs.iter().enumerate() {
            chart.extend(job.needs.iter().map(|need| format!("    {} --> {}\n", id(*need), id(index))));
            if let Some(rounds) = job.rounds.as_deref() {
                let label: String = rounds.to_string().chars().map(in_label).collect();
                chart += &format!("    {0} -. \"{label}\" .-> {0}\n", id(index));
            }
        }
        chart
    }
}

fn in_label(letter: char) -> String {
    let is_plain = letter.is_alphanumeric() || " -_.".contains(letter);
    if is_plain { letter.into() } else { format!("#{};", u32::from(letter)) }
}
