//! Finding the key that breaks a reducer or a combiner.

use std::io;

use memchr::memmem;

use super::evidence::{Evidence, Recorder};
use super::explain::explain;
use super::search::{Finding, Search};
use super::verdict::Naming;
use crate::engine::task::Task;
use crate::format::record::RecordSink;
use crate::job::{Chain, Decoding, Partitioner, Settings};
use crate::messages::error::{Error, Result, StageFailure};
use crate::messages::show::quoted;
use crate::stage::{Feed, StageEnv};

/// A larger group is searched too, for a shorter way to repeat the failure.
const FEW_RECORDS: u64 = 20;

/// Explains `error`, which came of running `chain` on the sorted records that `feed` gives.
pub fn by_key(task: &Task<'_>, env: &StageEnv<'_>, chain: &Chain, error: Error, feed: Feed<'_>) -> Error {
    explain(task, chain, "key", error, |failure| {
        let separator = field_separator(&task.job.settings);
        let mut grouper = Grouper { recorder: Recorder::new()?, separator, group: None };
        feed(&mut grouper)?;
        let groups = grouper.recorder.finish(task.job.map_output_schema())?;
        let search = Search::new(task, env, chain, &groups, failure)?;
        let finding = search.first()?;
        if let Finding::Unit { input, failure, .. } = &finding
            && input.len() == 1
            && (groups.units == 1 || !search.all_samples_fail)
        {
            let mut recorder = Recorder::new()?;
            groups.replay(input, &mut recorder)?;
            if let Some(verdict) = within_group(&search, &recorder.finish(groups.schema)?, failure)? {
                return Ok(verdict);
            }
        }
        verdict(&search, &finding)
    })
}

/// Narrows a group that is large, or has several keys, down to some of its records.
fn within_group(outer: &Search<'_>, records: &Evidence, failure: &StageFailure) -> Result<Option<Error>> {
    let key = |unit| records.first_record(unit).map(|(key, _)| key);
    if records.units <= FEW_RECORDS && key(0)? == key(records.units - 1)? {
        return Ok(None);
    }
    let mut search = Search::new(outer.task, outer.env, outer.chain, records, failure)?;
    let finding = search.first()?;
    search.all_samples_fail = false;
    matches!(finding, Finding::Unit { .. } | Finding::Together { .. })
        .then(|| verdict(&search, &finding))
        .transpose()
}

fn verdict(search: &Search<'_>, finding: &Finding) -> Result<Error> {
    let evidence = search.evidence;
    let describe = |unit| {
        let (key, _) = evidence.first_record(unit)?;
        Ok(format!("key {}", quoted(evidence.schema.key.to_text(&key, &mut Vec::new())?)))
    };
    search.verdict("-bisect", finding, &Naming { noun: "key", describe: &describe })
}

/// What ends the first field of a key that has several.
fn field_separator(settings: &Settings) -> Option<&[u8]> {
    match (&settings.partitioner, &settings.map.decoding) {
        (Partitioner::Fields(Some(spec)), _) => Some(&spec.separator),
        (_, Decoding::Fields(cut)) => Some(&cut.separator),
        _ => None,
    }
}

/// Makes one unit of the keys that share a first field, since a secondary sort's reducer needs them together.
struct Grouper<'a> {
    recorder: Recorder,
    separator: Option<&'a [u8]>,
    group: Option<Vec<u8>>,
}

impl RecordSink for Grouper<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let end = self.separator.and_then(|separator| memmem::find(key, separator));
        let field = &key[..end.unwrap_or(key.len())];
        let is_new = self.group.as_deref() != Some(field);
        if is_new {
            field.clone_into(self.group.get_or_insert_default());
        }
        Ok(self.recorder.add(key, value, is_new)?)
    }
}
