//! Running the trials, and saying what they show.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::candidate::Candidate;
use super::trials::{self, Assumption, Trial};

use crate::engine::plan::Plan;
use crate::engine::plan::Splits;
use crate::job::Settings;
use crate::messages::error::{Error, Result};
use crate::messages::events::{Event, JobLabel};
use crate::runner::Engine;

/// A difference must come this many times more, and the job as given must stay the same as often.
const CONFIRMATIONS: usize = 4;

impl Candidate {
    /// Returns what was tried. The error says how the job fails as it is given, or which assumption it breaks.
    /// With `fixed_reducers`, their number is not varied.
    pub async fn check(&mut self, engine: &Engine, fixed_reducers: bool, sample_size: u64) -> Result<String> {
        let mut first_run = self.run_as_given(engine, sample_size).await;
        // A join may find no partners in a sample.
        if !self.samples.is_empty() && !matches!(first_run, Ok(1..)) && !engine.cancel.is_cancelled() {
            let text = "the job fails or gives nothing on a sample, so all of the input is taken";
            engine.observer.event(&JobLabel::default(), &Event::Warning(text.into()));
            self.start_over()?;
            first_run = self.run_as_given(engine, u64::MAX).await;
        }
        let records = first_run?;
        let samples: String = self.samples.iter().map(|account| format!("\n{account}")).collect();
        let (mut tried, mut runs, mut advice) = (BTreeSet::new(), 1, Vec::new());
        // Last first, since varying a job also varies the files that later ones read.
        for (step, job) in self.jobs().enumerate().rev() {
            let given = self.plan(engine, job).await?;
            let mut unsafe_halves = Vec::new();
            for trial in trials::of(job, &given)? {
                let assumption = trial.assumption;
                let is_pointless = match assumption {
                    Assumption::Reducers => fixed_reducers || self.has_fixed_reducers(step),
                    // Input that cannot be cut, such as a `.gz`, says nothing about split boundaries.
                    Assumption::Splits => has_same_splits(&self.plan(engine, &trial.job).await?, &given),
                    _ => unsafe_halves.contains(&assumption),
                };
                if is_pointless {
                    continue;
                }
                runs += 1;
                match self.judge(engine, step, job, &trial).await? {
                    None => drop(tried.insert(assumption)),
                    Some(_) if !assumption.is_made_by(self.stated(step)) => unsafe_halves.push(assumption),
                    Some(broken) if samples.is_empty() => return Err(broken),
                    Some(broken) => return Err(Error::refused(format!("{broken}{samples}"))),
                }
            }
            tried.retain(|assumption| !unsafe_halves.contains(assumption));
            advice.push(self.headed(step, widest_safe_flag(job, &unsafe_halves)));
        }
        let plural = if records == 1 { "" } else { "s" };
        let mut text = format!("ok: the same {records} record{plural} in {runs} runs");
        tried.iter().for_each(|assumption| _ = write!(text, "\n  {}", assumption.held()));
        text.push_str(&samples);
        if records == 0 {
            text.push_str("\nWith no records this shows little; try more input.");
        }
        advice.iter().rev().for_each(|line| _ = write!(text, "\n{line}"));
        Ok(text)
    }

    /// What `trial` shows to be wrong, if anything.
    async fn judge(
        &self,
        engine: &Engine,
        step: usize,
        job: &Settings,
        trial: &Trial,
    ) -> Result<Option<Error>> {
        let Some(evidence) = self.deviation(engine, step, trial).await? else { return Ok(None) };
        let again = Trial::again(job);
        let blame = |assumption: Assumption, evidence: &str| {
            Some(self.about(
                step,
                Error::refused(format!("{}\n{evidence}\n  hint: {}", assumption.broken(), assumption.cure())),
            ))
        };
        for _ in (0..CONFIRMATIONS).filter(|_| trial.assumption != Assumption::Determinism) {
            if let Some(evidence) = self.deviation(engine, step, &again).await? {
                return Ok(blame(Assumption::Determinism, &evidence));
            }
            // Stages that get in one another's way need not do so every time.
            if trial.workers == 1 && self.deviation(engine, step, trial).await?.is_none() {
                return Ok(blame(
                    Assumption::Determinism,
                    &evidence.replace(&trial.how, "in one run of several"),
                ));
            }
        }
        Ok(blame(trial.assumption, &evidence))
    }

    /// How the result under `trial` differs from the first run's.
    async fn deviation(&self, engine: &Engine, step: usize, trial: &Trial) -> Result<Option<String>> {
        match self.rerun(engine, step, &trial.job, trial.workers).await {
            Ok(()) => self.difference(step, &trial.how).await,
            Err(_) if engine.cancel.is_cancelled() => Err(Error::Cancelled),
            Err(error) => {
                let error = error.to_string().replace('\n', "\n  ");
                Ok(Some(format!("  the job works as given, but fails {}:\n  {error}", trial.how)))
            }
        }
    }
}

fn has_same_splits(one: &Plan, other: &Plan) -> bool {
    matches!((&one.splits, &other.splits), (Splits::Known(one), Splits::Known(other)) if one == other)
}

fn widest_safe_flag(job: &Settings, unsafe_halves: &[Assumption]) -> &'static str {
    let is_safe = |half| !unsafe_halves.contains(&half);
    match (is_safe(Assumption::MapCuts), is_safe(Assumption::ReduceCuts)) {
        (true, true) => "The widest safe flag is -parallel",
        (true, false) => {
            "Cutting the reducer's input changes the result, so the widest safe flag is -parallel map"
        }
        (false, true) if job.reducers > 0 => {
            "Cutting the mapper's input changes the result, so the widest safe flag is -parallel reduce"
        }
        (false, _) => "Cutting the stages' input changes the result, so no form of -parallel is safe",
    }
}
