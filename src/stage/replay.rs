//! A shell command that gives a stage some input, outside streamrun.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memchr::memmem;

use super::chain::{Feed, encoding_at};
use super::encoder::Encoder;
use super::env::StageEnv;

use crate::format::kind::Schema;
use crate::job::first_line;
use crate::job::is_executable;
use crate::job::is_secret;
use crate::job::{Chain, Link, Step, shell_word};
use crate::messages::error::{Context, Result};
use crate::storage::create_private;

/// More input than this goes in a file.
const LONGEST_INLINE: usize = 8 << 10;

pub struct Replay {
    pub command: String,
    /// The file that holds the command's input, if that is too long to show.
    pub saved: Option<PathBuf>,
}

impl StageEnv<'_> {
    /// A command that sends the records of `feed` through `chain` as far as `stage`, unless that is a built-in
    /// class. Long input is saved as `overflow`, in the `-keep` folder or else the job's.
    pub fn replay(
        &self,
        chain: &Chain,
        stage: &str,
        schema: Schema,
        feed: Feed<'_>,
        overflow: &str,
    ) -> Result<Option<Replay>> {
        let end = chain.links.iter().position(|link| link.stage == stage).map_or(0, |index| index + 1);
        let links = &chain.links[..end];
        let start =
            links.iter().rposition(|link| !matches!(link.step, Step::Process)).map_or(0, |index| index + 1);
        let (earlier, processes) = links.split_at(start);
        if processes.is_empty() {
            return Ok(None);
        }
        // No shell can run a built-in class, so the command starts from what the last one gave.
        let earlier = Chain { links: earlier.into(), ..chain.clone() };
        let (encoding, stats) = (encoding_at(chain, start), Mutex::default());
        let mut write_to = |out: &mut (dyn Write + Send)| {
            let write: &mut (dyn FnMut(&[u8]) -> io::Result<()> + Send) = &mut |bytes| out.write_all(bytes);
            let mut encoder = Encoder::new(write, &encoding, earlier.output(schema));
            self.quiet(&stats).run(&earlier, schema, feed, &mut encoder)?;
            encoder.send_held()?;
            out.flush()
        };
        let settings = &self.launcher.settings;
        let mut saved = None;
        let mut inline = io::Cursor::new([0; LONGEST_INLINE]);
        let source = if write_to(&mut inline).is_ok() {
            format!("printf '{}'", printf_format(&inline.get_ref()[..inline.position() as usize]))
        } else {
            let name = settings.job.keep.as_ref().map_or(Path::new(""), Path::new).join(overflow);
            create_private(&settings.paths.dir.join(&name))
                .and_then(|file| write_to(&mut BufWriter::new(file)))
                .context(|| format!("cannot write {}", name.display()))?;
            let command = format!("cat {}", shell_word(&name));
            saved = Some(name);
            command
        };
        let commands = processes.iter().map(|link| self.shell_command(link)).collect::<Result<Vec<_>>>()?;
        let pipeline = format!("{source} | {}", commands.join(" | "));
        let is_elsewhere = !std::env::current_dir().is_ok_and(|here| here == settings.paths.dir);
        let command = match is_elsewhere {
            true => format!("(cd {} && {pipeline})", shell_word(&settings.paths.dir)),
            false => pipeline,
        };
        Ok(Some(Replay { command, saved }))
    }

    fn shell_command(&self, link: &Link) -> Result<String> {
        let dir = &self.launcher.settings.paths.dir;
        let program = self.launcher.program(link)?;
        let mut words: Vec<OsString> = Vec::new();
        let own = self.original(program.path.as_os_str());
        if let Some(name) = &program.arg0 {
            words.extend(["bash", "-c", r#"exec -a "$0" streamrun "$@""#].map(Into::into));
            words.push(name.clone());
        } else if program.path.is_absolute() && !program.needs_shell {
            words.push(link.command.program.clone());
        } else {
            // A shipped script needs no run bit.
            if program.needs_shell || !is_executable(&dir.join(&own)) {
                let line = first_line(&dir.join(&own)).unwrap_or_default();
                words.extend(line.strip_prefix("#!").unwrap_or("sh").split_whitespace().map(Into::into));
            }
            words.push(if own.as_bytes().contains(&b'/') { own } else { Path::new(".").join(own).into() });
        }
        words.extend(link.command.args.iter().map(|word| self.original(word)));
        let mut command = self.assignments(link)?;
        command.extend(words.iter().map(shell_word));
        Ok(command.join(" "))
    }

    /// The path, from the job's folder, of the shipped file that `word` names; or else the word itself.
    fn original(&self, word: &OsStr) -> OsString {
        let settings = &self.launcher.settings;
        let name = Path::new(word).strip_prefix(".").unwrap_or(word.as_ref());
        let found = settings.shipments.iter().filter(|shipment| !shipment.is_archive).find_map(|shipment| {
            let path = shipment.source.as_local()?.join(name.strip_prefix(&shipment.name).ok()?);
            Some(path.strip_prefix(&settings.paths.dir).unwrap_or(&path).components().as_path().to_owned())
        });
        found.filter(|path| path != name).map_or_else(|| word.into(), Into::into)
    }

    /// An assignment for each `-cmdenv`, and for each other variable that the job's commands or scripts name.
    fn assignments(&self, link: &Link) -> Result<Vec<String>> {
        let (launcher, source) = (self.launcher, self.launcher.source_text());
        let (command, _) = launcher.command(link, self.attempt.phase, &self.variables, None)?;
        let variables: BTreeMap<_, _> =
            command.get_envs().filter_map(|(name, value)| name.to_str().zip(value)).collect();
        let mut assignments = Vec::new();
        for (name, value) in variables.into_iter().filter(|(name, _)| is_shell_name(name) && *name != "PWD") {
            // A flow passes parts of a command in variables of its own.
            let is_users =
                launcher.is_set_by_user(name, self.attempt.phase) && !name.starts_with("STREAMRUN_VALUE_");
            let is_read = memmem::find(&source, name.as_bytes()).is_some();
            // Failures end up in logs.
            if is_users || (is_read && is_secret(name)) {
                assignments.push(format!("{name}=\"${name}\""));
            } else if is_read {
                assignments.push(format!("{name}={}", shell_word(value)));
            }
        }
        Ok(assignments)
    }
}

fn is_shell_name(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// A format, to go between single quotes, from which `printf` prints exactly `bytes`.
fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::new();
    let octal = |byte: u8| format!("\\{byte:03o}");
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '\n' => format.push_str("\\n"),
                '\t' => format.push_str("\\t"),
                '\\' | '%' => format.extend([letter; 2]),
                _ if letter.is_control() || letter == '\'' || (letter == '-' && format.is_empty()) => {
                    format.extend(letter.to_string().bytes().map(octal));
                }
                _ => format.push(letter),
            }
        }
        format.extend(chunk.invalid().iter().copied().map(octal));
    }
    format
}
