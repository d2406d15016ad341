//! streamrun as a Hadoop Streaming command: it runs one of the job's chains between stdin and stdout.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::format::binary::Binary;
use crate::format::kind::Schema;
use crate::format::lines::FieldCut;
use crate::format::record::{RecordSink, malformed};
use crate::job::builtin::Role;
use crate::job::{Chain, Decoding, Encoding, Resolved, Settings, Step};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Attempt, Event, Phase};
use crate::stage::{Bundled, Launcher, StageEnv};
use crate::storage::{Location, Stores};

/// The names in a task's working folder.
pub const PROGRAM: &str = "streamrun";
pub const JOB_FILE: &str = "streamrun-job.json";
/// Beside Hadoop's output. Its client shows only an exit status, so stages leave their errors here.
pub const FAILURES: &str = "failures";

const BUFFER: usize = 256 << 10;
/// Counters are passed on this often, since they also tell Hadoop that a task is alive.
const REPORT_EVERY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct StageJob {
    pub job: Resolved,
    /// Each shipped file's name as Hadoop has it, and as the stages expect it.
    pub links: Vec<(String, OsString)>,
    /// The real names of the inputs that were put on the cluster.
    pub inputs: Vec<OsString>,
}

pub fn run_stage(role: Role, bundled: &Bundled) -> Result<()> {
    let read = || Ok::<StageJob, io::Error>(serde_json::from_slice(&fs::read(JOB_FILE)?)?);
    let shipped = read().context(|| format!("cannot read {JOB_FILE}"))?;
    let paths = shipped.job.paths.starting_at(env::current_dir()?);
    let settings = Arc::new(Settings::new(Resolved { paths, ..shipped.job.clone() })?);
    let stores = settings.stores();
    run_chain(role, &shipped, &settings, &stores, bundled).inspect_err(|error| {
        // The task's log has the error in any case.
        let _ = leave_note(error, &settings, &stores);
    })
}

fn run_chain(
    role: Role,
    shipped: &StageJob,
    settings: &Arc<Settings>,
    stores: &Stores,
    bundled: &Bundled,
) -> Result<()> {
    for (label, name) in &shipped.links {
        link(label, name.as_ref()).context(|| format!("cannot ship {}", name.display()))?;
    }
    let launcher = Launcher::new(settings.clone(), &settings.properties, stores, bundled)?;
    let chain = match role {
        Role::Mapper => &settings.map,
        Role::Combiner => {
            settings.combine.as_ref().ok_or_else(|| Error::refused("the job has no combiner"))?
        }
        Role::Reducer => &settings.reduce,
    };
    let prefix = settings.properties.bytes("stream.stderr.reporter.prefix");
    let report = |text: String| drop(io::stderr().write_all(&[prefix, text.as_bytes(), b"\n"].concat()));
    let emit = |event| match event {
        Event::Stderr { lines, .. } => drop(io::stderr().write_all(&lines)),
        Event::Status { text, .. } => report(format!("status:{text}")),
        _ => {}
    };
    let phase = if role == Role::Reducer { Phase::Reduce } else { Phase::Map };
    let task = env::var("mapreduce_task_partition").ok().and_then(|number| number.parse().ok()).unwrap_or(0);
    let (stats, cancel) = (Mutex::default(), CancellationToken::new());
    let mut stages = StageEnv::new(&launcher, Attempt::first(phase, task), 1, &stats, &cancel, &emit);
    stages.input = format!("partition {task} of {}", settings.reducers);
    if let Some(file) = input_file(shipped) {
        stages.input = file.to_string_lossy().into();
        stages.export([("mapreduce.map.input.file", file.as_bytes())]);
    }
    let (running, ended) = channel::<()>();
    thread::scope(|scope| {
        let stages = &stages;
        scope.spawn(move || {
            loop {
                let waited = ended.recv_timeout(REPORT_EVERY);
                let counters = std::mem::take(&mut stages.stats().counters);
                counters
                    .iter()
                    .for_each(|(group, name, amount)| report(format!("counter:{group},{name},{amount}")));
                if waited != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        let _running = running;
        let key_fields = match &settings.map.decoding {
            Decoding::Fields(cut) if role != Role::Mapper => cut.key_fields,
            _ => 1,
        };
        relay(stages, chain, key_fields)
    })
}

/// An earlier stage of the task may have made the link.
fn link(label: &str, name: &Path) -> io::Result<()> {
    name.parent().map_or(Ok(()), fs::create_dir_all)?;
    match symlink(std::path::absolute(label)?, name) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}

/// The mapper's file, as the user knows it.
fn input_file(shipped: &StageJob) -> Option<OsString> {
    let file = env::var("mapreduce_map_input_file").ok()?;
    let put = || {
        let (folder, name) = file.rsplit_once("/input/")?;
        folder.rsplit('/').next()?.strip_prefix("streamrun-job_")?;
        shipped.inputs.get(name.split('-').next()?.parse::<usize>().ok()?).cloned()
    };
    put().or(Some(file.into()))
}

/// Hadoop speaks the chain's own protocols, so this undoes each at one end and redoes it at the other.
fn relay(stages: &StageEnv<'_>, chain: &Chain, key_fields: usize) -> Result<()> {
    let starts_with_process = chain.links.first().is_some_and(|link| !matches!(link.step, Step::Builtin(_)));
    let schema = match chain.encoding {
        Encoding::Binary(binary) => Schema { key: binary.kind(), value: binary.kind() },
        _ => Schema::TEXT,
    };
    let mut feed = |sink: &mut dyn RecordSink| {
        Ok(match &chain.encoding {
            Encoding::Binary(binary) => read_binary(*binary, sink),
            Encoding::Pairs(separator) if !starts_with_process => {
                let cut = FieldCut { separator: separator.clone(), key_fields };
                read_lines(|line| {
                    let (key, value) = cut.split(line);
                    sink.record(key, value)
                })
            }
            Encoding::Keys => read_lines(|line| sink.record(line, b"")),
            _ => read_lines(|line| sink.record(b"", line)),
        }?)
    };
    // A process gets Hadoop's lines as they are.
    let mut relayed = chain.clone();
    if starts_with_process && matches!(chain.encoding, Encoding::Pairs(_)) {
        relayed.encoding = Encoding::Values;
    }
    let mut printer = Printer {
        stdout: BufWriter::with_capacity(BUFFER, io::stdout()),
        decoding: &chain.decoding,
        schema: chain.output(schema),
        scratch: Vec::new(),
    };
    stages.run(&relayed, schema, &mut feed, &mut printer)?;
    printer.stdout.flush().context(|| "cannot write to Hadoop".into())
}

fn read_lines(mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<u64> {
    let (mut stdin, mut line, mut lines) = (BufReader::with_capacity(BUFFER, io::stdin()), Vec::new(), 0);
    while stdin.read_until(b'\n', &mut line)? > 0 {
        each(line.strip_suffix(b"\n").unwrap_or(&line))?;
        line.clear();
        lines += 1;
    }
    Ok(lines)
}

fn read_binary(binary: Binary, sink: &mut dyn RecordSink) -> io::Result<u64> {
    let (mut held, mut records) = (Vec::new(), 0);
    while io::stdin().take(held.len().max(BUFFER) as u64).read_to_end(&mut held)? > 0 {
        let (used, found) = binary.decode(&held, sink)?;
        held.drain(..used);
        records += found;
    }
    if held.is_empty() { Ok(records) } else { Err(malformed("Hadoop's input ended within a record")) }
}

/// Writes records so that Hadoop's `decoding` gives them back.
struct Printer<'a> {
    stdout: BufWriter<io::Stdout>,
    decoding: &'a Decoding,
    schema: Schema,
    scratch: Vec<u8>,
}

impl RecordSink for Printer<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if let Decoding::Binary(binary) = self.decoding {
            self.scratch.clear();
            binary.encode(self.schema, key, value, &mut self.scratch)?;
            return self.stdout.write_all(&self.scratch);
        }
        self.stdout.write_all(self.schema.key.to_text(key, &mut self.scratch)?)?;
        let value = self.schema.value.to_text(value, &mut self.scratch)?;
        if let (Decoding::Fields(cut), false) = (self.decoding, value.is_empty()) {
            self.stdout.write_all(&cut.separator)?;
            self.stdout.write_all(value)?;
        }
        self.stdout.write_all(b"\n")
    }
}

fn leave_note(error: &Error, settings: &Settings, stores: &Stores) -> io::Result<()> {
    let output = env::var("mapreduce_output_fileoutputformat_outputdir").map_err(io::Error::other)?;
    let job_folder = settings.paths.locate(output.trim_end_matches("/output").as_bytes())?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    let note = serde_json::to_string(error)? + "\n";
    match job_folder.join(FAILURES).join(now.to_string()) {
        Location::Local(folder) => {
            fs::create_dir_all(&folder).and_then(|()| fs::write(Path::new(&folder).join("error"), note))
        }
        Location::Remote { root, path } => {
            let file = tempfile::NamedTempFile::new_in(".")?;
            fs::write(&file, note)?;
            let upload = stores.remote(&root)?.begin(&path, false)?;
            upload.add("error", file.path()).and_then(|()| upload.commit(false))
        }
    }
}
