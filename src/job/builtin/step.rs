//! What every running class has in common.

use std::io;

use crate::format::kind::Kind;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;

/// A running class: takes records, and passes its own to the sink that it was started with.
pub trait Transform: RecordSink {
    /// Ends the input, and returns the number of records passed on.
    fn finish(self: Box<Self>) -> io::Result<u64>;
}

/// What one class does with each record.
pub trait Step {
    /// Takes a record that occurs `times` times in a row, which is at least once.
    fn take(&mut self, key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()>;

    fn take_lines(&mut self, lines: &Lines<'_>, out: &mut Output<'_>) -> io::Result<()> {
        lines.try_for_each(|key, value| self.take(key, value, 1, out))
    }

    fn end(&mut self, _out: &mut Output<'_>) -> io::Result<()> {
        Ok(())
    }
}

/// A sink, and the number of records given to it.
pub struct Output<'a> {
    sink: &'a mut dyn RecordSink,
    count: u64,
}

impl Output<'_> {
    #[inline]
    pub fn emit(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        self.count += times;
        if times == 1 { self.sink.record(key, value) } else { self.sink.repeated(key, value, times) }
    }

    pub fn emit_lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.count += lines.count;
        self.sink.lines(lines)
    }
}

pub fn run<'a>(step: impl Step + 'a, sink: &'a mut dyn RecordSink) -> Box<dyn Transform + 'a> {
    Box::new(Running { step, out: Output { sink, count: 0 } })
}

struct Running<'a, S> {
    step: S,
    out: Output<'a>,
}

impl<S: Step> RecordSink for Running<'_, S> {
    #[inline]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.step.take(key, value, 1, &mut self.out)
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.step.take_lines(lines, &mut self.out)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.sink.flush()
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        if times == 0 { Ok(()) } else { self.step.take(key, value, times, &mut self.out) }
    }
}

impl<S: Step> Transform for Running<'_, S> {
    fn finish(mut self: Box<Self>) -> io::Result<u64> {
        self.step.end(&mut self.out)?;
        Ok(self.out.count)
    }
}

/// Reads keys or values of any type where a class expects text.
pub struct Content {
    kind: Kind,
    scratch: Vec<u8>,
}

impl Content {
    pub fn new(kind: Kind) -> Self {
        Self { kind, scratch: Vec::new() }
    }

    /// Typed bytes as Java prints them, and anything else as it is held.
    #[inline]
    pub fn of<'a>(&'a mut self, held: &'a [u8]) -> io::Result<&'a [u8]> {
        if self.kind == Kind::Typed { self.kind.to_text(held, &mut self.scratch) } else { Ok(held) }
    }
}
