//! Sorting the lines of a file of any size in little memory, for tests that take them in any order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use crate::storage::anonymous_file;

const RUN_BYTES: usize = 8 << 20;
/// What a line costs beside its bytes.
const LINE_OVERHEAD: usize = 96;
const MOST_RUNS: usize = 64;

/// What a line is sorted by, before its own bytes.
pub type LineKey = fn(&[u8]) -> Vec<u8>;

/// Every line of the result ends in LF, so that the last does not differ for lacking one.
pub fn sorted(text: impl BufRead, key: LineKey) -> io::Result<BufReader<File>> {
    let (mut lines, mut runs) = (text.split(b'\n').peekable(), Vec::new());
    while lines.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < RUN_BYTES
            && let Some(line) = lines.next().transpose()?
        {
            let key = key(&line);
            bytes += key.len() + line.len() + LINE_OVERHEAD;
            batch.push((key, line));
        }
        batch.sort_unstable();
        let mut run = BufWriter::new(anonymous_file()?);
        batch.iter().try_for_each(|(_, line)| write_line(&mut run, line))?;
        runs.push(reread(run)?);
        if runs.len() == MOST_RUNS {
            runs = vec![merge(runs, key)?];
        }
    }
    merge(runs, key)
}

fn merge(runs: Vec<BufReader<File>>, key: LineKey) -> io::Result<BufReader<File>> {
    let count = runs.len();
    let mut runs: Vec<_> = runs.into_iter().map(|run| run.split(b'\n')).collect();
    let mut next_of = |run: usize| {
        io::Result::Ok(runs[run].next().transpose()?.map(|line| Reverse((key(&line), line, run))))
    };
    let (mut heads, mut merged) = (BinaryHeap::new(), BufWriter::new(anonymous_file()?));
    for run in 0..count {
        heads.extend(next_of(run)?);
    }
    while let Some(Reverse((_, line, run))) = heads.pop() {
        write_line(&mut merged, &line)?;
        heads.extend(next_of(run)?);
    }
    reread(merged)
}

fn write_line(out: &mut impl Write, line: &[u8]) -> io::Result<()> {
    out.write_all(line)?;
    out.write_all(b"\n")
}

fn reread(written: BufWriter<File>) -> io::Result<BufReader<File>> {
    let mut file = written.into_inner()?;
    file.rewind()?;
    Ok(BufReader::new(file))
}
