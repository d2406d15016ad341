//! A reducer that adds up each key's counts. Build it with `rustc -O reduce.rs`.

use std::io::{self, BufRead, BufWriter, Write};

fn main() -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    // Lines arrive sorted by key, so a key's total is complete when another key comes.
    let mut current: Option<(Vec<u8>, u64)> = None;
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        let (key, count) = parse(&line).ok_or_else(|| {
            io::Error::other(format!("expected KEY<TAB>COUNT, found {}", String::from_utf8_lossy(&line)))
        })?;
        match &mut current {
            Some((known, total)) if known == key => *total += count,
            _ => {
                print(&mut out, current)?;
                current = Some((key.to_vec(), count));
            }
        }
    }
    print(&mut out, current)?;
    out.flush()
}

fn parse(line: &[u8]) -> Option<(&[u8], u64)> {
    let tab = line.iter().position(|&byte| byte == b'\t')?;
    let count = std::str::from_utf8(&line[tab + 1..]).ok()?.parse().ok()?;
    Some((&line[..tab], count))
}

fn print(out: &mut impl Write, group: Option<(Vec<u8>, u64)>) -> io::Result<()> {
    let Some((key, total)) = group else { return Ok(()) };
    out.write_all(&key)?;
    writeln!(out, "\t{total}")
}
