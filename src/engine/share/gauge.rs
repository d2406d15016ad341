//! A process's start-up and its pace, from nothing but the times at which it reads.

use std::time::{Duration, Instant};

/// Reads fade with this time constant, so that a short wait for a core does not pass for a slow stretch.
const MEMORY: Duration = Duration::from_millis(100);
const LEAST_PATIENCE: Duration = Duration::from_millis(40);

pub struct Gauge {
    spawned: Instant,
    taken: u64,
    reads: u32,
    /// The time and the size of the latest read, and of the first.
    last: (Instant, u64),
    first: (Instant, u64),
    second: Instant,
    /// Decaying sums over the reads that have been worked off.
    seconds: f64,
    bytes: f64,
}

impl Gauge {
    pub fn new(spawned: Instant) -> Self {
        Self {
            spawned,
            taken: 0,
            reads: 0,
            last: (spawned, 0),
            first: (spawned, 0),
            second: spawned,
            seconds: 0.0,
            bytes: 0.0,
        }
    }

    /// Notes that the process has `taken` so many bytes by `now`. Returns whether that is news.
    pub fn observe(&mut self, taken: u64, now: Instant) -> bool {
        if taken <= self.taken {
            return false;
        }
        // A read shows that the one before has been worked off. Many stages read once and only then load what
        // they need, so the time after the first says nothing of their pace.
        match self.reads {
            0 => self.first = (now, taken),
            1 => self.second = now,
            _ => (self.seconds, self.bytes) = self.with_last_read(now - self.last.0),
        }
        (self.last, self.taken) = ((now, taken - self.taken), taken);
        self.reads += 1;
        true
    }

    /// The sums, if working off the latest read `took` so long.
    fn with_last_read(&self, took: Duration) -> (f64, f64) {
        let weight = (-took.div_duration_f64(MEMORY)).exp();
        (weight * self.seconds + took.as_secs_f64(), weight * self.bytes + self.last.1 as f64)
    }

    /// From the spawn to the second read, less the work on the first if that is known by now.
    pub fn start_up(&self) -> Option<Duration> {
        let first_work = Duration::from_secs_f64(self.usual_cost().unwrap_or(0.0) * self.first.1 as f64);
        let ready = self.second.checked_sub(first_work).unwrap_or(self.spawned).max(self.first.0);
        (2..=3).contains(&self.reads).then(|| ready - self.spawned)
    }

    /// Seconds for each byte, going by the reads so far.
    pub fn usual_cost(&self) -> Option<f64> {
        (self.bytes > 0.0).then(|| self.seconds / self.bytes)
    }

    /// The same, raised by the time since the last read, so that a long stall shows before it ends. It is not known until
    /// the process has been watched for a while beyond the `start_up` that others have needed.
    pub fn cost(&self, start_up: Duration, now: Instant) -> Option<f64> {
        let (working_since, patience) = match self.reads {
            0 => return None,
            1 => (self.first.0 + start_up, start_up),
            _ => (self.second, start_up / 4),
        };
        let stall = now.saturating_duration_since(self.last.0.max(working_since));
        let (seconds, bytes) = self.with_last_read(stall);
        let is_known = now >= working_since + patience.max(LEAST_PATIENCE);
        is_known.then(|| (seconds / bytes).max(self.usual_cost().unwrap_or(0.0)))
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_that_reads_before_it_loads_still_shows_its_start_up() {
        let spawned = Instant::now();
        let at = |millis| spawned + Duration::from_millis(millis);
        let mut gauge = Gauge::new(spawned);
        for (millis, taken) in [(10, 100), (2100, 200), (2200, 300)] {
            assert!(gauge.observe(taken, at(millis)));
        }
        assert_eq!(gauge.start_up().unwrap().as_secs_f64().round(), 2.0);
        let (start_up, millis_per_read) = (Duration::from_secs(2), |cost: f64| (cost * 1e5).round());
        assert_eq!(gauge.cost(start_up, at(2250)), None);
        assert!(!gauge.observe(300, at(3200)));
        assert_eq!(gauge.usual_cost().map(millis_per_read), Some(100.0));
        assert_eq!(gauge.cost(start_up, at(3200)).map(millis_per_read), Some(1000.0));
    }

    #[test]
    fn a_short_stall_among_quick_reads_counts_for_little() {
        let spawned = Instant::now();
        let at = |millis| spawned + Duration::from_millis(millis);
        let mut gauge = Gauge::new(spawned);
        (1..=200).for_each(|millis| _ = gauge.observe(millis * 100, at(millis)));
        let slowing = |millis| gauge.cost(Duration::ZERO, at(millis)).unwrap() / gauge.usual_cost().unwrap();
        assert!(slowing(220) < 1.5 && slowing(1200) > 500.0);
    }
}
