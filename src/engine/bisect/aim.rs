//! Choosing where to cut the suspects.
//!
//! Halving a million lines takes twenty starts, which for an interpreter cost more than the job. But most stages
//! print at a steady rate, so what one printed before it failed tells about how far it got.

/// After this many cuts by estimate, the stage evidently has no steady rate.
const MOST_GUESSES: u32 = 8;
/// Fewer suspects are as quickly halved.
const WORTH_GUESSING: u64 = 16;

#[derive(Clone, Copy, Default)]
pub struct Aim {
    /// The units in the runs that passed, and the records that those printed.
    passed: u64,
    printed: u64,
    /// The records printed between the first suspect and the failure, once a run has failed.
    ahead: Option<u64>,
    guesses: u32,
}

impl Aim {
    /// For a new search, whose suspects have just failed after printing so much. The rate is still known.
    pub fn afresh(self, printed: u64) -> Self {
        Self { ahead: Some(printed), guesses: 0, ..self }
    }

    /// How many of the first `suspects` to try next. It is all of them at most once.
    pub fn cut(&mut self, suspects: u64) -> u64 {
        let is_silent = self.passed > 0 && self.printed == 0;
        let are_few = suspects < WORTH_GUESSING;
        if is_silent || (are_few && self.ahead.is_none()) || self.guesses >= MOST_GUESSES {
            return suspects / 2;
        }
        self.guesses += 1;
        let Some(ahead) = self.ahead else {
            return if self.guesses == 2 { suspects } else { suspects / 2 };
        };
        let units_per_record = if self.passed > 0 { self.passed as f64 / self.printed as f64 } else { 1.0 };
        match (ahead.max(1) as f64 * units_per_record).ceil() as u64 {
            estimate if estimate < suspects => estimate,
            _ if self.passed > 0 && !are_few => suspects - suspects / WORTH_GUESSING,
            _ => suspects / 2,
        }
    }

    pub fn after_pass(&mut self, units: u64, printed: u64) {
        (self.passed, self.printed) = (self.passed + units, self.printed + printed);
        self.ahead = self.ahead.map(|ahead| ahead.saturating_sub(printed));
    }

    pub fn after_failure(&mut self, printed: u64) {
        self.ahead = Some(printed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: u64 = 1_000_000;

    /// The runs that it takes to find `bad`, and the lines that they read. `printed` is the output before a line.
    fn cost(bad: u64, printed: &dyn Fn(u64) -> u64) -> (u64, u64) {
        let (mut aim, mut suspects, mut runs, mut read) = (Aim::default(), 0..LINES, 0, 0);
        while suspects.end - suspects.start > 1 {
            let (start, end) = (suspects.start, suspects.start + aim.cut(suspects.end - suspects.start));
            (runs, read) = (runs + 1, read + end.min(bad + 1) - start);
            if end > bad {
                aim.after_failure(printed(bad) - printed(start));
                suspects.end = end;
            } else {
                aim.after_pass(end - start, printed(end) - printed(start));
                suspects.start = end;
            }
        }
        assert_eq!(suspects.start, bad);
        (runs, read)
    }

    #[test]
    fn a_steady_stage_takes_few_runs_and_no_stage_takes_many() {
        let mut random = fastrand::Rng::with_seed(1);
        let words: Vec<u64> =
            (0..=LINES).scan(0, |sum, _| Some(std::mem::replace(sum, *sum + random.u64(1..12)))).collect();
        for bad in [0, 1, 9, 4321, 250_000, 499_999, 500_000, 777_777, LINES - 1] {
            assert!(cost(bad, &|line| line).0 <= 7, "{bad}");
            let env: [&dyn Fn(u64) -> u64; 4] =
                [&|line| words[line as usize], &|_| 0, &|line| line / 1000, &|line| line * line];
            for printed in env {
                let (runs, read) = cost(bad, printed);
                assert!(runs <= 28 && read <= 4 * LINES, "{bad}: {runs} runs read {read} lines");
            }
        }
    }
}
