//! `streamrun check`: running a job under what Hadoop permits, to see whether it is right only by luck.

mod records;
mod subject;
mod trials;

use std::fmt::Write;

pub use subject::Subject;
use trials::{Assumption, Trial};

use crate::job::Settings;
use crate::messages::error::{Error, Result};
use crate::runner::{Engine, Plan, Splits};

/// A difference must come this many times more, and the job as given must stay the same as often.
const CONFIRMATIONS: usize = 4;

pub enum Verdict {
    /// With what was tried.
    Sound(String),
    /// With the assumption that broke, and the evidence.
    Broken(Error),
}

impl Subject {
    /// An error means that the job fails as it is given. With `fixed_reducers`, their number is not varied.
    pub async fn check(&self, engine: &Engine, fixed_reducers: bool) -> Result<Verdict> {
        let records = self.run_as_given(engine).await?;
        let mut tried = Vec::new();
        // Last first, since varying a job also varies the files that later ones read.
        for (step, job) in self.jobs().enumerate().rev() {
            let given = self.plan(engine, job).await?;
            let mut trials = trials::of(job, &given)?;
            trials.retain(|trial| !(fixed_reducers && trial.assumption == Assumption::Reducers));
            for trial in &trials {
                // Input that cannot be cut, such as a `.gz`, says nothing about split boundaries.
                if trial.assumption == Assumption::Splits
                    && has_same_splits(&self.plan(engine, &trial.job).await?, &given)
                {
                    continue;
                }
                if let Some(broken) = self.judge(engine, step, job, trial).await? {
                    return Ok(Verdict::Broken(broken));
                }
                tried.push(trial.assumption);
            }
        }
        let runs = tried.len() + 1;
        tried.sort();
        tried.dedup();
        let plural = if records == 1 { "" } else { "s" };
        let mut text = format!("ok: the same {records} record{plural} in {runs} runs");
        tried.iter().for_each(|assumption| _ = write!(text, "\n  {}", assumption.held()));
        if records == 0 {
            text.push_str("\nWith no records this shows little; try more input.");
        }
        Ok(Verdict::Sound(text))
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
            if self.deviation(engine, step, trial).await?.is_none() {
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
        match self.rerun(engine, step, &trial.job).await {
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
