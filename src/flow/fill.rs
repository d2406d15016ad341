//! Filling parameters and outputs into one job's values, and noting which jobs it thereby needs.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::keys::{Key, KeyKind};
use super::mentioned::{Certainty, mentioned_outputs};
use super::outputs::{OutputIndex, cut_at_glob};
use super::template::{self, Fragment, LITERAL_HINT};
use crate::job::is_hidden;
use crate::job::{CommandLine, Definition};
use crate::messages::error::did_you_mean;
use crate::storage::LONGEST_PATH;
use crate::storage::glob;
use crate::storage::{Location, Paths};

const MAX_FILLED_BYTES: usize = 64 << 20;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

/// The error is the cause alone. The caller knows the line.
type Filled<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Param<'a> {
    pub value: &'a [u8],
    /// Where it starts as a relative path. None for a default, which starts where the file's other paths do.
    pub dir: Option<&'a Path>,
}

/// Where a flow's jobs write.
#[derive(Clone, Default)]
pub struct Placed {
    /// Where each job really writes. Empty until all are known.
    pub outputs: Vec<Location>,
    /// The outputs as the file declares them.
    pub declared: OutputIndex,
    /// The jobs that write elsewhere than they declare.
    pub redirected: BTreeSet<usize>,
}

/// What `${round}` and `${previous}` stand for.
pub struct Round {
    pub number: String,
    /// None in the first round of a loop that has no `start`.
    pub previous: Option<Location>,
}

/// The other jobs that one job's values tie it to.
#[derive(Default)]
pub struct Ties {
    pub needs: BTreeSet<usize>,
    /// Those of `needs` that it names as `${jobs.NAME}`.
    pub referenced: BTreeSet<usize>,
    /// The jobs whose outputs a folder or a glob among the inputs takes in.
    pub covers: BTreeSet<usize>,
    /// The jobs whose outputs its commands, variables and properties seem to name.
    pub mentions: BTreeSet<(Certainty, usize)>,
}

/// What the names in a flow stand for.
#[derive(Default)]
pub struct Scope<'a> {
    pub params: BTreeMap<&'a str, Param<'a>>,
    pub jobs: HashMap<&'a str, usize>,
    /// The parameters from which outputs are made.
    pub output_params: BTreeSet<&'a str>,
    pub placed: Placed,
    pub filled_bytes: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub fn job(&self, name: &str) -> Filled<usize> {
        let near = || did_you_mean(name, self.jobs.keys().collect::<BTreeSet<_>>());
        self.jobs.get(name).copied().ok_or_else(|| format!("unknown job {name}{}", near()))
    }

    fn param(&self, name: &str) -> Filled<Param<'a>> {
        let param = self.params.get(name).ok_or_else(|| {
            let jobs = self.jobs.keys().map(|job| format!("jobs.{job}")).collect::<BTreeSet<_>>();
            let advice = match did_you_mean(
                name,
                self.params.keys().copied().chain(jobs.iter().map(String::as_str)),
            ) {
                _ if matches!(name, "round" | "previous") => {
                    "; a job has it only with repeat = N, and not in its output".into()
                }
                _ if self.jobs.contains_key(name) => format!("; did you mean jobs.{name}?"),
                near if near.is_empty() => format!("; set it under [params] or with -D, or {LITERAL_HINT}"),
                near => near,
            };
            format!("unknown parameter {name}{advice}")
        })?;
        self.filled_bytes.update(|bytes| bytes + param.value.len());
        if self.filled_bytes.get() > MAX_FILLED_BYTES {
            return Err("the flow's parameters fill in more than the limit of 64 MiB".into());
        }
        Ok(*param)
    }
}

pub struct Filler<'a> {
    scope: &'a Scope<'a>,
    job: usize,
    paths: Paths,
    pub round: Option<&'a Round>,
    pub ties: Ties,
    /// Carry values to shell scripts.
    pub variables: Vec<Definition>,
}

impl<'a> Filler<'a> {
    pub fn new(scope: &'a Scope<'a>, job: usize, paths: Paths) -> Self {
        Self { scope, job, paths, round: None, ties: Ties::default(), variables: Vec::new() }
    }

    /// A command is only checked here. [`Self::command`] fills it in, once it has been split into words.
    pub fn value(&mut self, key: Key, text: &str) -> Filled<OsString> {
        let parts = self.parse(text)?;
        let paths = if key.follows_default_store() { self.paths.clone() } else { self.paths.local_only() };
        Ok(OsString::from_vec(match key.kind {
            KeyKind::Switch | KeyKind::Text => self.text(&parts)?,
            KeyKind::Definition => {
                let mut definition = self.text(&parts)?;
                let value = definition.split_off(memchr::memchr(b'=', &definition).map_or(0, |at| at + 1));
                [definition, self.follow_mentions(&value, Certainty::Path, false)].concat()
            }
            KeyKind::Command => self.text(&parts).map(|_| text.into())?,
            KeyKind::Path if key.name == "output" => self.path(&parts, key.kind, &paths)?,
            KeyKind::Path | KeyKind::PathList | KeyKind::Globs => {
                let list = self.path(&parts, key.kind, &paths)?;
                let entries =
                    entries(&list, key.kind).into_iter().map(|entry| self.follow(entry, key.kind, &paths));
                entries.collect::<Filled<Vec<_>>>()?.join(&b',')
            }
        }))
    }

    pub fn command(&mut self, command: &mut CommandLine) -> Filled<()> {
        let paths = self.paths.local_only();
        let (mut in_shell, mut is_script) = (false, false);
        for (index, word) in std::iter::once(&mut command.program).chain(&mut command.args).enumerate() {
            let text = word.to_string_lossy();
            let parts = self.parse(&text)?;
            let mut filled = self.text(&parts)?;
            let is_path = match (index, &filled[..]) {
                (0, []) => return Err("the command's first word is empty".into()),
                (0, program) => program.contains(&b'/'),
                (_, argument) => argument.starts_with(b"./") || argument.starts_with(b"../"),
            };
            let is_the_script = is_script && !text.starts_with('-');
            if is_the_script {
                filled = self.script(&parts)?;
                (in_shell, is_script) = (false, false);
            } else if let [Fragment::Param(name), ..] = parts[..]
                && let Some(path) =
                    self.scope.param(name)?.dir.map(|dir| dir.join(OsStr::from_bytes(&filled)))
                && is_path
                && (index == 0 || path.exists())
            {
                filled = Location::local(path).path().as_os_str().as_bytes().into();
            } else if let [Fragment::Text(text)] = parts[..]
                && text.contains('/')
            {
                filled = self.follow(&filled, KeyKind::Path, &paths).unwrap_or(filled);
            }
            let filled = OsString::from_vec(self.follow_mentions(&filled, Certainty::Path, is_the_script));
            is_script |= in_shell && matches!(filled.as_bytes(), [b'-', letters @ ..] if is_shell_c(letters));
            in_shell |= SHELLS.iter().any(|shell| Path::new(&filled).ends_with(shell));
            *word = filled;
        }
        Ok(())
    }

    /// Notes the outputs that `text` names, as no surer than `at_best`, and leads it to those that have moved.
    pub fn follow_mentions(&mut self, text: &[u8], at_best: Certainty, is_script: bool) -> Vec<u8> {
        let (placed, paths) = (&self.scope.placed, self.paths.local_only());
        let (mut followed, mut copied) = (Vec::new(), 0);
        for mention in mentioned_outputs(text, &paths, &placed.declared) {
            if mention.job == self.job {
                continue;
            }
            self.ties.mentions.insert((mention.certainty.max(at_best), mention.job));
            if mention.certainty == Certainty::Path && placed.redirected.contains(&mention.job) {
                followed.extend(&text[copied..mention.range.start]);
                let moved = spell(&placed.outputs[mention.job].join(mention.way), &paths);
                if is_script {
                    self.add_to_script(&mut followed, moved);
                } else {
                    followed.extend(moved);
                }
                copied = mention.range.end;
            }
        }
        followed.extend(&text[copied..]);
        followed
    }

    /// In a loop, `round` and `previous` are no parameters.
    fn parse<'t>(&self, text: &'t str) -> Filled<Vec<Fragment<'t>>>
    where
        'a: 't,
    {
        let in_round = |part| match (part, self.round) {
            (Fragment::Param("round"), Some(round)) => Fragment::Text(&round.number),
            (Fragment::Param("previous"), Some(_)) => Fragment::Previous,
            _ => part,
        };
        Ok(template::parse(text)?.into_iter().map(in_round).collect())
    }

    fn text(&mut self, parts: &[Fragment<'_>]) -> Filled<Vec<u8>> {
        let mut text = Vec::new();
        for part in parts {
            text.extend(self.fragment(*part, &text)?);
        }
        Ok(text)
    }

    /// What `part` stands for, when it follows `before`.
    fn fragment(&mut self, part: Fragment<'_>, before: &[u8]) -> Filled<Vec<u8>> {
        Ok(match part {
            Fragment::Text(plain) => plain.into(),
            Fragment::Job(_) | Fragment::Previous => spell(self.output_of(part)?, &self.paths.local_only()),
            Fragment::Param(name) => {
                let param = self.scope.param(name)?;
                let starts_word = before.last().is_none_or(|byte| b" \t\n=<,:'\"".contains(byte));
                let is_path = self.scope.output_params.contains(name) || param.value.contains(&b'/');
                let followed = if starts_word && is_path { self.follow_param(param) } else { None };
                followed.unwrap_or_else(|| param.value.into())
            }
        })
    }

    /// If `param` is a path in another job's output: the text that leads there from the stages' folder.
    fn follow_param(&mut self, param: Param<'_>) -> Option<Vec<u8>> {
        let (placed, paths) = (&self.scope.placed, self.paths.local_only());
        let path = anchor(param.value, param.dir, &paths, <[u8]>::to_vec);
        let place = paths.locate(&path).ok().filter(|_| path.len() <= LONGEST_PATH)?.canonical();
        let (job, way) = placed.declared.holding(&place).filter(|(job, _)| *job != self.job)?;
        self.ties.mentions.insert((Certainty::Path, job));
        if !placed.redirected.contains(&job) {
            return Some(path);
        }
        let mut moved = spell(&placed.outputs[job].join(way), &paths);
        if path.ends_with(b"/") {
            moved.push(b'/');
        }
        Some(moved)
    }

    /// The text after `sh -c`.
    fn script(&mut self, parts: &[Fragment<'_>]) -> Filled<Vec<u8>> {
        let mut script = Vec::new();
        for part in parts {
            let value = self.fragment(*part, &script)?;
            if matches!(part, Fragment::Text(_)) {
                script.extend(value);
            } else {
                self.add_to_script(&mut script, value);
            }
        }
        Ok(script)
    }

    /// A value that the shell might act on gets there by the environment.
    fn add_to_script(&mut self, script: &mut Vec<u8>, value: Vec<u8>) {
        let is_inert = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+.,/:@%".contains(byte);
        if !value.is_empty() && value.iter().all(is_inert) {
            script.extend(value);
        } else {
            let value = self.follow_mentions(&value, Certainty::Path, false);
            let name = format!("STREAMRUN_VALUE_{}", self.variables.len() + 1);
            script.extend(template::shell_reference(script, &name).into_bytes());
            self.variables.push(Definition::new(name, OsString::from_vec(value)));
        }
    }

    /// Fills in a path, or a list of them, so that each value leads where its author meant.
    ///
    /// The result is read again as a list of globs. So a job's output is escaped, and so is a parameter that names
    /// a known path as it stands; any other parameter is itself a list of globs. A given parameter at the start
    /// of a path is anchored to the folder in which it was given.
    fn path(&mut self, parts: &[Fragment<'_>], kind: KeyKind, paths: &Paths) -> Filled<Vec<u8>> {
        let escape = |path: &[u8]| if kind == KeyKind::Globs { glob::escape(path) } else { path.into() };
        let mut list = Vec::new();
        // The list's last path so far, with nothing escaped.
        let mut plain = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            match *part {
                Fragment::Text(text) => {
                    list.extend(text.as_bytes());
                    plain.extend(text.as_bytes());
                    if kind != KeyKind::Path && text.ends_with(',') {
                        plain.clear();
                    }
                }
                Fragment::Job(_) | Fragment::Previous => {
                    let location = self.output_of(*part)?;
                    let output = spell(location, paths);
                    list.extend(escape(&output));
                    // An input that is named with a hidden name is skipped, but not what it holds.
                    if kind == KeyKind::Globs && index + 1 == parts.len() && is_hidden(location.file_name()) {
                        list.extend(b"/*");
                    }
                    plain.extend(output);
                }
                Fragment::Param(name) => {
                    let Param { value, dir } = self.scope.param(name)?;
                    let is_first = plain.is_empty();
                    if dir.is_none() && memchr::memmem::find(value, b"${").is_some() {
                        return Err(format!("the default of {name} holds ${{, but a default is plain text"));
                    } else if is_first
                        && value.is_empty()
                        && matches!(parts.get(index + 1), Some(Fragment::Text(next)) if next.starts_with('/'))
                    {
                        return Err(format!("the parameter {name} is empty, so this path would start at /"));
                    }
                    let dir = dir.filter(|_| is_first);
                    let whole = anchor(value, dir, paths, <[u8]>::to_vec);
                    plain.extend(&whole);
                    list.extend(if self.is_known(&plain, paths) {
                        escape(&whole)
                    } else {
                        let anchored =
                            entries(value, kind).into_iter().map(|entry| anchor(entry, dir, paths, escape));
                        anchored.collect::<Vec<_>>().join(&b',')
                    });
                }
            }
        }
        Ok(list)
    }

    /// Whether `path`, taken as it stands, exists or will be made by the flow.
    fn is_known(&self, path: &[u8], paths: &Paths) -> bool {
        path.len() <= LONGEST_PATH
            && paths.locate(path).is_ok_and(|location| {
                location.as_local().is_some_and(Path::exists)
                    || self.scope.placed.declared.within(&location.canonical()).next().is_some()
            })
    }

    /// For `${jobs.NAME}` and `${previous}`.
    fn output_of(&mut self, part: Fragment<'_>) -> Filled<&'a Location> {
        let Fragment::Job(name) = part else {
            let previous = self.round.and_then(|round| round.previous.as_ref());
            return previous.ok_or_else(|| "in round 1, ${previous} needs start = \"PATH\"".into());
        };
        let job = self.scope.job(name)?;
        self.ties.needs.insert(job);
        self.ties.referenced.insert(job);
        self.scope.placed.outputs.get(job).ok_or_else(|| "this cannot be made from a job's output".into())
    }

    /// Ties one path to the flow's outputs, and returns what to use for it.
    ///
    /// Only its start is compared, up to a wildcard or a `#NAME`. If that lies in another job's output, this job
    /// needs that one, and the path moves with the output. If outputs lie in it instead, it may take them in.
    fn follow(&mut self, entry: &[u8], kind: KeyKind, paths: &Paths) -> Filled<Vec<u8>> {
        let (base, path) = paths.split(entry).map_err(|error| error.to_string())?;
        let (fixed, rest) = match kind {
            KeyKind::Globs => cut_at_glob(path),
            KeyKind::PathList => {
                let (path, name) = path.split_at(memchr::memrchr(b'#', path).unwrap_or(path.len()));
                (path.into(), name)
            }
            _ => (path.into(), &[][..]),
        };
        let place = base.join(OsStr::from_bytes(&fixed)).canonical();
        let scope = self.scope;
        match scope.placed.declared.holding(&place) {
            Some((job, inside)) if job != self.job => {
                self.ties.needs.insert(job);
                if scope.placed.redirected.contains(&job) {
                    let moved = spell(&scope.placed.outputs[job].join(inside), paths);
                    return Ok(match kind {
                        KeyKind::Globs if rest.is_empty() => glob::escape(&moved),
                        KeyKind::Globs => [&glob::escape(&moved), rest].join(&b'/'),
                        _ => [&moved, rest].concat(),
                    });
                }
            }
            None if kind == KeyKind::Globs => {
                let covered = scope.placed.declared.taken_in(&place, rest);
                self.ties.covers.extend(covered.into_iter().filter(|job| *job != self.job));
            }
            _ => {}
        }
        Ok(entry.into())
    }
}

/// Whether these letters after a dash tell a shell that a script follows, as in `-c` and `-ec`.
fn is_shell_c(letters: &[u8]) -> bool {
    letters.contains(&b'c') && letters.iter().all(u8::is_ascii_alphabetic)
}

fn entries(list: &[u8], kind: KeyKind) -> Vec<&[u8]> {
    match kind {
        KeyKind::Globs => glob::split_list(list),
        KeyKind::PathList => list
            .split(|byte| *byte == b',')
            .map(<[u8]>::trim_ascii)
            .filter(|entry| !entry.is_empty())
            .collect(),
        _ => vec![list],
    }
}

/// Makes a relative local path start at `dir`.
fn anchor(path: &[u8], dir: Option<&Path>, paths: &Paths, escape: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    match (dir.filter(|dir| *dir != paths.dir), paths.split(path)) {
        (Some(dir), Ok((Location::Local(_), relative))) if !relative.starts_with(b"/") => {
            [&escape(&spell(&Location::local(dir), paths)), relative].join(&b'/')
        }
        _ => path.into(),
    }
}

/// The text that leads to `location`, given how `paths` are read.
pub fn spell(location: &Location, paths: &Paths) -> Vec<u8> {
    let path = location.path().as_os_str().as_bytes();
    match paths.locate(path) {
        Ok(Location::Local(_)) if location.as_local().is_some() => path.into(),
        _ => location.uri().into_vec(),
    }
}
