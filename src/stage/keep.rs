//! `-keep`: the files that save what passes through a chain's pipes.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use super::env::StageEnv;
use crate::job::Link;
use crate::messages::error::{Context, Result};
use crate::messages::events::Attempt;

/// The files for each pipe around `links`, from the first one's stdin on. Only this user can read them.
pub fn kept_files(env: &StageEnv<'_>, links: &[Link]) -> Result<Vec<Vec<PathBuf>>> {
    let settings = &env.launcher.settings;
    let Some(keep) = settings.job.keep.as_ref().filter(|_| env.keeps) else { return Ok(Vec::new()) };
    let (Attempt { phase, task, .. }, range, number) =
        (env.attempt, env.attempt.range(), env.attempt.earlier());
    let range = if range > 0 { format!("-range-{range}") } else { String::new() };
    let retry = if number > 0 { format!("-retry-{number}") } else { String::new() };
    let folder = settings.paths.dir.join(keep).join(format!("{phase}-{task:05}{range}{retry}"));
    let action = || format!("cannot make {} for -keep", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).context(action)?;
    let mut pipes = vec![Vec::new(); links.len() + 1];
    let kept = &mut env.stats().kept;
    for (index, link) in links.iter().enumerate() {
        let stem = folder.join(link.stage.split(' ').take(2).collect::<Vec<_>>().join("-"));
        let earlier = kept.iter().filter(|other| **other == stem).count();
        let again = if earlier > 0 { format!("{}.", earlier + 1) } else { String::new() };
        pipes[index].push(stem.with_extension(format!("{again}in")));
        pipes[index + 1].push(stem.with_extension(format!("{again}out")));
        kept.push(stem);
    }
    for file in pipes.iter().flatten() {
        File::options().append(true).create(true).mode(0o600).open(file).context(action)?;
    }
    Ok(pipes)
}
