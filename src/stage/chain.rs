//! Running a chain: records go in at one end and come out at the other.

use std::io;
use std::thread;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::env::StageEnv;
use super::launcher::failure;
use super::pipeline::Pipeline;
use super::stdin::StageStdin;
use crate::format::exact;
use crate::format::kind::Schema;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::job::builtin::Transform;
use crate::job::{Chain, Encoding, Link, Step};
use crate::messages::error::{Ending, Error, Result};
use crate::sys::sync::{join, spawn};

/// Gives its records to a sink, and returns how many there were.
pub type Feed<'a> = &'a mut dyn FnMut(&mut dyn RecordSink) -> Result<u64>;

impl StageEnv<'_> {
    /// Sends the records of `feed`, whose types are `input`, through `chain` into `sink`.
    /// Returns the number that came out.
    pub fn run(
        &self,
        chain: &Chain,
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let records = self.run_links(chain, &chain.links, input, feed, sink)?;
        self.progress(0).map(|()| records)
    }

    /// The failure of a chain whose output as a whole was wrong.
    pub fn bad_output(&self, chain: &Chain, cause: String) -> Error {
        match chain.links.last() {
            Some(link) => failure(link, &self.input, Ending::BadOutput(cause)).into(),
            None => Error::Failed(cause),
        }
    }

    fn run_links(
        &self,
        chain: &Chain,
        links: &[Link],
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let Some((first, rest)) = links.split_first() else { return feed(sink) };
        let builtin = match &first.step {
            Step::Process => return self.run_processes(chain, links, input, feed, sink),
            Step::Echo => return self.echo(chain, input, feed, sink),
            Step::Builtin(builtin) => builtin,
        };
        let mut through = |next: &mut dyn RecordSink| {
            let mut running = Running {
                transform: builtin.start(input, next),
                link: first,
                input: &self.input,
                is_exact: chain.is_exact,
            };
            feed(&mut running)?;
            running.transform.finish().map_err(|error| blame(first, &self.input, error))
        };
        self.run_links(chain, rest, builtin.output(input), &mut through, sink)
    }

    /// Gives what `cat` would, with no process.
    fn echo(
        &self,
        chain: &Chain,
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let mut decoder =
            Decoder::new(&chain.decoding, chain.is_exact, self.launcher.settings.reader.max_record);
        let blame =
            |error: io::Error| error.downcast().unwrap_or_else(|bad| self.bad_output(chain, bad.to_string()));
        let pass: &mut (dyn FnMut(&[u8]) -> io::Result<()> + Send) =
            &mut |bytes| decoder.take(bytes, sink).map_err(|error| blame(error).into());
        let mut encoder = Encoder::new(pass, &chain.encoding, input);
        feed(&mut encoder)?;
        encoder.send_held()?;
        decoder.read(&mut io::empty(), sink).map_err(blame)?;
        Ok(decoder.records)
    }

    /// This thread feeds the processes at the start of `links`. Their output is collected afterwards if the
    /// input fits the pipe, and otherwise on a second thread.
    fn run_processes(
        &self,
        chain: &Chain,
        links: &[Link],
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let encoding = encoding_at(chain, chain.links.len() - links.len());
        let (processes, rest) =
            links.split_at(links.iter().take_while(|link| matches!(link.step, Step::Process)).count());
        let (pipe, mut pipeline) = Pipeline::spawn(processes, self)?;
        let conduit = &pipeline.conduit();
        let mut collect = Some(move |is_fed| {
            let mut output = |next: &mut dyn RecordSink| pipeline.collect(chain, is_fed, next);
            self.run_links(chain, rest, chain.decoding.schema(), &mut output, sink)
                .inspect_err(|_| conduit.fail())
        });
        thread::scope(|scope| {
            let mut collector = None;
            let mut start_collector = || {
                if let Some(mut collect) = collect.take() {
                    collector = Some(spawn(scope, move || collect(false))?);
                }
                Ok(())
            };
            let mut encoder =
                Encoder::new(StageStdin::new(pipe, conduit, self, &mut start_collector), &encoding, input);
            let fed =
                feed(&mut encoder).and_then(|_| Ok(encoder.send_held()?)).inspect_err(|_| conduit.fail());
            drop(encoder);
            let collected = match (collector, collect.take()) {
                (Some(thread), _) => join(thread),
                (None, Some(mut collect)) => collect(true),
                (None, None) => Err(Error::Cancelled),
            };
            // Whichever side fails first makes the other give up as cancelled.
            match (fed, collected) {
                (Ok(()), collected) | (Err(Error::Cancelled), collected @ Err(_)) => collected,
                (Err(error), _) => Err(error),
            }
        })
    }
}

/// How the process at `index` reads its records. After a built-in class it gets that one's keys too.
pub(super) fn encoding_at(chain: &Chain, index: usize) -> Encoding {
    match &chain.encoding {
        Encoding::Values if index > 0 => Encoding::Pairs(b"\t".into()),
        encoding => encoding.clone(),
    }
}

/// A built-in class, whose own errors become failures of its stage.
struct Running<'a> {
    transform: Box<dyn Transform + 'a>,
    link: &'a Link,
    input: &'a str,
    is_exact: bool,
}

impl Running<'_> {
    /// A class sees Hadoop's records.
    fn plain<'v>(&self, value: &'v [u8]) -> &'v [u8] {
        if self.is_exact { exact::field(value).unwrap_or_default() } else { value }
    }
}

fn blame(link: &Link, input: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|own| failure(link, input, Ending::BadRecord(own.to_string())).into())
}

impl RecordSink for Running<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.transform
            .record(key, self.plain(value))
            .map_err(|error| blame(self.link, self.input, error).into())
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        self.transform
            .repeated(key, self.plain(value), times)
            .map_err(|error| blame(self.link, self.input, error).into())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transform.flush()
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.transform.lines(lines).map_err(|error| blame(self.link, self.input, error).into())
    }
}
