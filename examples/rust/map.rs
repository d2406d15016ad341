//! A mapper that prints each word of its input as `word<TAB>1`. Build it with `rustc -O map.rs`.

use std::io::{self, BufRead, BufWriter, Write};

fn main() -> io::Result<()> {
    // Without a buffer, each line would cost a system call.
    let mut out = BufWriter::new(io::stdout().lock());
    // Bytes, so that input in any encoding passes through unharmed.
    for line in io::stdin().lock().split(b'\n') {
        for word in line?.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
            out.write_all(word)?;
            out.write_all(b"\t1\n")?;
        }
    }
    out.flush()
}
