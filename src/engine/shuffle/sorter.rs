//! The sink that takes map output into sort buffers.

use std::io;

use super::buffer::{BATCH, BufferSize, SortBuffer, Span};
use super::layout::{Lengths, Padded};
use super::sample::Sample;
use super::{partition, sort_key};
use crate::format::kind::Kind;
use crate::format::lines::{self, Cut, FieldCut, Lines};
use crate::format::record::RecordSink;
use crate::job::{Order, Partitioner, Settings};
use crate::messages::error::Result;

/// Records are gathered up to this size before the buffer takes them.
const STAGED_BYTES: usize = 32 << 10;

/// How a job's keys are ordered and partitioned.
#[derive(Clone, Copy)]
pub struct Keying<'a> {
    kind: Kind,
    order: &'a Order,
    partitioner: &'a Partitioner,
    /// Ranges are cut when the runs are read, so they are sorted as one partition.
    pub partitions: u32,
}

impl<'a> Keying<'a> {
    pub fn new(settings: &'a Settings, kind: Kind) -> Self {
        let partitions =
            if matches!(settings.partitioner, Partitioner::Range) { 1 } else { settings.reducers as u32 };
        Self { kind, order: &settings.order, partitioner: &settings.partitioner, partitions }
    }

    fn needs_sort_key(&self) -> bool {
        matches!(self.order, Order::Fields(_)) || !self.kind.sorts_as_held()
    }

    #[inline(always)]
    fn partition(&self, key: Padded<'_>) -> u32 {
        let hash = match self.partitioner {
            _ if self.partitions == 1 => return 0,
            Partitioner::Fields(spec) => partition::fields(spec.as_ref(), key),
            _ => self.kind.hash(key.exact()),
        };
        partition::of_hash(hash, self.partitions)
    }
}

/// Takes a full buffer, and leaves an empty one in its place.
pub type Flush<'a> = &'a mut (dyn FnMut(&mut SortBuffer) -> Result<()> + Send);

pub struct Sorter<'a> {
    keying: Keying<'a>,
    buffer: SortBuffer,
    flush: Flush<'a>,
    pub sample: Option<Sample>,
    /// Records that arrived one by one, laid out as bodies.
    staged: Vec<u8>,
    spans: Vec<Span>,
}

impl<'a> Sorter<'a> {
    pub fn new(keying: Keying<'a>, buffer_size: BufferSize, flush: Flush<'a>) -> Self {
        let buffer = SortBuffer::new(buffer_size, keying.partitions);
        Self { keying, buffer, flush, sample: None, staged: Vec::new(), spans: Vec::new() }
    }

    /// Takes a record whose partition a program has chosen.
    pub fn place(&mut self, key: &[u8], value: &[u8], partition: u32) -> Result<()> {
        self.stage(key, value);
        self.buffer.append_all(&self.staged, &self.spans, &|_: Padded<'_>| partition);
        self.staged.clear();
        self.spans.clear();
        if self.buffer.is_full() { (self.flush)(&mut self.buffer) } else { Ok(()) }
    }

    /// Moves the records that arrived one by one into the buffer.
    pub fn settle(&mut self) -> Result<()> {
        let (mut staged, mut spans) = (std::mem::take(&mut self.staged), std::mem::take(&mut self.spans));
        staged.extend([0; 32]);
        self.absorb(&staged, &spans)?;
        staged.clear();
        staged.shrink_to(4 * STAGED_BYTES);
        spans.clear();
        (self.staged, self.spans) = (staged, spans);
        Ok(())
    }

    /// Returns the last buffer, which may be empty, and the sample.
    pub fn finish(mut self) -> Result<(SortBuffer, Option<Sample>)> {
        self.settle()?;
        Ok((self.buffer, self.sample))
    }

    /// Starts a record with its sort key, and leaves the rest of its body to the caller.
    #[inline(always)]
    fn start_record(&mut self, key: Padded<'_>, value: usize) {
        let start = self.staged.len();
        match self.keying.order {
            Order::Fields(spec) => sort_key::encode(spec, key, &mut self.staged),
            Order::Natural if self.keying.kind.sorts_as_held() => {}
            Order::Natural => self.keying.kind.sort_key(key.exact(), &mut self.staged),
        }
        let lengths =
            Lengths { sort: (self.staged.len() - start) as u32, key: key.length as u32, value: value as u32 };
        self.spans.push(Span { start: start as u32, lengths });
    }

    fn stage(&mut self, key: &[u8], value: &[u8]) {
        self.start_record(Padded::of(key), value.len());
        self.staged.extend_from_slice(key);
        self.staged.push(b'\t');
        self.staged.extend_from_slice(value);
    }

    #[inline(always)]
    fn settle_if_due(&mut self) -> Result<()> {
        if self.spans.len() == BATCH || self.staged.len() > STAGED_BYTES { self.settle() } else { Ok(()) }
    }

    #[inline(never)]
    fn stage_line(&mut self, line: &[u8], key: usize, value: usize) -> Result<()> {
        self.start_record(Padded { bytes: line, length: key }, value);
        Padded { bytes: line, length: key + 1 + value }.append_to(&mut self.staged);
        self.settle_if_due()
    }

    #[inline(never)]
    fn absorb(&mut self, bytes: &[u8], mut spans: &[Span]) -> Result<()> {
        if let Some(sample) = &mut self.sample {
            for &Span { start, lengths } in spans {
                let body = &bytes[start as usize..][..lengths.body()];
                let (key, rest) = body[lengths.sort as usize..].split_at(lengths.key as usize);
                sample.offer(&body[..lengths.order()], key, &rest[1..]);
            }
        }
        let keying = self.keying;
        while !spans.is_empty() {
            spans = &spans[self.buffer.absorb(bytes, spans, &|key: Padded<'_>| keying.partition(key))..];
            if self.buffer.is_full() {
                (self.flush)(&mut self.buffer)?;
            }
        }
        Ok(())
    }
}

impl RecordSink for Sorter<'_> {
    #[inline]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.stage(key, value);
        Ok(self.settle_if_due()?)
    }

    /// A line is already laid out as a body, with its separator or its LF as the gap.
    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        let (separator, key_fields) = match lines.cut {
            Cut::Fields(FieldCut { separator, key_fields }) if separator.len() == 1 => {
                (separator[0], *key_fields)
            }
            Cut::WholeKey => (b'\n', 1),
            _ => return lines.try_for_each(|key, value| self.record(key, value)),
        };
        if self.keying.needs_sort_key() {
            return Ok(lines::scan(lines.bytes, separator, key_fields, |start, key_end, end| {
                self.stage_line(&lines.bytes[start..], key_end - start, (end - key_end).saturating_sub(1))
            })?);
        }
        self.settle()?;
        let mut spans = [Span::default(); BATCH];
        let mut count = 0;
        lines::scan(lines.bytes, separator, key_fields, |start, key_end, end| -> Result<()> {
            let lengths = Lengths {
                sort: 0,
                key: (key_end - start) as u32,
                value: (end - key_end).saturating_sub(1) as u32,
            };
            spans[count % BATCH] = Span { start: start as u32, lengths };
            count += 1;
            if count == BATCH {
                count = 0;
                self.absorb(lines.bytes, &spans)?;
            }
            Ok(())
        })?;
        Ok(self.absorb(lines.bytes, &spans[..count])?)
    }
}
