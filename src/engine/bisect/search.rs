//! Halving a chain's input until little is left that still breaks it.

use std::cell::Cell;
use std::fs;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

use super::aim::Aim;
use super::evidence::Evidence;
use crate::engine::task::Task;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::job::Chain;
use crate::messages::error::{Ending, Error, Result, StageFailure};
use crate::stage::StageEnv;
use crate::storage::remove_all;

/// A culprit must fail this often in a row, so that a stage that fails at random seldom frames one.
const CONFIRMATIONS: usize = 3;
/// Fewer will do for further culprits, since the stage has been seen to fail reliably.
const LATER_CONFIRMATIONS: usize = 2;
/// A run that fails ends at its culprit, so a window that is too long costs less than one more start.
const WINDOW_GROWTH: u64 = 8;

/// Units in rising order.
pub type Selection = Vec<Range<u64>>;

pub enum Finding {
    /// It fails with no input, as it does on every sample.
    OnNothing,
    NotAgain,
    /// This unit breaks it, given as `input`: alone, or after the first unit.
    Unit {
        unit: u64,
        input: Selection,
        failure: StageFailure,
    },
    /// No one unit does, but these do together.
    Together {
        input: Selection,
        failure: StageFailure,
    },
}

pub struct Search<'a> {
    pub(super) task: &'a Task<'a>,
    pub(super) env: &'a StageEnv<'a>,
    pub(super) chain: &'a Chain,
    pub(super) evidence: &'a Evidence,
    pub(super) original: &'a StageFailure,
    /// How it fails on no input, if that is not the failure sought. So `grep` in a chain frames no line.
    on_nothing: Option<StageFailure>,
    /// Every run starts with the first unit, which may be a header that the rest need.
    keeps_first: bool,
    printed_for_first: u64,
    /// The first, middle and last units each fail.
    pub(super) all_samples_fail: bool,
    is_hopeless: bool,
    /// What the runs so far have shown of the rate at which the chain prints.
    aim: Cell<Aim>,
}

impl<'a> Search<'a> {
    pub fn new(
        task: &'a Task<'a>,
        env: &'a StageEnv<'a>,
        chain: &'a Chain,
        evidence: &'a Evidence,
        original: &'a StageFailure,
    ) -> Result<Self> {
        let mut search = Self {
            task,
            env,
            chain,
            evidence,
            original,
            on_nothing: None,
            keeps_first: false,
            printed_for_first: 0,
            all_samples_fail: true,
            is_hopeless: false,
            aim: Cell::default(),
        };
        let on_nothing = search.run(&[])?;
        let fails_on_nothing = on_nothing.is_some();
        search.on_nothing = on_nothing.filter(|failure| !is_alike(failure, original));
        let mut samples = vec![0, evidence.units / 2, evidence.units.saturating_sub(1)];
        samples.dedup();
        for unit in samples.into_iter().filter(|unit| *unit < evidence.units) {
            let mut output = Count(0);
            if search.run_into(&[one(unit)], &mut output)?.is_none() {
                search.printed_for_first = if unit == 0 { output.0 } else { 0 };
                (search.all_samples_fail, search.keeps_first) = (false, unit == 0);
                break;
            }
        }
        search.is_hopeless = fails_on_nothing && search.all_samples_fail;
        Ok(search)
    }

    /// Finds the earliest input that breaks the chain.
    pub fn first(&self) -> Result<Finding> {
        match self.evidence.units {
            _ if self.is_hopeless => Ok(Finding::OnNothing),
            0 => Ok(Finding::NotAgain),
            _ if self.keeps_first => self.narrow(0..self.evidence.units, CONFIRMATIONS),
            _ => self.narrow(one(0), CONFIRMATIONS),
        }
    }

    /// Finds the next such input from the unit `from` on. The last two were `gap` apart. It tries ever longer
    /// windows, so that close culprits do not each cost a run of all the rest.
    pub fn next(&self, mut from: u64, gap: u64) -> Result<Option<Finding>> {
        let mut length = gap;
        while from < self.evidence.units {
            length *= WINDOW_GROWTH;
            let window = from..self.evidence.units.min(from + length);
            let (fails, printed) = self.probe(&window)?;
            if fails {
                self.aim.set(self.aim.get().afresh(printed));
                return self.narrow(window, LATER_CONFIRMATIONS).map(Some);
            }
            from = window.end;
        }
        Ok(None)
    }

    /// If the first part passes the rest is taken to fail, so the runs add up to about one pass over `suspects`.
    fn narrow(&self, mut suspects: Range<u64>, mut confirmations: usize) -> Result<Finding> {
        let (mut aim, mut seen_to_fail) = (self.aim.get(), suspects.clone());
        while suspects.end - suspects.start > 1 {
            let length = aim.cut(suspects.end - suspects.start);
            let part = suspects.start..suspects.start + length;
            let (fails, printed) = self.probe(&part)?;
            if fails {
                aim.after_failure(printed);
                // A unit that has just failed by itself has had one of its confirmations.
                confirmations -= usize::from(length == 1);
                (seen_to_fail, suspects) = (part.clone(), part);
            } else if part == suspects {
                return self.trim(seen_to_fail);
            } else {
                aim.after_pass(length, printed);
                suspects.start = part.end;
            }
        }
        self.aim.set(aim);
        let unit = suspects.start;
        match self.confirm(vec![suspects], confirmations)? {
            Some((input, failure)) => Ok(Finding::Unit { unit, input, failure }),
            None => self.trim(seen_to_fail),
        }
    }

    /// Cuts both ends off a range of which no one unit fails.
    fn trim(&self, range: Range<u64>) -> Result<Finding> {
        if range.end - range.start < 2 || !self.breaks(&range)? {
            return Ok(Finding::NotAgain);
        }
        let end = first_where(range.start + 1..range.end, |end| self.breaks(&(range.start..end)))?;
        let start = first_where(range.start + 1..end, |start| Ok(!self.breaks(&(start..end))?))? - 1;
        let ends = (end - start > 2).then(|| vec![one(start), one(end - 1)]);
        for input in ends.into_iter().chain([Vec::from_iter(Some(start..end))]) {
            if let Some((input, failure)) = self.confirm(input, CONFIRMATIONS)? {
                return Ok(Finding::Together { input, failure });
            }
        }
        Ok(Finding::NotAgain)
    }

    /// The failure that `input` reliably causes, with the first unit before it only if that is needed.
    fn confirm(&self, mut input: Selection, times: usize) -> Result<Option<(Selection, StageFailure)>> {
        let mut failure = self.run(&input)?;
        if failure.is_none() {
            input = self.after_first(input);
            failure = self.run(&input)?;
        }
        let Some(failure) = failure else { return Ok(None) };
        // Each would cost a whole timeout.
        let repeats = if matches!(failure.ending, Ending::TimedOut(_)) { 1 } else { times };
        for _ in 1..repeats {
            if self.run(&input)?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some((input, failure)))
    }

    fn after_first(&self, mut input: Selection) -> Selection {
        if self.keeps_first && input.first().is_some_and(|range| range.start > 0) {
            input.insert(0, one(0));
        }
        input
    }

    fn breaks(&self, units: &Range<u64>) -> Result<bool> {
        Ok(self.probe(units)?.0)
    }

    /// Whether the chain fails on `units`, and how many records it printed for them.
    fn probe(&self, units: &Range<u64>) -> Result<(bool, u64)> {
        let mut output = Count(0);
        let failure = self.run_into(&self.after_first(vec![units.clone()]), &mut output)?;
        let for_first = if units.start > 0 { self.printed_for_first } else { 0 };
        Ok((failure.is_some(), output.0.saturating_sub(for_first)))
    }

    fn run(&self, input: &[Range<u64>]) -> Result<Option<StageFailure>> {
        self.run_into(input, &mut Count(0))
    }

    /// Runs the chain on `input`, and leaves no trace of it.
    fn run_into(&self, input: &[Range<u64>], output: &mut Count) -> Result<Option<StageFailure>> {
        let side_files = self.task.side_folder.with_extension("probe");
        fs::create_dir_all(&side_files)?;
        let stats = Mutex::default();
        let mut env = self.env.quiet(&stats);
        env.set_side_folder(&side_files);
        env.wants_last_output = true;
        let evidence = self.evidence;
        let ran = env.run(self.chain, evidence.schema, &mut |sink| evidence.replay(input, sink), output);
        let _ = remove_all(&side_files);
        match ran {
            Ok(_) => Ok(None),
            Err(Error::Stage(failure)) => {
                let is_for_want_of_input =
                    self.on_nothing.as_ref().is_some_and(|known| is_alike(known, &failure));
                Ok((!is_for_want_of_input).then_some(*failure))
            }
            Err(other) => Err(other),
        }
    }
}

/// Counts records, and drops them.
struct Count(u64);

impl RecordSink for Count {
    fn record(&mut self, _: &[u8], _: &[u8]) -> io::Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.0 += lines.count;
        Ok(())
    }
}

fn one(unit: u64) -> Range<u64> {
    unit..unit + 1
}

fn is_alike(one: &StageFailure, other: &StageFailure) -> bool {
    (&one.stage, &one.ending, one.stderr.last()) == (&other.stage, &other.ending, other.stderr.last())
}

/// The first number in `range` from which `holds` is true, or the range's end.
fn first_where(mut range: Range<u64>, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle)? { range.start..middle } else { middle + 1..range.end };
    }
    Ok(range.start)
}
