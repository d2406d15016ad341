//! A phase's tasks in the work folder, and how elements take them.
//!
//! ```text
//! tasks, offsets    each task as JSON, and where each starts (8 bytes)
//! runs              for the reduce phase: where the output of each map task is
//! retries/T.R       task T is on offer again, in round R; in round 0, all are on offer
//! claims/T.R        made by the one element that takes that offer, and holds its name
//! ```
//! A claim is a file that is created exclusively, which NFS and Lustre do right without any lock.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::engine::Work;
use crate::engine::shuffle::SharedRun;
use crate::messages::error::{Context, Result};
use crate::sys;

/// After so many tasks in a row that others have taken, it is cheaper to list the claims.
const MOST_COLLISIONS: usize = 16;

/// One offer of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Offer {
    /// Its place in the queue.
    pub task: usize,
    pub round: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// How many attempts have failed.
    pub failures: u32,
    /// The nodes that must not take it.
    pub avoid: BTreeSet<String>,
}

pub struct Queue(pub PathBuf);

impl Queue {
    /// Returns the number by which the user knows each task.
    pub fn fill(&self, tasks: impl Iterator<Item = Result<Work>>, runs: &[SharedRun]) -> Result<Vec<usize>> {
        let fill = || {
            ["claims", "retries"].into_iter().try_for_each(|name| fs::create_dir_all(self.0.join(name)))?;
            let create = |name| File::create_new(self.0.join(name)).map(BufWriter::new);
            let (mut texts, mut offsets, mut list) = (create("tasks")?, create("offsets")?, create("runs")?);
            let (mut numbers, mut end) = (Vec::new(), 0u64);
            offsets.write_all(&end.to_le_bytes())?;
            for work in tasks {
                let work = work?;
                let text = serde_json::to_vec(&work)?;
                end += text.len() as u64;
                texts.write_all(&text)?;
                offsets.write_all(&end.to_le_bytes())?;
                numbers.push(work.attempt(0).task);
            }
            serde_json::to_writer(&mut list, runs)?;
            [texts, offsets, list].iter_mut().try_for_each(Write::flush).map(|()| numbers)
        };
        fill().context(|| self.cannot("write"))
    }

    pub fn runs(&self) -> Result<Vec<SharedRun>> {
        let read =
            || io::Result::Ok(serde_json::from_reader(BufReader::new(File::open(self.0.join("runs"))?))?);
        read().context(|| self.cannot("read"))
    }

    /// Makes an offer after the first, or changes its terms.
    pub fn offer(&self, offer: Offer, terms: &Terms) -> Result<()> {
        let draft = self.0.join("retries/draft");
        let write = || {
            fs::write(&draft, serde_json::to_vec(terms)?)?;
            fs::rename(&draft, self.path("retries", offer))
        };
        write().context(|| self.cannot("write"))
    }

    /// For an offer that has been claimed, and so only lengthens a listing.
    pub fn withdraw(&self, offer: Offer) {
        if offer.round > 0 {
            let _ = fs::remove_file(self.path("retries", offer));
        }
    }

    pub fn claims(&self) -> Result<HashSet<Offer>> {
        self.list("claims").map(HashSet::from_iter)
    }

    /// The name in a claim. It is empty if the element died before it could write that.
    pub fn claimant(&self, offer: Offer) -> String {
        fs::read_to_string(self.path("claims", offer)).unwrap_or_default()
    }

    /// NFS remembers that a name was missing, so what others may add is found by listing.
    fn list(&self, folder: &str) -> Result<Vec<Offer>> {
        let parse = |name: &str| {
            let (task, round) = name.split_once('.')?;
            Some(Offer { task: task.parse().ok()?, round: round.parse().ok()? })
        };
        let mut offers = Vec::new();
        for entry in fs::read_dir(self.0.join(folder)).context(|| self.cannot("read"))? {
            offers.extend(parse(&entry.context(|| self.cannot("read"))?.file_name().to_string_lossy()));
        }
        Ok(offers)
    }

    fn path(&self, folder: &str, Offer { task, round }: Offer) -> PathBuf {
        self.0.join(format!("{folder}/{task}.{round}"))
    }

    fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} the tasks in {}", self.0.display())
    }
}

/// One element's side of a queue.
pub struct Taker<'a> {
    queue: &'a Queue,
    name: String,
    node: &'a str,
    texts: File,
    offsets: File,
    /// The first offers that may still be open, with the next to try at the end.
    untried: Vec<usize>,
    tried_retries: HashSet<Offer>,
}

impl<'a> Taker<'a> {
    /// So that they seldom collide, element `place` of `elements` starts with every `elements`th task from
    /// `place` on, and only then turns to those of its neighbours.
    pub fn new(queue: &'a Queue, name: String, node: &'a str, place: usize, elements: usize) -> Result<Self> {
        let open = |name| File::open(queue.0.join(name)).context(|| queue.cannot("read"));
        let (texts, offsets) = (open("tasks")?, open("offsets")?);
        let count = (offsets.metadata()?.len() as usize / 8).saturating_sub(1);
        let firsts = (0..elements).map(|step| (place + step) % elements);
        let mut untried: Vec<_> = firsts.flat_map(|first| (first..count).step_by(elements)).collect();
        untried.reverse();
        Ok(Self { queue, name, node, texts, offsets, untried, tried_retries: HashSet::new() })
    }

    /// The next task that is now this element's, with the number of its attempt.
    pub fn take(&mut self) -> Result<Option<(Offer, u32)>> {
        if let Some(retry) = self.take_retry()? {
            return Ok(Some(retry));
        }
        let mut collisions = 0;
        while let Some(task) = self.untried.pop() {
            let offer = Offer { task, round: 0 };
            if self.claim(offer)? {
                return Ok(Some((offer, 0)));
            }
            collisions += 1;
            if collisions % MOST_COLLISIONS == 0 {
                let claims = self.queue.claims()?;
                self.untried.retain(|task| !claims.contains(&Offer { task: *task, round: 0 }));
                // Those that have collided go separate ways.
                let turn = sys::random() as usize % (self.untried.len() + 1);
                self.untried.rotate_left(turn);
            }
        }
        Ok(None)
    }

    fn take_retry(&mut self) -> Result<Option<(Offer, u32)>> {
        let mut offers = self.queue.list("retries")?;
        offers.retain(|offer| !self.tried_retries.contains(offer));
        offers.sort_unstable();
        for offer in offers {
            // It may have been withdrawn or changed just now.
            let text = fs::read(self.queue.path("retries", offer)).unwrap_or_default();
            if let Ok(Terms { failures, avoid }) = serde_json::from_slice(&text)
                && !avoid.contains(self.node)
                && self.tried_retries.insert(offer)
                && self.claim(offer)?
            {
                return Ok(Some((offer, failures)));
            }
        }
        Ok(None)
    }

    fn claim(&self, offer: Offer) -> Result<bool> {
        match File::create_new(self.queue.path("claims", offer)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => created.and_then(|mut file| file.write_all(self.name.as_bytes())).map(|()| true),
        }
        .context(|| self.queue.cannot("claim"))
    }

    pub fn read(&self, offer: Offer) -> Result<Work> {
        let read = || {
            let mut bounds = [[0; 8]; 2];
            self.offsets.read_exact_at(bounds.as_flattened_mut(), 8 * offer.task as u64)?;
            let [start, end] = bounds.map(u64::from_le_bytes);
            let mut text = vec![0; end.saturating_sub(start) as usize];
            self.texts.read_exact_at(&mut text, start)?;
            io::Result::Ok(serde_json::from_slice(&text)?)
        };
        read().context(|| self.queue.cannot("read"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn queue(folder: &tempfile::TempDir, count: usize) -> Queue {
        let work = |partition: usize| {
            let input = json!({ "Partition": [partition, { "keys": { "from": [] } }] });
            let work = json!({ "input": input, "rank": [partition], "range": 0, "kept": {}, "cuts": 0 });
            Ok(serde_json::from_value(work).unwrap())
        };
        let queue = Queue(folder.path().into());
        assert_eq!(queue.fill((0..count).map(work), &[]).unwrap(), Vec::from_iter(0..count));
        queue
    }

    #[test]
    fn each_task_is_taken_once_though_some_elements_never_come() {
        let folder = tempfile::tempdir().unwrap();
        let queue = queue(&folder, 500);
        let take_all = |place: usize| {
            let (mut taker, mut taken) =
                (Taker::new(&queue, place.to_string(), "n", place, 7).unwrap(), vec![]);
            while let Some((offer, _)) = taker.take().unwrap() {
                assert_eq!(queue.claimant(offer), place.to_string());
                taken.push(taker.read(offer).unwrap().attempt(0).task);
            }
            taken
        };
        let mut taken = std::thread::scope(|scope| {
            let elements = [0, 1, 4].map(|place| scope.spawn(move || take_all(place)));
            elements.map(|element| element.join().unwrap()).concat()
        });
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(0..500));
    }

    #[test]
    fn a_retry_comes_first_but_not_on_a_node_that_it_avoids() {
        let folder = tempfile::tempdir().unwrap();
        let (queue, retry) = (queue(&folder, 3), Offer { task: 2, round: 1 });
        queue.offer(retry, &Terms { failures: 1, avoid: ["bad".into()].into() }).unwrap();
        let take = |node| Taker::new(&queue, String::new(), node, 0, 1).unwrap().take().unwrap().unwrap();
        assert_eq!(take("bad"), (Offer { task: 0, round: 0 }, 0));
        assert_eq!(take("good"), (retry, 1));
        assert_eq!(take("good"), (Offer { task: 1, round: 0 }, 0));
    }
}
