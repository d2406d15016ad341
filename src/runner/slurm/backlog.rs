//! The submitter's side of a queue: the tasks that have not yet succeeded.

use std::collections::{BTreeMap, BTreeSet};

use super::queue::{Offer, Queue, Terms};
use crate::messages::error::Result;

#[derive(Default)]
struct Unfinished {
    /// The number by which the user knows it.
    number: usize,
    round: u32,
    terms: Terms,
    losses: u32,
}

pub struct Backlog {
    pub queue: Queue,
    tasks: BTreeMap<usize, Unfinished>,
}

impl Backlog {
    pub fn new(queue: Queue, numbers: Vec<usize>) -> Self {
        let tasks = numbers.into_iter().map(|number| Unfinished { number, ..Unfinished::default() });
        Self { queue, tasks: tasks.enumerate().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// False if another attempt was first.
    pub fn finish(&mut self, offer: Offer) -> bool {
        self.queue.withdraw(offer);
        self.tasks.remove(&offer.task).is_some()
    }

    /// Offers a task again, to any node but those where it has failed.
    pub fn retry(&mut self, offer: Offer, node: &str) -> Result<()> {
        self.offer_again(offer, |task| {
            task.terms.failures += 1;
            task.terms.avoid.insert(node.into());
        })
    }

    /// Offers a task again whose element has gone, which is no failed attempt. Returns its number and its losses.
    pub fn lose(&mut self, offer: Offer) -> Result<(usize, u32)> {
        self.offer_again(offer, |task| task.losses += 1)?;
        Ok(self.tasks.get(&offer.task).map_or((0, 0), |task| (task.number, task.losses)))
    }

    fn offer_again(&mut self, offer: Offer, change: impl FnOnce(&mut Unfinished)) -> Result<()> {
        self.queue.withdraw(offer);
        let Some(task) = self.tasks.get_mut(&offer.task).filter(|task| task.round == offer.round) else {
            return Ok(());
        };
        change(task);
        task.round += 1;
        self.queue.offer(Offer { round: task.round, ..offer }, &task.terms)
    }

    fn offers(&self) -> impl Iterator<Item = (Offer, &Terms)> {
        self.tasks.iter().map(|(index, task)| (Offer { task: *index, round: task.round }, &task.terms))
    }

    /// The tasks that some element has taken.
    pub fn claimed(&self) -> Result<Vec<Offer>> {
        let claims = self.queue.claims()?;
        Ok(self.offers().map(|(offer, _)| offer).filter(|offer| claims.contains(offer)).collect())
    }

    /// How many tasks nobody has taken, by the nodes that they avoid.
    pub fn open(&self) -> Result<BTreeMap<BTreeSet<String>, usize>> {
        let (claims, mut counts) = (self.queue.claims()?, BTreeMap::new());
        for (_, terms) in self.offers().filter(|(offer, _)| !claims.contains(offer)) {
            *counts.entry(terms.avoid.clone()).or_default() += 1;
        }
        Ok(counts)
    }

    /// Lets any node take the tasks that avoid these `nodes`.
    pub fn relent(&mut self, nodes: &BTreeSet<String>) -> Result<()> {
        for (index, task) in self.tasks.iter_mut().filter(|(_, task)| task.terms.avoid == *nodes) {
            task.terms.avoid.clear();
            self.queue.offer(Offer { task: *index, round: task.round }, &task.terms)?;
        }
        Ok(())
    }
}
