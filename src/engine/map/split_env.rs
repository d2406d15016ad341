//! What a mapper is told of its split.

use std::os::unix::ffi::OsStrExt;

use crate::engine::plan::Split;
use crate::engine::task::Task;
use crate::stage::StageEnv;

pub fn split_env<'a>(task: &'a Task<'_>, split: &Split) -> StageEnv<'a> {
    let settings = &task.job.settings;
    let mut env = task.stage_env(split.id().0, split.show(&settings.paths));
    env.export([
        ("mapreduce.map.input.start", split.pieces[0].range.start.to_string().as_bytes()),
        ("mapreduce.map.input.length", split.length().to_string().as_bytes()),
    ]);
    // As in Hadoop, a split of several files names none. Where a joined one ends is a matter of chance.
    if let Some(file) = split.only_file().filter(|_| !settings.job.join_files) {
        let name = file.name().map_or_else(|| "stdin".into(), |name| settings.uri(name));
        env.export([("mapreduce.map.input.file", name.as_bytes())]);
    }
    env
}
