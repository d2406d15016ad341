//! A shell command that gives a stage some input, outside streamrun.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memchr::memmem;

use super::chain::{Feed, StageEnv};

use crate::format::kind::Schema;
use crate::format::record::RecordSink;
use crate::job::first_line;
use crate::job::is_executable;
use crate::job::{Chain, Encoding, Link, Step, shell_word};
use crate::messages::error::{Context, Result};

/// More input than this goes in a file.
const LONGEST_INLINE: usize = 8 << 10;
/// How much of a script is searched for the variables that it reads.
const LONGEST_SCRIPT: u64 = 1 << 20;
const SECRET_WORDS: [&str; 5] = ["SECRET", "TOKEN", "PASSW", "CREDENTIAL", "_KEY"];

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
        let encoding = match &chain.encoding {
            Encoding::Values if start > 0 => Encoding::Pairs(b"\t".into()),
            encoding => encoding.clone(),
        };
        let tally = Mutex::default();
        let mut write_to = |out: &mut (dyn Write + Send)| {
            let mut sink =
                Written { out, encoding: &encoding, schema: earlier.output(schema), scratch: Vec::new() };
            self.quiet(&tally).run(&earlier, schema, feed, &mut sink)?;
            sink.out.flush()
        };
        let settings = &self.launcher.settings;
        let mut saved = None;
        let mut inline = io::Cursor::new([0; LONGEST_INLINE]);
        let source = if write_to(&mut inline).is_ok() {
            format!("printf '{}'", printf_format(&inline.get_ref()[..inline.position() as usize]))
        } else {
            let name = settings.job.keep.as_ref().map_or(Path::new(""), Path::new).join(overflow);
            File::create_new(settings.paths.dir.join(&name))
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
        let mut command = self.assignments(link, &words)?;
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

    /// `NAME=VALUE` for each `-cmdenv`, and for each other variable that `words` or the scripts among them name.
    fn assignments(&self, link: &Link, words: &[OsString]) -> Result<Vec<String>> {
        let settings = &self.launcher.settings;
        let mut source = words.join(" ".as_ref()).into_vec();
        for path in words.iter().map(|word| settings.paths.dir.join(word)).filter(|path| path.is_file()) {
            let _ = File::open(path).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut source));
        }
        let (command, _) = self.launcher.command(link, self.attempt.phase, &self.variables)?;
        let is_wanted = |name: &str| {
            settings.cmdenv.iter().any(|given| given.name == name)
                || (name != "PWD" && memmem::find(&source, name.as_bytes()).is_some())
        };
        let variables: BTreeMap<_, _> =
            command.get_envs().filter_map(|(name, value)| name.to_str().zip(value)).collect();
        let assignable = variables.into_iter().filter(|(name, _)| is_shell_name(name) && is_wanted(name));
        let assign = |(name, value): (&str, _)| {
            // Failures end up in logs.
            let is_secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word))
                && !["stream_", "map", "num_"].iter().any(|hadoop| name.starts_with(hadoop));
            if is_secret { format!("{name}=\"${name}\"") } else { format!("{name}={}", shell_word(value)) }
        };
        Ok(assignable.map(assign).collect())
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

/// Writes records as a stage reads them.
struct Written<'a> {
    out: &'a mut (dyn Write + Send),
    encoding: &'a Encoding,
    schema: Schema,
    scratch: Vec<u8>,
}

impl RecordSink for Written<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let Self { out, encoding, schema, scratch } = self;
        if let Encoding::Binary(binary) = encoding {
            scratch.clear();
            return binary.encode(*schema, key, value, scratch).and_then(|()| out.write_all(scratch));
        }
        if **encoding != Encoding::Values {
            out.write_all(schema.key.for_text_stage(key, scratch)?)?;
        }
        if let Encoding::Pairs(separator) = encoding {
            out.write_all(separator)?;
        }
        if **encoding != Encoding::Keys {
            out.write_all(schema.value.for_text_stage(value, scratch)?)?;
        }
        out.write_all(b"\n")
    }
}
